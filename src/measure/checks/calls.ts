// What the checks on tool calls have in common: how a call is described, found and reported.
import * as z from "zod";
import { type Grade, unknown } from "../../domain/result.js";
import type { Traits } from "../../domain/settings.js";
import type { Check } from "../../domain/suite.js";
import { shellCommand, type ToolCall, toolCallsOf } from "../../domain/trajectory.js";
import type { Transcript } from "../../domain/transcript.js";
import { filledText, label, list, object } from "../../platform/formats/fields.js";
import { sameValue, stringsIn } from "../../platform/json.js";
import { shorten } from "../../platform/words.js";
import type { Seen } from "./kind.js";
import { type Pattern, patternOf, showPattern } from "./patterns.js";

const SHELL = "shell";

/** A command, a permission rule or a glob in its place would match no call, and so forbid nothing. */
export const toolName = label.refine(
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

export const callsSchema = list(callSchema, 1);

/** The calls that a suite means by one item of `must_call` or `must_not_call`. */
export type CallPattern = z.output<typeof callSchema>;

export function patternsOfCalls(wanted: readonly CallPattern[], check: Check): Pattern[] {
  return wanted.flatMap(({ matches }) => (matches === undefined ? [] : patternOf(matches, check)));
}

export const NO_TRAJECTORY: Grade = unknown("gave no trajectory, so its tool calls are not known");

/** A grade that rests on a call not being there is unknown where some calls cannot be seen. */
export function byAbsence(grade: Grade, { unseen }: Transcript): Grade {
  return unseen === undefined ? grade : unknown(`its trajectory leaves out ${unseen}`);
}

export function needsTrajectory({ trajectory }: Traits): string | undefined {
  return trajectory ? undefined : "tool calls";
}

/** Grades the subject's calls, unless they are not known or one of `wanted` cannot be used. */
export function gradeCalls(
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

export function isTool(call: ToolCall, tool: string): boolean {
  // Codex gives its model an MCP tool's name with _ for each other sign.
  const fold = (each: string): string =>
    (call.relayed ? each.replace(/\W/g, "_") : each).toLowerCase();
  const name = fold(tool);
  return name === fold(call.tool) || (name === SHELL && shellCommand(call) !== undefined);
}

export function fits(call: ToolCall, wanted: CallPattern, { check, compile }: Seen): boolean {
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

export function differingArgument(call: ToolCall, { args = {} }: CallPattern): string | undefined {
  return Object.keys(args).find((key) => !sameValue(call.args[key], args[key]));
}

/**
 * Gives as many of `left` as possible an item of `right` to themselves, and returns the others.
 * First come, first served would not do: a loose pattern could take a strict one's only call.
 */
export function unpaired<Left, Right>(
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

export function showWanted({ tool, args = {}, matches }: CallPattern): string {
  const pattern = matches === undefined ? "" : ` matching ${showPattern(matches)}`;
  return `${shorten(`${tool} ${showArguments(args)}`, 70)}${pattern}`;
}

function showArguments(args: object): string {
  return Object.keys(args).length === 0 ? "" : JSON.stringify(args);
}
