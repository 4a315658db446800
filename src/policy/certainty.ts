// Whether more attempts could plausibly change what a suite's metrics say. docs/statistics.md explains the
// rule, and gives what it achieves.
import type { Target } from "../domain/harness.js";
import { type Result, resultsAt } from "../domain/result.js";
import { PASS_RATE, ratedTests, type Suite } from "../domain/suite.js";
import type { SideName, SubjectResults } from "../domain/trial.js";
import { figure } from "../platform/words.js";
import { allowedMovement, anchorOf, movesOf } from "./gates/conditions/results.js";
import { compareSubjects, mustImprove, pairCases, signedResults } from "./improvement.js";
import { countFailedTries } from "./retries/guard.js";
import { CLEAR, type Estimate, exactly, isAbove, zFor } from "./scoring/confidence.js";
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

/** The chance of a miss by `CLEAR` standard errors. */
const CLEAR_LEVEL = 0.0062;

/** The levels of all tries add up to a bounded chance, however often a change is reworded. */
export function levelFor(situation: Situation, subject: SubjectResults): number {
  return FIRST_LEVEL / (countFailedTries(situation, subject) + 1) ** 1.5;
}

/**
 * A level to measure drift from, which noise cannot set. It is at most half of `share` above the
 * true score, so an honest change stays well within `share` of it.
 */
export function sureLevel({ value, errors, trials }: Metric, share: number): number | null {
  if (value === null) return null;
  const least = Math.max(0, lowerBound({ value, error: errors.value }, trials, CLEAR_LEVEL));
  return Number(Math.min(value, least / (1 - share / 2)).toFixed(4));
}

/** The highest minimum, in hundredths, that a change which is as good as this would still meet. */
export function safeMinimum(target: Target, metric: Metric | undefined): number {
  if (metric === undefined) return 0;
  const { floor, errors, trials, cases } = metric;
  // This measurement is noisy, and so is the one that a later change gets.
  const error = errors.floor * Math.sqrt(1 + trials / (cases * target.maxAttempts));
  const least = lowerBound({ value: floor, error }, trials, FIRST_LEVEL);
  return Math.floor(100 * (target.varies ? least - MARGIN : floor) + EPSILON) / 100;
}

/** A few flawless trials show no noise, so their number bounds a score too. */
function lowerBound({ value, error }: Estimate, trials: number, level: number): number {
  return Math.min(value - CLEAR * error, value * level ** (1 / trials));
}

/** Whether a metric misses its minimum, and more attempts would not change that. */
export function missesClearly({ of, suite, candidate, excused }: Scored): boolean {
  return [...suite.minimums].some(([name, minimum]) => {
    const metric = candidate.metrics.get(name);
    const now = metric && estimateOf(metric, "value");
    if (!now || atLeast(now.value, minimum) || excused?.includes(name)) return false;
    const done = metric.trials / (metric.cases * of.target.maxAttempts);
    const best = metric.ceiling * done + (1 - done);
    return isAbove(exactly(minimum), now) || !atLeast(Math.max(best, now.value), minimum);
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
  if (suite.kind === "benchmark") return scoreSuite(suite, of[side]?.get(suite.id));
  const counted = new Map<string, readonly Result[]>();
  for (const { testCase, [side]: scores } of pairCases(of, [suite]))
    counted.set(testCase.id, resultsAt(of[side], suite, testCase).slice(0, scores.length));
  return scoreSuite(suite, counted);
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
    movesOf(situation, each, name, share / 2).some(({ isClear }) => isClear);
  const isHeld = scoredFor(watchedSuites(situation), of).some((each) =>
    [...each.candidate.metrics.keys()].some(
      (name) => movesOf(situation, each, name, share).length > 0 && isReal(each, name),
    ),
  );
  return isHeld ? aboutMinimums : questions;
}

export function openQuestions(situation: Situation, scored: Scored): OpenQuestion[] {
  const level = levelFor(situation, scored.of);
  return [...scored.candidate.metrics].flatMap(([metric, { value }]) =>
    value === null
      ? []
      : [
          ...aboutMinimum(scored, metric, level),
          ...aboutMovement(situation, scored, metric, level),
        ],
  );
}

/** Unknowns count as failures here, since they never earn an ACCEPT. */
function aboutMinimum(scored: Scored, metric: string, level: number): OpenQuestion[] {
  const [minimum, now] = [
    minimumOf(scored, metric),
    scored.candidate.metrics.get(metric) as Metric,
  ];
  if (minimum === undefined) return aboutRecovery(scored, metric, level);
  const question = { metric, about: "minimum" } as const;
  const [value, floor] = [estimateOf(now, "value"), estimateOf(now, "floor")];
  if (!atLeast(now.floor, minimum)) {
    const line = exactly(minimum);
    const isUnknown = value && floor && isAbove(value, line) && isAbove(line, floor);
    return isUnknown ? [] : [question];
  }
  const bound = minimum - MARGIN;
  if (bound < 0 || rulesOut(now, "floor", exactly(bound), level)) return [];
  return [{ ...question, risk: `${figure(bound)} or less, where its minimum is ${minimum}` }];
}

/** The base's score stands in for an excused minimum. Both sides are noisy, so each gets a margin. */
function aboutRecovery(scored: Scored, metric: string, level: number): OpenQuestion[] {
  const base = estimateOf(scored.baseline?.metrics.get(metric), "floor");
  if (base === null || !scored.excused?.includes(metric)) return [];
  const bound = { ...base, value: base.value - 2 * MARGIN };
  const now = scored.candidate.metrics.get(metric) as Metric;
  if (bound.value <= 0 || rulesOut(now, "floor", bound, level)) return [];
  return [
    { metric, about: "move", risk: `${2 * MARGIN} further under its minimum than on the base` },
  ];
}

function aboutMovement(
  situation: Situation,
  scored: Scored,
  metric: string,
  level: number,
): OpenQuestion[] {
  const share = allowedMovement(situation);
  if (share === undefined) return [];
  const { of, suite, baseline, candidate } = scored;
  const moves = movesOf(situation, scored, metric, share);
  if (moves.length > 0)
    return moves.some(({ isClear }) => isClear) ? [] : [{ metric, about: "move" }];

  const now = candidate.metrics.get(metric) as Metric;
  const kept = 1 - 2 * share;
  const holds = (from: Estimate | null, reading: Reading, at: number = level): boolean => {
    const bound = from && { value: from.value * kept, error: from.error * kept };
    return bound === null || bound.value <= 0 || rulesOut(now, reading, bound, at);
  };
  const lower = `${figure(200 * share)}% lower than`;
  // Two sides that are one sample cannot differ.
  const before = of.baseline === of.candidate ? undefined : baseline?.metrics.get(metric);
  if (!holds(estimateOf(before, "value"), "value") || !holds(estimateOf(before, "floor"), "floor"))
    return [{ metric, about: "move", risk: `${lower} on the base` }];
  const signed = signedResults(situation, of, suite);
  const first = signed && scoreCounted({ ...of, baseline: signed }, suite, "baseline");
  // Those trials cannot be added to, so the level does not shrink with failed tries.
  const isSteady =
    holds(anchorOf(situation, scored, metric), "value") &&
    holds(estimateOf(first?.metrics.get(metric), "value"), "value", DRIFT_LEVEL);
  return isSteady ? [] : [{ metric, about: "drift", risk: `${lower} several changes ago` }];
}

/** Whether a score is above a bound with confidence. */
function rulesOut(metric: Metric, reading: Reading, bound: Estimate, level: number): boolean {
  const score = estimateOf(metric, reading) as Estimate;
  // A few flawless trials show no variance, so there must also be enough for a fall to have shown.
  const chanceUnseen = (bound.value / score.value) ** metric.trials;
  return chanceUnseen <= level && isAbove(score, bound, zFor(level));
}
