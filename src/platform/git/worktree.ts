// Reads the working tree into a snapshot, without touching the index.
import {
  existsSync,
  fstatSync,
  lstatSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  type Stats,
} from "node:fs";
import { dirname, join } from "node:path";
import { HarnessError } from "../../errors.js";
import { sha256 } from "../digest.js";
import { shellWord } from "../escape.js";
import { attempt, readInput } from "../files.js";
import { isUnder } from "../globs.js";
import { assertWithin } from "../limits.js";
import { beforeHandling } from "../signals.js";
import { someOf } from "../words.js";
import { type Entry, isRegular, MODES, type PathChange, sameEntry } from "./change.js";
import { git, splitFields, tryGit } from "./git.js";
import type { Repository } from "./repository.js";
import { asFile, type Limited, Snapshot } from "./snapshot.js";

const LEDGER = /(^|\/)archive\/ledger(\/|$)/;

/** How many files share one question to git about their attributes. */
const BATCH = 1000;

interface Worktree {
  committed: Snapshot;
  /** The files that git neither tracks nor ignores. */
  untracked: string[];
  readTracked(limited?: Limited): Promise<Snapshot>;
  /** A snapshot with these files as they are on disk. */
  read(snapshot: Snapshot, paths: readonly string[], limited?: Limited): Promise<Snapshot>;
}

/** Every file that git does not ignore, for an owner who is writing a harness. */
export async function readWorktree(repository: Repository): Promise<Snapshot> {
  const { untracked, readTracked, read } = await openWorktree(repository);
  return read(await readTracked(), untracked);
}

/**
 * Git's word that a file is unchanged is not taken under `watched`, nor where the index was told to
 * look away. `head` is for a caller that has already read HEAD.
 */
export async function openWorktree(
  repository: Repository,
  watched: readonly string[] = [],
  head?: Snapshot,
): Promise<Worktree> {
  const { root, objects } = repository;
  const committed = head ?? (await repository.find("HEAD"))?.snapshot ?? Snapshot.of(objects, null);
  const comparing = ["-z", "--name-only", "--no-renames", "--ignore-submodules=dirty"];
  const [listed, dirty, disk] = await Promise.all([
    git(root, ["ls-files", "-z", "-v", "--cached", "--others", "--exclude-standard"]),
    git(root, ["diff-index", ...comparing, committed.tree]),
    Disk.open(repository),
  ]);
  const tracked = new Set(splitFields(dirty));
  const removed = new Set(tracked);
  const untracked: string[] = [];
  for (const line of splitFields(listed)) {
    const [tag, path] = [line.charAt(0), line.slice(2).replace(/\/$/, "")];
    if (tag === "?") {
      if (!LEDGER.test(path)) untracked.push(path);
      continue;
    }
    removed.delete(path);
    // A sparse checkout leaves files out on purpose.
    if (tag.toUpperCase() === "S" && disk.stat(path) === undefined) continue;
    if (tag !== "H" || watched.some((folder) => isUnder(path, folder))) tracked.add(path);
  }
  await beforeHandling(untracked.length);

  const read: Worktree["read"] = async (snapshot, paths, limited) => {
    const files = await Promise.all(
      paths.map(async (path) => ({ path, before: asFile(await snapshot.entry(path)) })),
    );
    const edits = new Map<string, Entry | null>();
    let bytes = 0;
    for await (const [{ path, before }, after] of disk.read(files)) {
      if (sameEntry(before, after)) continue;
      edits.set(path, after);
      if (edits.size % BATCH === 0) await beforeHandling(edits.size);
      if (!limited) continue;
      bytes += isRegular(after) ? (await objects.read(after.oid)).length : 0;
      assertWithin("changeFiles", edits.size);
      assertWithin("changeBytes", bytes);
    }
    return snapshot.with(edits);
  };
  // A file that was taken out of the index is deleted, whatever lies at its path now.
  const indexed = await committed.with(new Map([...removed].map((path) => [path, null])));
  const suspects = [...tracked].filter((path) => !removed.has(path));
  return {
    committed,
    untracked: withoutOurOutput(root, untracked),
    readTracked: (limited) => read(indexed, suspects, limited),
    read,
  };
}

/** `frostgate evaluate > report.md` creates that file before Frostgate starts. */
function withoutOurOutput(root: string, paths: string[]): string[] {
  const outputs = [1, 2].flatMap((handle) => attempt(() => fstatSync(handle)) ?? []);
  if (!outputs.some((output) => output.isFile())) return paths;
  return paths.filter((path) => {
    const stats = attempt(() => lstatSync(join(root, path)));
    return !outputs.some(({ ino, dev }) => stats?.ino === ino && stats.dev === dev);
  });
}

type Committed = Pick<PathChange, "path" | "before">;

/** Files on disk, as `git add` would record them, but with none of the repository's filters run. */
export class Disk {
  private constructor(
    private readonly repository: Pick<Repository, "root" | "objects">,
    private readonly config: string,
  ) {}

  static async open(repository: Pick<Repository, "root" | "objects">): Promise<Disk> {
    const keys = "^(core\\.(autocrlf|filemode|symlinks)|filter\\.lfs\\..*)$";
    const { stdout } = await tryGit(repository.root, ["config", "--get-regexp", keys]);
    return new Disk(repository, stdout.toString());
  }

  /** Undefined for a path that is absent, or reached only through a symbolic link. */
  stat(path: string): Stats | undefined {
    const full = join(this.repository.root, path);
    return attempt(() =>
      realpathSync.native(dirname(full)) === dirname(full) ? lstatSync(full) : undefined,
    );
  }

  /** Each file with what the disk holds at its path, one at a time, so that the caller can stop. */
  async *read<File extends Committed>(
    files: readonly File[],
  ): AsyncGenerator<[File, Entry | null]> {
    for (let start = 0; start < files.length; start += BATCH) {
      const batch = files.slice(start, start + BATCH);
      let asked: Promise<Map<string, Attributes>> | undefined;
      const attributesOf = async (path: string): Promise<Attributes> => {
        asked ??= readAttributes(this.repository.root, batch);
        return (await asked).get(path) ?? {};
      };
      for (const file of batch) yield [file, await this.entry(file, attributesOf)];
    }
  }

  private async entry(
    { path, before }: Committed,
    attributesOf: (path: string) => Promise<Attributes>,
  ): Promise<Entry | null> {
    const { root, objects } = this.repository;
    const [full, stats] = [join(root, path), this.stat(path)];
    if (stats?.isSymbolicLink())
      return { mode: MODES.symlink, oid: objects.put("blob", readlinkSync(full, "buffer")) };
    if (stats?.isDirectory()) return readSubmodule(full, before);
    if (!stats?.isFile()) return null;
    const [mode, bytes] = [this.readMode(stats, before), readInput(full, path)];
    const oid = objects.hash("blob", bytes);
    if (oid === before?.oid) return { mode, oid };

    // Git may store other bytes than are on disk: an LFS pointer, or LF for CRLF.
    const storedAs = (stored: Buffer): Entry => ({ mode, oid: objects.put("blob", stored) });
    const hasCrlf = bytes.includes("\r\n") && !bytes.includes(0);
    const hasLfs = /^filter\.lfs\./m.test(this.config);
    const { filter, text, eol } = hasCrlf || hasLfs ? await attributesOf(path) : {};
    const isInLfs = hasLfs
      ? filter === "lfs"
      : before && objects.hash("blob", pointerTo(bytes)) === before.oid;
    if (isInLfs) return storedAs(pointerTo(bytes));
    if (!hasCrlf || text === "unset") return { mode, oid: objects.put("blob", bytes, oid) };
    const isText = text === "set" || (text === "unspecified" && eol !== "unspecified");
    const isAuto = text === "auto" || /^core\.autocrlf (true|input)$/im.test(this.config);
    const hadCrlf = isRegular(before) && (await objects.read(before.oid)).includes("\r\n");
    if (!isText && (!isAuto || hadCrlf)) return storedAs(bytes);
    return storedAs(Buffer.from(bytes.toString("latin1").replaceAll("\r\n", "\n"), "latin1"));
  }

  private readMode(stats: Stats, before: Entry | null): string {
    if (before?.mode === MODES.symlink && /^core\.symlinks false$/m.test(this.config))
      return MODES.symlink;
    if (/^core\.filemode false$/m.test(this.config))
      return isRegular(before) ? before.mode : MODES.file;
    return stats.mode & 0o100 ? MODES.executable : MODES.file;
  }
}

async function readSubmodule(folder: string, before: Entry | null): Promise<Entry | null> {
  const head =
    existsSync(join(folder, ".git")) &&
    (await tryGit(folder, ["rev-parse", "--verify", "HEAD"], { env: { GIT_DIR: ".git" } }));
  if (head && head.code === 0) return { mode: MODES.submodule, oid: `${head.stdout}`.trim() };
  return before?.mode === MODES.submodule ? before : null;
}

async function readAttributes(root: string, files: Committed[]): Promise<Map<string, Attributes>> {
  const asked = ["check-attr", "-z", "--stdin", "filter", "text", "eol"];
  const input = files.map(({ path }) => path).join("\0");
  const fields = splitFields(await git(root, asked, { input }));
  const attributes = new Map<string, Attributes>();
  for (let at = 0; at < fields.length; at += 3) {
    const [path = "", name = "", value] = fields.slice(at, at + 3);
    attributes.set(path, { ...attributes.get(path), [name]: value });
  }
  return attributes;
}

// Git LFS keeps a file's content outside git, and commits a short pointer in its place. The format
// is in docs/spec.md of the git-lfs project.

const LONGEST_POINTER = 1024;
const POINTER = /^\s*version \S+\r?\n(?:.*\r?\n)*?oid sha256:[0-9a-f]{64}\r?\nsize \d+\s*$/;

function isPointer(bytes: Buffer): boolean {
  return bytes.length < LONGEST_POINTER && POINTER.test(bytes.toString("latin1"));
}

/** What git stores for a file that LFS tracks. */
function pointerTo(content: Buffer): Buffer {
  if (content.length === 0 || isPointer(content)) return content;
  return Buffer.from(
    `version https://git-lfs.github.com/spec/v1\noid sha256:${sha256(content)}\nsize ${content.length}\n`,
  );
}

/** The content that a pointer stands for, if this clone has fetched it. Other bytes stay as they are. */
export function withLfsContent(bytes: Buffer, commonDir: string): Buffer {
  const digest = isPointer(bytes) ? /^oid sha256:(\w+)/m.exec(bytes.toString())?.[1] : undefined;
  if (digest === undefined) return bytes;
  const file = join(commonDir, "lfs/objects", digest.slice(0, 2), digest.slice(2, 4), digest);
  const content = attempt(() => readFileSync(file));
  return content !== undefined && sha256(content) === digest ? content : bytes;
}

/** Suites, gates and reviewers would all read the pointer, while the agent reads the content. */
export async function refusePointers(snapshot: Snapshot, paths: readonly string[]): Promise<void> {
  const contents = await Promise.all(paths.map((path) => snapshot.read(path)));
  const stored = paths.filter((_path, at) => contents[at] !== undefined && isPointer(contents[at]));
  const [first] = stored;
  if (first === undefined) return;
  throw new HarnessError("BAD_INPUT", {
    message: `Git LFS holds the content of ${someOf(stored)}, and Frostgate reads only what is in git itself.`,
    hint: `Keep it in git: add the line \`${first.replaceAll(" ", "[[:space:]]")} !filter\` to the end of .gitattributes, run \`git add --renormalize ${shellWord(first)}\`, and commit both.`,
  });
}

type Attributes = Partial<Record<"filter" | "text" | "eol", string>>;
