// Reads the files that a request names. The proposer chose those names, and what is read goes into
// the archive, so this is the only way from a request to the disk.

import { lstatSync, realpathSync } from "node:fs";
import { basename, dirname, join, posix, relative, resolve } from "node:path";
import { holdoutPaths } from "../../domain/harness.js";
import { type Case, checksOf } from "../../domain/suite.js";
import { placesFor } from "../../harness/resources.js";
import { commandWordsOf } from "../../measure/checks/kinds.js";
import { sendNotice } from "../../measure/options.js";
import { programsOf, scriptOf } from "../../measure/request.js";
import { unique } from "../../platform/collections.js";
import { isCredentialsFile } from "../../platform/credentials.js";
import { attempt, filesUnder, readInput } from "../../platform/files.js";
import { splitFields, tryGit } from "../../platform/git/git.js";
import { folderOf, isUnder } from "../../platform/globs.js";
import type { Draft } from "./draft.js";

const RECORDS = /\/(\.git|archive\/ledger)\//;
const RULE =
  "A request reads only files in the repository or below its own folder, and none that git ignores, that is named like a credentials file or that belongs to a holdout.";

/** A file that the request names, from the nearest place that has it. */
export async function findNamed(
  draft: Draft,
  name: string,
): Promise<{ path: string; bytes: Buffer } | undefined> {
  const path = (await readableFiles(draft, name)).get("");
  return path === undefined ? undefined : { path, bytes: readInput(path, name) };
}

export async function readNamed(
  draft: Draft,
  name: string,
  key: string,
): Promise<{ path: string; bytes: Buffer }> {
  const found = await findNamed(draft, name);
  if (found !== undefined) return found;
  throw draft.refusal(`${name} was not found beside the request. ${RULE}`, key);
}

/** Copies what these cases name to beside their suite. Names in `frozen` keep their meaning. */
export async function bringNamed(
  draft: Draft,
  suiteFile: string,
  cases: readonly Case[],
  frozen: ReadonlyMap<string, string> = new Map(),
): Promise<void> {
  const names = cases.flatMap((testCase) => [
    ...testCase.files,
    ...checksOf(testCase).flatMap(commandWordsOf),
    ...programsOf(testCase).flatMap((argv) => scriptOf(argv) ?? []),
  ]);
  for (const name of unique(names)) if (!frozen.has(name)) await bringFile(draft, suiteFile, name);
  for (const name of unique(cases.flatMap(({ workspace }) => workspace ?? []))) {
    // A folder that the base has is used as it is there.
    const places = placesFor(name, suiteFile, draft.harness.dir);
    if ((await Promise.all(places.map((path) => draft.base.entry(path)))).some(Boolean)) continue;
    for (const [inner, path] of await readableFiles(draft, name))
      await bringFile(draft, suiteFile, posix.join(name, inner), path);
  }
}

export async function bringFile(
  draft: Draft,
  suiteFile: string,
  name: string,
  from?: string,
): Promise<void> {
  if (name.startsWith("/") || name.split("/").includes("..")) return;
  const places = placesFor(name, suiteFile, draft.harness.dir);
  if (places.some((path) => draft.files.has(path))) return;
  const bytes = from ? readInput(from, name) : (await findNamed(draft, name))?.bytes;
  const present = (await Promise.all(places.map((path) => draft.base.read(path)))).find(Boolean);
  if (bytes !== undefined && !present?.equals(bytes))
    draft.files.set(posix.join(folderOf(suiteFile), name), bytes);
}

/**
 * The real paths of what may be read at a name, by their path below it: "" for a file. The rest is
 * as if it were not there, so that no answer tells a proposer what exists. The operator is told.
 */
async function readableFiles(draft: Draft, name: string): Promise<Map<string, string>> {
  const { repository, options } = draft.project;
  const holdouts = holdoutPaths(draft.harness).map((path) => join(repository.root, path));
  for (const folder of draft.lookIn) {
    const real = attempt(() => realpathSync.native(resolve(folder, name)));
    if (real === undefined) continue;
    const readable = (await unignoredFiles(real, realpathSync(folder), repository.root)).filter(
      (path) =>
        attempt(() => lstatSync(path).isFile()) &&
        !RECORDS.test(path) &&
        !isCredentialsFile(path) &&
        !holdouts.includes(path),
    );
    if (readable.length > 0) return new Map(readable.map((path) => [relative(real, path), path]));
    sendNotice(options, `${name} was not read from disk. ${RULE}`);
  }
  return new Map();
}

async function unignoredFiles(path: string, folder: string, root: string): Promise<string[]> {
  const isInRepository = isUnder(path, root);
  // A request may have been saved in a home folder, next to .ssh and .aws.
  const isBeside = path.startsWith(`${folder}/`) && !path.slice(folder.length).includes("/.");
  if (!isInRepository && !isBeside) return [];
  const listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"];
  const { code, stdout } = await tryGit(dirname(path), [...listing, basename(path)]);
  if (code === 0) return splitFields(stdout.toString()).map((file) => join(dirname(path), file));
  // It is in no repository, so nothing is ignored.
  return isInRepository ? [] : [path, ...filesUnder(path)];
}
