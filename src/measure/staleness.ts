// Stored trials describe the model of their day. Before a new candidate is compared with them, some
// are run again, for as long as it takes to rule out that the baseline has moved much.

import type { Target } from "../domain/harness.js";
import { isDown, joinResults, type Results } from "../domain/result.js";
import { type Case, isMustPass, type Suite } from "../domain/suite.js";
import { missingTrials, type TrialRange } from "../domain/trial.js";
import { pairCases } from "../policy/improvement.js";
import { EPSILON, mean } from "../policy/scoring/outcome.js";
import { subtract } from "../policy/scoring/paired.js";

/** The trials of the first look at a suite. Each later look doubles them. */
const FEW = 10;

/** A smaller move of a noisy score is put down to chance. */
const NOTABLE = 0.1;

/** A gain of this size is ruled out, since it would hide a loss of the candidate. */
const RULED_OUT = 0.15;

/** The standard errors by which a move is ruled out, and by which it is shown. */
const [UNLIKELY, CLEAR] = [1.65, 2.5];

/** Why stored trials no longer hold. Each continues the words "the base…". */
export const MOVED = "no longer scores as it did";
export const RECOVERED = "now answers a case on which it had crashed";

/** One look: the trials to run, or why to drop the stored ones. With neither, they hold. */
export interface Look {
  due: TrialRange[];
  reason?: string;
}

export class BaselineCheck {
  private fresh: Results = new Map();
  /** By suite, the trials of its latest look. */
  private readonly sizes = new Map<Suite, number>();

  /** With `onlyCrashes`, it looks only at the cases on which the baseline has crashed. */
  constructor(
    private readonly target: Target,
    private readonly stored: Results,
    private readonly onlyCrashes: boolean,
  ) {}

  /** Takes the results of the trials that were due. */
  next(results: Results = new Map()): Look {
    this.fresh = joinResults(this.fresh, results);
    const looks = this.target.suites.map((suite) => this.lookAt(suite));
    return looks.find(({ reason }) => reason) ?? { due: looks.flatMap(({ due }) => due) };
  }

  private lookAt(suite: Suite): Look {
    const { target, stored, fresh } = this;
    const attemptsAt = (side: Results, { id }: Case) => side.get(suite.id)?.get(id) ?? [];
    const crashed = suite.cases.filter((each) => attemptsAt(stored, each).some(isDown));
    if (crashed.some((each) => attemptsAt(fresh, each).some((result) => !isDown(result))))
      return { due: [], reason: RECOVERED };

    // A must-pass test is judged without the baseline. A crash says nothing of the model.
    const pairs = pairCases({ target, baseline: stored, candidate: fresh }, [suite])
      .filter(({ testCase }) => !this.onlyCrashes && !isMustPass(suite, testCase))
      .map((pair) => {
        const now = attemptsAt(fresh, pair.testCase);
        const candidate = pair.candidate.map((score, at) => (isDown(now[at]) ? null : score));
        return { ...pair, candidate, level: mean(pair.baseline) ?? 1 };
      })
      .sort((a, b) => a.level - b.level);
    const most = pairs.reduce((sum, { baseline }) => sum + baseline.length, 0);
    const last = this.sizes.get(suite);
    if (last !== undefined) {
      const found = subtract(pairs);
      if (found === null) return { due: [] };
      const { delta, noise, perCase, attempts } = found;
      const [move, step] = [Math.abs(delta), 1 / (attempts * perCase.length)];
      const hasMoved = target.varies
        ? move >= NOTABLE - EPSILON && (last >= most || move - step / 2 > CLEAR * noise)
        : perCase.some((each) => Math.abs(each) > EPSILON);
      if (hasMoved) return { due: [], reason: MOVED };
      const holds = move < NOTABLE - EPSILON && delta + UNLIKELY * noise < RULED_OUT;
      if (holds || last >= most) return { due: [] };
    }

    // Evenly from the worst case to the best. Where nothing varies, the worst have most to hide.
    const size = last === undefined ? Math.min(FEW, pairs.length * target.attempts) : 2 * last;
    this.sizes.set(suite, size);
    const wanted = new Map<Case, number>(crashed.slice(0, FEW).map((each) => [each, 1]));
    const stride = Math.max(1, pairs.length / size);
    for (const [at, { testCase, baseline, level }] of pairs.entries()) {
      const isPicked = at % stride < 1 || (!target.varies && level < 1 && at < FEW);
      if (isPicked) wanted.set(testCase, Math.min(baseline.length, Math.ceil(size / pairs.length)));
    }
    return { due: missingTrials([suite], fresh, (_suite, each) => wanted.get(each) ?? 0) };
  }
}
