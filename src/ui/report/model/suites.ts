import { CASE_FILTERS, type CaseRow, isMiss } from "../../../commands/review/cases.js";
import { figure, figureAmong, figureBeside, plural } from "../../../platform/words.js";
import {
  type BenchmarkResult,
  type EvaluationResult,
  type ImprovementDelta,
  type Interval,
  type MetricResult,
  type RegressionResult,
  suitesOf,
} from "../../../policy/evaluation.js";
import { FEWEST_TO_TELL } from "../../../policy/scoring/compare.js";
import { tally } from "../../../policy/scoring/outcome.js";

export interface SuiteModel {
  id: string;
  status: MetricResult["status"];
  /** In groups: outcomes ("2 passed"), moves ("1 regressed"), and what was counted. */
  counts: string[][];
  metrics: MetricModel[];
  /** How to read the intervals and attempts, if there are any. */
  legend: string | null;
  misses: CaseRow[];
  /** The cases that both passed and failed, other than those called flaky. */
  unstable: string[];
}

export interface MetricModel {
  /** The numbers, for a plot. */
  values: MetricResult;
  baseline: Figure;
  candidate: Figure;
  minimum: string;
  /** These two are present where outputs vary. */
  difference: Figure | null;
  attempts: string | null;
  remark: string | null;
  /** Named when several subjects changed: the one that did worst. */
  subject: string | null;
}

export interface Figure {
  value: string;
  interval: string | null;
}

const NONE = "-";
const REMARKS = { PASS: null, FAIL: "below the minimum", UNKNOWN: "cannot be told" };
const LEGEND = "Brackets hold 95% intervals. Attempts are per case, baseline / candidate.";

export function suiteModels(result: EvaluationResult, cases: readonly CaseRow[]): SuiteModel[] {
  return suitesOf(result).map(([id, suite]) => {
    const rows = cases.filter((row) => row.suite === id);
    const metrics = "metrics" in suite ? suite.metrics : [];
    const unstable = rows.filter((row) => row.state !== "flaky" && CASE_FILTERS.unstable(row));
    return {
      id,
      status: suite.status,
      counts: countsOf(suite, rows),
      metrics: metrics.map((metric) => metricModel(metric, result.subjects.length > 1)),
      legend: metrics.some(({ intervals }) => intervals !== undefined) ? LEGEND : null,
      misses: rows.filter(isMiss),
      unstable: [...new Set(unstable.map((row) => row.case))],
    };
  });
}

export function describeOverall(improvement: ImprovementDelta): string | null {
  const { baseline, candidate, delta } = improvement;
  if (candidate === null) return null;
  if (baseline === null) return `${figure(candidate)}, with no baseline to compare it with`;
  const moved = `${figureBeside(baseline, candidate)} to ${figureBeside(candidate, baseline)}`;
  return `${moved} (${signed(delta ?? 0)}); ${describeSignificance(improvement)}`;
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

/** A flaky case neither passed nor failed. A holdout that is not revealed has only its totals. */
function countsOf(suite: BenchmarkResult | RegressionResult, rows: readonly CaseRow[]): string[][] {
  const isHidden = suite.holdout && rows.length === 0;
  const steady = rows.filter(({ state }) => state !== "flaky");
  const { passed, failed, unknown } = isHidden ? suite : tally(steady.map(({ pass }) => pass));
  const count = (filter: (row: CaseRow) => boolean): number => rows.filter(filter).length;
  const subjects = new Set(rows.map(({ subject }) => subject)).size;
  const { everPass, alwaysPass } = suite.stability;
  const named = (numbers: Record<string, number>): string[] =>
    Object.entries(numbers).flatMap(([word, number]) => (number > 0 ? `${number} ${word}` : []));
  const groups = [
    suite.holdout ? ["holdout"] : [],
    [`${passed} passed`, ...named({ failed, unknown, flaky: count(CASE_FILTERS.flaky) })],
    named({
      regressed: count(CASE_FILTERS.regressed),
      worse: count(CASE_FILTERS.worse),
      "with an unknown score": count((row) => row.state === "unknown" && row.pass !== null),
      "passed only some attempts": isHidden ? everPass - alwaysPass : 0,
      fixed: count(CASE_FILTERS.fixed),
    }),
    subjects > 1 ? [`over ${subjects} subjects`] : [],
  ];
  return groups.filter((group) => group.length > 0);
}

function metricModel(values: MetricResult, namesSubject: boolean): MetricModel {
  const { baseline, candidate, minimum, status, intervals, attempts, subject } = values;
  const among = (value: number | null): string =>
    figureAmong(value, [baseline, candidate, minimum]);
  const mean = (count: number | null): string =>
    count === null ? NONE : String(Number(count.toFixed(1)));
  const difference =
    intervals?.difference && baseline !== null && candidate !== null
      ? { value: signed(candidate - baseline), interval: bracketed(intervals.difference, signed) }
      : null;
  return {
    values,
    baseline: {
      value: baseline === null ? NONE : among(baseline),
      interval: bracketed(intervals?.baseline, figure),
    },
    candidate: { value: among(candidate), interval: bracketed(intervals?.candidate, figure) },
    minimum: minimum === null ? NONE : String(minimum),
    difference,
    attempts: attempts ? `${mean(attempts.baseline)} / ${mean(attempts.candidate)}` : null,
    remark: status === "UNKNOWN" && !intervals ? "too much is unknown" : REMARKS[status],
    subject: namesSubject ? subject : null,
  };
}

function bracketed(
  interval: Interval | null | undefined,
  show: (value: number) => string,
): string | null {
  return interval ? `[${show(interval.low)}, ${show(interval.high)}]` : null;
}

function signed(delta: number): string {
  const size = figure(Math.abs(delta));
  return `${delta < 0 && size !== "0" ? "-" : "+"}${size}`;
}
