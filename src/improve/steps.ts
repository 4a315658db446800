// Which steps a night keeps. Choosing is cheap and lenient, since a step that does nothing costs
// little and a small gain cannot be told from none. Only the sum of the steps is proved.
import type { EventOf } from "../domain/entry.js";
import {
  decidingSuites,
  type Harness,
  isAdaptive,
  scoredSuites,
  type Target,
} from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import { isInstant } from "../domain/settings.js";
import { type Case, givenDigest, isMustPass, type Suite } from "../domain/suite.js";
import type { SideName, SubjectResults } from "../domain/trial.js";
import { sum, sumBy } from "../platform/collections.js";
import { digestOf } from "../platform/digest.js";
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
import type { Due, FinalTest } from "../policy/situation.js";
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
    rounded(sum(a.map((each, at) => each * (b[at] ?? 0)))) ?? 0;
  return { total: product(first, first), repeated: product(first, second) };
}

/**
 * Fresh trials undo the chance that chose a step only as far as outputs vary. Where they repeat, the
 * best of many looks would often pass by chance, so each look is paid for.
 */
export function finalLevel(spreads: readonly Spread[]): number {
  const looks = spreads.filter((spread) => spread !== null);
  const [total, repeated] = [
    sumBy(looks, (each) => each.total),
    sumBy(looks, (each) => each.repeated),
  ];
  const repeats = total === 0 ? 1 : Math.min(1, Math.max(0, repeated / total));
  const level = FINAL_LEVEL / Math.max(1, looks.length / LOOKS_ALLOWED_FOR) ** repeats;
  return Number(level.toPrecision(3));
}

/** The share of a suite that is held out. A proposer needs few cases, and a test needs many. */
const HELD = 2 / 3;

/**
 * The harness of the rounds: each target has a holdout, and each call counts. A suite that is split
 * appears twice, under its one id.
 */
export function forChoosing(loaded: Loaded): Loaded {
  const counted = countingAll(loaded.harness, {});
  const targets = counted.targets.map((target) => ({
    ...target,
    suites: splitSuites(counted, target),
  }));
  return { ...loaded, harness: { ...counted, targets } };
}

/** For the test of all that was kept. Whole suites are run, and the held parts say what is better. */
export function forFinalTest(harness: Harness, terms: FinalTest): Harness {
  const counted = countingAll(harness, terms);
  const targets = counted.targets.map((target) => ({
    ...target,
    parts: splitSuites(counted, target),
    level: terms.level,
  }));
  return { ...counted, targets };
}

/** The limits count paid calls, so a night's limit reaches the others by taking them as paid. */
function countingAll(
  harness: Harness,
  { max_calls = Infinity, max_cost = Infinity }: Pick<FinalTest, "max_calls" | "max_cost">,
): Harness {
  return {
    ...harness,
    settings: { ...harness.settings, max_calls, max_cost },
    paysJudge: harness.settings.judge !== undefined,
    targets: harness.targets.map((target) => ({
      ...target,
      traits: { ...target.traits, paid: !isInstant(target.traits) },
    })),
  };
}

/** A suite that one target needs split is split for all, or another would show its held cases. */
function splitSuites(harness: Harness, target: Target): Suite[] {
  const toSplit = new Set(harness.targets.flatMap((each) => suitesToSplit(harness, each)));
  return target.suites.flatMap((suite) => (toSplit.has(suite) ? split(suite) : suite));
}

/** Those that would say whether it is better. Other tests stay in view, so that they can be kept. */
function suitesToSplit({ targets }: Harness, { suites, traits }: Target): Suite[] {
  // A must-pass test can show no gain, so a holdout of nothing else is none.
  const scored = suites.filter((suite) => suite.cases.some((each) => !isMustPass(suite, each)));
  if (scored.some(({ holdout }) => holdout)) return [];
  const benchmarks = scored.filter(({ kind }) => kind === "benchmark");
  const onlyChecksText = isInstant(traits) && targets.some((each) => !isInstant(each.traits));
  return benchmarks.length > 0 || onlyChecksText ? benchmarks : scored;
}

function split(suite: Suite): Suite[] {
  const scored = suite.cases.filter((each) => !isMustPass(suite, each));
  const held = new Set(scored.filter(isHeld));
  // The proposer must have something to learn from.
  if (held.size === scored.length) held.delete(scored[0] as Case);
  if (held.size === 0) return [suite];
  return [false, true].map((holdout) => ({
    ...suite,
    holdout,
    cases: suite.cases.filter((each) => held.has(each) === holdout),
  }));
}

/** It goes by what the case asks, so adding cases moves none, and equal ones stay together. */
function isHeld(testCase: Case): boolean {
  const asksNothing = testCase.input === "" && testCase.vars === undefined;
  const digest = asksNothing ? digestOf(testCase.id) : givenDigest(testCase);
  return Number.parseInt(digest.slice(0, 4), 16) / 0x10000 < HELD;
}
