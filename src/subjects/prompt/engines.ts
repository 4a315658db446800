// Renders a template as its engine does. The proposer wrote it, so it reaches only the case's values.

import { setFlagsFromString } from "node:v8";
import { createContext, Script } from "node:vm";
import type { Environment } from "minijinja-js";
import type Mustache from "mustache";
import type { Engine } from "../../domain/settings.js";
import { messageOf } from "../../errors.js";
import { unicodeEscape } from "../../platform/escape.js";
import { loadParser, unloadParser } from "../../platform/files.js";
import { isRecord, memberOf } from "../../platform/json.js";
import { LIMITS, mebibytes } from "../../platform/limits.js";
import { GITHUB_TAG, JINJA_WORD, mapJinjaTags } from "./tags.js";

type Values = Record<string, unknown>;

/** A template's own failure. It fails the case, and does not stop the run. */
export class TemplateError extends Error {}

const ENGINES = {
  jinja: { name: "Jinja", run: renderJinja },
  mustache: { name: "Mustache", run: renderMustache },
  github: { name: "a GitHub prompt", run: renderGithub },
};

/** Without `values`, the template is only compiled. */
export function render(engine: Engine, template: string, values?: Values): string {
  const { name, run } = ENGINES[engine];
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

// Jinja, by MiniJinja. It runs as WebAssembly, with no files, no network and only plain values.

const MOST_STEPS = 1_000_000;
/** In pages of 64 KiB: 256 MiB, and V8's own limit. */
const [MOST_PAGES, USUAL_PAGES] = [4_096, 65_536];
/** Only a few steps on huge values take this long. */
const MOST_MS = 5_000;

let engine: { environment: Environment; compiled?: string | undefined } | undefined;
/** A template that has stopped the engine is not run again for each case. */
let runaway: string | undefined;

const script = new Script("work()");
let context: { work?: () => string } | undefined;

function renderJinja(template: string, values?: Values): string {
  if (template === runaway) throw new Error(TOO_MUCH);
  context ??= createContext({});
  engine ??= { environment: createEnvironment() };
  const current = engine;
  context.work = () => {
    if (current.compiled !== template) current.environment.addTemplate("it", asMiniJinja(template));
    current.compiled = template;
    const named = Object.entries(values ?? {}).map(([name, value]) => [asAscii(name), value]);
    return values ? current.environment.renderTemplate("it", Object.fromEntries(named)) : "";
  };
  setFlagsFromString(`--wasm-max-mem-pages=${MOST_PAGES}`);
  try {
    return script.runInContext(context, { timeout: MOST_MS });
  } catch (error) {
    current.compiled = undefined;
    const [message = ""] = messageOf(error).split("\n", 1);
    const line = /\(in it:(\d+)\)$/.exec(message);
    if (line !== null) throw new Error(`line ${line[1]}: ${message.slice(0, line.index).trim()}`);
    // It was stopped in mid-step, so its memory is neither sound nor given back.
    [engine, runaway] = [undefined, template];
    unloadParser("jinja");
    throw new Error(TOO_MUCH);
  } finally {
    setFlagsFromString(`--wasm-max-mem-pages=${USUAL_PAGES}`);
  }
}

const TOO_MUCH = "it takes more time or memory than a template may";

function createEnvironment(): Environment {
  const environment = new (loadParser("jinja").Environment)();
  environment.enablePyCompat();
  environment.fuel = MOST_STEPS;
  environment.addFilter("_print", (value: unknown, shown: string) =>
    shown === "" || ["string", "number"].includes(typeof value) ? shown : asPython(value),
  );
  environment.addFilter("tojson", toJson);
  environment.addFilter("truncate", truncate);
  environment.addFilter("wordcount", (text: string) => text.match(/[\p{L}\p{N}_]+/gu)?.length ?? 0);
  return environment;
}

/** MiniJinja takes only ASCII names, and prints `true` and `["a"]` where Jinja prints `True` and `['a']`. */
function asMiniJinja(template: string): string {
  return mapJinjaTags(template, ({ opening, code, closing }) => {
    const ascii = code.replace(JINJA_WORD, (whole, before = "", name = "") => {
      if (name === asAscii(name)) return whole;
      return before === "." ? `["${name}"]` : before + asAscii(name);
    });
    if (opening.startsWith("{%") || !closing.endsWith("}}") || code.trim() === "")
      return opening + ascii + closing;
    const [left, right] = [opening.slice(2), closing.slice(0, -2)];
    return `{%${left} with _ = (${ascii}) %}{{ _|_print(_|string) }}{% endwith ${right}%}`;
  });
}

function asAscii(name: string): string {
  return name.replace(/[^\0-\x7f]/g, (unit) => `_u${unit.charCodeAt(0)}_`);
}

/** The engine hands a filter its maps as `Map`. */
function plain(value: unknown): unknown {
  return value instanceof Map ? Object.fromEntries(value) : value;
}

function asPython(given: unknown): string {
  const value = plain(given);
  if (typeof value === "string") {
    const escaped = JSON.stringify(value).slice(1, -1).replaceAll('\\"', '"');
    return value.includes("'") && !value.includes('"')
      ? `"${escaped}"`
      : `'${escaped.replaceAll("'", "\\'")}'`;
  }
  if (Array.isArray(value)) return `[${value.map(asPython).join(", ")}]`;
  if (typeof value === "boolean") return value ? "True" : "False";
  if (!isRecord(value)) return String(value ?? "None");
  const pairs = Object.entries(value).map((pair) => pair.map(asPython).join(": "));
  return `{${pairs.join(", ")}}`;
}

/** The arguments of a filter, whether they were given by position or by name. */
function named(given: unknown[], names: readonly string[]): Record<string, unknown> {
  const all = given.map((each, at) => (each instanceof Map ? [...each] : [[names[at], each]]));
  return Object.fromEntries(all.flat());
}

function toJson(value: unknown, ...given: unknown[]): string {
  const { indent } = named(given, ["indent"]);
  const json = JSON.stringify(value ?? null, (_key, each) => plain(each), Number(indent ?? 1));
  const text = indent === undefined ? json.replace(/,\n */g, ", ").replace(/\n */g, "") : json;
  return text.replace(/[<>&'\x7f-\uffff]/g, unicodeEscape);
}

function truncate(text: string, ...given: unknown[]): string {
  const options = named(given, ["length", "killwords", "end", "leeway"]);
  const { length = 255, killwords = false, end = "...", leeway = 5 } = options;
  const characters = [...text];
  if (characters.length <= Number(length) + Number(leeway)) return text;
  const kept = characters.slice(0, Number(length) - String(end).length).join("");
  return (killwords ? kept : kept.replace(/ [^ ]*$/, "")) + end;
}
