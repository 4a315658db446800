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
  const [old, now] = [parseFrontMatter(before), parseFrontMatter(after)];
  const found = [
    ...frontMatterChanges(old, now),
    ...variableChanges(variablesOf(path, before), variablesOf(path, after)),
    ...contractChanges(before, after),
  ];
  return found.map((evidence) => ({ ...evidence, path }));
}

function frontMatterChanges(before: FrontMatter, after: FrontMatter): GateEvidence[] {
  const found: GateEvidence[] = [];
  if (after.state === "unreadable" && before.state !== "unreadable") {
    found.push({ text: "its front matter is not readable YAML", line: 1, side: "after" });
  }
  for (const key of unique([...Object.keys(before.fields), ...Object.keys(after.fields)])) {
    const [from, to] = [fieldText(before, key), fieldText(after, key)];
    if (PURE_METADATA.test(key) || from === to) continue;
    const what =
      from === undefined
        ? `is added as ${shorten(to ?? "", 60)}`
        : to === undefined
          ? "is removed"
          : `changes from ${shorten(from, 60)} to ${shorten(to, 60)}`;
    found.push({
      text: `front matter ${quote(key)} ${what}`,
      ...placeOfKey(to === undefined ? before : after, key, to === undefined ? "before" : "after"),
    });
  }
  return found;
}

export function placeOfKey(
  { raw }: FrontMatter,
  key: string,
  side: "before" | "after",
): Pick<GateEvidence, "line" | "side"> {
  return { line: raw.split("\n").findIndex((line) => line.startsWith(`${key}:`)) + 2, side };
}

export function argumentChanges(path: string, before: string, after: string): GateEvidence[] {
  const found = variableChanges(argumentsOf(path, before), argumentsOf(path, after));
  return found.map((evidence) => ({ ...evidence, path }));
}

/** The variables that an engine reads. One in a comment, or in a raw block, is no longer used. */
export function templateChanges({ path, template }: PlacedChange): GateEvidence[] {
  if (template === undefined) return [];
  const [old, now] = [template.before, template.after].map(
    (text) => new Map(templateVariables(template.engine, text).map((name) => [`{{${name}}}`, 1])),
  ) as [Map<string, number>, Map<string, number>];
  return variableChanges(old, now).map(({ text }) => ({ text, path }));
}

function variableChanges(old: Map<string, number>, now: Map<string, number>): GateEvidence[] {
  const onlyIn = (
    these: Map<string, number>,
    others: Map<string, number>,
    side: "before" | "after",
  ): GateEvidence[] =>
    [...these]
      .filter(([name]) => !others.has(name))
      .slice(0, 20)
      .map(([name, line]) => ({
        text: `the template variable ${name} is ${side === "after" ? "added" : "removed"}`,
        line,
        side,
      }));
  return [...onlyIn(old, now, "before"), ...onlyIn(now, old, "after")];
}

function contractChanges(before: string, after: string): GateEvidence[] {
  const [old, now] = [contractsOf(before), contractsOf(after)];
  return unique([...old.keys(), ...now.keys()]).flatMap((title): GateEvidence[] => {
    const [from, to] = [old.get(title), now.get(title)];
    if (from?.words.join(" ") === to?.words.join(" ")) return [];
    const what = from === undefined ? "is added" : to === undefined ? "is removed" : "changes";
    return [
      {
        text: `the contract section ${quote(title)} ${what}`,
        line: (to ?? from)?.line ?? 1,
        side: to ? "after" : "before",
      },
    ];
  });
}
