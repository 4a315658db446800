// The format of a suite and of its cases, and how they are read.

import * as z from "zod";
import {
  type Case,
  type Check,
  type Criterion,
  HIT_RATE,
  metricsOf,
  PASS_RATE,
  resolveMinimums,
  type Suite,
} from "../domain/suite.js";
import { badInput, type Problem } from "../errors.js";
import { CHECK_KINDS, checkSchema, KIND_OPTIONS } from "../measure/checks/kinds.js";
import { lookUp, unique } from "../platform/collections.js";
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
import { READER, type Reader } from "../platform/formats/rows.js";
import { itemsOf, problemAt, type Source, validate, within } from "../platform/formats/source.js";
import { isRecord, parseJson } from "../platform/json.js";
import { LIMITS } from "../platform/limits.js";
import { accentNote, nearest, quote } from "../platform/words.js";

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

type CaseFields = z.output<typeof taskSchema> & z.output<typeof testSchema>;

type SuiteFields = Pick<z.output<typeof benchmarkSchema>, keyof typeof suiteFields> &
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

const CASE_COLUMNS: readonly string[] = [
  "id",
  "input",
  "action",
  "turns",
  "expected",
  "checks",
  ...CHECK_KEYS,
];

/** Turns a CSV row into a case. The columns named after checks together make one check. */
function caseFromTableRow(row: Source): Source {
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

const KINDS = {
  benchmark: { suite: benchmarkSchema, case: taskSchema, list: "tasks" },
  regression: { suite: regressionSuiteSchema, case: testSchema, list: "tests" },
} as const;

const MOST_SHARED = 1_000;

/** A suite whose cases have yet to be read, because they may be in another file. */
interface SuiteHead {
  kind: Suite["kind"];
  source: Source;
  /** Undefined when these have problems. The cases can still be checked. */
  fields: SuiteFields | undefined;
  casesFile: string | undefined;
}

/** Where a case was written, for problems that are found later. */
export type CaseSources = ReadonlyMap<string, Source>;

export function parseSuiteHead(
  kind: Suite["kind"],
  source: Source,
  problems: Problem[],
): SuiteHead {
  const fields = validate<SuiteFields>(KINDS[kind].suite, source, problems);
  const casesFile = fields?.tasks_file ?? fields?.tests_file;
  return { kind, source, fields, casesFile };
}

export function parseCaseRows(
  file: string,
  bytes: Buffer,
  reader: Reader = READER,
): Iterable<Source> {
  const shape = { columns: CASE_COLUMNS, wrappers: ["tasks", "tests"] };
  const { rows, header } = reader.rows(file, bytes, shape);
  return header ? Array.from(rows, caseFromTableRow) : rows;
}

/** Builds a suite from its head and the rows of its cases file. The caller fills in `resources`. */
export function parseSuite(
  head: SuiteHead,
  fileRows: Iterable<Source>,
  problems: Problem[],
): { suite: Suite; sources: CaseSources } | undefined {
  const { kind, source, fields } = head;
  const { list } = KINDS[kind];
  const listed = fields?.[list] ?? (isRecord(source.value) ? source.value[list] : undefined);
  const cases: Case[] = [];
  const sources = new Map<string, Source>();
  const read = caseReader(KINDS[kind].case, problems);
  let count = 0;
  const add = (row: Source): void => {
    const written = ++count > LIMITS.cases ? undefined : read(row);
    if (written === undefined) return;
    const testCase = buildCase(written, fields);
    const flaws = caseProblems(written, sources.get(written.id));
    if (fields !== undefined && written.todo === undefined && testCase.criteria.length === 0)
      flaws.push("checks nothing. Give it `checks`, or something for the judge.");
    for (const flaw of flaws)
      problems.push(problemAt(row, [], `case ${quote(written.id)} ${flaw}`));
    // Only its place is kept, so that a large file is never in memory whole.
    sources.set(written.id, { file: row.file, value: undefined, lineOf: row.lineOf });
    cases.push(testCase);
  };
  itemsOf({ ...within(source, [list]), value: listed }).forEach(add);
  let casesFile: string | undefined;
  for (const row of fileRows) {
    casesFile = row.file;
    add(row);
  }
  if (fields === undefined) return undefined;

  const refuse = (message: string): number => problems.push(problemAt(source, [list], message));
  if (count === 0) refuse(`the suite is empty. Add \`${list}\` or \`${list}_file\`.`);
  if (count > LIMITS.cases) refuse(`the suite has more than ${LIMITS.cases} cases. Split it.`);
  // With a case missing, a minimum or a definition could look unused when it is not.
  const later = count > 0 && cases.length === count ? problems : [];
  later.push(...unusedDefinitions(source, fields, cases));
  const { id, version, supersedes, holdout = false, minimum_passing: wanted } = fields;
  const minimums = wanted
    ? resolveMinimums(within(source, ["minimum_passing"]), wanted, metricsOf(cases), later)
    : new Map<string, number>();
  const files = { file: source.file, casesFile, resources: new Map() };
  return { suite: { kind, id, version, holdout, supersedes, cases, minimums, ...files }, sources };
}

/** Many cases often have the same checks. Those are validated once, and then shared. */
function caseReader(
  schema: z.ZodType<CaseFields>,
  problems: Problem[],
): (row: Source) => CaseFields | undefined {
  const known = new Map<string, Check[] | undefined>();
  return (row) => {
    if (!isRecord(row.value) || row.value.checks === undefined)
      return validate(schema, row, problems);
    const key = JSON.stringify(row.value.checks);
    const checks = known.get(key);
    const unchecked = checks ? { ...row, value: { ...row.value, checks: undefined } } : row;
    const problemsBefore = problems.length;
    const written = validate(schema, unchecked, problems);
    if (written === undefined) return undefined;
    written.checks ??= checks;
    // JSON also writes YAML's .inf and .nan as null, so such a key could stand for two lists.
    if (problems.length === problemsBefore && known.size < MOST_SHARED && !key.includes("null"))
      known.set(key, written.checks);
    return written;
  };
}

function buildCase(written: CaseFields, suite: SuiteFields | undefined): Case {
  const own: Check[] =
    written.checks?.length || written.expected === undefined
      ? (written.checks ?? [])
      : [{ judge: [written.expected] }];
  const checks = suite?.checks === undefined ? own : [...own, ...suite.checks];
  const criteria: Criterion[] = checks.length > 0 ? [{ kind: "checks", name: "", checks }] : [];
  for (const name of written.expected_qualities ? unique(written.expected_qualities) : []) {
    criteria.push({ kind: "quality", name, checks: lookUp(suite?.qualities, name) ?? [] });
  }
  for (const name of written.scoring ? Object.keys(written.scoring) : []) {
    criteria.push({ kind: "dimension", name, checks: lookUp(suite?.dimensions, name) ?? [] });
  }
  const { id, name, turns, history, vars, workspace, setup, mcp_servers: servers } = written;
  const input = written.input ?? turns?.at(-1) ?? written.action ?? "";
  return {
    id,
    name,
    input,
    turns,
    history,
    vars,
    workspace,
    setup,
    servers,
    files: written.files ?? [],
    mustPass: written.must_pass ?? true,
    criteria,
  };
}

/** `earlier` is a case with the same id. */
function caseProblems(written: CaseFields, earlier: Source | undefined): string[] {
  const { todo, turns, input, scoring } = written;
  const found: string[] = [];
  const place = earlier && `line ${earlier.lineOf([]) ?? "?"} of ${earlier.file}`;
  if (place)
    found.push(`has the same id as the one at ${place}.${accentNote(written.id)} Rename one.`);
  if (todo !== undefined)
    found.push(`is a draft: ${todo.replace(/\.?$/, ".")} Finish it, then remove \`todo\`.`);
  if (turns !== undefined && input !== undefined)
    found.push("has both `input` and `turns`. Put the input into `turns`, as one of its messages.");
  if (scoring && (PASS_RATE in scoring || HIT_RATE in scoring))
    found.push("names a dimension after a built-in metric. Rename the dimension.");
  return found;
}

/** A definition that no case uses is a misspelling: its checks would silently never run. */
function unusedDefinitions(source: Source, fields: SuiteFields, cases: readonly Case[]): Problem[] {
  const sections = [
    { key: "qualities", kind: "quality", usedIn: "expected_qualities" },
    { key: "dimensions", kind: "dimension", usedIn: "scoring" },
  ] as const;
  return sections.flatMap(({ key, kind, usedIn }) => {
    if (fields[key] === undefined) return [];
    const used = new Set(
      cases.flatMap(({ criteria }) =>
        criteria.filter((each) => each.kind === kind).map(({ name }) => name),
      ),
    );
    const undefinedNames = [...used].filter((name) => !lookUp(fields[key], name)?.length);
    return Object.keys(fields[key])
      .filter((name) => !used.has(name))
      .map((name) => {
        const meant = nearest(name, undefinedNames);
        const advice = meant
          ? `Did you mean "${meant}"?`
          : `Name it in a case's \`${usedIn}\`, or remove it.`;
        return problemAt(source, [key, name], `no case uses the ${kind} ${quote(name)}. ${advice}`);
      });
  });
}
