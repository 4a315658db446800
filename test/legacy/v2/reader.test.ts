// Frostgate 1.1 froze this harness from files in UTF-16, a code fence, semicolons and misnamed JSON Lines.
import { expect, it } from "vitest";
import { log } from "../../../src/index.js";
import { fixtureKey, storedProject } from "../../support/stored.js";

const PROMPT = "prompts/answer.md";
const open = () => storedProject("release-2-saved-files");

it("gives each file that an earlier release froze the meaning that it had", async () => {
  const project = open();
  expect(await project.json(["validate"])).toMatchObject({ exit: 0, lock: expect.any(String) });
  const [old] = await log({ cwd: project.dir });
  expect(await project.json(["replay", old.id])).toMatchObject({ matches: true });

  const worse = await project.write({ [PROMPT]: "Be brief.\nA stamp costs 2.5.\n" }).evaluate();
  const failed = ({ cases }) => cases.filter(({ pass }) => !pass).map((each) => each.case);
  const { benchmarks, regressions } = worse;
  expect([benchmarks.quality, regressions.safety, regressions.tone].map(failed)).toEqual([
    ["polite"],
    ["sourced"],
    ["1.10"],
  ]);
});

it("expands that harness, and copies only the suite that is new", async () => {
  const project = open().write({ "../more.csv": "id,input,must_contain\nstamp,Hi,stamp\n" });
  const flags = ["--suite", "quality", "-m", "One more", "--key", fixtureKey(project, "first")];
  const expanded = await project.json(["expand", "--add-cases", "../more.csv", ...flags]);
  expect(expanded).toMatchObject({ exit: 0, applied: { branch: "main" } });
  expect(project.git("ls-files", "*.frozen").trim()).toBe("benchmarks/quality-v2.yaml.frozen");

  const result = await project.edit(PROMPT, (text) => `${text}Offer a refund.\n`).evaluate();
  expect(result.reason).toBe("Requires approval: billing-gate");
  expect(result.benchmarks["quality-v2"].cases).toMatchObject(
    ["polite", "brief", "stamp"].map((id) => ({ case: id, pass: true })),
  );
  expect(await project.json(["verify", "--history"])).toMatchObject({ ok: true });
});
