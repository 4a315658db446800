// The one place where entries become state. Anyone who can write the log can add a well-formed
// line, so each entry is judged here, and one that proves nothing changes nothing.

import {
  batchesOf,
  type EventOf,
  idOf,
  type LedgerEntry,
  type LedgerEvent,
  type Verifier,
} from "../domain/entry.js";
import { readLock } from "../domain/lock.js";
import { afterStart, afterWithdrawal, anchorKey } from "../policy/retries/record.js";
import { standingOf } from "../policy/reviews/review.js";
import { sealedMessage } from "./chain.js";
import { addRound, chargeNight, endNight, startNight } from "./fold-night.js";
import {
  endRecoveries,
  foldDecision,
  foldLanding,
  foldResubmission,
  foldTimeout,
  foldVouched,
  witnessDecisions,
} from "./fold-review.js";
import { descentProblem } from "./lineage.js";
import { invalid, type LedgerState, type Refusal } from "./state.js";

export const RETENTION_DAYS = 90;
export const DAY_MS = 86_400_000;

/** These prove themselves, or can only count against. Every other kind needs the recorder's seal. */
const UNSEALED_KINDS: readonly LedgerEvent["kind"][] = [
  "created",
  "lock",
  "restart",
  "decision",
  "timeout",
  "applied",
  "reminded",
  "notification",
  "pruned",
];

/** Adds one entry to the state. Returns why it counts for nothing, or null if it counts. */
export function foldEntry(
  state: LedgerState,
  entry: LedgerEntry,
  verify: Verifier,
): Refusal | null {
  const { seq, digest, time, event } = entry;
  state.set("head", "", { seq, digest, time });
  const recorder = state.lock?.lock.recorder ?? null;
  const witnessed =
    recorder === null ||
    (entry.seal !== undefined && verify(sealedMessage(entry), entry.seal) === recorder);
  if (!UNSEALED_KINDS.includes(event.kind)) {
    if (state.lock === null) return invalid("comes before any lock");
    if (!witnessed) return { code: "unsealed", message: "is not signed by the recorder" };
  }
  if (witnessed) witnessDecisions(state, time);
  const problem = foldEvent(state, entry, witnessed, verify);
  return problem === null ? null : invalid(problem);
}

function foldEvent(
  state: LedgerState,
  entry: LedgerEntry,
  witnessed: boolean,
  verify: Verifier,
): string | null {
  const { seq, time, event } = entry;
  switch (event.kind) {
    case "created":
      if (seq !== 1) return "starts an archive that has already started";
      state.set("archive", "", event.archive);
      return null;
    case "lock":
      return adoptLock(state, event.text, time, verify);
    case "restart":
      state.set("announced", "", [...(state.get("announced") ?? []), event.lock]);
      return null;
    case "run":
    case "withdrawn":
      trackRun(state, event, time);
      return null;
    case "spent":
      state.set("spent", event.try, { calls: event.calls, cost: event.cost });
      return null;
    case "measurement":
      return addBatch(state, event, time);
    case "dropped": {
      const key = anchorKey(event.target, event.subject);
      state.set("drops", key, (state.get("drops", key) ?? 0) + 1);
      return null;
    }
    case "evaluation":
      if (event.lock !== state.lock?.digest) return "was made under a lock that was not in force";
      for (const { outputs } of batchesOf(event)) {
        if (state.get("outputs", outputs) !== null) state.set("outputs", outputs, time);
      }
      if (event.subjects.length > 0 || event.type === "expansion")
        state.set("harness", "", idOf(entry.digest));
      return state.rulesFor(event.rules).openReview(state, entry, event);
    case "night":
      return startNight(state, entry, event);
    case "round":
      return addRound(state, event);
    case "night_ended":
      return endNight(state, event, time);
    case "resubmitted":
      return foldResubmission(state, event, time);
    case "decision":
      return foldDecision(state, event, time, witnessed, verify);
    case "vouched":
      return foldVouched(state, entry, event);
    case "witness":
      return null;
    case "timeout":
      return foldTimeout(state, event.evaluation, time);
    case "applied":
      return markApplied(state, event, time);
    case "landed":
      return foldLanding(state, event, time);
    case "reminded":
      state.set("reminded", event.evaluation, event.deadline);
      return null;
    case "notification":
      return trackNotification(state, event);
    case "pruned":
      return markPruned(state, event.evidence, time);
  }
}

/** A review's newer news takes the place of any that is still unsent. */
function trackNotification(
  state: LedgerState,
  { evaluation, event, due }: EventOf<"notification">,
): string | null {
  if (state.get("review", evaluation) === undefined) return "names no evaluation";
  const { [evaluation]: unsent, ...others } = state.get("outbox") ?? {};
  if (due) state.set("outbox", "", { ...others, [evaluation]: event });
  else if (unsent === event) state.set("outbox", "", others);
  return null;
}

function adoptLock(
  state: LedgerState,
  text: string,
  time: string,
  verify: Verifier,
): string | null {
  const [next, current, { lineage }] = [readLock(text), state.lock, state];
  if (next === null) return "holds no valid lock";
  if (lineage.some(({ digest }) => digest === next.digest)) return "goes back to an earlier lock";
  const announced = state.get("announced") ?? [];
  const isRestart = current !== null && next.lock.previous === null;
  if (isRestart && !announced.includes(next.digest))
    return "starts a new lineage that no restart announced";
  const problem = current === null || isRestart ? null : descentProblem(current, next.lock, verify);
  if (problem !== null) return `holds a lock that ${problem}`;

  const gainsRecorder = current?.lock.recorder === null && next.lock.recorder !== null;
  const epoch = (lineage.at(-1)?.epoch ?? 0) + Number(isRestart);
  const trust = (lineage.at(-1)?.trust ?? 0) + Number(isRestart || gainsRecorder);
  state.set(
    "announced",
    "",
    announced.filter((digest) => digest !== next.digest),
  );
  state.set("lineage", "", [
    ...lineage,
    {
      digest: next.digest,
      version: next.lock.version,
      time,
      epoch,
      trust,
      ...(next.lock.moves && { moves: next.lock.moves }),
    },
  ]);
  state.set("lock", "", next.text);
  // Reviews under the old lock can no longer be approved, so nobody need look at them.
  state.set("queue", "", {});
  const moved = (next.lock.moves ?? []).map(({ from, to }) => [to, state.record(from)] as const);
  for (const [to, record] of moved) state.set("subject", to, record);
  return null;
}

function trackRun(state: LedgerState, event: EventOf<"run" | "withdrawn">, time: string): void {
  for (const { subject, journal } of event.subjects) {
    if (journal === null) continue;
    const record = state.record(subject);
    const next =
      event.kind === "run"
        ? afterStart(record, { try: event.try, journal, time })
        : afterWithdrawal(record, journal, event.outage);
    state.set("subject", subject, next);
  }
}

/** The first batch in each place stands. Newer rules may grade it again. */
function addBatch(state: LedgerState, event: EventOf<"measurement">, time: string): string | null {
  const batches = [...(state.get("measurements", event.key) ?? [])];
  if (event.batch > batches.length) return "leaves out a batch of the same content";
  if ((batches[event.batch]?.rules ?? 0) >= event.rules)
    return "measures the same content a second time";
  batches[event.batch] = event;
  state.set("measurements", event.key, batches);
  chargeNight(state, event);
  state.set("outputs", event.outputs, time);
  if (event.models) state.set("models", event.outputs, event.models);
  return null;
}

function markApplied(
  state: LedgerState,
  { evaluation, branch, commit }: EventOf<"applied">,
  time: string,
): string | null {
  const review = state.get("review", idOf(evaluation));
  if (review === undefined || standingOf(review, Date.parse(time)).verdict !== "ACCEPT")
    return "applies something that was not accepted";
  if (review.applied !== null) return "applies a change a second time";
  state.set("review", review.id, { ...review, applied: { branch, commit, time } });
  endRecoveries(state, review);
  return null;
}

function markPruned(state: LedgerState, evidence: readonly string[], time: string): string | null {
  const mayGo = prunable(state, Date.parse(time), RETENTION_DAYS);
  if (!evidence.every(mayGo)) return "prunes evidence that had to be kept";
  for (const digest of evidence) state.set("outputs", digest, null);
  return null;
}

/** Only outputs can go, only when unused for `days`, and never from under an open review. */
export function prunable(
  state: LedgerState,
  now: number,
  days: number,
): (digest: string) => boolean {
  const needed = new Set(state.openReviews.flatMap(batchesOf).map(({ outputs }) => outputs));
  return (digest) => {
    const lastUsed = state.get("outputs", digest);
    return (
      typeof lastUsed === "string" &&
      now - Date.parse(lastUsed) >= days * DAY_MS &&
      !needed.has(digest)
    );
  };
}
