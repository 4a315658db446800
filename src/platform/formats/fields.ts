// The building blocks of every format. Each takes a value as people really write it.
import * as z from "zod";
import { parseDuration, quote } from "../words.js";

const stringify = (value: unknown): unknown =>
  typeof value === "number" || typeof value === "boolean" ? String(value) : value;

export const text = z.preprocess(stringify, z.string());

export const filledText = z.preprocess(stringify, z.string().min(1));

/** An id or a name. Space around it is never meant. */
export const label = z.preprocess(stringify, z.string().trim().normalize().min(1));

/** Words for people. They decide nothing, so the key may also be left empty. */
export const remark = z
  .preprocess((value) => stringify(value ?? undefined), z.string().optional())
  .optional();

/** An id that also names a file. */
export const slug = z.preprocess(
  stringify,
  z
    .string()
    .regex(
      /^[\p{L}\p{N}][\p{L}\p{N}._-]{0,99}$/u,
      "may hold only letters, digits, '.', '_' and '-'",
    ),
);

export const version = z.preprocess(
  stringify,
  z.string().regex(/^(0|[1-9]\d{0,8})(\.(0|[1-9]\d{0,8})){2}$/, "must be a version such as 1.0.0"),
);

/** The Boolean that a spreadsheet cell or a YAML 1.1 word stands for; anything else as it came. */
export function asFlag(value: unknown): unknown {
  if (typeof value !== "string") return value;
  if (/^\s*(true|yes)\s*$/i.test(value)) return true;
  return /^\s*(false|no)\s*$/i.test(value) ? false : value;
}

export const flag = z.preprocess(asFlag, z.boolean());

function asNumber(value: unknown): unknown {
  const [, digits, percent] =
    /^\s*(\d*\.?\d+)\s*(%?)\s*$/.exec(typeof value === "string" ? value : "") ?? [];
  return digits === undefined ? value : Number(percent ? `${digits}e-2` : digits);
}

const SHARE = 'must be between 0 and 1 (0.8, or "80%")';

export const share = z.preprocess(asNumber, z.number().min(0, SHARE).max(1, SHARE));

export function whole(min: number, max: number = Number.MAX_SAFE_INTEGER): z.ZodType<number> {
  return z.preprocess(asNumber, z.int().min(min).max(max));
}

/** A span of time, read into milliseconds. */
export const duration = text.transform((spelled, context) => {
  const ms = parseDuration(spelled);
  if (ms !== null) return ms;
  const message = `${quote(spelled)} is not a span of time. Give a number and a unit, such as "24 hours" or "30s"`;
  context.addIssue({ code: "custom", message });
  return z.NEVER;
});

/** The schemas made by `list`, which also take a single item. */
export const LENIENT_LISTS = new WeakSet<object>();

/** A list, or one item that stands for a list of one. */
export function list<T extends z.ZodType>(item: T, min: number = 0): z.ZodType<z.output<T>[]> {
  const wrap = (value: unknown): unknown =>
    value === undefined || Array.isArray(value) ? value : value === null ? [] : [value];
  const array = min > 0 ? z.array(item).min(min) : z.array(item);
  LENIENT_LISTS.add(array);
  return z.preprocess(wrap, array);
}

/** An object that refuses unknown keys. The issue's message carries the known ones. */
export function object<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodObject<Shape, z.core.$strict> {
  const known = Object.keys(shape).join(" ");
  return z.strictObject(shape, {
    error: (issue) => (issue.code === "unrecognized_keys" ? known : undefined),
  });
}

/** Why a regular expression does not compile, or null if it does. */
export function regexProblem(pattern: string, flags: string): string | null {
  if (!/^[dgimsuv]*$/.test(flags))
    return `the flags ${quote(flags)} may hold only i, m, s, u and v`;
  try {
    new RegExp(pattern, flags);
    return null;
  } catch (error) {
    const inline = /^\(\?[a-z]+\)/.test(pattern) ? ". Use `flags` or `ignore_case` for (?i)" : "";
    return `${(error as Error).message}${inline}`;
  }
}

/** A program and its arguments. No shell is involved, so one string may only be plain words. */
export const argv = z.preprocess(
  (value) =>
    typeof value === "string" && !/["'\\|&;<>$`*]/.test(value) ? value.trim().split(/\s+/) : value,
  z.array(text).min(1),
);

/** A path that cannot leave the folder it is relative to. */
export const innerPath = filledText
  .transform((path) => path.replaceAll("\\", "/").replace(/^(\.\/)+/, ""))
  .refine(
    (path) => !path.startsWith("/") && !path.split("/").includes(".."),
    'use a relative path without ".."',
  );
