// The names of subjects. One is a file, a skill's SKILL.md, or a string inside a file: `path#part`.

import { posix } from "node:path";
import { unique } from "../platform/collections.js";
import { compileGlobs, folderOf, type Globs, isUnder, literal } from "../platform/globs.js";

const PART = /^(.+?\.(?:py|[cm]?[jt]s|[jt]sx|jsonc?|ya?ml|toml))#(.+)$/is;

/** The file that a subject's name points into, and the constant or key path inside it, if any. */
export function splitName(name: string): { path: string; part?: string | undefined } {
  const [, path = name, part] = PART.exec(name) ?? [];
  return { path, part };
}

export function isPart(name: string): boolean {
  return PART.test(name);
}

/** The entry of `match` for exactly this subject. */
export function patternFor(name: string): string {
  const { path, part } = splitName(name);
  return part === undefined ? literal(name) : `${literal(path)}#${part}`;
}

export interface Matcher {
  /** The files that are matched whole. */
  globs: Globs;
  /** By a string's name, the files in which it is matched. */
  strings: ReadonlyMap<string, Globs>;
}

/** A target's `match`. A path is a glob, and what follows its `#` is taken as written. */
export function compileMatch(match: readonly string[]): Matcher {
  const entries = match.map(splitName);
  const globsFor = (name: string | undefined): Globs =>
    compileGlobs(
      entries
        .filter(({ path, part }) => part === name || (part === undefined && path.startsWith("!")))
        .map(({ path }) => path),
    );
  const names = unique(entries.flatMap(({ part }) => part ?? []));
  return {
    globs: globsFor(undefined),
    strings: new Map(names.map((name) => [name, globsFor(name)])),
  };
}

/** The names of the strings that are matched in a file, whether or not it has them. */
export function partsMatched({ strings }: Matcher, path: string): string[] {
  return [...strings].flatMap(([name, { matches }]) =>
    matches(path) && splitName(`${path}#${name}`).part === name ? name : [],
  );
}

/** Whether a target matches the whole of a subject of this name, or that one string. */
export function matchesName(matcher: Matcher, name: string): boolean {
  const { path, part } = splitName(name);
  return part === undefined
    ? matcher.globs.matches(name)
    : partsMatched(matcher, path).includes(part);
}

/** Whether a user means this subject by a name, a file, a folder or a glob. */
export function isNamedBy(wanted: string, name: string): boolean {
  return name === wanted || [name, splitName(name).path].some(compileGlobs([wanted]).matches);
}

export const SKILL_FILE = "SKILL.md";

export function isSkill(subject: string): boolean {
  return posix.basename(subject) === SKILL_FILE;
}

/** The file or folder that a subject consists of. */
export function rootOf(subject: string): string {
  return isSkill(subject) ? folderOf(subject) : subject;
}

/** A subject's old and new name. The lock of the version that moves it lists these. */
export interface Move {
  from: string;
  to: string;
}

/** Where a path is after the moves. */
export function movedPath(moves: readonly Move[], path: string): string {
  const move = moves.find(({ from }) => isUnder(path, rootOf(from)));
  return move === undefined ? path : rootOf(move.to) + path.slice(rootOf(move.from).length);
}
