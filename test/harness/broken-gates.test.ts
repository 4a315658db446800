import { expect, it } from "vitest";
import { loadHarness } from "../../src/commands/project/project.js";
import { buildLock, storeLock } from "../../src/domain/lock.js";
import { readDraft } from "../../src/harness/load.js";
import { replay, validate, verify } from "../../src/index.js";
import { withRepository } from "../../src/platform/git/repository.js";
import { draftProject, frozenProject, gate, PROMPT } from "../support/harness.js";
import { BETTER, evidenceOf, expandFully } from "../support/stories.js";

const billing = (when: object = { paths: ["billing/**"] }) =>
  JSON.stringify(gate("billing", { when, approvers: 2 }));

/** Freezes these files too, as a release did that had no objection to them. */
async function frozenWith(files: Record<string, string>) {
  const project = (await frozenProject()).write(files);
  const loaded = await withRepository(project.dir, async (repository) =>
    loadHarness((await readDraft(repository, undefined)).snapshot, ""),
  );
  const { text } = storeLock(buildLock(loaded, { previous: null }));
  project.write({ "harness.lock": text }).git("add", "--all");
  project.git("commit", "--quiet", "--amend", "--no-edit");
  return project;
}

it.each([
  ["gates/billing.yam", billing()],
  ["gates/billing.json", billing().replace('"gate"', '"gates"')],
  ["gates/billing.json", billing({ change_types: ["prompt/edit"] })],
])("people decide in place of %s until it is corrected: %s", async (file, content) => {
  const project = await frozenWith({ [file]: content });
  const cwd = project.dir;
  project.branch("docs", { "docs/a.md": "Text.\n" });
  expect((await project.evaluate("--head", "docs")).verdict).toBe("ACCEPT");
  project.branch("edit", { [PROMPT]: BETTER });
  const held = await project.evaluate("--head", "edit");
  expect(evidenceOf(held, "evidence-gate")).toContain(`the gate in ${file} cannot fire`);
  expect((await project.decide("approve", held.id, "first")).verdict).toBe("PENDING_HUMAN_REVIEW");
  expect((await project.decide("approve", held.id, "second")).verdict).toBe("ACCEPT");

  const files = { [file]: null, "gates/billing.yaml": billing() };
  const amendment = { type: "amendment", justification: "A slip", proposed_addition: {}, files };
  await expandFully(project, amendment, ["first", "second"]);
  const after = await project.evaluate("--head", "edit");
  expect([after.verdict, after.human_gates.triggered]).toEqual(["ACCEPT", []]);
  expect((await replay(held.id, { cwd })).differences).toEqual([]);
  expect((await verify({ cwd })).ok).toBe(true);
});

it("holds nothing for a frozen note, or for the backup of a gate that works", async () => {
  const project = await frozenWith({
    "gates/notes.txt": "Each gate here asks a person.\n",
    "gates/billing.yaml": billing(),
    "gates/billing.yaml.bak": billing(),
  });
  expect((await project.write({ [PROMPT]: BETTER }).evaluate()).verdict).toBe("ACCEPT");
});

it("refuses to freeze a gate for a type of change that no target has", async () => {
  const files = { "gates/billing.json": billing({ change_types: ["prompt/edit"] }) };
  await expect(validate({ cwd: draftProject({ files }).dir })).rejects.toMatchObject({
    problems: [{ message: expect.stringContaining('"prompts/edit"') }],
  });
});

it("fires a gate on the files that it names, though a catch-all ignores them", async () => {
  const project = await frozenProject({
    settings: { ignore: ["**", "billing/notes/**"] },
    files: {
      "gates/billing.json": billing(),
      "gates/any.json": JSON.stringify(gate("any", { when: { paths: ["**"] } })),
    },
  });
  project.branch("others", { "billing/notes/a.txt": "One\n", "src/a.txt": "One\n" });
  expect((await project.evaluate("--head", "others")).verdict).toBe("ACCEPT");
  project.branch("prices", { "billing/prices.txt": "One\n" });
  expect((await project.evaluate("--head", "prices")).human_gates.pending).toContain("billing");
  project.git("merge", "--quiet", "prices");
  const { unaccepted } = await verify({ cwd: project.dir });
  expect(unaccepted).toMatchObject([{ paths: ["billing/prices.txt"] }]);
});
