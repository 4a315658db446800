// Where two answers differ: in an agent's steps, in the files that it changed, and word by word.
import { type ChangeObject, diffArrays } from "diff";
import { contentText, type ToolCall, toolCallsOf } from "../../domain/trajectory.js";
import type { Transcript } from "../../domain/transcript.js";
import { canonicalJson } from "../../platform/digest.js";

/** The part of a transcript that says what was done on the way to its final text. */
export type Actions = Pick<Transcript, "trajectory" | "changed">;

/** One message or one tool call. */
export interface StepView {
  /** As in the trajectory, and in a miss. A message and the calls that came with it share one. */
  number: number;
  kind: "message" | "call";
  /** Who spoke, or the tool's name. */
  actor: string;
  /** The message, or the call's arguments. */
  text: string;
  /** What the tool returned. */
  output: string;
  failed: boolean;
}

export interface StepRow {
  baseline: StepView | undefined;
  candidate: StepView | undefined;
  isSame: boolean;
}

export interface StepComparison {
  rows: StepRow[];
  /** A model seldom words a message the same way twice, so a different call counts first. */
  firstDifference: { row: number; label: string } | null;
}

export interface FileRow {
  path: string;
  baseline: ChangedFile | undefined;
  candidate: ChangedFile | undefined;
}

type ChangedFile = NonNullable<Actions["changed"]>[number];

/** A call, with the messages that led up to it. The last messages lead to none. */
interface Move {
  messages: StepView[];
  call: StepView | undefined;
  key: string;
}

/** Lists that differ by more calls than this are paired in order. */
const MOST_EDITS = 200;

export function stepsOf({ trajectory }: Actions): StepView[] {
  if (trajectory === undefined) return [];
  return trajectory.steps.flatMap((step): StepView[] => {
    const text = contentText(step.message);
    const calls = toolCallsOf({ ...trajectory, steps: [step] }).map(callView);
    if (text.trim() === "") return calls;
    const { step_id: number, source: actor } = step;
    return [{ number, kind: "message", actor, text, output: "", failed: false }, ...calls];
  });
}

/** Lines up equal calls, then calls of the same tool, and pairs the messages between them. */
export function compareSteps(baseline: Actions, candidate: Actions): StepComparison {
  const pairs = pairMoves(movesOf(baseline), movesOf(candidate), [
    ({ key }) => key,
    ({ call }) => call?.actor ?? "",
  ]);
  const rows = pairs.flatMap(([before, after]) => [
    ...zip(before?.messages ?? [], after?.messages ?? []).map(([a, b]) => ({
      baseline: a,
      candidate: b,
      isSame: a?.actor === b?.actor && a?.text === b?.text,
    })),
    ...(before?.call || after?.call
      ? [{ baseline: before?.call, candidate: after?.call, isSame: before?.key === after?.key }]
      : []),
  ]);
  const first = rows.findIndex(({ isSame }) => !isSame);
  const call = rows.findIndex(
    (row) => !row.isSame && (row.candidate ?? row.baseline)?.kind === "call",
  );
  if (first === -1) return { rows, firstDifference: null };
  const firstDifference =
    call > first
      ? { row: call, label: "First different call" }
      : { row: first, label: "First difference" };
  return { rows, firstDifference };
}

/** Every file that either side changed. */
export function compareFiles(baseline: Actions, candidate: Actions): FileRow[] {
  const byPath = ({ changed = [] }: Actions): Map<string, ChangedFile> =>
    new Map(changed.map((file) => [file.path, file]));
  const [before, after] = [byPath(baseline), byPath(candidate)];
  return [...new Set([...before.keys(), ...after.keys()])]
    .sort()
    .map((path) => ({ path, baseline: before.get(path), candidate: after.get(path) }));
}

/** At most `count` rows, from a little before the first difference. */
export function excerptOf(
  { rows, firstDifference }: StepComparison,
  count: number,
): { start: number; end: number } {
  const wanted = (firstDifference?.row ?? 0) - Math.floor(count / 4);
  const start = Math.max(0, Math.min(wanted, rows.length - count));
  return { start, end: Math.min(rows.length, start + count) };
}

function callView({ step, tool, args, output, failed }: ToolCall): StepView {
  return { number: step, kind: "call", actor: tool, text: argumentsText(args), output, failed };
}

/** A shell command's `description` is the model's caption for it, and changes nothing that runs. */
function argumentsText(args: ToolCall["args"]): string {
  const { command, description: _caption, ...rest } = args;
  return typeof command === "string" && Object.keys(rest).length === 0
    ? command
    : canonicalJson(args);
}

function movesOf(actions: Actions): Move[] {
  const moves: Move[] = [];
  let messages: StepView[] = [];
  for (const step of stepsOf(actions)) {
    if (step.kind === "message") {
      messages.push(step);
      continue;
    }
    moves.push({ messages, call: step, key: JSON.stringify([step.actor, step.text, step.failed]) });
    messages = [];
  }
  return [...moves, { messages, call: undefined, key: "" }];
}

/** Pairs the moves that agree on the first key, those between them by the next, and the rest in order. */
function pairMoves(
  before: Move[],
  after: Move[],
  [keyOf, ...laterKeys]: readonly ((move: Move) => string)[],
): [Move | undefined, Move | undefined][] {
  const parts =
    keyOf && diffArrays(before.map(keyOf), after.map(keyOf), { maxEditLength: MOST_EDITS });
  if (parts === undefined) return zip(before, after);
  const [left, right] = [[...before], [...after]];
  const pairs: [Move | undefined, Move | undefined][] = [];
  let [removed, added] = [0, 0];
  for (const part of parts) {
    if (part.removed) removed += part.count;
    else if (part.added) added += part.count;
    else {
      pairs.push(...pairMoves(left.splice(0, removed), right.splice(0, added), laterKeys));
      pairs.push(...zip(left.splice(0, part.count), right.splice(0, part.count)));
      [removed, added] = [0, 0];
    }
  }
  return [...pairs, ...pairMoves(left, right, laterKeys)];
}

function zip<T>(left: readonly T[], right: readonly T[]): [T | undefined, T | undefined][] {
  return Array.from({ length: Math.max(left.length, right.length) }, (_, at) => [
    left[at],
    right[at],
  ]);
}

export interface Piece {
  text: string;
  /** The other text lacks it. */
  isMarked: boolean;
}

/** Past this many changed words, all between the first difference and the last is marked. */
const MOST_WORD_EDITS = 120;
/** Chinese and Japanese have no spaces, so there each character is compared. */
const WORDS = /(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}])[\p{L}\p{M}\p{N}_])+|\s+|./gsu;

type Part = Omit<ChangeObject<string[]>, "count">;

export function markDifferences(before: string, after: string): [Piece[], Piece[]] {
  const [left, right] = [before.match(WORDS) ?? [], after.match(WORDS) ?? []];
  const most = Math.min(left.length, right.length);
  let [head, tail] = [0, 0];
  while (head < most && left[head] === right[head]) head += 1;
  while (head + tail < most && left.at(-1 - tail) === right.at(-1 - tail)) tail += 1;
  const middle = (words: string[]): string[] => words.slice(head, words.length - tail);
  const shared = (value: string[]): Part => ({ value, added: false, removed: false });
  const parts: Part[] = [
    shared(left.slice(0, head)),
    ...(diffArrays(middle(left), middle(right), { maxEditLength: MOST_WORD_EDITS }) ?? [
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
