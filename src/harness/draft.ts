// The harness as its owner has it on disk, frozen or not.
import type { Repository } from "../platform/git/repository.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { readWorktree } from "../platform/git/worktree.js";
import { locateHarness, noHarness } from "./locate.js";

export interface Draft {
  dir: string;
  snapshot: Snapshot;
}

export async function readDraft(repository: Repository, named: string | undefined): Promise<Draft> {
  const snapshot = await readWorktree(repository);
  const dir = await locateHarness(repository, snapshot, named);
  if (dir === undefined) throw noHarness("in the working tree", named, false);
  return { dir, snapshot };
}
