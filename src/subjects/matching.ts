// Which subjects a target matches: prompt files, strings inside files, and skills with the folders
// around them. And the text of each, read and written by its name.
import { posix } from "node:path";
import type { Harness, Target } from "../domain/harness.js";
import {
  isPart,
  isSkill,
  type Matcher,
  partsMatched,
  SKILL_FILE,
  splitName,
} from "../domain/subject.js";
import { HarnessError } from "../errors.js";
import { unique } from "../platform/collections.js";
import { looseText } from "../platform/formats/decode.js";
import { isRegular } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { foldersAround, inside, isUnder } from "../platform/globs.js";
import { suggest } from "../platform/words.js";
import { overridesOf } from "./parts/overrides.js";
import {
  describeMissing,
  findPart,
  isDefined,
  type ParsedFile,
  type Part,
  parseFile,
  writePart,
} from "./parts/part.js";
import { readThrough, resolvePath } from "./paths.js";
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
    const skill = inside(folder, SKILL_FILE);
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

/** Undefined if there is no such subject. */
export async function readSubjectText(
  snapshot: Snapshot,
  name: string,
): Promise<string | undefined> {
  const { path, part } = splitName(name);
  if (part === undefined) {
    const bytes = await readThrough(snapshot, name);
    return bytes && looseText(bytes);
  }
  const bytes = await snapshot.read(path);
  return bytes && findPart(await parseFile(path, bytes), part)?.value.text;
}

/** The string that a proposer names. Only a governed one is looked for, so no holdout is probed. */
export async function readPart(
  harness: Harness,
  snapshot: Snapshot,
  name: string,
): Promise<string> {
  const all = await Promise.all(harness.targets.map((each) => subjectsIn(harness, each, snapshot)));
  const text = all.flat().includes(name) ? await readSubjectText(snapshot, name) : undefined;
  if (text !== undefined) return text;
  throw new HarnessError("BAD_INPUT", {
    message: `${name} is not a governed string.`,
    hint: suggest(name, unique(all.flat())),
  });
}

/** Sets the text of each named subject. A whole file that does not exist is created. */
export async function writeSubjectTexts(
  snapshot: Snapshot,
  texts: Iterable<readonly [name: string, text: string]>,
): Promise<Snapshot> {
  const files = new Map<string, Buffer>();
  for (const [name, text] of texts) {
    const { path, part } = splitName(name);
    const end = await resolvePath(snapshot, name);
    // A workspace holds a string twice: inside its file, and as a file of that name.
    if (part === undefined || end.entry !== undefined)
      files.set((end.entry && end.path) ?? name, Buffer.from(text));
    if (part === undefined) continue;
    const bytes = files.get(path) ?? (await snapshot.read(path));
    if (bytes === undefined)
      throw new HarnessError("BAD_INPUT", {
        message: `Cannot write ${name}, since there is no file ${path}.`,
        hint: "`frostgate validate` lists the subjects.",
      });
    files.set(path, await writePart(path, bytes, part, text));
  }
  return snapshot.withFiles(files);
}
