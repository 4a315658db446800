import fc from "fast-check";
import { expect, it } from "vitest";
import { HarnessError, type Problem } from "../../../src/errors.js";
import { translateAssertion } from "../../../src/harness/import/assertions.js";
import { renderSuite } from "../../../src/harness/import/draft.js";
import { Folder } from "../../../src/harness/import/folder.js";
import { translate } from "../../../src/harness/import/translate.js";
import { parseSuite, parseSuiteHead } from "../../../src/harness/parse-suite.js";
import { checkLocally } from "../../../src/measure/checks/grade.js";
import { checkSchema } from "../../../src/measure/checks/kinds.js";
import { within } from "../../../src/platform/formats/source.js";
import { parseSourceText } from "../../../src/platform/formats/yaml.js";

const SEEDED = { seed: 7, numRuns: 400 };

function load(file: string, text: string) {
  const draft = translate(file, Buffer.from(text), new Folder("/nowhere/evals"));
  const source = parseSourceText(
    "suite.yaml",
    renderSuite(draft, { id: "a", kind: "benchmark", origin: file }).text,
  );
  const problems: Problem[] = [];
  const parsed = parseSuite(
    parseSuiteHead("benchmark", within(source, ["benchmark"]), problems),
    [],
    problems,
  );
  return { draft, problems, cases: parsed?.suite.cases ?? [] };
}

const textOf = (maxLength: number) =>
  fc
    .string({ unit: fc.constantFrom("a", "A", "b", ".", "$", "\n", " "), minLength: 1, maxLength })
    .filter((text) => !text.endsWith("\n"));

const has = (output: string) => (value: string) => output.includes(value);
const hasAnyCase = (output: string) => (value: string) =>
  output.toLowerCase().includes(value.toLowerCase());

/** What promptfoo documents for each type. */
const MEANINGS: Record<string, (output: string, values: string[]) => boolean> = {
  contains: (output, values) => values.every(has(output)),
  icontains: (output, values) => values.every(hasAnyCase(output)),
  "contains-all": (output, values) => values.every(has(output)),
  "contains-any": (output, values) => values.some(has(output)),
  "icontains-all": (output, values) => values.every(hasAnyCase(output)),
  "icontains-any": (output, values) => values.some(hasAnyCase(output)),
  equals: (output, [value]) => output === value,
  "starts-with": (output, [value = ""]) => output.startsWith(value),
  regex: (output, [value = ""]) => new RegExp(value).test(output),
};

it.each(Object.keys(MEANINGS))(
  "%s and its negation hold for the same outputs after import",
  (type) => {
    const isList = /-(all|any)$/.test(type);
    const values = fc.array(textOf(2), { minLength: 1, maxLength: isList ? 3 : 1 });
    fc.assert(
      fc.property(textOf(5), values, fc.boolean(), (output, given, isNegated) => {
        const { differs: _, ...written } = translateAssertion(
          `${isNegated ? "not-" : ""}${type}`,
          isList ? given : given[0],
        );
        const check = checkSchema.parse(written);
        const { score } = checkLocally(check, { ending: "answered", text: output }, "a.md");
        expect(score === 1).toBe(MEANINGS[type]?.(output, given) !== isNegated);
      }),
      SEEDED,
    );
  },
);

it("keeps any prompt and expectation to the letter", () => {
  const anyText = fc
    .string({ unit: "binary", minLength: 1 })
    .filter((text) => !["", "[]", "{}"].includes(text.trim()));
  fc.assert(
    fc.property(anyText, anyText, (prompt, expectation) => {
      const { cases } = load(
        "evals.json",
        JSON.stringify([{ prompt, expectations: [expectation] }]),
      );
      expect(cases).toMatchObject([
        { input: prompt, criteria: [{ checks: [{ judge: [expectation] }] }] },
      ]);
    }),
    SEEDED,
  );
});

it("makes of any odd file either an error in words, or a suite that only `todo` holds back", () => {
  const odd = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom("file://x", "{{q}}", " "));
  const some = (fields: Record<string, fc.Arbitrary<unknown>>) =>
    fc.oneof({ weight: 4, arbitrary: fc.record(fields, { requiredKeys: [] }) }, odd);
  const type = fc.constantFrom(
    "equals",
    "not-equals",
    "icontains-any",
    "regex",
    "word-count",
    "llm-rubric",
    "assert-set",
    "constructor",
  );
  const assertions = fc.array(some({ type, value: odd, text: odd, assert: odd }), { maxLength: 3 });
  const file = fc.oneof(
    fc.record({
      evals: fc.array(some({ id: odd, name: odd, prompt: odd, files: odd, assertions }), {
        maxLength: 3,
      }),
    }),
    fc.record({
      prompts: odd,
      defaultTest: odd,
      scenarios: odd,
      tests: fc.array(some({ description: odd, vars: odd, options: odd, assert: assertions }), {
        maxLength: 3,
      }),
    }),
  );
  let loaded = 0;
  fc.assert(
    fc.property(file, (content) => {
      try {
        const { draft, problems } = load("odd.json", JSON.stringify(content));
        if (draft.cases.length === 0) return;
        loaded += 1;
        expect(problems.filter(({ message }) => !message.includes("is a draft"))).toEqual([]);
      } catch (error) {
        if (!(error instanceof HarnessError) || error.problems[0]?.file !== "odd.json") throw error;
      }
    }),
    SEEDED,
  );
  expect(loaded).toBeGreaterThan(100);
});
