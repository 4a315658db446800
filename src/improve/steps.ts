// Which steps a night keeps. Choosing is cheap and lenient, since a step that does nothing costs
// little and a small gain cannot be told from none. Only the sum of the steps is proved.
import type { EventOf } from "../domain/entry.js";
import { decidingSuites, isAdaptive, scoredSuites } from "../domain/harness.js";
import { type Case, isMustPass, type Suite } from "../domain/suite.js";
import type { SideName, SubjectResults } from "../domain/trial.js";
import { type CasePair, isMain, pairCases } from "../policy/improvement.js";
import { dueFor } from "../policy/next-trials.js";
import { mean, rounded } from "../policy/scoring/outcome.js";
import { outcomeOf } from "../policy/scoring/score.js";
import {
  deepest,
  fewestCases,
  nextLook,
  type Pair,
  subtract,
} from "../policy/scoring/sequential.js";
import type { Due } from "../policy/situation.js";
import type { Fate, Levels } from "./night.js";

/** The trials of each side that the look at the holdout may take. */
const TRIALS = 600;

/** In standard errors: the lead that keeps a step at the last look, and the room to either side before it. */
const [LEAD, TO_KEEP, TO_DROP] = [0.4, 1.3, 1];

/** A loss of this many standard errors is clear enough to drop a step at once. */
const CLEAR_LOSS = 2;

/** The final test's trials are fresh, but its cases chose the steps, so it is stricter than usual. */
const FINAL_LEVEL = 0.01;

export const FEWEST_CASES = fewestCases({ most: 1, failures: 0, level: FINAL_LEVEL });

/** That level allows for this many looks at outputs that never vary. */
const LOOKS_ALLOWED_FOR = 5;

/** The cases that get their first attempt, in turn. Each turn can spare the next. */
const TURNS: readonly ((suite: Suite, testCase: Case) => boolean)[] = [
  (suite, testCase) => !suite.holdout && isMustPass(suite, testCase),
  (suite) => !suite.holdout,
  () => true,
];

/**
 * A step's fate, or the trials that are needed first. Each baseline is the best version so far.
 * With `mustEnd` there are no more trials to be had.
 */
export function judgeStep(subjects: readonly SubjectResults[], mustEnd: boolean): Fate | Due[] {
  for (const isDue of TURNS) {
    const due = dueFor(subjects, () => (suite, testCase) => Number(isDue(suite, testCase)));
    if (due.length > 0) return mustEnd ? "unmeasured" : due;
    if (changedTests(subjects, "baseline").length > 0) return "broke_test";
    if (isClearLoss(practicePairs(subjects))) return "worse";
  }
  const pairs = holdoutPairs(subjects);
  const most = Math.min(...measured(subjects).map(({ target }) => target.maxAttempts));
  const isUneven = pairs.some(({ baseline, candidate }) => baseline.length < candidate.length);
  const answer = isUneven && !mustEnd ? deepest(pairs) : lookAtHoldout(pairs, mustEnd ? 1 : most);
  if (typeof answer === "number") {
    const open = new Set(pairs.map(({ testCase }) => testCase));
    return dueFor(subjects, (of) => (_suite, testCase) => {
      return open.has(testCase) && isMain(subjects, of) ? answer : 0;
    });
  }
  const fixesTest = changedTests(subjects, "candidate").some(({ mustPass }) => mustPass);
  return answer || (fixesTest && !isClearLoss(pairs)) ? "kept" : "no_gain";
}

/** Whether to keep the step, or the attempts that each case should have before it is asked again. */
function lookAtHoldout(pairs: readonly Pair[], mostAttempts: number): boolean | number {
  const found = subtract(asFailures(pairs));
  if (found === null) return false;
  const most = Math.min(mostAttempts, Math.ceil(TRIALS / pairs.length));
  const done = Math.min(1, found.attempts / most);
  const [bar, room] = [LEAD * Math.sqrt(done), Math.sqrt(1 - done)];
  if (found.delta > (bar + TO_KEEP * room) * found.error) return true;
  const isBehind = found.delta <= (bar - TO_DROP * room) * found.error;
  return done === 1 || isBehind ? false : nextLook(found.attempts, most);
}

function isClearLoss(pairs: readonly Pair[]): boolean {
  const found = subtract(asFailures(pairs));
  return found !== null && found.delta < -CLEAR_LOSS * found.error;
}

/** A step gains nothing by turning a failure into an unknown. */
function asFailures(pairs: readonly Pair[]): Pair[] {
  return pairs.map(({ baseline, candidate }) => ({
    baseline: baseline.map(Number),
    candidate: candidate.map(Number),
  }));
}

/** The tests that only this side passes, of those where one failure would reject the whole night. */
export function changedTests(
  subjects: readonly SubjectResults[],
  passing: SideName,
  among: (suite: Suite) => boolean = () => true,
): Case[] {
  return subjects.flatMap((of) =>
    of.target.suites
      .filter((suite) => suite.kind === "regression" && among(suite))
      .flatMap((suite) =>
        suite.cases.filter((test) => {
          const passes = (side: SideName): boolean | undefined => {
            // What is new is held to every test that must pass.
            if (of[side] === null) return test.mustPass ? true : undefined;
            const first = of[side].get(suite.id)?.get(test.id)?.[0];
            return first && outcomeOf(suite, test, first) === true;
          };
          const other = passing === "baseline" ? "candidate" : "baseline";
          const decides = test.mustPass || !isAdaptive(of.target);
          return decides && passes(passing) === true && passes(other) === false;
        }),
      ),
  );
}

function measured(subjects: readonly SubjectResults[]): SubjectResults[] {
  return subjects.filter((of) => of.scope === undefined && isMain(subjects, of));
}

function practicePairs(subjects: readonly SubjectResults[]): CasePair[] {
  return measured(subjects).flatMap((of) =>
    pairCases(of, scoredSuites(of.target, false), of.target.improve),
  );
}

function holdoutPairs(subjects: readonly SubjectResults[]): CasePair[] {
  return measured(subjects)
    .flatMap((of) => pairCases(of, decidingSuites(of.target), of.target.improve))
    .filter(({ suite, testCase }) => suite.holdout && !isMustPass(suite, testCase));
}

/** A level is null until every one of its cases has been run. */
export function levelsOf(subjects: readonly SubjectResults[], side: SideName): Levels {
  const level = (pairs: readonly Pair[]): number | null =>
    pairs.some((pair) => pair[side].length === 0)
      ? null
      : rounded(mean(pairs.map((pair) => mean(pair[side]))));
  return { practice: level(practicePairs(subjects)), holdout: level(holdoutPairs(subjects)) };
}

/** The practice cases on which the candidate scores higher than the baseline (1), or lower (-1). */
export function movedCases(subjects: readonly SubjectResults[], sign: number): string[] {
  return practicePairs(subjects).flatMap(({ testCase, baseline, candidate }) => {
    const [before, now] = [mean(baseline), mean(candidate)];
    return before !== null && now !== null && Math.sign(now - before) === sign ? testCase.id : [];
  });
}

type Spread = EventOf<"round">["spread"];

/** How far the sides differ from case to case, and how much of that a second attempt shows again. */
export function spreadOf(subjects: readonly SubjectResults[]): Spread {
  const pairs = asFailures(holdoutPairs(subjects));
  if (pairs.every(({ candidate }) => candidate.length === 0)) return null;
  const twice = pairs.filter((pair) => Math.min(pair.baseline.length, pair.candidate.length) > 1);
  const [first = [], second = []] = [0, 1].map((attempt) => {
    const gaps = twice.map(
      (pair) => Number(pair.candidate[attempt]) - Number(pair.baseline[attempt]),
    );
    const centre = mean(gaps) ?? 0;
    return gaps.map((gap) => gap - centre);
  });
  const product = (a: number[], b: number[]): number =>
    rounded(a.reduce((sum, each, at) => sum + each * (b[at] ?? 0), 0)) ?? 0;
  return { total: product(first, first), repeated: product(first, second) };
}

/**
 * Fresh trials undo the chance that chose a step only as far as outputs vary. Where they repeat, the
 * best of many looks would often pass by chance, so each look is paid for.
 */
export function finalLevel(spreads: readonly Spread[]): number {
  const looks = spreads.filter((spread) => spread !== null);
  const sum = (key: "total" | "repeated"): number =>
    looks.reduce((all, spread) => all + spread[key], 0);
  const repeats = sum("total") === 0 ? 1 : Math.min(1, Math.max(0, sum("repeated") / sum("total")));
  const level = FINAL_LEVEL / Math.max(1, looks.length / LOOKS_ALLOWED_FOR) ** repeats;
  return Number(level.toPrecision(3));
}
