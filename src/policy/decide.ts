// The verdict: today's rules as a list of steps, and `decide`, which takes them.
import type { SubjectRecord } from "../domain/entry.js";
import {
  builtInTerms,
  EVIDENCE_GATE,
  type GateEvidence,
  type GateTerms,
  NO_SANDBOX_GATE,
  termsOf,
} from "../domain/gate.js";
import { type Harness, isAdaptive } from "../domain/harness.js";
import { NOTHING_SPENT, type SubjectResults } from "../domain/trial.js";
import { digestOf } from "../platform/digest.js";
import { shellWord } from "../platform/escape.js";
import { figureBeside, plural } from "../platform/words.js";
import { isFrozen } from "../subjects/placed.js";
import { type Firing, type Ruling, summarise } from "./assessment.js";
import {
  findUnimproved,
  improvementFirst,
  incomparable,
  isShownBetter,
  NO_IMPROVEMENT,
  notShownBetter,
  otherMerits,
} from "./better.js";
import { decisiveQuestions, missesClearly, sureLevel, watchedSuites } from "./certainty.js";
import * as doubts from "./doubts.js";
import { allowedMovement, losesTooMuch, usageBySide } from "./gates/conditions/results.js";
import { testGate } from "./gates/conditions.js";
import { countDeciding } from "./improvement.js";
import { forCasesThatFlip, forOptionalTests, withConfirmations } from "./next-trials.js";
import { findRecovered, missedBy, recoveryNotes } from "./recovery.js";
import { NO_HISTORY, retryDoubts } from "./retries/guard.js";
import { requiresApproval } from "./reviews/review.js";
import { countPasses } from "./scoring/confidence.js";
import type { Score } from "./scoring/outcome.js";
import {
  keyOf,
  type Metric,
  metricStatus,
  metricsWith,
  nameTests,
  type Scored,
  scoredFor,
  statusOfAll,
  testsWith,
} from "./scoring/score.js";
import {
  type DecidingRules,
  type Facts,
  NO_FACTS,
  type Remembered,
  type ScoredSituation,
  type Situation,
} from "./situation.js";
import { statusByMisses, withScores } from "./test-status.js";

const MOST_EVIDENCE = 100;
const MOST_NOTES = 10;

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
  doubts: [
    doubts.reverted,
    doubts.unvouchedFiles,
    doubts.unknowns,
    doubts.unexcused,
    doubts.unsureTests,
    doubts.unsureScores,
    doubts.shownLosses,
    doubts.overfitting,
    doubts.growth,
    incomparable,
    doubts.withoutAPass,
    doubts.unexercised,
    doubts.hiddenByFailingTests,
    doubts.hiddenByMissingTests,
    doubts.unreadVotes,
    doubts.ungatedObjections,
    doubts.vetoes,
  ],
  acceptReason({ facts, scored }) {
    if (facts.files.length > 0 && facts.files.every(({ zone }) => zone === "ignored"))
      return "Nothing governed changed";
    const isUnder = scored.some(({ suite, candidate }) => missedBy(suite, candidate).length > 0);
    return isUnder ? "Shown better, and still recovering" : "All checks passed";
  },
  isHeldOnNoise: (situation) => isHeldOnNoise(situation) || doubts.losesByMeasure(situation),
  remember,
};

/** For results that belong to no proposal, as when a harness is examined. */
export function plainSituation(harness: Harness, subjects: readonly SubjectResults[]): Situation {
  const nothing = { facts: NO_FACTS, history: NO_HISTORY, spent: NOTHING_SPENT };
  return { rules: DECIDING, harness, subjects, ...nothing };
}

/** The verdict: a pure function of the rules, the harness, the results and what the archive holds. */
export function decide(unscored: Situation): Ruling {
  const situation = withScores(unscored);
  const { rules, facts, subjects, scored } = situation;
  const isRevert = situation.reverts !== undefined;
  const problems = rules.rejections.map(({ findProblems }) => findProblems(situation));
  const rejection = rules.rejections[problems.findIndex((found) => found.length > 0)];
  const retried = isRevert ? [] : retryDoubts(situation);
  // A change that is no better is not measured far enough for a gate to say anything true.
  const isCutShort = facts.files.some(isFrozen) || findUnimproved(situation).length > 0;
  const fired = isCutShort ? [] : fireGates(situation, retried);
  const passed: Pick<Ruling, "verdict" | "reason"> =
    fired.length === 0
      ? { verdict: "ACCEPT", reason: rules.acceptReason(situation) }
      : { verdict: "PENDING_HUMAN_REVIEW", reason: requiresApproval(fired) };
  return {
    ...(rejection ? { verdict: "REJECT", reason: rejection.reason } : passed),
    problems: problems.flat(),
    notes: [
      ...notesOn(facts),
      ...(facts.new_secrets ?? []).map(
        (each) =>
          `${each.subject} gains a credential that ${each.case} forbids. Only those that it had are tolerated.`,
      ),
      ...scored.flatMap(mustPassNotes),
      ...otherMerits(situation),
      ...recoveryNotes(situation),
    ],
    ...summarise(situation),
    firings: fired.map(({ id, trigger, evidence }) => ({ id, trigger, evidence })),
    usage_by_side: usageBySide(subjects),
    ...(ranUnconfined(situation) && { sandbox: false }),
    gates: fired.map(termsOf),
    mayBeChance: retried.length > 0 || (!isRevert && rules.isHeldOnNoise(situation)),
    subjects: subjects.map((subject) => rules.remember(situation, subject)),
  };
}

function ranUnconfined({ harness, facts, subjects }: Situation): boolean {
  return (
    harness.settings.sandbox === false ||
    facts.no_sandbox?.unrun.length === 0 ||
    subjects.some(({ target }) => target.traits.sandbox === "off")
  );
}

export function frozenFiles({ facts }: Situation): string[] {
  if (facts.expansion !== null) return [];
  return facts.files
    .filter(isFrozen)
    .map(({ path, zone }) =>
      zone === "harness" ? `${path} is part of the frozen harness` : `${path} is protected`,
    );
}

/** A revert may fail what today's base fails too. A file that the base lacks has no such excuse. */
export function failedTests({ scored, reverts }: ScoredSituation): string[] {
  return scored.flatMap(({ suite, of, baseline, tests }) => {
    const isExcused = (at: number): boolean =>
      reverts !== undefined && baseline !== null && !baseline.cases[at]?.pass;
    const failed = suite.cases.filter((_test, at) => tests[at] === "FAIL" && !isExcused(at));
    if (failed.length === 0) return [];
    return `${of.subject} fails ${plural(failed.length, "test")} of ${suite.id}${nameTests(suite, failed)}`;
  });
}

export function missedMinimums(situation: ScoredSituation): string[] {
  const { scored: all, reverts } = situation;
  // Measuring ends as soon as a change is no better. A miss that was clear would have ended it sooner.
  if (findUnimproved(situation).length > 0) return [];
  return all.flatMap((scored) => {
    const { suite, baseline, candidate, of } = scored;
    // A revert takes no more attempts, so a noisy miss must be clear as it stands.
    const rejectsRevert = (metric: string): boolean =>
      (baseline === null || metricStatus({ ...scored, candidate: baseline }, metric) === "PASS") &&
      (!isAdaptive(of.target) || missesClearly(scored));
    return metricsWith(scored, "FAIL")
      .filter((metric) => reverts === undefined || rejectsRevert(metric))
      .map((metric) => {
        const minimum = suite.minimums.get(metric) ?? null;
        const value = figureBeside(candidate.metrics.get(metric)?.value ?? null, minimum);
        return `${of.subject} scores ${value} on ${metric} of ${suite.id}, below the minimum of ${minimum}`;
      });
  });
}

function fireGates(situation: ScoredSituation, retried: GateEvidence[]): (GateTerms & Firing)[] {
  const { rules, facts, harness } = situation;
  // The other gates wait for the evaluation that has scores.
  if (facts.no_sandbox?.unrun.length) {
    const trigger = "It brings code, and there is no sandbox to run that in";
    const text = "an approval lets it run with the evaluator's own rights";
    const evidence = facts.no_sandbox.unrun.map((path) => ({ text, path }));
    return [{ ...builtInTerms(NO_SANDBOX_GATE, harness.settings), trigger, evidence }];
  }
  const quorums = facts.needs_amendment_quorum ? harness.gates.map((gate) => gate.approvers) : [];
  const gates = [
    ...harness.gates.map((gate) => ({ ...gate, evidence: testGate(gate, situation) })),
    {
      ...builtInTerms(EVIDENCE_GATE, harness.settings),
      approvers: Math.max(EVIDENCE_GATE.approvers, ...quorums),
      trigger: "The harness cannot vouch for this change",
      evidence: [...rules.doubts.flatMap((find) => find(situation)), ...retried],
    },
  ];
  return gates.flatMap(({ evidence, ...gate }) =>
    evidence.length === 0 ? [] : { ...gate, evidence: shortened(evidence) },
  );
}

function shortened(evidence: GateEvidence[]): GateEvidence[] {
  const [shown, rest] = [evidence.slice(0, MOST_EVIDENCE), evidence.slice(MOST_EVIDENCE)];
  if (rest.length === 0) return shown;
  return [...shown, { text: `and ${rest.length} more`, digest: digestOf(rest) }];
}

/** A noisy try that its scores send to a person has failed, or rewording it would be free. */
export function isHeldOnNoise(situation: ScoredSituation): boolean {
  const isNoisy = ({ of }: Scored): boolean => isAdaptive(of.target);
  const watched = situation.rules.watched(situation).filter(isNoisy);
  return (
    statusOfAll(situation.scored.filter(isNoisy)) !== "PASS" ||
    watched.some((scored) => losesTooMuch(situation, scored)) ||
    doubts.unsureScores(situation).length > 0
  );
}

/** A must-pass test that the base fails too is flaky, and would reject honest changes as well. */
function mustPassNotes({ of, suite, baseline, tests }: Scored): string[] {
  if (!isAdaptive(of.target) || baseline === null) return [];
  const failed = suite.cases.flatMap(({ id, mustPass }, at) =>
    mustPass && tests[at] === "FAIL" ? [{ id, ...countPasses(baseline.cases[at]?.attempts) }] : [],
  );
  if (suite.holdout) {
    const note = `The base also fails a test of the holdout suite ${suite.id}. An approver can see which, and make it optional with \`frostgate expand --relax\`.`;
    return failed.some(({ passes, attempts }) => passes < attempts) ? [note] : [];
  }
  return failed.slice(0, MOST_NOTES).map(({ id, passes, attempts }) => {
    const advice = ` If it is flaky, make it optional with \`frostgate expand --relax ${shellWord(id)}\`.`;
    return `The base passes ${id} in ${passes} of ${plural(attempts, "attempt")}.${passes < attempts ? advice : ""}`;
  });
}

function notesOn({ expansion, files, no_sandbox }: Facts): string[] {
  if (no_sandbox?.unrun.length)
    return [`Nothing was run. Approve it, or evaluate where there is a sandbox. ${no_sandbox.why}`];
  if (expansion !== null)
    return [`The change is exactly the approved expansion ${expansion}, so nothing was run.`];
  return files.every(({ zone }) => zone === "ignored")
    ? ["Every changed file is under `ignore`, so nothing was run."]
    : [];
}

export function remember(
  situation: ScoredSituation,
  subject: SubjectResults,
  sure: typeof sureLevel = sureLevel,
): Remembered {
  const all = scoredFor(situation.scored, subject);
  const share = allowedMovement(situation) ?? 0;
  const watched = subject.scope ? [] : scoredFor(situation.rules.watched(situation), subject);
  const levels = (levelOf: (metric: Metric) => Score): SubjectRecord["scores"] => {
    const found: SubjectRecord["scores"] = {};
    for (const { suite, baseline, candidate } of watched) {
      for (const [name, now] of candidate.metrics) {
        const before = baseline?.metrics.get(name);
        found[keyOf(suite, name)] = {
          baseline: before ? levelOf(before) : null,
          candidate: levelOf(now),
        };
      }
    }
    return found;
  };
  const isNoisy = all.some(({ of }) => isAdaptive(of.target));
  const size = situation.facts.sizes?.[subject.subject];
  const recovered = findRecovered(situation, subject);
  const measured = {
    scores: levels(({ value }) => value),
    ...(isNoisy && { sure: levels((metric) => sure(metric, share)) }),
    ...(size && { size }),
    ...(recovered && { recovered }),
  };
  const unimproved = findUnimproved(situation);
  if (unimproved.length > 0) {
    const isOwn = unimproved.some(({ of }) => of === subject);
    return { ...measured, missed: [], failed: [], unimproved: isOwn ? countDeciding(subject) : 0 };
  }
  return {
    ...measured,
    ...(isShownBetter(situation, subject) && { improved: true }),
    missed: all.flatMap((each) => metricsWith(each, "FAIL").map((name) => keyOf(each.suite, name))),
    failed: all.flatMap((each) => {
      const tests = [...testsWith(each, "FAIL"), ...(isNoisy ? testsWith(each, "UNSURE") : [])];
      return tests.map(({ id }) => keyOf(each.suite, id));
    }),
  };
}
