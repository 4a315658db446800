// A review's cases: as one list, with what matters most first, and in full with every trial.

import type { StoredSide } from "../../domain/entry.js";
import type { Harness } from "../../domain/harness.js";
import type { Results } from "../../domain/result.js";
import type { Case, Suite } from "../../domain/suite.js";
import type { Transcript } from "../../domain/transcript.js";
import type { EvidenceStore } from "../../ledger/archive/evidence.js";
import { readOutputs } from "../../ledger/archive/records.js";
import { readAllResults } from "../../measure/archived-trials.js";
import type { CaseResult } from "../../policy/assessment.js";
import { type EvaluationResult, suitesOf } from "../../policy/evaluation.js";
import type { Review } from "../../policy/reviews/review.js";
import { regressed } from "../../policy/scoring/compare.js";
import { atLeast, mean, type Outcome } from "../../policy/scoring/outcome.js";
import { outcomeOf } from "../../policy/scoring/score.js";
import { loadArchived } from "../project/lookup.js";
import type { Project } from "../project/project.js";

/** In the order in which they are listed. */
const STATES = [
  "regressed",
  "worse",
  "unknown",
  "fails",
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
  /** All that the case gives its subject, as text. Read only for a search. */
  given?: string;
}

export const CASE_FILTERS = {
  all: (): boolean => true,
  regressed: ({ state }: CaseRow): boolean => state === "regressed",
  worse: ({ state }: CaseRow): boolean => state === "worse",
  fixed: ({ state }: CaseRow): boolean => state === "fixed",
  failing: ({ pass, state }: CaseRow): boolean => pass === false && state !== "flaky",
  unknown: ({ state }: CaseRow): boolean => state === "unknown",
  flaky: ({ state }: CaseRow): boolean => state === "flaky",
  unstable: ({ attempts = [] }: CaseRow): boolean =>
    attempts.includes(true) && attempts.includes(false),
} as const;
export type CaseFilter = keyof typeof CASE_FILTERS;

/** A holdout's cases are listed only if `result` was presented to an approver. */
export function listCases(result: EvaluationResult): CaseRow[] {
  return suitesOf(result)
    .flatMap(([suite, outcome]) => {
      const metrics = "metrics" in outcome ? outcome.metrics : [];
      const required = metrics
        .filter(({ minimum }) => minimum !== null)
        .map(({ metric }) => metric);
      const seen = new Map<string, number>();
      return outcome.cases.map((each): CaseRow => {
        const key = `${each.subject}\n${each.case}`;
        const occurrence = seen.get(key) ?? 0;
        seen.set(key, occurrence + 1);
        // With the spread first, V8 gives every row a shape of its own, and reads them slowly.
        return { suite, occurrence, state: findState(each, required), ...each };
      });
    })
    .sort((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
}

/** Whether a proposer has anything to learn from it. */
export function isMiss({ pass, state }: CaseRow): boolean {
  return pass !== true || state === "worse" || state === "unknown";
}

/** `required` names the metrics that have a minimum. */
function findState(row: CaseResult, required: readonly string[]): CaseState {
  const { baseline, pass, change, flaky, scores = {} } = row;
  if (change !== undefined) return change;
  if (pass === null) return "unknown";
  if (flaky) return "flaky";
  if (!pass && baseline === undefined) return "fails";
  if (baseline !== undefined && regressed(baseline, pass)) return "regressed";
  const sides = Object.entries(scores).map(([metric, { baseline: before = null, candidate }]) => ({
    hasFallen: before !== null && candidate !== null && !atLeast(candidate, before),
    // With no judge, a dimension that nothing requires is never scored, and nobody misses it.
    isMissed: candidate === null && (before !== null || required.includes(metric)),
  }));
  if (sides.some(({ hasFallen }) => hasFallen)) return "worse";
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

interface Side {
  results: Results;
  /** By "suite/case", in the order of their attempts. */
  transcripts: Map<string, Transcript[]>;
}

interface Unpacked {
  digest: string;
  harness: Harness;
  /** By "suite/case". */
  cases: Map<string, Case>;
  sides: Map<string, Side>;
}

/** A review's evidence never changes, so the last one stays unpacked for its next page. */
let last: Unpacked | undefined;

async function unpack(project: Project, review: Review): Promise<Unpacked> {
  if (last?.digest === review.digest) return last;
  const { harness } = await loadArchived(project, review);
  const cases = new Map<string, Case>();
  for (const suite of harness.suites.values())
    for (const testCase of suite.cases) cases.set(`${suite.id}/${testCase.id}`, testCase);
  last = { digest: review.digest, harness, cases, sides: new Map() };
  return last;
}

export async function readDetails(
  project: Project,
  review: Review,
  rows: readonly CaseRow[],
): Promise<CaseDetail[]> {
  if (rows.length === 0 || review.type === "expansion") return rows.map(withoutTrials);
  const unpacked = await unpack(project, review);
  return rows.map((row) => readDetail(row, review, unpacked, project.archive.evidence));
}

export async function addGivenText(
  project: Project,
  review: Review,
  rows: CaseRow[],
): Promise<CaseRow[]> {
  // A request's suite could have been made of a holdout's file.
  if (review.type === "expansion") return rows;
  const { cases } = await unpack(project, review);
  return rows.map((row) => {
    const testCase = cases.get(`${row.suite}/${row.case}`);
    return testCase === undefined ? row : { given: givenText(testCase), ...row };
  });
}

/** The trial that best shows why a side's outcome is what it is: the lowest with that outcome. */
function decidingTrial(
  trials: readonly TrialDetail[],
  outcome: Outcome | undefined,
): TrialDetail | undefined {
  const alike = trials.filter(({ pass }) => pass === outcome);
  return alike.sort((a, b) => (a.score ?? 0) - (b.score ?? 0))[0] ?? trials[0];
}

/** The two trials to put side by side. A baseline that ever passed is shown passing. */
export function trialsToCompare({ trials, pass }: CaseDetail): {
  baseline: TrialDetail | undefined;
  candidate: TrialDetail | undefined;
} {
  return {
    baseline: decidingTrial(trials.baseline, true),
    candidate: decidingTrial(trials.candidate, pass),
  };
}

function readDetail(
  row: CaseRow,
  review: Review,
  { harness, cases, sides }: Unpacked,
  evidence: EvidenceStore,
): CaseDetail {
  const suite = harness.suites.get(row.suite);
  const testCase = cases.get(`${row.suite}/${row.case}`);
  if (suite === undefined || testCase === undefined) return withoutTrials(row);
  const targets = harness.targets.filter(({ suites }) => suites.includes(suite));
  const record = review.subjects.filter(
    ({ subject, target, candidate }) =>
      subject === row.subject && candidate !== null && targets.some(({ name }) => name === target),
  )[row.occurrence];
  if (record === undefined) return withoutTrials(row);
  const readTrials = (stored: StoredSide | null): TrialDetail[] => {
    if (stored === null) return [];
    const isWhole = stored.batches.every(({ outputs }) => evidence.has(outputs));
    const name = `${stored.key} ${stored.batches.length} ${isWhole}`;
    const side = sides.get(name) ?? readSide(evidence, stored, isWhole);
    sides.set(name, side);
    return trialsAt(suite, testCase, side);
  };
  const trials = { baseline: readTrials(record.baseline), candidate: readTrials(record.candidate) };
  return { ...row, testCase, trials };
}

function withoutTrials(row: CaseRow): CaseDetail {
  return { ...row, trials: { baseline: [], candidate: [] } };
}

function readSide(evidence: EvidenceStore, { batches }: StoredSide, isWhole: boolean): Side {
  // Transcripts are stored as they arrived.
  const stored = (isWhole ? batches : []).flatMap(({ outputs }) =>
    [...readOutputs(evidence, outputs)].sort((a, b) => a.attempt - b.attempt),
  );
  const transcripts = new Map<string, Transcript[]>();
  for (const { suite, case: id, question, transcript } of stored) {
    const key = `${suite}/${id}`;
    if (question === undefined) transcripts.set(key, [...(transcripts.get(key) ?? []), transcript]);
  }
  const digests = batches.map(({ results }) => results);
  return { results: readAllResults(evidence, digests), transcripts };
}

function trialsAt(suite: Suite, testCase: Case, { results, transcripts }: Side): TrialDetail[] {
  const stored = transcripts.get(`${suite.id}/${testCase.id}`);
  return (results.get(suite.id)?.get(testCase.id) ?? []).map((result, at) => ({
    attempt: at + 1,
    pass: outcomeOf(suite, testCase, result),
    score: mean(result.grades.map(({ score }) => score)),
    transcript: stored?.[at] ?? null,
    notes: result.grades.flatMap(({ notes = [] }, criterion) => {
      const name = testCase.criteria[criterion]?.name;
      return notes.map((note) => (name ? `${name}: ${note}` : note));
    }),
  }));
}

function givenText({ name = "", input, turns = [input], history = [], vars = {} }: Case): string {
  const values = Object.values(vars).map((value) =>
    typeof value === "string" ? value : JSON.stringify(value),
  );
  return [name, ...history.map(({ content }) => content), ...turns, ...values].join("\n");
}
