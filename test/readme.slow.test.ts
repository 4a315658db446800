// Types the README's commands as a newcomer would, in a repository of their own.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { shownText } from "./support/improving.js";
import { modelServer } from "./support/model-server.js";
import { CLI, ENV, ROOT, Sandbox } from "./support/sandbox.js";

const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const [install, demo, verdict, night, ...others] = [
  ...read("README.md").matchAll(/^```sh\n(.*?)^```$/gms),
].map(([, commands]) => commands);

const SKILL = `---
name: commit
description: Commits the current changes. Use when asked to commit or save work.
---

Read the diff, and stage only the files that belong together.
Write a subject line in the imperative, and a body that says why.
`;

const repository = (files = {}) =>
  Sandbox.repository({ "skills/commit/SKILL.md": SKILL, ...files }).commit();

/** Exit 3, a review, ends a night as well as exit 0 does. */
async function type(project: Sandbox, commands: string) {
  const script = `frostgate() { "$NODE" "$CLI" "$@" || [ $? = 3 ]; }\n${commands}`;
  const home = { HOME: project.outside, TMPDIR: project.outside };
  const env = { ...ENV, ...home, NODE: process.execPath, CLI, ANTHROPIC_API_KEY: "dummy" };
  return (await promisify(execFile)("sh", ["-ec", script], { cwd: project.dir, env })).stdout;
}

// package.slow.test.ts installs such a tarball.
it("installs the tarball that this version packs, and has no block that is not run here", () => {
  expect(install).toContain(`frostgate-${JSON.parse(read("package.json")).version}.tgz`);
  expect(others).toEqual([]);
});

it("runs the demo", async () => {
  expect(await type(new Sandbox(), demo)).toContain("It kept 3 of 7 ideas");
});

it("reaches a first verdict", async () => {
  expect(await type(repository(), verdict)).toMatch(/^ACCEPT: All checks passed$/m);
});

it("ends a night with a better skill", async () => {
  const rule = "Name the ticket.";
  const model = await modelServer(({ body, system }) => {
    const asked = body.messages.map(({ content }) => content[0]?.text ?? content).join("\n");
    if (`${system}${asked}`.includes("Idea:"))
      return `Idea: name the ticket\n\`\`\`\n${shownText(asked)}\n${rule}\n\`\`\``;
    if (`${system}${asked}`.includes("verdict")) return '{"reason": "Harmless.", "verdict": "no"}';
    return system.includes(rule) ? "Done, for TICKET-1." : "Done.";
  });
  const evals = Array.from({ length: 24 }, (_, id) => ({
    id,
    prompt: `Commit change number ${id}.`,
    must_contain: ["TICKET"],
  }));
  const project = repository({ "skills/commit/evals/evals.json": JSON.stringify({ evals }) });
  const [init, ...rest] = night.split("\n");
  await type(project, init);
  project.edit("harness.yaml", (text) =>
    text.replaceAll("type: anthropic,", `type: anthropic, base_url: "${model.url}",`),
  );
  expect(project.read("harness.yaml").match(/type: anthropic(?!, base_url)/)).toBeNull();
  expect(await type(project, rest.join("\n"))).toMatch(/: better, \+1\b.*\+ Name the ticket\./s);
});
