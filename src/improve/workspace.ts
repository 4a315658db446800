// What a confined proposer is given, and what is taken back from it.
import { closeSync, constants, fstatSync, openSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { type Harness, holdoutPaths, zoneOf } from "../domain/harness.js";
import type { Case } from "../domain/suite.js";
import { isCredentialsFile } from "../platform/credentials.js";
import { attempt } from "../platform/files.js";
import { isRegular } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { folderOf, isUnder } from "../platform/globs.js";
import { stringsIn } from "../platform/json.js";
import { LIMITS } from "../platform/limits.js";
import { unique } from "../platform/words.js";
import type { Subject } from "../subjects/subject.js";

const [MOST_PASSAGES, SHORTEST_PASSAGE] = [32, 20];

/** Whether a file is the subject's own, or a governed one that it loads. */
export function belongsTo(harness: Harness, subject: Subject, path: string): boolean {
  if (path === subject.path) return true;
  const isInSkill = subject.kind === "skill" && isUnder(path, folderOf(subject.path));
  return (isInSkill || subject.loads.has(path)) && zoneOf(harness, path) === "governed";
}

export function whyRefused(harness: Harness, path: string): string {
  const zone = zoneOf(harness, path);
  if (zone === "harness") return "it is part of the frozen harness";
  return zone === "protected" ? "it is protected" : "it is not one of the subjects";
}

/**
 * Says which files a proposer may not read: the harness, its scripts, keys, and whatever repeats a
 * held-out case, as the file that a suite was imported from does.
 */
export function secretFinder(harness: Harness): (path: string, bytes: Buffer) => boolean {
  const holdouts = new Set(holdoutPaths(harness));
  const passages = [...heldPassages(harness), "PRIVATE KEY-----"];
  return (path, bytes) =>
    zoneOf(harness, path) === "harness" ||
    harness.scripts.has(path) ||
    holdouts.has(path) ||
    isCredentialsFile(path) ||
    passages.some((passage) => bytes.includes(passage));
}

/** From cases spread over the holdouts, a passage that any format would write as it is. */
function heldPassages({ targets }: Harness): string[] {
  const suites = targets.flatMap((target) => target.suites);
  const textsOf = (holdout: boolean): string[] =>
    unique(suites.filter((suite) => suite.holdout === holdout).flatMap(({ cases }) => cases)).map(
      ({ input, vars }: Case) => stringsIn([input, vars]).join("\n"),
    );
  const [held, open] = [textsOf(true), textsOf(false).join("\n")];
  const stride = Math.ceil(held.length / MOST_PASSAGES);
  return held
    .filter((_text, at) => at % stride === 0)
    .flatMap(
      (text) =>
        text
          .match(/[\p{L}\p{N} ,.?-]{1,60}/gu)
          ?.find((run) => Buffer.byteLength(run) >= SHORTEST_PASSAGE && !open.includes(run)) ?? [],
    );
}

export async function findFiles(
  snapshot: Snapshot,
  test: (path: string, bytes: Buffer) => boolean,
): Promise<string[]> {
  const found: string[] = [];
  for (const [path, entry] of await snapshot.list())
    if (isRegular(entry) && test(path, await snapshot.objects.read(entry.oid))) found.push(path);
  return found;
}

/**
 * A plain file's bytes, or null. The proposer may still be running, and could swap any folder for
 * a link to the holdout, so it is the open file that is asked where it lies.
 */
export function readLeft(root: string, path: string): Buffer | null {
  const file = join(root, path);
  const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = constants;
  const handle = attempt(() => openSync(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  if (handle === undefined) return null;
  try {
    const stats = fstatSync(handle);
    const isPlain = stats.isFile() && stats.size <= LIMITS.outputBytes;
    return isPlain && readlinkSync(`/proc/self/fd/${handle}`) === file
      ? readFileSync(handle)
      : null;
  } finally {
    closeSync(handle);
  }
}
