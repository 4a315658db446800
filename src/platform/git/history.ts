import type { Entry, PathChange } from "./change.js";
import { git, splitFields } from "./git.js";
import type { Repository } from "./repository.js";

export const ENTRY_TRAILER = "Frostgate-Entry";
export const HEAD_TRAILER = "Frostgate-Head";
export const HARNESS_TRAILER = "Frostgate-Harness";

export interface Commit {
  hash: string;
  tree: string;
  /** Its first parent. Empty for a root commit. */
  parent: string;
  date: string;
  author: string;
  subject: string;
  /** The digests of the archive entries that its trailers name. */
  entries: string[];
  heads: string[];
  /** The folder of the harness whose archive those entries are in. */
  harness: string;
}

/** Commits reachable from `tip`, oldest first. `options` are those of `git log`. */
export async function readHistory(
  root: string,
  tip: string,
  options: readonly string[],
): Promise<Commit[]> {
  // No message can hold a NUL, so none can pass for a second commit.
  const format = ["-z", "--no-show-signature", "--format=%H %T %P%n%cI%n%an%n%B"];
  const log = await git(root, ["log", "--reverse", ...format, tip, ...options, "--"]);
  return splitFields(log).map(parseCommit);
}

/** What each commit changes from its first parent, by the commit's hash. One process serves all. */
export async function readChanges(
  root: string,
  commits: readonly Commit[],
): Promise<Map<string, PathChange[]>> {
  if (commits.length === 0) return new Map();
  const input = commits.map(({ hash, parent }) => `${hash} ${parent}\n`).join("");
  return parseDiff(await git(root, ["diff-tree", "--stdin", "-r", ...RAW_DIFF], { input }));
}

export const RAW_DIFF = ["-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none"];

/**
 * Reads git's raw diff format: ":<mode> <mode> <id> <id> <status>", and then a path. Each change
 * is listed under the commit that is named before it, or else under "".
 */
export function parseDiff(output: string): Map<string, PathChange[]> {
  const entry = (mode: string = "", oid: string = ""): Entry | null =>
    mode === "000000" ? null : { mode, oid };
  let changes: PathChange[] = [];
  const byCommit = new Map([["", changes]]);
  const fields = splitFields(output).values();
  for (const field of fields) {
    if (field.startsWith(":")) {
      const [oldMode, newMode, oldId, newId] = field.slice(1).split(" ");
      const path = fields.next().value ?? "";
      changes.push({ path, before: entry(oldMode, oldId), after: entry(newMode, newId) });
    } else {
      changes = [];
      byCommit.set(field, changes);
    }
  }
  return byCommit;
}

/** Whether this clone lacks the older part of a branch's own line of commits. */
export async function isHistoryCut(repository: Repository, tip: string): Promise<boolean> {
  if (!repository.isShallow) return false;
  const oldest = await git(repository.root, ["rev-list", "--first-parent", "--max-parents=0", tip]);
  // Git hides the parents of a shallow clone's oldest commit, but the commit still names them.
  return /^tree \w+\nparent /.test((await repository.objects.read(oldest)).toString());
}

function parseCommit(record: string): Commit {
  const [ids = "", date = "", author = "", subject = "", ...body] = record.split("\n");
  const [hash = "", tree = "", parent = ""] = ids.split(" ");
  const trailers = (name: string): string[] =>
    body.filter((line) => line.startsWith(`${name}: `)).map((line) => line.slice(name.length + 2));
  const digests = (name: string): string[] =>
    trailers(name).flatMap((value) => /^[0-9a-f]{64}(?=\s*$)/.exec(value) ?? []);
  const [entries, heads] = [digests(ENTRY_TRAILER), digests(HEAD_TRAILER)];
  const harness = trailers(HARNESS_TRAILER).at(-1) ?? "";
  return { hash, tree, parent, date, author, subject, entries, heads, harness };
}
