// A skill's evals.json or trigger set. Few files follow skill-creator's documented shapes, so each
// part is looked for under every name that it goes by.

import { posix } from "node:path";
import { asFlag, innerPath } from "../../platform/formats/fields.js";
import { itemsOf, type Source, within } from "../../platform/formats/source.js";
import { isRecord } from "../../platform/json.js";
import { quote } from "../../platform/words.js";
import { loadable, translateAssertion } from "./assertions.js";
import type { Draft, DraftCase, Importer, WrittenCheck } from "./draft.js";
import { asFields, type Fields, isBlank, LeftOut, leaveOut, otherKeys, textOf } from "./values.js";

const NAMES = {
  skill: ["skill_name", "skill", "name"],
  id: ["id", "eval_id"],
  name: ["name", "eval_name", "title"],
  input: ["prompt", "query", "input", "question", "user_prompt", "task"],
  files: ["files", "input_files"],
  setup: ["setup", "setup_script", "setup_commands"],
  commands: ["commands", "command", "script", "run"],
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
  value: ["value", "values", "pattern", "patterns", "regex", "substring"],
  letterCase: ["case_sensitive", "ignore_case", "case_insensitive"],
  trigger: ["should_trigger", "shouldTrigger", "should_activate", "expect_activation"],
  remarks: ["reason", "confidence", "note", "notes"],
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

/** A key that says what an answer must be like. */
const DEMAND =
  /^(values?|script|command|code|must.*|should.*|not_.*)$|expect|assert|criteri|check|rubric|forbid|requir|contain|includ|exclud|avoid|keyword|pattern|regex|match|equal|answer|verif|validat/i;

/** A list of prompts that should load the skill, or should not. */
const TRIGGER_LIST = /^should[_-]?(not)?[_-]?trigger/i;

export function translateEvals(file: Source, importer: Importer): Draft {
  const top = topOf(file);
  const read = [...caseLists(file), firstKey(top, NAMES.skill), "description", "$schema"];
  importer.loseOthers({ ...file, value: top }, read);
  for (const [index, row] of listedCases(file).entries()) {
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

export function isEvalCase(value: unknown): boolean {
  return isRecord(value) && NAMES.input.some((key) => key in value);
}

/** What a file says besides its cases. One that is a single case says nothing. */
function topOf({ value }: Source): Fields {
  return isEvalCase(value) && !("evals" in asFields(value)) ? {} : asFields(value);
}

/** The keys of a file under which there are cases. */
export function caseLists(file: Source): string[] {
  return Object.entries(topOf(file)).flatMap(([key, value]) =>
    Array.isArray(value) && (TRIGGER_LIST.test(key) || value.some(isEvalCase)) ? [key] : [],
  );
}

/** The items of those lists, or else of the file itself. A trigger set may list bare prompts. */
export function listedCases(file: Source): Source[] {
  const lists = caseLists(file);
  if (lists.length === 0) return itemsOf(file);
  return lists.flatMap((key) => {
    const [isTriggers, not] = TRIGGER_LIST.exec(key) ?? [];
    return itemsOf(within(file, [key])).map((item) => {
      const fields = isRecord(item.value) ? item.value : { prompt: item.value };
      return isTriggers ? { ...item, value: { should_trigger: !not, ...fields } } : item;
    });
  });
}

function translateCase(row: Source, importer: Importer): Omit<DraftCase, "id"> {
  const fields = asFields(row.value);
  const assertions = itemsUnder([row], NAMES.assertions);
  const expected = itemsUnder([row], NAMES.expected);
  // skill-creator grades the expectations. The expected output is a summary of them for people.
  const graded = assertions.length > 0 ? assertions : expected;
  const checks = graded.flatMap((at) => {
    const what = `the assertion ${quote(textOf(at.value))}`;
    return importer.carryCheck(at, what, asFields(at.value).type, () => toCheck(at, importer));
  });
  for (const [key, write] of Object.entries(LISTED))
    checks.push(...itemsUnder([row], [key]).map(({ value }) => write(textOf(value))));
  const trigger = NAMES.trigger.find((key) => typeof asFlag(fields[key]) === "boolean");
  if (trigger !== undefined) checks.unshift({ skill_used: asFlag(fields[trigger]) });
  const judge = checks.flatMap((check) => check.judge ?? []);

  const used = [NAMES.id, NAMES.name, NAMES.input].map((keys) => firstKey(fields, keys));
  const listed = [NAMES.assertions, NAMES.expected, NAMES.files, NAMES.setup, Object.keys(LISTED)];
  const others = otherKeys(fields, [used, ...listed, trigger, "description"].flat());
  for (const key of others.filter((each) => !NAMES.remarks.includes(each)))
    importer.loseKeys(row, [key], "", CONTEXT.test(key) ? "context" : lackOf(key));
  const remarks = [
    textOf(fields.description),
    ...(graded === expected ? [] : expected.map(({ value }) => `Expected: ${textOf(value)}`)),
    ...others.map((key) => `${key}: ${textOf(fields[key])}`),
  ];
  const input = firstText(fields, NAMES.input);
  return {
    name: firstText(fields, NAMES.name),
    comment: remarks.filter(Boolean).join("\n"),
    input,
    ...translateContext(row, importer),
    checks: [...checks.filter((check) => !check.judge), ...(judge.length > 0 ? [{ judge }] : [])],
    todo: input === "" ? "it has no prompt" : undefined,
  };
}

function lackOf(key: string): "check" | undefined {
  return DEMAND.test(key) ? "check" : undefined;
}

/** A `setup` may also hold sentences for a person, and a command does not start like one. */
const SENTENCE = /^\s*\p{Lu}[\p{L}']*\s/u;

/** The files that a case names, those that its workspace starts with, and the commands to run there. */
function translateContext(row: Source, importer: Importer): Omit<DraftCase, "id"> {
  const { folder } = importer;
  const need = <T>(at: Source, what: string, translate: () => T[]): T[] =>
    importer.carry(at, what, translate, "context");
  const setups = itemsUnder([row], NAMES.setup);
  const maps = setups.filter(({ value }) => isRecord(value));
  const copied = maps.flatMap((map) => {
    const read = ["files", "copy_test_files", ...NAMES.commands];
    importer.loseOthers(map, read, " of the setup", "context");
    const copies = asFlag(asFields(map.value).copy_test_files) === true;
    return copies ? need(map, "the test files", () => folder.readSiblings(map.file)) : [];
  });

  const [files, fixture] = [[] as string[], new Map(copied)];
  const named = itemsUnder([row], NAMES.files).flatMap(oneFileEach);
  for (const at of [...itemsUnder(maps, ["files"]).flatMap(oneFileEach), ...named]) {
    const { path, name = path, content, source } = asFields(at.value);
    const what = `the file ${quote(textOf(name))}`;
    if (named.includes(at) && content === undefined && source === undefined) {
      files.push(...need(at, what, () => folder.caseFiles(textOf(name))));
      continue;
    }
    need(at, what, () => {
      const place = innerPath.safeParse(name).data ?? leaveOut("its path leaves the workspace");
      const bytes = content === undefined ? folder.readCaseFile(textOf(source ?? name)) : undefined;
      return [fixture.set(posix.normalize(place), bytes ?? Buffer.from(textOf(content)))];
    });
  }

  const steps = [...setups.filter((at) => !maps.includes(at)), ...itemsUnder(maps, NAMES.commands)];
  const commands = steps.flatMap((at) =>
    need(at, `the step ${quote(textOf(at.value))} of the setup`, () =>
      typeof at.value === "string" && !SENTENCE.test(at.value)
        ? [at.value]
        : leaveOut("it is not a command. Write it as `setup`, or into the input"),
    ),
  );
  return {
    files,
    fixture: fixture.size > 0 ? fixture : undefined,
    setup: commands.length > 0 ? ["bash", "-ec", commands.join("\n")] : undefined,
  };
}

/** A file is written as its path, as {path, content} or {path, source}, or as PATH: CONTENT. */
function oneFileEach(at: Source): Source[] {
  if (!isRecord(at.value)) return [{ ...at, value: { path: at.value } }];
  if ("path" in at.value || "name" in at.value) return [at];
  return Object.entries(at.value).map(([path, content]) => ({ ...at, value: { path, content } }));
}

const NEGATING_WORD =
  /^(not?|never|without|doesnt|mustnt|avoids?|lacks?|(negat|absen|forbid|exclu|prohibit|disallow)[a-z]*)$/;
const FILLER_WORD = /^(file|output|response|text|string|must|should|does)$/;

/** Each of these keys turns an assertion round when it has this value. */
const NEGATING_KEYS: Record<string, boolean> = {
  ...{ not: true, negate: true, negated: true, negative: true, invert: true, inverse: true },
  ...{ expected: false, expect: false, should_match: false, should_contain: false, present: false },
};

/** An assertion has a type and a value, or else is a statement for the judge. */
function toCheck(at: Source, importer: Importer): WrittenCheck {
  if (!isRecord(at.value)) return { judge: [textOf(at.value)] };
  const fields = at.value;
  const statement = firstText(fields, NAMES.statement);
  const labels = ["id", "name", "label", firstKey(fields, NAMES.statement)];
  // One meaning goes by many names, so the type is read word by word.
  const words = textOf(fields.type)
    .replace(/(?<=[a-z])(?=[A-Z])/g, "-")
    .toLowerCase()
    .split(/[\s_-]+/)
    .filter(Boolean);
  const hasNegatingWord = words.some((word) => NEGATING_WORD.test(word));
  const negatingKey = Object.keys(NEGATING_KEYS).find(
    (key) => textOf(fields[key]).toLowerCase() === `${NEGATING_KEYS[key]}`,
  );
  try {
    const isNegated = hasNegatingWord || negatingKey !== undefined;
    const check = loadable(translateTyped(fields, words, isNegated));
    const read = ["type", firstKey(fields, NAMES.value), negatingKey, ...NAMES.letterCase];
    importer.loseOthers(at, [...labels, ...read, check.path && "path"], " of an assertion");
    return { ...check, ...(statement && { comment: statement }) };
  } catch (error) {
    if (!(error instanceof LeftOut) || statement === "") throw error;
    for (const key of otherKeys(fields, labels))
      importer.loseKeys(
        at,
        [key],
        " of a statement for the judge",
        key === negatingKey ? undefined : lackOf(key),
      );
    // Without its type, a bare phrase under `not_contains` would ask for the opposite.
    const negation = hasNegatingWord ? fields.type : negatingKey && "the opposite must hold";
    return { judge: [negation ? `(${negation}) ${statement}` : statement] };
  }
}

/** How a type, less its fillers and negation, reads its value. */
const LITERAL = /^(contains?|includes?)$/;
const PATTERN = /^(match(es)?|regex(-match(es)?)?|(match(es)?-)?(regex|pattern))$/;
const EITHER = /^(content)?$/;
const LOOKS_LIKE_PATTERN = /\||\.[*+]|\\|^\(\?i\)|^\^|\[.+\]/;

/** `words` are those of the assertion's type. */
function translateTyped(fields: Fields, words: string[], isNegated: boolean): WrittenCheck {
  const name = words
    .filter((each) => !FILLER_WORD.test(each) && !NEGATING_WORD.test(each))
    .join("-");
  // A `path` may also lead into JSON.
  const isOnFile = words.includes("file") || /^[\w./*-]+\.\w{1,5}$/.test(textOf(fields.path));
  const onFile = isOnFile ? { path: textOf(fields.path) } : undefined;
  if (onFile && !/^(?!\/|\.\.)[^*?]+$/.test(onFile.path))
    leaveOut("a check names one file of the workspace, and takes no wildcard");
  if (onFile && name === "exists" && !isNegated) return onFile;
  const valueKey = firstKey(fields, NAMES.value);
  // A type such as `text` does not say that the value is to be looked for.
  const saysHow = name !== "" || isNegated || words.includes("must");
  if (valueKey === undefined || !saysHow) leaveOut("it has no text to put to the judge");

  // promptfoo's own types heed letter case. The tools that use the other names do not.
  const isPromptfoos = /^(not-)?(contains|regex)$/.test(words.join("-"));
  const isText = [LITERAL, PATTERN, EITHER].some((kind) => kind.test(name));
  const values = [fields[valueKey]].flat();
  const mayBePattern = EITHER.test(name) || /^(pattern|regex)/.test(valueKey);
  const isPattern =
    PATTERN.test(name) ||
    (isText && mayBePattern && values.some((value) => LOOKS_LIKE_PATTERN.test(textOf(value))));
  const source = isPattern && values.length === 1 ? values[0] : fields[valueKey];
  const value = isPattern && typeof source === "string" ? source.replace(/^\(\?i\)/, "") : source;
  const anyCase = value !== source || (ignoresCase(fields) ?? (isText && !isPromptfoos));
  const textType = isPattern ? "regex" : "contains";
  return {
    ...translateAssertion(`${isNegated ? "not-" : ""}${isText ? textType : name}`, value),
    ...(isPattern && !isPromptfoos && { flags: "m" }),
    ...(anyCase && { ignore_case: true }),
    ...onFile,
  };
}

function ignoresCase(fields: Fields): boolean | undefined {
  const key = NAMES.letterCase.find((each) => typeof fields[each] === "boolean");
  return key === undefined ? undefined : fields[key] === (key !== "case_sensitive");
}

function itemsUnder(maps: readonly Source[], keys: readonly string[]): Source[] {
  const items = maps.flatMap((map) => keys.flatMap((key) => itemsOf(within(map, [key]))));
  return items.filter(({ value }) => !isBlank(value));
}

/** The first of `keys` that holds something. */
function firstKey(fields: Fields, keys: readonly string[]): string | undefined {
  return keys.find((key) => !isBlank(fields[key]));
}

function firstText(fields: Fields, keys: readonly string[]): string {
  return textOf(keys.map((key) => fields[key]).find((value) => !isBlank(value)));
}
