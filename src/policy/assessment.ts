// The result of applying the rules to a change. `decide` builds it, once. The archive's report
// (`packReport`) and the public result (`present`) are two mappings from it.

import type { Verdict } from "../domain/entry.js";
import type { GateEvidence, GateTerms } from "../domain/gate.js";
import { isAdaptive } from "../domain/harness.js";
import { type Case, PASS_RATE, type Suite } from "../domain/suite.js";
import { unique } from "../platform/collections.js";
import { headline, type ImprovementDelta } from "./improvement.js";
import { missedBy } from "./recovery.js";
import { type Comparison, regressed } from "./scoring/compare.js";
import {
  type Count,
  chanceOfSoFew,
  countPasses,
  difference,
  exactly,
  type Interval,
  intervalOf,
} from "./scoring/confidence.js";
import {
  allPass,
  type Outcome,
  rounded,
  type Stability,
  stabilityOf,
  type Tally,
  tally,
} from "./scoring/outcome.js";
import {
  estimateOf,
  type Metric,
  metricStatus,
  placesOf,
  type Scored,
  type Status,
  statusOfAll,
} from "./scoring/score.js";
import type { Remembered, ScoredSituation } from "./situation.js";

/** What the suites say of a change. */
export interface Scores {
  suites: SuiteResult[];
  improvement_delta: ImprovementDelta;
}

/** What the rules made of a change, before any person or deadline had a say. */
export interface Assessment extends Scores {
  verdict: Verdict;
  reason: string;
  /** Everything that stands against the change, whichever rule decided. */
  problems: string[];
  notes: string[];
  firings: Firing[];
  /** False when its programs ran outside the sandbox. */
  sandbox?: false | undefined;
  /** What one attempt at every case takes on each side. Present where a runner reports it. */
  usage_by_side?: { baseline: SideUsage | null; candidate: SideUsage } | undefined;
}

/** A fresh assessment, with what its entry keeps for reviews and later tries. */
export interface Ruling extends Assessment {
  gates: GateTerms[];
  /** Whether it is held because its scores could be chance, which makes it a failed try. */
  mayBeChance: boolean;
  /** In the order of the situation's subjects. */
  subjects: Remembered[];
}

/** With several subjects, the worst counts. */
export interface SuiteResult extends Tally {
  id: string;
  kind: Suite["kind"];
  status: Status;
  /** A holdout's cases and lists of ids are emptied for everyone but an approver. */
  holdout: boolean;
  comparison: Comparison;
  stability: Stability;
  /** A regression suite has none. */
  metrics: MetricResult[];
  cases: CaseResult[];
}

export interface CaseResult {
  case: string;
  subject: string;
  pass: Outcome;
  /** Absent when the subject is new. */
  baseline?: Outcome;
  /** Present when there was more than one. */
  attempts?: readonly Outcome[];
  /** The baseline's attempts, when there was more than one. */
  baseline_attempts?: readonly Outcome[];
  /** Where cases are measured until sure: how it was shown to differ from the baseline. */
  change?: "regressed" | "fixed";
  /** It both passed and failed on one side, and the sides were not shown to differ. */
  flaky?: boolean;
  /** Its score on each dimension, and on its qualities. `baseline` is absent for a new subject. */
  scores?: Record<string, { baseline?: number | null; candidate: number | null }>;
  /** Each miss, in words. */
  reasons?: readonly string[];
  /** A regression test that did not pass has these two. `blocking` ones decide the suite's status. */
  must_pass?: boolean;
  blocking?: boolean;
}

export interface MetricResult {
  metric: string;
  /** The subject that did worst on it. */
  subject: string;
  baseline: number | null;
  candidate: number | null;
  minimum: number | null;
  status: Status;
  /** It is under its minimum, and passes only because its subject is recovering. */
  recovering?: true;
  /** Present where outputs vary. `difference` is the candidate less the baseline. */
  intervals?: {
    baseline: Interval | null;
    candidate: Interval | null;
    difference: Interval | null;
  };
  /** The mean attempts per case. Present where outputs vary. */
  attempts?: { baseline: number | null; candidate: number };
}

export interface Firing {
  id: string;
  trigger: string;
  evidence: GateEvidence[];
}

export interface SideUsage {
  input_tokens: number;
  output_tokens: number;
  /** In dollars. Null unless the runner has a `price`, or reported one. */
  cost: number | null;
}

/** One suite, scored for each subject. */
type Group = readonly [Scored, ...Scored[]];

/** Fisher's test at this level is enough to name a noisy case as regressed or fixed. */
const SHOWN_TO_DIFFER = 0.01;

/** Turns the scores of each subject into one result for each suite. */
export function summarise(situation: ScoredSituation): Scores {
  const all = situation.scored;
  // A subject that is run on a part of a suite comes last, so that a group starts with the whole.
  const sorted = all.toSorted((a, b) => b.suite.cases.length - a.suite.cases.length);
  return {
    suites: unique(all.map(({ suite }) => suite.id)).map((id) =>
      suiteResult(sorted.filter(({ suite }) => suite.id === id) as [Scored, ...Scored[]]),
    ),
    improvement_delta: headline(situation),
  };
}

function suiteResult(group: Group): SuiteResult {
  const { id, kind, holdout } = group[0].suite;
  const bySubject = group.map(caseResults);
  const cases = bySubject.flat();
  const worst = worstOn(group, PASS_RATE).candidate;
  const pass_rate = worst.metrics.get(PASS_RATE)?.value ?? null;
  const isBenchmark = kind === "benchmark";
  const names = isBenchmark ? [...group[0].candidate.metrics.keys()] : [];
  return {
    id,
    kind,
    status: statusOfAll(group),
    holdout,
    ...tally(isBenchmark ? worst.cases.map(({ pass }) => pass) : passedByAll(cases)),
    ...((isBenchmark || isAdaptive(group[0].of.target)) && { pass_rate }),
    comparison: compareSides(group, bySubject),
    stability: stabilityOf(worst.cases),
    metrics: names.map((name) => metricResult(worstOn(group, name), name)),
    cases,
  };
}

/** For each test, whether every subject passed it. */
function passedByAll(cases: readonly CaseResult[]): Outcome[] {
  const outcomes = new Map<string, Outcome>();
  for (const { case: id, pass } of cases)
    outcomes.set(id, outcomes.has(id) ? allPass([outcomes.get(id) ?? null, pass]) : pass);
  return [...outcomes.values()];
}

/** A failure is worse than an unknown, which is worse than any pass. */
function worstOn(group: Group, metric: string): Scored {
  const rank = (scored: Scored): number =>
    ["FAIL", "UNKNOWN", "PASS"].indexOf(metricStatus(scored, metric)) * 2 +
    (scored.candidate.metrics.get(metric)?.value ?? 0);
  return group
    .filter((scored) => scored === group[0] || scored.of.scope === undefined)
    .reduce((worst, scored) => (rank(scored) < rank(worst) ? scored : worst));
}

/** Both sides run the same cases, so none is ever missing. */
function compareSides(group: Group, bySubject: readonly CaseResult[][]): Comparison {
  const ids = { regressed: new Set<string>(), fixed: new Set<string>(), added: new Set<string>() };
  for (const [at, { of }] of group.entries()) {
    for (const { case: id, baseline, pass, change } of bySubject[at] ?? []) {
      if (baseline === undefined) ids.added.add(id);
      else if (change !== undefined) ids[change].add(id);
      else if (isAdaptive(of.target)) continue;
      else if (regressed(baseline, pass)) ids.regressed.add(id);
      else if (baseline === false && pass) ids.fixed.add(id);
    }
  }
  return {
    regressed: [...ids.regressed],
    fixed: [...ids.fixed].filter((id) => !ids.regressed.has(id)),
    missing: [],
    added: [...ids.added],
    stable: ids.regressed.size === 0,
  };
}

function metricResult(scored: Scored, metric: string): MetricResult {
  const { of, suite, baseline, candidate } = scored;
  const [before, now] = [baseline?.metrics.get(metric), candidate.metrics.get(metric) as Metric];
  const result = {
    metric,
    subject: of.subject,
    baseline: before?.value ?? null,
    candidate: now.value,
    minimum: suite.minimums.get(metric) ?? null,
    status: metricStatus(scored, metric),
    ...(scored.excused?.includes(metric) &&
      missedBy(suite, candidate).includes(metric) && { recovering: true as const }),
  };
  // Only repeated attempts at varying outputs show how noisy a metric is.
  if (!of.target.varies || now.trials === now.cases) return result;
  const [from, to] = [estimateOf(before, "value"), estimateOf(now, "value")];
  const gap = from && to && (of.baseline === of.candidate ? exactly(0) : difference(to, from));
  const attemptsOf = ({ trials, cases }: Metric): number => Number((trials / cases).toFixed(1));
  return {
    ...result,
    intervals: {
      baseline: from && intervalOf(from),
      candidate: to && intervalOf(to),
      difference: gap && intervalOf(gap, -1),
    },
    attempts: { baseline: before ? attemptsOf(before) : null, candidate: attemptsOf(now) },
  };
}

function caseResults(scored: Scored): CaseResult[] {
  const { of, suite, baseline, candidate, tests } = scored;
  const graded = [...candidate.metrics].filter(([metric]) => metric !== PASS_RATE);
  return candidate.cases.map(({ id, pass, attempts, reasons }, at) => {
    const result: CaseResult = { case: id, subject: of.subject, pass };
    const [testCase, before] = [suite.cases[at] as Case, baseline?.cases[at]];
    if (baseline !== null) result.baseline = before?.pass ?? null;
    if (attempts.length > 1) result.attempts = attempts;
    if (before !== undefined && before.attempts.length > 1)
      result.baseline_attempts = before.attempts;
    if (isAdaptive(of.target)) Object.assign(result, noisyChange(scored, at));
    for (const [metric, { perCase }] of graded) {
      if (placesOf(testCase, metric).length === 0) continue;
      const was = baseline && {
        baseline: rounded(baseline.metrics.get(metric)?.perCase[at] ?? null),
      };
      result.scores = {
        ...result.scores,
        [metric]: { ...was, candidate: rounded(perCase[at] ?? null) },
      };
    }
    if (reasons.length > 0) result.reasons = reasons;
    if (suite.kind === "regression" && !pass) {
      result.must_pass = testCase.mustPass;
      result.blocking = tests[at] !== "PASS";
    }
    return result;
  });
}

/** One failed attempt among many says little, so a noisy case must be shown to have changed. */
function noisyChange(scored: Scored, at: number): Pick<CaseResult, "change" | "flaky"> {
  const { baseline, candidate, tests } = scored;
  const before = countPasses(baseline?.cases[at]?.attempts);
  const now = countPasses(candidate.cases[at]?.attempts);
  const isMixed = ({ passes, attempts }: Count): boolean => passes > 0 && passes < attempts;
  const isFlaky = isMixed(before) || isMixed(now);
  const isRepeated = before.attempts > 1 && now.attempts > 1;
  if (before.attempts === 0 || now.attempts === 0) return isFlaky ? { flaky: true } : {};
  const isWorse = (a: Count, b: Count): boolean =>
    isFlaky || !isRepeated
      ? chanceOfSoFew(a, b) <= SHOWN_TO_DIFFER
      : a.passes === 0 && b.passes > 0;
  if (isWorse(now, before) || (tests[at] === "FAIL" && before.passes === before.attempts))
    return { change: "regressed" };
  if (isWorse(before, now)) return { change: "fixed" };
  return isFlaky || before.passes > 0 !== now.passes > 0 ? { flaky: true } : {};
}
