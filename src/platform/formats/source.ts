// A value that was read from a file, and remembers the line that each part came from.
import type { Problem } from "../../errors.js";
import { LIMITS } from "../limits.js";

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
