import { describe, expect, it } from "vitest";
import { awaitedSkill } from "../../src/domain/suite.js";
import { describeProblem } from "../../src/errors.js";
import { judgeExamplesOf } from "../../src/harness/judge-examples.js";
import { assertFreezable, draftProblems, findWarnings } from "../../src/harness/problems.js";
import { READER } from "../../src/platform/formats/rows.js";
import { benchmark, gate, regression } from "../support/harness.js";
import { harnessOf } from "../support/memory.js";

const TASK = { id: "a", input: "x", checks: [{ must_contain: ["Be brief"] }] };
const QUALITY = "benchmarks/quality.yaml";
const CHAT = { type: "openai", model: "m" };
const checking = (...checks: object[]) => ({ [QUALITY]: benchmark([{ ...TASK, checks }]) });
const table = (csv: string) => ({
  [QUALITY]: benchmark([], { tasks_file: "t.csv" }),
  "benchmarks/t.csv": csv,
});

/** The problems that stop a harness from loading. */
function refusal(files: Record<string, unknown>, settings = {}) {
  return harnessOf(files, settings).then(
    () => "it loads",
    ({ code, problems }) => `${code} ${problems.map(describeProblem).join("\n")}`,
  );
}

describe("a harness", () => {
  it.each([
    ["an empty suite", { [QUALITY]: benchmark([]) }, "the suite is empty"],
    ["a duplicate id", { [QUALITY]: benchmark([TASK, TASK]) }, "has the same id"],
    ["a case that checks nothing", { [QUALITY]: benchmark([{ id: "a" }]) }, "checks nothing"],
    ["frozen: false", { [QUALITY]: benchmark([TASK], { frozen: false }) }, "not frozen"],
    [
      "a minimum of 80",
      { [QUALITY]: benchmark([TASK], { minimum_passing: { pass_rate: 80 } }) },
      "between 0 and 1",
    ],
    [
      "a minimum that is not a number",
      { [QUALITY]: benchmark([TASK], { minimum_passing: { pass_rate: Number.NaN } }) },
      "must be a number",
    ],
    [
      "a tolerance for regressions",
      { "regressions/safety.yaml": regression([TASK], { failure_threshold: 1 }) },
      "must be 0",
    ],
    [
      "a regex that does not compile",
      { [QUALITY]: benchmark([{ id: "a", checks: [{ must_match_regex: ["(?i)x"] }] }]) },
      "ignore_case",
    ],
    [
      "a misspelt schema keyword",
      { [QUALITY]: benchmark([{ id: "a", checks: [{ json_schema: { requird: ["a"] } }] }]) },
      "requird",
    ],
    [
      "a missing tasks file",
      { [QUALITY]: benchmark([], { tasks_file: "gone.jsonl" }) },
      '"gone.jsonl" was not found',
    ],
    [
      "an unused quality",
      { [QUALITY]: benchmark([TASK], { qualities: { q: TASK.checks } }) },
      "no case uses",
    ],
    [
      "a time-out that accepts",
      { "gates/g.yaml": gate("g", { when: { paths: ["x"] }, on_timeout: "ACCEPT" }) },
      "never accepts",
    ],
    [
      "a trigger in free prose",
      { "gates/g.yaml": gate("g", { trigger: "When it feels wrong" }) },
      "cannot be evaluated",
    ],
    [
      "a time-out with no unit",
      { "gates/g.yaml": gate("g", { when: { paths: ["x"] }, timeout: 24 }) },
      "number and a unit",
    ],
    ["a misspelt wrapper", { "gates/g.yaml": "gates:\n  id: g\n" }, 'Did you mean "gate"?'],
    ["broken YAML", { [QUALITY]: "benchmark:\n  id: [\n" }, "quality.yaml:3"],
    [
      "both input and turns",
      { [QUALITY]: benchmark([{ ...TASK, turns: ["a"] }]) },
      "both `input` and `turns`",
    ],
    [
      "a judged gate with no judge",
      { "gates/g.yaml": gate("g", { when: { judge: "It is risky" } }) },
      "has no judge to ask",
    ],
    ["a list of turns that is not JSON", table("id,turns,equals\na,[“Hi”],x\n"), "straight quotes"],
    ["usage on a template", checking({ usage: { max_tokens: 5 } }), "reports no usage"],
    [
      "a list of calls that is not JSON",
      table('id,input,must_not_call\na,x,"[{tool: Write}]"\n'),
      "one tool's whole name",
    ],
  ])("is refused for %s", async (_name, files, cause) => {
    const refused = await refusal(files);
    expect(refused).toMatch(/^HARNESS_INVALID/);
    expect(refused).toContain(cause);
  });

  it.each([
    { skill_used: "a" },
    { must_call: ["a"] },
    { must_not_call: ["a"] },
    { no_other_calls: ["a"] },
    { usage: { max_tool_calls: 1 } },
  ])("takes %j only with a runner that gives a trajectory", async (check) => {
    expect(await refusal(checking(check), { runner: CHAT })).toContain(
      "the openai runner of the target prompts reports no tool calls",
    );
    expect(await refusal(checking(check), { runner: { type: "recorded" } })).toBe("it loads");
  });
});

it("reads conversations, variables and checks on tool calls from a table", async () => {
  const csv = [
    "id\tturns\tvars\tskill_used\tmust_call\tin_order\tno_other_calls\tusage",
    'a\t["Hi, you", "Bye"]\t{"n": 1}\t\t[{"tool": "Edit"}]\tTRUE\tEdit, Write\t{"max_tool_calls": 3}',
    "b\tHi\t\tTRUE\t\tFALSE\t\t",
  ].join("\n");
  const { suites } = await harnessOf(
    { [QUALITY]: benchmark([], { tasks_file: "t.tsv" }), "benchmarks/t.tsv": csv },
    { runner: { type: "function" } },
  );
  const { cases } = suites.get("quality");
  expect(cases).toMatchObject([
    { input: "Bye", turns: ["Hi, you", "Bye"], vars: { n: 1 } },
    { input: "Hi" },
  ]);
  expect(cases[0].criteria[0].checks).toEqual([
    {
      must_call: [{ tool: "Edit" }],
      in_order: true,
      no_other_calls: ["Edit", "Write"],
      usage: { max_tool_calls: 3 },
    },
  ]);
  expect(cases.map(awaitedSkill)).toEqual([undefined, true]);
});

describe("a mistake that Frostgate 1.0 could freeze", () => {
  const loadedOf = async (files, settings = {}) => ({
    harness: await harnessOf(files, settings),
    frozen: new Map(),
  });

  it.each([
    [checking({ must_not_match_regex: ["a\\hb"] }), 'case "a": /a\\hb/ cannot be used'],
    [{ "gates/g.yaml": gate("g", { when: { diff_patterns: ["[[:alpha:]]"] } }) }, "POSIX"],
    [table("id,must_contain\na,ok\n"), "t.csv: has no `input` column"],
  ])(
    "loads with a warning, cannot be frozen anew, and blocks no later version: %#",
    async (files, cause) => {
      const loaded = await loadedOf(files, { runner: CHAT });
      expect(draftProblems(loaded).map(describeProblem)).toEqual([expect.stringContaining(cause)]);
      const sound = await loadedOf(checking({ must_contain: ["a"] }));
      expect(() => assertFreezable(loaded, sound)).toThrow("1 problem");
      expect(() => assertFreezable(loaded, loaded)).not.toThrow();
    },
  );

  it("is only a warning when a table with no input checks a template", async () => {
    const loaded = await loadedOf(table("id,must_contain\na,ok\n"));
    expect([...findWarnings(loaded.harness)].join()).toContain("has no `input` column");
    expect(draftProblems(loaded)).toEqual([]);
  });
});

describe("judge_examples", () => {
  const settings = { judge: CHAT, judge_examples: "e.csv" };

  it("are frozen, and read from a table as people save it", async () => {
    const csv =
      "\nStatement,Input,Output,Label,Note\nIt is polite,,Please,PASS,\nIt is polite,Hi,,0,empty\n";
    const harness = await harnessOf({ "e.csv": csv }, settings);
    expect(harness.resources).toContain("e.csv");
    expect(
      judgeExamplesOf({
        harness,
        frozen: new Map([["e.csv", { bytes: Buffer.from(csv) }]]),
        readerOf: () => READER,
      }),
    ).toEqual([
      { statement: "It is polite", input: "", output: "Please", label: true },
      { statement: "It is polite", input: "Hi", output: "", label: false },
    ]);
  });

  it.each([
    [{}, settings, '"e.csv" was not found'],
    [{ "e.csv": "statement,input,output,label\n" }, settings, "has no example"],
    [
      { "e.csv": "statement,input,output,label\na,b,c,maybe\n" },
      settings,
      'e.csv:2: "label" must be true or false',
    ],
    [{ "e.csv": "statement,input,answer,label\na,b,c,yes\n" }, settings, "has no `output` column"],
    [
      { "e.csv": "statement,input,output,label\na,b,c,yes\n" },
      { judge_examples: "e.csv" },
      "no judge to measure",
    ],
  ])("are refused as %j", async (files, given, cause) => {
    expect(await refusal(files, given)).toContain(cause);
  });
});
