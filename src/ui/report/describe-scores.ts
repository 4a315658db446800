// Suites, metrics and cases in words, for the terminal, Markdown, the page and MCP alike.
import { CASE_FILTERS, type CaseRow, type CaseState } from "../../commands/review/cases.js";
import { type Criterion, PASS_RATE } from "../../domain/suite.js";
import { figure, figureAmong, figureBeside, plural, signed } from "../../platform/words.js";
import type { MetricResult } from "../../policy/assessment.js";
import type {
  BenchmarkResult,
  EvaluationResult,
  RegressionResult,
} from "../../policy/evaluation.js";
import type { ImprovementDelta } from "../../policy/improvement.js";
import { FEWEST_TO_TELL, type Interval } from "../../policy/scoring/confidence.js";
import { mean, type Outcome, tally } from "../../policy/scoring/outcome.js";

export interface Figure {
  value: string;
  interval: string | null;
}

interface MetricFigures {
  baseline: Figure;
  candidate: Figure;
  minimum: string;
  /** These two are present where outputs vary. */
  difference: Figure | null;
  attempts: string | null;
  remark: string | null;
}

const NONE = "-";
const REMARKS = { PASS: null, FAIL: "below the minimum", UNKNOWN: "cannot be told" };
export const LEGEND =
  "Brackets hold 95% intervals: here for these cases, and in the headline for new ones like them. Attempts are per case, baseline / candidate.";

export const STATE_TONES: Record<CaseState, "good" | "bad" | "warn"> = {
  regressed: "bad",
  worse: "bad",
  unknown: "warn",
  fails: "bad",
  "too low": "bad",
  flaky: "warn",
  fixed: "good",
  "still fails": "bad",
  passes: "good",
};

export function describeOverall(result: EvaluationResult): string | null {
  const { improvement_delta: improvement, expansion } = result;
  const { baseline, candidate, delta } = improvement;
  if (candidate === null || expansion !== null) return null;
  if (baseline === null) return `${figure(candidate)}, with no baseline to compare it with`;
  const moved = `${figureBeside(baseline, candidate)} to ${figureBeside(candidate, baseline)}`;
  const { word, interval, suites = [], overfit, differing_cases } = improvement;
  // Earlier rules gave no word.
  if (word === undefined) {
    // Their test ignores repeated attempts, so it could contradict the intervals of the metrics.
    const isNoisy = Object.values(result.benchmarks).some(({ metrics }) =>
      metrics.some(({ intervals }) => intervals !== undefined),
    );
    return `${moved} (${signed(delta ?? 0)})${isNoisy ? "" : `; ${describeSignificance(improvement)}`}`;
  }
  const by = differing_cases === 0 ? "" : `, ${signed(delta ?? 0)} ${bracketed(interval, signed)}`;
  const isFew = !improvement.significant && differing_cases < FEWEST_TO_TELL;
  // An average over all cases can hide a loss that is certain on one metric.
  const losses = word === "worse" ? [] : listLosses(result);
  const remarks = [
    losses.length > 0 ? `but ${losses.join(", and ")}` : isFew && describeSignificance(improvement),
    overfit && "overfit",
  ];
  return [`${word}, ${moved} on ${suites.join(", ")}${by}`, ...remarks].filter(Boolean).join("; ");
}

function listLosses({ benchmarks }: EvaluationResult): string[] {
  return Object.entries(benchmarks).flatMap(([suite, { metrics }]) =>
    metrics
      .filter(({ intervals }) => (intervals?.difference?.high ?? 0) < 0)
      .map((each) => {
        const { value, interval } = describeMetric(each).difference ?? {};
        return `${each.metric} of ${suite} fell, ${value} ${interval}`;
      }),
  );
}

export function describeSignificance({
  p_value,
  significant,
  differing_cases,
}: Pick<ImprovementDelta, "p_value" | "significant" | "differing_cases">): string {
  if (differing_cases === 0) return "no case differs";
  if (differing_cases < FEWEST_TO_TELL)
    return `${plural(differing_cases, "case differs", "cases differ")}: too few cases to tell a trend`;
  return `${significant ? "significant" : "not significant"}, p = ${Number(p_value?.toPrecision(3))}`;
}

/**
 * In groups: outcomes ("2 passed"), moves ("1 regressed"), and what was counted. A flaky case
 * neither passed nor failed. A holdout that is not revealed has only its totals.
 */
export function describeCounts(
  suite: BenchmarkResult | RegressionResult,
  rows: readonly CaseRow[],
): string[][] {
  const isHidden = suite.holdout && rows.length === 0;
  const steady = rows.filter((row) => !CASE_FILTERS.flaky(row));
  const { passed, failed, unknown } = isHidden ? suite : tally(steady.map(({ pass }) => pass));
  const count = (filter: (row: CaseRow) => boolean): number => rows.filter(filter).length;
  const subjects = new Set(rows.map(({ subject }) => subject)).size;
  const { everPass, alwaysPass } = suite.stability;
  const named = (numbers: Record<string, number>): string[] =>
    Object.entries(numbers).flatMap(([word, number]) => (number > 0 ? `${number} ${word}` : []));
  // Where cases both pass and fail, a count of those that always pass says little.
  const isMixed = isHidden ? everPass > alwaysPass : count(CASE_FILTERS.flaky) > 0;
  const groups = [
    suite.holdout ? ["holdout"] : [],
    isMixed ? describeRates(suite, rows) : [`${passed} passed`, ...named({ failed, unknown })],
    named({
      regressed: count(CASE_FILTERS.regressed),
      worse: count(CASE_FILTERS.worse),
      "too low": count(({ state }) => state === "too low"),
      "with an unknown score": count((row) => row.state === "unknown" && row.pass !== null),
      fixed: count(CASE_FILTERS.fixed),
      flaky: isHidden ? everPass - alwaysPass : count(CASE_FILTERS.flaky),
    }),
    subjects > 1 ? [`over ${subjects} subjects`] : [],
  ];
  return groups.filter((group) => group.length > 0);
}

function describeRates(
  suite: BenchmarkResult | RegressionResult,
  rows: readonly CaseRow[],
): string[] {
  const rate = (outcomes: (row: CaseRow) => readonly Outcome[]): number | null =>
    mean(rows.map((row) => tally(outcomes(row)).pass_rate));
  // A benchmark has the rates that were judged. A regression suite is judged test by test.
  const judged = "metrics" in suite && suite.metrics.find(({ metric }) => metric === PASS_RATE);
  const before = judged
    ? judged.baseline
    : rate((row) => row.baseline_attempts ?? [row.baseline ?? null]);
  const now = judged
    ? judged.candidate
    : (rate((row) => row.attempts ?? [row.pass]) ?? suite.pass_rate);
  return [`pass rate ${figure(now)}`, ...(before === null ? [] : [`baseline ${figure(before)}`])];
}

export function describeMetric(metric: MetricResult): MetricFigures {
  const { baseline, candidate, minimum, status, intervals, attempts } = metric;
  const among = (value: number | null): string =>
    figureAmong(value, [baseline, candidate, minimum]);
  const perCase = (count: number | null): string =>
    count === null ? NONE : String(Number(count.toFixed(1)));
  const difference =
    intervals?.difference && baseline !== null && candidate !== null
      ? { value: signed(candidate - baseline), interval: bracketed(intervals.difference, signed) }
      : null;
  return {
    baseline: {
      value: baseline === null ? NONE : among(baseline),
      interval: bracketed(intervals?.baseline, figure),
    },
    candidate: { value: among(candidate), interval: bracketed(intervals?.candidate, figure) },
    minimum: minimum === null ? NONE : String(minimum),
    difference,
    attempts: attempts ? `${perCase(attempts.baseline)} / ${perCase(attempts.candidate)}` : null,
    remark: metric.recovering
      ? "below the minimum, recovering"
      : status === "UNKNOWN" && !intervals
        ? "too much is unknown"
        : REMARKS[status],
  };
}

function bracketed(
  interval: Interval | null | undefined,
  show: (value: number) => string,
): string | null {
  return interval ? `[${show(interval.low)}, ${show(interval.high)}]` : null;
}

/** Why it stands as it does: how often it passed, the scores that moved, and each miss. */
export function reasonsFor(row: CaseRow): string[] {
  return [...describeFigures(row), ...(row.reasons ?? [])];
}

/** Its reasons in one line: all of its figures, or else its first miss. */
export function leadFor(row: CaseRow): string | undefined {
  return describeFigures(row).join("; ") || row.reasons?.[0];
}

function describeFigures(row: CaseRow): string[] {
  const { state, attempts, baseline_attempts: before, scores = {}, under } = row;
  const isNoisy = (row.flaky || row.change) && [attempts, before].some(isMixed);
  const rates = [
    ...(attempts === undefined ? [] : [describePasses(attempts)]),
    ...(before === undefined ? [] : [`the baseline ${describePasses(before)}`]),
  ];
  const moves = Object.entries(scores).flatMap(([metric, { baseline, candidate }]) => {
    const minimum = under[metric];
    const below = minimum === undefined ? "" : `, below the minimum of ${minimum}`;
    if (baseline !== undefined && baseline !== candidate)
      return `${metric} went from ${figureBeside(baseline, candidate)} to ${figureBeside(candidate, baseline)}${below}`;
    if (minimum !== undefined) return `${metric} is ${figureBeside(candidate, minimum)}${below}`;
    return candidate === null && state === "unknown" ? `${metric} is unknown` : [];
  });
  const figures = [isNoisy ? rates.join(", and ") : "", moves.join(", ")].filter(Boolean);
  // What its state is about comes first, since a list shows only the start.
  return state === "worse" || state === "too low" ? figures.reverse() : figures;
}

function isMixed(attempts: readonly Outcome[] | undefined): boolean {
  return new Set(attempts).size > 1;
}

export function describePasses(attempts: readonly Outcome[]): string {
  const count = (outcome: Outcome): number => attempts.filter((each) => each === outcome).length;
  const unknown = count(null) > 0 ? ` (${count(null)} unknown)` : "";
  return `passed ${count(true)} of ${attempts.length} attempts${unknown}`;
}

/** One line for each check, with the keys that the suite gives it. */
export function describeCriteria(criteria: readonly Criterion[]): string[] {
  return criteria.flatMap(({ kind, name, checks }) => {
    const start = kind === "checks" ? "" : `${kind} ${name}: `;
    if (checks.length === 0) return [`${start}left to the judge`];
    return checks.map((check) => {
      const keys = Object.entries(check).filter(([, value]) => value !== undefined);
      return start + keys.map(([key, value]) => `${key}: ${asWritten(key, value)}`).join(", ");
    });
  });
}

/** Loading turns each text to look for into a list of alternatives, most often of one. */
function asWritten(key: string, value: unknown): string {
  if (!key.endsWith("_contain") || !Array.isArray(value)) return JSON.stringify(value);
  return JSON.stringify(
    value.map((item) => (Array.isArray(item) && item.length === 1 ? item[0] : item)),
  );
}
