// Matches what landed with the accepted changes in the archive. It goes by content, so a pull
// request that was squashed or rebased still counts.

import type { Loaded } from "../../domain/loaded.js";
import type { StoredLock } from "../../domain/lock.js";
import { RULES_VERSION } from "../../domain/rules.js";
import { HarnessError } from "../../errors.js";
import { readFiles } from "../../ledger/archive/records.js";
import { digestOf } from "../../platform/digest.js";
import { type PathChange, sameEntry } from "../../platform/git/change.js";
import { editsOf, type Snapshot } from "../../platform/git/snapshot.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import { placeChanges } from "../../subjects/place.js";
import type { PlacedChange } from "../../subjects/placed.js";
import { isFrozenPath } from "../../subjects/placed.js";
import { planEvaluation, sampleKey } from "../../subjects/plan.js";
import { findEvaluatedBase } from "../project/outdated.js";
import type { Project } from "../project/project.js";
import { rulesFor } from "../project/releases.js";

/** The harness that was in force for a stretch of history. */
export interface InForce extends Loaded {
  lock: StoredLock;
}

interface Accepted {
  review: Review;
  changes: PathChange[];
  isSpent: boolean;
}

/** One or more commits, taken together. */
export interface Landing {
  inForce: InForce;
  before: Snapshot;
  after: Snapshot;
  /** Whether a change to a path needs an ACCEPT. */
  isGoverned(path: string): boolean;
  /** The changes in the landing that do. */
  governed: readonly PathChange[];
  /** Whether a path was changed just before the landing, by a commit that matches nothing so far. */
  landedEarlier(path: string): boolean;
}

export class AcceptedChanges {
  /** What accepted each change of one file. */
  private readonly byChange = new Map<string, Accepted[]>();

  constructor(
    private readonly project: Project,
    reviews: readonly Review[],
  ) {
    for (const review of reviews) {
      if (review.type !== "proposal" || standingOf(review, 0).verdict !== "ACCEPT") continue;
      try {
        const changes = readFiles(project.archive.evidence, review.evidence.change);
        const accepted = { review, changes, isSpent: false };
        for (const key of changes.map(changeKey))
          this.byChange.set(key, [...(this.byChange.get(key) ?? []), accepted]);
      } catch (error) {
        // Damaged evidence is listed as such, and vouches for nothing.
        if (!(error instanceof HarnessError) || error.code !== "ARCHIVE_DAMAGED") throw error;
      }
    }
  }

  /** Null if the landing is an accepted change, which uses up its approval. Otherwise, why it is not. */
  async take(landing: Landing): Promise<string | null> {
    const [first = [], ...others] = landing.governed
      .filter((change) => !sameEntry(change.before, change.after))
      .map((change) => this.byChange.get(changeKey(change)) ?? []);
    let why = "matches no ACCEPT";
    for (const accepted of first.filter((each) => others.every((list) => list.includes(each)))) {
      const { review, changes, isSpent } = accepted;
      if (isSpent) why = `matches ${review.id}, whose approval an earlier commit has used`;
      else if (!(await holdsAll(landing, changes))) why = `holds only a part of ${review.id}`;
      else if (!(await wasEvaluatedAs(this.project, landing, review)))
        why = `matches ${review.id}, which was never evaluated together with what else was on the base`;
      else {
        accepted.isSpent =
          review.decisions.length > 0 && rulesFor(review.rules).history.spendsApprovals;
        return null;
      }
    }
    return why;
  }
}

async function holdsAll(landing: Landing, changes: readonly PathChange[]): Promise<boolean> {
  const governed = changes.filter(({ path }) => landing.isGoverned(path));
  const files = await landing.after.list(governed.map(({ path }) => path));
  return governed.every(
    ({ path, after }) => sameEntry(files.get(path), after) && !landing.landedEarlier(path),
  );
}

/** Whether the content that landed is the content that was run. */
async function wasEvaluatedAs(
  project: Project,
  { inForce, before, after }: Landing,
  review: Review,
): Promise<boolean> {
  const { harness, lock } = inForce;
  if (review.lock !== lock.digest) return false;
  const keysOn = async (base: Snapshot, changes: readonly PathChange[]): Promise<string> => {
    const { subjects } = await planEvaluation(
      harness,
      lock.digest,
      base,
      await base.with(editsOf(changes)),
    );
    return digestOf(
      subjects.map(({ candidate }) => candidate && sampleKey(lock.digest, candidate)),
    );
  };
  // A frozen file in the same commit is a finding of its own, and would stop the planning.
  const unfrozen = async (from: Snapshot, to: Snapshot): Promise<PathChange[]> =>
    (await from.diff(to)).filter(({ path }) => !isFrozenPath(harness, path));
  const landed = await unfrozen(before, after);
  const recorded = digestOf(review.subjects.map(({ candidate }) => candidate?.key ?? null));
  if ((await keysOn(before, landed)) === recorded) return true;

  // An earlier release may have made its keys in another way, so both are made again.
  const base = await findEvaluatedBase(project, review);
  if (base === undefined) return false;
  const [then, today] = [rulesFor(review.rules).history, rulesFor(RULES_VERSION).history];
  const place = async (on: Snapshot, changes: readonly PathChange[]): Promise<PlacedChange[]> =>
    (await placeChanges(harness, on, await on.with(editsOf(changes)))).changes;
  const shownKeysOn = async (on: Snapshot, changes: readonly PathChange[]): Promise<string> =>
    keysOn(on, (await place(on, changes)).filter(then.isShown));
  // An edit of the base cannot count against a review whose rules did not govern that file.
  const excused = (await place(base, await unfrozen(base, before))).filter(
    (change) => today.needsAccept(change, harness) && !then.needsAccept(change, harness),
  );
  const evaluated = readFiles(project.archive.evidence, review.evidence.change, base.objects);
  return (
    (await shownKeysOn(before, landed)) ===
    (await shownKeysOn(await base.with(editsOf(excused)), evaluated))
  );
}

function changeKey({ path, before, after }: PathChange): string {
  return `${before?.mode} ${before?.oid} ${after?.mode} ${after?.oid} ${path}`;
}
