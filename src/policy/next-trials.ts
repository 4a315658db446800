// How much to measure, and what that may cost. It is part of the rules, so that a replay stops where
// the evaluation did.
import { isAdaptive, judgedGates, type Target } from "../domain/harness.js";
import { resultsAt } from "../domain/result.js";
import { callLimit } from "../domain/settings.js";
import { type Case, isMustPass, type Suite } from "../domain/suite.js";
import {
  countPaidCalls,
  missingTrials,
  SIDES,
  type SideName,
  type SubjectResults,
} from "../domain/trial.js";
import { sum } from "../platform/collections.js";
import { levelFor, missesClearly } from "./certainty.js";
import { pairCases } from "./improvement.js";
import { CONFIRMING_ATTEMPTS, confirmationsFor, countRetired, isGuarded } from "./retries/guard.js";
import { zFor } from "./scoring/confidence.js";
import { type Scored, scoredFor, statusOfAll } from "./scoring/score.js";
import { deepest, nextLook, settledCases } from "./scoring/sequential.js";
import type { Demand, Due, Situation, Wanted } from "./situation.js";
import { scoreSubjects, sidesToRetest } from "./test-status.js";

/** Calls vary in cost, so a round is started only if it would fit with this much to spare. */
const COST_ALLOWANCE = 1.25;

/** The next round of trials. Empty when it is time to decide. */
export function nextTrials(situation: Situation): Due[] {
  const { subjects } = situation;
  // A person decides a revert, so one round is enough.
  if (situation.reverts !== undefined) return dueFor(subjects, (of) => of.target.attempts);
  const fixed = dueFor(subjects, (of, side) =>
    isAdaptive(of.target) ? of.target.attempts : certainAttempts(situation, of, side),
  );
  const isFirstRound = fixed.some(({ at, ranges }) =>
    ranges.some(({ first }) => first <= (subjects[at] as SubjectResults).target.attempts),
  );
  if (isFirstRound) return fixed;
  if (fixed.length === 0 && !subjects.some(({ target }) => isAdaptive(target))) return [];

  // Results that reject the change get no new sample.
  const scored = scoreSubjects(situation);
  if (scored.some(rejects)) return [];
  if (fixed.length > 0) return fixed;
  const more = dueFor(subjects, (subject, side) => {
    if (!isAdaptive(subject.target)) return 0;
    const demands = situation.rules.demands.map((demand) =>
      demand({ ...situation, scored }, subject, side),
    );
    return (suite, testCase) => Math.max(...demands.map((wanted) => wanted(suite, testCase)));
  });
  return isAffordable(situation, more) ? more : [];
}

/** The paid calls that a round takes. */
function priceOfRound({ harness, subjects }: Situation, due: readonly Due[]): number {
  const targetAt = (at: number): Target => (subjects[at] as SubjectResults).target;
  return sum(due.map(({ at, ranges }) => countPaidCalls(harness, targetAt(at), ranges)));
}

/** Whether more attempts could not save a change from these results. */
export function rejects(scored: Scored): boolean {
  const isNoisyScore = isAdaptive(scored.of.target) && scored.suite.kind === "benchmark";
  return isNoisyScore ? missesClearly(scored) : statusOfAll([scored]) === "FAIL";
}

/** With a fixed number of attempts, only the candidate has earlier failures to answer for. */
function certainAttempts(
  situation: Situation,
  of: SubjectResults,
  side: SideName,
): Wanted | number {
  const mayOwe = side === "candidate" && isGuarded(situation.harness, of.target);
  return mayOwe ? withConfirmations(situation, of) : of.target.attempts;
}

export function withConfirmations(situation: Situation, subject: SubjectResults): Wanted {
  const needsMore = confirmationsFor(situation, subject);
  const { attempts } = subject.target;
  return (suite, testCase) =>
    Math.max(attempts, needsMore(suite, testCase) ? CONFIRMING_ATTEMPTS : 0);
}

export const forOpenMetrics: Demand = (situation, subject, side) => {
  const { rules } = situation;
  const wanted = new Map<Case, number>();
  for (const scored of scoredFor(rules.watched(situation), subject)) {
    const questions = rules.openQuestions(situation, scored);
    if (!questions.some(({ about }) => side === "candidate" || about === "move")) continue;
    for (const [at, { attempts }] of scored.candidate.cases.entries())
      wanted.set(
        scored.suite.cases[at] as Case,
        nextLook(attempts.length, subject.target.maxAttempts),
      );
  }
  return (_suite, testCase) => wanted.get(testCase) ?? 0;
};

/** The same, but a settled case gets only half the attempts for as long as the others can have more. */
export const forCasesThatFlip: Demand = (situation, subject, side) => {
  const wanted = forOpenMetrics(situation, subject, side);
  const resting = new Set<Case>();
  for (const scored of scoredFor(situation.rules.watched(situation), subject)) {
    const questions = situation.rules.openQuestions(situation, scored);
    // Resting flatters both sides alike. That is harmless only where one is set against the other.
    if (questions.length === 0 || questions.some(({ about }) => about !== "move")) continue;
    const pairs = pairCases(subject, [scored.suite]);
    const [depth, settled] = [deepest(pairs), settledCases(pairs)];
    if (depth >= subject.target.maxAttempts || settled.every(Boolean)) continue;
    for (const [at, { testCase, candidate }] of pairs.entries())
      if (settled[at] && 2 * candidate.length >= depth) resting.add(testCase);
  }
  return (suite, testCase) => (resting.has(testCase) ? 0 : wanted(suite, testCase));
};

export const forOptionalTests: Demand = (situation, subject, side) => {
  const wanted = new Map<Case, number>();
  for (const scored of scoredFor(situation.scored, subject)) {
    const { suite } = scored;
    if (suite.kind !== "regression") continue;
    for (const [at, test] of suite.cases.entries()) {
      const sides = sidesToRetest(situation, scored, at);
      // A baseline that earlier tries have pooled is topped up only once the candidate overtakes it.
      const leader = sides.includes("candidate") ? subject.candidate : subject.baseline;
      const attempts = nextLook(resultsAt(leader, suite, test).length, subject.target.maxAttempts);
      if (sides.includes(side)) wanted.set(test, attempts);
    }
  }
  return (_suite, test) => wanted.get(test) ?? 0;
};

export function isAffordable(situation: Situation, due: readonly Due[]): boolean {
  const { harness, spent } = situation;
  const { auditors, max_cost = Infinity } = harness.settings;
  const calls = priceOfRound(situation, due);
  if (calls === 0) return true;
  const aboutTheDiff = auditors.length + judgedGates(harness).length;
  const cost = spent.calls === 0 ? 0 : (spent.cost / spent.calls) * calls * COST_ALLOWANCE;
  const hasCalls = aboutTheDiff + spent.calls + calls <= callLimit(harness.settings);
  return hasCalls && spent.cost + cost <= max_cost;
}

export function dueFor(
  subjects: readonly SubjectResults[],
  wanted: (subject: SubjectResults, side: SideName) => Wanted | number,
): Due[] {
  return subjects.flatMap((subject, at) =>
    SIDES.flatMap((side) => {
      const results = subject[side];
      // Two sides that are one sample are run once, as the candidate.
      if (results === null || (side === "baseline" && results === subject.candidate)) return [];
      const ranges = missingTrials(subject.target.suites, results, wanted(subject, side));
      return ranges.length === 0 ? [] : [{ at, side, ranges }];
    }),
  );
}

/** Paid calls. The three differ where cases are measured until the verdict is sure. */
export interface Price {
  least: number;
  likely: number;
  most: number;
}

/** Cases times attempts for each squared standard error, where cases pass about 85% of the time. */
const USUAL_TRIALS = 10;

/** The cost before it starts. `opinions` are the calls about the diff and the stored baselines, which are made however many rounds there are. */
export function priceRange(situation: Situation, firstRound: number, opinions: number): Price {
  const { subjects, harness } = situation;
  const least = firstRound + opinions;
  if (!subjects.some(({ target }) => isAdaptive(target)))
    return { least, likely: least, most: least };
  const priceWith = (
    forTests: number,
    forScores: (of: SubjectResults, suite: Suite) => number,
  ): number => {
    const due = dueFor(subjects, (of, side) => {
      if (!isAdaptive(of.target)) return certainAttempts(situation, of, side);
      const certain = withConfirmations(situation, of);
      const fresh = side === "baseline" ? countRetired(situation, of) : 0;
      return (suite, testCase) => {
        const attempts = isMustPass(suite, testCase) ? forTests : forScores(of, suite);
        return Math.max(certain(suite, testCase), fresh + attempts);
      };
    });
    const calls = priceOfRound(situation, due) + opinions;
    return Math.max(least, Math.min(calls, callLimit(harness.settings)));
  };
  const likely = priceWith(0, (of, { cases }) => {
    const trials = USUAL_TRIALS * zFor(levelFor(situation, of)) ** 2;
    return Math.min(of.target.maxAttempts, Math.ceil(trials / cases.length));
  });
  return { least, likely, most: priceWith(CONFIRMING_ATTEMPTS, (of) => of.target.maxAttempts) };
}
