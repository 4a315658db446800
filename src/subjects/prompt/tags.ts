// Finds the tags of a template and the variables that it takes, and fills in the plain ones. The
// proposer writes the subject, so without an engine a tag only names a value, and nothing is run.
import type { Engine } from "../../domain/settings.js";
import type { Case } from "../../domain/suite.js";
import { unique } from "../../platform/collections.js";
import { memberOf } from "../../platform/json.js";

export type Given = Pick<Case, "input" | "vars">;

/** `{{name}}` or `{{name.part}}`, or the same in three braces. */
const VARIABLE =
  /\{\{(\{(?=[^{}]*\}\}\}))?\s*([\p{L}_][\p{L}\p{M}\p{N}_-]*(?:\.[\p{L}\p{M}\p{N}_-]+)*)\s*\}\}(?:(?<=\{\{\{[^{}]*\}\})\})?/gu;

/** Fills each variable that has a value, in one pass, so that no value is read as a template. */
export function fillIn(template: string, given: Given): string {
  return compileTemplate(template)(given);
}

/** Like `fillIn`, for a template that is filled many times. */
export function compileTemplate(template: string): (given: Given) => string {
  const tags = [...template.matchAll(VARIABLE)];
  return (given) => {
    let [filled, copied] = ["", 0];
    for (const tag of tags) {
      const value = valueFor(tag, given);
      if (value === undefined) continue;
      filled += template.slice(copied, tag.index) + value;
      copied = tag.index + tag[0].length;
    }
    return filled + template.slice(copied);
  };
}

/** The values that `fillIn` puts into a template. */
export function valuesIn(template: string, given: Given): string[] {
  return [...template.matchAll(VARIABLE)].flatMap((tag) => valueFor(tag, given) ?? []);
}

function valueFor(match: RegExpExecArray, given: Given): string | undefined {
  const { 0: tag, 1: third, 2: name = "", index, input: template } = match;
  const value = name.split(".").reduce<unknown>(memberOf, given.vars);
  if (value === null) return "";
  if (value !== undefined) return typeof value === "object" ? JSON.stringify(value) : String(value);
  // `${{ input }}` belongs to GitHub Actions.
  const isInput =
    tag === "{{input}}" ||
    (third !== undefined && name === "input") ||
    (/^\{\{ ?input ?\}\}$/.test(tag) && template[index - 1] !== "$");
  return isInput ? given.input : undefined;
}

const STRING = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
const IDENTIFIER = String.raw`[\p{L}_][\p{L}\p{M}\p{N}_]*`;

/** A comment or a raw block, or else a tag's opening, code and closing. One left open ends the text. */
const JINJA_TAG = new RegExp(
  String.raw`\{#.*?(?:#\}|$)|\{%[-+]?\s*raw\s*[-+]?%\}.*?(?:\{%[-+]?\s*endraw\s*[-+]?%\}|$)|` +
    String.raw`(\{[{%][-+]?)((?:${STRING}|\{(?:[^{}]|\{[^{}]*\})*\}|.)*?)([-+]?[}%]\}|$)`,
  "gs",
);

/** A string, or else a name with the `.` or `|` before it and the `=` or `(` after it. */
export const JINJA_WORD = new RegExp(
  String.raw`${STRING}|(\.|\|\s*|\bis\s+(?:not\s+)?)?(?<![\p{L}\p{N}])(${IDENTIFIER})(?=(\s*=(?!=)|\()?)`,
  "gsu",
);

type Tag = Record<"opening" | "code" | "closing", string>;

export function mapJinjaTags(template: string, change: (tag: Tag) => string): string {
  return template.replace(JINJA_TAG, (whole, opening, code, closing) =>
    closing ? change({ opening, code, closing }) : whole,
  );
}

const KEYWORDS = new Set([
  ..."if else in and or not is recursive as with without context scoped".split(" "),
  ..."true false none True False None loop caller varargs kwargs".split(" "),
]);

/** The part of a statement that names its own variables. */
const BINDING = /^\s*(?:for\s(.*?)\sin\b|set\s([^=]*)|with\s([^=]*)|(?:macro|call|block)\b(.*))/s;

function jinjaVariables(template: string): string[] {
  const [used, bound] = [new Set<string>(), new Set<string>()];
  const wordsIn = (code: string): string[] =>
    [...code.matchAll(JINJA_WORD)].flatMap(([, before, name, after]) =>
      name === undefined || before || after ? [] : name,
    );
  mapJinjaTags(template, ({ opening, code }) => {
    const isStatement = opening.startsWith("{%");
    const [head = "", ...names] =
      (isStatement && (BINDING.exec(code) ?? /^\s*\w+/.exec(code))) || [];
    const own: string[] = names.join(" ").match(new RegExp(IDENTIFIER, "gu")) ?? [];
    // A loop's condition already sees the loop's variable.
    const isOwn = (name: string): boolean => /^\s*for/.test(head) && own.includes(name);
    for (const name of wordsIn(code.slice(head.length)))
      if (!bound.has(name) && !isOwn(name)) used.add(name);
    for (const name of own) bound.add(name);
    return "";
  });
  return [...used].filter((name) => !KEYWORDS.has(name));
}

const MUSTACHE_TAG = /\{\{!.*?(?:\}\}|$)|\{\{[{&#^]?\s*([^\s{}/>=.][^\s{}.]*)[^{}]*\}\}/gs;
export const GITHUB_TAG = /\{\{([^\s{}]+)\}\}/g;

export function templateVariables(engine: Engine, template: string): string[] {
  if (engine === "jinja") return jinjaVariables(template);
  const tags = template.matchAll(engine === "github" ? GITHUB_TAG : MUSTACHE_TAG);
  return unique([...tags].flatMap(([, name]) => name ?? []));
}
