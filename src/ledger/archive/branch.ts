// The layout of the shared archive's branch. A commit holds only what it adds: new lines of the log
// in entries.jsonl, and the evidence that they name. So a push or a fetch costs the same however
// long the archive is, and only a forced push can take an entry away.
// On a branch that Frostgate 1.0 began, log.jsonl holds the whole log. The last such commit is read as the first batch.

import type { LedgerEntry } from "../../domain/entry.js";
import { git } from "../../platform/git/git.js";
import type { Repository } from "../../platform/git/repository.js";
import { Snapshot } from "../../platform/git/snapshot.js";
import { MIB } from "../../platform/limits.js";
import type { ParseEntry } from "../chain.js";
import { type Head, linkProblem } from "../chain.js";
import { startsWith } from "./log.js";

export interface BranchCommit {
  commit: string;
  snapshot: Snapshot;
}

/** What one commit adds to the archive. */
export interface Batch {
  lines: Buffer;
  entries: LedgerEntry[];
  /** The git object of each evidence file, by the file's digest. */
  evidence: Map<string, string>;
}

/** The branch does not hold one unbroken chain. The message says where it breaks. */
export class BrokenBranch extends Error {}

const ENTRIES = "entries.jsonl";
const WHOLE_LOG = "log.jsonl";
const EMPTY = Buffer.alloc(0);
const BATCH_BYTES = 4 * MIB;
const READ_AHEAD = 256;

/** Ends log.jsonl, so that Frostgate 1.0 asks to be upgraded, and does not go on with the old log. */
const MOVED = Buffer.from(
  `{"format":2,"note":"The log goes on in the ${ENTRIES} of each commit on this branch."}\n`,
);

/** The whole archive, oldest batch first. */
export async function* readBranch(
  repository: Repository,
  tip: string,
  parse: ParseEntry,
): AsyncGenerator<Batch> {
  const listed = await git(repository.root, ["rev-list", "--first-parent", "--reverse", tip, "--"]);
  const commits = listed.split("\n");
  let start = 0;
  for await (const snapshot of readSnapshots(repository, commits)) {
    if (await holdsBatch(snapshot)) break;
    start += 1;
  }
  yield* readCommits(repository, commits.slice(Math.max(start - 1, 0)), null, EMPTY, parse);
}

/**
 * The batches after the commit `seen`, for a log that ends with the line `last`. Undefined unless
 * that commit ends with the same line, and the branch has only grown since.
 */
export async function readBranchSince(
  repository: Repository,
  tip: string,
  seen: BranchCommit,
  last: string,
  parse: ParseEntry,
): Promise<Batch[] | undefined> {
  const head = parse(last);
  if (typeof head === "string" || String(await readLastLine(seen)) !== `${last}\n`)
    return undefined;
  if (tip === seen.commit) return [];
  const range = ["--first-parent", "--reverse", "--parents", `${seen.commit}..${tip}`, "--"];
  const listed = await git(repository.root, ["rev-list", ...range]);
  const rows = listed.split("\n").map((row) => row.split(" "));
  if (rows[0]?.[1] !== seen.commit || !(await holdsBatch(seen.snapshot))) return undefined;
  const [commits, known] = [rows.map(([commit = ""]) => commit), await readLogLines(seen.snapshot)];
  const batches: Batch[] = [];
  for await (const batch of readCommits(repository, commits, head, known, parse))
    batches.push(batch);
  return batches;
}

/** Commits lines of the log and their evidence on top of `parent`. No ref moves. */
export async function commitBatch(
  repository: Repository,
  parent: BranchCommit | null,
  lines: Buffer,
  evidence: ReadonlyMap<string, Buffer>,
): Promise<BranchCommit> {
  const before = parent?.snapshot ?? Snapshot.of(repository.objects, null);
  // A long history that is shared for the first time goes up in parts that are quick to read.
  const end = lines.indexOf("\n", BATCH_BYTES) + 1 || lines.length;
  const files = new Map<string, Buffer | null>([
    [ENTRIES, lines.subarray(0, end)],
    ["evidence", null],
  ]);
  for (const [digest, bytes] of evidence) files.set(`evidence/${digest}.gz`, bytes);
  if (!(await holdsBatch(before)))
    files.set(WHOLE_LOG, Buffer.concat([await readLogLines(before), MOVED]));

  const snapshot = await before.withFiles(files);
  const message = "Append to the Frostgate archive\n";
  const commit = await repository.commit(snapshot, parent?.commit ?? null, message, "unsigned");
  if (end === lines.length) return { commit, snapshot };
  return commitBatch(repository, { commit, snapshot }, lines.subarray(end), new Map());
}

/** The entries in some lines, if each follows the one before. Otherwise, what is wrong. */
export function parseLines(
  lines: Buffer,
  start: Head | null,
  parse: ParseEntry,
): LedgerEntry[] | string {
  const entries: LedgerEntry[] = [];
  for (let at = 0, head = start; at < lines.length; ) {
    const end = lines.indexOf("\n", at);
    const entry = end === -1 ? "is cut short" : parse(lines.toString("utf8", at, end));
    const problem = typeof entry === "string" ? entry : linkProblem(head, entry);
    if (typeof entry === "string" || problem !== null)
      return `line ${(head?.seq ?? 0) + 1} of its log ${problem}`;
    entries.push(entry);
    [at, head] = [end + 1, entry];
  }
  return entries;
}

/** The newest line of the log at a commit, with its newline. */
export async function readLastLine({ snapshot }: BranchCommit): Promise<Buffer> {
  const lines = await readLogLines(snapshot);
  return lines.subarray(lines.lastIndexOf("\n", -2) + 1);
}

/**
 * A commit that does not continue the chain adds nothing. It is an error only as the newest one,
 * so that `git revert` can mend a branch that takes no forced push.
 */
async function* readCommits(
  repository: Repository,
  commits: readonly string[],
  start: Head | null,
  startLines: Buffer,
  parse: ParseEntry,
): AsyncGenerator<Batch> {
  let [head, known] = [start, startLines];
  let problem: string | null = null;
  for await (const snapshot of readSnapshots(repository, commits)) {
    const held = await readLogLines(snapshot);
    const isContinued = startsWith(held, known);
    const lines = isContinued ? held.subarray(known.length) : held;
    const entries =
      isContinued || lines.length > 0
        ? parseLines(lines, head, parse)
        : "its newest commit holds no log";
    problem = typeof entries === "string" ? entries : null;
    if (typeof entries === "string") continue;
    [head, known] = [entries.at(-1) ?? head, held];
    yield { lines, entries, evidence: await evidenceIn(snapshot) };
  }
  if (problem !== null) throw new BrokenBranch(problem);
}

async function* readSnapshots(
  repository: Repository,
  commits: readonly string[],
): AsyncGenerator<Snapshot> {
  for (let at = 0; at < commits.length; at += READ_AHEAD) {
    const next = commits.slice(at, at + READ_AHEAD);
    yield* await Promise.all(next.map((commit) => repository.snapshotOf(commit)));
  }
}

async function holdsBatch(snapshot: Snapshot): Promise<boolean> {
  return (await snapshot.entry(ENTRIES)) !== undefined;
}

async function readLogLines(snapshot: Snapshot): Promise<Buffer> {
  const batch = await snapshot.read(ENTRIES);
  if (batch !== undefined) return batch;
  const whole = (await snapshot.read(WHOLE_LOG)) ?? EMPTY;
  return whole.subarray(-MOVED.length).equals(MOVED) ? whole.subarray(0, -MOVED.length) : whole;
}

async function evidenceIn(snapshot: Snapshot): Promise<Map<string, string>> {
  const evidence = new Map<string, string>();
  for (const [path, { oid }] of await snapshot.list(["evidence"])) {
    const digest = /([0-9a-f]{64})\.gz$/.exec(path)?.[1];
    if (digest !== undefined) evidence.set(digest, oid);
  }
  return evidence;
}
