// All the trials of one content, whichever side it is on and whichever try paid for them. They are
// run, journaled and stored one batch at a time, so that no call is paid for twice.
import { type Batch, type EventOf, RULES_VERSION, type StoredSide } from "../domain/entry.js";
import type { Target } from "../domain/harness.js";
import { joinResults, type Results } from "../domain/result.js";
import { isInstant } from "../domain/settings.js";
import { checksIn, type Suite } from "../domain/suite.js";
import { addSpent, NOTHING_SPENT, type TrialRange } from "../domain/trial.js";
import type { Archive, Transaction } from "../ledger/archive/archive.js";
import type { Journal } from "../ledger/archive/journal.js";
import { packResults, readResults, startOutputs } from "../ledger/archive/records.js";
import type { LedgerState } from "../ledger/state.js";
import { digestOf } from "../platform/digest.js";
import { anchorKey } from "../policy/retries/record.js";
import type { Review } from "../policy/reviews/review.js";
import { type Plan, sampleKey } from "../subjects/plan.js";
import type { Side } from "../subjects/side.js";
import { type CaseFinder, loadOutputs } from "./archived-trials.js";
import type { CheckKind } from "./checks/kind.js";
import { kindsIn } from "./checks/kinds.js";
import type { Recording, TrialRunner } from "./trial-runner.js";

export interface Parts {
  archive: Archive;
  plan: Pick<Plan, "lock" | "try" | "subjects">;
  runner: TrialRunner;
}

type Measurement = EventOf<"measurement">;

/** A batch with its results, and the round of this evaluation in which it turned up. */
export interface HeldBatch {
  event: Measurement;
  results: Results;
  round: number;
  /** For one that has just been run, what went wrong in the first trial that did. */
  detail?: string;
}

/** Whether a target's trials wait on a model or a program. The others only compute. */
export function makesCalls({ traits, varies, suites }: Target): boolean {
  const kinds = (suite: Suite): CheckKind[] => [...checksIn(suite).keys()].flatMap(kindsIn);
  return (
    !isInstant(traits) || varies || suites.flatMap(kinds).some(({ asks }) => asks === "script")
  );
}

export class Sample {
  /** Names the content. */
  readonly key: string;
  readonly journal: Journal;
  /** Whether it takes calls that an interruption must not lose. */
  readonly isLive: boolean;
  readonly batches: HeldBatch[] = [];
  /** Set when another review's trials stand in for its own. They are stored already. */
  isBorrowed = false;
  /** How often the stored trials of its subject had been dropped when it was opened. */
  private drops = 0;
  private joined: Results | undefined;
  private readonly lockName: string;

  constructor(
    private readonly parts: Parts,
    readonly side: Side,
    /** The agent's version. Sides are compared only under one. */
    private readonly version: string | undefined,
  ) {
    this.key = sampleKey(parts.plan.lock, side);
    this.journal = parts.archive.journal(this.storedAs());
    this.lockName = `measure-${this.storedAs()}`;
    this.isLive = makesCalls(side.target);
  }

  get results(): Results {
    this.joined ??= this.batches.map(({ results }) => results).reduce(joinResults, new Map());
    return this.joined;
  }

  /** The batches that this try did not pay for. */
  get older(): HeldBatch[] {
    return this.batches.filter(({ event }) => event.try !== this.parts.plan.try);
  }

  /** Takes up the batches that have been stored since the last drop. */
  open(state: LedgerState): void {
    if (this.isBorrowed) return;
    const drops = this.dropsIn(state);
    if (drops !== this.drops)
      [this.drops, this.batches.length, this.joined] = [drops, 0, undefined];
    this.catchUp(state, 0);
  }

  /** Drops the stored trials of its subject, unless another process has done so since it was opened. */
  drop({ state, append }: Transaction, reason: string): void {
    const [target, subject] = [this.side.target.name, this.side.subject.name];
    if (this.dropsIn(state) === this.drops) append({ kind: "dropped", target, subject, reason });
  }

  borrow({ batches }: StoredSide, rules: number): void {
    this.isBorrowed = true;
    const unpaid = { key: this.storedAs(), rules, journal: null, try: null, ...NOTHING_SPENT };
    for (const [batch, { results, outputs }] of batches.entries())
      this.load({ kind: "measurement", ...unpaid, batch, results, outputs }, 0);
  }

  /** Does `work` while no other process works on it, unless one has stored more trials meanwhile. */
  whileAlone(round: number, work: () => Promise<void>): Promise<void> {
    const { archive } = this.parts;
    return archive.exclusively(this.lockName, async () => {
      if (await archive.write(({ state }) => this.catchUp(state, round))) return;
      await work().finally(() => this.journal.close());
    });
  }

  /** Runs and grades its next batch, and puts the evidence on disk. */
  async run(
    ranges: readonly TrialRange[],
    round: number,
    standIn?: Recording["standIn"],
  ): Promise<HeldBatch> {
    const [{ archive, runner, plan }, key] = [this.parts, this.storedAs()];
    const journal = this.isLive && !standIn ? this.journal : undefined;
    const [outputs, token, models] = [
      startOutputs(key),
      journal?.token() ?? null,
      new Set<string>(),
    ];
    let [cost, detail] = [0, ""];
    const results = await runner.run(this.side, ranges, {
      name: journal && `${key.slice(0, 16)}-${token}`,
      journal,
      standIn,
      onOutput: (output) => {
        outputs.add(output);
        detail ||= output.transcript.detail ?? "";
        if (output.transcript.model !== undefined) models.add(output.transcript.model);
      },
      onCall: ({ usage }) => {
        cost += usage?.cost ?? 0;
      },
    });
    const [said, graded] = await Promise.all([
      archive.evidence.put(outputs.packer),
      archive.evidence.put(packResults(key, results)),
    ]);
    const event: Measurement = {
      kind: "measurement",
      key,
      batch: this.batches.length,
      rules: RULES_VERSION,
      results: graded,
      outputs: said,
      journal: token,
      try: plan.try,
      calls: runner.priceOf(this.side, ranges),
      cost,
      ...(models.size > 0 && { models: [...models].sort() }),
    };
    return { event, results, round, detail };
  }

  hold(batch: HeldBatch): void {
    this.batches[batch.event.batch] = batch;
    this.joined = undefined;
  }

  /** Holds a batch, and has the archive record it at once. */
  async store({ event, ...batch }: HeldBatch): Promise<void> {
    const { archive, runner } = this.parts;
    // The rules then see it when they ask whether another round fits, and so does a replay.
    const spent = addSpent(event, runner.budget.takeWasted());
    this.hold({ ...batch, event: { ...event, ...spent } });
    await archive.write((transaction) => {
      this.record(transaction);
      this.catchUp(transaction.state, batch.round);
    });
  }

  /** Appends the batches that the archive lacks. One that another process stored first stands. */
  record({ state, append }: Transaction): void {
    for (const { event } of this.isBorrowed ? [] : this.batches) {
      const stored = state.get("measurements", this.storedAs())?.[event.batch];
      if (stored === undefined || stored.rules < event.rules) append(event);
    }
  }

  /** As an entry names it. Only what this try paid for counts against its limits. */
  get stored(): StoredSide {
    const batches = this.batches.map(({ event, round }): Batch => {
      const { calls, cost } = event.try === this.parts.plan.try ? event : NOTHING_SPENT;
      return { results: event.results, outputs: event.outputs, round, calls, cost };
    });
    return { key: this.key, batches };
  }

  /** Another evaluation may still be topping up the same baseline. */
  discardJournal(): void {
    if (!this.parts.archive.isBusy(this.lockName)) this.journal.discard();
  }

  /** Grades again what older rules graded. The subject is not run, so it buys no new sample. */
  async regrade(): Promise<void> {
    for (const { event, round } of this.batches) {
      if (event.rules >= RULES_VERSION || !this.parts.archive.evidence.has(event.outputs)) continue;
      const again = await this.gradeAgain(event, round);
      const { rules, results, outputs } = again.event;
      this.hold({ ...again, event: { ...event, rules, results, outputs } });
    }
  }

  /** If it has no batches yet, those of the same content under earlier locks, newest first. */
  findEarlier(state: LedgerState): { review: Review; batches: Measurement[] }[] {
    this.open(state);
    return (this.batches.length > 0 ? [] : state.earlierLocks).flatMap((lock) => {
      const key = this.storedAs(sampleKey(lock, this.side));
      const batches = state.get("measurements", key, lock);
      const review = state.get("review", state.get("harness", "", lock));
      return batches && review ? { review, batches } : [];
    });
  }

  /** Stores such batches under today's version, graded again, less the cases that are not the same. */
  carry(batches: readonly Measurement[], suiteOf: CaseFinder): Promise<void> {
    const { archive, plan } = this.parts;
    return this.whileAlone(0, async () => {
      const carried: Measurement[] = [];
      for (const earlier of batches) {
        // Attempts are numbered, so none can follow those that were pruned.
        if (!archive.evidence.has(earlier.outputs)) break;
        const { event, results } = await this.gradeAgain(earlier, 0, suiteOf);
        const unpaid = { journal: earlier.journal, try: null, ...NOTHING_SPENT };
        if (results.size > 0) carried.push({ ...event, batch: carried.length, ...unpaid });
      }
      await archive.write(({ state, append }) => {
        if (state.lock?.digest !== plan.lock || state.get("measurements", this.storedAs())) return;
        for (const event of carried) append(event);
      });
    });
  }

  private gradeAgain(
    { outputs }: Measurement,
    round: number,
    suiteOf?: CaseFinder,
  ): Promise<HeldBatch> {
    const { archive, runner } = this.parts;
    const { ranges, find } = loadOutputs(archive.evidence, outputs, this.side.target, suiteOf);
    return this.run(ranges, round, ({ role }, trial, question) => {
      const transcript = find(trial, question);
      if (!transcript && role === "judge" && runner.loaded.harness.paysJudge)
        runner.assertAffordable(1);
      return transcript;
    });
  }

  /** What a content's batches are stored under. Those from before a drop are not found again. */
  private storedAs(key: string = this.key): string {
    const name = this.version === undefined ? key : digestOf([key, this.version]);
    return this.drops === 0 ? name : digestOf([name, this.drops]);
  }

  private dropsIn(state: LedgerState): number {
    return state.get("drops", anchorKey(this.side.target.name, this.side.subject.name)) ?? 0;
  }

  /** Takes up what the archive holds and this does not. Says whether there was any. */
  private catchUp(state: LedgerState, round: number): boolean {
    const stored = this.isBorrowed ? [] : (state.get("measurements", this.storedAs()) ?? []);
    const fresh = stored.filter((event) => {
      const held = this.batches[event.batch]?.event;
      return held === undefined || (event.rules >= held.rules && event.results !== held.results);
    });
    for (const event of fresh) this.load(event, round);
    return fresh.length > 0;
  }

  private load(event: Measurement, round: number): void {
    this.hold({ event, results: readResults(this.parts.archive.evidence, event.results), round });
  }
}
