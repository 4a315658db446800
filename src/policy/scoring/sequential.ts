// The test of "is it better?". It looks after each round of attempts, and goes on only while a gain
// is neither shown nor out of reach. docs/statistics.md gives what it achieves.
import { type Interval, zFor } from "./confidence.js";
import {
  type Difference,
  intervalAt,
  type Pair,
  settledCases,
  showsGain,
  showsLoss,
  subtract,
} from "./paired.js";

/** One side of a 95% interval. It is the level of a first try at its last look. */
export const LEVEL = 0.025;

/** Where there are several looks, a loss is held to this level, since every change is tested for one. */
const LOSS_LEVEL = 0.005;

/** This many failed tries halve the level. */
const PATIENCE = 5;

/** A gain is followed up if it may be this share of the spread of one attempt. */
const WORTHWHILE = 0.115;

/** The standard errors by which an estimate is allowed to be too low. */
export const HOPE = 1.5;

export interface Terms {
  /** The most attempts at a case. */
  most: number;
  /** The tries that have failed since the last success. */
  failures: number;
  /** In place of `LEVEL`. */
  level?: number;
}

export type Word = "better" | "no measurable change" | "worse";

export interface Improvement extends Difference {
  word: Word;
  /** For `delta`. It holds 0 unless the word says otherwise. */
  interval: Interval;
}

/** What the attempts so far show. Null if no case is known on both sides. */
export function judge(pairs: readonly Pair[], terms: Terms): Improvement | null {
  const found = subtract(pairs);
  if (found === null) return null;
  const { delta, noise, attempts } = found;
  const level = levelAt(attempts, terms);
  const { low, high } = intervalAt(found, level);
  if (delta > 0 && showsGain(pairs, level))
    return { ...found, word: "better", interval: { low: Math.max(0, low), high } };
  const lossLevel = terms.most === 1 ? LEVEL : LOSS_LEVEL;
  if (showsLoss(found, lossLevel)) {
    const onTheseCases = Math.min(0, delta + zFor(lossLevel) * noise);
    return { ...found, word: "worse", interval: { low, high: high < 0 ? high : onTheseCases } };
  }
  const interval = { low: Math.min(0, low), high: Math.max(0, high) };
  return { ...found, word: "no measurable change", interval };
}

/** Whether more attempts could plausibly show a gain that `judge` has not. */
export function isPromising(found: Improvement, terms: Terms): boolean {
  const { word, delta, error, spread, attempts, perCase } = found;
  const done = attempts / terms.most;
  if (word !== "no measurable change" || done >= 1 || perCase.length < fewestCases(terms))
    return false;
  const withinReach = zFor(LEVEL) * Math.sqrt(done) - HOPE * Math.sqrt(1 - done);
  return delta + HOPE * error >= WORTHWHILE * spread && delta >= withinReach * error;
}

/** The attempts that both sides should have at each case in the next round. A settled case gets 0. */
export function nextRound(
  pairs: readonly Pair[],
  most: number,
  skipsSettled: boolean = true,
): number[] {
  const next = nextLook(deepest(pairs), most);
  return settledCases(pairs).map((isSettled) => (isSettled && skipsSettled ? 0 : next));
}

export function deepest(pairs: readonly Pair[]): number {
  return pairs.reduce((most, { candidate }) => Math.max(most, candidate.length), 0);
}

export function nextLook(attempts: number, most: number): number {
  return Math.min(most, Math.ceil(attempts * 1.5));
}

/** Early looks are stricter, so that all together show a false gain in under 1 first try of 20. */
export function levelAt(attempts: number, { most, failures, level = LEVEL }: Terms): number {
  return (level * Math.min(1, attempts / most) ** (2 / 3)) / (1 + failures / PATIENCE);
}

/** So many cases must all gain before that is unlikely enough to be chance. */
export function fewestCases(terms: Terms): number {
  return Math.ceil(-Math.log2(levelAt(terms.most, terms)));
}

/**
 * The gain that would be shown about four times in five, if it varies from case to case by as much
 * as its own size. Null if there are too few cases to show any.
 */
export function detectableGain(cases: number, spread: number, terms: Terms): number | null {
  const fewest = fewestCases(terms);
  if (cases < fewest) return null;
  const errors = zFor(levelAt(terms.most, terms)) + zFor(0.2);
  const after = (attempts: number): number =>
    errors * spread * Math.sqrt(2 / attempts / Math.max(1, cases - errors ** 2));
  const followedUp = Math.max(after(terms.most), Math.min(after(1), WORTHWHILE * spread));
  return Math.min(1, Math.max(followedUp, fewest / cases / (spread > 0 ? terms.most : 1)));
}

/** The fewest cases on which `gain` is detectable. */
export function casesToDetect(gain: number, spread: number, terms: Terms): number {
  let cases = fewestCases(terms);
  while ((detectableGain(cases, spread, terms) ?? 1) > gain) cases += 1;
  return cases;
}
