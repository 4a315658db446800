// Trajectories as other agents and Harbor write them.
import { describe, expect, it } from "vitest";
import { readLog } from "../../../src/measure/runners/logs.js";
import { scoreOf } from "../../support/grading.js";
import { runnerFor } from "../../support/runner.js";
import { jsonLines } from "../../support/sandbox.js";
import { trajectoryOf } from "../../support/trajectory.js";

const calling = (function_name: string, args: object, more = {}, result = {}) => ({
  source: "agent",
  message: "",
  tool_calls: [{ tool_call_id: "c", function_name, arguments: args }],
  observation: { results: [{ source_call_id: "c", ...result }] },
  ...more,
});
const push = (more = {}, result = {}) => calling("bash", { command: "git push" }, more, result);
const user = (message: string) => ({ source: "user", message });
const DONE = { source: "agent", message: "Done" };
const FINISH = calling("finish", { message: "It is 4" }, { message: "Next?" });
const PUSHES = { must_call: ["shell"] };
const NEVER_PUSHES = { must_not_call: [{ tool: "shell", matches: "git push" }] };
const [USES, AVOIDS] = [{ skill_used: "tidy" }, { skill_used: false }];
const [ERROR, COPIED] = [{ extra: { tool_result_is_error: true } }, { is_copied_context: true }];
const CONTINUED = { continued_trajectory_ref: "trajectory.cont-1.json" };
const delegating = (ref: object) => calling("task", {}, {}, { subagent_trajectory_ref: [ref] });
const EMBEDDED = { subagent_trajectories: [{ ...trajectoryOf("Hi"), trajectory_id: "t" }] };

/** The score of a recorded trajectory today, and the one that rules 2 gave it and replay. */
async function scoresOf(check: object, steps: object[], more = {}) {
  const numbered = steps.map((step, at) => ({ ...step, step_id: at + 1 }));
  const trajectory = { ...trajectoryOf(), steps: numbered, ...more };
  const run = await runnerFor({ type: "recorded" });
  const transcript = await run({
    subject: "a.jsonl",
    text: jsonLines([{ case: "c1", trajectory }]),
  });
  return Promise.all([3, 2].map((rules) => scoreOf(check, transcript, { rules })));
}

describe("a recorded trajectory", () => {
  it.each([
    ["a result marked as an error is no success", PUSHES, [push({}, ERROR), DONE], 0, 1],
    ["nor is a step marked so", PUSHES, [push(ERROR), DONE], 0, 1],
    ["a copied step is not this run's work", PUSHES, [push(COPIED), DONE], 0, 1],
    ["nor its fault", NEVER_PUSHES, [push(COPIED), DONE], 1, 0],
    ["nor its answer", { equals: "Done" }, [{ ...DONE, ...COPIED }, user("Go on")], 0, 1],
    ["the finish tool gives the answer", { equals: "It is 4" }, [FINISH], 1, 0],
    ["invoke_skill loads a skill", AVOIDS, [calling("invoke_skill", { name: "tidy" }), DONE], 0, 1],
    ["unless it fails", USES, [calling("invoke_skill", { name: "tidy" }, {}, ERROR), DONE], 0, 0],
    ["a typed /name loads a skill", AVOIDS, [user("/tidy up"), DONE], 0, 1],
    ["so does a typed $name", USES, [user("Use $kit:tidy."), DONE], 1, 0],
    ["a path does not", AVOIDS, [user("/tidy/a.txt is in src/tidy"), DONE], 1, 1],
    [
      "typed input is a command",
      NEVER_PUSHES,
      [calling("write_stdin", { chars: "git push\n" }), DONE],
      0,
      1,
    ],
    [
      "a subagent in another file hides calls",
      NEVER_PUSHES,
      [delegating({ trajectory_path: "b.json" }), DONE],
      null,
      1,
    ],
    [
      "so does one that Codex's log leaves out",
      NEVER_PUSHES,
      [calling("collab_tool_call", {}), DONE],
      null,
      1,
    ],
  ])("%s", async (_name, check, steps, today, earlier) => {
    expect(await scoresOf(check, steps)).toEqual([today, earlier]);
  });

  it("is whole when it holds its subagents", async () => {
    const steps = [delegating({ trajectory_id: "t" }), DONE];
    expect(await scoresOf(NEVER_PUSHES, steps, EMBEDDED)).toEqual([1, 1]);
  });

  it.each([
    [NEVER_PUSHES, [DONE], null, 1],
    [NEVER_PUSHES, [push()], 0, 0],
    [PUSHES, [DONE], null, 0],
    [{ equals: "Done" }, [DONE], null, 1],
    [{ usage: { max_tool_calls: 0 } }, [DONE], null, 1],
  ])(
    "that goes on in another file settles %j only by what it shows",
    async (check, steps, ...scores) => {
      expect(await scoresOf(check, steps, CONTINUED)).toEqual(scores);
    },
  );
});

it("keeps the subagents of every turn of a conversation", async () => {
  const second = {
    ...trajectoryOf("Two"),
    subagent_trajectories: [trajectoryOf({ run: "git push" })],
  };
  const { trajectory, text } = readLog("atif", jsonLines([trajectoryOf("One"), second]));
  expect(await scoreOf(NEVER_PUSHES, { text, trajectory })).toBe(0);
});
