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
import { filledText, list, object, text, whole } from "../../../platform/formats/fields.js";
import { parseJson, unfenced } from "../../../platform/json.js";
import { jsonApart, plural, quote, quoteApart } from "../../../platform/words.js";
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

// Counts words and sentences in any script. The tables are spelled out, because Intl.Segmenter and
// \p{L} follow the machine's ICU, and a replay must count as the evaluation did.

/** Beyond ASCII, whatever is not space, punctuation or a symbol belongs to a word. */
const NOT_IN_WORDS = [
  String.raw`\0-\/:-@\[-\^\x60\{-\xA9\xAB-\xB1\xB4\xB6-\xB8\xBB\xBF\xD7\xF7`,
  // Greek, Armenian, Hebrew and Arabic
  String.raw`\u037E\u0387\u055A-\u055F\u0589\u05BE\u05C0\u05C3\u060C\u061B-\u061F\u066A-\u066D\u06D4`,
  // Indic, Thai, Tibetan, Myanmar, Ethiopic and Khmer
  String.raw`\u0964\u0965\u0E3F\u0E4F\u0E5A\u0E5B\u0F04-\u0F14\u104A\u104B\u1360-\u1368\u17D4-\u17DB`,
  // General punctuation, currencies, arrows, mathematics and dingbats
  String.raw`\u2000-\u206F\u20A0-\u214F\u2190-\u2BFF\u2E00-\u2E7F`,
  // East Asian punctuation, private use, variation selectors and full-width forms
  String.raw`\u3000-\u3004\u3008-\u3020\u3030\u303D\u30FB\uE000-\uF8FF\uFE00-\uFE6F\uFEFF-\uFF0F`,
  String.raw`\uFF1A-\uFF20\uFF3B-\uFF40\uFF5B-\uFF65\uFFE0-\uFFFF`,
  // Emoji and tags
  String.raw`\u{1F000}-\u{1FBFF}\u{E0000}-\u{10FFFF}`,
].join("");

/** Han and kana. Each character is a word, as word processors count them. */
const IDEOGRAPHS = String.raw`\u3005-\u3007\u3041-\u3096\u309D-\u30FA\u30FC-\u30FF\u3400-\u4DBF\u4E00-\u9FFF\uF900-\uFAFF\uFF66-\uFF9D\u{20000}-\u{3FFFF}`;

/** Thai, Lao, Myanmar and Khmer. Only a dictionary could find their words, so these are estimated. */
const UNSPACED = String.raw`\u0E01-\u0E3A\u0E40-\u0E4E\u0E81-\u0ECE\u1000-\u103F\u1780-\u17D3`;

const LETTER = `[^${NOT_IN_WORDS}${IDEOGRAPHS}${UNSPACED}]`;

/** A soft hyphen or a joiner inside a word does not split it. */
const WORD = new RegExp(
  String.raw`[${IDEOGRAPHS}][\u3099\u309A\uFF9E\uFF9F]?|[${UNSPACED}]{1,4}|${LETTER}+(?:[\xAD\u200C\u200D]${LETTER}+)*`,
  "gu",
);

function countWords(text: string): number {
  // Unlike `match`, this makes no string of each word.
  let count = 0;
  WORD.lastIndex = 0;
  while (WORD.test(text)) count += 1;
  return count;
}

/** A full stop that ends no sentence: after a title, a leading abbreviation or a list item's number. */
const NEVER_A_STOP = /\b(?:e\.g|i\.e|vs|cf|mr|mrs|ms|dr|prof|st)\.|^[ \t]*\d+\.(?=[ \t]+\S)/gim;

/** Initials such as "U.S." or "J.", and abbreviations that can also be a sentence's last word. */
const SHORTENED =
  /\b(?:(?:[A-Za-z]\.){2,6}|(?<![^\s(])[A-Z]\.|(?:Ph\.D|etc|approx|al|[IL](?:nc|td)|Co(?:rp)?|[JS]r|Mt|[Ff]ig|[Vv]ol|[Dd]ept|Ave|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\.|(?:No|pp?)\.(?= \d))/g;

/** After one of those, only a new line or a word that is capitalised for no other reason ends it. */
const SENTENCE_START =
  /^\s*(?:\n|$|(?:The|Th(?:is|at|ese|ose|ere|en|ey|eir)|An?|It|Its|I|He|She|We|You|Your|Our|My|But|And|So|However|In|On|At|If|For|Wh(?:en|at|y)|How|Please)\b(?!\.))/;

const STOP =
  /[.!?]["'”’»)\]*_]{0,3}(?:\s|$)|[。！？｡\u0589\u061F\u06D4\u0964\u0965\u104B\u1362\u17D4]|\n[ \t\r]*\n/;

function countSentences(text: string): number {
  const withoutStops = (found: string): string => found.replaceAll(".", "");
  return text
    .replace(NEVER_A_STOP, withoutStops)
    .replace(SHORTENED, (found: string, at: number, whole: string) => {
      const end = at + found.length;
      return SENTENCE_START.test(whole.slice(end, end + 20)) ? found : withoutStops(found);
    })
    .split(STOP)
    .filter((part) => part.replaceAll("_", "").search(WORD) !== -1).length;
}

const lines = (text: string): number =>
  text === "" ? 0 : text.replace(/\n$/, "").split("\n").length;

const COUNTERS = { words: countWords, sentences: countSentences, lines };

const schema = object({
  of: z.enum(["words", "sentences", "lines"]).optional(),
  regex: filledText.optional(),
  flags: text.optional(),
  min: whole(0).optional(),
  max: whole(0).optional(),
}).superRefine((count, context) => {
  const refuse = (message: string): void => context.addIssue({ code: "custom", message });
  if ((count.of === undefined) === (count.regex === undefined))
    refuse("give either `of` or `regex`");
  if (!count.min && count.max === undefined)
    refuse("give `max`, or a `min` above 0, or it can never fail");
  if ((count.min ?? 0) > (count.max ?? Infinity))
    refuse("`min` is above `max`, so it can never pass");
});

export const count = checkKind({
  key: "count",
  schema: schema.describe(
    "{of, min, max} counts `words`, `sentences` or `lines`. {regex, flags, min, max} counts matches.",
  ),
  reads: "text",
  forbids: ({ regex, min }) => regex !== undefined && !min,
  run({ of, regex = "", flags, min = 0, max = Infinity }, { check, text, compile }) {
    let found: number;
    if (of) found = COUNTERS[of](text);
    else {
      const compiled = compile(patternOf(regex, check, flags));
      if (typeof compiled === "string") return unknown(compiled);
      found = text.match(compiled)?.length ?? 0;
    }
    if (found >= min && found <= max) return PASSED;
    const counted = of
      ? plural(found, of.slice(0, -1))
      : `${plural(found, "match", "matches")} of ${showPattern(regex, check.comment)}`;
    const wanted =
      min === max ? `exactly ${min}` : found < min ? `at least ${min}` : `at most ${max}`;
    return failed(`has ${counted}, wanted ${wanted}`);
  },
  patterns: ({ regex, flags }, check) =>
    regex === undefined ? [] : [patternOf(regex, check, flags)],
});
