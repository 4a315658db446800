import { diffArrays } from "diff";

interface Sentence {
  /** With one space between words, and without invisible characters or look-alike forms. */
  text: string;
  line: number;
}

interface ChangedSentence extends Sentence {
  side: "before" | "after";
  /** The sentence that follows it. */
  next: string;
}

const MOST_EDITS = 2_000;
const BLOCK_START = /^\s*(?:[-*+>|]|#+\s|\d+[.)]\s|```|~~~|[\w-]+:\s)/;

/**
 * The sentences that only one side has. Comparing sentences, not lines, keeps rewrapped text
 * quiet, and leaves a long line's untouched sentences out of it.
 */
export function changedSentences(before: string, after: string): ChangedSentence[] {
  const sides = { before: sentencesOf(before), after: sentencesOf(after) };
  const take = (side: "before" | "after", start: number, count: number): ChangedSentence[] =>
    sides[side].slice(start, start + count).map((sentence, index) => ({
      ...sentence,
      side,
      next: sides[side][start + index + 1]?.text ?? "",
    }));
  const texts = (side: "before" | "after"): string[] => sides[side].map(({ text }) => text);
  const parts = diffArrays(texts("before"), texts("after"), { maxEditLength: MOST_EDITS });
  if (parts === undefined) return [...take("before", 0, Infinity), ...take("after", 0, Infinity)];
  let [old, now] = [0, 0];
  return parts.flatMap(({ added, removed, count }) => {
    const changed = removed ? take("before", old, count) : added ? take("after", now, count) : [];
    if (!added) old += count;
    if (!removed) now += count;
    return changed;
  });
}

function sentencesOf(text: string): Sentence[] {
  const sentences: Sentence[] = [];
  let [inCode, runsOn] = [false, false];
  for (const [index, raw] of text.split("\n").entries()) {
    const line = raw
      .normalize("NFKC")
      .replace(/\p{Cf}/gu, "")
      .replace(/\s+/g, " ")
      .trim();
    const isFence = /^(```|~~~)/.test(line);
    if (isFence) inCode = !inCode;
    if (inCode || BLOCK_START.test(raw) || line === "") runsOn = false;
    const content = line.replace(/^(?:[-*+>]|\d+[.)]|#+) /, "");
    for (const part of content === "" ? [] : inCode ? [content] : content.split(/(?<=[.!?]) /)) {
      const last = sentences.at(-1);
      if (runsOn && last !== undefined) last.text += ` ${part}`;
      else sentences.push({ text: part, line: index + 1 });
      runsOn = !inCode && !isFence && !line.startsWith("#") && !/[.!?]$/.test(part);
    }
  }
  return sentences;
}
