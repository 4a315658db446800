// The working tree may be a proposer's branch, so it is trusted only as far as the base has approved.

import type { Loaded } from "../../domain/loaded.js";
import { lockIn } from "../../harness/frozen.js";
import { locateHarness } from "../../harness/locate.js";
import { codeIn } from "../../measure/confinement.js";
import type { ProjectOptions } from "../../measure/options.js";
import type { Repository } from "../../platform/git/repository.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { placeChanges } from "../../subjects/place.js";
import { loadFrozen } from "../project/harness.js";
import { assertAllowed, findRisks } from "../project/unapproved.js";

/** Refuses a new address, variable or program until it is named. Says whether the subjects bring code. */
export async function checkAgainstBase(
  repository: Repository,
  worktree: Snapshot,
  next: Loaded,
  options: ProjectOptions & { allow?: readonly string[] | undefined },
): Promise<boolean> {
  const base =
    options.base === undefined
      ? await repository.find(repository.defaultBranch() ?? "HEAD")
      : await repository.resolve(options.base);
  // The base's harness is looked for afresh, since a branch can put another in front of it.
  const dir = base && (await locateHarness(repository, base.snapshot, options.harness));
  const lock = base && dir !== undefined ? await lockIn(base.snapshot, dir) : undefined;
  if (base === undefined || dir === undefined || lock === undefined) return false;
  const current = await loadFrozen(base.snapshot, dir, lock);
  const advice = `The working tree's harness is not the one that is frozen on ${base.name}: see \`git diff ${base.name}\`.`;
  assertAllowed(findRisks({ current, next }, next.harness.targets), options.allow, advice);
  const { changes } = await placeChanges(current.harness, base.snapshot, worktree);
  return codeIn(changes.filter(({ zone }) => zone === "governed")).length > 0;
}
