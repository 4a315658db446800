// Today's rules, as the steps that `decide` and the measuring loop take.

import type { Harness } from "../domain/harness.js";
import { NOTHING_SPENT, type SubjectResults } from "../domain/trial.js";
import { failedTests, frozenFiles, isHeldOnNoise, missedMinimums, remember } from "./decide.js";
import {
  reverted,
  unexcused,
  unknowns,
  unreadVotes,
  unsureScores,
  unsureTests,
  unvouchedFiles,
  vetoes,
  withoutAPass,
} from "./doubts.js";
import { testGate } from "./gates/conditions.js";
import { forOpenMetrics, forOptionalTests, nextTrials, withConfirmations } from "./next-trials.js";
import { NO_HISTORY, retryDoubts } from "./retries/guard.js";
import { type DecidingRules, NO_FACTS, type Situation } from "./situation.js";
import { testStatus } from "./test-status.js";

export const MODIFIES_HARNESS = "Proposal modifies the frozen harness";

export const DECIDING: DecidingRules = {
  nextTrials,
  demands: [forOpenMetrics, forOptionalTests, withConfirmations],
  testStatus,
  rejections: [
    { reason: MODIFIES_HARNESS, findProblems: frozenFiles },
    { reason: "Regression test failed", findProblems: failedTests },
    { reason: "Benchmark below minimum threshold", findProblems: missedMinimums },
  ],
  testGate,
  doubts: [
    reverted,
    unvouchedFiles,
    unknowns,
    unexcused,
    unsureTests,
    unsureScores,
    withoutAPass,
    unreadVotes,
    vetoes,
  ],
  retryDoubts,
  acceptReason: () => "All checks passed",
  isHeldOnNoise,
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
