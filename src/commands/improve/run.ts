// A night while it runs: the best version so far, what is left to spend, and its trials.

import { judgedGates } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { countPaidCalls, firstTrials, type Spent } from "../../domain/trial.js";
import {
  type Allowance,
  type BudgetOptions,
  limitPassed,
  reserveFor,
} from "../../improve/allowance.js";
import type { Idea, Stop } from "../../improve/night.js";
import type { Propose, Setting } from "../../improve/proposer.js";
import type { NightRecord } from "../../ledger/state.js";
import { Budget } from "../../measure/budget.js";
import { TrialStore } from "../../measure/store.js";
import { TrialRunner } from "../../measure/trial-runner.js";
import { digestOf } from "../../platform/digest.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { sandboxFailure } from "../../platform/sandbox/bubblewrap.js";
import type { Due } from "../../policy/situation.js";
import type { PlannedSubject } from "../../subjects/plan.js";
import type { Project } from "../project/project.js";

export interface Parts extends Setting {
  project: Project;
  options: Setting["options"] & BudgetOptions;
  /** With its suites split. */
  loaded: Loaded;
  allowance: Allowance;
  propose: Propose;
}

export class Run {
  /** The base, with every step that was kept. */
  best: Snapshot;
  readonly ideas: Idea[] = [];
  /** The subjects that the final test will have to run. */
  readonly changed = new Set<string>();
  /** Digests of the versions that were tried, without their whitespace. */
  readonly seen = new Map<string, number>();
  /** What the proposer has spent in the round that is under way. */
  proposing = new Budget();
  readonly runner: TrialRunner;

  constructor(
    readonly parts: Parts,
    /** As the archive had it when it was last read. */
    public record: NightRecord,
  ) {
    const { project, loaded, harness, allowance, options } = parts;
    this.best = project.base.snapshot;
    // It stops a batch whose cost was not foreseen.
    const settings = { ...harness.settings, max_cost: allowance.cost };
    this.runner = new TrialRunner(
      { ...loaded, harness: { ...harness, settings } },
      { ...options, needsSandbox: !sandboxFailure() },
    );
  }

  /** A batch that a limit cut off is in no entry, but the budget has counted it. */
  get choosing(): Spent {
    const { calls, cost } = this.record.choosing;
    return { calls, cost: Math.max(cost, this.runner.budget.spent.cost) };
  }

  get opinions(): number {
    const { harness } = this.parts;
    return (
      harness.settings.auditors.length + judgedGates(harness).filter(({ runner }) => runner).length
    );
  }

  /** It stands for whichever subject the next round will change. */
  get firstSubject(): string[] {
    return this.parts.sides.slice(0, 1).map(({ subject }) => subject.name);
  }

  /** The proposer's call, and one attempt at each case. The first round runs the base too. */
  get priceOfRound(): number {
    const { harness, sides } = this.parts;
    const calls = sides
      .filter(({ subject }) => this.firstSubject.includes(subject.name))
      .map(({ target }) => countPaidCalls(harness, target, firstTrials({ ...target, attempts: 1 })))
      .reduce((sum, each) => sum + each, 0);
    return 1 + (this.record.choosing.calls === 0 ? 2 : 1) * calls;
  }

  /** What is left, with or without the share of a final test that also covers these subjects. */
  left(alsoChanged?: readonly string[]): Spent {
    const { allowance, harness, sides } = this.parts;
    const { choosing, record } = this;
    const names = alsoChanged === undefined ? [] : [...this.changed, ...alsoChanged];
    const targets = sides.flatMap((side) => (names.includes(side.subject.name) ? side.target : []));
    const spoken = [
      choosing,
      record.proposing,
      this.proposing.spent,
      reserveFor(harness, targets, allowance, choosing),
    ];
    // The final test also asks models about the change itself.
    if (targets.length > 0) spoken.push({ calls: this.opinions, cost: 0 });
    const less = (key: keyof Spent): number =>
      spoken.reduce((rest, each) => rest - each[key], allowance[key]);
    return { calls: less("calls"), cost: less("cost") };
  }

  limitPassedBy(calls: number, alsoChanged: readonly string[]): Stop | undefined {
    return limitPassed(this.left(alsoChanged), calls, this.choosing);
  }

  /** A night's trials are its own: those that chose a step may not be the ones that prove it. */
  async openStore(subjects: PlannedSubject[]): Promise<TrialStore> {
    const { project, loaded, options } = this.parts;
    const { digest } = this.record;
    const lock = digestOf([project.lock.digest, digest]);
    const store = await TrialStore.create({
      ...{ archive: project.archive, loaded, runner: this.runner },
      plan: { lock, subjects, changes: [], try: digest, change: digest },
      options: { ...options, all: true },
    });
    await project.archive.write(({ state }) => store.open(state));
    return store;
  }

  /** Runs the trials, unless that would pass a limit, which it then names. */
  async measure(store: TrialStore, due: readonly Due[]): Promise<Stop | undefined> {
    const { subjects, spent: before } = store.progress;
    const calls = due.reduce((sum, { at, ranges }) => {
      const { target } = subjects[at] as (typeof subjects)[number];
      return sum + countPaidCalls(this.parts.harness, target, ranges);
    }, 0);
    const changed = subjects.filter(({ baseline, candidate }) => baseline !== candidate);
    const limit = this.limitPassedBy(
      calls,
      changed.map(({ subject }) => subject),
    );
    if (limit !== undefined) return limit;
    // The candidate goes first, so that a kill between the sides shows as a baseline that is behind.
    for (const side of ["candidate", "baseline"]) {
      const some = due.filter((each) => each.side === side);
      if (some.length > 0) await store.run(some);
    }
    const { spent } = store.progress;
    store.discardJournals();
    const total = (key: keyof Spent): number =>
      this.record.choosing[key] + spent[key] - before[key];
    this.record = { ...this.record, choosing: { calls: total("calls"), cost: total("cost") } };
    return undefined;
  }
}
