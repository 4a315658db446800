import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { HarnessError } from "../../errors.js";
import { withScratch } from "../scratch.js";
import { someOf } from "../words.js";
import { type Entry, isRegular, MODES, type PathChange, sameEntry } from "./change.js";
import { tryGit } from "./git.js";
import type { ObjectStore } from "./objects.js";
import type { Revision } from "./repository.js";
import type { Snapshot } from "./snapshot.js";

/**
 * Applies changes to the base as it is now, so that a branch that is merely behind undoes nothing.
 * Paths for which `overrides` holds are taken as they are: they are about to be rejected anyway.
 */
export async function replayOnto(
  base: Revision,
  changes: readonly PathChange[],
  overrides: (path: string) => boolean,
): Promise<Snapshot> {
  const edits = new Map<string, Entry | null>();
  const conflicts: string[] = [];
  const changed = new Set(changes.map(({ path }) => path));
  for (const change of changes) {
    const found = await base.snapshot.entry(change.path);
    // A folder in the way is only a conflict if the change does not empty it.
    const inside =
      found?.mode === MODES.folder
        ? [...(await base.snapshot.list([change.path])).keys()]
        : undefined;
    const current = inside?.every((path) => changed.has(path)) ? null : (found ?? null);
    const merged = overrides(change.path)
      ? change.after
      : await mergeEntry(current, change, base.snapshot.objects);
    if (merged === undefined) conflicts.push(change.path);
    else edits.set(change.path, merged);
  }
  if (conflicts.length === 0) return base.snapshot.with(edits);
  throw new HarnessError("CONFLICT", {
    message: `The change conflicts with newer commits on ${base.name}, in ${someOf(conflicts)}.`,
    hint: `Merge or rebase onto ${base.name}, and evaluate again.`,
  });
}

/** A three-way merge of one path. Undefined on a conflict. */
export async function mergeEntry(
  current: Entry | null,
  { before, after }: PathChange,
  objects: ObjectStore,
): Promise<Entry | null | undefined> {
  if (sameEntry(current, before) || sameEntry(current, after)) return after;
  if (!isRegular(current) || !isRegular(before) || !isRegular(after)) return undefined;
  return withScratch(async (folder) => {
    for (const [name, { oid }] of Object.entries({ current, before, after }))
      writeFileSync(join(folder, name), await objects.read(oid));
    const { code, stdout } = await tryGit(folder, [
      "merge-file",
      "-p",
      "current",
      "before",
      "after",
    ]);
    return code === 0
      ? {
          mode: after.mode === before.mode ? current.mode : after.mode,
          oid: objects.put("blob", stdout),
        }
      : undefined;
  });
}
