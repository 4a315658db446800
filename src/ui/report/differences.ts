// Where two answers differ: in an agent's steps, in the files that it changed, and word by word.
import { type ChangeObject, diffArrays } from "diff";
import { contentText, type ToolCall, toolCallsOf } from "../../domain/trajectory.js";
import type { Transcript } from "../../domain/transcript.js";
import { showCall } from "../../measure/checks/kinds/tool-calls.js";
import { canonicalJson } from "../../platform/digest.js";
import { LIMITS } from "../../platform/limits.js";
import { REDACTED } from "../../platform/redact.js";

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
  /** From 1: each message of the user starts one. Null for a subagent that has a log of its own. */
  turn: number | null;
  /** Whose it is, if not the agent's own, or how it is known, if not from the agent's log. */
  source?: "subagent" | "seen only by the relay";
  /** How a miss names this call. */
  mention?: string;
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
  let asked = 0;
  const own = trajectory.steps.flatMap((step): StepView[] => {
    const { step_id: number, source: actor, extra } = step;
    const text = contentText(step.message);
    const source = extra?.subagent === true ? { source: "subagent" as const } : undefined;
    if (actor === "user" && text.trim() !== "" && source === undefined) asked += 1;
    const place = { turn: Math.max(1, asked), ...source };
    const calls = toolCallsOf({ ...trajectory, steps: [step], subagent_trajectories: [] }).map(
      (call) => ({ ...callView(call), ...place }),
    );
    if (text.trim() === "") return calls;
    return [
      { number, kind: "message", actor, text, output: "", failed: false, ...place },
      ...calls,
    ];
  });
  const delegated = (trajectory.subagent_trajectories ?? []).flatMap(toolCallsOf);
  return [
    ...own,
    ...delegated.map((call): StepView => ({ ...callView(call), source: "subagent" })),
  ];
}

/** Whether one of a trial's misses names this call. */
export function isNamedIn(misses: readonly string[], step: StepView | undefined): boolean {
  if (step?.mention === undefined) return false;
  const { mention, number, source } = step;
  // A call with a wrong argument is named by its step alone.
  const names = [mention, ...(source === "subagent" ? [] : [`at step ${number}, `])];
  return misses.some((miss) =>
    names.some((name) =>
      miss
        .split(name)
        .slice(1)
        .some((rest) => name !== mention || !/^\d/.test(rest)),
    ),
  );
}

/** Within each turn, lines up equal calls, then calls of the same tool, and pairs the messages between. */
export function compareSteps(baseline: Actions, candidate: Actions): StepComparison {
  const sides = [stepsOf(baseline), stepsOf(candidate)];
  const last = sides.flat().reduce((most, { turn }) => Math.max(most, turn ?? 0), 0);
  const pairs = [...Array.from({ length: last }, (_, at) => at + 1), null].flatMap((turn) => {
    const [before = [], after = []] = sides.map((steps) =>
      movesOf(steps.filter((step) => step.turn === turn)),
    );
    return pairMoves(before, after, [({ key }) => key, ({ call }) => call?.actor ?? ""]);
  });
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

/** What a side did to a file. A list that is full, or missing, does not say that it did nothing. */
export function describeFate({ changed }: Actions, file: ChangedFile | undefined): string {
  if (file !== undefined) return file.status;
  return changed === undefined || isListFull(changed) ? "not kept" : "not changed";
}

export function isListFull(changed: Actions["changed"] = []): boolean {
  return changed.length >= LIMITS.changedFiles;
}

/** Whether `text` is all of its new content. */
export function isKeptWhole({ status, text }: ChangedFile): boolean {
  return (
    status === "deleted" ||
    (text !== undefined && text.length < LIMITS.changedText && !text.includes(REDACTED))
  );
}

/** Whether both sides left a file with the same content. Null if too little was kept to tell. */
export function areSame(one: ChangedFile, other: ChangedFile): boolean | null {
  if (one.status !== other.status || one.text !== other.text) return false;
  if (one.digest !== undefined && other.digest !== undefined) return one.digest === other.digest;
  return isKeptWhole(one) ? true : null;
}

/** At most `count` rows, from a little before `focus`. */
export function excerptOf(
  { rows, firstDifference }: StepComparison,
  count: number,
  focus: number = firstDifference?.row ?? 0,
): { start: number; end: number } {
  const wanted = focus - Math.floor(count / 4);
  const start = Math.max(0, Math.min(wanted, rows.length - count));
  return { start, end: Math.min(rows.length, start + count) };
}

function callView(call: ToolCall): StepView {
  const { step: number, tool: actor, args, output, failed, relayed } = call;
  return {
    ...{ number, kind: "call", actor, text: argumentsText(args), output, failed },
    turn: null,
    mention: showCall(call),
    ...(relayed && { source: "seen only by the relay" }),
  };
}

/** A shell command's `description` is the model's caption for it, and changes nothing that runs. */
function argumentsText(args: ToolCall["args"]): string {
  const { command, description: _caption, ...rest } = args;
  return typeof command === "string" && Object.keys(rest).length === 0
    ? command
    : canonicalJson(args);
}

function movesOf(steps: readonly StepView[]): Move[] {
  const moves: Move[] = [];
  let messages: StepView[] = [];
  for (const step of steps) {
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
