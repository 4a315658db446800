// Follows a subject from the name that it had in a review to the one that it has today.
import { movedPath } from "../domain/expansion.js";
import { type Review, standingOf } from "../policy/reviews/review.js";
import type { LedgerState } from "./state.js";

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
