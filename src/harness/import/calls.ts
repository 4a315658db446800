// Other tools' assertions on tool calls and skills, as checks on a trajectory.

import { isRecord } from "../../platform/digest.js";
import type { WrittenCheck } from "./draft.js";
import { asFields, escaped, isBlank, leaveOut, textOf } from "./values.js";

export type Translator = (value: unknown, isNegated: boolean) => WrittenCheck;

export interface WrittenCall {
  tool: string;
  matches?: string;
}

const MOST_REPEATS = 20;
const NO_NEGATION = "no check says the opposite of this. Use a `judge` check";
const UNNAMED = "a check names each tool or skill in full, and takes no wildcard";

export const CALL_TRANSLATORS: Record<string, Translator> = {
  "skill-used": (value, isNegated) => {
    const name = exactName(value);
    const { min, max } = readBounds(value);
    if (isNegated || max === 0) return skillNotUsed(name);
    if (min === 0 || (min === undefined && max !== undefined))
      leaveOut("no check counts how often a skill is loaded");
    const differs = (min ?? 1) > 1 || max ? "the skill need only be loaded once" : undefined;
    return { skill_used: name, differs };
  },
  "trajectory:tool-used": (value, isNegated) => {
    const calls = readCalls(value);
    const [first = leaveOut(UNNAMED)] = calls;
    const { min, max } = readBounds(value);
    if (min === undefined && max === undefined)
      return { [isNegated ? "must_not_call" : "must_call"]: calls };
    return isNegated ? leaveOut(NO_NEGATION) : calledTimes(first, min, max);
  },
  "trajectory:tool-args-match": (value, isNegated) => {
    const { args: given, arguments: long, mode } = isRecord(value) ? value : leaveOut(UNNAMED);
    const [tool, args] = [exactName(value), given ?? long];
    if (!isRecord(args)) leaveOut("its `args` are not a map");
    const check = { [isNegated ? "must_not_call" : "must_call"]: [{ tool, args }] };
    const isNested = JSON.stringify(Object.values(args)).includes("{");
    const differs = "each listed argument must be equal as a whole, and the call may have others";
    return mode === "exact" || isNested ? { ...check, differs } : check;
  },
  "trajectory:tool-sequence": (value, isNegated) => {
    if (isNegated) leaveOut(NO_NEGATION);
    const calls = readCalls(isRecord(value) ? value.steps : value);
    const limit = asFields(value).mode === "exact" && { usage: { max_tool_calls: calls.length } };
    return { must_call: calls, in_order: true, ...limit };
  },
  "trajectory:step-count": (value, isNegated) => {
    const { type, name, pattern } = asFields(value);
    const { min = 0, max } = readBounds(value);
    if (isNegated) leaveOut(NO_NEGATION);
    if (pattern !== undefined) leaveOut(UNNAMED);
    if (type === "tool" && name !== undefined) return calledTimes({ tool: textOf(name) }, min, max);
    if (type === "command" && name === undefined) return calledTimes({ tool: "shell" }, min, max);
    if (type === "tool" && min === 0) return { usage: { max_tool_calls: max } };
    return leaveOut("only tool calls are counted. Use `usage` or `must_call`");
  },
};

/** The `min` and `max` of an assertion, also where they are written in quotes. */
export function readBounds(value: unknown): { min?: number; max?: number } {
  const { min, max } = asFields(value);
  return { ...(!isBlank(min) && { min: Number(min) }), ...(!isBlank(max) && { max: Number(max) }) };
}

/** A call that must be made from `min` to `max` times. */
export function calledTimes(call: WrittenCall, min: number = 1, max?: number): WrittenCheck {
  if (max === 0) return { must_not_call: [call] };
  if (!(min >= 1 && min <= MOST_REPEATS))
    leaveOut("no check limits the calls of one tool. `usage` limits them all");
  const calls = Array.from({ length: min }, () => call);
  if (max === min && !call.matches) return { must_call: calls, no_other_calls: [call.tool] };
  const differs = max === undefined ? undefined : "the tool may be called more often than `max`";
  return { must_call: calls, differs };
}

/**
 * `skill_used: false` speaks of the subject's skill, which need not be this one. Claude Code loads
 * a skill with a tool, and Codex with a command that reads it.
 */
export function skillNotUsed(name: string): WrittenCheck {
  const word = escaped(name.replace(/^.*:/, ""));
  const byTool = { tool: "Skill", matches: `"skill":"([^"]*[:/])?${word}"` };
  return { must_not_call: [byTool, { tool: "shell", matches: `(?<![\\w-])${word}/SKILL\\.md` }] };
}

function readCalls(value: unknown): WrittenCall[] {
  return [value].flat().map((each) => ({ tool: exactName(each) }));
}

function exactName(value: unknown): string {
  if (!isRecord(value)) return textOf(value).trim() || leaveOut(UNNAMED);
  if (value.name === undefined && /[*?]/.test(textOf(value.pattern))) leaveOut(UNNAMED);
  return exactName(value.name ?? value.pattern);
}
