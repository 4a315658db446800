// What a promptfoo test stands for, once its files, defaults and lists of values are taken in.

import { isDeepStrictEqual } from "node:util";
import { badInput } from "../../../errors.js";
import { unique } from "../../../platform/collections.js";
import { columnName } from "../../../platform/formats/rows.js";
import { problemAt, type Source, within } from "../../../platform/formats/source.js";
import { isRecord, stringsIn } from "../../../platform/json.js";
import { quote } from "../../../platform/words.js";
import { composeMessages } from "../../../subjects/prompt/messages.js";
import { isCode, translateAssertion } from "../assertions.js";
import type { DraftCase, Importer, WrittenCheck } from "../draft.js";
import type { Folder } from "../folder.js";
import { asFields, type Fields, isBlank, leaveOut, skip, slugify, textOf } from "../values.js";
import { type Context, isFileReference, itemsIn, valuesNamed } from "./files.js";

/**
 * Adds the cases of one test, and returns the names of their variables. `own` is the test, after
 * any scenario that it inherits from.
 */
export function addTest(own: Source[], defaults: Source[], context: Context): string[] {
  const { importer } = context;
  const [layers, test] = [[...defaults, ...own], own.at(-1) as Source];
  const name = textOf(lastSet(own, "description")).trim();
  const asserting = lastSet(layers, "options", "disableDefaultAsserts") === true ? own : layers;
  const [sets, unread] = importer.holding(() => variableSets(layers, context));
  for (const set of sets) {
    importer.add(slugify(name) || `test-${importer.cases.length + 1}`, () => {
      for (const layer of own) loseUnread(layer, importer);
      for (const loss of unread) importer.lose(...loss);
      const { variables, unfilled } = resolveVariables(set);
      for (const each of unfilled)
        importer.lose(test, `the template in the variable ${quote(each)}`, UNFILLED, "context");
      const assertions = asserting.flatMap((at) => assertionsIn(within(at, ["assert"]), context));
      return {
        name,
        ...chooseInput(layers, variables, assertions, context),
        checks: assertions.flatMap((each) => carryAssertion(each, variables, importer)),
      };
    });
  }
  return Object.keys(sets[0] ?? {});
}

export function loseUnread(test: Source, importer: Importer): void {
  importer.loseOthers(test, ["description", "vars", "assert", "options"], " of a test");
  const options = ["prefix", "suffix", "disableDefaultAsserts", "disableVarExpansion"];
  importer.loseOthers(within(test, ["options"]), options, " in options");
}

function lastSet(layers: readonly Source[], ...path: string[]): unknown {
  return layers.map((layer) => within(layer, path).value).findLast((value) => value !== undefined);
}

const MOST_COMBINATIONS = 10_000;

/** A list of texts, or a glob of files, makes one test for each. */
function variableSets(layers: readonly Source[], context: Context): Fields[] {
  const { importer } = context;
  const test = layers.at(-1) as Source;
  const expands = lastSet(layers, "options", "disableVarExpansion") !== true;
  const maps = layers
    .map((layer) => within(layer, ["vars"]))
    .flatMap((vars) => (isRecord(vars.value) ? vars : itemsIn(vars, "variables", context)));
  const written: Fields = Object.assign({}, ...maps.map(({ value }) => value));
  const valuesFor = (name: string, value: unknown): unknown[] => {
    if (!isFileReference(value)) return [value];
    const values = importer.carry(
      within(test, ["vars", name]),
      `the variable ${quote(name)}`,
      () =>
        // A copy would show the model today's skill, whatever a proposal made of it.
        value.endsWith("/SKILL.md")
          ? skip("it holds the skill, which the runner is given anyway")
          : valuesNamed(value, importer.folder),
    );
    return values.length > 0 ? values : [value.replace("file://", "")];
  };
  let sets: Fields[] = [{}];
  for (const [name, value] of Object.entries(written)) {
    const isList = expands && Array.isArray(value) && typeof value[0] === "string";
    const values = (isList ? value : [value]).flatMap((each) => valuesFor(name, each));
    const message = `these lists make more than ${MOST_COMBINATIONS} tests. Shorten them, or set \`disableVarExpansion\`.`;
    if (sets.length * values.length > MOST_COMBINATIONS)
      throw badInput([problemAt(test, ["vars"], message)]);
    sets = sets.flatMap((set) => values.map((each) => ({ ...set, [name]: each })));
  }
  return sets;
}

const ANSWER = /^(expected|reference|ideal|ground_?truth)/i;
const SKILL_FILE = /^\S*(?<![\w-])SKILL\.md$/;
const USUAL_INPUTS = [
  ...["input", "prompt", "question", "query", "user_query", "user_input"],
  ...["message", "request", "text"],
];

/** What a test gives its subject. */
function chooseInput(
  layers: readonly Source[],
  variables: Fields,
  assertions: readonly Source[],
  { importer, chosen, named, templates }: Context,
): Pick<DraftCase, "input" | "vars"> {
  const lose = (what: string, why: string): void =>
    importer.lose(layers.at(-1) as Source, what, why);
  const all = Object.keys(variables);
  const among = (names: readonly string[]): string[] =>
    all.filter((name) => names.some((each) => columnName(each) === columnName(name)));
  const textIn = (name: string): string => textOf(variables[name]);
  const asserted = assertions.map((each) => textOf(asFields(each.value).value).toLowerCase());
  const checked = among(asserted.flatMap(namesIn));
  const [used, usual] = [among(named), among(USUAL_INPUTS)];
  const isAnswer = (name: string): boolean =>
    ANSWER.test(name) || checked.includes(name) || asserted.includes(textIn(name).toLowerCase());
  // A subject can print any variable, so one that holds the answer would let it pass unearned.
  const given = all.filter(
    (name) => all.length === 1 || used.includes(name) || usual.includes(name) || !isAnswer(name),
  );
  const wanted = chosen.length > 0 ? among(chosen) : used;
  const names = (wanted.length > 0 ? wanted : given).filter(
    (each) => !SKILL_FILE.test(textIn(each)),
  );
  for (const name of all.filter((each) => !wanted.includes(each) && !checked.includes(each))) {
    const what = `the variable ${quote(name)}`;
    if (!given.includes(name))
      lose(what, "it looks like the answer, so it is left out. To keep it, name it with --input");
    else if (!names.includes(name) && !used.includes(name))
      lose(what, "it is in `vars`, but not in the input. Choose those that are with --input");
  }

  const vars = Object.fromEntries(given.map((name) => [name, variables[name]]));
  const lines = names.map((name) => `${names.length > 1 ? `${name}: ` : ""}${textIn(name)}`);
  const [prefix, suffix] = ["prefix", "suffix"].map((key) =>
    textOf(lastSet(layers, "options", key)),
  );
  // A prompt that is given the skill only wraps it, and the skill is the subject.
  const wrapsSkill = used.some((name) => SKILL_FILE.test(textIn(name)));
  const isTemplated = templates.length > 0 && chosen.length === 0 && !wrapsSkill;
  if (isTemplated && (prefix || suffix))
    lose("the place of a prefix or suffix", "it is in the input, which follows the prompt");
  if (!isTemplated || prefix || suffix)
    return { input: `${prefix}${lines.join("\n")}${suffix}`, ...(given.length > 0 && { vars }) };
  // Reports show the input, so it is kept wherever it adds nothing to what the model is sent.
  const sent = (input: string): unknown =>
    templates.map((prompt) => composeMessages(prompt, { input, vars }));
  const main = names.length === 1 ? names : names.filter((name) => usual.includes(name));
  return { input: main.map(textIn).find((text) => isDeepStrictEqual(sent(text), sent(""))), vars };
}

/** A set can hold a reference to itself. */
const DEEPEST_SET = 10;

/** The assertions in a list, with references followed and sets opened. */
function assertionsIn(list: Source, context: Context, depth: number = 0): Source[] {
  return itemsIn(list, "assertions", context).flatMap((item) => {
    const fields = asFields(item.value);
    const { type, value, threshold = 1, weight } = fields;
    // A check names one skill.
    if (/^(not-)?skill-used$/.test(textOf(type)) && Array.isArray(value))
      return value.map((name) => ({ ...item, value: { ...fields, value: name } }));
    if (type !== "assert-set" || weight === 0) return [item];
    return context.importer.carry(item, "an assert-set", () => {
      if (depth >= DEEPEST_SET) leaveOut("it holds itself");
      return Number(threshold) >= 1
        ? assertionsIn(within(item, ["assert"]), context, depth + 1)
        : leaveOut("it has a threshold, and no check can be optional");
    });
  });
}

function carryAssertion(at: Source, variables: Fields, importer: Importer): WrittenCheck[] {
  const { type: typed, value, transform, weight } = asFields(at.value);
  const type = textOf(typed);
  const shown = isBlank(value) ? "" : ` ${quote(textOf(value))}`;
  return importer.carryCheck(at, `the ${type || "untyped"} assertion${shown}`, type, () => {
    if (weight === 0) skip("with a weight of 0 it could never fail a test");
    if (!isBlank(transform))
      leaveOut("it is about a transformed output, and imported code is never run");
    const given = isCode(type) ? value : resolved(value, type, variables, importer.folder);
    const check = translateAssertion(type, given);
    importer.loseOthers(at, ["type", "value"], ` of ${type}`);
    return check;
  });
}

/** An assertion's value, with its file read or its variables filled in. */
function resolved(value: unknown, type: string, variables: Fields, folder: Folder): unknown {
  if (isRecord(value) || (Array.isArray(value) && type.endsWith("equals"))) {
    // As it stands, a tag would be looked for to the letter, and never found.
    const hasTag = !type.endsWith("-json") && /\{\{.*\}\}/.test(stringsIn(value).join("\n"));
    return hasTag ? leaveOut("its value is data that holds a template") : value;
  }
  const resolve = (item: unknown): unknown => {
    if (typeof item !== "string") return item;
    if (!isFileReference(item)) return fillTags(item, variables) ?? leaveOut(UNFILLED);
    const values = valuesNamed(item, folder);
    return values.length === 1 ? values[0] : leaveOut("it names several files");
  };
  if (Array.isArray(value)) return value.map(resolve);
  // One tag that names a list stands for its items.
  const [tag] = textOf(value).matchAll(PLACEHOLDER);
  const named = tag?.[0] === textOf(value).trim() ? valueAt(tag[1] ?? "", variables) : undefined;
  return Array.isArray(named) && type.includes("contains") ? named : resolve(value);
}

// promptfoo's templates are Nunjucks, which can run code, so only plain tags are filled in.
const TAG = /\{\{[^{}]*\}\}|\{%[^%]*%\}/g;
const PLACEHOLDER = /\{\{-?\s*([\p{L}_][\p{L}\p{N}_]*(?:\.[\p{L}\p{N}_]+)*)\s*-?\}\}/gu;
const UNFILLED = "its template needs more than the test's own variables filled in";

/** Every name that a template's tags mention. Some are filters or keywords, which does no harm. */
export function namesIn(template: string): string[] {
  const tags = template.match(TAG) ?? [];
  return unique(tags.flatMap((tag) => tag.match(/[\p{L}_][\p{L}\p{N}_]*/gu) ?? []));
}

/** The tags that do more than name a variable. */
export function otherTags(template: string): string[] {
  return template.replace(PLACEHOLDER, "").match(TAG) ?? [];
}

/** Fills in `{{name}}` and `{{name.part}}`. Undefined if more of Nunjucks is needed than that. */
function fillTags(template: string, variables: Fields): string | undefined {
  let isComplete = !/\{\{|\{%/.test(template.replace(PLACEHOLDER, ""));
  const filled = template.replace(PLACEHOLDER, (_tag, path: string) => {
    const value = valueAt(path, variables);
    isComplete &&= value !== undefined;
    return [value].flat().map(textOf).join(",");
  });
  return isComplete ? filled : undefined;
}

/** Fills in the variables that mention others. `unfilled` are those that still hold a tag. */
function resolveVariables(written: Fields): { variables: Fields; unfilled: string[] } {
  const waiting = new Map<string, string>();
  for (const [name, value] of Object.entries(written))
    if (typeof value === "string" && /\{\{.*\}\}|\{%.*%\}/s.test(value)) waiting.set(name, value);
  const known = Object.fromEntries(Object.entries(written).filter(([name]) => !waiting.has(name)));
  for (let count = -1; count !== waiting.size; ) {
    count = waiting.size;
    for (const [name, template] of waiting) {
      const filled = fillTags(template, known);
      if (filled === undefined) continue;
      known[name] = filled;
      waiting.delete(name);
    }
  }
  return { variables: { ...written, ...known }, unfilled: [...waiting.keys()] };
}

function valueAt(path: string, variables: Fields): unknown {
  return path.split(".").reduce<unknown>((holder, name) => {
    const entries = Object.entries(asFields(holder));
    return (entries.find(([key]) => key === name) ??
      entries.find(([key]) => columnName(key) === columnName(name)))?.[1];
  }, variables);
}
