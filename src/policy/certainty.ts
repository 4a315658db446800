// Whether more attempts could plausibly change what a suite's metrics say. docs/statistics.md explains the
// rule, and gives what it achieves.
import type { Target } from "../domain/harness.js";
import { PASS_RATE, ratedTests, type Suite } from "../domain/suite.js";
import type { SideName, SubjectResults } from "../domain/trial.js";
import { figure } from "../platform/words.js";
import { allowedMovement, anchorOf, movesOf } from "./gates/conditions/results.js";
import { compareSubjects, mustImprove, pairCases, signedResults } from "./improvement.js";
import { countFailedTries } from "./retries/guard.js";
import { difference, type Estimate, exactly, zFor } from "./scoring/confidence.js";
import { atLeast, EPSILON } from "./scoring/outcome.js";
import {
  estimateOf,
  type Metric,
  minimumOf,
  type Reading,
  type Scored,
  type SuiteScore,
  scoredFor,
  scoreSuite,
} from "./scoring/score.js";
import {
  guardOf,
  type OpenQuestion,
  oncePerScoring,
  type ScoredSituation,
  type Situation,
} from "./situation.js";

/** An ACCEPT rules out a metric that is this far below its minimum. */
export const MARGIN = 0.05;

/** The chance, at each look, of taking such a metric for a good one. */
const FIRST_LEVEL = 0.003;

/** The same for a metric that has lost twice the gate's share since a person last signed. */
const DRIFT_LEVEL = 0.015;

/** A miss by this many standard errors is not worth measuring further. */
const CLEAR = 2.5;
/** The chance of a miss that large. */
const CLEAR_LEVEL = 0.0062;

/** The levels of all tries add up to a bounded chance, however often a change is reworded. */
export function levelFor(situation: Situation, subject: SubjectResults): number {
  return FIRST_LEVEL / (countFailedTries(guardOf(situation), subject) + 1) ** 1.5;
}

/**
 * A level to measure drift from, which luck cannot set. It is at most half of `share` above the
 * true score, so an honest change stays well within `share` of it.
 */
export function sureLevel({ value, errors, trials }: Metric, share: number): number | null {
  if (value === null) return null;
  // A few flawless trials show no noise, so their number bounds it too.
  const least = Math.max(
    0,
    Math.min(value - CLEAR * errors.value, value * CLEAR_LEVEL ** (1 / trials)),
  );
  return Number(Math.min(value, least / (1 - share / 2)).toFixed(4));
}

/** The highest minimum, in hundredths, that a change which is as good as this would still meet. */
export function safeMinimum(target: Target, metric: Metric | undefined): number {
  if (metric === undefined) return 0;
  const { floor, errors, trials, cases } = metric;
  // This measurement is noisy, and so is the one that a later change gets.
  const error = errors.floor * Math.sqrt(1 + trials / (cases * target.maxAttempts));
  // A few flawless trials show no noise, so their number bounds it too.
  const least = Math.min(floor - CLEAR * error, floor * FIRST_LEVEL ** (1 / trials));
  return Math.floor(100 * (target.varies ? least - MARGIN : floor) + EPSILON) / 100;
}

/** Whether a metric misses its minimum, and more attempts would not change that. */
export function missesClearly({ of, suite, candidate, excused }: Scored): boolean {
  return [...suite.minimums].some(([name, minimum]) => {
    const metric = candidate.metrics.get(name);
    const now = metric && estimateOf(metric, "value");
    if (!now || atLeast(now.value, minimum) || excused?.includes(name)) return false;
    const done = metric.trials / (metric.cases * of.target.maxAttempts);
    const best = metric.ceiling * done + (1 - done);
    return isAbove(exactly(minimum), now, CLEAR) || !atLeast(Math.max(best, now.value), minimum);
  });
}

/** Each benchmark, and where outputs vary, the pass rate of each suite's optional tests. */
export const watchedSuites = oncePerScoring(({ scored }): Scored[] =>
  scored.flatMap((each) => {
    const { of, suite } = each;
    if (suite.kind === "benchmark") return each;
    const optional = { ...suite, cases: ratedTests(suite) };
    if (!of.target.varies || optional.cases.length === 0) return [];
    const rateIn = (side: SideName): SuiteScore => {
      const { cases, metrics } = scoreCounted(of, optional, side);
      return { cases, metrics: new Map([...metrics].filter(([name]) => name === PASS_RATE)) };
    };
    const baseline = of.baseline && rateIn("baseline");
    return { of, suite: optional, baseline, candidate: rateIn("candidate"), tests: [] };
  }),
);

/** A side's score, without the further attempts that single tests were given. */
function scoreCounted(of: SubjectResults, suite: Suite, side: SideName): SuiteScore {
  const all = of[side]?.get(suite.id);
  if (suite.kind === "benchmark") return scoreSuite(suite, all);
  const counted = pairCases(of, [suite]).map(
    ({ testCase: { id }, [side]: { length } }) =>
      [id, all?.get(id)?.slice(0, length) ?? []] as const,
  );
  return scoreSuite(suite, new Map(counted));
}

/** Once a real move is bound to go to a person, its exact size decides nothing. */
export function decisiveQuestions(situation: ScoredSituation, scored: Scored): OpenQuestion[] {
  const questions = openQuestions(situation, scored);
  const aboutMinimums = questions.filter(({ about }) => about === "minimum");
  if (aboutMinimums.length === questions.length) return questions;
  const { of } = scored;
  const share = allowedMovement(situation) ?? Infinity;
  const compared = mustImprove(situation, of)
    ? compareSubjects(situation).find((each) => each.of === of)
    : undefined;
  const gainsOn = compared?.improvement?.word === "better" ? compared.suites : [];
  const isReal = (each: Scored, name: string): boolean =>
    gainsOn.includes(each.suite) ||
    movesOf(situation, each, name, share / 2).some(({ excess }) =>
      isAbove(excess, exactly(0), CLEAR),
    );
  const isHeld = scoredFor(watchedSuites(situation), of).some((each) =>
    [...each.candidate.metrics.keys()].some(
      (name) => movesOf(situation, each, name, share).length > 0 && isReal(each, name),
    ),
  );
  return isHeld ? aboutMinimums : questions;
}

export function openQuestions(situation: Situation, scored: Scored): OpenQuestion[] {
  const level = levelFor(situation, scored.of);
  return [...scored.candidate.metrics]
    .filter(([, { value }]) => value !== null)
    .flatMap(([name, metric]) => [
      ...aboutMinimum(name, metric, minimumOf(scored, name), level),
      ...aboutMovement(situation, scored, name, level),
    ]);
}

/** Unknowns count as failures here, since they never earn an ACCEPT. */
function aboutMinimum(
  name: string,
  metric: Metric,
  minimum: number | undefined,
  level: number,
): OpenQuestion[] {
  if (minimum === undefined) return [];
  const question = { metric: name, about: "minimum" } as const;
  const [value, floor] = [estimateOf(metric, "value"), estimateOf(metric, "floor")] as [
    Estimate,
    Estimate,
  ];
  if (!atLeast(floor.value, minimum)) {
    const isUnknown =
      isAbove(value, exactly(minimum), CLEAR) && isAbove(exactly(minimum), floor, CLEAR);
    return isUnknown ? [] : [question];
  }
  const bound = minimum - MARGIN;
  if (bound < 0 || rulesOut(floor, exactly(bound), metric.trials, level)) return [];
  return [{ ...question, risk: `${figure(bound)} or less, where its minimum is ${minimum}` }];
}

function aboutMovement(
  situation: Situation,
  scored: Scored,
  name: string,
  level: number,
): OpenQuestion[] {
  const share = allowedMovement(situation);
  if (share === undefined) return [];
  const { of, baseline, candidate } = scored;
  const question = { metric: name, about: "move" } as const;
  const moves = movesOf(situation, scored, name, share);
  if (moves.length > 0)
    return moves.some(({ excess }) => isAbove(excess, exactly(0), CLEAR)) ? [] : [question];

  // Two sides that are one sample cannot differ.
  const before = of.baseline === of.candidate ? undefined : baseline?.metrics.get(name);
  const now = candidate.metrics.get(name) as Metric;
  const kept = 1 - 2 * share;
  const holds = (
    from: Estimate | null | undefined,
    reading: Reading,
    at: number = level,
  ): boolean => {
    if (!from || from.value * kept <= 0) return true;
    const bound = { value: from.value * kept, error: from.error * kept };
    return rulesOut(estimateOf(now, reading) as Estimate, bound, now.trials, at);
  };
  const lower = `${figure(200 * share)}% lower than`;
  if (
    !(["value", "floor"] as const).every((each) => holds(before && estimateOf(before, each), each))
  )
    return [{ ...question, risk: `${lower} on the base` }];
  const signed = signedResults(situation, of, scored.suite);
  const first =
    signed && scoreCounted({ ...of, baseline: signed }, scored.suite, "baseline").metrics.get(name);
  // Those trials cannot be added to, so the level does not shrink with failed tries.
  return holds(anchorOf(situation, scored, name), "value") &&
    holds(first && estimateOf(first, "value"), "value", DRIFT_LEVEL)
    ? []
    : [{ metric: name, about: "drift", risk: `${lower} several changes ago` }];
}

/** Whether a score is above a bound with confidence. */
function rulesOut(score: Estimate, bound: Estimate, trials: number, level: number): boolean {
  // A few flawless trials show no variance, so there must also be enough for a fall to have shown.
  const chanceUnseen = (bound.value / score.value) ** trials;
  return chanceUnseen <= level && isAbove(score, bound, zFor(level));
}

function isAbove(a: Estimate, b: Estimate, errors: number): boolean {
  const gap = difference(a, b);
  return gap.value > errors * gap.error;
}
