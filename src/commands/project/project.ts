// A frozen harness on its base, and the ways to load one.

import { type Harness, inHarness, LOCK_FILE } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { readLock, type StoredLock } from "../../domain/lock.js";
import {
  assertCopiesMatch,
  assertFilesMatch,
  assertLockDescribes,
  copiesIn,
  draftReaders,
  frozenReaders,
  lockCommits,
  lockIn,
} from "../../harness/frozen.js";
import { locateHarness, readHarness } from "../../harness/load.js";
import type { Archive } from "../../ledger/archive/archive.js";
import type { ProjectOptions, RunOptions } from "../../measure/options.js";
import type { Repository, Revision } from "../../platform/git/repository.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { compileGlobs, literal } from "../../platform/globs.js";
import { agentFileKind, FIXTURES_FOLDER, unknownPlace } from "../../subjects/agent-files.js";
import { EARLIER_READER } from "./releases.js";

export interface Frozen {
  base: Revision;
  dir: string;
  lock: StoredLock;
}

/** What every command on the archive works with. The suites are not read until they are needed. */
export interface Project extends Frozen {
  repository: Repository;
  archive: Archive;
  hasWebhook: boolean;
  options: RunOptions;
}

/** Undefined if the base has no frozen harness. */
export async function findFrozen(
  repository: Repository,
  options: ProjectOptions,
): Promise<Frozen | undefined> {
  const base =
    options.base === undefined
      ? await repository.find(repository.defaultBranch() ?? "HEAD")
      : await repository.resolve(options.base);
  const dir = base && (await locateHarness(repository, base.snapshot, options.harness));
  if (base === undefined || dir === undefined) return undefined;
  const lock = await lockIn(base.snapshot, dir);
  return lock && { base, dir, lock };
}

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

/** Also compares each suite's frozen copy with its source, which is too slow for every command. */
export async function assertWhole(
  snapshot: Snapshot,
  dir: string,
  lock: StoredLock,
): Promise<void> {
  await loadFrozen(snapshot, dir, lock);
  await assertCopiesMatch(snapshot, dir, lock.lock);
}

/** For frozen files whose lock is not beside them. */
export async function loadArchivedHarness(snapshot: Snapshot, dir: string): Promise<Loaded> {
  return readHarness(snapshot, dir, await frozenReaders(snapshot, dir, EARLIER_READER));
}

/** The base's harness, as it governs a change. */
export async function loadGoverning(project: Project): Promise<Loaded> {
  const loaded = await loadFrozen(project.base.snapshot, project.dir, project.lock);
  return { ...loaded, harness: await asGoverning(project, loaded.harness) };
}

/**
 * Nobody chose the folders that `init` put under `not_loaded`, so each stands for the files that it
 * held when the harness was first frozen.
 */
export async function asGoverning(
  { repository, base, dir }: Project,
  harness: Harness,
): Promise<Harness> {
  const { settings, settingsFile } = harness;
  const found = settings.not_loaded.filter(
    (glob) => `${FIXTURES_FOLDER.exec(glob)?.[0]}**` === glob,
  );
  if (found.length === 0) return harness;
  const [first = base.commit] = await lockCommits(repository, base.commit, dir);
  const then = await repository.snapshotOf(first);
  const written = await then.text(settingsFile);
  const drafted = found.filter((glob) => written.includes(glob));
  const { roots, matches } = compileGlobs(drafted);
  const held = [...(await then.list(roots)).keys()].filter(
    (path) => matches(path) && (agentFileKind(path) ?? unknownPlace(path)) !== undefined,
  );
  const chosen = settings.not_loaded.filter((glob) => !drafted.includes(glob));
  return { ...harness, settings: { ...settings, not_loaded: [...chosen, ...held.map(literal)] } };
}
