// What an agent or an approver can look up. Reading also records any time-out that has come due.

import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { ownerOf } from "../../domain/entry.js";
import { HarnessError } from "../../errors.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { type ReviewSummary, summariseReview } from "../../ledger/summary.js";
import type { ProjectOptions } from "../../measure/options.js";
import type { FileDiff } from "../../platform/git/diff.js";
import { sign, verifySignature } from "../../platform/signing.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { present } from "../../policy/evaluation.js";
import { whoMaySign } from "../../policy/reviews/quorum.js";
import { isStale, type Review, standingOf } from "../../policy/reviews/review.js";
import { frozenSettings } from "../project/harness.js";
import { readArchive } from "../project/lineage.js";
import { findReview, reportOf, resultOf } from "../project/lookup.js";
import { webhookOf } from "../project/notify.js";
import { withProject } from "../project/open.js";
import { cwdOf, type Project } from "../project/project.js";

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

export function status(id: string, options: ProjectOptions = {}): Promise<EvaluationResult> {
  return withProject(options, (project) =>
    readReview(project, id, (view, review) => resultOf(view, project, review)),
  );
}

/** The result with its diff. */
export function show(id: string, options: ShowOptions = {}): Promise<ReviewDetail> {
  return withProject(options, (project) => {
    const reveal = options.key !== undefined && approverWith(project, options.key) !== undefined;
    return readReview(project, id, (view, review) => detailOf(view, project, review, reveal));
  });
}

/** The base is compared once the archive is free again, since that may plan a whole evaluation. */
async function readReview<Result extends EvaluationResult>(
  project: Project,
  id: string,
  describe: (view: Transaction, review: Review) => Result,
): Promise<Result> {
  const { review, result } = await readArchive(project, (view) => {
    const found = findReview(view.state, id);
    return { review: found, result: describe(view, found) };
  });
  if (result.verdict !== "ACCEPT") return result;
  const { standingOnBase } = await import("../project/outdated.js");
  return { ...result, ...(await standingOnBase(project, review)) };
}

export function detailOf(
  { state, now }: Pick<Transaction, "state" | "now">,
  { archive }: Project,
  review: Review,
  reveal: boolean,
): ReviewDetail {
  const report = reportOf(archive.evidence, review);
  const hidden = new Set(reveal ? [] : report.secret_paths);
  const diff = report.diff.map((file) =>
    hidden.has(file.path)
      ? { ...file, hunks: [], note: "part of a holdout suite, shown only to an approver" }
      : file,
  );
  return { ...present(review, report, { now, lock: state.lock?.digest, reveal }), diff };
}

/** The reviews that wait for a person, soonest deadline first. */
export function pending(options: PendingOptions = {}): Promise<PendingReview[]> {
  return withProject(options, async (project) => {
    const reminds = options.notify && (await hasWebhook(project));
    return readArchive(project, (transaction) => {
      const { state } = transaction;
      const waiting = state.openReviews.filter((review) => !isStale(review, state.lock?.digest));
      if (reminds) for (const review of waiting) remindIfDue(transaction, review);
      return waiting
        .map((review) => pendingOf(transaction, project, review))
        .sort((a, b) => Date.parse(a.deadline ?? "") - Date.parse(b.deadline ?? ""));
    });
  });
}

function pendingOf(
  { state, now }: Transaction,
  { archive }: Project,
  review: Review,
): PendingReview {
  const summary = summariseReview(review, now, state.lock?.digest);
  const { assessment, expansion } = reportOf(archive.evidence, review);
  const why = assessment.firings.map(({ id, evidence }) => {
    const { path, text = "" } = evidence[0] ?? {};
    return [
      id,
      { text: path === undefined ? text : `${path}: ${text}`, count: evidence.length },
    ] as const;
  });
  return {
    ...summary,
    time_left_ms: Math.max(0, Date.parse(summary.deadline ?? "") - now),
    why: Object.fromEntries(why),
    loosenings: expansion?.loosenings ?? [],
  };
}

async function hasWebhook({ base, dir }: Project): Promise<boolean> {
  return webhookOf((await frozenSettings(base.snapshot, dir))?.notify) !== undefined;
}

/** The entry is what gets posted. It also keeps every other clone from reminding again. */
function remindIfDue({ state, now, append }: Transaction, review: Review): void {
  const { gates, deadline } = standingOf(review, now);
  const first = gates.find((gate) => gate.state === "open" && gate.deadline === deadline);
  if (first === undefined || state.get("reminded", review.id) === first.deadline) return;
  if (Date.parse(first.deadline) - now <= first.timeout_ms / 2)
    append({ kind: "reminded", evaluation: review.id, deadline: first.deadline });
}

/** The approver who holds `options.key`, or nobody when no key is given. */
export async function identify(options: ShowOptions): Promise<string | undefined> {
  const { key } = options;
  if (key === undefined) return undefined;
  return withProject(options, async (project) => approverWith(project, key));
}

/** The approver who holds a key, proved by a signature that decides nothing. */
export function approverWith({ lock, options }: Project, keyFile: string): string {
  const challenge = `frostgate-identity-v1 ${randomUUID()}\n`;
  const key = verifySignature(challenge, sign(challenge, resolve(cwdOf(options), keyFile)));
  const approver = ownerOf(key, lock.lock.approvers);
  if (approver !== null) return approver;
  throw new HarnessError("SIGNATURE_REFUSED", {
    message: `${keyFile} is not the key of an approver.`,
    hint: whoMaySign(lock.lock.approvers),
  });
}
