// A harness whose files do not match its lock evaluates nothing.

import { isDeepStrictEqual } from "node:util";
import {
  copyPath,
  FOLDERS,
  inHarness,
  isCopy,
  LOCK_FILE,
  OLD_LOCKS_FOLDER,
} from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import {
  bodyDigest,
  buildLock,
  type Lock,
  parseLock,
  readLock,
  type StoredLock,
} from "../domain/lock.js";
import { badInput, HarnessError, type Problem } from "../errors.js";
import { sha256 } from "../platform/digest.js";
import { isJsonLines, READER, type Reader } from "../platform/formats/rows.js";
import { collecting, type Source, valueSource } from "../platform/formats/source.js";
import { parseSource } from "../platform/formats/yaml.js";
import { git } from "../platform/git/git.js";
import type { Repository } from "../platform/git/repository.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { parseJson } from "../platform/json.js";
import { parseCaseRows } from "./parse-suite.js";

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

/** Each file that the lock lists must be as it was frozen. */
export async function assertFilesMatch(snapshot: Snapshot, lock: Lock): Promise<void> {
  const changed = Object.entries(lock.files).map(async ([file, digest]) => {
    const bytes = await snapshot.read(file);
    if (bytes === undefined) return { file, message: "was frozen, and is gone." };
    const actual = sha256(bytes);
    const message = `was frozen as ${digest.slice(0, 12)}, but now hashes to ${actual.slice(0, 12)}.`;
    return actual === digest ? [] : { file, message };
  });
  refuse(lock, (await Promise.all(changed)).flat());
}

/** The lock must list all of the harness's files, and repeat its settings truly. */
export function assertLockDescribes(loaded: Loaded, lock: Lock): void {
  const { previous, restarted_from, moves } = lock;
  const built = buildLock(loaded, { previous, restarted_from, moves });
  if (bodyDigest(built) === bodyDigest(lock)) return;
  const added = Object.keys(built.files).filter((file) => built.files[file] !== lock.files[file]);
  refuse(
    lock,
    added.map((file) => ({ file, message: "was added after the freeze." })),
  );
  const message = "does not describe these files. It was edited by hand.";
  refuse(lock, [{ file: inHarness(loaded.harness.dir, LOCK_FILE), message }]);
}

function refuse({ version }: Lock, problems: readonly Problem[]): void {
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
  const options = ["--first-parent", "--reverse", tip, "--", inHarness(dir, LOCK_FILE)];
  const listed = await git(repository.root, ["rev-list", ...options]);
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
  const locks = await Promise.all(commits.map((commit) => lockAt(repository, commit, dir)));
  return locks.filter((lock) => lock !== null);
}

export async function wasCommitted(
  repository: Repository,
  dir: string,
  base: string | undefined,
): Promise<boolean> {
  return (await committedLocks(repository, dir, base)).length > 0;
}

/**
 * Each frozen suite has a JSON copy beside it, which the lock covers. People review the YAML, and
 * evaluations read the copy: it is fast, and no later parser can change what it means. Keys keep
 * their written order, which shows in prompts and reports.
 */
interface Copy {
  format: 1;
  suite: unknown;
  /** A JSON Lines file is not copied, since it is JSON already. */
  cases?: { file: string; rows: unknown[] } | undefined;
}

/** Says how each file of a harness is read. */
export type Readers = (file: string, bytes: Buffer) => Reader;

export function renderCopy(suite: Source, casesFile?: string, rows: Iterable<Source> = []): Buffer {
  const copy: Copy = { format: 1, suite: suite.value };
  if (casesFile !== undefined && !isJsonLines(casesFile))
    copy.cases = { file: casesFile, rows: Array.from(rows, ({ value }) => value) };
  const text = JSON.stringify(copy);
  if (isDeepStrictEqual(JSON.parse(text), copy)) return Buffer.from(`${text}\n`);
  const message = "holds a value that JSON cannot, such as .inf, -0 or a !!tag. Put it in quotes.";
  throw badInput([{ file: suite.file, message }]);
}

export async function copiesIn(snapshot: Snapshot, dir: string): Promise<string[]> {
  const folders = [FOLDERS.benchmark, FOLDERS.regression].map((folder) => inHarness(dir, folder));
  return [...(await snapshot.list(folders)).keys()].filter(isCopy);
}

/** For a frozen harness. `earlier` reads the files that have no copy. */
export async function frozenReaders(
  snapshot: Snapshot,
  dir: string,
  earlier: Reader,
): Promise<Readers> {
  const paths = await copiesIn(snapshot, dir);
  const copies = await Promise.all(paths.map((path) => snapshot.read(path)));
  return (file) => {
    const copy = copies[paths.indexOf(copyPath(file))];
    return copy === undefined ? earlier : copyReader(parseCopy(file, copy));
  };
}

/** For a draft, in which only the files that `lock` froze without a copy keep their reading. */
export function draftReaders(lock: Lock | undefined, earlier: Reader): Readers {
  return (file, bytes) =>
    lock?.files[file] === sha256(bytes) && !(copyPath(file) in lock.files) ? earlier : READER;
}

function copyReader({ suite, cases }: Copy): Reader {
  return {
    text: READER.text,
    document: (file) => valueSource(file, suite),
    rows: (file, bytes, shape) =>
      cases?.file === file
        ? { rows: cases.rows.map((row) => valueSource(file, row)) }
        : READER.rows(file, bytes, shape),
  };
}

function parseCopy(file: string, bytes: Buffer): Copy {
  const copy = parseJson(bytes.toString()) as Copy | null | undefined;
  if (copy?.format === 1) return copy;
  const message = "is not a copy that this Frostgate can read. Upgrade it, or restore the file.";
  throw badInput([{ file: copyPath(file), message }]);
}

/**
 * Whoever writes a lock can hash any copy into it, so each is made again from the files that people
 * read. That costs a parse of the YAML, and is done before a lock is first trusted.
 */
export async function assertCopiesMatch(
  snapshot: Snapshot,
  dir: string,
  lock: Lock,
): Promise<void> {
  await assertFilesMatch(snapshot, lock);
  const read = async (file: string): Promise<Buffer> => (await snapshot.read(file)) ?? Buffer.of();
  const problems: Problem[] = [];
  for (const path of (await copiesIn(snapshot, dir)).filter((each) => each in lock.files)) {
    const [file, copy] = [path.replace(/\.\w+$/, ""), await read(path)];
    await collecting(problems, async () => {
      const casesFile = parseCopy(file, copy).cases?.file;
      const rows = casesFile ? parseCaseRows(casesFile, await read(casesFile)) : [];
      if (!renderCopy(parseSource(file, await read(file)), casesFile, rows).equals(copy))
        problems.push({ file: path, message: `does not say what ${file} says.` });
    });
  }
  refuse(lock, problems);
}
