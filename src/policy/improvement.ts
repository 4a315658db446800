// How each subject compares with its baseline, and the one word that heads the result.

import { decidingSuites, scoredSuites, type Target } from "../domain/harness.js";
import { type Result, type Results, resultsAt } from "../domain/result.js";
import { type Case, isMustPass, PASS_RATE, type Suite } from "../domain/suite.js";
import type { SubjectResults } from "../domain/trial.js";
import { memoize, sum } from "../platform/collections.js";
import { signed } from "../platform/words.js";
import { isRecovering } from "./recovery.js";
import { countRetired, countUnimproved, type Guard } from "./retries/guard.js";
import { anchorKey } from "./retries/record.js";
import { type Interval, signFlip, zFor } from "./scoring/confidence.js";
import { mean, rounded, type Score } from "./scoring/outcome.js";
import { asScore, outcomeOf, placesOf } from "./scoring/score.js";
import {
  type Improvement,
  judge,
  LEVEL,
  type Pair,
  type Terms,
  toCommonDepth,
  type Word,
} from "./scoring/sequential.js";
import { oncePerScoring, type ScoredSituation, type Situation } from "./situation.js";

export interface CasePair extends Pair {
  suite: Suite;
  testCase: Case;
}

/** One subject under one target, against its baseline. */
export interface Compared {
  of: SubjectResults;
  /** The suites that say whether it is better. */
  suites: readonly Suite[];
  pairs: readonly CasePair[];
  terms: Terms;
  /** How many of the baseline's first attempts `pairs` leaves out. */
  retired: number;
  improvement: Improvement | null;
  /** The same on the suites that a proposer can read, where `suites` are holdouts. */
  visible: Improvement | null;
}

export const compareSubjects = oncePerScoring((situation): Compared[] =>
  situation.subjects
    .filter((of) => of.baseline !== null && of.candidate !== null && of.scope === undefined)
    .map((of) => compare(situation, of)),
);

function compare(situation: Situation, of: SubjectResults): Compared {
  const { target } = of;
  const suites = decidingSuites(target);
  const [failures, retired] = mustImprove(situation, of)
    ? [countUnimproved(situation, of.subject, countDeciding(of)), countRetired(situation, of)]
    : [0, 0];
  const pairs = pairCases(of, suites, target.improve).map((pair) => {
    const spare = Math.min(retired, pair.baseline.length - pair.candidate.length);
    return spare > 0 ? { ...pair, baseline: pair.baseline.slice(spare) } : pair;
  });
  const terms = { most: target.maxAttempts, failures, level: target.level ?? LEVEL };
  const open = suites.some(({ holdout }) => holdout) ? scoredSuites(target, false) : [];
  const seen = pairCases(of, open).filter(({ suite, testCase }) => !isMustPass(suite, testCase));
  const [improvement, visible] = [judge(pairs, terms), judge(seen, { ...terms, failures: 0 })];
  return { of, suites, pairs, terms, retired, improvement, visible };
}

export function countDeciding({ target }: SubjectResults): number {
  return sum(decidingSuites(target).map(({ cases }) => cases.length));
}

/** Whether its target says `accept: better`, it is recovering, or the proposal asked for that. */
export function mustImprove(situation: Situation, of: SubjectResults): boolean {
  const { facts, subjects, reverts } = situation;
  if (reverts !== undefined || of.scope !== undefined || of.candidate === null) return false;
  if (of.target.accept === "better" || isRecovering(situation, of)) return true;
  return facts.better === true && isMain(subjects, of);
}

/** Of the targets that match a subject, one speaks for it: the one that measures it best. */
export function isMain(subjects: readonly SubjectResults[], of: SubjectResults): boolean {
  return mainsOf(subjects).get(of.subject) === of;
}

const mainsOf = memoize((subjects: readonly SubjectResults[]) => {
  const whole = subjects.filter(({ scope }) => scope === undefined).reverse();
  const ranked = whole.sort((a, b) => rankTarget(a.target) - rankTarget(b.target));
  return new Map(ranked.map((each) => [each.subject, each]));
});

function rankTarget(target: Target): number {
  const [suite] = decidingSuites(target);
  if (suite === undefined) return 0;
  const merits = [
    target.accept === "better",
    target.traits.reads !== "file",
    suite.holdout,
    suite.kind === "benchmark",
  ];
  return merits.reduce((rank, merit) => 2 * rank + Number(merit), 1);
}

/** Each case's scores on both sides. Without `metric`, a task scores the mean of its criteria. */
export function pairCases(
  { target, baseline, candidate }: Pick<SubjectResults, "target" | "baseline" | "candidate">,
  suites: readonly Suite[],
  metric?: string,
): CasePair[] {
  return suites.flatMap((suite) => {
    const pairs = suite.cases.flatMap((testCase) => {
      const score = scorer(target, suite, testCase, metric);
      if (score === undefined) return [];
      const scores = (side: Results | null): Score[] => resultsAt(side, suite, testCase).map(score);
      return { suite, testCase, baseline: scores(baseline), candidate: scores(candidate) };
    });
    if (suite.kind === "benchmark") return pairs;
    // An optional test that fails is run again by itself.
    const optional = toCommonDepth(pairs.filter(({ testCase }) => !testCase.mustPass)).values();
    return pairs.map((pair) => (pair.testCase.mustPass ? pair : (optional.next().value ?? pair)));
  });
}

/** Undefined if the case does not declare the metric. One unknown criterion makes a score unknown. */
function scorer(
  { hasJudge }: Target,
  suite: Suite,
  testCase: Case,
  metric: string | undefined,
): ((result: Result) => Score) | undefined {
  if (metric === PASS_RATE || (metric === undefined && suite.kind === "regression"))
    return (result) => asScore(outcomeOf(suite, testCase, result));
  const { criteria } = testCase;
  const declared = metric === undefined ? [...criteria.keys()] : placesOf(testCase, metric);
  const places = declared.filter((at) => hasJudge || criteria[at]?.checks.length);
  if (places.length === 0) return undefined;
  return ({ grades }) => {
    const scores = places.map((at) => grades[at]?.score ?? null);
    return scores.includes(null) ? null : mean(scores);
  };
}

/** Whether it gains on the cases that its author could read, and clearly less on the holdout. */
export function isOverfit({ improvement: held, visible }: Compared): boolean {
  if (held === null || visible === null || held.word === "better") return false;
  const error = Math.hypot(Math.max(visible.error, visible.noise), held.error);
  return visible.interval.low >= 0 && visible.delta - Math.max(0, held.delta) > zFor(LEVEL) * error;
}

/** Of several subjects, one that stands against the change comes first, and then one with a holdout. */
export function headline(situation: ScoredSituation): ImprovementDelta {
  const all = compareSubjects(situation).filter(({ improvement }) => improvement !== null);
  const rank = ({ of, suites, improvement }: Compared): number => {
    const isBetter = improvement?.word === "better";
    if (improvement?.word === "worse") return 0;
    if (!isBetter && mustImprove(situation, of)) return 1;
    return (!isMain(situation.subjects, of) ? 6 : suites[0]?.holdout ? 2 : 4) + Number(!isBetter);
  };
  const [first] = all.toSorted((a, b) => rank(a) - rank(b));
  if (!first?.improvement) return withoutBaseline(situation);
  const { word, baseline, delta, interval, perCase } = first.improvement;
  const { twoSided, differing } = signFlip(perCase);
  return {
    word,
    baseline: rounded(baseline),
    candidate: rounded(baseline + delta),
    delta: rounded(delta),
    interval: { low: Number(interval.low.toFixed(4)), high: Number(interval.high.toFixed(4)) },
    suites: first.suites.map(({ id }) => id),
    ...(all.some(isOverfit) && { overfit: true }),
    significant: word !== "no measurable change",
    p_value: twoSided,
    differing_cases: differing,
  };
}

export const NO_DELTA: ImprovementDelta = {
  baseline: null,
  candidate: null,
  delta: null,
  significant: false,
  p_value: null,
  differing_cases: 0,
};

function withoutBaseline({ subjects }: Situation): ImprovementDelta {
  const pairs = subjects.flatMap((of) =>
    pairCases(of, decidingSuites(of.target), of.target.improve),
  );
  return { ...NO_DELTA, candidate: rounded(mean(pairs.map(({ candidate }) => mean(candidate)))) };
}

/** The results from which losses are summed: those of the first baseline after the last approval. */
export function signedResults(
  { history }: Guard,
  of: SubjectResults,
  { id }: Suite,
): Results | null {
  const digests = history.recordOf(of.subject).signed?.results[anchorKey(of.target.name, id)];
  return digests === undefined || of.scope !== undefined ? null : history.resultsOf(digests);
}

/** A difference with its interval: "+0.1 [-0.02, +0.22]". */
export function describeDelta({ delta, interval }: Improvement): string {
  return `${signed(delta)} [${signed(interval.low)}, ${signed(interval.high)}]`;
}

export function nameSuites(suites: readonly Suite[]): string {
  return suites.map(({ id }) => id).join(", ");
}

/** The headline. It comes from the holdout, where there is one. */
export interface ImprovementDelta {
  /** This, `interval` and `suites` are absent where nothing was compared, and before rules 3. */
  word?: Word;
  /** For `delta`. It holds 0 unless the word says otherwise. */
  interval?: Interval;
  /** The suites that were compared. */
  suites?: string[];
  /** It gains on visible cases, and the holdout does not share the gain. */
  overfit?: true;
  baseline: number | null;
  candidate: number | null;
  delta: number | null;
  significant: boolean;
  p_value: number | null;
  differing_cases: number;
}
