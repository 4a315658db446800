import { expect, it } from "vitest";
import * as frostgate from "../src/index.js";
import { sign } from "../src/platform/signing.js";
import { frozenProject, PROMPT } from "./support/harness.js";
import { BETTER, BREAKING, only, wantOk } from "./support/stories.js";

const FUNCTION = { type: "function" };

it("exports exactly what it promises to keep", () => {
  expect(Object.keys(frostgate).sort().join(" ")).toBe(
    "EvalHarness HarnessError apply approve check checkCommit checkpoint chore compare demo doctor evaluate expand freeze importSession importSuite improve init installHooks log pending prepareDecision preview prune reject renderResult reopen replay revert runWorker show stability status submitDecision tryCases validate verify",
  );
});

it("takes functions as runner, judge and auditors", async () => {
  const tasks = [
    { id: "a", input: "hi", checks: [{ judge: "It is plain" }], scoring: { depth: "0-1" } },
    ...wantOk(3),
  ];
  const settings = {
    runner: { ...FUNCTION, timeout: "500ms" },
    judge: FUNCTION,
    auditors: [{ name: "style", runner: FUNCTION }],
  };
  const { dir: cwd } = (await frozenProject({ ...only(tasks), settings })).write({
    [PROMPT]: BETTER,
  });
  const result = await frostgate.evaluate({
    cwd,
    runner: async ({ prompt, input }) => {
      if (input === "c1") throw new Error("boom");
      if (input === "c2") return { refused: true, draft: "ok" };
      return input === "c3" ? new Promise(() => undefined) : prompt;
    },
    judge: ({ kind, output }) =>
      kind === "dimension" ? 0.5 : { result: output.includes("plain"), reason: "seen" },
    auditors: {
      style: (diff) => ({ vote: diff.includes("+Use plain words.") ? "approve" : "object" }),
    },
  });
  expect(result.benchmarks.quality.cases).toMatchObject([
    { baseline: false, pass: true },
    { reasons: ["threw: boom"] },
    { reasons: ['refused to answer (wrote: "ok")'] },
    { reasons: ["timed out after 500 milliseconds"] },
  ]);
  expect([result.benchmarks.quality.scores.depth, result.audits[0].vote]).toEqual([0.5, "approve"]);
  expect(frostgate.renderResult(result, "markdown")).toMatch(/^## REJECT/);
});

it("throws a HarnessError when the harness wants a function and gets none", async () => {
  const { dir: cwd } = (await frozenProject({ settings: { runner: FUNCTION } })).write({
    [PROMPT]: BETTER,
  });
  await expect(frostgate.evaluate({ cwd })).rejects.toMatchObject({
    name: "HarnessError",
    hint: expect.stringContaining("`runner`"),
  });
});

it("lets a decision be prepared, signed elsewhere and submitted", async () => {
  const project = (await frozenProject()).write({ [PROMPT]: BREAKING });
  const { id } = await frostgate.evaluate({ cwd: project.dir });
  const statement = await frostgate.prepareDecision("approve", id, {
    cwd: project.dir,
    reason: "Read it",
  });
  const signed = { statement, signature: sign(statement, project.key("first").file) };
  expect((await frostgate.submitDecision(signed, { cwd: project.dir })).verdict).toBe("ACCEPT");
});
