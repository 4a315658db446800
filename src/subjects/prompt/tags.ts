// Finds the tags of a template, and the variables that it takes from its caller.
import type { Engine } from "../../domain/settings.js";
import { unique } from "../../platform/words.js";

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

export interface Tag {
  opening: string;
  code: string;
  closing: string;
}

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
