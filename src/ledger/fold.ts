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
import { addSpent, NOTHING_SPENT } from "../domain/trial.js";
import { verifySignature } from "../platform/signing.js";
import { DAY_MS } from "../platform/words.js";
import { afterStart, afterWithdrawal, anchorKey } from "../policy/retries/record.js";
import { descentProblem, sealedMessage } from "./chain.js";
import {
  type Folded,
  foldCommit,
  foldDecision,
  foldTimeout,
  reviewNamed,
  witnessDecisions,
} from "./fold-review.js";
import { ensure, type LedgerState, orRefusal, Refusal } from "./state.js";

export const RETENTION_DAYS = 90;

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

type FoldStep<Event> = (state: LedgerState, event: Event, entry: Folded) => void;

/** What each kind of entry does. A step that finds the entry unsound throws a `Refusal`. */
const STEPS: { [Kind in LedgerEvent["kind"]]: FoldStep<EventOf<Kind>> } = {
  created(state, { archive }, { seq }) {
    ensure(seq === 1, "starts an archive that has already started");
    state.set("archive", "", archive);
  },
  lock: adoptLock,
  restart: (state, { lock }) => state.push("announced", lock),
  run: trackRun,
  withdrawn: trackRun,
  spent: (state, { try: key, calls, cost }) => state.set("spent", key, { calls, cost }),
  measurement: addBatch,
  dropped(state, { target, subject }) {
    const key = anchorKey(target, subject);
    state.set("drops", key, (state.get("drops", key) ?? 0) + 1);
  },
  evaluation(state, event, entry) {
    ensure(event.lock === state.lock?.digest, "was made under a lock that was not in force");
    state.rulesFor(event.rules).openReview(state, entry, event);
    for (const { outputs } of batchesOf(event))
      if (state.get("outputs", outputs) !== null) state.set("outputs", outputs, entry.time);
    if (event.subjects.length > 0 || event.type === "expansion")
      state.set("harness", "", idOf(entry.digest));
  },
  night: startNight,
  round: addRound,
  night_ended: endNight,
  resubmitted(state, { evaluation, proposal_id, proposer }, { time }) {
    const review = reviewNamed(state, evaluation);
    const resubmissions = [...review.resubmissions, { proposal_id, proposer, time }];
    state.set("proposal", proposal_id, evaluation);
    state.set("review", evaluation, { ...review, resubmissions });
  },
  decision: foldDecision,
  vouched: foldDecision,
  witness: () => undefined,
  timeout: foldTimeout,
  applied: foldCommit,
  landed: foldCommit,
  reminded: (state, { evaluation, deadline }) => state.set("reminded", evaluation, deadline),
  notification(state, { evaluation, event, due }) {
    // A review's newer news takes the place of any that is still unsent.
    const { [reviewNamed(state, evaluation).id]: unsent, ...others } = state.get("outbox") ?? {};
    if (due) state.set("outbox", "", { ...others, [evaluation]: event });
    else if (unsent === event) state.set("outbox", "", others);
  },
  pruned(state, { evidence }, { time }) {
    const mayGo = prunable(state, Date.parse(time), RETENTION_DAYS);
    ensure(evidence.every(mayGo), "prunes evidence that had to be kept");
    for (const digest of evidence) state.set("outputs", digest, null);
  },
};

/** Adds one entry to the state. Returns why it counts for nothing, or null if it counts. */
export function foldEntry(
  state: LedgerState,
  entry: LedgerEntry,
  verify: Verifier = verifySignature,
): Refusal | null {
  const { seq, digest, time, event, seal } = entry;
  state.set("head", "", { seq, digest, time });
  const recorder = state.lock?.lock.recorder ?? null;
  const witnessed =
    recorder === null || (seal !== undefined && verify(sealedMessage(entry), seal) === recorder);
  return orRefusal(() => {
    if (!UNSEALED_KINDS.includes(event.kind)) {
      ensure(state.lock, "comes before any lock");
      if (!witnessed) throw new Refusal("is not signed by the recorder", "unsealed");
    }
    if (witnessed) witnessDecisions(state, time);
    (STEPS[event.kind] as FoldStep<LedgerEvent>)(state, event, { ...entry, witnessed, verify });
    return null;
  });
}

function adoptLock(state: LedgerState, { text }: EventOf<"lock">, { time, verify }: Folded): void {
  const [next, current, { lineage }] = [readLock(text), state.lock, state];
  ensure(next, "holds no valid lock");
  const { digest } = next;
  const { previous, recorder, version, moves = [] } = next.lock;
  ensure(!lineage.some((each) => each.digest === digest), "goes back to an earlier lock");
  const isRestart = current !== null && previous === null;
  if (isRestart && !state.get("announced")?.includes(digest))
    throw new Refusal("starts a new lineage that no restart announced");
  const problem = current === null || isRestart ? null : descentProblem(current, next.lock, verify);
  ensure(problem === null, `holds a lock that ${problem}`);

  const gainsRecorder = current?.lock.recorder === null && recorder !== null;
  const epoch = (lineage.at(-1)?.epoch ?? 0) + Number(isRestart);
  const trust = (lineage.at(-1)?.trust ?? 0) + Number(isRestart || gainsRecorder);
  const waiting = state.get("announced")?.filter((each) => each !== digest);
  state.set("announced", "", waiting ?? []);
  state.set("lineage", "", [...lineage, { digest, version, time, epoch, trust, moves }]);
  state.set("lock", "", next.text);
  // Reviews under the old lock can no longer be approved, so nobody need look at them.
  state.set("queue", "", {});
  const moved = moves.map(({ from, to }) => [to, state.record(from)] as const);
  for (const [to, record] of moved) state.set("subject", to, record);
}

function trackRun(state: LedgerState, event: EventOf<"run" | "withdrawn">, { time }: Folded): void {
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
function addBatch(state: LedgerState, event: EventOf<"measurement">, { time }: Folded): void {
  const batches = [...(state.get("measurements", event.key) ?? [])];
  ensure(event.batch <= batches.length, "leaves out a batch of the same content");
  ensure(
    event.rules > (batches[event.batch]?.rules ?? 0),
    "measures the same content a second time",
  );
  batches[event.batch] = event;
  state.set("measurements", event.key, batches);
  state.set("outputs", event.outputs, time);
  if (event.models) state.set("models", event.outputs, event.models);
  const night = state.get("night", idOf(event.try ?? ""));
  if (night) state.set("night", night.id, { ...night, choosing: addSpent(night.choosing, event) });
}

/** The entries of a run of `improve` decide nothing: its final test does. */
function startNight(state: LedgerState, start: EventOf<"night">, { digest, time }: Folded): void {
  ensure(start.lock === state.lock?.digest, "starts a night under a lock that was not in force");
  const id = idOf(digest);
  const spent = { proposing: NOTHING_SPENT, choosing: NOTHING_SPENT };
  state.set("night", id, { id, digest, time, start, rounds: 0, ms: 0, ...spent, end: null });
  state.push("nights", id);
  state.set("latest-night", start.key, id);
}

function addRound(state: LedgerState, round: EventOf<"round">): void {
  const night = state.get("night", round.night);
  if (night?.end !== null || round.round !== night.rounds + 1)
    throw new Refusal("is not the next round of a night that is under way");
  state.set("round", `${night.id}/${round.round}`, round);
  const [ms, proposing] = [night.ms + round.ms, addSpent(night.proposing, round)];
  state.set("night", night.id, { ...night, rounds: round.round, ms, proposing });
}

function endNight(state: LedgerState, end: EventOf<"night_ended">, { time }: Folded): void {
  const night = state.get("night", end.night);
  ensure(night?.end === null, "ends a night that is not under way");
  const verdict = state.get("review", end.evaluation ?? "")?.verdict;
  ensure(verdict || end.evaluation === null, "names no evaluation");
  const hasPassed = verdict !== undefined && verdict !== "REJECT";
  ensure(hasPassed || end.branch === null, "gives a branch to a change that did not pass");
  state.set("night", night.id, { ...night, end: { ...end, time } });
}

export function roundsOf(state: LedgerState, id: string): EventOf<"round">[] {
  const length = state.get("night", id)?.rounds ?? 0;
  return Array.from({ length }, (_, at) => state.get("round", `${id}/${at + 1}`) ?? []).flat();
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
