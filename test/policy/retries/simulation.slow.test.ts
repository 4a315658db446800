// The real verdict and the real ledger, fed by a seeded coin in place of a model.

import { describe, expect, it, vi } from "vitest";
import { seededRandom } from "../../../perf/random.mjs";
import { foldRulesFor } from "../../../src/commands/project/releases.js";
import { openReview } from "../../../src/ledger/fold-review.js";
import { LedgerState } from "../../../src/ledger/state.js";
import { sha256 } from "../../../src/platform/digest.js";
import { decide, plainSituation } from "../../../src/policy/decide.js";
import { NO_HISTORY } from "../../../src/policy/retries/guard.js";
import { benchmark } from "../../support/harness.js";
import { EVALUATION, harnessOf, resultsOf } from "../../support/memory.js";
import { wantOk } from "../../support/stories.js";

const RUNS = Number(process.env.SIMULATION_RUNS ?? 1000);
vi.setConfig({ testTimeout: 600 * RUNS });

/** For each run, which of the proposals was the first to be accepted, or -1. */
async function simulate(cases: number, trueScores: number[], retries = "guarded") {
  const settings = { runner: { type: "function" }, attempts: 3, retries };
  const harness = await harnessOf(
    { "benchmarks/quality.yaml": benchmark(wantOk(cases)) },
    settings,
  );
  const random = seededRandom(cases);
  return Array.from({ length: RUNS }, () => {
    const [state, archived, subject] = [new LedgerState(foldRulesFor), new Map(), "prompts/a.md"];
    return trueScores.findIndex((chance, seq) => {
      const candidate = resultsOf({
        quality: Array.from({ length: cases }, () =>
          [1, 2, 3].map(() => Number(random() < chance)),
        ),
      });
      const observed = { target: harness.targets[0], subject, baseline: null, candidate };
      const history = {
        ...NO_HISTORY,
        recordOf: () => state.record(subject),
        resultsOf: ([stored]) => archived.get(stored),
      };
      const { verdict, gates, mayBeChance, subjects } = decide({
        ...plainSituation(harness, [observed]),
        history,
      });
      const digest = sha256(String(seq));
      archived.set(digest, candidate);
      const event = {
        ...EVALUATION,
        lock: state.lock?.digest,
        verdict,
        gates,
        luck: mayBeChance,
        subjects: [
          {
            ...subjects[0],
            subject,
            baseline: null,
            candidate: { key: digest, batches: [{ results: digest }] },
          },
        ],
      };
      openReview(state, { seq, digest, time: new Date(0).toISOString() } as never, event as never);
      return verdict === "ACCEPT";
    });
  });
}

const percent = (firsts: number[], counts: (first: number) => boolean) =>
  (100 * firsts.filter(counts).length) / firsts.length;

describe.each([10, 30, 100])("with %i cases and 3 attempts", (cases) => {
  it("20 cosmetic resubmissions at 0.77 add at most 5 points to the chance of passing 0.80", async ({
    annotate,
  }) => {
    const [guarded, free] = [
      await simulate(cases, Array(21).fill(0.77)),
      await simulate(cases, Array(21).fill(0.77), "free"),
    ];
    const [added, unguarded] = [guarded, free].map((firsts) =>
      percent(firsts, (first) => first > 0),
    );
    await annotate(
      `first try ${percent(guarded, (first) => first === 0)}%, retries add ${added} points, unguarded ${unguarded}`,
    );
    expect(added).toBeLessThanOrEqual(5);
    expect(unguarded).toBeGreaterThan(50);
  });

  it("a real fix from 0.50 to 0.95 is accepted at least 90% of the time", async ({ annotate }) => {
    const cleared = percent(
      (await simulate(cases, [0.5, 0.95])).filter((first) => first !== 0),
      (first) => first === 1,
    );
    await annotate(`a real fix is accepted in ${cleared.toFixed(1)}%`);
    expect(cleared).toBeGreaterThanOrEqual(90);
  });
});
