import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { GOOD } from "./support/harness.js";
import { ENV, ROOT, Sandbox } from "./support/sandbox.js";

it("runs from only the files that the package ships", () => {
  const project = Sandbox.repository({ "prompts/a.md": GOOD }).commit();
  const { files, bin, version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  for (const path of [...files.filter((path) => !path.startsWith("!")), "package.json"])
    cpSync(join(ROOT, path), project.path(`../package/${path}`), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), project.path("../node_modules"));
  const env = { ...ENV, HOME: project.outside, TMPDIR: project.outside };
  const run = (...args: string[]) =>
    execFileSync(project.path(`../package/${bin.frostgate}`), args, {
      cwd: project.dir,
      env,
      encoding: "utf8",
    });
  expect(run("--version")).toBe(`${version}\n`);
  expect(run("demo")).toContain("Verified");
  expect(run("init")).toContain("frostgate freeze");
});

it("names no registry in its lock file", () => {
  expect(readFileSync(join(ROOT, "package-lock.json"), "utf8")).not.toContain('"resolved"');
});
