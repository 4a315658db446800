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
import { groupBy } from "../platform/collections.js";
import {
  afterAcceptance,
  afterEvaluation,
  afterFailedTry,
  afterLanding,
  afterRecovery,
  afterSigning,
  hasFailed,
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
import { ensure, type FoldRules, type LedgerState, orRefusal, Refusal } from "./state.js";

/** An entry as it is folded. It is `witnessed` if the recorder sealed it, or there is no recorder. */
export type Folded = LedgerEntry & { witnessed: boolean; verify: Verifier };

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
): void {
  const { kind: _kind, ...fields } = event;
  const { verdict, gates, keeps, carries } = event;
  const isAccepted = verdict === "ACCEPT";
  ensure(
    verdict === "REJECT" || isAccepted === (gates.length === 0),
    "has gates that contradict its verdict",
  );
  ensure(event.type !== "expansion" || !isAccepted, "accepts an expansion that nobody approved");
  const approved = keeps && state.get("review", keeps.review);
  if (keeps && !canKeepApprovals(approved, event, Date.parse(time)))
    throw new Refusal("keeps approvals that were spent, or were given for something else");
  const carried = carries && state.get("review", carries.review);
  const isCarried =
    canCarry(carried, event, Date.parse(time)) && state.earlierLocks.includes(carried.lock);
  ensure(
    !carries || isCarried,
    "carries over a review that was not open, or was of something else",
  );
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
  for (const earlier of [carries?.review, state.get("change", event.change), keeps?.review])
    replace(state, state.get("review", earlier), review);
  state.set("proposal", event.proposal_id, id);
  state.set("try", event.try, id);
  state.set("change", event.change, id);
  if (event.patch !== undefined) state.set("patch", event.patch, id);
  if (event.gist !== null) state.set("gist", event.gist, id);
  const failing = new Set(event.subjects.filter(hasFailed).map(({ subject }) => subject));
  for (const { subject, text, from } of event.subjects) {
    if (text !== undefined && failing.has(subject)) state.set("text", text, id);
    if (from !== undefined) state.set("subject", subject, state.record(subject, from));
  }
  updateRecords(state, review, (record, subjects) =>
    subjects.reduce(
      (next, subject) => state.rulesFor(event.rules).afterEvaluation(next, subject, time),
      afterRecovery(record, subjects, false),
    ),
  );
  storeReview(state, review, time);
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

/** Checks a signed statement against the archive. Returns what it decides, or why it cannot. */
export function checkDecision(
  state: LedgerState,
  { statement, signature }: { statement: string; signature: string },
  now: number,
  verify: Verifier,
): Checked | Refusal {
  return checkStatement(state, statement, now, () => {
    const key = verify(statement, signature);
    ensure(key, "its signature does not verify");
    const approver = ownerOf(key, state.lock?.lock.approvers ?? []);
    ensure(approver, "its key belongs to none of the harness's approvers");
    return approver;
  });
}

/** The same for a comment. Its seal is checked where every entry's is. */
export function checkVouched(
  state: LedgerState,
  { statement, comment, approver }: EventOf<"vouched">,
  now: number,
): Checked | Refusal {
  return checkStatement(state, statement, now, (review, { decision }) => {
    ensure(state.lock?.lock.recorder, "the harness has no recorder to vouch for it");
    if (ownerOfLogin(comment.login, state.lock.lock.approvers) !== approver)
      throw new Refusal(`the harness does not name ${comment.login} as the login of ${approver}`);
    ensure(decision !== "reopen", "reopening takes a signature");
    const problem = commentObjection(review, comment, approver);
    if (problem !== null) throw new Refusal(problem);
    return approver;
  });
}

function checkStatement(
  state: LedgerState,
  text: string,
  now: number,
  findApprover: (review: Review, statement: Statement) => string,
): Checked | Refusal {
  return orRefusal(() => {
    const statement = parseStatement(text);
    ensure(statement, "it is not a decision statement");
    const review = state.get("review", idOf(statement.evaluation));
    if (statement.archive !== state.get("archive") || review?.digest !== statement.evaluation)
      throw new Refusal("it was signed for an evaluation that is not in this archive");
    const approver = findApprover(review, statement);
    const problem = objection(review, statement, approver, now);
    if (problem !== null) throw new Refusal(problem);
    if (isUnderCurrentLock(state, review) || statement.decision === "reject")
      return { review, statement, approver };
    const stale = `it was opened under harness ${review.harness_version}, which is no longer in force`;
    throw new Refusal(stale, "stale");
  });
}

export function foldDecision(
  state: LedgerState,
  event: EventOf<"decision" | "vouched">,
  { time, seal = "", witnessed, verify }: Folded,
): void {
  const isSigned = event.kind === "decision";
  const checked = isSigned
    ? checkDecision(state, event, Date.parse(time), verify)
    : checkVouched(state, event, Date.parse(time));
  if (checked instanceof Refusal) {
    const what = isSigned ? "decision" : "comment";
    throw new Refusal(`holds a ${what} that cannot count: ${checked.message}`);
  }
  const { review, approver } = checked;
  ensure(
    approver === event.approver,
    `is credited to ${event.approver}, but was signed by ${approver}`,
  );
  const { decision, gates, reason, round } = checked.statement;
  const { statement } = event;
  const proof = isSigned
    ? { signature: event.signature }
    : { signature: seal, vouched: { login: event.comment.login, url: event.comment.url } };
  const made: Decision = { decision, approver, gates, reason, round, time, statement, ...proof };
  // A rejection needs no witness: it can only keep something out.
  if (witnessed || decision === "reject") {
    storeReview(state, { ...review, decisions: [...review.decisions, made] }, time);
  } else {
    state.set("review", review.id, { ...review, unwitnessed: [...review.unwitnessed, made] });
    state.push("unwitnessed", review.id);
  }
}

/** An approver's own clock proves nothing, so a decision dates from when the recorder saw it. */
export function witnessDecisions(state: LedgerState, time: string): void {
  const ids = new Set(state.get("unwitnessed"));
  if (ids.size > 0) state.set("unwitnessed", "", []);
  for (const id of ids) {
    const found = state.get("review", id) as Review;
    state.set("review", id, { ...found, unwitnessed: [] });
    for (const made of found.unwitnessed) {
      const checked = checkStatement(state, made.statement, Date.parse(time), () => made.approver);
      if (checked instanceof Refusal) continue;
      const { review } = checked;
      storeReview(state, { ...review, decisions: [...review.decisions, { ...made, time }] }, time);
    }
  }
}

export function reviewNamed(state: LedgerState, id: string): Review {
  const review = state.get("review", id);
  ensure(review, "names no evaluation");
  return review;
}

export function foldTimeout(state: LedgerState, event: EventOf<"timeout">, { time }: Folded): void {
  const review = reviewNamed(state, event.evaluation);
  const { cause } = standingOf(review, Date.parse(time));
  ensure(cause === "timed-out", "records a time-out that had not happened");
  storeReview(state, review, time);
}

/** A change is applied once `apply` has committed it, and has landed once the base holds it. */
export function foldCommit(
  state: LedgerState,
  event: EventOf<"applied" | "landed">,
  { time }: Folded,
): void {
  const { kind, evaluation, commit } = event;
  const review = reviewNamed(state, kind === "applied" ? idOf(evaluation) : evaluation);
  const { id, applied, rules } = review;
  const isAccepted = standingOf(review, Date.parse(time)).verdict === "ACCEPT";
  ensure(isAccepted, `${kind === "applied" ? "applies" : "lands"} something that was not accepted`);
  if (kind === "applied") {
    ensure(applied === null, "applies a change a second time");
    state.set("review", id, { ...review, applied: { branch: event.branch, commit, time } });
  } else {
    state.set("review", id, { ...review, landed: commit });
    updateRecords(state, review, (record) => state.rulesFor(rules).afterLanding(record, id));
  }
  if (isUnderCurrentLock(state, review))
    updateRecords(state, review, (record, subjects) => afterRecovery(record, subjects, true));
}

/** The reviews whose deadline has passed without an entry that says so. */
export function dueTimeouts(state: LedgerState, now: number): string[] {
  const queue = Object.entries(state.get("queue") ?? {});
  return queue
    .filter(([, deadline]) => deadline !== null && Date.parse(deadline) <= now)
    .map(([id]) => id);
}

/** Stores a review, and lets where it now stands take effect on the queue and its subjects. */
function storeReview(state: LedgerState, review: Review, time: string): void {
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
  if (counts && cause === "rejected") {
    updateRecords(state, review, (record) => ({ ...record, vetoed: review.id }));
    for (const { text } of review.subjects)
      if (text !== undefined) state.set("text", text, review.id);
  }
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
  state.set("review", review.id, { ...review, counted: review.counted || countsNow });
}

function updateRecords(
  state: LedgerState,
  { subjects }: Review,
  update: (record: TrackRecord, underEachTarget: SubjectRecord[]) => TrackRecord,
): void {
  for (const [subject, records] of groupBy(subjects, (each) => each.subject))
    state.set("subject", subject, update(state.record(subject), records));
}
