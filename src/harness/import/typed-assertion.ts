// An assertion with a `type`, in a file of its author's own design. One meaning goes by many
// names, so the type is read word by word.
import { translateAssertion } from "./assertions.js";
import { isBlank, type Surroundings, type Translation, textOf } from "./draft.js";

type Fields = Record<string, unknown>;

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
export function negationOf(fields: Fields): string | undefined {
  const key = negatingKey(fields);
  if (wordsOf(fields).some((word) => NEGATING_WORD.test(word))) return textOf(fields.type);
  return key && "the opposite must hold";
}

/** Undefined for an assertion that has nothing to compare with. `read` are the keys that it used. */
export function translateTyped(
  fields: Fields,
  around: Surroundings,
): (Translation & { read: string[] }) | undefined {
  const valueKey = VALUE_KEYS.find((key) => !isBlank(fields[key]));
  const words = wordsOf(fields);
  // A `path` may also lead into JSON.
  const isAboutFile = words.includes("file") || /^[\w./*-]+\.\w{1,5}$/.test(textOf(fields.path));
  const read = [
    "type",
    isAboutFile ? "path" : "",
    valueKey ?? "",
    negatingKey(fields) ?? "",
    ...CASE_KEYS,
  ];
  const name = words
    .filter((word) => word !== "file" && !FILLER_WORD.test(word) && !NEGATING_WORD.test(word))
    .join("-");
  const not = negationOf(fields) === undefined ? "" : "not-";
  const path = isAboutFile ? textOf(fields.path) : undefined;
  if (path !== undefined && !/^(?!\/|\.\.)[^*?]+$/.test(path))
    return { problem: "a check names one file of the workspace, and takes no wildcard", read };
  if (path !== undefined && name === "exists" && !not) return { check: { path }, read };
  // A type such as `text` does not say that the value is to be looked for.
  const saysHow = name !== "" || not !== "" || words.includes("must");
  if (valueKey === undefined || !saysHow) return undefined;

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
  const type = isPattern ? "regex" : isText ? "contains" : name;
  const translation = translateAssertion(`${not}${type}`, value, around);
  if ("problem" in translation) return { ...translation, read };
  const anyCase = value !== source || (ignoresCase(fields) ?? (isText && !isPromptfoos));
  const check = {
    ...translation.check,
    ...(isPattern && !isPromptfoos && { flags: "m" }),
    ...(anyCase && { ignore_case: true }),
    ...(path && { path }),
  };
  return { ...translation, check, read };
}

function wordsOf({ type }: Fields): string[] {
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
