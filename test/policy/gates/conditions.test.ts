import { describe, expect, it } from "vitest";
import { evaluate, pending, replay, verify } from "../../../src/index.js";
import { frozenProject, GOOD, gate, PROMPT } from "../../support/harness.js";
import type { Sandbox } from "../../support/sandbox.js";
import { ANSWERS, answers, BETTER, evidenceOf, propose, recorded } from "../../support/stories.js";

const judge = (project: Sandbox) => evaluate({ cwd: project.dir });

/** Evaluates an edit to which each of these auditors objects. */
function objectedBy({ dir: cwd }: { dir: string }, names: string[], after: string) {
  const audits = names.map((auditor) => ({ auditor, vote: "object" as const, reason: "vague" }));
  const changes = [{ before: "Be brief.", after }];
  return evaluate({ cwd, proposal: { target: PROMPT, changes, audits } });
}

describe("the gates", () => {
  it("breaking-change-gate fires on a deletion and on a rename", async () => {
    const project = (await frozenProject()).write({ [PROMPT]: null });
    expect(evidenceOf(await judge(project), "breaking-change-gate")).toBe("it is deleted");
    const renamed = await judge(project.write({ "prompts/reply.md": GOOD }));
    expect(evidenceOf(renamed, "breaking-change-gate")).toBe("it is renamed to prompts/reply.md");
    expect(renamed.change_types).toEqual(["prompts/rename"]);
  });

  it("high-risk-gate fires on core logic", async () => {
    const result = await propose(await frozenProject({ settings: { core: [PROMPT] } }), BETTER);
    expect(result).toMatchObject({ exit: 3, reason: "Requires approval: high-risk-gate" });
  });

  it("disagreement-gate counts distinct auditors, and a resubmission cannot drop them", async () => {
    const project = await frozenProject();
    const submit = (...names: string[]) => objectedBy(project, names, "Be brief!");
    expect((await submit("a", "A", "b")).verdict).toBe("ACCEPT");
    expect((await submit("a", "b", "c")).reason).toBe("Requires approval: disagreement-gate");
    expect((await submit()).reason).toBe("Requires approval: disagreement-gate");
  });

  it.each([
    ["an ACCEPT", "Be brief!"],
    ["an open review", "Be brief, {{user}}."],
  ])(
    "objections that come later replace %s, so that a change has one verdict",
    async (_, after) => {
      const project = await frozenProject();
      const submit = (...names: string[]) => objectedBy(project, names, after);
      const [early, late] = [await submit(), await submit("a", "b", "c")];
      expect(await project.json(["status", early.id])).toMatchObject({
        exit: 1,
        replaced_by: late.id,
      });
      expect((await pending({ cwd: project.dir })).map(({ id }) => id)).toEqual([late.id]);
      expect((await project.decide("approve", early.id, "first")).hint).toContain(late.id);
      expect((await project.json(["apply", early.id])).message).toContain(late.id);

      await project.decide("reject", late.id, "first");
      project.write({ [PROMPT]: GOOD.replace("Be brief.", after) }).commit("Merged all the same");
      expect(await verify({ cwd: project.dir, history: true })).toMatchObject({
        problems: [],
        unaccepted: [{ why: "matches no ACCEPT" }],
      });
      expect((await replay(early.id, { cwd: project.dir })).matches).toBe(true);
    },
  );

  it("novel-pattern-gate fires until a change of that type has been accepted", async () => {
    const project = await frozenProject();
    const first = await judge(project.write({ "prompts/a.md": GOOD }));
    expect(evidenceOf(first, "novel-pattern-gate")).toContain("prompts/add");
    await project.decide("approve", first.id, "first");
    expect((await judge(project.write({ "prompts/b.md": BETTER }))).verdict).toBe("ACCEPT");
  });

  it("threshold-gate fires past 10% either way, and not at 10%", async () => {
    const project = await recorded(70, 100);
    const verdicts = [];
    for (const right of [77, 78, 63, 62])
      verdicts.push(
        (await judge(project.write({ [ANSWERS]: answers(right, 100) }))).human_gates.triggered,
      );
    // The loss of exactly 10% is shown beyond noise, which the evidence gate answers.
    expect(verdicts).toEqual([[], ["threshold-gate"], ["evidence-gate"], ["threshold-gate"]]);
  });

  it("threshold-gate fires on any move from 0", async () => {
    const project = (await recorded(0, 100, 0)).write({ [ANSWERS]: answers(1, 100) });
    expect(evidenceOf(await judge(project), "threshold-gate")).toContain("from 0 to 0.01");
  });

  it("a gate of one's own fires on paths, diff patterns and change types, with evidence", async () => {
    const project = await frozenProject({
      files: {
        "gates/a.yaml": gate("by-path", { when: { paths: ["prompts/answer.*"] } }),
        "gates/b.yaml": gate("by-text", { when: { diff_patterns: ["plain \\w+"] } }),
        "gates/c.yaml": gate("by-type", { when: { change_types: ["*/edit"] } }),
        "gates/d.yaml": gate("silent", { when: { diff_patterns: ["Be brief"], paths: ["x/**"] } }),
      },
    });
    const { human_gates } = await judge(project.write({ [PROMPT]: BETTER }));
    expect(human_gates.pending).toEqual(["by-path", "by-text", "by-type"]);
    expect(human_gates.details[1].evidence).toMatchObject([
      { path: PROMPT, line: 5, side: "after" },
    ]);
  });

  it("evidence-gate holds the next proposal after a person's rejection", async () => {
    const project = await frozenProject();
    await project.decide(
      "reject",
      (await judge(project.write({ [PROMPT]: `${GOOD}Use sudo.\n` }))).id,
      "first",
    );
    expect(evidenceOf(await judge(project.write({ [PROMPT]: BETTER })), "evidence-gate")).toContain(
      "a person rejected",
    );
  });
});
