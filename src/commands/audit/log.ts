// Lists the reviews in the archive: by a filter, or as the history of one subject.

import { type SubjectRecord, VERDICTS } from "../../domain/entry.js";
import { type Harness, scoredSuites, type Target } from "../../domain/harness.js";
import { badUsage, expecting, HarnessError } from "../../errors.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import type { Repair } from "../../ledger/archive/log.js";
import {
  followMoves,
  type MetricScores,
  type Renamer,
  type ReviewSummary,
  summariseReview,
} from "../../ledger/summary.js";
import type { ProjectOptions } from "../../measure/options.js";
import { sumBy, unique } from "../../platform/collections.js";
import { attempt } from "../../platform/files.js";
import { compileGlobs, literal } from "../../platform/globs.js";
import { DAY_MS, quote, sameName, suggest } from "../../platform/words.js";
import type { MetricResult } from "../../policy/assessment.js";
import type { Usage } from "../../policy/evaluation.js";
import type { ImprovementDelta } from "../../policy/improvement.js";
import type { Review } from "../../policy/reviews/review.js";
import type { Interval } from "../../policy/scoring/confidence.js";
import { readArchive } from "../project/lineage.js";
import { allReviews, loadArchived, reportOf } from "../project/lookup.js";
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
  scores: (MetricScores & Pick<MetricResult, "intervals">)[];
  /** These two are null if the review's evidence cannot be read, which `verify` reports. */
  improvement_delta: ImprovementDelta | null;
  usage: Usage | null;
}

/** Every evaluation and expansion that passes the filter, oldest first. */
export function log(options: LogOptions = {}): Promise<LogEntry[]> {
  return withUncheckedProject(options, async (project) => {
    const found = await readLog(project, (transaction) => select(transaction, options));
    return found.map((each) => addEvidence(project, each));
  });
}

/** Like `log`, without what only each review's evidence holds, which is slow to read. */
export function listReviews(options: LogOptions = {}): Promise<ReviewSummary[]> {
  return withUncheckedProject(options, (project) =>
    readLog(project, (transaction) => select(transaction, options).map(({ summary }) => summary)),
  );
}

/** An auditor needs the log most when the base's harness is no longer the archive's. */
async function readLog<T>(project: Project, read: (transaction: Transaction) => T): Promise<T> {
  const found = await readArchive(project, read).catch(expecting("LINEAGE_BROKEN"));
  return found instanceof HarnessError ? project.archive.read(read) : found;
}

interface Logged {
  review: Review;
  summary: ReviewSummary;
}

function select({ state, now }: Transaction, filter: LogFilter): Logged[] {
  const { verdict, subject, proposer, approver, approvedBy, gate, limit = Infinity } = filter;
  const wanted = verdict === undefined ? undefined : parseVerdict(verdict);
  const isInPeriod = compilePeriod(filter);
  const passes = (review: ReviewSummary): boolean =>
    (wanted === undefined || (review.verdict === wanted && review.replaced_by === null)) &&
    (proposer === undefined || sameName(review.proposer, proposer)) &&
    (approver === undefined || review.approvers.some((name) => sameName(name, approver))) &&
    (gate === undefined || review.gates.some(({ id }) => id === gate)) &&
    (approvedBy === undefined
      ? isInPeriod(review.timestamp)
      : approvalsIn(review, filter).length > 0);
  const all = allReviews(state);
  const found = (subject === undefined ? all : about(subject, all, followMoves(state, all, now)))
    .map((review) => ({ review, summary: summariseReview(review, now, state.lock?.digest) }))
    .filter(({ summary }) => passes(summary));
  return found.slice(Math.max(0, found.length - limit));
}

/** The approvals of a review that `approvedBy`, `since` and `until` ask for. */
export function approvalsIn(review: ReviewSummary, filter: LogFilter): ReviewSummary["decisions"] {
  const { approvedBy } = filter;
  if (approvedBy === undefined) return [];
  const isInPeriod = compilePeriod(filter);
  return review.decisions.filter(
    ({ decision, approver, time, counted }) =>
      counted && decision === "approve" && sameName(approver, approvedBy) && isInPeriod(time),
  );
}

/**
 * A subject is found under its old names too. A path or a folder also finds the changes to other
 * files, but a glob would then match whatever a change happened to touch besides its subjects.
 */
function about(wanted: string, all: readonly Review[], rename: Renamer): Review[] {
  const subjectsOf = (review: Review): string[] =>
    review.subjects.flatMap(({ subject }) => [subject, rename(subject, review)]);
  const exactly = compileGlobs([literal(wanted)]).matches;
  const named = all.filter((review) => [...subjectsOf(review), ...review.paths].some(exactly));
  // A name such as app/[id].md is no glob.
  if (named.length > 0) return named;
  const { matches } = compileGlobs(wanted.startsWith("!") ? ["**", wanted] : [wanted]);
  return all.filter((review) => {
    const isUnscored = review.subjects.length === 0 && review.type === "proposal";
    return (isUnscored ? review.paths : subjectsOf(review)).some(matches);
  });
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
  throw badUsage(`${quote(text)} is not a verdict.`, suggest(upper, VERDICTS));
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
  throw badUsage(`${quote(text)} is not a date.`, "Write 2026-01-31 or 2026-01-31T09:00:00Z.");
}

function addEvidence({ archive }: Project, { review, summary }: Logged): LogEntry {
  const report = attempt(() => reportOf(archive.evidence, review));
  const { suites = [], improvement_delta = null } = report?.assessment ?? {};
  const metrics = suites.flatMap(({ id, metrics }) =>
    metrics.map((each) => ({ ...each, metric: `${id}/${each.metric}` })),
  );
  // Of several subjects or targets, the report has the intervals of the one that did worst.
  const keys = ["subject", "metric", "baseline", "candidate"] as const;
  const scores = summary.scores.map((score) => {
    const { intervals } =
      metrics.find((each) => keys.every((key) => each[key] === score[key])) ?? {};
    return { ...score, ...(intervals && { intervals }) };
  });
  return { ...summary, scores, improvement_delta, usage: report?.usage ?? null };
}

/** What was put back into the log on this machine in the last week. `verify` lists them all. */
export function recentRepairs(options: ProjectOptions = {}): Promise<Repair[]> {
  return withUncheckedProject(options, async ({ archive }) =>
    archive.log.repairs.filter(({ time }) => Date.now() - Date.parse(time) < 7 * DAY_MS),
  );
}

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

/** One subject's scores over its life, under every name that it has had. */
export function subjectHistory(name: string, options: ProjectOptions): Promise<SubjectHistory> {
  return withUncheckedProject(options, async (project) => {
    const { path, found } = await readLog(project, (transaction) => findRecords(transaction, name));
    const harnesses = new Map<string, Harness>();
    const lastModels = new Map<string, Models>();
    const steps: HistoryStep[] = [];
    for (const { records, ...logged } of found) {
      const { lock } = logged.review;
      const harness = harnesses.get(lock) ?? (await loadArchived(project, logged.review)).harness;
      harnesses.set(lock, harness);
      const review = addEvidence(project, logged);
      const names = records.map(({ subject }) => subject);
      review.scores = review.scores.filter(({ subject }) => names.includes(subject));
      const step: HistoryStep = { review, levels: [], newModels: new Map() };
      for (const { subject, candidate, scope, reported, ...record } of records) {
        const target = harness.targets.find(({ name }) => name === record.target);
        if (target === undefined || candidate === null || scope !== undefined) continue;
        const runners = [target.runner, harness.settings.judge ?? []].flat();
        const models: Models = [runners.map(({ model, type }) => String(model ?? type)), reported];
        const added = findNewModels(lastModels.get(target.name) ?? models, models);
        if (added.length > 0) step.newModels.set(target.name, added);
        lastModels.set(target.name, models);
        const own = review.scores.filter(
          (each) => each.subject === subject && each.target === target.name,
        );
        step.levels.push(...levelsIn(target, own, true), ...levelsIn(target, own, false));
      }
      steps.push(step);
    }
    const names = found.flatMap(({ records }) => records.map(({ subject }) => subject));
    return { path, earlierNames: unique(names).filter((each) => each !== path), steps };
  });
}

/** A subject's name today, and its records in each review, with the models that answered. */
function findRecords(
  { state, now }: Transaction,
  name: string,
): { path: string; found: (Logged & { records: (SubjectRecord & { reported: string[] })[] })[] } {
  const all = allReviews(state);
  const rename = followMoves(state, all, now);
  const names = all.flatMap((review) =>
    review.subjects.map(({ subject }) => ({ subject, today: rename(subject, review) })),
  );
  const isCurrent = names.some(({ today }) => today === name);
  const path = isCurrent
    ? name
    : (names.findLast(({ subject }) => subject === name)?.today ?? name);
  const modelsOf = ({ candidate }: SubjectRecord): string[] =>
    unique(candidate?.batches.flatMap(({ outputs }) => state.get("models", outputs) ?? []) ?? []);
  const found = all.flatMap((review) => {
    const records = review.subjects
      .filter(({ subject }) => rename(subject, review) === path)
      .map((record) => ({ ...record, reported: modelsOf(record) }));
    if (records.length === 0) return [];
    return { review, summary: summariseReview(review, now, state.lock?.digest), records };
  });
  return { path, found };
}

/** A model that only went unasked, or unnamed, has not been replaced. */
function findNewModels([wasNamed, wasReported]: Models, [named, reported]: Models): string[] {
  const added = named.filter((model) => !wasNamed.includes(model));
  if (added.length > 0 || wasReported.every((model) => reported.includes(model))) return added;
  return reported.filter((model) => !wasReported.includes(model));
}

/** Suites count by their cases, and a suite's new version goes on where the old one ended. */
function levelsIn(target: Target, scores: LogEntry["scores"], holdout: boolean): Level[] {
  const parts = scoredSuites(target, holdout).flatMap(({ id, cases }) =>
    scores
      .filter(({ metric }) => metric.startsWith(`${id}/`))
      .map((each) => ({ ...each, metric: each.metric.slice(id.length + 1), cases: cases.length })),
  );
  return unique(parts.map(({ metric }) => metric)).map((metric) => {
    const some = parts.filter((part) => part.metric === metric);
    const total = sumBy(some, ({ cases }) => cases);
    const weigh = (side: "baseline" | "candidate"): number | null =>
      some.some((part) => part[side] === null)
        ? null
        : sumBy(some, (part) => (part[side] ?? 0) * part.cases) / total;
    const [baseline, candidate] = [weigh("baseline"), weigh("candidate")];
    const interval = (some.length === 1 && some[0]?.intervals?.candidate) || null;
    return { target: target.name, metric, holdout, baseline, candidate, interval };
  });
}
