// A night while it runs: the best version so far, what is left to spend, and its trials.
import { judgedGates } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { isMustPass } from "../../domain/suite.js";
import type { Transcript } from "../../domain/transcript.js";
import { countPaidCalls, firstTrials, type Spent } from "../../domain/trial.js";
import { HarnessError } from "../../errors.js";
import {
  type Allowance,
  type BudgetOptions,
  limitPassed,
  reserveFor,
} from "../../improve/allowance.js";
import type { PracticeRow } from "../../improve/brief.js";
import type { Idea, Stop } from "../../improve/night.js";
import type { Propose, Setting } from "../../improve/proposer.js";
import { readOutputs } from "../../ledger/archive/records.js";
import type { NightRecord } from "../../ledger/state.js";
import { Budget } from "../../measure/budget.js";
import { withSuites } from "../../measure/practice.js";
import type { Sample } from "../../measure/sample.js";
import { TrialStore } from "../../measure/store.js";
import { TrialRunner } from "../../measure/trial-runner.js";
import { digestOf } from "../../platform/digest.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { sandboxFailure } from "../../platform/sandbox/bubblewrap.js";
import { dueFor } from "../../policy/next-trials.js";
import type { Due } from "../../policy/situation.js";
import type { PlannedSubject } from "../../subjects/plan.js";
import { sideOf } from "../../subjects/side.js";
import type { Project } from "../project/project.js";
import { type TryRow, tableRows } from "../try.js";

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
      { ...options, all: true, needsSandbox: !sandboxFailure() },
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
    const { project } = this.parts;
    const { digest } = this.record;
    const lock = digestOf([project.lock.digest, digest]);
    const plan = { lock, subjects, try: digest };
    const store = await TrialStore.create({ archive: project.archive, plan, runner: this.runner });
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

// The practice cases of a night. Each version is run on them once, whoever asks first.

/** With no ids, it runs them all. */
export async function practise(
  run: Run,
  snapshot: Snapshot,
  ids: readonly string[] = [],
): Promise<PracticeRow[]> {
  const { harness, sides } = run.parts;
  const planned: PlannedSubject[] = [];
  for (const { target, subject } of sides) {
    const [baseline = null, candidate = null] = await Promise.all(
      [run.best, snapshot].map((each) => sideOf(harness, target, subject.name, each)),
    );
    if (candidate !== null) planned.push({ target, subject: subject.name, baseline, candidate });
  }
  const store = await run.openStore(planned);
  const isWanted = (id: string): boolean => ids.length === 0 || ids.includes(id);
  const due = dueFor(
    store.progress.subjects,
    () =>
      (suite, { id }) =>
        Number(!suite.holdout && isWanted(id)),
  );
  if (due.length > 0 && (await run.measure(store, due)) !== undefined)
    throw new HarnessError("PAID_CALLS", { message: "The budget has no room for these cases." });
  return store.sides.flatMap(({ candidate }) => rowsOf(run, candidate as Sample, isWanted));
}

function rowsOf(
  { parts }: Run,
  { side, results, batches }: Sample,
  isWanted: (id: string) => boolean,
): PracticeRow[] {
  const { evidence } = parts.project.archive;
  const transcripts = new Map<string, Transcript>();
  for (const { event } of batches.filter((each) => evidence.has(each.event.outputs)))
    for (const { suite, case: id, attempt, question, transcript } of readOutputs(
      evidence,
      event.outputs,
    ))
      if (question === undefined) transcripts.set(`${suite}/${attempt}/${id}`, transcript);
  return side.target.suites.flatMap((suite) => {
    const cases = suite.holdout ? [] : suite.cases.filter(({ id }) => isWanted(id));
    const rows = tableRows(withSuites(side, [{ ...suite, cases }]), results, transcripts);
    return cases.map((each, at) => {
      const { history, turns } = each;
      return { ...(rows[at] as TryRow), must_pass: isMustPass(suite, each), history, turns };
    });
  });
}
