// Text that does not belong in a prompt: its own tests, which it could then pass without being any
// good, and the wrapping of the model's reply that it was cut from.
import type { GateEvidence } from "../../domain/gate.js";
import { type Case, type Check, checksOf, type Suite } from "../../domain/suite.js";
import { unique } from "../../platform/collections.js";
import { stringsIn } from "../../platform/json.js";
import { quote } from "../../platform/words.js";

/** Words in a row that two texts are unlikely to share by chance. */
const PASSAGE = 8;
/** As unlikely, where they are all of one case's expected answer, variable or earlier turn. */
const WHOLE = 5;
/** Shorter texts can turn up by chance, one or two at a time. */
const SEVERAL = 3;

/** The words that a check expects. */
export type WordingOf = (check: Check) => string[];

/** Suite text that `after` holds and `before` does not. Case, spacing and punctuation are ignored. */
export function copiedText(
  path: string,
  before: string,
  after: string,
  suites: readonly Suite[],
  wordingOf: WordingOf,
): GateEvidence[] {
  const [old, now] = [wordsOf(before), wordsOf(after)];
  const known = new Set(runsOf(old));
  const fresh = new Set(runsOf(now).filter((run) => !known.has(run)));
  const [oldText, newText] = [` ${old.join(" ")} `, ` ${now.join(" ")} `];
  if (oldText === newText) return [];
  const vocabulary = new Set(now);
  const isAdded = (words: readonly string[]): boolean =>
    words.every((word) => vocabulary.has(word)) &&
    newText.includes(` ${words.join(" ")} `) &&
    !oldText.includes(` ${words.join(" ")} `);

  return suites.flatMap((suite): GateEvidence[] => {
    const repeats = ({ id }: Case, passage: string): GateEvidence[] => {
      const what = suite.holdout
        ? `the holdout suite ${suite.id}`
        : `case ${id} of ${suite.id}: ${quote(passage)}`;
      return [{ text: `added text repeats a passage of ${what}`, path }];
    };
    const inputs = new Set<string>();
    const owners = new Map<string, Case[]>();
    for (const testCase of suite.cases) {
      const input = wordsOf(testCase.input);
      const others = otherTexts(testCase, wordingOf).map(wordsOf);
      const run = [input, ...others].flatMap(runsOf).find((each) => fresh.has(each));
      if (run !== undefined) return repeats(testCase, `${run}…`);
      if (input.length >= 3 && isAdded(input)) inputs.add(input.join(" "));
      for (const words of others.filter((each) => isTelling(each) && isAdded(each)))
        owners.set(words.join(" "), [...(owners.get(words.join(" ")) ?? []).slice(0, 1), testCase]);
    }
    if (inputs.size >= SEVERAL)
      return [{ text: `added text repeats ${inputs.size} inputs of ${suite.id}`, path }];
    // What many cases ask for is a rule, which a prompt may well state.
    const own = [...owners].filter(([, cases]) => unique(cases).length === 1);
    const [whole, [owner] = []] = own.find(([text]) => text.split(" ").length >= WHOLE) ?? [];
    if (whole !== undefined && owner !== undefined) return repeats(owner, whole);
    const count = unique(own.map(([, [testCase]]) => testCase)).length;
    return count >= SEVERAL
      ? [{ text: `added text repeats what ${count} cases of ${suite.id} give or expect`, path }]
      : [];
  });
}

/** All that a case gives or expects, besides its input. */
function otherTexts(testCase: Case, wordingOf: WordingOf): string[] {
  const { turns = [], history = [], vars = {} } = testCase;
  return [
    ...turns.slice(0, -1),
    ...history.map(({ content }) => content),
    ...stringsIn(vars),
    ...checksOf(testCase).flatMap(wordingOf),
  ];
}

/** A label such as "positive" is not, and an order number is. */
function isTelling(words: readonly string[]): boolean {
  return words.length >= 3 || words.some((word) => /\d{3}/.test(word));
}

const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const WORD = new RegExp(
  String.raw`(?=[\p{L}\p{N}])[${UNSPACED}]\p{M}*|(?:(?![${UNSPACED}])[\p{L}\p{N}]\p{M}*)+`,
  "gu",
);

/** Scripts that are written without spaces count each character as a word. */
function wordsOf(text: string): string[] {
  const plain = text
    .normalize("NFKC")
    .replace(/[\p{Cf}\p{Variation_Selector}]/gu, "")
    .toLowerCase();
  return plain.match(WORD) ?? [];
}

function runsOf(words: readonly string[]): string[] {
  return words
    .slice(PASSAGE - 1)
    .map((_word, start) => words.slice(start, start + PASSAGE).join(" "));
}

const TAG = "(?:think|thinking|reasoning|thought)";
const OPENING = new RegExp(`^[ \\t]*<${TAG}>`, "gim");
const ANY = new RegExp(`<${TAG}>`, "gi");
const CLOSING = new RegExp(`</${TAG}>`, "gi");
const STARTS_REASONING = new RegExp(`^\\s*<${TAG}>`, "i");

const count = (text: string, pattern: RegExp): number => text.match(pattern)?.length ?? 0;

const SIGNS: [what: string, test: (text: string) => boolean][] = [
  ["starts with a model's reasoning", (text) => STARTS_REASONING.test(text)],
  ["leaves a reasoning tag open", (text) => count(text, OPENING) > count(text, CLOSING)],
  ["closes a reasoning tag that it never opens", (text) => count(text, CLOSING) > count(text, ANY)],
  ["starts with a code fence", (text) => /^\s*(```|~~~)/.test(text)],
  ["leaves a code fence open", leavesFenceOpen],
];

/** An optimiser that fails to cut the prompt out of its model's reply proposes the reply itself. */
export function leftovers(path: string, before: string, after: string): GateEvidence[] {
  const [what] = SIGNS.find(([, test]) => test(after) && !test(before)) ?? [];
  return what ? [{ text: `it ${what}, as a reply does that was taken for the prompt`, path }] : [];
}

function leavesFenceOpen(text: string): boolean {
  let open: string | undefined;
  for (const [, marks = ""] of text.matchAll(/^[ \t]*(?:[-*] +|\d+\. +)?(`{3,}(?!.*`)|~{3,})/gm))
    open = open === undefined ? marks : marks.startsWith(open) ? undefined : open;
  return open !== undefined;
}
