import { type SubjectRecord, VERDICTS } from "../../domain/entry.js";
import { type Harness, scoredSuites } from "../../domain/harness.js";
import { badUsage, HarnessError } from "../../errors.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import type { Repair } from "../../ledger/archive/log.js";
import { DAY_MS } from "../../ledger/fold.js";
import { followMoves, type Renamer } from "../../ledger/moves.js";
import type { LedgerState } from "../../ledger/state.js";
import { type ReviewSummary, type Score, summariseReview } from "../../ledger/summary.js";
import type { ProjectOptions } from "../../measure/options.js";
import { attempt } from "../../platform/files.js";
import { compileGlobs, literal } from "../../platform/globs.js";
import { quote, sameName, suggest, unique } from "../../platform/words.js";
import type { MetricResult } from "../../policy/assessment.js";
import type { Usage } from "../../policy/evaluation.js";
import type { ImprovementDelta } from "../../policy/improvement.js";
import type { Review } from "../../policy/reviews/review.js";
import type { Interval } from "../../policy/scoring/confidence.js";
import { readArchive } from "../project/lineage.js";
import { loadArchived, reportOf } from "../project/lookup.js";
import { withUncheckedProject } from "../project/open.js";
import type { Project } from "../project/project.js";

export interface LogFilter {
  /** As it stands now. "pending" will do for PENDING_HUMAN_REVIEW. */
  verdict?: string | undefined;
  /** A path, a folder or a glob. */
  subject?: string | undefined;
  proposer?: string | undefined;
  /** Who signed any decision on it: an approval, a rejection or a reopening. */
  approver?: string | undefined;
  /** Who approved it. `since` and `until` are then about that approval, not the submission. */
  approvedBy?: string | undefined;
  gate?: string | undefined;
  /** ISO dates or times, in UTC unless they say otherwise. A date covers its whole day. */
  since?: string | undefined;
  until?: string | undefined;
  /** Only this many of the newest. */
  limit?: number | undefined;
}

export interface LogOptions extends ProjectOptions, LogFilter {}

export interface LogEntry extends ReviewSummary {
  /** `intervals` is present where outputs vary. */
  scores: (Score & Pick<MetricResult, "intervals">)[];
  /** These two are null if the review's evidence cannot be read, which `verify` reports. */
  improvement_delta: ImprovementDelta | null;
  usage: Usage | null;
}

/** Every evaluation and expansion that passes the filter, oldest first. */
export function log(options: LogOptions = {}): Promise<LogEntry[]> {
  return withUncheckedProject(options, async (project) => {
    const found = await readLog(project, options, ({ found }) => found);
    return found.map((each) => addEvidence(project, each));
  });
}

/** Like `log`, without what only each review's evidence holds, which is slow to read. */
export function listReviews(options: LogOptions = {}): Promise<ReviewSummary[]> {
  return withUncheckedProject(options, (project) =>
    readLog(project, options, ({ found }) => found.map(({ summary }) => summary)),
  );
}

export interface Logged {
  review: Review;
  summary: ReviewSummary;
}

export function addEvidence({ archive }: Project, { review, summary }: Logged): LogEntry {
  const report = attempt(() => reportOf(archive.evidence, review));
  const metrics = (report?.assessment.suites ?? []).flatMap(({ id, metrics }) =>
    metrics.map((each) => ({ ...each, metric: `${id}/${each.metric}` })),
  );
  const scores = summary.scores.map((score) => {
    // Of several subjects or targets, the report has the intervals of the one that did worst.
    const { intervals } =
      metrics.find((each) =>
        (["subject", "metric", "baseline", "candidate"] as const).every(
          (key) => each[key] === score[key],
        ),
      ) ?? {};
    return { ...score, ...(intervals && { intervals }) };
  });
  const improvement_delta = report?.assessment.improvement_delta ?? null;
  return { ...summary, scores, improvement_delta, usage: report?.usage ?? null };
}

export async function readLog<T>(
  project: Project,
  filter: LogFilter,
  read: (log: { found: Logged[]; state: LedgerState; rename: Renamer }) => T,
): Promise<T> {
  const passes = compileFilter(filter);
  const list = ({ state, now }: Transaction): T => {
    const all = state.reviewsStartingWith("").sort((a, b) => a.seq - b.seq);
    const rename = followMoves(state, all, now);
    const isAbout = compileSubject(filter.subject, all, rename);
    const found = all
      .filter(isAbout)
      .map((review) => ({ review, summary: summariseReview(review, now, state.lock?.digest) }))
      .filter(({ summary }) => passes(summary));
    return read({
      found: found.slice(Math.max(0, found.length - (filter.limit ?? Infinity))),
      state,
      rename,
    });
  };
  // An auditor needs the log most when the base's harness is no longer the archive's.
  return readArchive(project, list).catch((error: unknown) => {
    if (error instanceof HarnessError && error.code === "LINEAGE_BROKEN")
      return project.archive.read(list);
    throw error;
  });
}

/** The approvals of a review that `approvedBy`, `since` and `until` ask for. */
export function approvalsIn(
  { decisions }: ReviewSummary,
  filter: LogFilter,
): ReviewSummary["decisions"] {
  const { approvedBy } = filter;
  if (approvedBy === undefined) return [];
  const isInPeriod = compilePeriod(filter);
  return decisions.filter(
    ({ decision, approver, time, counted }) =>
      counted && decision === "approve" && sameName(approver, approvedBy) && isInPeriod(time),
  );
}

/**
 * A subject is found under its old names too. A path or a folder also finds the changes to other
 * files, but a glob would then match whatever a change happened to touch besides its subjects.
 */
function compileSubject(
  wanted: string | undefined,
  all: readonly Review[],
  rename: Renamer,
): (review: Review) => boolean {
  if (wanted === undefined) return () => true;
  const subjectsOf = (review: Review): string[] =>
    review.subjects.flatMap(({ subject }) => [subject, rename(subject, review)]);
  const exactly = compileGlobs([literal(wanted)]).matches;
  const isNamed = (review: Review): boolean =>
    [...subjectsOf(review), ...review.paths].some(exactly);
  // A name such as app/[id].md is no glob.
  if (all.some(isNamed)) return isNamed;
  const { matches } = compileGlobs(wanted.startsWith("!") ? ["**", wanted] : [wanted]);
  return (review) =>
    (review.subjects.length === 0 && review.type === "proposal"
      ? review.paths
      : subjectsOf(review)
    ).some(matches);
}

function compileFilter(filter: LogFilter): (review: ReviewSummary) => boolean {
  const { verdict, proposer, approver, approvedBy, gate } = filter;
  const wanted = verdict === undefined ? undefined : parseVerdict(verdict);
  const isInPeriod = compilePeriod(filter);
  return (review) =>
    (wanted === undefined || review.verdict === wanted) &&
    (proposer === undefined || sameName(review.proposer, proposer)) &&
    (approver === undefined || review.approvers.some((name) => sameName(name, approver))) &&
    (gate === undefined || review.gates.some(({ id }) => id === gate)) &&
    (approvedBy === undefined
      ? isInPeriod(review.timestamp)
      : approvalsIn(review, filter).length > 0);
}

function compilePeriod({ since, until }: LogFilter): (time: string) => boolean {
  const from = since === undefined ? -Infinity : parseInstant(since, "00:00:00.000");
  const to = until === undefined ? Infinity : parseInstant(until, "23:59:59.999");
  if (from > to)
    throw badUsage(`The period ends on ${until}, before it starts on ${since}.`, "Swap the dates.");
  return (time) => Date.parse(time) >= from && Date.parse(time) <= to;
}

function parseVerdict(text: string): string {
  const upper = text.trim().toUpperCase();
  const verdict = VERDICTS.find(
    (known) => known === upper || `${known}ED` === upper || known.startsWith(`${upper}_`),
  );
  if (verdict !== undefined) return verdict;
  throw new HarnessError("USAGE", {
    message: `${quote(text)} is not a verdict.`,
    hint: suggest(upper, VERDICTS),
  });
}

/** Only ISO 8601 is taken: 01/02/2026 means two different days. */
function parseInstant(text: string, timeOfDay: string): number {
  const [, day, time = timeOfDay, zone = "Z"] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/.exec(
      text.trim(),
    ) ?? [];
  const instant = Date.parse(`${day}T${time}${zone}`);
  if (!Number.isNaN(instant) && new Date(`${day}T00:00Z`).toISOString().startsWith(day ?? "?"))
    return instant;
  throw new HarnessError("USAGE", {
    message: `${quote(text)} is not a date.`,
    hint: "Write it as 2026-01-31 or 2026-01-31T09:00:00Z.",
  });
}

const RECENT_MS = 7 * DAY_MS;

/** What was put back into the log on this machine in the last week. `verify` lists them all. */
export function recentRepairs(options: ProjectOptions = {}): Promise<Repair[]> {
  return withUncheckedProject(options, async ({ archive }) =>
    archive.log.repairs.filter(({ time }) => Date.now() - Date.parse(time) < RECENT_MS),
  );
}

// One subject's scores over its life, under every name that it has had.

/** One metric under one target, over its holdouts or over its other suites. */
export interface Level {
  target: string;
  metric: string;
  holdout: boolean;
  baseline: number | null;
  candidate: number | null;
  /** The candidate's, where outputs vary and one suite gives the score. */
  interval: Interval | null;
}

export interface HistoryStep {
  /** Its `scores` are only this subject's. */
  review: LogEntry;
  levels: Level[];
  /** By target, the models that are new since that target last scored the subject. */
  newModels: Map<string, string[]>;
}

export interface SubjectHistory {
  /** Its name today. */
  path: string;
  earlierNames: string[];
  /** Oldest first. */
  steps: HistoryStep[];
}

/** The models that the harness names, and those that their services said had answered. */
type Models = [named: string[], reported: string[]];

export function subjectHistory(name: string, options: ProjectOptions): Promise<SubjectHistory> {
  return withUncheckedProject(options, async (project) => {
    const { path, found } = await readLog(project, {}, ({ found, state, rename }) => {
      const names = found.flatMap(({ review }) =>
        review.subjects.map(({ subject }) => ({ subject, today: rename(subject, review) })),
      );
      const path = names.some(({ today }) => today === name)
        ? name
        : (names.findLast(({ subject }) => subject === name)?.today ?? name);
      const own = found.map((each) => {
        const { review } = each;
        const records = review.subjects
          .filter(({ subject }) => rename(subject, review) === path)
          .map((record) => {
            const batches = record.candidate?.batches ?? [];
            const reported = batches.flatMap(({ outputs }) => state.get("models", outputs) ?? []);
            return { ...record, reported: unique(reported) };
          });
        return { ...each, records };
      });
      return { path, found: own.filter(({ records }) => records.length > 0) };
    });
    const harnesses = new Map<string, Harness>();
    const lastModels = new Map<string, Models>();
    const steps: HistoryStep[] = [];
    for (const { records, ...logged } of found) {
      const { lock } = logged.review;
      const harness = harnesses.get(lock) ?? (await loadArchived(project, logged.review)).harness;
      harnesses.set(lock, harness);
      const entry = addEvidence(project, logged);
      const scores = entry.scores.filter((score) =>
        records.some(({ subject }) => subject === score.subject),
      );
      const scored = records.filter(
        ({ candidate, scope }) => candidate !== null && scope === undefined,
      );
      const newModels = new Map<string, string[]>();
      for (const { target, reported } of scored) {
        const models: Models = [namedModels(harness, target), reported];
        const added = findNewModels(lastModels.get(target) ?? models, models);
        if (added.length > 0) newModels.set(target, added);
        lastModels.set(target, models);
      }
      const levels = scored.flatMap((record) => listLevels(harness, record, scores));
      steps.push({ review: { ...entry, scores }, levels, newModels });
    }
    const names = found.flatMap(({ records }) => records.map(({ subject }) => subject));
    return { path, earlierNames: unique(names).filter((each) => each !== path), steps };
  });
}

function namedModels({ targets, settings }: Harness, target: string): string[] {
  const runners = [targets.find(({ name }) => name === target)?.runner, settings.judge];
  return runners.flatMap((runner) =>
    runner === undefined ? [] : String(runner.model ?? runner.type),
  );
}

/** A model that only went unasked, or unnamed, has not been replaced. */
function findNewModels([wasNamed, wasReported]: Models, [named, reported]: Models): string[] {
  const added = named.filter((model) => !wasNamed.includes(model));
  if (added.length > 0 || wasReported.every((model) => reported.includes(model))) return added;
  return reported.filter((model) => !wasReported.includes(model));
}

/** Suites count by their cases, and a suite's new version goes on where the old one ended. */
function listLevels(harness: Harness, record: SubjectRecord, scores: LogEntry["scores"]): Level[] {
  const target = harness.targets.find(({ name }) => name === record.target);
  if (target === undefined) return [];
  const own = scores.filter(
    (each) => each.subject === record.subject && each.target === target.name,
  );
  return [true, false].flatMap((holdout) => {
    const parts = scoredSuites(target, holdout).flatMap(({ id, cases }) =>
      own
        .filter(({ metric }) => metric.startsWith(`${id}/`))
        .map((score) => ({
          ...score,
          metric: score.metric.slice(id.length + 1),
          cases: cases.length,
        })),
    );
    return unique(parts.map(({ metric }) => metric)).map((metric) => {
      const some = parts.filter((part) => part.metric === metric);
      const total = some.reduce((sum, { cases }) => sum + cases, 0);
      const weigh = (side: "baseline" | "candidate"): number | null =>
        some.some((part) => part[side] === null)
          ? null
          : some.reduce((sum, part) => sum + (part[side] ?? 0) * part.cases, 0) / total;
      const interval = (some.length === 1 && some[0]?.intervals?.candidate) || null;
      return {
        target: target.name,
        metric,
        holdout,
        baseline: weigh("baseline"),
        candidate: weigh("candidate"),
        interval,
      };
    });
  });
}
