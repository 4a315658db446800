// Turns scores into the per-suite results. With several subjects, the worst counts.
import { isAdaptive } from "../domain/harness.js";
import { type Case, HIT_RATE, PASS_RATE, type Suite } from "../domain/suite.js";
import { unique } from "../platform/words.js";
import type {
  Assessment,
  BenchmarkResult,
  CaseResult,
  ImprovementDelta,
  MetricResult,
  RegressionResult,
} from "./evaluation.js";
import { ALPHA, type Comparison, compareOutcomes, signFlip } from "./scoring/compare.js";
import {
  type Count,
  chanceOfSoFew,
  difference,
  exactly,
  intervalOf,
} from "./scoring/confidence.js";
import { allPass, mean, type Outcome, rounded, stabilityOf, tally } from "./scoring/outcome.js";
import {
  estimateOf,
  type Metric,
  metricStatus,
  type Scored,
  type SuiteScore,
  statusOfAll,
} from "./scoring/score.js";

type Summary = Pick<Assessment, "benchmarks" | "regressions" | "improvement_delta">;
type Group = readonly [Scored, ...Scored[]];

export function summarise(all: readonly Scored[]): Summary {
  // A subject that is run on a part of a suite comes last, so that a group starts with the whole.
  const groups = new Map<string, Group>();
  for (const scored of all.toSorted((a, b) => b.suite.cases.length - a.suite.cases.length)) {
    const earlier = groups.get(scored.suite.id);
    groups.set(scored.suite.id, earlier === undefined ? [scored] : [...earlier, scored]);
  }
  const ofKind = <T>(kind: Suite["kind"], summary: (group: Group) => T): Record<string, T> =>
    Object.fromEntries(
      unique(all.filter(({ suite }) => suite.kind === kind).map(({ suite }) => suite.id)).map(
        (id) => [id, summary(groups.get(id) as Group)],
      ),
    );
  const benchmarks = all.filter(({ suite }) => suite.kind === "benchmark");
  return {
    benchmarks: ofKind("benchmark", summariseBenchmark),
    regressions: ofKind("regression", summariseRegression),
    improvement_delta: improvement(benchmarks.length > 0 ? benchmarks : all),
  };
}

function summariseBenchmark(group: Group): BenchmarkResult {
  const metrics = [...group[0].candidate.metrics.keys()].map((metric): MetricResult => {
    const worst = worstOn(group, metric);
    return {
      metric,
      subject: worst.of.subject,
      baseline: worst.baseline?.metrics.get(metric)?.value ?? null,
      candidate: worst.candidate.metrics.get(metric)?.value ?? null,
      minimum: worst.suite.minimums.get(metric) ?? null,
      status: metricStatus(worst, metric),
      ...noiseOf(worst, metric),
    };
  });
  const status = statusOfAll(group);
  const { candidate, suite } = worstOn(group, PASS_RATE);
  return {
    status,
    scores: Object.fromEntries(metrics.map(({ metric, candidate }) => [metric, candidate])),
    minimum_met: status === "UNKNOWN" ? null : status === "PASS",
    ...tally(candidate.cases.map(({ pass }) => pass)),
    pass_rate: candidate.metrics.get(PASS_RATE)?.value ?? null,
    comparison: comparisonOf(group),
    stability: stabilityOf(candidate.cases),
    holdout: suite.holdout,
    metrics,
    cases: group.flatMap(caseResults),
  };
}

function summariseRegression(group: Group): RegressionResult {
  const { suite } = group[0];
  const results = group.map(caseResults);
  const details = results.flatMap((cases, subject) =>
    cases.flatMap((result, at) => {
      const mustPass = group[subject]?.suite.cases[at]?.mustPass ?? true;
      const blocking = group[subject]?.tests[at] !== "PASS";
      return result.pass === true ? [] : [{ ...result, must_pass: mustPass, blocking }];
    }),
  );
  const outcomes = new Map<string, Outcome>();
  for (const { case: id, pass } of results.flat())
    outcomes.set(id, outcomes.has(id) ? allPass([outcomes.get(id) ?? null, pass]) : pass);
  return {
    status: statusOfAll(group),
    ...tally(outcomes.values()),
    details,
    comparison: comparisonOf(group),
    stability: stabilityOf(worstOn(group, PASS_RATE).candidate.cases),
    holdout: suite.holdout,
    cases: results.flat(),
  };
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

function comparisonOf(group: Group): Comparison {
  const each = group.map(compareSides);
  const all = (key: "regressed" | "fixed" | "missing" | "added"): string[] =>
    unique(each.flatMap((comparison) => comparison[key]));
  const regressed = new Set(all("regressed"));
  return {
    regressed: [...regressed],
    fixed: all("fixed").filter((id) => !regressed.has(id)),
    missing: all("missing"),
    added: all("added"),
    stable: each.every(({ stable }) => stable),
  };
}

function compareSides(scored: Scored): Comparison {
  const outcomes = (score: SuiteScore | null): Map<string, Outcome> =>
    new Map(score?.cases.map(({ id, pass }) => [id, pass]));
  const plain = compareOutcomes(outcomes(scored.baseline), outcomes(scored.candidate));
  if (!isAdaptive(scored.of.target)) return plain;
  const cases = caseResults(scored);
  const [regressed = [], fixed = []] = (["regressed", "fixed"] as const).map((wanted) =>
    cases.filter(({ change }) => change === wanted).map((each) => each.case),
  );
  return { ...plain, regressed, fixed, stable: regressed.length === 0 };
}

/** Only where repeated attempts at varying outputs have shown how noisy a metric is. */
function noiseOf(
  { of, baseline, candidate }: Scored,
  name: string,
): Pick<MetricResult, "intervals" | "attempts"> {
  const [before, now] = [baseline?.metrics.get(name), candidate.metrics.get(name) as Metric];
  if (!of.target.varies || now.trials === now.cases) return {};
  const [from = null, to] = [before && estimateOf(before, "value"), estimateOf(now, "value")];
  const gap = from && to && (of.baseline === of.candidate ? exactly(0) : difference(to, from));
  const attemptsOf = ({ trials, cases }: Metric): number => Number((trials / cases).toFixed(1));
  return {
    intervals: {
      baseline: from && intervalOf(from),
      candidate: to && intervalOf(to),
      difference: gap && intervalOf(gap, -1),
    },
    attempts: { baseline: before ? attemptsOf(before) : null, candidate: attemptsOf(now) },
  };
}

/** Over the cases known on both sides. A case that a newer suite repeats counts once. */
function improvement(all: readonly Scored[]): ImprovementDelta {
  const superseded = new Set(all.map(({ suite }) => suite.supersedes));
  const current = all.filter(({ suite }) => !superseded.has(suite.id));
  const before: number[] = [];
  const after: number[] = [];
  for (const { baseline, candidate } of current) {
    for (const [at, { overall }] of candidate.cases.entries()) {
      const old = baseline?.cases[at]?.overall ?? null;
      if (old === null || overall === null) continue;
      before.push(old);
      after.push(overall);
    }
  }
  if (after.length === 0) {
    const candidate = rounded(
      mean(current.flatMap((scored) => scored.candidate.cases.map(({ overall }) => overall))),
    );
    return {
      baseline: null,
      candidate,
      delta: null,
      significant: false,
      p_value: null,
      differing_cases: 0,
    };
  }
  const differences = after.map((score, at) => score - (before[at] ?? 0));
  const { twoSided, differing } = signFlip(differences);
  return {
    baseline: rounded(mean(before)),
    candidate: rounded(mean(after)),
    delta: rounded(mean(differences)),
    significant: twoSided <= ALPHA,
    p_value: twoSided,
    differing_cases: differing,
  };
}

// Each case's line in a result.

/** Fisher's test at this level is enough to name a noisy case as regressed or fixed. */
const SHOWN_TO_DIFFER = 0.01;

export function caseResults(scored: Scored): CaseResult[] {
  const { of, suite, baseline, candidate } = scored;
  const graded = [...candidate.metrics].filter(([metric]) => metric !== PASS_RATE);
  return candidate.cases.map(({ id, pass, attempts, reasons }, at) => {
    const result: CaseResult = { case: id, subject: of.subject, pass };
    const before = baseline?.cases[at];
    if (baseline !== null) result.baseline = before?.pass ?? null;
    if (attempts.length > 1) result.attempts = attempts;
    if (before !== undefined && before.attempts.length > 1)
      result.baseline_attempts = before.attempts;
    if (isAdaptive(of.target)) Object.assign(result, noisyChange(scored, at));
    const declared = graded.filter(([metric]) => declares(suite.cases[at] as Case, metric));
    if (declared.length > 0) {
      const scores = declared.map(([metric, { perCase }]) => [
        metric,
        {
          ...(baseline && { baseline: rounded(baseline.metrics.get(metric)?.perCase[at] ?? null) }),
          candidate: rounded(perCase[at] ?? null),
        },
      ]);
      result.scores = Object.fromEntries(scores);
    }
    if (reasons.length > 0) result.reasons = reasons;
    return result;
  });
}

/** One failed attempt among many says little, so a noisy case must be shown to have changed. */
function noisyChange(
  { baseline, candidate, tests }: Scored,
  at: number,
): Pick<CaseResult, "change" | "flaky"> {
  const [before, now] = [
    countOf(baseline?.cases[at]?.attempts),
    countOf(candidate.cases[at]?.attempts),
  ];
  const isMixed = ({ passes, attempts }: Count): boolean => passes > 0 && passes < attempts;
  const isFlaky = isMixed(before) || isMixed(now);
  if (before.attempts === 0 || now.attempts === 0) return isFlaky ? { flaky: true } : {};
  const isWorse = (a: Count, b: Count): boolean =>
    isFlaky ? chanceOfSoFew(a, b) <= SHOWN_TO_DIFFER : a.passes === 0 && b.passes > 0;
  if (isWorse(now, before) || (tests[at] === "FAIL" && before.passes === before.attempts))
    return { change: "regressed" };
  if (isWorse(before, now)) return { change: "fixed" };
  return isFlaky ? { flaky: true } : {};
}

export function countOf(outcomes: readonly Outcome[] = []): Count {
  return {
    passes: outcomes.filter(Boolean).length,
    attempts: outcomes.filter((outcome) => outcome !== null).length,
  };
}

function declares({ criteria }: Case, metric: string): boolean {
  return criteria.some(
    ({ kind, name }) => (kind === "quality" ? HIT_RATE : kind === "dimension" && name) === metric,
  );
}
