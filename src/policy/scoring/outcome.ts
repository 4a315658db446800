// Outcomes and scores, counted. Unknown stays out of every rate, and a rate of nothing is null.

import { sum } from "../../platform/collections.js";
import { figure, plural } from "../../platform/words.js";

/** Passed, failed, or nobody could tell. */
export type Outcome = boolean | null;

/** From 0 to 1, or null when nobody could tell. */
export type Score = number | null;

export interface Tally {
  passed: number;
  failed: number;
  unknown: number;
  /** Unknown stays out of both sides of the fraction. Null when nothing was judged. */
  pass_rate: number | null;
}

export function tally(all: Iterable<Outcome>): Tally {
  const outcomes = [...all];
  const count = (wanted: Outcome): number => outcomes.filter((each) => each === wanted).length;
  const [passed, failed] = [count(true), count(false)];
  return { passed, failed, unknown: count(null), pass_rate: ratio(passed, passed + failed) };
}

/** Fails if any failed, else is unknown if any is, else passes. */
export function allPass(outcomes: readonly Outcome[]): Outcome {
  if (outcomes.includes(false)) return false;
  return outcomes.length === 0 || outcomes.includes(null) ? null : true;
}

/** The mean of what is known. */
export function mean(values: readonly Score[]): Score {
  const scores = known(values);
  return ratio(sum(scores), scores.length);
}

export function known(values: readonly Score[]): readonly number[] {
  return values.includes(null) ? values.filter((value) => value !== null) : (values as number[]);
}

/** Far above the error of floating point, and far below one case in a million. */
export const EPSILON = 1e-10;

export function atLeast(value: number, bound: number): boolean {
  return value >= bound - EPSILON;
}

/** Drops the noise of floating point, so that three scores of 0.7 average 0.7. */
export function rounded(value: number | null): number | null {
  return value === null || Math.abs(value - Number(value.toFixed(8))) > 1e-12
    ? value
    : Number(value.toFixed(8)) + 0;
}

export interface Attempted {
  id: string;
  attempts: readonly Outcome[];
}

export interface Stability {
  everPass: number;
  alwaysPass: number;
  /** Cases that both passed and failed. One that always fails is not unstable. */
  unstable: string[];
}

export function stabilityOf(cases: readonly Attempted[]): Stability {
  const passing = cases.filter(({ attempts }) => attempts.includes(true));
  const unstable = passing.filter(({ attempts }) => attempts.includes(false));
  return {
    everPass: passing.length,
    alwaysPass: passing.filter(({ attempts }) => allPass(attempts)).length,
    unstable: unstable.map(({ id }) => id).sort(),
  };
}

/** For k from 1 to the fewest attempts of any case: the chance that one, and that all, of k pass. */
export function passK(cases: readonly Attempted[]): { passAtK: number[]; passHatK: number[] } {
  const fewest = cases.reduce((least, { attempts }) => Math.min(least, attempts.length), Infinity);
  const ks = Array.from({ length: cases.length === 0 ? 0 : fewest }, (_, index) => index + 1);
  const allAre = (outcome: boolean, k: number): number =>
    mean(cases.map(({ attempts }) => drawAll(outcome, attempts, k))) ?? 0;
  return {
    passAtK: ks.map((k) => rounded(1 - allAre(false, k)) ?? 0),
    passHatK: ks.map((k) => rounded(allAre(true, k)) ?? 0),
  };
}

/** The chance that k attempts, drawn without replacement, all have this outcome. */
function drawAll(outcome: boolean, attempts: readonly Outcome[], k: number): number {
  const wanted = attempts.filter((each) => each === outcome).length;
  let chance = 1;
  for (let drawn = 0; drawn < k; drawn += 1)
    chance *= Math.max(0, wanted - drawn) / (attempts.length - drawn);
  return chance;
}

export interface JudgeExample {
  statement: string;
  input: string;
  output: string;
  /** Whether the statement is true of the output. */
  label: boolean;
}

export interface JudgedExample extends JudgeExample {
  /** Null when the judge could not tell, or its reply could not be read. */
  verdict: boolean | null;
  reason: string;
}

/** How well a judge agrees with known labels. Unknown verdicts stay out of every rate. */
export interface JudgeAgreement {
  examples: number;
  agreement: number | null;
  /** Cohen's kappa: agreement beyond what chance would give. */
  kappa: number | null;
  /** The share of the examples labelled false that the judge passes. */
  false_pass_rate: number | null;
  /** The share of the examples labelled true that the judge fails. */
  false_fail_rate: number | null;
  false_passes: number;
  false_fails: number;
  unknown: number;
  disagreements: JudgedExample[];
}

export function agreementOf(judged: readonly JudgedExample[]): JudgeAgreement {
  const count = (label: boolean, verdict: boolean): number =>
    judged.filter((each) => each.label === label && each.verdict === verdict).length;
  const [truePasses, falseFails] = [count(true, true), count(true, false)];
  const [falsePasses, trueFails] = [count(false, true), count(false, false)];
  const [good, bad] = [truePasses + falseFails, falsePasses + trueFails];
  const [passes, fails] = [truePasses + falsePasses, trueFails + falseFails];
  const beyondChance = truePasses * trueFails - falsePasses * falseFails;
  return {
    examples: judged.length,
    agreement: ratio(truePasses + trueFails, good + bad),
    kappa: ratio(2 * beyondChance, passes * bad + good * fails),
    false_pass_rate: ratio(falsePasses, bad),
    false_fail_rate: ratio(falseFails, good),
    false_passes: falsePasses,
    false_fails: falseFails,
    unknown: judged.length - good - bad,
    disagreements: judged.filter(({ label, verdict }) => verdict === !label),
  };
}

export function describeAgreement(measured: JudgeAgreement): string {
  const { examples, agreement, kappa, false_passes, false_fails, unknown } = measured;
  return [
    `agreement ${figure(agreement)} on ${plural(examples, "example")}`,
    `kappa ${figure(kappa)}`,
    `${plural(false_passes, "false pass", "false passes")} (rate ${figure(measured.false_pass_rate)})`,
    `${plural(false_fails, "false fail")} (rate ${figure(measured.false_fail_rate)})`,
    `${unknown} unknown`,
  ].join(", ");
}

function ratio(part: number, whole: number): number | null {
  return whole === 0 ? null : part / whole;
}
