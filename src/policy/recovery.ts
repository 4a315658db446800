// After a signed `expand --recovering`, a subject whose base is under a minimum may land changes
// that are shown better. No minimum moves, and once the subject has met them all, that is over.
import type { SubjectRecord } from "../domain/entry.js";
import { isAdaptive, type Target } from "../domain/harness.js";
import type { Results } from "../domain/result.js";
import type { Suite } from "../domain/suite.js";
import type { SubjectResults } from "../domain/trial.js";
import { memoize } from "../platform/collections.js";
import { figureBeside } from "../platform/words.js";
import { CLEAR, difference } from "./scoring/confidence.js";
import { atLeast } from "./scoring/outcome.js";
import {
  type BothSides,
  estimateOf,
  metricsWith,
  type Reading,
  type SuiteScore,
  scoreSuite,
} from "./scoring/score.js";
import type { ScoredSituation, Situation } from "./situation.js";

export const RECOVER = 'expand --recovering -m "YOUR REASON"';

/** In standard errors. */
const SURE = 2;

/** Whether its base is under a minimum, in a recovery that it has not yet finished. */
export function isRecovering(situation: Situation, of: SubjectResults): boolean {
  const { harness, history, reverts } = situation;
  const { recovering } = harness.settings;
  const { baseline, candidate, target } = of;
  if (recovering === undefined || reverts !== undefined || of.scope !== undefined) return false;
  if (baseline === null || candidate === null || baseline === candidate) return false;
  if (history.recordOf(of.subject).recovered?.[target.name] === recovering) return false;
  return withMinimums(of).some((suite) => missedBy(suite, scoreOf(baseline, suite)).length > 0);
}

/**
 * The minimums that a recovering subject need not meet yet: those that its base misses too. The
 * base's score takes their place, or a gain on one metric could pay for any fall on another.
 */
export function excusedMinimums(situation: Situation, scores: BothSides): string[] {
  const { of, suite, baseline, candidate } = scores;
  if (baseline === null || !isRecovering(situation, of)) return [];
  const errors = isAdaptive(of.target) ? CLEAR : 0;
  return missedBy(suite, baseline).filter((name) => {
    const [before, now] = [baseline.metrics.get(name), candidate.metrics.get(name)];
    const holds = (reading: Reading): boolean => {
      const [from, to] = [estimateOf(before, reading), estimateOf(now, reading)];
      const gap = from && to && difference(to, from);
      return gap !== null && atLeast(gap.value, -errors * gap.error);
    };
    // Nothing excuses an unknown.
    const isKnown = now?.value === now?.floor || missedBy(suite, candidate).includes(name);
    return isKnown && holds("value") && holds("floor");
  });
}

export function missedBy({ minimums }: Suite, { metrics }: SuiteScore): string[] {
  return [...minimums].flatMap(([name, minimum]) =>
    atLeast(metrics.get(name)?.value ?? 1, minimum) ? [] : name,
  );
}

/** Ending a recovery is for good, so a noisy base may not do it by chance. */
export function meetsForSure(target: Target, suite: Suite, score: SuiteScore): boolean {
  return meets(suite, score, isAdaptive(target) ? SURE : 0);
}

function meets({ minimums }: Suite, { metrics }: SuiteScore, errors: number): boolean {
  return [...minimums].every(([name, minimum]) => {
    const metric = metrics.get(name);
    return metric !== undefined && atLeast(metric.floor - errors * metric.errors.floor, minimum);
  });
}

/** The side that ends the subject's recovery: the base at once, and the change when it lands. */
export function findRecovered(
  { harness }: Situation,
  of: SubjectResults,
): SubjectRecord["recovered"] {
  const { recovering: since } = harness.settings;
  if (since === undefined || of.scope !== undefined) return undefined;
  const { target, baseline, candidate } = of;
  const suites = withMinimums(of);
  if (baseline && suites.every((suite) => meetsForSure(target, suite, scoreOf(baseline, suite))))
    return { since, by: "baseline" };
  const isMet = candidate && suites.every((suite) => meets(suite, scoreOf(candidate, suite), 0));
  return isMet ? { since, by: "candidate" } : undefined;
}

/** Says where a subject stands with a minimum that its base misses, and the way forward. */
export function recoveryNotes(situation: ScoredSituation): string[] {
  if (situation.reverts !== undefined) return [];
  return situation.scored.flatMap((each) => {
    const { of, suite, baseline, candidate, excused = [] } = each;
    return (baseline === null ? [] : missedBy(suite, baseline)).flatMap((name) => {
      const minimum = suite.minimums.get(name) ?? null;
      const value = figureBeside(baseline?.metrics.get(name)?.value ?? null, minimum);
      const start = `On the base, ${of.subject} scores ${value} on ${name} of ${suite.id}, under the minimum of ${minimum}.`;
      if (metricsWith(each, "FAIL").includes(name))
        return isRecovering(situation, of)
          ? `${start} It is recovering, so a change may stay under that, but may not fall further.`
          : `${start} To let changes that are shown better land until it is met: \`frostgate ${RECOVER}\`.`;
      if (!excused.includes(name)) return [];
      return missedBy(suite, candidate).includes(name)
        ? `${start} It is recovering, so a change may stay under that if it is shown better.`
        : `${start} It is recovering, so even this change, which meets that, must be shown better. \`frostgate expand --set recovering=null\` ends the recovery.`;
    });
  });
}

function withMinimums({ target }: SubjectResults): Suite[] {
  return target.suites.filter(({ minimums }) => minimums.size > 0);
}

/** Most steps of a verdict ask, and a large suite takes a while to score. */
const scoreOf = memoize((results: Results, suite: Suite) =>
  scoreSuite(suite, results.get(suite.id)),
);
