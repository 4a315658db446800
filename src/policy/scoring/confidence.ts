// How far a noisy score can be trusted.

import { sum, unique } from "../../platform/collections.js";
import { EPSILON, type Outcome, type Score, tally } from "./outcome.js";

/** A score, and its standard error. */
export interface Estimate {
  value: number;
  error: number;
}

/** Where the true value lies, with 95% confidence. */
export interface Interval {
  low: number;
  high: number;
}

export interface Count {
  passes: number;
  attempts: number;
}

/** A gap of this many standard errors is not worth measuring further. */
export const CLEAR = 2.5;

/** Standard errors on each side of a 95% interval. */
const Z_95 = 1.96;

/** The standard errors beyond which a one-sided miss has chance `level` (Abramowitz and Stegun, 26.2.23). */
export function zFor(level: number): number {
  const t = Math.sqrt(-2 * Math.log(level));
  return (
    t -
    (2.515517 + 0.802853 * t + 0.010328 * t ** 2) /
      (1 + 1.432788 * t + 0.189269 * t ** 2 + 0.001308 * t ** 3)
  );
}

/** `a` less `weight` times `b`. The two sides are sampled apart, so their variances add. */
export function difference(a: Estimate, b: Estimate, weight: number = 1): Estimate {
  return { value: a.value - weight * b.value, error: Math.hypot(a.error, weight * b.error) };
}

export function isAbove(a: Estimate, b: Estimate, errors: number = CLEAR): boolean {
  const gap = difference(a, b);
  return gap.value > errors * gap.error;
}

export function exactly(value: number): Estimate {
  return { value, error: 0 };
}

/** `least` is 0 for a score, and -1 for a difference between two. */
export function intervalOf({ value, error }: Estimate, least: number = 0): Interval {
  const tidy = (bound: number): number => Number(Math.min(1, Math.max(least, bound)).toFixed(4));
  return { low: tidy(value - Z_95 * error), high: tidy(value + Z_95 * error) };
}

/** Fisher's exact test: the chance that `now` passes this rarely, if it is as good as `before`. */
export function chanceOfSoFew(now: Count, before: Count): number {
  const [total, passes] = [now.attempts + before.attempts, now.passes + before.passes];
  let chance = 0;
  for (let own = Math.max(0, passes - before.attempts); own <= now.passes; own += 1) {
    const ways = logChoose(now.attempts, own) + logChoose(before.attempts, passes - own);
    chance += Math.exp(ways - logChoose(total, passes));
  }
  return Math.min(1, chance);
}

function logChoose(total: number, chosen: number): number {
  let log = 0;
  for (let at = 0; at < chosen; at += 1) log += Math.log((total - at) / (at + 1));
  return log;
}

/**
 * The variance of the mean of one case's scores. A quarter of a pass and of a failure are added,
 * so that a few equal scores are not taken for certainty.
 */
export function varianceOfMean(scores: readonly number[]): number {
  const padded = (values: readonly number[]): number =>
    (sum(values) + 0.25) / (values.length + 0.5);
  if (scores.length === 0) return 0;
  return (padded(scores.map((score) => score ** 2)) - padded(scores) ** 2) / scores.length;
}

/** Unknown outcomes are left out. */
export function countPasses(outcomes: readonly Outcome[] = []): Count {
  const { passed, failed } = tally(outcomes);
  return { passes: passed, attempts: passed + failed };
}

export function rateOf({ passes, attempts }: Count): Estimate {
  const scores = Array.from({ length: attempts }, (_, at) => Number(at < passes));
  return { value: passes / attempts, error: Math.sqrt(varianceOfMean(scores)) };
}

export const ALPHA = 0.05;

/** Five cases that all move one way still give a two-sided p of 0.0625. */
export const FEWEST_TO_TELL = 6;

/** Roughly the multiplications that one test may cost. */
const WORK = 1e8;

const FINEST_GRID = 10_000;

interface SignFlip {
  differing: number;
  twoSided: number;
  /** The chance of a gain at least this large. */
  oneSided: number;
}

/**
 * The exact sign-flip test. If nothing changed, each case's difference was as likely to have had
 * the other sign, so p is the share of all 2^n signings whose sum is at least as extreme.
 */
export function signFlip(differences: readonly number[]): SignFlip {
  const moved = differences.filter((difference) => Math.abs(difference) > EPSILON);
  const steps = asWholeSteps(moved);
  const chances = positiveSums(steps.map(Math.abs));
  const observed = sum(steps.filter((step) => step > 0));
  const [below, above] = [sum(chances.subarray(0, observed + 1)), sum(chances.subarray(observed))];
  const tidy = (p: number): number => Number(Math.min(1, p).toPrecision(10));
  const twoSided = tidy(2 * Math.min(below, above));
  return { differing: moved.length, twoSided, oneSided: tidy(above) };
}

/**
 * Puts the differences on an integer grid: their common denominator where that is affordable, else
 * a coarser one. Rounding looks at size alone, never at sign, so the test stays valid.
 */
function asWholeSteps(differences: readonly number[]): number[] {
  const sizes = unique(differences.map((each) => Number(Math.abs(each).toPrecision(12))));
  if (sizes.length <= 1) return differences.map(Math.sign);
  const work = differences.length * sum(differences.map(Math.abs));
  const finest = Math.max(1, Math.min(FINEST_GRID, Math.floor(WORK / work)));
  const isWhole = (value: number): boolean => Math.abs(value - Math.round(value)) < 1e-7;
  let grid = 1;
  while (grid < finest && !sizes.every((size) => isWhole(size * grid))) grid += 1;
  return differences.map(
    (each) => Math.sign(each) * Math.max(1, Math.round(Math.abs(each) * grid)),
  );
}

/** The chance of each total, when every size is counted or not on the toss of a coin. */
function positiveSums(sizes: readonly number[]): Float64Array {
  const counts = new Map<number, number>();
  for (const size of sizes) counts.set(size, (counts.get(size) ?? 0) + 1);
  let chances = Float64Array.of(1);
  for (const [size, count] of counts) {
    const next = new Float64Array(chances.length + size * count);
    for (const [heads, chance] of binomial(count).entries()) {
      if (chance === 0) continue;
      for (let from = 0, to = heads * size; from < chances.length; from += 1, to += 1)
        next[to] = (next[to] as number) + chance * (chances[from] as number);
    }
    chances = next;
  }
  return chances;
}

/** Built outwards from the middle, where nothing can overflow, then scaled to sum to 1. */
function binomial(tosses: number): Float64Array {
  const chances = new Float64Array(tosses + 1);
  for (let heads = Math.floor(tosses / 2), weight = 1; heads >= 0; heads -= 1) {
    chances[heads] = weight;
    chances[tosses - heads] = weight;
    weight *= heads / (tosses - heads + 1);
  }
  const total = sum(chances);
  return chances.map((chance) => chance / total);
}

/** Candidate minus baseline, for the cases that are known on both sides. */
export function pairedDifferences(
  baseline: readonly Score[],
  candidate: readonly Score[],
): number[] {
  return candidate.flatMap((now, at) => {
    const before = baseline[at] ?? null;
    return now === null || before === null ? [] : now - before;
  });
}
