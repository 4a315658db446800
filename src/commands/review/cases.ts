// A review's cases: as one list, with what matters most first, and in full with every trial.

import type { StoredSide } from "../../domain/entry.js";
import type { Harness } from "../../domain/harness.js";
import type { Results } from "../../domain/result.js";
import { type Case, PASS_RATE } from "../../domain/suite.js";
import type { Transcript } from "../../domain/transcript.js";
import type { EvidenceStore } from "../../ledger/archive/evidence.js";
import { readOutputs } from "../../ledger/archive/records.js";
import { readAllResults } from "../../measure/archived-trials.js";
import { unique } from "../../platform/collections.js";
import type { CaseResult, MetricResult } from "../../policy/assessment.js";
import {
  type BenchmarkResult,
  type EvaluationResult,
  type RegressionResult,
  suitesOf,
} from "../../policy/evaluation.js";
import type { Review } from "../../policy/reviews/review.js";
import { regressed } from "../../policy/scoring/compare.js";
import { atLeast, mean, type Outcome, tally } from "../../policy/scoring/outcome.js";
import { outcomeOf } from "../../policy/scoring/score.js";
import { loadArchived } from "../project/lookup.js";
import type { Project } from "../project/project.js";

/** In the order in which they are listed. */
const STATES = [
  "regressed",
  "worse",
  "unknown",
  "fails",
  "too low",
  "flaky",
  "fixed",
  "still fails",
  "passes",
] as const;
export type CaseState = (typeof STATES)[number];

export interface CaseRow extends CaseResult {
  suite: string;
  /** From 0. A subject that meets a suite under two targets has each of its cases twice. */
  occurrence: number;
  state: CaseState;
  /** It is why its suite did not pass. */
  deciding: boolean;
  /** The minimums that its subject misses, and that its own scores are under. */
  under: Record<string, number>;
  /** All that the case gives its subject, as text. Read only for a search. */
  given?: string;
}

export const CASE_FILTERS = {
  all: (): boolean => true,
  deciding: ({ deciding }: CaseRow): boolean => deciding,
  regressed: ({ state }: CaseRow): boolean => state === "regressed",
  worse: ({ state }: CaseRow): boolean => state === "worse",
  fixed: ({ state }: CaseRow): boolean => state === "fixed",
  failing: (row: CaseRow): boolean => row.pass === false && !row.flaky,
  unknown: ({ state }: CaseRow): boolean => state === "unknown",
  flaky: ({ flaky, pass }: CaseRow): boolean => flaky === true && pass !== null,
  unstable: ({ attempts = [] }: CaseRow): boolean =>
    attempts.includes(true) && attempts.includes(false),
} as const;
export type CaseFilter = keyof typeof CASE_FILTERS;

/**
 * The cases that decided come first, those of a suite that failed before the rest. A holdout's
 * cases are listed only if `result` was presented to an approver.
 */
export function listCases(result: EvaluationResult): CaseRow[] {
  const { word, suites: compared = [] } = result.improvement_delta;
  return suitesOf(result)
    .flatMap(([id, suite]) => {
      const rows = listSuite(id, suite, word === "worse" && compared.includes(id));
      // A failed test rejects before a missed minimum does.
      const weight = suite.status === "FAIL" ? Number("metrics" in suite) : 2;
      return rows.map((row) => ({ row, rank: row.deciding ? weight : 3, fall: measureFall(row) }));
    })
    .sort(
      (a, b) =>
        a.rank - b.rank ||
        STATES.indexOf(a.row.state) - STATES.indexOf(b.row.state) ||
        b.fall - a.fall,
    )
    .map(({ row }) => row);
}

function listSuite(
  id: string,
  suite: BenchmarkResult | RegressionResult,
  isWorse: boolean,
): CaseRow[] {
  const metrics = "metrics" in suite ? suite.metrics : [];
  const required = metrics.filter(({ minimum }) => minimum !== null).map(({ metric }) => metric);
  // Where outputs vary, single scores fall by chance. That counts only if the suite shows a loss.
  const noisy = metrics
    .filter(({ status, intervals }) => status === "PASS" && intervals !== undefined && !isWorse)
    .filter(({ intervals }) => (intervals?.difference?.high ?? 0) >= 0)
    .map(({ metric }) => metric);
  const missed = new Map(
    unique(suite.cases.map(({ subject }) => subject)).map((subject) => [
      subject,
      metrics.filter((metric) => isMissedBy(subject, metric, suite.cases)),
    ]),
  );
  const seen = new Map<string, number>();
  return suite.cases.map((each): CaseRow => {
    const key = `${each.subject}\n${each.case}`;
    const occurrence = seen.get(key) ?? 0;
    seen.set(key, occurrence + 1);
    const under: CaseRow["under"] = {};
    let deciding = each.blocking === true;
    for (const { metric, minimum, status } of missed.get(each.subject) ?? []) {
      const score = scoreOn(each, metric);
      const isUnder = typeof score === "number" && minimum !== null && !atLeast(score, minimum);
      if (isUnder && metric !== PASS_RATE) under[metric] = minimum;
      deciding ||= isUnder || (score === null && status === "UNKNOWN");
    }
    const state = findState(each, { required, noisy, isUnder: Object.keys(under).length > 0 });
    // With the spread first, V8 gives every row a shape of its own, and reads them slowly.
    return { suite: id, occurrence, state, deciding, under, ...each };
  });
}

/** A metric names only the subject that did worst, and another may be under its minimum too. */
function isMissedBy(subject: string, metric: MetricResult, cases: readonly CaseResult[]): boolean {
  if (metric.status === "PASS") return false;
  if (metric.subject === subject) return true;
  const own = cases.filter((each) => each.subject === subject);
  const score = mean(own.map((each) => scoreOn(each, metric.metric) ?? null));
  return score !== null && !atLeast(score, metric.minimum ?? 0);
}

/** Undefined if the case does not declare the metric. */
function scoreOn({ pass, scores }: CaseResult, metric: string): number | null | undefined {
  if (metric !== PASS_RATE) return scores?.[metric]?.candidate;
  return pass === null ? null : Number(pass);
}

/** The most that its pass rate or one of its scores fell. A new subject falls from full marks. */
function measureFall(row: CaseRow): number {
  const { baseline = true, pass, attempts = [pass], baseline_attempts = [baseline] } = row;
  const rates = {
    baseline: tally(baseline_attempts).pass_rate,
    candidate: tally(attempts).pass_rate,
  };
  const falls = [rates, ...Object.values(row.scores ?? {})].map(({ baseline = 1, candidate }) =>
    baseline === null || candidate === null ? 0 : baseline - candidate,
  );
  return Math.max(0, ...falls);
}

/** Whether a proposer has anything to learn from it. */
export function isMiss({ pass, state }: CaseRow): boolean {
  return pass !== true || state === "worse" || state === "too low" || state === "unknown";
}

/** `required` names the metrics that have a minimum, and `noisy` those whose falls may be chance. */
function findState(
  row: CaseResult,
  { required, noisy, isUnder }: { required: string[]; noisy: string[]; isUnder: boolean },
): CaseState {
  const { baseline, pass, change, flaky, scores = {} } = row;
  if (change === "regressed") return change;
  const sides = Object.entries(scores).map(([metric, { baseline: before = null, candidate }]) => ({
    hasFallen:
      before !== null &&
      candidate !== null &&
      !atLeast(candidate, before) &&
      !noisy.includes(metric),
    // With no judge, a dimension that nothing requires is never scored, and nobody misses it.
    isMissed: candidate === null && (before !== null || required.includes(metric)),
  }));
  if (pass === null && change === undefined) return "unknown";
  if (!flaky && change === undefined) {
    if (!pass && baseline === undefined) return "fails";
    if (baseline !== undefined && regressed(baseline, pass)) return "regressed";
  }
  if (sides.some(({ hasFallen }) => hasFallen)) return "worse";
  if (isUnder && (pass || flaky)) return "too low";
  if (change !== undefined) return change;
  if (flaky) return "flaky";
  if (!pass) return "still fails";
  if (sides.some(({ isMissed }) => isMissed)) return "unknown";
  return baseline === false ? "fixed" : "passes";
}

export interface TrialDetail {
  /** From 1. */
  attempt: number;
  pass: Outcome;
  /** The mean of its grades. */
  score: number | null;
  /** Null once `prune` has removed the outputs. */
  transcript: Transcript | null;
  /** Each miss in words, and the judge's reasons, also for a pass. */
  notes: string[];
}

export interface CaseDetail extends CaseRow {
  /** Absent from an expansion's preview, of which only the results are kept. */
  testCase?: Case;
  /** A new subject has none on the baseline. */
  trials: { baseline: TrialDetail[]; candidate: TrialDetail[] };
}

/** Of the trials with this outcome, the one with the median score. */
function typicalTrial(trials: readonly TrialDetail[], outcome: Outcome): TrialDetail | undefined {
  const alike = trials.filter(({ pass }) => pass === outcome);
  const sorted = alike.toSorted((a, b) => (a.score ?? 0) - (b.score ?? 0));
  const median = sorted[Math.floor((sorted.length - 1) / 2)];
  return alike.find(({ score }) => score === median?.score) ?? trials[0];
}

/** The two trials to put side by side: what the baseline mostly did, and what decided the case. */
export function trialsToCompare({ trials, pass }: CaseDetail): {
  baseline: TrialDetail | undefined;
  candidate: TrialDetail | undefined;
} {
  const { passed, failed } = tally(trials.baseline.map((trial) => trial.pass));
  return {
    baseline: typicalTrial(trials.baseline, passed >= failed),
    candidate: typicalTrial(trials.candidate, pass),
  };
}

/** One side of one subject. */
interface UnpackedSide {
  results: Results;
  /** By "suite/case", in the order of their attempts. */
  transcripts: Map<string, Transcript[]>;
}

interface Unpacked {
  digest: string;
  harness: Harness;
  /** By "suite/case". */
  cases: Map<string, Case>;
  sides: Map<string, UnpackedSide>;
}

/** A review's evidence never changes, so the last one stays unpacked for its next page. */
let last: Unpacked | undefined;

async function unpack(project: Project, review: Review): Promise<Unpacked> {
  if (last?.digest === review.digest) return last;
  const { harness } = await loadArchived(project, review);
  const cases = new Map<string, Case>();
  // A request's own suite could have been made of a holdout's file, so none of its cases is given.
  for (const suite of review.type === "expansion" ? [] : harness.suites.values())
    for (const testCase of suite.cases) cases.set(`${suite.id}/${testCase.id}`, testCase);
  last = { digest: review.digest, harness, cases, sides: new Map() };
  return last;
}

export async function addGivenText(
  project: Project,
  review: Review,
  rows: CaseRow[],
): Promise<CaseRow[]> {
  const { cases } = await unpack(project, review);
  return rows.map((row) => {
    const testCase = cases.get(`${row.suite}/${row.case}`);
    return testCase === undefined ? row : { given: givenText(testCase), ...row };
  });
}

function givenText({ name = "", input, turns = [input], history = [], vars = {} }: Case): string {
  const values = Object.values(vars).map((value) =>
    typeof value === "string" ? value : JSON.stringify(value),
  );
  return [name, ...history.map(({ content }) => content), ...turns, ...values].join("\n");
}

export async function readDetail(
  project: Project,
  review: Review,
  row: CaseRow,
): Promise<CaseDetail> {
  const { harness, cases, sides } = await unpack(project, review);
  const key = `${row.suite}/${row.case}`;
  const [suite, testCase] = [harness.suites.get(row.suite), cases.get(key)];
  const targets = harness.targets.filter(({ suites }) => suite && suites.includes(suite));
  const record = review.subjects.filter(
    ({ subject, target, candidate }) =>
      subject === row.subject && candidate !== null && targets.some(({ name }) => name === target),
  )[row.occurrence];
  if (!suite || !testCase || !record) return { ...row, trials: { baseline: [], candidate: [] } };

  const readTrials = (stored: StoredSide | null): TrialDetail[] => {
    const side = stored && readSide(project.archive.evidence, stored, sides);
    return (side?.results.get(suite.id)?.get(testCase.id) ?? []).map((result, at) => ({
      attempt: at + 1,
      pass: outcomeOf(suite, testCase, result),
      score: mean(result.grades.map(({ score }) => score)),
      transcript: side?.transcripts.get(key)?.[at] ?? null,
      notes: result.grades.flatMap(({ notes = [] }, criterion) => {
        const name = testCase.criteria[criterion]?.name;
        return notes.map((note) => (name ? `${name}: ${note}` : note));
      }),
    }));
  };
  const trials = { baseline: readTrials(record.baseline), candidate: readTrials(record.candidate) };
  return { ...row, testCase, trials };
}

function readSide(
  evidence: EvidenceStore,
  stored: StoredSide,
  known: Map<string, UnpackedSide>,
): UnpackedSide {
  const { batches } = stored;
  const isWhole = batches.every(({ outputs }) => evidence.has(outputs));
  const name = `${stored.key} ${batches.length} ${isWhole}`;
  if (known.has(name)) return known.get(name) as UnpackedSide;
  // Transcripts are stored as they arrived.
  const outputs = (isWhole ? batches : []).flatMap(({ outputs }) =>
    [...readOutputs(evidence, outputs)].sort((a, b) => a.attempt - b.attempt),
  );
  const transcripts = new Map<string, Transcript[]>();
  for (const { suite, case: id, question, transcript } of outputs) {
    const key = `${suite}/${id}`;
    if (question === undefined) transcripts.set(key, [...(transcripts.get(key) ?? []), transcript]);
  }
  const digests = batches.map(({ results }) => results);
  const side = { results: readAllResults(evidence, digests), transcripts };
  known.set(name, side);
  return side;
}
