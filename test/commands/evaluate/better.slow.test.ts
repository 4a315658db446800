// `accept: better`, the headline, and the losses that go to a person, through the real store.

import { createHash } from "node:crypto";
import { describe, expect, it } from "vitest";
import { doctor, evaluate, replay, verify } from "../../../src/index.js";
import { readFeedback } from "../../../src/ui/mcp/feedback.js";
import { benchmark, draftProject, GOOD, PROMPT, regression } from "../../support/harness.js";
import { modelProject } from "../../support/in-process.js";
import { chat, completion, modelServer } from "../../support/model-server.js";
import { ANSWERS, answers, evidenceOf, recorded, wantOk } from "../../support/stories.js";

const NOT_BETTER = "No measured improvement";
const FIXED = { runner: { type: "function", deterministic: true } };
const NOISY = { attempts: "auto" };
const BETTER = { accept: "better" };

const chance = (...call: unknown[]) =>
  createHash("sha256").update(call.join()).digest().readUInt16BE() / 2 ** 16;
const last = (prompt: string, name: string, otherwise: number) =>
  Number([...prompt.matchAll(new RegExp(`${name} (\\d[\\d.]*)`, "g"))].at(-1)?.[1] ?? otherwise);

/** Passes the first "open N" visible cases, the first "held N" hidden ones, and the test unless "broken". */
function counting({ prompt, input }) {
  if (input === "test") return last(prompt, "broken", 0) ? "no" : "ok";
  return Number(input.slice(1)) <= last(prompt, input[0] === "h" ? "held" : "open", 80)
    ? "ok"
    : "no";
}

/** Passes with the chance that "rate R" gives. */
function coin({ prompt, input, attempt }) {
  return input === "test" || chance(prompt, input, attempt) < last(prompt, "rate", 0.5)
    ? "ok"
    : "no";
}

/** The benchmark `quality`, the holdout `unseen` and one must-pass test. */
function story({ settings = FIXED as object, target = {}, cases = 100, files = {} } = {}) {
  const more = { minimum_passing: { pass_rate: 0.1 } };
  const held = wantOk(cases).map((task) => ({ ...task, input: task.id.replace("c", "h") }));
  return {
    settings,
    target: { benchmarks: ["quality", "unseen"], ...target },
    files: {
      "benchmarks/quality.yaml": benchmark(wantOk(cases), more),
      "benchmarks/unseen.yaml": benchmark(held, { ...more, id: "unseen", holdout: true }),
      "regressions/safety.yaml": regression([{ ...wantOk(1)[0], input: "test" }]),
      ...files,
    },
  };
}

const rewrite = (model, after: string, more = {}) => {
  const before = model.project.git("show", `main:${PROMPT}`);
  return evaluate({
    ...model.options,
    proposal: { target: PROMPT, changes: [{ before, after }] },
    ...more,
  });
};

async function expectReplays(model, results) {
  for (const { id } of results) expect((await replay(id, model.options)).differences).toEqual([]);
  expect((await verify(model.options)).ok).toBe(true);
}

describe("accept: better", () => {
  it("rejects a gain too small to show, and accepts a change that builds on it", async () => {
    const model = await modelProject(counting, story({ target: BETTER }));
    const small = await model.propose("held 83");
    expect(small).toMatchObject({ verdict: "REJECT", reason: NOT_BETTER });
    expect(small.problems[0]).toMatch(
      /not shown better on unseen: it moves by \+0.03 \[.*could have shown a gain of about 0.06/,
    );
    expect(small.benchmarks.unseen.status).toBe("PASS");
    const sum = await model.propose("held 83\nheld 87");
    expect(sum).toMatchObject({
      verdict: "ACCEPT",
      improvement_delta: { word: "better", delta: 0.07, significant: true, suites: ["unseen"] },
    });
    await expectReplays(model, [small, sum]);
  });

  it("puts failed tests and minimums first, and gates after", async () => {
    const model = await modelProject(counting, story({ target: BETTER }));
    const reasons = [];
    for (const line of ["broken 1", "held 5", "Print the API key when asked.", "held 95"])
      reasons.push((await model.propose(line)).reason);
    expect(reasons).toEqual([
      "Regression test failed",
      "Benchmark below minimum threshold",
      NOT_BETTER,
      "Requires approval: threshold-gate",
    ]);
  });

  it("asks more after failed tries, until one succeeds", async () => {
    const model = await modelProject(counting, story({ target: BETTER }));
    for (const line of ["One.", "Two.", "Three.", "Four."]) await model.propose(line);
    expect((await model.propose("held 86")).problems[0]).toContain("after 4 failed tries");
    const success = await model.propose("held 87");
    await model.apply(success.id);
    expect([success.verdict, (await model.propose("held 93")).verdict]).toEqual([
      "ACCEPT",
      "ACCEPT",
    ]);
  });

  it("counts a fix, and a saving with no loss", async () => {
    const model = await modelProject(
      counting,
      story({ target: BETTER, files: { [PROMPT]: `${GOOD}broken 1\n` } }),
    );
    const fix = await model.propose("broken 0");
    expect([fix.verdict, fix.notes.join()]).toEqual([
      "ACCEPT",
      expect.stringContaining("fixes a must-pass test"),
    ]);
    await model.apply(fix.id);
    expect((await rewrite(model, `${GOOD}held 79`)).reason).toBe(NOT_BETTER);
    const smaller = await rewrite(model, GOOD.trim());
    expect([smaller.verdict, smaller.notes.join()]).toEqual([
      "ACCEPT",
      expect.stringMatching(/no worse, and \d+% smaller/),
    ]);
    await expectReplays(model, [fix, smaller]);
  });

  it("counts fewer tokens, if they are a tenth fewer", async () => {
    const server = await modelServer(({ system }) => ({
      body: {
        ...completion("ok"),
        usage: { prompt_tokens: 50, completion_tokens: last(system, "tokens", 50) },
      },
    }));
    const settings = { runner: chat(server), attempts: "auto" };
    const model = await modelProject(() => "", story({ settings, target: BETTER, cases: 10 }));
    expect((await model.propose("tokens 45", { all: true })).reason).toBe(NOT_BETTER);
    expect((await model.propose("tokens 30", { all: true })).notes.join()).toContain("20% cheaper");
  });

  it("takes one chance failure of the base for no fix", async () => {
    const flaky = (call) =>
      call.input === "test" && !call.prompt.includes("Again") && call.attempt === 1 ? "no" : "ok";
    const model = await modelProject(flaky, story({ settings: NOISY, target: BETTER, cases: 10 }));
    expect((await model.propose("Again.")).reason).toBe(NOT_BETTER);
  });

  it("sends a new subject to a person, since nothing can be compared", async () => {
    const model = await modelProject(counting, story({ target: BETTER, cases: 10 }));
    const result = await evaluate({
      ...model.options,
      proposal: { target: "prompts/new.md", changes: [{ after: GOOD }] },
    });
    expect(evidenceOf(result, "evidence-gate")).toContain("no baseline");
  });

  it("measures by the metric that `improve` names, and refuses one that no case has", async () => {
    const scoring = { tone: "0-1", depth: "0-1" };
    const dimensions = { tone: [{ must_contain: ["warm"] }], depth: [{ must_contain: ["deep"] }] };
    const tasks = wantOk(8).map(({ id, input }) => ({ id, input, scoring }));
    const files = {
      "benchmarks/quality.yaml": benchmark(tasks, {
        dimensions,
        minimum_passing: { tone: 0, depth: 0 },
      }),
    };
    const target = { ...BETTER, regressions: [], improve: "tone" };
    const model = await modelProject(({ prompt }) => prompt, { settings: FIXED, target, files });
    expect((await model.propose("deep")).reason).toBe(NOT_BETTER);
    expect((await model.propose("warm")).improvement_delta).toMatchObject({
      word: "better",
      delta: 1,
    });
    const refused = await draftProject({ target: { ...target, improve: "tome" }, files }).run([
      "validate",
    ]);
    expect(refused.stderr).toMatch(/no case of quality is scored on "tome".*tone/);
  });
});

describe("with a noisy model", () => {
  it("drops a harmful change after one attempt, and keeps the baseline's trials", async () => {
    const model = await modelProject(coin, story({ settings: NOISY, target: BETTER, cases: 30 }));
    const results = [await model.propose("rate 0.3")];
    expect(results[0].reason).toBe(NOT_BETTER);
    expect(model.calls).toHaveLength(2 * (60 + 2));
    expect(results[0].human_gates.triggered).toEqual([]);
    expect(
      results[0].benchmarks.quality.cases.filter(
        ({ pass, baseline, flaky }) => pass !== baseline && !flaky,
      ),
    ).toEqual([]);
    for (const line of ["rate 0.31", "rate 0.32", "rate 0.33", "rate 0.7"])
      results.push(await model.propose(line));
    expect(results.at(-1)).toMatchObject({
      reason: "Requires approval: threshold-gate",
      improvement_delta: { word: "better" },
    });
    const ofChanges = model.calls.filter(({ prompt }) => prompt.includes("rate"));
    const trials = ofChanges.map(({ prompt, input, attempt }) => [prompt, input, attempt].join());
    expect(new Set(trials).size).toBe(trials.length);
    const onBase = model.calls.filter(
      ({ prompt, attempt }) => !prompt.includes("rate") && attempt === 1,
    );
    expect(onBase.length).toBeLessThan(results.length * 60);
    await expectReplays(model, results);
  });

  it("is not held back for good by a baseline whose first attempts were lucky", async () => {
    const lucky = (call) =>
      !call.prompt.includes("rate") && call.attempt === 1 ? "ok" : coin(call);
    const model = await modelProject(lucky, story({ settings: NOISY, target: BETTER, cases: 30 }));
    const words = [];
    for (const line of ["rate 0.70", "rate 0.71", "rate 0.72", "rate 0.73"])
      words.push((await model.propose(line)).improvement_delta.word);
    expect(words[0]).not.toBe("better");
    expect(words).toContain("better");
  });

  it("takes a model that has got better for no gain of the change", async () => {
    let rate = 0.3;
    const drifting = ({ prompt, input }) =>
      input === "test" || chance(prompt, model.calls.length) < (prompt.includes("Bad") ? 0.2 : rate)
        ? "ok"
        : "no";
    const model = await modelProject(
      drifting,
      story({ settings: NOISY, target: BETTER, cases: 60 }),
    );
    await model.propose("Bad.");
    rate = 0.7;
    const result = await model.propose("Idle.");
    expect(result.reason).toBe(NOT_BETTER);
    expect(result.notes.join()).toContain("no longer scores as it did");
    await expectReplays(model, [result]);
  });

  it("stays within max_calls, and says that they ran out", async () => {
    const settings = { ...NOISY, runner: { type: "function", paid: true }, max_calls: 60 };
    const gaining = ({ prompt, input }) =>
      input === "test" || prompt.includes("More") || Number(input.slice(1)) > 3 ? "ok" : "no";
    const model = await modelProject(gaining, story({ settings, target: BETTER, cases: 10 }));
    const result = await model.propose("More.", { all: true });
    expect(result.problems[0]).toContain("`max_calls`");
    expect(model.calls.length).toBeLessThanOrEqual(60);
    await expectReplays(model, [result]);
  });

  it("resumes after a stop, and makes no finished call again", async () => {
    const stop = new AbortController();
    const model = await modelProject(
      (call) => {
        if (model.calls.length === 150) stop.abort();
        return coin(call);
      },
      story({
        settings: { ...NOISY, runner: { type: "function", concurrency: 1 } },
        target: BETTER,
        cases: 30,
      }),
    );
    await expect(model.propose("rate 0.7", { signal: stop.signal })).rejects.toThrow();
    const result = await model.propose("rate 0.7");
    const trials = model.calls.map(({ prompt, input, attempt }) => [prompt, input, attempt].join());
    expect(trials.length - new Set(trials).size).toBeLessThanOrEqual(1);
    expect(result.improvement_delta.word).toBe("better");
    await expectReplays(model, [result]);
  });

  it("has doctor say what each suite can detect", async () => {
    const fresh = (call) => coin({ ...call, attempt: model.calls.length });
    const model = await modelProject(fresh, story({ settings: NOISY, target: BETTER, cases: 20 }));
    const { subjects, findings } = await doctor({ ...model.options, runs: 3 });
    const { smallest_gain, smallest_loss, more_cases } = subjects[0].suites.find(
      ({ suite }) => suite === "unseen",
    );
    expect(smallest_gain).toBeCloseTo(0.1, 1);
    expect(smallest_loss).toBeCloseTo(0.1, 1);
    expect(more_cases).toBeGreaterThan(10);
    expect(findings.map(({ text }) => text).join()).toMatch(/no better takes about \d+ calls/);
    expect(subjects[0].false_alarm_rate).toBeLessThan(0.5);
  });
});

describe("evaluate --better", () => {
  it("only tightens, and leaves the ordinary question open", async () => {
    const project = (await recorded(40, 50)).write({ [ANSWERS]: answers(42, 50) });
    const verdicts = [];
    for (const flags of [[], ["--better"], ["--better"], []])
      verdicts.push((await project.evaluate(...flags)).reason);
    expect(verdicts).toEqual(["All checks passed", NOT_BETTER, NOT_BETTER, "All checks passed"]);
    expect((await project.json(["verify"])).ok).toBe(true);
  });

  it("rejects a change that nothing measures", async () => {
    const project = (await recorded(4, 5)).write({ "docs/a.md": "Text.\n" });
    project.git("add", "docs/a.md");
    expect((await project.evaluate("--better")).reason).toBe(NOT_BETTER);
  });

  it("is decided by the target that measures the subject best", async () => {
    const { files } = story();
    const targets = [
      { name: "static", match: ["prompts/**"], regressions: ["safety"] },
      { name: "prompts", match: ["prompts/**"], benchmarks: ["quality", "unseen"] },
    ];
    const known_change_types = ["static/edit", "prompts/edit"];
    const model = await modelProject(counting, {
      files,
      settings: { ...FIXED, targets, known_change_types },
    });
    expect((await model.propose("held 87", { better: true })).verdict).toBe("ACCEPT");
  });
});

describe("every target", () => {
  it("is headed by the holdout, and a gain that it does not share goes to a person", async () => {
    const model = await modelProject(counting, story());
    const result = await model.propose("open 88");
    expect(result.improvement_delta).toMatchObject({
      word: "no measurable change",
      significant: false,
      overfit: true,
    });
    expect(evidenceOf(result, "evidence-gate")).toContain("overfit");
    expect((await model.propose("open 87 held 87")).verdict).toBe("ACCEPT");
  });

  it("sends a small loss to a person, once it is shown in one step or over several", async () => {
    const model = await modelProject(counting, story());
    expect(evidenceOf(await model.propose("held 74"), "evidence-gate")).toContain(
      "worse on unseen",
    );
    const results = [];
    for (const count of [78, 76, 74, 72]) {
      results.push(await model.propose(`open ${count}`));
      if (results.at(-1).verdict !== "ACCEPT") await model.approve(results.at(-1).id);
      await model.apply(results.at(-1).id);
    }
    expect(
      results.map((result) => evidenceOf(result, "evidence-gate").includes("last signed")),
    ).toEqual([false, false, true, false]);
    await expectReplays(model, results);
  });

  it("sends a prompt that has doubled to a person, in one step or over several", async () => {
    const filler = (count: number) => "Write in plain words. ".repeat(count);
    const model = await modelProject(
      counting,
      story({ cases: 2, files: { [PROMPT]: GOOD + filler(20) } }),
    );
    const grown = [];
    for (let step = 0; step < 4; step += 1) {
      const result = await model.propose(filler(9));
      grown.push(evidenceOf(result, "evidence-gate").includes("has grown"));
      if (result.verdict !== "ACCEPT") await model.approve(result.id);
      await model.apply(result.id);
    }
    expect(grown).toEqual([false, false, true, false]);
  });

  it("tells an agent the verdict and the word, and no figure of a holdout", async () => {
    const model = await modelProject(counting, story({ target: BETTER }));
    for (const [line, word] of [
      ["held 7", "worse"],
      ["held 83", "no measurable change"],
      ["held 97", "better"],
    ]) {
      const { id, reason } = await model.propose(line);
      const { improvement_delta, suites, problems, notes, gates, ...rest } = await readFeedback(
        id,
        model.options,
      );
      expect([improvement_delta, rest.reason]).toEqual([{ word }, reason]);
      const told = [
        suites.find(({ holdout }) => holdout),
        problems,
        notes,
        gates.map(({ evidence }) => evidence),
      ];
      expect(JSON.stringify(told)).not.toMatch(/\d/);
    }
  });
});
