// Simulated nights on the rules of `improve`: the real choice of steps, and the real final test.
import { seededRandom } from "../../perf/random.mjs";
import { joinResults } from "../../src/domain/result.js";
import {
  finalLevel,
  forChoosing,
  forFinalTest,
  judgeStep,
  spreadOf,
} from "../../src/improve/steps.js";
import { attempt, drawNight, nightHarness, PRACTICE, type Shape, withEdit } from "./nights.js";
import { Simulation } from "./simulation.js";

export { better, runNights } from "./nights.js";

/** With `repeats`, a version always gives a case the same answer, as a model at temperature 0 does. */
export async function improveNights(shape: Shape & { repeats?: boolean }, nights: number) {
  const harness = await nightHarness(shape);
  const [target] = forChoosing({ harness }).harness.targets;
  const total = { gain: 0, offer: 0, calls: 0, branches: 0, covered: 0, steps: 0, unhelpful: 0 };
  for (let seed = 0; seed < nights; seed += 1) {
    const { start, edits, gainOf, offer, random } = drawNight(seed, shape);
    const versionOf = (logits: number[], name: number) => {
      const fixed = seededRandom(`version ${seed} ${name}`);
      const rates = logits.slice(0, PRACTICE + shape.holdout).map((logit) => {
        const always = shape.repeats ? attempt(shape, logit, fixed) : undefined;
        return () => ({ grades: [{ score: always ?? attempt(shape, logit, random) }] });
      });
      return { logits, rates, results: new Map() };
    };
    const first = versionOf(start, -1);
    const spreads = [];
    let best = first;
    for (const [at, { kind, effects }] of edits.entries()) {
      const sides = { baseline: best, candidate: versionOf(withEdit(best.logits, effects), at) };
      const { fate, spread, calls } = playRound(target, sides);
      spreads.push(spread);
      total.calls += 1 + calls;
      if (fate !== "kept") continue;
      best = sides.candidate;
      total.steps += 1;
      total.unhelpful += Number(kind !== "helpful");
    }
    total.offer += offer;
    if (best === first) continue;
    const final = forFinalTest(harness, { id: "", level: finalLevel(spreads) });
    const result = await new Simulation(final, { rates: first.rates }, random).propose(best.rates);
    total.calls += result.calls;
    if (result.verdict === "REJECT") continue;
    const [truth, { low, high }] = [gainOf(best.logits), result.improvement_delta.interval];
    total.gain += truth;
    total.branches += 1;
    total.covered += Number(low <= truth && truth <= high);
  }
  return {
    kept: total.gain / total.offer,
    calls: total.calls / nights,
    branches: total.branches / nights,
    covered: total.covered / total.branches,
    unhelpful: total.unhelpful / total.steps,
  };
}

function playRound(target, sides) {
  for (let calls = 0; ; ) {
    const [baseline, candidate] = [sides.baseline.results, sides.candidate.results];
    const subjects = [{ target, subject: "prompts/a.md", baseline, candidate }];
    const next = judgeStep(subjects, false);
    if (typeof next === "string") return { fate: next, spread: spreadOf(subjects), calls };
    for (const { side, ranges } of next) {
      const version = sides[side];
      for (const { suite, cases, first, last } of ranges) {
        const length = last - first + 1;
        const drawn = cases.map(({ id }) => [
          id,
          Array.from({ length }, version.rates[Number(id.slice(1)) - 1]),
        ]);
        version.results = joinResults(version.results, new Map([[suite.id, new Map(drawn)]]));
        calls += cases.length * length;
      }
    }
  }
}
