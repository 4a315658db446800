import { homedir } from "node:os";
import { expect, it } from "vitest";
import { frozenProject, PROMPT } from "../../support/harness.js";
import { DAY, Sandbox } from "../../support/sandbox.js";
import { BETTER, BREAKING, propose } from "../../support/stories.js";

it.each([
  ["ACCEPT", BETTER, 0],
  ["REJECT", "Nothing. {{input}}\n", 1],
  ["PENDING_HUMAN_REVIEW", BREAKING, 3],
])(
  "the built command prints %s as this process does, and exits with it",
  async (verdict, text, code) => {
    const project = await frozenProject();
    const args = ["status", (await propose(project, text)).id, "--format", "yaml"];
    const built = await project.run(args, { built: true });
    expect(built).toEqual({
      code,
      stdout: expect.stringContaining(`verdict: ${verdict}`),
      stderr: "",
    });
    expect(await project.run(args)).toEqual(built);
  },
);

it.each([
  [["log", "--format", "md"], '`log` has no format "md"'],
  [["verify", "--format", "csv"], '`verify` has no format "csv"'],
  [["preview", "1", "--key", "k", "--format", "junit"], '`preview` has no format "junit"'],
  [["log", "--limit", "0"], "Give a whole number, 1 or more"],
  [["evalute"], "Did you mean evaluate?"],
])("has no answer to %j, and says why", async (args, why) => {
  expect(await new Sandbox().run(args)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(why),
  });
});

it("gives a mistake in its flags as JSON to a program that asked for JSON", async () => {
  expect(await new Sandbox().json(["status"])).toMatchObject({ error: "USAGE", exit: 2 });
});

it("a command in this process leaves its folder, environment and clock as they were", async () => {
  const project = (await frozenProject()).write({ [PROMPT]: BREAKING });
  const { id } = await project.evaluate();
  const state = () => [process.cwd(), homedir(), { ...process.env }, Date.now];
  const before = state();
  const late = await project.json(["status", id], { shift: 30 * DAY, env: { ADDED: "1" } });
  expect(late.verdict).toBe("REJECT");
  expect(state()).toEqual(before);
});
