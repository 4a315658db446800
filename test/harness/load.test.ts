import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { freeze, validate } from "../../src/index.js";
import { draftProject, frozenProject, GOOD, gate, PROMPT, regression } from "../support/harness.js";
import { ROOT, Sandbox } from "../support/sandbox.js";
import { BETTER, evidenceOf, propose } from "../support/stories.js";

const QUALITY = "benchmarks/quality.yaml";

describe("validate", () => {
  it("reports every problem at once, each with its file, line and fix", async () => {
    const project = draftProject({
      target: { regressions: ["safty"] },
      files: {
        [QUALITY]: [
          "benchmark:",
          "  id: quality",
          "  version: 1.0.0",
          "  frozen: true",
          "  tasks:",
          "    - id: a",
          "      check: [{ must_contain: [x] }]",
          "    - id: b",
          "      checks: [{ must_contian: [x] }]",
          "  minimum_passing: { pas_rate: 0.8 }",
        ].join("\n"),
      },
    });
    const { code, stdout, stderr } = await project.run(["validate"]);
    expect([code, stdout]).toEqual([2, ""]);
    expect(stderr).toContain(
      'benchmarks/quality.yaml:7: unknown key "check". Did you mean "checks"?',
    );
    expect(stderr).toContain(
      'quality.yaml:9: unknown key "must_contian". Did you mean "must_contain"?',
    );
    expect(stderr).toMatch(/quality.yaml:10: the minimum "pas_rate" .* Did you mean "pass_rate"\?/);
    expect(stderr).toMatch(/harness.yaml:\d+: no suite .* Did you mean "safety"\?/);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  it("refuses a quorum out of reach", async () => {
    const files = { "gates/g.yaml": gate("g", { when: { paths: ["x"] }, approvers: 3 }) };
    const { code, stderr } = await draftProject({ files }).run(["validate"]);
    expect([code, stderr]).toEqual([2, expect.stringContaining("needs 3 approvers")]);
  });

  it.each([
    ["gates/g.json", JSON.stringify({ about: "Docs", ...gate("g", { when: { paths: ["x"] } }) })],
    ["gates/g.json", JSON.stringify({ gates: [] })],
    ["gates/g.yaml.txt", "gate: { id: g, when: { paths: [x] }, approvers: 1, timeout: 1h }"],
    ["gates/g.yaml", "constructor: 1\ngate: { id: g }"],
  ])("never passes over %s, which would be a gate but for a slip: %s", async (file, content) => {
    const project = draftProject({ files: { [file]: content, "gates/README.md": "Ours." } });
    const { problems } = await validate({ cwd: project.dir }).catch((error) => error);
    expect(new Set(problems.map((problem: { file: string }) => problem.file))).toEqual(
      new Set([file]),
    );
  });

  it("checks a draft anew when it was edited after a freeze that is not committed", async () => {
    const project = draftProject();
    await freeze({ cwd: project.dir });
    const checks = [{ must_not_match_regex: ["[[:digit:]]"] }];
    project.write({ "regressions/safety.yaml": regression([{ id: "a", checks }]) });
    await expect(validate({ cwd: project.dir })).rejects.toMatchObject({ code: "HARNESS_INVALID" });
  });

  it("refuses to freeze a pattern in another dialect", async () => {
    const checks = [{ must_not_match_regex: ["[[:digit:]]"] }];
    const project = draftProject({
      files: { "regressions/safety.yaml": regression([{ id: "a", checks }]) },
    });
    for (const command of [validate, freeze]) {
      await expect(command({ cwd: project.dir })).rejects.toMatchObject({
        problems: [{ file: "regressions/safety.yaml", message: expect.stringContaining("POSIX") }],
      });
    }
  });

  it("only warns when there are no approvers", async () => {
    const summary = await draftProject({ approvers: [] }).json(["freeze"]);
    expect(summary.exit).toBe(0);
    expect(summary.warnings.join()).toContain("can only time out");
  });

  it("says what to do outside a repository, without a harness, and before the freeze", async () => {
    expect((await new Sandbox().run(["evaluate"])).stderr).toContain("not in a git repository");
    expect((await Sandbox.repository().commit().run(["evaluate"])).stderr).toContain(
      "frostgate init",
    );
    expect((await draftProject().run(["evaluate"])).stderr).toContain("freeze --commit");
    expect((await draftProject().commit().run(["evaluate"])).stderr).toContain("is not frozen");
  });
});

describe("freeze", () => {
  it("locks every frozen and protected file, and happens once", async () => {
    const project = await frozenProject({
      settings: { protected: ["tools/**"] },
      files: { "tools/run.sh": "true\n" },
    });
    const lock = JSON.parse(project.read("harness.lock"));
    expect(Object.keys(lock.files)).toEqual(
      expect.arrayContaining([
        "harness.yaml",
        QUALITY,
        "gates/high-risk-gate.yaml",
        "tools/run.sh",
      ]),
    );
    expect(project.read("CHANGELOG.md")).toContain("## 1.0.0");
    expect(await project.json(["freeze"])).toMatchObject({
      exit: 2,
      hint: expect.stringContaining("expand"),
    });
  });

  it("commits only the harness with --commit", async () => {
    const project = draftProject().commit().write({ "notes.txt": "mine\n" });
    expect((await project.json(["freeze", "--commit"])).exit).toBe(0);
    expect(project.git("status", "--porcelain")).toBe("?? notes.txt");
  });

  it("evaluates nothing once a frozen file has changed on the base", async () => {
    const project = await frozenProject();
    project.edit(QUALITY, (text) => text.replace("0.8", "0.1")).commit();
    const refused = await propose(project, BETTER);
    expect(refused).toMatchObject({
      exit: 2,
      error: "HARNESS_CHANGED",
      problems: [{ file: QUALITY }],
    });
    expect(project.entries()).toEqual([]);
  });

  it("finds a harness in a subfolder, and asks which when there are several", async () => {
    const project = draftProject();
    project.write({ "eval/x": "" }).write({ "eval/x": null }).commit();
    project.git("mv", "harness.yaml", "benchmarks", "regressions", "gates", "eval");
    await project.json(["freeze"]);
    expect(await propose(project.commit(), BETTER)).toMatchObject({ verdict: "ACCEPT" });
    expect(project.entries("eval").at(-1).kind).toBe("evaluation");

    project
      .write({ [PROMPT]: GOOD, "other/harness.yaml": project.read("eval/harness.yaml") })
      .commit();
    expect((await propose(project, BETTER)).message).toContain("several harnesses");
    expect((await project.evaluate("--harness", "eval")).verdict).toBe("ACCEPT");
  });
});

describe("the project's own harness", () => {
  const own = (folder: string) =>
    readdirSync(join(ROOT, folder)).map((name) => [
      `${folder}/${name}`,
      readFileSync(join(ROOT, folder, name), "utf8"),
    ]);
  const EXAMPLE = "examples/prompts/prompt-forge.md";
  const copy = (suite: (text: string) => unknown) =>
    Sandbox.repository({
      ...Object.fromEntries(
        [...own("benchmarks"), ...own("regressions")].map(([path, text]) => [path, suite(text)]),
      ),
      ...Object.fromEntries([...own("gates"), ...own("examples/prompts")]),
      "harness.yaml": readFileSync(join(ROOT, "harness.yaml")),
    });

  it("goes to a person when its suites hold only prose and there is no judge", async () => {
    const withoutChecks = (text: string) =>
      parse(text, (key, value) =>
        ["checks", "qualities", "dimensions"].includes(key as string) ? undefined : value,
      );
    const project = copy(withoutChecks);
    await project.json(["freeze"]);
    const result = await project
      .commit()
      .edit(EXAMPLE, (text) => `${text}\nBe brief.\n`)
      .evaluate();
    expect(result).toMatchObject({ exit: 3, reason: "Requires approval: evidence-gate" });
    expect(result.benchmarks["prompt-generation-benchmark-v1"]).toMatchObject({
      status: "UNKNOWN",
      pass_rate: null,
      scores: { clarity: null },
    });
    expect(evidenceOf(result, "evidence-gate")).toContain("5 tests with an unknown result");
  });

  it("covers every dimension that ends in _compliance with average_compliance", async () => {
    const { suites } = await copy((text) => text).json(["validate"]);
    expect(suites.find(({ id }) => id.startsWith("skill-generation")).minimums).toEqual({
      functionality: 0.75,
      contract_compliance: 0.8,
      structure_compliance: 0.8,
      required_qualities_hit_rate: 0.85,
    });
  });
});
