// Stored trials describe the model of their day. Before a candidate is compared with them, some are
// run again, for as long as it takes to rule out that the baseline has moved much.
import { isDown, joinResults, type Results, resultsAt } from "../domain/result.js";
import { type Case, isMustPass, type Suite } from "../domain/suite.js";
import {
  countTrials,
  firstTrials,
  missingTrials,
  type SideName,
  type SubjectResults,
  type TrialRange,
} from "../domain/trial.js";
import { shorten } from "../platform/words.js";
import { isShownBetter } from "../policy/better.js";
import { type CasePair, compareSubjects, mustImprove, pairCases } from "../policy/improvement.js";
import { EPSILON, mean } from "../policy/scoring/outcome.js";
import { subtract } from "../policy/scoring/sequential.js";
import type { ScoredSituation, Situation } from "../policy/situation.js";
import { assertUp, findDown } from "./outages.js";
import type { Sample } from "./sample.js";
import type { TrialRunner } from "./trial-runner.js";

/** The trials of the first look at a suite. Each later look doubles them. */
const FEW = 10;

/** How closely a check looks, and at which suites. */
export interface Scrutiny {
  suites?: readonly Suite[] | undefined;
  /** A gain of this size is ruled out. A move under two thirds of it is put down to chance. */
  ruledOut: number;
  /** The candidate has won, so a new sample is no favour to it, and a doubtful gain is enough. */
  hasWon?: true;
}

/** A larger gain would hide a loss of the candidate. */
const USUAL: Scrutiny = { ruledOut: 0.15 };

/** A larger gain would pass for the candidate's own. */
const UNDER_A_GAIN = 0.1;

/** Most changes that must be better show nothing, so their baseline gets one look before they run. */
export function scrutinyBefore(situation: Situation, at: number): Scrutiny {
  return mustImprove(situation, situation.subjects[at] as SubjectResults) ? { ruledOut: 1 } : USUAL;
}

/** It is checked in full once such a change seems to differ from it. */
export function scrutinyAfter(situation: ScoredSituation, at: number): Scrutiny | undefined {
  const of = situation.subjects[at] as SubjectResults;
  if (!mustImprove(situation, of) || !of.target.varies) return undefined;
  const compared = compareSubjects(situation).find((each) => each.of === of);
  if (isShownBetter(situation, of))
    return { suites: compared?.suites, ruledOut: UNDER_A_GAIN, hasWon: true };
  return compared?.improvement?.word === "worse"
    ? { ...USUAL, suites: compared.suites }
    : undefined;
}

/** The standard errors by which a move is ruled out, and by which it is shown. */
const [UNLIKELY, CLEAR] = [1.65, 2.5];

/**
 * What drops the stored trials. A candidate's own trials go with them, and that must not be a way
 * to a new sample. So once it has some, doubt is not enough; once it has all, only a crash that has ended is.
 */
export type Grounds = "doubt" | "proof" | "recovery";

/** The models that its service named when it first did. */
function firstModels({ batches }: Sample): readonly string[] | undefined {
  return batches.find(({ event }) => event.models)?.event.models;
}

/** Whether either side has trials of another model than the baseline began with. */
export function isMixed({ baseline, candidate }: Record<SideName, Sample>): boolean {
  const known = firstModels(baseline);
  const all = [...baseline.batches, ...candidate.batches].flatMap(
    ({ event }) => event.models ?? [],
  );
  return known !== undefined && all.some((model) => !known.includes(model));
}

export class BaselineCheck {
  private fresh: Results = new Map();

  constructor(
    readonly baseline: Sample,
    readonly candidate: Sample,
    private readonly grounds: Grounds,
    private readonly scrutiny: Scrutiny = USUAL,
  ) {}

  get firstLook(): TrialRange[] {
    return this.look(this.baseline.side.target.suites, 1);
  }

  /** Why the stored trials no longer hold, continuing the words "the base…". Undefined if they do. */
  async run(runner: TrialRunner): Promise<string | undefined> {
    const { side, results: stored } = this.baseline;
    const known = firstModels(this.baseline);
    let open = this.scrutiny.suites ?? side.target.suites;
    for (let times = 1; open.length > 0; times *= 2) {
      const due = this.look(open, times);
      const comparison = firstTrials(side.target);
      const isPriced = times === 1 && this.scrutiny.suites === undefined;
      if (!isPriced && !runner.fits(side, due, comparison, comparison))
        return this.grounds === "doubt" ? "could not be confirmed within `max_calls`" : undefined;
      let other: string | undefined;
      const results = await runner.runAgain(side, due, ({ transcript: { model } }) => {
        if (model !== undefined && known && !known.includes(model)) other = model;
      });
      if (other !== undefined) return `is now served by ${shorten(other, 80)}`;

      const lost = findDown(side, due, results).filter(
        ({ suite, testCase }) => !resultsAt(stored, suite, testCase).some(isDown),
      );
      if (2 * lost.length > countTrials(due)) {
        await assertUp({ side: this.candidate.side, trials: lost }, runner);
        return "now crashes on cases that it had answered";
      }
      this.fresh = joinResults(this.fresh, results);
      if (open.some((suite) => this.hasRecovered(suite)))
        return "now answers a case on which it had crashed";
      const found = open.map((suite) => this.compare(suite, times));
      if (found.includes("moved")) return "no longer scores as it did";
      open = open.filter((_suite, at) => found[at] === "open");
    }
    return undefined;
  }

  /** Evenly from the worst case to the best. Where nothing varies, the worst have most to hide. */
  private look(suites: readonly Suite[], times: number): TrialRange[] {
    const wanted = new Map<Case, number>();
    for (const suite of suites) {
      for (const testCase of this.crashed(suite).slice(0, FEW)) wanted.set(testCase, 1);
      const pairs = this.pairs(suite)
        .map((pair) => ({ ...pair, level: mean(pair.baseline) ?? 1 }))
        .sort((a, b) => a.level - b.level);
      const size = this.sizeOfLook(pairs, times);
      for (const [at, { testCase, baseline, level }] of pairs.entries()) {
        const isSuspect = !this.baseline.side.target.varies && level < 1 && at < FEW;
        if (isSuspect || at % Math.max(1, pairs.length / size) < 1)
          wanted.set(testCase, Math.min(baseline.length, Math.ceil(size / pairs.length)));
      }
    }
    return missingTrials(suites, this.fresh, (_suite, testCase) => wanted.get(testCase) ?? 0);
  }

  private compare(suite: Suite, times: number): "moved" | "same" | "open" {
    const pairs = this.pairs(suite);
    const found = subtract(pairs);
    if (found === null) return "same";
    const { delta, noise, perCase, attempts } = found;
    if (!this.baseline.side.target.varies)
      return perCase.some((each) => Math.abs(each) > EPSILON) ? "moved" : "same";
    const isLast =
      this.sizeOfLook(pairs, times) >= pairs.flatMap(({ baseline }) => baseline).length;
    const { ruledOut, hasWon } = this.scrutiny;
    if (Math.abs(delta) < (2 / 3) * ruledOut - EPSILON)
      return isLast || delta + UNLIKELY * noise < ruledOut ? "same" : "open";
    if (Math.abs(delta) - 0.5 / (attempts * perCase.length) > CLEAR * noise) return "moved";
    if (!isLast) return "open";
    return this.grounds === "doubt" || (hasWon && delta > 0) ? "moved" : "same";
  }

  private sizeOfLook(pairs: readonly CasePair[], times: number): number {
    return times * Math.min(FEW, pairs.length * this.baseline.side.target.attempts);
  }

  /** A must-pass test is judged without the baseline, and a crash says nothing of the model. */
  private pairs(suite: Suite): CasePair[] {
    if (this.grounds === "recovery") return [];
    const { side, results } = this.baseline;
    return pairCases({ target: side.target, baseline: results, candidate: this.fresh }, [suite])
      .filter(({ testCase }) => !isMustPass(suite, testCase))
      .map((pair) => {
        const now = resultsAt(this.fresh, suite, pair.testCase);
        const candidate = pair.candidate.map((score, at) => (isDown(now[at]) ? null : score));
        return { ...pair, candidate };
      });
  }

  private crashed(suite: Suite): Case[] {
    return suite.cases.filter((each) => resultsAt(this.baseline.results, suite, each).some(isDown));
  }

  private hasRecovered(suite: Suite): boolean {
    return this.crashed(suite).some((each) =>
      resultsAt(this.fresh, suite, each).some((result) => !isDown(result)),
    );
  }
}
