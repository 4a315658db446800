// What a promptfoo test stands for, once its files, defaults and lists of values are taken in.

import { badInput } from "../../../errors.js";
import { isRecord } from "../../../platform/digest.js";
import { columnName } from "../../../platform/formats/csv.js";
import { problemAt, type Source, within } from "../../../platform/formats/source.js";
import { sameValue } from "../../../platform/json.js";
import { quote } from "../../../platform/words.js";
import { composeMessages, type Prompt } from "../../../subjects/prompt/messages.js";
import type { DraftCase, Loss } from "../draft.js";
import { type Fields, textOf } from "../values.js";
import { type Context, isFileReference, itemsIn, valuesNamed } from "./files.js";
import { namesIn } from "./variables.js";

export interface Prompts {
  /** The variables that they use. None, if a prompt is code or cannot be read. */
  variables: string[];
  /** Those that say more than one variable does. Only a subject can hold the rest. */
  templates: Prompt[];
  /** Their files, from the repository's root. */
  paths: string[];
}

/** A test, after the defaults and the scenario that it inherits from. */
export type Layers = readonly Source[];

const MOST_COMBINATIONS = 10_000;

export function lastSet(layers: Layers, ...path: string[]): unknown {
  return layers.map((layer) => within(layer, path).value).findLast((value) => value !== undefined);
}

/** A list of texts, or a glob of files, makes one test for each. Each of them has lost `unread`. */
export function variableSets(layers: Layers, context: Context): { sets: Fields[]; unread: Loss[] } {
  const { importer } = context;
  const test = layers.at(-1) as Source;
  const expands = lastSet(layers, "options", "disableVarExpansion") !== true;
  const unread: Loss[] = [];
  const written: Fields = {};
  for (const vars of layers.map((layer) => within(layer, ["vars"]))) {
    const readMaps = (): Source[] => itemsIn(vars, "variables", context);
    const maps = isRecord(vars.value) ? [vars] : importer.holding(unread, readMaps);
    Object.assign(written, ...maps.map(({ value }) => value));
  }
  const valuesFor = (name: string, value: unknown): unknown[] => {
    if (!isFileReference(value)) return [value];
    const [at, what] = [
      within(test, ["vars", name]),
      `the variable ${name} in ${quote(value, 200)}`,
    ];
    const read = (): unknown[] => valuesNamed(value, importer.folder);
    const values = importer.holding(unread, () => importer.carry(at, what, read));
    return values.length > 0 ? values : [value];
  };
  let sets: Fields[] = [{}];
  for (let [name, value] of Object.entries(written)) {
    // A copy would show the model today's skill, whatever a proposal made of it. Only its name stays.
    if (isFileReference(value) && value.endsWith("/SKILL.md")) {
      value = value.replace("file://", "");
      const why = "it holds the skill, which the runner is given anyway";
      importer.lose(test, `the variable ${quote(name)}`, why);
    }
    const listed =
      expands && Array.isArray(value) && typeof value[0] === "string" ? value : [value];
    const values = listed.flatMap((each) => valuesFor(name, each));
    if (sets.length * values.length > MOST_COMBINATIONS) {
      const message = `these lists make more than ${MOST_COMBINATIONS} tests. Shorten them, or set \`disableVarExpansion\`.`;
      throw badInput([problemAt(test, ["vars"], message)]);
    }
    sets = sets.flatMap((set) => values.map((each) => ({ ...set, [name]: each })));
  }
  return { sets, unread };
}

const ANSWER = /^(expected|reference|ideal|ground_?truth)/i;
const SKILL_FILE = /^\S*(?<![\w-])SKILL\.md$/;
const USUAL_INPUTS = [
  ...["input", "prompt", "question", "query", "user_query", "user_input"],
  ...["message", "request", "text"],
];

interface Test {
  variables: Fields;
  /** The value of each of its assertions, as it is written. */
  asserted: readonly string[];
  prefix: string;
  suffix: string;
}

/** What a test gives its subject. `chosen` are the variables that the user named as the input. */
export function chooseInput(
  { variables, asserted, prefix, suffix }: Test,
  prompts: Prompts,
  chosen: readonly string[],
  lose: (what: string, why: string) => void,
): Pick<DraftCase, "input" | "vars"> {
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

  const vars =
    given.length > 0 ? Object.fromEntries(given.map((name) => [name, variables[name]])) : undefined;
  const lines = names.map(
    (name) => `${names.length > 1 ? `${name}: ` : ""}${textOf(variables[name])}`,
  );
  const input = `${prefix}${lines.join("\n")}${suffix}`;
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
