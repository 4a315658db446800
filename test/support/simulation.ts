// The real rules and the real ledger, with a seeded coin in place of a model.

import { foldRulesFor } from "../../src/commands/project/releases.js";
import { joinResults } from "../../src/domain/result.js";
import { countPaidCalls } from "../../src/domain/trial.js";
import { FOLDING, openReview } from "../../src/ledger/fold-review.js";
import { LedgerState } from "../../src/ledger/state.js";
import { historyFor } from "../../src/measure/archived-trials.js";
import { measure } from "../../src/measure/loop.js";
import {
  BaselineCheck,
  type Grounds,
  type Scrutiny,
  scrutinyAfter,
  scrutinyBefore,
} from "../../src/measure/staleness.js";
import { decide, plainSituation } from "../../src/policy/decide.js";
import { presentScores } from "../../src/policy/evaluation.js";
import { NO_FACTS } from "../../src/policy/situation.js";
import { withScores } from "../../src/policy/test-status.js";
import { EVALUATION } from "./memory.js";

const SUBJECT = "prompts/a.md";

/** A version of the subject: for each case its chance to pass, or a function that draws a result. */
export interface Version {
  rates: (number | ((random: () => number) => object))[];
  results?: Map<string, Map<string, object[]>>;
  key?: string;
}

/** One subject's archive. An accepted proposal becomes the base, and keeps its trials. */
export class Simulation {
  private readonly state = new LedgerState(foldRulesFor);
  private readonly stored = new Map();
  private count = 0;
  private last: Version | null = null;
  now = 0;
  /** Whether stored baselines are checked for a change of model, which never happens here. */
  checksBaseline = false;

  constructor(
    private readonly harness,
    public base: Version | null,
    private readonly random: () => number,
  ) {}

  async propose(rates: Version["rates"]) {
    const sides = { baseline: this.base, candidate: { rates } as Version };
    const [target] = this.harness.targets;
    const isChecked = this.checksBaseline && this.base?.results !== undefined;
    this.last = sides.candidate;
    for (const side of Object.values(sides)) {
      if (side === null) continue;
      side.results ??= new Map();
      side.key ??= String(++this.count);
    }
    const subjects = () => [
      {
        target,
        subject: SUBJECT,
        baselineKey: sides.baseline?.key,
        baseline: sides.baseline?.results ?? null,
        candidate: sides.candidate.results,
      },
    ];
    const history = {
      ...historyFor({ state: this.state, now: this.now }, null, NO_FACTS, { subjects: subjects() }),
      resultsOf: ([key]) => this.stored.get(key),
    };
    let [calls, paid] = [0, 0];
    const now = () => ({ ...plainSituation(this.harness, subjects()), history });
    const source = {
      run: async (due) => {
        for (const { side, ranges } of due) {
          calls += this.draw(sides[side], ranges);
          paid += countPaidCalls(this.harness, target, ranges);
        }
        return { subjects: subjects(), spent: { calls: paid, cost: 0 } };
      },
    };
    if (isChecked) calls += await this.checkBaseline("doubt", scrutinyBefore(now(), 0));
    let situation = await measure(now(), source);
    const scrutiny = isChecked && scrutinyAfter(withScores(situation), 0);
    if (scrutiny) {
      calls += await this.checkBaseline("proof", scrutiny);
      situation = await measure(now(), source);
    }
    const ruling = decide(situation);
    this.record(ruling, sides);
    if (ruling.verdict === "ACCEPT") this.base = sides.candidate;
    return {
      ...ruling,
      ...presentScores(ruling, true),
      attempts: calls / rates.length / 2,
      calls,
      paid,
    };
  }

  /** A person approves the last proposal, and it lands. */
  approve() {
    const { id, subjects } = this.state.reviewBy("change", this.last.key);
    const review = { id, byPerson: true, wasDoubted: false };
    const record = FOLDING.afterAcceptance(this.state.record(SUBJECT), subjects, review);
    this.state.set("subject", SUBJECT, FOLDING.afterLanding(record, id));
    this.base = this.last;
  }

  /** Runs the check of a stored baseline as `evaluate` does, and returns the calls that it took. */
  private async checkBaseline(grounds: Grounds, scrutiny: Scrutiny) {
    const { base, harness } = this;
    let calls = 0;
    const sample = { side: { target: harness.targets[0] }, batches: [], results: base.results };
    const reason = await new BaselineCheck(sample, sample, grounds, scrutiny).run({
      fits: () => true,
      runAgain: async (_side, ranges) => {
        const fresh = { rates: base.rates, results: new Map() };
        calls += this.draw(fresh, ranges);
        return fresh.results;
      },
    });
    if (reason !== undefined) for (const side of [base, this.last]) side.results = new Map();
    return calls;
  }

  private draw(version: Version, ranges) {
    const all = this.harness.targets[0].suites.flatMap(({ cases }) => cases);
    let calls = 0;
    for (const { suite, cases, first, last } of ranges) {
      const one = (rate) =>
        typeof rate === "number"
          ? { grades: [{ score: Number(this.random() < rate) }] }
          : rate(this.random);
      const drawn = cases.map((testCase) => [
        testCase.id,
        Array.from({ length: last - first + 1 }, () => one(version.rates[all.indexOf(testCase)])),
      ]);
      version.results = joinResults(version.results, new Map([[suite.id, new Map(drawn)]]));
      calls += cases.length * (last - first + 1);
    }
    return calls;
  }

  private record({ verdict, gates, mayBeChance, subjects: [remembered] }, { baseline, candidate }) {
    const stored = (side) => {
      if (side === null) return null;
      this.stored.set(side.key, side.results);
      return { key: side.key, batches: [{ results: side.key }] };
    };
    const subject = {
      ...remembered,
      target: this.harness.targets[0].name,
      subject: SUBJECT,
      baseline: stored(baseline),
      candidate: stored(candidate),
    };
    const entry = {
      seq: this.count,
      digest: candidate.key.padStart(16, "0"),
      time: new Date(this.now).toISOString(),
    };
    openReview(this.state, entry, {
      ...EVALUATION,
      lock: this.state.lock?.digest,
      change: candidate.key,
      verdict,
      gates,
      luck: mayBeChance,
      subjects: [subject],
    });
  }
}

/** The share of `runs` stories that end true, in percent. */
export async function percentOf(runs: number, story: () => Promise<boolean>) {
  let count = 0;
  for (let run = 0; run < runs; run += 1) count += Number(await story());
  return (100 * count) / runs;
}
