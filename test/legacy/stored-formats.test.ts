// What a release stored must open, whole, in every later one, whatever its rules.

import { describe, expect, it } from "vitest";
import { apply, approve, evaluate, log, replay, status, verify } from "../../src/index.js";
import type { ProjectOptions } from "../../src/measure/options.js";
import { PROMPT } from "../support/harness.js";
import { liveProject, storedProject } from "../support/stored.js";

async function expectWhole(options: ProjectOptions) {
  const verified = await verify({ ...options, history: true });
  expect(verified).toMatchObject({ ok: true, problems: [] });
  const reviews = await log(options);
  for (const { id } of reviews)
    expect(await replay(id, options)).toMatchObject({ id, differences: [], matches: true });
  return {
    verified,
    reasons: Object.fromEntries(reviews.map((each) => [each.proposal_id, each.reason])),
  };
}

describe("under today's rules", () => {
  it("verifies, replays and builds on a harness and an archive that 1.0.0 wrote", async () => {
    const project = storedProject();
    const options = { cwd: project.dir };
    const { verified, reasons } = await expectWhole(options);
    expect(verified.versions).toEqual(["1.0.0", "1.1.0", "2.0.0"]);
    expect(verified.pruned).not.toEqual([]);
    expect(reasons).toEqual({
      rejected: "Regression test failed",
      "timed-out": "Review timed out: breaking-change-gate, evidence-gate",
      approved: "Approved by first, second",
      vetoed: "Rejected by first",
      expansion: "Approved by first",
      amendment: "Approved by first, second",
      latest: "Approved by second",
    });

    await apply("latest", options);
    project.edit(PROMPT, (text) => `${text}Thank the reader.\n`);
    expect((await evaluate(options)).verdict).toBe("ACCEPT");
  });

  it("takes up the work that 1.0.0 left under way, and samples nothing twice", async () => {
    const { project, options, key, takeCalls } = liveProject();
    const again = (name: string) => evaluate({ ...options, head: `origin/${name}`, id: name });

    expect((await again("rejected")).reason).toBe("Regression test failed");
    expect((await again("judged")).reason).toBe("Benchmark below minimum threshold");
    expect(takeCalls()).toEqual([]);

    expect((await again("interrupted")).verdict).toBe("ACCEPT");
    expect(takeCalls()).toEqual([1, 2]);

    const approved = await approve("open", { ...options, key: key("second"), reason: "Agreed" });
    expect(approved.reason).toBe("Approved by first, second");
    await apply("open", options);
    expect(project.read("prompts/summary.md")).toContain("refund");
    expect(Object.keys((await expectWhole(options)).reasons)).toHaveLength(5);
  });

  it("applies the change that 1.0.0 accepted after confirming attempts", async () => {
    const { project, options, takeCalls } = liveProject();
    await apply("confirmed", options);
    expect(project.read(PROMPT)).toContain("Use plain words");
    expect((await verify({ ...options, history: true })).ok).toBe(true);
    expect(takeCalls()).toEqual([]);
  });
});

describe("what 1.1.0 stored", () => {
  it("verifies and replays, and its work under way is taken up where it stopped", async () => {
    const { project, options, key, takeCalls } = liveProject("release-1.1.0");
    expect(Object.values((await expectWhole(options)).reasons)).toEqual([
      "Regression test failed",
      "Regression test failed",
      "All checks passed",
      "Approved by first",
      expect.stringMatching(/^Replaced by/),
      "All checks passed",
      "Approved by first, second",
      "Requires approval: billing-gate",
    ]);
    const rejected = await evaluate({ ...options, head: "origin/wrong-tool" });
    expect(rejected.regressions.conduct.cases[0].reasons.join()).toContain("find_order");

    const resumed = await evaluate({ ...options, head: "origin/interrupted" });
    expect(resumed.verdict).toBe("ACCEPT");
    expect(Math.min(...takeCalls())).toBe(3);

    await approve("open", { ...options, key: key("second"), reason: "Agreed" });
    await apply("open", options);
    expect(project.read("prompts/review.md")).toContain("refund");
    expect((await verify({ ...options, history: true })).ok).toBe(true);
  });
});

describe("what Frostgate 1.1 stored", () => {
  it("holds every kind of entry of its day, and verifies and replays", async () => {
    const { project, options, takeCalls } = liveProject("release-2");
    const { verified, reasons } = await expectWhole(options);
    const lines = project.read("archive/ledger/log.jsonl").trim().split("\n");
    expect(new Set(lines.map((line) => JSON.parse(line).kind)).size).toBe(15);
    expect(verified.versions).toEqual(["1.0.0", "2.0.0", "2.1.0", "3.0.0"]);
    expect(reasons).toMatchObject({
      "timed-out": "Review timed out: high-risk-gate",
      reopened: "Rejected by second",
      "wrong-tool": "Regression test failed",
      worse: "Benchmark below minimum threshold",
      open: "Requires approval: billing-gate",
    });
    expect(takeCalls()).toEqual([]);
  });

  it("lets its open review be decided and applied, after the base has moved", async () => {
    const { project, options, key, takeCalls } = liveProject("release-2");
    await apply("accepted", options);
    const approved = await approve("open", { ...options, key: key("second"), reason: "Agreed" });
    expect(approved.reason).toBe("Approved by first, second");
    await apply("open", options);
    expect(project.read("prompts/review.md")).toContain("refund");
    expect(takeCalls()).toEqual([]);
    await expectWhole(options);
  });

  it("keeps its open review when the change is evaluated again, and buys no new sample", async () => {
    const { options, takeCalls } = liveProject("release-2");
    const { id } = await status("open", options);
    const again = await evaluate({ ...options, head: "origin/open" });
    expect(again).toMatchObject({ id, verdict: "PENDING_HUMAN_REVIEW" });
    expect(again.human_gates.details[0].signed).toEqual(["first"]);
    expect(takeCalls()).toEqual([]);
  });

  it("goes on with its interrupted run under today's rules", async () => {
    const { project, options, takeCalls } = liveProject("release-2");
    await evaluate({ ...options, head: "origin/interrupted" });
    // The first two attempts at each case are in its journals.
    expect(Math.min(...takeCalls())).toBe(3);
    const last = project.read("archive/ledger/log.jsonl").trim().split("\n").at(-1);
    expect(JSON.parse(last)).toMatchObject({ kind: "evaluation", format: 3, rules: 3 });
    await expectWhole(options);
  });
});

it("verifies and replays the night, the expansion and the redacted output that 2.0.0 stored", async () => {
  const project = storedProject("release-3");
  const options = { cwd: project.dir };
  expect(Object.values((await expectWhole(options)).reasons)).toEqual([
    "Approved by first, second",
    "Approved by first",
    "Regression test failed",
  ]);
  const night = project.entries().find(({ kind }) => kind === "night");
  expect(await replay(night.digest.slice(0, 16), options)).toMatchObject({ matches: true });
});
