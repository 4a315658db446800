// Which subjects a target matches: prompt files, strings inside files, and skills with the folders around them.
import { posix } from "node:path";
import { type Harness, isSkill, SKILL_FILE, type Target } from "../domain/harness.js";
import { isPart, type Matcher, partsMatched } from "../domain/part.js";
import { isRegular } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { foldersAround, isUnder } from "../platform/globs.js";
import { unique } from "../platform/words.js";
import { overridesOf } from "./parts/overrides.js";
import {
  describeMissing,
  findPart,
  isDefined,
  type ParsedFile,
  type Part,
  parseFile,
} from "./parts/part.js";
import { resolvePath } from "./paths.js";
import { isFrozenPath } from "./placed.js";

/** The folders that the Agent Skills specification gives a skill. */
export const SKILL_FOLDERS: readonly string[] = ["references", "scripts", "assets"];

/** The subjects that a path belongs to under a target, in any of these snapshots, innermost first. */
export async function subjectsOf(
  target: Target,
  path: string,
  snapshots: readonly Snapshot[],
): Promise<string[]> {
  const { matches, excludes } = target.globs;
  if (excludes(path)) return [];
  const skills: string[] = [];
  for (const folder of target.traits.reads === "recording" ? [] : foldersAround(path)) {
    const skill = folder === "" ? SKILL_FILE : `${folder}/${SKILL_FILE}`;
    if (!matches(skill)) continue;
    // A skill at the root does not own the whole repository, only what its target matches.
    const isUnclaimed = skills.length === 0 || SKILL_FOLDERS.some((own) => isUnder(path, own));
    if (folder === "" && !(isUnclaimed && matches(path))) continue;
    const entries = await Promise.all(snapshots.map((snapshot) => snapshot.entry(skill)));
    if (entries.some((entry) => entry !== undefined)) skills.push(skill);
  }
  return skills.length === 0 && matches(path) ? [path] : skills;
}

/** Every file or string that a target governs, with its subject. */
export async function governedFiles(
  harness: Harness,
  target: Target,
  snapshot: Snapshot,
): Promise<Map<string, string>> {
  const roots = target.globs.roots.map((root) =>
    isSkill(root) ? posix.dirname(root).replace(/^\.$/, "") : root,
  );
  const governed = new Map<string, string>();
  for (const path of (await snapshot.list(roots)).keys()) {
    const [subject] = await subjectsOf(target, path, [snapshot]);
    if (subject !== undefined && !isFrozenPath(harness, path)) governed.set(path, subject);
  }
  for (const { name, file, part } of await matchedParts(target, snapshot))
    if (part !== undefined && !isFrozenPath(harness, file.path)) governed.set(name, name);
  return governed;
}

export async function subjectsIn(
  harness: Harness,
  target: Target,
  snapshot: Snapshot,
): Promise<string[]> {
  const subjects = unique((await governedFiles(harness, target, snapshot)).values());
  const ends = await Promise.all(subjects.map((subject) => resolvePath(snapshot, subject)));
  return subjects.filter((name, at) => isRegular(ends[at]?.entry) || isPart(name));
}

export interface MatchedPart {
  /** `path#name`. */
  name: string;
  file: ParsedFile;
  /** Undefined where the file has no such string. */
  part: Part | undefined;
}

/** The strings that a target asks for, in each plain file that it looks into. */
export async function matchedParts(target: Matcher, snapshot: Snapshot): Promise<MatchedPart[]> {
  const matched: MatchedPart[] = [];
  const files = await snapshot.list([...target.strings.values()].flatMap(({ roots }) => roots));
  for (const [path, entry] of files) {
    for (const name of isRegular(entry) ? partsMatched(target, path) : []) {
      const file = await parseFile(path, await snapshot.objects.read(entry.oid));
      matched.push({ name: `${path}#${name}`, file, part: findPart(file, name) });
    }
  }
  return matched;
}

/** Why a string that a target asks for cannot be read whole. Under a glob, a file may lack it. */
export async function unreadableParts(target: Matcher, snapshot: Snapshot): Promise<string[]> {
  return (await matchedParts(target, snapshot)).flatMap(({ name, file, part }) => {
    const wanted = name.slice(file.path.length + 1);
    if (part === undefined) {
      const isNamed = target.strings.get(wanted)?.roots.includes(file.path);
      return isNamed || isDefined(file, wanted) ? describeMissing(file, wanted) : [];
    }
    const { line } = overridesOf(file, part).find(({ isCertain }) => isCertain) ?? {};
    return line
      ? `${name} is also set on line ${line}, so its text is not all that it holds. Set it once.`
      : [];
  });
}
