// Turns a subject and a case into the messages that a chat model is sent.
import * as z from "zod";
import type { Target } from "../../domain/harness.js";
import type { Case } from "../../domain/suite.js";
import { describeProblem, HarnessError, type Problem } from "../../errors.js";
import { isRecord } from "../../platform/digest.js";
import { withLf } from "../../platform/formats/decode.js";
import { text } from "../../platform/formats/fields.js";
import type { Source } from "../../platform/formats/source.js";
import { parseWith } from "../../platform/formats/validate.js";
import { parseSourceText } from "../../platform/formats/yaml.js";
import { stringsIn } from "../../platform/json.js";
import { plural, shorten, someOf, unique } from "../../platform/words.js";
import { compileTemplate, fillIn, type Given, valuesIn } from "./fill.js";

/** Other keys, and content that is a list of parts, go to the provider as they are written. */
const messageSchema = z
  .looseObject({
    role: z.enum(["system", "developer", "user", "assistant", "tool"]),
    content: z.union([text, z.array(z.record(z.string(), z.unknown()))]).nullish(),
  })
  .refine((message) => (message.content ?? message.tool_calls) !== undefined, {
    path: ["content"],
    error: "is missing. Add it",
  });

const listSchema = z.array(messageSchema).min(1);

export type Message = z.output<typeof messageSchema>;

/** A subject as a chat model gets it: a list of messages, or any other text. */
export type Prompt = readonly Message[] | string;

const STRUCTURED_FILE = /\.(json|ya?ml)$/i;

/** The messages in a JSON or YAML file. Undefined when it holds anything else. */
export function parseMessages(path: string, written: string): Message[] | undefined {
  return readMessages(path, written).messages;
}

/** Like `parseMessages`, and says what is wrong with a file that was meant to be such a list. */
export function readMessages(
  path: string,
  written: string,
): { messages?: Message[]; problem?: Problem | undefined } {
  if (!STRUCTURED_FILE.test(path)) return {};
  try {
    return { messages: parseWith(listSchema, parseTemplate(path, written)) };
  } catch (error) {
    if (!(error instanceof HarnessError)) throw error;
    return { problem: /\brole"?\s*:/.test(written) ? error.problems[0] : undefined };
  }
}

/** The conversation up to the first answer. */
export function composeMessages(prompt: Prompt, given: Given & Pick<Case, "history">): Message[] {
  const { input, vars, history = [] } = given;
  const question: Message = { role: "user", content: input };
  if (typeof prompt === "string") {
    // With no variables the text is no template, and the input is sent once, as the question.
    const content = vars === undefined ? prompt : fillIn(prompt, given);
    // A subject whose variables hold all that the case gives is itself the question.
    const isQuestion =
      vars !== undefined && (input === "" || valuesIn(prompt, { input: "", vars }).includes(input));
    if (isQuestion) return [...history, { role: "user", content }];
    return [
      ...(content === "" ? [] : [{ role: "system", content } as const]),
      ...history,
      question,
    ];
  }
  const filled = mapStrings(prompt, (each) => fillIn(each, given)) as Message[];
  const asked = prompt.findLastIndex(({ role }) => role === "user");
  if (input !== "" && !placesInput(prompt, given)) return [...filled, ...history, question];
  return filled.toSpliced(asked === -1 ? filled.length : asked, 0, ...history);
}

function placesInput(prompt: readonly Message[], given: Given): boolean {
  return stringsIn(prompt.filter(({ role }) => role === "user")).some((each) =>
    valuesIn(each, given).includes(given.input),
  );
}

function mapStrings(value: unknown, change: (each: string) => string): unknown {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapStrings(item, change)]),
  );
}

/**
 * The file is parsed before it is filled, so that no value can add a message. YAML would read an
 * unquoted `{{name}}` as a map, so two Unicode noncharacters stand for the braces meanwhile.
 */
function parseTemplate(path: string, written: string): Source {
  const hidden = withLf(written).replace(/\{\{([^{}\n]*)\}\}/g, "\uFDD0$1\uFDD1");
  const source = parseSourceText(path, hidden);
  const restore = (each: string): string =>
    each.replaceAll("\uFDD0", "{{").replaceAll("\uFDD1", "}}");
  return { ...source, value: mapStrings(source.value, restore) };
}

// Names the ways in which a subject would go out otherwise than its author means.

/** What a template language would replace. `${{ … }}` is GitHub's, and `{{ a: 1 }}` is code. */
const TAG = /(?<!\$(?=\{\{ ))\{\{-?\s*[#/]?[\p{L}_][^{}:\n]*\}\}|\{%[^%\n]*%\}/gu;

export function promptWarnings(
  { traits, suites }: Target,
  subject: string,
  text: string,
): string[] {
  if (!traits.chat && traits.reads !== "file") return [];
  const { messages, problem } = traits.chat ? readMessages(subject, text) : {};
  const cases = suites.flatMap((suite) => suite.cases);
  // Braces in a skill, or in a file that no model reads, are examples until a case has `vars`.
  const isTemplate =
    (traits.chat && !/(^|\/)SKILL\.md$/i.test(subject)) ||
    cases.some(({ vars }) => vars !== undefined);
  const isFilled = ({ vars }: Case): boolean =>
    !traits.chat || messages !== undefined || vars !== undefined;
  const warnings = isTemplate
    ? unfilled(subject, stringsIn(messages ?? text), cases, isFilled)
    : [];
  if (problem !== undefined)
    warnings.push(
      `${subject} is not a valid list of messages, so it goes out as one text. ${describeProblem(problem)}`,
    );
  return warnings;
}

/** It names no case, since the proposer reads this and a suite may be a holdout. */
function unfilled(
  subject: string,
  templates: readonly string[],
  cases: readonly Case[],
  isFilled: (testCase: Case) => boolean,
): string[] {
  const tags = unique(templates.flatMap((template) => template.match(TAG) ?? []));
  const fills = tags.map((tag) => ({ tag, fill: compileTemplate(tag) }));
  const left = new Set<string>();
  let count = 0;
  for (const testCase of cases) {
    const missed = fills.filter(({ tag, fill }) => !isFilled(testCase) || fill(testCase) === tag);
    if (missed.length > 0) count += 1;
    for (const { tag } of missed) left.add(shorten(tag, 40));
  }
  if (count === 0) return [];
  return [
    `${subject} goes out with ${someOf([...left])} unfilled in ${plural(count, "case")}. A case's \`vars\` fill {{name}} and {{name.part}}, and no other tag.`,
  ];
}
