// What gain and what loss can each suite detect, and what does asking cost?
import { decidingSuites, type Harness, type Target } from "../../domain/harness.js";
import type { Results } from "../../domain/result.js";
import { isMustPass, type Suite } from "../../domain/suite.js";
import { Forecaster } from "../../measure/forecast.js";
import { plural } from "../../platform/words.js";
import { allowedMovement } from "../../policy/gates/conditions/results.js";
import { pairCases } from "../../policy/improvement.js";
import { FEWEST_TO_TELL } from "../../policy/scoring/confidence.js";
import { casesToDetect, detectableGain, subtract } from "../../policy/scoring/sequential.js";
import { ok, problem, type Symptom, warning } from "./symptom.js";

/** Gains and losses are differences between scores from 0 to 1. */
export interface Power {
  suite: string;
  /** Shown better about four times in five. Null if it has too few cases to show any gain. */
  smallest_gain: number | null;
  /** Stopped 95% of the time. Null if even most of its score could be lost. */
  smallest_loss: number | null;
  /** How many more cases it takes to show a gain of `MODEST`. */
  more_cases: number;
}

/** About the size of one good edit. */
const MODEST = 0.06;

/** `lossCaught` is the share whose loss the whole target stops, which holds for its only suite too. */
export async function judgePower(
  harness: Harness,
  target: Target,
  seen: Results,
  lossCaught: number | null | undefined,
): Promise<{ suites: Power[]; symptoms: Symptom[] }> {
  const [suites, symptoms]: [Power[], Symptom[]] = [[], []];
  const terms = { most: target.maxAttempts, failures: 0 };
  const deciding = target.accept === "better" ? decidingSuites(target) : [];
  const pairsIn = (some: Suite[]): ReturnType<typeof pairCases> =>
    pairCases({ target, baseline: seen, candidate: seen }, some, target.improve).filter(
      ({ suite, testCase }) => !isMustPass(suite, testCase),
    );
  for (const suite of target.suites) {
    const found = subtract(pairsIn([suite]));
    if (found === null) continue;
    const { perCase, spread, baseline: score } = found;
    const alone = { ...target, accept: undefined, suites: [suite] };
    const share =
      !target.varies || target.suites.length === 1
        ? lossCaught
        : await new Forecaster(harness, alone, seen).smallestLossCaught();
    const loss = share === undefined ? exactLoss(harness, suite, score) : share && share * score;
    const power = {
      suite: suite.id,
      smallest_gain: tidy(detectableGain(perCase.length, spread, terms)),
      smallest_loss: tidy(loss),
      more_cases: Math.max(0, casesToDetect(MODEST, spread, terms) - perCase.length),
    };
    suites.push(power);
    const isWeak = deciding.includes(suite) && (power.smallest_gain ?? 1) > 2 * MODEST;
    symptoms.push((isWeak ? warning : ok)(describePower(power, perCase.length)));
  }
  if (target.accept !== "better") return { suites, symptoms };

  const { likely_calls } = await new Forecaster(harness, target, seen).unchanged();
  const cases = pairsIn(deciding).length;
  symptoms.push(
    cases < FEWEST_TO_TELL
      ? problem(
          `must be shown better, which takes ${FEWEST_TO_TELL} cases that need not pass. It has ${cases}${deciding[0]?.holdout ? " in its holdout" : ""}.`,
        )
      : ok(`a proposal that is no better takes about ${plural(likely_calls, "call")}.`),
  );
  return { suites, symptoms };
}

/** Where nothing varies, a loss is stopped by the first rule that it meets. */
function exactLoss(harness: Harness, { kind, cases }: Suite, score: number): number | null {
  const byGate = (allowedMovement({ harness }) ?? Infinity) * score;
  const least = Math.min(byGate, (kind === "regression" ? 1 : FEWEST_TO_TELL) / cases.length);
  return least > score ? null : least;
}

function describePower(
  { suite, smallest_gain, smallest_loss, more_cases }: Power,
  cases: number,
): string {
  const gain = smallest_gain === null ? "no gain" : `a gain of ${smallest_gain}`;
  const loss = smallest_loss === null ? "no loss" : `a loss of ${smallest_loss}`;
  const advice =
    more_cases > 0 ? ` With ${more_cases} more it could show a gain of ${MODEST}.` : "";
  return `${suite} can show ${gain} and stop ${loss}, on ${plural(cases, "case")}.${advice}`;
}

function tidy(value: number | null): number | null {
  return value && Number(value.toPrecision(2));
}
