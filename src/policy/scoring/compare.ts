// How two runs of the same cases differ, and whether that is more than chance.
import { EPSILON, type Outcome } from "./outcome.js";

export interface Comparison {
  regressed: string[];
  fixed: string[];
  /** In the baseline only. Lost coverage is not a pass. */
  missing: string[];
  added: string[];
  stable: boolean;
}

/** A case that starts to fail has regressed, even from unknown. Becoming unknown moves nothing. */
export function regressed(before: Outcome, now: Outcome): boolean {
  return now === false && before !== false;
}

export function compareOutcomes(
  baseline: ReadonlyMap<string, Outcome>,
  candidate: ReadonlyMap<string, Outcome>,
): Comparison {
  const comparison: Comparison = { regressed: [], fixed: [], missing: [], added: [], stable: true };
  for (const [id, now] of candidate) {
    const before = baseline.get(id);
    if (before === undefined) comparison.added.push(id);
    else if (regressed(before, now)) comparison.regressed.push(id);
    else if (before === false && now === true) comparison.fixed.push(id);
  }
  for (const id of baseline.keys()) if (!candidate.has(id)) comparison.missing.push(id);
  comparison.stable = comparison.regressed.length === 0 && comparison.missing.length === 0;
  return comparison;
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
