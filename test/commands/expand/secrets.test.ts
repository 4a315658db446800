// Nothing that a proposer writes chooses a file to read, a variable to send or an address to call.
import { symlinkSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { benchmark, frozenProject, regression, type Story } from "../../support/harness.js";
import { chat, modelServer } from "../../support/model-server.js";
import type { Sandbox } from "../../support/sandbox.js";

const HOLDOUT = "benchmarks/unseen.yaml";
const PASSES = [{ must_contain: ["Be"] }];

function withHoldout(story: Story = {}) {
  const tasks = [{ id: "a", input: "hush", files: ["answers.txt"], checks: PASSES }];
  return frozenProject({
    ...story,
    target: { benchmarks: ["quality", "unseen"] },
    files: {
      [HOLDOUT]: benchmark(tasks, { id: "unseen", holdout: true }),
      "benchmarks/answers.txt": "hush\n",
      ...story.files,
    },
  });
}

function request(project: Sandbox, expansion_request: object) {
  project.write({ "../request.yaml": { expansion_request } });
  return project.json(["expand", "../request.yaml"], { built: true });
}

const amendment = (proposed_addition: object) => ({
  type: "amendment",
  justification: "It is needed",
  proposed_addition,
});
const newTest = (test: object, suite = {}) => ({
  type: "new_regression",
  justification: "It is needed",
  proposed_addition: regression([{ id: "t", input: "Hi", checks: PASSES, ...test }], {
    id: "added",
    ...suite,
  }),
});

describe("a holdout's file", () => {
  it("is read by no check, case, command or judge that a request brings", async () => {
    const project = await withHoldout();
    const reads = { checks: [{ path: HOLDOUT, must_contain: ["hush"] }] };
    const command = { type: "command", command: ["cat", HOLDOUT] };
    for (const wanted of [
      newTest(reads),
      newTest(reads, { holdout: true }),
      newTest({ files: ["benchmarks/answers.txt"] }),
      newTest({ checks: [{ command: ["cat", "benchmarks/./unseen.yaml"] }] }),
      amendment({ runner: command }),
      amendment({ auditors: [{ name: "reader", runner: command }] }),
    ]) {
      const result = await request(project, wanted);
      expect(result.reason, JSON.stringify(result)).toContain("reveals the holdout suite unseen");
      expect(result.regressions).toEqual({});
    }
  });

  it("is not tried under new checks, whose totals would spell it out", async () => {
    const project = await withHoldout({
      files: {
        [HOLDOUT]: benchmark([], { id: "unseen", holdout: true, tasks_file: "t.jsonl" }),
        "benchmarks/t.jsonl": `${JSON.stringify({ id: "a", input: "hush", checks: PASSES })}\n`,
      },
    });
    const guess = { holdout: true, tasks_file: "t.jsonl", checks: [{ must_contain: ["hu"] }] };
    const result = await request(project, {
      type: "new_benchmark",
      justification: "It is needed",
      proposed_addition: benchmark([], { id: "guess", ...guess }),
    });
    expect([result.exit, result.benchmarks]).toEqual([3, {}]);
  });

  it("is not copied by a patch", async () => {
    const project = await withHoldout();
    project.write({
      "../copy.patch": `diff --git a/${HOLDOUT} b/prompts/c.md\nsimilarity index 100%\ncopy from ${HOLDOUT}\ncopy to prompts/c.md\n`,
    });
    const { id, reason, changes } = await project.evaluate("../copy.patch");
    expect(reason).toBe("Proposal modifies the frozen harness");
    expect(changes.map(({ path }) => path)).toEqual([HOLDOUT]);
    expect((await project.run(["show", id])).stdout).not.toContain("hush");

    project.edit("prompts/answer.md", (text) => `${text}Be clear.\n`);
    project.write({ "../honest.patch": `${project.git("diff")}\n` });
    expect((await project.evaluate("../honest.patch")).verdict).toBe("ACCEPT");
  });
});

describe("a file that a request names", () => {
  it("is refused if it is ignored, a credentials file or out of reach, however it is named", async () => {
    const project = await withHoldout({ files: { ".gitignore": "local/\n" } });
    const secrets = ["local/a.txt", ".env", "../far/a.txt", "../inbox/.aws/config"];
    project.write(Object.fromEntries(secrets.map((path) => [path, "hush\n"])));
    symlinkSync(project.path("../far"), project.path("link"));
    symlinkSync(project.path("local/a.txt"), project.path("../inbox/near.txt"));
    const copied = (from: string) => ({
      ...newTest({ files: ["a.txt"] }),
      files: { "regressions/a.txt": { from } },
    });
    for (const expansion_request of [
      ...["local/a.txt", ".env", "link/a.txt", "near.txt", ".aws/config"].map((name) =>
        newTest({ files: [name] }),
      ),
      ...["../far/a.txt", project.path("../far/a.txt"), HOLDOUT, ".git/config"].map(copied),
      newTest({}, { tests_file: "local/a.txt" }),
      { ...newTest({}), proposed_addition: "../far/a.txt" },
    ]) {
      project.write({ "../inbox/request.yaml": { expansion_request } });
      const { code, stdout, stderr } = await project.run(["expand", "../inbox/request.yaml"], {
        built: true,
      });
      expect([code, stderr]).toEqual([2, expect.stringContaining("A request reads only")]);
      expect(stdout + stderr).not.toContain("hush");
    }
    expect(project.entries()).toEqual([]);
  });

  it("is left out of a workspace on the same grounds", async () => {
    const project = await frozenProject({
      settings: { runner: { type: "command", command: ["cat", "prompts/answer.md"] } },
      files: { ".gitignore": "*.log\n" },
    });
    const names = ["site/a.txt", "site/.editorconfig", "site/.env", "site/run.log", "../far.txt"];
    project.write(Object.fromEntries(names.map((path) => [path, "text\n"])));
    symlinkSync(project.path("../far.txt"), project.path("site/link.txt"));
    const { changes } = await request(project, newTest({ workspace: "site" }));
    expect(changes.map(({ path }) => path).filter((path) => path.includes("site/"))).toEqual([
      "regressions/site/.editorconfig",
      "regressions/site/a.txt",
    ]);
  });
});

describe("a preview", () => {
  const env = { CLOUD_SECRET: "dummy-cloud-secret", OPENAI_API_KEY: "dummy-model-key" };

  it.each([
    ["runner", { api_key_env: "CLOUD_SECRET" }, "CLOUD_SECRET"],
    ["judge", {}, "OPENAI_API_KEY"],
  ])(
    "sends nothing to a new %s until its address and variable are named",
    async (key, more, variable) => {
      const model = await modelServer(() => JSON.stringify({ reason: "Read it.", verdict: "yes" }));
      const project = await frozenProject();
      const runner = chat(model, more);
      const signing = ["--key", project.key("first").file, "--all"];
      const judged = newTest({ checks: [{ judge: "It is kind" }] }).proposed_addition;
      const expansion_request = amendment({ [key]: runner, ...(key === "judge" && judged) });
      project.write({ "../request.yaml": { expansion_request } });
      const { id, notes } = await project.json(["expand", "../request.yaml", ...signing], {
        env,
        built: true,
      });
      const preview = (...allowed: string[]) =>
        project.run(["preview", id, ...signing, ...allowed.flatMap((name) => ["--allow", name])], {
          env,
        });

      for (const allowed of [[], [runner.base_url], [variable]]) {
        const { code, stderr } = await preview(...allowed);
        expect(code).toBe(2);
        for (const shown of [stderr, notes.join()])
          for (const name of [runner.base_url, variable]) expect(shown).toContain(name);
      }
      expect(model.calls).toEqual([]);
      expect((await preview(runner.base_url, variable)).code).toBe(0);
      expect(model.calls[0]?.headers.authorization).toBe(`Bearer ${env[variable]}`);
    },
  );

  it("runs no program, and no file beside one, until that is allowed", async () => {
    const project = await frozenProject({
      settings: { runner: { type: "command", command: ["sh", "run.sh"] } },
      files: { "run.sh": "sh ./extra.sh 2>/dev/null || echo plain\n" },
    });
    const key = ["--key", project.key("first").file];
    expect(Object.keys((await request(project, newTest({}))).regressions)).toEqual(["added"]);
    project.write({ "../extra.sh": "echo Be brief\n" });
    for (const wanted of [
      newTest({ files: ["extra.sh"] }),
      newTest({ checks: [{ command: ["grep", "-q", "plain"] }] }),
    ]) {
      const { id, regressions } = await request(project, wanted);
      expect(regressions).toEqual({});
      expect((await project.json(["preview", id, ...key])).hint).toContain("--allow scripts");
      const allowed = await project.json(["preview", id, ...key, "--allow", "scripts"]);
      expect(Object.keys(allowed.regressions)).toEqual(["added"]);
    }
  });
});
