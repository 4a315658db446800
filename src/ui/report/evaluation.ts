// A review for the terminal and Markdown: the verdict, why, the scores, the gates, what to type next.
import { CASE_FILTERS, type CaseRow, isMiss, listCases } from "../../commands/review/cases.js";
import type { Case } from "../../domain/suite.js";
import { hidesSecret } from "../../ledger/archive/records.js";
import type { FileDiff } from "../../platform/git/diff.js";
import { quote, shorten, someOf, unique } from "../../platform/words.js";
import type { MetricResult } from "../../policy/assessment.js";
import {
  type BenchmarkResult,
  type EvaluationResult,
  type ExpansionSummary,
  type RegressionResult,
  suitesOf,
} from "../../policy/evaluation.js";
import { describeGiven, explainChange, listAmended } from "./describe-amendment.js";
import {
  describeEvidence,
  describeGate,
  describeLoosening,
  describeTime,
  describeUsage,
  describeVote,
  listGates,
  listHistory,
  listRemarks,
} from "./describe-review.js";
import {
  describeCounts,
  describeCriteria,
  describeMetric,
  describeOverall,
  type Figure,
  LEGEND,
  reasonsFor,
  STATE_TONES,
} from "./describe-scores.js";
import { nextCommands } from "./next.js";
import {
  aside,
  badge,
  blocks,
  heading,
  type Line,
  list,
  next,
  section,
  table,
  text,
  title,
  toned,
  type View,
} from "./view.js";

export interface EvaluationViewOptions {
  now: number;
  /** The flags that every suggested command needs, such as " --harness eval". */
  flags: string;
  /** Given by `show`, which also lists more of everything. */
  diff?: readonly FileDiff[] | undefined;
}

const MOST_REASONS = 4;

export function evaluationView(result: EvaluationResult, options: EvaluationViewOptions): View {
  const { verdict, reason, expansion, decisions } = result;
  const { now, flags, diff } = options;
  const isFull = diff !== undefined;
  const cases = listCases(result);
  const overall = describeOverall(result);
  const history = listHistory(result).map(
    ({ time, what, quoted }) =>
      `${describeTime(time)}: ${what}${quoted === undefined ? "" : `: ${quoted}`}`,
  );
  return blocks(
    title(badge(verdict), `: ${reason}`),
    [result.problems, listRemarks(result)].map((lines) => list(lines, isFull ? 200 : 12)),
    overall !== null && text(`Overall: ${overall}`),
    [...particulars(result, isFull), ...describeUsage(result)].map(aside),
    expansion && expansionView(expansion),
    suitesOf(result).map(([name, suite]) => {
      const rows = cases.filter((row) => row.suite === name);
      return suiteView(name, suite, rows, result, isFull);
    }),
    listGates(result).map((gate) => [
      heading(`Gate ${gate.id}`, toned("dim", ` (${describeGate(gate, now)})`)),
      list(gate.evidence.map(describeEvidence), isFull ? 100 : 5),
    ]),
    isFull && section("The proposer's rationale", list(result.rationale)),
    isFull && section("Auditors", list(result.audits.map(describeVote))),
    (isFull || decisions.length > 0) && section("History", list(history)),
    diff?.map((file) => [
      heading(
        file.path,
        toned(hidesSecret(file) ? "warn" : "dim", ` (${file.note ?? file.status})`),
      ),
      { kind: "diff", file },
    ]),
    next(...nextCommands(result, cases, { flags, isFull })),
  );
}

function particulars(result: EvaluationResult, isFull: boolean): string[] {
  const { id, proposal_id, proposer, harness_version, base, changes } = result;
  const paths = changes.map(({ path, why }) => (why === undefined ? path : `${path} (${why})`));
  return [
    `${id}, ${shorten(proposal_id, 80)} by ${shorten(proposer, 40)}, harness ${harness_version}, base ${base.ref}`,
    `Changes ${someOf(paths, isFull ? 50 : 3)}`,
  ];
}

function expansionView(expansion: ExpansionSummary): View {
  const { type, from_version, to_version, changes, loosenings, steps } = expansion;
  return blocks(
    heading(`${type}: harness ${from_version} to ${to_version}`),
    text(`Justification: ${expansion.justification}`),
    list(
      changes.map((each) => (loosenings.includes(each) ? describeLoosening(each) : `It ${each}`)),
    ),
    unique(changes.flatMap((change) => explainChange(change) ?? [])).map(aside),
    listAmended(expansion).map(([name, test]) => [
      heading(name),
      testView(test),
      expansion.retired?.includes(test) &&
        test.after && [text("In its place:"), testView(test.after)],
      text(`The proposer says: ${quote(test.reason, 2000)}`),
    ]),
    heading("Steps"),
    table(
      ["#", "step", "state"],
      steps.map(({ step, state }, at) => [
        String(at + 1),
        step,
        state === "failed" ? toned("bad", state) : state,
      ]),
    ),
  );
}

function testView(test: Partial<Case>): View {
  return blocks(
    describeGiven(test).map(([name, given]) => text(`${name}: ${quote(given, 2000)}`)),
    list(describeCriteria(test.criteria ?? [])),
  );
}

function suiteView(
  name: string,
  suite: BenchmarkResult | RegressionResult,
  rows: readonly CaseRow[],
  { id, subjects }: EvaluationResult,
  isFull: boolean,
): View {
  const metrics = "metrics" in suite ? suite.metrics : [];
  const varies = metrics.some(({ intervals }) => intervals !== undefined);
  const namesSubjects = subjects.length > 1;
  const counts = describeCounts(suite, rows).map((group) => group.join(", "));
  const unstable = rows.filter((row) => !row.flaky && CASE_FILTERS.unstable(row));
  return blocks(
    heading(badge(suite.status), ` ${name}`, toned("dim", ` (${counts.join("; ")})`)),
    table(
      [
        "metric",
        "baseline",
        "candidate",
        "minimum",
        ...(varies ? ["difference", "attempts"] : []),
        "",
      ],
      metrics.map((metric) => metricRow(metric, varies, namesSubjects)),
    ),
    varies && aside(LEGEND),
    list(
      rows.filter(isMiss).map((row) => missLine(row, namesSubjects)),
      isFull ? 200 : 10,
      isFull ? ", in --format json" : `, in \`frostgate show ${id}\``,
    ),
    unstable.length > 0 &&
      text(`Unstable across attempts: ${someOf(unique(unstable.map((row) => row.case)), 10)}`),
  );
}

function metricRow(metric: MetricResult, varies: boolean, namesSubject: boolean): Line[] {
  const { baseline, candidate, minimum, difference, attempts, remark } = describeMetric(metric);
  const cell = ({ value, interval }: Figure): Line =>
    interval === null ? value : [value, toned("dim", ` ${interval}`)];
  return [
    metric.metric,
    cell(baseline),
    cell(candidate),
    minimum,
    ...(varies ? [difference === null ? "-" : cell(difference), attempts ?? "-"] : []),
    [
      toned(metric.status === "FAIL" ? "bad" : "warn", remark ?? ""),
      toned("dim", namesSubject ? `${remark === null ? "" : " "}(${metric.subject})` : ""),
    ],
  ];
}

function missLine(row: CaseRow, namesSubjects: boolean): Line {
  const { case: id, subject, state, attempts = [] } = row;
  const failures = attempts.filter((outcome) => outcome === false).length;
  const share =
    failures === attempts.length ? `all ${failures}` : `${failures} of ${attempts.length}`;
  const isAdjective = ["unknown", "worse", "too low", "flaky"].includes(state);
  const word = isAdjective ? `is ${state}` : state;
  const reasons = reasonsFor(row);
  const rest = reasons.length > MOST_REASONS ? [`and ${reasons.length - MOST_REASONS} more`] : [];
  return [
    `${id}${namesSubjects ? ` (${subject})` : ""} `,
    state === "still fails" ? word : toned(STATE_TONES[state], word),
    failures > 0 && !isAdjective && (row.change === undefined || failures === attempts.length)
      ? ` on ${share} attempts`
      : "",
    `: ${[...reasons.slice(0, MOST_REASONS), ...rest].join("; ")}`,
  ];
}
