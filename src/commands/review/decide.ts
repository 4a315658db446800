// Preparing, signing and submitting are separate steps, so that whatever holds the archive never
// needs an approver's key.

import { resolve } from "node:path";
import {
  type DecisionKind,
  idOf,
  ownerOf,
  parseStatement,
  type Statement,
} from "../../domain/entry.js";
import { badUsage, HarnessError } from "../../errors.js";
import { checkDecision } from "../../ledger/fold-review.js";
import type { LedgerState, Refusal } from "../../ledger/state.js";
import type { ProjectOptions } from "../../measure/options.js";
import { canonicalJson } from "../../platform/digest.js";
import { sign, verifySignature } from "../../platform/signing.js";
import { quote, suggest, unique } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { whoMaySign } from "../../policy/reviews/quorum.js";
import {
  closure,
  isStale,
  type Review,
  type Standing,
  standingOf,
} from "../../policy/reviews/review.js";
import { catchUp, readArchive } from "../project/lineage.js";
import { findReviewToDecide, reportOf, resultOf } from "../project/lookup.js";
import { withProject } from "../project/open.js";
import { cwdOf } from "../project/project.js";
import { requireReason } from "./reason.js";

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

export async function decideReview(
  decision: DecisionKind,
  id: string,
  options: DecisionOptions,
): Promise<EvaluationResult> {
  const statement = await prepareDecision(decision, id, options);
  const signature = sign(statement, resolve(cwdOf(options), options.key));
  return submitDecision({ statement, signature }, options);
}

/** The exact text that an approver signs. */
export async function prepareDecision(
  decision: DecisionKind,
  id: string,
  options: StatementOptions,
): Promise<string> {
  const reason = requireReason("A decision", options.reason ?? options.message);
  // The refusal comes after the read, so that a time-out that it reveals stays recorded.
  const { review, standing, stale, archive } = await withProject(options, (project) =>
    readArchive(project, ({ state, now }) => {
      const review = findReviewToDecide(state, id);
      // Nobody is asked to sign an entry that contradicts its evidence.
      reportOf(project.archive.evidence, review);
      const [standing, stale] = [standingOf(review, now), isStale(review, state.lock?.digest)];
      return { review, standing, stale, archive: state.get("archive") ?? "" };
    }),
  );
  const closed = closure(standing, decision);
  if (closed !== null)
    throw new HarnessError("REVIEW_CLOSED", {
      message: `Cannot ${decision} ${review.id}: ${closed}.`,
      hint: wayForward(review, standing, stale),
    });
  const gates = gatesFor(review, standing, options.gates);
  const statement: Statement = {
    type: "frostgate-decision-v1",
    archive,
    evaluation: review.digest,
    round: standing.round,
    decision,
    gates,
    reason,
    lock: review.next_lock,
  };
  return canonicalJson(statement);
}

/** Records a signed decision, and returns the result as it then stands. */
export function submitDecision(
  signed: SignedDecision,
  options: ProjectOptions = {},
): Promise<EvaluationResult> {
  return withProject(options, (project) =>
    project.archive.write(async (transaction) => {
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
    }),
  );
}

function gatesFor({ id }: Review, { gates }: Standing, named: readonly string[] = []): string[] {
  const fired = gates.map((gate) => gate.id);
  const stranger = named.find((gate) => !fired.includes(gate));
  if (stranger !== undefined)
    throw badUsage(`${quote(stranger)} is not a gate of ${id}.`, suggest(stranger, fired));
  return named.length > 0
    ? unique(named)
    : gates.filter(({ state }) => state !== "approved").map((gate) => gate.id);
}

function afterRefusal(
  state: LedgerState,
  { statement, signature }: SignedDecision,
  { code }: Refusal,
): string {
  const approvers = state.lock?.lock.approvers ?? [];
  const review = state.get("review", idOf(parseStatement(statement)?.evaluation ?? ""));
  if (review === undefined) return "Sign the text that `prepareDecision` gives, as it is.";
  if (code === "stale") return submitAgain(review);
  if (ownerOf(verifySignature(statement, signature), approvers) === null)
    return whoMaySign(approvers);
  return `\`frostgate status ${review.id}\` shows what it still needs.`;
}

function submitAgain({ id, type }: Review): string {
  const command = type === "expansion" ? "expand" : `evaluate --again ${id}`;
  return `Submit the change again under the current harness, with \`frostgate ${command}\`.`;
}

function wayForward(review: Review, { cause, verdict }: Standing, stale: boolean): string {
  const { id, type, applied, replaced_by } = review;
  if (replaced_by !== null) return `See \`frostgate status ${replaced_by}\`.`;
  if (applied !== null)
    return `To undo it, run \`frostgate ${type === "expansion" ? "expand" : `revert ${id}`}\`.`;
  if (verdict === "REJECT" && cause !== "timed-out") return "Fix the change, and submit it again.";
  if (stale) return submitAgain(review);
  if (cause === "timed-out")
    return `An approver can run \`frostgate reopen ${id} --key YOUR_SSH_KEY -m "YOUR REASON"\`.`;
  return cause === "open"
    ? "Approve or reject it."
    : `It can be applied with \`frostgate apply ${id}\`.`;
}
