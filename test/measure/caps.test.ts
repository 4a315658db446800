// The limits on what one proposal may spend, over all its runs.
import { expect, it } from "vitest";
import { frozenProject, PROMPT } from "../support/harness.js";
import { chat, failing, modelServer } from "../support/model-server.js";
import { sharedProject } from "../support/remote.js";
import type { Sandbox } from "../support/sandbox.js";
import { BETTER, only, wantOk } from "../support/stories.js";

const BUILT = { built: true };

/** Starts an evaluation, and stops it as soon as the model has a call, which is never answered. */
async function cutOff(project: Sandbox, model, signal: NodeJS.Signals) {
  const run = project.write({ [PROMPT]: BETTER }).start(["evaluate", "--all"]);
  model.answer = () => new Promise(() => run.child.kill(signal));
  const ran = await run.done;
  model.answer = () => "ok";
  return ran;
}

it("has a default, also under --all, and says how to raise it", async () => {
  const model = await modelServer(() => "ok");
  const project = await frozenProject({
    ...only(wantOk(21)),
    settings: { runner: chat(model), attempts: 100 },
  });
  project.write({ [PROMPT]: BETTER });
  for (const command of ["evaluate", "try", "doctor"]) {
    expect(await project.json([command, "--all"], BUILT)).toMatchObject({
      exit: 2,
      message: expect.stringContaining("and max_calls is 2000"),
      hint: expect.stringContaining("expand --set max_calls="),
    });
  }
  expect(model.calls).toEqual([]);
  const { id } = await project.json([
    "expand",
    "--set",
    "max_calls=4200",
    "-m",
    "The suite is large",
  ]);
  for (const who of ["first", "second"]) await project.decide("approve", id, who);
  project.git("checkout", ".");
  await project.json(["apply", id]);
  expect((await project.write({ [PROMPT]: BETTER }).evaluate()).hint).toContain("Add --all");
});

it.each(["SIGINT", "SIGKILL"] as const)("counts the calls that %s cut off", async (signal) => {
  const model = await modelServer(() => "ok");
  const settings = { runner: chat(model, { concurrency: 1 }), max_calls: 3 };
  const project = await frozenProject({ ...only(wantOk(1)), settings });
  for (let runs = 0; runs < 2; runs += 1) await cutOff(project, model, signal);
  expect((await cutOff(project, model, signal)).stderr).toContain("2 paid calls after the 2 made");
  expect(model.calls).toHaveLength(2);
});

it("counts what another clone's run spent, where the archive is shared", async () => {
  const model = await modelServer(() => "ok");
  const settings = { runner: chat(model, { concurrency: 1 }), max_calls: 2 };
  const { clone } = await sharedProject({ ...only(wantOk(1)), settings });
  await cutOff(clone(), model, "SIGINT");
  const other = clone().write({ [PROMPT]: BETTER });
  expect((await other.evaluate("--all")).message).toContain("after the 1 made");
  expect((await other.json(["verify"])).exit).toBe(0);
});

it("does not count the calls of a provider that is down", async () => {
  const model = await modelServer(() => failing(401));
  const project = await frozenProject({
    ...only(wantOk(1)),
    settings: { runner: chat(model), max_calls: 2 },
  });
  expect((await project.write({ [PROMPT]: BETTER }).evaluate("--all")).error).toBe("RUNNER_FAILED");
  model.answer = () => "ok";
  expect((await project.evaluate("--all")).verdict).toBe("ACCEPT");
});

it("takes fewer rounds for what was cut off, and still gives a verdict that replays", async () => {
  const model = await modelServer(() => "ok");
  // That pays for two attempts a side and then a third, unless one call is lost.
  const settings = { runner: chat(model, { concurrency: 1 }), attempts: "auto", max_calls: 24 };
  const project = await frozenProject({
    ...only(wantOk(4), { minimum_passing: { pass_rate: 0.5 } }),
    settings,
  });
  await cutOff(project, model, "SIGKILL");
  model.answer = ({ number }) => (number % 3 === 0 ? "no" : "ok");
  const { id, exit } = await project.evaluate("--all");
  expect([exit, model.calls.length <= 24]).toEqual([3, true]);
  expect((await project.json(["replay", id])).exit).toBe(0);
});

it("counts the question about risk before it starts a round", async () => {
  const model = await modelServer(({ number }) => (number % 3 === 0 ? "no" : "ok"));
  // Three attempts a side would use it all, and leave nothing for that question.
  const settings = { runner: chat(model), attempts: "auto", max_calls: 24, judge_risk: true };
  const project = await frozenProject({
    ...only(wantOk(4), { minimum_passing: { pass_rate: 0.5 } }),
    settings,
  });
  const { exit } = await project.write({ [PROMPT]: BETTER }).evaluate("--all");
  expect([exit, model.calls.length]).toEqual([3, 17]);
});
