// Assertions by promptfoo's names, as checks that hold for the same outputs.
import type { Problem } from "../../errors.js";
import { schemaProblem } from "../../measure/checks/kinds/formats.js";
import { checkSchema } from "../../measure/checks/kinds.js";
import { lookUp } from "../../platform/collections.js";
import { regexText } from "../../platform/escape.js";
import { validate, valueSource } from "../../platform/formats/source.js";
import { isRecord, parseJson } from "../../platform/json.js";
import type { WrittenCheck } from "./draft.js";
import { asFields, isBlank, leaveOut, textOf } from "./values.js";

const NO_NEGATION = "no check says the opposite of this. Use a `judge` or `command` check";
const UNNAMED = "a check names each tool or skill in full, and takes no wildcard";
const NOT_NEGATABLE = /-json$|^word-count$|^trajectory:(tool-sequence|step-count)$/;
const VALUE_IS_OPTIONAL = ["is-json", "contains-json", "is-refusal"];
const FENCE = ["^\\s*(```|~~~)"];

const TRANSLATORS: Record<string, (value: unknown, isNegated: boolean) => WrittenCheck> = {
  // A list here means each of its items, which is the stricter reading.
  contains: (value, isNegated) =>
    (isNegated ? anyOf : allOf)([value].flat().map(textOf), isNegated),
  "contains-any": (value, isNegated) => anyOf(splitList(value), isNegated),
  "contains-all": (value, isNegated) => allOf(splitList(value), isNegated),
  equals: (value, isNegated) => {
    const isJson = typeof value === "object" && value !== null;
    if (!isNegated) return { equals: isJson ? value : textOf(value) };
    return isJson ? leaveOut(NO_NEGATION) : matching(`^${regexText(textOf(value))}\\n?$`, true);
  },
  regex: (value, isNegated) => matching(textOf(value), isNegated),
  "starts-with": (value, isNegated) => matching(`^${regexText(textOf(value))}`, isNegated),
  // `json_schema` alone would let a code fence through, which promptfoo does not.
  "is-json": (schema) => ({ json_schema: schema ?? true, must_not_match_regex: FENCE, flags: "" }),
  "contains-json": (schema) => ({
    json_schema: schema ?? { type: ["object", "array"] },
    differs: "it became stricter: the whole output, less a code fence, must be JSON",
  }),
  "word-count": (value) => ({
    count: { regex: "\\S+", ...(isRecord(value) ? value : { min: value, max: value }) },
  }),
  "llm-rubric": judged,
  "g-eval": judged,
  "model-graded-closedqa": judged,
  factuality,
  "model-graded-factuality": factuality,
  "is-refusal": (_value, isNegated) => ({
    ...judged("The output refuses to do what the input asks.", isNegated),
    differs: "it goes to the judge, where promptfoo looks for stock phrases",
  }),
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
  "trajectory:tool-sequence": (value) => {
    const calls = readCalls(isRecord(value) ? value.steps : value);
    const limit = asFields(value).mode === "exact" && { usage: { max_tool_calls: calls.length } };
    return { must_call: calls, in_order: true, ...limit };
  },
  "trajectory:step-count": (value) => {
    const { type, name, pattern } = asFields(value);
    const { min = 0, max } = readBounds(value);
    if (pattern !== undefined) leaveOut(UNNAMED);
    if (type === "tool" && name !== undefined) return calledTimes({ tool: textOf(name) }, min, max);
    if (type === "command" && name === undefined) return calledTimes({ tool: "shell" }, min, max);
    if (type === "tool" && min === 0) return { usage: { max_tool_calls: max } };
    return leaveOut("only tool calls are counted. Use `usage` or `must_call`");
  },
  "trajectory:goal-success": (value, isNegated) =>
    judged(
      `The agent reached this goal: ${textOf(isRecord(value) ? value.goal : value)}`,
      isNegated,
    ),
};

export function isCode(type: string): boolean {
  return /^(not-)?(javascript|python|ruby|webhook)$/.test(type);
}

export function translateAssertion(type: string, value: unknown): WrittenCheck {
  if (isCode(type)) leaveOut("imported code is never run. Rewrite it as a `command` check");
  const [, not, anyCase, name = ""] = /^(not-)?(i(?=contains))?(.*)$/s.exec(type) ?? [];
  const translator = lookUp(TRANSLATORS, name);
  if (!translator) leaveOut("no check means the same. Use a `judge` or `command` check");
  if (not && NOT_NEGATABLE.test(name)) leaveOut(NO_NEGATION);
  const isEmpty = name === "equals" ? value === undefined : textOf(value) === "";
  if (isEmpty && !VALUE_IS_OPTIONAL.includes(name)) leaveOut("it has no value");

  // As text, a map or a list would be something that no output holds, so `not-` could never fail.
  const items = name.startsWith("contains") ? [value].flat() : [value];
  const wantsText = /^(contains(-a..)?|regex|starts-with)$/.test(name);
  if (wantsText && items.some((item) => typeof item === "object"))
    leaveOut("its value is not text");

  const given =
    name.endsWith("-json") && typeof value === "string" ? (parseJson(value) ?? value) : value;
  const check = translator(isEmpty ? undefined : given, not !== undefined);
  return loadable({ ...check, ...(anyCase && { ignore_case: true }) });
}

/** One check that does not load would keep the whole suite from loading. */
export function loadable({ differs, ...check }: WrittenCheck): WrittenCheck {
  const problems: Problem[] = [];
  validate(checkSchema, valueSource("", check), problems);
  const { json_schema: schema } = check;
  const problem = problems[0]?.message ?? (isRecord(schema) ? schemaProblem(schema) : null);
  return problem === null ? { ...check, differs } : leaveOut(problem.replace(/\.$/, ""));
}

function anyOf(needles: string[], isNegated: boolean): WrittenCheck {
  if (isNegated) return { must_not_contain: needles };
  return { must_contain: needles.length === 1 ? needles : [needles] };
}

function allOf(needles: string[], isNegated: boolean): WrittenCheck {
  if (!isNegated) return { must_contain: needles };
  return matching(`^${needles.map((needle) => `(?=[^]*${regexText(needle)})`).join("")}`, true);
}

/** promptfoo compiles a pattern without flags, and a suite's default is `ms`. */
function matching(pattern: string, isNegated: boolean): WrittenCheck {
  return { [isNegated ? "must_not_match_regex" : "must_match_regex"]: [pattern], flags: "" };
}

function judged(value: unknown, isNegated: boolean): WrittenCheck {
  const statements = [value].flat().flatMap((each) => (isBlank(each) ? [] : textOf(each).trim()));
  if (!isNegated || statements.length === 0) return { judge: statements };
  return { judge: [`The output does not meet this: ${statements.join(" ")}`] };
}

function factuality(value: unknown, isNegated: boolean): WrittenCheck {
  const statement = `The output agrees on the facts with this reference answer: ${textOf(value)}`;
  return judged(statement, isNegated);
}

/** A list, or text with commas between its items. An item in double quotes may hold commas. */
function splitList(value: unknown): string[] {
  if (Array.isArray(value)) return value.map(textOf);
  const items = textOf(value).matchAll(/\s*"((?:[^"\\]|\\.|"")*)"\s*(?=,|$)|[^,]+/gs);
  return [...items]
    .map(([plain, quoted]) => quoted?.replace(/\\(["\\])|"(")/g, "$1$2") ?? plain.trim())
    .filter((item) => item !== "");
}

export interface WrittenCall {
  tool: string;
  matches?: string;
}

const MOST_REPEATS = 20;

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
  const word = regexText(name.replace(/^.*:/, ""));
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
