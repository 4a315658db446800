// Applies a change to files that may have moved on: the base as it is now, or a working tree.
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
import { badInput, HarnessError } from "../../errors.js";
import { sum } from "../collections.js";
import { isCredentialsFile } from "../credentials.js";
import { attempt } from "../files.js";
import { asText } from "../formats/decode.js";
import { foldersAround } from "../globs.js";
import { assertWithin } from "../limits.js";
import { ownedName } from "../mutex.js";
import { withScratch } from "../process.js";
import { beforeHandling } from "../signals.js";
import { someOf } from "../words.js";
import { contentIds, type Entry, isRegular, MODES, type PathChange, sameEntry } from "./change.js";
import { CatFile, git, objectSizes, tryGit, updateRef } from "./git.js";
import { parseDiff, RAW_DIFF } from "./history.js";
import type { ObjectStore } from "./objects.js";
import type { Repository, Revision } from "./repository.js";
import { editsOf, type Snapshot } from "./snapshot.js";
import { Disk, withLfsContent } from "./worktree.js";

/**
 * Applies changes to the base as it is now, so that a branch that is merely behind undoes nothing.
 * Paths for which `overrides` holds are taken as they are: they are about to be rejected anyway.
 */
export async function replayOnto(
  base: Revision,
  changes: readonly PathChange[],
  overrides: (path: string) => boolean,
): Promise<Snapshot> {
  const edits = new Map<string, Entry | null>();
  const conflicts: string[] = [];
  const changed = new Set(changes.map(({ path }) => path));
  for (const change of changes) {
    const found = await base.snapshot.entry(change.path);
    // A folder in the way is only a conflict if the change does not empty it.
    const isEmptied =
      found?.mode === MODES.folder &&
      [...(await base.snapshot.list([change.path])).keys()].every((path) => changed.has(path));
    const current = isEmptied ? null : (found ?? null);
    const merged = overrides(change.path)
      ? change.after
      : await mergeEntry(current, change, base.snapshot.objects);
    if (merged === undefined) conflicts.push(change.path);
    else edits.set(change.path, merged);
  }
  if (conflicts.length === 0) return base.snapshot.with(edits);
  throw new HarnessError("CONFLICT", {
    message: `The change conflicts with newer commits on ${base.name}, in ${someOf(conflicts)}.`,
    hint: `Merge or rebase onto ${base.name}, and evaluate again.`,
  });
}

/** A three-way merge of one path. Undefined on a conflict. */
async function mergeEntry(
  current: Entry | null,
  { before, after }: PathChange,
  objects: ObjectStore,
): Promise<Entry | null | undefined> {
  if (sameEntry(current, before) || sameEntry(current, after)) return after;
  if (!isRegular(current) || !isRegular(before) || !isRegular(after)) return undefined;
  return withScratch(async (folder) => {
    for (const [name, { oid }] of Object.entries({ current, before, after }))
      writeFileSync(join(folder, name), await objects.read(oid));
    const merged = await tryGit(folder, ["merge-file", "-p", "current", "before", "after"]);
    const mode = after.mode === before.mode ? current.mode : after.mode;
    return merged.code === 0 ? { mode, oid: objects.put("blob", merged.stdout) } : undefined;
  });
}

const WHOLE_INDEX = ["-c", "core.splitIndex=false"];

/**
 * Has git apply a patch in an index and an object folder of its own, and reads the result back.
 * A patch can copy a file or guess at its lines, so git is not given the `hidden` ones. A patch
 * that needs one counts as overwriting it.
 */
export function applyPatch(
  { root, objects, layout }: Repository,
  base: Revision,
  file: string,
  saved: Buffer,
  hidden: readonly string[] = [],
): Promise<Snapshot> {
  const input = asGitWroteIt(saved);
  assertNotTooLarge(input.toString("latin1"));
  return withScratch(async (folder) => {
    const env = {
      GIT_INDEX_FILE: join(folder, "index"),
      GIT_OBJECT_DIRECTORY: join(folder, "objects"),
      GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(layout.commonDir, "objects")),
    };
    mkdirSync(env.GIT_OBJECT_DIRECTORY);
    await git(root, [...WHOLE_INDEX, "read-tree", base.commit], { env });
    if (hidden.length > 0) {
      const removal = [...WHOLE_INDEX, "update-index", "--force-remove", "-z", "--stdin"];
      await git(root, removal, { env, input: hidden.join("\0") });
    }
    const applying = [...WHOLE_INDEX, "apply", "--cached", "--whitespace=nowarn"];
    const { code, stderr } = await tryGit(root, applying, { env, input });
    if (code !== 0) {
      const needed = hidden.find((path) => stderr.includes(`${path}: `));
      if (needed !== undefined) return base.snapshot.withFiles(new Map([[needed, saved]]));
      const complaint = stderr.replaceAll("error: ", "").split("\n").slice(0, 10).join("; ");
      throw badInput(
        [{ file, message: `does not apply to ${base.name}: ${complaint}` }],
        `Make it again with \`git diff ${base.name} --output=FILE\`, which also keeps its line endings. A proposal's name ends in .yaml or .json.`,
      );
    }
    const listed = await git(root, ["diff-index", "--cached", ...RAW_DIFF, base.commit], { env });
    const changes = parseDiff(listed).get("") ?? [];
    const sizes = await objectSizes(root, contentIds(changes.map(({ after }) => after)), env);
    assertWithin("changeBytes", sum([...sizes.values()]));
    const reader = new CatFile(root, env);
    const blobs = await Promise.all([...sizes.keys()].map((oid) => reader.find(oid))).finally(() =>
      reader.close(),
    );
    for (const blob of blobs) if (blob !== undefined) objects.put("blob", blob.bytes);
    const made = changes.filter(({ path, after }) => after !== null || !hidden.includes(path));
    return base.snapshot.with(editsOf(made));
  });
}

/**
 * An editor or a shell may have saved it in UTF-16, or with other line endings. Git ends a header
 * in LF, so what else ends one here was added to every line.
 */
function asGitWroteIt(saved: Buffer): Buffer {
  const text = asText(saved);
  if (text === null) return saved;
  const ending = /^(?:diff |--- ).*?(\r*\n|\r)/m.exec(text)?.[1] ?? "\n";
  const plain = ending === "\n" ? text : text.replaceAll(ending, "\n");
  return Buffer.from(plain.endsWith("\n") ? plain : `${plain}\n`);
}

/** Git holds the whole result in memory, so what the headers announce is checked first. */
function assertNotTooLarge(patch: string): void {
  for (const header of [/^diff --git /gm, /^\+\+\+ .*\n@@ /gm]) {
    let files = 0;
    while (header.test(patch)) assertWithin("changeFiles", ++files);
  }
  const binaries = patch.matchAll(/^GIT binary patch\nliteral (\d+)$/gm);
  assertWithin("changeBytes", sum([...binaries].map(([, size]) => Number(size))));
}

interface Landing {
  branch: string;
  /** Null creates the branch. */
  from: string | null;
  to: string;
  changes: readonly PathChange[];
}

/**
 * Moves a branch, and brings along the working tree that has it checked out. The branch moves
 * last, so if this is stopped, the working tree only holds the change early.
 */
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
