// Suites, metrics and cases in words, for the terminal, Markdown, the page and MCP alike.
import { CASE_FILTERS, type CaseRow } from "../../commands/review/cases.js";
import { PASS_RATE } from "../../domain/suite.js";
import { figure, figureBeside, plural, signed } from "../../platform/words.js";
import type { MetricResult } from "../../policy/assessment.js";
import { type EvaluationResult, suitesOf } from "../../policy/evaluation.js";
import type { ImprovementDelta } from "../../policy/improvement.js";
import { FEWEST_TO_TELL, type Interval } from "../../policy/scoring/confidence.js";
import { mean, type Outcome, tally } from "../../policy/scoring/outcome.js";
import { badge, type Line, small } from "./view.js";

type Suite = ReturnType<typeof suitesOf>[number][1];

export const LEGEND =
  "Brackets hold 95% intervals: here for these cases, and in the headline for new ones like them. Attempts are per case, baseline / candidate.";

export function describeOverall(result: EvaluationResult): Line {
  const { improvement_delta: improvement, expansion } = result;
  const { baseline, candidate, word, interval, suites = [], differing_cases } = improvement;
  if (candidate === null || expansion !== null) return null;
  if (baseline === null)
    return `Overall: ${figure(candidate)}, with no baseline to compare it with`;
  const [moved, delta] = [describeMove(baseline, candidate), signed(improvement.delta ?? 0)];
  const metrics = Object.entries(result.benchmarks).flatMap(([suite, each]) =>
    each.metrics.map((metric) => ({ suite, ...metric })),
  );
  // Earlier rules gave no word, and their test could contradict the intervals of repeated attempts.
  if (word === undefined) {
    const isNoisy = metrics.some(({ intervals }) => intervals !== undefined);
    return [`Overall: ${moved} (${delta})`, !isNoisy && `; ${describeSignificance(improvement)}`];
  }
  const isFew = !improvement.significant && differing_cases < FEWEST_TO_TELL;
  // An average over all cases can hide a loss that is certain on one metric.
  const losses = metrics
    .filter(({ intervals }) => word !== "worse" && (intervals?.difference?.high ?? 0) < 0)
    .map((each) => `${each.metric} of ${each.suite} fell, ${describeMetric(each).difference}`);
  return [
    ["Overall: ", badge(word), `, ${moved} on ${suites.join(", ")}`],
    differing_cases > 0 && `, ${delta}${bracketed(interval, signed)}`,
    losses.length > 0
      ? `; but ${losses.join(", and ")}`
      : isFew && `; ${describeSignificance(improvement)}`,
    improvement.overfit && "; overfit",
  ];
}

export function describeMove(from: number | null, to: number | null): string {
  return `${figureBeside(from, to)} to ${figureBeside(to, from)}`;
}

export function describeSignificance(
  test: Pick<ImprovementDelta, "p_value" | "significant" | "differing_cases">,
): string {
  const { p_value, significant, differing_cases } = test;
  if (differing_cases === 0) return "no case differs";
  if (differing_cases < FEWEST_TO_TELL)
    return `${plural(differing_cases, "case differs", "cases differ")}: too few cases to tell a trend`;
  return `${significant ? "significant" : "not significant"}, p = ${Number(p_value?.toPrecision(3))}`;
}

export interface SuiteSummary {
  heading: Line;
  counts: string;
  rows: CaseRow[];
  metrics: MetricResult[];
  /** Whether outputs vary, so that the metrics have intervals. */
  varies: boolean;
}

export function listSuites(result: EvaluationResult, cases: readonly CaseRow[]): SuiteSummary[] {
  return suitesOf(result).map(([id, suite]) => {
    const rows = cases.filter((row) => row.suite === id);
    const metrics = "metrics" in suite ? suite.metrics : [];
    const varies = metrics.some(({ intervals }) => intervals !== undefined);
    const heading = [badge(suite.status), ` ${id}`];
    return { heading, counts: describeCounts(suite, rows), rows, metrics, varies };
  });
}

/** A flaky case neither passed nor failed. A holdout that is not revealed has only its totals. */
function describeCounts(suite: Suite, rows: readonly CaseRow[]): string {
  const isHidden = suite.holdout && rows.length === 0;
  const count = (filter: (row: CaseRow) => boolean): number => rows.filter(filter).length;
  const named = (numbers: Record<string, number>): string[] =>
    Object.entries(numbers).flatMap(([word, number]) => (number > 0 ? `${number} ${word}` : []));
  const { passed, failed, unknown } = isHidden ? suite : tally(rows.map(({ pass }) => pass));
  const { everPass, alwaysPass } = suite.stability;
  const flaky = isHidden ? everPass - alwaysPass : count(CASE_FILTERS.flaky);
  const subjects = new Set(rows.map(({ subject }) => subject)).size;
  const groups = [
    suite.holdout ? ["holdout"] : [],
    // Where cases both pass and fail, a count of those that always pass says little.
    flaky > 0 ? describeRates(suite, rows) : [`${passed} passed`, ...named({ failed, unknown })],
    named({
      regressed: count(CASE_FILTERS.regressed),
      worse: count(CASE_FILTERS.worse),
      "too low": count(({ state }) => state === "too low"),
      "with an unknown score": count((row) => row.state === "unknown" && row.pass !== null),
      fixed: count(CASE_FILTERS.fixed),
      flaky,
    }),
    subjects > 1 ? [`over ${subjects} subjects`] : [],
  ];
  return groups.flatMap((group) => group.join(", ") || []).join("; ");
}

function describeRates(suite: Suite, rows: readonly CaseRow[]): string[] {
  // Cases that look worse are run further, so only the attempts that all had compare the sides fairly.
  const depth = rows.reduce(
    (least, row) => Math.min(least, row.attempts?.length ?? least),
    Infinity,
  );
  const rate = (outcomes: (row: CaseRow) => readonly Outcome[]): number | null =>
    mean(rows.map((row) => tally(outcomes(row).slice(0, depth)).pass_rate));
  // A benchmark has the rates that were judged. A regression suite is judged test by test.
  const judged = "metrics" in suite && suite.metrics.find(({ metric }) => metric === PASS_RATE);
  const { baseline, candidate } = judged || {
    baseline: rate((row) => row.baseline_attempts ?? [row.baseline ?? null]),
    candidate: rate((row) => row.attempts ?? [row.pass]) ?? suite.pass_rate,
  };
  const before = baseline === null ? [] : [`baseline ${figure(baseline)}`];
  return [`pass rate ${figure(candidate)}`, ...before];
}

interface MetricFigures {
  /** The baseline, the candidate and the minimum. */
  cells: Line[];
  /** These two are empty unless outputs vary. */
  difference: string;
  attempts: string;
  remark: Line;
}

export function describeMetric(metric: MetricResult): MetricFigures {
  const { baseline, candidate, minimum, status, intervals, attempts } = metric;
  const cell = (side: "baseline" | "candidate"): Line => [
    figureBeside(metric[side], baseline, candidate, minimum),
    intervals?.[side] && small(bracketed(intervals[side], figure)),
  ];
  const perCase = (count: number | null): string =>
    count === null ? "-" : String(Number(count.toFixed(1)));
  const remarks = {
    PASS: "",
    FAIL: "below the minimum",
    UNKNOWN: intervals ? "cannot be told" : "too much is unknown",
  };
  const remark = metric.recovering ? "below the minimum, recovering" : remarks[status];
  const hasDifference = intervals?.difference && baseline !== null && candidate !== null;
  return {
    cells: [baseline === null ? "-" : cell("baseline"), cell("candidate"), `${minimum ?? "-"}`],
    difference: hasDifference
      ? signed(candidate - baseline) + bracketed(intervals.difference, signed)
      : "",
    attempts: attempts ? `${perCase(attempts.baseline)} / ${perCase(attempts.candidate)}` : "",
    remark: remark && badge(remark, status === "FAIL" ? "bad" : "warn"),
  };
}

export function bracketed(range: Interval | null | undefined, show: typeof signed): string {
  return range ? ` [${show(range.low)}, ${show(range.high)}]` : "";
}

/** Why it stands as it does: how often it passed, the scores that moved, and each miss. */
export function listReasons(row: CaseRow): string[] {
  return [...describeFigures(row), ...(row.reasons ?? [])];
}

export function describeFigures(row: CaseRow): string[] {
  const { state, attempts, baseline_attempts: before, scores = {}, under } = row;
  const isNoisy =
    (row.flaky || row.change) && [attempts, before].some((side) => new Set(side).size > 1);
  const rates = [
    attempts && describePasses(attempts),
    before && `the baseline ${describePasses(before)}`,
  ].filter(Boolean);
  const moves = Object.entries(scores).flatMap(([metric, { baseline, candidate }]) => {
    const minimum = under[metric];
    const below = minimum === undefined ? "" : `, below the minimum of ${minimum}`;
    if (baseline !== undefined && baseline !== candidate)
      return `${metric} went from ${describeMove(baseline, candidate)}${below}`;
    if (minimum !== undefined) return `${metric} is ${figureBeside(candidate, minimum)}${below}`;
    return candidate === null && state === "unknown" ? `${metric} is unknown` : [];
  });
  const figures = [isNoisy ? rates.join(", and ") : "", moves.join(", ")].filter(Boolean);
  // What its state is about comes first, since a list shows only the start.
  return state === "worse" || state === "too low" ? figures.reverse() : figures;
}

export function describePasses(attempts: readonly Outcome[]): string {
  const { passed, unknown } = tally(attempts);
  return `passed ${passed} of ${attempts.length} attempts${unknown > 0 ? ` (${unknown} unknown)` : ""}`;
}
