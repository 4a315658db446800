// Today's rules, as the steps that `decide` and the measuring loop take.

import type { Harness } from "../domain/harness.js";
import { NOTHING_SPENT, type SubjectResults } from "../domain/trial.js";
import { improvementFirst, incomparable, NO_IMPROVEMENT, notShownBetter } from "./better.js";
import { decisiveQuestions, watchedSuites } from "./certainty.js";
import { failedTests, frozenFiles, isHeldOnNoise, missedMinimums, remember } from "./decide.js";
import { growth, losesByMeasure, overfitting, shownLosses } from "./decline.js";
import {
  reverted,
  unexcused,
  unexercised,
  ungatedObjections,
  unknowns,
  unreadVotes,
  unsureScores,
  unsureTests,
  unvouchedFiles,
  vetoes,
  withoutAPass,
} from "./doubts.js";
import { hiddenByFailingTests, hiddenByMissingTests } from "./failing-tests.js";
import { testGate } from "./gates/conditions.js";
import { forCasesThatFlip, forOptionalTests, withConfirmations } from "./next-trials.js";
import { missedBy } from "./recovery.js";
import { NO_HISTORY, retryDoubts } from "./retries/guard.js";
import { type DecidingRules, NO_FACTS, type Situation } from "./situation.js";
import { statusByMisses } from "./test-status.js";

export const MODIFIES_HARNESS = "Proposal modifies the frozen harness";

export const DECIDING: DecidingRules = {
  nextTrials: improvementFirst,
  demands: [forCasesThatFlip, forOptionalTests, withConfirmations],
  testStatus: statusByMisses,
  watched: watchedSuites,
  openQuestions: decisiveQuestions,
  rejections: [
    { reason: MODIFIES_HARNESS, findProblems: frozenFiles },
    { reason: "A governed file is broken", findProblems: ({ facts }) => facts.broken ?? [] },
    { reason: "Regression test failed", findProblems: failedTests },
    { reason: "Benchmark below minimum threshold", findProblems: missedMinimums },
    { reason: NO_IMPROVEMENT, findProblems: notShownBetter },
  ],
  testGate,
  doubts: [
    reverted,
    unvouchedFiles,
    unknowns,
    unexcused,
    unsureTests,
    unsureScores,
    shownLosses,
    overfitting,
    growth,
    incomparable,
    withoutAPass,
    unexercised,
    hiddenByFailingTests,
    hiddenByMissingTests,
    unreadVotes,
    ungatedObjections,
    vetoes,
  ],
  retryDoubts,
  acceptReason({ facts, scored }) {
    if (facts.files.length > 0 && facts.files.every(({ zone }) => zone === "ignored"))
      return "Nothing governed changed";
    const isUnder = scored.some(({ suite, candidate }) => missedBy(suite, candidate).length > 0);
    return isUnder ? "Shown better, and still recovering" : "All checks passed";
  },
  isHeldOnNoise: (situation) => isHeldOnNoise(situation) || losesByMeasure(situation),
  remember,
};

/** For results that belong to no proposal, as when a harness is examined. */
export function plainSituation(harness: Harness, subjects: readonly SubjectResults[]): Situation {
  return {
    rules: DECIDING,
    harness,
    facts: NO_FACTS,
    history: NO_HISTORY,
    subjects,
    spent: NOTHING_SPENT,
  };
}
