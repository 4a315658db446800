import { expect, it } from "vitest";
import { replay } from "../../../src/index.js";
import { frozenProject, GOOD, PROMPT, regression } from "../../support/harness.js";
import { BREAKING, evidenceOf } from "../../support/stories.js";

const COPY = "prompts/copy.md";

/** Every prompt must cite a source, and one has a test of its own. */
const story = {
  settings: {
    targets: [
      { name: "prompts", match: ["prompts/**"], regressions: ["safety"] },
      { name: "own", match: [PROMPT], regressions: ["own"] },
    ],
    known_change_types: ["prompts/edit", "prompts/add", "own/edit"],
  },
  files: {
    "regressions/own.yaml": regression([{ id: "a", checks: [{ must_not_contain: ["Guess"] }] }], {
      id: "own",
    }),
  },
};

it("holds a failed text under a name that the failed suite does not cover", async () => {
  const project = await frozenProject(story);
  const propose = (name: string, files) => {
    project.branch(name, files);
    return project.evaluate("--head", name);
  };
  expect((await propose("edit", { [PROMPT]: `${GOOD}Guess.\n` })).verdict).toBe("REJECT");
  const copy = await propose("copy", { [COPY]: `${GOOD}\n  Guess.\n` });
  expect(evidenceOf(copy, "evidence-gate")).toContain(`the same text failed as ${PROMPT}`);
  expect((await replay(copy.id, { cwd: project.dir })).differences).toEqual([]);
  expect((await propose("other", { [COPY]: `${GOOD}Be calm.\n` })).verdict).toBe("ACCEPT");
});

it("holds a text that a person rejected under a new name, where no gate would fire", async () => {
  const project = await frozenProject(story);
  const { id } = await project.write({ [PROMPT]: BREAKING }).evaluate();
  await project.decide("reject", id, "first");
  const copy = await project.write({ [PROMPT]: GOOD, [COPY]: BREAKING }).evaluate();
  expect(evidenceOf(copy, "evidence-gate")).toContain(`failed as ${PROMPT}, in ${id}`);
});
