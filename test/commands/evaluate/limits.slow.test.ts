// The limits on a change, through the built command. Large trees are made of shared git objects.
import { execFileSync } from "node:child_process";
import { truncateSync } from "node:fs";
import { expect, it } from "vitest";
import { MIB } from "../../../src/platform/limits.js";
import { frozenProject, PROMPT } from "../../support/harness.js";
import { ENV, type Sandbox } from "../../support/sandbox.js";

const SMALL_HEAP = { env: { NODE_OPTIONS: "--max-old-space-size=400" } };

function plumbing({ dir }: Sandbox, input: string | Buffer, ...args: string[]) {
  return execFileSync("git", args, { cwd: dir, env: ENV, input, encoding: "utf8" }).trim();
}

function treeOf(project: Sandbox, count: number, entry: (at: number) => string) {
  const lines = Array.from({ length: count }, (_none, at) => `${entry(at)}\t${at}.md\n`);
  return plumbing(project, lines.join(""), "mktree");
}

function blobOf(project: Sandbox, content: string | Buffer) {
  return `100644 blob ${plumbing(project, content, "hash-object", "-w", "--stdin")}`;
}

/** A commit on main with one more folder, or with that folder in the place of another. */
function commitWith(project: Sandbox, name: string, tree: string, without = name) {
  const kept = project
    .git("ls-tree", "main")
    .split("\n")
    .filter((line) => !line.endsWith(`\t${without}`));
  const root = plumbing(project, [...kept, `040000 tree ${tree}\t${name}\n`].join("\n"), "mktree");
  return project.git("commit-tree", root, "-p", "main", "-m", name);
}

async function evaluate(project: Sandbox, ...args: string[]) {
  const { code, stdout } = await project.start(
    ["evaluate", ...args, "--format", "json"],
    SMALL_HEAP,
  ).done;
  return { ...JSON.parse(stdout), exit: code };
}

async function expectRefused(project: Sandbox, args: string[], words: string) {
  const refusal = await evaluate(project, ...args);
  expect(refusal).toMatchObject({ exit: 2, error: "BAD_INPUT" });
  expect(JSON.stringify(refusal)).toContain(words);
  expect(project.entries().filter(({ kind }) => kind === "run")).toEqual([]);
}

it("refuses a branch or a patch of too many files", async () => {
  const project = await frozenProject();
  const blob = blobOf(project, "a\n");
  const thousand = treeOf(project, 1000, () => blob);
  const million = treeOf(project, 1000, () => `040000 tree ${thousand}`);
  await expectRefused(project, ["--head", commitWith(project, "docs", million)], "100000 files");
  const added = (_none: unknown, at: number) =>
    `--- /dev/null\n+++ b/docs/${at}\n@@ -0,0 +1 @@\n+a\n`;
  project.write({ "../c.patch": Array.from({ length: 100_001 }, added).join("") });
  await expectRefused(project, ["../c.patch"], "100000 files");
});

it("refuses too many bytes in a branch, a patch or the working tree", async () => {
  const project = await frozenProject();
  const blob = blobOf(project, Buffer.alloc(3 * MIB));
  const head = commitWith(
    project,
    "docs",
    treeOf(project, 1000, () => blob),
  );
  await expectRefused(project, ["--head", head], "256 MiB");
  project.write({
    "../c.patch": `diff --git a/a b/a\nnew file mode 100644\nGIT binary patch\nliteral ${2560 * MIB}\n`,
  });
  await expectRefused(project, ["../c.patch"], "256 MiB");
  truncateSync(project.path("../c.patch"), 640 * MIB);
  await expectRefused(project, ["../c.patch"], "64 MiB");
  for (let at = 0; at < 80; at += 1)
    truncateSync(
      project.write({ [`prompts/${at}.bin`]: `${at}` }).path(`prompts/${at}.bin`),
      32 * MIB,
    );
  await expectRefused(project, [], "256 MiB");
});

it("refuses too much text for the gates, also where an import brings it in", async () => {
  const text = "Be brief and be polite.\n".repeat(MIB);
  const project = await frozenProject({ files: { "docs/long.md": text } });
  await expectRefused(project.write({ [PROMPT]: text }), [], "16 MiB of text");
  project.git("checkout", PROMPT);
  await expectRefused(project.write({ "CLAUDE.md": "@docs/long.md\n" }), [], "16 MiB of text");
});

it("decides on 20,000 moved files, and a signal stops it on the way", async () => {
  const project = await frozenProject({ settings: { ignore: ["old/**", "new/**"] } });
  const [a, b] = [blobOf(project, "a\n"), blobOf(project, "b\n")];
  const files = treeOf(project, 20_000, (at) => (at % 2 === 0 ? a : b));
  project.git("update-ref", "refs/heads/main", commitWith(project, "old", files));
  const head = commitWith(project, "new", files, "old");

  // Whichever step the signal meets, it may not be lost.
  for (let afterMs = 100; afterMs <= 700; afterMs += 50) {
    const { child, done } = project.start(["evaluate", "--head", head]);
    setTimeout(() => child.kill("SIGTERM"), afterMs);
    expect([null, 2], `after ${afterMs} ms`).toContain((await done).code);
  }
  const { verdict, changes } = await evaluate(project, "--head", head);
  expect([verdict, changes.length]).toEqual(["ACCEPT", 40_000]);
});
