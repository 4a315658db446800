// The result of applying the rules to a change. `decide` builds it, once. The archive's report
// (`packReport`) and the public result (`present`) are two mappings from it.

import type { Verdict } from "../domain/entry.js";
import type { GateEvidence, GateTerms } from "../domain/gate.js";
import type { Suite } from "../domain/suite.js";
import type { Comparison } from "./scoring/compare.js";
import type { Interval } from "./scoring/confidence.js";
import type { Outcome, Stability, Tally } from "./scoring/outcome.js";
import type { Status } from "./scoring/score.js";
import type { Word } from "./scoring/sequential.js";
import type { Remembered } from "./situation.js";

/** What the suites say of a change. */
export interface Scores {
  suites: SuiteResult[];
  improvement_delta: ImprovementDelta;
}

/** What the rules made of a change, before any person or deadline had a say. */
export interface Assessment extends Scores {
  verdict: Verdict;
  reason: string;
  /** Everything that stands against the change, whichever rule decided. */
  problems: string[];
  notes: string[];
  firings: Firing[];
  /** False when its programs ran outside the sandbox. */
  sandbox?: false | undefined;
  /** What one attempt at every case takes on each side. Present where a runner reports it. */
  usage_by_side?: { baseline: SideUsage | null; candidate: SideUsage } | undefined;
}

/** A fresh assessment, with what its entry keeps for reviews and later tries. */
export interface Ruling extends Assessment {
  gates: GateTerms[];
  /** Whether it is held because its scores could be chance, which makes it a failed try. */
  luck: boolean;
  /** In the order of the situation's subjects. */
  subjects: Remembered[];
}

/** With several subjects, the worst counts. */
export interface SuiteResult extends Tally {
  id: string;
  kind: Suite["kind"];
  status: Status;
  /** A holdout's cases and lists of ids are emptied for everyone but an approver. */
  holdout: boolean;
  comparison: Comparison;
  stability: Stability;
  /** A regression suite has none. */
  metrics: MetricResult[];
  cases: CaseResult[];
}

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
  /** A regression test that did not pass has these two. `blocking` ones decide the suite's status. */
  must_pass?: boolean;
  blocking?: boolean;
}

export interface MetricResult {
  metric: string;
  /** The subject that did worst on it. */
  subject: string;
  baseline: number | null;
  candidate: number | null;
  minimum: number | null;
  status: Status;
  /** It is under its minimum, and passes only because its subject is recovering. */
  recovering?: true;
  /** Present where outputs vary. `difference` is the candidate less the baseline. */
  intervals?: {
    baseline: Interval | null;
    candidate: Interval | null;
    difference: Interval | null;
  };
  /** The mean attempts per case. Present where outputs vary. */
  attempts?: { baseline: number | null; candidate: number };
}

/** The headline. It comes from the holdout, where there is one. */
export interface ImprovementDelta {
  /** This, `interval` and `suites` are absent where nothing was compared, and before rules 3. */
  word?: Word;
  /** For `delta`. It holds 0 unless the word says otherwise. */
  interval?: Interval;
  /** The suites that were compared. */
  suites?: string[];
  /** It gains on visible cases, and the holdout does not share the gain. */
  overfit?: true;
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

export interface SideUsage {
  input_tokens: number;
  output_tokens: number;
  /** In dollars. Null unless the runner has a `price`, or reported one. */
  cost: number | null;
}
