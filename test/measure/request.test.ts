import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { loadHarness } from "../../src/commands/project/project.js";
import { requestFor } from "../../src/measure/request.js";
import { ObjectStore } from "../../src/platform/git/objects.js";
import { Snapshot } from "../../src/platform/git/snapshot.js";
import { benchmark } from "../support/harness.js";

const AGENT = { type: "codex", model: "m" };

async function load(testCase: object, settings: object = {}) {
  const targets = [{ name: "skills", match: ["skills/**"], benchmarks: ["quality"] }];
  const files = {
    "harness.yaml": stringify({
      harness: { version: "1.0.0", targets, runner: AGENT, ...settings },
    }),
    "benchmarks/quality.yaml": stringify(
      benchmark([{ id: "c", checks: [{ must_contain: ["x"] }], ...testCase }]),
    ),
    "benchmarks/check.sh": "beside",
    "benchmarks/notes.txt": "given",
    "benchmarks/hidden/a.test.js": "hidden",
    "benchmarks/app/test.sh": "in the workspace",
    "benchmarks/app/app.js": "to be mended",
    "benchmarks/app/config.yaml": "no: suite",
    "fixtures/far/a.txt": "a",
    "README.md": "the repository's own",
  };
  // A YAML file that no case names is an error of its own.
  if (!("workspace" in testCase && /^app/.test(testCase.workspace)))
    delete files["benchmarks/app/config.yaml"];
  const bytes = Object.entries(files).map(([path, text]) => [path, Buffer.from(text)] as const);
  return loadHarness(
    await Snapshot.of(new ObjectStore("sha1"), null).withFiles(new Map(bytes)),
    "",
  );
}

async function requested(testCase: object) {
  const loaded = await load(testCase);
  const suite = loaded.harness.suites.get("quality");
  const side = { target: {}, subject: { name: "skills/a/SKILL.md" }, prompt: null, workspace: "" };
  return { loaded, ...requestFor(loaded, side, { suite, testCase: suite.cases[0], attempt: 1 }) };
}

describe("a case's workspace and programs", () => {
  it("are frozen, wherever the folder is", async () => {
    const { loaded, fixture } = await requested({ workspace: "fixtures/far/" });
    expect([...loaded.frozen.keys()]).toContain("fixtures/far/a.txt");
    expect(await Snapshot.of(loaded.toolbox.objects, fixture).text("a.txt")).toBe("a");
  });

  it.each([
    [["sh", "check.sh", "app.js"], ["check.sh"]],
    [["./test.sh"], ["test.sh"]],
    [["node", "--test", "hidden/"], ["hidden"]],
    [["sh", "../benchmarks/check.sh"], ["benchmarks/check.sh"]],
    [["node", "--check", "app.js"], []],
    [["test", "-f", "README.md"], []],
    [["grep", "x", "notes.txt"], []],
    [["sh", "-c", "node app.js"], []],
  ])("put back for %j only %j, never the subject's work", async (run, own) => {
    const { runs } = await requested({ workspace: "app", files: ["notes.txt"], checks: [{ run }] });
    expect(Object.keys(runs[JSON.stringify(run)].files)).toEqual(own);
  });

  it.each([
    [{ workspace: "nowhere" }, {}, 'the folder "nowhere" was not found'],
    [{ workspace: "." }, {}, "holds the suite itself"],
    [{ setup: ["sh", "absent.sh"] }, {}, '"absent.sh" was not found'],
    [{ history: [{ role: "user", content: "Hi" }] }, {}, "Use `turns`"],
    [{ workspace: "app" }, { runner: { type: "template" } }, "has no workspace"],
    [{ checks: [{ run: ["true"] }] }, { runner: { type: "template" } }, "has `run`"],
    [{}, { max_cost: 5 }, "Give it `price"],
    [
      {},
      { max_cost: 5, runner: { type: "template" }, judge: { type: "openai", model: "m" } },
      "Give it `price",
    ],
  ])("do not load with %j under %j", async (testCase, settings, words) => {
    await expect(load(testCase, settings)).rejects.toMatchObject({
      problems: [{ message: expect.stringContaining(words) }],
    });
  });
});

it.each([
  [{ checks: [{ skill_used: false }] }, true],
  [{ checks: [{ skill_used: "other" }] }, "other"],
  [{ checks: [{ skill_used: true, must_contain: ["x"] }] }, undefined],
  [{ checks: [{ skill_used: true }], expected_qualities: ["kind"] }, undefined],
])("the case %j may stop at the skill %j", async (testCase, awaited) => {
  expect((await requested(testCase)).awaitedSkill).toBe(awaited);
});
