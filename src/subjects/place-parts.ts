// What a change does to the strings that targets match inside files, and to the code that uses a prompt.
import { posix } from "node:path";
import type { GateEvidence } from "../domain/gate.js";
import type { Harness } from "../domain/harness.js";
import { partsMatched, splitName } from "../domain/subject.js";
import { memoize, unique } from "../platform/collections.js";
import { isRegular, MODES, type Version } from "../platform/git/change.js";
import type { ObjectStore } from "../platform/git/objects.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { quote } from "../platform/words.js";
import { folded, NOT_THE_APPLICATION, SOURCE_CODE } from "./agent-files.js";
import type { Loads } from "./loads.js";
import { matchedParts } from "./matching.js";
import { type Override, overridesFromOutside, overridesOf } from "./parts/overrides.js";
import {
  describeFault,
  describeMissing,
  findPart,
  formatOf,
  isDefined,
  isLikelyPrompt,
  isSystemPrompt,
  lineAt,
  MAY_HOLD_PROMPT,
  nameOf,
  type ParsedFile,
  type Part,
  parseFile,
  partsIn,
} from "./parts/part.js";
import { addDoubts, isExcused, type PlacedChange } from "./placed.js";

/** Sets `parts`, `broken` and `isOnlyParts` on a file that holds such strings, and adds doubts. */
export async function splitIntoParts(
  harness: Harness,
  change: PlacedChange,
  objects: ObjectStore,
): Promise<void> {
  const { path } = change;
  const names = unique(harness.targets.flatMap((target) => partsMatched(target, path)));
  if (names.length === 0) return;
  const [before, after] = await parseSides(change);
  const parts: PlacedChange[] = [];
  for (const name of names) {
    const [old, now] = [before, after].map((file) => file && findPart(file, name));
    if (old !== undefined) change.broken ??= findLoss(name, before, after);
    addDoubts(change, partDoubts(name, before, after));
    if (now === undefined || now.value.text === old?.value.text) continue;
    const targets = harness.targets.filter((target) => partsMatched(target, path).includes(name));
    parts.push({
      path: `${path}#${name}`,
      before: old === undefined ? null : versionOf(old, objects),
      after: versionOf(now, objects),
      zone: "governed",
      isPart: true,
      targets,
      subjectOf: targets,
      seen: false,
    });
  }
  change.parts = parts;
  if (before && after && change.zone === "ignored" && !isExcused(harness, path))
    addDoubts(change, otherPrompts(names, before, after));
  change.isOnlyParts =
    change.before?.mode === change.after?.mode &&
    before !== undefined &&
    after !== undefined &&
    restOf(before, names) === restOf(after, names);
}

function parseSides({ path, before, after }: PlacedChange): Promise<(ParsedFile | undefined)[]> {
  return Promise.all(
    [before, after].map((side) => (isRegular(side) ? parseFile(path, side.bytes) : undefined)),
  );
}

function versionOf({ value }: Part, objects: ObjectStore): Version {
  const bytes = Buffer.from(value.text);
  return { mode: MODES.file, oid: objects.put("blob", bytes), bytes };
}

/** Why a string that the base has can no longer be read. */
function findLoss(name: string, before?: ParsedFile, after?: ParsedFile): string | undefined {
  const advice = "To move or drop it, first change its target's `match` with `frostgate expand`";
  if (after === undefined)
    return `${before?.path} is deleted or is no plain file, and it held ${name}. ${advice}`;
  const fault = describeFault(after, before);
  if (fault !== undefined || findPart(after, name) !== undefined) return fault;
  return isDefined(after, name)
    ? describeMissing(after, name).slice(0, -1)
    : `${after.path} has lost ${name}. ${advice}`;
}

function partDoubts(name: string, before?: ParsedFile, after?: ParsedFile): GateEvidence[] {
  if (after === undefined) return [];
  const [old, now] = [before && findPart(before, name), findPart(after, name)];
  if (now === undefined) {
    const mayHoldIt = old === undefined && (after.fault !== undefined || isDefined(after, name));
    return mayHoldIt ? [{ text: describeMissing(after, name).slice(0, -1) }] : [];
  }
  const earlier = before && old ? overridesOf(before, old) : undefined;
  const found = overridesOf(after, now);
  // What the suites ran is then not all that the name holds, however old that other code is.
  const certain = found.filter(({ isCertain }) => isCertain);
  if (certain.length > 0)
    return certain.map(({ line }) => ({ text: `this also sets ${name}`, line, side: "after" }));
  if (earlier?.some(({ isCertain }) => isCertain))
    return [{ text: `it no longer has other code that set ${name}` }];
  return earlier === undefined ? [] : newOverrides(name, earlier, found);
}

/** Text beside a governed string may go out with it: a second prompt, or in data any sentence or role. */
function otherPrompts(
  names: readonly string[],
  before: ParsedFile,
  after: ParsedFile,
): GateEvidence[] {
  if (!names.some((name) => findPart(after, name))) return [];
  const known = new Map(partsIn(before).map((part) => [nameOf(part), part.value.text]));
  const isData = !formatOf(after.path)?.isCode;
  return partsIn(after).flatMap((part): GateEvidence[] => {
    const [name, { text }] = [nameOf(part), part.value];
    if (names.includes(name) || known.get(name) === text) return [];
    const isSent = isData
      ? /\s|\P{ASCII}/u.test(text) || part.keys.at(-1) === "role"
      : isLikelyPrompt(after, part);
    const doubt = `${quote(name)} may be part of a prompt too, and no target matches it`;
    return isSent ? [{ text: doubt, line: lineAt(after, part.at), side: "after" }] : [];
  });
}

function newOverrides(name: string, before: Override[], after: Override[]): GateEvidence[] {
  const known = before.map(({ code }) => code);
  const isNew = ({ code }: Override): boolean => {
    const at = known.indexOf(code);
    if (at !== -1) known.splice(at, 1);
    return at === -1;
  };
  const lines = unique(after.filter(isNew).map(({ line }) => line));
  const text = `this could change what ${name} holds`;
  return lines.map((line) => ({ text, line, side: "after" }));
}

/** A file without those strings. */
function restOf(file: ParsedFile, names: readonly string[]): string {
  const literals = names.flatMap((name) => findPart(file, name)?.value ?? []);
  return literals
    .map((literal) => literal.wrapper ?? literal)
    .sort((a, b) => b.start - a.start)
    .reduce((rest, { start, end }) => `${rest.slice(0, start)}\0${rest.slice(end)}`, file.source);
}

/** Another file can set an imported name, or be found in place of the module. */
export async function holdOutsideOverrides(
  harness: Harness,
  candidate: Snapshot,
  changes: readonly PlacedChange[],
): Promise<void> {
  const matched = await Promise.all(harness.targets.map((each) => matchedParts(each, candidate)));
  const byName = new Map(matched.flat().map((each) => [each.name, each]));
  for (const { name, file, part } of byName.values()) {
    if (part === undefined) continue;
    const [isCode, module] = [formatOf(file.path)?.isCode, moduleOf(file.path)];
    for (const change of changes) {
      const { path, before, after } = change;
      if (path === file.path || after === null) continue;
      const isStandIn =
        (isCode && moduleOf(path) === module) ||
        [name, file.path].map(folded).includes(folded(path));
      if (isStandIn && before === null)
        addDoubts(change, [{ text: `it could be read in place of ${quote(name)}` }]);
      if (!isCode || !formatOf(path)?.isCode) continue;
      if (!`${after.bytes}`.normalize("NFKC").includes(part.keys[0] ?? "")) continue;
      const [old = [], now = []] = (await parseSides(change)).map(
        (side) => side && overridesFromOutside(side, part, posix.parse(module).name),
      );
      addDoubts(change, newOverrides(name, old, now));
    }
  }
}

/** Code that stops using a governed prompt, or brings its own, leaves the suites testing a dead text. */
export async function holdReplacedPrompts(
  harness: Harness,
  { roots }: Loads,
  changes: readonly PlacedChange[],
): Promise<void> {
  const code = changes.filter(({ path, zone }) => {
    const isOwnCode = SOURCE_CODE.test(path) && !NOT_THE_APPLICATION.test(path);
    return isOwnCode && zone === "ignored" && !isExcused(harness, path);
  });
  // An agent finds its own files by their names, with no code to load them.
  const prompts = [...roots.values()].filter(({ kind, targets }) => !kind && targets.length > 0);
  for (const { path: name } of code.length > 0 ? prompts : []) {
    const most = (side: "before" | "after", some: readonly PlacedChange[]): number =>
      some.reduce((top, change) => Math.max(top, countUses(name, change.path, change[side])), 0);
    // A use may move to another file, or go with the file that held it.
    const left = most("before", code) > 0 ? most("after", code) : Number.POSITIVE_INFINITY;
    for (const change of code.filter((each) => each.after && most("before", [each]) > left))
      addDoubts(change, [{ text: `it no longer uses ${quote(name)}` }]);
  }
  if (!prompts.some(({ path }) => splitName(path).part)) return;
  for (const change of code.filter(({ path, parts }) => !parts && formatOf(path))) {
    if (!MAY_HOLD_PROMPT.test(`${change.after?.bytes}`)) continue;
    const [before, after] = await parseSides(change);
    const added = (after ? partsIn(after) : []).filter(
      (part) =>
        after && isSystemPrompt(after, part) && !(before && isDefined(before, nameOf(part))),
    );
    addDoubts(
      change,
      added.map((part) => ({
        text: `${quote(nameOf(part))} looks like a new prompt, and no target matches it`,
      })),
    );
  }
}

/** How far code uses a prompt: a file takes its name, and a constant an import and one more use. */
function countUses(name: string, path: string, side: Version | null): number {
  if (side === null) return 0;
  const { path: home, part } = splitName(name);
  const words = wordsIn(side);
  if (!part || !formatOf(home)?.isCode) return words.has(posix.basename(home)) ? 1 : 0;
  const uses = Math.min(words.get(part.replace(/\..*/, "")) ?? 0, 2);
  const module = posix.parse(home.replace(/\/(index|__init__)\./, ".")).name;
  return (path === home ? uses > 1 : words.has(module)) ? uses : 0;
}

/**
 * How often each name stands outside comments, whole and as the words between its dots. One that is
 * reached through its module, or imported under another name, stands only once, and counts twice.
 */
const wordsIn = memoize(({ bytes }: Version): Map<string, number> => {
  const code = bytes.toString().replace(/^[ \t]*(#|\/\/|\* ).*/gm, "");
  const counts = new Map<string, number>();
  for (const [, name = "", alias] of code.matchAll(/([\p{L}\p{N}_.-]+)( as )?/gu))
    for (const word of unique([name, ...name.split(".")]))
      counts.set(word, (counts.get(word) ?? 0) + (alias || name.includes(`.${word}`) ? 2 : 1));
  return counts;
});

/** What an import calls a file. */
function moduleOf(path: string): string {
  return folded(path)
    .replace(/(\/__init__)?\.(pyc?|([\w-]+\.)?so)$/, ".py")
    .replace(/(\/index)?\.([cm]?[jt]s|[jt]sx)$/, ".js");
}
