// An archived evaluation as it stands now. Its keys are those of `--format json`, and the terminal,
// Markdown, JUnit, the page and MCP all show this one result.
import type { Case, Suite } from "../domain/suite.js";
import { unique, uniqueBy } from "../platform/collections.js";
import { canonicalJson } from "../platform/digest.js";
import type { FileDiff } from "../platform/git/diff.js";
import type { Assessment, CaseResult, Firing, Scores, SuiteResult } from "./assessment.js";
import { NO_DELTA } from "./improvement.js";
import {
  type Decision,
  type GateStanding,
  isStale,
  missedDeadlines,
  type Review,
  type Standing,
  standingOf,
} from "./reviews/review.js";
import type { Audit, Facts, FileFacts } from "./situation.js";

/** What an evaluation saw, and what the rules made of it. */
export interface Report {
  base: { ref: string; commit: string };
  /** The proposer's own words. They decide nothing. */
  rationale: string[];
  facts: Facts;
  assessment: Assessment;
  diff: FileDiff[];
  /** The changed files that may hold holdout cases. Only an approver is shown their diff. */
  secret_paths: string[];
  usage: Usage;
  expansion: Omit<ExpansionSummary, "steps"> | null;
}

export interface Usage {
  /** Calls that this evaluation's measurements took, on runners that run something. */
  calls: number;
  input_tokens: number;
  output_tokens: number;
  /** In dollars, where it is known. */
  cost?: number;
}

/** What a request would do to the harness. */
export interface ExpansionSummary {
  type: string;
  justification: string;
  from_version: string;
  to_version: string;
  changes: string[];
  loosenings: string[];
  /** The tests that it retires, and those that it relaxes. A holdout's are shown only to an approver. */
  retired?: AmendedTest[];
  relaxed?: AmendedTest[];
  /** The protocol's six steps. */
  steps: { step: string; state: "done" | "failed" | "waiting" }[];
}

/** A test as it stood. Earlier releases kept only its name, input and criteria. */
export interface AmendedTest extends Partial<Case> {
  suite: string;
  case: string;
  reason: string;
  holdout: boolean;
  kind?: Suite["kind"] | undefined;
  /** What takes its place, or what it becomes. */
  after?: Case;
}

export interface BenchmarkResult extends Omit<SuiteResult, "id" | "kind"> {
  scores: Record<string, number | null>;
  minimum_met: boolean | null;
}

export interface RegressionResult extends Omit<SuiteResult, "id" | "kind" | "metrics"> {
  /** The tests that did not pass. */
  details: CaseResult[];
}

export interface EvaluationResult
  extends Omit<Assessment, "firings" | "suites">,
    Pick<Report, "base" | "rationale" | "usage">,
    Pick<Review, "id" | "type" | "proposal_id" | "proposer" | "harness_version" | "change_types">,
    Pick<Review, "resubmissions" | "reverts" | "replaced_by" | "applied"> {
  timestamp: string;
  subjects: string[];
  changes: FileFacts[];
  benchmarks: Record<string, BenchmarkResult>;
  regressions: Record<string, RegressionResult>;
  human_gates: { triggered: string[]; pending: string[]; details: (Firing & GateStanding)[] };
  deadline: string | null;
  timed_out: boolean;
  /** Every deadline that has passed, also before a reopening. */
  timeouts: string[];
  manual_review_required: boolean;
  /** The harness has moved to another version since, so this can no longer be approved or applied. */
  stale: boolean;
  /** The base has moved under this ACCEPT, so it must be evaluated again before it is applied. */
  outdated?: boolean;
  /** The base holds this ACCEPT, and `apply` did not put it there. */
  merged?: boolean;
  decisions: (Omit<Decision, "statement" | "signature"> & { counted: boolean })[];
  audits: Audit[];
  expansion: ExpansionSummary | null;
}

interface Viewpoint {
  now: number;
  /** The digest of the lock in force. */
  lock: string | undefined;
  /** Whether the reader may see holdout cases. */
  reveal?: boolean | undefined;
}

export function present(review: Review, report: Report, viewpoint: Viewpoint): EvaluationResult {
  const { now, lock, reveal = false } = viewpoint;
  const standing = standingOf(review, now);
  const { assessment, facts } = report;
  const canPreview = review.applied === null && review.lock === lock;
  const decisions = [review.decisions, review.unwitnessed].flatMap((list) =>
    list.map(({ statement: _statement, signature: _signature, ...decision }) => ({
      ...decision,
      counted: list === review.decisions,
    })),
  );
  const [retired, relaxed] = [report.expansion?.retired, report.expansion?.relaxed].map((tests) =>
    tests?.filter(({ holdout }) => reveal || !holdout),
  );
  return {
    id: review.id,
    type: review.type,
    proposal_id: review.proposal_id,
    proposer: review.proposer,
    timestamp: review.time,
    harness_version: review.harness_version,
    verdict: standing.verdict,
    reason: standing.reason,
    problems: assessment.problems,
    notes: assessment.notes.filter((note) => canPreview || !note.includes("`frostgate preview`")),
    base: report.base,
    subjects: unique(review.subjects.map(({ subject }) => subject)),
    changes: facts.files,
    change_types: review.change_types,
    rationale: report.rationale,
    ...presentScores(assessment, reveal),
    human_gates: {
      triggered: standing.gates.map(({ id }) => id),
      pending: standing.gates.filter(({ state }) => state === "open").map(({ id }) => id),
      details: standing.gates.map((gate) => ({
        trigger: "",
        evidence: [],
        ...assessment.firings.find(({ id }) => id === gate.id),
        ...gate,
      })),
    },
    ...(assessment.usage_by_side && { usage_by_side: assessment.usage_by_side }),
    deadline: standing.deadline,
    timed_out: standing.cause === "timed-out",
    timeouts: missedDeadlines(review, now),
    ...(review.reverts !== undefined && { reverts: review.reverts }),
    resubmissions: review.resubmissions,
    ...(assessment.sandbox === false && { sandbox: false }),
    manual_review_required: standing.manualReviewRequired,
    stale: isStale(review, lock),
    replaced_by: review.replaced_by,
    decisions,
    audits: facts.audits,
    applied: review.applied,
    usage: report.usage,
    expansion: report.expansion && {
      ...report.expansion,
      ...(retired && { retired }),
      ...(relaxed && { relaxed }),
      steps: expansionSteps(review, standing),
    },
  };
}

export function presentScores(
  { suites, improvement_delta }: Scores,
  reveal: boolean,
): Pick<EvaluationResult, "benchmarks" | "regressions" | "improvement_delta"> {
  const benchmarks: [string, BenchmarkResult][] = [];
  const regressions: [string, RegressionResult][] = [];
  for (const whole of suites) {
    const { id, kind, metrics, ...suite } = whole.holdout && !reveal ? onlyTotals(whole) : whole;
    if (kind === "regression") {
      regressions.push([id, { ...suite, details: suite.cases.filter(({ pass }) => !pass) }]);
      continue;
    }
    const scores = Object.fromEntries(metrics.map(({ metric, candidate }) => [metric, candidate]));
    const minimum_met = suite.status === "UNKNOWN" ? null : suite.status === "PASS";
    benchmarks.push([id, { scores, minimum_met, metrics, ...suite }]);
  }
  return {
    benchmarks: Object.fromEntries(benchmarks),
    regressions: Object.fromEntries(regressions),
    improvement_delta,
  };
}

function onlyTotals(suite: SuiteResult): SuiteResult {
  const { comparison, stability } = suite;
  return {
    ...suite,
    cases: [],
    comparison: { regressed: [], fixed: [], missing: [], added: [], stable: comparison.stable },
    stability: { ...stability, unstable: [] },
  };
}

/** Conflicts are looked for at once, to spare the reviewer, and again when it is applied. */
function expansionSteps(review: Review, { verdict, cause }: Standing): ExpansionSummary["steps"] {
  const landed = review.applied === null ? "waiting" : "done";
  const reviewed =
    verdict === "ACCEPT" ? "done" : cause === "open" || cause === "rules" ? "waiting" : "failed";
  return [
    { step: "Submit the request", state: "done" },
    { step: "A person reviews the justification", state: reviewed },
    { step: "Check that nothing conflicts", state: cause === "rules" ? "failed" : "done" },
    { step: "Add it to the harness", state: landed },
    { step: "Raise the harness version", state: landed },
    { step: "Write the CHANGELOG entry", state: landed },
  ];
}

/** A result's suites by id, regression suites first. */
export function suitesOf(result: EvaluationResult): [string, RegressionResult | BenchmarkResult][] {
  return [...Object.entries(result.regressions), ...Object.entries(result.benchmarks)];
}

/**
 * What a proposer in a loop may learn of a holdout: its status and the headline's word. Every score,
 * interval or count would be one more figure to fit a prompt to.
 */
export function sealHoldouts(result: EvaluationResult): EvaluationResult {
  const hidden = suitesOf(result).flatMap(([id, { holdout }]) => (holdout ? id : []));
  if (hidden.length === 0) return result;
  // Every sentence about results names their suite.
  const seal = (text: string): string => {
    const words = new Set(text.split(/[.,:;]?(?:\s|$)/));
    const named = hidden.filter((id) => words.has(id));
    if (named.length === 0) return text;
    return `the results of the holdout ${named.join(", ")} count against it`;
  };
  const { word, overfit, suites = hidden } = result.improvement_delta;
  const { human_gates: gates } = result;
  const details = gates.details.map((gate) => {
    const sealed = gate.evidence.map((each) => ({ ...each, text: seal(each.text) }));
    return { ...gate, evidence: uniqueBy(sealed, canonicalJson) };
  });
  return {
    ...result,
    problems: unique(result.problems.map(seal)),
    notes: result.notes.filter((note) => seal(note) === note),
    benchmarks: mapHoldouts(result.benchmarks, { ...NO_COUNTS, scores: {}, metrics: [] }),
    regressions: mapHoldouts(result.regressions, NO_COUNTS),
    improvement_delta: suites.some((id) => hidden.includes(id))
      ? { ...NO_DELTA, ...(word && { word }), ...(overfit && { overfit }) }
      : result.improvement_delta,
    // The gates of a change that the rules reject decide nothing.
    human_gates:
      result.problems.length > 0
        ? { triggered: [], pending: [], details: [] }
        : { ...gates, details },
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
  const sealed = (suite: Suite): Suite => (suite.holdout ? { ...suite, ...blank } : suite);
  return Object.fromEntries(Object.entries(suites).map(([id, suite]) => [id, sealed(suite)]));
}
