// Finds a review in the archive, and reads its evidence.

import { isDeepStrictEqual } from "node:util";
import type { Loaded } from "../../domain/loaded.js";
import { HarnessError } from "../../errors.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import type { EvidenceStore } from "../../ledger/archive/evidence.js";
import { packFiles, readFiles, readReport } from "../../ledger/archive/records.js";
import type { LedgerState, NightRecord } from "../../ledger/state.js";
import type { PathChange } from "../../platform/git/change.js";
import { algorithmOf, ObjectStore } from "../../platform/git/objects.js";
import { editsOf, Snapshot } from "../../platform/git/snapshot.js";
import { quote, someOf } from "../../platform/words.js";
import { type EvaluationResult, present, type Report } from "../../policy/evaluation.js";
import type { Review } from "../../policy/reviews/review.js";
import { loadArchivedHarness, type Project } from "./project.js";

/** A proposal's id this short is taken as meant, even if some evaluation's id starts with it. */
const SHORT = 6;

/**
 * Finds a review by its id or its night's, any unambiguous start of those, or its proposal's id. A
 * proposer chooses the last, so it never wins over another review that the text could mean.
 */
export function findReview(state: LedgerState, name: string): Review {
  const wanted = name.trim();
  const prefix = wanted.toLowerCase();
  const near = /^[0-9a-f]+$/.test(prefix) ? state.reviewsStartingWith(prefix.slice(0, 16)) : [];
  const own = near.filter(({ digest }) => digest.startsWith(prefix));
  const ofNight = state.get("review", findNight(state, name)?.end?.evaluation ?? "");
  const byId = own.length === 0 && ofNight !== undefined ? [ofNight] : own;
  const isWholeId = prefix.length >= 16 && byId.length > 0;
  const byProposal = isWholeId ? undefined : state.reviewBy("proposal", wanted);
  if (byProposal !== undefined && wanted.length < SHORT) return byProposal;
  const [found, ...others] = [
    byProposal ?? [],
    byId.filter(({ id }) => id !== byProposal?.id),
  ].flat();
  if (found !== undefined && others.length === 0) return found;
  if (found !== undefined) throw ambiguous(wanted, [found, ...others]);
  throw new HarnessError("UNKNOWN_ID", {
    message: `The archive has no evaluation or proposal with the id ${quote(wanted)}.`,
    hint: "`frostgate pending` lists the open reviews, and `frostgate log` lists them all.",
  });
}

/** By its id, or a start of that which no other has. */
export function findNight(state: LedgerState, name: string): NightRecord | undefined {
  const prefix = name.trim().toLowerCase();
  const ids = (state.get("nights") ?? []).filter((id) => id.startsWith(prefix));
  return ids.length === 1 && prefix !== "" ? state.get("night", ids[0]) : undefined;
}

/** The review that now stands for one that was carried over to a newer version of the harness. */
export function followCarried(
  state: LedgerState,
  review: Review,
  follows: (later: Review) => boolean = () => true,
): Review {
  const later = state.get("review", review.replaced_by ?? "");
  const isCarried = later?.carries?.review === review.id && follows(later);
  return isCarried ? followCarried(state, later, follows) : review;
}

/** Like `findReview`, but a proposal id that several open reviews share names none of them. */
export function findReviewToDecide(state: LedgerState, name: string): Review {
  const review = findReview(state, name);
  // Whoever names the earlier review has read that one, so nothing else may be decided in its name.
  const isSame = ({ gates, carries }: Review): boolean => gates.length === carries?.gates.length;
  const isByNight = findNight(state, name)?.end?.evaluation === review.id;
  if (isByNight || review.digest.startsWith(name.trim().toLowerCase()))
    return followCarried(state, review, isSame);
  const namesakes = state.openReviews.filter(
    ({ id, proposal_id }) => proposal_id === name.trim() && id !== review.id,
  );
  if (namesakes.length > 0) throw ambiguous(name, [review, ...namesakes]);
  return review;
}

export function resultOf(
  { state, now }: Transaction,
  { archive }: Project,
  review: Review,
): EvaluationResult {
  return present(review, reportOf(archive.evidence, review), { now, lock: state.lock?.digest });
}

/** Every review, oldest first. */
export function allReviews(state: LedgerState): Review[] {
  return state.reviewsStartingWith("").sort((a, b) => a.seq - b.seq);
}

/** The files that a review changes. Their content joins the repository's objects. */
export function readChange({ archive, repository }: Project, review: Review): PathChange[] {
  return readFiles(archive.evidence, review.evidence.change, repository.objects);
}

export function reportOf(
  evidence: EvidenceStore,
  review: Pick<Review, "id" | "verdict" | "gates" | "paths" | "evidence">,
): Report {
  const report = readReport(evidence, review.evidence.report);
  const idsOf = (gates: readonly { id: string }[]): string[] => gates.map(({ id }) => id);
  const paths = report.facts.files.map(({ path }) => path);
  const agrees =
    report.assessment?.verdict === review.verdict &&
    isDeepStrictEqual(idsOf(report.assessment.firings), idsOf(review.gates)) &&
    isDeepStrictEqual(paths, review.paths);
  if (agrees) return report;
  throw new HarnessError("ARCHIVE_DAMAGED", {
    message: `The entry of ${review.id} contradicts its own evidence, so it was forged.`,
    hint: "Run `frostgate verify`.",
  });
}

function ambiguous(name: string, reviews: readonly Review[]): HarnessError {
  return new HarnessError("UNKNOWN_ID", {
    message: `${quote(name)} could mean any of ${someOf(reviews.map(({ id }) => id))}.`,
    hint: "Give the whole id.",
  });
}

/** The harness of a review's or a night's day, with its frozen files, from the archive alone. */
export async function loadArchived(
  { archive: { evidence }, dir }: Project,
  { evidence: { harness } }: { evidence: { harness: string } },
): Promise<Loaded & { snapshot: Snapshot }> {
  const objects = new ObjectStore(algorithmOf(readFiles(evidence, harness)[0]?.after?.oid ?? ""));
  const files = editsOf(readFiles(evidence, harness, objects));
  const snapshot = await Snapshot.of(objects, null).with(files);
  return { ...(await loadArchivedHarness(snapshot, dir)), snapshot };
}

/** The harness of the day goes into the archive, so that a replay needs no repository. */
export function storeHarness(evidence: EvidenceStore, { frozen }: Loaded): Promise<string> {
  const files = [...frozen].map(([path, after]) => ({ path, before: null, after }));
  return evidence.put(packFiles("harness", files));
}
