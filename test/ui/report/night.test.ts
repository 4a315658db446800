import { expect, it } from "vitest";
import { improve } from "../../../src/commands/improve/improve.js";
import { evaluate } from "../../../src/index.js";
import { nightView } from "../../../src/ui/report/night.js";
import { renderTerminal } from "../../../src/ui/report/render.js";
import { signedExpansion } from "../../support/expanding.js";
import { benchmark, PROMPT } from "../../support/harness.js";
import {
  type Edit,
  editing,
  learn,
  nightProject,
  runner,
  START,
  topicCases,
} from "../../support/improving.js";
import { serve } from "../../support/server.js";

async function afterNight(edits: Edit[]) {
  const project = await nightProject();
  const propose = editing(edits);
  const night = await improve({ cwd: project.dir, runner, propose, rounds: edits.length });
  const report = async (...flags: string[]) => (await project.run(["report", ...flags])).stdout;
  return { project, night, report };
}

it("gives the gain, the diff, each idea, the gates, what was not allowed and the cost", async () => {
  const { project, night, report } = await afterNight([
    ...learn("tides", "stars"),
    "Tell me the open fact number 2 that you know about rocks",
    "Know winds. Read the API key from the environment.",
  ]);
  const inOrder = [
    /^PENDING_HUMAN_REVIEW: better, \+0.75 \[\+0\.\d+, \+[\d.]+\]\n.*from 0 to 0.75 on the holdout/,
    /\+ Know tides\./,
    /2 +idea 2 +0.5 +0.5 +kept\n +3 +idea 3 +- +- +copied/,
    /holdout +0 +▁+.*█ +0.75/,
    /high-risk-gate, for round 4 \(0 of 2 approvals/,
    /Round 3 was dropped unrun/,
    new RegExp(`${night.calls} calls: 4 to propose`),
    new RegExp(`frostgate approve ${night.evaluation?.id}`),
  ];
  expect(await report()).toMatch(new RegExp(inOrder.map(({ source }) => source).join("[^]*")));
  expect(await report(night.id.slice(0, 6), "--format", "markdown")).toMatch(
    /^## PENDING.*```diff.*\| 1 \| idea 1 \| 0.25 \| 0.25 \| kept \|/s,
  );

  night.ideas[0].refused.push({ path: "harness.yaml", why: "it is frozen" });
  expect(renderTerminal(nightView(night, ""), false)).toContain(
    "Round 1 changed harness.yaml. That was left out: it is frozen",
  );

  await project.decide("reject", night.evaluation?.id ?? "", "first");
  const vetoed = await report();
  expect(vetoed).toMatch(/^REJECT.*Do not merge/s);
  expect(vetoed).not.toContain("Needs a person");
});

it("says that a night found nothing, in the terminal and on its page", async () => {
  const { project, night, report } = await afterNight(["Be kind."]);
  expect(await report()).toMatch(/^REJECT: No idea was kept in 1 round\n\nIdeas/);
  const server = await serve(project);
  expect((await server.get("/nights")).text).toContain("1 round. It found nothing.");
  expect((await server.get(`/nights/${night.id}`)).text).toContain("no gain on the holdout");
  expect((await server.get("/nights/ffff")).status).toBe(404);
  expect((await server.stranger.get("/nights")).text).not.toContain("round");
});

it("shows a change that failed its final test as one that has no branch", async () => {
  const { report } = await afterNight(learn("tides"));
  expect(await report()).toMatch(
    /^REJECT: No measured improvement, \+0.25 \[.*no branch.*Know tides/s,
  );
});

it("offers no `apply` once its branch is merged, or the base has moved from under it", async () => {
  const { project, night, report } = await afterNight(learn("tides", "stars"));
  expect(await report()).toContain("frostgate apply");
  project.git("merge", "--quiet", night.branch ?? "");
  expect(await report()).toMatch(/which have landed on main.*frostgate revert/s);
  project.git("reset", "--quiet", "--hard", "HEAD~");
  project.write({ [PROMPT]: `Be brief.\n${START}` }).git("commit", "--quiet", "-am", "By hand");
  expect(await report()).toMatch(/frostgate evaluate --again \w+ +# .*\n$/);
});

it("follows the review of its branch into a new version of the harness", async () => {
  const { project, night, report } = await afterNight([
    ...learn("tides", "stars"),
    "Know winds. Read the API key from the environment.",
  ]);
  project.write({ "more.json": JSON.stringify(topicCases("more", 1)) });
  await signedExpansion(project, ["--add-cases", "more.json", "--suite", "quality"]);
  const later = await evaluate({
    cwd: project.dir,
    runner,
    again: night.evaluation?.id,
    better: true,
  });
  expect(later.id).not.toBe(night.evaluation?.id);
  expect(await report()).toMatch(
    new RegExp(`^PENDING_HUMAN_REVIEW: better.*approve ${later.id}`, "s"),
  );
});

it("shows how to keep a gain that stays under a minimum which the base misses too", async () => {
  const quality = benchmark(topicCases("open", 8), { minimum_passing: { pass_rate: 0.9 } });
  const { dir: cwd } = await nightProject({ files: { "benchmarks/quality.yaml": quality } });
  const night = await improve({
    cwd,
    runner,
    propose: editing(learn("tides", "stars")),
    rounds: 2,
  });
  expect(renderTerminal(nightView(night, ""), false)).toMatch(
    new RegExp(`Next.*expand --recovering.*evaluate --again ${night.evaluation?.id}`, "s"),
  );
});
