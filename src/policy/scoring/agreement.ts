// How well a judge's verdicts agree with known labels.
import { figure, plural } from "../../platform/words.js";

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
