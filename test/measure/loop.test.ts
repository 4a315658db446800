// Measuring until sure, through the real store.
import { createHash } from "node:crypto";
import { expect, it } from "vitest";
import { doctor, replay, verify } from "../../src/index.js";
import { eventOf, forge } from "../support/forge.js";
import {
  benchmark,
  draftProject,
  frozenProject,
  GOOD,
  gate,
  PROMPT,
  regression,
} from "../support/harness.js";
import { modelProject } from "../support/in-process.js";
import { chat, completion, modelServer } from "../support/model-server.js";
import { evidenceOf, only, wantOk } from "../support/stories.js";

const STORY = only(wantOk(10), { minimum_passing: { pass_rate: 0.7 } });

/** Passes a share of its calls, the same ones on every run of the tests. */
const noisy = (rate: number, ...call: unknown[]) =>
  createHash("sha256").update(call.join()).digest()[0] / 256 < rate ? "ok" : "no";

function signal() {
  let send: (value?: unknown) => void;
  const sent = new Promise((resolve) => {
    send = resolve;
  });
  return { send, sent };
}

it("resumes a run that was killed in its third round, and repeats only the calls in flight", async () => {
  const seen = new Map<string, number>();
  let killAt = 68;
  let running: ReturnType<typeof project.start>;
  const server = await modelServer(({ system, user, number }) => {
    if (number === killAt) running.child.kill("SIGKILL");
    const count = (seen.get(system + user) ?? 0) + 1;
    seen.set(system + user, count);
    // Every fifth answer to a case fails, which keeps the first rounds in doubt.
    return (count + Number(user.slice(1))) % 5 === 0 ? "no" : "ok";
  });
  const project = await frozenProject({
    ...STORY,
    settings: { attempts: "auto", runner: chat(server, { concurrency: 2 }) },
  });
  project.write({ [PROMPT]: `${GOOD}Use plain words.\n` });
  const refused = await project.json(["evaluate"]);
  expect(refused.message).toBe(
    "This would make 40 paid calls at least, likely 160, and 640 at most.",
  );

  running = project.start(["evaluate", "--all"]);
  await running.done;
  expect(project.entries().filter(({ kind }) => kind === "measurement")).toHaveLength(4);
  killAt = 0;
  const result = await project.evaluate("--all");
  const { attempts, intervals, candidate } = result.benchmarks.quality.metrics[0];
  expect(result.verdict).toBe("ACCEPT");
  expect(intervals.candidate.low).toBeLessThan(candidate);
  expect(server.calls.length - 10 * (attempts.baseline + attempts.candidate)).toBeLessThanOrEqual(
    2,
  );
  expect((await project.json(["replay", result.id])).differences).toEqual([]);
});

it("reuses and tops up the baseline, and keeps within max_calls", async () => {
  const model = await modelProject(
    ({ prompt, input, attempt }) => noisy(0.85, prompt, input, attempt),
    {
      ...STORY,
      settings: { attempts: "auto", runner: { type: "function", paid: true }, max_calls: 140 },
    },
  );
  const results = [];
  for (const line of ["One.", "Two.", "Three."]) {
    const before = model.calls.length;
    results.push(await model.propose(line, { all: true }));
    expect(model.calls.length - before).toBeLessThanOrEqual(140);
  }
  const [first, , last] = model.project
    .entries()
    .filter(({ kind }) => kind === "evaluation")
    .map(({ subjects }) => subjects[0].baseline.batches.map(({ results }) => results));
  expect(last.slice(0, first.length)).toEqual(first);
  expect(last.length).toBeGreaterThan(first.length);
  expect(results.map((result) => evidenceOf(result, "evidence-gate")).join()).toContain(
    "`max_calls`",
  );
  for (const { id } of results) expect((await replay(id, model.options)).differences).toEqual([]);
  expect((await verify(model.options)).ok).toBe(true);
});

it("asks more of a try while others are under way, and replays them all", async () => {
  const [started, finished, waiting] = [signal(), signal(), new Set()];
  const model = await modelProject(
    async ({ prompt }) => {
      if (prompt.includes("Slow")) {
        if (waiting.add(prompt).size === 2) started.send();
        await finished.sent;
      }
      return "ok";
    },
    {
      ...STORY,
      settings: { attempts: "auto" },
    },
  );
  const attemptsOf = ({ benchmarks }) => benchmarks.quality.metrics[0].attempts.candidate;
  const alone = await model.propose("Alone.");
  const slow = Promise.all([model.propose("Slow."), model.propose("Slow too.")]);
  await started.sent;
  const quick = await model.propose("Quick.");
  finished.send();
  expect(attemptsOf(quick)).toBeGreaterThan(attemptsOf(alone));
  for (const { id } of [quick, ...(await slow)])
    expect((await replay(id, model.options)).differences).toEqual([]);
});

it("has replay notice an entry that hides a failure or stops early", async () => {
  const model = await modelProject(
    ({ prompt, input, attempt }) => noisy(prompt.includes("Bad") ? 0.1 : 0.85, input, attempt),
    { ...STORY, settings: { attempts: "auto" } },
  );
  const differencesWith = async (line: string, edit: (subject) => object) => {
    await model.propose(line);
    const event = eventOf(model.project.entries().at(-1));
    const id = forge(model.project, { ...event, subjects: event.subjects.map(edit) });
    return (await replay(id, model.options)).differences.join("\n");
  };
  const firstRound = (side) => ({ ...side, batches: side.batches.slice(0, 1) });
  expect(
    await differencesWith("Fine.", (each) => ({ ...each, candidate: firstRound(each.candidate) })),
  ).toContain("the rules stop later");
  expect(await differencesWith("Bad.", (each) => ({ ...each, missed: [] }))).toContain(
    "other failures",
  );
});

it("counts each turn of a case as a call, as its price does", async () => {
  const server = await modelServer(() => "ok");
  const model = await modelProject(() => "", {
    ...only([{ id: "c1", turns: ["One.", "Two.", "Three."], checks: wantOk(1)[0].checks }]),
    settings: { runner: chat(server) },
  });
  const { usage } = await model.propose("Smile.", { all: true });
  expect([usage.calls, server.calls.length]).toEqual([6, 6]);
});

it("lets an approved loss stand, though the old base is measured again before it lands", async () => {
  const model = await modelProject(
    ({ prompt, input }) => (prompt.includes("Terse") && Number(input.slice(1)) > 7 ? "no" : "ok"),
    { ...only(wantOk(10), { minimum_passing: { pass_rate: 0 } }), settings: { attempts: "auto" } },
  );
  const { id } = await model.approve((await model.propose("Terse.")).id);
  await model.propose("Meanwhile.");
  await model.apply(id);
  expect((await model.propose("Harmless.")).verdict).toBe("ACCEPT");
});

it("gives one attempt to outputs that cannot vary", async () => {
  const model = await modelProject(() => "ok", {
    ...STORY,
    settings: { attempts: "auto", runner: { type: "function", deterministic: true } },
  });
  expect([(await model.propose("One.")).verdict, model.calls.length]).toEqual(["ACCEPT", 20]);
});

it("sends a change that takes many more tokens to a gate on usage_growth", async () => {
  const server = await modelServer(({ system }) => ({
    body: {
      ...completion("ok"),
      usage: { prompt_tokens: 10, completion_tokens: system.includes("long") ? 50 : 10 },
    },
  }));
  const model = await modelProject(() => "", {
    target: STORY.target,
    settings: { runner: chat(server) },
    files: { ...STORY.files, "gates/usage.yaml": gate("usage", { when: { usage_growth: 0.5 } }) },
  });
  const result = await model.propose("Think long.", { all: true });
  expect(evidenceOf(result, "usage")).toBe("its tokens grow from 200 to 600 (+200%)");
  expect(result.usage_by_side).toMatchObject({
    baseline: { output_tokens: 100 },
    candidate: { output_tokens: 500 },
  });
  expect((await model.propose("Think.", { all: true })).verdict).toBe("ACCEPT");
});

it("has doctor give advice that helps when it is followed", async () => {
  const examine = async (attempts: unknown, must_pass: boolean) => {
    let count = 0;
    const { dir } = draftProject({
      settings: { runner: { type: "function" }, attempts },
      files: {
        "benchmarks/quality.yaml": benchmark(wantOk(10), { minimum_passing: { pass_rate: 0.6 } }),
        "regressions/safety.yaml": regression([{ ...wantOk(1)[0], input: "flaky", must_pass }]),
      },
    });
    const runner = ({ prompt, input }) =>
      prompt === "" ? "no" : noisy(input === "flaky" ? 0.7 : 0.85, count++);
    const { subjects, findings } = await doctor({ cwd: dir, runner, runs: 10 });
    return { ...subjects[0], text: findings.map(({ text }) => text).join("\n") };
  };
  const before = await examine(1, true);
  expect(before.flaky_must_pass).toEqual(["safety/c1"]);
  expect(before.false_alarm_rate).toBeGreaterThan(0.5);
  expect(before.text).toMatch(/To make that \d+%, set `attempts: auto`.*--relax/);
  const after = await examine("auto", false);
  expect(after.false_alarm_rate).toBeLessThan(0.1);
  expect(after.smallest_loss_caught).toBeLessThanOrEqual(0.2);
  expect(after.likely_calls).toBeGreaterThan(44);
});
