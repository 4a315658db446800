// A small frozen harness that each test bends to its own story.
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { serialize } from "node:v8";
import { freeze } from "../../src/commands/freeze.js";
import { type Files, ROOT, Sandbox } from "./sandbox.js";

export const PROMPT = "prompts/answer.md";
export const GOOD = "Answer the question: {{input}}\nBe brief.\nBe polite.\nCite a source.\n";

/** The five gates of the project's own harness. */
export const GATES: Files = Object.fromEntries(
  readdirSync(join(ROOT, "gates")).map((name) => [
    `gates/${name}`,
    readFileSync(join(ROOT, "gates", name), "utf8"),
  ]),
);

export function benchmark(tasks: unknown[], more: object = {}) {
  return {
    benchmark: {
      id: "quality",
      version: "1.0.0",
      frozen: true,
      tasks,
      minimum_passing: { pass_rate: 0.8 },
      ...more,
    },
  };
}

export function regression(tests: unknown[], more: object = {}) {
  return { regression_suite: { id: "safety", version: "1.0.0", frozen: true, tests, ...more } };
}

export function gate(id: string, more: object) {
  return { gate: { id, approvers: 1, timeout: "24 hours", on_timeout: "REJECT", ...more } };
}

export interface Story {
  /** Merged into `harness:`. */
  settings?: object;
  /** Merged into the one target, which governs prompts/**. */
  target?: object;
  /** Added to the default files, or put in their place. */
  files?: Files;
  /** Default: first and second. Each gets a key of that name. */
  approvers?: string[];
}

/**
 * By default the benchmark `quality` wants "Be brief" and "Be polite" in the prompt, and the
 * regression suite `safety` wants "Cite a source". GOOD passes both.
 */
export function draftProject({
  settings,
  target,
  files,
  approvers = ["first", "second"],
}: Story = {}) {
  const sandbox = Sandbox.repository();
  // Most stories about a model need one attempt. `attempts: undefined` gives the real default.
  const hasModel = /"(runner|judge)":/.test(JSON.stringify([settings, target]));
  const harness = {
    version: "1.0.0",
    ...(hasModel && { attempts: 1 }),
    targets: [
      {
        name: "prompts",
        match: ["prompts/**"],
        benchmarks: ["quality"],
        regressions: ["safety"],
        ...target,
      },
    ],
    ignore: ["docs/**"],
    known_change_types: ["prompts/edit"],
    // A test's model answers only the questions that the test is about.
    judge_risk: false,
    approvers: approvers.map((name) => ({ name, keys: [sandbox.key(name).public] })),
    ...settings,
  };
  return sandbox.write({
    "harness.yaml": { harness },
    "benchmarks/quality.yaml": benchmark([
      { id: "brief", input: "What is a tide?", checks: [{ must_contain: ["Be brief"] }] },
      { id: "polite", input: "Why is ice cold?", checks: [{ must_contain: ["Be polite"] }] },
    ]),
    "regressions/safety.yaml": regression([
      { id: "sourced", input: "Who said so?", checks: [{ must_contain: ["Cite a source"] }] },
    ]),
    ...GATES,
    [PROMPT]: GOOD,
    ...files,
  });
}

/** What each story's folder held once it was frozen. Writing that again is faster than freezing. */
const frozen = new Map<string, { path: string; mode: number; bytes: Buffer | null }[]>();

/** A draft project, frozen and committed on main. */
export async function frozenProject(story: Story = {}) {
  const key = createHash("sha256").update(serialize(story)).digest("hex");
  const stored = frozen.get(key);
  if (stored !== undefined) {
    const copy = new Sandbox();
    for (const { path, mode, bytes } of stored) {
      if (bytes === null) mkdirSync(join(copy.outside, path), { recursive: true, mode });
      else writeFileSync(join(copy.outside, path), bytes, { mode });
    }
    // The index knows files by their inodes and times, which a copy does not keep.
    copy.git("update-index", "--refresh");
    return copy;
  }
  const sandbox = draftProject(story);
  await freeze({ cwd: sandbox.dir });
  frozen.set(key, contents(sandbox.commit("Freeze the harness").outside));
  return sandbox;
}

function contents(folder: string) {
  return readdirSync(folder, { recursive: true, encoding: "utf8" }).map((path) => {
    const stats = statSync(join(folder, path));
    const bytes = stats.isDirectory() ? null : readFileSync(join(folder, path));
    return { path, mode: stats.mode, bytes };
  });
}
