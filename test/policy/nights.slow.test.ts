// What `accept: better` achieves on the real rules. `npm run perf -- --only nights` runs more of them.
import { expect, it, vi } from "vitest";
import { better, runNights } from "../support/nights.js";

vi.setConfig({ testTimeout: 300_000 });

it("keeps nine tenths of a night's gain with 100 holdout cases, and little else", async () => {
  const { kept, unhelpful, calls, worst } = await runNights(better, { holdout: 100 }, 40);
  expect(kept).toBeGreaterThanOrEqual(0.9);
  expect(unhelpful).toBeLessThanOrEqual(0.1);
  expect(calls).toBeLessThanOrEqual(18_000);
  expect(worst).toBeGreaterThanOrEqual(-0.02);
});

it("keeps two thirds with 30", async () => {
  const { kept, unhelpful, worst } = await runNights(better, { holdout: 30 }, 40);
  expect(kept).toBeGreaterThanOrEqual(0.68);
  expect(unhelpful).toBeLessThanOrEqual(0.15);
  expect(worst).toBeGreaterThanOrEqual(-0.02);
});

it("accepts at most 2 of 200 proposals that change nothing", async () => {
  const { landed } = await runNights(better, { holdout: 30, edits: 200, idle: true }, 5);
  expect(landed).toBeLessThanOrEqual(2);
});
