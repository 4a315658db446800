import { figure, plural } from "../../platform/words.js";

/** Passed, failed, or nobody could tell. */
export type Outcome = boolean | null;

export interface Tally {
  passed: number;
  failed: number;
  unknown: number;
  /** Unknown stays out of both sides of the fraction. Null when nothing was judged. */
  pass_rate: number | null;
}

export function tally(outcomes: Iterable<Outcome>): Tally {
  let [passed, failed, unknown] = [0, 0, 0];
  for (const outcome of outcomes) {
    if (outcome === null) unknown += 1;
    else if (outcome) passed += 1;
    else failed += 1;
  }
  return {
    passed,
    failed,
    unknown,
    pass_rate: passed + failed === 0 ? null : passed / (passed + failed),
  };
}

/** Fails if any failed, else is unknown if any is, else passes. */
export function allPass(outcomes: readonly Outcome[]): Outcome {
  if (outcomes.includes(false)) return false;
  return outcomes.length === 0 || outcomes.includes(null) ? null : true;
}

/** The mean of what is known. */
export function mean(values: Iterable<number | null>): number | null {
  let [sum, count] = [0, 0];
  for (const value of values) {
    if (value === null) continue;
    sum += value;
    count += 1;
  }
  return count === 0 ? null : sum / count;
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
  return {
    everPass: passing.length,
    alwaysPass: passing.filter(({ attempts }) => attempts.every((outcome) => outcome === true))
      .length,
    unstable: passing
      .filter(({ attempts }) => attempts.includes(false))
      .map(({ id }) => id)
      .sort(),
  };
}

/** For k from 1 to the fewest attempts of any case: the chance that one, and that all, of k pass. */
export function passK(cases: readonly Attempted[]): { passAtK: number[]; passHatK: number[] } {
  const fewest = cases.reduce((least, { attempts }) => Math.min(least, attempts.length), Infinity);
  const ks = Array.from({ length: cases.length === 0 ? 0 : fewest }, (_, index) => index + 1);
  const allAre = (outcome: boolean, k: number): number =>
    mean(
      cases.map(({ attempts }) =>
        drawAll(attempts.filter((each) => each === outcome).length, attempts.length, k),
      ),
    ) ?? 0;
  return {
    passAtK: ks.map((k) => rounded(1 - allAre(false, k)) ?? 0),
    passHatK: ks.map((k) => rounded(allAre(true, k)) ?? 0),
  };
}

/** C(wanted, k) / C(total, k): the chance that k draws without replacement are all wanted. */
function drawAll(wanted: number, total: number, k: number): number {
  let chance = 1;
  for (let drawn = 0; drawn < k; drawn += 1)
    chance *= Math.max(0, wanted - drawn) / (total - drawn);
  return chance;
}

// How well a judge's verdicts agree with known labels.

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

/** Unknown verdicts stay out of every rate, and a rate of nothing is null. */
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
  return {
    examples: judged.length,
    agreement: ratio(truePasses + trueFails, good + bad),
    kappa: ratio(
      2 * (truePasses * trueFails - falsePasses * falseFails),
      passes * bad + good * fails,
    ),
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
