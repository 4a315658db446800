// Values from other tools' files, which may be of any type, or have no counterpart here.
import { isRecord } from "../../platform/json.js";

export type Fields = Record<string, unknown>;

/** Its message says why something cannot be carried over. `Importer.carry` records it. */
export class LeftOut extends Error {}

/** The case tests as much without it. */
export class Needless extends LeftOut {}

export function skip(why: string): never {
  throw new Needless(why);
}

export function leaveOut(why: string): never {
  throw new LeftOut(why);
}

/** A value as a prompt would show it. */
export function textOf(value: unknown): string {
  if (value === undefined || value === null) return "";
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** Whether leaving a value out loses nothing. */
export function isBlank(value: unknown): boolean {
  return ["", "[]", "{}"].includes(textOf(value).trim());
}

/** A map's keys and values. Anything else has none. */
export function asFields(value: unknown): Fields {
  return isRecord(value) ? value : {};
}

/** The keys of a map that hold something, less those that were `read`. */
export function otherKeys(map: unknown, read: readonly unknown[] = []): string[] {
  const fields = asFields(map);
  return Object.keys(fields).filter((key) => !read.includes(key) && !isBlank(fields[key]));
}

/** Text as an id that can also name a file. Empty if nothing of it is left. */
export function slugify(text: string): string {
  const words = text.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  return [...words.join("-")].slice(0, 48).join("").replace(/-$/, "");
}
