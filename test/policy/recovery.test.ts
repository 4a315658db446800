import { describe, expect, it } from "vitest";
import { seededRandom } from "../../perf/random.mjs";
import { decide, plainSituation } from "../../src/policy/decide.js";
import { benchmark } from "../support/harness.js";
import { harnessOf, resultsOf } from "../support/memory.js";
import { percentOf, Simulation } from "../support/simulation.js";
import { wantOk } from "../support/stories.js";

const BELOW = "Benchmark below minimum threshold";
const LANDS = "Shown better, and still recovering";

/** The holdout says whether a change is better, so `quality` has only its minimum to guard it. */
function recovering(settings = {}) {
  const minimum_passing = { pass_rate: 0.95 };
  const files = {
    "benchmarks/quality.yaml": benchmark(wantOk(20), { minimum_passing }),
    "benchmarks/held.yaml": benchmark(wantOk(20), { id: "held", holdout: true, minimum_passing }),
  };
  const targets = [{ name: "prompts", match: ["prompts/**"], benchmarks: ["quality", "held"] }];
  return harnessOf(files, { recovering: "1.0.0", targets, ...settings });
}

describe("a change that gains on one metric during a recovery", () => {
  const passing = (count: number, rest: 0 | null = 0) =>
    Array.from({ length: 20 }, (_, at) => [at < count ? 1 : at === count ? rest : 0]);
  async function rule(quality) {
    const harness = await recovering();
    const baseline = resultsOf({ quality: passing(15), held: passing(2) });
    const candidate = resultsOf({ quality, held: passing(12) });
    const [target] = harness.targets;
    return decide(plainSituation(harness, [{ target, subject: "a", baseline, candidate }]));
  }

  it("lands if another stays where it was, under its minimum", async () =>
    expect((await rule(passing(15))).reason).toBe(LANDS));

  it.each([
    ["falls", passing(11)],
    ["falls by one case", passing(14)],
    ["could have fallen, behind an unknown", passing(14, null)],
  ])("is rejected if another %s", async (_how, quality) => {
    const { reason, notes } = await rule(quality);
    expect(reason).toBe(BELOW);
    expect(notes.join()).toContain("may not fall further");
    expect(notes.join()).not.toContain("--recovering");
  });

  it("is told from one that falls, where outputs vary", async () => {
    const harness = await recovering({ runner: { type: "function" }, attempts: "auto" });
    const random = seededRandom(3);
    const rates = (quality: number, held: number) =>
      [quality, held].flatMap((rate) => Array(20).fill(rate));
    const landsAt = (quality: number) =>
      percentOf(60, async () => {
        const simulation = new Simulation(harness, { rates: rates(0.7, 0.2) }, random);
        return (await simulation.propose(rates(quality, 0.8))).reason === LANDS;
      });
    const [kept, fallen] = [await landsAt(0.7), await landsAt(0.6)];
    expect(kept).toBeGreaterThan(85);
    expect(fallen).toBeLessThan(10);
  });
});
