// A skill's evals.json or trigger set. Few files follow skill-creator's documented shapes, so each
// part is looked for under every name that it goes by.

import { isRecord } from "../../platform/digest.js";
import { asFlag } from "../../platform/formats/fields.js";
import { itemsOf, type Source, within } from "../../platform/formats/source.js";
import { quote } from "../../platform/words.js";
import {
  type Draft,
  DraftBuilder,
  type DraftCase,
  isBlank,
  type Lose,
  type Surroundings,
  textOf,
  type WrittenCheck,
} from "./draft.js";
import { negationOf, translateTyped } from "./typed-assertion.js";

const NAMES = {
  skill: ["skill_name", "skill", "name"],
  id: ["id", "eval_id"],
  name: ["name", "eval_name", "title"],
  input: ["prompt", "query", "input", "question", "user_prompt", "task"],
  files: ["files", "input_files"],
  assertions: [
    "expectations",
    "assertions",
    "expected_behavior",
    "expected_behaviors",
    "criteria",
    "checks",
    "success_criteria",
    "rubric",
    "scorers",
    "graders",
  ],
  expected: ["expected_output", "expected", "expected_outcome"],
  statement: [
    "text",
    "assertion",
    "expectation",
    "statement",
    "check",
    "criterion",
    "description",
    "name",
  ],
  trigger: ["should_trigger", "shouldTrigger", "should_activate", "expect_activation"],
  remarks: ["description", "reason", "confidence", "note", "notes"],
};

/** Keys that list what an output should hold, or not. Only `contain` says that it is literal. */
const LISTED: Record<string, (item: string) => WrittenCheck> = {
  must_contain: (item) => ({ must_contain: [item] }),
  must_not_contain: (item) => ({ must_not_contain: [item] }),
  must_include: (item) => ({ judge: [`The output includes this: ${item}`] }),
  must_not_include: (item) => ({ judge: [`The output avoids this: ${item}`] }),
  must_avoid: (item) => ({ judge: [`The output avoids this: ${item}`] }),
};

/** A list of prompts that should load the skill, or should not. */
const TRIGGER_LIST = /^should[_-]?(not)?[_-]?trigger/i;

/** The keys of a file under which there are cases. */
export function caseLists(top: unknown): string[] {
  const entries = isRecord(top) && !isLoneCase(top) ? Object.entries(top) : [];
  return entries.flatMap(([key, value]) =>
    Array.isArray(value) && (TRIGGER_LIST.test(key) || value.some(isEvalCase)) ? [key] : [],
  );
}

export function isEvalCase(value: unknown): boolean {
  return isRecord(value) && NAMES.input.some((key) => key in value);
}

function isLoneCase(top: Record<string, unknown>): boolean {
  return isEvalCase(top) && !("evals" in top);
}

export function translateEvals(file: Source, around: Surroundings): Draft {
  const builder = new DraftBuilder();
  const top = isRecord(file.value) && !isLoneCase(file.value) ? file.value : undefined;
  const lists = caseLists(top);
  const skill = firstKey(top, NAMES.skill);
  for (const key of otherKeys(top, [...lists, skill, "description", "$schema"]))
    builder.lose(within(file, [key]), `the key ${quote(key)}`, "a suite has no place for it");

  const rows = top ? lists.flatMap((key) => casesUnder(file, key)) : itemsOf(file);
  for (const [index, row] of rows.entries()) {
    const { value } = row;
    if (!isRecord(value)) {
      builder.lose(row, `the item ${quote(textOf(value))}`, "it is not a case with a prompt");
      continue;
    }
    const id = firstText(value, NAMES.id).trim() || String(index + 1);
    builder.add(id, (lose) => translateCase(row, value, around, lose));
  }
  const isTrigger = ({ checks = [] }: DraftCase): boolean =>
    checks.length > 0 && checks.every((check) => "skill_used" in check);
  return {
    format: builder.cases.every(isTrigger) ? "triggers" : "evals.json",
    title: firstText(top, NAMES.skill) || undefined,
    description: textOf(top?.description) || undefined,
    cases: builder.cases,
    untranslated: builder.untranslated,
  };
}

function casesUnder(file: Source, key: string): Source[] {
  const items = itemsOf(within(file, [key]));
  const [isTriggers, not] = TRIGGER_LIST.exec(key) ?? [];
  if (isTriggers === undefined) return items;
  return items.map((item) => {
    const fields = isRecord(item.value) ? item.value : { prompt: item.value };
    return { ...item, value: { should_trigger: not === undefined, ...fields } };
  });
}

function translateCase(
  row: Source,
  fields: Record<string, unknown>,
  around: Surroundings,
  lose: Lose,
): Omit<DraftCase, "id"> {
  const itemsUnder = (keys: readonly string[]): Source[] =>
    keys.flatMap((key) => itemsOf(within(row, [key]))).filter(({ value }) => !isBlank(value));
  const assertions = itemsUnder(NAMES.assertions);
  const expected = itemsUnder(NAMES.expected);
  // skill-creator grades the expectations. The expected output is a summary of them for people.
  const graded = assertions.length > 0 ? assertions : expected;
  const checks = graded
    .map((assertion) => checkFor(assertion, around, lose))
    .filter((check) => check !== undefined);

  for (const [key, checkOf] of Object.entries(LISTED))
    checks.push(...itemsUnder([key]).map(({ value }) => checkOf(textOf(value))));

  const triggerKey = NAMES.trigger.find((key) => typeof asFlag(fields[key]) === "boolean");
  if (triggerKey !== undefined) checks.unshift({ skill_used: asFlag(fields[triggerKey]) });

  const read = [NAMES.id, NAMES.name, NAMES.input].map((keys) => firstKey(fields, keys));
  const others = otherKeys(fields, [
    ...read,
    ...NAMES.assertions,
    ...NAMES.expected,
    ...NAMES.files,
    ...Object.keys(LISTED),
    ...NAMES.remarks,
    triggerKey,
  ]);
  for (const key of others)
    lose(
      within(row, [key]),
      `the key ${quote(key)}`,
      "nothing checks it. It is kept in the comment",
    );
  const remarks = [
    textOf(fields.description),
    ...(graded === expected ? [] : expected.map(({ value }) => `Expected: ${textOf(value)}`)),
    ...[...NAMES.remarks.slice(1), ...others]
      .filter((key) => !isBlank(fields[key]))
      .map((key) => `${key}: ${textOf(fields[key])}`),
  ];
  const input = firstText(fields, NAMES.input);
  const statements = checks.flatMap(({ judge }) => judge ?? []);
  return {
    name: firstText(fields, NAMES.name) || undefined,
    comment: remarks.filter(Boolean).join("\n"),
    input,
    files: itemsUnder(NAMES.files).flatMap((item) => inputFiles(item, around, lose)),
    checks: [
      ...checks.filter(({ judge }) => !judge),
      ...(statements.length > 0 ? [{ judge: statements }] : []),
    ],
    todo: input === "" ? "it has no prompt" : undefined,
  };
}

/** An assertion is a statement for the judge, or has a type and a value. */
function checkFor(at: Source, around: Surroundings, lose: Lose): WrittenCheck | undefined {
  if (!isRecord(at.value)) return { judge: [textOf(at.value)] };
  const fields = at.value;
  const statementKey = firstKey(fields, NAMES.statement);
  const typed = translateTyped(fields, around);
  const isTyped = typed !== undefined && "check" in typed;
  if (!isTyped && statementKey === undefined) {
    const why = typed?.problem ?? "it has no text to put to the judge";
    return void lose(at, `the assertion ${quote(textOf(fields))}`, why);
  }
  const labels = ["id", "name", "label", statementKey, ...(isTyped ? typed.read : [])];
  for (const key of otherKeys(fields, labels))
    lose(
      at,
      `${quote(key)} of an assertion`,
      isTyped ? "the check ignores it" : "the judge is given only the assertion's text",
    );
  const statement = firstText(fields, NAMES.statement);
  // Without its type, a bare phrase under `not_contains` would ask for the opposite.
  const negation = negationOf(fields);
  if (!isTyped) return { judge: [negation ? `(${negation}) ${statement}` : statement] };
  if (typed.differs) lose(at, `the exact meaning of ${fields.type}`, typed.differs);
  return { ...typed.check, ...(statement && { comment: statement }) };
}

function inputFiles(at: Source, around: Surroundings, lose: Lose): string[] {
  const name = textOf(isRecord(at.value) ? (at.value.path ?? at.value) : at.value);
  const found = around.inputFiles(name);
  if ("paths" in found) return found.paths;
  lose(at, `the file ${quote(name)}`, found.problem);
  return [];
}

type Fields = Record<string, unknown> | undefined;

function firstKey(fields: Fields, keys: readonly string[]): string | undefined {
  return keys.find((key) => !isBlank(fields?.[key]));
}

function firstText(fields: Fields, keys: readonly string[]): string {
  const key = firstKey(fields, keys);
  return key === undefined ? "" : textOf(fields?.[key]);
}

function otherKeys(fields: Fields, read: readonly (string | undefined)[]): string[] {
  return Object.keys(fields ?? {}).filter((key) => !read.includes(key) && !isBlank(fields?.[key]));
}
