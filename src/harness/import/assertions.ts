// Assertions by promptfoo's names, as checks that hold for the same outputs.

import type { Problem } from "../../errors.js";
import { checkSchema } from "../../measure/checks/kinds.js";
import { isRecord } from "../../platform/digest.js";
import { valueSource } from "../../platform/formats/source.js";
import { validate } from "../../platform/formats/validate.js";
import { parseJson } from "../../platform/json.js";
import { CALL_TRANSLATORS } from "./calls.js";
import {
  escaped,
  isBlank,
  type Surroundings,
  type Translation,
  type Translator,
  textOf,
} from "./draft.js";

const NO_NEGATION = { problem: "no check says the opposite of this. Use a `command` check" };
const CODE = "imported code is never run. Rewrite it as a `command` check";

const TRANSLATORS: Record<string, Translator> = {
  // A list here means each of its items, which is the stricter reading.
  contains: (value, not) => (not ? anyOf : allOf)([value].flat().map(textOf), not),
  "contains-any": (value, not) => anyOf(listOf(value), not),
  "contains-all": (value, not) => allOf(listOf(value), not),
  equals,
  regex: (value, not) => matching(textOf(value), not),
  "starts-with": (value, not) => matching(`^${escaped(textOf(value))}`, not),
  "is-json": (schema, not) =>
    // `json_schema` alone would let a code fence through, which promptfoo does not.
    not
      ? NO_NEGATION
      : { check: { json_schema: schema ?? true, must_not_match_regex: FENCE, flags: "" } },
  "contains-json": (schema, not) =>
    not
      ? NO_NEGATION
      : {
          check: { json_schema: schema ?? { type: ["object", "array"] } },
          differs: "it became stricter: the whole output, less a code fence, must be JSON",
        },
  "word-count": (value, not) =>
    not
      ? NO_NEGATION
      : {
          check: {
            count: { regex: "\\S+", ...(isRecord(value) ? value : { min: value, max: value }) },
          },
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

const FENCE = ["^\\s*(```|~~~)"];
const VALUE_IS_OPTIONAL = ["is-json", "contains-json", "is-refusal"];

export function isCode(type: string): boolean {
  return /^(not-)?(javascript|python|ruby|webhook)$/.test(type);
}

export function translateAssertion(
  type: string,
  value: unknown,
  around: Pick<Surroundings, "schemaProblem">,
): Translation {
  if (isCode(type)) return { problem: CODE };
  const [, not, anyCase, name = ""] = /^(not-)?(i(?=contains))?(.*)$/s.exec(type) ?? [];
  const translator = Object.hasOwn(TRANSLATORS, name) ? TRANSLATORS[name] : undefined;
  if (translator === undefined)
    return { problem: "no check means the same. Use a `judge` or `command` check" };
  const isEmpty = name === "equals" ? value === undefined : textOf(value) === "";
  if (isEmpty && !VALUE_IS_OPTIONAL.includes(name)) return { problem: "it has no value" };

  // As text, a map or a list would be something that no output holds, so `not-` could never fail.
  const items = /^contains(-a..)?$/.test(name)
    ? [value].flat()
    : /^(regex|starts-with)$/.test(name)
      ? [value]
      : [];
  if (items.some((item) => typeof item === "object")) return { problem: "its value is not text" };

  const given =
    name.endsWith("-json") && typeof value === "string" ? (parseJson(value) ?? value) : value;
  const translation = translator(isEmpty ? undefined : given, not !== undefined);
  if ("problem" in translation) return translation;
  const check = { ...translation.check, ...(anyCase && { ignore_case: true }) };
  return loadable({ ...translation, check }, around);
}

/** One check that does not load would keep the whole suite from loading. */
export function loadable(
  translation: Translation,
  around: Pick<Surroundings, "schemaProblem">,
): Translation {
  if ("problem" in translation) return translation;
  const problems: Problem[] = [];
  validate(checkSchema, valueSource("", translation.check), problems);
  const { json_schema: schema } = translation.check;
  const problem = problems[0]?.message ?? (isRecord(schema) ? around.schemaProblem(schema) : null);
  return problem === null ? translation : { problem: problem.replace(/\.$/, "") };
}

function anyOf(needles: string[], isNegated: boolean): Translation {
  if (isNegated) return { check: { must_not_contain: needles } };
  return { check: { must_contain: needles.length === 1 ? needles : [needles] } };
}

function allOf(needles: string[], isNegated: boolean): Translation {
  if (!isNegated) return { check: { must_contain: needles } };
  return matching(`^${needles.map((needle) => `(?=[^]*${escaped(needle)})`).join("")}`, true);
}

function equals(value: unknown, isNegated: boolean): Translation {
  const isJson = typeof value === "object" && value !== null;
  if (!isNegated) return { check: { equals: isJson ? value : textOf(value) } };
  return isJson ? NO_NEGATION : matching(`^${escaped(textOf(value))}\\n?$`, true);
}

/** promptfoo compiles a pattern without flags, and a suite's default is `ms`. */
function matching(pattern: string, isNegated: boolean): Translation {
  return {
    check: { [isNegated ? "must_not_match_regex" : "must_match_regex"]: [pattern], flags: "" },
  };
}

function judged(value: unknown, isNegated: boolean): Translation {
  const statements = [value]
    .flat()
    .filter((each) => !isBlank(each))
    .map((each) => textOf(each).trim());
  if (!isNegated || statements.length === 0) return { check: { judge: statements } };
  return { check: { judge: [`The output does not meet this: ${statements.join(" ")}`] } };
}

function factuality(value: unknown, isNegated: boolean): Translation {
  return judged(
    `The output agrees on the facts with this reference answer: ${textOf(value)}`,
    isNegated,
  );
}

/** A list, or text with commas between its items. An item in double quotes may hold commas. */
function listOf(value: unknown): string[] {
  if (Array.isArray(value)) return value.map(textOf);
  const items = textOf(value).matchAll(/\s*"((?:[^"\\]|\\.|"")*)"\s*(?=,|$)|[^,]+/gs);
  return [...items]
    .map(([plain, quoted]) => quoted?.replace(/\\(["\\])|"(")/g, "$1$2") ?? plain.trim())
    .filter((item) => item !== "");
}
