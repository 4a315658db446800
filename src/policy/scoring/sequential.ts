// The test of "is it better?". It looks after each round of attempts, and goes on only while a gain
// is neither shown nor out of reach. docs/statistics.md gives what it achieves.

import { SIDES } from "../../domain/trial.js";
import { sum } from "../../platform/collections.js";
import { type Interval, signFlip, zFor } from "./confidence.js";
import { known, type Score } from "./outcome.js";

/** The score of each attempt at one case, in order. */
export interface Pair {
  baseline: readonly Score[];
  candidate: readonly Score[];
}

/** The candidate less the baseline, over the cases that are known on both sides. */
export interface Difference {
  baseline: number;
  delta: number;
  perCase: readonly number[];
  /** The candidate's attempts at the cases that were run furthest. */
  attempts: number;
  /** The standard error of `delta` as a claim about other cases like these. */
  error: number;
  /** Its standard error as a claim about these cases alone. */
  noise: number;
  /** The standard deviation of one attempt at a case. */
  spread: number;
}

/** The most that settled cases may hide, as a share of the suite's score. */
const HIDDEN = 0.02;

/** Null if no case is known on both sides. */
export function subtract(pairs: readonly Pair[]): Difference | null {
  const perCase: number[] = [];
  let [baseline, attempts, ofMeans, ofAttempts] = [0, 0, 0, 0];
  for (const pair of pairs) {
    const [before, now] = [known(pair.baseline), known(pair.candidate)];
    if (before.length === 0 || now.length === 0) continue;
    const pooled = variance(before.concat(now));
    baseline += average(before);
    perCase.push(average(now) - average(before));
    attempts = Math.max(attempts, pair.candidate.length);
    ofMeans += pooled / before.length + pooled / now.length;
    ofAttempts += pooled;
  }
  const cases = perCase.length;
  if (cases === 0) return null;
  return {
    baseline: baseline / cases,
    delta: average(perCase),
    perCase,
    attempts,
    error: Math.sqrt(variance(perCase) / cases),
    noise: Math.sqrt(ofMeans) / cases,
    spread: Math.sqrt(ofAttempts / cases),
  };
}

/**
 * Whether the candidate is ahead across cases. Each case counts with as many attempts on one side
 * as on the other. If nothing changed, its difference is then as likely to have either sign,
 * whatever the scores are like and whichever cases were run further, so the test is exact.
 */
export function showsGain(pairs: readonly Pair[], level: number): boolean {
  return holdsDespiteUnknowns(pairs.map(evenly), ({ delta, error, perCase }) => {
    return delta > error && signFlip(perCase).oneSided <= level;
  });
}

/** A loss need only be real on these cases. With one attempt, they alone tell it from noise. */
function showsLoss({ delta, noise, perCase, attempts }: Difference, level: number): boolean {
  if (attempts > 1) return -delta - 0.5 / (attempts * perCase.length) > zFor(level) * noise;
  return -delta > noise && signFlip(perCase.map((each) => -each)).oneSided <= level;
}

/** An unknown could hide a failure, so a claim must also hold when every unknown is one. */
export function holdsDespiteUnknowns(
  pairs: readonly Pair[],
  claim: (difference: Difference) => boolean,
): boolean {
  const holds = (found: Difference | null): boolean => found !== null && claim(found);
  const asFailures = ({ baseline, candidate }: Pair): Pair => ({
    baseline: baseline.map(Number),
    candidate: candidate.map(Number),
  });
  const hasUnknowns = pairs.some((pair) => [...pair.baseline, ...pair.candidate].includes(null));
  return holds(subtract(pairs)) && (!hasUnknowns || holds(subtract(pairs.map(asFailures))));
}

/** Student's interval, which misses each way with chance `level` (Abramowitz and Stegun, 26.7.5). */
function intervalAt({ delta, error, perCase }: Difference, level: number): Interval {
  const [z, freedom] = [zFor(level), perCase.length - 1];
  if (freedom === 0) return { low: -1, high: 1 };
  const t =
    z + (z ** 3 + z) / (4 * freedom) + (5 * z ** 5 + 16 * z ** 3 + 3 * z) / (96 * freedom ** 2);
  return { low: Math.max(-1, delta - t * error), high: Math.min(1, delta + t * error) };
}

/**
 * Says which cases are not worth another attempt: those on which both sides have always scored the
 * same. How often such cases would still flip is estimated from those that flipped just once (Good
 * and Turing), and none is settled until that is too rare to matter.
 */
export function settledCases(all: readonly Pair[]): boolean[] {
  const pairs = all.map(evenly);
  const steady = pairs.map((pair) => countFlips(pair, Infinity) === 0);
  const depth = pairs.reduce(
    (least, { candidate }, at) => (steady[at] ? Math.min(least, candidate.length) : least),
    Infinity,
  );
  const once = pairs.filter((pair) => countFlips(pair, depth) === 1).length;
  return (once + 1) / (2 * depth * pairs.length) <= HIDDEN ? steady : steady.fill(false);
}

/**
 * Cuts each side to the attempts that it has at every case that is not settled. Where only the cases
 * that failed are run again, those that began well would keep their lead, and the mean would be too high.
 */
export function toCommonDepth<T extends Pair>(pairs: readonly T[]): T[] {
  const settled = settledCases(pairs);
  const [before, now] = SIDES.map((side) =>
    pairs.reduce(
      (least, pair, at) => (settled[at] ? least : Math.min(least, pair[side].length || least)),
      Infinity,
    ),
  );
  return pairs.map((pair) => ({
    ...pair,
    baseline: pair.baseline.slice(0, before),
    candidate: pair.candidate.slice(0, now),
  }));
}

/** How many of the first attempts of both sides differ from the commonest score. Exact up to 1. */
function countFlips({ baseline, candidate }: Pair, depth: number): number {
  const scores = [...baseline.slice(0, depth), ...candidate.slice(0, depth)];
  const others = scores.filter((score) => score !== scores[0]).length;
  return new Set(scores).size > 2 ? 2 : Math.min(others, scores.length - others);
}

function evenly({ baseline, candidate }: Pair): Pair {
  const depth = Math.min(baseline.length, candidate.length);
  return { baseline: baseline.slice(0, depth), candidate: candidate.slice(0, depth) };
}

function average(values: readonly number[]): number {
  return sum(values) / values.length;
}

function variance(values: readonly number[]): number {
  const centre = average(values);
  return sum(values.map((value) => (value - centre) ** 2)) / Math.max(1, values.length - 1);
}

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

export function deepest(pairs: readonly Pair[]): number {
  return pairs.reduce((most, { candidate }) => Math.max(most, candidate.length), 0);
}

/** Half as many attempts again. */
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
