import type { SubjectRecord } from "../domain/entry.js";
import { EVIDENCE_GATE, type GateEvidence, type GateTerms, termsOf } from "../domain/gate.js";
import { isAdaptive } from "../domain/harness.js";
import { shellWord } from "../platform/escape.js";
import { figureBeside, plural, someOf } from "../platform/words.js";
import { isFrozen } from "../subjects/placed.js";
import { missesClearly, sureLevel } from "./certainty.js";
import { findDoubts, unsureScores } from "./doubts.js";
import type { Assessment, Firing } from "./evaluation.js";
import { allowedMovement, movesOf } from "./gates/conditions/movement.js";
import { usageBySide } from "./gates/conditions/usage.js";
import { testGate } from "./gates/conditions.js";
import { luckDoubts } from "./retries/guard.js";
import {
  keyOf,
  type Metric,
  metricStatus,
  metricsWith,
  type Scored,
  statusOfAll,
  testsWith,
} from "./scoring/score.js";
import type { ScoredSituation } from "./situation.js";
import { type Facts, guardOf, type Situation } from "./situation.js";
import { countOf, summarise } from "./summarise.js";
import { scoreSubjects } from "./test-status.js";

export const REASONS = {
  frozen: "Proposal modifies the frozen harness",
  regression: "Regression test failed",
  minimum: "Benchmark below minimum threshold",
  passed: "All checks passed",
} as const;

const MOST_EVIDENCE = 100;
const MOST_NOTES = 10;

export interface Ruling {
  assessment: Assessment;
  gates: GateTerms[];
  /** Whether it is held because its scores could be luck, which makes it a failed try. */
  luck: boolean;
  /** What the archive remembers of each subject, in the order of the situation's. */
  subjects: Pick<SubjectRecord, "scores" | "sure" | "missed" | "failed">[];
}

/** The verdict: a pure function of the rules, the harness, the results and what the archive holds. */
export function decide(situation: Situation): Ruling {
  const { facts } = situation;
  const scored = scoreSubjects(situation);
  const isRevert = situation.reverts !== undefined;
  const frozen = facts.expansion === null ? facts.files.filter(isFrozen).map(frozenProblem) : [];
  const regressions = scored.flatMap((each) => regressionProblems(each, isRevert));
  const minimums = scored.flatMap((each) => minimumProblems(each, isRevert));
  const luck = isRevert ? [] : luckDoubts(guardOf(situation), scored);
  const fired = facts.files.some(isFrozen) ? [] : fireGates({ ...situation, scored }, luck);

  // The first rule that applies decides.
  const outcomes = [
    { applies: frozen.length > 0, verdict: "REJECT", reason: REASONS.frozen },
    { applies: regressions.length > 0, verdict: "REJECT", reason: REASONS.regression },
    { applies: minimums.length > 0, verdict: "REJECT", reason: REASONS.minimum },
    {
      applies: fired.length > 0,
      verdict: "PENDING_HUMAN_REVIEW",
      reason: `Requires approval: ${fired.map(({ terms }) => terms.id).join(", ")}`,
    },
  ] as const;
  const { verdict, reason } =
    outcomes.find(({ applies }) => applies) ??
    ({ verdict: "ACCEPT", reason: REASONS.passed } as const);

  const problems = [...frozen, ...regressions, ...minimums];
  const usage = usageBySide(situation.subjects);
  const firings = fired.map(({ firing }) => firing);
  return {
    assessment: {
      verdict,
      reason,
      problems,
      notes: [...notesOn(facts), ...scored.flatMap(mustPassNotes)],
      ...summarise(scored),
      firings,
      ...(usage && { usage_by_side: usage }),
      ...(situation.harness.settings.sandbox === false && { sandbox: false }),
    },
    gates: fired.map(({ terms }) => terms),
    luck: luck.length > 0 || (!isRevert && isHeldOnNoise({ ...situation, scored })),
    subjects: situation.subjects.map((subject) =>
      remember(
        scored.filter(({ of }) => of === subject),
        allowedMovement(situation),
      ),
    ),
  };
}

function fireGates(
  situation: ScoredSituation,
  luck: readonly GateEvidence[],
): { terms: GateTerms; firing: Firing }[] {
  const gates = [
    ...situation.harness.gates.map((gate) => ({ ...gate, evidence: testGate(gate, situation) })),
    {
      ...EVIDENCE_GATE,
      approvers: situation.facts.needs_amendment_quorum
        ? Math.max(1, ...situation.harness.gates.map(({ approvers }) => approvers))
        : EVIDENCE_GATE.approvers,
      trigger: "The harness cannot vouch for this change",
      evidence: [...findDoubts(situation), ...luck],
    },
  ];
  return gates
    .filter(({ evidence }) => evidence.length > 0)
    .map((gate) => {
      const rest = gate.evidence.length - MOST_EVIDENCE;
      const evidence = [
        ...gate.evidence.slice(0, MOST_EVIDENCE),
        ...(rest > 0 ? [{ text: `and ${rest} more` }] : []),
      ];
      return { terms: termsOf(gate), firing: { id: gate.id, trigger: gate.trigger, evidence } };
    });
}

/** A noisy try that its scores send to a person has failed, or rewording it would be free. */
function isHeldOnNoise(situation: ScoredSituation): boolean {
  const share = allowedMovement(situation);
  const hasLost = (scored: Scored): boolean =>
    share !== undefined &&
    scored.suite.kind === "benchmark" &&
    [...scored.candidate.metrics.keys()].some((metric) =>
      movesOf(situation, scored, metric, share).some(({ isLoss }) => isLoss),
    );
  const noisy = situation.scored.filter(({ of }) => isAdaptive(of.target));
  return (
    noisy.some((scored) => statusOfAll([scored]) !== "PASS" || hasLost(scored)) ||
    unsureScores(situation).length > 0
  );
}

/** A must-pass test that the base fails too is flaky, and would reject honest changes as well. */
function mustPassNotes({ of, suite, baseline, tests }: Scored): string[] {
  if (!isAdaptive(of.target) || baseline === null) return [];
  const failed = suite.cases.flatMap(({ id, mustPass }, at) =>
    mustPass && tests[at] === "FAIL" ? [{ id, ...countOf(baseline.cases[at]?.attempts) }] : [],
  );
  if (suite.holdout)
    return failed.some(({ passes, attempts }) => passes < attempts)
      ? [
          `The base also fails a test of the holdout suite ${suite.id}. An approver can see which, and make it optional with \`frostgate expand --relax\`.`,
        ]
      : [];
  return failed.slice(0, MOST_NOTES).map(({ id, passes, attempts }) => {
    const advice =
      passes < attempts
        ? ` If it is flaky, make it optional with \`frostgate expand --relax ${shellWord(id)}\`.`
        : "";
    return `The base passes ${id} in ${passes} of ${plural(attempts, "attempt")}.${advice}`;
  });
}

function frozenProblem({ path, zone }: Facts["files"][number]): string {
  return `${path} is ${zone === "harness" ? "part of the frozen harness" : "protected"}`;
}

/** A revert is held only to the tests and minimums that today's base passes. */
function regressionProblems(scored: Scored, isRevert: boolean): string[] {
  const { suite, of, baseline, tests } = scored;
  const ids = suite.cases
    .filter((_test, at) => tests[at] === "FAIL" && (!isRevert || baseline?.cases[at]?.pass))
    .map(({ id }) => id);
  if (ids.length === 0) return [];
  return [
    `${of.subject} fails ${plural(ids.length, "test")} of ${suite.id}${suite.holdout ? "" : `: ${someOf(ids)}`}`,
  ];
}

function minimumProblems(scored: Scored, isRevert: boolean): string[] {
  const { suite, baseline, candidate, of } = scored;
  // A revert takes no more attempts, so a noisy miss must be clear as it stands.
  const rejectsRevert = (metric: string): boolean =>
    baseline !== null &&
    metricStatus({ ...scored, candidate: baseline }, metric) === "PASS" &&
    (!isAdaptive(of.target) || missesClearly(scored));
  return metricsWith(scored, "FAIL")
    .filter((metric) => !isRevert || rejectsRevert(metric))
    .map((metric) => {
      const minimum = suite.minimums.get(metric) ?? null;
      const value = figureBeside(candidate.metrics.get(metric)?.value ?? null, minimum);
      return `${of.subject} scores ${value} on ${metric} of ${suite.id}, below the minimum of ${minimum}`;
    });
}

function notesOn({ expansion, files }: Facts): string[] {
  if (expansion !== null)
    return [`The change is exactly the approved expansion ${expansion}, so nothing was run.`];
  return files.every(({ zone }) => zone === "ignored")
    ? ["Every changed file is under `ignore`, so nothing was run."]
    : [];
}

function remember(all: readonly Scored[], share: number = 0): Ruling["subjects"][number] {
  const benchmarks = all.filter(
    ({ of, suite }) => suite.kind === "benchmark" && of.scope === undefined,
  );
  const levels = (levelOf: (metric: Metric) => number | null): SubjectRecord["scores"] =>
    Object.fromEntries(
      benchmarks.flatMap(({ suite, baseline, candidate }) =>
        [...candidate.metrics].map(([name, metric]) => {
          const before = baseline?.metrics.get(name);
          return [
            keyOf(suite, name),
            { baseline: before ? levelOf(before) : null, candidate: levelOf(metric) },
          ];
        }),
      ),
    );
  const isNoisy = all.some(({ of }) => isAdaptive(of.target));
  return {
    scores: levels(({ value }) => value),
    ...(isNoisy && { sure: levels((metric) => sureLevel(metric, share)) }),
    missed: all.flatMap((scored) =>
      metricsWith(scored, "FAIL").map((metric) => keyOf(scored.suite, metric)),
    ),
    failed: all.flatMap((scored) =>
      [...testsWith(scored, "FAIL"), ...(isNoisy ? testsWith(scored, "UNSURE") : [])].map(
        ({ id }) => keyOf(scored.suite, id),
      ),
    ),
  };
}
