import { expect, it } from "vitest";
import { unprintedByCodex } from "../../../../src/measure/runners/agents/traffic.js";

it("reads the commands of a script that Codex never reported on, and each only once", () => {
  const input =
    'await tools.exec_command({cmd: "ls"}); await tools.exec_command({"cmd":"git push"});';
  const relayed = [
    { id: "1", tool: "exec", args: { input } },
    { id: "2", tool: "exec_command", args: { cmd: "ls" }, result: { output: "", failed: false } },
  ];
  const { calls, unseen } = unprintedByCodex(relayed, { trajectory: { steps: [] } }, "/workspace");
  expect(calls.map(({ tool, args }) => [tool, args.command])).toEqual([
    ["shell", "ls"],
    ["shell", "git push"],
  ]);
  expect(unseen).toContain("did not report");
});
