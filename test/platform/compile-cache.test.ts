import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { expect, it } from "vitest";
import { CLI, Sandbox } from "../support/sandbox.js";

it("keeps compiled code for each command, and never runs it for another bundle", () => {
  const bundle = (word: string) => ({ "cli.cjs": `exports.main = () => console.log("${word}");` });
  const dist = new Sandbox();
  dist.write({ "frostgate.cjs": dist.read(CLI), ...bundle("one") });
  const run = (command: string) =>
    execFileSync(process.execPath, [dist.path("frostgate.cjs"), command], { encoding: "utf8" });
  const written = () => statSync(dist.path("cli.cjs.cache")).ino;

  expect(run("log")).toBe("one\n");
  const first = written();
  expect([run("log"), written()]).toEqual(["one\n", first]);
  run("status");
  expect(dist.read("cli.cjs.cache")).toMatch(/^\S+ log status\n/);

  // V8 itself compares only the length of the source.
  dist.write(bundle("two"));
  expect(run("log")).toBe("two\n");
  dist.edit("cli.cjs.cache", (text) => text.replace(/\n.*/s, "\njunk"));
  expect(run("log")).toBe("two\n");
});
