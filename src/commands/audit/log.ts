import { VERDICTS } from "../../domain/entry.js";
import { HarnessError } from "../../errors.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import type { Repair } from "../../ledger/archive/recover.js";
import { DAY_MS } from "../../ledger/fold.js";
import { type ReviewSummary, summariseReview } from "../../ledger/summary.js";
import type { ProjectOptions } from "../../measure/options.js";
import { compileGlobs } from "../../platform/globs.js";
import { quote, sameName, suggest } from "../../platform/words.js";
import { readArchive } from "../project/lineage.js";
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

/** Every evaluation and expansion that passes the filter, oldest first. */
export async function log(options: LogOptions = {}): Promise<ReviewSummary[]> {
  return withUncheckedProject(options, (project) => readLog(project, options));
}

async function readLog(project: Project, filter: LogFilter): Promise<ReviewSummary[]> {
  const passes = compileFilter(filter);
  const list = ({ state, now }: Transaction): ReviewSummary[] => {
    const all = state.reviewsStartingWith("").sort((a, b) => a.seq - b.seq);
    const reviews = all
      .map((review) => summariseReview(review, now, state.lock?.digest))
      .filter(passes);
    return reviews.slice(Math.max(0, reviews.length - (filter.limit ?? Infinity)));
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

function compileFilter(filter: LogFilter): (review: ReviewSummary) => boolean {
  const { verdict, subject, proposer, approver, approvedBy, gate } = filter;
  const wanted = verdict === undefined ? undefined : parseVerdict(verdict);
  const { matches } = compileGlobs([subject ?? "**"]);
  const isInPeriod = compilePeriod(filter);
  return (review) =>
    (wanted === undefined || review.verdict === wanted) &&
    (subject === undefined || [...review.subjects, ...review.paths].some(matches)) &&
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
    archive.repairs.filter(({ time }) => Date.now() - Date.parse(time) < RECENT_MS),
  );
}
