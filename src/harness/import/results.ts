// The result files of other tools, told apart by what they hold.

import { XMLParser, XMLValidator } from "fast-xml-parser";
import * as z from "zod";
import { badInput, messageOf } from "../../errors.js";
import { groupBy, unique } from "../../platform/collections.js";
import { canonicalJson } from "../../platform/digest.js";
import { decodeFile } from "../../platform/formats/decode.js";
import { flag, label, remark, whole } from "../../platform/formats/fields.js";
import { parseRows } from "../../platform/formats/rows.js";
import { itemsOf, parseWith, type Source, within } from "../../platform/formats/source.js";
import { isRecord } from "../../platform/json.js";
import { someOf } from "../../platform/words.js";
import { groupLabels, LabelError, type LabelRules } from "../../policy/scoring/labels.js";
import type { Attempted, Outcome } from "../../policy/scoring/outcome.js";
import { asFields, type Fields } from "./values.js";

/** What a tool says of one case. */
interface Reported {
  name: string;
  /** What tells it from other cases of that name, most readable first. */
  details: readonly string[];
  outcomes: readonly Outcome[];
}

const ROWS = {
  columns: ["case", "pass", "id", "passed", "passes"],
  wrappers: ["cases", "results", "rows"],
};

export function parseResults(file: string, bytes: Buffer, rules: LabelRules): Attempted[] {
  if (/\.xml$/i.test(file)) return toCases(file, readJunit(file, bytes), rules);
  const { rows: parsed, header } = parseRows(file, bytes, ROWS);
  const rows = [...parsed];
  // Each reader gives undefined for records that its tool did not write.
  const isTools = header === undefined && rows.length > 0;
  const reports = isTools && (readPromptfoo(rows) ?? readGrading(rows) ?? readFrostgate(rows));
  if (reports) return toCases(file, reports, rules);
  try {
    return groupLabels(file, rows, !!header, rules);
  } catch (error) {
    const keys = unique(rows.slice(0, 100).flatMap(({ value }) => Object.keys(asFields(value))));
    const isOurs = ["case", "pass", "passed", "passes"].some((key) => keys.includes(key));
    if (isOurs || keys.length === 0 || !(error instanceof LabelError)) throw error;
    const message = `looks like another tool's results, in a format that is not read: it has the keys ${someOf(keys)}. Export JUnit XML, or write one row for each case, {"case": ID, "pass": true}. The results of promptfoo and skill-creator are read as they are.`;
    throw new LabelError(error.fault, [{ file, message }]);
  }
}

/**
 * Reports that agree in name and details are attempts at one case. A case's id is its name, with
 * those of its details in which the cases of that name differ.
 */
function toCases(file: string, reports: readonly Reported[], rules: LabelRules): Attempted[] {
  const byName = groupBy(reports, ({ name }) => name.trim().normalize());
  const cases = new Map<string, Outcome[]>();
  for (const [name, same] of byName) {
    const telling = [...(same[0]?.details ?? []).keys()].filter((at) =>
      same.some(({ details }) => details[at] !== same[0]?.details[at]),
    );
    for (const { details, outcomes } of same) {
      const id = telling.length ? `${name} (${telling.map((at) => details[at]).join(", ")})` : name;
      // Nobody can correct a file that a tool wrote, so its unknowns are left out, not refused.
      const known = outcomes.filter((each) => each !== null || rules.allowsUnknown);
      if (known.length > 0 || rules.allowsUnknown)
        cases.set(id, [...(cases.get(id) ?? []), ...known]);
    }
  }
  if (cases.size > 0) return [...cases].map(([id, attempts]) => ({ id, attempts }));
  throw badInput([{ file, message: "holds no case that passed or failed." }]);
}

/** The list that a record holds under `key`, or else the record alone. */
function listUnder(key: string, record: Source): Source[] {
  const list = within(record, [key]);
  return Array.isArray(list.value) ? itemsOf(list) : [record];
}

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

/** What `promptfoo eval --output` writes. */
function readPromptfoo(records: readonly Source[]): Reported[] | undefined {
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

const LISTS = ["expectations", "assertion_results", "assertions"];

const expectationsSchema = z.array(z.object({ text: label, passed: flag.nullable() }));

/** The runs that a benchmark only compares the skill with. */
const CONTROL = /^(without|old)_skill$/;

/** skill-creator's grading.json, or the benchmark.json of many. An expectation is a case. */
function readGrading(records: readonly Source[]): Reported[] | undefined {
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

/** What `evaluate`, `status` or `try` prints with `--format json`: how the candidate did. */
function readFrostgate(records: readonly Source[]): Reported[] | undefined {
  const report = (suite: string, result: z.output<typeof caseSchema>): Reported => {
    const { case: name, subject, pass, attempts = [pass] } = result;
    return { name, details: [suite, subject], outcomes: attempts };
  };
  const parseAs = <T>(schema: z.ZodType<T>): T[] | undefined =>
    schema.safeParse(records[0]?.value).success
      ? records.map((record) => parseWith(schema, record))
      : undefined;
  return (
    parseAs(evaluationSchema)
      ?.flatMap(({ benchmarks, regressions }) => Object.entries({ ...benchmarks, ...regressions }))
      .flatMap(([suite, { cases }]) => cases.map((result) => report(suite, result))) ??
    parseAs(practiceSchema)?.map((row) => report(row.suite, row))
  );
}

function readJunit(file: string, bytes: Buffer): Reported[] {
  const root = parseXml(file, decodeFile(file, bytes).trimStart());
  if ("testsuites" in root || "testsuite" in root) return casesIn(root);
  throw badInput([{ file, message: "is XML, but not JUnit's: it has no <testsuite>." }]);
}

function parseXml(file: string, text: string): Fields {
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

function casesIn(suite: Fields): Reported[] {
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
function children(parent: Fields, ...names: string[]): Fields[] {
  return names.flatMap((name) => parent[name] ?? []).map(asFields);
}
