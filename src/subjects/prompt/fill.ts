// Fills a case's variables into a subject. The proposer writes the subject, so this is no template
// language: a tag names a value, and nothing in it is ever run.
import type { Case } from "../../domain/suite.js";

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

function valueFor(
  { 0: tag, 1: third, 2: name = "", index, input: template }: RegExpExecArray,
  given: Given,
): string | undefined {
  const value = name.split(".").reduce<unknown>(memberOf, given.vars);
  if (value !== undefined) return typeof value === "object" ? textOf(value) : String(value);
  // `${{ input }}` belongs to GitHub Actions.
  const isInput =
    tag === "{{input}}" ||
    (third !== undefined && name === "input") ||
    (/^\{\{ ?input ?\}\}$/.test(tag) && template[index - 1] !== "$");
  return isInput ? given.input : undefined;
}

/** Never one that is inherited. */
export function memberOf(holder: unknown, key: string): unknown {
  const has = typeof holder === "object" && holder !== null && Object.hasOwn(holder, key);
  return has ? (holder as Record<string, unknown>)[key] : undefined;
}

function textOf(value: object | null): string {
  return value === null ? "" : JSON.stringify(value);
}
