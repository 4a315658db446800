// Records approvers' decisions: those that they sign, and those that they make by comment.

import { resolve } from "node:path";
import {
  type DecisionKind,
  idOf,
  ownerOf,
  parseStatement,
  type Statement,
} from "../../domain/entry.js";
import { badUsage, HarnessError } from "../../errors.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { checkDecision, checkVouched } from "../../ledger/fold-review.js";
import type { LedgerState, Refusal } from "../../ledger/state.js";
import { cwdOf, type ProjectOptions } from "../../measure/options.js";
import { unique } from "../../platform/collections.js";
import { canonicalJson } from "../../platform/digest.js";
import { type Pull, type PullComment, readPull, readPushTime } from "../../platform/github.js";
import { redact } from "../../platform/redact.js";
import { sign, verifySignature } from "../../platform/signing.js";
import { quote, shorten, suggest } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import {
  closure,
  ownerOfLogin,
  type Review,
  standingOf,
  whoMaySign,
} from "../../policy/reviews/review.js";
import { catchUp, readArchive } from "../project/lineage.js";
import { findReviewToDecide, reportOf, resultOf } from "../project/lookup.js";
import { withProject } from "../project/open.js";
import type { Project } from "../project/project.js";

export interface StatementOptions extends ProjectOptions {
  /** Why. One of `reason` and `message` is required. */
  reason?: string | undefined;
  /** The same as `reason`, by the name of the command line's flag. */
  message?: string | undefined;
  /** Default: every open gate. */
  gates?: readonly string[] | undefined;
}

export interface DecisionOptions extends StatementOptions {
  /** A private SSH key, or the public half of one that the SSH agent holds. */
  key: string;
}

export interface SignedDecision {
  statement: string;
  /** From `ssh-keygen -Y sign -n frostgate`. */
  signature: string;
}

export function approve(id: string, options: DecisionOptions): Promise<EvaluationResult> {
  return decideReview("approve", id, options);
}

export function reject(id: string, options: DecisionOptions): Promise<EvaluationResult> {
  return decideReview("reject", id, options);
}

/** Gives a timed-out review new deadlines, on the same evidence. Earlier approvals lapse. */
export function reopen(id: string, options: DecisionOptions): Promise<EvaluationResult> {
  return decideReview("reopen", id, options);
}

export function decideReview(
  decision: DecisionKind,
  id: string,
  options: DecisionOptions,
): Promise<EvaluationResult> {
  return withProject(options, async (project) => {
    const statement = await prepare(project, decision, id, options);
    const signature = sign(statement, resolve(cwdOf(options), options.key));
    return submit(project, { statement, signature });
  });
}

/** The exact text that an approver signs. With `submitDecision`, a server needs no approver's key. */
export function prepareDecision(
  decision: DecisionKind,
  id: string,
  options: StatementOptions,
): Promise<string> {
  return withProject(options, (project) => prepare(project, decision, id, options));
}

/** Records a signed decision, and returns the result as it then stands. */
export function submitDecision(
  signed: SignedDecision,
  options: ProjectOptions = {},
): Promise<EvaluationResult> {
  return withProject(options, (project) => submit(project, signed));
}

async function prepare(
  project: Project,
  decision: DecisionKind,
  id: string,
  { reason, message, gates = [] }: StatementOptions,
): Promise<string> {
  const why = requireReason("A decision", reason ?? message);
  // The refusal comes after the read, so that a time-out that it reveals stays recorded.
  const { review, standing, statement } = await readArchive(project, (transaction) => {
    const review = findReviewToDecide(transaction.state, id);
    // Nobody is asked to sign an entry that contradicts its evidence.
    reportOf(project.archive.evidence, review);
    const standing = standingOf(review, transaction.now);
    return { review, standing, statement: statementOn(transaction, review, decision, why) };
  });
  const closed = closure(standing, decision);
  if (closed !== null)
    throw new HarnessError("REVIEW_CLOSED", {
      message: `Cannot ${decision} ${review.id}: ${closed}.`,
      hint:
        standing.cause === "timed-out"
          ? `An approver can run \`frostgate reopen ${review.id} --key YOUR_SSH_KEY -m "YOUR REASON"\`.`
          : `\`frostgate status ${review.replaced_by ?? review.id}\` gives the way forward.`,
    });
  const fired = review.gates.map((gate) => gate.id);
  const stranger = gates.find((gate) => !fired.includes(gate));
  if (stranger !== undefined)
    throw badUsage(`${quote(stranger)} is not a gate of ${review.id}.`, suggest(stranger, fired));
  return canonicalJson(gates.length > 0 ? { ...statement, gates: unique(gates) } : statement);
}

/** A decision on every gate that still lacks approvals. */
export function statementOn(
  { state, now }: Transaction,
  review: Review,
  decision: DecisionKind,
  reason: string,
): Statement {
  const { round, gates } = standingOf(review, now);
  return {
    type: "frostgate-decision-v1",
    archive: state.get("archive") ?? "",
    evaluation: review.digest,
    round,
    decision,
    gates: gates.filter((gate) => gate.state !== "approved").map((gate) => gate.id),
    reason,
    lock: review.next_lock,
  };
}

function submit(project: Project, signed: SignedDecision): Promise<EvaluationResult> {
  return project.archive.write(async (transaction) => {
    const { state, now, append } = transaction;
    await catchUp(transaction, project);
    const checked = checkDecision(state, signed, now, verifySignature);
    if ("code" in checked) {
      throw new HarnessError("SIGNATURE_REFUSED", {
        message: `The decision was refused: ${checked.message}.`,
        hint: afterRefusal(state, signed, checked),
      });
    }
    const { statement, signature } = signed;
    append({ kind: "decision", approver: checked.approver, statement, signature });
    return resultOf(transaction, project, state.get("review", checked.review.id) as Review);
  });
}

function afterRefusal(state: LedgerState, signed: SignedDecision, { code }: Refusal): string {
  const approvers = state.lock?.lock.approvers ?? [];
  const review = state.get("review", idOf(parseStatement(signed.statement)?.evaluation ?? ""));
  if (review === undefined) return "Sign the text that `prepareDecision` gives, as it is.";
  if (code === "stale") return submitAgain(review);
  if (ownerOf(verifySignature(signed.statement, signed.signature), approvers) === null)
    return whoMaySign(approvers);
  return `\`frostgate status ${review.id}\` shows what it still needs.`;
}

export function submitAgain({ id, type }: Review): string {
  const command = type === "expansion" ? "expand" : `evaluate --again ${id}`;
  return `Submit the change again with \`frostgate ${command}\`.`;
}

/** `what` starts a sentence. The placeholder of a suggested command is no reason. */
export function requireReason(what: string, given: string = ""): string {
  const reason = given.trim();
  if (reason === "") throw badUsage(`${what} carries a reason.`, 'Give one with -m "YOUR REASON".');
  if (/^\W*your[ _]reason\W*$/i.test(reason))
    throw badUsage('"YOUR REASON" is only a placeholder.', "Say why in your own words.");
  return reason;
}

export interface CommentsOptions extends ProjectOptions {
  /** The number of the pull request that holds the change. */
  pull: number;
}

export interface Comments {
  id: string;
  /** Whether the review still takes an approval. */
  open: boolean;
  /** The GitHub logins that the harness names. */
  logins: string[];
  /** What they answered, oldest first. `refused` says why an answer counts for nothing. */
  answers: { login: string; time: string; url: string; refused: string | null }[];
}

const ANSWER = /^\/frostgate\s+(approve|reject)\b\s*(\w*)[\s.,:]*(.*)$/is;

interface Answer extends PullComment {
  login: string;
  approver: string;
  decision: "approve" | "reject";
  named: string;
  reason: string;
}

/** `id` is the review of the pull request's head. Only the recorder can run this. */
export function comments(id: string, options: CommentsOptions): Promise<Comments> {
  return withProject(options, async (project) => {
    const { approvers } = project.lock.lock;
    const logins = approvers.flatMap(({ github }) => github ?? []);
    if (logins.length === 0)
      throw badUsage(
        "The harness names no approver's GitHub login, so no comment counts.",
        'Name one with `frostgate expand --set approvers.NAME.github=LOGIN -m "YOUR REASON"`.',
      );
    const pull = await readPull(options.pull, options.signal);
    const answers = pull.comments.flatMap((comment): Answer[] => {
      const [, verb, named = "", reason = ""] = ANSWER.exec(comment.body.trim()) ?? [];
      // An app can have the same name as a person.
      const login = comment.author?.__typename === "User" ? comment.author.login : "";
      const approver = ownerOfLogin(login, approvers);
      if (verb === undefined || approver === null) return [];
      const decision = verb.toLowerCase() === "approve" ? "approve" : "reject";
      return [{ ...comment, login, approver, decision, named: named.toLowerCase(), reason }];
    });
    // Read after the comments, so that a push in between voids them.
    const pushed = answers.length === 0 ? null : await readPushTime(pull, options.signal);

    return project.archive.write(async (transaction) => {
      await catchUp(transaction, project);
      const current = (): Review => findReviewToDecide(transaction.state, id);
      reportOf(project.archive.evidence, current());
      // Rejections go first, or an approval that is read with one would close the review before it.
      const refusals = new Map<Answer, string | null>();
      for (const decision of ["reject", "approve"])
        for (const answer of answers.filter((each) => each.decision === decision))
          refusals.set(answer, record(transaction, current(), answer, pull, pushed));
      return {
        id: current().id,
        open: closure(standingOf(current(), transaction.now), "approve") === null,
        logins,
        answers: answers.map((answer) => {
          const { login, createdAt: time, url } = answer;
          return { login, time, url, refused: refusals.get(answer) ?? null };
        }),
      };
    });
  });
}

/** Returns why the answer counts for nothing, or null once it is in the archive. */
function record(
  transaction: Transaction,
  review: Review,
  answer: Answer,
  pull: Pull,
  pushed: string | null,
): string | null {
  const { login, approver, decision, url, createdAt: time } = answer;
  if (review.decisions.some(({ vouched }) => vouched?.url === url)) return null;
  // Anyone who may write to the repository can edit another's comment.
  if (answer.lastEditedAt !== null) return "it was edited";
  // Whoever is forwarded a notification can reply to it in the name of its first reader.
  if (answer.createdViaEmail) return "it was sent by email";
  if (/\/frostgate\s/i.test(answer.reason)) return "it holds more than one answer";
  // A proposal's own id outlives a push, and the start of an id could fit another change.
  if (answer.named !== review.id) return `it does not name ${review.id}, the change as it now is`;
  if (pushed === null) return "GitHub does not say when the branch was last pushed";
  const { state, now, append } = transaction;
  const closed = closure(standingOf(review, now), decision);
  if (closed !== null) return closed;
  const reason = shorten(redact(answer.reason), 2000) || "No reason given";
  const statement = canonicalJson(statementOn(transaction, review, decision, reason));
  const pull_author = pull.author?.login ?? "";
  const comment = { login, url, time, pull_author, head: pull.headRefOid, pushed };
  const event = { kind: "vouched", approver, statement, comment } as const;
  const checked = checkVouched(state, event, now);
  if ("code" in checked) return checked.message;
  append(event);
  return null;
}
