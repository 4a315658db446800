// The three ways to load a harness: as a draft, as its lock describes it, and from the archive.

import { inHarness, LOCK_FILE } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { readLock, type StoredLock } from "../../domain/lock.js";
import type { Settings } from "../../domain/settings.js";
import { copiesIn, draftReaders, frozenReaders } from "../../harness/copies.js";
import { assertFilesMatch, assertLockDescribes } from "../../harness/frozen.js";
import { loadSettings, readHarness } from "../../harness/load.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { EARLIER_READER } from "./releases.js";

/** Reads the files that people edit. Those that its lock froze, if it has one, keep their meaning. */
export async function loadHarness(
  snapshot: Snapshot,
  dir: string,
  { afresh = false } = {},
): Promise<Loaded> {
  const lock = afresh ? null : readLock(await snapshot.text(inHarness(dir, LOCK_FILE)));
  const stale = new Map((await copiesIn(snapshot, dir)).map((path) => [path, null]));
  const readers = draftReaders(lock?.lock, EARLIER_READER);
  const loaded = await readHarness(await snapshot.with(stale), dir, readers);
  return { ...loaded, copies: new Map([...stale, ...loaded.copies]) };
}

/** Loads a harness and proves that it is the one that its lock describes. */
export async function loadFrozen(
  snapshot: Snapshot,
  dir: string,
  { lock }: StoredLock,
): Promise<Loaded> {
  // The files that the lock lists come first: a tampered one may not even parse.
  await assertFilesMatch(snapshot, lock);
  const loaded = await loadArchivedHarness(snapshot, dir);
  assertLockDescribes(loaded, lock);
  return loaded;
}

/** For frozen files whose lock is not beside them. */
export async function loadArchivedHarness(snapshot: Snapshot, dir: string): Promise<Loaded> {
  return readHarness(snapshot, dir, await frozenReaders(snapshot, dir, EARLIER_READER));
}

/** Undefined if harness.yaml has problems. */
export async function frozenSettings(
  snapshot: Snapshot,
  dir: string,
): Promise<Settings | undefined> {
  return (await loadSettings(snapshot, dir, () => EARLIER_READER, []))?.settings;
}
