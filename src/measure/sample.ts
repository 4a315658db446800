// All the trials of one content, whichever side it is on and whichever try paid for them.

import type { Batch, EventOf, StoredSide } from "../domain/entry.js";
import { joinResults, type Results } from "../domain/result.js";
import { isInstant } from "../domain/settings.js";
import { checksIn } from "../domain/suite.js";
import { NOTHING_SPENT } from "../domain/trial.js";
import type { Transaction } from "../ledger/archive/archive.js";
import type { EvidenceStore } from "../ledger/archive/evidence.js";
import { readResults } from "../ledger/archive/records.js";
import type { LedgerState } from "../ledger/state.js";
import { digestOf } from "../platform/digest.js";
import { anchorKey } from "../policy/retries/record.js";
import type { Review } from "../policy/reviews/review.js";
import { sampleKey } from "../subjects/plan.js";
import type { Side } from "../subjects/side.js";
import { kindsIn } from "./checks/kinds.js";

/** A batch with its results, and the round of this evaluation in which it turned up. */
export interface HeldBatch {
  event: EventOf<"measurement">;
  results: Results;
  round: number;
}

export class Sample {
  /** Names the content. */
  readonly key: string;
  /** What its journal is kept under: the content, and the agent's version. */
  readonly name: string;
  readonly batches: HeldBatch[] = [];
  private joined: Results | undefined;

  /** Set when another review's trials stand in for its own. They are stored already. */
  isBorrowed = false;

  /** How often the stored trials of its subject had been dropped when it was opened. */
  drops = 0;

  constructor(
    lock: string,
    readonly side: Side,
    /** The agent's version. Sides are compared only under one. */
    private readonly version: string | undefined,
    private readonly evidence: EvidenceStore,
  ) {
    this.key = sampleKey(lock, side);
    this.name = version === undefined ? this.key : digestOf([this.key, version]);
  }

  /** What its batches are stored under. Those from before a drop are not found again. */
  get storedAs(): string {
    return this.drops === 0 ? this.name : digestOf([this.name, this.drops]);
  }

  /** Takes up the batches that have been stored since the last drop. */
  open(state: LedgerState): void {
    const drops = state.get("drops", anchorKey(this.side.target.name, this.side.subject.name)) ?? 0;
    if (this.isBorrowed) return;
    if (drops !== this.drops)
      [this.drops, this.batches.length, this.joined] = [drops, 0, undefined];
    this.catchUp(state, 0);
  }

  /** If it has no batches yet, those of the same content under earlier locks, newest first. */
  findEarlier(state: LedgerState): { review: Review; batches: EventOf<"measurement">[] }[] {
    this.open(state);
    return (this.batches.length > 0 ? [] : state.earlierLocks).flatMap((lock) => {
      const then = new Sample(lock, this.side, this.version, this.evidence);
      then.drops = this.drops;
      const batches = state.getUnder(lock, "measurements", then.storedAs);
      const review = state.get("review", state.getUnder(lock, "harness"));
      return batches && review ? { review, batches } : [];
    });
  }

  /** Whether it takes calls that an interruption must not lose. */
  get isLive(): boolean {
    const { traits, varies, suites } = this.side.target;
    return (
      !isInstant(traits) ||
      varies ||
      suites.some((suite) =>
        [...checksIn(suite).keys()].flatMap(kindsIn).some(({ asks }) => asks === "script"),
      )
    );
  }

  get results(): Results {
    this.joined ??= this.batches.map(({ results }) => results).reduce(joinResults, new Map());
    return this.joined;
  }

  hold(batch: HeldBatch): void {
    this.batches[batch.event.batch] = batch;
    this.joined = undefined;
  }

  borrow({ batches }: StoredSide, rules: number): void {
    this.isBorrowed = true;
    for (const [batch, { results, outputs }] of batches.entries()) {
      const event = {
        kind: "measurement",
        key: this.name,
        batch,
        rules,
        results,
        outputs,
      } as const;
      const unpaid = { ...event, journal: null, try: null, ...NOTHING_SPENT };
      this.hold({ event: unpaid, results: readResults(this.evidence, results), round: 0 });
    }
  }

  /** Takes up what the archive holds and this does not. Says whether there was any. */
  catchUp(state: LedgerState, round: number): boolean {
    if (this.isBorrowed) return false;
    const fresh = (state.get("measurements", this.storedAs) ?? []).filter((event) => {
      const held = this.batches[event.batch]?.event;
      return held === undefined || (event.rules >= held.rules && event.results !== held.results);
    });
    for (const event of fresh)
      this.hold({ event, results: readResults(this.evidence, event.results), round });
    return fresh.length > 0;
  }

  /** Appends the batches that the archive lacks. One that another process stored first stands. */
  record({ state, append }: Transaction): void {
    for (const { event } of this.isBorrowed ? [] : this.batches) {
      const stored = state.get("measurements", this.storedAs)?.[event.batch];
      if (stored === undefined || stored.rules < event.rules) append(event);
    }
  }

  /** As an evaluation's entry names it. Only what `tryKey` paid for counts against its limits. */
  stored(tryKey: string): StoredSide {
    const batches = this.batches.map(({ event, round }): Batch => {
      const { calls, cost } = event.try === tryKey ? event : { calls: 0, cost: 0 };
      return { results: event.results, outputs: event.outputs, round, calls, cost };
    });
    return { key: this.key, batches };
  }
}
