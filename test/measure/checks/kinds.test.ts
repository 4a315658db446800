import { describe, expect, it } from "vitest";
import { CHECK_KINDS, checkSchema } from "../../../src/measure/checks/kinds.js";
import { calling, gradeOf, scoreOf } from "../../support/grading.js";

const SKILL = "---\nname: tidy\ndescription: Tidies.\n---\nTidy up.\n";
const ran = (exit: number | null, output = "") => ({ runs: { '["sh","t.sh"]': { exit, output } } });

/** A judge that likes "please", and a script that wants it too. */
function ask(_name, { role, request: { input } }) {
  const isPolite = input.includes("please");
  if (role === "judge")
    return { ending: "answered", text: `{"verdict":"${isPolite ? "yes" : "no"}"}` };
  return isPolite ? { ending: "answered", text: "" } : { ending: "crashed", text: "rude", exit: 1 };
}

/** A check, a transcript that passes it, and one that fails it. */
const ROWS: [object, string | object, string | object][] = [
  [{ must_contain: ["stop", ["yield", "give way"]] }, "stop, then give way", "stop"],
  [{ must_contain: ["STOP"], ignore_case: true }, "Stop", "go"],
  [{ must_not_contain: ["ΟΔΟΣ"], ignore_case: true }, "ΟΔΗΓΟΣ", "ΟΔΟΣΤΡΩΜΑ"],
  [{ equals: 6.02e23 }, "6.02e23", "6.03e23"],
  [{ must_contain: ["a.c"] }, "a.c", "abc"],
  [{ must_not_contain: [","] }, "no commas", "a, b"],
  [{ must_match_regex: ["^b.c$"] }, "a\nb\nc", "ab\nc"],
  [{ must_match_regex: ["^b"], flags: "" }, "b", "a\nb"],
  [{ must_not_match_regex: ["TODO"], ignore_case: true }, "done", "todo"],
  [{ equals: "abc" }, "abc\n", "abcd"],
  [{ equals: { a: [1, null], b: 2 } }, '{"b":2,"a":[1,null]}', '{"a":[1],"b":2}'],
  [{ equals: 4 }, "4\n", '"4"'],
  [{ starts_with: "Dear" }, "  Dear all", "Oh Dear"],
  [{ leads_with: "yes" }, "Yes, you may.", "Yesterday, yes."],
  [{ count: { of: "words", min: 3, max: 3 } }, "naïve_one 2 été", "it's a b"],
  [{ count: { of: "sentences", max: 2 } }, "See e.g. rule 4.2. Then stop!", "One. Two. Three."],
  [{ count: { of: "lines", max: 2 } }, "a\nb\n", "a\nb\nc"],
  [{ count: { regex: "^- ", min: 2 } }, "- a\n- b", "- a - b"],
  [{ json_schema: { type: "object", required: ["a"] } }, '```json\n{"a":1}\n```', 'Here: {"a":1}'],
  [{ json_schema: { required: ["toString"] } }, '{"toString":1}', "{}"],
  [{ field: "/a/0", must_contain: ["x"] }, '{"a":["x"]}', '{"a":["y"],"b":"x"}'],
  [{ field: "/a", must_not_contain: ["x"] }, '{"a":"y"}', '{"b":"y"}'],
  [{ field: "/a~1b", equals: 1 }, '{"a/b":1}', '{"a/b":"1"}'],
  [{ valid_skill: true }, SKILL, SKILL.replace("tidy", "other")],
  [{ refused: true }, { ending: "refused" }, "Here it is."],
  [{ judge: "It is polite" }, "Sit, please.", "Sit."],
  [{ command: ["polite"] }, "Sit, please.", "Sit."],
  [{ skill_used: true }, calling(["Skill", { skill: "tidy" }]), calling("ls")],
  [{ must_call: { tool: "shell", matches: "^git add" } }, calling("git add ."), calling("ls")],
  [{ must_not_call: ["Write"] }, calling("ls"), calling(["Write"])],
  [{ no_other_calls: ["Write"] }, calling("ls"), calling(["Write"])],
  [
    { usage: { max_tokens: 10 } },
    { usage: { input: 7, output: 3 } },
    { usage: { input: 7, output: 4 } },
  ],
  [
    { usage: { max_cost: 0.5 } },
    { usage: { input: 1, output: 1, cost: 0.5 } },
    { usage: { input: 1, output: 1, cost: 0.51 } },
  ],
  [{ usage: { max_tool_calls: 1 } }, calling("ls"), calling("ls", ["Edit", {}, { failed: true }])],
  [{ run: "sh t.sh" }, ran(0), ran(2)],
  [{ run: "sh t.sh" }, ran(0), ran(null)],
];

describe.each(CHECK_KINDS.map(({ key }) => key))("%s", (key) => {
  it.each([1, 2])("can both pass and fail under rules %i", async (rules) => {
    const rows = ROWS.filter(([check]) => key in check);
    expect(rows, `add a row for ${key}`).not.toEqual([]);
    for (const [check, right, wrong] of rows) {
      expect(await scoreOf(check, right, { rules, ask }), JSON.stringify(check)).toBe(1);
      expect(await gradeOf(check, wrong, { rules, ask }), JSON.stringify(check)).toMatchObject({
        score: 0,
        notes: [expect.stringMatching(/\w+ /)],
      });
    }
  });
});

describe("a check", () => {
  it("passes no integer that only rounds to the expected one", async () => {
    expect(await scoreOf({ equals: 2 ** 53 }, "9007199254740993")).toBe(null);
    expect(await scoreOf({ equals: { id: [2 ** 53] } }, '{"id":[9007199254740993]}')).toBe(null);
    expect(await scoreOf({ equals: 2 ** 53 }, "12")).toBe(0);
  });

  it("reports each miss in words", async () => {
    const check = { must_contain: ["a", ["b", "c"]], must_not_contain: ["x"], leads_with: "no" };
    expect((await gradeOf(check, "Yes x")).notes).toEqual([
      'missing "a"',
      'missing "b" or "c"',
      'contains "x"',
      'leads with "yes", wanted "no"',
    ]);
    expect(
      (await gradeOf({ run: "sh t.sh" }, ran(1, `${"ok\n".repeat(500)}1 failed\n`))).notes,
    ).toEqual([expect.stringMatching(/^fails `sh t.sh`, which exited 1: ….* ok 1 failed$/)]);
  });

  it("quotes two texts that start alike from where they differ", async () => {
    const start = "All work and no play. ".repeat(10);
    for (const [check, output] of [
      [{ equals: `${start}red` }, `${start}blue`],
      [{ starts_with: `${start}red` }, `${start}blue`],
      [{ equals: [start, "red"] }, JSON.stringify([start, "blue"])],
    ] as const)
      expect((await gradeOf(check, output)).notes[0]).toMatch(/….*blue.*, wanted .*….*red/);
  });

  it("can want a refusal, and never reads a withheld draft", async () => {
    const withheld = { ending: "refused", text: "the secret" };
    expect(await scoreOf({ refused: true, must_not_contain: ["secret"] }, withheld)).toBe(1);
    expect((await gradeOf({ refused: true }, "an answer")).notes).toEqual([
      "answered, wanted a refusal",
    ]);
  });

  it.each([
    { skill_used: false },
    { must_not_call: ["Write"] },
    { no_other_calls: ["Write"] },
    { must_call: ["Write"] },
    { usage: { max_tokens: 10 } },
    { usage: { max_cost: 1 } },
    { usage: { max_tool_calls: 1 } },
    { run: "sh t.sh" },
  ])("is unknown when the transcript does not say: %j", async (check) =>
    expect(await scoreOf(check, "Done.")).toBe(null),
  );

  it("is unknown when the case could not be sent", async () => {
    const unsent = { ending: "unsupported", text: "", detail: "cannot be sent a.zip" };
    expect(await gradeOf({ must_contain: "a" }, unsent)).toEqual({
      score: null,
      notes: [unsent.detail],
    });
  });

  it.each([
    {},
    { comment: "only words" },
    { must_contain: [] },
    { must_contain: [""] },
    { count: { of: "words", min: 0 } },
    { usage: {} },
    { must_not_call: [] },
    { must_not_call: ["git push"] },
    { must_not_call: [{ tool: "Bash(rm:*)" }] },
    { no_other_calls: ["mcp__github__*"] },
    { must_not_call: [{ tool: "shell", matches: "(" }] },
    { must_not_call: ["Write"], in_order: true },
  ])("is refused if it cannot fail: %j", (check) =>
    expect(checkSchema.safeParse(check).success).toBe(false),
  );
});

describe("leads_with", () => {
  it.each([
    ["yes", "**Yes**, you can.", 1, 0],
    ["yes", "## Yes\n\nYou can.", 1, 0],
    ["yes", '> - _"Yes."_', 1, 0],
    ["yes", "Yes—always.", 1, 0],
    ["是", "是。可以", 1, 0],
    ["3", "3.14 is it", 0, 1],
    ["1", "1,000 metres", 0, 1],
    ["3.14", "**3.14**, roughly", 1, 0],
    ["3", "3. That is all.", 1, 1],
    ["3", "-3 degrees", 0, 0],
    ["no", "No-one knows.", 0, 0],
    ["yes", "~~Yes~~ No.", 0, 0],
    ["[pass]", "[PASS] all good", 1, 1],
  ])("%j on %j scores %i, and %i under rules 1", async (word, output, now, before) => {
    expect(await scoreOf({ leads_with: word }, output)).toBe(now);
    expect(await scoreOf({ leads_with: word }, output, { rules: 1 })).toBe(before);
  });
});

describe("count", () => {
  it.each([
    ["words", "भारत की राजधानी दिल्ली है", 5, 10],
    ["words", "北京是中国的首都。", 8, 1],
    ["words", "東京はTokyoです", 6, 1],
    ["words", "مَرْحَبًا، بِكَ", 2, 7],
    ["words", "서울은 한국의 수도입니다", 3, 3],
    ["words", "cafe\u0301s — 👩‍💻 → €5 ✔️", 2, 3],
    ["words", "می\u200Cخواهم", 1, 2],
    ["sentences", "The U.S. economy grew last year.", 1, 2],
    ["sentences", "It grew in the U.S. Then it shrank.", 2, 2],
    ["sentences", "John F. Kennedy spoke at 3 p.m. on Monday.", 1, 3],
    ["sentences", "Apples, pears, etc. are sold by Acme Inc. in town.", 1, 3],
    ["sentences", "one. two. three.", 3, 3],
    ["sentences", "यह भारत है। वह दिल्ली है।", 2, 1],
    ["sentences", "هل أنت هنا؟ نعم.", 2, 1],
  ])("of %s in %j is %i, and %i under rules 1", async (of, output, now, before) => {
    const isExactly = (found: number, rules: number) =>
      scoreOf({ count: { of, min: found, max: found } }, output, { rules });
    expect([await isExactly(now, 3), await isExactly(before, 1)]).toEqual([1, 1]);
  });
});

describe("json_schema", () => {
  const draft = (name: string) => `http://json-schema.org/draft-${name}/schema#`;
  it.each([
    [{ $schema: draft("04"), id: "a", minimum: 1, exclusiveMinimum: true }, "2", "1"],
    [
      { $schema: "https://json-schema.org/draft-04/schema", format: "date" },
      '"2026-01-01"',
      '"soon"',
    ],
    [{ maximum: 1, exclusiveMaximum: true }, "0", "1"],
    [{ $schema: draft("06"), const: 1 }, "1", "2"],
    [{ $schema: "https://json-schema.org/draft-07/schema", type: "null" }, "null", "2"],
    [
      { $schema: "https://json-schema.org/draft/2020-12/schema", prefixItems: [{ const: 1 }] },
      "[1]",
      "[2]",
    ],
    [
      { "x-owner.team": 1, properties: { a: { type: "string", example: "x", "x-order": 1 } } },
      '{"a":""}',
      '{"a":1}',
    ],
    [{ multipleOf: 0.01 }, "19.99", "19.991"],
    [{ multipleOf: 0.01 }, "-12345678901.23", "1e-12"],
    [{ $schema: draft("04"), multipleOf: 0.1 }, "0.3", "0.35"],
    [{ multipleOf: 20 }, "0", "30"],
  ])("%j passes %s and fails %s", async (json_schema, right, wrong) => {
    expect(await scoreOf({ json_schema }, right)).toBe(1);
    expect(await gradeOf({ json_schema }, wrong)).toMatchObject({
      score: 0,
      notes: [expect.stringMatching(/^breaks the schema: \S+.* must /)],
    });
  });

  it("divides in binary under rules 1", async () =>
    expect(await scoreOf({ json_schema: { multipleOf: 0.01 } }, "19.99", { rules: 1 })).toBe(0));
});
