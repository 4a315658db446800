import { randomUUID } from "node:crypto";
import {
  closeSync,
  fstatSync,
  fsyncSync,
  linkSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { badInput, HarnessError, messageOf, systemCode } from "../errors.js";
import { LIMITS, mebibytes } from "./limits.js";
import { beforeBlocking, beforeReading } from "./signals.js";
import { someOf } from "./words.js";

/** The result of a file operation whose failure only means "not there" or "never mind". */
export function attempt<T>(operation: () => T): T | undefined {
  try {
    return operation();
  } catch {
    return undefined;
  }
}

const CAUSES: Record<string, string> = {
  ENOENT: "does not exist. Check the path.",
  EISDIR: "is a folder. Name a file.",
  EACCES: "cannot be read. Check its permissions.",
};

/** Reads a file that the user named. "-" is standard input. `shown` is the name for messages. */
export function readInput(
  path: string,
  shown: string = path,
  limit: number = LIMITS.fileBytes,
  wayForward: string = "Split it.",
): Buffer {
  let bytes: Buffer | undefined;
  try {
    const handle = shown === "-" ? 0 : openSync(path, "r");
    try {
      bytes = readUpTo(handle, limit);
    } finally {
      if (handle !== 0) closeSync(handle);
    }
  } catch (error) {
    const message = CAUSES[systemCode(error) ?? ""] ?? `cannot be read: ${messageOf(error)}.`;
    throw badInput([{ file: shown, message }]);
  }
  if (bytes !== undefined) return bytes;
  const message = `is too large: the limit is ${mebibytes(limit)}. ${wayForward}`;
  throw badInput([{ file: shown, message }]);
}

/** Undefined past the limit. A pipe does not tell its size, and may never end. */
function readUpTo(handle: number, limit: number): Buffer | undefined {
  const stats = fstatSync(handle);
  if (stats.isFile()) {
    beforeReading(stats.size);
    return stats.size > limit ? undefined : readFileSync(handle);
  }
  beforeBlocking();
  // The system provides this memory only as it is filled.
  const bytes = Buffer.allocUnsafe(limit + 1);
  for (let size = 0; size <= limit; ) {
    const count = readSync(handle, bytes, size, bytes.length - size, null);
    if (count === 0) return bytes.subarray(0, size);
    size += count;
  }
  return undefined;
}

/** Refuses if any of these files is there already, with other content. */
export function assertAbsent(folder: string, files: ReadonlyMap<string, Buffer>): void {
  const taken = [...files].flatMap(([name, bytes]) => {
    const path = resolve(folder, name);
    return attempt(() => lstatSync(path)) && !attempt(() => readFileSync(path).equals(bytes))
      ? name
      : [];
  });
  if (taken.length === 0) return;
  throw new HarnessError("CONFLICT", {
    message: `${someOf(taken)} would be overwritten, so nothing was written.`,
    hint: "Move what is there out of the way, and run the command again.",
  });
}

/** Writes all of the files or none, and never over one that exists. */
export function writeNew(folder: string, files: ReadonlyMap<string, Buffer>): void {
  assertAbsent(folder, files);
  const made: string[] = [];
  try {
    for (const [name, bytes] of files) {
      const path = resolve(folder, name);
      if (attempt(() => lstatSync(path))) continue;
      made.push(mkdirSync(dirname(path), { recursive: true }) ?? path);
      writeFileSync(path, bytes);
    }
  } catch (error) {
    for (const path of made) attempt(() => rmSync(path, { recursive: true }));
    throw error;
  }
}

/** Writes a private file whole, unless it exists. Of several processes, the first one wins. */
export function createOnce(file: string, content: string | Buffer): void {
  const draft = `${file}.${randomUUID()}`;
  mkdirSync(dirname(file), { recursive: true });
  try {
    writeFileSync(draft, content, { mode: 0o600 });
    linkSync(draft, file);
  } catch (error) {
    if (systemCode(error) !== "EEXIST") throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Makes a new name in a folder survive a power cut. Some systems cannot, and need not. */
export function syncFolder(folder: string): void {
  attempt(() => {
    const handle = openSync(folder, "r");
    try {
      fsyncSync(handle);
    } finally {
      closeSync(handle);
    }
  });
}

/** In order of name. Links are listed and never followed. */
export function filesUnder(folder: string): string[] {
  return (attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [])
    .filter(({ name }) => ![".git", "node_modules", ".DS_Store"].includes(name))
    .sort((a, b) => a.name.localeCompare(b.name))
    .flatMap((entry) =>
      entry.isDirectory() ? filesUnder(join(folder, entry.name)) : [join(folder, entry.name)],
    );
}

/** A path inside the installed package, wherever the build put this module. */
export function packagePath(...parts: string[]): string {
  return join(dirname(createRequire(import.meta.url).resolve("frostgate/package.json")), ...parts);
}
