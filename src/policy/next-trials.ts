// How much to measure. It is part of the rules, so that a replay stops where the evaluation did.

import { isAdaptive } from "../domain/harness.js";
import { DEFAULT_MAX_CALLS } from "../domain/settings.js";
import type { Case, Suite } from "../domain/suite.js";
import {
  countPaidCalls,
  missingTrials,
  SIDES,
  type SideName,
  type SubjectResults,
} from "../domain/trial.js";
import { levelFor, missesClearly, openQuestions } from "./certainty.js";
import { CONFIRMING_ATTEMPTS, confirmationsFor } from "./retries/guard.js";
import { zFor } from "./scoring/confidence.js";
import { type Scored, statusOfAll } from "./scoring/score.js";
import type { Due } from "./situation.js";
import { guardOf, type Situation } from "./situation.js";
import { scoreSubjects, sidesToRetest } from "./test-status.js";

/** The attempts that a case should have. */
type Wanted = (suite: Suite, testCase: Case) => number;

/** Calls vary in cost, so a round is started only if it would fit with this much to spare. */
const COST_ALLOWANCE = 1.25;

/** The next round of trials. Empty when it is time to decide. */
export function nextTrials(situation: Situation): Due[] {
  const { subjects } = situation;
  const first = dueFor(
    subjects,
    ({ target }) =>
      () =>
        target.attempts,
  );
  // A person decides a revert. Only a test that today's base passes could reject it.
  if (situation.reverts !== undefined) return first.filter(({ at }) => subjects[at]?.baseline);
  const fixed = dueFor(subjects, (subject, side) =>
    isAdaptive(subject.target) || side === "baseline"
      ? () => subject.target.attempts
      : withConfirmations(situation, subject),
  );
  if (first.length > 0) return fixed;
  if (fixed.length === 0 && !subjects.some(({ target }) => isAdaptive(target))) return [];

  // Results that reject the change get no new sample.
  const scored = scoreSubjects(situation);
  if (scored.some(rejects)) return [];
  if (fixed.length > 0) return fixed;
  const more = dueFor(subjects, (subject, side) =>
    isAdaptive(subject.target) ? moreAttempts(situation, scored, subject, side) : () => 0,
  );
  return isAffordable(situation, more) ? more : [];
}

/** The paid calls that a round takes. */
export function priceOfRound({ harness, subjects }: Situation, due: readonly Due[]): number {
  return due.reduce(
    (sum, { at, ranges }) =>
      sum + countPaidCalls(harness, (subjects[at] as SubjectResults).target, ranges),
    0,
  );
}

function rejects(scored: Scored): boolean {
  const isNoisyScore = isAdaptive(scored.of.target) && scored.suite.kind === "benchmark";
  return isNoisyScore ? missesClearly(scored) : statusOfAll([scored]) === "FAIL";
}

export function withConfirmations(situation: Situation, subject: SubjectResults): Wanted {
  const needsMore = confirmationsFor(guardOf(situation), subject);
  const { attempts } = subject.target;
  return (suite, testCase) =>
    Math.max(attempts, needsMore(suite, testCase) ? CONFIRMING_ATTEMPTS : 0);
}

/** Only what is still in question is run further. */
function moreAttempts(
  situation: Situation,
  all: readonly Scored[],
  subject: SubjectResults,
  side: SideName,
): Wanted {
  const attemptsOf = (of: SideName, suite: Suite, { id }: Case): number =>
    subject[of]?.get(suite.id)?.get(id)?.length ?? 0;
  const after = (attempts: number): number =>
    Math.min(subject.target.maxAttempts, Math.ceil(attempts * 1.5));
  const wanted = new Map<Case, number>();
  for (const scored of all.filter(({ of }) => of === subject)) {
    const { suite } = scored;
    const questions = openQuestions(situation, scored);
    const isOpen = questions.some(({ needsBaseline }) => side === "candidate" || needsBaseline);
    for (const [at, testCase] of suite.cases.entries()) {
      const sides = suite.kind === "regression" ? sidesToRetest(situation, scored, at) : [];
      if (!isOpen && !sides.includes(side)) continue;
      // A baseline that earlier tries have pooled is topped up only once the candidate overtakes it.
      const leader = isOpen || sides.includes("candidate") ? "candidate" : "baseline";
      wanted.set(testCase, after(attemptsOf(leader, suite, testCase)));
    }
  }
  const confirming = withConfirmations(situation, subject);
  return (suite, testCase) => Math.max(wanted.get(testCase) ?? 0, confirming(suite, testCase));
}

function isAffordable(situation: Situation, due: readonly Due[]): boolean {
  const { settings, gates } = situation.harness;
  const { max_calls = DEFAULT_MAX_CALLS, max_cost = Infinity } = settings;
  const { spent } = situation;
  const calls = priceOfRound(situation, due);
  if (calls === 0) return true;
  const aboutTheDiff = settings.auditors.length + gates.filter(({ when }) => when.judge).length;
  const cost = spent.calls === 0 ? 0 : (spent.cost / spent.calls) * calls * COST_ALLOWANCE;
  return aboutTheDiff + spent.calls + calls <= max_calls && spent.cost + cost <= max_cost;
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

// What an evaluation may cost, said before it starts.

/** Paid calls. The three differ where cases are measured until the verdict is sure. */
export interface Price {
  least: number;
  likely: number;
  most: number;
}

/** Cases times attempts for each squared standard error, where cases pass about 85% of the time. */
const USUAL_TRIALS = 10;

/** `opinions` are the calls about the diff, which are made however many rounds there are. */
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
      if (!isAdaptive(of.target)) return side === "baseline" ? () => of.target.attempts : certain;
      return (suite, testCase) => Math.max(certain(suite, testCase), attempts(of, suite, testCase));
    });
    return Math.max(
      least,
      Math.min(
        priceOfRound(situation, due) + opinions,
        harness.settings.max_calls ?? DEFAULT_MAX_CALLS,
      ),
    );
  };
  return {
    least,
    likely: priceWith((of, { kind, cases }, { mustPass }) => {
      if (kind === "regression") return mustPass ? 0 : Math.min(of.target.maxAttempts, 4);
      const trials = USUAL_TRIALS * zFor(levelFor(situation, of)) ** 2;
      return Math.min(of.target.maxAttempts, Math.ceil(trials / cases.length));
    }),
    most: priceWith(({ target }, { kind }, { mustPass }) =>
      kind === "regression" && mustPass ? CONFIRMING_ATTEMPTS : target.maxAttempts,
    ),
  };
}
