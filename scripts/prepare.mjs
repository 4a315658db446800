// npm runs this in a fresh clone when it installs from a git URL. For a global install it does so
// without the build tools, and links that clone, which it then deletes, into the global folder.
import { execSync } from "node:child_process";
import { existsSync, lstatSync, mkdirSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";

const run = (command) => execSync(command, { stdio: "inherit" });
const { npm_config_global: isGlobal, npm_config_global_prefix: prefix = "" } = process.env;

if (isGlobal === "true" && !existsSync("node_modules/esbuild"))
  run("npm ci --global=false --include=dev --ignore-scripts");
run("npm run build --global=false");

const installed = join(prefix, "lib/node_modules/frostgate");
const isLink = lstatSync(installed, { throwIfNoEntry: false })?.isSymbolicLink();
// A link to a checkout of one's own, as `npm link` makes, stays.
if (isGlobal === "true" && isLink && /git-clone/.test(realpathSync(installed))) {
  rmSync(installed);
  mkdirSync(installed);
}
