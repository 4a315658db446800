import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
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
    const handle = shown === "-" ? 0 : fs.openSync(path, "r");
    try {
      bytes = readUpTo(handle, limit);
    } finally {
      if (handle !== 0) fs.closeSync(handle);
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
  const stats = fs.fstatSync(handle);
  if (stats.isFile()) {
    beforeReading(stats.size);
    return stats.size > limit ? undefined : fs.readFileSync(handle);
  }
  beforeBlocking();
  // The system provides this memory only as it is filled.
  const bytes = Buffer.allocUnsafe(limit + 1);
  for (let size = 0; size <= limit; ) {
    const count = fs.readSync(handle, bytes, size, bytes.length - size, null);
    if (count === 0) return bytes.subarray(0, size);
    size += count;
  }
  return undefined;
}

/** Refuses if any of these files is there already, with other content. */
export function assertAbsent(folder: string, files: ReadonlyMap<string, Buffer>): void {
  const taken = [...files].flatMap(([name, bytes]) => {
    const path = resolve(folder, name);
    return attempt(() => fs.lstatSync(path)) && !attempt(() => fs.readFileSync(path).equals(bytes))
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
      if (attempt(() => fs.lstatSync(path))) continue;
      made.push(fs.mkdirSync(dirname(path), { recursive: true }) ?? path);
      fs.writeFileSync(path, bytes);
    }
  } catch (error) {
    for (const path of made) attempt(() => fs.rmSync(path, { recursive: true }));
    throw error;
  }
}

/** Writes a private file whole, unless it exists. Of several processes, the first one wins. */
export function createOnce(file: string, content: string | Buffer): void {
  const draft = `${file}.${randomUUID()}`;
  fs.mkdirSync(dirname(file), { recursive: true });
  try {
    fs.writeFileSync(draft, content, { mode: 0o600 });
    fs.linkSync(draft, file);
  } catch (error) {
    if (systemCode(error) !== "EEXIST") throw error;
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

/** Makes a new name in a folder survive a power cut. Some systems cannot, and need not. */
export function syncFolder(folder: string): void {
  attempt(() => {
    const handle = fs.openSync(folder, "r");
    try {
      fs.fsyncSync(handle);
    } finally {
      fs.closeSync(handle);
    }
  });
}

/** Follows links, as `isFolder` does. */
export function isFile(path: string): boolean {
  return attempt(() => fs.statSync(path).isFile()) ?? false;
}

export function isFolder(path: string): boolean {
  return attempt(() => fs.statSync(path).isDirectory()) ?? false;
}

/** Empty for a folder that cannot be read. */
export function namesIn(folder: string): string[] {
  return attempt(() => fs.readdirSync(folder)) ?? [];
}

/** In order of name. Links are listed and never followed. */
export function filesUnder(folder: string): string[] {
  return (attempt(() => fs.readdirSync(folder, { withFileTypes: true })) ?? [])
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

// Most harnesses need no parser for code and no template engine, so the build keeps each in a file
// of its own, which is read on first use.

export type SchemaDraft = "draft-04" | "draft-07" | "2019-09" | "2020-12";

interface Parsers {
  ajv: Record<SchemaDraft, typeof import("ajv").Ajv> & { addFormats(ajv: unknown): void };
  babel: typeof import("@babel/parser");
  json: typeof import("jsonc-parser");
  toml: typeof import("toml-eslint-parser");
  "tree-sitter": typeof import("web-tree-sitter");
  jinja: typeof import("minijinja-js");
  mustache: typeof import("mustache").default;
}

const loaded: Partial<Parsers> = {};

export function loadParser<Name extends keyof Parsers>(name: Name): Parsers[Name] {
  loaded[name] ??= createRequire(import.meta.url)(parserFile(`${name}.cjs`));
  return loaded[name] as Parsers[Name];
}

/** The next `loadParser` starts it afresh. */
export function unloadParser(name: keyof Parsers): void {
  delete loaded[name];
  delete createRequire(import.meta.url).cache[parserFile(`${name}.cjs`)];
}

export function parserFile(name: string): string {
  return packagePath("dist", "parsers", name);
}
