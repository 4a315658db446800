// Renders a template as its engine does. The proposer wrote it, so it reaches only the case's values.
import type Mustache from "mustache";
import type { Engine } from "../../domain/settings.js";
import { messageOf } from "../../errors.js";
import { LIMITS, mebibytes } from "../../platform/limits.js";
import { loadParser } from "../../platform/parsers.js";
import { memberOf } from "./fill.js";
import { renderJinja } from "./jinja.js";
import { GITHUB_TAG } from "./tags.js";

type Values = Record<string, unknown>;

/** A template's own failure. It fails the case, and does not stop the run. */
export class TemplateError extends Error {}

const ENGINES: Record<Engine, { name: string; render(template: string, values?: Values): string }> =
  {
    jinja: { name: "Jinja", render: renderJinja },
    mustache: { name: "Mustache", render: renderMustache },
    github: { name: "a GitHub prompt", render: renderGithub },
  };

/** Without `values`, the template is only compiled. */
export function render(engine: Engine, template: string, values?: Values): string {
  const { name, render: run } = ENGINES[engine];
  try {
    const text = run(template, values);
    if (text.length > LIMITS.outputBytes) throw new Error(TOO_LONG);
    return text;
  } catch (error) {
    const verb = values === undefined ? "compile" : "render";
    throw new TemplateError(`does not ${verb} as ${name} (${messageOf(error)})`);
  }
}

const TOO_LONG = `it gives more than ${mebibytes(LIMITS.outputBytes)}`;

export function compileFault(engine: Engine, template: string): string | undefined {
  try {
    return void render(engine, template);
  } catch (error) {
    return messageOf(error);
  }
}

/** `gh models` replaces exactly `{{name}}`. */
export function renderGithub(template: string, values: Values = {}): string {
  return template.replace(GITHUB_TAG, (tag, name) => String(memberOf(values, name) ?? tag));
}

/** In characters: of the template for each turn of a section, and of each value that is filled in. */
const MOST_WORK = 50_000_000;
const ENTITIES: Record<string, string> = { "&": "&amp;", '"': "&quot;", "<": "&lt;", ">": "&gt;" };

function renderMustache(template: string, values?: Values): string {
  const { Context, Writer } = loadParser("mustache");
  const writer = new Writer();
  writer.parse(template);
  if (values === undefined) return "";
  let work = 0;
  const spend = (amount: number): void => {
    work += amount;
    if (work > MOST_WORK) throw new Error("it takes more steps than a template may");
  };
  // The library's own lookup follows prototypes, and calls the functions that it finds there.
  const contextOf = (views: readonly unknown[]): Mustache.Context =>
    Object.assign(new Context({}), {
      push(view: unknown): Mustache.Context {
        spend(template.length);
        return contextOf([view, ...views]);
      },
      lookup(name: string): unknown {
        const keys = name.split(".");
        const holder = views.find((view) => memberOf(view, keys[0] ?? "") !== undefined);
        const value = name === "." ? views[0] : keys.reduce(memberOf, holder);
        spend(views.length + String(value).length);
        return value;
      },
    });
  // The specification escapes these four, and the library more.
  const escapeHtml = (value: unknown): string =>
    String(value).replace(/[&"<>]/g, (character) => ENTITIES[character] ?? character);
  return writer.render(template, contextOf([values]), undefined, { escape: escapeHtml });
}
