// A workspace that an untrusted program works in: how it is filled, read and repaired. No link leads out.

import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join, posix } from "node:path";
import { unique } from "../collections.js";
import { byCodeUnit, sha256 } from "../digest.js";
import { attempt, namesIn } from "../files.js";
import { asText, fileText } from "../formats/decode.js";
import { isBlob, MODES } from "../git/change.js";
import type { Snapshot } from "../git/snapshot.js";
import { LIMITS } from "../limits.js";
import { createScratch, removeScratch } from "../process.js";

/** Undefined for a file that can only be listed, such as one whose name is not UTF-8. */
type Stats = fs.Stats | undefined;

interface Change {
  path: string;
  status: "added" | "modified" | "deleted";
  text?: string | undefined;
  digest?: string | undefined;
}

/** Notes what a workspace holds. The function that it returns lists what has changed since. */
export function watchChanges(root: string): () => Change[] {
  const files = (): Map<string, Stats> =>
    new Map([...walk(root, ".git")].filter(([, stats]) => !stats?.isDirectory()));
  const read = (path: string, stats: Stats): Buffer | undefined =>
    stats?.isFile() && stats.size <= LIMITS.outputBytes
      ? attempt(() => fs.readFileSync(join(root, path)))
      : undefined;
  const fingerprint = (path: string, stats: Stats): string => {
    if (stats?.isSymbolicLink()) return `link ${attempt(() => fs.readlinkSync(join(root, path)))}`;
    const bytes = read(path, stats);
    return `${stats?.mode} ${bytes === undefined ? `${stats?.size} ${stats?.mtimeMs}` : sha256(bytes)}`;
  };

  const before = new Map([...files()].map(([path, stats]) => [path, fingerprint(path, stats)]));
  return () => {
    const after = files();
    const changes = unique([...before.keys(), ...after.keys()]).flatMap((path): Change[] => {
      if (!after.has(path)) return [{ path, status: "deleted" }];
      if (!before.has(path)) return [{ path, status: "added" }];
      const isSame = before.get(path) === fingerprint(path, after.get(path));
      return isSame ? [] : [{ path, status: "modified" }];
    });
    // Packages that were installed or built can be thousands of files, and lie deep.
    const depth = ({ path }: Change): number => path.split("/").length;
    return changes
      .sort((a, b) => depth(a) - depth(b) || byCodeUnit(a.path, b.path))
      .slice(0, LIMITS.changedFiles)
      .map((change) => ({ ...change, ...excerpt(read(change.path, after.get(change.path))) }));
  };
}

function excerpt(bytes: Buffer | undefined): Pick<Change, "text" | "digest"> {
  if (bytes === undefined) return {};
  const text = asText(bytes)?.slice(0, LIMITS.changedText);
  if (text === undefined) return { digest: sha256(bytes) };
  return text.length < LIMITS.changedText ? { text } : { text, digest: sha256(bytes) };
}

/** Removes what is at a path, and any file or link that stands where a folder above it should. */
export function clearPath(root: string, path: string): void {
  let at = root;
  for (const name of path.split("/")) {
    at = join(at, name);
    if (!fs.lstatSync(at, { throwIfNoEntry: false })?.isDirectory()) break;
  }
  fs.rmSync(at, { recursive: true, force: true });
}

/** Each file and folder, less those that are named `skipped`. */
function* walk(root: string, skipped?: string): Generator<[string, Stats]> {
  const folders = [""];
  for (const folder of folders) {
    for (const name of namesIn(`${root}/${folder}`)) {
      if (name === skipped) continue;
      const path = folder + name;
      const stats = attempt(() => fs.lstatSync(`${root}/${path}`));
      if (stats?.isDirectory()) folders.push(`${path}/`);
      yield [path, stats];
    }
  }
}

// Writing thousands of files takes far longer than seeing that nobody has touched them, so a large
// workspace that one attempt left as it was goes to the next attempt with the same files.
const FEWEST_FILES = 200;
const MOST_SPARES = 8;

/** Oldest first. */
const spares: { tree: string; scratch: string; stamp: string }[] = [];

/** Puts a snapshot's files in a new folder. Call the result when nothing runs there any more. */
export async function borrowWorkspace(snapshot: Snapshot, root: string): Promise<() => void> {
  const { tree } = snapshot;
  const stamp = takeSpare(tree, root) ?? (await writeStamped(snapshot, root));
  return () => {
    if (stamp === undefined || attempt(() => readStamp(root).stamp) !== stamp) return;
    const scratch = createScratch();
    fs.renameSync(root, join(scratch, "work"));
    if (!process.listeners("exit").includes(removeSpares)) process.on("exit", removeSpares);
    spares.push({ tree, scratch, stamp });
    for (const old of spares.splice(0, spares.length - MOST_SPARES)) removeScratch(old.scratch);
  };
}

function takeSpare(tree: string, root: string): string | undefined {
  const at = spares.findLastIndex((spare) => spare.tree === tree);
  const [spare] = at === -1 ? [] : spares.splice(at, 1);
  if (spare === undefined) return undefined;
  // A worker can keep one for days, while the system clears out old temporary files.
  const isWhole = attempt(() => readStamp(join(spare.scratch, "work")).stamp) === spare.stamp;
  if (isWhole) fs.renameSync(join(spare.scratch, "work"), root);
  removeScratch(spare.scratch);
  return isWhole ? spare.stamp : undefined;
}

async function writeStamped(snapshot: Snapshot, root: string): Promise<string | undefined> {
  if ((await writeWorkspace(snapshot, root)) < FEWEST_FILES) return undefined;
  const { stamp, newest } = readStamp(root);
  // A change would not show if it came within the same tick of the file system's clock.
  fs.utimesSync(root, new Date(), new Date());
  return fs.lstatSync(root).ctimeMs > newest ? stamp : undefined;
}

/** Any change to a file moves its ctime, which no program can set back. */
function readStamp(root: string): { stamp: string; newest: number } {
  const hash = createHash("sha256").update(`${fs.lstatSync(root).mode}`);
  let newest = 0;
  for (const [path, stats] of walk(root)) {
    hash.update(`/${path}/${stats?.ino} ${stats?.ctimeMs}`);
    newest = Math.max(newest, stats?.ctimeMs ?? Infinity);
  }
  return { stamp: hash.digest("hex"), newest };
}

function removeSpares(): void {
  for (const { scratch } of spares.splice(0)) removeScratch(scratch);
}

/** Writes a snapshot's raw blobs into a folder, and returns how many there were. */
export async function writeWorkspace(snapshot: Snapshot, root: string): Promise<number> {
  const entries = [...(await snapshot.list())].filter(([, entry]) => isBlob(entry));
  const read = (oid: string): Promise<Buffer> => snapshot.objects.read(oid);
  const files = await Promise.all(
    entries.map(async ([path, { mode, oid }]) => ({ path, mode, bytes: await read(oid) })),
  );
  for (const folder of new Set([root, ...files.map(({ path }) => dirname(join(root, path)))]))
    fs.mkdirSync(folder, { recursive: true });
  for (const { path, mode, bytes } of files.filter((file) => file.mode !== MODES.symlink))
    fs.writeFileSync(join(root, path), bytes, { mode: mode === MODES.executable ? 0o755 : 0o644 });
  // Links come last, so that nothing is written through one, and only if they stay inside.
  for (const { path, bytes } of files.filter(({ mode }) => mode === MODES.symlink)) {
    const [folder, written] = [posix.dirname(path), bytes.toString()];
    const target = posix.join(folder, written);
    if (written.startsWith("/") || `${target}/`.startsWith("../")) continue;
    const direct = posix.relative(`/${folder}`, `/${target}`) || ".";
    attempt(() => fs.symlinkSync(direct, join(root, path)));
  }
  return files.length;
}

/** A file that a program left in its workspace, as text. Null if there is none that can be read. */
export function readBack(root: string, path: string): string | null {
  const bytes = attempt(() => {
    const real = fs.realpathSync(join(root, path));
    const stats = fs.statSync(real);
    const isFit = real.startsWith(`${root}/`) && stats.isFile() && stats.size <= LIMITS.outputBytes;
    return isFit ? fs.readFileSync(real) : undefined;
  });
  return bytes === undefined ? null : fileText(bytes);
}
