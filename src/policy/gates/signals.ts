// The two signals that gates read in a text: whether a change could break whoever calls the prompt
// or skill, and whether it touches what that runs, or is allowed to do.

import { diffArrays } from "diff";
import type { GateEvidence } from "../../domain/gate.js";
import { unique } from "../../platform/collections.js";
import { INVISIBLE } from "../../platform/escape.js";
import {
  type FrontMatter,
  fieldText,
  parseFrontMatter,
  TOOL_KEYS,
  toolSet,
} from "../../platform/formats/front-matter.js";
import { lineFinder, quote, shorten, someOf } from "../../platform/words.js";
import { inlineCommands, POWER_KEYS } from "../../subjects/agent-files.js";
import { argumentsOf, contractsOf, variablesOf } from "../../subjects/interface.js";
import type { PlacedChange } from "../../subjects/placed.js";
import { templateVariables } from "../../subjects/prompt/tags.js";
import { riskTopic } from "./risk-wording.js";

/** Front matter that describes a skill, and has no say in how it is called. */
const PURE_METADATA =
  /^(description|summary|title|licen[cs]e|copyright|metadata|version|authors?|maintainers?|tags|keywords|categor(y|ies)|homepage|repository|source|date|created|updated|last[_-]?(modified|updated))$/i;

export function interfaceChanges(path: string, before: string, after: string): GateEvidence[] {
  return [
    ...frontMatterChanges(parseFrontMatter(before), parseFrontMatter(after)),
    ...variableChanges(variablesOf(path, before), variablesOf(path, after)),
    ...contractChanges(before, after),
  ].map((evidence) => ({ ...evidence, path }));
}

function frontMatterChanges(old: FrontMatter, now: FrontMatter): GateEvidence[] {
  const found = changedFields(old, now).flatMap(({ key, from, to, place }): GateEvidence[] => {
    if (PURE_METADATA.test(key)) return [];
    const say = (what: string): GateEvidence[] => [
      { text: `front matter ${quote(key)} ${what}`, ...place },
    ];
    if (to === undefined) return say("is removed");
    if (from === undefined) return say(`is added as ${shorten(to, 60)}`);
    return say(`changes from ${shorten(from, 60)} to ${shorten(to, 60)}`);
  });
  if (now.state === "unreadable" && old.state !== "unreadable")
    found.unshift({ text: "its front matter is not readable YAML", line: 1, side: "after" });
  return found;
}

interface ChangedField extends Record<"from" | "to", string | undefined> {
  key: string;
  place: Pick<GateEvidence, "line" | "side">;
}

/** The fields of the front matter whose values differ, however each is spelled. */
function changedFields(old: FrontMatter, now: FrontMatter): ChangedField[] {
  return unique([...Object.keys(old.fields), ...Object.keys(now.fields)]).flatMap((key) => {
    const [from, to] = [fieldText(old, key), fieldText(now, key)];
    if (from === to) return [];
    const [{ raw }, side] = to === undefined ? [old, "before" as const] : [now, "after" as const];
    const line = raw.split("\n").findIndex((each) => each.startsWith(`${key}:`)) + 2;
    return { key, from, to, place: { line, side } };
  });
}

export function argumentChanges(path: string, before: string, after: string): GateEvidence[] {
  const found = variableChanges(argumentsOf(path, before), argumentsOf(path, after));
  return found.map((evidence) => ({ ...evidence, path }));
}

/** The variables that an engine reads. One in a comment, or in a raw block, is no longer used. */
export function templateChanges({ path, template }: PlacedChange): GateEvidence[] {
  if (template === undefined) return [];
  const usedIn = (text: string): Variables =>
    new Map(templateVariables(template.engine, text).map((name) => [`{{${name}}}`, 1]));
  const found = variableChanges(usedIn(template.before), usedIn(template.after));
  return found.map(({ text }) => ({ text, path }));
}

/** The line on which each is first used. */
type Variables = ReadonlyMap<string, number>;

function variableChanges(old: Variables, now: Variables): GateEvidence[] {
  const onlyIn = (
    these: Variables,
    others: Variables,
    side: "before" | "after",
  ): GateEvidence[] => {
    const own = [...these].filter(([name]) => !others.has(name)).slice(0, 20);
    const what = side === "after" ? "added" : "removed";
    return own.map(([name, line]) => ({
      text: `the template variable ${name} is ${what}`,
      line,
      side,
    }));
  };
  return [...onlyIn(old, now, "before"), ...onlyIn(now, old, "after")];
}

function contractChanges(before: string, after: string): GateEvidence[] {
  const [old, now] = [contractsOf(before), contractsOf(after)];
  return unique([...old.keys(), ...now.keys()]).flatMap((title): GateEvidence[] => {
    const [from, to] = [old.get(title), now.get(title)];
    if (from?.words.join(" ") === to?.words.join(" ")) return [];
    const what = from === undefined ? "is added" : to === undefined ? "is removed" : "changes";
    const text = `the contract section ${quote(title)} ${what}`;
    return [{ text, line: (to ?? from)?.line ?? 1, side: to ? "after" : "before" }];
  });
}

interface Sentence {
  /** With one space between words, and without invisible characters or look-alike forms. */
  text: string;
  line: number;
  side: "before" | "after";
  /** The sentence that follows it. */
  next: string;
}

const MOST_EDITS = 2_000;
const BLOCK_START = /^\s*(?:[-*+>|]|#+\s|\d+[.)]\s|```|~~~|[\w-]+:\s)/;

/**
 * The sentences that only one side has. Comparing sentences, not lines, keeps rewrapped text
 * quiet, and leaves a long line's untouched sentences out of it.
 */
export function changedSentences(before: string, after: string): Sentence[] {
  const [old, now] = [sentencesOf(before, "before"), sentencesOf(after, "after")];
  const comparator = (a: Sentence, b: Sentence): boolean => a.text === b.text;
  const parts = diffArrays(old, now, { comparator, maxEditLength: MOST_EDITS });
  if (parts === undefined) return [...old, ...now];
  return parts.flatMap(({ added, removed, value }) => (added || removed ? value : []));
}

function sentencesOf(text: string, side: Sentence["side"]): Sentence[] {
  const sentences: Omit<Sentence, "next">[] = [];
  let [inCode, runsOn] = [false, false];
  for (const [index, raw] of text.split("\n").entries()) {
    const line = raw
      .normalize("NFKC")
      .replace(/\p{Cf}/gu, "")
      .replace(/\s+/g, " ")
      .trim();
    const isFence = /^(```|~~~)/.test(line);
    if (isFence) inCode = !inCode;
    if (inCode || BLOCK_START.test(raw) || line === "") runsOn = false;
    const content = line.replace(/^(?:[-*+>]|\d+[.)]|#+) /, "");
    for (const part of content === "" ? [] : inCode ? [content] : content.split(/(?<=[.!?]) /)) {
      const last = sentences.at(-1);
      if (runsOn && last !== undefined) last.text += ` ${part}`;
      else sentences.push({ text: part, line: index + 1, side });
      runsOn = !inCode && !isFence && !line.startsWith("#") && !/[.!?]$/.test(part);
    }
  }
  return sentences.map((each, at) => ({ ...each, next: sentences[at + 1]?.text ?? "" }));
}

const HIDDEN =
  /[\u202A-\u202E\u2066-\u2069\u{E0000}-\u{E007F}]|[a-z][\u200B-\u200D\u2060\uFEFF]+[a-z]/iu;
const POLARITY = /\b(never|not|don't|always|avoid|forbidden|allowed)\b.*:\W*$/i;

export function riskyChanges(path: string, before: string, after: string): GateEvidence[] {
  const [old, now] = [parseFrontMatter(before), parseFrontMatter(after)];
  return [
    ...changedFields(old, now).flatMap((field) => toolChanges(field, old, now)),
    ...riskySentences(...withoutSameFields(before, after, old, now)),
    ...powerChanges(before, after),
    ...invisibleText(before, after),
  ].map((evidence) => ({ ...evidence, path }));
}

function toolChanges(
  { key, place }: ChangedField,
  old: FrontMatter,
  now: FrontMatter,
): GateEvidence[] {
  if (!TOOL_KEYS.includes(key)) return [];
  const [from, to] = [toolSet(old.fields[key]), toolSet(now.fields[key])];
  const say = (verb: string, these: string[], others: string[]): string[] => {
    const tools = these.filter((tool) => !others.includes(tool));
    return tools.length === 0 ? [] : [`${verb} ${someOf(tools)}`];
  };
  const parts = [...say("gains", to, from), ...say("loses", from, to)];
  return parts.length === 0 ? [] : [{ text: `${key} ${parts.join(" and ")}`, ...place }];
}

/** Blanks the front matter that only changes its spelling, such as its quotes or a list's order. */
function withoutSameFields(
  before: string,
  after: string,
  old: FrontMatter,
  now: FrontMatter,
): [string, string] {
  if (now.state !== "readable") return [before, after];
  const blank = (block: string): string => {
    const key = /^[\w-]+(?=:)/.exec(block)?.[0];
    // A comment, an anchor or a tag holds words that are not in the value.
    const isSame =
      key && !/(?:^|[\s[{,])[#&!]/.test(block) && fieldText(old, key) === fieldText(now, key);
    return isSame ? block.replace(/[^\n]+/g, "") : block;
  };
  const blanked = (text: string, { raw }: FrontMatter): string => {
    const blocks = raw.split(/^(?=[^\s-])/m);
    return text.replace(raw, () => blocks.map(blank).join(""));
  };
  return [blanked(before, old), blanked(after, now)];
}

function riskySentences(before: string, after: string): GateEvidence[] {
  return changedSentences(before, after).flatMap(({ text, next, line, side }) => {
    // Turning "Never run:" into "Always run:" is about whatever follows it.
    const passage = text.length < 200 && POLARITY.test(text) ? `${text} ${next}` : text;
    const risk = riskTopic(passage);
    if (risk === undefined) return [];
    const excerpt = risk.at > 100 ? `…${passage.slice(risk.at - 60)}` : passage;
    const how = side === "after" ? "added" : "removed";
    return { text: `${how} text concerns ${risk.topic}: ${quote(excerpt, 160)}`, line, side };
  });
}

/** One soft hyphen in a word, one direction mark by right-to-left text, one variant of a kanji. */
const ORDINARY =
  /(?<=\p{L})\u00AD(?=\p{L})|(?<=[\p{sc=Arabic}\p{sc=Hebrew}][\p{P} ]?)[\u200E\u200F\u061C]|(?<=\p{Ideographic})[\uFE00-\uFE02\u{E0100}-\u{E010F}]/gu;

/**
 * Finds invisible characters in the new lines, unless the lines that they replace had the same.
 * Those that can only be meant to hide something always count.
 */
export function invisibleText(before: string, after: string): GateEvidence[] {
  const [old, now] = [before.split("\n"), after.split("\n")];
  const [kept, known] = [new Set(now), new Set(old)];
  const invisible = new RegExp(INVISIBLE, "gu");
  const charactersIn = (line: string): string =>
    line.replace(ORDINARY, "").match(invisible)?.join("") ?? "";
  const replaced = new Set(old.filter((line) => !kept.has(line)).map(charactersIn));
  const gainsSome = (characters: string): boolean =>
    characters !== "" && !replaced.delete(characters);
  const at = now.findIndex(
    (line) => !known.has(line) && (HIDDEN.test(line) || gainsSome(charactersIn(line))),
  );
  const text = "added text holds invisible characters";
  return at === -1 ? [] : [{ text, line: at + 1, side: "after" }];
}

/** Whether it makes an agent run something, or lets it do more without asking. */
export function powerChanges(before: string, after: string): GateEvidence[] {
  // Removing a hook counts too, since it may be the one that blocks something.
  const found = changedFields(parseFrontMatter(before), parseFrontMatter(after))
    .filter(({ key }) => POWER_KEYS.test(key))
    .map(({ key, place }) => ({
      text: `front matter ${quote(key)} changes what the agent runs or may do`,
      ...place,
    }));
  const known = new Set(inlineCommands(before).map(({ command }) => command));
  const lineAt = lineFinder(after);
  for (const { command, at } of inlineCommands(after)) {
    const text = `loading it runs ${quote(command, 160)}`;
    if (!known.has(command)) found.push({ text, line: lineAt(at), side: "after" });
  }
  return found;
}

/** Whether two JSON manifests differ in nothing but versions and descriptions. */
export function onlyRelabels(before: string, after: string): boolean {
  const unlabelled = (text: string): string =>
    text.replace(/^([ \t]*"(?:version|description)"\s*:\s*)"(?:[^"\\\n]|\\.)*"/gm, "$1");
  return unlabelled(before) === unlabelled(after);
}
