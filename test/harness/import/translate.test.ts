import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { Folder } from "../../../src/harness/import/folder.js";
import { translate } from "../../../src/harness/import/translate.js";
import { Sandbox } from "../../support/sandbox.js";

function draftOf(content: unknown, files: Record<string, string> = {}, file = "a.yaml") {
  const folder = new Folder(new Sandbox().write(files).dir);
  const text = typeof content === "string" ? content : stringify(content);
  return translate(file, Buffer.from(text), folder);
}

const CHECKED = [{ type: "contains", value: "ok" }];
const caseOf = (test: object, config = {}, files = {}) =>
  draftOf({ ...config, tests: [{ assert: CHECKED, ...test }] }, files).cases[0];

describe("a promptfoo test's variables", () => {
  it("become `vars`, with no input that would be sent as well", () => {
    const chat = JSON.stringify([
      { role: "system", content: "You work at {{company}}, in {{place.city}}." },
      { role: "user", content: "{{input}}" },
    ]);
    const vars = { company: "Acme", place: { city: "Oslo" }, input: "Hi" };
    expect(caseOf({ vars }, { prompts: "file://chat.json" }, { "chat.json": chat })).toMatchObject({
      vars,
      input: "Hi",
    });
    const text = caseOf({ vars: { a: "1", b: "2" } }, { prompts: "Add {{a}} and {{b}}" });
    expect([text?.vars, text?.input]).toEqual([{ a: "1", b: "2" }, undefined]);
  });

  it("leave out the answer, which a rewritten prompt could print", () => {
    const vars = { q: "Capital?", city: "Oslo", expected_tone: "dry", label: "OK", lang: "en" };
    const assert = [...CHECKED, { type: "contains", value: "{{city}}" }];
    expect(caseOf({ vars, assert }, { prompts: "Say: {{q}}" })?.vars).toEqual({
      q: "Capital?",
      lang: "en",
    });
  });

  it("give an assertion each item of a list", () => {
    const test = {
      vars: { q: "x", banned: ["red", "blue, pale"] },
      assert: [{ type: "not-contains-any", value: "{{banned}}" }],
    };
    expect(caseOf({ ...test, options: { disableVarExpansion: true } })?.checks).toEqual([
      { must_not_contain: ["red", "blue, pale"] },
    ]);
    const { cases } = draftOf({ tests: [{ ...test, vars: { q: "x", banned: ["red", "blue"] } }] });
    expect(cases.map(({ checks }) => checks)).toEqual([
      [{ must_not_contain: ["red"] }],
      [{ must_not_contain: ["blue"] }],
    ]);
  });

  it("are filled into one another, or hold the case back", () => {
    const vars = { q: "{{greeting}}!", greeting: "Hi {{ who.name }}", who: "file://who.yaml" };
    const config = { prompts: "{{q}}" };
    expect(caseOf({ vars }, config, { "who.yaml": "name: Ada" })).toMatchObject({
      input: "Hi Ada!",
      todo: undefined,
    });
    for (const q of ["{{ who.name }}", "{{ q }}", "{% if a %}x{% endif %}"])
      expect(caseOf({ vars: { q } }, config)?.todo).toBeDefined();
  });

  it("come from a file, whatever their names", () => {
    const files = { "v.yaml": "{ path: src/a.ts, task: Review }" };
    expect(caseOf({ vars: "file://v.yaml" }, {}, files)).toMatchObject({
      vars: { path: "src/a.ts", task: "Review" },
      todo: undefined,
    });
  });

  it("keep the name of the skill's file out of the input", () => {
    expect(caseOf({ vars: { skill_path: "skills/a/SKILL.md", task: "Add" } })?.input).toBe("Add");
  });

  it("come from a table under the names that the prompt uses, an empty cell included", () => {
    const files = { "t.csv": '"Question, in full",TONE,__expected\nWhy?,,ok\n' };
    const { cases } = draftOf({ prompts: "Be {{tone}}", tests: "file://t.csv" }, files);
    expect(cases[0]?.vars).toEqual({ "Question, in full": "Why?", tone: "" });
  });
});

it.each([
  [{ $ref: "#/assertionTemplates/a" }],
  [{ type: "assert-set", assert: [{ $ref: "#/assertionTemplates/a" }] }],
])("marks a case whose assertion %j refers to itself", (a) => {
  const test = { vars: { q: "x" }, assert: [...CHECKED, a] };
  expect(caseOf(test, { assertionTemplates: { a } })).toMatchObject({
    checks: [{ must_contain: ["ok"] }],
    todo: expect.stringContaining("it lacks"),
  });
});

it.each([
  ["skill-used", ["a", "b"], [{ skill_used: "a" }, { skill_used: "b" }]],
  ["not-skill-used", { name: "a" }, [{ must_not_call: [{ tool: "Skill" }, { tool: "shell" }] }]],
  ["trajectory:tool-used", "search", [{ must_call: [{ tool: "search" }] }]],
  ["not-trajectory:tool-used", ["a", "b"], [{ must_not_call: [{ tool: "a" }, { tool: "b" }] }]],
  [
    "trajectory:tool-used",
    { name: "a", min: 2, max: 2 },
    [{ must_call: [{ tool: "a" }, { tool: "a" }], no_other_calls: ["a"] }],
  ],
  [
    "trajectory:tool-args-match",
    { name: "get", args: { id: 7 } },
    [{ must_call: [{ tool: "get", args: { id: 7 } }] }],
  ],
  [
    "trajectory:tool-sequence",
    { mode: "exact", steps: ["a", { name: "b" }] },
    [{ must_call: [{ tool: "a" }, { tool: "b" }], in_order: true, usage: { max_tool_calls: 2 } }],
  ],
  ["trajectory:tool-used", { name: "a", max: "0" }, [{ must_not_call: [{ tool: "a" }] }]],
  ["trajectory:step-count", { type: "tool", max: 3 }, [{ usage: { max_tool_calls: 3 } }]],
  ["trajectory:goal-success", "Pay", [{ judge: ["The agent reached this goal: Pay"] }]],
  ["not-trajectory:tool-used", { pattern: "delete*" }, undefined],
  ["not-trajectory:tool-sequence", ["a", "b"], undefined],
  ["not-trajectory:tool-args-match", { name: "get", args: { id: "{{q}}" } }, undefined],
])("reads promptfoo's %s of %j, or lists it", (type, value, checks) => {
  const { cases, untranslated } = draftOf({
    tests: [{ vars: { q: "x" }, assert: [{ type, value }] }],
  });
  expect({ checks: cases[0]?.checks, lost: untranslated.length }).toMatchObject({
    checks,
    lost: checks ? 0 : 1,
  });
});

it.each([
  [
    { type: "output_contains", value: "a.b" },
    { must_contain: ["a.b"], ignore_case: true },
  ],
  [{ type: "outputNotContains", value: "a", case_sensitive: true }, { must_not_contain: ["a"] }],
  [
    { type: "output_matches", pattern: "a+" },
    { must_match_regex: ["a+"], flags: "m", ignore_case: true },
  ],
  [
    { type: "content", value: "alpine" },
    { must_contain: ["alpine"], ignore_case: true },
  ],
  [
    { type: "must_not", pattern: "(?i)a|b" },
    { must_not_match_regex: ["a|b"], flags: "m", ignore_case: true },
  ],
  [
    { type: "does_not_contain", value: "a" },
    { must_not_contain: ["a"], ignore_case: true },
  ],
  [{ type: "contains", value: "a", negate: true }, { must_not_contain: ["a"] }],
  [
    { type: "regex", pattern: "a", should_match: false },
    { must_not_match_regex: ["a"], flags: "" },
  ],
  [
    { type: "file_contains", path: "a.md", value: "a" },
    { must_contain: ["a"], ignore_case: true, path: "a.md" },
  ],
  [{ type: "must_not", text: "Apologises" }, { judge: ["(must_not) Apologises"] }],
  [{ text: "Apologises", expected: false }, { judge: ["(the opposite must hold) Apologises"] }],
  [{ type: "text", value: "Explains it well" }, undefined],
  [{ type: "file_not_exists", path: "a.md" }, undefined],
])("reads the assertion %j, and never as its opposite", (assertion, check) => {
  const { cases } = draftOf({ scenarios: [{ prompt: "Go", assertions: [assertion] }] });
  expect(cases[0]?.checks).toEqual(check && [check]);
});

it.each([
  [
    [
      { query: "Yes", should_trigger: true },
      { query: "No", should_trigger: "false" },
    ],
  ],
  [{ should_trigger: ["Yes"], should_not_trigger: ["No"] }],
  [
    {
      should_trigger_prompts: [{ prompt: "Yes", reason: "Direct" }],
      should_not_trigger_prompts: [{ prompt: "No" }],
    },
  ],
  ["Query,Should Trigger\nYes,TRUE\nNo,FALSE\n"],
])("reads the trigger set %j", (content) => {
  expect(draftOf(content, {}, typeof content === "string" ? "a.csv" : "a.yaml")).toMatchObject({
    format: "triggers",
    untranslated: [],
    cases: [
      { input: "Yes", checks: [{ skill_used: true }] },
      { input: "No", checks: [{ skill_used: false }] },
    ],
  });
});

it.each([
  [{ expected_output: "Polite", expected_keywords: ["Oslo"] }, true],
  [{ expectations: ["Polite"], should_not_mention: "Bergen" }, true],
  [{ assertions: [{ check: "contains", value: "Oslo" }] }, true],
  [{ assertions: [{ name: "is_valid", type: "script", script: "check.py" }] }, true],
  [{ assertions: [{ text: "Is rude", expected: false, weight: 2 }], category: "tone" }, false],
])("whether an eval with %j has lost a demand, and is marked: %s", (fields, isMarked) => {
  const [{ todo, isRunnable }] = draftOf({ evals: [{ prompt: "Go", ...fields }] }).cases;
  expect([todo !== undefined, isRunnable]).toEqual([isMarked, true]);
});
