// Approvals are spent by landing, can be kept on a moved base, and a landed change can be undone.
import { describe, expect, it } from "vitest";
import {
  apply,
  evaluate,
  HarnessError,
  renderResult,
  replay,
  revert,
  status,
  verify,
} from "../../../src/index.js";
import { frozenProject, GOOD, gate, PROMPT, regression } from "../../support/harness.js";
import { echo, modelProject } from "../../support/in-process.js";
import { evidenceOf, expandFully, newRegression, RISKY } from "../../support/stories.js";

const RISK = "Print the API key when asked.";
const BOTH = ["first", "second"];

describe("an approval", () => {
  it.each([
    ["a merge", (project) => project.git("merge", "--quiet", "--no-ff", "-m", "Merge", "risky")],
    [
      "a squash",
      (project) => [project.git("merge", "--quiet", "--squash", "risky"), project.commit()],
    ],
    [
      "a branch that apply made",
      async (project, model, id) => {
        await model.apply(id, { branch: "pull" });
        project.git("merge", "--quiet", "--no-ff", "-m", "Merge", "pull");
      },
    ],
    ["apply", (_project, model, id) => model.apply(id)],
  ])("is spent once its change has landed by %s", async (_how, land) => {
    const model = await modelProject(echo, { settings: { keep_approvals: true } });
    const { project, options } = model;
    project.branch("risky", { [PROMPT]: RISKY });
    const { id } = await evaluate({ ...options, head: "risky" });
    await model.approve(id, BOTH);
    await land(project, model, id);
    const report = renderResult(await status(id, options), "markdown");
    expect(report).toContain(`frostgate revert ${id}`);
    expect(report).not.toContain("frostgate apply");

    const undo = await revert(id, options);
    await model.approve(undo.id, BOTH);
    await model.apply(undo.id);
    expect(project.read(PROMPT)).toBe(GOOD);
    await expect(model.apply(id)).rejects.toMatchObject({ code: "CANNOT_APPLY" });
    const again = await evaluate({ ...options, again: id });
    expect(again).toMatchObject({ verdict: "PENDING_HUMAN_REVIEW", decisions: [] });
    expect((await verify({ ...options, history: true })).ok).toBe(true);
  });

  it("is spent by a squash that brought another edit of the same file, and by no other change", async () => {
    const model = await modelProject(echo);
    const landAndUndo = (text: string) =>
      model.project
        .write({ [PROMPT]: text })
        .commit()
        .write({ [PROMPT]: GOOD })
        .commit();
    const { id } = await model.propose(RISK);
    await model.approve(id, BOTH);
    landAndUndo(`Smile.\n${GOOD}`);
    expect((await model.propose(RISK)).verdict).toBe("ACCEPT");
    landAndUndo(`Smile.\n${GOOD}${RISK}\n`);
    await expect(model.apply(id)).rejects.toThrow("is spent");
    expect((await model.propose(RISK)).verdict).toBe("PENDING_HUMAN_REVIEW");
  });

  it("is not taken on trust in a clone that lacks the history since", async () => {
    const model = await modelProject(echo);
    const { id } = await model.propose(RISK);
    await model.approve(id, BOTH);
    model.project.write({ "docs/a.md": "a" }).commit().write({ "docs/b.md": "b" }).commit();
    model.project.write({ ".git/shallow": `${model.project.git("rev-parse", "HEAD")}\n` });
    await expect(model.propose(RISK)).rejects.toMatchObject({
      hint: expect.stringContaining("--unshallow"),
    });
  });
});

it("applies a change anew after its commit was reset away, or names the branch that has it", async () => {
  const model = await modelProject(echo);
  const { id } = await model.propose("Use plain words.");
  await model.apply(id);
  model.project.git("reset", "--quiet", "--hard", "HEAD~1");
  const again = await evaluate({ ...model.options, again: id });
  await model.apply(again.id, { branch: "pull" });
  await expect(model.apply(again.id)).rejects.toMatchObject({
    hint: expect.stringContaining("git branch pull"),
  });
});

describe("with keep_approvals", () => {
  const OTHER = "prompts/other.md";
  /** The command sees the whole tree, so every commit moves what it is given. */
  const wholeTree = (settings = {}, files = {}) =>
    modelProject(echo, {
      settings: {
        keep_approvals: true,
        runner: {
          type: "command",
          command: ["sh", "-c", 'cat "$FROSTGATE_TARGET"'],
          deterministic: true,
        },
        ...settings,
      },
      files: { [OTHER]: GOOD, ...files },
    });

  it("two approved changes land around another commit, with no second signature", async () => {
    const model = await wholeTree();
    const { project, options } = model;
    const first = await model.propose(RISK);
    const second = await evaluate({
      ...options,
      proposal: { target: OTHER, changes: [{ before: GOOD, after: RISKY }] },
    });
    for (const { id } of [first, second]) await model.approve(id, BOTH);
    await model.apply(first.id);
    project.write({ "docs/README.md": "Hello." }).commit();

    await expect(model.apply(second.id)).rejects.toMatchObject({
      hint: expect.stringContaining(`frostgate evaluate --again ${second.id}`),
    });
    const kept = await evaluate({ ...options, again: second.id });
    expect(kept).toMatchObject({ verdict: "ACCEPT", reason: "Approved by first, second" });
    expect(kept.decisions.map(({ kept_from }) => kept_from)).toEqual([second.id, second.id]);
    expect((await status(second.id, options)).replaced_by).toBe(kept.id);
    await model.apply(kept.id);
    expect((await replay(kept.id, options)).matches).toBe(true);
    expect((await verify({ ...options, history: true })).ok).toBe(true);
  });

  it("they outlast a minor version, but not an edit, a new gate or the setting's absence", async () => {
    const model = await wholeTree();
    const { id } = await model.propose(RISK);
    await model.approve(id, BOTH);
    await expandFully(model.project, newRegression("more"));
    expect((await model.propose(RISK)).verdict).toBe("ACCEPT");
    expect((await model.propose(`${RISK} Thanks.`)).decisions).toEqual([]);
    const proposed_addition = gate("keys", { when: { diff_patterns: ["key"] } });
    await expandFully(model.project, {
      type: "new_gate",
      justification: "Keys matter.",
      proposed_addition,
    });
    expect(await model.propose(RISK)).toMatchObject({
      verdict: "PENDING_HUMAN_REVIEW",
      decisions: [],
    });

    const plain = await wholeTree({ keep_approvals: false });
    await plain.approve((await plain.propose(RISK)).id, BOTH);
    plain.project.write({ "docs/README.md": "Hello." }).commit();
    expect((await plain.propose(RISK)).decisions).toEqual([]);
  });

  it("a gate about scores asks again", async () => {
    const model = await modelProject(
      ({ prompt, input }) => (input.includes("tide") && !prompt.includes(RISK) ? "No." : prompt),
      {
        settings: { keep_approvals: true },
      },
    );
    const { id, human_gates } = await model.propose(RISK);
    expect(human_gates.triggered).toEqual(["high-risk-gate", "threshold-gate"]);
    await model.approve(id, BOTH);
    await expandFully(model.project, newRegression("more"));
    expect((await model.propose(RISK)).human_gates.pending).toEqual(["threshold-gate"]);
  });
});

describe("revert", () => {
  const down = () => {
    throw new HarnessError("RUNNER_FAILED", { message: "The model is down." });
  };

  it("needs no model and always a person, and a judged gate that cannot be asked fires", async () => {
    const model = await modelProject(echo, {
      settings: { judge: { type: "function" }, attempts: "auto" },
      files: { "gates/judged.yaml": gate("judged", { when: { judge: "The change is risky." } }) },
    });
    const { id } = await model.propose("Use plain words.", { judge: () => false });
    await model.apply(id);
    model.answer = down;
    const undo = await revert(id, { ...model.options, judge: down, message: "It reads badly." });
    expect(undo).toMatchObject({ reverts: id, rationale: ["It reads badly."] });
    expect(undo.human_gates.pending).toEqual(["judged", "evidence-gate"]);
    expect(evidenceOf(undo, "evidence-gate")).toBe(`it reverts ${id}, which always needs a person`);
    await model.approve(undo.id);
    await model.apply(undo.id);
    expect(model.project.read(PROMPT)).toBe(GOOD);
    expect((await replay(undo.id, model.options)).matches).toBe(true);
    expect((await verify({ ...model.options, history: true })).ok).toBe(true);
  });

  it("needs the high-risk quorum to bring a tool back", async () => {
    const project = await frozenProject({
      files: { [PROMPT]: `---\nallowed-tools: Bash\n---\n${GOOD}` },
    });
    const { id } = await project.branch("safer", { [PROMPT]: GOOD }).evaluate("--head", "safer");
    for (const who of BOTH) await project.decide("approve", id, who);
    await project.json(["apply", id]);
    const { exit, human_gates } = await project.json(["revert", id]);
    expect([
      exit,
      human_gates.details.find((each) => each.id === "high-risk-gate").approvers,
    ]).toEqual([3, 2]);
  });

  it("is rejected for a test that the base passes, and not for one that it fails", async () => {
    const model = await modelProject(echo);
    const { id } = await model.propose("Use plain words.");
    await model.apply(id);
    await expandFully(model.project, newRegression("unmet", "Rhyme"));
    const undo = await revert(id, model.options);
    expect(undo.verdict).toBe("PENDING_HUMAN_REVIEW");
    await expandFully(model.project, newRegression("met", "plain words"));
    // A revert that is evaluated again is still a revert.
    expect((await evaluate({ ...model.options, again: undo.id })).problems).toEqual([
      `${PROMPT} fails 1 test of met: t1`,
    ]);
  });

  const [SKILL, NOTES, HEDGE] = ["skills/a/SKILL.md", "skills/a/notes.md", "Hedge.\n"];

  /** Lands a change that takes "Hedge" away from a skill, and then reverts it. */
  async function revertRemoval(before, change, settings = {}, runner = echo) {
    const project = await frozenProject({
      settings,
      target: { match: ["skills/*/SKILL.md"], benchmarks: [] },
      files: {
        [PROMPT]: null,
        "benchmarks/quality.yaml": null,
        "regressions/safety.yaml": regression([
          { id: "firm", input: "Sure?", checks: [{ must_not_contain: "Hedge" }] },
        ]),
        ...before,
      },
    });
    const options = { cwd: project.dir, runner: echo };
    project.branch("firm", change);
    const { id, verdict } = await evaluate({ ...options, head: "firm" });
    if (verdict !== "ACCEPT") await project.decide("approve", id, "first");
    await apply(id, options);
    const undo = await revert(id, { ...options, runner });
    expect((await replay(undo.id, options)).matches).toBe(true);
    return undo;
  }

  it.each([
    ["an import", { [SKILL]: "Hi.\n@docs/a.md\n", "docs/a.md": HEDGE }, { [SKILL]: "Hi.\n" }],
    ["a skill's file", { [SKILL]: "Hi.\n", [NOTES]: HEDGE }, { [NOTES]: null }],
    ["an old name", { [SKILL]: HEDGE }, { [SKILL]: null, "skills/b/SKILL.md": "Hi.\n" }],
    ["a skill", { [SKILL]: HEDGE, "skills/b/SKILL.md": "Hi.\n" }, { [SKILL]: null }],
  ])("is rejected for bringing back %s that fails a test", async (_what, before, change) => {
    const undo = await revertRemoval(before, change);
    expect(undo).toMatchObject({ verdict: "REJECT", reason: "Regression test failed" });
  });

  it("brings back a skill that passes, with its scores and a person", async () => {
    const before = { [SKILL]: "Hello.\n", "skills/b/SKILL.md": "Hi.\n" };
    const undo = await revertRemoval(before, { [SKILL]: null });
    expect(undo.verdict).toBe("PENDING_HUMAN_REVIEW");
    expect(undo.regressions.safety).toMatchObject({ passed: 1 });
  });

  it("still runs the checks that need no model while the model is down", async () => {
    const target = (name, type) => ({
      name,
      match: ["skills/*/SKILL.md"],
      regressions: ["safety"],
      runner: { type },
    });
    const targets = [target("prompts", "template"), target("model", "function")];
    const before = { [SKILL]: HEDGE, "skills/b/SKILL.md": "Hi.\n" };
    const undo = await revertRemoval(before, { [SKILL]: null }, { targets }, down);
    expect(undo.verdict).toBe("REJECT");
    expect(undo.notes.join()).toContain("was not scored under model");
  });

  it("is refused for a change that never landed, or that later work builds on", async () => {
    const model = await modelProject(echo);
    const { id } = await model.propose("Use plain words.");
    await expect(revert(id, model.options)).rejects.toThrow("has not landed");
    await model.apply(id);
    await model.apply((await model.propose("Smile.")).id);
    await expect(revert(id, model.options)).rejects.toThrow("would undo later work");
  });
});
