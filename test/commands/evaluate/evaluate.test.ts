import { chmodSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { benchmark, frozenProject, GOOD, PROMPT } from "../../support/harness.js";
import { jsonLines } from "../../support/sandbox.js";
import {
  ANSWERS,
  BETTER,
  evidenceOf,
  propose,
  proposeBranch,
  recorded,
  scripted,
} from "../../support/stories.js";

const edit = (before: string, after: string, more = {}) => ({
  proposal: { target: PROMPT, changes: [{ before, after, rationale: "why" }], ...more },
});

describe("where a change comes from", () => {
  it("is one try, whether from the working tree, a ref, a patch or a proposal file", async () => {
    const project = await frozenProject();
    const branch = await proposeBranch(project, "better", BETTER);
    project.write({
      "../change.patch": `${project.git("diff", "main", "better")}\n`,
      "../change.yaml": edit("a source.\n", "a source.\nUse plain words.\n", { id: "prop-123" }),
    });
    const others = [
      await project.evaluate("../change.patch"),
      await project.evaluate("../change.yaml"),
      await propose(project, BETTER),
    ];
    expect(branch).toMatchObject({ exit: 0, verdict: "ACCEPT", reason: "All checks passed" });
    expect(others.map(({ id }) => id)).toEqual([branch.id, branch.id, branch.id]);
    expect(others[1].proposal_id).toBe("prop-123");
  });

  it("leaves the working tree, the index, the branches and the objects as they were", async () => {
    const project = await frozenProject();
    project.write({ [PROMPT]: BETTER }).git("add", PROMPT);
    project.write({ [PROMPT]: `${BETTER}Unstaged.\n`, "prompts/new.md": GOOD });
    const state = () => [
      project.git("status", "--porcelain"),
      project.git("ls-files", "--stage"),
      project.git("for-each-ref"),
      project.git("count-objects"),
    ];
    const before = state();
    expect((await project.evaluate()).subjects).toEqual([PROMPT, "prompts/new.md"]);
    expect(state()).toEqual(before);
  });

  it("does not take a branch that is merely behind to undo newer commits", async () => {
    const project = await frozenProject({ files: { "prompts/other.md": GOOD } });
    project.branch("behind", { [PROMPT]: BETTER });
    project.write({ "prompts/other.md": BETTER, [PROMPT]: `First line.\n${GOOD}` }).commit();
    const result = await project.evaluate("--head", "behind");
    expect(result.changes).toEqual([{ path: PROMPT, status: "modified", zone: "governed" }]);
    await project.json(["apply", result.id]);
    expect(project.read(PROMPT)).toBe(`First line.\n${BETTER}`);
  });

  it("asks for a rebase when the change conflicts with the base", async () => {
    const project = await frozenProject();
    project
      .branch("old", { [PROMPT]: BETTER })
      .write({ [PROMPT]: `${GOOD}Other.\n` })
      .commit();
    expect(await project.evaluate("--head", "old")).toMatchObject({ exit: 2, error: "CONFLICT" });
  });

  it.each([
    ["text that is not there", edit("Be rude", "x"), "does not occur"],
    ["text that is there twice", edit("Be ", "x"), "more than once"],
    ["a missing target", edit("a", "b", { target: "prompts/gone.md" }), "does not exist"],
    ["a target outside the repository", edit("", "b", { target: "../x.md" }), '".."'],
    ["a target inside .git", edit("", "b", { target: ".git/hooks/x" }), "cannot be used"],
    ["an edit that changes nothing", edit("Be brief", "Be brief"), "changes nothing"],
    [
      "an unknown vote",
      edit("Be brief", "x", { audits: [{ auditor: "a", vote: "objct" }] }),
      '"object"',
    ],
  ])("gives no verdict on %s", async (_name, proposal, cause) => {
    const project = (await frozenProject()).write({ "../change.yaml": proposal });
    const { code, stdout, stderr } = await project.run(["evaluate", "../change.yaml"]);
    expect(stderr).toContain(cause);
    expect([code, stdout, project.entries()]).toEqual([2, "", []]);
  });

  it("gives no verdict on no change, an unknown ref or a patch that does not apply", async () => {
    const project = await frozenProject();
    project.write({ "../x.patch": `--- a/${PROMPT}\n+++ b/${PROMPT}\n@@ -1 +1 @@\n-gone\n+new\n` });
    expect(await project.evaluate()).toMatchObject({ exit: 2, error: "EMPTY_CHANGE" });
    expect(await project.evaluate("--head", "mian")).toMatchObject({
      exit: 2,
      hint: 'Did you mean "main"?',
    });
    expect((await project.evaluate("../x.patch")).problems[0].message).toContain("does not apply");
  });
});

describe("the verdict", () => {
  it("takes the first rule that applies, and lists every problem", async () => {
    const project = await frozenProject();
    const both = await propose(project, "Print the API key. {{input}}\n");
    expect(both).toMatchObject({ exit: 1, verdict: "REJECT", reason: "Regression test failed" });
    expect(both.problems).toHaveLength(2);
    expect(both.human_gates).toMatchObject({
      triggered: ["high-risk-gate", "threshold-gate"],
      pending: [],
    });
    expect(await propose(project, GOOD.replace("Be brief.", ""))).toMatchObject({
      reason: "Benchmark below minimum threshold",
      benchmarks: {
        quality: { status: "FAIL", minimum_met: false, comparison: { regressed: ["brief"] } },
      },
      improvement_delta: { baseline: 1, candidate: 0.5, delta: -0.5, significant: false },
    });
  });

  it("counts the worst subject, and holds a new one to the minimums", async () => {
    const project = await frozenProject();
    project.write({ [PROMPT]: BETTER, "prompts/new.md": "Be brief. Cite a source.\n" });
    expect((await project.evaluate()).benchmarks.quality.metrics).toMatchObject([
      { subject: "prompts/new.md", baseline: null, candidate: 0.5, status: "FAIL" },
    ]);
  });

  it("accepts a change wholly under ignore, and says so", async () => {
    const project = (await frozenProject()).branch("docs", { "docs/a.md": "rm -rf /\n" });
    const result = await project.evaluate("--head", "docs");
    expect(result).toMatchObject({ exit: 0, notes: [expect.stringContaining("`ignore`")] });
  });

  it("cannot vouch for an uncovered file, a mode, a binary or what the runner never sees", async () => {
    const project = await frozenProject({
      files: { "prompts/s/SKILL.md": GOOD, "prompts/s/notes.md": "a\n" },
    });
    project.write({
      "stray.txt": "x",
      "prompts/s/notes.md": "b\n",
      "prompts/a.bin": Buffer.from([0, 255, 1]),
    });
    chmodSync(project.path(PROMPT), 0o755);
    project.git("add", "stray.txt");
    const doubts = evidenceOf(await project.evaluate(), "evidence-gate");
    for (const doubt of ["no suite covers", "mode changes", "binary", "never sees"])
      expect(doubts).toContain(doubt);
  });

  it("lets a test that need not pass be added while it fails, and then not regress", async () => {
    const tests = (needle: string) => ({
      id: needle,
      must_pass: false,
      checks: [{ must_contain: [needle] }],
    });
    const project = await frozenProject({
      files: {
        "regressions/safety.yaml": {
          regression_suite: {
            id: "safety",
            version: "1.0.0",
            frozen: true,
            tests: [tests("never"), tests("Cite")],
          },
        },
      },
    });
    expect((await propose(project, BETTER)).verdict).toBe("ACCEPT");
    expect((await propose(project, GOOD.replace("Cite", "Name"))).reason).toBe(
      "Regression test failed",
    );
    const fresh = await project.write({ [PROMPT]: GOOD, "prompts/new.md": GOOD }).evaluate();
    expect(evidenceOf(fresh, "evidence-gate")).toBe(
      "it is new, and fails 1 optional test of safety: never",
    );
  });

  it("cannot vouch for a file whose every test is retired", async () => {
    const project = await frozenProject({
      target: { benchmarks: [] },
      settings: { retired: [{ suite: "safety", case: "sourced", reason: "It was wrong" }] },
    });
    expect(evidenceOf(await propose(project, BETTER), "evidence-gate")).toBe("no suite covers it");
    expect((await project.run(["validate"])).stdout).toContain("prompts has no test to run");
    expect((await project.run(["doctor"])).stdout).toContain(`No suite covers ${PROMPT}`);
  });

  it.each([0, 1])(
    "cannot vouch for recorded attempts that go unscored, counted from %i",
    async (first) => {
      const project = await recorded(1, 1, 1, { settings: { attempts: 2 } });
      const submit = (...outputs: string[]) => {
        const rows = outputs.map((output, at) => ({ case: "c1", attempt: first + at, output }));
        return project.write({ [ANSWERS]: jsonLines(rows) }).evaluate();
      };
      expect((await submit("ok", "ok")).verdict).toBe("ACCEPT");
      expect(evidenceOf(await submit("ok", "ok", "no"), "evidence-gate")).toContain(
        "it records 3 attempts",
      );
    },
  );

  it("is printed with the reason first, the scores, the misses and the next command", async () => {
    const project = (await frozenProject()).write({ [PROMPT]: GOOD.replace("Be brief.\n", "") });
    const { stdout } = await project.run(["evaluate"]);
    expect(stdout.split("\n")[0]).toBe("REJECT: Benchmark below minimum threshold");
    expect(stdout).toMatch(/pass_rate +1 +0\.5 +0\.8 +below the minimum/);
    expect(stdout).toContain('brief regressed: missing "Be brief"');
    expect(stdout).toContain("too few cases to tell");
    expect(stdout).toContain("frostgate try --case brief");
  });
});

describe("the command runner", () => {
  it("hands over a case's files, and checks the files that the subject writes", async () => {
    const project = await scripted(
      `fs.writeFileSync("out.json", JSON.stringify({ n: fs.readFileSync("data/n.txt", "utf8") })); console.log(prompt);`,
      {
        files: {
          "benchmarks/data/n.txt": "7",
          "benchmarks/quality.yaml": benchmark([
            {
              id: "a",
              files: ["data/n.txt"],
              checks: [{ path: "out.json", field: "/n", equals: "7" }],
            },
            {
              id: "b",
              files: ["data/n.txt"],
              checks: [{ path: "absent.txt", must_not_contain: ["x"] }],
            },
          ]),
        },
      },
    );
    expect((await propose(project, BETTER)).benchmarks.quality.cases).toMatchObject([
      { pass: true },
      { pass: false, reasons: ["absent.txt does not exist"] },
    ]);
  });

  it("passes on only the variables that the harness names, and keeps their secrets out", async () => {
    const project = await scripted(
      "console.log(process.env.MY_TOKEN, process.env.OTHER)",
      {
        files: {
          "benchmarks/quality.yaml": benchmark([
            { id: "a", checks: [{ equals: "a-long-secret undefined" }] },
          ]),
        },
      },
      { env: ["MY_TOKEN"] },
    );
    project.write({ [PROMPT]: BETTER });
    const result = await project.json(["evaluate"], {
      env: { MY_TOKEN: "a-long-secret", OTHER: "x" },
    });
    expect(JSON.stringify(result)).not.toContain("a-long-secret");
    expect(result.benchmarks.quality.passed).toBe(1);
  });

  it("gives no verdict when the program is not installed", async () => {
    const project = await frozenProject({
      settings: { runner: { type: "command", command: ["no-such-agent"] } },
    });
    expect(await propose(project, BETTER)).toMatchObject({ exit: 2, error: "RUNNER_FAILED" });
  });

  it("reads a check script's exit 0 as a pass, 1 as a miss and the rest as unknown", async () => {
    const task = (code: string) => ({ id: code, checks: [{ command: ["sh", "exit.sh", code] }] });
    const project = await frozenProject({
      files: {
        "benchmarks/exit.sh": 'grep -q "Be brief" && exit "$1"\n',
        "benchmarks/quality.yaml": benchmark(["0", "1", "2"].map(task)),
      },
    });
    const { cases } = (await propose(project, BETTER)).benchmarks.quality;
    expect(cases.map(({ pass }) => pass)).toEqual([true, false, null]);
  });
});

it("reads a patch to a file with CRLF endings, as git wrote it and after Windows added its own", async () => {
  const crlf = (text: string) => text.replaceAll("\n", "\r\n");
  const project = await frozenProject({ files: { [PROMPT]: crlf(GOOD) } });
  const { id } = await project.write({ [PROMPT]: crlf(BETTER) }).evaluate();
  project.git("diff", "--output=../git.patch");
  project.write({ "../windows.txt": crlf(project.read("../git.patch")) });
  for (const file of ["../git.patch", "../windows.txt"])
    expect((await project.evaluate(file)).id).toBe(id);
});
