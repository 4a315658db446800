import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { parseCsv } from "../../../src/platform/formats/csv.js";
import { parseLargeYaml } from "../../../src/platform/formats/large-yaml.js";
import { parseSourceText } from "../../../src/platform/formats/source.js";
import type { Source } from "../../../src/platform/formats/typed-text.js";

const PADDING = `# ${"x".repeat(300_000)}\n`;
const small = (text: string) => parseSourceText("a.yaml", text).value;
const large = (text: string) => (parseLargeYaml("a.yaml", text) as Source).value;

describe("a large YAML file", () => {
  it("gives the values that a small one does", () => {
    const scalar = fc.constantFrom(
      ...["007", "1.10", "7", "0x1F", "0o7", "1e3", "1_000", ".5", "+1", "-0", ".inf", "0b1"],
      ...["true", "True", "yes", "~", "null", "''", "2026-01-01", "12:30", "a b", '"a\\tb"'],
      ...["*shared", "!!int 5", "!!str 5", "{<<: *shared, id: 2}"],
    );
    const key = fc.constantFrom("id", "n", "must_contain", "equals", "vars", "args", "qualities");
    const { node } = fc.letrec<{ node: string }>((tie) => ({
      node: fc.oneof(
        { maxDepth: 4 },
        scalar,
        fc.array(tie("node"), { maxLength: 3 }).map((items) => `[${items.join(", ")}]`),
        fc
          .uniqueArray(fc.tuple(key, tie("node")), { selector: ([name]) => name })
          .map((pairs) => `{${pairs.map((pair) => pair.join(": ")).join(", ")}}`),
      ),
    }));
    fc.assert(
      fc.property(node, fc.jsonValue(), (flow, data) => {
        const text = `first: &shared {id: 01, n: 01}\nflow: ${flow}\n${stringify({ data })}`;
        expect(large(text)).toEqual(small(text));
      }),
      { seed: 17, numRuns: 100 },
    );
    expect(small(`${PADDING}a: "\x7F"\nb: \x80`)).toEqual({ a: "\x7F", b: "\x80" });
  });

  it("knows the line of each case, and is refused in the words that a small one gets", () => {
    const { lineOf } = parseSourceText(
      "a.yaml",
      `${PADDING}s:\n  tasks:\n    - id: a\n\n    - id: b`,
    );
    expect([lineOf(["s", "tasks", 0]), lineOf(["s", "tasks", 1, "id"])]).toEqual([4, 6]);
    const laughs = [...Array(12).keys()].map(
      (at) => `a${at + 1}: &a${at + 1} [${Array(9).fill(`*a${at}`)}]`,
    );
    for (const [text, cause] of [
      ["a: 1\na: 2", "appears twice"],
      ["a: !important", "starts with !"],
      ["a: &a [*a]", "refers to itself"],
      [["a0: &a0 [x]", ...laughs].join("\n"), "aliases"],
    ])
      expect(() => small(PADDING + text)).toThrow(
        expect.objectContaining({
          problems: [expect.objectContaining({ message: expect.stringContaining(`${cause}`) })],
        }),
      );
  });
});

it("keeps a variable as it was typed, and a tool's arguments as numbers", () => {
  expect(
    small(
      "{vars: {zip: 01234, id: 7}, args: {id: 7}, price: {input: 3}, qualities: {args: {must_contain: 1.10}}}",
    ),
  ).toEqual({
    vars: { zip: "01234", id: 7 },
    args: { id: 7 },
    price: { input: 3 },
    qualities: { args: { must_contain: "1.10" } },
  });
});

it("reads a quoted header that holds the delimiter or a line break as one column", () => {
  const { header, rows } = parseCsv(
    "a.csv",
    'A "title\n"question, in\nfull",__expected\n"a\nb",c\n\nd,e\n',
    ["__expected"],
  );
  expect(header).toEqual(["question, in\nfull", "__expected"]);
  expect(rows.map((row) => [row.lineOf([]), row.value])).toEqual([
    [4, { "question,_in_full": "a\nb", __expected: "c" }],
    [7, { "question,_in_full": "d", __expected: "e" }],
  ]);
});
