// The life cycle that proposals and expansions share. A review's state is never stored: it is
// read off its decisions and the time, which is why a time-out needs no daemon.
import type { Comment, DecisionKind, EventOf, Statement, Verdict } from "../../domain/entry.js";
import { type GateTerms, NO_SANDBOX_GATE } from "../../domain/gate.js";
import type { Harness } from "../../domain/harness.js";
import type { Approver, Settings } from "../../domain/settings.js";
import type { Problem } from "../../errors.js";
import { unique } from "../../platform/collections.js";
import { plural, sameName } from "../../platform/words.js";

const NAME_THE_PROPOSER = "If an agent wrote it, evaluate it again with `--proposer agent`";

const PENDING = "PENDING_HUMAN_REVIEW";

export interface Decision {
  decision: DecisionKind;
  approver: string;
  gates: string[];
  reason: string;
  round: number;
  /** When the archive received it. */
  time: string;
  statement: string;
  signature: string;
  /** The comment that CI vouches for. Then `signature` is the recorder's seal, not the approver's. */
  vouched?: { login: string; url: string };
  /** The earlier review of the same bytes for which it was signed. */
  kept_from?: string;
}

export interface Review extends Omit<EventOf<"evaluation">, "kind"> {
  id: string;
  digest: string;
  seq: number;
  time: string;
  decisions: Decision[];
  /** By gate id, the deadlines of the review that it carries over. They hold for its first round. */
  deadlines?: Record<string, string>;
  /** Signed, but not yet seen by the recorder. */
  unwitnessed: Decision[];
  /** Whether it already counts among its subjects' failed tries. */
  counted: boolean;
  applied: { branch: string; commit: string; time: string } | null;
  /** A commit in the base's history that held the change, however it got there. */
  landed: string | null;
  /** The other ids under which the same change was proposed. */
  resubmissions: { proposal_id: string; proposer: string; time: string }[];
  /** The later review of the same change, whose verdict stands in place of this one. */
  replaced_by: string | null;
}

export interface GateStanding extends GateTerms {
  deadline: string;
  /** Everyone whose approval counts. Those in `vouched` gave it by comment. */
  signed: string[];
  vouched?: string[];
  state: "open" | "approved" | "timed-out" | "closed";
}

export interface Standing {
  verdict: Verdict;
  reason: string;
  cause: "rules" | "open" | "approved" | "may-run" | "rejected" | "timed-out" | "replaced";
  round: number;
  gates: GateStanding[];
  /** The soonest deadline of a gate that still lacks approvals. */
  deadline: string | null;
  manualReviewRequired: boolean;
}

export function standingOf(review: Review, now: number): Standing {
  const reopened = review.decisions.findLast(({ decision }) => decision === "reopen");
  const round = (reopened?.round ?? 0) + 1;
  const decisions = review.decisions.filter((decision) => decision.round === round);
  const gates = review.gates.map((terms): GateStanding => {
    const approvals = decisions.filter(
      ({ decision, gates }) => decision === "approve" && gates.includes(terms.id),
    );
    const signed = unique(approvals.map(({ approver }) => approver));
    const vouched = approvals.filter((each) => each.vouched).map(({ approver }) => approver);
    const carried = Object.entries(reopened ? {} : (review.deadlines ?? {}));
    const deadline =
      carried.find(([id]) => id === terms.id)?.[1] ??
      new Date(Date.parse(reopened?.time ?? review.time) + terms.timeout_ms).toISOString();
    return {
      ...terms,
      deadline,
      signed,
      ...(vouched.length > 0 && { vouched }),
      state: signed.length >= terms.approvers ? "approved" : "closed",
    };
  });
  const stands = (cause: Standing["cause"], verdict: Verdict, reason: string): Standing => {
    return { round, gates, deadline: null, manualReviewRequired: false, verdict, reason, cause };
  };
  const { replaced_by: later } = review;
  if (later !== null)
    return stands("replaced", "REJECT", `Replaced by ${later}, a later review of the same change`);
  if (review.verdict !== PENDING) return stands("rules", review.verdict, review.reason);
  const rejection = decisions.find(({ decision }) => decision === "reject");
  if (rejection) return stands("rejected", "REJECT", `Rejected by ${credit(rejection)}`);

  const waiting = gates.filter(({ state }) => state !== "approved");
  const [deadline] = waiting.map((gate) => gate.deadline).sort();
  if (deadline === undefined) {
    const people = unique(decisions.map(credit)).join(", ");
    const mayRun = `Allowed by ${people} to run without a sandbox, and not scored here`;
    if (gates.some(({ id }) => id === NO_SANDBOX_GATE.id))
      return stands("may-run", PENDING, mayRun);
    return stands("approved", "ACCEPT", `Approved by ${people}`);
  }
  if (now < Date.parse(deadline)) {
    for (const gate of waiting) gate.state = "open";
    return { ...stands("open", PENDING, requiresApproval(waiting)), deadline };
  }
  const expired = waiting.filter((gate) => gate.deadline === deadline);
  for (const gate of expired) gate.state = "timed-out";
  const manualReviewRequired = waiting.some(({ manual }) => manual);
  const reason = `Review timed out: ${expired.map(({ id }) => id).join(", ")}${manualReviewRequired ? ". Manual review required" : ""}`;
  return { ...stands("timed-out", "REJECT", reason), deadline, manualReviewRequired };
}

export function requiresApproval(gates: readonly { id: string }[]): string {
  return `Requires approval: ${gates.map(({ id }) => id).join(", ")}`;
}

/** Who decided, in words that never let a comment pass for a signature. */
export function credit({ approver, vouched }: { approver: string; vouched?: unknown }): string {
  return vouched ? `${approver} (vouched for by CI)` : approver;
}

/** Why the review takes no decision of this kind from anyone, or null if it does. */
export function closure(standing: Standing, decision: DecisionKind): string | null {
  const { cause, reason, verdict, manualReviewRequired, deadline } = standing;
  if (cause === "open" && decision !== "reopen") return null;
  if (cause === "open") return "it is still open, and only a timed-out review can be reopened";
  if (cause === "timed-out") {
    const allowed = decision === "reopen" || (decision === "reject" && manualReviewRequired);
    return allowed ? null : `it timed out at ${deadline}, which rejected it`;
  }
  if (cause === "rules" && verdict === "REJECT")
    return `it was rejected (${reason}), and no approval overrides that`;
  return `it is closed as ${verdict} (${reason})`;
}

/** Why this person's statement would count for nothing, or null if it counts. */
export function objection(
  review: Review,
  statement: Statement,
  approver: string,
  now: number,
): string | null {
  const standing = standingOf(review, now);
  const closed = closure(standing, statement.decision);
  if (closed !== null) return closed;
  if (statement.round !== standing.round) return "it was signed for another round of this review";
  if (statement.lock !== review.next_lock) return "it was signed for another lock";
  const gates = standing.gates.filter(({ id }) => statement.gates.includes(id));
  if (gates.length < unique(statement.gates).length) return "it names a gate that did not fire";
  if (statement.decision === "reject") return null;
  if (sameName(approver, review.proposer))
    return `${approver} proposed it, and a proposer never counts as an approver`;
  if (review.authors?.includes(approver))
    return `${approver} is its git author, and counts as its proposer. ${NAME_THE_PROPOSER}`;
  const unwitnessed = review.unwitnessed
    .filter((each) => each.approver === approver)
    .filter(({ round, decision }) => round === statement.round && decision === statement.decision);
  const isNeeded = ({ id, state, signed }: GateStanding): boolean =>
    state === "open" &&
    !signed.includes(approver) &&
    !unwitnessed.some((each) => each.gates.includes(id));
  if (statement.decision === "reopen" ? unwitnessed.length === 0 : gates.some(isNeeded))
    return null;
  if (unwitnessed.length > 0)
    return `${approver} has already signed it, and that counts once the recorder sees it`;
  return gates.some(({ signed }) => signed.includes(approver))
    ? `${approver} has already approved it, and a quorum counts each person once`
    : "that gate already has its approvals";
}

/** Every deadline that has passed, also those that a reopening has since replaced. */
export function missedDeadlines(review: Review, now: number): string[] {
  const beforeReopening = review.decisions.flatMap(({ decision, time }, at) => {
    const earlier = { ...review, replaced_by: null, decisions: review.decisions.slice(0, at) };
    return decision === "reopen" ? [standingOf(earlier, Date.parse(time))] : [];
  });
  return [...beforeReopening, standingOf(review, now)].flatMap(({ cause, deadline }) =>
    cause === "timed-out" && deadline !== null ? [deadline] : [],
  );
}

/** Whether the harness moved on to another `lock` before the review was applied. */
export function isStale(review: Review, lock: string | undefined): boolean {
  return review.applied === null && review.lock !== lock;
}

export function ownerOfLogin(login: string, approvers: readonly Approver[]): string | null {
  const isNamed = ({ github }: Approver): boolean => github?.toLowerCase() === login.toLowerCase();
  return approvers.find(isNamed)?.name ?? null;
}

/** Why a pull request's comment, which only CI vouches for, counts for nothing. Null if it counts. */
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

/** With nobody to sign an amendment, only a new lineage can enrol someone. */
const FIRST_APPROVER =
  'Add one to `approvers` in harness.yaml, and run `frostgate freeze --restart --commit -m "REASON"`';

/** The way forward for someone whose key is not an approver's. */
export function whoMaySign(approvers: readonly Approver[]): string {
  if (approvers.length === 0) return `The harness lists no approver. ${FIRST_APPROVER}.`;
  const names = approvers.map(({ name }) => name).join(", ");
  return `The harness's approvers are ${names}. They can enrol a key with \`frostgate expand --add-approver NAME=FILE\`.`;
}

/** Tells a proposer at once, and not at the deadline, that too few people could approve. */
export function quorumNotes(
  { approvers }: Settings,
  gates: readonly GateTerms[],
  proposer: string,
  authors: readonly string[] = [],
): string[] {
  if (authors.length > 0) {
    const who = authors.join(", ");
    const alone = `${who} is its git author, and may approve it only because the harness has no other approver.`;
    if (approvers.length === 1) return [alone];
    return [`No approval counts from ${who}, whom git names as its author. ${NAME_THE_PROPOSER}.`];
  }
  const eligible = approvers.filter(({ name }) => !sameName(name, proposer)).length;
  const gate = gates.find((each) => each.approvers > eligible);
  if (gate === undefined) return [];
  const why =
    approvers.length === 0
      ? `the harness lists no approver. ${FIRST_APPROVER}`
      : `${proposer}, as its proposer, does not count. Enrol another approver with \`frostgate expand --add-approver NAME=FILE\``;
  return [
    `It can only time out: ${gate.id} needs ${plural(gate.approvers, "approval")}, and ${why}.`,
  ];
}

/** Gates that the listed approvers could never pass. */
export function unreachableQuorums({ settings, gates }: Harness): Problem[] {
  const people = settings.approvers.length;
  return gates
    .filter((gate) => people > 0 && gate.approvers > people)
    .map(({ file, id, approvers }) => ({
      file,
      message: `${id} needs ${approvers} approvers, but harness.yaml lists ${people}. Enrol more people, or lower \`approvers\`.`,
    }));
}
