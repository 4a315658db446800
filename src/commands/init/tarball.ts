// Frostgate is on no registry, so a workflow installs it from a tarball that is frozen with the
// harness. This packs the running command, so that installing it fetches nothing.

import { spawnSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  realpathSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { HarnessError } from "../../errors.js";
import { packagePath } from "../../platform/files.js";
import { withScratchSync } from "../../platform/scratch.js";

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
    for (const file of readdirSync(packagePath("dist")).filter((name) => !LEFT_OUT.test(name)))
      cpSync(packagePath("dist", file), join(copy, "dist", file), { recursive: true });
    cpSync(packagePath("LICENSE"), join(copy, "LICENSE"));

    const dependencies: Record<string, string> = {};
    const filter = (path: string): boolean => !/\.(ts|map)$/.test(path);
    // The loop also visits the folders that it adds, and so finds what each package depends on.
    const folders = [packagePath()];
    for (const from of folders) {
      for (const name of Object.keys(readManifest(from).dependencies ?? {})) {
        if (name === BUNDLED || name in dependencies) continue;
        const folder = findPackage(name, from);
        cpSync(folder, join(copy, "node_modules", name), { recursive: true, filter });
        dependencies[name] = readManifest(folder).version;
        folders.push(folder);
      }
    }
    const { name, version, license, type, bin } = readManifest(packagePath());
    const exports = { "./package.json": "./package.json" };
    const bundleDependencies = Object.keys(dependencies);
    const manifest = {
      name,
      version,
      license,
      type,
      bin,
      exports,
      dependencies,
      bundleDependencies,
    };
    writeFileSync(join(copy, "package.json"), JSON.stringify(manifest, null, 2));

    // macOS would otherwise add a hidden second file for every file.
    const env = { ...process.env, COPYFILE_DISABLE: "1" };
    const tar = spawnSync("tar", ["-czf", "frostgate.tgz", "package"], { cwd: scratch, env });
    if (tar.status === 0) return readFileSync(join(scratch, "frostgate.tgz"));
    throw new HarnessError("SYSTEM", {
      message: `tar could not pack Frostgate for the workflow: ${tar.error?.message ?? tar.stderr}`,
      hint: "Name the tarball that you installed it from with --source FILE.",
    });
  });
}

function findPackage(name: string, from: string): string {
  const places = createRequire(join(from, "package.json")).resolve.paths(name) ?? [];
  return realpathSync(
    places.map((place) => join(place, name)).find(existsSync) ?? join(from, "node_modules", name),
  );
}

function readManifest(folder: string): Manifest {
  return JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
}
