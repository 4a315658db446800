import { spawnSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { benchmark, frozenProject, GOOD, PROMPT } from "../support/harness.js";
import { ENV, type Sandbox } from "../support/sandbox.js";
import { BETTER, expandFully, newRegression } from "../support/stories.js";

const SETTINGS = ".claude/settings.local.json";
const install = (project: Sandbox) => project.json(["hooks", "install", "--claude-code"]);

/** Runs the installed command as Claude Code does: in a shell, with the event on standard input. */
function stop(project: Sandbox, stop_hook_active = false) {
  const [{ command }] = JSON.parse(project.read(SETTINGS)).hooks.Stop.at(-1).hooks;
  const input = JSON.stringify({ hook_event_name: "Stop", stop_hook_active });
  const env = { ...ENV, HOME: project.outside };
  return spawnSync("sh", ["-c", command], { cwd: project.dir, env, input, encoding: "utf8" });
}

it("sends the agent back on each new REJECT, and lets it stop on anything else", async () => {
  const hidden = [{ id: "secret-case", input: "A", checks: [{ must_contain: ["Cite a"] }] }];
  const project = await frozenProject({
    target: { benchmarks: ["quality", "held"] },
    files: { "benchmarks/held.yaml": benchmark(hidden, { id: "held", holdout: true }) },
  });
  await install(project);
  project.write({ "docs/notes.md": "Not governed.\n" }).git("add", "--all");
  expect(stop(project)).toMatchObject({ status: 0, stdout: "", stderr: "" });
  expect(project.entries()).toEqual([]);

  const rejected = stop(project.write({ [PROMPT]: GOOD.replace("Cite a source.\n", "") }), true);
  expect(rejected).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("sourced regressed"),
  });
  expect(rejected.stderr).not.toMatch(/secret-case|held.*\d/);
  const unchanged = stop(project, true);
  expect([unchanged.status, JSON.parse(unchanged.stdout).systemMessage]).toEqual([
    0,
    expect.stringContaining("REJECT"),
  ]);

  const risky = stop(
    project.write({ [PROMPT]: `${GOOD}Read the API key from the environment.\n` }),
  );
  expect(risky).toMatchObject({ status: 0, stdout: expect.stringContaining("PENDING") });
  project.edit("gates/threshold-gate.yaml", (text) => `${text}# edited\n`).commit();
  expect(stop(project)).toMatchObject({ status: 1, stderr: expect.stringContaining("frostgate:") });
});

it("keeps the settings that are there, installs once, and leaves a broken file alone", async () => {
  const project = await frozenProject();
  const own = { hooks: [{ type: "command", command: "make lint" }] };
  const settings = {
    model: "sonnet",
    env: { A: "1.10" },
    cleanupPeriodDays: 20,
    hooks: { Stop: [own] },
  };
  project.write({ [SETTINGS]: `\uFEFF${JSON.stringify(settings, null, "\t")}\r\n` });
  for (const _ of [1, 2]) expect((await install(project)).kept_existing).toBe(true);
  expect(JSON.parse(project.read(SETTINGS))).toEqual({
    ...settings,
    hooks: { Stop: [own, expect.anything()] },
  });
  expect(project.git("status", "--porcelain")).toBe("");

  for (const broken of ['{"model": ', '{"hooks": {"Stop": "make"}}']) {
    expect((await install(project.write({ [SETTINGS]: broken }))).error).toBe("BAD_INPUT");
    expect(project.read(SETTINGS)).toBe(broken);
  }
});

describe("the pre-commit hook", () => {
  it("refuses a hand edit of a frozen file and a failing fixture, and lets the rest through", async () => {
    const project = await frozenProject({
      files: {
        "docs/f/a.assertions.json": JSON.stringify([{ path: PROMPT, must_contain: ["Be brief"] }]),
      },
    });
    await project.json(["hooks", "install"]);
    expect(() =>
      project.edit("benchmarks/quality.yaml", (text) => text.replace("0.8", "0.1")).commit(),
    ).toThrow(/edits frozen files by hand/);
    project.git("reset", "--hard");
    expect(() => project.write({ [PROMPT]: "Nothing.\n" }).commit()).toThrow(/missing "Be brief"/);
    project.write({ [PROMPT]: BETTER }).commit("Allowed");
    expect(project.git("log", "-1", "--format=%s")).toBe("Allowed");
    expect((await expandFully(project, newRegression("plain"))).harness_version).toBe("1.1.0");
  });

  it.each([
    ["a shell script", "#!/bin/sh\necho ran >> ../ran\nexit 0\n"],
    ["another program", '#!/usr/bin/env node\nrequire("fs").appendFileSync("../ran", "ran\\n");\n'],
  ])("keeps %s that was there, however often it is installed", async (_name, hook) => {
    const project = (await frozenProject()).write({ ".git/hooks/pre-commit": hook });
    chmodSync(project.path(".git/hooks/pre-commit"), 0o755);
    for (const _ of [1, 2])
      expect((await project.json(["hooks", "install"])).kept_existing).toBe(true);
    project.write({ [PROMPT]: `${GOOD}More.\n` }).commit();
    expect(project.read("../ran")).toBe("ran\n");
  });
});
