// A changed file with its place in the harness, and what can be told from such files alone.
import type { GateEvidence } from "../domain/gate.js";
import { type Harness, isTested, type Target, type Zone, zoneOf } from "../domain/harness.js";
import type { Engine, Traits } from "../domain/settings.js";
import { withinScope } from "../domain/suite.js";
import { memoize } from "../platform/collections.js";
import { parseFrontMatter } from "../platform/formats/front-matter.js";
import type { ChangeKind, FileChange } from "../platform/git/change.js";
import { textOf } from "../platform/git/diff.js";
import { compileGlobs, type Globs } from "../platform/globs.js";

export interface PlacedChange extends FileChange {
  zone: Zone;
  targets: readonly Target[];
  /** Whether the runner of any suite can read it. */
  seen: boolean;
  /** Why an agent loads it, where no target says so. */
  why?: string | undefined;
  /** The targets under which it is itself a subject, and does not just belong to one. */
  subjectOf?: readonly Target[];
  /** Why an agent runs it or takes permissions from it, if one does. */
  power?: string | undefined;
  /** It counts only for its place, or for being within reach. No tool is known to load it. */
  isInferred?: boolean;
  /** It changes what the suites measure, so it takes as many approvers as an amendment. */
  needsQuorum?: boolean;
  /** Doubts that its place raises, such as a new import of a frozen file. */
  doubts?: GateEvidence[];
  /** Files that an agent starts or stops loading because of this one, as if added or deleted. */
  brings?: PlacedChange[];
  /** The governed strings inside it that change, each as a file of its own named `path#name`. */
  parts?: PlacedChange[];
  /** Set on each of those. */
  isPart?: boolean;
  /** Nothing else in it changes. */
  isOnlyParts?: boolean;
  /** It is governed only for its parts, and the gates read those in its place. */
  isUnread?: boolean;
  /** Why it can no longer be used: it does not parse or compile, or has lost a governed string. */
  broken?: string | undefined;
  /** As a model gets it: the strings of a JSON, YAML or TOML file, or a template rendered with no values. */
  decoded?: [before: string, after: string];
  template?: { engine: Engine; before: string; after: string };
}

/** A doubt sends the change to a person, whatever `ignore` says. */
export function addDoubts(change: PlacedChange, doubts: readonly GateEvidence[]): void {
  if (doubts.length === 0) return;
  if (change.zone === "ignored") change.zone = "uncovered";
  const placed = doubts.map((doubt) => ({ ...doubt, path: doubt.path ?? change.path }));
  change.doubts = [...(change.doubts ?? []), ...placed];
}

/** The changes that gates are about: files that are not ignored, and strings inside files. */
export function gatedChanges(changes: readonly PlacedChange[]): PlacedChange[] {
  return changes.flatMap((change) => [
    ...(change.parts ?? []),
    ...(change.zone === "ignored" || change.isUnread ? [] : [change]),
  ]);
}

/** All that the gates read: those changes, and the files that they bring. */
export function readByGates(changes: readonly PlacedChange[]): PlacedChange[] {
  return gatedChanges(changes).flatMap((change) => [change, ...(change.brings ?? [])]);
}

export function brokenIn(changes: readonly PlacedChange[]): string[] {
  return changes
    .flatMap((change) => [change, ...(change.parts ?? [])])
    .flatMap(({ broken }) => broken ?? []);
}

export function isFrozen({ zone }: { zone: Zone }): boolean {
  return zone === "harness" || zone === "protected";
}

export function isFrozenPath(harness: Harness, path: string): boolean {
  return isFrozen({ zone: zoneOf(harness, path) });
}

/** A glob that names a file or a folder speaks for it. One that matches anything does not. */
export function isNamedIn(globs: readonly string[], path: string): boolean {
  return namingGlobs(globs).matches(path);
}

const namingGlobs = memoize((globs: readonly string[]): Globs => {
  const names = (glob: string): boolean =>
    glob.startsWith("!") || glob.split("/").some((part) => !/^(\.?$|\.?\*)/.test(part));
  return compileGlobs(globs.filter(names));
});

export function isExcused({ settings }: Harness, path: string): boolean {
  return isNamedIn(settings.ignore, path) || isNamedIn(settings.not_loaded, path);
}

/** A gate that names a file could never fire if a catch-all under `ignore` took that file out. */
export function whyWatched(harness: Harness, path: string): string | undefined {
  const gate = harness.gates.find(({ when }) => when.paths && isNamedIn(when.paths, path));
  return gate && !isExcused(harness, path) ? `the gate ${gate.id} names it` : undefined;
}

/** Whether a program is given the whole tree, and not only the subject and what `sees` names. */
export function seesAll({ sees, picksSkills }: Traits): boolean {
  return sees === undefined && !picksSkills;
}

/** Whether some test of this target is put to each file that a subject loads, by itself. */
export function checksResources(target: Target): boolean {
  return target.traits.reads === "file" && isTested(withinScope(target, "resource"));
}

/** Comparing every deleted file with every added one stops paying beyond this many pairs. */
const MOST_PAIRS = 10_000;

/** Pairs each deleted file with an added one that holds most of its lines. Maps both ways. */
export function findRenames(changes: readonly FileChange[]): Map<string, string> {
  const deleted = changes.filter(({ after }) => after === null);
  const added = changes.filter(({ before }) => before === null);
  const renames = new Map<string, string>();
  if (deleted.length === 0 || added.length === 0) return renames;
  const linesIn = memoize(({ before, after }: FileChange) =>
    lineSet(textOf(before ?? after) ?? ""),
  );
  const similar = deleted.length * added.length <= MOST_PAIRS ? added : [];
  // In reverse, so that the first of equal files is the one that is taken off the end.
  const byContent = new Map<string | undefined, FileChange[]>();
  for (const change of added.toReversed()) {
    const equal = byContent.get(change.after?.oid) ?? [];
    byContent.set(change.after?.oid, equal);
    equal.push(change);
  }
  const isFree = ({ path }: FileChange): boolean => !renames.has(path);
  for (const from of deleted) {
    const equal = byContent.get(from.before?.oid) ?? [];
    let to = equal.pop();
    while (to !== undefined && !isFree(to)) to = equal.pop();
    to ??= similar.find((other) => isFree(other) && mostlyShared(linesIn(from), linesIn(other)));
    if (to !== undefined) renames.set(from.path, to.path).set(to.path, from.path);
  }
  return renames;
}

/** Whether two texts share most of their lines. */
export function areAlike(one: string, other: string): boolean {
  return mostlyShared(lineSet(one), lineSet(other));
}

function lineSet(text: string): Set<string> {
  return new Set(text.split("\n").filter((line) => line.trim() !== ""));
}

function mostlyShared(a: Set<string>, b: Set<string>): boolean {
  return [...a].filter((line) => b.has(line)).length * 2 > Math.max(a.size, b.size);
}

/** What kind of change this is. A prompt can change in its front matter and its body at once. */
export function kindsOf(change: FileChange, isRenamed: boolean, isPrompt: boolean): ChangeKind[] {
  if (isRenamed) return ["rename"];
  if (change.before === null) return ["add"];
  if (change.after === null) return ["delete"];
  if (!isPrompt) return ["edit"];
  const before = parseFrontMatter(textOf(change.before) ?? "");
  const after = parseFrontMatter(textOf(change.after) ?? "");
  if (before.raw === after.raw) return ["edit"];
  return before.body === after.body ? ["front-matter"] : ["front-matter", "edit"];
}
