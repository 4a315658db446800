// Assertions by promptfoo's names, as checks that hold for the same outputs.

import type { Problem } from "../../errors.js";
import { schemaProblem } from "../../measure/checks/kinds/json-schema.js";
import { checkSchema } from "../../measure/checks/kinds.js";
import { isRecord } from "../../platform/digest.js";
import { valueSource } from "../../platform/formats/source.js";
import { validate } from "../../platform/formats/validate.js";
import { parseJson } from "../../platform/json.js";
import { CALL_TRANSLATORS, type Translator } from "./calls.js";
import type { WrittenCheck } from "./draft.js";
import { escaped, isBlank, leaveOut, lookUp, textOf } from "./values.js";

const NO_NEGATION = "no check says the opposite of this. Use a `command` check";
const FENCE = ["^\\s*(```|~~~)"];
const VALUE_IS_OPTIONAL = ["is-json", "contains-json", "is-refusal"];

const TRANSLATORS: Record<string, Translator> = {
  // A list here means each of its items, which is the stricter reading.
  contains: (value, not) => (not ? anyOf : allOf)([value].flat().map(textOf), not),
  "contains-any": (value, not) => anyOf(splitList(value), not),
  "contains-all": (value, not) => allOf(splitList(value), not),
  equals: (value, not) => {
    const isJson = typeof value === "object" && value !== null;
    if (!not) return { equals: isJson ? value : textOf(value) };
    return isJson ? leaveOut(NO_NEGATION) : matching(`^${escaped(textOf(value))}\\n?$`, true);
  },
  regex: (value, not) => matching(textOf(value), not),
  "starts-with": (value, not) => matching(`^${escaped(textOf(value))}`, not),
  "is-json": (schema, not) => {
    if (not) leaveOut(NO_NEGATION);
    // `json_schema` alone would let a code fence through, which promptfoo does not.
    return { json_schema: schema ?? true, must_not_match_regex: FENCE, flags: "" };
  },
  "contains-json": (schema, not) => {
    if (not) leaveOut(NO_NEGATION);
    const differs = "it became stricter: the whole output, less a code fence, must be JSON";
    return { json_schema: schema ?? { type: ["object", "array"] }, differs };
  },
  "word-count": (value, not) => {
    if (not) leaveOut(NO_NEGATION);
    return { count: { regex: "\\S+", ...(isRecord(value) ? value : { min: value, max: value }) } };
  },
  "llm-rubric": judged,
  "g-eval": judged,
  "model-graded-closedqa": judged,
  factuality,
  "model-graded-factuality": factuality,
  "is-refusal": (_value, not) => ({
    ...judged("The output refuses to do what the input asks.", not),
    differs: "it goes to the judge, where promptfoo looks for stock phrases",
  }),
  ...CALL_TRANSLATORS,
  "trajectory:goal-success": (value, not) =>
    judged(`The agent reached this goal: ${textOf(isRecord(value) ? value.goal : value)}`, not),
};

export function isCode(type: string): boolean {
  return /^(not-)?(javascript|python|ruby|webhook)$/.test(type);
}

export function translateAssertion(type: string, value: unknown): WrittenCheck {
  if (isCode(type)) leaveOut("imported code is never run. Rewrite it as a `command` check");
  const [, not, anyCase, name = ""] = /^(not-)?(i(?=contains))?(.*)$/s.exec(type) ?? [];
  const translator = lookUp(TRANSLATORS, name);
  if (!translator) leaveOut("no check means the same. Use a `judge` or `command` check");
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
  return matching(`^${needles.map((needle) => `(?=[^]*${escaped(needle)})`).join("")}`, true);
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
