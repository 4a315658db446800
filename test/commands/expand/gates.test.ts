import { describe, expect, it } from "vitest";
import { expectAudited, signedExpansion } from "../../support/expanding.js";
import { frozenProject, GOOD, PROMPT } from "../../support/harness.js";
import { HOUR } from "../../support/sandbox.js";
import { ADOPTERS, adoptedProject, fixtureKey } from "../../support/stored.js";
import { RISKY } from "../../support/stories.js";

const set = (...pairs: string[]) => pairs.flatMap((pair) => ["--set", `gates.${pair}`]);

describe("an amendment to the gates", () => {
  it("changes time-outs and conditions, and labels what loosens", async () => {
    const project = await frozenProject();
    const { expansion } = await signedExpansion(
      project,
      set(
        "high-risk-gate.timeout=5 days",
        "high-risk-gate.when.paths=[billing/**]",
        "novel-pattern-gate.timeout=1 hour",
        "threshold-gate.when.metric_movement=0.2",
        "threshold-gate.on_timeout=REJECT",
        "disagreement-gate.when.objections=2",
        "breaking-change-gate.when.signals=[novelty]",
        "evidence-gate.timeout=3 days",
      ),
    );
    expect(expansion.loosenings).toEqual([
      "removes interface from signals of breaking-change-gate",
      expect.stringMatching(/^changes the time-out of high-risk-gate from .* to 5 days/),
      expect.stringContaining("on_timeout of threshold-gate"),
      "changes metric_movement of threshold-gate from 0.1 to 0.2",
      expect.stringMatching(/^changes the time-out of evidence-gate from .* to 3 days/),
    ]);
    expect(expansion.changes).toContain("changes objections of disagreement-gate from 3 to 2");

    project
      .write({ [PROMPT]: `${RISKY}Greet {{user}}.\n`, "other.md": GOOD })
      .git("add", "other.md");
    const { human_gates, timestamp } = await project.evaluate();
    const hours = human_gates.details.map(({ id, deadline }) => [
      id,
      (Date.parse(deadline) - Date.parse(timestamp)) / HOUR,
    ]);
    expect(hours).toEqual([
      ["high-risk-gate", 120],
      ["evidence-gate", 72],
    ]);
    await expectAudited(project);
  });

  it.each([
    ["high-risk-gate.approvers=1", 1, "its approvers fall from 2 to 1"],
    ["high-risk-gate.on_timeout=ACCEPT", 2, "a time-out never accepts"],
    ["high-risk-gate.when.signals=null", 2, "Say when it fires"],
    ["high-risk.timeout=1h", 2, "high-risk-gate"],
    ["high-risk-gate=null", 2, "gates.high-risk-gate.timeout"],
    ["evidence-gate.approvers=2", 2, "only gates.evidence-gate.timeout"],
  ])("refuses %s", async (pair, exit, why) => {
    const result = await signedExpansion(await frozenProject(), set(pair));
    expect([result.exit, JSON.stringify(result)]).toEqual([exit, expect.stringContaining(why)]);
  });
});

describe.each(ADOPTERS)("under a harness from %s", (by) => {
  it("a move is refused while something imports or names what moves, or is imported by it", async () => {
    const project = await adoptedProject(by);
    const words =
      "Write plainly, in short sentences, and say what you would do in each place and why. ".repeat(
        2,
      );
    const files = {
      "CLAUDE.md": `${words}\n@prompts/tone.md\nSee prompts/style.md and skills/review/references/policy.md.\n`,
      "src/load.py": 'open("prompts/loaded.md"), open("old-prompts/alone.md")\n',
      "src/view.tsx": 'read(join(root, "prompts", "joined.md"));\n',
      "app.yaml": "system: prompts/listed.md\n",
      ".claude/rules/outer.md": `${words}\n@../../prompts/inner.md\n`,
      ...Object.fromEntries(
        ["tone", "style", "inner", "loaded", "joined", "listed", "alone"].map((name) => [
          `prompts/${name}.md`,
          words,
        ]),
      ),
    };
    project.write(files).commit();
    const move = (pair: string) => project.json(["expand", "--move", pair, "-m", "Tidy up"]);
    for (const [pair, why] of [
      ["prompts/tone.md=prompts/voice.md", "prompts/tone.md is imported by CLAUDE.md, line 2"],
      ["prompts/style.md=prompts/a/style.md", "prompts/style.md is mentioned by CLAUDE.md, line 3"],
      ["prompts/loaded.md=prompts/read.md", "prompts/loaded.md is named by src/load.py"],
      ["prompts/joined.md=prompts/a/joined.md", "prompts/joined.md is named by src/view.tsx"],
      ["prompts/listed.md=prompts/read.md", "prompts/listed.md is named by app.yaml"],
      ["skills/review=skills/check", "policy.md is mentioned by CLAUDE.md"],
      [
        ".claude/rules/outer.md=.claude/rules/deep/outer.md",
        "inner.md is imported by .claude/rules/outer.md",
      ],
    ])
      expect(await move(pair)).toMatchObject({
        exit: 2,
        problems: [{ message: expect.stringContaining(why) }],
      });
    expect(await move("prompts/alone.md=prompts/single.md")).toMatchObject({ exit: 3 });

    // The way forward that the refusal names.
    project.git("mv", "prompts/tone.md", "prompts/voice.md");
    const { id } = await project
      .edit("CLAUDE.md", (text) => text.replace("tone", "voice"))
      .evaluate();
    const key = fixtureKey(project, "first");
    expect(await project.json(["approve", id, "--key", key, "-m", "Fine"])).toMatchObject({
      verdict: "ACCEPT",
    });
  });
});

it("objections reach a person under a harness with no gate for them", async () => {
  const project = await frozenProject({ files: { "gates/disagreement-gate.yaml": null } });
  const gatesWith = async (...auditors: string[]) => {
    const audits = auditors.map((auditor) => ({ auditor, vote: "object", reason: "Vague" }));
    const changes = [{ before: "Be brief.", after: "Be brief. Be kind." }];
    project.write({ "../proposal.yaml": { proposal: { target: PROMPT, changes, audits } } });
    return (await project.evaluate("../proposal.yaml")).human_gates.pending;
  };
  expect(await gatesWith("a", "b")).toEqual([]);
  expect(await gatesWith("a", "b", "c")).toEqual(["evidence-gate"]);
});
