// Moves a branch to a new commit, and brings along the working tree that has it checked out.
import {
  mkdirSync,
  realpathSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { HarnessError } from "../../errors.js";
import { isCredentialsFile } from "../credentials.js";
import { attempt } from "../files.js";
import { foldersAround } from "../globs.js";
import { ownedName } from "../mutex.js";
import { beforeHandling } from "../signals.js";
import { someOf } from "../words.js";
import { type Entry, MODES, type PathChange, sameEntry } from "./change.js";
import { git, tryGit, updateRef } from "./git.js";
import { mergeEntry } from "./merge.js";
import type { Repository } from "./repository.js";
import { Disk, withLfsContent } from "./worktree.js";

interface Landing {
  branch: string;
  /** Null creates the branch. */
  from: string | null;
  to: string;
  changes: readonly PathChange[];
}

/** The branch moves last. Stopped before that, the working tree only holds the change early. */
export async function land(
  repository: Repository,
  { branch, from, to, changes }: Landing,
): Promise<void> {
  const checkout = from === null ? undefined : await findCheckout(repository.root, branch);
  if (checkout !== undefined) await updateCheckout(checkout, repository, changes);
  await updateRef(repository.root, `refs/heads/${branch}`, to, { from, reason: "frostgate apply" });
}

async function findCheckout(root: string, branch: string): Promise<string | undefined> {
  const worktrees = (await git(root, ["worktree", "list", "--porcelain"])).split("\n\n");
  const own = worktrees.find((lines) => lines.split("\n").includes(`branch refs/heads/${branch}`));
  const path = own && /^worktree (.*)/.exec(own)?.[1];
  return path === undefined ? undefined : attempt(() => realpathSync(path));
}

/** Merges the change into the files and the index. Either may already hold it, or other edits. */
async function updateCheckout(
  root: string,
  repository: Repository,
  changes: readonly PathChange[],
): Promise<void> {
  const { objects } = repository;
  const disk = await Disk.open({ root, objects });
  const index = await readIndex(root);
  const deleted = new Set(changes.flatMap(({ path, after }) => (after === null ? path : [])));
  // A file or a link where a folder is needed, which the change itself does not remove.
  const isInTheWay = (folder: string): boolean =>
    folder !== "" && !deleted.has(folder) && disk.stat(folder)?.isDirectory() === false;
  const steps = [];
  for await (const [change, onDisk] of disk.read(changes)) {
    const inIndex = index.get(change.path) ?? null;
    // A file that was taken out of the index, and is the user's own by now, is left alone.
    const isOwn = isCredentialsFile(change.path) || !sameEntry(onDisk, change.before);
    if (change.after === null && inIndex === null && isOwn) continue;
    const isObstructed = change.after !== null && foldersAround(change.path).some(isInTheWay);
    const file = isObstructed ? undefined : await mergeEntry(onDisk, change, objects);
    // What is staged may be an earlier draft of the very change. The file then supersedes it.
    const staged = (await mergeEntry(inIndex, change, objects)) ?? change.after;
    steps.push({ path: change.path, onDisk, file, staged });
  }
  const blocked = steps.filter(({ file }) => file === undefined).map(({ path }) => path);
  if (blocked.length > 0) {
    throw new HarnessError("CANNOT_APPLY", {
      message: `Other edits to ${someOf(blocked)} in ${root} overlap the accepted change, and would be lost.`,
      hint: "Set them aside with `git stash`, apply again, then `git stash pop`.",
    });
  }
  await repository.store(steps.flatMap(({ staged }) => staged?.oid ?? []));
  const none = { mode: 0, oid: objects.hash("blob", Buffer.alloc(0)) };
  const input = steps
    .map(({ path, staged }) => `${(staged ?? none).mode} ${(staged ?? none).oid}\t${path}\0`)
    .join("");
  await git(root, ["update-index", "--add", "--replace", "-z", "--index-info"], { input });
  const writes = steps.filter(({ onDisk, file }) => !sameEntry(onDisk, file));
  await beforeHandling(writes.length);
  const removed = writes.flatMap(({ path, file }) => (file === null ? path : []));
  for (const path of removed) attempt(() => unlinkSync(join(root, path)));
  // The folders that this leaves empty go too, the deepest first.
  const folders = new Set(removed.flatMap((path) => foldersAround(path).slice(0, -1)));
  for (const folder of [...folders].sort().reverse()) attempt(() => rmdirSync(join(root, folder)));
  for (const { path, file } of writes)
    if (file) await writeEntry(join(root, path), file, repository);
  await tryGit(root, ["update-index", "-q", "--refresh"]);
}

async function readIndex(root: string): Promise<Map<string, Entry>> {
  const listed = await git(root, ["ls-files", "-z", "--stage"]);
  const lines = [...listed.matchAll(/(\d+) (\w+) \d\t([^\0]*)/g)];
  return new Map(lines.map(([, mode = "", oid = "", path = ""]) => [path, { mode, oid }]));
}

async function writeEntry(
  path: string,
  { mode, oid }: Entry,
  { objects, layout }: Repository,
): Promise<void> {
  mkdirSync(mode === MODES.submodule ? path : dirname(path), { recursive: true });
  if (mode === MODES.submodule) return;
  const bytes = withLfsContent(await objects.read(oid), layout.commonDir);
  const draft = join(dirname(path), `.frostgate-${ownedName()}`);
  try {
    if (mode === MODES.symlink) symlinkSync(bytes, draft);
    else writeFileSync(draft, bytes, { mode: mode === MODES.executable ? 0o777 : 0o666 });
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}
