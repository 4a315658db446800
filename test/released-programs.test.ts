// What was written against a release must keep working in every later one.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { ENV, ROOT } from "./support/sandbox.js";
import { FIXTURES } from "./support/stored.js";

const stored = (name: string) => join(FIXTURES, "release-1.0.0", name);

it("a loop that was written for the library of 1.0.0 prints what it did then", () => {
  const printed = execFileSync(process.execPath, [stored("program.mjs")], {
    env: ENV,
    encoding: "utf8",
  });
  expect(printed).toBe(readFileSync(stored("program.txt"), "utf8"));
});

// Another test holds that page to the help that the commands print.
it("every command and flag of 1.0.0 is still in the command reference", () => {
  const usages = readFileSync(join(ROOT, "docs/commands.md"), "utf8").split("Usage: frostgate ");
  for (const line of readFileSync(stored("flags.txt"), "utf8").trim().split("\n")) {
    const [command, flags] = line.split(":");
    const usage = usages.find((each) => each.startsWith(`${command} [`.trimStart()));
    expect(usage?.split(/[\s,]+/), command).toEqual(
      expect.arrayContaining(flags.split(" ").filter(Boolean)),
    );
  }
});
