// What an agent or an approver can look up. Reading also records any time-out that has come due.

import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { type DecisionKind, ownerOf } from "../../domain/entry.js";
import { HarnessError } from "../../errors.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { withRedactionNoted } from "../../ledger/archive/records.js";
import { type ReviewSummary, summariseReview } from "../../ledger/summary.js";
import { cwdOf, type ProjectOptions } from "../../measure/options.js";
import type { FileDiff } from "../../platform/git/diff.js";
import { sign, verifySignature } from "../../platform/signing.js";
import { type EvaluationResult, present } from "../../policy/evaluation.js";
import {
  closure,
  isStale,
  objection,
  type Review,
  standingOf,
  whoMaySign,
} from "../../policy/reviews/review.js";
import { readArchive } from "../project/lineage.js";
import { findReview, followCarried, reportOf } from "../project/lookup.js";
import { withProject } from "../project/open.js";
import type { Project } from "../project/project.js";
import { addGivenText, type CaseDetail, type CaseRow, listCases, readDetail } from "./cases.js";
import { statementOn } from "./decide.js";

export interface PendingReview extends ReviewSummary {
  time_left_ms: number;
  /** By gate id, the first piece of evidence and how many there are. */
  why: Record<string, { text: string; count: number }>;
  /** For a request to change the harness, whatever in it could let more through. */
  loosenings: string[];
}

export interface PendingOptions extends ProjectOptions {
  /** Reminds the harness's webhook, once, of each review that has used up half its time. */
  notify?: boolean | undefined;
}

export interface ShowOptions extends ProjectOptions {
  /** An approver's SSH key, which reveals holdout cases. */
  key?: string | undefined;
}

export interface ReviewDetail extends EvaluationResult {
  diff: FileDiff[];
}

export interface PageDataOptions extends ShowOptions {
  /** The approver whose key has been proved already, so that it need not sign again. */
  reader?: string | undefined;
  /** Picks the cases to read in full. Default: none. */
  choose?: ((cases: CaseRow[], result: ReviewDetail) => CaseRow[]) | undefined;
  /** Whether each row gets what its case gives the subject, which a search needs. */
  withGiven?: boolean | undefined;
}

export interface PageData {
  result: ReviewDetail;
  /** The archive's time. */
  now: number;
  /** The approver who reads it. Only then are holdout cases included. */
  reader: string | undefined;
  /** The run of `improve` whose final test this is. */
  night: string | undefined;
  cases: CaseRow[];
  /** The cases that `choose` picked. */
  details: CaseDetail[];
  /** The decisions that the review takes from anyone, each with why not from this reader. */
  choices: { decision: DecisionKind; obstacle: string | null }[];
}

export function status(id: string, options: ProjectOptions = {}): Promise<EvaluationResult> {
  return withProject(options, async (project) => {
    const { diff: _, ...result } = (await readReview(project, id, { follows: true })).result;
    return result;
  });
}

/** The result with its diff. */
export function show(id: string, options: ShowOptions = {}): Promise<ReviewDetail> {
  return withProject(options, async (project) => {
    const reader = approverOf(project, options.key);
    return (await readReview(project, id, { reader })).result;
  });
}

/** All that one reader needs of a review, read at one instant. */
export function readPageData(id: string, options: PageDataOptions = {}): Promise<PageData> {
  return withProject(options, async (project) => {
    const proved = options.reader ?? approverOf(project, options.key);
    // An amendment may have removed the reader since the key was proved.
    const reader = project.lock.lock.approvers.find(({ name }) => name === proved)?.name;
    const { review, ...read } = await readReview(project, id, { reader });
    const rows = listCases(read.result);
    const cases = options.withGiven ? await addGivenText(project, review, rows) : rows;
    const details: CaseDetail[] = [];
    for (const row of options.choose?.(cases, read.result) ?? [])
      details.push(await readDetail(project, review, row));
    return { ...read, reader, cases, details };
  });
}

async function readReview(
  project: Project,
  id: string,
  { reader, follows }: { reader?: string | undefined; follows?: boolean },
): Promise<Pick<PageData, "result" | "now" | "night" | "choices"> & { review: Review }> {
  const read = await readArchive(project, (transaction) => {
    const { state, now } = transaction;
    const review = follows ? followCarried(state, findReview(state, id)) : findReview(state, id);
    const report = reportOf(project.archive.evidence, review);
    const reveal = reader !== undefined;
    const hidden = new Set(reveal ? [] : report.secret_paths);
    const note = "part of a holdout suite, shown only to an approver";
    // The reader may know a secret that the evaluator did not, and that is hidden too.
    const diff = report.diff.map((file) =>
      hidden.has(file.path) ? { ...file, hunks: [], note } : withRedactionNoted(file),
    );
    const result = { ...present(review, report, { now, lock: state.lock?.digest, reveal }), diff };
    const night = state
      .get("nights")
      ?.find((each) => state.get("night", each)?.end?.evaluation === review.id);
    return { review, result, now, night, choices: listChoices(transaction, review, reader) };
  });
  // The base is compared once the archive is free again, since that may plan a whole evaluation.
  if (read.result.verdict === "ACCEPT") {
    const { standingOnBase } = await import("../project/landing.js");
    Object.assign(read.result, { outdated: false }, await standingOnBase(project, read.review));
  }
  return read;
}

/** Only a forecast, to spare a signature. The archive decides when one is submitted. */
function listChoices(
  transaction: Transaction,
  review: Review,
  reader?: string,
): PageData["choices"] {
  const { state, now } = transaction;
  return (["approve", "reopen", "reject"] as const)
    .filter((decision) => closure(standingOf(review, now), decision) === null)
    .filter((decision) => decision === "reject" || !isStale(review, state.lock?.digest))
    .map((decision) => ({
      decision,
      obstacle:
        reader === undefined
          ? "it needs the key of one of the harness's approvers"
          : objection(review, statementOn(transaction, review, decision, ""), reader, now),
    }));
}

/** The reviews that wait for a person, soonest deadline first. */
export function pending(options: PendingOptions = {}): Promise<PendingReview[]> {
  return withProject(options, (project) =>
    readArchive(project, (transaction) => {
      const { state } = transaction;
      const waiting = state.openReviews.filter((review) => !isStale(review, state.lock?.digest));
      if (options.notify && project.hasWebhook)
        for (const review of waiting) remindIfDue(transaction, review);
      return waiting
        .map((review) => describePending(transaction, project, review))
        .sort((a, b) => Date.parse(a.deadline ?? "") - Date.parse(b.deadline ?? ""));
    }),
  );
}

function describePending(
  { state, now }: Transaction,
  { archive }: Project,
  review: Review,
): PendingReview {
  const summary = summariseReview(review, now, state.lock?.digest);
  const { assessment, expansion } = reportOf(archive.evidence, review);
  const why = assessment.firings.map(({ id, evidence }) => {
    const { path, text = "" } = evidence[0] ?? {};
    const first = path === undefined ? text : `${path}: ${text}`;
    return [id, { text: first, count: evidence.length }] as const;
  });
  return {
    ...summary,
    time_left_ms: Math.max(0, Date.parse(summary.deadline ?? "") - now),
    why: Object.fromEntries(why),
    loosenings: expansion?.loosenings ?? [],
  };
}

/** The entry is what gets posted. It also keeps every other clone from reminding again. */
function remindIfDue({ state, now, append }: Transaction, review: Review): void {
  const { gates, deadline } = standingOf(review, now);
  const first = gates.find((gate) => gate.state === "open" && gate.deadline === deadline);
  if (first === undefined || state.get("reminded", review.id) === first.deadline) return;
  if (Date.parse(first.deadline) - now <= first.timeout_ms / 2)
    append({ kind: "reminded", evaluation: review.id, deadline: first.deadline });
}

/** The approver who holds a key, proved by a signature that decides nothing. */
export function approverOf(
  { lock, options }: Project,
  key: string | undefined,
): string | undefined {
  if (key === undefined) return undefined;
  const { approvers } = lock.lock;
  const challenge = `frostgate-identity-v1 ${randomUUID()}\n`;
  const signature = sign(challenge, resolve(cwdOf(options), key));
  const approver = ownerOf(verifySignature(challenge, signature), approvers);
  if (approver !== null) return approver;
  throw new HarnessError("SIGNATURE_REFUSED", {
    message: `${key} is not the key of an approver.`,
    hint: whoMaySign(approvers),
  });
}
