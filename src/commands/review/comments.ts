// Records the decisions that approvers made by commenting on a pull request.

import type { Statement } from "../../domain/entry.js";
import { badUsage } from "../../errors.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { checkVouched } from "../../ledger/fold-review.js";
import type { ProjectOptions } from "../../measure/options.js";
import { canonicalJson } from "../../platform/digest.js";
import { type Pull, type PullComment, readPull, readPushTime } from "../../platform/github.js";
import { redact } from "../../platform/redact.js";
import { shorten } from "../../platform/words.js";
import { closure, type Review, standingOf } from "../../policy/reviews/review.js";
import { ownerOfLogin } from "../../policy/reviews/vouched.js";
import { catchUp } from "../project/lineage.js";
import { findReviewToDecide, reportOf } from "../project/lookup.js";
import { withProject } from "../project/open.js";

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

interface Answer extends PullComment {
  login: string;
  approver: string;
  decision: "approve" | "reject";
  named: string;
  reason: string;
}

const ANSWER = /^\/frostgate\s+(approve|reject)\b\s*(\w*)[\s.,:]*(.*)$/is;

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
  { state, now, append }: Transaction,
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
  const { round, gates } = standingOf(review, now);
  const statement: Statement = {
    type: "frostgate-decision-v1",
    archive: state.get("archive") ?? "",
    evaluation: review.digest,
    round,
    decision,
    gates: gates.filter((gate) => gate.state !== "approved").map((gate) => gate.id),
    reason: shorten(redact(answer.reason), 2000) || "No reason given",
    lock: review.next_lock,
  };
  const closed = closure(standingOf(review, now), decision);
  if (closed !== null) return closed;
  const pull_author = pull.author?.login ?? "";
  const comment = { login, url, time, pull_author, head: pull.headRefOid, pushed };
  const event = {
    kind: "vouched",
    approver,
    statement: canonicalJson(statement),
    comment,
  } as const;
  const checked = checkVouched(state, event, now);
  if ("code" in checked) return checked.message;
  append(event);
  return null;
}
