import { realpathSync } from "node:fs";
import { relative, resolve } from "node:path";
import { inHarness, SETTINGS_FILES } from "../domain/harness.js";
import { HarnessError } from "../errors.js";
import { attempt } from "../platform/files.js";
import type { Repository } from "../platform/git/repository.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { readWorktree } from "../platform/git/worktree.js";
import { folderOf, foldersAround } from "../platform/globs.js";
import { unique } from "../platform/words.js";

export async function settingsFileIn(snapshot: Snapshot, dir: string): Promise<string | undefined> {
  for (const name of SETTINGS_FILES) {
    if ((await snapshot.entry(inHarness(dir, name))) !== undefined) return inHarness(dir, name);
  }
  return undefined;
}

/** The harness's folder: the one named, else the nearest around the current one, else the only one. */
export async function locateHarness(
  repository: Repository,
  snapshot: Snapshot,
  named: string | undefined,
): Promise<string | undefined> {
  const { prefix } = repository.layout;
  for (const dir of named === undefined
    ? [prefix, ...foldersAround(prefix)]
    : namedFolders(repository, named)) {
    if ((await settingsFileIn(snapshot, dir)) !== undefined) return dir;
  }
  if (named !== undefined) return undefined;
  const found = unique((await snapshot.find(SETTINGS_FILES)).map(folderOf));
  if (found.length <= 1) return found[0];
  throw new HarnessError("USAGE", {
    message: `This repository has several harnesses: ${found.join(", ")}.`,
    hint: "Choose one with --harness DIR.",
  });
}

/** A folder that the user typed is tried from where they stand, then from the repository's root. */
function namedFolders({ root, layout }: Repository, named: string): string[] {
  return [resolve(root, layout.prefix, named), resolve(root, named)]
    .map((path) =>
      relative(root, named.startsWith("/") ? (attempt(() => realpathSync(path)) ?? path) : path),
    )
    .map((path) =>
      SETTINGS_FILES.some((name) => path === name || path.endsWith(`/${name}`))
        ? folderOf(path)
        : path,
    )
    .filter((path) => !path.startsWith(".."));
}

export function noHarness(
  where: string,
  named: string | undefined,
  isUncommitted: boolean,
): HarnessError {
  return new HarnessError("HARNESS_NOT_FOUND", {
    message: `There is no harness.yaml ${named === undefined ? "" : `in ${named} `}${where}.`,
    hint: isUncommitted
      ? "The working tree has one, but the harness is always read from the base. Run `frostgate freeze --commit` on that branch."
      : "Create one with `frostgate init`, or name its folder with --harness DIR.",
  });
}

/** The harness as its owner has it on disk, frozen or not. */
export async function readDraft(
  repository: Repository,
  named: string | undefined,
): Promise<{ dir: string; snapshot: Snapshot }> {
  const snapshot = await readWorktree(repository);
  const dir = await locateHarness(repository, snapshot, named);
  if (dir === undefined) throw noHarness("in the working tree", named, false);
  return { dir, snapshot };
}
