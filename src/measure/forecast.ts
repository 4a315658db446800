// What a harness would make of a noisy subject. The real rules run on trials that are drawn at
// random from the results seen so far, so a forecast makes no call.
import type { Harness, Target } from "../domain/harness.js";
import { joinResults, type Result, type Results } from "../domain/result.js";
import { countPaidCalls, type TrialRange } from "../domain/trial.js";
import { sumBy } from "../platform/collections.js";
import { decide, plainSituation } from "../policy/decide.js";
import { measure } from "./loop.js";
import { resultsFor } from "./run-trials.js";

export interface Forecast {
  /** How often a change that makes no difference would be accepted. */
  accept_rate: number;
  /** The calls to the runner and the judge that such a change takes, with a new baseline. */
  likely_calls: number;
  /** What most often stands against it. */
  obstacle: string | undefined;
}

/** The shares of its passes that a subject might lose. */
const LOSSES = [0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75];

/** A loss is caught if it is accepted at most this often. */
const SLIPS = 0.05;

/** Large suites vary less, and take longer, so they get fewer simulated runs. */
const [FEWEST_RUNS, MOST_RUNS, CASES_IN_ALL] = [20, 200, 4_000];

export class Forecaster {
  private readonly runs: number;
  private seed = 1;

  constructor(
    private readonly harness: Harness,
    private readonly target: Target,
    private readonly seen: Results,
  ) {
    const cases = sumBy(target.suites, (suite) => suite.cases.length);
    this.runs = Math.max(FEWEST_RUNS, Math.min(MOST_RUNS, Math.floor(CASES_IN_ALL / cases)));
  }

  async unchanged(): Promise<Forecast> {
    let [accepted, calls] = [0, 0];
    let obstacle: string | undefined;
    for (let count = 0; count < this.runs; count += 1) {
      const run = await this.simulate(0);
      accepted += Number(run.obstacle === undefined);
      calls += run.calls;
      obstacle ??= run.obstacle;
    }
    return {
      accept_rate: accepted / this.runs,
      likely_calls: Math.round(calls / this.runs),
      obstacle,
    };
  }

  /** Null if even the largest loss gets through. */
  async smallestLossCaught(): Promise<number | null> {
    for (const loss of LOSSES) {
      let slips = 0;
      for (let count = 0; count < this.runs && slips <= SLIPS * this.runs; count += 1)
        slips += Number((await this.simulate(loss)).obstacle === undefined);
      if (slips <= SLIPS * this.runs) return loss;
    }
    return null;
  }

  /** One evaluation of a candidate that fails a share of the trials that the base would pass. */
  private async simulate(loss: number): Promise<{ obstacle: string | undefined; calls: number }> {
    const { harness, target } = this;
    const asIfPaid = { ...target, traits: { ...target.traits, paid: true } };
    const sides: Record<"baseline" | "candidate", Results> = {
      baseline: new Map(),
      candidate: new Map(),
    };
    const subject = { target, subject: "it" };
    let [calls, paid] = [0, 0];
    const situation = await measure(plainSituation(harness, [{ ...subject, ...sides }]), {
      run: async (due) => {
        for (const { side, ranges } of due) {
          sides[side] = joinResults(
            sides[side],
            this.draw(ranges, side === "candidate" ? loss : 0),
          );
          calls += countPaidCalls({ ...harness, paysJudge: target.hasJudge }, asIfPaid, ranges);
          paid += countPaidCalls(harness, target, ranges);
        }
        return { subjects: [{ ...subject, ...sides }], spent: { calls: paid, cost: 0 } };
      },
    });
    const { problems, firings } = decide(situation);
    return { obstacle: problems[0] ?? firings[0]?.evidence[0]?.text, calls };
  }

  private draw(ranges: readonly TrialRange[], loss: number): Results {
    return resultsFor(ranges, (length, suite, { id, criteria }) => {
      const seen = this.seen.get(suite.id)?.get(id) ?? [];
      return Array.from({ length }, () =>
        this.random() < loss
          ? { grades: criteria.map(() => ({ score: 0 })) }
          : (seen[Math.floor(this.random() * seen.length)] as Result),
      );
    });
  }

  /** Seeded, so that the same results give the same forecast (Park and Miller's generator). */
  private random(): number {
    this.seed = (this.seed * 48_271) % 2_147_483_647;
    return this.seed / 2_147_483_647;
  }
}
