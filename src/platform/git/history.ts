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
  return splitFields(await git(root, ["log", "--reverse", ...format, tip, ...options, "--"])).map(
    parseCommit,
  );
}

/** What each commit changes from its first parent, by the commit's hash. One process serves all. */
export async function readChanges(
  root: string,
  commits: readonly Commit[],
): Promise<Map<string, PathChange[]>> {
  const changes = new Map<string, PathChange[]>();
  if (commits.length === 0) return changes;
  const flags = ["-r", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none"];
  const input = commits.map(({ hash, parent }) => `${hash} ${parent}\n`).join("");
  const fields = splitFields(
    await git(root, ["diff-tree", "--stdin", ...flags], { input }),
  ).values();
  let current: PathChange[] = [];
  for (const field of fields) {
    if (field.startsWith(":")) current.push(parseRawChange(field, fields.next().value ?? ""));
    else {
      current = [];
      changes.set(field, current);
    }
  }
  return changes;
}

/** Reads one line of git's raw diff format: ":<mode> <mode> <id> <id> <status>". */
export function parseRawChange(line: string, path: string): PathChange {
  const [oldMode = "", newMode = "", oldId = "", newId = ""] = line.slice(1).split(" ");
  const entry = (mode: string, oid: string): Entry | null =>
    mode === "000000" ? null : { mode, oid };
  return { path, before: entry(oldMode, oldId), after: entry(newMode, newId) };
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
  return {
    hash,
    tree,
    parent,
    date,
    author,
    subject,
    entries: digests(ENTRY_TRAILER),
    heads: digests(HEAD_TRAILER),
    harness: trailers(HARNESS_TRAILER).at(-1) ?? "",
  };
}
