// A harness whose files do not match its lock evaluates nothing.
import { inHarness, LOCK_FILE, OLD_LOCKS_FOLDER } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import {
  bodyDigest,
  buildLock,
  lockMismatches,
  parseLock,
  readLock,
  type StoredLock,
} from "../domain/lock.js";
import { HarnessError, type Problem } from "../errors.js";
import { git } from "../platform/git/git.js";
import type { Repository } from "../platform/git/repository.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { bytesOf, loadHarness } from "./load.js";

export async function lockIn(snapshot: Snapshot, dir: string): Promise<StoredLock | undefined> {
  const file = inHarness(dir, LOCK_FILE);
  const bytes = await snapshot.read(file);
  return bytes && parseLock(file, bytes.toString());
}

/** The locks of earlier versions, which are kept so that a lineage can be proved from one commit. */
export async function olderLocks(snapshot: Snapshot, dir: string): Promise<StoredLock[]> {
  const paths = [...(await snapshot.list([inHarness(dir, OLD_LOCKS_FOLDER)])).keys()];
  const texts = await Promise.all(paths.map((path) => snapshot.read(path)));
  return texts.flatMap((bytes) => readLock(bytes?.toString() ?? "") ?? []);
}

export function oldLockPath(dir: string, { lock }: StoredLock): string {
  return inHarness(dir, `${OLD_LOCKS_FOLDER}/${lock.version}.lock`);
}

/** Loads a harness and proves that it is the one that its lock describes. */
export async function loadFrozen(
  snapshot: Snapshot,
  dir: string,
  { lock }: StoredLock,
): Promise<Loaded> {
  // The files that the lock lists come first: a tampered one may not even parse.
  const listed = await Promise.all(
    Object.keys(lock.files).map(async (path) => [path, await snapshot.read(path)] as const),
  );
  const present = new Map(
    listed.flatMap(([path, bytes]) => (bytes === undefined ? [] : [[path, bytes] as const])),
  );
  refuse(lock.version, lockMismatches(lock, present));

  const loaded = await loadHarness(snapshot, dir);
  const frozen = bytesOf(loaded.frozen);
  const { previous, restarted_from, moves } = lock;
  if (
    bodyDigest(buildLock(loaded.harness, frozen, { previous, restarted_from, moves })) !==
    bodyDigest(lock)
  ) {
    const edited = {
      file: inHarness(dir, LOCK_FILE),
      message: "does not describe these files. It was edited by hand.",
    };
    const mismatches = lockMismatches(lock, frozen);
    refuse(lock.version, mismatches.length > 0 ? mismatches : [edited]);
  }
  return loaded;
}

export function refuse(version: string, problems: readonly Problem[]): void {
  if (problems.length === 0) return;
  throw new HarnessError("HARNESS_CHANGED", {
    message: `The harness does not match the lock of version ${version}.`,
    problems,
    hint: "Restore the files, and make the change with `frostgate expand`. If the approvers' keys are lost, run `frostgate freeze --restart`.",
  });
}

/** The commits on a branch's own line that changed the lock, oldest first. */
export async function lockCommits(
  repository: Repository,
  tip: string,
  dir: string,
): Promise<string[]> {
  const listed = await git(repository.root, [
    "rev-list",
    "--first-parent",
    "--reverse",
    tip,
    "--",
    inHarness(dir, LOCK_FILE),
  ]);
  return listed === "" ? [] : listed.split("\n");
}

export async function lockAt(
  repository: Repository,
  commit: string,
  dir: string,
): Promise<StoredLock | null> {
  const bytes = await (await repository.snapshotOf(commit)).read(inHarness(dir, LOCK_FILE));
  return readLock(bytes?.toString() ?? "");
}

/** Every lock that the base branch has had, oldest first. */
export async function committedLocks(
  repository: Repository,
  dir: string,
  base: string | undefined,
): Promise<StoredLock[]> {
  const tip = await repository.find(base ?? repository.defaultBranch() ?? "HEAD");
  const commits = tip === undefined ? [] : await lockCommits(repository, tip.commit, dir);
  return (await Promise.all(commits.map((commit) => lockAt(repository, commit, dir)))).flatMap(
    (lock) => lock ?? [],
  );
}

export async function wasCommitted(
  repository: Repository,
  dir: string,
  base: string | undefined,
): Promise<boolean> {
  return (await committedLocks(repository, dir, base)).length > 0;
}
