// Which files of the working tree belong to a change, and how much any change may hold.
import { type Harness, holdsParts, watchedRoots, zoneOf } from "../../domain/harness.js";
import { isCredentialsFile } from "../../platform/credentials.js";
import { isText } from "../../platform/formats/decode.js";
import type { FileChange, PathChange } from "../../platform/git/change.js";
import type { Repository } from "../../platform/git/repository.js";
import { type Snapshot, withContent } from "../../platform/git/snapshot.js";
import { openWorktree } from "../../platform/git/worktree.js";
import { assertWithin, LIMITS } from "../../platform/limits.js";
import { beforeHandling } from "../../platform/signals.js";
import { someOf } from "../../platform/words.js";
import { SCRIPT_EXTENSION } from "../../subjects/agent-files.js";
import { loadsOf, steersAgents } from "../../subjects/loads.js";
import { isFrozenPath } from "../../subjects/placed.js";

interface WorktreeChange {
  snapshot: Snapshot;
  /** Names the untracked files that were left alone, if there are any. */
  notes: string[];
}

/** The tracked files, and those untracked ones that a target matches or an agent would load. */
export async function readWorktreeChange(
  repository: Repository,
  harness: Harness,
  head?: Snapshot,
): Promise<WorktreeChange> {
  const worktree = await openWorktree(repository, watchedRoots(harness), head);
  let snapshot = await worktree.readTracked("as a change");
  const waiting = new Set(worktree.untracked.filter((path) => !isCredentialsFile(path)));
  const added = new Set<string>();
  // A new file can load further ones.
  while (waiting.size > 0) {
    await boundedChanges(repository, harness, worktree.committed, snapshot);
    const more = [...waiting].filter(await steersAgents(harness, snapshot));
    if (more.length === 0) break;
    assertWithin("changeFiles", added.size + more.length);
    snapshot = await worktree.read(snapshot, more, "as a change");
    for (const path of more) if (waiting.delete(path)) added.add(path);
  }
  if (added.size > 0) {
    // That test was a quick one, which also says yes to files that only lie near a loaded one.
    await boundedChanges(repository, harness, worktree.committed, snapshot);
    const { usesOf } = await loadsOf(harness, snapshot);
    // A data file that a script only names may be this machine's own.
    const isLoaded = (path: string): boolean =>
      usesOf(path).some(
        ({ isInferred, runs }) => !isInferred || !runs || SCRIPT_EXTENSION.test(path),
      );
    const unused = [...added].filter(
      (path) =>
        zoneOf(harness, path) !== "governed" && !holdsParts(harness, path) && !isLoaded(path),
    );
    snapshot = await snapshot.with(new Map(unused.map((path) => [path, null])));
    for (const path of unused) added.delete(path);
  }
  const left = worktree.untracked.filter((path) => !added.has(path));
  const note = `Untracked, and left out of the change: ${someOf(left, 10)}. To propose one that is not private, \`git add\` it.`;
  return { snapshot, notes: left.length === 0 ? [] : [note] };
}

/** What differs between two snapshots. Past a limit it is refused, before its content is parsed. */
export async function boundedChanges(
  repository: Repository,
  harness: Harness,
  base: Snapshot,
  next: Snapshot,
): Promise<PathChange[]> {
  const changes = await base.diff(next, "as a change");
  await beforeHandling(changes.length);
  const sizes = await repository.sizesOf(changes);
  const bytesIn = (some: readonly PathChange[]): number =>
    largerSide(some, (entry) => sizes.get(entry.oid) ?? 0);
  assertWithin("changeBytes", bytesIn(changes));
  if (bytesIn(changes) <= LIMITS.changeText) return changes;

  const steers = await steersAgents(harness, base);
  const isRecording = (path: string): boolean =>
    harness.targets.some(
      ({ globs, traits }) => traits.reads === "recording" && globs.matches(path),
    );
  const read = changes.filter(
    ({ path }) =>
      !isFrozenPath(harness, path) &&
      !isRecording(path) &&
      (zoneOf(harness, path) !== "ignored" || steers(path)),
  );
  assertTextWithinLimit(await Promise.all(read.map((each) => withContent(each, base.objects))));
  return changes;
}

/** The gates need many times a text's size to read it. */
export function assertTextWithinLimit(changes: readonly FileChange[]): void {
  assertWithin(
    "changeText",
    largerSide(changes, ({ bytes }) => (isText(bytes) ? bytes.length : 0)),
  );
}

function largerSide<Side>(
  changes: readonly { before: Side | null; after: Side | null }[],
  sizeOf: (side: Side) => number,
): number {
  const total = (sides: (Side | null)[]): number =>
    sides.reduce((sum: number, side) => sum + (side === null ? 0 : sizeOf(side)), 0);
  return Math.max(
    total(changes.map(({ before }) => before)),
    total(changes.map(({ after }) => after)),
  );
}
