// A skill's evals.json or trigger set. Few files follow skill-creator's documented shapes, so each
// part is looked for under every name that it goes by.

import { isRecord } from "../../platform/digest.js";
import { asFlag } from "../../platform/formats/fields.js";
import { itemsOf, type Source, within } from "../../platform/formats/source.js";
import { quote } from "../../platform/words.js";
import type { Draft, DraftCase, Importer, WrittenCheck } from "./draft.js";
import { translateSetup } from "./setup.js";
import { findNegation, translateTyped, typedKeys } from "./typed-assertion.js";
import { asFields, type Fields, firstKey, isBlank, LeftOut, otherKeys, textOf } from "./values.js";

const NAMES = {
  skill: ["skill_name", "skill", "name"],
  id: ["id", "eval_id"],
  name: ["name", "eval_name", "title"],
  input: ["prompt", "query", "input", "question", "user_prompt", "task"],
  files: ["files", "input_files"],
  setup: ["setup", "setup_script", "setup_commands"],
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

/** A key that holds something that the prompt relies on. */
const CONTEXT = /setup|fixture|context|precondition|history|turns|messages|workspace|mock|^env/i;

/** A list of prompts that should load the skill, or should not. */
const TRIGGER_LIST = /^should[_-]?(not)?[_-]?trigger/i;

/** The keys of a file under which there are cases. */
export function caseLists(top: Fields): string[] {
  return Object.entries(isLoneCase(top) ? {} : top).flatMap(([key, value]) =>
    Array.isArray(value) && (TRIGGER_LIST.test(key) || value.some(isEvalCase)) ? [key] : [],
  );
}

export function isEvalCase(value: unknown): boolean {
  return isRecord(value) && NAMES.input.some((key) => key in value);
}

function isLoneCase(top: Fields): boolean {
  return isEvalCase(top) && !("evals" in top);
}

export function translateEvals(file: Source, importer: Importer): Draft {
  const top = isLoneCase(asFields(file.value)) ? {} : asFields(file.value);
  const lists = caseLists(top);
  const read = [...lists, firstKey(top, NAMES.skill), "description", "$schema"];
  importer.loseKeys({ ...file, value: top }, read, () => "a suite has no place for it");

  const rows = lists.length > 0 ? lists.flatMap((key) => casesUnder(file, key)) : itemsOf(file);
  for (const [index, row] of rows.entries()) {
    const id = firstText(asFields(row.value), NAMES.id).trim() || String(index + 1);
    if (isRecord(row.value)) importer.add(id, () => translateCase(row, importer));
    else
      importer.lose(row, `the item ${quote(textOf(row.value))}`, "it is not a case with a prompt");
  }
  const isTrigger = ({ checks = [] }: DraftCase): boolean =>
    checks.length > 0 && checks.every((check) => "skill_used" in check);
  return {
    format: importer.cases.every(isTrigger) ? "triggers" : "evals.json",
    title: firstText(top, NAMES.skill) || undefined,
    description: textOf(top.description) || undefined,
    ...importer.draft,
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

function translateCase(row: Source, importer: Importer): Omit<DraftCase, "id"> {
  const fields = asFields(row.value);
  const itemsUnder = (keys: readonly string[]): Source[] =>
    keys.flatMap((key) => itemsOf(within(row, [key]))).filter(({ value }) => !isBlank(value));
  const assertions = itemsUnder(NAMES.assertions);
  const expected = itemsUnder(NAMES.expected);
  // skill-creator grades the expectations. The expected output is a summary of them for people.
  const graded = assertions.length > 0 ? assertions : expected;
  const checks = graded.flatMap((at) =>
    importer.carry(at, `the assertion ${quote(textOf(at.value))}`, () => [toCheck(at, importer)]),
  );
  for (const [key, write] of Object.entries(LISTED))
    checks.push(...itemsUnder([key]).map(({ value }) => write(textOf(value))));
  const trigger = NAMES.trigger.find((key) => typeof asFlag(fields[key]) === "boolean");
  if (trigger !== undefined) checks.unshift({ skill_used: asFlag(fields[trigger]) });

  const used = [NAMES.id, NAMES.name, NAMES.input].map((keys) => firstKey(fields, keys));
  const listed = [NAMES.assertions, NAMES.expected, NAMES.files, NAMES.setup, Object.keys(LISTED)];
  const read = [used, ...listed, NAMES.remarks, trigger].flat();
  for (const key of otherKeys(fields, read)) {
    const at = [within(row, [key]), `the key ${quote(key)}`] as const;
    if (CONTEXT.test(key))
      importer.lose(...at, "the runner is not given it. It is kept in the comment", "context");
    else importer.lose(...at, "nothing checks it. It is kept in the comment");
  }
  const remarks = [
    textOf(fields.description),
    ...(graded === expected ? [] : expected.map(({ value }) => `Expected: ${textOf(value)}`)),
    ...[...NAMES.remarks.slice(1), ...otherKeys(fields, read)]
      .filter((key) => !isBlank(fields[key]))
      .map((key) => `${key}: ${textOf(fields[key])}`),
  ];
  const isSpeltOut = ({ value }: Source): boolean =>
    isRecord(value) && (!("path" in value) || "content" in value || "source" in value);
  const given = itemsUnder(NAMES.files);
  const files = given.flatMap((at) => {
    const name = textOf(asFields(at.value).path ?? at.value);
    const find = (): string[] => importer.folder.caseFiles(name);
    return isSpeltOut(at) ? [] : importer.carry(at, `the file ${quote(name)}`, find, "context");
  });
  const input = firstText(fields, NAMES.input);
  const judge = checks.flatMap((check) => check.judge ?? []);
  return {
    name: firstText(fields, NAMES.name) || undefined,
    comment: remarks.filter(Boolean).join("\n"),
    input,
    files,
    ...translateSetup(itemsUnder(NAMES.setup), given.filter(isSpeltOut), importer),
    checks: [...checks.filter((check) => !check.judge), ...(judge.length > 0 ? [{ judge }] : [])],
    todo: input === "" ? "it has no prompt" : undefined,
  };
}

/** An assertion has a type and a value, or else is a statement for the judge. */
function toCheck(at: Source, importer: Importer): WrittenCheck {
  if (!isRecord(at.value)) return { judge: [textOf(at.value)] };
  const fields = at.value;
  const statement = firstText(fields, NAMES.statement);
  const loseOthers = (read: readonly unknown[], why: string): void => {
    const labels = ["id", "name", "label", firstKey(fields, NAMES.statement)];
    for (const key of otherKeys(fields, [...labels, ...read]))
      importer.lose(at, `${quote(key)} of an assertion`, why);
  };
  try {
    const check = translateTyped(fields);
    loseOthers(typedKeys(fields), "the check ignores it");
    return importer.settle(at, fields.type, { ...check, ...(statement && { comment: statement }) });
  } catch (error) {
    if (!(error instanceof LeftOut) || statement === "") throw error;
    loseOthers([], "the judge is given only the assertion's text");
    // Without its type, a bare phrase under `not_contains` would ask for the opposite.
    const negation = findNegation(fields);
    return { judge: [negation ? `(${negation}) ${statement}` : statement] };
  }
}

function firstText(fields: Fields, keys: readonly string[]): string {
  return textOf(keys.map((key) => fields[key]).find((value) => !isBlank(value)));
}
