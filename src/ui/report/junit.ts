import { describeProblem, type HarnessError } from "../../errors.js";
import { oneLine, xmlText } from "../../platform/escape.js";
import { type EvaluationResult, suitesOf } from "../../policy/evaluation.js";
import { describeEvidence } from "./review.js";
import { plainText } from "./view.js";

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
export function plainTests<Row extends { pass?: boolean | null; reasons?: readonly string[] }>(
  suite: string,
  rows: readonly Row[],
  nameOf: (row: Row) => string,
): TestSuites {
  const cases = rows.map((row) => test(nameOf(row), row.pass, "failure", row.reasons));
  return [{ name: suite, cases }];
}

export function evaluationTests(result: EvaluationResult): TestSuites {
  const { verdict, reason, problems, human_gates, subjects } = result;
  const gates = human_gates.details.map(({ id, state, evidence }) => {
    const messages = evidence.map((each) => plainText(describeEvidence(each)));
    return test(id, state === "approved", "failure", messages);
  });
  const overall = test("verdict", verdict === "ACCEPT", "failure", [
    `${verdict}: ${reason}`,
    ...problems,
  ]);
  const miss = (counts: boolean): TestCase["outcome"] =>
    counts && result.type === "proposal" ? "failure" : "skipped";
  const suites = suitesOf(result).map(([name, suite]) => {
    const hasFailed = suite.status === "FAIL";
    const minimums = ("metrics" in suite ? suite.metrics : [])
      .filter(({ minimum }) => minimum !== null)
      .map(({ metric, candidate, minimum, status }) =>
        test(`${metric} >= ${minimum}`, status === "PASS", miss(status === "FAIL"), [
          `${metric} is ${candidate ?? "unknown"}`,
        ]),
      );
    const cases = suite.cases.map(({ case: id, subject, pass, reasons }) => {
      const label = subjects.length > 1 ? `${id} (${subject})` : id;
      return test(label, pass, miss(pass === false && hasFailed), reasons);
    });
    if (suite.holdout && cases.length === 0)
      cases.push(
        test("holdout", suite.status === "PASS", miss(hasFailed), [`${suite.failed} failed`]),
      );
    return { name, cases: [...minimums, ...cases] };
  });
  return [{ name: "frostgate", cases: [overall, ...gates] }, ...suites];
}

function test(
  name: string,
  pass: boolean | null | undefined,
  otherwise: TestCase["outcome"],
  messages?: readonly string[],
): TestCase {
  return { name, outcome: pass ? "passed" : otherwise, messages };
}
