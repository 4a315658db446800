// A decision that an approver made in a pull request's comment. They signed nothing: CI read the
// comment, and the recorder's seal vouches for it.

import type { Comment } from "../../domain/entry.js";
import type { Approver } from "../../domain/settings.js";
import { sameName } from "../../platform/words.js";
import type { Review } from "./review.js";

export function ownerOfLogin(login: string, approvers: readonly Approver[]): string | null {
  const isNamed = ({ github }: Approver): boolean => github?.toLowerCase() === login.toLowerCase();
  return approvers.find(isNamed)?.name ?? null;
}

/** Why a comment counts for nothing where a signature might, or null. */
export function commentObjection(
  review: Review,
  comment: Comment,
  approver: string,
): string | null {
  const { login, pull_author, time, pushed } = comment;
  if (review.type === "expansion") return "a change to the harness takes a signature";
  const authors = [pull_author, review.proposer, ...(review.authors ?? [])];
  if (authors.some((author) => sameName(author, login) || sameName(author, approver)))
    return `${approver} is the change's author`;
  // GitHub's dates are whole seconds, so the same second may be either side.
  if (Date.parse(time) <= Date.parse(pushed)) return "it was made before the last push";
  const reopened = review.decisions.findLast(({ decision }) => decision === "reopen");
  if (reopened !== undefined && Date.parse(time) <= Date.parse(reopened.time))
    return "it was made before the review was reopened";
  return null;
}
