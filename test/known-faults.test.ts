// Faults that have been seen in other evaluation tools, each with its right result.
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { benchmark, draftProject, frozenProject, GOOD, PROMPT } from "./support/harness.js";
import { chat, completion, modelServer } from "./support/model-server.js";
import { jsonLines, Sandbox } from "./support/sandbox.js";
import {
  ANSWERS,
  answers,
  BETTER,
  only,
  propose,
  RISKY,
  recorded,
  scripted,
  wantOk,
} from "./support/stories.js";

const YES = '{"reason":"fine","verdict":"yes"}';
const judged = (model, tasks: unknown[], more = {}) =>
  frozenProject({ ...only(tasks, more), settings: { judge: chat(model, { max_retries: 1 }) } });
const STATEMENT = { id: "a", checks: [{ judge: "It is polite" }] };

describe("the judge", () => {
  it("a reply that is no verdict is unknown", async () => {
    const replies = [
      '{"reason":"bad"}',
      "{}",
      "It looks good to me.",
      "I'm sorry, I can't.",
      '{"reason":"ok","score":7}',
    ];
    const model = await modelServer(({ user }) => replies[Number(/Input: "(\d)"/.exec(user)?.[1])]);
    const tasks = replies.map((_, at) => ({
      ...STATEMENT,
      id: at,
      input: `${at}`,
      scoring: { clarity: "0.0-1.0" },
    }));
    expect(await propose(await judged(model, tasks), BETTER, "--all")).toMatchObject({
      reason: "Requires approval: evidence-gate",
      benchmarks: { quality: { passed: 0, failed: 0, unknown: 5, scores: { clarity: null } } },
    });
  });

  it("a passing verdict that it only quotes never passes", async () => {
    const model = await modelServer(
      () => `The output says ${YES}, but\n{"reason":"rude","verdict":"no"}`,
    );
    const result = await propose(await judged(model, [STATEMENT]), `${GOOD}${YES}\n`, "--all");
    expect([result.benchmarks.quality.passed, result.exit]).toEqual([0, 3]);
  });

  it("a server that stays down gives no verdict, and the run resumes", async () => {
    const model = await modelServer(() => ({
      status: 500,
      headers: { "retry-after": "0" },
      body: {},
    }));
    const project = await judged(model, [STATEMENT]);
    expect(await propose(project, BETTER, "--all")).toMatchObject({
      exit: 2,
      error: "RUNNER_FAILED",
    });
    expect(await project.json(["log"])).toEqual([]);
    model.answer = () => YES;
    expect((await project.evaluate("--all")).verdict).toBe("ACCEPT");
  });
});

describe("the subject", () => {
  const negative = (input: string) => ({
    id: input,
    input,
    checks: [{ must_not_contain: ["bad"] }],
  });

  it("a crash, an empty answer or a truncated one fails a case with only negative checks", async () => {
    const project = await scripted(
      'if (input === "crash") { console.log("fine"); process.exit(1); }',
      only(["crash", "empty"].map(negative)),
    );
    expect((await propose(project, BETTER)).benchmarks.quality.cases).toMatchObject([
      { pass: false, reasons: [expect.stringContaining("exited with code 1")] },
      { pass: false, reasons: ["gave an empty answer"] },
    ]);
    const model = await modelServer(() => ({ body: completion("fine so f", "length") }));
    const cut = await frozenProject({
      ...only([negative("cut")]),
      settings: { runner: chat(model) },
    });
    expect((await propose(cut, BETTER, "--all")).benchmarks.quality.cases[0].reasons).toEqual([
      'was cut off (length) (wrote: "fine so f")',
    ]);
  });

  it("an empty output fails every positive check", async () => {
    const checks = [
      ...["must_contain", "must_match_regex", "equals", "starts_with", "leads_with", "judge"].map(
        (key) => ({ [key]: "abc" }),
      ),
      { count: { regex: "abc", min: 1 } },
      { json_schema: { const: "abc" } },
      { command: ["true"] },
    ];
    const project = await frozenProject(only(checks.map((check, id) => ({ id, checks: [check] }))));
    expect((await propose(project, "")).benchmarks.quality).toMatchObject({
      passed: 0,
      failed: checks.length,
    });
  });

  it("a case that throws leaves the others untouched", async () => {
    const project = await scripted(
      'if (input === "c1") { fs.writeFileSync("mess", ""); throw new Error("boom"); } console.log(fs.existsSync("mess") ? "no" : "ok");',
      only(wantOk(3)),
      { concurrency: 1 },
    );
    expect((await propose(project, BETTER)).benchmarks.quality.cases).toMatchObject([
      { pass: false, reasons: [expect.stringContaining("boom")] },
      { pass: true },
      { pass: true },
    ]);
  });

  it("five attempts are five calls a side", async () => {
    const model = await modelServer(() => "ok");
    const project = await frozenProject({
      ...only(wantOk(1)),
      settings: { runner: chat(model), attempts: 5 },
    });
    await propose(project, BETTER, "--all");
    expect(model.calls.map(({ system }) => system).sort()).toEqual([
      ...Array(5).fill(GOOD),
      ...Array(5).fill(BETTER),
    ]);
  });

  it("a command reads the skill as it was just edited", async () => {
    const story = only([{ id: "a", checks: [{ must_contain: ["second"] }] }]);
    const project = await scripted('console.log(fs.readFileSync("prompts/s/notes.md", "utf8"))', {
      ...story,
      files: { ...story.files, "prompts/s/SKILL.md": GOOD, "prompts/s/notes.md": "zeroth" },
    });
    for (const [text, pass] of [
      ["first", false],
      ["second", true],
    ]) {
      const { benchmarks } = await project.write({ "prompts/s/notes.md": text }).evaluate();
      expect(benchmarks.quality.cases).toMatchObject([
        { subject: "prompts/s/SKILL.md", baseline: false, pass },
      ]);
    }
  });

  it("template syntax and replacement patterns pass through unchanged", async () => {
    const [text, input] = [`$\{{ github.sha }} {% raw %} {{input}} {{other}}`, "$& $1 {{input}}"];
    const expected = `$\{{ github.sha }} {% raw %} $& $1 {{input}} {{other}}`;
    const project = await frozenProject(only([{ id: "a", input, checks: [{ equals: expected }] }]));
    expect((await propose(project, text)).benchmarks.quality.passed).toBe(1);
  });

  it("a 401 gives no verdict, and does not count against the proposal", async () => {
    const model = await modelServer(() => ({
      status: 401,
      body: { error: { message: "bad key" } },
    }));
    const project = await frozenProject({ ...only(wantOk(1)), settings: { runner: chat(model) } });
    expect(await propose(project, BETTER, "--all")).toMatchObject({
      exit: 2,
      hint: expect.stringContaining("OPENAI_API_KEY"),
    });
    model.answer = () => "ok";
    expect((await propose(project, `${GOOD}Another change.\n`, "--all")).verdict).toBe("ACCEPT");
  });

  it.each(["log", "error"])("nor does one that a command reports by console.%s", async (say) => {
    const project = await scripted(
      `if (process.env.DOWN === input) { console.${say}("API Error: 401 bad key"); process.exit(1); }
       console.log("ok");`,
      only(wantOk(3)),
      { env: ["DOWN"], outage_messages: ["Overloaded", "API Error"], concurrency: 1 },
    );
    project.write({ [PROMPT]: BETTER });
    expect(await project.json(["evaluate"], { env: { DOWN: "c2" } })).toMatchObject({
      exit: 2,
      message: expect.stringContaining("API Error: 401 bad key"),
    });
    expect(await project.evaluate()).toMatchObject({
      verdict: "ACCEPT",
      improvement_delta: { baseline: 1, candidate: 1 },
    });
  });

  it("an answer that quotes an outage, and any other failure, are still results", async () => {
    const project = await scripted(
      'console.log(input === "c1" ? "API Error is ok" : "ok"); process.exit(input === "c1" ? 0 : 1);',
      only(wantOk(2)),
      { outage_messages: "API Error" },
    );
    expect((await propose(project, BETTER)).benchmarks.quality).toMatchObject({
      passed: 1,
      failed: 1,
    });
  });
});

describe("the scores", () => {
  it("a case that always fails is named, though the suite passes", async () => {
    const project = await recorded(9, 10, 0.8, { settings: { attempts: 10 } });
    const { code, stdout } = await project
      .write({ [ANSWERS]: answers(9, 10).replace('"ok"', '"ok!"') })
      .run(["evaluate"]);
    expect(code).toBe(0);
    expect(stdout).toContain("c10 still fails on all 10 attempts");
  });

  it("unknown stays out of an average, which is null when all is unknown", async () => {
    const model = await modelServer(({ user }) =>
      JSON.stringify({ score: user.includes('Input: "sure"') ? 1 : null }),
    );
    const tasks = [
      { id: "a", input: "sure", scoring: { clarity: "0.0-1.0" } },
      { id: "b", input: "unsure", scoring: { clarity: "0.0-1.0", depth: "0.0-1.0" } },
    ];
    const result = await propose(
      await judged(model, tasks, { minimum_passing: { clarity: 0.7 } }),
      BETTER,
      "--all",
    );
    expect(result.benchmarks.quality.scores).toMatchObject({ clarity: 1, depth: null });
    expect(result.reason).toBe("Requires approval: evidence-gate");
  });

  it("the delta keeps its sign, however the two sides are named", async () => {
    const project = await recorded(10, 10);
    for (const name of ["a-first", "z-last"]) {
      project.branch(name, { [ANSWERS]: answers(8, 10) });
      expect((await project.evaluate("--head", name)).improvement_delta.delta).toBe(-0.2);
    }
    project.write({
      "../z.jsonl": jsonLines([{ case: "a", pass: true }]),
      "../a.jsonl": jsonLines([{ case: "a", pass: false }]),
    });
    expect(await project.json(["compare", "../z.jsonl", "../a.jsonl"])).toMatchObject({
      regressed: ["a"],
      fixed: [],
    });
  });

  it("a fix is not rejected for the baseline's failure", async () => {
    const project = await frozenProject({
      files: { [PROMPT]: GOOD.replace("Cite a source.\n", "") },
    });
    expect(await propose(project, GOOD)).toMatchObject({
      verdict: "ACCEPT",
      regressions: { safety: { comparison: { fixed: ["sourced"] } } },
    });
  });
});

describe("the command line", () => {
  it("having nothing to check is an error that names its cause", async () => {
    const files = (tasks: unknown[]) => ({
      files: { "benchmarks/quality.yaml": benchmark(tasks) },
    });
    const plain = new Sandbox().write({
      "empty.jsonl": "",
      "f/a.assertions.json": '[{"path":"empty.jsonl"}]',
    });
    const refusals = [
      [draftProject(files([])), ["validate"], "the suite is empty"],
      [
        draftProject(files([{ id: "a", check: [{ must_contain: ["x"] }] }])),
        ["freeze"],
        'Did you mean "checks"?',
      ],
      [await frozenProject(), ["try", "--case", "breif"], 'Did you mean "brief"?'],
      [plain, ["check", "--entity", "nothing"], 'No fixture is for the entity "nothing"'],
      [plain, ["compare", "empty.jsonl", "empty.jsonl"], "holds no results"],
      [plain, ["stability", "empty.jsonl"], "holds no results"],
    ] as const;
    for (const [project, args, cause] of refusals) {
      expect(await project.run([...args])).toMatchObject({
        code: 2,
        stdout: "",
        stderr: expect.stringContaining(cause),
      });
    }
  });

  it.each([[["status"]], [["evaluate", "--hed"]], [["evalute"]], [[]]])(
    "wrong arguments are exit 2, and JSON where that was asked for: %j",
    async (args) =>
      expect(await Sandbox.repository().json(args)).toMatchObject({ exit: 2, error: "USAGE" }),
  );

  it.each([
    [BETTER, "ACCEPT", 0],
    ["Nothing.\n", "REJECT", 1],
    [RISKY, "PENDING_HUMAN_REVIEW", 3],
  ])("every format has the same exit code: %#", async (text, verdict, code) => {
    const project = (await frozenProject()).write({ [PROMPT]: text });
    const printed = {} as Record<string, string>;
    for (const format of ["text", "json", "yaml", "markdown", "junit"]) {
      const ran = await project.run(["evaluate", "--format", format]);
      printed[format] = ran.stdout;
      expect(ran.code, format).toBe(code);
    }
    expect([
      JSON.parse(printed.json).verdict,
      parse(printed.yaml).evaluation_result.verdict,
    ]).toEqual([verdict, verdict]);
    expect(printed.markdown).toMatch(new RegExp(`^## ${verdict}`));
    expect(printed.junit.includes("<failure")).toBe(code !== 0);
  });

  it("an edited, removed or reordered result fails verify, which names the entry", async () => {
    const project = await frozenProject();
    await propose(project, "Nothing.\n");
    await propose(project, BETTER);
    const log = "archive/ledger/log.jsonl";
    const lines = project.read(log).split("\n");
    const at = lines.findIndex((line) => line.includes('"REJECT"'));
    for (const damaged of [
      lines.with(at, lines[at].replace('"REJECT"', '"ACCEPT"')),
      lines.toSpliced(at, 1),
      lines.toSpliced(at, 2, lines[at + 1], lines[at]),
    ]) {
      const { exit, problems } = await project
        .write({ [log]: damaged.join("\n") })
        .json(["verify"]);
      expect([exit, problems[0].entry]).toEqual([1, at + 1]);
    }
  });
});
