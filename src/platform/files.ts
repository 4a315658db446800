import { randomUUID } from "node:crypto";
import {
  closeSync,
  fsyncSync,
  linkSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { badInput, messageOf, systemCode } from "../errors.js";
import { LIMITS, mebibytes } from "./limits.js";
import { beforeBlocking, beforeReading } from "./signals.js";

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
export function readInput(path: string, shown: string = path): Buffer {
  let message: string;
  try {
    if (shown === "-") {
      beforeBlocking();
      return readFileSync(0);
    }
    const { size } = statSync(path);
    beforeReading(size);
    if (size <= LIMITS.fileBytes) return readFileSync(path);
    message = `is ${mebibytes(size)}, and the limit is ${mebibytes(LIMITS.fileBytes)}. Split it.`;
  } catch (error) {
    message = CAUSES[systemCode(error) ?? ""] ?? `cannot be read: ${messageOf(error)}.`;
  }
  throw badInput([{ file: shown, message }]);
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
