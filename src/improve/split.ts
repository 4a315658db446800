import type { Harness, Target } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import { isInstant } from "../domain/settings.js";
import { type Case, givenDigest, isMustPass, type Suite } from "../domain/suite.js";
import { digestOf } from "../platform/digest.js";
import type { FinalTest } from "../policy/situation.js";

/** The share of a suite that is held out. A proposer needs few cases, and a test needs many. */
const HELD = 2 / 3;

/** The harness of the rounds: each target has a holdout, and each call counts. A suite that is split appears twice, under its one id. */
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
