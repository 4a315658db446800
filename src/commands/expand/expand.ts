// An approver's shortcut: request, sign and apply in one call. Each step is the ordinary one, and
// leaves its ordinary record.

import { HarnessError } from "../../errors.js";
import type { RunOptions } from "../../measure/options.js";
import { sameName } from "../../platform/words.js";
import { type EvaluationResult, presentScores } from "../../policy/evaluation.js";
import { apply } from "../review/apply.js";
import { approve } from "../review/decide.js";
import { identify, status } from "../review/read.js";
import { previewRequest } from "./preview.js";
import { type ExpansionInput, expand as requestExpansion } from "./request.js";
import { type Chores, requestChores } from "./shortcuts.js";
import type { ExpandOptions, RequestOptions } from "./submit.js";

export interface SigningOptions extends ExpandOptions {
  /** An approver's SSH key. It signs the request, which is applied if that makes the quorum. */
  key?: string | undefined;
  /** The approver's reason. Default: the request's justification. */
  message?: string | undefined;
  /** With `key`, commits onto a new branch of this name, for a pull request. */
  branch?: string | undefined;
}

export interface ChoreOptions extends SigningOptions {
  /** Why the harness changes. It goes into the CHANGELOG. */
  message: string;
}

/** Asks for the harness to grow. The request is refused, or waits for approvers like any review. */
export function expand(
  request: string | ExpansionInput,
  options: SigningOptions = {},
): Promise<EvaluationResult> {
  return signed((asking) => requestExpansion(request, asking), options);
}

/** Like `expand`, for the everyday changes that need no request to be written. */
export async function chore(chores: Chores, options: ChoreOptions): Promise<EvaluationResult> {
  const why = options.message?.trim();
  if (!why)
    throw usage("A change to the harness carries a reason.", 'Give one with -m "YOUR REASON".');
  return signed((asking) => requestChores(chores, why, asking), options);
}

async function signed(
  request: (options: RequestOptions) => Promise<EvaluationResult>,
  options: SigningOptions,
): Promise<EvaluationResult> {
  const { key, message, branch } = options;
  // The key is checked first, so that a wrong one leaves nothing behind.
  const approver = await identify(options);
  if (key === undefined || approver === undefined) {
    if (branch !== undefined)
      throw usage(
        "Without --key nothing is committed, so --branch has no use.",
        "Once the request is approved, run `frostgate apply ID --branch NAME`.",
      );
    return request({ ...options, isApprover: false });
  }
  if (sameName(options.proposer ?? "", approver))
    throw usage(
      `${approver} holds that key, and a proposer never counts as an approver.`,
      "Leave out --proposer, or leave out --key and ask someone else to approve.",
    );

  // The rule about proposers keeps whoever speaks for an agent from vouching for it too. This is
  // an approver's own request, and the record says so. Their key still counts only once.
  const proposer = options.proposer ?? `${approver} (an approver)`;
  const opened = await request({ ...options, proposer, isApprover: true });
  const { id, expansion, human_gates, decisions } = opened;
  const hasSigned =
    human_gates.details.some((gate) => gate.signed.includes(approver)) ||
    decisions.some((each) => each.approver === approver && !each.counted);
  const result =
    opened.verdict === "PENDING_HUMAN_REVIEW" && !hasSigned
      ? await approve(id, { ...options, key, reason: message ?? expansion?.justification })
      : opened;
  if (result.verdict !== "ACCEPT" || result.applied !== null) return result;
  await apply(id, options);
  return status(id, options);
}

function usage(message: string, hint: string): HarnessError {
  return new HarnessError("USAGE", { message, hint });
}

export interface PreviewOptions extends RunOptions {
  /** An approver's SSH key. Nobody else may run a runner or a script that is not yet approved. */
  key: string;
  /** The addresses and variables that the request may use, and "scripts" for its code. */
  allow?: readonly string[] | undefined;
}

/** A request's result, with the scores of today's base under the harness that it asks for. */
export async function preview(id: string, options: PreviewOptions): Promise<EvaluationResult> {
  await identify({ ...options, key: options.key ?? "" });
  const { id: found, notes, ...scores } = await previewRequest(id, options);
  return { ...(await status(found, options)), ...presentScores(scores, true), notes };
}
