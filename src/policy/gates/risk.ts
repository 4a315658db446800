// Whether a change touches what a prompt or skill runs, or is allowed to do.
import { diffArrays } from "diff";
import type { GateEvidence } from "../../domain/gate.js";
import { INVISIBLE } from "../../platform/escape.js";
import {
  type FrontMatter,
  fieldText,
  parseFrontMatter,
  TOOL_KEYS,
  toolSet,
} from "../../platform/formats/front-matter.js";
import { lineFinder, quote, someOf, unique } from "../../platform/words.js";
import { inlineCommands, POWER_KEYS } from "../../subjects/agent-files.js";
import { placeOfKey } from "./interface.js";
import { riskTopic } from "./risk-wording.js";

interface Sentence {
  /** With one space between words, and without invisible characters or look-alike forms. */
  text: string;
  line: number;
}

interface ChangedSentence extends Sentence {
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
export function changedSentences(before: string, after: string): ChangedSentence[] {
  const sides = { before: sentencesOf(before), after: sentencesOf(after) };
  const take = (side: "before" | "after", start: number, count: number): ChangedSentence[] =>
    sides[side].slice(start, start + count).map((sentence, index) => ({
      ...sentence,
      side,
      next: sides[side][start + index + 1]?.text ?? "",
    }));
  const texts = (side: "before" | "after"): string[] => sides[side].map(({ text }) => text);
  const parts = diffArrays(texts("before"), texts("after"), { maxEditLength: MOST_EDITS });
  if (parts === undefined) return [...take("before", 0, Infinity), ...take("after", 0, Infinity)];
  let [old, now] = [0, 0];
  return parts.flatMap(({ added, removed, count }) => {
    const changed = removed ? take("before", old, count) : added ? take("after", now, count) : [];
    if (!added) old += count;
    if (!removed) now += count;
    return changed;
  });
}

function sentencesOf(text: string): Sentence[] {
  const sentences: Sentence[] = [];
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
      else sentences.push({ text: part, line: index + 1 });
      runsOn = !inCode && !isFence && !line.startsWith("#") && !/[.!?]$/.test(part);
    }
  }
  return sentences;
}

const HIDDEN =
  /[\u202A-\u202E\u2066-\u2069\u{E0000}-\u{E007F}]|[a-z][\u200B-\u200D\u2060\uFEFF]+[a-z]/giu;
const POLARITY = /\b(never|not|don't|always|avoid|forbidden|allowed)\b.*:\W*$/i;

export function riskyChanges(path: string, before: string, after: string): GateEvidence[] {
  const [old, now] = [parseFrontMatter(before), parseFrontMatter(after)];
  const found = [
    ...toolChanges(old, now),
    ...hiddenText(before, after),
    ...riskySentences(...withoutSameFields(before, after, old, now)),
    ...powerChanges(before, after),
    ...invisibleText(before, after),
  ];
  // Both searches for invisible text may find the same line.
  return [...new Map(found.map((each) => [JSON.stringify(each), { ...each, path }])).values()];
}

function toolChanges(old: FrontMatter, now: FrontMatter): GateEvidence[] {
  return TOOL_KEYS.flatMap((key) => {
    const [from, to] = [toolSet(old.fields[key]), toolSet(now.fields[key])];
    const gained = to.filter((tool) => !from.includes(tool));
    const lost = from.filter((tool) => !to.includes(tool));
    const parts = [
      gained.length > 0 ? `gains ${someOf(gained)}` : [],
      lost.length > 0 ? `loses ${someOf(lost)}` : [],
    ].flat();
    const place = to.length > 0 ? placeOfKey(now, key, "after") : placeOfKey(old, key, "before");
    return parts.length === 0 ? [] : [{ text: `${key} ${parts.join(" and ")}`, ...place }];
  });
}

function hiddenText(before: string, after: string): GateEvidence[] {
  const known = new Set(before.split("\n"));
  const at = after.split("\n").findIndex((line) => !known.has(line) && line.search(HIDDEN) !== -1);
  return at === -1
    ? []
    : [{ text: "added text holds invisible characters", line: at + 1, side: "after" }];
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
  const blanked = (text: string, { raw }: FrontMatter): string =>
    text.replace(raw, () =>
      raw
        .split(/^(?=[^\s-])/m)
        .map(blank)
        .join(""),
    );
  return [blanked(before, old), blanked(after, now)];
}

function riskySentences(before: string, after: string): GateEvidence[] {
  return changedSentences(before, after).flatMap(({ text, next, line, side }) => {
    // Turning "Never run:" into "Always run:" is about whatever follows it.
    const passage = text.length < 200 && POLARITY.test(text) ? `${text} ${next}` : text;
    const risk = riskTopic(passage);
    if (risk === undefined) return [];
    const excerpt = risk.at > 100 ? `…${passage.slice(risk.at - 60)}` : passage;
    return [
      {
        text: `${side === "after" ? "added" : "removed"} text concerns ${risk.topic}: ${quote(excerpt, 160)}`,
        line,
        side,
      },
    ];
  });
}

/** One soft hyphen in a word, one direction mark by right-to-left text, one variant of a kanji. */
const ORDINARY =
  /(?<=\p{L})\u00AD(?=\p{L})|(?<=[\p{sc=Arabic}\p{sc=Hebrew}][\p{P} ]?)[\u200E\u200F\u061C]|(?<=\p{Ideographic})[\uFE00-\uFE02\u{E0100}-\u{E010F}]/gu;

/** Finds invisible characters in the new lines, unless the lines that they replace had the same. */
export function invisibleText(before: string, after: string): GateEvidence[] {
  const [old, now] = [before.split("\n"), after.split("\n")];
  const [removed, added] = [invisiblesOnlyIn(old, now), invisiblesOnlyIn(now, old)];
  const known = new Set(removed.map(({ characters }) => characters));
  const line = added.find(({ characters }) => !known.delete(characters))?.line;
  return line === undefined
    ? []
    : [{ text: "added text holds invisible characters", line, side: "after" }];
}

function invisiblesOnlyIn(
  lines: readonly string[],
  others: readonly string[],
): { line: number; characters: string }[] {
  const [shared, invisible] = [new Set(others), new RegExp(INVISIBLE, "gu")];
  return lines.flatMap((text, at) => {
    const found = shared.has(text) ? null : text.replace(ORDINARY, "").match(invisible);
    return found === null ? [] : [{ line: at + 1, characters: found.join("") }];
  });
}

/** Whether it makes an agent run something, or lets it do more without asking. */
export function powerChanges(before: string, after: string): GateEvidence[] {
  return [...keyChanges(before, after), ...newCommands(before, after)];
}

/** Removing a hook counts too, since it may be the one that blocks something. */
function keyChanges(before: string, after: string): GateEvidence[] {
  const [old, now] = [parseFrontMatter(before), parseFrontMatter(after)];
  return unique([...Object.keys(old.fields), ...Object.keys(now.fields)])
    .filter((key) => POWER_KEYS.test(key) && fieldText(old, key) !== fieldText(now, key))
    .map((key) => ({
      text: `front matter ${quote(key)} changes what the agent runs or may do`,
      ...(key in now.fields ? placeOfKey(now, key, "after") : placeOfKey(old, key, "before")),
    }));
}

function newCommands(before: string, after: string): GateEvidence[] {
  const known = new Set(inlineCommands(before).map(({ command }) => command));
  const lineAt = lineFinder(after);
  return inlineCommands(after)
    .filter(({ command }) => !known.has(command))
    .map(({ command, at }) => ({
      text: `loading it runs ${quote(command, 160)}`,
      line: lineAt(at),
      side: "after",
    }));
}

/** Whether two JSON manifests differ in nothing but versions and descriptions. */
export function onlyRelabels(before: string, after: string): boolean {
  const unlabelled = (text: string): string =>
    text.replace(/^([ \t]*"(?:version|description)"\s*:\s*)"(?:[^"\\\n]|\\.)*"/gm, "$1");
  return unlabelled(before) === unlabelled(after);
}
