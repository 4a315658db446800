// Compiles the patterns of suites and gates. JavaScript accepts much of other dialects' syntax, and
// reads it as plain letters: \A is "A". A pattern that forbids something would then pass every output.

import { createContext, Script } from "node:vm";
import type { Modifiers } from "../../domain/suite.js";
import { systemCode } from "../../errors.js";
import { unique } from "../../platform/collections.js";
import { regexProblem } from "../../platform/formats/fields.js";
import { shorten } from "../../platform/words.js";

export const DEFAULT_FLAGS = "ms";

/** A pattern as a suite or a gate wrote it. */
export interface Pattern {
  source: string;
  flags?: string | undefined;
  ignoreCase?: boolean | undefined;
}

export function patternOf(
  source: string,
  check: Modifiers,
  flags: string | undefined = check.flags,
): Pattern {
  return { source, flags, ignoreCase: check.ignore_case };
}

/** By source, and then by flags. One key made of both would be hashed anew for every output. */
const compiled = new Map<string, Map<string, RegExp | string>>();
const MOST_CACHED = 10_000;

/**
 * The expression, or a sentence that says why it cannot be used. It is always global, so use it only
 * with methods that ignore `lastIndex`.
 */
export function compile({ source, flags = DEFAULT_FLAGS, ignoreCase }: Pattern): RegExp | string {
  const all = ignoreCase ? `${flags}i` : flags;
  const known = compiled.get(source)?.get(all);
  if (known !== undefined) return known;
  if (compiled.size >= MOST_CACHED) compiled.clear();
  const regex = build(source, all);
  const byFlags = compiled.get(source) ?? new Map<string, RegExp | string>();
  compiled.set(source, byFlags.set(all, regex));
  return regex;
}

function build(source: string, flags: string): RegExp | string {
  const meant = translate(source, flags);
  if ("problem" in meant) return `${showPattern(source)} cannot be used: ${meant.problem}`;
  return new RegExp(meant.source, unique(`${flags}g${meant.needsUnicode ? "u" : ""}`).join(""));
}

/** Where a comment says what a pattern is for, its start is enough to find it by. */
export function showPattern(pattern: string, comment?: string): string {
  const room = comment ? 24 : 100;
  return `/${pattern.length > room ? shorten(pattern, room) : pattern}/`;
}

type Translated = { source: string; needsUnicode: boolean } | { problem: string };

/** An escape, a whole character class, a count such as {1,3}, or any other character. */
const TOKEN = /\\(?:[pPu]\{[^}]*\}|.)|\[(?:\\.|[^\]\\])*\]|\{\d+,?\d*\}|./gsu;
const ESCAPE = /\\(?:[pPu]\{[^}]*\}|.)/gsu;

const ANCHORS: Record<string, string> = {
  "\\A": "(?<![^])",
  "\\z": "(?![^])",
  "\\Z": "(?=\\n?(?![^]))",
};

/** JavaScript's own \b knows only ASCII letters, so it never finds the edge of "привет". */
const LETTER = "[\\p{L}\\p{M}\\p{N}_]";
const BOUNDARY = `(?<=${LETTER})(?!${LETTER})|(?<!${LETTER})(?=${LETTER})`;
const OTHER_LETTER = /(?!\p{ASCII})[\p{L}\p{M}]/u;

/** The escaped letters that JavaScript knows, each with what must follow it. */
const KNOWN_ESCAPE =
  /^\\(?:[^a-zA-Z]|[bBdDfnrsStvwW]|c[a-zA-Z]|x[\da-fA-F]{2}|u[\da-fA-F]{4}|[pPu]\{|k<)/;

/** The pattern as its author meant it, or why that cannot be told. */
function translate(pattern: string, flags: string): Translated {
  // In Unicode mode, foreign syntax does not compile, so no suite that holds any has loaded.
  const isStrict = /[uv]/.test(flags);
  const tokens: string[] = pattern.match(TOKEN) ?? [];
  const problem = mistakeIn(pattern) ?? (isStrict ? undefined : foreignSyntaxIn(pattern, tokens));
  if (problem !== undefined) return { problem };

  const source = tokens
    .map((token, at) => {
      if (token !== "\\b" || !OTHER_LETTER.test(pattern)) return ANCHORS[token] ?? token;
      // Beside a group, the word may be in either alphabet.
      const isBeside = OTHER_LETTER.test(`${tokens[at - 1]}${tokens[at + 1]}`);
      return `(?:${isBeside ? "" : "\\b|"}${BOUNDARY})`;
    })
    .join("");
  if (isStrict || !needsUnicodeMode(source)) return { source, needsUnicode: false };
  // Unicode mode refuses a bare brace, and a needless escape such as \- or \".
  const escaped = source.replace(TOKEN, (token) => (/^[{}\]]$/.test(token) ? `\\${token}` : token));
  const strict = escaped.replace(ESCAPE, (found) =>
    /^\\[^\w^$\\.*+?()[\]{}|/]$/u.test(found)
      ? `\\u{${found.codePointAt(1)?.toString(16)}}`
      : found,
  );
  const error = regexProblem(strict, "u")?.replace(/^.*: /s, "");
  return error === undefined
    ? { source: strict, needsUnicode: true }
    : {
        problem: `it needs Unicode mode, which refuses it (${error}). Write a script as \\p{Script=Han}, and escape a - inside a class`,
      };
}

/** For a property, or for a character such as an emoji where it must count as one. */
function needsUnicodeMode(source: string): boolean {
  return (
    (source.match(ESCAPE) ?? []).some((found) => /^\\[pPu]\{/.test(found)) ||
    /\[[^\]]*[^\0-\uFFFF]|[^\0-\uFFFF][*+?{]/u.test(source)
  );
}

function mistakeIn(pattern: string): string | undefined {
  if (pattern.includes("\b"))
    return 'it holds a backspace, which is what "\\b" means in double quotes. Write "\\\\b"';
  if (/^\/.+\/(?:i|g|[gms]{1,2}i|[ig][gmsu]{1,3})$/s.test(pattern))
    return "it is written as /pattern/flags. Leave the slashes out and use `flags`, or write [/] for a real slash";
  return undefined;
}

function foreignSyntaxIn(pattern: string, tokens: readonly string[]): string | undefined {
  const outside = tokens.map((token) => (/^[[\\]/.test(token) ? "_" : token)).join("");
  const groups = outside.match(/\((?!\?)|\(\?<(?![=!])/g)?.length ?? 0;
  if (/\{,\d+\}/.test(outside)) return "JavaScript has no {,n}. Write {0,n}";
  for (const { 0: token, index } of pattern.matchAll(TOKEN)) {
    if (token in ANCHORS) continue;
    if (/^\\[1-9]$/.test(token) && Number(token[1]) > groups) return `${token} refers to no group`;
    if (token === "\\k" && !/\(\?<(?![=!])/.test(outside)) return "\\k refers to no named group";
    const problem = token.startsWith("[")
      ? classProblem(token, pattern[index + token.length])
      : undefined;
    if (problem !== undefined) return problem;
    for (const found of token.matchAll(ESCAPE)) {
      if (!KNOWN_ESCAPE.test(pattern.slice(index + found.index)))
        return `JavaScript reads this ${found[0]} as a plain "${found[0][1]}". Write it in JavaScript's syntax`;
    }
  }
  return undefined;
}

function classProblem(token: string, next: string | undefined): string | undefined {
  if (token === "[]" || (token === "[^]" && next === "]"))
    return "a ] ends a class even as its first character. Write \\]";
  if (/\[:\^?[a-z]+:\]$/.test(token))
    return "JavaScript has no POSIX classes such as [:alpha:]. Write \\p{L}, \\d or \\s";
  return /&&\[/.test(token) ? "JavaScript intersects classes only with the flag v" : undefined;
}

const FULL_MS = 1_000;
const REDUCED_MS = 50;
/** After this many time-outs a run is not innocent, and each further one gets less time. */
const PATIENCE = 3;

const script = new Script("work()");
let context: { work: () => void } | undefined;

/**
 * Maps over items whose regular expressions may never finish. Setting a time limit costs far more
 * than a match does, so one limit covers a batch, and an item is blamed only if it ran alone.
 */
export class Bounded {
  private timeouts = 0;

  map<Item, Result>(
    items: readonly Item[],
    work: (item: Item) => Result,
    timedOut: (item: Item) => Result,
  ): Result[] {
    const results: Result[] = [];
    while (results.length < items.length) {
      const first = results.length;
      const finished = this.attempt(() => {
        while (results.length < items.length) results.push(work(items[results.length] as Item));
      });
      if (finished || results.length > first) continue;
      this.timeouts += 1;
      results.push(timedOut(items[first] as Item));
    }
    return results;
  }

  private attempt(work: () => void): boolean {
    context ??= createContext({ work }) as { work: () => void };
    context.work = work;
    try {
      script.runInContext(context, { timeout: this.timeouts < PATIENCE ? FULL_MS : REDUCED_MS });
      return true;
    } catch (error) {
      // A stack that overflows on one output says as little as a match that never ends.
      if (systemCode(error) === "ERR_SCRIPT_EXECUTION_TIMEOUT" || error instanceof RangeError)
        return false;
      throw error;
    } finally {
      context.work = () => undefined;
    }
  }
}
