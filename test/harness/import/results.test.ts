import { describe, expect, it } from "vitest";
import { parseResults } from "../../../src/harness/import/results.js";

function read(file: string, content: unknown, allowsUnknown = true) {
  const bytes = Buffer.from(typeof content === "string" ? content : JSON.stringify(content));
  const cases = parseResults(file, bytes, { allowsUnknown });
  return Object.fromEntries(cases.map(({ id, attempts }) => [id, attempts]));
}

const refusal = (cause: string) =>
  expect.objectContaining({
    problems: [expect.objectContaining({ message: expect.stringContaining(cause) })],
  });

describe("promptfoo's results", () => {
  const result = (description: string | undefined, city: string, success: boolean, more = {}) => ({
    id: "made-anew-on-each-run",
    promptIdx: 0,
    success,
    failureReason: success ? 0 : 1,
    testCase: { description, vars: { city } },
    ...more,
  });
  const results = [
    result("Capital", "Oslo", true),
    result("Capital", "Rome", false),
    result(undefined, "Bern", true),
    result(undefined, "Bern", false),
    result("Down", "Riga", false, { failureReason: 2 }),
  ];

  it("name a case by its description or variables, and take a repeat as an attempt", () => {
    const cases = {
      "Capital (city=Oslo)": [true],
      "Capital (city=Rome)": [false],
      "city=Bern": [true, false],
    };
    expect(read("r.json", { evalId: "e", results: { version: 3, results } })).toEqual({
      ...cases,
      Down: [null],
    });
    const lines = results.map((row) => JSON.stringify(row)).join("\n");
    expect(read("r.jsonl", lines, false)).toEqual(cases);
  });

  it("keep two providers apart", () => {
    const both = [result("A", "Oslo", true), result("A", "Oslo", false, { promptIdx: 1 })];
    expect(read("r.json", { results: { results: both } })).toEqual({
      "A (column 1)": [true],
      "A (column 2)": [false],
    });
  });
});

it("reads skill-creator's grading, and a benchmark without its control runs", () => {
  const graded = (passed: boolean) => ({ expectations: [{ text: "Is short", passed }] });
  expect(read("grading.json", { ...graded(true), summary: {} })).toEqual({ "Is short": [true] });
  expect(() => read("grading.json", { expectations: [{ text: "A", passed: "mostly" }] })).toThrow(
    refusal('"passed" must be true or false'),
  );
  const runs = [
    { eval_id: 1, configuration: "with_skill", ...graded(true) },
    { eval_id: 1, configuration: "with_skill", ...graded(false) },
    { eval_id: 1, configuration: "without_skill", ...graded(false) },
  ];
  expect(read("benchmark.json", { runs })).toEqual({ "1: Is short": [true, false] });
});

describe("JUnit XML", () => {
  const xml = `<?xml version="1.0"?>
    <testsuites><testsuite name="outer">
      <testcase classname="m" name="a &amp; caf&#233;"><system-out>x</system-out></testcase>
      <testcase name="007"><failure/></testcase>
      <testcase name="crash"><error message="boom">trace</error></testcase>
      <testcase name="later"><skipped/></testcase>
      <testcase name="flaky"><flakyFailure message="once"/></testcase>
      <testsuite name="inner"><testcase name="007"/></testsuite>
    </testsuite></testsuites>`;

  it("gives each test's outcome, in suites at any depth", () => {
    expect(read("r.xml", `\uFEFF${xml}`)).toEqual({
      "m: a & café": [true],
      "007 (outer)": [false],
      "007 (inner)": [true],
      crash: [false],
      later: [null],
      flaky: [false, true],
    });
  });

  it("is refused when it is cut short, empty or something else", () => {
    expect(() => read("r.xml", xml.slice(0, -30))).toThrow(refusal("not valid XML"));
    expect(() => read("r.xml", "<testsuite/>")).toThrow(refusal("holds no case"));
    expect(() => read("r.xml", "<html></html>")).toThrow(refusal("not JUnit"));
  });
});

it("refuses a spreadsheet's total, and reads a case of that name", () => {
  for (const total of ["Total,1", "TOTAL:,", "Average,0.5"])
    expect(() => read("r.csv", `case,pass\na,1\nb,0\n${total}\n`)).toThrow(refusal("a total"));
  expect(read("r.csv", "case,pass\nsum,true\n")).toEqual({ sum: [true] });
});
