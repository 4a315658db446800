// Whether a change could break whoever calls the prompt or skill.
import type { GateEvidence } from "../../domain/gate.js";
import {
  type FrontMatter,
  fieldText,
  parseFrontMatter,
} from "../../platform/formats/front-matter.js";
import { quote, shorten, unique } from "../../platform/words.js";
import { argumentsOf, contractsOf, variablesOf } from "../../subjects/interface.js";
import type { PlacedChange } from "../../subjects/placed.js";
import { templateVariables } from "../../subjects/prompt/tags.js";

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

export interface ChangedField extends Record<"from" | "to", string | undefined> {
  key: string;
  place: Pick<GateEvidence, "line" | "side">;
}

/** The fields of the front matter whose values differ, however each is spelled. */
export function changedFields(old: FrontMatter, now: FrontMatter): ChangedField[] {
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
