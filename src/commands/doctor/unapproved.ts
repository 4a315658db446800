// The working tree may be a proposer's branch, so it is trusted only as far as the base has approved.
import type { Loaded } from "../../domain/loaded.js";
import { codeIn } from "../../measure/confinement.js";
import type { ProjectOptions } from "../../measure/options.js";
import type { Repository } from "../../platform/git/repository.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { placeChanges } from "../../subjects/place.js";
import { findFrozen, loadFrozen } from "../project/project.js";
import { assertAllowed, findRisks } from "../project/unapproved.js";

/** Refuses a new address, variable or program until it is named. Says whether the subjects bring code. */
export async function checkAgainstBase(
  repository: Repository,
  worktree: Snapshot,
  next: Loaded,
  options: ProjectOptions & { allow?: readonly string[] | undefined },
): Promise<boolean> {
  const frozen = await findFrozen(repository, options);
  if (frozen === undefined) return false;
  const { base, dir, lock } = frozen;
  const current = await loadFrozen(base.snapshot, dir, lock);
  const advice = `The working tree's harness is not the one that is frozen on ${base.name}: see \`git diff ${base.name}\`.`;
  assertAllowed(findRisks({ current, next }, next.harness.targets), options.allow, advice);
  const { changes } = await placeChanges(current.harness, base.snapshot, worktree);
  return codeIn(changes.filter(({ zone }) => zone === "governed")).length > 0;
}
