// Installs the last commit as users do, outside the checkout, and runs its main job.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { GOOD } from "./support/harness.js";
import { ENV, ROOT, Sandbox, temporary } from "./support/sandbox.js";

const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const INSTALL_MS = 900_000;

/** `npm test` hands its own settings down, such as which folder to install into. */
function npm(cwd: string, ...args: string[]) {
  const own = /^npm_(package|lifecycle|command|config_(local_prefix|global_prefix|prefix)$)/;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !own.test(name)));
  execFileSync("npm", [...args, "--no-audit", "--no-fund"], { cwd, env, stdio: "pipe" });
}

function gitUrl() {
  const remote = new Sandbox();
  remote.git("init", "--quiet", "--bare", "--initial-branch=main");
  remote.git("fetch", "--quiet", "--depth=1", `file://${ROOT}`, "HEAD:main");
  return `git+file://${remote.dir}`;
}

function tarball() {
  const folder = temporary();
  npm(folder, "pack", gitUrl());
  return join(folder, `frostgate-${version}.tgz`);
}

it.each([
  ["a tarball", tarball],
  ["a git URL", gitUrl],
])(
  "runs when installed from %s, globally and as a dependency",
  (_name, make) => {
    const [source, prefix, user] = [make(), temporary(), new Sandbox()];
    npm(prefix, "install", "--global", "--prefix", prefix, source);
    npm(user.write({ "package.json": "{}" }).dir, "install", source);

    for (const bin of [join(prefix, "bin/frostgate"), user.path("node_modules/.bin/frostgate")]) {
      const project = Sandbox.repository({ "prompts/a.md": GOOD }).commit();
      const env = { ...ENV, HOME: project.outside, TMPDIR: project.outside };
      const run = (...args: string[]) =>
        execFileSync(bin, args, { cwd: project.dir, env, encoding: "utf8", stdio: "pipe" });
      expect(run("--version")).toBe(`${version}\n`);
      expect(run("demo")).toContain("Verified");
      run("init");
      run("freeze", "--commit");
      project.write({ "prompts/a.md": `${GOOD}Be brief.\n` });
      expect(run("evaluate")).toMatch(/^ACCEPT/);
    }
  },
  INSTALL_MS,
);

it("names no registry in its lock file", () => {
  expect(readFileSync(join(ROOT, "package-lock.json"), "utf8")).not.toContain('"resolved"');
});
