// Measuring tools for results that came from anywhere. They need no harness.
import { parseResults } from "../harness/import/results.js";
import { sum } from "../platform/collections.js";
import { readInput } from "../platform/files.js";
import { valueSource } from "../platform/formats/source.js";
import { type Comparison, compareOutcomes } from "../policy/scoring/compare.js";
import { ALPHA, pairedDifferences, signFlip } from "../policy/scoring/confidence.js";
import { groupLabels, type LabelRules } from "../policy/scoring/labels.js";
import {
  type Attempted,
  allPass,
  mean,
  type Outcome,
  passK,
  rounded,
  type Stability,
  stabilityOf,
  type Tally,
  tally,
} from "../policy/scoring/outcome.js";

export type ResultRow =
  | { case: string | number; pass: Outcome; attempt?: number }
  | { id: string | number; passes: readonly boolean[] };

/** The path of a JSON Lines, JSON, YAML, CSV or JUnit XML file, or the rows themselves. */
export type ResultsInput = string | readonly ResultRow[];

export interface ComparedResults extends Comparison {
  /** Known in the baseline, and skipped or unknown in the candidate. */
  unmeasured: string[];
  p_value: number;
  significant: boolean;
  differing_cases: number;
  baseline: Tally;
  candidate: Tally;
}

export interface StabilityReport extends Stability {
  cases: number;
  passAtK?: number[];
  passHatK?: number[];
}

export function compare(baseline: ResultsInput, candidate: ResultsInput): ComparedResults {
  const before = read(baseline, { allowsUnknown: true });
  const after = read(candidate, { allowsUnknown: true });
  const outcomes = (cases: readonly Attempted[]): Map<string, Outcome> =>
    new Map(cases.map(({ id, attempts }) => [id, allPass(attempts)]));
  const earlier = new Map(before.map((each) => [each.id, shareOf(each)]));
  const differences = pairedDifferences(
    after.map(({ id }) => earlier.get(id) ?? null),
    after.map(shareOf),
  );
  const { twoSided, differing } = signFlip(differences);
  const totals = (cases: readonly Attempted[]): Tally => ({
    ...tally(outcomes(cases).values()),
    pass_rate: rounded(mean(cases.map(shareOf))),
  });
  const comparison = compareOutcomes(outcomes(before), outcomes(after));
  const known = after.filter(({ id }) => typeof earlier.get(id) === "number");
  const unmeasured = known.filter((each) => shareOf(each) === null).map(({ id }) => id);
  const significant = twoSided <= ALPHA;
  // A run that skips most cases shows nothing, however well the rest do.
  const skipped = after.filter((each) => shareOf(each) === null);
  const isMeasured = unmeasured.length * 2 < known.length && skipped.length * 2 < after.length;
  return {
    ...comparison,
    // A flaky case has failed already, so only the rates show that it fails more often.
    stable: comparison.stable && isMeasured && !(significant && sum(differences) < 0),
    unmeasured,
    p_value: twoSided,
    significant,
    differing_cases: differing,
    baseline: totals(before),
    candidate: totals(after),
  };
}

export function stability(
  results: ResultsInput,
  options: { passK?: boolean | undefined } = {},
): StabilityReport {
  const cases = read(results, { allowsUnknown: false });
  return { cases: cases.length, ...stabilityOf(cases), ...(options.passK && passK(cases)) };
}

function shareOf({ attempts }: Attempted): number | null {
  return tally(attempts).pass_rate;
}

function read(results: ResultsInput, rules: LabelRules): Attempted[] {
  if (typeof results === "string") return parseResults(results, readInput(results), rules);
  const rows = results.map((row, at) => valueSource("the rows", row, at + 1));
  return groupLabels("the rows", rows, false, rules);
}
