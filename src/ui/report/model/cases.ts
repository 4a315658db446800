// One case in words.

import { diffArrays } from "diff";
import type { CaseRow, CaseState } from "../../../commands/review/cases.js";
import type { Criterion } from "../../../domain/suite.js";
import { figureBeside } from "../../../platform/words.js";
import type { Outcome } from "../../../policy/scoring/outcome.js";

export const STATE_TONES: Record<CaseState, "good" | "bad" | "warn"> = {
  regressed: "bad",
  worse: "bad",
  unknown: "warn",
  fails: "bad",
  flaky: "warn",
  fixed: "good",
  "still fails": "bad",
  passes: "good",
};

/** Why it stands as it does: how often it passed, the scores that moved, and each miss. */
export function reasonsFor(row: CaseRow): string[] {
  const { state, attempts, baseline_attempts: before, scores = {}, reasons = [] } = row;
  const isNoisy = (row.flaky || row.change) && [attempts, before].some(isMixed);
  const rates = [
    ...(attempts === undefined ? [] : [describePasses(attempts)]),
    ...(before === undefined ? [] : [`the baseline ${describePasses(before)}`]),
  ];
  const moves = Object.entries(scores).flatMap(([metric, { baseline, candidate }]) => {
    if (baseline === undefined || baseline === candidate)
      return candidate === null && state === "unknown" ? [`${metric} is unknown`] : [];
    return [
      `${metric} went from ${figureBeside(baseline, candidate)} to ${figureBeside(candidate, baseline)}`,
    ];
  });
  return [
    ...(isNoisy ? [rates.join(", and ")] : []),
    ...(moves.length > 0 ? [moves.join(", ")] : []),
    ...reasons,
  ];
}

function isMixed(attempts: readonly Outcome[] | undefined): boolean {
  return new Set(attempts).size > 1;
}

export function describePasses(attempts: readonly Outcome[]): string {
  const count = (outcome: Outcome): number => attempts.filter((each) => each === outcome).length;
  const unknown = count(null) > 0 ? ` (${count(null)} unknown)` : "";
  return `passed ${count(true)} of ${attempts.length} attempts${unknown}`;
}

/** One line for each check, with the keys that the suite gives it. */
export function describeCriteria(criteria: readonly Criterion[]): string[] {
  return criteria.flatMap(({ kind, name, checks }) => {
    const start = kind === "checks" ? "" : `${kind} ${name}: `;
    if (checks.length === 0) return [`${start}left to the judge`];
    return checks.map((check) => {
      const keys = Object.entries(check).filter(([, value]) => value !== undefined);
      return start + keys.map(([key, value]) => `${key}: ${asWritten(key, value)}`).join(", ");
    });
  });
}

/** Loading turns each text to look for into a list of alternatives, most often of one. */
function asWritten(key: string, value: unknown): string {
  if (!key.endsWith("_contain") || !Array.isArray(value)) return JSON.stringify(value);
  return JSON.stringify(
    value.map((item) => (Array.isArray(item) && item.length === 1 ? item[0] : item)),
  );
}

// Where two texts differ, word by word.

export interface Piece {
  text: string;
  /** The other text lacks it. */
  isMarked: boolean;
}

/** Past this many changed words, all between the first difference and the last is marked. */
const MOST_EDITS = 120;
/** Chinese and Japanese have no spaces, so there each character is compared. */
const WORDS = /(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}])[\p{L}\p{M}\p{N}_])+|\s+|./gsu;

export function markDifferences(before: string, after: string): [Piece[], Piece[]] {
  const [left, right] = [wordsOf(before), wordsOf(after)];
  const most = Math.min(left.length, right.length);
  let [head, tail] = [0, 0];
  while (head < most && left[head] === right[head]) head += 1;
  while (head + tail < most && left.at(-1 - tail) === right.at(-1 - tail)) tail += 1;
  const middle = (words: string[]): string[] => words.slice(head, words.length - tail);
  const shared = (value: string[]): Part => ({ value, added: false, removed: false });
  const parts: Part[] = [
    shared(left.slice(0, head)),
    ...(diffArrays(middle(left), middle(right), { maxEditLength: MOST_EDITS }) ?? [
      { value: middle(left), added: false, removed: true },
      { value: middle(right), added: true, removed: false },
    ]),
    shared(left.slice(left.length - tail)),
  ];
  const without = (other: "added" | "removed"): Piece[] =>
    parts
      .filter((part) => !part[other] && part.value.length > 0)
      .map(({ value, added, removed }) => ({ text: value.join(""), isMarked: added || removed }));
  return [without("added"), without("removed")];
}

/** Marks help where two texts are versions of each other. Between unrelated ones they are noise. */
export function areAlike(sides: readonly Piece[][]): boolean {
  const length = (pieces: readonly Piece[]): number =>
    pieces.reduce((sum, { text }) => sum + text.trim().length, 0);
  return sides.some(
    (pieces) => length(pieces.filter(({ isMarked }) => !isMarked)) * 2 > length(pieces),
  );
}

interface Part {
  value: string[];
  added: boolean;
  removed: boolean;
}

function wordsOf(text: string): string[] {
  return text.match(WORDS) ?? [];
}
