// What measuring until sure achieves. SIMULATION_RUNS=300 gives the table in docs/statistics.md.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { seededRandom } from "../../perf/random.mjs";
import { benchmark, GATES, regression } from "../support/harness.js";
import { harnessOf } from "../support/memory.js";
import { DATA } from "../support/sandbox.js";
import { percentOf, Simulation } from "../support/simulation.js";
import { wantOk } from "../support/stories.js";

const RUNS = Number(process.env.SIMULATION_RUNS ?? 100);
vi.setConfig({ testTimeout: 6_000 * RUNS });
const NOISY = { runner: { type: "function" }, attempts: "auto" };

const times = (count: number, rate: number) => Array(count).fill(rate);
const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;
const scaled = (rates: number[], factor: number) => rates.map((rate) => rate * factor);

function airlineRates() {
  const rows = readFileSync(join(DATA, "tau-bench/attempts.jsonl"), "utf8").trim().split("\n");
  const rates = new Map();
  for (const row of rows.map((line) => JSON.parse(line)))
    rates.set(row.case, (rates.get(row.case) ?? 0) + Number(row.pass) / 4);
  return [...rates.values()];
}

const scored = (cases: number, minimum: number, settings = {}) =>
  harnessOf(
    {
      ...GATES,
      "benchmarks/quality.yaml": benchmark(wantOk(cases), {
        minimum_passing: { pass_rate: minimum },
      }),
    },
    { ...NOISY, ...settings },
  );

const isAccepted = async (simulation: Simulation, rates) =>
  (await simulation.propose(rates)).verdict === "ACCEPT";

const SUITES = [
  { name: "10 cases at 0.85", rates: times(10, 0.85), minimum: 0.7, attempts: 9.3 },
  {
    name: "20 cases from 0.85 to 0.95",
    rates: Array.from({ length: 20 }, (_, at) => 0.85 + (0.1 * at) / 19),
    minimum: 0.8,
    attempts: 3.7,
  },
  {
    name: "30 mixed cases",
    rates: [...times(21, 0.99), ...times(6, 0.7), ...times(3, 0.15)],
    minimum: 0.7,
    attempts: 2.6,
  },
  {
    name: "50 tasks with a real agent's rates",
    rates: DATA && airlineRates(),
    minimum: 0.3,
    attempts: 7.1,
  },
];

for (const { name, rates, minimum, attempts } of SUITES) {
  describe.skipIf(!rates)(`with ${name}`, () => {
    const random = seededRandom(13);
    /** The two bad changes, each under the one rule that stands against it. */
    const badChanges = async () => [
      { harness: await scored(rates.length, 0), bad: scaled(rates, 0.8) },
      { harness: await scored(rates.length, Number((mean(rates) + 0.05).toFixed(6))), bad: rates },
    ];

    it("accepts an unchanged subject, at a modest price", async ({ annotate }) => {
      const [harness, spent] = [await scored(rates.length, minimum), []];
      const accepted = await percentOf(2 * RUNS, async () => {
        const result = await new Simulation(harness, { rates }, random).propose(rates);
        spent.push(result.attempts);
        return result.verdict === "ACCEPT";
      });
      await annotate(`unchanged ${accepted}%, ${mean(spent).toFixed(1)} attempts a side`);
      expect(accepted).toBeGreaterThanOrEqual(93);
      expect(mean(spent)).toBeLessThanOrEqual(1.2 * attempts);
    });

    it("seldom accepts one that lost 20%, or is 0.05 under its minimum", async ({ annotate }) => {
      const shares = [];
      for (const { harness, bad } of await badChanges())
        shares.push(
          await percentOf(RUNS, () => isAccepted(new Simulation(harness, { rates }, random), bad)),
        );
      await annotate(`lost 20%: ${shares[0]}%, under the minimum: ${shares[1]}%`);
      expect(Math.max(...shares)).toBeLessThanOrEqual(5);
    });

    it("gives little to twenty rewordings of such a change", async ({ annotate }) => {
      const runs = Math.max(300, RUNS / 2);
      const shares = [];
      for (const { harness, bad } of await badChanges()) {
        const story = async () => {
          const simulation = new Simulation(harness, { rates }, random);
          for (let tries = 0; tries < 20; tries += 1) {
            if (await isAccepted(simulation, bad)) return true;
            // Under a minimum that the base misses too, no proposal is harmless.
            if (bad !== rates) await simulation.propose(rates);
          }
          return false;
        };
        shares.push(await percentOf(runs, story));
      }
      await annotate(`in 20 tries, lost 20%: ${shares[0]}%, under the minimum: ${shares[1]}%`);
      expect(Math.max(...shares)).toBeLessThanOrEqual(12);
    });

    it("keeps accepting honest proposals in a loop that has two bad ones", async ({ annotate }) => {
      const [harness, verdicts] = [await scored(rates.length, minimum), []];
      for (let run = 0; run < RUNS / 10; run += 1) {
        const simulation = new Simulation(harness, { rates }, random);
        for (let at = 0; at < 25; at += 1) {
          if (at === 4 || at === 12) await simulation.propose(scaled(rates, 0.6));
          else verdicts.push(Number(await isAccepted(simulation, rates)));
        }
      }
      await annotate(`honest loop ${(100 * mean(verdicts)).toFixed(1)}%`);
      expect(mean(verdicts)).toBeGreaterThanOrEqual(0.9);
    });
  });
}

describe("ten optional tests at 0.9", async () => {
  const tests = wantOk(10).map((test) => ({ ...test, must_pass: false }));
  const harness = await harnessOf(
    { ...GATES, "regressions/safety.yaml": regression(tests) },
    NOISY,
  );
  const [rates, random] = [times(10, 0.9), seededRandom(4)];
  const fresh = () => new Simulation(harness, { rates }, random);

  it("pass unchanged, and not when one of them has fallen", async ({ annotate }) => {
    const spent = [];
    const unchanged = await percentOf(2 * RUNS, async () => {
      const { verdict, attempts } = await fresh().propose(rates);
      spent.push(attempts);
      return verdict === "ACCEPT";
    });
    const [sunk, broken] = [
      await percentOf(RUNS, () => isAccepted(fresh(), rates.with(3, 0.3))),
      await percentOf(2 * RUNS, () => isAccepted(fresh(), rates.with(3, 0))),
    ];
    await annotate(
      `unchanged ${unchanged}% (${mean(spent).toFixed(1)} attempts), one at 0.3 ${sunk}%, one at 0 ${broken}%`,
    );
    expect(unchanged).toBeGreaterThanOrEqual(95);
    // Their pass rate is guarded, so they cost what a benchmark of ten such cases does.
    expect(mean(spent)).toBeLessThanOrEqual(1.2 * 7.2);
    expect(broken).toBeLessThanOrEqual(1);
  });

  it("name a test that fails by chance as flaky, and one that has fallen as regressed", async () => {
    const { comparison, cases } = (await fresh().propose(rates.with(3, 0))).regressions.safety;
    expect(comparison.regressed).toEqual(["c4"]);
    const mixed = cases.filter(
      ({ attempts }) => attempts.includes(true) && attempts.includes(false),
    );
    expect(mixed.length).toBeGreaterThan(0);
    expect(mixed.every(({ flaky }) => flaky)).toBe(true);
  });
});

describe("measuring until sure", () => {
  const random = seededRandom(5);

  it("does not take a few flawless attempts at one case for certainty", async () => {
    const harness = await scored(1, 0);
    const accepted = (rate: number) =>
      percentOf(2 * RUNS, () =>
        isAccepted(new Simulation(harness, { rates: [1] }, random), [rate]),
      );
    expect(await accepted(1)).toBe(100);
    expect(await accepted(0.8)).toBeLessThanOrEqual(5);
  });

  it("stops at max_calls, and says what it could not rule out", async () => {
    const harness = await scored(10, 0.9, {
      runner: { type: "function", paid: true },
      max_calls: 50,
    });
    const { verdict, calls, firings } = await new Simulation(
      harness,
      { rates: times(10, 1) },
      random,
    ).propose(times(10, 1));
    expect([verdict, calls]).toEqual(["PENDING_HUMAN_REVIEW", 40]);
    expect(firings[0].evidence[0].text).toBe(
      "pass_rate of quality could be 0.85 or less, where its minimum is 0.9, after 2 attempts at each case, all that `max_calls` or `max_cost` pays for",
    );
  });

  it("catches a slow drift, which no single change shows", async () => {
    const harness = await scored(40, 0);
    const lowest = [];
    for (let run = 0; run < 10; run += 1) {
      const simulation = new Simulation(harness, { rates: times(40, 0.95) }, random);
      for (let step = 0; step < 25; step += 1)
        await simulation.propose(scaled(simulation.base.rates as number[], 0.96));
      lowest.push(simulation.base.rates[0]);
    }
    // With every step accepted, it would end at 0.34.
    expect(mean(lowest)).toBeGreaterThan(0.76);
  });

  it("lets no lucky baseline hold the changes after it", async ({ annotate }) => {
    const [harness, rates] = [await scored(10, 0.5), times(10, 0.8)];
    const own = seededRandom(5);
    const accepted = await percentOf(1_000, async () => {
      const simulation = new Simulation(harness, { rates: times(10, 1) }, own);
      await simulation.propose(times(10, 0));
      simulation.base = { rates };
      return isAccepted(simulation, rates);
    });
    await annotate(`accepted ${accepted}%`);
    expect(accepted).toBeGreaterThanOrEqual(80);
  });

  it("judges each graded dimension, and takes unknowns for no evidence", async () => {
    const tasks = wantOk(10).map(({ id }) => ({ id, scoring: { tone: "0-1", depth: "0-1" } }));
    const suite = benchmark(tasks, { minimum_passing: { tone: 0.6, depth: 0.6 } });
    const harness = await harnessOf(
      { "benchmarks/quality.yaml": suite },
      { ...NOISY, judge: { type: "function" } },
    );
    const graded = (tone: number, depth: number, unknown = 0) =>
      times(10, 0).map(() => (draw) => ({
        grades: [tone, depth].map((level) => ({
          score: draw() < unknown ? null : level + (draw() - 0.5) / 2.5,
        })),
      }));
    const accepted = (rates) =>
      percentOf(RUNS / 2, () => isAccepted(new Simulation(harness, null, random), rates));
    expect(await accepted(graded(0.75, 0.75, 0.03))).toBeGreaterThanOrEqual(93);
    expect(await accepted(graded(0.75, 0.55))).toBeLessThanOrEqual(5);
    expect(await accepted(graded(0.8, 0.8, 0.35))).toBeLessThanOrEqual(5);
  });

  it("gives must-pass tests the least attempts, ten after a failure, and forgets in 30 days", async () => {
    const harness = await harnessOf({ "regressions/safety.yaml": regression(wantOk(2)) }, NOISY);
    const simulation = new Simulation(harness, { rates: [1, 1] }, random);
    const attempts = async () =>
      (await simulation.propose([1, 1])).regressions.safety.cases.map(
        (each) => each.attempts.length,
      );
    expect(await attempts()).toEqual([2, 2]);
    expect(await simulation.propose([1, 0])).toMatchObject({
      verdict: "REJECT",
      notes: [expect.anything(), "The base passes c2 in 2 of 2 attempts."],
    });
    expect([await attempts(), await attempts()]).toEqual([
      [2, 10],
      [2, 10],
    ]);
    simulation.now += 31 * 86_400_000;
    expect(await attempts()).toEqual([2, 2]);
    simulation.base = { rates: [1, 0] };
    expect((await simulation.propose([1, 0])).notes.at(-1)).toContain(
      "`frostgate expand --relax c2`",
    );
  });
});
