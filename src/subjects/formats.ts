// Checks that governed files still parse and templates still compile, and decodes them for the gates.

import type { Engine } from "../domain/settings.js";
import { isPart } from "../domain/subject.js";
import { attempt } from "../platform/files.js";
import { isRegular, type Version } from "../platform/git/change.js";
import { textOf } from "../platform/git/diff.js";
import { stringsIn } from "../platform/json.js";
import { isScript } from "./agent-files.js";
import { describeFault, formatOf, type ParsedFile, parseFile } from "./parts/part.js";
import { addDoubts, type PlacedChange } from "./placed.js";
import { compileFault, render } from "./prompt/engines.js";
import { hideTags, isPromptYaml, readPrompt, restoreTags } from "./prompt/messages.js";

/** Sets `broken`, `decoded` and `template` on a governed file or string, and adds doubts. */
export async function readFormat(change: PlacedChange): Promise<void> {
  const { path, before, after, zone, targets } = change;
  const isRecording = targets.some(({ traits }) => traits.reads === "recording");
  if (zone !== "governed" || isRecording || !isRegular(after)) return;
  const faults = [await readData(change), isScript(change) ? undefined : readTemplate(change)];
  const fault = faults.find(Boolean);
  if (change.isPart && breaksFormatting(path, textOf(before) ?? "", textOf(after) ?? ""))
    addDoubts(change, [{ text: SINGLE_BRACE }]);
  // A new file may be meant for a more lenient reader, which only a person can tell.
  if (before !== null) change.broken ??= fault;
  else if (fault !== undefined) addDoubts(change, [{ text: fault }]);
}

const SINGLE_BRACE = "it gains a single brace, on which Python's `format` fails. Double it";
const FIELD = /\{[\p{L}\p{N}_.[\]]*(?:![rsa])?(?::[^\s{}]*)?\}/u;
const BRACES = new RegExp(`\\{\\{|\\}\\}|${FIELD.source}`, "gu");

/** Whether a Python string with `{fields}` gains a brace that is no field, as an example in JSON has. */
function breaksFormatting(path: string, before: string, after: string): boolean {
  const hasStray = (text: string): boolean => /[{}]/.test(text.replace(BRACES, ""));
  const hasField = before.match(BRACES)?.some((each) => FIELD.test(each));
  return /\.py#/i.test(path) && hasField === true && !hasStray(before) && hasStray(after);
}

/** Why a JSON, YAML or TOML file no longer parses. */
async function readData(change: PlacedChange): Promise<string | undefined> {
  const { path } = change;
  if (formatOf(path)?.isCode !== false || isPart(path)) return undefined;
  const before = change.before && (await parseData(path, change.before));
  const after = await parseData(path, change.after as Version);
  if (after.fault === undefined) change.decoded = [stringsOf(before), stringsOf(after)];
  if (before && isPromptYaml(path) && requestOf(before) !== requestOf(after))
    addDoubts(change, [{ text: "it changes its model or request, which the suites do not use" }]);
  return before?.fault ? undefined : describeFault(after, before ?? undefined);
}

async function parseData(path: string, { bytes }: Version): Promise<ParsedFile> {
  if (!/\.ya?ml$/i.test(path) || !bytes.includes("{{")) return parseFile(path, bytes);
  return parseFile(path, Buffer.from(hideTags(bytes.toString())));
}

/** Its strings, and those of its keys that could be sentences. */
function stringsOf(file: ParsedFile | null): string {
  const texts = (file?.definitions ?? []).flatMap(({ keys, value }) => [
    ...keys.slice(-1).filter((key) => /\s/.test(key)),
    ...(typeof value === "object" ? [value.text] : []),
  ]);
  return restoreTags(texts.join("\n\n"));
}

/** What a `.prompt.yml` says about the call, besides its messages. */
function requestOf({ source }: ParsedFile): string {
  return source
    .split(/^(?=[^\s#-])/m)
    .filter((block) => !/^(name|description|messages|testData|evaluators):|^[\s#-]/.test(block))
    .map((block) => block.trim())
    .join("\n");
}

/** Why a template no longer compiles. */
function readTemplate(change: PlacedChange): string | undefined {
  const { path, subjectOf = [], decoded } = change;
  const [old, now] = [textOf(change.before), textOf(change.after)];
  if (old === null || now === null) return undefined;
  const named = subjectOf.find(({ template }) => template)?.template ?? engineShown(path, old);
  const read = (text: string, side: 0 | 1): Template => {
    const { prompt, engine, problem } = readPrompt(path, text, named);
    if (engine === undefined) return { text: "" };
    const texts = stringsIn(typeof prompt === "string" ? (decoded?.[side] ?? prompt) : prompt);
    const fault = problem
      ? `cannot be read as a prompt (${problem.message})`
      : texts.map((each) => compileFault(engine, each)).find(Boolean);
    return { engine, text: texts.join("\n"), fault: fault && `${path} ${fault}` };
  };
  const [before, after] = [read(old, 0), read(now, 1)];
  const { engine } = after;
  if (engine !== undefined) {
    change.template = { engine, before: before.text, after: after.text };
    // A sentence may be put together by tags.
    const [from, to] = [before, after].map(({ text }) => attempt(() => render(engine, text, {})));
    if (to !== undefined && from !== undefined) change.decoded ??= [from, to];
  }
  return change.before !== null && before.fault ? undefined : after.fault;
}

interface Template {
  engine?: Engine;
  text: string;
  fault?: string | undefined;
}

/** The engine that a text is plainly written for, where its target names none. */
function engineShown(path: string, text: string): Engine | undefined {
  if (/\.mustache$/i.test(path)) return "mustache";
  const isString = isPart(path) || formatOf(path)?.isCode === false;
  const isJinja = isString ? /\{%-?\s*end(if|for)\b/.test(text) : /\.(j2|jinja2?)$/i.test(path);
  return isJinja ? "jinja" : undefined;
}
