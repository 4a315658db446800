// One entry of a promptfoo `assert` list, with all that it can be wrapped in.

import { isRecord } from "../../../platform/digest.js";
import { type Source, within } from "../../../platform/formats/source.js";
import { stringsIn } from "../../../platform/json.js";
import { quote } from "../../../platform/words.js";
import { isCode, translateAssertion } from "../assertions.js";
import { isBlank, type Lose, type Surroundings, textOf, type WrittenCheck } from "../draft.js";
import {
  dereferenced,
  isFileReference,
  itemsWithFiles,
  type Loaded,
  valuesNamed,
} from "./files.js";
import { fillIn, listIn, type Variables } from "./variables.js";

export interface AssertionContext {
  config: Source;
  around: Surroundings;
  lose: Lose;
}

const DEEPEST = 10;
const IGNORED_KEYS: Record<string, string> = {
  threshold: "a check passes or fails, and has no score to compare",
  weight: "every check must pass, so none weighs more",
  metric: "it names a score. A suite does that with `qualities`",
  provider: "the judge is set in harness.yaml",
};

/** The assertions in a list, with references followed and sets opened. */
export function assertionsIn(list: Source, context: AssertionContext, depth: number = 0): Source[] {
  const { config, around, lose } = context;
  return itemsWithFiles(list, "assertions", { around, lose, variables: [] }).flatMap((item) => {
    const found = depth < DEEPEST ? dereferenced(item, config, around) : undefined;
    if (found === undefined) {
      lose(item, `the assertion ${quote(textOf(item.value))}`, "its reference leads nowhere");
      return [];
    }
    if (found !== item) return assertionsIn(found, context, depth + 1);
    const fields = item.value as Record<string, unknown>;
    const { type, value, threshold = 1, weight } = fields;
    // A check names one skill.
    if (/^(not-)?skill-used$/.test(textOf(type)) && Array.isArray(value))
      return value.map((name) => ({ ...item, value: { ...fields, value: name } }));
    if (type !== "assert-set" || weight === 0) return [item];
    if (Number(threshold) >= 1) return assertionsIn(within(item, ["assert"]), context, depth + 1);
    lose(item, "an assert-set with a threshold", "every check must pass, so none can be optional");
    return [];
  });
}

export function checkFor(
  at: Source,
  variables: Variables,
  { around, lose }: AssertionContext,
): WrittenCheck | undefined {
  const { type: typed, value, transform, ...rest } = at.value as Record<string, unknown>;
  const type = textOf(typed);
  const shown = [type || "untyped", "assertion", ...(isBlank(value) ? [] : [quote(textOf(value))])];
  const drop = (why: string): undefined => void lose(at, `the ${shown.join(" ")}`, why);
  if (rest.weight === 0) return drop("with a weight of 0 it could never fail a test");
  if (!isBlank(transform))
    return drop("it is about a transformed output, and imported code is never run");
  const loaded = isCode(type) ? { value } : resolved(value, variables, around, type);
  const translation = "problem" in loaded ? loaded : translateAssertion(type, loaded.value, around);
  if ("problem" in translation) return drop(translation.problem);

  if (translation.differs) lose(at, `the exact meaning of ${type}`, translation.differs);
  for (const key of Object.keys(rest).filter((each) => !isBlank(rest[each])))
    lose(
      within(at, [key]),
      `the ${key} of ${type}`,
      Object.hasOwn(IGNORED_KEYS, key)
        ? (IGNORED_KEYS[key] as string)
        : "the check has no such setting",
    );
  return translation.check;
}

/** An assertion's value, with its file read or its variables filled in. */
function resolved(
  value: unknown,
  variables: Variables,
  around: Surroundings,
  type: string,
): Loaded<unknown> {
  if (isFileReference(value)) {
    const loaded = valuesNamed(value, around);
    if ("problem" in loaded) return loaded;
    return loaded.value.length === 1
      ? { value: loaded.value[0] }
      : { problem: "it names several files" };
  }
  if (isRecord(value) || (Array.isArray(value) && type.endsWith("equals"))) {
    // As it stands, a tag would be looked for to the letter, and never found.
    const hasTag = !type.endsWith("-json") && /\{\{.*\}\}/.test(stringsIn(value).join("\n"));
    return hasTag ? { problem: "its value is data that holds a template" } : { value };
  }
  const list = typeof value === "string" && type.includes("contains") && listIn(value, variables);
  if (list) return { value: list };
  const items = [value].flat().map((item): Loaded<unknown> => {
    if (isFileReference(item)) return resolved(item, variables, around, type);
    const filled = typeof item === "string" ? fillIn(item, variables) : item;
    return filled === undefined && item !== undefined
      ? { problem: "its template needs more than the test's own variables filled in" }
      : { value: filled };
  });
  const values = items.flatMap((item) => ("value" in item ? [item.value] : []));
  return (
    items.find((item) => "problem" in item) ?? { value: Array.isArray(value) ? values : values[0] }
  );
}
