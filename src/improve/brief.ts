// All that a proposer is told. Of the holdout it holds nothing but each idea's fate.

import type { PracticeRow } from "../measure/practice.js";
import { diffText } from "../platform/git/diff.js";
import { redact } from "../platform/redact.js";
import { cutAt, shorten } from "../platform/words.js";
import { FATES, type Idea } from "./night.js";

/** The file that FROSTGATE_BRIEF names. */
export interface Brief {
  /** From 1. */
  round: number;
  subjects: string[];
  /** The practice cases, as the best version so far answers them. */
  cases: PracticeRow[];
  tried: (Pick<Idea, "round" | "summary" | "fate" | "practice" | "fixed" | "broke" | "refused"> & {
    outcome: string;
    diff: string;
  })[];
}

export function makeBrief(subjects: string[], cases: PracticeRow[], ideas: readonly Idea[]): Brief {
  const tried = ideas.map((idea) => {
    const { round, summary, fate, detail, practice, fixed, broke, refused } = idea;
    const [outcome, diff] = [`${FATES[fate]}${detail && `: ${detail}`}`, diffText(idea.diff)];
    return { round, summary, fate, practice, fixed, broke, refused, outcome, diff };
  });
  return redact({ round: ideas.length + 1, subjects, cases, tried });
}

/** A case for a model to read. Each of its texts is cut to `room` characters. */
export function describeRow(row: PracticeRow, room: number): string {
  const { pass, score, history = [], turns = [], question, shown, reasons } = row;
  const state = pass === null ? "unknown" : pass ? "passed" : "failed";
  const cut = (text: string): string => JSON.stringify(abridge(text, room));
  return [
    `Case ${row.case}${row.must_pass ? ", which must pass" : ""}: ${state}${score === null ? "" : `, score ${score}`}`,
    ...history.map(({ role, content }) => `Earlier, ${role}: ${cut(content)}`),
    ...turns.slice(0, -1).map((content) => `Earlier, user: ${cut(content)}`),
    `Input: ${cut(question)}`,
    `Output: ${cut(shown)}`,
    ...reasons.map((reason) => `Failed check: ${shorten(reason, room)}`),
  ].join("\n");
}

/** Keeps the line breaks and both ends, since checks are often about those. */
export function abridge(text: string, room: number): string {
  if (text.length <= room) return text;
  const end = text.slice(cutAt(text, text.length - Math.floor(room / 3)).length);
  return `${cutAt(text, room - end.length)} […] ${end}`;
}
