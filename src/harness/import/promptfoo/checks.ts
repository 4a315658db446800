// One entry of a promptfoo `assert` list, with all that it can be wrapped in.

import { isRecord } from "../../../platform/digest.js";
import { type Source, within } from "../../../platform/formats/source.js";
import { stringsIn } from "../../../platform/json.js";
import { quote } from "../../../platform/words.js";
import { isCode, translateAssertion } from "../assertions.js";
import type { Importer, WrittenCheck } from "../draft.js";
import type { Folder } from "../folder.js";
import {
  asFields,
  type Fields,
  isBlank,
  leaveOut,
  lookUp,
  otherKeys,
  skip,
  textOf,
} from "../values.js";
import {
  type Context,
  dereferenced,
  isFileReference,
  itemsWithFiles,
  valuesNamed,
} from "./files.js";
import { fillTags, listIn } from "./variables.js";

const DEEPEST = 10;
const IGNORED_KEYS: Record<string, string> = {
  threshold: "a check passes or fails, and has no score to compare",
  weight: "every check must pass, so none weighs more",
  metric: "it names a score. A suite does that with `qualities`",
  provider: "the judge is set in harness.yaml",
};

/** The assertions in a list, with references followed and sets opened. */
export function assertionsIn(list: Source, context: Context, depth: number = 0): Source[] {
  const { importer } = context;
  return itemsWithFiles(list, "assertions", context).flatMap((item) => {
    const found = depth < DEEPEST ? dereferenced(item, context) : undefined;
    const what = `the assertion ${quote(textOf(item.value))}`;
    if (found === undefined) importer.lose(item, what, "its reference leads nowhere", "check");
    if (found !== item) return found ? assertionsIn(found, context, depth + 1) : [];
    const fields = asFields(item.value);
    const { type, value, threshold = 1, weight } = fields;
    // A check names one skill.
    if (/^(not-)?skill-used$/.test(textOf(type)) && Array.isArray(value))
      return value.map((name) => ({ ...item, value: { ...fields, value: name } }));
    if (type !== "assert-set" || weight === 0) return [item];
    if (Number(threshold) >= 1) return assertionsIn(within(item, ["assert"]), context, depth + 1);
    const why = "every check must pass, so none can be optional";
    importer.lose(item, "an assert-set with a threshold", why, "check");
    return [];
  });
}

export function carryAssertion(at: Source, variables: Fields, importer: Importer): WrittenCheck[] {
  const { type: typed, value, transform, ...rest } = asFields(at.value);
  const type = textOf(typed);
  const shown = isBlank(value) ? "" : ` ${quote(textOf(value))}`;
  return importer.carry(at, `the ${type || "untyped"} assertion${shown}`, () => {
    if (rest.weight === 0) skip("with a weight of 0 it could never fail a test");
    if (!isBlank(transform))
      leaveOut("it is about a transformed output, and imported code is never run");
    const given = isCode(type) ? value : resolved(value, type, variables, importer.folder);
    const check = importer.settle(at, type, translateAssertion(type, given));
    for (const key of otherKeys(rest)) {
      const why = lookUp(IGNORED_KEYS, key) ?? "the check has no such setting";
      importer.lose(within(at, [key]), `the ${key} of ${type}`, why);
    }
    return [check];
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
    const why = "its template needs more than the test's own variables filled in";
    if (!isFileReference(item)) return fillTags(item, variables) ?? leaveOut(why);
    const values = valuesNamed(item, folder);
    return values.length === 1 ? values[0] : leaveOut("it names several files");
  };
  if (Array.isArray(value)) return value.map(resolve);
  const list = typeof value === "string" && type.includes("contains") && listIn(value, variables);
  return list || resolve(value);
}
