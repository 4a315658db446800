// How much to measure, and what that may cost. It is part of the rules, so that a replay stops where
// the evaluation did.
import { isAdaptive, judgedGates } from "../domain/harness.js";
import { callLimit } from "../domain/settings.js";
import type { Case, Suite } from "../domain/suite.js";
import {
  countPaidCalls,
  missingTrials,
  SIDES,
  type SideName,
  type SubjectResults,
} from "../domain/trial.js";
import { levelFor, missesClearly } from "./certainty.js";
import { pairCases } from "./improvement.js";
import { CONFIRMING_ATTEMPTS, confirmationsFor, countRetired } from "./retries/guard.js";
import { zFor } from "./scoring/confidence.js";
import { type Scored, scoredFor, statusOfAll } from "./scoring/score.js";
import { deepest, nextLook, settledCases } from "./scoring/sequential.js";
import {
  type Due,
  guardOf,
  type ScoredSituation,
  type Situation,
  type Wanted,
} from "./situation.js";
import { scoreSubjects, sidesToRetest } from "./test-status.js";

/** Calls vary in cost, so a round is started only if it would fit with this much to spare. */
const COST_ALLOWANCE = 1.25;

/** The next round of trials. Empty when it is time to decide. */
export function nextTrials(situation: Situation): Due[] {
  const { subjects } = situation;
  const first = dueFor(subjects, leastAttempts);
  // A person decides a revert. Only a test that today's base passes could reject it.
  if (situation.reverts !== undefined) return first.filter(({ at }) => subjects[at]?.baseline);
  const fixed = dueFor(subjects, (subject, side) =>
    isAdaptive(subject.target) || side === "baseline"
      ? leastAttempts(subject)
      : withConfirmations(situation, subject),
  );
  if (first.length > 0) return fixed;
  if (fixed.length === 0 && !subjects.some(({ target }) => isAdaptive(target))) return [];

  // Results that reject the change get no new sample.
  const scored = scoreSubjects(situation);
  if (scored.some(rejects)) return [];
  if (fixed.length > 0) return fixed;
  const more = dueFor(subjects, (subject, side) => {
    if (!isAdaptive(subject.target)) return () => 0;
    const demands = situation.rules.demands.map((demand) =>
      demand({ ...situation, scored }, subject, side),
    );
    return (suite, testCase) => Math.max(...demands.map((wanted) => wanted(suite, testCase)));
  });
  return isAffordable(situation, more) ? more : [];
}

/** The paid calls that a round takes. */
function priceOfRound({ harness, subjects }: Situation, due: readonly Due[]): number {
  return due.reduce(
    (sum, { at, ranges }) =>
      sum + countPaidCalls(harness, (subjects[at] as SubjectResults).target, ranges),
    0,
  );
}

/** Whether more attempts could not save a change from these results. */
export function rejects(scored: Scored): boolean {
  const isNoisyScore = isAdaptive(scored.of.target) && scored.suite.kind === "benchmark";
  return isNoisyScore ? missesClearly(scored) : statusOfAll([scored]) === "FAIL";
}

function leastAttempts({ target }: SubjectResults): Wanted {
  return () => target.attempts;
}

export function withConfirmations(situation: Situation, subject: SubjectResults): Wanted {
  const needsMore = confirmationsFor(guardOf(situation), subject);
  const { attempts } = subject.target;
  return (suite, testCase) =>
    Math.max(attempts, needsMore(suite, testCase) ? CONFIRMING_ATTEMPTS : 0);
}

export function forOpenMetrics(
  situation: ScoredSituation,
  subject: SubjectResults,
  side: SideName,
): Wanted {
  const { rules } = situation;
  const isOpen = (scored: Scored): boolean =>
    rules
      .openQuestions(situation, scored)
      .some(({ about }) => side === "candidate" || about === "move");
  const open = scoredFor(rules.watched(situation), subject).filter(isOpen);
  const counted = new Map(
    open.flatMap(({ suite, candidate }) =>
      suite.cases.map((testCase, at) => [testCase, candidate.cases[at]?.attempts.length ?? 0]),
    ),
  );
  return (_suite, testCase) => nextLook(counted.get(testCase) ?? 0, subject.target.maxAttempts);
}

/** The same, but a settled case gets only half the attempts for as long as the others can have more. */
export function forCasesThatFlip(
  situation: ScoredSituation,
  subject: SubjectResults,
  side: SideName,
): Wanted {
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
}

export function forOptionalTests(
  situation: ScoredSituation,
  subject: SubjectResults,
  side: SideName,
): Wanted {
  const wanted = new Map<Case, number>();
  for (const scored of situation.scored) {
    const { of, suite } = scored;
    if (of !== subject || suite.kind !== "regression") continue;
    for (const [at, test] of suite.cases.entries()) {
      const sides = sidesToRetest(situation, scored, at);
      const leader = sides.includes("candidate") ? "candidate" : "baseline";
      if (sides.includes(side)) wanted.set(test, raised(subject, leader, suite, test));
    }
  }
  return (_suite, test) => wanted.get(test) ?? 0;
}

/**
 * Half as many attempts again as `leader` has. So a baseline that earlier tries have pooled is
 * topped up only once the candidate overtakes it.
 */
function raised(subject: SubjectResults, leader: SideName, suite: Suite, { id }: Case): number {
  const attempts = subject[leader]?.get(suite.id)?.get(id)?.length ?? 0;
  return nextLook(attempts, subject.target.maxAttempts);
}

export function isAffordable(situation: Situation, due: readonly Due[]): boolean {
  const { settings } = situation.harness;
  const { max_cost = Infinity } = settings;
  const { spent } = situation;
  const calls = priceOfRound(situation, due);
  if (calls === 0) return true;
  const aboutTheDiff = settings.auditors.length + judgedGates(situation.harness).length;
  const cost = spent.calls === 0 ? 0 : (spent.cost / spent.calls) * calls * COST_ALLOWANCE;
  return aboutTheDiff + spent.calls + calls <= callLimit(settings) && spent.cost + cost <= max_cost;
}

export function dueFor(
  subjects: readonly SubjectResults[],
  wanted: (subject: SubjectResults, side: SideName) => Wanted,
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
    attempts: (of: SubjectResults, suite: Suite, testCase: Case) => number,
  ): number => {
    const due = dueFor(subjects, (of, side) => {
      const certain = withConfirmations(situation, of);
      if (!isAdaptive(of.target)) return side === "baseline" ? leastAttempts(of) : certain;
      const fresh = side === "baseline" ? countRetired(guardOf(situation), of) : 0;
      return (suite, testCase) =>
        Math.max(certain(suite, testCase), fresh + attempts(of, suite, testCase));
    });
    return Math.max(
      least,
      Math.min(priceOfRound(situation, due) + opinions, callLimit(harness.settings)),
    );
  };
  return {
    least,
    likely: priceWith((of, { kind, cases }, { mustPass }) => {
      if (kind === "regression" && mustPass) return 0;
      const trials = USUAL_TRIALS * zFor(levelFor(situation, of)) ** 2;
      return Math.min(of.target.maxAttempts, Math.ceil(trials / cases.length));
    }),
    most: priceWith(({ target }, { kind }, { mustPass }) =>
      kind === "regression" && mustPass ? CONFIRMING_ATTEMPTS : target.maxAttempts,
    ),
  };
}
