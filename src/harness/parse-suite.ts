import type * as z from "zod";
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
import type { Problem } from "../errors.js";
import { isRecord } from "../platform/digest.js";
import { READER, type Reader } from "../platform/formats/rows.js";
import { itemsOf, problemAt, type Source, within } from "../platform/formats/source.js";
import { forRows, validate } from "../platform/formats/validate.js";
import { LIMITS } from "../platform/limits.js";
import { accentNote, nearest, quote, unique } from "../platform/words.js";
import {
  benchmarkSchema,
  CASE_COLUMNS,
  type CaseFields,
  caseFromTableRow,
  regressionSuiteSchema,
  type SuiteFields,
  taskSchema,
  testSchema,
} from "./suite-schema.js";

const KINDS = {
  benchmark: { suite: benchmarkSchema, case: taskSchema, list: "tasks" },
  regression: { suite: regressionSuiteSchema, case: testSchema, list: "tests" },
} as const;

const MOST_SHARED = 1_000;

/** A suite whose cases have yet to be read, because they may be in another file. */
export interface SuiteHead {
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
  const read = caseReader(forRows(KINDS[kind].case), problems);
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
  schema: () => z.ZodType<CaseFields>,
  problems: Problem[],
): (row: Source) => CaseFields | undefined {
  const known = new Map<string, Check[] | undefined>();
  return (row) => {
    if (!isRecord(row.value) || row.value.checks === undefined)
      return validate(schema(), row, problems);
    const key = JSON.stringify(row.value.checks);
    const checks = known.get(key);
    const unchecked = checks ? { ...row, value: { ...row.value, checks: undefined } } : row;
    const problemsBefore = problems.length;
    const written = validate(schema(), unchecked, problems);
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
    criteria.push({ kind: "quality", name, checks: definition(suite?.qualities, name) });
  }
  for (const name of written.scoring ? Object.keys(written.scoring) : []) {
    criteria.push({ kind: "dimension", name, checks: definition(suite?.dimensions, name) });
  }
  const {
    id,
    name,
    turns,
    history,
    vars,
    workspace,
    setup,
    mcp_servers: servers,
    files = [],
  } = written;
  const input = written.input ?? turns?.at(-1) ?? written.action ?? "";
  const mustPass = written.must_pass ?? true;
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
    files,
    mustPass,
    criteria,
  };
}

function definition(definitions: Record<string, Check[]> | undefined, name: string): Check[] {
  return definitions !== undefined && Object.hasOwn(definitions, name)
    ? (definitions[name] ?? [])
    : [];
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
    const undefinedNames = [...used].filter((name) => definition(fields[key], name).length === 0);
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
