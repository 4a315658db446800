// What an agent did on each side: its steps, lined up, and the files that it changed.
import { diffArrays } from "diff";
import { contentText, type ToolCall, toolCallsOf } from "../../domain/trajectory.js";
import type { Transcript } from "../../domain/transcript.js";
import { showCall } from "../../measure/checks/kinds/tool-calls.js";
import { unique } from "../../platform/collections.js";
import { canonicalJson } from "../../platform/digest.js";
import { LIMITS } from "../../platform/limits.js";
import { shorten } from "../../platform/words.js";
import { type Line, toned } from "./view.js";

/** The part of a transcript that says what was done on the way to its final text. */
export type Actions = Pick<Transcript, "trajectory" | "changed">;
export type ChangedFile = NonNullable<Actions["changed"]>[number];

/** One message or one tool call. */
export interface AgentStep {
  /** As in the trajectory, and in a miss. A message and the calls that came with it share one. */
  number: number;
  /** Who spoke, or the tool's name. */
  actor: string;
  /** The message, or the call's arguments. */
  text: string;
  /** Absent from a message. */
  call?: ToolCall;
  /** From 1: each message of the user starts one. Null for a subagent that has a log of its own. */
  turn: number | null;
  isSubagent: boolean;
}

export interface StepRow {
  baseline: AgentStep | undefined;
  candidate: AgentStep | undefined;
  isSame: boolean;
}

/** A call, with the messages that led up to it. The last messages lead to none. */
interface Action {
  messages: AgentStep[];
  call?: AgentStep;
}

/** Lists that differ by more calls than this are paired in order. */
const MOST_EDITS = 200;

export function listSteps({ trajectory }: Actions): AgentStep[] {
  if (trajectory === undefined) return [];
  let asked = 0;
  const own = trajectory.steps.flatMap((step): AgentStep[] => {
    const { step_id: number, source: actor, extra } = step;
    const [text, isSubagent] = [contentText(step.message), extra?.subagent === true];
    if (actor === "user" && text.trim() !== "" && !isSubagent) asked += 1;
    const turn = Math.max(1, asked);
    const calls = toolCallsOf({ ...trajectory, steps: [step], subagent_trajectories: [] });
    const steps = calls.map((call) => toStep(call, turn, isSubagent));
    return text.trim() === "" ? steps : [{ number, actor, text, turn, isSubagent }, ...steps];
  });
  const delegated = (trajectory.subagent_trajectories ?? []).flatMap(toolCallsOf);
  return [...own, ...delegated.map((call) => toStep(call, null, true))];
}

function toStep(call: ToolCall, turn: number | null, isSubagent: boolean): AgentStep {
  // A shell command's `description` is the model's caption for it, and changes nothing that runs.
  const { command, description: _caption, ...rest } = call.args;
  const isShell = typeof command === "string" && Object.keys(rest).length === 0;
  const text = isShell ? command : canonicalJson(call.args);
  return { number: call.step, actor: call.tool, text, call, turn, isSubagent };
}

/** One line, in which `room` limits each text. */
export function describeStep({ number, actor, text, call }: AgentStep, room: number): Line {
  return [
    toned("dim", `step ${number} `),
    call ? toned("strong", shorten(actor, 80)) : `${actor}:`,
    ` ${shorten(text, room)}`,
    call?.failed && [" ", toned("bad", "failed"), `: ${shorten(call.output, room)}`],
  ];
}

/** Whether one of a trial's misses names this call. */
export function isNamedIn(misses: readonly string[], step: AgentStep | undefined): boolean {
  if (step?.call === undefined) return false;
  const mention = showCall(step.call);
  return misses.some((miss) => {
    // A mention ends in its step's number, which must not be the start of a longer one.
    const [, ...following] = miss.split(mention);
    // A call with a wrong argument is named by its step alone.
    const namesStep = !step.isSubagent && miss.includes(`at step ${step.number}, `);
    return namesStep || following.some((rest) => !/^\d/.test(rest));
  });
}

/** Within each turn, lines up equal calls, then calls of the same tool, and pairs the messages between. */
export function compareSteps(baseline: Actions, candidate: Actions): StepRow[] {
  const sides = [listSteps(baseline), listSteps(candidate)];
  const keyOf = (step?: AgentStep): string =>
    JSON.stringify([step?.actor, step?.text, step?.call?.failed]);
  const turns = unique(sides.flat().map(({ turn }) => turn));
  return turns
    .sort((a, b) => (a ?? Infinity) - (b ?? Infinity))
    .flatMap((turn) => {
      const [before = [], after = []] = sides.map((steps) =>
        toMoves(steps.filter((step) => step.turn === turn)),
      );
      return pairMoves(before, after, [({ call }) => keyOf(call), ({ call }) => call?.actor ?? ""]);
    })
    .flatMap(([before, after]) => [
      ...zip(before?.messages ?? [], after?.messages ?? []),
      ...(before?.call || after?.call ? [[before?.call, after?.call]] : []),
    ])
    .map(([one, other]) => ({
      baseline: one,
      candidate: other,
      isSame: keyOf(one) === keyOf(other),
    }));
}

/** A model seldom words a message the same way twice, so a different call counts first. -1 is none. */
export function findFirstDifference(rows: readonly StepRow[]): number {
  const call = rows.findIndex((row) => !row.isSame && (row.candidate ?? row.baseline)?.call);
  return call === -1 ? rows.findIndex(({ isSame }) => !isSame) : call;
}

/** Where an excerpt of `count` rows starts, so that it shows the row `focus` and a few before it. */
export function findExcerpt(rows: readonly StepRow[], count: number, focus: number): number {
  return Math.max(0, Math.min(focus - Math.floor(count / 4), rows.length - count));
}

function toMoves(steps: readonly AgentStep[]): Action[] {
  const moves: Action[] = [];
  const messages: AgentStep[] = [];
  for (const step of steps) {
    if (step.call) moves.push({ messages: messages.splice(0), call: step });
    else messages.push(step);
  }
  return [...moves, { messages }];
}

/** Pairs the moves that agree on the first key, those between them by the next, and the rest in order. */
function pairMoves(
  before: Action[],
  after: Action[],
  [keyOf, ...laterKeys]: readonly ((move: Action) => string)[],
): (Action | undefined)[][] {
  const parts =
    keyOf && diffArrays(before.map(keyOf), after.map(keyOf), { maxEditLength: MOST_EDITS });
  if (parts === undefined) return zip(before, after);
  const [left, right] = [[...before], [...after]];
  const pairs: (Action | undefined)[][] = [];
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

function zip<T>(left: readonly T[], right: readonly T[]): (T | undefined)[][] {
  const length = Math.max(left.length, right.length);
  return Array.from({ length }, (_, at) => [left[at], right[at]]);
}

/** Every file that either side changed. */
export function listChangedPaths(...sides: (Actions | undefined)[]): string[] {
  return unique(sides.flatMap((side) => side?.changed ?? []).map(({ path }) => path)).sort();
}

export function findFile(side: Actions | undefined, path: string): ChangedFile | undefined {
  return side?.changed?.find((file) => file.path === path);
}

/** A list that is full does not say that no other file changed. */
export function isListFull(side: Actions | undefined): boolean {
  return (side?.changed?.length ?? 0) >= LIMITS.changedFiles;
}
