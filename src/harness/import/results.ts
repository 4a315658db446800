// The result files of other tools, told apart by what they hold.

import { XMLParser, XMLValidator } from "fast-xml-parser";
import * as z from "zod";
import { badInput, messageOf } from "../../errors.js";
import { canonicalJson, isRecord } from "../../platform/digest.js";
import { decodeFile } from "../../platform/formats/decode.js";
import { flag, label, remark, whole } from "../../platform/formats/fields.js";
import { parseRows } from "../../platform/formats/rows.js";
import { itemsOf, type Source, within } from "../../platform/formats/source.js";
import { parseWith } from "../../platform/formats/validate.js";
import { unique } from "../../platform/words.js";
import { groupLabels, type LabelRules } from "../../policy/scoring/labels.js";
import type { Attempted, Outcome } from "../../policy/scoring/outcome.js";

// What Frostgate itself prints with `--format json`.

const outcome = z.boolean().nullable();

const caseSchema = z.object({
  case: z.string(),
  subject: z.string(),
  pass: outcome,
  attempts: z.array(outcome).optional(),
});

const suitesSchema = z.record(z.string(), z.object({ cases: z.array(caseSchema) }));

const evaluationSchema = z.object({ benchmarks: suitesSchema, regressions: suitesSchema });

const practiceSchema = caseSchema.extend({ suite: z.string(), shown: z.string() });

/** From `evaluate` or `status`: how the candidate did. */
export function evaluationAttempts(records: readonly Source[]): Reported[] | undefined {
  if (!evaluationSchema.safeParse(records[0]?.value).success) return undefined;
  return records
    .map((record) => parseWith(evaluationSchema, record))
    .flatMap(({ benchmarks, regressions }) => Object.entries({ ...benchmarks, ...regressions }))
    .flatMap(([suite, { cases }]) => cases.map((result) => reportOf(suite, result)));
}

/** From `try`. */
export function practiceAttempts(records: readonly Source[]): Reported[] | undefined {
  if (!practiceSchema.safeParse(records[0]?.value).success) return undefined;
  return records
    .map((record) => parseWith(practiceSchema, record))
    .map((row) => reportOf(row.suite, row));
}

function reportOf(suite: string, result: z.output<typeof caseSchema>): Reported {
  const { case: name, subject, pass, attempts = [pass] } = result;
  return { name, details: [suite, subject], outcomes: attempts };
}

// skill-creator's grading.json, and the benchmark.json that gathers many. An expectation is a case.

const LISTS = ["expectations", "assertion_results", "assertions"];

const expectationsSchema = z.array(z.object({ text: label, passed: flag.nullable() }));

/** The runs that a benchmark only compares the skill with. */
const CONTROL = /^(without|old)_skill$/;

export function gradingAttempts(records: readonly Source[]): Reported[] | undefined {
  const reports: Reported[] = [];
  for (const source of records.flatMap((record) => listUnder("runs", record))) {
    const run = source.value;
    if (!isRecord(run) || "case" in run || "id" in run) return undefined;
    const key = LISTS.find((each) => Array.isArray(run[each]));
    if (key === undefined) return undefined;
    const configuration = String(run.configuration ?? "");
    if (CONTROL.test(configuration)) continue;
    for (const { text, passed } of parseWith(expectationsSchema, within(source, [key]))) {
      const name = run.eval_id === undefined ? text : `${run.eval_id}: ${text}`;
      reports.push({ name, details: [configuration], outcomes: [passed] });
    }
  }
  return reports;
}

// What `promptfoo eval --output` writes, as JSON, YAML or JSON Lines.

/** The `failureReason` of a test whose provider gave no answer. */
const PROVIDER_ERROR = 2;

const variables = z.record(z.string(), z.unknown()).nullish();

const resultSchema = z.object({
  success: flag,
  failureReason: whole(0).nullish(),
  testIdx: whole(0).optional(),
  promptIdx: whole(0).optional(),
  vars: variables,
  testCase: z
    .object({ description: remark, vars: variables, assert: z.unknown().optional() })
    .nullish(),
});

export function promptfooAttempts(records: readonly Source[]): Reported[] | undefined {
  const results = records.flatMap((record) => listUnder("results", record));
  const first = results[0]?.value;
  const has = (...keys: string[]): boolean => isRecord(first) && keys.some((key) => key in first);
  if (!has("success") || !has("testCase", "vars") || has("pass", "passed")) return undefined;
  const data = results.map((result) => parseWith(resultSchema, result));
  // A test's number is no id: it moves when a test is added above it, and with each repeat.
  return data.map(({ success, failureReason, testIdx = 0, promptIdx = 0, vars, testCase }) => {
    const given = Object.entries(testCase?.vars ?? vars ?? {})
      .filter(([name]) => !name.startsWith("__"))
      .map(([name, value]) => `${name}=${typeof value === "string" ? value : canonicalJson(value)}`)
      .sort()
      .join(", ");
    return {
      name: testCase?.description || given || `test ${testIdx + 1}`,
      // promptfoo shows one column for each pair of a prompt and a provider.
      details: [given, `column ${promptIdx + 1}`, canonicalJson(testCase?.assert ?? [])],
      outcomes: [failureReason === PROVIDER_ERROR ? null : success],
    };
  });
}

const ROWS = {
  columns: ["case", "pass", "id", "passed", "passes"],
  wrappers: ["cases", "results", "rows"],
};

/** Each gives undefined for records that its tool did not write. */
const READERS = [promptfooAttempts, gradingAttempts, evaluationAttempts, practiceAttempts];

export function parseResults(file: string, bytes: Buffer, rules: LabelRules): Attempted[] {
  if (/\.xml$/i.test(file))
    return known(file, casesOf(junitAttempts(file, decodeFile(file, bytes))), rules);
  const { rows, header } = parseRows(file, bytes, ROWS);
  const isTable = header !== undefined;
  for (const read of isTable || rows.length === 0 ? [] : READERS) {
    const attempts = read(rows);
    if (attempts !== undefined) return known(file, casesOf(attempts), rules);
  }
  return groupLabels(file, rows, isTable, rules);
}

/** Nobody can correct a file that a tool wrote, so its unknowns are left out, not refused. */
function known(file: string, cases: Attempted[], { allowsUnknown }: LabelRules): Attempted[] {
  const kept = allowsUnknown
    ? cases
    : cases
        .map(({ id, attempts }) => ({ id, attempts: attempts.filter((each) => each !== null) }))
        .filter(({ attempts }) => attempts.length > 0);
  if (kept.length > 0) return kept;
  throw badInput([{ file, message: "holds no case that passed or failed." }]);
}

/** What a tool says of one case. */
export interface Reported {
  name: string;
  /** What tells it from other cases of that name, most readable first. */
  details?: readonly string[];
  outcomes: readonly Outcome[];
}

/**
 * Reports that agree in name and details are attempts at one case. A case's id is its name, with
 * those of its details in which the cases of that name differ.
 */
export function casesOf(reports: readonly Reported[]): Attempted[] {
  const cases = new Map<string, Outcome[]>();
  for (const [name, namesakes] of groupBy(reports, (report) => report.name.trim().normalize())) {
    const telling = [...(namesakes[0]?.details ?? []).keys()].filter(
      (at) => unique(namesakes.map(({ details }) => details?.[at])).length > 1,
    );
    const idOf = ({ details = [] }: Reported): string =>
      telling.length === 0 ? name : `${name} (${telling.map((at) => details[at]).join(", ")})`;
    for (const [id, same] of groupBy(namesakes, idOf))
      cases.set(id, [...(cases.get(id) ?? []), ...same.flatMap(({ outcomes }) => outcomes)]);
  }
  return [...cases].map(([id, attempts]) => ({ id, attempts }));
}

/** The list that a record holds under `key`, or else the record alone. */
export function listUnder(key: string, record: Source): Source[] {
  const list = within(record, [key]);
  return Array.isArray(list.value) ? itemsOf(list) : [record];
}

function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item)) ?? [];
    group.push(item);
    groups.set(keyOf(item), group);
  }
  return groups;
}

// JUnit XML, as test runners write it.

type Element = Record<string, unknown>;

export function junitAttempts(file: string, text: string): Reported[] {
  const root = parseXml(file, text.trimStart());
  if ("testsuites" in root || "testsuite" in root) return casesIn(root);
  throw badInput([{ file, message: "is XML, but not JUnit's: it has no <testsuite>." }]);
}

function parseXml(file: string, text: string): Element {
  // The parser alone would read a report that was cut short as one with fewer tests.
  const validity = XMLValidator.validate(text);
  try {
    if (validity !== true) throw new Error(validity.err.msg.replace(/\.$/, ""));
    const options = { ignoreAttributes: false, attributeNamePrefix: "@", htmlEntities: true };
    return new XMLParser({ ...options, stopNodes: ["*.system-out", "*.system-err"] }).parse(text);
  } catch (error) {
    const line = validity === true ? undefined : validity.err.line;
    throw badInput([{ file, line, message: `is not valid XML: ${messageOf(error)}.` }]);
  }
}

function casesIn(suite: Element): Reported[] {
  const own = children(suite, "testcase").map((test): Reported => {
    // Maven lists the failed runs of a test that it ran again.
    const reruns = children(test, "flakyFailure", "flakyError", "rerunFailure", "rerunError");
    const hasFailed = "failure" in test || "error" in test;
    const wasSkipped =
      "skipped" in test || /^(notrun|skipped|disabled)$/.test(`${test["@status"]}`);
    return {
      name: [test["@classname"], test["@name"]].filter(Boolean).join(": "),
      details: [String(suite["@name"] ?? "")],
      outcomes: [...reruns.map(() => false), hasFailed ? false : wasSkipped ? null : true],
    };
  });
  return [...own, ...children(suite, "testsuites", "testsuite").flatMap(casesIn)];
}

/** An element with neither attributes nor children is parsed as its text. */
function children(parent: Element, ...names: string[]): Element[] {
  return names.flatMap((name) => parent[name] ?? []).map((child) => (isRecord(child) ? child : {}));
}
