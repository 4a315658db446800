// Frostgate is on no registry, so a workflow installs it from a tarball that is frozen with the
// harness. This packs the running command, so that installing it fetches nothing.

import { spawnSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { HarnessError } from "../../errors.js";
import { packagePath } from "../../platform/files.js";
import { withScratchSync } from "../../platform/scratch.js";

/** The library, which the command does not load, and compiled code that suits only this machine. */
const LEFT_OUT = /^(index\.js|chunks|types)$|\.cache/;

export function packRunningCopy(): Buffer {
  return withScratchSync((scratch) => {
    const copy = join(scratch, "package");
    for (const file of readdirSync(packagePath("dist")).filter((name) => !LEFT_OUT.test(name)))
      cpSync(packagePath("dist", file), join(copy, "dist", file), { recursive: true });
    cpSync(packagePath("LICENSE"), join(copy, "LICENSE"));
    // The one dependency is for the library's types.
    const { name, version, license, type, bin } = JSON.parse(
      readFileSync(packagePath("package.json"), "utf8"),
    );
    const exports = { "./package.json": "./package.json" };
    const manifest = { name, version, license, type, bin, exports };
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
