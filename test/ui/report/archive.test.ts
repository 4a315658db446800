import { parse } from "csv-parse/sync";
import { expect, it } from "vitest";
import { signedExpansion } from "../../support/expanding.js";
import { frozenProject, GOOD, PROMPT } from "../../support/harness.js";
import { serve, submit } from "../../support/server.js";

it("lists a review that was carried over as replaced, and not among the rejections", async () => {
  const project = await frozenProject();
  const { id } = await submit(project, `${GOOD}Read the API key from the environment.\n`);
  const cases = [{ id: "more", input: "Well?", checks: [{ must_contain: ["Be brief"] }] }];
  project.write({ [PROMPT]: GOOD, "../more.json": JSON.stringify(cases) });
  await signedExpansion(project, ["--add-cases", "../more.json", "--suite", "quality"]);
  const [later] = await project.json(["pending"]);

  const { stdout } = await project.run(["log"]);
  expect(stdout).toMatch(new RegExp(`${id} .* REPLACED .*Replaced by ${later.id}`));
  expect(stdout).not.toContain("REJECT");
  expect((await project.run(["log", "--verdict", "reject"])).stdout).not.toContain(id);
  const [row] = parse((await project.run(["log", "--format", "csv"])).stdout, { columns: true });
  expect(row).toMatchObject({ id, replaced_by: later.id });
  const { get } = await serve(project);
  for (const path of ["/archive", `/subject?path=${PROMPT}`]) {
    expect((await get(path)).text).toContain("REPLACED");
    expect((await get(path)).text).not.toContain("REJECT");
  }
});
