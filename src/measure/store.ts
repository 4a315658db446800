// The source of an evaluation's trials: what the archive holds is reused, if it can still be
// trusted, and the rest is run.
import { spentOn } from "../domain/entry.js";
import { isInstant } from "../domain/settings.js";
import type { Case } from "../domain/suite.js";
import type { SideName, TrialRange } from "../domain/trial.js";
import type { LedgerState } from "../ledger/state.js";
import { sumBy } from "../platform/collections.js";
import { mustImprove } from "../policy/improvement.js";
import type { Review } from "../policy/reviews/review.js";
import type { Due, Situation } from "../policy/situation.js";
import { withScores } from "../policy/test-status.js";
import { sampleKey } from "../subjects/plan.js";
import type { Side } from "../subjects/side.js";
import { allFinished } from "./executor.js";
import { measure, type Progressed, type TrialSource } from "./loop.js";
import { type Crashed, findDown, mayHoldOutage, settleCrashes } from "./outages.js";
import { makesCalls, type Parts, Sample } from "./sample.js";
import { BaselineCheck, isMixed, scrutinyAfter, scrutinyBefore } from "./staleness.js";

export class TrialStore implements TrialSource {
  /** In the order of the plan's subjects. Equal content is one sample, even on both sides. */
  readonly sides: Record<SideName, Sample | null>[] = [];
  /** Says which stored trials were dropped or stand in, and why. */
  readonly notes: string[] = [];
  private readonly samples = new Map<string, Sample>();
  private round = 0;
  /** No verdict stands for this change, though both of its sides may have been run before. */
  private isNewChange = false;

  private constructor(private readonly parts: Parts) {}

  /** Under the same harness, the trials of the review that a change `reverts` stand in, swapped. */
  static async create(
    parts: Parts,
    reverts?: Review,
    runsNothing: boolean = false,
  ): Promise<TrialStore> {
    const [{ plan, runner }, store] = [parts, new TrialStore(parts)];
    const undone = reverts?.lock === plan.lock ? reverts : undefined;
    const keyOf = (side: Side | null): string | undefined =>
      side ? sampleKey(plan.lock, side) : undefined;
    for (const { target, subject, baseline, candidate } of plan.subjects) {
      const stored = undone?.subjects.find(
        (each) =>
          each.target === target.name &&
          each.subject === subject &&
          each.candidate?.key === keyOf(baseline) &&
          each.baseline?.key === keyOf(candidate),
      );
      const isRun = candidate !== null && stored === undefined;
      if (isRun && runsNothing && makesCalls(target)) {
        store.notes.push(
          `${subject} was not scored under ${target.name}: its runner could not be used, and the archive has no trials of it as it would be now.`,
        );
        store.sides.push({ baseline: null, candidate: null });
        continue;
      }
      const version = isRun ? await runner.versionOf(target) : undefined;
      const sides = {
        baseline: baseline && store.sampleOf(baseline, version),
        candidate: candidate && store.sampleOf(candidate, version),
      };
      store.sides.push(sides);
      if (!undone || !stored?.baseline || !stored.candidate) continue;
      sides.baseline?.borrow(stored.candidate, undone.rules);
      sides.candidate?.borrow(stored.baseline, undone.rules);
      store.notes.push(
        `${subject} was not run again. Its scores are those that ${undone.id} measured on ${undone.time.slice(0, 10)}.`,
      );
    }
    return store;
  }

  get all(): Sample[] {
    return [...this.samples.values()];
  }

  get progress(): Progressed {
    return {
      subjects: this.parts.plan.subjects.map(({ target, subject, scope }, at) => ({
        target,
        subject,
        scope,
        baselineKey: this.sides[at]?.baseline?.key,
        baseline: this.sides[at]?.baseline?.results ?? null,
        candidate: this.sides[at]?.candidate?.results ?? null,
      })),
      spent: spentOn(this.all.map(({ stored }) => stored)),
    };
  }

  /** Whether a verdict on the stored trials could rest on an outage. */
  get mayHoldOutage(): boolean {
    return this.compared.some(mayHoldOutage);
  }

  /** Reads what the archive holds already. */
  open(state: LedgerState, isNewChange: boolean = false): void {
    this.isNewChange = isNewChange;
    for (const sample of this.all) sample.open(state);
    const [{ archive, plan, runner }, stored] = [this.parts, this.progress.spent];
    const all = state.get("spent", plan.try) ?? stored;
    runner.budget.resume(archive.journal(plan.try), { stored, all });
  }

  /** The paid calls that a round would take, less those that an interrupted run has made. */
  priceOf(due: readonly Due[]): number {
    return sumBy([...this.bySample(due)], ([{ side, journal }, ranges]) =>
      this.parts.runner.priceOf(side, ranges, journal),
    );
  }

  /** The paid calls of the first look at the stored baselines, when these trials are due. */
  priceOfChecks(due: readonly Due[]): number {
    return sumBy(this.checks(this.addsOnlyCases(due) ? [] : due), ({ baseline, firstLook }) =>
      this.parts.runner.priceOf(baseline.side, firstLook),
    );
  }

  /** Runs all that the rules ask for, against baselines that still behave as their stored trials say. */
  async measure(start: Situation): Promise<void> {
    const now = (): Situation => ({ ...start, ...this.progress });
    for (const sample of this.all) await sample.regrade();
    const due = start.rules.nextTrials(now());
    let checks = this.checks(due, now());
    if (this.addsOnlyCases(due)) {
      // The checks wait, and are needed only if old cases are then run further too.
      await this.run(due);
      const added = new Set(casesIn(due));
      if (casesIn(start.rules.nextTrials(now())).every((each) => added.has(each)))
        checks = this.checks([]);
    }
    await this.dropStale(checks);

    await measure(now(), this);
    // A service can also change its model during a run, or before one is resumed.
    const mixed = this.compared.filter(isMixed);
    await this.dropStale(
      mixed.map(({ baseline, candidate }) => new BaselineCheck(baseline, candidate, "proof")),
    );

    const measured = await measure(now(), this);
    if (!measured.subjects.some((each) => mustImprove(measured, each))) return;
    const scored = withScores(measured);
    await this.dropStale(
      this.compared.flatMap(({ baseline, candidate, at }) => {
        const scrutiny = baseline.older.length > 0 && scrutinyAfter(scored, at);
        return scrutiny ? new BaselineCheck(baseline, candidate, "proof", scrutiny) : [];
      }),
    );
    await measure(now(), this);
  }

  async run(due: readonly Due[]): Promise<Progressed> {
    const [{ runner }, work] = [this.parts, [...this.bySample(due)]];
    runner.assertAffordable(this.priceOf(due));
    const round = ++this.round;
    for (const [, ranges] of work) runner.expect(ranges);
    // What only computes goes one at a time, to bound memory. What waits goes all at once.
    for (const [sample, ranges] of work)
      if (!sample.isLive) sample.hold(await sample.run(ranges, round));
    const crashed: Crashed[] = [];
    const runLive = ([sample, ranges]: [Sample, TrialRange[]]): Promise<void> =>
      sample.whileAlone(round, async () => {
        const [{ side }, batch] = [sample, await sample.run(ranges, round)];
        const down = isInstant(side.target.traits) ? [] : findDown(side, ranges, batch.results);
        if (down.length === 0) return sample.store(batch);
        const sides = this.sides.find((each) => Object.values(each).includes(sample));
        const other = sides?.baseline === sample ? sides.candidate : sides?.baseline;
        crashed.push({ sample, other, ranges, batch, down });
      });
    await allFinished(work.filter(([{ isLive }]) => isLive).map(runLive));
    await settleCrashes(crashed, runner);
    return this.progress;
  }

  /** Has the run that resumes this one check its baselines again. */
  async noteOutage(): Promise<void> {
    for (const { journal } of this.compared.map(({ candidate }) => candidate)) {
      if (journal.transcripts().size > 0) journal.note({ outage: true });
      await journal.close();
    }
  }

  /** Once there is a verdict. */
  discardJournals(): void {
    for (const sample of this.all) sample.discardJournal();
  }

  private sampleOf(side: Side, version: string | undefined): Sample {
    const key = sampleKey(this.parts.plan.lock, side);
    const sample = this.samples.get(key) ?? new Sample(this.parts, side, version);
    this.samples.set(key, sample);
    return sample;
  }

  private bySample(due: readonly Due[]): Map<Sample, TrialRange[]> {
    return new Map(due.map(({ at, side, ranges }) => [this.sides[at]?.[side] as Sample, ranges]));
  }

  /** The subjects whose two sides are different content that is really run or judged. */
  private get compared(): (Record<SideName, Sample> & { at: number })[] {
    return this.sides.flatMap(({ baseline, candidate }, at) => {
      if (!baseline || !candidate || baseline === candidate || baseline.isBorrowed) return [];
      const { traits, varies } = baseline.side.target;
      return isInstant(traits) && !varies ? [] : { baseline, candidate, at };
    });
  }

  /** Whether a round is all new cases. It then sets no fresh trial against an old one, and needs no check. */
  private addsOnlyCases(due: readonly Due[]): boolean {
    const isNew = ([{ batches, isLive }, ranges]: [Sample, TrialRange[]]): boolean =>
      !isLive || (batches.length > 0 && ranges.every(({ first }) => first === 1));
    return !this.isNewChange && due.length > 0 && [...this.bySample(due)].every(isNew);
  }

  /** The stored baselines to check before these trials run. */
  private checks(due: readonly Due[], situation?: Situation): BaselineCheck[] {
    const isDue = this.bySample(due);
    return this.compared.flatMap((sides) => {
      const { baseline, candidate, at } = sides;
      const { journal, batches, older, key } = candidate;
      const [hasRun, isResumed] = [batches.length > 0, journal.transcripts().size > 0];
      const hasComeBack = hasRun && older.length === batches.length;
      const isOld =
        baseline.batches.length > 0 && (isDue.has(candidate) || (this.isNewChange && hasComeBack));
      // A run that resumes has made its check. But a service may return from an outage changed.
      if (!isOld || (isResumed && journal.notes().length === 0))
        return mayHoldOutage(sides) ? new BaselineCheck(baseline, candidate, "recovery") : [];
      // A text that comes back, and has never failed, has no bad sample to be rid of.
      const record = situation?.history.recordOf(candidate.side.subject.name);
      const isBlameless =
        hasComeBack &&
        record?.unfinished.every((run) => run.try === this.parts.plan.try) &&
        !record.tries.some(({ sample }) => sample?.includes(key));
      const grounds = isResumed || (hasRun && !isBlameless) ? "proof" : "doubt";
      return new BaselineCheck(
        baseline,
        candidate,
        grounds,
        situation && scrutinyBefore(situation, at),
      );
    });
  }

  /** Drops both sides' stored trials wherever a check fails. */
  private async dropStale(checks: readonly BaselineCheck[]): Promise<void> {
    const { archive, runner } = this.parts;
    await allFinished(
      checks.map(async (check) => {
        const why = await check.run(runner);
        if (why === undefined) return;
        const [{ baseline, candidate }, reason] = [check, `the base ${why}`];
        for (const { journal } of [baseline, candidate]) journal.clear();
        await archive.write((transaction) => {
          baseline.drop(transaction, reason);
          for (const sample of [baseline, candidate]) sample.open(transaction.state);
        });
        this.notes.push(
          `The stored trials of ${baseline.side.subject.name} were not used, since ${reason}.`,
        );
      }),
    );
  }
}

function casesIn(round: readonly Due[]): Case[] {
  return round.flatMap(({ ranges }) => ranges.flatMap(({ cases }) => cases));
}
