// How far a noisy score can be trusted.
import { EPSILON } from "./outcome.js";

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
    chance += Math.exp(
      logChoose(now.attempts, own) +
        logChoose(before.attempts, passes - own) -
        logChoose(total, passes),
    );
  }
  return Math.min(1, chance);
}

function logChoose(total: number, chosen: number): number {
  let sum = 0;
  for (let at = 0; at < chosen; at += 1) sum += Math.log((total - at) / (at + 1));
  return sum;
}

/**
 * The variance of the mean of one case's scores. A quarter of a pass and of a failure are added,
 * so that a few equal scores are not taken for certainty.
 */
export function varianceOfMean(sum: number, squares: number, count: number): number {
  if (count === 0) return 0;
  const mean = (sum + 0.25) / (count + 0.5);
  return ((squares + 0.25) / (count + 0.5) - mean ** 2) / count;
}

/** Unknown outcomes are left out. */
export function countPasses(outcomes: readonly (boolean | null)[] = []): Count {
  return {
    passes: outcomes.filter(Boolean).length,
    attempts: outcomes.filter((outcome) => outcome !== null).length,
  };
}

export function rateOf({ passes, attempts }: Count): Estimate {
  return { value: passes / attempts, error: Math.sqrt(varianceOfMean(passes, passes, attempts)) };
}

export const ALPHA = 0.05;

/** Five cases that all move one way still give a two-sided p of 0.0625. */
export const FEWEST_TO_TELL = 6;

/** Roughly the multiplications that one test may cost. */
export const WORK = 1e8;

export const FINEST_GRID = 10_000;

export interface SignFlip {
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
  const observed = steps.reduce((sum, step) => sum + Math.max(step, 0), 0);
  const total = (part: Float64Array): number =>
    Math.min(
      1,
      part.reduce((sum, chance) => sum + chance, 0),
    );
  const [below, above] = [
    total(chances.subarray(0, observed + 1)),
    total(chances.subarray(observed)),
  ];
  const tidy = (p: number): number => Number(p.toPrecision(10));
  return {
    differing: moved.length,
    twoSided: tidy(Math.min(1, 2 * Math.min(below, above))),
    oneSided: tidy(above),
  };
}

/**
 * Puts the differences on an integer grid: their common denominator where that is affordable, else
 * a coarser one. Rounding looks at size alone, never at sign, so the test stays valid.
 */
function asWholeSteps(differences: readonly number[]): number[] {
  const sizes = [
    ...new Set(differences.map((difference) => Number(Math.abs(difference).toPrecision(12)))),
  ];
  if (sizes.length <= 1) return differences.map(Math.sign);
  const mass = differences.reduce((sum, difference) => sum + Math.abs(difference), 0);
  const finest = Math.max(1, Math.min(FINEST_GRID, Math.floor(WORK / (differences.length * mass))));
  let grid = 1;
  while (
    grid < finest &&
    !sizes.every((size) => Math.abs(size * grid - Math.round(size * grid)) < 1e-7)
  )
    grid += 1;
  return differences.map(
    (difference) => Math.sign(difference) * Math.max(1, Math.round(Math.abs(difference) * grid)),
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
      for (let sum = 0, at = heads * size; sum < chances.length; sum += 1, at += 1) {
        next[at] = (next[at] as number) + chance * (chances[sum] as number);
      }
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
  const total = chances.reduce((sum, chance) => sum + chance, 0);
  return chances.map((chance) => chance / total);
}

/** Candidate minus baseline, for the cases that are known on both sides. */
export function pairedDifferences(
  baseline: readonly (number | null)[],
  candidate: readonly (number | null)[],
): number[] {
  const differences: number[] = [];
  for (const [index, now] of candidate.entries()) {
    const before = baseline[index] ?? null;
    if (now !== null && before !== null) differences.push(now - before);
  }
  return differences;
}
