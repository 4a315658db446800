// Checks on the words of an answer.

import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import {
  failed,
  fromMisses,
  type Grade,
  PASSED,
  requireAll,
  unknown,
} from "../../../domain/result.js";
import type { Check, Modifiers } from "../../../domain/suite.js";
import { filledText, list } from "../../../platform/formats/fields.js";
import { parseJson, unfenced } from "../../../platform/json.js";
import { jsonApart, quote, quoteApart } from "../../../platform/words.js";
import { checkKind, type Seen } from "../kind.js";
import { type Pattern, patternOf, showPattern } from "../patterns.js";

/** Text with nothing from here on is normal already, and the search costs far less than finding out. */
const MAY_COMBINE = /[\u0300-\uffff]/;

/** Text as it is compared. An accent is the same whether it was saved as one character or two. */
function caseOf({ ignore_case }: Modifiers, text: string): string {
  // Σ lowers to ς at the end of a word, so a needle would lower otherwise than the text around it.
  const cased = ignore_case ? text.toLowerCase().replaceAll("ς", "σ") : text;
  return MAY_COMBINE.test(cased) ? cased.normalize() : cased;
}

const needles = list(list(filledText, 1), 1);

export const mustContain = checkKind({
  key: "must_contain",
  schema: needles.describe("Each of these literal texts is there. An inner list means any of."),
  reads: "text",
  run(wanted, { check, text }) {
    const haystack = caseOf(check, text);
    const has = (needle: string): boolean => haystack.includes(caseOf(check, needle));
    return fromMisses(
      wanted
        .filter((anyOf) => !anyOf.some(has))
        .map((anyOf) => `missing ${anyOf.map((needle) => quote(needle)).join(" or ")}`),
    );
  },
  wording: (wanted) => [wanted.flat().join(" ")],
});

export const mustNotContain = checkKind({
  key: "must_not_contain",
  schema: needles.describe("None of these literal texts is there."),
  reads: "text",
  forbids: () => true,
  run(forbidden, { check, text }) {
    const haystack = caseOf(check, text);
    const has = (needle: string): boolean => haystack.includes(caseOf(check, needle));
    if (!forbidden.some((anyOf) => anyOf.some(has))) return PASSED;
    const present = forbidden.flat().filter(has);
    return requireAll(
      present.map((needle) =>
        found(`contains ${quote(needle)}`, haystack.split(caseOf(check, needle)).length - 1),
      ),
    );
  },
});

function found(note: string, times: number): Grade {
  return times === 1
    ? failed(note)
    : { ...failed(`${note}, ${times} times in all`), repeats: times - 1 };
}

export const mustMatchRegex = checkKind({
  key: "must_match_regex",
  schema: list(filledText, 1).describe("Each of these JavaScript regular expressions matches."),
  reads: "text",
  run: (sources, seen) =>
    searchEach(sources, seen, (source, at) =>
      at === -1 ? failed(`does not match ${showPattern(source, seen.check.comment)}`) : PASSED,
    ),
  patterns,
});

export const mustNotMatchRegex = checkKind({
  key: "must_not_match_regex",
  schema: list(filledText, 1).describe("None of these matches."),
  reads: "text",
  forbids: () => true,
  run: (sources, seen) =>
    searchEach(sources, seen, (source, at, regex) => {
      if (at === -1) return PASSED;
      const first = quote(seen.text.slice(at, at + 41), 40);
      const note = `matches ${showPattern(source, seen.check.comment)} at ${first}`;
      return found(note, seen.text.match(regex)?.length ?? 1);
    }),
  patterns,
});

function searchEach(
  sources: string[],
  { check, text, compile }: Seen,
  gradeAt: (source: string, at: number, regex: RegExp) => Grade,
): Grade {
  return requireAll(
    sources.map((source) => {
      const regex = compile(patternOf(source, check));
      return typeof regex === "string"
        ? unknown(regex)
        : gradeAt(source, text.search(regex), regex);
    }),
  );
}

function patterns(sources: string[], check: Check): Pattern[] {
  return sources.map((source) => patternOf(source, check));
}

export const equals = checkKind({
  key: "equals",
  schema: z
    .unknown()
    .describe(
      "The output is this text, apart from a final newline, or is JSON that deeply equals this value. Unknown for integers above 2^53, which JSON rounds.",
    ),
  reads: "text",
  forbids: (expected) => expected === "",
  run(expected, seen) {
    if (seen.value !== undefined) return compareValues(expected, seen.value, seen);
    return typeof expected === "string"
      ? compareText(expected, seen)
      : compareValues(expected, parseJson(unfenced(seen.text)), seen);
  },
  wording: (expected) => [typeof expected === "string" ? expected : JSON.stringify(expected)],
});

/** The newline that ends a command's output does not count. */
function compareText(expected: string, { check, text }: Seen): Grade {
  const bare = (value: string): string => caseOf(check, value).replace(/\r?\n$/, "");
  if (bare(text) === bare(expected)) return PASSED;
  const [got, wanted] = quoteApart(text, expected);
  return failed(`is ${got}, wanted ${wanted}`);
}

/** Among JSON values, 1 is not "1". */
function compareValues(expected: unknown, value: unknown, { check, text }: Seen): Grade {
  const fold = (item: unknown): unknown => (typeof item === "string" ? caseOf(check, item) : item);
  if (isDeepStrictEqual(fold(value), fold(expected)))
    return isRounded(value)
      ? unknown("holds a number that is too long to compare exactly. Check it as text")
      : PASSED;
  const [got, wanted] = jsonApart(value, expected);
  return failed(`is ${value === undefined ? quote(text) : got}, wanted ${wanted}`);
}

/** JSON rounds integers above 2^53, so two that differ can compare equal. 6.02e23 is meant as it is. */
function isRounded(value: unknown): boolean {
  if (typeof value === "number")
    return Math.abs(value) > Number.MAX_SAFE_INTEGER && /\d{15}/.test(String(value));
  return typeof value === "object" && value !== null && Object.values(value).some(isRounded);
}

export const startsWith = checkKind({
  key: "starts_with",
  schema: filledText.describe("The trimmed output starts so."),
  reads: "text",
  run(prefix, { check, text }) {
    const trimmed = text.trim();
    if (caseOf(check, trimmed).startsWith(caseOf(check, prefix.trim()))) return PASSED;
    const [got, wanted] = quoteApart(trimmed, prefix, 60);
    return failed(`starts with ${got}, wanted ${wanted}`);
  },
  wording: (prefix) => [prefix],
});

/** Space or punctuation, except inside a number such as 3.14 or 1,000. */
const WORD_END = /[\s!;—…、。，！：；،।]|–(?!\d)|(?<!\d)[.,:]|[.,:](?!\d)/;

/** Whatever opens a Markdown heading, quotation, list item, rule or code block. */
const BLOCK_MARKS = /^(?:\s*(?:>|(?:#+|[-+*•]|-{3,})(?=\s)|```\w*(?=\s*\n)))*\s*/;
const INLINE_MARKS = /^[*_`"'“‘«„「¡([]+|[*_`"'”’»“」)\]]+$/g;

export const leadsWith = checkKind({
  key: "leads_with",
  schema: filledText.describe(
    "Its first word is this, in any case and past any Markdown. 3.14 is one word.",
  ),
  reads: "text",
  run(word, { text }) {
    const [wanted, start] = [folded(word), folded(text)];
    const [asWritten = ""] = start.split(WORD_END, 1);
    const first = asWritten === wanted ? asWritten : pastMarkdown(start);
    return first === wanted
      ? PASSED
      : failed(`leads with ${quote(first, 40)}, wanted ${quote(word)}`);
  },
});

function folded(text: string): string {
  return text.trim().toLowerCase().normalize();
}

function pastMarkdown(text: string): string {
  const [first = ""] = text.replace(BLOCK_MARKS, "").split(WORD_END, 1);
  return first.replace(INLINE_MARKS, "");
}
