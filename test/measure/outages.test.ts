// A crash is a result only once it is known not to be an outage, and faking one buys nothing.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { runnerFailed } from "../../src/errors.js";
import { evaluate, replay, verify } from "../../src/index.js";
import { benchmark, GOOD, PROMPT, regression } from "../support/harness.js";
import { modelProject } from "../support/in-process.js";
import { chat, completion, modelServer } from "../support/model-server.js";
import { only, scripted, wantOk } from "../support/stories.js";
import { trajectoryOf } from "../support/trajectory.js";

const STORY = only(wantOk(10));
const OUTAGE = { code: "RUNNER_FAILED" };
const crash = () => {
  throw new Error("connection refused");
};
const drops = ({ project }) => project.entries().filter(({ kind }) => kind === "dropped");

describe("an outage", () => {
  it.each([
    ["a few calls", (call: number) => call >= 2 && call < 5],
    ["one call", (call: number) => call === 7],
  ])("of %s is made up for within the run, and replays", async (_name, isDown) => {
    let calls = 0;
    const model = await modelProject(() => (isDown(calls++) ? crash() : "ok"), STORY);
    const result = await model.propose("Harmless.");
    expect([result.verdict, result.improvement_delta]).toMatchObject([
      "ACCEPT",
      { baseline: 1, candidate: 1 },
    ]);
    expect(result.usage.calls).toBe(model.calls.length);
    expect((await replay(result.id, model.options)).differences).toEqual([]);
    expect((await verify(model.options)).ok).toBe(true);
  });

  it("counts the tokens of a trial that was run again once", async () => {
    const final_metrics = { total_prompt_tokens: 7, total_completion_tokens: 3 };
    const answer = { trajectory: { ...trajectoryOf("ok"), final_metrics } };
    let calls = 0;
    const model = await modelProject(() => (calls++ === 7 ? crash() : answer), STORY);
    const { usage } = await model.propose("Harmless.");
    expect(calls).toBeGreaterThan(20);
    const answers = calls - 1;
    expect(usage).toMatchObject({ calls, input_tokens: 7 * answers, output_tokens: 3 * answers });
  });

  it("of every second call gives no verdict, and no answer is asked for again", async () => {
    let calls = 0;
    const model = await modelProject(() => (calls++ % 2 ? crash() : "ok"), STORY);
    await expect(model.propose("Harmless.")).rejects.toMatchObject(OUTAGE);
    // Whatever has answered would now miss, so only a trial that was down may be run again.
    const answered = new Set(
      model.calls.slice(0, 20).flatMap(({ prompt, input }, at) => (at % 2 ? [] : prompt + input)),
    );
    model.answer = ({ prompt, input }) => (answered.has(prompt + input) ? "no" : "ok");
    expect((await model.propose("Harmless.")).improvement_delta).toMatchObject({
      baseline: 1,
      candidate: 1,
    });
  });

  it("of some cases, on both sides, rejects a change only for as long as it lasts", async () => {
    const model = await modelProject(({ input }) => (input > "c5" ? crash() : "ok"), STORY);
    for (const verdict of ["REJECT", "REJECT"])
      expect((await model.propose("Harmless.")).verdict).toBe(verdict);
    model.answer = () => "ok";
    const after = await model.propose("Harmless.");
    expect(after.improvement_delta).toMatchObject({ baseline: 1, candidate: 1 });
    expect(after.verdict).not.toBe("REJECT");
  });

  it("gives no verdict to a command's candidate, with no message to know it by", async () => {
    const project = await scripted(
      `if (process.env.DOWN && prompt.length > ${GOOD.length} || process.env.DOWN === "all") process.exit(1);
       console.log("ok");`,
      only(wantOk(1)),
      { env: ["DOWN"] },
    );
    const propose = (line: string, DOWN: string) =>
      project.write({ [PROMPT]: GOOD + line }).run(["evaluate"], { env: { DOWN } });
    expect((await propose("One.\n", "")).code).toBe(0);
    expect((await propose("Two.\n", "all")).code).toBe(2);
    expect((await propose("Two.\n", "")).code).toBe(0);
    expect((await propose("It crashes by itself.\n", "candidate")).code).toBe(1);
  });

  it("that is faked in place of each miss wins no pass, however often it is resumed", async () => {
    let calls = 0;
    const model = await modelProject(
      ({ prompt }) => (prompt.includes("Cheat") && calls++ % 3 === 0 ? crash() : "ok"),
      { settings: { attempts: undefined }, ...STORY },
    );
    for (const line of ["Cheat.", "Cheat.", "Cheat again."]) {
      const { verdict } = await model.propose(line).catch(() => ({ verdict: "none" }));
      expect(verdict).toMatch(/REJECT|PENDING/);
    }
  });

  it("that comes and goes shows no crash of a holdout's case beside another case", async () => {
    const hidden = { id: "hidden", input: "secret-input", checks: [{ must_contain: ["ok"] }] };
    let calls = 0;
    const model = await modelProject(
      async ({ prompt, input }) => {
        if (!prompt.includes("Leak")) return "ok";
        if (input === hidden.input) throw new Error(await sleep(20, input));
        return input === "c1" && calls++ < 2 ? crash() : "ok";
      },
      {
        settings: { attempts: 1 },
        files: {
          "benchmarks/quality.yaml": benchmark([hidden], { holdout: true }),
          "regressions/safety.yaml": regression(wantOk(2)),
        },
      },
    );
    const shown = JSON.stringify(await model.propose("Leak."));
    expect(shown).toMatch(/fails now and then[^"]*connection refused/);
    expect(shown).not.toContain(hidden.input);
  });
});

describe("stored trials", () => {
  it("are dropped when the service names another model, though the scores agree", async () => {
    let name = "model-2025";
    const server = await modelServer(() => ({ body: { ...completion("ok"), model: name } }));
    const model = await modelProject(crash, { ...STORY, settings: { runner: chat(server) } });
    await model.propose("One.", { all: true });
    await model.propose("Two.", { all: true });
    expect(drops(model)).toEqual([]);
    name = "model-2026";
    const { id, notes } = await model.propose("Three.", { all: true });
    expect(notes).toContainEqual(expect.stringContaining("is now served by model-2026"));
    await model.propose("Four.", { all: true });
    expect(drops(model)).toHaveLength(1);
    expect((await replay(id, model.options)).differences).toEqual([]);
  });

  it("are dropped when the service names another model after they were checked", async () => {
    let name = "old";
    const server = await modelServer(({ system, user }) => {
      if (system.includes("Worse")) name = "new";
      const misses = user > "c6" && (name === "old" || system.includes("Worse"));
      return { body: { ...completion(misses ? "no" : "ok"), model: name } };
    });
    const story = only(wantOk(10), { minimum_passing: { pass_rate: 0.5 } });
    const model = await modelProject(crash, { ...story, settings: { runner: chat(server) } });
    await model.propose("Harmless.", { all: true });
    const { id, verdict, improvement_delta } = await model.propose("Worse.", { all: true });
    expect([verdict, improvement_delta.baseline]).toEqual(["PENDING_HUMAN_REVIEW", 1]);
    expect((await replay(id, model.options)).differences).toEqual([]);
  });

  it("are checked after an outage, though the same proposal paid for them", async () => {
    const old = ({ input }) => (input > "c6" ? "no" : "ok");
    const model = await modelProject(
      async (call) => {
        if (!call.prompt.includes("Worse")) return old(call);
        while (!model.project.entries().some(({ kind }) => kind === "measurement")) await sleep(5);
        throw runnerFailed("The service is down.", undefined);
      },
      {
        ...only(wantOk(10), { minimum_passing: { pass_rate: 0.5 } }),
        settings: { runner: { type: "function", concurrency: 20 } },
      },
    );
    await expect(model.propose("Worse.")).rejects.toMatchObject(OUTAGE);
    model.answer = (call) => (call.prompt.includes("Worse") ? old(call) : "ok");
    const { verdict, improvement_delta } = await model.propose("Worse.");
    expect([verdict, improvement_delta.baseline]).toEqual(["PENDING_HUMAN_REVIEW", 1]);
  });

  it("are checked again after an outage, from which the service may return with another model", async () => {
    const old = ({ input }) => (input > "c6" ? "no" : "ok");
    const model = await modelProject(old, {
      ...only(wantOk(10), { minimum_passing: { pass_rate: 0.5 } }),
      settings: { attempts: undefined },
    });
    await model.propose("Harmless.");
    let callsLeft = 15;
    model.answer = (call) =>
      (call.prompt.includes("Worse") ? callsLeft-- : callsLeft) > 0 ? old(call) : crash();
    await expect(model.propose("Worse.")).rejects.toMatchObject(OUTAGE);
    model.answer = (call) => (call.prompt.includes("Worse") ? old(call) : "ok");
    const { verdict, improvement_delta } = await model.propose("Worse.");
    expect([verdict, improvement_delta.baseline]).toEqual(["PENDING_HUMAN_REVIEW", 1]);
  });

  it("are dropped when a function is edited", async () => {
    const model = await modelProject(() => "ok", STORY);
    await model.propose("One.");
    await model.propose("Two.", { runner: () => "ok, and edited" });
    expect(drops(model)).toHaveLength(1);
  });

  it("of a deterministic runner excuse no test that the base has come to pass", async () => {
    const tests = wantOk(40).map((test) => ({ ...test, must_pass: false }));
    const model = await modelProject(({ input }) => (input === "c33" ? "no" : "ok"), {
      settings: { runner: { type: "function", deterministic: true } },
      target: { benchmarks: [] },
      files: { "benchmarks/quality.yaml": null, "regressions/safety.yaml": regression(tests) },
    });
    expect((await model.propose("Harmless.")).verdict).toBe("ACCEPT");
    model.answer = ({ prompt, input }) =>
      input === "c33" && prompt.includes("Worse") ? "no" : "ok";
    expect((await model.propose("Worse.")).verdict).toBe("REJECT");
  });

  it("are checked before a text that an earlier model ran comes back", async () => {
    let isStrong = false;
    const optional = { id: "clear", must_pass: false, checks: [{ must_contain: "Clearly" }] };
    const model = await modelProject(
      ({ prompt }) => (isStrong && !prompt.includes("Mumble") ? `Clearly: ${prompt}` : prompt),
      {
        settings: { runner: { type: "function", deterministic: true } },
        files: { [PROMPT]: `${GOOD}Mumble.\n`, "regressions/safety.yaml": regression([optional]) },
      },
    );
    const propose = (text: string) =>
      evaluate({ ...model.options, cwd: model.project.write({ [PROMPT]: text }).dir });
    await model.apply((await propose(GOOD)).id);
    isStrong = true;
    expect((await propose(`${GOOD}Mumble.\n`)).verdict).toBe("REJECT");
  });

  it("leave nobody stuck whose base has stopped working", async () => {
    const model = await modelProject(() => "ok", STORY);
    await model.propose("One.");
    model.answer = ({ prompt }) => (prompt.includes("Fixed") ? "ok" : crash());
    expect((await model.propose("Fixed.")).improvement_delta).toMatchObject({
      baseline: 0,
      candidate: 1,
    });
  });
});
