// Measures the judge on labelled examples, by the very path that grades a trial.
import type { Loaded } from "../domain/loaded.js";
import type { Transcript } from "../domain/transcript.js";
import { allFinished, type Call } from "../measure/executor.js";
import { type Ask, askJudge } from "../measure/run-trials.js";
import { digestOf } from "../platform/digest.js";
import { agreementOf, type JudgeAgreement, type JudgeExample } from "../policy/scoring/outcome.js";
import { judgeExamplesOf } from "./judge-examples.js";

/** The paid calls that measuring takes, at most. */
export function agreementCalls(
  loaded: Loaded,
  examples: readonly JudgeExample[] = judgeExamplesOf(loaded),
): number {
  return loaded.harness.paysJudge ? examples.length : 0;
}

/** Undefined without a judge, or without examples. */
export async function measureAgreement(
  loaded: Loaded,
  call: (call: Call) => Promise<Transcript>,
  examples: readonly JudgeExample[] = judgeExamplesOf(loaded),
): Promise<JudgeAgreement | undefined> {
  if (loaded.harness.settings.judge === undefined || examples.length === 0) return undefined;
  // Two judges are measured on the same examples, so the key names the judge as well.
  const judge = digestOf(loaded.harness.settings.judge).slice(0, 16);
  const ask: Ask = (name, made) => call({ ...made, key: `${name}/${judge}` });
  const judged = examples.map(async (example) => {
    const { statement: text, input, output } = example;
    const { score, notes } = await askJudge(
      loaded,
      { kind: "statement", text, input, output },
      ask,
    );
    return { ...example, verdict: score === null ? null : score === 1, reason: notes?.[0] ?? "" };
  });
  return agreementOf(await allFinished(judged));
}
