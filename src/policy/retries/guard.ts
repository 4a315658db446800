// The retry guard. Where outputs vary, enough resubmissions would pass by chance alone, so each
// failed try makes the next one prove more.
import type { GateEvidence } from "../../domain/gate.js";
import { type Harness, isAdaptive, type Target } from "../../domain/harness.js";
import { type Results, resultsAt } from "../../domain/result.js";
import type { Case, Suite } from "../../domain/suite.js";
import type { SubjectResults } from "../../domain/trial.js";
import { uniqueBy } from "../../platform/collections.js";
import { canonicalJson } from "../../platform/digest.js";
import { figure, plural } from "../../platform/words.js";
import { ALPHA, pairedDifferences, signFlip } from "../scoring/confidence.js";
import {
  type BothSides,
  keyOf,
  metricStatus,
  outcomeOf,
  type Scored,
  scoreSuite,
} from "../scoring/score.js";
import {
  blankRecord,
  type FailedTry,
  isRecent,
  type TrackRecord,
  type UnfinishedRun,
} from "./record.js";

/** The attempts that a regression test must pass once an earlier try has failed it. */
export const CONFIRMING_ATTEMPTS = 10;

/** Past this, someone may be stopping each run just as it is about to record a miss. */
const INNOCENT_INTERRUPTIONS = 3;

/** The part of a situation that the guard reads. */
export interface Guard {
  harness: Harness;
  history: History;
  facts: { abandoned: Readonly<Record<string, number>> };
}

export function isGuarded(harness: Harness, target: Target): boolean {
  return harness.settings.retries === "guarded" && target.varies;
}

/** How many tries on a subject count against the next one. */
export function countFailedTries(guard: Guard, { target, subject }: SubjectResults): number {
  const { harness, history, facts } = guard;
  if (!isGuarded(harness, target)) return 0;
  const { tries: all, unfinished, interruptions } = history.recordOf(subject);
  const tries = all.filter(({ unimproved }) => unimproved === undefined);
  const stopped = facts.abandoned[subject] ?? 0;
  if (!isAdaptive(target)) return tries.filter(({ cleared }) => !cleared).length + stopped;
  const recent = tries.filter((each) => isRecent(each, history.now));
  // Runs that are still going count too, or twenty rewordings at once would each be a first try.
  const others = unfinished.filter((run) => run.try !== history.try && isRecent(run, history.now));
  const cutOff = Math.max(0, interruptions - INNOCENT_INTERRUPTIONS);
  return recent.length + Math.max(stopped, countRuns(others)) + cutOff;
}

/**
 * The tries that count against showing a gain on so many cases. Deterministic ones count too, since
 * enough of them would fit the cases by chance. A success, or more cases, earn them back.
 */
export function countUnimproved(guard: Guard, subject: string, cases: number): number {
  const { history, facts } = guard;
  const { tries, unfinished, lastGain } = history.recordOf(subject);
  const stands = (each: FailedTry | UnfinishedRun): boolean =>
    !each.cleared && isRecent(each, history.now);
  const failed = tries
    .filter((each) => stands(each) && each.number > (lastGain?.lastTry ?? 0))
    .filter(({ unimproved = cases }) => unimproved >= cases);
  const others = unfinished.filter((run) => run.try !== history.try && stands(run));
  return failed.length + Math.max(facts.abandoned[subject] ?? 0, countRuns(others));
}

/**
 * How many of a baseline's first attempts no longer count. It was once a winner, and may have won by
 * chance, so every second try that fails to beat it replaces its oldest attempt with a fresh one.
 * A try that ends during this run does not count, or a replay would compare other attempts.
 */
export function countRetired({ history }: Guard, of: SubjectResults): number {
  const { target, subject, baselineKey = "" } = of;
  const { tries, unfinished } = history.recordOf(subject);
  const began = unfinished.findLast((run) => run.try === history.try)?.time;
  const earlier = tries.filter(
    ({ against, time }) => against?.includes(baselineKey) && (began === undefined || time <= began),
  );
  return isAdaptive(target) ? Math.min(target.maxAttempts, Math.floor(earlier.length / 2)) : 0;
}

/** Says which of a subject's regression tests need their confirming attempts. */
export function confirmationsFor(
  { harness, history, facts }: Guard,
  { target, subject }: SubjectResults,
): (suite: Suite, testCase: Case) => boolean {
  if (!isGuarded(harness, target)) return () => false;
  const { tries, interruptions } = history.recordOf(subject);
  const counts = (each: FailedTry): boolean =>
    (!each.cleared && !isAdaptive(target)) || isRecent(each, history.now);
  const failed = new Set(tries.filter(counts).flatMap((each) => each.failed));
  // A run that was never finished may have been stopped because it had failed one.
  const wasStopped = (facts.abandoned[subject] ?? 0) > 0 || interruptions > INNOCENT_INTERRUPTIONS;
  const mayHide = isAdaptive(target) && wasStopped;
  return (suite, { id, mustPass }) =>
    suite.kind === "regression" && ((mustPass && mayHide) || failed.has(keyOf(suite, id)));
}

/** Whether an earlier baseline passed a test, so that today's failure of the base may be chance. */
export function basePassedLately(guard: Guard, { of, suite }: BothSides, test: Case): boolean {
  const { harness, history } = guard;
  if (!isGuarded(harness, of.target)) return false;
  return history.recordOf(of.subject).bases.some((base) => {
    if (base.target !== of.target.name || !isRecent(base, history.now)) return false;
    const results = resultsAt(history.resultsOf(base.results), suite, test);
    const passes = results.filter((each) => outcomeOf(suite, test, each)).length;
    return passes > 0 && passes >= results.length * (isAdaptive(of.target) ? 0.5 : 1);
  });
}

/** The runs on a subject that were logged and never finished, and that are not still going. */
export function abandonedRuns(
  { unfinished }: TrackRecord,
  own: { targets: readonly Target[]; journals: ReadonlySet<string | null>; now: number },
  isGoing: (run: UnfinishedRun) => boolean,
): number {
  const counts = (run: UnfinishedRun): boolean =>
    own.targets.every(isAdaptive) ? isRecent(run, own.now) : !run.cleared;
  return countRuns(
    unfinished.filter((run) => !own.journals.has(run.journal) && counts(run) && !isGoing(run)),
  );
}

/** One start is one run, however many targets match the subject. */
function countRuns(runs: readonly UnfinishedRun[]): number {
  return new Set(runs.map((run) => `${run.try} ${run.time}`)).size;
}

/** Why this try's success could be chance. Adaptive targets measure more in place of most of these. */
export function retryDoubts(guard: Guard & { scored: readonly Scored[] }): GateEvidence[] {
  const { harness, history, scored: all } = guard;
  if (harness.settings.retries === "free") return [];
  const doubts = all
    .filter(({ of }) => isGuarded(harness, of.target))
    .flatMap((scored) => {
      const { target, subject: path } = scored.of;
      const ofFixed = isAdaptive(target)
        ? []
        : [...stoppedRuns(guard, path), ...unprovenGains(guard, scored)];
      return [...ofFixed, ...unconfirmedTests(guard, scored)].map((text) => ({ text, path }));
    });
  const text = `it differs only in whitespace from ${history.sameText}, which was not accepted`;
  return [...(history.sameText === null ? [] : [{ text }]), ...uniqueBy(doubts, canonicalJson)];
}

function stoppedRuns({ history, facts }: Guard, subject: string): string[] {
  const [count = 0, { interruptions }] = [facts.abandoned[subject], history.recordOf(subject)];
  return [
    count > 0 &&
      `${plural(count, "earlier run")} on it stopped before a verdict, so this try could pass by chance`,
    interruptions > INNOCENT_INTERRUPTIONS &&
      `its runs were cut off ${interruptions} times, and each time the calls in flight were made again`,
  ].filter((text) => text !== false);
}

function unprovenGains(guard: Guard, scored: Scored): string[] {
  const { suite, candidate, of } = scored;
  const tries = guard.history.recordOf(of.subject).tries.filter(({ cleared }) => !cleared);
  const count = countFailedTries(guard, of);
  return [...suite.minimums.keys()].flatMap((metric) => {
    const level = (each: FailedTry): number => each.missed[keyOf(suite, metric)] ?? -1;
    const [best] = tries.filter((each) => level(each) >= 0).sort((a, b) => level(b) - level(a));
    if (best === undefined || metricStatus(scored, metric) === "FAIL") return [];
    const earlier = scoreSuite(suite, guard.history.resultsOf(best.results).get(suite.id));
    const [from = [], to = []] = [earlier, candidate].map(
      (each) => each.metrics.get(metric)?.perCase,
    );
    const { oneSided } = signFlip(pairedDifferences(from, to));
    const needed = ALPHA / Math.max(1, count);
    if (oneSided <= needed) return [];
    const [p, bar] = [oneSided, needed].map((value) => Number(value.toPrecision(2)));
    return `${metric} of ${suite.id} could be chance: after ${plural(count, "failed try", "failed tries")} it must beat ${figure(level(best))} at p ≤ ${bar}, and p is ${p}`;
  });
}

/** Happens when another try was rejected while this one ran, or when `max_calls` ran out. */
function unconfirmedTests(guard: Guard, { suite, candidate, of }: Scored): string[] {
  const needsMore = confirmationsFor(guard, of);
  const short = candidate.cases
    .filter((_test, at) => needsMore(suite, suite.cases[at] as Case))
    .filter(({ pass, attempts }) => pass && attempts.length < CONFIRMING_ATTEMPTS);
  const text = `${plural(short.length, "test")} of ${suite.id} failed in an earlier try, and did not get ${CONFIRMING_ATTEMPTS} attempts in this one`;
  return short.length === 0 ? [] : [text];
}

/** What earlier entries of the archive say about a new try. */
export interface History {
  now: number;
  /** The key of the new try. */
  try: string;
  acceptedTypes: ReadonlySet<string>;
  recordOf(subject: string): TrackRecord;
  /** Reads stored results by their digests. Few verdicts need any. */
  resultsOf(digests: readonly string[]): Results;
  /** An earlier review of the same text, whitespace aside, that was not accepted. */
  sameText: string | null;
}

export const NO_HISTORY: History = {
  now: 0,
  try: "",
  acceptedTypes: new Set(),
  recordOf: blankRecord,
  resultsOf: () => new Map(),
  sameText: null,
};
