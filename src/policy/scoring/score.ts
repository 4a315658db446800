// From graded trials to a score for each case and metric, and what those mean for a suite.
import type { Result } from "../../domain/result.js";
import { type Case, HIT_RATE, PASS_RATE, type Suite } from "../../domain/suite.js";
import type { SubjectResults } from "../../domain/trial.js";
import { someOf } from "../../platform/words.js";
import { type Estimate, varianceOfMean } from "./confidence.js";
import { allPass, atLeast, mean, type Outcome, rounded } from "./outcome.js";

interface CaseScore {
  id: string;
  /** It passes only if every attempt did. */
  pass: Outcome;
  attempts: readonly Outcome[];
  /** From 0 to 1 across its checks, qualities and dimensions. The significance test uses this. */
  overall: number | null;
  reasons: readonly string[];
}

export interface Metric {
  /** With unknowns left out. */
  value: number | null;
  /** What the value would be if every unknown had scored 0, and if every one had scored 1. */
  floor: number;
  ceiling: number;
  /** The standard error of each of the three. Cases are fixed, so only noise within one counts. */
  errors: Record<Reading, number>;
  /** The cases that declare it, and their attempts. */
  cases: number;
  trials: number;
  /** In the order of the suite's cases. Null where it is unknown or not declared. */
  perCase: readonly (number | null)[];
}

/** The three ways to read a metric that has unknowns. */
export type Reading = "value" | "floor" | "ceiling";

export function estimateOf(metric: Metric, reading: Reading): Estimate | null {
  const value = metric[reading];
  return value === null ? null : { value, error: metric.errors[reading] };
}

export interface SuiteScore {
  cases: readonly CaseScore[];
  metrics: ReadonlyMap<string, Metric>;
}

/** Averages scores in three ways at once: with unknowns left out, as 0, and as 1. */
class Average {
  known = 0;
  count = 0;
  private sum = 0;
  private low = 0;
  private high = 0;
  private squares = 0;
  private lowSquares = 0;
  private highSquares = 0;

  add(value: number | null, floor: number = value ?? 0, ceiling: number = value ?? 1): void {
    this.sum += value ?? 0;
    this.known += Number(value !== null);
    this.low += floor;
    this.high += ceiling;
    this.count += 1;
    this.squares += (value ?? 0) ** 2;
    this.lowSquares += floor ** 2;
    this.highSquares += ceiling ** 2;
  }

  addVarianceTo(variances: Record<Reading, number>): void {
    variances.value += varianceOfMean(this.sum, this.squares, this.known);
    variances.floor += varianceOfMean(this.low, this.lowSquares, this.count);
    variances.ceiling += varianceOfMean(this.high, this.highSquares, this.count);
  }

  addTo(outer: Average): void {
    outer.add(this.value, this.floor, this.ceiling);
  }

  get value(): number | null {
    return this.known === 0 ? null : this.sum / this.known;
  }

  get floor(): number {
    return this.low / this.count;
  }

  get ceiling(): number {
    return this.high / this.count;
  }
}

/** One metric, as its cases are added up. */
interface Column {
  total: Average;
  variances: Record<Reading, number>;
  trials: number;
  perCase: (number | null)[];
}

/** Attempts average within a case, and a metric averages over the cases that declare it. */
export function scoreSuite(
  suite: Suite,
  found: ReadonlyMap<string, readonly Result[]> | undefined,
): SuiteScore {
  const columns = new Map<string, Column>();
  const cases = suite.cases.map((testCase, index): CaseScore => {
    const attempts = found?.get(testCase.id) ?? [{ grades: [] }];
    const outcomes = attempts.map((attempt) => outcomeOf(suite, testCase, attempt));
    averagesOf(testCase, attempts, outcomes, (metric, average) => {
      const column = columns.get(metric) ?? {
        total: new Average(),
        variances: { value: 0, floor: 0, ceiling: 0 },
        trials: 0,
        perCase: new Array(suite.cases.length).fill(null),
      };
      columns.set(metric, column);
      column.perCase[index] = average.value;
      column.trials += average.count;
      average.addTo(column.total);
      average.addVarianceTo(column.variances);
    });
    return {
      id: testCase.id,
      pass: allPass(outcomes),
      attempts: outcomes,
      overall: mean(attempts.map((attempt) => mean(attempt.grades.map(({ score }) => score)))),
      reasons: reasonsOf(testCase, attempts),
    };
  });
  const metrics = [...columns].map(
    ([name, { total, variances, trials, perCase }]): [string, Metric] => [
      name,
      {
        value: rounded(total.value),
        floor: rounded(total.floor) ?? 0,
        ceiling: rounded(total.ceiling) ?? 1,
        errors: {
          value: Math.sqrt(variances.value) / Math.max(1, total.known),
          floor: Math.sqrt(variances.floor) / total.count,
          ceiling: Math.sqrt(variances.ceiling) / total.count,
        },
        cases: total.count,
        trials,
        perCase,
      },
    ],
  );
  return { cases, metrics: new Map(metrics) };
}

/** Checks and qualities decide. A case with only dimensions must reach the minimum of each. */
export function outcomeOf(suite: Suite, { criteria }: Case, { grades }: Result): Outcome {
  const graded = criteria[0]?.kind === "dimension";
  const outcomes: Outcome[] = [];
  for (const [at, { kind, name }] of criteria.entries()) {
    if (kind === "dimension" && !graded) continue;
    const score = grades[at]?.score ?? null;
    // A score of 0 never passes, even where the minimum is 0.
    outcomes.push(
      score === null
        ? null
        : score > 0 && atLeast(score, graded ? (suite.minimums.get(name) ?? 1) : 1),
    );
  }
  return allPass(outcomes);
}

/** Reports each metric that a case declares, averaged over its attempts. */
function averagesOf(
  { criteria }: Case,
  attempts: readonly Result[],
  outcomes: readonly Outcome[],
  report: (metric: string, average: Average) => void,
): void {
  report(
    PASS_RATE,
    averageOf(outcomes, (outcome) => (outcome === null ? null : Number(outcome))),
  );
  const qualities: number[] = [];
  criteria.forEach(({ kind, name }, at) => {
    if (kind === "quality") qualities.push(at);
    if (kind === "dimension")
      report(
        name,
        averageOf(attempts, (attempt) => attempt.grades[at]?.score ?? null),
      );
  });
  if (qualities.length === 0) return;
  const hits = new Average();
  for (const attempt of attempts)
    averageOf(qualities, (at) => attempt.grades[at]?.score ?? null).addTo(hits);
  report(HIT_RATE, hits);
}

function averageOf<T>(items: readonly T[], scoreOf: (item: T) => number | null): Average {
  const average = new Average();
  for (const item of items) average.add(scoreOf(item));
  return average;
}

const NO_REASONS: readonly string[] = [];

function reasonsOf({ criteria }: Case, attempts: readonly Result[]): readonly string[] {
  if (attempts.every((attempt) => attempt.grades.every(({ score }) => score === 1)))
    return NO_REASONS;
  // One miss often costs several criteria, and is said once for them all.
  const costs = new Map<string, Set<string>>();
  for (const attempt of attempts) {
    for (const [at, { score, notes = [] }] of attempt.grades.entries()) {
      for (const note of score === 1 ? [] : notes)
        costs.set(note, (costs.get(note) ?? new Set<string>()).add(criteria[at]?.name ?? ""));
    }
  }
  return [...costs].map(([note, names]) =>
    [[...names].filter(Boolean).join(", "), note].filter(Boolean).join(": "),
  );
}

export type Status = "PASS" | "FAIL" | "UNKNOWN";

/** One suite, scored for one subject on both sides. */
export interface Scored {
  of: SubjectResults;
  suite: Suite;
  baseline: SuiteScore | null;
  candidate: SuiteScore;
  /** What each test of a regression suite means for the verdict, in the order of its cases. */
  tests: readonly TestStatus[];
  /** The metrics that need not meet their minimums yet, because the subject is recovering. */
  excused?: readonly string[];
}

const bySubject = new WeakMap<readonly Scored[], Map<SubjectResults, Scored[]>>();

/** One subject's suites. They are grouped once, since a change may have thousands of subjects. */
export function scoredFor(all: readonly Scored[], subject: SubjectResults): readonly Scored[] {
  let groups = bySubject.get(all);
  if (groups === undefined) {
    groups = new Map();
    for (const each of all) groups.set(each.of, [...(groups.get(each.of) ?? []), each]);
    bySubject.set(all, groups);
  }
  return groups.get(subject) ?? [];
}

/** UNSURE means that it failed, and that the base's results neither excuse that nor rule it out. */
export type TestStatus = Status | "UNSURE";

/** The minimum that the candidate is held to. */
export function minimumOf({ suite, excused }: Scored, metric: string): number | undefined {
  return excused?.includes(metric) ? undefined : suite.minimums.get(metric);
}

/** UNKNOWN when the minimum is met only by leaving unknowns out. */
export function metricStatus(scored: Scored, metric: string): Status {
  const minimum = minimumOf(scored, metric);
  const { value = null, floor = 0 } = scored.candidate.metrics.get(metric) ?? {};
  if (minimum === undefined) return "PASS";
  if (value !== null && !atLeast(value, minimum)) return "FAIL";
  return value !== null && atLeast(floor, minimum) ? "PASS" : "UNKNOWN";
}

export function metricsWith(scored: Scored, status: Status): string[] {
  return [...scored.suite.minimums.keys()].filter(
    (metric) => metricStatus(scored, metric) === status,
  );
}

export function testsWith({ candidate, tests }: Scored, status: TestStatus): CaseScore[] {
  return tests.includes(status) ? candidate.cases.filter((_test, at) => tests[at] === status) : [];
}

export function statusOfAll(all: readonly Scored[]): Status {
  const has = (status: Status): boolean =>
    all.some((scored) => metricsWith(scored, status).length > 0 || scored.tests.includes(status));
  if (has("FAIL")) return "FAIL";
  return has("UNKNOWN") || all.some(({ tests }) => tests.includes("UNSURE")) ? "UNKNOWN" : "PASS";
}

/** Ends a sentence about some of a suite's tests. A holdout's are never named. */
export function nameTests(suite: Suite, tests: readonly { id: string }[]): string {
  return suite.holdout ? "" : `: ${someOf(tests.map(({ id }) => id))}`;
}

/** How the archive names a metric or a test. A suite's id holds no slash. */
export function keyOf(suite: Suite, name: string): string {
  return `${suite.id}/${name}`;
}
