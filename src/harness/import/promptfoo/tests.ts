// What a promptfoo test stands for, once its files, defaults and lists of values are taken in.

import { badInput } from "../../../errors.js";
import { isRecord } from "../../../platform/digest.js";
import { columnName } from "../../../platform/formats/csv.js";
import { problemAt, type Source, within } from "../../../platform/formats/source.js";
import { sameValue } from "../../../platform/json.js";
import { quote } from "../../../platform/words.js";
import { composeMessages } from "../../../subjects/prompt/messages.js";
import { type DraftCase, type Lose, textOf } from "../draft.js";
import type { AssertionContext } from "./checks.js";
import { dereferenced, isFileReference, itemsWithFiles, valuesNamed } from "./files.js";
import { combinations, namesIn, type Prompts, type Variables } from "./variables.js";

/** A test, after the defaults and the scenario that it inherits from. */
export type Layers = readonly Source[];

export interface Context extends AssertionContext {
  /** The variables that the user or the prompts name, by which a table's header is found. */
  variables: readonly string[];
}

const MOST_COMBINATIONS = 10_000;

/** A list of texts, or a glob of files, makes one test for each. */
export function variableSets(
  layers: Layers,
  context: Context,
): { sets: Variables[]; unread: Parameters<Lose>[] } {
  const unread: Parameters<Lose>[] = [];
  const lose: Lose = (...loss) => void unread.push(loss);
  const maps = layers.flatMap((layer) => {
    const vars = within(layer, ["vars"]);
    return isRecord(vars.value) ? [vars] : itemsIn(vars, "variables", { ...context, lose });
  });
  const written: Variables = Object.assign({}, ...maps.map(({ value }) => value));
  const expands = lastOf(layers, ["options", "disableVarExpansion"]) !== true;
  const test = layers.at(-1) as Source;
  // A copy would show the model today's skill, whatever a proposal made of it. Only its name stays.
  for (const [name, value] of Object.entries(written)) {
    if (!isFileReference(value) || !value.endsWith("/SKILL.md")) continue;
    written[name] = value.replace("file://", "");
    const why = "it holds the skill, which the runner is given anyway";
    context.lose(test, `the variable ${quote(name)}`, why);
  }
  const choices = Object.entries(written).map(([name, value]) => {
    const listed: unknown[] =
      expands && Array.isArray(value) && typeof value[0] === "string" ? value : [value];
    const values = listed.flatMap((each) => {
      if (!isFileReference(each)) return [each];
      const loaded = valuesNamed(each, context.around);
      if ("value" in loaded) return loaded.value;
      lose(
        within(test, ["vars", name]),
        `the variable ${name} in ${quote(each, 200)}`,
        loaded.problem,
      );
      return [each];
    });
    return [name, values] as const;
  });
  if (choices.reduce((count, [, values]) => count * values.length, 1) > MOST_COMBINATIONS)
    throw badInput([
      problemAt(
        test,
        ["vars"],
        `these lists make more than ${MOST_COMBINATIONS} tests. Shorten them, or set \`disableVarExpansion\`.`,
      ),
    ]);
  return { sets: combinations(choices), unread };
}

export function itemsIn(list: Source, noun: string, context: Context): Source[] {
  return itemsWithFiles(list, noun, context).flatMap((item) => {
    const found = dereferenced(item, context.config, context.around);
    if (found === undefined)
      context.lose(
        item,
        `the ${noun} in ${quote(textOf(item.value))}`,
        "the reference leads nowhere",
      );
    return found === item ? [item] : found ? itemsWithFiles(found, noun, context) : [];
  });
}

export function lastOf(layers: Layers, path: readonly string[]): unknown {
  return layers.map((layer) => within(layer, path).value).findLast((value) => value !== undefined);
}

// What a promptfoo test gives its subject: `vars`, and the `input` that they make.

export interface Test {
  variables: Variables;
  /** The value of each of its assertions, as it is written. */
  asserted: readonly string[];
  prefix: string;
  suffix: string;
}

const ANSWER = /^(expected|reference|ideal|ground_?truth)/i;
const SKILL_FILE = /^\S*(?<![\w-])SKILL\.md$/;
const USUAL_INPUTS = [
  ...["input", "prompt", "question", "query", "user_query", "user_input"],
  ...["message", "request", "text"],
];

/** `chosen` are the variables that the user named as the input. */
export function givenOf(
  test: Test,
  prompts: Prompts,
  chosen: readonly string[],
  lose: (what: string, why: string) => void,
): Pick<DraftCase, "input" | "vars"> {
  const { variables, asserted, prefix, suffix } = test;
  const all = Object.keys(variables);
  const among = (names: readonly string[]): string[] =>
    all.filter((name) => names.some((each) => columnName(each) === columnName(name)));
  const checked = among(asserted.flatMap(namesIn));
  const used = among([...chosen, ...prompts.variables]);
  const usual = among(USUAL_INPUTS);
  const answers = asserted.map((value) => value.toLowerCase());
  const isAnswer = (name: string): boolean =>
    ANSWER.test(name) ||
    checked.includes(name) ||
    answers.includes(textOf(variables[name]).toLowerCase());
  // A subject can print any variable, so one that holds the answer would let it pass unearned.
  const given = all.filter(
    (name) => all.length === 1 || used.includes(name) || usual.includes(name) || !isAnswer(name),
  );
  const wanted = chosen.length > 0 ? among(chosen) : used;
  const names = (wanted.length > 0 ? wanted : given).filter(
    (name) => !SKILL_FILE.test(textOf(variables[name])),
  );
  for (const name of all.filter((each) => !wanted.includes(each) && !checked.includes(each))) {
    const what = `the variable ${quote(name)}`;
    if (!given.includes(name))
      lose(what, "it looks like the answer, so it is left out. To keep it, name it with --input");
    else if (!names.includes(name) && !used.includes(name))
      lose(what, "it is in `vars`, but not in the input. Choose those that are with --input");
  }

  const vars = given.length > 0 ? pick(variables, given) : undefined;
  const input = `${prefix}${inputOf(variables, names)}${suffix}`;
  // A prompt that is given the skill only wraps it, and the skill is the subject.
  const wrapsSkill = used.some((name) => SKILL_FILE.test(textOf(variables[name])));
  if (prompts.templates.length === 0 || chosen.length > 0 || wrapsSkill) return { input, vars };
  if (prefix !== "" || suffix !== "") {
    lose("the place of a prefix or suffix", "it is in the input, which follows the prompt");
    return { input, vars };
  }
  // Reports show the input, so it is kept wherever it adds nothing to what the model is sent.
  const addsNothing = (text: string): boolean =>
    prompts.templates.every((prompt) =>
      sameValue(
        composeMessages(prompt, { input: text, vars: vars ?? {} }),
        composeMessages(prompt, { input: "", vars: vars ?? {} }),
      ),
    );
  const main = names.length === 1 ? names : names.filter((name) => usual.includes(name));
  return { input: main.map((name) => textOf(variables[name])).find(addsNothing), vars: vars ?? {} };
}

function inputOf(variables: Variables, names: readonly string[]): string {
  const [only] = names;
  if (only !== undefined && names.length === 1) return textOf(variables[only]);
  return names.map((name) => `${name}: ${textOf(variables[name])}`).join("\n");
}

function pick(variables: Variables, names: readonly string[]): Variables {
  return Object.fromEntries(names.map((name) => [name, variables[name]]));
}
