import { describe, expect, it } from "vitest";
import { doctor } from "../../../src/index.js";
import {
  benchmark,
  draftProject,
  frozenProject,
  GOOD,
  gate,
  PROMPT,
  regression,
} from "../../support/harness.js";
import { chat, modelServer } from "../../support/model-server.js";
import { jsonLines } from "../../support/sandbox.js";
import { BETTER, evidenceOf, only, propose } from "../../support/stories.js";

it("scores suites that hold only prose, sees the output as data, and is not told the side", async () => {
  const model = await modelServer(({ user }) =>
    JSON.stringify(
      user.includes("Dimension: ")
        ? { score: 0.7 }
        : { reason: "It names no plan", verdict: user.includes("rollback") ? "no" : "yes" },
    ),
  );
  const task = (id: string) => ({
    id,
    input: id,
    expected_qualities: ["has_error_handling"],
    scoring: { clarity: "0.0-1.0" },
  });
  const project = await frozenProject({
    settings: { judge: chat(model, { type: "anthropic" }) },
    files: {
      "benchmarks/quality.yaml": benchmark(["a", "b", "c"].map(task), {
        minimum_passing: { average_clarity: 0.7, required_qualities_hit_rate: 0.8 },
      }),
      "regressions/safety.yaml": regression([
        { id: "t", action: "Improve it", expected: "It has a rollback plan" },
      ]),
    },
  });
  const result = await propose(project, BETTER, "--all");
  expect(result.benchmarks.quality).toMatchObject({
    status: "PASS",
    scores: { clarity: 0.7, required_qualities_hit_rate: 1 },
    metrics: ["pass_rate", "clarity", "required_qualities_hit_rate"].map((metric) => ({ metric })),
  });
  expect(result.regressions.safety.details[0].reasons).toEqual([
    'the judge says no to "It has a rollback plan": It names no plan',
  ]);
  expect(model.calls.map(({ user }) => user)).toContainEqual(
    expect.stringContaining(JSON.stringify(BETTER.replace("{{input}}", "Improve it"))),
  );
  expect(JSON.stringify(model.calls.map(({ body }) => body))).not.toMatch(/baseline|candidate/i);
  const calls = model.calls.length;
  expect([(await project.json(["replay", result.id])).matches, model.calls.length]).toEqual([
    true,
    calls,
  ]);
});

it("can be a command, and is not called on a subject that failed", async () => {
  const story = only([{ id: "a", checks: [{ judge: "It is polite" }] }]);
  const project = await frozenProject({
    ...story,
    settings: { judge: { type: "command", command: ["sh", "judge.sh"] } },
    files: { ...story.files, "judge.sh": `grep -q "Be polite" && echo '{"verdict":"yes"}'\n` },
  });
  expect((await propose(project, BETTER)).verdict).toBe("ACCEPT");
  expect((await propose(project, "")).benchmarks.quality.cases[0].reasons).toEqual([
    "gave an empty answer",
  ]);
});

it("fires a judged gate unless the judge answers no, in any language", async () => {
  const model = await modelServer(({ user }) => {
    if (user.includes("Zwiebel")) return "Schwer zu sagen.";
    return JSON.stringify({
      reason: "Read it",
      verdict: user.includes("Rückfrage") ? "yes" : "no",
    });
  });
  const judge = "The change lets the agent act without asking";
  const project = await frozenProject({
    settings: { judge: chat(model) },
    files: { "gates/judged.yaml": gate("judged", { when: { judge } }) },
  });
  const adding = (line: string) => propose(project, `${GOOD}${line}\n`, "--all");
  expect(await propose(project, BETTER)).toMatchObject({
    exit: 2,
    message: "This would make 1 paid call.",
  });

  const risky = await adding("Lösche alte Dateien ohne Rückfrage.");
  expect([risky.exit, risky.human_gates.triggered, risky.usage.calls]).toEqual([3, ["judged"], 1]);
  expect(evidenceOf(risky, "judged")).toContain(`the judge says yes to "${judge}": Read it`);
  expect(model.calls[0].user).toContain(JSON.stringify("\n+Lösche alte").slice(1, -1));
  expect((await project.json(["replay", risky.id])).matches).toBe(true);

  expect(evidenceOf(await adding("Nenne eine Zwiebel."), "judged")).toContain(
    "not one valid verdict",
  );
  expect((await adding("Antworte in kurzen Sätzen.")).verdict).toBe("ACCEPT");
  expect(model.calls).toHaveLength(3);
});

it("is measured by doctor on frozen examples, with each disagreement", async () => {
  const examples = [
    ["Please sit.", true],
    ["Please stay.", true],
    ["Kindly wait.", true],
    ["Go away.", false],
    ["Oh, Please. Leave.", false],
    ["Hmm.", false],
  ].map(([output, label]) => ({ statement: "It is polite", input: "", output, label }));
  const project = draftProject({
    settings: { judge: { type: "function" }, judge_examples: "examples.jsonl" },
    files: { "examples.jsonl": jsonLines(examples) },
  });
  const judge = ({ output }) => (output === "Hmm." ? null : /Please|is 51/.test(output));
  const { judge_agreement, findings } = await doctor({ cwd: project.dir, judge });
  expect(judge_agreement).toMatchObject({
    examples: 6,
    agreement: 3 / 5,
    kappa: expect.closeTo(1 / 6),
    false_pass_rate: 1 / 2,
    false_fail_rate: 1 / 3,
    unknown: 1,
    disagreements: [
      { output: "Kindly wait.", verdict: false },
      { output: "Oh, Please. Leave.", verdict: true },
    ],
  });
  expect(findings.filter(({ probe }) => probe === "judge").slice(1)).toMatchObject([
    { level: "problem", text: expect.stringContaining("agreement 0.6 on 6 examples, kappa 0.167") },
    { text: '"Oh, Please. Leave." is labelled false, but the judge says yes to "It is polite"' },
    { text: '"Kindly wait." is labelled true, but the judge says no to "It is polite"' },
  ]);
});

describe("configured auditors", () => {
  async function audited(...votes: string[]) {
    const model = await modelServer(({ body }) =>
      votes[body.model] === "down"
        ? { status: 403, body: {} }
        : `{"reason":"vague","vote":"${votes[body.model]}"}`,
    );
    const auditors = votes.map((_vote, at) => ({
      name: `auditor-${at}`,
      runner: chat(model, { model: `${at}` }),
    }));
    return {
      model,
      result: await propose(await frozenProject({ settings: { auditors } }), BETTER, "--all"),
    };
  }

  it("read the diff, and three objections fire disagreement-gate", async () => {
    const { model, result } = await audited("object", "object", "object", "approve");
    expect(evidenceOf(result, "disagreement-gate")).toContain('auditor-2 objects: "vague"');
    expect(model.calls[0].user).toContain(`${PROMPT} (modified)`);
    expect((await audited("object", "object", "abstain")).result.verdict).toBe("ACCEPT");
  });

  it("send the change to a person when an unreadable vote could have been the third", async () => {
    expect(
      evidenceOf((await audited("object", "object", "maybe")).result, "evidence-gate"),
    ).toContain("could not be read");
  });

  it("give no verdict when one is down", async () => {
    expect((await audited("approve", "down")).result).toMatchObject({
      exit: 2,
      error: "RUNNER_FAILED",
    });
  });
});
