// What the archive holds against each subject, and how each event changes that.
import type { StoredSide, SubjectRecord } from "../../domain/entry.js";
import type { SideName } from "../../domain/trial.js";
import { unique } from "../../platform/collections.js";
import { DAY_MS } from "../../platform/words.js";

const MEMORY_MS = 30 * DAY_MS;

/** Enough that a base which passes a test now and then is not forgotten by measuring it again. */
const BASES_KEPT = 20;
const ACCEPTS_KEPT = 10;

export interface FailedTry {
  /** Counts up for each subject. */
  number: number;
  time: string;
  /** The key of the content that was tried. */
  sample: string | null;
  /** The digests of its results. */
  results: string[];
  /** The value of each "suite/metric" that missed its minimum. */
  missed: Record<string, number>;
  /** Each "suite/case" that failed as a regression test. */
  failed: string[];
  /** Set when it was only not shown better, on so many cases. Nothing else is then held against it. */
  unimproved?: number;
  /** The keys of the baselines that it did not beat. */
  against?: string[];
  /** Whether a change that was accepted after it has cleared it. */
  cleared: boolean;
}

/** What stood against a subject when a change to it was accepted. */
interface Clearance extends Pick<TrackRecord, "vetoed" | "interruptions"> {
  review: string;
  lastTry: number;
  journals: string[];
}

/** A run that began and has reached no verdict. It is listed once for each target. */
export interface UnfinishedRun {
  try: string;
  journal: string;
  time: string;
  /** Whether a change that was accepted after it has cleared it. */
  cleared?: boolean;
}

export interface TrackRecord {
  tries: FailedTry[];
  unfinished: UnfinishedRun[];
  /** How often a run was cut off. Each time, the calls in flight were made again. */
  interruptions: number;
  /** The review that a person rejected. */
  vetoed: string | null;
  /** Accepted changes that will clear some of the above when they land. */
  accepted: Clearance[];
  /** The digests of the results of its latest baselines. */
  bases: { target: string; sample: string; time: string; results: string[] }[];
  /** The level that drift is measured from: the last that a person approved, else the first. */
  anchors: Record<string, number>;
  /** The same for noisy scores, by `anchorKey`: the highest level that a baseline has shown since. */
  sureAnchors: Record<string, number>;
  /** The baselines that the last approved change replaces. They raise no anchor while it waits. */
  replacedBases: string[];
  /** What losses and growth are summed from. `results` holds digests, by target and suite. */
  signed?: { size: number | null; results: Record<string, string[]> };
  /** By target, the latest recovery that it has finished. */
  recovered?: Record<string, string>;
  /** The last baseline that a change was shown to beat, and the last try that had failed by then. */
  lastGain?: { base: string; lastTry: number };
}

type Levels = SubjectRecord["scores"];

export function blankRecord(): TrackRecord {
  return {
    tries: [],
    unfinished: [],
    interruptions: 0,
    vetoed: null,
    accepted: [],
    bases: [],
    anchors: {},
    sureAnchors: {},
    replacedBases: [],
  };
}

/** A copy or a renaming answers for its original's failed tries, and for a person's rejection. */
export function inherit(record: TrackRecord, original: TrackRecord): TrackRecord {
  const added = original.tries
    .filter(({ sample }) => !record.tries.some((own) => own.sample === sample))
    .map((each, at) => ({ ...each, number: lastTryOf(record) + at + 1 }));
  const vetoed = record.vetoed ?? original.vetoed;
  return { ...record, tries: [...record.tries, ...added], vetoed };
}

export function hasFailed({ failed, missed }: SubjectRecord): boolean {
  return failed.length + missed.length > 0;
}

export function lastTryOf({ tries }: TrackRecord): number {
  return tries.at(-1)?.number ?? 0;
}

/** What is cleared is forgotten once it is old. */
export function isKept(each: FailedTry | UnfinishedRun, time: string): boolean {
  return !each.cleared || isRecent(each, Date.parse(time));
}

export function isRecent({ time }: { time: string }, now: number): boolean {
  return now - Date.parse(time) < MEMORY_MS;
}

/** Two targets may put the same suite to different models, so each has anchors of its own. */
export function anchorKey(target: string, metric: string): string {
  return `${target}/${metric}`;
}

/** A run starts. If its journal is known already, an earlier start was cut off. */
export function afterStart(record: TrackRecord, run: UnfinishedRun): TrackRecord {
  const resumes = record.unfinished.some((each) => each.journal === run.journal && !each.cleared);
  const others = record.unfinished.filter((each) => each.journal !== run.journal);
  const unfinished = [...others.filter((each) => isKept(each, run.time)), run];
  return { ...record, unfinished, interruptions: record.interruptions + Number(resumes) };
}

/** A run stopped before its candidate gave one answer, so it showed nobody anything. */
export function afterWithdrawal(record: TrackRecord, token: string, outage: boolean): TrackRecord {
  const unfinished = record.unfinished.filter(({ journal }) => journal !== token);
  return { ...record, unfinished, interruptions: record.interruptions + Number(!outage) };
}

export function afterEvaluation(
  record: TrackRecord,
  { target, baseline, journal, scores, sure, improved }: SubjectRecord,
  time: string,
): TrackRecord {
  const next = {
    ...record,
    unfinished: record.unfinished.filter((run) => run.journal !== journal),
    anchors: { ...levelsOn("baseline", scores), ...record.anchors },
    sureAnchors: { ...record.sureAnchors },
  };
  if (baseline === null) return next;
  const base = { target, sample: baseline.key, time, results: resultDigests(baseline) };
  next.bases = [...next.bases.filter(({ sample }) => sample !== base.sample), base].slice(
    -BASES_KEPT,
  );
  if (!record.replacedBases.includes(baseline.key))
    for (const [key, level] of Object.entries(levelsOn("baseline", sure, target)))
      next.sureAnchors[key] = Math.max(level, next.sureAnchors[key] ?? 0);
  // One gain that is proposed again and again must not pay for any number of other tries.
  if (improved && baseline.key !== record.lastGain?.base)
    next.lastGain = { base: baseline.key, lastTry: lastTryOf(record) };
  return next;
}

/** `subjects` are one subject under each of the targets that match it. */
export function afterFailedTry(
  record: TrackRecord,
  subjects: readonly SubjectRecord[],
  time: string,
): TrackRecord {
  const latest = failedTry(subjects, lastTryOf(record) + 1, time);
  // Results that were stored for the same content are no new sample, so they are no new try.
  const same = record.tries.find(({ sample }) => sample !== null && sample === latest.sample);
  latest.failed = unique([...(same?.failed ?? []), ...latest.failed]);
  latest.missed = { ...same?.missed, ...latest.missed };
  if (same !== undefined && same.unimproved === undefined) delete latest.unimproved;
  const kept = record.tries.filter((each) => each !== same && isKept(each, time));
  return { ...record, tries: [...kept, latest] };
}

export function afterAcceptance(
  record: TrackRecord,
  subjects: readonly SubjectRecord[],
  review: { id: string; byPerson: boolean; wasDoubted: boolean },
): TrackRecord {
  const next = { ...record };
  // Whoever approved at the evidence gate was shown each test that only earlier bases passed.
  if (review.wasDoubted) next.bases = [];
  if (review.byPerson) next.replacedBases = subjects.flatMap(({ baseline }) => baseline?.key ?? []);
  for (const { target, scores, sure } of subjects) {
    const reached = levelsOn("candidate", scores);
    if (review.byPerson) {
      next.anchors = { ...next.anchors, ...reached };
      next.sureAnchors = { ...next.sureAnchors, ...levelsOn("candidate", sure, target) };
    } else next.anchors = { ...reached, ...next.anchors };
  }
  const { interruptions, vetoed, tries, unfinished } = record;
  const lastTry = tries.findLast(({ cleared }) => !cleared)?.number ?? 0;
  const journals = unfinished.filter(({ cleared }) => !cleared).map(({ journal }) => journal);
  if (lastTry + journals.length + interruptions === 0 && vetoed === null) return next;
  const clearance: Clearance = { review: review.id, lastTry, journals, interruptions, vetoed };
  return { ...next, accepted: [...next.accepted, clearance].slice(-ACCEPTS_KEPT) };
}

/**
 * An approval moves the point from which losses and growth are summed. Its results are those of the
 * baseline under the next change to be accepted, since only these are sure to be well measured.
 */
export function afterSigning(
  record: TrackRecord,
  subjects: readonly SubjectRecord[],
  byPerson: boolean,
): TrackRecord {
  const size = subjects.find((each) => each.size !== undefined)?.size;
  if (byPerson) return { ...record, signed: { size: size?.candidate ?? null, results: {} } };
  const results = { ...record.signed?.results };
  for (const { target, baseline, scores } of subjects) {
    if (baseline === null || record.replacedBases.includes(baseline.key)) continue;
    for (const [suite = ""] of Object.keys(scores).map((key) => key.split("/")))
      results[anchorKey(target, suite)] ??= resultDigests(baseline);
  }
  return { ...record, signed: { size: record.signed?.size ?? size?.baseline ?? null, results } };
}

/** A recovery ends when the base meets every minimum, or when a change that does has landed. */
export function afterRecovery(
  record: TrackRecord,
  subjects: readonly SubjectRecord[],
  hasLanded: boolean,
): TrackRecord {
  const ended = subjects.flatMap(({ target, recovered }) =>
    recovered && (hasLanded || recovered.by === "baseline") ? [[target, recovered.since]] : [],
  );
  if (ended.length === 0) return record;
  return { ...record, recovered: { ...record.recovered, ...Object.fromEntries(ended) } };
}

/** Clears what stood against the subject when the change was accepted, and nothing since. */
export function afterLanding(record: TrackRecord, review: string): TrackRecord {
  const at = record.accepted.findIndex((each) => each.review === review);
  const clearance = record.accepted[at];
  if (clearance === undefined) return record;
  return {
    ...record,
    accepted: record.accepted.slice(at + 1),
    tries: record.tries.map((each) =>
      each.number <= clearance.lastTry ? { ...each, cleared: true } : each,
    ),
    unfinished: record.unfinished.map((run) =>
      clearance.journals.includes(run.journal) ? { ...run, cleared: true } : run,
    ),
    interruptions: Math.max(0, record.interruptions - clearance.interruptions),
    vetoed: record.vetoed === clearance.vetoed ? null : record.vetoed,
  };
}

export function failedTry(
  subjects: readonly SubjectRecord[],
  number: number,
  time: string,
): FailedTry {
  const tried = subjects.flatMap(({ candidate }) => candidate ?? []);
  const below = subjects.filter(({ missed }) => missed.length > 0);
  const missed = below.flatMap(({ missed: metrics, scores }) =>
    Object.entries(levelsOn("candidate", scores)).filter(([metric]) => metrics.includes(metric)),
  );
  const unimproved = subjects.flatMap((each) => each.unimproved ?? []);
  return {
    number,
    time,
    sample: tried.map(({ key }) => key).join(" ") || null,
    results: below.flatMap(({ candidate }) => resultDigests(candidate)),
    missed: Object.fromEntries(missed),
    failed: subjects.flatMap(({ failed }) => failed),
    ...(unimproved.length > 0 && {
      unimproved: Math.max(...unimproved),
      against: subjects.flatMap(({ baseline }) => baseline?.key ?? []),
    }),
    cleared: false,
  };
}

function resultDigests(side: StoredSide | null): string[] {
  return side?.batches.map(({ results }) => results) ?? [];
}

/** One side's known levels, by "suite/metric", or by `anchorKey` where a target is given. */
function levelsOn(side: SideName, all: Levels = {}, target?: string): Record<string, number> {
  const levels = Object.entries(all).flatMap(([metric, { [side]: level }]) =>
    level === null ? [] : [[target ? anchorKey(target, metric) : metric, level]],
  );
  return Object.fromEntries(levels);
}
