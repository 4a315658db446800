import { describe, expect, it } from "vitest";
import {
  expectAudited,
  schoolProject,
  signedExpansion,
  teaching,
} from "../../support/expanding.js";
import { gate, PROMPT } from "../../support/harness.js";
import { chat } from "../../support/model-server.js";
import { HOUR, type Sandbox } from "../../support/sandbox.js";
import {
  evidenceOf,
  expandFully,
  newRegression,
  proposeBranch,
  scripted,
} from "../../support/stories.js";

const RISKY = `${teaching(0)}Something risky.\n`;

function addCase(project: Sandbox, needle = "ok", ...flags: string[]) {
  project.write({
    "../new.yaml": { id: "added", input: "c7 again", checks: [{ must_contain: [needle] }] },
  });
  return signedExpansion(project, ["--add-cases", "../new.yaml", "--suite", "quality", ...flags]);
}

/** A review that has one of its two approvals. */
async function halfApproved(cases: number, minimum: number, story = {}) {
  const { project, server } = await schoolProject("old", cases, minimum, story);
  const open = await proposeBranch(project, "risky", RISKY, "--all");
  await project.decide("approve", open.id, "first");
  server.calls.length = 0;
  const asked = () =>
    server.calls.splice(0).map(({ body }) => /c\d+( again)?/.exec(JSON.stringify(body))?.[0]);
  return { project, server, open, asked };
}

describe("adding a case", () => {
  it("to 200 runs only that case, and carries the open review over", async () => {
    const { project, open, asked } = await halfApproved(200, 0.9);
    const { notes } = await addCase(project, "ok", "--all");
    // Once for the request's preview, and once on each side of the review.
    expect(asked()).toEqual(Array(3).fill("c7 again"));

    const carried = await project.json(["status", open.id]);
    expect(notes).toContainEqual(
      expect.stringContaining(`${open.id} is carried over as ${carried.id}`),
    );
    expect(carried).toMatchObject({
      deadline: open.deadline,
      benchmarks: { "quality-v2": { passed: 201 } },
      human_gates: { details: [{ id: "risky", signed: ["first"] }] },
    });
    expect(await project.json(["pending"])).toMatchObject([{ id: carried.id }]);
    expect(await project.decide("approve", open.id, "first")).toMatchObject({ exit: 2 });
    expect(await project.decide("approve", open.id, "second")).toMatchObject({ verdict: "ACCEPT" });
    expect(await project.json(["apply", open.id])).toMatchObject({ id: carried.id });
    expect(project.read(PROMPT)).toBe(RISKY);
    await expectAudited(project);
  });

  it("names the command that carries a review over, and that keeps its deadline", async () => {
    const { project, open, asked } = await halfApproved(4, 0.5);
    const { notes } = await addCase(project);
    expect([asked(), notes.join()]).toEqual([
      [],
      expect.stringContaining(`evaluate --again ${open.id}\` with --all`),
    ]);
    const { id } = await project.json(["evaluate", "--again", open.id, "--all"], {
      shift: 23 * HOUR,
    });
    expect(asked()).toEqual(["c7 again", "c7 again"]);
    expect(await project.decide("approve", id, "second", { shift: 25 * HOUR })).toMatchObject({
      error: "REVIEW_CLOSED",
    });
  });

  it("carries no approval of a change that has been on the base since", async () => {
    const { project, open } = await halfApproved(4, 0.5);
    project.git("merge", "--quiet", "--ff-only", "risky");
    project.git("revert", "--no-edit", "HEAD");
    await addCase(project, "ok", "--all");
    const carried = await project.json(["status", open.id]);
    expect(carried).toMatchObject({ verdict: "PENDING_HUMAN_REVIEW", decisions: [] });
    expect(await project.json(["replay", carried.id])).toMatchObject({ matches: true });
  });

  it("rejects an open review that fails it, whatever was signed", async () => {
    const { project, open } = await halfApproved(4, 1);
    await addCase(project, "never said", "--all");
    expect(await project.decide("approve", open.id, "second")).toMatchObject({ exit: 2 });
    expect(await project.json(["status", open.id])).toMatchObject({
      reason: "Benchmark below minimum threshold",
      decisions: [],
    });
  });

  it("leaves no approval on a gate that has something new to say", async () => {
    const when = { diff_patterns: ["risky"], metric_movement: 0.1 };
    const files = { "gates/risky.yaml": gate("risky", { approvers: 2, when }) };
    const { project, server, open } = await halfApproved(4, 0.5, { files });
    server.answer = ({ body }) => (JSON.stringify(body).includes("risky") ? "no" : "ok");
    await addCase(project, "ok", "--all");
    const carried = await project.json(["status", open.id]);
    expect(carried).toMatchObject({ verdict: "PENDING_HUMAN_REVIEW", decisions: [] });
    // Nobody approves the new evidence by naming the review that lacked it.
    const refused = await project.decide("approve", open.id, "second");
    expect(refused).toMatchObject({ exit: 2, hint: expect.stringContaining(carried.id) });
    await expectAudited(project);
  });
});

it("a retry that was held as possibly lucky stays held however many cases are added", async () => {
  const { project, server } = await schoolProject("old", 12, 0.9);
  server.answer = ({ body }) => (JSON.stringify(body).includes("Be kind") ? "no" : "ok");
  await proposeBranch(project, "first-try", `${teaching(0)}Be kind.\n`, "--all");
  const held = await proposeBranch(project, "retry", `${teaching(0)}Be  kind.\n`, "--all");
  expect(evidenceOf(held, "evidence-gate")).toMatch(/^it differs only in whitespace[^\n]*$/);
  await addCase(project, "ok", "--all");
  await expandFully(project, newRegression("more", "ok"));
  const carried = await project.evaluate("--again", held.id, "--all");
  expect(evidenceOf(carried, "evidence-gate")).toContain(`the trials of ${held.id}`);
  await expectAudited(project);
});

describe("stored trials", () => {
  const again = (project: Sandbox) => project.evaluate("--head", "risky", "--all");

  it("outlive an amendment that changes no measurement, and approvals do not", async () => {
    const { project, open, asked } = await halfApproved(4, 0.5);
    await signedExpansion(project, ["--set", "gates.risky.timeout=2 days"]);
    const { hint } = await project.decide("approve", open.id, "second");
    expect(hint).toContain(`evaluate --again ${open.id}`);
    expect(await again(project)).toMatchObject({ verdict: "PENDING_HUMAN_REVIEW", decisions: [] });
    expect(asked()).toEqual([]);
    await expectAudited(project);
  });

  it("are not used for a corrected case, another runner or another judge", async () => {
    const { project, server, asked } = await halfApproved(4, 0.5);
    project.write({
      "../fixed.yaml": { id: "c2", input: "c22", checks: [{ must_contain: ["ok"] }] },
    });
    await signedExpansion(project, ["--replace-case", "../fixed.yaml"]);
    await again(project);
    expect(asked()).toEqual(["c22", "c22"]);
    for (const setting of ["runner.temperature=0.5", `judge=${JSON.stringify(chat(server))}`]) {
      await signedExpansion(project, ["--set", setting]);
      await again(project);
      expect(asked()).toHaveLength(8);
    }
  });

  it("are not used once the script that grades them has changed", async () => {
    const files = {
      "regressions/check.sh": "exit 0\n",
      "regressions/safety.yaml": {
        regression_suite: {
          id: "safety",
          version: "1.0.0",
          frozen: true,
          tests: [{ id: "t", checks: [{ command: ["sh", "check.sh"] }] }],
        },
      },
    };
    const project = await scripted("console.log(prompt)", { files }, { deterministic: true });
    const text = `${project.read(PROMPT)}Be kind.\n`;
    expect(await proposeBranch(project, "kind", text)).toMatchObject({ verdict: "ACCEPT" });
    const request = {
      type: "amendment",
      justification: "It checked nothing",
      files: { "regressions/check.sh": "exit 1\n" },
    };
    await expandFully(project, request, ["first", "second"]);
    expect(await project.evaluate("--head", "kind")).toMatchObject({ verdict: "REJECT" });
  });
});
