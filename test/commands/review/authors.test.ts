import { expect, it } from "vitest";
import { frozenProject, GOOD, PROMPT } from "../../support/harness.js";
import type { Sandbox } from "../../support/sandbox.js";
import { BETTER, BREAKING } from "../../support/stories.js";

const FIRST = "first <first@localhost>";
const barred = ({ notes }) => /No approval counts from (.*?),/.exec(notes.join())?.[1];

function commitAs(project: Sandbox, author: string, text: string, ...flags: string[]) {
  project.write({ [PROMPT]: text });
  project.git("commit", "--quiet", "--all", "-m", "Edit", "--author", author, ...flags);
}

it.each([
  ["format-patch", "--stdout", FIRST, []],
  ["log", "--reverse --patch", FIRST, []],
  ["format-patch", "--stdout", "Bot <bot@localhost>", ["--trailer", `Co-authored-by: ${FIRST}`]],
])("bars who wrote a later commit of what %s %s prints: %s", async (verb, flag, who, flags) => {
  const project = await frozenProject();
  project.git("checkout", "--quiet", "-b", "own");
  commitAs(project, "Bot <bot@localhost>", BETTER);
  commitAs(project, who, BREAKING, ...flags);
  project.write({ "../own.patch": `${project.git(verb, ...flag.split(" "), "main..own")}\n` });
  expect(barred(await project.evaluate(project.path("../own.patch")))).toBe("first");
});

it.each([
  ["adds a line of its own", "Be calm.\n", "first"],
  ["only merges", "", undefined],
])("reads the author of a merge that %s", async (_what, own, expected) => {
  const project = await frozenProject();
  project.branch("own", { [PROMPT]: BREAKING });
  project.write({ [PROMPT]: `Hello.\n${GOOD}` }).commit();
  project.git("checkout", "--quiet", "own");
  project.git("merge", "--quiet", "--no-commit", "main");
  commitAs(project, FIRST, `Hello.\n${BREAKING}${own}`);
  expect(barred(await project.evaluate())).toBe(expected);
});

it.each([
  ["Diaz, Jose <jd@localhost>", "José Díaz"],
  ["jd <jose.diaz+git@localhost>", "José Díaz"],
  ["Maria Diaz <md@localhost>", undefined],
])("takes the author %s for %s", async (author, expected) => {
  const project = await frozenProject({ approvers: ["José Díaz", "second"] });
  project.git("checkout", "--quiet", "-b", "own");
  commitAs(project, author, BREAKING);
  expect(barred(await project.evaluate())).toBe(expected);
});
