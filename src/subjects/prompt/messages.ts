// Turns a subject and a case into the messages that a chat model is sent.
import * as z from "zod";
import type { Harness, Target } from "../../domain/harness.js";
import type { Engine } from "../../domain/settings.js";
import { isPart } from "../../domain/subject.js";
import type { Case, Suite } from "../../domain/suite.js";
import { describeProblem, HarnessError, type Problem } from "../../errors.js";
import { unique } from "../../platform/collections.js";
import { asText, withLf } from "../../platform/formats/decode.js";
import { text } from "../../platform/formats/fields.js";
import { parseFrontMatter } from "../../platform/formats/front-matter.js";
import { parseWith, type Source, within } from "../../platform/formats/source.js";
import { parseSourceText } from "../../platform/formats/yaml.js";
import type { Version } from "../../platform/git/change.js";
import { isRecord, memberOf, stringsIn } from "../../platform/json.js";
import { plural, quote, shorten, someOf } from "../../platform/words.js";
import { compileFault, render } from "./engines.js";
import { compileTemplate, fillIn, type Given, templateVariables, valuesIn } from "./tags.js";

/** Other keys, and content that is a list of parts, go to the provider as they are written. */
const messageSchema = z
  .looseObject({
    role: z.preprocess(
      (role) => (typeof role === "string" ? role.toLowerCase() : role),
      z.enum(["system", "developer", "user", "assistant", "tool"]),
    ),
    content: z.union([text, z.array(z.record(z.string(), z.unknown()))]).nullish(),
  })
  .refine((message) => (message.content ?? message.tool_calls) !== undefined, {
    path: ["content"],
    error: "is missing. Add it",
  });

export type Message = z.output<typeof messageSchema>;

/** A subject as a chat model gets it: a list of messages, or any other text. */
export type Prompt = readonly Message[] | string;

/** A subject, read as its tools read it. */
interface ReadPrompt {
  prompt: Prompt;
  /** Undefined where only `{{name}}` is filled. */
  engine?: Engine | undefined;
  /** The default values of a `.prompty` file, whose text is cut into messages once it is rendered. */
  sample?: Record<string, unknown> | undefined;
  /** What is wrong with a file that was meant to be a list of messages. */
  problem?: Problem | undefined;
}

/** `named` is the engine that its target names. */
export function readPrompt(path: string, written: string, named?: Engine): ReadPrompt {
  if (isPrompty(path)) return readPrompty(path, written);
  if (!/\.(json|ya?ml)$/i.test(path) || isPart(path)) return { prompt: written, engine: named };
  const engine = named ?? (isPromptYaml(path) ? "github" : undefined);
  try {
    const source = within(parseTemplate(path, written), isPromptYaml(path) ? ["messages"] : []);
    return { prompt: parseWith(z.array(messageSchema).min(1), source), engine };
  } catch (error) {
    if (!(error instanceof HarnessError)) throw error;
    const problem = /\brole"?\s*:/.test(written) ? error.problems[0] : undefined;
    return { prompt: written, engine, problem };
  }
}

/** GitHub's format. */
export function isPromptYaml(path: string): boolean {
  return /\.prompt\.ya?ml$/i.test(path);
}

/** Microsoft's format. */
export function isPrompty(path: string): boolean {
  return /\.prompty$/i.test(path);
}

function readPrompty(file: string, written: string): ReadPrompt {
  const { state, fields, body } = parseFrontMatter(withLf(written).replace(/^\s+(?=---)/, ""));
  const { template = "", inputs } = fields;
  // Later versions of the format list their inputs by name, each with its default.
  const declared = Array.isArray(inputs)
    ? inputs.map((input) => [memberOf(input, "name"), input])
    : Object.entries(isRecord(inputs) ? inputs : {});
  const defaults = declared.map(([name, input]) => {
    return [name, isRecord(input) ? (input.sample ?? input.default) : input];
  });
  const sample = { ...Object.fromEntries(defaults), ...(isRecord(fields.sample) && fields.sample) };
  const engine = JSON.stringify(template).includes("mustache") ? "mustache" : "jinja";
  if (state !== "unreadable") return { prompt: body, engine, sample };
  const problem = { file, message: "its front matter is not readable YAML" };
  return { prompt: written, engine, sample, problem };
}

const ROLE_LINE = /^[ \t]*#?[ \t]*(system|developer|user|assistant)[ \t]*:[ \t]*$/im;

/** Cuts a rendered body at its `system:` and `user:` lines. What precedes the first is the system's. */
function splitRoles(rendered: string): Message[] {
  const pieces = ["system", ...rendered.split(ROLE_LINE)];
  return pieces.flatMap((role, at) => {
    const content = pieces[at + 1]?.trim();
    return at % 2 === 0 && content ? { role: role.toLowerCase() as Message["role"], content } : [];
  });
}

/** The messages in a JSON or YAML file. Undefined when it holds anything else. */
export function parseMessages(path: string, written: string): readonly Message[] | undefined {
  const { prompt } = readPrompt(path, written);
  return typeof prompt === "string" ? undefined : prompt;
}

/** The conversation up to the first answer. Throws a `TemplateError` if the engine fails. */
export function composeMessages(
  prompt: Prompt,
  given: Given & Pick<Case, "history">,
  { engine, sample }: Omit<ReadPrompt, "prompt"> = {},
): Message[] {
  const { input, vars, history = [] } = given;
  const question: Message = { role: "user", content: input };
  const fill = (text: string): string =>
    engine ? render(engine, text, { ...sample, ...valuesOf(given) }) : fillIn(text, given);
  const placesInput = (text: string, from: Given): boolean => {
    if (engine === undefined) return valuesIn(text, from).includes(input);
    const used = templateVariables(engine, text).map((name) => memberOf(valuesOf(from), name));
    return stringsIn(used).includes(input);
  };
  if (typeof prompt === "string" && sample === undefined) {
    // With no variables the text is no template, and the input is sent once, as the question.
    const content = vars === undefined && engine === undefined ? prompt : fill(prompt);
    // A subject whose variables hold all that the case gives is itself the question.
    const isQuestion =
      vars !== undefined && (input === "" || placesInput(prompt, { input: "", vars }));
    if (isQuestion) return [...history, { role: "user", content }];
    const system: Message[] = content === "" ? [] : [{ role: "system", content }];
    return [...system, ...history, question];
  }
  const [written, filled]: [readonly Message[], Message[]] =
    typeof prompt === "string"
      ? [splitRoles(prompt), splitRoles(fill(prompt))]
      : [prompt, mapStrings(prompt, fill) as Message[]];
  const asks = stringsIn(written.filter(({ role }) => role === "user"));
  const isAsked = asks.some((each) => placesInput(each, given));
  if (input !== "" && !isAsked) return [...filled, ...history, question];
  const asked = filled.findLastIndex(({ role }) => role === "user");
  return filled.toSpliced(asked === -1 ? filled.length : asked, 0, ...history);
}

export function valuesOf({ input, vars }: Given): Record<string, unknown> {
  return { input, ...vars };
}

function mapStrings(value: unknown, change: (each: string) => string): unknown {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, mapStrings(item, change)]);
  return Object.fromEntries(entries);
}

/** The file is parsed before it is filled, so that no value can add a message. */
export function parseTemplate(path: string, written: string): Source {
  const source = parseSourceText(path, hideTags(withLf(written)));
  return { ...source, value: mapStrings(source.value, restoreTags) };
}

/** YAML would read an unquoted `{{name}}` as a map, so two Unicode noncharacters stand for the braces. */
export function hideTags(text: string): string {
  return text.replace(/\{\{([^{}\n]*)\}\}/g, "\uFDD0$1\uFDD1");
}

export function restoreTags(text: string): string {
  return text.replaceAll("\uFDD0", "{{").replaceAll("\uFDD1", "}}");
}

/** What a template language would replace. `${{ … }}` is GitHub's, and `{{ a: 1 }}` is code. */
const TAG = /(?<!\$(?=\{\{ ))\{\{-?\s*[#/]?[\p{L}_][^{}:\n]*\}\}|\{%[^%\n]*%\}/gu;

/** Names the ways in which a subject would go out otherwise than its author means. */
export function promptWarnings(target: Target, subject: string, text: string): string[] {
  const { traits, suites, template } = target;
  if (!traits.chat && traits.reads !== "file") return [];
  const { prompt, engine, problem } = readPrompt(subject, text, template);
  const messages = traits.chat && typeof prompt !== "string" ? prompt : undefined;
  const cases = suites.flatMap((suite) => suite.cases);
  // Braces in a skill, or in a file that no model reads, are examples until a case has `vars`.
  const isTemplate =
    (traits.chat && !/(^|\/)SKILL\.md$/i.test(subject)) ||
    cases.some(({ vars }) => vars !== undefined);
  const texts = stringsIn(engine ? prompt : (messages ?? text));
  const faults = engine ? texts.flatMap((each) => compileFault(engine, each) ?? []) : [];
  const warnings = faults.map((fault) => `${subject} ${fault}.`);
  // A chat model is sent a plain text as it is written, unless the case has `vars`.
  const unfilled =
    isTemplate && !engine && describeUnfilled(texts, cases, traits.chat && !messages);
  if (unfilled) warnings.push(`${subject} goes out with ${unfilled}. ${HOW_TO_FILL}`);
  if (traits.chat && problem !== undefined) {
    const why = describeProblem(problem);
    warnings.push(`${subject} is not a valid list of messages, so it goes out as one text. ${why}`);
  }
  return warnings;
}

const HOW_TO_FILL =
  "A case's `vars` fill {{name}} and {{name.part}}, and no other tag, unless the target has `template: jinja` or `mustache`.";

/** It names no case, since the proposer reads this and a suite may be a holdout. */
function describeUnfilled(texts: string[], cases: Case[], needsVars?: boolean): string | undefined {
  const tags = unique(texts.flatMap((template) => template.match(TAG) ?? []));
  const fills = tags.map((tag) => ({ tag, fill: compileTemplate(tag) }));
  const left = new Set<string>();
  let count = 0;
  for (const each of cases) {
    const missed = fills.filter(({ tag, fill }) => (needsVars && !each.vars) || fill(each) === tag);
    if (missed.length > 0) count += 1;
    for (const { tag } of missed) left.add(shorten(tag, 40));
  }
  return count === 0 ? undefined : `${someOf([...left])} unfilled in ${plural(count, "case")}`;
}

export interface Media {
  name: string;
  /** Its MIME type. */
  type: string;
  bytes: Buffer;
}

/** A file of a case: text that is ready to stand in a message, or a PDF or an image. */
export type CaseFile = string | Media;

export const PDF = "application/pdf";

/** The formats that both APIs take, by their first bytes in hexadecimal. */
const SIGNATURES: Record<string, RegExp> = {
  [PDF]: /^255044462d/,
  "image/png": /^89504e470d0a1a0a/,
  "image/jpeg": /^ffd8ff/,
  "image/gif": /^474946383[79]61/,
  "image/webp": /^52494646.{8}57454250/,
};

/** Undefined for a file that no chat model takes. */
export function readCaseFile(name: string, bytes: Buffer): CaseFile | undefined {
  const start = bytes.toString("hex", 0, 12);
  const type = Object.keys(SIGNATURES).find((each) => SIGNATURES[each]?.test(start));
  if (type !== undefined) return { name, type, bytes };
  const text = asText(bytes);
  return text === null ? undefined : attachment(name, text);
}

export function unsendable(name: string): string {
  return `cannot be sent ${quote(name)}: a chat model takes UTF-8 text, PDF, PNG, JPEG, GIF and WebP`;
}

/** The repository path of each file that a suite's cases hand to the runner, by its name there. */
export function givenFiles({ cases, resources }: Suite): [name: string, path: string][] {
  const names = unique(cases.flatMap(({ files }) => files));
  return names.map((name) => [name, resources.get(name) ?? name]);
}

/** Files that would leave their cases unknown in every evaluation. */
export function unsendableFiles(harness: Harness, frozen: ReadonlyMap<string, Version>): Problem[] {
  const suites = unique(harness.targets.flatMap((each) => (each.traits.chat ? each.suites : [])));
  return suites.flatMap((suite) =>
    givenFiles(suite).flatMap(([name, path]) => {
      const bytes = frozen.get(path)?.bytes;
      if (bytes === undefined || readCaseFile(name, bytes) !== undefined) return [];
      const message = `its runner ${unsendable(name)}. Convert the file, or use an agent or a command.`;
      return [{ file: suite.file, message }];
    }),
  );
}

export function attachment(name: string, text: string): string {
  return `<file name=${JSON.stringify(name)}>\n${text}\n</file>`;
}
