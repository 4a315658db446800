// What the entries of a run of `improve` add up to. They decide nothing: its final test does.
import { type EventOf, idOf, type LedgerEntry } from "../domain/entry.js";
import { NOTHING_SPENT, type Spent } from "../domain/trial.js";
import type { LedgerState } from "./state.js";

export function startNight(
  state: LedgerState,
  { digest, time }: LedgerEntry,
  start: EventOf<"night">,
): string | null {
  if (start.lock !== state.lock?.digest) return "starts a night under a lock that was not in force";
  const id = idOf(digest);
  const spent = { proposing: NOTHING_SPENT, choosing: NOTHING_SPENT };
  state.set("night", id, { id, digest, time, start, rounds: 0, ms: 0, ...spent, end: null });
  state.set("nights", "", [...(state.get("nights") ?? []), id]);
  state.set("latest-night", start.key, id);
  return null;
}

export function addRound(state: LedgerState, round: EventOf<"round">): string | null {
  const night = state.get("night", round.night);
  if (night?.end !== null || round.round !== night.rounds + 1)
    return "is not the next round of a night that is under way";
  state.set("round", `${night.id}/${round.round}`, round);
  const [ms, proposing] = [night.ms + round.ms, plus(night.proposing, round)];
  state.set("night", night.id, { ...night, rounds: round.round, ms, proposing });
  return null;
}

export function chargeNight(state: LedgerState, batch: EventOf<"measurement">): void {
  const night = state.get("night", idOf(batch.try ?? ""));
  if (night !== undefined)
    state.set("night", night.id, { ...night, choosing: plus(night.choosing, batch) });
}

export function endNight(
  state: LedgerState,
  end: EventOf<"night_ended">,
  time: string,
): string | null {
  const night = state.get("night", end.night);
  if (night?.end !== null) return "ends a night that is not under way";
  const verdict = state.get("review", end.evaluation ?? "")?.verdict;
  if (verdict === undefined && end.evaluation !== null) return "names no evaluation";
  if (end.branch !== null && (verdict ?? "REJECT") === "REJECT")
    return "gives a branch to a change that did not pass";
  state.set("night", night.id, { ...night, end: { ...end, time } });
  return null;
}

export function roundsOf(state: LedgerState, id: string): EventOf<"round">[] {
  const length = state.get("night", id)?.rounds ?? 0;
  return Array.from({ length }, (_, at) => state.get("round", `${id}/${at + 1}`) ?? []).flat();
}

function plus(a: Spent, b: Spent): Spent {
  return { calls: a.calls + b.calls, cost: a.cost + b.cost };
}
