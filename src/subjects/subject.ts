// What is governed and scored: one prompt, one skill, or one string inside a file.

import { type Harness, isSkill, type Target, zoneOf } from "../domain/harness.js";
import { matchesName, splitName } from "../domain/part.js";
import { isRegular } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { folderOf, isUnder } from "../platform/globs.js";
import { readSubjectText } from "./content.js";
import { loadsOf } from "./loads.js";
import { resolvePath } from "./paths.js";
import { isFrozenPath } from "./placed.js";
import type { Pulled } from "./pulled-in.js";

export interface Subject {
  /** As its target matches it. The archive and the reports know it by this. */
  name: string;
  kind: "prompt" | "skill";
  /** The file that holds it, past any links. */
  path: string;
  /** Set when it is one string of that file: the constant or key path that names it. */
  part?: string | undefined;
  /** The git object of its text. */
  blob: string;
  /** Its own file, a skill's resources, and whatever they pull in that a runner may be shown. */
  loads: ReadonlyMap<string, Pulled>;
}

/** Null if the name leads to no file or string, or by a link to a frozen one. */
export async function readSubject(
  harness: Harness,
  target: Target,
  name: string,
  snapshot: Snapshot,
): Promise<Subject | null> {
  const { path: file, part } = splitName(name);
  if (part !== undefined) {
    const text = matchesName(target, name) ? await readSubjectText(snapshot, name) : undefined;
    if (text === undefined) return null;
    const named = (await loadsOf(harness, snapshot)).roots.get(name)?.files ?? [];
    const loads = new Map([...named].filter(([path]) => !isFrozenPath(harness, path)));
    loads.set(file, { why: `it holds ${part}`, isOwn: true, runs: false, isInferred: false });
    const blob = snapshot.objects.put("blob", Buffer.from(text));
    return { name, kind: "prompt", path: file, part, blob, loads };
  }
  const { path, entry } = await resolvePath(snapshot, name);
  if (path === null || !isRegular(entry) || (path !== name && isFrozenPath(harness, path)))
    return null;
  const kind = isSkill(name) ? "skill" : "prompt";
  // No link brings back a file that the target leaves out of a skill's folder, such as its evals.
  const isWithheld = ([file, { isOwn }]: [string, Pulled]): boolean =>
    (isOwn ? zoneOf(harness, file) === "harness" : isFrozenPath(harness, file)) ||
    (kind === "skill" && isUnder(file, folderOf(name)) && target.globs.excludes(file));
  const files = (await loadsOf(harness, snapshot)).roots.get(name)?.files ?? [];
  const loads = new Map([...files].filter((file) => !isWithheld(file)));
  return { name, kind, path, blob: entry.oid, loads };
}
