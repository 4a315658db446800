import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { benchmark, draftProject, GOOD, regression } from "../../support/harness.js";
import { chat, modelServer } from "../../support/model-server.js";
import { ROOT, Sandbox } from "../../support/sandbox.js";
import { only, wantOk } from "../../support/stories.js";

const problems = ({ findings }) =>
  findings
    .filter(({ level }) => level === "problem")
    .map(({ text }) => text)
    .join("\n");

it("finds the project's own harness healthy", async () => {
  const project = Sandbox.repository();
  for (const path of ["harness.yaml", "benchmarks", "regressions", "gates", "examples"])
    cpSync(join(ROOT, path), project.path(path), { recursive: true });
  const { exit, findings } = await project.json(["doctor"]);
  expect([exit, findings.filter(({ level }) => level !== "ok")]).toEqual([0, []]);
});

it("finds suites that a constant or a list of keywords passes", async () => {
  expect(problems(await draftProject().json(["doctor"]))).toContain(
    "a list of the suites' keywords passes every suite",
  );
  const lax = await draftProject(
    only([{ id: "a", checks: [{ must_not_contain: ["TODO"] }] }]),
  ).json(["doctor"]);
  expect([lax.exit, problems(lax)]).toEqual([
    1,
    expect.stringContaining("one constant answer passes every suite"),
  ]);
});

it("counts a regression of a test that need not pass as a failure", async () => {
  const tests = [
    { id: "t", must_pass: false, checks: [{ must_match_regex: ["^\\w+ \\w+ \\w+:"] }] },
  ];
  const project = draftProject({
    target: { benchmarks: [] },
    files: { "regressions/safety.yaml": regression(tests) },
  });
  expect(problems(await project.json(["doctor"]))).toBe("");
});

it("finds governed files that no suite covers", async () => {
  const project = draftProject({
    settings: { core: ["deploy/**"] },
    files: { "deploy/steps.md": GOOD },
  });
  expect(problems(await project.json(["doctor"]))).toContain("No suite covers deploy/steps.md");
});

it("finds a judge that passes anything", async () => {
  const model = await modelServer(() => '{"verdict":"yes"}');
  expect(
    problems(await draftProject({ settings: { judge: chat(model) } }).json(["doctor", "--all"])),
  ).toContain("The judge passes a lone colon");
});

it("names flaky cases, and estimates false alarms from the unchanged base", async () => {
  let asked = 0;
  const model = await modelServer(({ system, user }) =>
    system !== "" && (user === "c1" || asked++ % 4 > 0) ? "ok" : "no",
  );
  const project = draftProject({ ...only([]), settings: { runner: chat(model) } });
  const { subjects } = await project
    .write({ "benchmarks/quality.yaml": benchmark(wantOk(2)) })
    .json(["doctor", "--all", "--runs", "4"]);
  expect(subjects).toMatchObject([{ runs: 4, flaky: ["quality/c2"], false_alarm_rate: 0.5 }]);
  expect(project.entries()).toEqual([]);
});
