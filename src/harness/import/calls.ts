// Other tools' assertions on tool calls and skills, as checks on a trajectory.
import { isRecord } from "../../platform/digest.js";
import { escaped, isBlank, type Translation, type Translator, textOf } from "./draft.js";

export interface WrittenCall {
  tool: string;
  args?: unknown;
  matches?: string;
}

const MOST_REPEATS = 20;
const NO_NEGATION = { problem: "no check says the opposite of this. Use a `judge` check" };
const UNNAMED = { problem: "a check names each tool or skill in full, and takes no wildcard" };

export const CALL_TRANSLATORS: Record<string, Translator> = {
  "skill-used": (value, isNegated) => {
    const name = nameOf(value);
    if (name === undefined) return UNNAMED;
    const { min, max } = boundsOf(value);
    if (isNegated || max === 0) return skillNotUsed(name);
    if (min === 0 || (min === undefined && max !== undefined))
      return { problem: "no check counts how often a skill is loaded" };
    const differs = (min ?? 1) > 1 || max ? "the skill need only be loaded once" : undefined;
    return { check: { skill_used: name }, differs };
  },
  "trajectory:tool-used": (value, isNegated) => {
    const calls = callsOf(value);
    if (calls?.[0] === undefined) return UNNAMED;
    const { min, max } = boundsOf(value);
    if (min === undefined && max === undefined)
      return { check: { [isNegated ? "must_not_call" : "must_call"]: calls } };
    return isNegated ? NO_NEGATION : calledTimes(calls[0], min, max);
  },
  "trajectory:tool-args-match": (value, isNegated) => {
    const tool = nameOf(value);
    if (tool === undefined || !isRecord(value)) return UNNAMED;
    const args = value.args ?? value.arguments;
    if (!isRecord(args)) return { problem: "its `args` are not a map" };
    const isNested = JSON.stringify(Object.values(args)).includes("{");
    return {
      check: { [isNegated ? "must_not_call" : "must_call"]: [{ tool, args }] },
      differs:
        value.mode === "exact" || isNested
          ? "each listed argument must be equal as a whole, and the call may have others"
          : undefined,
    };
  },
  "trajectory:tool-sequence": (value, isNegated) => {
    const { steps, mode } = isRecord(value) ? value : { steps: value, mode: undefined };
    const calls = callsOf(steps);
    if (isNegated) return NO_NEGATION;
    if (calls === undefined) return UNNAMED;
    const limit = mode === "exact" && { usage: { max_tool_calls: calls.length } };
    return { check: { must_call: calls, in_order: true, ...limit } };
  },
  "trajectory:step-count": (value, isNegated) => {
    const { type, name, pattern } = isRecord(value) ? value : {};
    const { min = 0, max } = boundsOf(value);
    if (isNegated) return NO_NEGATION;
    if (pattern !== undefined) return UNNAMED;
    if (type === "tool" && name !== undefined) return calledTimes({ tool: textOf(name) }, min, max);
    if (type === "command" && name === undefined) return calledTimes({ tool: "shell" }, min, max);
    if (type === "tool" && min === 0) return { check: { usage: { max_tool_calls: max } } };
    return { problem: "only tool calls are counted. Use `usage` or `must_call`" };
  },
};

/** The `min` and `max` of an assertion, also where they are written in quotes. */
export function boundsOf(value: unknown): { min?: number; max?: number } {
  const { min, max } = isRecord(value) ? value : {};
  return { ...(!isBlank(min) && { min: Number(min) }), ...(!isBlank(max) && { max: Number(max) }) };
}

/** A call that must be made from `min` to `max` times. */
export function calledTimes(call: WrittenCall, min: number = 1, max?: number): Translation {
  if (max === 0) return { check: { must_not_call: [call] } };
  if (!(min >= 1 && min <= MOST_REPEATS))
    return { problem: "no check limits the calls of one tool. `usage` limits them all" };
  const calls = Array.from({ length: min }, () => call);
  if (max === min && call.matches === undefined)
    return { check: { must_call: calls, no_other_calls: [call.tool] } };
  const differs = max === undefined ? undefined : "the tool may be called more often than `max`";
  return { check: { must_call: calls }, differs };
}

/**
 * `skill_used: false` speaks of the subject's skill, which need not be this one. Claude Code loads
 * a skill with a tool, and Codex with a command that reads it.
 */
export function skillNotUsed(name: string): Translation {
  const word = escaped(name.replace(/^.*:/, ""));
  const calls: WrittenCall[] = [
    { tool: "Skill", matches: `"skill":"([^"]*[:/])?${word}"` },
    { tool: "shell", matches: `(?<![\\w-])${word}/SKILL\\.md` },
  ];
  return { check: { must_not_call: calls } };
}

function callsOf(value: unknown): WrittenCall[] | undefined {
  const tools = [value].flat().map(nameOf);
  return tools.every((tool) => tool !== undefined) ? tools.map((tool) => ({ tool })) : undefined;
}

function nameOf(value: unknown): string | undefined {
  if (!isRecord(value)) return textOf(value).trim() || undefined;
  const isExact = value.name !== undefined || !/[*?]/.test(textOf(value.pattern));
  return isExact ? nameOf(value.name ?? value.pattern) : undefined;
}
