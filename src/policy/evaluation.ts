// The result of an evaluation. Its keys are those of `--format json`.

import type { Verdict } from "../domain/entry.js";
import type { GateEvidence } from "../domain/gate.js";
import type { Criterion } from "../domain/suite.js";
import type { Decision, GateStanding, Review } from "./reviews/review.js";
import type { Comparison } from "./scoring/compare.js";
import type { Interval } from "./scoring/confidence.js";
import type { Outcome, Stability, Tally } from "./scoring/outcome.js";
import type { Status } from "./scoring/score.js";
import type { Audit, FileFacts } from "./situation.js";

export type { Interval };

export interface CaseResult {
  case: string;
  subject: string;
  pass: Outcome;
  /** Absent when the subject is new. */
  baseline?: Outcome;
  /** Present when there was more than one. */
  attempts?: readonly Outcome[];
  /** The baseline's attempts, when there was more than one. */
  baseline_attempts?: readonly Outcome[];
  /** Where cases are measured until sure: how it was shown to differ from the baseline. */
  change?: "regressed" | "fixed";
  /** It both passed and failed on one side, and the sides were not shown to differ. */
  flaky?: boolean;
  /** Its score on each dimension, and on its qualities. `baseline` is absent for a new subject. */
  scores?: Record<string, { baseline?: number | null; candidate: number | null }>;
  /** Each miss, in words. */
  reasons?: readonly string[];
}

interface SuiteResult extends Tally {
  status: Status;
  /** A holdout's cases, details and lists of ids are emptied for everyone but an approver. */
  holdout: boolean;
  comparison: Comparison;
  stability: Stability;
  cases: CaseResult[];
}

export interface MetricResult {
  metric: string;
  /** The subject that did worst on it. */
  subject: string;
  baseline: number | null;
  candidate: number | null;
  minimum: number | null;
  status: Status;
  /** Present where outputs vary. `difference` is the candidate less the baseline. */
  intervals?: {
    baseline: Interval | null;
    candidate: Interval | null;
    difference: Interval | null;
  };
  /** The mean attempts per case. Present where outputs vary. */
  attempts?: { baseline: number | null; candidate: number };
}

export interface BenchmarkResult extends SuiteResult {
  scores: Record<string, number | null>;
  minimum_met: boolean | null;
  metrics: MetricResult[];
}

export interface RegressionResult extends SuiteResult {
  /** The tests that did not pass. `blocking` ones decide the suite's status. */
  details: (CaseResult & { must_pass: boolean; blocking: boolean })[];
}

export interface ImprovementDelta {
  baseline: number | null;
  candidate: number | null;
  delta: number | null;
  significant: boolean;
  p_value: number | null;
  differing_cases: number;
}

export interface Firing {
  id: string;
  trigger: string;
  evidence: GateEvidence[];
}

/** What a request would do to the harness. */
export interface ExpansionSummary {
  type: string;
  justification: string;
  from_version: string;
  to_version: string;
  changes: string[];
  loosenings: string[];
  /** The tests that it retires. A holdout's are shown only to an approver. */
  retired?: {
    suite: string;
    case: string;
    reason: string;
    holdout: boolean;
    name?: string | undefined;
    input?: string | undefined;
    criteria?: readonly Criterion[] | undefined;
  }[];
  /** The protocol's six steps. */
  steps: { step: string; state: "done" | "failed" | "waiting" }[];
}

/** What the rules made of a change, before any person or deadline had a say. */
export interface Assessment {
  verdict: Verdict;
  reason: string;
  /** Everything that stands against the change, whichever rule decided. */
  problems: string[];
  notes: string[];
  benchmarks: Record<string, BenchmarkResult>;
  regressions: Record<string, RegressionResult>;
  firings: Firing[];
  improvement_delta: ImprovementDelta;
  /** False when the harness runs its agents outside the sandbox. */
  sandbox?: false;
  /** What one attempt at every case takes on each side. Present where a runner reports it. */
  usage_by_side?: { baseline: SideUsage | null; candidate: SideUsage };
}

export interface SideUsage {
  input_tokens: number;
  output_tokens: number;
  /** In dollars. Null unless the runner has a `price`, or reported one. */
  cost: number | null;
}

export interface Usage {
  /** Calls that this evaluation's measurements took, on runners that run something. */
  calls: number;
  input_tokens: number;
  output_tokens: number;
  /** In dollars, where it is known. */
  cost?: number;
}

export interface EvaluationResult extends Omit<Assessment, "firings"> {
  id: string;
  type: Review["type"];
  proposal_id: string;
  proposer: string;
  timestamp: string;
  harness_version: string;
  base: { ref: string; commit: string };
  subjects: string[];
  changes: FileFacts[];
  change_types: string[];
  rationale: string[];
  human_gates: {
    triggered: string[];
    pending: string[];
    details: (Firing & GateStanding)[];
  };
  deadline: string | null;
  timed_out: boolean;
  /** Every deadline that has passed, also before a reopening. */
  timeouts: string[];
  resubmissions: Review["resubmissions"];
  manual_review_required: boolean;
  /** The harness has moved to another version since, so this can no longer be approved or applied. */
  stale: boolean;
  /** The evaluation whose change this one undoes. */
  reverts?: string;
  /** The base has moved under this ACCEPT, so it must be evaluated again before it is applied. */
  outdated?: boolean;
  /** The base holds this ACCEPT, and `apply` did not put it there. */
  merged?: boolean;
  /** The later review of the same change, whose verdict stands in place of this one. */
  replaced_by: string | null;
  decisions: (Omit<Decision, "statement" | "signature"> & { counted: boolean })[];
  audits: Audit[];
  applied: Review["applied"];
  usage: Usage;
  expansion: ExpansionSummary | null;
}

/** A result's suites by id, regression suites first. */
export function suitesOf({
  regressions,
  benchmarks,
}: EvaluationResult): [string, RegressionResult | BenchmarkResult][] {
  return [...Object.entries(regressions), ...Object.entries(benchmarks)];
}
