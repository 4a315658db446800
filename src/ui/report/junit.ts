import { describeProblem, type HarnessError } from "../../errors.js";
import { oneLine, xmlText } from "../../platform/escape.js";
import {
  type BenchmarkResult,
  type EvaluationResult,
  type RegressionResult,
  suitesOf,
} from "../../policy/evaluation.js";
import { describeEvidence } from "./describe-review.js";

interface TestCase {
  name: string;
  /** A miss that decides nothing is reported as skipped, so that an ACCEPT shows no failure. */
  outcome: "passed" | "failure" | "error" | "skipped";
  messages?: readonly string[] | undefined;
}

export type TestSuites = readonly { name: string; cases: readonly TestCase[] }[];

export function renderJunit(suites: TestSuites): string {
  const attribute = (value: string): string => `"${xmlText(oneLine(value))}"`;
  const counts = (cases: readonly TestCase[]): string => {
    const count = (outcome: TestCase["outcome"]): number =>
      cases.filter((each) => each.outcome === outcome).length;
    return `tests="${cases.length}" failures="${count("failure")}" errors="${count("error")}" skipped="${count("skipped")}"`;
  };
  const lines = suites.flatMap(({ name: suite, cases }) => [
    `  <testsuite name=${attribute(suite)} ${counts(cases)}>`,
    ...cases.map(({ name, outcome, messages = [] }) => {
      const open = `    <testcase classname=${attribute(suite)} name=${attribute(name)}`;
      return outcome === "passed"
        ? `${open}/>`
        : `${open}><${outcome} message=${attribute(messages[0] ?? "")}>${xmlText(messages.join("\n"))}</${outcome}></testcase>`;
    }),
    "  </testsuite>",
  ]);
  const all = suites.flatMap(({ cases }) => cases);
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="frostgate" ${counts(all)}>`,
    ...lines,
    "</testsuites>",
    "",
  ].join("\n");
}

/** A report for a command that reached no verdict, so that CI shows the cause and not an empty file. */
export function errorTests({ code, message, problems, hint }: HarnessError): TestSuites {
  const messages = [
    `${code}: ${message}`,
    ...problems.map(describeProblem),
    ...(hint ? [hint] : []),
  ];
  return [{ name: "frostgate", cases: [{ name: "verdict", outcome: "error", messages }] }];
}

/** For the commands where every miss fails. */
export function plainTests(
  suite: string,
  rows: readonly { name: string; pass: boolean | null; reasons: readonly string[] }[],
): TestSuites {
  const cases = rows.map(
    ({ name, pass, reasons }): TestCase => ({
      name,
      outcome: pass ? "passed" : "failure",
      messages: reasons,
    }),
  );
  return [{ name: suite, cases }];
}

export function evaluationTests(result: EvaluationResult): TestSuites {
  const { verdict, reason, problems, human_gates } = result;
  const gates = human_gates.details.map(
    ({ id, state, evidence }): TestCase => ({
      name: id,
      outcome: state === "approved" ? "passed" : "failure",
      messages: evidence.map(describeEvidence),
    }),
  );
  const overall: TestCase = {
    name: "verdict",
    outcome: verdict === "ACCEPT" ? "passed" : "failure",
    messages: [`${verdict}: ${reason}`, ...problems],
  };
  const suites = suitesOf(result);
  const decides = result.type === "proposal";
  return [
    { name: "frostgate", cases: [overall, ...gates] },
    ...suites.map(([name, suite]) => ({
      name,
      cases: suiteTests(suite, result.subjects.length > 1, decides),
    })),
  ];
}

function suiteTests(
  suite: BenchmarkResult | RegressionResult,
  namesSubjects: boolean,
  decides: boolean,
): TestCase[] {
  const miss = (counts: boolean): TestCase["outcome"] =>
    counts && decides ? "failure" : "skipped";
  const minimums = ("metrics" in suite ? suite.metrics : [])
    .filter(({ minimum }) => minimum !== null)
    .map(
      ({ metric, candidate, minimum, status }): TestCase => ({
        name: `${metric} >= ${minimum}`,
        outcome: status === "PASS" ? "passed" : miss(status === "FAIL"),
        messages: [`${metric} is ${candidate ?? "unknown"}`],
      }),
    );
  const cases = suite.cases.map(
    ({ case: id, subject, pass, reasons }): TestCase => ({
      name: namesSubjects ? `${id} (${subject})` : id,
      outcome: pass ? "passed" : miss(pass === false && suite.status === "FAIL"),
      messages: reasons,
    }),
  );
  const totals: TestCase = {
    name: "holdout",
    outcome: suite.status === "PASS" ? "passed" : miss(suite.status === "FAIL"),
    messages: [`${suite.failed} failed`],
  };
  return [...minimums, ...(suite.holdout && cases.length === 0 ? [totals] : cases)];
}
