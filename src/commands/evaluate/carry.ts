// What an evaluation takes over from earlier versions of the harness: trials, and an open review.

import { EVIDENCE_GATE, type GateEvidence } from "../../domain/gate.js";
import type { Loaded } from "../../domain/loaded.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import type { LedgerState } from "../../ledger/state.js";
import { findEarlierTarget } from "../../measure/earlier.js";
import { canCarry } from "../../policy/reviews/kept.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import { keysOf, type Plan } from "../../subjects/plan.js";
import { catchUp } from "../project/lineage.js";
import { loadArchived } from "../project/lookup.js";
import type { Submission } from "./submission.js";

/** Stores again, under today's version, the trials that still hold. Nothing is run for that. */
export async function carryTrials({ project, loaded, plan, store }: Submission): Promise<void> {
  const live = store.all.filter(({ isLive, isBorrowed }) => isLive && !isBorrowed);
  if (live.length === 0 || project.lock.lock.previous === null) return;
  const found = await project.archive.write(async (transaction) => {
    await catchUp(transaction, project);
    const { state } = transaction;
    if (state.lock?.digest !== plan.lock) return [];
    return live.map((sample) => ({ sample, versions: sample.findEarlier(state) }));
  });
  const harnesses = new Map<string, Loaded>();
  for (const { sample, versions } of found) {
    for (const { review, batches } of versions) {
      const then = harnesses.get(review.lock) ?? (await loadArchived(project, review));
      harnesses.set(review.lock, then);
      const earlier = findEarlierTarget(then, loaded, sample.side.target.name);
      if (earlier === undefined) continue;
      await store.carry(sample, batches, earlier);
      break;
    }
  }
}

/** The review that the very same change had, and that was open when the harness gained something. */
export function findCarried(
  { state, now }: Transaction,
  { project, plan, patch }: Submission,
): Review | undefined {
  if (state.reviewBy("change", plan.change) !== undefined) return undefined;
  const [earlier] = earlierReviews(state, plan, "change");
  const later = { patch, harness_version: project.lock.lock.version };
  return canCarry(earlier, later, now) ? earlier : undefined;
}

/** Trials that were held as possibly lucky are no less so under a new version. */
export function heldEarlier(
  { state, now }: Transaction,
  { plan, store }: Submission,
): GateEvidence[] {
  const isReused = store.sides.some(({ candidate }) => candidate?.batches[0]?.event.try === null);
  const earlier = isReused ? earlierReviews(state, plan, "try") : [];
  if (earlier.some((review) => standingOf(review, now).verdict === "ACCEPT")) return [];
  const held = earlier.findLast(
    ({ luck, verdict, gates }) =>
      luck && verdict !== "REJECT" && gates.some(({ id }) => id === EVIDENCE_GATE.id),
  );
  return held
    ? [{ text: `it has the trials of ${held.id}, which could have passed by chance` }]
    : [];
}

/** The reviews of the same try or change under earlier versions, newest first. */
function earlierReviews(state: LedgerState, plan: Plan, by: "try" | "change"): Review[] {
  return state.earlierLocks.flatMap(
    (lock) => state.get("review", state.getUnder(lock, by, keysOf(lock, plan)[by])) ?? [],
  );
}
