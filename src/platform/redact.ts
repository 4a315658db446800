// The one redactor. It works on values, before any format escapes them, and it knows the secrets
// of the whole process, so that no caller has to pass them along.

import { createHash } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { findCredentials, isPassword } from "./credentials.js";
import { unicodeEscape } from "./escape.js";
import { attempt, readInput } from "./files.js";
import { MIB } from "./limits.js";

export const REDACTED = "[redacted]";

/** Anything shorter is too likely to be an ordinary word or number. */
const SHORTEST = 8;
/** From this length on, a variable's value is hidden whatever it looks like. */
const LONG_VALUE = 12;
/** A text as long as this may be the start or the end of a longer one. */
const LONG_TEXT = 1000;
const FEW = 32;
const SECRET_NAME = /KEY|TOKEN|SECRET|PASS|CRED|AUTH(?!OR(?!I))/i;

/** Fields that identify something. They come from the repository, and replays depend on them. */
const IDENTIFIERS = new Set(
  "id path paths subject subjects suite case commit ref branch digest gist statement".split(" "),
);

type Span = [start: number, end: number];

/** Each spelling of each secret, and whether it is a credential as opposed to a mere setting. */
const known = new Map<string, boolean>();
/** The spellings by their last characters, where tokens of one kind differ. */
const byEnding = new Map<string, string[]>();
/** Whether some spelling ends in a pair of characters, which spares most look-ups. */
const lastPairs = new Uint8Array(1 << 16);
/** Every run of `SHORTEST` characters in them, by which a part that was cut off is recognised. */
const runs = new Set<string>();

/** From now on these are hidden: as they are, and as JSON, a URL or Base64 would spell them. */
export function addSecrets(secrets: Iterable<string>, areCredentials: boolean = true): void {
  for (const secret of secrets) {
    if (secret.length < SHORTEST || known.get(secret)) continue;
    const [bytes, json] = [Buffer.from(secret), JSON.stringify(secret).slice(1, -1)];
    for (const spelling of [
      secret,
      secret.replace(/\s+/g, " "),
      json,
      // A note quotes an output that is JSON itself, and Python's JSON is all ASCII.
      JSON.stringify(json).slice(1, -1),
      json.replace(/[^ -~]/g, unicodeEscape),
      encodeURIComponent(bytes.toString()),
      bytes.toString("base64").replace(/=+$/, ""),
    ])
      remember(spelling, areCredentials);
  }
}

/**
 * Hides the values of the variables that some settings name, under `env` or a key that ends in
 * `_env`. A function runner can read every variable, so credentials in the others are hidden too.
 */
export function addVariables(settings: unknown): void {
  const given = new Set(variablesNamed(settings));
  for (const [name, raw = ""] of Object.entries(process.env)) {
    const [value, isSecret] = [raw.trim(), SECRET_NAME.test(name)];
    if (!(isSecret || given.has(name)) || isLocalPath(value)) continue;
    addSecrets(findCredentials(value).flatMap(({ secrets }) => secrets));
    const isOpaque = value.length >= LONG_VALUE || (isPassword(value) && !/[_.-]/.test(value));
    if (given.has(name) && (isSecret || isOpaque)) {
      // A diff or a table shows the lines of a value apart.
      const lines = value.split(/\s*\n\s*/).filter((line) => line.length >= LONG_VALUE);
      addSecrets([value, ...lines], isSecret);
    }
  }
}

/** A runner may load a folder's `.env` by itself, and then print what is in it. */
export function addEnvFiles(folder: string): void {
  for (const file of [".env", ".env.local"].map((name) => join(folder, name))) {
    const text = attempt(() =>
      statSync(file).isFile() ? readInput(file, file, MIB).toString() : "",
    );
    addSecrets(findCredentials(text ?? "").flatMap(({ secrets }) => secrets));
  }
}

/** A result or a record without its secrets. It is the same object if it held none. */
export function redact<T>(value: T): T {
  return known.size === 0 ? value : (mapText(value, redactText, IDENTIFIERS) as T);
}

/** Like `redact`, for what a subject wrote, where no field can be trusted by its name. */
export function redactOutput<T>(value: T): T {
  return known.size === 0 ? value : (mapText(value, redactText) as T);
}

/** Redacts in place, since callers tell errors apart by their class. */
export function redactError(error: unknown): unknown {
  if (!(error instanceof Error)) return redact(error);
  for (const key of Object.getOwnPropertyNames(error)) {
    const value: unknown = Reflect.get(error, key);
    const clean = key === "cause" && value !== error ? redactError(value) : redact(value);
    if (clean !== value) Reflect.set(error, key, clean);
  }
  return error;
}

/** The secrets that a value holds, for another process that has yet to hear of them. */
export function secretsIn(value: unknown): string[] {
  const found = new Set<string>();
  const collect = (text: string): string => {
    for (const span of findWhole(text)) found.add(text.slice(...span));
    return text;
  };
  if (known.size > 0) mapText(value, collect);
  return [...found];
}

/** Puts the secret of `original` back into an edit of its redacted text. Undefined if it had several. */
export function unredact(edited: string, original: string): string | undefined {
  const shown = redactText(original);
  if (shown === original || !edited.includes(REDACTED)) return edited;
  const secret = secretsIn(original).find((each) => shown.split(REDACTED).join(each) === original);
  return secret && edited.split(REDACTED).join(secret);
}

/** For tests, where one process stands in for many and must not know more than each would. */
export function forgetSecrets(): void {
  for (const each of [known, byEnding, runs]) each.clear();
  lastPairs.fill(0);
}

/** It grows with each secret that is found. */
export function countSecrets(): number {
  return known.size;
}

/** Swaps each credential for a made-up one of the same shape, for a model that must judge a leak. */
export function disguise<T>(value: T): T {
  const swap = (text: string): string => {
    const spans = findWhole(text).filter((span) => known.get(text.slice(...span)));
    return replaceSpans(text, spans, lookalike);
  };
  return known.size === 0 ? value : (mapText(value, swap) as T);
}

function remember(spelling: string, isCredential: boolean): void {
  if (spelling.length < SHORTEST) return;
  if (!known.has(spelling)) {
    const ending = spelling.slice(-SHORTEST);
    byEnding.set(ending, [...(byEnding.get(ending) ?? []), spelling]);
    lastPairs[pairBefore(spelling, spelling.length)] = 1;
    for (let end = SHORTEST; end <= spelling.length; end += 1)
      runs.add(spelling.slice(end - SHORTEST, end));
  }
  known.set(spelling, isCredential || known.get(spelling) === true);
}

function variablesNamed(settings: unknown): string[] {
  if (typeof settings !== "object" || settings === null) return [];
  return Object.entries(settings).flatMap(([key, value]) =>
    /(^|_)env$/.test(key) ? value : variablesNamed(value),
  );
}

/** Messages must be able to name the user's own files and folders. */
function isLocalPath(value: string): boolean {
  return existsSync(/^\/[^:]+\//.test(value) ? dirname(value.replace(/:.*/s, "")) : value);
}

function redactText(text: string): string {
  if (text.length < SHORTEST) return text;
  return replaceSpans(text, [...findWhole(text), ...findCut(text)], () => REDACTED);
}

function findWhole(text: string): Span[] {
  const spans: Span[] = [];
  // While the secrets are few, the engine's own search rules most texts out much faster.
  if (known.size <= FEW && ![...known.keys()].some((each) => text.includes(each))) return spans;
  for (let end = SHORTEST; end <= text.length; end += 1) {
    if (lastPairs[pairBefore(text, end)] === 0) continue;
    for (const spelling of byEnding.get(text.slice(end - SHORTEST, end)) ?? [])
      if (text.endsWith(spelling, end)) spans.push([end - spelling.length, end]);
  }
  return spans;
}

/** What is left of a secret where a text was cut: beside an ellipsis, or at an end of a long text. */
function findCut(text: string): Span[] {
  const cuts = text.length < LONG_TEXT ? [] : [-1, text.length];
  for (let at = text.indexOf("…"); at !== -1; at = text.indexOf("…", at + 1)) cuts.push(at);
  const isRun = (at: number): boolean => at >= 0 && runs.has(text.slice(at, at + SHORTEST));
  return cuts.flatMap((cut) => {
    let [before, after] = [0, 0];
    while (isRun(cut - SHORTEST - before)) before += 1;
    while (isRun(cut + 1 + after)) after += 1;
    const spans: Span[] = [];
    if (before > 0) spans.push([cut - SHORTEST - before + 1, cut]);
    if (after > 0) spans.push([cut + 1, cut + after + SHORTEST]);
    return spans;
  });
}

function pairBefore(text: string, end: number): number {
  return ((text.charCodeAt(end - 2) & 255) << 8) | (text.charCodeAt(end - 1) & 255);
}

/** Spans that overlap are replaced as one. */
function replaceSpans(text: string, spans: Span[], replace: (secret: string) => string): string {
  let [result, done] = ["", 0];
  for (const [start, end] of spans.sort((a, b) => a[0] - b[0] || b[1] - a[1])) {
    if (start >= done) result += text.slice(done, start) + replace(text.slice(start, end));
    done = Math.max(done, end);
  }
  return result + text.slice(done);
}

/** The prefix that tells its kind stays. Each later letter or digit becomes another. */
function lookalike(secret: string): string {
  const kept = /^(?:[a-z]{2,10}[_-]){1,2}(?=.{12})|^A[KS]IA/.exec(secret)?.[0].length ?? 0;
  const noise = createHash("sha512").update(secret).digest();
  return secret.replace(/[a-z\d]/gi, (character, at: number) => {
    const [first, count] = character <= "9" ? [48, 10] : character <= "Z" ? [65, 26] : [97, 26];
    return at < kept ? character : String.fromCharCode(first + ((noise[at % 64] ?? 0) % count));
  });
}

/** Changes the text in plain data, and copies only the parts in which something changed. */
function mapText(
  value: unknown,
  change: (text: string) => string,
  spared?: ReadonlySet<string>,
): unknown {
  if (typeof value === "string") return change(value);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    const items = value.map((item) => mapText(item, change, spared));
    return items.some((item, at) => !Object.is(item, value[at])) ? items : value;
  }
  const isMap = value instanceof Map;
  if (!isMap && Object.getPrototypeOf(value)?.constructor?.name !== "Object") return value;
  let isChanged = false;
  const entries = (isMap ? [...value] : Object.entries(value)).map(([key, item]) => {
    const isSpared = spared?.has(key) && [item].flat().every((each) => typeof each === "string");
    const newKey = spared === undefined ? mapText(key, change) : key;
    const newItem = isSpared ? item : mapText(item, change, spared);
    isChanged ||= newKey !== key || !Object.is(newItem, item);
    return [newKey, newItem] as const;
  });
  return !isChanged ? value : isMap ? new Map(entries) : Object.fromEntries(entries);
}
