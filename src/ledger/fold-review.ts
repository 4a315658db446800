// The part of the fold that opens, decides and closes reviews.
import {
  type EventOf,
  idOf,
  type LedgerEntry,
  ownerOf,
  parseStatement,
  type Statement,
  type SubjectRecord,
  type Verifier,
} from "../domain/entry.js";
import { EVIDENCE_GATE } from "../domain/gate.js";
import {
  afterAcceptance,
  afterEvaluation,
  afterFailedTry,
  afterLanding,
  afterRecovery,
  afterSigning,
  type TrackRecord,
} from "../policy/retries/record.js";
import { canCarry, canKeepApprovals, carriedOver, keptDecisions } from "../policy/reviews/kept.js";
import {
  commentObjection,
  type Decision,
  isStale,
  objection,
  ownerOfLogin,
  type Review,
  standingOf,
} from "../policy/reviews/review.js";
import { type FoldRules, invalid, type LedgerState, type Refusal } from "./state.js";

export const FOLDING: FoldRules = {
  openReview,
  counts: isUnderCurrentLock,
  afterEvaluation,
  afterFailedTry,
  afterAcceptance: (record, subjects, review) =>
    afterSigning(afterAcceptance(record, subjects, review), subjects, review.byPerson),
  afterLanding,
};

/** A review that a new version of the harness has overtaken counts against nothing. */
export function isUnderCurrentLock(state: LedgerState, review: Review): boolean {
  return review.lock === state.lock?.digest;
}

export function openReview(
  state: LedgerState,
  { seq, digest, time }: LedgerEntry,
  event: EventOf<"evaluation">,
): string | null {
  const { kind: _kind, ...fields } = event;
  if (event.verdict !== "REJECT" && (event.verdict === "ACCEPT") !== (event.gates.length === 0))
    return "has gates that contradict its verdict";
  if (event.type === "expansion" && event.verdict === "ACCEPT")
    return "accepts an expansion that nobody approved";
  const { keeps } = event;
  const approved = keeps && state.get("review", keeps.review);
  if (keeps !== undefined && !canKeepApprovals(approved, event, Date.parse(time)))
    return "keeps approvals that were spent, or were given for something else";
  const { carries } = event;
  const carried = carries && state.get("review", carries.review);
  const isCarried =
    canCarry(carried, event, Date.parse(time)) && state.earlierLocks.includes(carried.lock);
  if (carries !== undefined && !isCarried)
    return "carries over a review that was not open, or was of something else";
  const id = idOf(digest);
  const review: Review = {
    ...fields,
    id,
    digest,
    seq,
    time,
    decisions: keeps && approved ? keptDecisions(approved, event, keeps.gates) : [],
    unwitnessed: [],
    counted: false,
    applied: null,
    landed: null,
    resubmissions: [],
    replaced_by: null,
    ...(carries && carried && carriedOver(carried, event, carries.gates)),
  };
  replace(state, carried, review);
  replace(state, state.reviewBy("change", event.change), review);
  if (keeps !== undefined) replace(state, state.get("review", keeps.review), review);
  state.set("proposal", event.proposal_id, id);
  state.set("try", event.try, id);
  state.set("change", event.change, id);
  if (event.patch !== undefined) state.set("patch", event.patch, id);
  if (event.gist !== null) state.set("gist", event.gist, id);
  for (const { subject, text, from, failed, missed } of event.subjects) {
    if (text !== undefined && failed.length + missed.length > 0) state.set("text", text, id);
    if (from !== undefined) state.set("subject", subject, state.record(subject, from));
  }
  updateRecords(state, review, (record, subjects) =>
    subjects.reduce(
      (next, subject) => state.rulesFor(event.rules).afterEvaluation(next, subject, time),
      afterRecovery(record, subjects, false),
    ),
  );
  storeReview(state, review, time);
  return null;
}

/** One change has one verdict. Giving way to a later review is not a failed try. */
function replace(state: LedgerState, earlier: Review | undefined, { id, time }: Review): void {
  if (earlier === undefined || earlier.applied !== null || earlier.landed !== null) return;
  if (standingOf(earlier, Date.parse(time)).verdict === "REJECT") return;
  state.set("review", earlier.id, { ...earlier, replaced_by: id });
  const { [earlier.id]: _deadline, ...queue } = state.get("queue") ?? {};
  state.set("queue", "", queue);
}

interface Checked {
  review: Review;
  statement: Statement;
  approver: string;
}

function readStatement(state: LedgerState, text: string): Omit<Checked, "approver"> | Refusal {
  const statement = parseStatement(text);
  if (statement === null) return invalid("it is not a decision statement");
  const review = state.get("review", idOf(statement.evaluation));
  if (statement.archive !== state.get("archive") || review?.digest !== statement.evaluation) {
    return invalid("it was signed for an evaluation that is not in this archive");
  }
  return { review, statement };
}

/** Checks a signed statement against the archive. Returns what it decides, or why it cannot. */
export function checkDecision(
  state: LedgerState,
  signed: { statement: string; signature: string },
  now: number,
  verify: Verifier,
): Checked | Refusal {
  const read = readStatement(state, signed.statement);
  if ("code" in read) return read;
  const { review, statement } = read;
  const key = verify(signed.statement, signed.signature);
  if (key === null) return invalid("its signature does not verify");
  const approver = ownerOf(key, state.lock?.lock.approvers ?? []);
  if (approver === null) return invalid("its key belongs to none of the harness's approvers");
  return refusal(state, review, statement, approver, now) ?? { review, statement, approver };
}

export function foldDecision(
  state: LedgerState,
  event: EventOf<"decision">,
  time: string,
  witnessed: boolean,
  verify: Verifier,
): string | null {
  const checked = checkDecision(state, event, Date.parse(time), verify);
  if ("code" in checked) return `holds a decision that cannot count: ${checked.message}`;
  const { review, statement, approver } = checked;
  if (approver !== event.approver)
    return `is credited to ${event.approver}, but was signed by ${approver}`;
  const { decision: kind, gates, reason, round } = statement;
  const decision: Decision = {
    decision: kind,
    approver,
    gates,
    reason,
    round,
    time,
    statement: event.statement,
    signature: event.signature,
  };
  // A rejection needs no witness: it can only keep something out.
  if (witnessed || kind === "reject") {
    storeReview(state, { ...review, decisions: [...review.decisions, decision] }, time);
  } else {
    state.set("review", review.id, { ...review, unwitnessed: [...review.unwitnessed, decision] });
    state.set("unwitnessed", "", [...new Set([...(state.get("unwitnessed") ?? []), review.id])]);
  }
  return null;
}

/** The same for a comment. Its seal is checked where every entry's is. */
export function checkVouched(
  state: LedgerState,
  { statement: text, comment, approver }: EventOf<"vouched">,
  now: number,
): Checked | Refusal {
  const read = readStatement(state, text);
  if ("code" in read) return read;
  const { review, statement } = read;
  if (!state.lock?.lock.recorder) return invalid("the harness has no recorder to vouch for it");
  if (ownerOfLogin(comment.login, state.lock.lock.approvers) !== approver)
    return invalid(`the harness does not name ${comment.login} as the login of ${approver}`);
  if (statement.decision === "reopen") return invalid("reopening takes a signature");
  const message = commentObjection(review, comment, approver);
  if (message !== null) return invalid(message);
  return refusal(state, review, statement, approver, now) ?? { review, statement, approver };
}

export function foldVouched(
  state: LedgerState,
  { time, seal = "" }: LedgerEntry,
  event: EventOf<"vouched">,
): string | null {
  const checked = checkVouched(state, event, Date.parse(time));
  if ("code" in checked) return `holds a comment that cannot count: ${checked.message}`;
  const { review, approver } = checked;
  const { decision, gates, reason, round } = checked.statement;
  const { login, url } = event.comment;
  const proof = { statement: event.statement, signature: seal, vouched: { login, url } };
  const made: Decision = { decision, approver, gates, reason, round, time, ...proof };
  storeReview(state, { ...review, decisions: [...review.decisions, made] }, time);
  return null;
}

/** An approver's own clock proves nothing, so a decision dates from when the recorder saw it. */
export function witnessDecisions(state: LedgerState, time: string): void {
  const ids = state.get("unwitnessed") ?? [];
  if (ids.length === 0) return;
  state.set("unwitnessed", "", []);
  for (const found of ids.flatMap((id) => state.get("review", id) ?? [])) {
    let review: Review = { ...found, unwitnessed: [] };
    state.set("review", review.id, review);
    for (const decision of found.unwitnessed) {
      const statement = parseStatement(decision.statement);
      if (
        statement === null ||
        refusal(state, review, statement, decision.approver, Date.parse(time)) !== null
      )
        continue;
      review = storeReview(
        state,
        { ...review, decisions: [...review.decisions, { ...decision, time }] },
        time,
      );
    }
  }
}

export function foldTimeout(state: LedgerState, id: string, time: string): string | null {
  const review = state.get("review", id);
  const isDue = review !== undefined && standingOf(review, Date.parse(time)).cause === "timed-out";
  if (!isDue) return "records a time-out that had not happened";
  storeReview(state, review, time);
  return null;
}

export function foldResubmission(
  state: LedgerState,
  { evaluation, proposal_id, proposer }: EventOf<"resubmitted">,
  time: string,
): string | null {
  const review = state.get("review", evaluation);
  if (review === undefined) return "names no evaluation";
  state.set("proposal", proposal_id, evaluation);
  const resubmissions = [...review.resubmissions, { proposal_id, proposer, time }];
  state.set("review", review.id, { ...review, resubmissions });
  return null;
}

export function foldLanding(
  state: LedgerState,
  { evaluation, commit }: EventOf<"landed">,
  time: string,
): string | null {
  const review = state.get("review", evaluation);
  if (review === undefined || standingOf(review, Date.parse(time)).verdict !== "ACCEPT")
    return "lands something that was not accepted";
  state.set("review", review.id, { ...review, landed: commit });
  updateRecords(state, review, (record) =>
    state.rulesFor(review.rules).afterLanding(record, review.id),
  );
  endRecoveries(state, review);
  return null;
}

/** For a change that has been committed. */
export function endRecoveries(state: LedgerState, review: Review): void {
  if (!isUnderCurrentLock(state, review)) return;
  updateRecords(state, review, (record, subjects) => afterRecovery(record, subjects, true));
}

/** The reviews whose deadline has passed without an entry that says so. */
export function dueTimeouts(state: LedgerState, now: number): string[] {
  const queue = Object.entries(state.get("queue") ?? {});
  return queue
    .filter(([, deadline]) => deadline !== null && Date.parse(deadline) <= now)
    .map(([id]) => id);
}

function refusal(
  state: LedgerState,
  review: Review,
  statement: Statement,
  approver: string,
  now: number,
): Refusal | null {
  const message = objection(review, statement, approver, now);
  if (message !== null) return invalid(message);
  if (isUnderCurrentLock(state, review) || statement.decision === "reject") return null;
  return {
    code: "stale",
    message: `it was opened under harness ${review.harness_version}, which is no longer in force`,
  };
}

/** Stores a review, and lets where it now stands take effect on the queue and its subjects. */
function storeReview(state: LedgerState, review: Review, time: string): Review {
  const { verdict, cause, deadline, manualReviewRequired } = standingOf(review, Date.parse(time));
  const queue = state.get("queue") ?? {};
  if (isStale(review, state.lock?.digest)) delete queue[review.id];
  else if (cause === "open") queue[review.id] = deadline;
  else if (manualReviewRequired) queue[review.id] = null;
  else delete queue[review.id];
  state.set("queue", "", queue);

  // A try that is held as a possible chance pass counts too, whatever a person makes of it later.
  const rules = state.rulesFor(review.rules);
  const counts = rules.counts(state, review);
  const countsNow = counts && !review.counted && (verdict === "REJECT" || review.luck);
  if (countsNow)
    updateRecords(state, review, (record, subjects) =>
      rules.afterFailedTry(record, subjects, time),
    );
  if (counts && cause === "rejected")
    updateRecords(state, review, (record) => ({ ...record, vetoed: review.id }));
  if (cause === "approved" && review.patch !== undefined)
    state.set("approved", review.patch, review.id);
  if (verdict === "ACCEPT") {
    const accepted = {
      id: review.id,
      byPerson: cause === "approved",
      wasDoubted: review.gates.some(({ id }) => id === EVIDENCE_GATE.id),
    };
    updateRecords(state, review, (record, subjects) =>
      rules.afterAcceptance(record, subjects, accepted),
    );
    for (const type of review.change_types) state.set("change-type", type, true);
  }
  const settled = { ...review, counted: review.counted || countsNow };
  state.set("review", review.id, settled);
  return settled;
}

function updateRecords(
  state: LedgerState,
  review: Review,
  update: (record: TrackRecord, underEachTarget: SubjectRecord[]) => TrackRecord,
): void {
  const bySubject = new Map<string, SubjectRecord[]>();
  for (const each of review.subjects)
    bySubject.set(each.subject, [...(bySubject.get(each.subject) ?? []), each]);
  for (const [subject, records] of bySubject)
    state.set("subject", subject, update(state.record(subject), records));
}
