// A night is one run of `improve`. These keys are those of `--format json`.
import type { Verdict } from "../domain/entry.js";
import type { FileDiff } from "../platform/git/diff.js";
import type { Firing } from "../policy/assessment.js";
import type { EvaluationResult } from "../policy/evaluation.js";
import type { ImprovementDelta } from "../policy/improvement.js";

/** What became of a round's idea, and the words for it. A proposer is told no more of the holdout. */
export const FATES = {
  kept: "kept",
  no_gain: "no gain on the holdout",
  worse: "clearly worse on the practice cases",
  broke_test: "broke a test",
  copied: "copied cases into the prompt",
  repeated: "tried before",
  unusable: "could not be run",
  unchanged: "changed nothing that it may change",
  crashed: "the proposer failed",
  timed_out: "the proposer ran out of time",
  unmeasured: "the budget ran out first",
} as const;

export type Fate = keyof typeof FATES;

/** Why no further round began, and the words for it. */
export const STOPS = {
  rounds: "it had run all its rounds",
  time: "its time was up",
  max_calls: "the calls that were left were needed for the final test",
  max_cost: "the money that was left was needed for the final test",
  no_ideas: "the proposer had no more ideas",
  perfect: "every case passed",
} as const;

export type Stop = keyof typeof STOPS;

/** Mean scores from 0 to 1, on the trials that chose. Null where none was run. */
export interface Levels {
  practice: number | null;
  holdout: number | null;
}

/** One round: what the proposer made of the best version so far, and how that scored. */
export interface Idea extends Levels {
  /** From 1. */
  round: number;
  /** The proposer's own words, which may be empty. They decide nothing. */
  summary: string;
  fate: Fate;
  /** More about the fate, or empty. */
  detail: string;
  /** Against the version that the round began with. */
  diff: FileDiff[];
  /** The practice cases on which it scored higher than that version, and lower. */
  fixed: string[];
  broke: string[];
  /** What the proposer changed and may not. It was left out. */
  refused: { path: string; why: string }[];
  /** The gates that this step fires by itself. */
  needs_person: Firing[];
}

/** A gate that holds the branch. */
export interface Concern extends Firing {
  /** The kept rounds that fire it. Empty where it is about the change as a whole. */
  rounds: number[];
}

export interface Night {
  id: string;
  /** ACCEPT: `branch` is shown better. PENDING_HUMAN_REVIEW: it also needs a person. REJECT: no branch. */
  verdict: Verdict;
  reason: string;
  branch: string | null;
  commit: string | null;
  /** How many were run. `ideas` has one item for each. */
  rounds: number;
  /** Every call, paid or not. */
  calls: number;
  calls_by_use: { proposing: number; choosing: number; final_test: number };
  /** In dollars. Null where no runner has a price or reports one. */
  cost: number | null;
  started: string;
  /** Null, as is `stopped`, while it is under way or was interrupted. */
  ended: string | null;
  stopped: Stop | null;
  base: { ref: string; commit: string };
  harness_version: string;
  subjects: string[];
  /** Such as "openai gpt-4o", "claude-code sonnet" or a command. */
  proposer: string;
  /** `split`: a target has no holdout, so a part of its cases served as one. */
  cases: { practice: number; holdout: number; split: boolean };
  /** From the final test, whose trials chose nothing. Null if no step was kept. */
  gain: ImprovementDelta | null;
  /** Before the first round. `holdout` is null if no idea got that far. */
  start: Levels;
  ideas: Idea[];
  /** The change that had the final test, against the base. */
  diff: FileDiff[];
  needs_person: Concern[];
  /** The final test as it stands now. Its id is the one to approve or apply. */
  evaluation: EvaluationResult | null;
  notes: string[];
}

/** Enough of a night to list it. */
export type NightSummary = Pick<
  Night,
  "id" | "started" | "ended" | "rounds" | "branch" | "subjects"
> & {
  /** The id of its final test. */
  evaluation: string | null;
};
