import { expect, it } from "vitest";
import { frozenProject, PROMPT } from "../support/harness.js";
import { chat, modelServer } from "../support/model-server.js";
import { BETTER, only, wantOk } from "../support/stories.js";

it.each(["SIGKILL", "SIGINT"] as const)(
  "after %s half-way through 1,000 calls, repeats only those in flight",
  async (signal) => {
    const model = await modelServer(() => "ok");
    const settings = { runner: chat(model, { concurrency: 8 }) };
    const project = (await frozenProject({ ...only(wantOk(500)), settings })).write({
      [PROMPT]: BETTER,
    });
    const run = project.start(["evaluate", "--all"]);
    model.answer = ({ number }) => {
      if (number === 500) run.child.kill(signal);
      return "ok";
    };
    expect((await run.done).stdout).toBe("");
    const left = Number(/(\d+) paid calls/.exec((await project.evaluate()).message)?.[1]);
    const before = model.calls.length;
    expect(await project.evaluate("--all")).toMatchObject({
      verdict: "ACCEPT",
      usage: { calls: 1000 },
    });
    expect(model.calls.length - before).toBe(left);
    expect(model.calls.length).toBeLessThanOrEqual(1000 + 8);
  },
);
