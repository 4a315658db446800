// A harness whose files do not match its lock evaluates nothing.

import { inHarness, LOCK_FILE, OLD_LOCKS_FOLDER } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import {
  bodyDigest,
  buildLock,
  type Lock,
  lockMismatches,
  parseLock,
  readLock,
  type StoredLock,
} from "../domain/lock.js";
import { HarnessError, type Problem } from "../errors.js";
import { git } from "../platform/git/git.js";
import type { Repository } from "../platform/git/repository.js";
import type { Snapshot } from "../platform/git/snapshot.js";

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

export function bytesOf(frozen: Loaded["frozen"]): Map<string, Buffer> {
  return new Map([...frozen].map(([path, { bytes }]) => [path, bytes]));
}

/** Each file that the lock lists must be as it was frozen. */
export async function assertFilesMatch(snapshot: Snapshot, lock: Lock): Promise<void> {
  const listed = await Promise.all(
    Object.keys(lock.files).map(async (path) => [path, await snapshot.read(path)] as const),
  );
  const present = listed.flatMap(([path, bytes]) => (bytes ? [[path, bytes] as const] : []));
  refuse(lock.version, lockMismatches(lock, new Map(present)));
}

/** The lock must list all of the harness's files, and repeat its settings truly. */
export function assertLockDescribes({ harness, frozen }: Loaded, lock: Lock): void {
  const { previous, restarted_from, moves } = lock;
  const built = buildLock(harness, bytesOf(frozen), { previous, restarted_from, moves });
  if (bodyDigest(built) === bodyDigest(lock)) return;
  refuse(lock.version, lockMismatches(lock, bytesOf(frozen)));
  const message = "does not describe these files. It was edited by hand.";
  refuse(lock.version, [{ file: inHarness(harness.dir, LOCK_FILE), message }]);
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
