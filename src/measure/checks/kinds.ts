// Every kind of check. The list builds the schema, so a key that loads is always run.
import type * as z from "zod";
import { requireAll } from "../../domain/result.js";
import type { Check } from "../../domain/suite.js";
import {
  filledText,
  flag,
  innerPath,
  list,
  object,
  regexProblem,
  remark,
  text,
} from "../../platform/formats/fields.js";
import { type CheckKind, checkKind } from "./kind.js";
import { count } from "./kinds/count.js";
import { command, refused, run, usage } from "./kinds/endings.js";
import { jsonSchema, validSkill } from "./kinds/formats.js";
import { mustCall, mustNotCall, noOtherCalls, skillUsed } from "./kinds/tool-calls.js";
import {
  equals,
  leadsWith,
  mustContain,
  mustMatchRegex,
  mustNotContain,
  mustNotMatchRegex,
  startsWith,
} from "./kinds/wording.js";
import { DEFAULT_FLAGS, type Pattern } from "./patterns.js";

export const judge = checkKind({
  key: "judge",
  schema: list(filledText, 1).describe("Statements that the judge must find true."),
  reads: "text",
  asks: "judge",
  run: (statements, seen) => async (graders) =>
    requireAll(await Promise.all(statements.map((each) => graders.judge("statement", each, seen)))),
  wording: (statements) => statements,
});

/** In the order in which their misses are reported. */
export const CHECK_KINDS: readonly CheckKind[] = [
  mustContain,
  mustNotContain,
  mustMatchRegex,
  mustNotMatchRegex,
  startsWith,
  leadsWith,
  count,
  validSkill,
  equals,
  jsonSchema,
  refused,
  skillUsed,
  mustCall,
  mustNotCall,
  noOtherCalls,
  usage,
  run,
  judge,
  command,
];

const BY_KEY = new Map(CHECK_KINDS.map((kind) => [kind.key, kind]));

/** The schema puts a check's keys in the order of the list. A check has few, so those are walked. */
export function kindsIn(check: Check): CheckKind[] {
  const kinds: CheckKind[] = [];
  for (const key in check) {
    const kind = BY_KEY.get(key);
    if (kind !== undefined && check[key] !== undefined) kinds.push(kind);
  }
  return kinds;
}

/** The words that a check wants in an answer. */
export function wordingOf(check: Check): string[] {
  return kindsIn(check).flatMap((kind) => kind.wording?.(check[kind.key]) ?? []);
}

/** The words of the commands that a check runs. */
export function commandWordsOf(check: Check): string[] {
  return kindsIn(check).flatMap((kind) => kind.command?.(check[kind.key]) ?? []);
}

export function patternsOf(check: Check): Pattern[] {
  return kindsIn(check).flatMap((kind) => kind.patterns?.(check[kind.key], check) ?? []);
}

/** The keys that only one kind reads, such as `in_order`. */
export const KIND_OPTIONS = CHECK_KINDS.flatMap(({ key: owner, options = {} }) =>
  Object.entries(options).map(([key, schema]) => ({ key, schema, owner })),
);

export const checkSchema: z.ZodType<Check> = object({
  ...Object.fromEntries(
    [...CHECK_KINDS, ...KIND_OPTIONS].map(({ key, schema }) => [key, schema.optional()]),
  ),
  ignore_case: flag.optional().describe("For texts and patterns."),
  flags: text.optional().describe("Replaces the default regular expression flags, ms."),
  path: innerPath
    .optional()
    .describe(
      "Checks this file of the workspace as the runner left it, not the output. A missing file fails.",
    ),
  field: text
    .refine(
      (pointer) => pointer === "" || pointer.startsWith("/"),
      "write a JSON pointer, such as /answer",
    )
    .optional()
    .describe("Checks the value at this JSON pointer, such as /answer."),
  comment: remark.describe("What the check is for. It is shown with each miss."),
}).superRefine((check: Check, context) => {
  const refuse = (message: string, ...path: string[]): void =>
    context.addIssue({ code: "custom", message, path });
  const kinds = kindsIn(check);
  if (check.path === undefined && kinds.length === 0)
    refuse("this check asserts nothing. Add `must_contain` or another kind of check");
  for (const { key, owner } of KIND_OPTIONS) {
    if (check[key] && check[owner] === undefined)
      refuse(`put it beside \`${owner}\`, in the same check`, key);
  }
  for (const kind of kinds) {
    if (kind.patterns === undefined) continue;
    for (const { source, flags = DEFAULT_FLAGS } of kind.patterns(check[kind.key], check)) {
      const problem = regexProblem(source, flags);
      if (problem !== null) refuse(problem, kind.key);
    }
  }
});
