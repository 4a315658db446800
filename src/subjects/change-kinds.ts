import { parseFrontMatter } from "../platform/formats/front-matter.js";
import type { ChangeKind, FileChange } from "../platform/git/change.js";
import { textOf } from "../platform/git/diff.js";

/** Comparing every deleted file with every added one stops paying beyond this many pairs. */
const MOST_PAIRS = 10_000;

/** Pairs each deleted file with an added one that holds most of its lines. Maps both ways. */
export function findRenames(changes: readonly FileChange[]): Map<string, string> {
  const deleted = changes.filter(({ after }) => after === null);
  const added = changes.filter(({ before }) => before === null);
  const renames = new Map<string, string>();
  if (deleted.length === 0 || added.length === 0) return renames;
  const fuzzy = deleted.length * added.length <= MOST_PAIRS;
  const lines = new Map(
    (fuzzy ? [...deleted, ...added] : []).map((change) => [
      change,
      lineSet(textOf(change.before ?? change.after) ?? ""),
    ]),
  );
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
    if (fuzzy)
      to ??= added.find(
        (other) => isFree(other) && mostlyShared(lines.get(from), lines.get(other)),
      );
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

function mostlyShared(a: Set<string> | undefined, b: Set<string> | undefined): boolean {
  if (!a?.size || !b?.size) return false;
  return [...a].filter((line) => b.has(line)).length * 2 > Math.max(a.size, b.size);
}

/** What kind of change this is. A prompt can change in its front matter and its body at once. */
export function kindsOf(change: FileChange, isRenamed: boolean, isPrompt: boolean): ChangeKind[] {
  if (isRenamed) return ["rename"];
  if (change.before === null) return ["add"];
  if (change.after === null) return ["delete"];
  if (!isPrompt) return ["edit"];
  const [before, after] = [
    parseFrontMatter(textOf(change.before) ?? ""),
    parseFrontMatter(textOf(change.after) ?? ""),
  ];
  if (before.raw === after.raw) return ["edit"];
  return before.body === after.body ? ["front-matter"] : ["front-matter", "edit"];
}
