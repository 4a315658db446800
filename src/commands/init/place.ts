// Where a new harness goes. It shares no path with what is already there.

import { spawnSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  realpathSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, posix, relative } from "node:path";
import { ARCHIVE_FOLDER, inHarness, ownPaths } from "../../domain/harness.js";
import { HarnessError } from "../../errors.js";
import { attempt, packagePath } from "../../platform/files.js";
import { tryGit } from "../../platform/git/git.js";
import { withScratchSync } from "../../platform/scratch.js";
import { someOf } from "../../platform/words.js";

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
export async function chooseFolder(
  root: string,
  wanted: string,
): Promise<{ dir: string; notes: string[] }> {
  const taken = await takenIn(root, wanted);
  if (taken.length === 0) return { dir: wanted, notes: [] };
  for (const dir of SUBFOLDERS.map((name) => inHarness(wanted, name))) {
    if ((await takenIn(root, dir)).length === 0)
      return { dir, notes: [`The harness is in ${dir}/, because of ${someOf(taken)}.`] };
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

// Frostgate is on no registry, so a workflow installs it from a tarball that is frozen with the
// harness. This packs the running command, so that installing it fetches nothing.

/** The command has its own copy. The dependency is for the library's types. */
const BUNDLED = "zod";

/** The library, which the command does not load, and compiled code that suits only this machine. */
const LEFT_OUT = /^(index\.js|chunks|types)$|\.cache/;

interface Manifest {
  version: string;
  dependencies?: Record<string, string>;
  [key: string]: unknown;
}

export function packRunningCopy(): Buffer {
  return withScratchSync((scratch) => {
    const copy = join(scratch, "package");
    const isNeeded = (path: string): boolean => !/\.(ts|map)$/.test(path);
    const files = readdirSync(packagePath("dist")).filter((name) => !LEFT_OUT.test(name));
    for (const file of files)
      cpSync(packagePath("dist", file), join(copy, "dist", file), { recursive: true });
    cpSync(packagePath("LICENSE"), join(copy, "LICENSE"));
    const needed = Object.keys(manifestIn(packagePath()).dependencies ?? {});
    const packages = closureOf(needed.filter((each) => each !== BUNDLED));
    for (const [name, folder] of packages)
      cpSync(folder, join(copy, "node_modules", name), { recursive: true, filter: isNeeded });
    const { name, version, license, type, bin } = manifestIn(packagePath());
    const dependencies = Object.fromEntries(
      [...packages].map(([each, folder]) => [each, manifestIn(folder).version]),
    );
    const manifest = {
      name,
      version,
      license,
      type,
      bin,
      exports: { "./package.json": "./package.json" },
      dependencies,
      bundleDependencies: [...packages.keys()],
    };
    writeFileSync(join(copy, "package.json"), JSON.stringify(manifest, null, 2));

    // macOS would otherwise add a hidden twin of every file.
    const env = { ...process.env, COPYFILE_DISABLE: "1" };
    const { status, stderr, error } = spawnSync("tar", ["-czf", "frostgate.tgz", "package"], {
      cwd: scratch,
      env,
      encoding: "utf8",
    });
    if (status === 0) return readFileSync(join(scratch, "frostgate.tgz"));
    throw new HarnessError("SYSTEM", {
      message: `tar could not pack Frostgate for the workflow: ${error?.message ?? stderr}`,
      hint: "Name the tarball that you installed it from with --source FILE.",
    });
  });
}

/** The folder of each package, and of all that those depend on. */
function closureOf(names: readonly string[]): Map<string, string> {
  const found = new Map(names.map((name) => [name, folderOf(name, packagePath())]));
  for (const folder of found.values()) {
    for (const name of Object.keys(manifestIn(folder).dependencies ?? {}))
      if (!found.has(name)) found.set(name, folderOf(name, folder));
  }
  return found;
}

function folderOf(name: string, from: string): string {
  const places = createRequire(join(from, "package.json")).resolve.paths(name) ?? [];
  return realpathSync(
    places.map((place) => join(place, name)).find(existsSync) ?? join(from, "node_modules", name),
  );
}

function manifestIn(folder: string): Manifest {
  return JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
}
