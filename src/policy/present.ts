import type { FileDiff } from "../platform/git/diff.js";
import type {
  Assessment,
  BenchmarkResult,
  EvaluationResult,
  ExpansionSummary,
  RegressionResult,
  Usage,
} from "./evaluation.js";
import {
  isStale,
  missedDeadlines,
  type Review,
  type Standing,
  standingOf,
} from "./reviews/review.js";
import type { Facts } from "./situation.js";

/** The evidence file that says what an evaluation saw and why it decided as it did. */
export interface Report {
  format: 1;
  base: { ref: string; commit: string };
  /** The proposer's own words. They decide nothing. */
  rationale: string[];
  facts: Facts;
  assessment: Assessment;
  diff: FileDiff[];
  /** The changed files that may hold holdout cases. Only an approver is shown their diff. */
  secret_paths: string[];
  usage: Usage;
  expansion: Omit<ExpansionSummary, "steps"> | null;
}

export interface Viewpoint {
  now: number;
  /** The digest of the lock in force. */
  lock: string | undefined;
  /** Whether the reader may see holdout cases. */
  reveal?: boolean | undefined;
}

/** An archived evaluation as it stands now. Every door shows this one result. */
export function present(
  review: Review,
  report: Report,
  { now, lock, reveal = false }: Viewpoint,
): EvaluationResult {
  const standing = standingOf(review, now);
  const { assessment, facts } = report;
  const decisions = [review.decisions, review.unwitnessed].flatMap((list) =>
    list.map(({ statement: _statement, signature: _signature, ...decision }) => ({
      ...decision,
      counted: list === review.decisions,
    })),
  );
  const visible = <T extends BenchmarkResult | RegressionResult>(
    suites: Record<string, T>,
  ): Record<string, T> =>
    Object.fromEntries(
      Object.entries(suites).map(([id, suite]) => [
        id,
        suite.holdout && !reveal ? totalsOf(suite) : suite,
      ]),
    );
  const retired = report.expansion?.retired?.filter(({ holdout }) => reveal || !holdout);
  return {
    id: review.id,
    type: review.type,
    proposal_id: review.proposal_id,
    proposer: review.proposer,
    timestamp: review.time,
    harness_version: review.harness_version,
    verdict: standing.verdict,
    reason: standing.reason,
    problems: assessment.problems,
    notes: assessment.notes,
    base: report.base,
    subjects: [...new Set(review.subjects.map(({ subject }) => subject))],
    changes: facts.files,
    change_types: review.change_types,
    rationale: report.rationale,
    benchmarks: visible(assessment.benchmarks),
    regressions: visible(assessment.regressions),
    human_gates: {
      triggered: standing.gates.map(({ id }) => id),
      pending: standing.gates.filter(({ state }) => state === "open").map(({ id }) => id),
      details: standing.gates.map((gate) => ({
        trigger: "",
        evidence: [],
        ...assessment.firings.find(({ id }) => id === gate.id),
        ...gate,
      })),
    },
    improvement_delta: assessment.improvement_delta,
    ...(assessment.usage_by_side && { usage_by_side: assessment.usage_by_side }),
    deadline: standing.deadline,
    timed_out: standing.cause === "timed-out",
    timeouts: missedDeadlines(review, now),
    ...(review.reverts !== undefined && { reverts: review.reverts }),
    resubmissions: review.resubmissions,
    ...(assessment.sandbox === false && { sandbox: false }),
    manual_review_required: standing.manualReviewRequired,
    stale: isStale(review, lock),
    replaced_by: review.replaced_by,
    decisions,
    audits: facts.audits,
    applied: review.applied,
    usage: report.usage,
    expansion: report.expansion && {
      ...report.expansion,
      ...(retired && { retired }),
      steps: expansionSteps(review, standing),
    },
  };
}

function totalsOf<T extends BenchmarkResult | RegressionResult>(suite: T): T {
  return {
    ...suite,
    ...("details" in suite && { details: [] }),
    cases: [],
    comparison: {
      regressed: [],
      fixed: [],
      missing: [],
      added: [],
      stable: suite.comparison.stable,
    },
    stability: { ...suite.stability, unstable: [] },
  };
}

/** Conflicts are looked for at once, to spare the reviewer, and again when it is applied. */
function expansionSteps(review: Review, { verdict, cause }: Standing): ExpansionSummary["steps"] {
  const landed = review.applied === null ? "waiting" : "done";
  const reviewed =
    verdict === "ACCEPT" ? "done" : cause === "open" || cause === "rules" ? "waiting" : "failed";
  return [
    { step: "Submit the request", state: "done" },
    { step: "A person reviews the justification", state: reviewed },
    { step: "Check that nothing conflicts", state: cause === "rules" ? "failed" : "done" },
    { step: "Add it to the harness", state: landed },
    { step: "Raise the harness version", state: landed },
    { step: "Write the CHANGELOG entry", state: landed },
  ];
}
