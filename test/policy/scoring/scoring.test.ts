import fc from "fast-check";
import { describe, expect, it, vi } from "vitest";
import { seededRandom } from "../../../perf/random.mjs";
import { EvalHarness } from "../../../src/policy/scoring/compare.js";
import { ALPHA, signFlip } from "../../../src/policy/scoring/confidence.js";
import { atLeast, mean } from "../../../src/policy/scoring/outcome.js";

const cases = (...names: string[]) => names.map((name) => ({ name, input: name, expected: name }));

describe("the small harness", () => {
  it("scores a throw as a failure with its message, and runs the cases behind it", async () => {
    const run = await new EvalHarness(cases("a", "b", "c")).run((input) => {
      if (input === "a") throw new Error("boom");
      if (input === "b") throw "not an Error";
      return input;
    });
    expect(run.results).toEqual([
      { name: "a", pass: false, error: "boom" },
      { name: "b", pass: false, error: "not an Error" },
      { name: "c", pass: true, got: "c" },
    ]);
  });

  it("tells [undefined] from [null], and takes NaN for NaN", async () => {
    const harness = new EvalHarness<unknown, unknown>([
      { name: "holes", input: [undefined], expected: [null] },
      { name: "nan", input: [[Number.NaN]], expected: [[Number.NaN]] },
    ]);
    expect((await harness.run((input) => input)).results.map(({ pass }) => pass)).toEqual([
      false,
      true,
    ]);
  });

  it("reports each case once, however often it runs", async () => {
    const harness = new EvalHarness(cases("a", "b"));
    await harness.run(String);
    expect((await harness.run(String)).results).toHaveLength(2);
  });

  it("keeps unknown out of both sides of the rate, which is null when nothing was judged", async () => {
    const scorer = (got: string) => ({ a: true, b: false })[got] ?? null;
    const run = await new EvalHarness(cases(..."abcdefghij"), scorer).run(String);
    expect(run).toMatchObject({ passed: 1, failed: 1, unknown: 8, passRate: 0.5 });
    expect((await new EvalHarness(cases("z"), scorer).run(String)).passRate).toBeNull();
  });

  it("calls scorer(got, expected), and never after a throw", async () => {
    const scorer = vi.fn(() => true);
    await new EvalHarness(cases("a", "b"), scorer).run((input) => {
      if (input === "b") throw new Error("boom");
      return "got";
    });
    expect(scorer.mock.calls).toEqual([["got", "a"]]);
  });

  it.each([
    [true, false, "regressed"],
    [null, false, "regressed"],
    [false, true, "fixed"],
    [false, null, undefined],
    [true, null, undefined],
    [null, true, undefined],
    [false, false, undefined],
  ])("reads %s then %s as %s", async (before, now, move) => {
    const harness = new EvalHarness(cases("a"), () => now);
    await harness.run(String);
    expect(harness.compare([{ name: "a", pass: before }])).toEqual({
      ...{ regressed: [], fixed: [], missing: [], added: [], stable: move !== "regressed" },
      ...(move && { [move]: ["a"] }),
    });
  });

  it("is unstable when a case vanishes, but not when one is added", async () => {
    const harness = new EvalHarness(cases("a", "new"));
    await harness.run(String);
    const kept = { name: "a", pass: true };
    expect(harness.compare([kept])).toMatchObject({ added: ["new"], stable: true });
    expect(harness.compare([kept, { name: "gone", pass: false }])).toMatchObject({
      missing: ["gone"],
      stable: false,
    });
  });
});

it("never lets rounding decide", () => {
  expect(atLeast(mean([0.7, 0.7, 0.7]) as number, 0.7)).toBe(true);
  expect(atLeast(0.699999, 0.7)).toBe(false);
});

describe("the sign-flip test", () => {
  it("agrees with counting every signing", () => {
    const differences = fc.array(fc.integer({ min: -6, max: 6 }), { maxLength: 10 });
    fc.assert(
      fc.property(differences, (steps) => {
        const sums = steps.reduce(
          (all, step) => all.flatMap((sum) => [sum + step, sum - step]),
          [0],
        );
        const observed = Math.abs(steps.reduce((sum, step) => sum + step, 0));
        const exact = sums.filter((sum) => Math.abs(sum) >= observed).length / sums.length;
        expect(signFlip(steps.map((step) => step / 6)).twoSided).toBeCloseTo(exact, 9);
      }),
      { seed: 1 },
    );
  });

  it("needs six differing cases", () => {
    expect(signFlip(Array(5).fill(1)).twoSided).toBe(0.0625);
    expect(signFlip(Array(6).fill(1)).twoSided).toBe(0.03125);
  });

  it.each(
    [3, 10, 30, 100, 1000].flatMap((count) => [
      [count, 1],
      [count, 3],
    ]),
  )(
    "calls no change significant in at most one run in twenty: %i cases, %i attempts",
    (count, attempts) => {
      const random = seededRandom(count + attempts);
      const score = (chance: number) => {
        let passes = 0;
        for (let attempt = 0; attempt < attempts; attempt += 1) passes += Number(random() < chance);
        return passes / attempts;
      };
      const runs = Array.from({ length: 2000 }, () => {
        const chances = new Array(count).fill(0).map(random);
        return signFlip(chances.map((chance) => score(chance) - score(chance))).twoSided;
      });
      expect(runs.filter((p) => p <= ALPHA).length / runs.length).toBeLessThanOrEqual(0.05);
    },
  );
});
