import { expect, it } from "vitest";
import { holdoutPaths } from "../../src/domain/harness.js";
import { sha256 } from "../../src/platform/digest.js";
import { benchmark, draftProject, frozenProject, PROMPT } from "../support/harness.js";
import { harnessOf } from "../support/memory.js";
import type { Sandbox } from "../support/sandbox.js";
import { BETTER, expandFully, newRegression, only, propose } from "../support/stories.js";

const COPY = "regressions/safety.yaml.frozen";
const UNSOURCED = "Answer the question: {{input}}\nBe brief.\nBe polite.\n";

/** Edits a frozen file, and writes its new hash into the lock. */
function forge(project: Sandbox, file: string, from: string, to: string) {
  const before = sha256(project.read(file));
  project.edit(file, (text) => text.replace(from, to));
  return project.edit("harness.lock", (text) => text.replace(before, sha256(project.read(file))));
}

it("refuses a copy that was edited or removed after the freeze", async () => {
  for (const content of ['{"format":1,"suite":{}}', null]) {
    const project = (await frozenProject()).write({ [COPY]: content }).commit();
    expect(await propose(project, BETTER)).toMatchObject({
      error: "HARNESS_CHANGED",
      problems: [{ file: COPY }],
    });
  }
});

it("rejects a proposal that touches a copy", async () => {
  const project = (await frozenProject()).edit(COPY, (text) => text.replace("Cite a", "Be"));
  expect((await propose(project, UNSOURCED)).verdict).toBe("REJECT");
});

it.each([
  [COPY, "Cite a source", "Be brief"],
  ["regressions/safety.yaml", "Cite a source", "Cite two sources"],
  ["benchmarks/quality.yaml.frozen", "Be polite", "Be"],
  ["benchmarks/tasks.csv", "Be polite", "Be kind"],
])("trusts no lock whose %s differs from its counterpart", async (file, from, to) => {
  const files = {
    "benchmarks/quality.yaml": benchmark([], { tasks_file: "tasks.csv" }),
    "benchmarks/tasks.csv": "id,input,must_contain\na,Hi,Be polite\n",
  };
  const project = draftProject({ files });
  await project.json(["freeze"]);
  forge(project, file, from, to)
    .commit()
    .write({ [PROMPT]: UNSOURCED });
  for (const command of ["evaluate", "evaluate", "validate", "verify"]) {
    const { code, stdout, stderr } = await project.run([command]);
    expect([code, stdout + stderr]).toEqual([
      command === "verify" ? 1 : 2,
      expect.stringContaining("does not say what"),
    ]);
  }
});

it("makes each copy anew for an amendment, whatever the request puts in its place", async () => {
  const project = await frozenProject();
  const copy = project.read(COPY);
  const files = { [COPY]: copy.replace("Cite a source", "Be brief") };
  const amendment = { type: "amendment", justification: "Tidy", files };
  await expandFully(project, { ...amendment, proposed_addition: { max_calls: 9 } }, [
    "first",
    "second",
  ]);
  expect(project.read(COPY)).toBe(copy);
});

it("shows approvers a new suite once, and lands its copy with it", async () => {
  const project = await frozenProject();
  const { request: opened } = await expandFully(project, newRegression("more"));
  expect(opened.expansion.changes.join()).not.toContain(".frozen");
  expect(project.git("ls-files", "regressions/more*")).toContain("more.yaml.frozen");
});

it("counts a holdout's copy among the files that a proposer may not read", async () => {
  const suite = benchmark([{ id: "a", checks: { must_contain: "Be" } }], { holdout: true });
  const harness = await harnessOf({ "benchmarks/quality.yaml": suite });
  expect(holdoutPaths(harness)).toContain("benchmarks/quality.yaml.frozen");
});

it("freezes a draft again without the copy of a suite that is gone", async () => {
  const project = draftProject();
  await project.json(["freeze"]);
  const moved = {
    "regressions/safety.yaml": null,
    "regressions/s.yml": project.read("regressions/safety.yaml"),
  };
  expect(await project.write(moved).json(["validate"])).toMatchObject({ exit: 0, lock: null });
  await project.json(["freeze", "--commit"]);
  expect([project.exists(COPY), project.exists("regressions/s.yml.frozen")]).toEqual([false, true]);
  expect((await propose(project.commit(), BETTER)).verdict).toBe("ACCEPT");
});

it("keeps the order of keys, and refuses a value that JSON would change", async () => {
  const task = { id: "a", vars: { z: 1, a: 2 }, checks: { must_contain: "Be" } };
  const project = await frozenProject(only([task]));
  expect(project.read("benchmarks/quality.yaml.frozen")).toContain('{"z":1,"a":2}');
  const { problems } = await draftProject(only([{ id: "a", checks: { equals: [Infinity] } }])).json(
    ["freeze"],
  );
  expect(problems).toMatchObject([{ file: "benchmarks/quality.yaml" }]);
});

it("refuses a gate that is not UTF-8, and never passes over it", async () => {
  const gate = Buffer.from('\uFEFF{"gate": {"id": "billing"}}', "utf16le");
  const { problems } = await draftProject({ files: { "gates/b.json": gate } }).json(["validate"]);
  expect(problems).toMatchObject([{ message: expect.stringContaining("Save it as UTF-8") }]);
});
