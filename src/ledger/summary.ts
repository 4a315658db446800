// Reviews as lists and charts show them.
import type { Verdict } from "../domain/entry.js";
import { movedPath } from "../domain/subject.js";
import { unique } from "../platform/collections.js";
import {
  type Decision,
  type GateStanding,
  isStale,
  type Review,
  standingOf,
} from "../policy/reviews/review.js";
import type { LedgerState } from "./state.js";

export interface MetricScores {
  subject: string;
  target: string;
  /** As "suite/metric". */
  metric: string;
  baseline: number | null;
  candidate: number | null;
}

/** One line of `pending` or `log`. */
export interface ReviewSummary
  extends Pick<
    Review,
    "id" | "type" | "proposal_id" | "proposer" | "harness_version" | "paths" | "resubmissions"
  > {
  timestamp: string;
  verdict: Verdict;
  reason: string;
  subjects: string[];
  scores: MetricScores[];
  gates: GateStanding[];
  /** Everyone whose decision counted. */
  approvers: string[];
  /** One that the recorder has not yet seen is not `counted`. */
  decisions: (Pick<Decision, "decision" | "approver" | "reason" | "time" | "vouched"> & {
    counted: boolean;
  })[];
  deadline: string | null;
  manual_review_required: boolean;
  stale: boolean;
  /** The later review of the same change. This one then reads REJECT, though nobody rejected it. */
  replaced_by: string | null;
  /** The commit that applied it. */
  applied: string | null;
}

export function summariseReview(
  review: Review,
  now: number,
  lock: string | undefined,
): ReviewSummary {
  const { id, type, proposal_id, proposer, time: timestamp, harness_version, paths } = review;
  const { verdict, reason, gates, deadline, manualReviewRequired } = standingOf(review, now);
  return {
    id,
    type,
    proposal_id,
    proposer,
    timestamp,
    harness_version,
    verdict,
    reason,
    subjects: unique(review.subjects.map(({ subject }) => subject)),
    paths,
    scores: review.subjects.flatMap(({ subject, target, scores }) =>
      Object.entries(scores).map(([metric, sides]) => ({ subject, target, metric, ...sides })),
    ),
    gates,
    approvers: unique(review.decisions.map(({ approver }) => approver)),
    decisions: [review.decisions, review.unwitnessed].flatMap((list) =>
      list.map(({ decision, approver, reason, time, vouched }) => ({
        decision,
        approver,
        reason,
        time,
        ...(vouched && { vouched }),
        counted: list === review.decisions,
      })),
    ),
    resubmissions: review.resubmissions,
    deadline,
    manual_review_required: manualReviewRequired,
    stale: isStale(review, lock),
    replaced_by: review.replaced_by,
    applied: review.applied?.commit ?? null,
  };
}

/** From the name that a subject had in a review to the one that it has today. */
export type Renamer = (subject: string, review: Review) => string;

/** A subject moves by `expand --move`, or by an accepted change that renames it. */
export function followMoves(state: LedgerState, reviews: readonly Review[], now: number): Renamer {
  const byLock = state.lineage.map(({ time, moves = [] }) => ({ time, moves, by: "" }));
  const byChange = reviews
    .filter((review) => standingOf(review, now).verdict === "ACCEPT")
    .map(({ id, time, subjects }) => {
      const gone = subjects
        .filter(({ candidate }) => candidate === null)
        .map(({ subject }) => subject);
      const moves = subjects.flatMap(({ subject: to, from: sources = [] }) =>
        sources.filter((from) => gone.includes(from)).map((from) => ({ from, to })),
      );
      return { time, moves, by: id };
    });
  const steps = [...byLock, ...byChange]
    .filter(({ moves }) => moves.length > 0)
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
  return (subject, review) =>
    steps
      .filter(({ time, by }) => time > review.time || by === review.id)
      .reduce((path, { moves }) => movedPath(moves, path), subject);
}
