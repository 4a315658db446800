// A result is a graded trial: one grade for each criterion of its case.

import { sumBy } from "../platform/collections.js";
import type { Case, Suite } from "./suite.js";
import type { TrialUsage } from "./transcript.js";

/** How one answer did on one criterion: from 0 to 1, or null when nobody could tell. */
export interface Grade {
  score: number | null;
  /** Each miss in words, and the judge's reasons. */
  notes?: readonly string[] | undefined;
  /** How often forbidden text occurs, besides the one time that each note is about. */
  repeats?: number | undefined;
  /** A regular expression ran out of time, which another machine or day may not repeat. */
  timedOut?: boolean | undefined;
}

export const UNANSWERED = ["crashed", "timed-out", "truncated"] as const;

export interface Result {
  /** In the order of the case's criteria. */
  grades: readonly Grade[];
  /** Set when the subject crashed, timed out or was cut off, and so gave no answer to grade. */
  unanswered?: (typeof UNANSWERED)[number] | undefined;
  /** The agent never gave the subject's text to its model. */
  unread?: true | undefined;
  usage?: TrialUsage | undefined;
}

/** Whether a trial crashed or timed out, as it also would if its service were down. */
export function isDown(result: Result | undefined): boolean {
  return result?.unanswered === "crashed" || result?.unanswered === "timed-out";
}

/** The results of one side of one subject: by suite id, then case id, in the order of attempts. */
export type Results = ReadonlyMap<string, ReadonlyMap<string, readonly Result[]>>;

export const PASSED: Grade = Object.freeze({ score: 1 });

export const TIMED_OUT = "a regular expression timed out";

export const TIMED_OUT_GRADE: Grade = { score: null, notes: [TIMED_OUT], timedOut: true };

export function failed(note: string): Grade {
  return { score: 0, notes: [note] };
}

export function unknown(note: string): Grade {
  return { score: null, notes: [note] };
}

/** Passes if there is no miss. */
export function fromMisses(misses: readonly string[]): Grade {
  return misses.length === 0 ? PASSED : { score: 0, notes: misses };
}

/** Fails if any failed, else is unknown if any is, else passes. */
export function requireAll(grades: readonly Grade[]): Grade {
  if (grades.every((grade) => grade === PASSED)) return PASSED;
  if (grades.some(({ score }) => score === 0)) return joined(grades, 0);
  return joined(grades, grades.some(({ score }) => score === null) ? null : 1);
}

/** The share that passed. One unknown makes it unknown, so that hiding a miss cannot raise it. */
export function shareOf(grades: readonly Grade[]): Grade {
  if (grades.every((grade) => grade === PASSED)) return PASSED;
  const passed = grades.filter(({ score }) => score === 1).length;
  const score = grades.some(({ score }) => score === null) ? null : passed / grades.length;
  return joined(grades, score);
}

function joined(grades: readonly Grade[], score: number | null): Grade {
  const notes = grades.flatMap((each) =>
    score === 1 || each.score !== 1 ? (each.notes ?? []) : [],
  );
  const repeats = sumBy(grades, (each) => each.repeats ?? 0);
  const timedOut = grades.some((each) => each.timedOut);
  return { score, notes, ...(repeats > 0 && { repeats }), ...(timedOut && { timedOut }) };
}

/** How many separate things are wrong with a trial. */
export function countMisses({ grades }: Result): number {
  return grades
    .filter(({ score }) => score !== null && score < 1)
    .reduce((sum, { notes = [], repeats = 0 }) => sum + notes.length + repeats, 0);
}

/** Both sets of results, with each case's later attempts after its earlier ones. */
export function joinResults(earlier: Results, later: Results): Results {
  if (earlier.size === 0) return later;
  const both = new Map(earlier);
  for (const [suite, cases] of later) {
    const all = new Map(earlier.get(suite));
    for (const [id, results] of cases) all.set(id, [...(all.get(id) ?? []), ...results]);
    both.set(suite, all);
  }
  return both;
}

export function resultsAt(side: Results | null, suite: Suite, { id }: Case): readonly Result[] {
  return side?.get(suite.id)?.get(id) ?? [];
}

export function resultsByCase(side: Results | null): (readonly Result[])[] {
  return [...(side?.values() ?? [])].flatMap((cases) => [...cases.values()]);
}
