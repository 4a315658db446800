// Rules 2. Each step is named, so that one which is added to today's rules does not appear here.
// Before a step changes, it is copied into this folder as it is.

import type { Harness } from "../../domain/harness.js";
import { isUnderCurrentLock, openReview } from "../../ledger/fold-review.js";
import { readTrial, runKind } from "../../measure/checks/grade.js";
import {
  type FindVerdict,
  finalObject,
  prejudge,
  readJudgement,
  wordyObject,
} from "../../measure/checks/judgement.js";
import { canonicalJson } from "../../platform/digest.js";
import { openQuestions } from "../../policy/certainty.js";
import * as verdict from "../../policy/decide.js";
import * as doubts from "../../policy/doubts.js";
import * as refusals from "../../policy/expansion/assess.js";
import type { Version } from "../../policy/expansion/describe.js";
import * as trials from "../../policy/next-trials.js";
import * as record from "../../policy/retries/record.js";
import type { Metric } from "../../policy/scoring/score.js";
import { oncePerScoring, type ScoredSituation } from "../../policy/situation.js";
import { testStatus } from "../../policy/test-status.js";
import type { PlacedChange } from "../../subjects/placed.js";
import type { Rules } from "../rules.js";

export const RULES_2: Rules = {
  readHarness,
  readTries: (history) => history,
  grading: {
    readTrial,
    runKind,
    prejudge,
    readJudgement: (question, reply) => readJudgement(question, reply, consistentObject),
  },
  deciding: {
    nextTrials: (situation) =>
      trials
        .nextTrials(situation)
        .filter(({ at }) => situation.reverts === undefined || situation.subjects[at]?.baseline),
    demands: [trials.forOpenMetrics, trials.forOptionalTests, trials.withConfirmations],
    testStatus,
    watched: oncePerScoring(({ scored }) =>
      scored.filter(({ suite }) => suite.kind === "benchmark"),
    ),
    openQuestions,
    rejections: [
      { reason: "Proposal modifies the frozen harness", findProblems: verdict.frozenFiles },
      { reason: "Regression test failed", findProblems: exceptRestored(verdict.failedTests) },
      {
        reason: "Benchmark below minimum threshold",
        findProblems: exceptRestored(verdict.missedMinimums),
      },
    ],
    doubts: [
      doubts.reverted,
      doubts.unvouchedFiles,
      doubts.unknowns,
      doubts.unexcused,
      doubts.unsureTests,
      doubts.unsureScores,
      doubts.withoutAPass,
      doubts.unreadVotes,
      doubts.vetoes,
    ],
    acceptReason: () => "All checks passed",
    isHeldOnNoise: verdict.isHeldOnNoise,
    remember: (situation, subject) => verdict.remember(situation, subject, sureLevel),
  },
  expanding: {
    refusals: [
      refusals.loweredSuites,
      refusals.loweredSuccessors,
      loweredGates,
      refusals.unbindings,
      refusals.disclosures,
      refusals.lostQuorums,
    ],
    needsQuorum: (differences) => differences.some(({ loosens }) => loosens),
  },
  folding: {
    openReview,
    counts: isUnderCurrentLock,
    afterEvaluation: record.afterEvaluation,
    afterFailedTry: record.afterFailedTry,
    afterAcceptance: record.afterAcceptance,
    afterLanding: record.afterLanding,
  },
  history: {
    needsAccept,
    isShown: () => true,
    comparesTries: false,
    spendsApprovals: true,
    excusesLaterFiles: true,
  },
};

/** Unless the harness said otherwise, a case got one attempt, `auto` at most 32, and calls had no limit. No model was asked about risk. */
function readHarness(harness: Harness): Harness {
  const { settings } = harness;
  const targets = harness.targets.map((target, at) => {
    const attempts = settings.targets[at]?.attempts ?? settings.attempts;
    if (attempts === undefined) return { ...target, attempts: 1, maxAttempts: 1 };
    return attempts === "auto"
      ? { ...target, maxAttempts: Math.min(32, target.maxAttempts) }
      : target;
  });
  const { attempts = 1, max_calls = Infinity } = settings;
  const filled = { ...settings, attempts, max_calls };
  return { ...harness, targets, riskModel: undefined, settings: filled };
}

type FindProblems = (situation: ScoredSituation) => string[];

/** What a revert brought back, and the base lacked, was not run and could not reject it. */
function exceptRestored(find: FindProblems): FindProblems {
  return (situation) => {
    const { reverts, scored } = situation;
    if (reverts === undefined) return find(situation);
    return find({ ...situation, scored: scored.filter(({ baseline }) => baseline !== null) });
  };
}

/** Agent files that rules 2 did not know by name, outside the folders of the tools that they knew. */
const LATER_NAMES =
  /^(?:[^./][^/]*\/)*(?:\.(?:windsurfrules|clinerules(?:\/.*)?|roorules|goosehints|env)|qwen\.md|(?:mcp|plugin|opencode)\.jsonc?)$/i;

function needsAccept({ path, zone, why, isInferred }: PlacedChange): boolean {
  if (isInferred || (LATER_NAMES.test(path) && why?.startsWith("an agent loads it as")))
    return false;
  return zone === "governed" || why !== undefined;
}

/** Standard errors alone bounded a level, however few the trials. */
function sureLevel({ value, errors }: Metric, share: number): number | null {
  if (value === null) return null;
  const least = Math.max(0, value - 2.5 * errors.value);
  return Number(Math.min(value, least / (1 - share / 2)).toFixed(4));
}

/** No request could give a gate more time or other conditions. */
function loweredGates({ harness: current }: Version, { harness: next }: Version): string[] {
  return current.gates.flatMap((older) => {
    const newer = next.gates.find(({ id }) => id === older.id);
    if (newer === undefined) return [`it removes the gate ${older.id}`];
    const ways = [
      newer.approvers < older.approvers &&
        `its approvers fall from ${older.approvers} to ${newer.approvers}`,
      newer.timeout_ms > older.timeout_ms && "its time-out grows",
      canonicalJson(newer.when) !== canonicalJson(older.when) && "it fires on other conditions",
      older.manual && !newer.manual && "a time-out no longer calls for manual review",
    ];
    return ways.flatMap((way) => (way ? [`it weakens the gate ${older.id}: ${way}`] : []));
  });
}

/** A key whose value could be a second verdict. */
const RESULT_KEY =
  /^(?:is_?|final_?)?(?:pass(?:e[sd])?|correct|result|answer|decision|grade|verdict|score)$/i;

/** The judge's object, unless another of its keys or the closing line says the opposite. */
const consistentObject: FindVerdict = (reply, kind, quoted) => {
  const key = kind === "statement" ? "verdict" : "score";
  const found = wordyObject(reply, key, quoted);
  // A dimension may also be answered with "cannot_tell".
  if (found === undefined)
    return key === "score" ? finalObject(reply, ["verdict"], quoted) : undefined;
  const { object, closing } = found;
  const others = [
    ...Object.entries(object).flatMap(([name, value]) => (RESULT_KEY.test(name) ? [value] : [])),
    ...(closing.match(/\b(?:yes|no|true|false|pass|fail)(?=\W*(?:$|[.,!]))/gi) ?? []),
  ].map(leaningOf);
  if (others.includes("yes") && others.includes("no")) return undefined;
  return { reason: object.reason, [key]: object[key] };
};

function leaningOf(value: unknown): "yes" | "no" | undefined {
  if (typeof value === "number") return value >= 0.5 ? "yes" : "no";
  if (/^(?:yes|true|pass(?:ed)?)$/i.test(String(value))) return "yes";
  return /^(?:no|false|fail(?:ed)?)$/i.test(String(value)) ? "no" : undefined;
}
