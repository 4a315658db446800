// A value that was read from a file, and its validation. Each part remembers the line it came from.

import type * as z from "zod";
import { badInput, HarnessError, type Problem } from "../../errors.js";
import { isRecord } from "../json.js";
import { LIMITS } from "../limits.js";
import { nearest, quote, suggest } from "../words.js";

export type Path = readonly PropertyKey[];

export interface Source {
  file: string;
  value: unknown;
  lineOf(path: Path): number | undefined;
}

/** A source for a value that has one position, or none. */
export function valueSource(file: string, value: unknown, line?: number): Source {
  return { file, value, lineOf: () => line };
}

/** The part of a source at `path`. */
export function within(source: Source, path: Path): Source {
  const value = path.reduce<unknown>(
    (parent, key) => (parent as Record<PropertyKey, unknown> | null | undefined)?.[key],
    source.value,
  );
  return { file: source.file, value, lineOf: (rest) => source.lineOf([...path, ...rest]) };
}

/** Each item of a list as a source of its own. A single item stands for a list of one. */
export function itemsOf(source: Source): Source[] {
  const { value } = source;
  if (value === null || value === undefined) return [];
  return Array.isArray(value) ? value.map((_item, index) => within(source, [index])) : [source];
}

export function problemAt(source: Source, path: Path, message: string): Problem {
  return { file: source.file, line: source.lineOf(path), message };
}

export const TOO_DEEP = `is nested more than ${LIMITS.nesting} levels deep, or refers to itself. Flatten it.`;

export function isTooDeep(value: unknown, depth: number = 0): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (depth >= LIMITS.nesting) return true;
  if (Array.isArray(value)) return value.some((item) => isTooDeep(item, depth + 1));
  for (const key in value) if (isTooDeep(Reflect.get(value, key), depth + 1)) return true;
  return false;
}

type Issue = z.core.$ZodIssue;

const KINDS: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a map of keys and values",
  record: "a map of keys and values",
};

/**
 * Checks a source against a schema and adds what is wrong to `problems`. A misspelt key is
 * reported and then read as meant, so that it hides no later problem and causes no false one.
 */
export function validate<T>(
  schema: z.ZodType<T>,
  source: Source,
  problems: Problem[],
): T | undefined {
  const first = schema.safeParse(source.value);
  if (first.success) return first.data;

  const mended = { ...source, value: structuredClone(source.value) };
  for (const issue of first.error.issues) {
    if (issue.code !== "unrecognized_keys") continue;
    const known = issue.message.split(" ");
    for (const key of issue.keys) {
      const message = `unknown key ${quote(key)}. ${suggest(key, known)}`;
      problems.push(problemAt(source, [...issue.path, key], message));
      rename(valueAt(mended, issue.path), key, nearest(key, known));
    }
  }
  const second = schema.safeParse(mended.value);
  for (const issue of second.error?.issues ?? []) {
    if (issue.code === "unrecognized_keys") continue;
    problems.push(problemAt(source, issue.path, describe(issue, valueAt(mended, issue.path))));
  }
  return second.data;
}

/** Like `validate`, for a file that stands alone. */
export function parseWith<T>(schema: z.ZodType<T>, source: Source): T {
  const problems: Problem[] = [];
  const value = validate(schema, source, problems);
  if (value === undefined || problems.length > 0) throw badInput(problems);
  return value;
}

/** Follows a path through lists that were written as a single item. */
function valueAt(source: Source, path: Path): unknown {
  return path.reduce<Source>(
    (part, key) => (key === 0 && !Array.isArray(part.value) ? part : within(part, [key])),
    source,
  ).value;
}

function rename(holder: unknown, key: string, meant: string | undefined): void {
  if (!isRecord(holder)) return;
  if (meant !== undefined && !(meant in holder)) holder[meant] = holder[key];
  delete holder[key];
}

function describe(issue: Issue, found: unknown): string {
  const key = issue.path.findLast((part) => typeof part === "string");
  const name = key === undefined ? "the content" : `"${key}"`;
  const what = typeof issue.path.at(-1) === "number" ? `an item of ${name}` : name;
  if (found === undefined && issue.code !== "custom") return `${what} is missing. Add it.`;
  switch (issue.code) {
    case "invalid_type":
      return `${what} must be ${KINDS[issue.expected] ?? issue.expected}, but is ${kindOf(found)}.`;
    case "invalid_value":
      return `${what} cannot be ${kindOf(found)}. ${suggest(String(found), issue.values.map(String))}`;
    case "invalid_union": {
      const options = "options" in issue ? (issue.options ?? []).map(String) : [];
      const advice = options.length > 0 ? ` ${suggest(String(found), options)}` : "";
      return `${what} cannot be ${kindOf(found)}.${advice}`;
    }
    case "too_small":
      if (issue.origin === "string" || issue.origin === "array")
        return `${what} is empty. Fill it in.`;
      return `${what} ${ownMessage(issue) ?? `must be at least ${issue.minimum}`}.`;
    case "too_big":
      return `${what} ${ownMessage(issue) ?? `must be at most ${issue.maximum}`}.`;
    case "invalid_format":
      return `${what} ${ownMessage(issue) ?? `is not a valid ${issue.format}`}, but is ${kindOf(found)}.`;
    default:
      return `${key === undefined ? "" : `${name}: `}${issue.message.replace(/(?<![.?])$/, ".")}`;
  }
}

/** Messages written for a field continue a sentence, and so start in lower case. */
function ownMessage(issue: Issue): string | undefined {
  return /^[a-z]/.test(issue.message) ? issue.message : undefined;
}

function kindOf(value: unknown): string {
  if (value === null) return "empty";
  if (Array.isArray(value)) return "a list";
  if (isRecord(value)) return "a map";
  return typeof value === "string" ? quote(value, 40) : String(value);
}

/** Runs `parse`, and adds the problems of a file that cannot be read at all to the others. */
export async function collecting<T>(
  problems: Problem[],
  parse: () => T | Promise<T>,
): Promise<T | undefined> {
  try {
    return await parse();
  } catch (error) {
    if (!(error instanceof HarnessError) || error.problems.length === 0) throw error;
    problems.push(...error.problems);
    return undefined;
  }
}
