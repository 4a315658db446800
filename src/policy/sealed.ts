// What a proposer in a loop may learn. Every figure from a holdout is one more to fit a prompt to.
import { unique } from "../platform/words.js";
import { type EvaluationResult, suitesOf } from "./evaluation.js";
import { NO_DELTA } from "./improvement.js";

/** Leaves of each holdout its status and the headline's word: no score, interval or count. */
export function sealHoldouts(result: EvaluationResult): EvaluationResult {
  const hidden = suitesOf(result).flatMap(([id, { holdout }]) => (holdout ? id : []));
  if (hidden.length === 0) return result;
  // Every sentence about results names their suite.
  const seal = (text: string): string => {
    const words = new Set(text.split(/[.,:;]?(?:\s|$)/));
    const named = hidden.filter((id) => words.has(id));
    return named.length === 0
      ? text
      : `the results of the holdout ${named.join(", ")} count against it`;
  };
  const { word, overfit, suites = hidden } = result.improvement_delta;
  const { human_gates: gates } = result;
  return {
    ...result,
    problems: unique(result.problems.map(seal)),
    notes: result.notes.filter((note) => seal(note) === note),
    benchmarks: mapHoldouts(result.benchmarks, { ...NO_COUNTS, scores: {}, metrics: [] }),
    regressions: mapHoldouts(result.regressions, NO_COUNTS),
    improvement_delta: suites.some((id) => hidden.includes(id))
      ? { ...NO_DELTA, ...(word && { word }), ...(overfit && { overfit }) }
      : result.improvement_delta,
    human_gates: {
      ...(result.problems.length > 0 ? { triggered: [], pending: [] } : gates),
      // The gates of a change that the rules reject decide nothing.
      details: (result.problems.length > 0 ? [] : gates.details).map((gate) => {
        const sealed = gate.evidence.map((each) => ({ ...each, text: seal(each.text) }));
        const evidence = [...new Map(sealed.map((each) => [JSON.stringify(each), each])).values()];
        return { ...gate, evidence };
      }),
    },
  };
}

const NO_COUNTS = {
  passed: 0,
  failed: 0,
  unknown: 0,
  pass_rate: null,
  stability: { everPass: 0, alwaysPass: 0, unstable: [] },
};

function mapHoldouts<Suite extends { holdout: boolean }>(
  suites: Record<string, Suite>,
  blank: Partial<Suite>,
): Record<string, Suite> {
  return Object.fromEntries(
    Object.entries(suites).map(([id, suite]) => [
      id,
      suite.holdout ? { ...suite, ...blank } : suite,
    ]),
  );
}
