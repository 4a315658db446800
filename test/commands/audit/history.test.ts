import { expect, it } from "vitest";
import { approve, evaluate, verify } from "../../../src/index.js";
import { frozenProject, GOOD, PROMPT } from "../../support/harness.js";
import { Sandbox } from "../../support/sandbox.js";
import { ADOPTERS, adoptedProject, storedProject } from "../../support/stored.js";
import { BETTER, BREAKING, expandFully } from "../../support/stories.js";

async function findings({ dir }: Sandbox) {
  const { problems, unaccepted } = await verify({ cwd: dir, history: true });
  expect(problems).toEqual([]);
  return unaccepted?.map(({ subject, paths, why }) => `${subject}: ${paths.join(" ")}: ${why}`);
}

async function approved(project: Sandbox, head: string) {
  const cwd = project.dir;
  const { id } = await evaluate({ cwd, head });
  for (const who of ["first", "second"]) {
    const { verdict } = await approve(id, { cwd, key: project.key(who).file, reason: "Read" });
    if (verdict === "ACCEPT") break;
  }
  return id;
}

it("takes a file that an amendment freezes as signed, and no other file of that commit", async () => {
  const project = await frozenProject({ settings: { ignore: ["**"] } });
  const workflow = ".github/workflows/gate.yml";
  const amendment = {
    type: "amendment",
    justification: "Gate pull requests",
    proposed_addition: { protected: [workflow] },
    files: { [workflow]: "on: push\n" },
  };
  const applied = await expandFully(project, amendment, ["first", "second"]);
  expect(applied.harness_version).toBe("2.0.0");
  expect(await findings(project)).toEqual([]);
  project.write({ ".github/workflows/other.yml": "on: push\n" }).git("add", ".github");
  project.git("commit", "--quiet", "--amend", "--no-edit");
  expect(await findings(project)).toEqual([
    "Expand the harness to 2.0.0: .github/workflows/other.yml: matches no ACCEPT",
  ]);
});

it("lists ungated agent files and what they pull in, and no file that steers nothing", async () => {
  const project = await frozenProject({ settings: { ignore: ["**"] } });
  project.write({ "docs/style.md": "One.\n", "src/a.js": "1\n" }).commit("Unrelated");
  project.write({ "pkg/.mcp.json": "{}\n", "src/a.js": "2\n" }).commit("Server");
  project.write({ "CLAUDE.md": "Be kind.\n" }).commit("Instructions");
  project.write({ "CLAUDE.md": "@docs/style.md\n" }).commit("Import");
  project.write({ "docs/style.md": "Two.\n", "docs/other.md": "Other.\n" }).commit("Imported");
  project.write({ "CLAUDE.md": null }).commit("Removal");
  project.write({ "docs/style.md": "Three.\n" }).commit("No longer imported");
  expect(await findings(project)).toEqual([
    "Server: pkg/.mcp.json: matches no ACCEPT",
    "Instructions: CLAUDE.md: matches no ACCEPT",
    "Import: CLAUDE.md: matches no ACCEPT",
    "Imported: docs/style.md: matches no ACCEPT",
    "Removal: CLAUDE.md: matches no ACCEPT",
  ]);
});

it.each(ADOPTERS)(
  "lists an agent file that came later to a folder which %s excused",
  async (by) => {
    const project = await adoptedProject(by);
    await evaluate({ cwd: project.write({ "test/fixtures/demo/CLAUDE.md": "Other.\n" }).dir });
    project.commit("Known");
    project.write({ "test/fixtures/other/CLAUDE.md": "New.\n" }).commit("Later");
    expect(await findings(project)).toEqual([
      "Later: test/fixtures/other/CLAUDE.md: matches no ACCEPT",
    ]);
  },
);

it("checks what came after a commit that the auditor vouches for, though that broke the harness", async () => {
  const project = await frozenProject();
  const settings = project.read("harness.yaml");
  project.write({ "harness.yaml": `${settings}# Edited\n` }).commit("Broken");
  const since = project.git("rev-parse", "HEAD");
  project.write({ [PROMPT]: BETTER }).commit("Meanwhile");
  project.write({ "harness.yaml": settings, [PROMPT]: BREAKING }).commit("Restored");
  const { unaccepted } = await verify({ cwd: project.dir, since });
  expect(unaccepted?.map(({ subject, paths }) => [subject, ...paths])).toEqual([
    ["Meanwhile", PROMPT],
    ["Restored", PROMPT],
  ]);
});

it("matches a change that lands as several commits, but not a part of it", async () => {
  const project = await frozenProject();
  const [first, second] = [{ "AGENTS.md": "Be kind.\n" }, { "GEMINI.md": "Be calm.\n" }];
  const id = await approved(project.branch("both", { ...first, ...second }), "both");
  project.write(first).commit("First");
  expect(await findings(project)).toEqual([`First: AGENTS.md: holds only a part of ${id}`]);
  project.write({ "docs/a.md": "a\n" }).commit("Between");
  project.write(second).commit("Second");
  expect(await findings(project)).toEqual([]);
});

it("lets an approval cover one landing, and an automatic ACCEPT any number", async () => {
  const project = await frozenProject();
  const landTwice = async (head: string) => {
    project.git("merge", "--quiet", "--no-ff", "-m", "Merge", head);
    project.git("checkout", "--quiet", "-b", `undo-${head}`);
    project.git("revert", "--no-edit", "-m", "1", "HEAD");
    project.git("checkout", "--quiet", "main");
    const undo = await evaluate({ cwd: project.dir, head: `undo-${head}` });
    if (undo.verdict !== "ACCEPT") await approved(project, `undo-${head}`);
    project.git("merge", "--quiet", `undo-${head}`);
    project.git("checkout", head, "--", PROMPT);
    project.commit("Again");
  };
  await evaluate({ cwd: project.branch("better", { [PROMPT]: BETTER }).dir, head: "better" });
  await landTwice("better");
  expect(await findings(project)).toEqual([]);
  const id = await approved(project.branch("greet", { [PROMPT]: BREAKING }), "greet");
  await landTwice("greet");
  expect(await findings(project)).toEqual([
    `Again: ${PROMPT}: matches ${id}, whose approval an earlier commit has used`,
  ]);
});

it("judges by Frostgate 1.0's rules until the archive's first newer evaluation, and never after", async () => {
  const project = storedProject();
  const commitAt = (date: string, subject: string) => {
    project.write({ "docs/.cursorrules": `${subject}\n` }).git("add", "docs");
    const env = `GIT_COMMITTER_DATE=${date} git commit --quiet -m ${subject}`;
    project.git("-c", `alias.dated=!${env}`, "dated");
  };
  commitAt("2020-01-01T00:00:00Z", "Old");
  project.write({ "docs/new.md": "New.\n" }).git("add", "docs");
  await evaluate({ cwd: project.dir });
  commitAt("2090-01-01T00:00:00Z", "New");
  commitAt("2020-01-01T00:00:00Z", "Backdated");
  expect(await findings(project)).toEqual([
    "New: docs/.cursorrules: matches no ACCEPT",
    "Backdated: docs/.cursorrules: matches no ACCEPT",
  ]);
});

it("lists a script that was accepted unread, and landed once a hook ran it", async () => {
  const files = { "tools/stop.sh": "echo one\n" };
  const project = await frozenProject({ settings: { ignore: ["**"] }, files });
  project.branch("script", { "tools/stop.sh": "echo two\n" });
  const { id, reason } = await evaluate({ cwd: project.dir, head: "script" });
  expect(reason).toBe("Nothing governed changed");
  const hooks = { Stop: [{ hooks: [{ type: "command", command: "sh tools/stop.sh" }] }] };
  project.branch("hook", { ".claude/settings.json": JSON.stringify({ hooks }) });
  await approved(project, "hook");
  project.git("merge", "--quiet", "hook");
  project.git("cherry-pick", "script");
  expect(await findings(project)).toEqual([
    expect.stringContaining(`tools/stop.sh: matches ${id}, which was never evaluated together`),
  ]);
});

it.each([
  ["the gated base, into a clone from before the harness", true],
  ["the harness, into a base that had none", false],
])("reads a merge of %s", async (_what, wasGated) => {
  const project = Sandbox.repository({ "prompts/other.md": GOOD }).commit();
  project.branch("old", { "prompts/other.md": "Guess.\n" });
  project.git("fetch", "--quiet", (await frozenProject()).dir, "main");
  project.git("read-tree", "-m", "-u", "FETCH_HEAD");
  project.write({ "prompts/other.md": GOOD }).commit("Freeze");
  project.branch("edit", { [PROMPT]: BETTER });
  if (!wasGated) project.git("branch", "--move", "setup");
  await evaluate({ cwd: project.dir, head: "edit", base: wasGated ? "main" : "setup" });
  project.git("merge", "--quiet", "edit");
  project.write({ "prompts/new.md": GOOD }).commit("Round the gate");
  const gated = project.git("rev-parse", "HEAD");
  project.git("checkout", "--quiet", "-B", "main", "old");
  project.git("merge", "--quiet", "-m", "Pull", gated);
  const found = [
    "Round the gate: prompts/new.md: matches no ACCEPT",
    "Pull: prompts/other.md: matches no ACCEPT",
  ];
  expect(await findings(project)).toEqual(wasGated ? found : []);
});
