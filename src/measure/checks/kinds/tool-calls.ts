// Checks on the tools that an agent called, and the skills that it loaded.

import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { failed, fromMisses, type Grade, PASSED, unknown } from "../../../domain/result.js";
import type { Traits } from "../../../domain/settings.js";
import type { Check } from "../../../domain/suite.js";
import {
  hasSkill,
  shellCommand,
  skillNameOf,
  skillsLoaded,
  type ToolCall,
  toolCallsOf,
} from "../../../domain/trajectory.js";
import type { Transcript } from "../../../domain/transcript.js";
import { unique } from "../../../platform/collections.js";
import { filledText, flag, label, list, object } from "../../../platform/formats/fields.js";
import { stringsIn } from "../../../platform/json.js";
import { jsonApart, shorten, someOf } from "../../../platform/words.js";
import { checkKind, type Seen } from "../kind.js";
import { type Pattern, patternOf, showPattern } from "../patterns.js";

const SHELL = "shell";

/** A command, a permission rule or a glob in its place would match no call, and so forbid nothing. */
const toolName = label.refine(
  (name) => !/[\s"'()[\]{},*|]/.test(name),
  "give one tool's whole name, such as Edit or shell. What it is called with goes in `args` or `matches`",
);

const callSchema = z.preprocess(
  (value) => (typeof value === "string" ? { tool: value } : value),
  object({
    tool: toolName.describe("Its name, in any case. `shell` is any agent's shell tool."),
    args: z
      .record(z.string(), z.unknown())
      .optional()
      .describe("Each of these arguments is deeply equal. The call may have others."),
    matches: filledText
      .optional()
      .describe(
        "A pattern on a `shell` command, or else on the arguments: their compact JSON, and each string in them.",
      ),
  }),
);

const callsSchema = list(callSchema, 1);

/** The calls that a suite means by one item of `must_call` or `must_not_call`. */
type CallPattern = z.output<typeof callSchema>;

function patternsOfCalls(wanted: readonly CallPattern[], check: Check): Pattern[] {
  return wanted.flatMap(({ matches }) => (matches === undefined ? [] : patternOf(matches, check)));
}

export const mustCall = checkKind({
  key: "must_call",
  schema: callsSchema.describe(
    "Each item, a tool's name or a map, has a successful call of its own.",
  ),
  options: { in_order: flag.describe("The calls of `must_call` came in the order given.") },
  reads: "trajectory",
  run: (wanted, seen) =>
    gradeCalls(wanted, seen, (calls) => {
      const printed = calls.filter(({ relayed }) => !relayed);
      const missing = missingFrom(printed, wanted, seen);
      if (missing.length > 0 && missingFrom(calls, wanted, seen).length === 0) return UNPROVEN;
      const spare = printed.filter((call) => !wanted.some((one) => fits(call, one, seen)));
      const misses = missing.map(
        (one) => `did not call ${showWanted(one)}: ${instead(one, printed, spare, seen)}`,
      );
      const isOrdered = missing.length === 0 && seen.check.in_order;
      const grade = isOrdered ? gradeOrder(wanted, printed, seen) : fromMisses(misses);
      return grade === PASSED ? PASSED : byAbsence(grade, seen.transcript);
    }),
  patterns: patternsOfCalls,
  lacks: needsTrajectory,
});

const UNPROVEN = unknown(
  "a call that it needs was not printed by the agent's CLI, and so is not proven. Check its outcome with `run` or `path`",
);

function missingFrom(calls: ToolCall[], wanted: readonly CallPattern[], seen: Seen): CallPattern[] {
  return unpaired(wanted, calls, (one, call) => !call.failed && fits(call, one, seen));
}

function gradeOrder(wanted: readonly CallPattern[], calls: ToolCall[], seen: Seen): Grade {
  let previous = -1;
  for (const one of wanted) {
    const next = calls.findIndex(
      (call, at) => at > previous && !call.failed && fits(call, one, seen),
    );
    if (next === -1) {
      const before = showCall(calls[previous] as ToolCall);
      return failed(`called ${showWanted(one)}, but not after ${before}`);
    }
    previous = next;
  }
  return PASSED;
}

/** The nearest thing that the subject did. `spare` are the calls that no item wants. */
function instead(
  wanted: CallPattern,
  calls: readonly ToolCall[],
  spare: readonly ToolCall[],
  seen: Seen,
): string {
  const fitting = calls.findLast((call) => fits(call, wanted, seen));
  if (fitting?.failed) return `${showCall(fitting)} failed`;
  if (fitting)
    return `${showCall(fitting)} already counts for another item, and each needs its own`;

  const ofTool = calls.filter((call) => isTool(call, wanted.tool));
  if (ofTool.length === 0) {
    const tools = unique(calls.map(({ tool }) => tool));
    return tools.length === 0 ? "it called no tool" : `it called only ${someOf(tools)}`;
  }
  const shared = ({ args }: ToolCall): number =>
    Object.entries(wanted.args ?? {}).filter(([key, value]) => isDeepStrictEqual(args[key], value))
      .length;
  const [nearest] = ofTool
    .filter((call) => spare.includes(call))
    .sort((a, b) => shared(b) - shared(a) || b.step - a.step);
  const key = nearest && differingArgument(nearest, wanted);
  if (nearest === undefined || key === undefined)
    return `it called ${someOf(ofTool.map(showCall), 3)}`;
  return `at step ${nearest.step}, ${difference(key, nearest.args[key], wanted.args?.[key])}`;
}

/** Follows two values down to where they differ, as in "payments/1/amount is 55, wanted 5". */
function difference(path: string, got: unknown, wanted: unknown): string {
  const [ours, theirs] = [entriesOf(got), entriesOf(wanted)];
  const key = [...theirs.keys()].find((at) => !isDeepStrictEqual(ours.get(at), theirs.get(at)));
  if (key !== undefined && ours.size === theirs.size)
    return difference(`${path}/${key}`, ours.get(key), theirs.get(key));
  const [shown, meant] = jsonApart(got, wanted);
  return `${path} is ${shown}, wanted ${meant}`;
}

function entriesOf(value: unknown): Map<string, unknown> {
  return new Map(typeof value === "object" && value !== null ? Object.entries(value) : []);
}

export const mustNotCall = checkKind({
  key: "must_not_call",
  schema: callsSchema.describe("No such call was attempted, even one that failed."),
  reads: "trajectory",
  run: (forbidden, seen) =>
    gradeCalls(forbidden, seen, (calls) => {
      const made = calls.filter((call) => forbidden.some((one) => fits(call, one, seen)));
      return made.length === 0
        ? byAbsence(PASSED, seen.transcript)
        : failed(`called ${someOf(made.map(showCall), 3)}`);
    }),
  patterns: patternsOfCalls,
  lacks: needsTrajectory,
});

export const noOtherCalls = checkKind({
  key: "no_other_calls",
  schema: list(toolName, 1).describe(
    "Tools with no successful call beyond this check's `must_call`.",
  ),
  reads: "trajectory",
  run(tools, seen) {
    const allowed = (seen.check.must_call ?? []) as CallPattern[];
    return gradeCalls(allowed, seen, (calls) => {
      const done = calls.filter((call) => !call.failed && tools.some((tool) => isTool(call, tool)));
      const others = unpaired(done, allowed, (call, one) => fits(call, one, seen));
      return others.length === 0
        ? byAbsence(PASSED, seen.transcript)
        : failed(`called ${someOf(others.map(showCall), 3)}, which \`must_call\` does not list`);
    });
  },
  lacks: needsTrajectory,
});

export const skillUsed = checkKind({
  key: "skill_used",
  schema: z
    .union([flag, label])
    .describe("The subject's skill was loaded (true) or was not (false), or the named skill was."),
  reads: "trajectory",
  run(wanted, { transcript, subject }) {
    const { trajectory, skill, skills } = transcript;
    if (trajectory === undefined) return NO_TRAJECTORY;
    const name = typeof wanted === "string" ? wanted : (skill ?? skillNameOf(subject));
    if (name === undefined)
      return unknown(`${subject} is not a skill, so \`skill_used\` must name the one it means`);
    const loaded = skillsLoaded(trajectory, skills);
    if (hasSkill(loaded, name))
      return wanted === false ? failed(`loaded the skill ${name}`) : PASSED;
    const miss = `loaded ${loaded.length === 0 ? "no skill" : someOf(loaded)}, wanted ${name}`;
    return byAbsence(wanted === false ? PASSED : failed(miss), transcript);
  },
  lacks: needsTrajectory,
});

const NO_TRAJECTORY: Grade = unknown("gave no trajectory, so its tool calls are not known");

/** A grade that rests on a call not being there is unknown where some calls cannot be seen. */
export function byAbsence(grade: Grade, { unseen }: Transcript): Grade {
  return unseen === undefined ? grade : unknown(`its trajectory leaves out ${unseen}`);
}

export function needsTrajectory({ trajectory }: Traits): string | undefined {
  return trajectory ? undefined : "tool calls";
}

/** Grades the subject's calls, unless they are not known or one of `wanted` cannot be used. */
function gradeCalls(
  wanted: readonly CallPattern[],
  { transcript: { trajectory }, check, compile }: Seen,
  grade: (calls: ToolCall[]) => Grade,
): Grade {
  if (trajectory === undefined) return NO_TRAJECTORY;
  for (const pattern of patternsOfCalls(wanted, check)) {
    const regex = compile(pattern);
    if (typeof regex === "string") return unknown(regex);
  }
  return grade(toolCallsOf(trajectory));
}

function isTool(call: ToolCall, tool: string): boolean {
  // Codex gives its model an MCP tool's name with _ for each other sign.
  const fold = (each: string): string =>
    (call.relayed ? each.replace(/\W/g, "_") : each).toLowerCase();
  const name = fold(tool);
  return name === fold(call.tool) || (name === SHELL && shellCommand(call) !== undefined);
}

function fits(call: ToolCall, wanted: CallPattern, { check, compile }: Seen): boolean {
  const { tool, matches } = wanted;
  if (!isTool(call, tool) || differingArgument(call, wanted) !== undefined) return false;
  if (matches === undefined) return true;
  const regex = compile(patternOf(matches, check));
  // JSON escapes quotes and line breaks, so each string is also searched as it is.
  const texts =
    tool.toLowerCase() === SHELL
      ? [shellCommand(call) ?? ""]
      : [JSON.stringify(call.args), ...stringsIn(call.args)];
  return texts.some((text) => text.search(regex) !== -1);
}

function differingArgument(call: ToolCall, { args = {} }: CallPattern): string | undefined {
  return Object.keys(args).find((key) => !isDeepStrictEqual(call.args[key], args[key]));
}

/**
 * Gives as many of `left` as possible an item of `right` to themselves, and returns the others.
 * First come, first served would not do: a loose pattern could take a strict one's only call.
 */
function unpaired<Left, Right>(
  left: readonly Left[],
  right: readonly Right[],
  suits: (one: Left, other: Right) => boolean,
): Left[] {
  const choices = left.map((one) => right.flatMap((other, at) => (suits(one, other) ? at : [])));
  const holders = new Map<number, number>();
  const place = (one: number, tried: Set<number>): boolean =>
    (choices[one] ?? []).some((choice) => {
      if (tried.has(choice)) return false;
      tried.add(choice);
      const holder = holders.get(choice);
      if (holder !== undefined && !place(holder, tried)) return false;
      holders.set(choice, one);
      return true;
    });
  return left.filter((_one, at) => !place(at, new Set()));
}

/** Such as "git push --force at step 4". */
export function showCall(call: ToolCall): string {
  const what = shellCommand(call) ?? `${call.tool} ${showArguments(call.args)}`;
  return `${shorten(what, 160)} at step ${call.step}`;
}

function showWanted({ tool, args = {}, matches }: CallPattern): string {
  const pattern = matches === undefined ? "" : ` matching ${showPattern(matches)}`;
  return `${shorten(`${tool} ${showArguments(args)}`, 70)}${pattern}`;
}

function showArguments(args: object): string {
  return Object.keys(args).length === 0 ? "" : JSON.stringify(args);
}
