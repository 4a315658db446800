// promptfoo's templates. They are Nunjucks, which can run code, so only plain tags are filled in.

import { columnName } from "../../../platform/formats/csv.js";
import { unique } from "../../../platform/words.js";
import type { Prompt } from "../../../subjects/prompt/messages.js";
import { asFields, type Fields, textOf } from "../values.js";

const TAG = /\{\{[^{}]*\}\}|\{%[^%]*%\}/g;
const PLACEHOLDER = /\{\{-?\s*([\p{L}_][\p{L}\p{N}_]*(?:\.[\p{L}\p{N}_]+)*)\s*-?\}\}/gu;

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
export function fillTags(template: string, variables: Fields): string | undefined {
  if (/\{\{|\{%/.test(template.replace(PLACEHOLDER, ""))) return undefined;
  let isComplete = true;
  const filled = template.replace(PLACEHOLDER, (_tag, path: string) => {
    const value = valueAt(path, variables);
    isComplete &&= value !== undefined;
    return Array.isArray(value) ? value.map(textOf).join(",") : textOf(value);
  });
  return isComplete ? filled : undefined;
}

/** The list that a template stands for, if it is one tag that names a list. */
export function listIn(template: string, variables: Fields): unknown[] | undefined {
  const [tag] = template.matchAll(PLACEHOLDER);
  const value = tag?.[0] === template.trim() ? valueAt(tag[1] ?? "", variables) : undefined;
  return Array.isArray(value) ? value : undefined;
}

/** Fills in the variables that mention others. `unfilled` are those that still hold a tag. */
export function resolveVariables(written: Fields): { variables: Fields; unfilled: string[] } {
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
  return path.split(".").reduce<unknown>(member, variables);
}

function member(holder: unknown, name: string): unknown {
  const entries = Object.entries(asFields(holder));
  return (entries.find(([key]) => key === name) ??
    entries.find(([key]) => columnName(key) === columnName(name)))?.[1];
}

export interface Prompts {
  /** The variables that they use. None, if a prompt is code or cannot be read. */
  variables: string[];
  /** Those that say more than one variable does. Only a subject can hold the rest. */
  templates: Prompt[];
  /** Their files, from the repository's root. */
  paths: string[];
}
