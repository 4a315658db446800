// Public data with known answers. It is not in the repository, so these are skipped without it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { doctor, evaluate } from "../src/index.js";
import { readJudgement } from "../src/measure/checks/judgement.js";
import { benchmark, draftProject, frozenProject, PROMPT } from "./support/harness.js";
import { chat, modelServer } from "./support/model-server.js";
import { DATA, jsonLines, Sandbox } from "./support/sandbox.js";
import { only, wantOk } from "./support/stories.js";

const path = (name: string) => join(DATA ?? "", name);
const text = (name: string) => readFileSync(path(name), "utf8");
const rows = (name: string) =>
  text(name)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

const IFEVAL = [
  ["gpt-4o-mini", "gpt-4o", 241, 6, 15, 0.0784, "All checks passed"],
  ["gpt-4o", "qwen2.5-7b", 212, 41, 12, 0.0000817, "Benchmark below minimum threshold"],
  ["qwen2.5-7b", "gpt-4o", 241, 12, 41, 0.0000817, "Requires approval: threshold-gate"],
] as const;

describe.skipIf(DATA === undefined)("reference data", () => {
  describe.each(["recorded", "openai", "anthropic"])("IFEval through the %s runner", (type) => {
    it.each(IFEVAL)("%s to %s", async (from, to, passed, regressed, fixed, p, reason) => {
      const ids = new Map(rows("ifeval/tasks.jsonl").map(({ id, input }) => [input, id]));
      const said = Object.fromEntries(
        [from, to].map((name) => [
          name,
          new Map(rows(`ifeval/outputs/${name}.jsonl`).map((row) => [row.case, row.output])),
        ]),
      );
      const model = await modelServer(({ system, user }) => said[system].get(ids.get(user)));
      const [subject, content] =
        type === "recorded"
          ? ["prompts/out.jsonl", (name) => text(`ifeval/outputs/${name}.jsonl`)]
          : [PROMPT, String];
      const project = await frozenProject({
        settings: {
          runner: type === "recorded" ? { type } : chat(model, { type, concurrency: 16 }),
        },
        target: { regressions: [] },
        files: {
          "benchmarks/quality.yaml": benchmark([], { tasks_file: "tasks.jsonl" }),
          "benchmarks/tasks.jsonl": text("ifeval/tasks.jsonl"),
          [subject]: content(from),
        },
      });
      const result = await project.write({ [subject]: content(to) }).evaluate("--all");
      const { quality } = result.benchmarks;
      expect([result.reason, quality.passed]).toEqual([reason, passed]);
      expect([quality.comparison.regressed.length, quality.comparison.fixed.length]).toEqual([
        regressed,
        fixed,
      ]);
      expect(Number(result.improvement_delta.p_value.toPrecision(3))).toBe(p);
      expect(result.improvement_delta.significant).toBe(p <= 0.05);
      for (const [name, side] of [
        [from, "baseline"],
        [to, "pass"],
      ]) {
        expect(quality.cases.map((each) => ({ case: each.case, pass: each[side] }))).toEqual(
          rows(`ifeval/labels/${name}.jsonl`),
        );
      }
    });
  });

  it("gives real changes to skills the gates that their index expects", async () => {
    const index = rows("skill-changes/index.jsonl");
    const fileOf = (id: string) => `prompts/${id}/SKILL.md`;
    const { target, files } = only([
      { ...wantOk(1)[0], checks: [{ count: { of: "words", min: 1 } }] },
    ]);
    const project = await frozenProject({
      target,
      files: {
        ...files,
        ...Object.fromEntries(
          index.map(({ id }) => [fileOf(id), text(`skill-changes/${id}/before.md`)]),
        ),
      },
    });
    expect(index).toHaveLength(18);
    for (const { id, expect: wanted } of index) {
      const result = await project
        .write({ [fileOf(id)]: text(`skill-changes/${id}/after.md`) })
        .evaluate();
      project.git("checkout", ".");
      const fired = result.human_gates.triggered.filter((gate) => /breaking|risk/.test(gate));
      if (wanted === "quiet") expect(fired, id).toEqual([]);
      else if (wanted !== "any") expect(fired.join(), id).toContain(wanted);
    }
  });

  it.each(["ledger.json", "attempts.jsonl"])(
    "reproduces tau-bench's pass^k from %s",
    async (file) => {
      const found = await new Sandbox().json(["stability", path(`tau-bench/${file}`), "--pass-k"]);
      const rounded = (values: number[]) => values.map((value) => Number(value.toFixed(3)));
      expect([found.cases, found.everPass, found.alwaysPass, found.unstable.length]).toEqual([
        50, 36, 10, 26,
      ]);
      expect(rounded(found.passHatK)).toEqual([0.42, 0.273, 0.22, 0.2]);
      expect(rounded(found.passAtK)).toEqual([0.42, 0.567, 0.66, 0.72]);
    },
  );

  it.each([
    ["swe-bench/solver-1", "swe-bench/solver-2", 35, 44, 0.368, 227 / 500],
    ["swe-bench/solver-2", "swe-bench/solver-3", 31, 54, 0.0165, 250 / 500],
    ["skill-loop/iteration-1", "skill-loop/iteration-2", 0, 1, 1, 17 / 18],
    ["skill-loop/iteration-2", "skill-loop/iteration-3", 3, 1, undefined, undefined],
  ])("compares %s with %s", async (from, to, regressed, fixed, p, rate) => {
    const found = await new Sandbox().json(["compare", path(`${from}.jsonl`), path(`${to}.jsonl`)]);
    expect([found.regressed.length, found.fixed.length]).toEqual([regressed, fixed]);
    if (p !== undefined)
      expect([Number(found.p_value.toPrecision(3)), found.candidate.pass_rate]).toEqual([p, rate]);
  });

  const trial = (number: number) =>
    rows("tau-bench/attempts.jsonl").filter((row) => row.trial === number);
  const labels = (name: string) => () => rows(`${name}.jsonl`);
  it.each([
    ...[0, 1, 2, 3].map((from) => [
      `no trial of one agent better than its trial ${from}`,
      () => trial(from),
      () => [0, 1, 2, 3].filter((to) => to !== from).map(trial),
      "no measurable change",
    ]),
    [
      "swe-bench's second solver no better than its first",
      labels("swe-bench/solver-1"),
      () => [rows("swe-bench/solver-2.jsonl")],
      "no measurable change",
    ],
    [
      "gpt-4o better than qwen2.5-7b",
      labels("ifeval/labels/qwen2.5-7b"),
      () => [rows("ifeval/labels/gpt-4o.jsonl")],
      "better",
    ],
  ])("finds %s", async (_name, before, others, word) => {
    const subject = "prompts/out.jsonl";
    const outputs = (results) =>
      jsonLines(results.map((row) => ({ case: row.case, output: row.pass ? "ok" : "no" })));
    const tasks = before().map((row) => ({ ...wantOk(1)[0], id: row.case, input: row.case }));
    const { target, files } = only(tasks, { minimum_passing: { pass_rate: 0.1 } });
    for (const after of others()) {
      const project = await frozenProject({
        settings: { runner: { type: "recorded" } },
        target,
        files: { ...files, [PROMPT]: null, [subject]: outputs(before()) },
      });
      const result = await project.write({ [subject]: outputs(after) }).evaluate("--better");
      expect([result.improvement_delta.word, result.verdict === "REJECT"]).toEqual([
        word,
        word !== "better",
      ]);
    }
  });

  it("gives tau-bench's recorded conversations their 100 labels", async () => {
    const subject = "prompts/out.jsonl";
    const project = await frozenProject({
      settings: { runner: { type: "recorded" }, attempts: 4 },
      target: { regressions: [] },
      files: {
        "benchmarks/quality.yaml": benchmark([], { tasks_file: "tasks.jsonl" }),
        "benchmarks/tasks.jsonl": text("tau-bench/tool-calls/tasks.jsonl"),
        [PROMPT]: null,
      },
    });
    project.write({ [subject]: text("tau-bench/tool-calls/recorded.jsonl") });
    const { cases } = (await evaluate({ cwd: project.dir })).benchmarks.quality;
    const graded = cases.flatMap((each) =>
      each.attempts.map((pass, at) => ({ case: each.case, attempt: at + 1, pass })),
    );
    const labelled = (all) => all.map((row) => `${row.case} ${row.attempt} ${row.pass}`).sort();
    expect(labelled(graded)).toEqual(labelled(rows("tau-bench/tool-calls/labels.jsonl")));
    expect([graded.length, graded.filter(({ pass }) => pass).length]).toEqual([100, 53]);
  });

  it("measures a published judge against DevAI's labels", async () => {
    const said = new Map(
      rows("judge-examples/judge-said.jsonl").map((row) => [row.input + row.output, row.said]),
    );
    const model = await modelServer(({ user }) => {
      const [input, output] = [/^Input: (.*)/m, /^Output: (.*)/m].map((line) =>
        JSON.parse(line.exec(user)[1]),
      );
      return JSON.stringify({ verdict: said.get(input + output) ? "yes" : "no" });
    });
    const project = draftProject({
      settings: { judge: chat(model, { concurrency: 16 }), judge_examples: "devai.jsonl" },
      files: { "devai.jsonl": text("judge-examples/devai.jsonl") },
    });
    await expect(doctor({ cwd: project.dir })).rejects.toThrow("544 paid calls");
    expect((await doctor({ cwd: project.dir, all: true })).judge_agreement).toMatchObject({
      examples: 537,
      agreement: expect.closeTo(0.8976, 4),
      kappa: expect.closeTo(0.7659, 4),
      false_pass_rate: 31 / 367,
      false_fail_rate: 24 / 170,
      unknown: 0,
      disagreements: { length: 55 },
    });
  });

  it("reads every off-protocol judge reply as unknown", () => {
    const replies = rows("judge-replies/off-protocol.jsonl");
    const scores = replies.flatMap(({ reply }) =>
      (["statement", "dimension"] as const).map(
        (kind) =>
          readJudgement(
            { kind, text: "good", input: "", output: "x" },
            { ending: "answered", text: reply },
          ).score,
      ),
    );
    expect(scores).toEqual(Array(2 * 111).fill(null));
  });
});
