import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { schoolProject, signedExpansion } from "../../support/expanding.js";
import { frozenProject } from "../../support/harness.js";
import { failing } from "../../support/model-server.js";

const agent = (model: string) => ({ type: "claude-code", model });

/** As Frostgate 1.1's `init` wrote it: a copy of the runner in each target, and the model as judge. */
function withCopies(...models: string[]) {
  const targets = models.map((model, at) => ({
    name: `t${at}`,
    match: ["skills/*/SKILL.md"],
    regressions: ["safety"],
    runner: agent(model),
  }));
  const text = { name: "prompts", match: ["prompts/**"], benchmarks: ["quality"] };
  const judge = { type: "anthropic", model: "old" };
  return frozenProject({
    settings: { runner: { type: "template" }, judge, targets: [text, ...targets] },
  });
}

describe("a change of model", () => {
  it("reaches every copy of the runner and the judge, and is said once", async () => {
    const project = await withCopies("old", "old", "old");
    const { expansion } = await signedExpansion(project, [
      "--set",
      "runner.model=new",
      "--set",
      "runner.max_turns=9",
    ]);
    expect(expansion.loosenings).toEqual([
      expect.stringContaining("changes judge"),
      expect.stringContaining("changes the runner of the targets t0, t1, t2 from"),
    ]);
    const { runner, judge, targets } = parse(project.read("harness.yaml")).harness;
    expect([runner, judge]).toEqual([{ type: "template" }, { type: "anthropic", model: "new" }]);
    expect(targets.map((each) => each.runner)).toEqual([
      undefined,
      ...Array(3).fill({ ...agent("new"), max_turns: 9 }),
    ]);

    await signedExpansion(project, ["--set", "judge.model=new", "--set", "runner.model=newer"]);
    expect(
      project
        .read("harness.yaml")
        .match(/model: \w+/g)
        ?.sort(),
    ).toEqual(["model: new", ...Array(3).fill("model: newer")]);
  });

  it("asks whose model is meant where the targets differ, with a flag that works", async () => {
    const project = await withCopies("old", "small");
    const refused = await signedExpansion(project, ["--set", "runner.model=new"]);
    const [, key] = /--set (\S+)=MODEL/.exec(JSON.stringify(refused)) ?? [];
    expect([refused.exit, key]).toEqual([2, "targets.t0.runner.model"]);
    expect(await signedExpansion(project, ["--set", `${key}=new`])).toMatchObject({ exit: 3 });
  });

  it("says how to get a model where there is none", async () => {
    const { problems } = await signedExpansion(await frozenProject(), [
      "--set",
      "runner.model=new",
    ]);
    expect(problems[0].message).toContain("`applies_to` is a new target");
  });

  it("shows the scores before and after, also when the old model is gone", async () => {
    const { project, server } = await schoolProject("old", 20, 0.8);
    const ask = (why: string) =>
      project.json([
        "expand",
        "--set",
        "runner.model=new",
        "-m",
        why,
        "--all",
        "--key",
        project.key("first").file,
      ]);
    const { benchmarks, notes } = await ask("It is cheaper");
    expect(benchmarks.quality.metrics).toMatchObject([
      { baseline: 1, candidate: 0.5, status: "FAIL" },
    ]);
    expect(notes.join()).toContain("expand --recovering");

    const { answer } = server;
    server.answer = (call) => (call.body.model === "old" ? failing(404) : answer(call));
    const gone = await ask("The old one is gone");
    expect(gone.benchmarks.quality.metrics).toMatchObject([{ baseline: null, candidate: 0.5 }]);
    expect(gone.notes.join()).toContain("The current version could not be measured");
  });
});
