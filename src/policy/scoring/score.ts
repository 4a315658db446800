// From graded trials to a score for each case and metric, and what those mean for a suite.
import { type Result, type Results, resultsAt } from "../../domain/result.js";
import { type Case, HIT_RATE, metricsOf, PASS_RATE, type Suite } from "../../domain/suite.js";
import type { SubjectResults } from "../../domain/trial.js";
import { groupBy, memoize, sum } from "../../platform/collections.js";
import { someOf } from "../../platform/words.js";
import { type Count, countPasses, type Estimate, varianceOfMean } from "./confidence.js";
import {
  type Attempted,
  allPass,
  atLeast,
  known,
  mean,
  type Outcome,
  rounded,
  type Score,
} from "./outcome.js";

interface CaseScore extends Attempted {
  /** It passes only if every attempt did. */
  pass: Outcome;
  reasons: readonly string[];
}

export interface Metric {
  /** With unknowns left out. */
  value: Score;
  /** What the value would be if every unknown had scored 0, and if every one had scored 1. */
  floor: number;
  ceiling: number;
  /** The standard error of each of the three. Cases are fixed, so only noise within one counts. */
  errors: Record<Reading, number>;
  /** The cases that declare it, and their attempts. */
  cases: number;
  trials: number;
  /** In the order of the suite's cases. Null where it is unknown or not declared. */
  perCase: readonly Score[];
}

/** The three ways to read a metric that has unknowns. */
export type Reading = "value" | "floor" | "ceiling";

export function estimateOf(metric: Metric | undefined, reading: Reading): Estimate | null {
  const value = metric?.[reading] ?? null;
  return metric === undefined || value === null ? null : { value, error: metric.errors[reading] };
}

export interface SuiteScore {
  cases: readonly CaseScore[];
  metrics: ReadonlyMap<string, Metric>;
}

/** Attempts average within a case, and a metric averages over the cases that declare it. */
export function scoreSuite(
  suite: Suite,
  found: ReadonlyMap<string, readonly Result[]> | undefined,
): SuiteScore {
  const resultsFor = ({ id }: Case): readonly Result[] => found?.get(id) ?? [{ grades: [] }];
  const cases = suite.cases.map((testCase): CaseScore => {
    const results = resultsFor(testCase);
    const attempts = results.map((result) => outcomeOf(suite, testCase, result));
    const reasons = reasonsOf(testCase, results);
    return { id: testCase.id, pass: allPass(attempts), attempts, reasons };
  });
  const partsOf = (metric: string): Score[][][] =>
    metric === PASS_RATE
      ? cases.map(({ attempts }) => attempts.map((outcome) => [asScore(outcome)]))
      : suite.cases.map((testCase) => {
          const places = placesOf(testCase, metric);
          const results = places.length === 0 ? [] : resultsFor(testCase);
          return results.map(({ grades }) => places.map((at) => grades[at]?.score ?? null));
        });
  const names = cases.length === 0 ? [] : metricsOf(suite.cases);
  return { cases, metrics: new Map(names.map((name) => [name, measure(partsOf(name))])) };
}

/** Where a case has the criteria that count towards a metric: its qualities, or one dimension. */
export function placesOf({ criteria }: Case, metric: string): number[] {
  return criteria.flatMap(({ kind, name }, at) =>
    (kind === "quality" ? HIT_RATE : kind === "dimension" && name) === metric ? at : [],
  );
}

/** `cases` holds the scores that count, by case, attempt and criterion. */
function measure(cases: readonly Score[][][]): Metric {
  const read = (unknownAs: Score): { value: Score; error: number; perCase: Score[] } => {
    const scoreOf = (parts: Score[]): Score => mean(parts.map((part) => part ?? unknownAs));
    const scores = cases.map((attempts) => known(attempts.map(scoreOf)));
    const perCase = scores.map(mean);
    const error = Math.sqrt(sum(scores.map(varianceOfMean))) / Math.max(1, known(perCase).length);
    return { value: rounded(mean(perCase)), error, perCase };
  };
  const hasUnknowns = cases.some((attempts) => attempts.some((parts) => parts.includes(null)));
  const now = read(null);
  const [low, high] = hasUnknowns ? [read(0), read(1)] : [now, now];
  return {
    value: now.value,
    floor: low.value ?? 0,
    ceiling: high.value ?? 1,
    errors: { value: now.error, floor: low.error, ceiling: high.error },
    cases: known(low.perCase).length,
    trials: sum(cases.map(({ length }) => length)),
    perCase: now.perCase,
  };
}

export function asScore(outcome: Outcome): Score {
  return outcome === null ? null : Number(outcome);
}

/** Checks and qualities decide. A case with only dimensions must reach the minimum of each. */
export function outcomeOf(suite: Suite, { criteria }: Case, { grades }: Result): Outcome {
  const graded = criteria[0]?.kind === "dimension";
  const outcomes: Outcome[] = [];
  for (const [at, { kind, name }] of criteria.entries()) {
    if (kind === "dimension" && !graded) continue;
    const score = grades[at]?.score ?? null;
    const needed = graded ? (suite.minimums.get(name) ?? 1) : 1;
    // A score of 0 never passes, even where the minimum is 0.
    outcomes.push(score === null ? null : score > 0 && atLeast(score, needed));
  }
  return allPass(outcomes);
}

/** A trial that gave no answer says nothing of how well the side answers. */
export function answersAt(side: Results | null, suite: Suite, testCase: Case): Result[] {
  return resultsAt(side, suite, testCase).filter(({ unanswered }) => !unanswered);
}

export function passesIn(side: Results | null, suite: Suite, test: Case): Count {
  return countPasses(answersAt(side, suite, test).map((result) => outcomeOf(suite, test, result)));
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
export interface BothSides {
  of: SubjectResults;
  suite: Suite;
  baseline: SuiteScore | null;
  candidate: SuiteScore;
}

export interface Scored extends BothSides {
  /** What each test of a regression suite means for the verdict, in the order of its cases. */
  tests: readonly TestStatus[];
  /** The metrics that need not meet their minimums yet, because the subject is recovering. */
  excused?: readonly string[];
}

const bySubject = memoize((all: readonly Scored[]) => groupBy(all, ({ of }) => of));

/** One subject's suites. They are grouped once, since a change may have thousands of subjects. */
export function scoredFor(all: readonly Scored[], subject: SubjectResults): readonly Scored[] {
  return bySubject(all).get(subject) ?? [];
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
