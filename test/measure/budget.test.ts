import { expect, it } from "vitest";
import { Budget } from "../../src/measure/budget.js";
import { makeCall, metered } from "../../src/measure/executor.js";
import { plainRequest } from "../../src/measure/runners/runner.js";

const runner = { type: "openai", price: { input: 2, output: 10 } };
const call = { key: "", role: "subject", runner, request: plainRequest("", null) } as const;
const answered = { ending: "answered", text: "" } as const;
const threeDollars = async () => ({ ...answered, usage: { input: 1e6, output: 1e5, cost: 99 } });

it("prices a call by the harness's price, and makes none once the limit is reached", async () => {
  const budget = new Budget(5);
  expect((await metered(call, budget, threeDollars)).usage?.cost).toBe(3);
  await metered(call, budget, threeDollars);
  await expect(metered(call, budget, threeDollars)).rejects.toMatchObject({ code: "PAID_CALLS" });
  expect(
    (await metered({ ...call, runner: { type: "command" } }, budget, threeDollars)).usage?.cost,
  ).toBe(99);
  expect(budget.spent).toEqual({ calls: 2, cost: 6 });
});

it("does not charge again what an agent has paid on its way", async () => {
  const budget = new Budget(5);
  await metered(call, budget, async (spending) => {
    await spending?.add({ cost: 2 });
    return threeDollars();
  });
  expect(budget.spent.cost).toBe(3);
});

it("cannot keep a limit for an answer that reports no tokens", async () => {
  expect(await metered(call, new Budget(), async () => answered)).toEqual(answered);
  await expect(metered(call, new Budget(5), async () => answered)).rejects.toThrow("no tokens");
});

it("refuses a call that names another version of the agent", async () => {
  const agent = { run: async () => answered, version: async () => "2.0.0" };
  expect(await makeCall(agent, { ...call, version: "2.0.0" }, {})).toEqual(answered);
  await expect(makeCall(agent, { ...call, version: "1.0.0" }, {})).rejects.toThrow("finds 2.0.0");
});
