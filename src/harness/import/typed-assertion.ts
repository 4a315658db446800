// An assertion with a `type`, in a file of its author's own design. One meaning goes by many
// names, so the type is read word by word.

import { translateAssertion } from "./assertions.js";
import type { WrittenCheck } from "./draft.js";
import { type Fields, firstKey, leaveOut, textOf } from "./values.js";

const VALUE_KEYS = ["value", "values", "pattern", "patterns", "regex", "substring"];
const CASE_KEYS = ["case_sensitive", "ignore_case", "case_insensitive"];

const NEGATING_WORD =
  /^(not?|never|without|doesnt|mustnt|avoids?|lacks?|(negat|absen|forbid|exclu|prohibit|disallow)[a-z]*)$/;
const FILLER_WORD = /^(output|response|text|string|must|should|does)$/;

/** Each of these keys turns an assertion round when it has this value. */
const NEGATING_KEYS: Record<string, boolean> = {
  ...{ not: true, negate: true, negated: true, negative: true, invert: true, inverse: true },
  ...{ expected: false, expect: false, should_match: false, should_contain: false, present: false },
};

/** How a type, less its fillers and negation, reads its value. */
const LITERAL = /^(contains?|includes?)$/;
const PATTERN = /^(match(es)?|regex(-match(es)?)?|(match(es)?-)?(regex|pattern))$/;
const EITHER = /^(content)?$/;
const LOOKS_LIKE_PATTERN = /\||\.[*+]|\\|^\(\?i\)|^\^|\[.+\]/;

/** What the assertion says is not wanted, in its own words. Undefined if it is not negative. */
export function findNegation(fields: Fields): string | undefined {
  const key = negatingKey(fields);
  if (typeWords(fields).some((word) => NEGATING_WORD.test(word))) return textOf(fields.type);
  return key && "the opposite must hold";
}

/** The keys that `translateTyped` reads. */
export function typedKeys(fields: Fields): unknown[] {
  const path = filePath(fields) === undefined ? [] : ["path"];
  return ["type", ...path, firstKey(fields, VALUE_KEYS), negatingKey(fields), ...CASE_KEYS];
}

export function translateTyped(fields: Fields): WrittenCheck {
  const valueKey = firstKey(fields, VALUE_KEYS);
  const words = typeWords(fields);
  const name = words
    .filter((word) => word !== "file" && !FILLER_WORD.test(word) && !NEGATING_WORD.test(word))
    .join("-");
  const not = findNegation(fields) === undefined ? "" : "not-";
  const path = filePath(fields);
  if (path !== undefined && !/^(?!\/|\.\.)[^*?]+$/.test(path))
    leaveOut("a check names one file of the workspace, and takes no wildcard");
  if (path !== undefined && name === "exists" && !not) return { path };
  // A type such as `text` does not say that the value is to be looked for.
  const saysHow = name !== "" || not !== "" || words.includes("must");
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
  return {
    ...translateAssertion(`${not}${isPattern ? "regex" : isText ? "contains" : name}`, value),
    ...(isPattern && !isPromptfoos && { flags: "m" }),
    ...(anyCase && { ignore_case: true }),
    ...(path && { path }),
  };
}

/** A `path` may also lead into JSON. */
function filePath(fields: Fields): string | undefined {
  const path = textOf(fields.path);
  return typeWords(fields).includes("file") || /^[\w./*-]+\.\w{1,5}$/.test(path) ? path : undefined;
}

function typeWords({ type }: Fields): string[] {
  return textOf(type)
    .replace(/(?<=[a-z])(?=[A-Z])/g, "-")
    .toLowerCase()
    .split(/[\s_-]+/)
    .filter(Boolean);
}

function negatingKey(fields: Fields): string | undefined {
  return Object.keys(NEGATING_KEYS).find(
    (key) => textOf(fields[key]).toLowerCase() === `${NEGATING_KEYS[key]}`,
  );
}

function ignoresCase(fields: Fields): boolean | undefined {
  const key = CASE_KEYS.find((each) => typeof fields[each] === "boolean");
  return key === undefined ? undefined : fields[key] === (key !== "case_sensitive");
}
