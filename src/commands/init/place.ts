// Where a new harness goes. It shares no path with what is already there.

import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, posix, relative } from "node:path";
import { ARCHIVE_FOLDER, inHarness, ownPaths } from "../../domain/harness.js";
import { HarnessError } from "../../errors.js";
import { attempt } from "../../platform/files.js";
import { tryGit } from "../../platform/git/git.js";
import type { Repository } from "../../platform/git/repository.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { someOf } from "../../platform/words.js";

/** What the steps of `init` share. */
export interface Setup {
  repository: Repository;
  /** The working tree. */
  snapshot: Snapshot;
  cwd: string;
  /** What is to be written, by repository path. */
  files: Map<string, Buffer>;
  /** What the user should know. */
  notes: string[];
}

/** Copies of the JSON Schemas, so that an editor finds them in every clone and with no network. */
export const SCHEMAS_FOLDER = ".schemas";

const SUBFOLDERS = ["frostgate", ".frostgate"];

/** The innermost folder of a path that exists, with links resolved, and the rest of the path. */
export function existingPart(path: string): { folder: string; rest: string } {
  let folder = path;
  while (!existsSync(folder)) folder = dirname(folder);
  return { folder: realpathSync(folder), rest: relative(folder, path) };
}

/** `wanted`, or a subfolder of it, with a note that says why. */
export async function chooseFolder(setup: Setup, wanted: string): Promise<string> {
  const { root } = setup.repository;
  const taken = await takenIn(root, wanted);
  if (taken.length === 0) return wanted;
  for (const dir of SUBFOLDERS.map((name) => inHarness(wanted, name))) {
    if ((await takenIn(root, dir)).length > 0) continue;
    setup.notes.push(`The harness is in ${dir}/, because of ${someOf(taken)}.`);
    return dir;
  }
  // A rule such as `benchmarks/` holds in every folder, so another name would not help.
  const fresh = inHarness(wanted, SUBFOLDERS[0] as string);
  const hint = existsSync(join(root, fresh))
    ? "Name a new folder: frostgate init DIR."
    : `Add the lines !/${fresh}/ and !/${fresh}/** at the end of .gitignore, and run the command again.`;
  throw new HarnessError("CONFLICT", {
    message: `There is no room for a harness in ${wanted || "the repository's root"}, because of ${someOf(taken)}.`,
    hint,
  });
}

/** At the root a harness claims only its own names. Anywhere else it claims the whole folder. */
async function takenIn(root: string, dir: string): Promise<string[]> {
  if (attempt(() => lstatSync(join(root, dir)).isDirectory()) === false) return [dir];
  const own = [...ownPaths(dir), inHarness(dir, SCHEMAS_FOLDER)];
  const names = own.map((path) => posix.basename(path).toLowerCase());
  const present = (attempt(() => readdirSync(join(root, dir))) ?? [])
    .filter((name) => dir !== "" || names.includes(name.toLowerCase()))
    .map((name) => inHarness(dir, name));
  // The archive is never committed, so git may well ignore it.
  const probes = own
    .filter((path) => path !== inHarness(dir, ARCHIVE_FOLDER))
    .map((path) => (/\.(ya?ml|lock|md)$/.test(path) ? path : `${path}/`));
  const ignored = await ignoredAmong(root, probes);
  return [...present, ...ignored.map((path) => `a rule that ignores ${path}`)];
}

export async function ignoredAmong(root: string, paths: readonly string[]): Promise<string[]> {
  const { stdout } = await tryGit(root, ["check-ignore", "-z", "--stdin"], {
    input: paths.join("\0"),
    env: { GIT_LITERAL_PATHSPECS: "0" },
  });
  return stdout.toString().split("\0").filter(Boolean);
}

export function assertAbsent(root: string, paths: Iterable<string>): void {
  const present = [...paths].filter((path) => attempt(() => lstatSync(join(root, path))));
  if (present.length === 0) return;
  throw new HarnessError("CONFLICT", {
    message: `${someOf(present)} would be overwritten, so nothing was written.`,
    hint: "Move what is there out of the way, and run the command again.",
  });
}

/** Writes all of the files or none, and never over one that exists. */
export function writeNew(root: string, files: ReadonlyMap<string, Buffer>): void {
  assertAbsent(root, files.keys());
  const made: string[] = [];
  try {
    for (const [name, bytes] of files) {
      const path = join(root, name);
      const folder = mkdirSync(dirname(path), { recursive: true });
      if (folder !== undefined) made.push(folder);
      writeFileSync(path, bytes, { flag: "wx" });
      made.push(path);
    }
  } catch (error) {
    for (const path of made) attempt(() => rmSync(path, { recursive: true }));
    throw error;
  }
}
