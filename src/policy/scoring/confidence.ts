// How far a noisy score can be trusted.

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
