import * as z from "zod";
import { badInput } from "../errors.js";
import { CHECK_KINDS, checkSchema, KIND_OPTIONS } from "../measure/checks/kinds.js";
import {
  argv,
  filledText,
  flag,
  innerPath,
  label,
  list,
  object,
  remark,
  share,
  slug,
  text,
  version,
} from "../platform/formats/fields.js";
import { problemAt, type Source } from "../platform/formats/source.js";
import { parseJson } from "../platform/json.js";

const checks = list(checkSchema);

const scale = z.preprocess(
  (value) => (Array.isArray(value) ? value.join("-") : value),
  z.string().regex(/^\s*0(\.0*)?\s*(-|–|\.\.|to)\s*1(\.0*)?\s*$/, "must be the scale 0.0-1.0"),
);

const caseFields = {
  id: label,
  name: remark,
  comment: remark,
  input: text.optional().describe("The user's message."),
  turns: list(text, 1)
    .optional()
    .describe(
      "The user's messages, in place of `input`. Checks on text read the answer to the last.",
    ),
  history: list(object({ role: z.enum(["system", "user", "assistant"]), content: text }))
    .optional()
    .describe("A conversation that came before, as {role, content}."),
  vars: z.record(z.string(), z.unknown()).optional().describe("Fill {{name}} in the subject."),
  workspace: innerPath
    .optional()
    .describe("A frozen folder, in a copy of which the subject works."),
  setup: argv
    .optional()
    .describe(
      "A frozen program that is run in the workspace first, for what a folder cannot hold, such as a git history.",
    ),
  mcp_servers: z
    .record(z.string().regex(/^[A-Za-z][\w-]*$/), argv)
    .optional()
    .describe(
      "By name, frozen programs that serve an agent tools over stdio: {desk: [node, desk.mjs]}.",
    ),
  files: list(innerPath).optional().describe("Frozen files that are handed to the runner."),
  checks: checks.optional(),
  expected_qualities: list(label).optional().describe("The qualities that its answer must have."),
  todo: text.optional().describe("Marks a draft. The suite does not load until this is removed."),
};

export const taskSchema = object({
  ...caseFields,
  scoring: z
    .record(z.string(), scale)
    .optional()
    .describe("The dimensions that it is scored on, each with its scale."),
});

export const testSchema = object({
  ...caseFields,
  action: text.optional().describe("The input, when there is no `input`."),
  expected: filledText.optional().describe("Put to the judge, unless the test has checks."),
  must_pass: flag.optional().describe("When false, the test rejects only if it regresses."),
});

const suiteFields = {
  id: slug,
  version,
  name: remark,
  description: remark,
  purpose: remark,
  last_modified: remark,
  frozen: flag.refine(Boolean, "a suite that is not frozen cannot gate anything. Set it to true"),
  holdout: flag
    .optional()
    .describe("The proposer sees totals (none over MCP), never this suite's cases or misses."),
  supersedes: slug.optional().describe("The older suite that this one makes stricter."),
  checks: checks.optional().describe("Checks for every case."),
  qualities: z.record(z.string(), checks).optional().describe("Name to checks. All must pass."),
};

/** Cases are validated one by one, so that a bad case hides no other. */
const cases = z.unknown().optional();

export const benchmarkSchema = object({
  ...suiteFields,
  tasks: cases,
  tasks_file: innerPath.optional().describe("JSON Lines, JSON, YAML or CSV, beside the suite."),
  dimensions: z
    .record(z.string(), checks)
    .optional()
    .describe("Name to checks. The score is the share passed."),
  minimum_passing: z.record(z.string(), share).describe("By metric, the lowest score that passes."),
});

export const regressionSuiteSchema = object({
  ...suiteFields,
  tests: cases,
  tests_file: innerPath.optional().describe("JSON Lines, JSON, YAML or CSV, beside the suite."),
  failure_threshold: z
    .unknown()
    .refine(
      (value) => value === 0 || value === "0",
      "no regression is tolerated, so it must be 0. Give a test that still fails `must_pass: false`",
    )
    .optional(),
});

export type CaseFields = z.output<typeof taskSchema> & z.output<typeof testSchema>;

export type SuiteFields = Pick<z.output<typeof benchmarkSchema>, keyof typeof suiteFields> &
  Partial<z.output<typeof benchmarkSchema> & z.output<typeof regressionSuiteSchema>>;

const CHECK_KEYS = CHECK_KINDS.map(({ key }) => key);
/** These say how to check, and are no check by themselves. */
const MODIFIERS = ["ignore_case", "flags", ...KIND_OPTIONS.map(({ key }) => key)];
const CHECK_COLUMNS: readonly string[] = [...CHECK_KEYS, ...MODIFIERS, "path", "field"];
const JSON_COLUMNS = [
  "checks",
  "scoring",
  "count",
  "json_schema",
  "history",
  "vars",
  "must_call",
  "must_not_call",
  "usage",
];
const NAME_LISTS = ["expected_qualities", "files", "no_other_calls"];
const TEXT_LISTS = [
  "must_contain",
  "must_not_contain",
  "must_match_regex",
  "must_not_match_regex",
  "judge",
  "command",
  "run",
  "setup",
  "turns",
];

export const CASE_COLUMNS: readonly string[] = [
  "id",
  "input",
  "action",
  "turns",
  "expected",
  "checks",
  ...CHECK_KEYS,
];

/** Turns a CSV row into a case. The columns named after checks together make one check. */
export function caseFromTableRow(row: Source): Source {
  const cells = Object.entries(row.value as Record<string, string>).map(
    ([column, cell]) => [column, readCell(column, cell)] as const,
  );
  const fields = Object.fromEntries(cells.filter(([column]) => !CHECK_COLUMNS.includes(column)));
  if (typeof fields.turns === "string" && /^\s*\[\s*["'“‘]/.test(fields.turns)) {
    const message =
      '`turns` starts like a list, but is not JSON. Write it as ["first", "second"], with straight quotes.';
    throw badInput([problemAt(row, [], message)]);
  }
  const check = cells.filter(([column]) => CHECK_COLUMNS.includes(column));
  // A modifier column that is filled all the way down is not a check on rows without one.
  if (check.some(([column]) => !MODIFIERS.includes(column))) {
    fields.checks = [fields.checks ?? [], Object.fromEntries(check)].flat();
  }
  return { ...row, value: fields };
}

function readCell(column: string, cell: string): unknown {
  if (JSON_COLUMNS.includes(column)) return parseJson(cell) ?? cell;
  if (!NAME_LISTS.includes(column) && !TEXT_LISTS.includes(column)) return cell;
  // Only a list of strings is a list: the cell [1] is a citation or a character class.
  const listed = /^\s*\[[\s[]*"/.test(cell) ? parseJson(cell) : undefined;
  if (listed !== undefined) return listed;
  return NAME_LISTS.includes(column) ? cell.split(/[,;|\n]/).map((name) => name.trim()) : cell;
}
