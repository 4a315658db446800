// A prompt that quotes its own test can pass it without being any good.

import type { GateEvidence } from "../../domain/gate.js";
import { type Check, checksOf, type Suite } from "../../domain/suite.js";
import { quote } from "../../platform/words.js";

/** Words in a row that two texts are unlikely to share by chance. */
const PASSAGE = 8;
/** Short inputs can turn up by chance, one or two at a time. */
const SEVERAL = 3;

/** Suite text that `after` holds and `before` does not. Case, spacing and punctuation are ignored. */
export function copiedText(
  path: string,
  before: string,
  after: string,
  suites: readonly Suite[],
  wordingOf: (check: Check) => string[],
): GateEvidence[] {
  const [old, now] = [wordsOf(before), wordsOf(after)];
  const known = new Set(runsOf(old));
  const fresh = new Set(runsOf(now).filter((run) => !known.has(run)));
  const [oldText, newText] = [` ${old.join(" ")} `, ` ${now.join(" ")} `];
  if (oldText === newText) return [];

  return suites.flatMap((suite): GateEvidence[] => {
    const inputs = new Set<string>();
    for (const testCase of suite.cases) {
      const run = [testCase.input, ...checksOf(testCase).flatMap(wordingOf)]
        .flatMap((passage) => runsOf(wordsOf(passage)))
        .find((each) => fresh.has(each));
      if (run !== undefined) {
        const what = suite.holdout
          ? `the holdout suite ${suite.id}`
          : `case ${testCase.id} of ${suite.id}: ${quote(`${run}…`)}`;
        return [{ text: `added text repeats a passage of ${what}`, path }];
      }
      const words = wordsOf(testCase.input);
      const input = ` ${words.join(" ")} `;
      if (
        words.length >= 3 &&
        words.length < PASSAGE &&
        newText.includes(input) &&
        !oldText.includes(input)
      )
        inputs.add(input);
    }
    return inputs.size >= SEVERAL
      ? [{ text: `added text repeats ${inputs.size} inputs of ${suite.id}`, path }]
      : [];
  });
}

/** Scripts that are written without spaces count each character as a word. */
function wordsOf(text: string): string[] {
  const plain = text
    .normalize("NFKC")
    .replace(/\p{Cf}/gu, "")
    .toLowerCase();
  return plain.match(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]|[\p{L}\p{N}]+/gu) ?? [];
}

function runsOf(words: readonly string[]): string[] {
  return words
    .slice(PASSAGE - 1)
    .map((_word, start) => words.slice(start, start + PASSAGE).join(" "));
}
