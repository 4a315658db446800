import * as z from "zod";
import { failed, PASSED, unknown } from "../../../domain/result.js";
import { filledText, object, text, whole } from "../../../platform/formats/fields.js";
import { plural } from "../../../platform/words.js";
import { checkKind } from "../kind.js";
import { patternOf, showPattern } from "../patterns.js";

const COUNTERS = { words: countWords, sentences: countSentences, lines: countLines };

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

function countLines(text: string): number {
  return text === "" ? 0 : text.replace(/\n$/, "").split("\n").length;
}
