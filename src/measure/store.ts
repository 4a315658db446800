// The source of an evaluation's trials. What the archive holds is reused, and the rest is run,
// journaled and stored one batch at a time, so that no call is paid for twice.

import { type EventOf, spentOn } from "../domain/entry.js";
import type { Loaded } from "../domain/loaded.js";
import { joinResults, type Results } from "../domain/result.js";
import { RULES_VERSION } from "../domain/rules.js";
import { callLimit, isInstant } from "../domain/settings.js";
import type { Case } from "../domain/suite.js";
import { countPaidCalls, countTrials, type SideName, type TrialRange } from "../domain/trial.js";
import { HarnessError } from "../errors.js";
import type { Archive } from "../ledger/archive/archive.js";
import type { Journal } from "../ledger/archive/journal.js";
import { packResults, startOutputs } from "../ledger/archive/records.js";
import type { LedgerState } from "../ledger/state.js";
import type { Usage } from "../policy/evaluation.js";
import { anchorKey } from "../policy/retries/record.js";
import type { Review } from "../policy/reviews/review.js";
import type { Due, ScoredSituation, Situation } from "../policy/situation.js";
import { type Plan, sampleKey } from "../subjects/plan.js";
import type { Side } from "../subjects/side.js";
import { loadOutputs, type StoredOutputs } from "./archived-trials.js";
import { addUsage, assertAffordable, NO_USAGE, sumUsage } from "./budget.js";
import { type EarlierTarget, underToday } from "./earlier.js";
import { allFinished } from "./executor.js";
import { ExtraCalls } from "./extra-calls.js";
import type { Progressed, TrialSource } from "./loop.js";
import type { RunOptions } from "./options.js";
import { findControls, findDown, nothingAnswers, retryCrashes, shareACrash } from "./outages.js";
import { type HeldBatch, Sample } from "./sample.js";
import { BaselineCheck, scrutinyAfter, scrutinyBefore } from "./staleness.js";
import type { Recording, TrialRunner } from "./trial-runner.js";

interface Parts {
  archive: Archive;
  loaded: Loaded;
  plan: Plan;
  runner: TrialRunner;
  options: RunOptions;
}

interface RunBatch extends HeldBatch {
  ranges: readonly TrialRange[];
  usage: Usage;
  /** What went wrong in the first trial that did. */
  detail: string;
}

export class TrialStore implements TrialSource {
  /** In the order of the plan's subjects. Equal content is one sample, even on both sides. */
  readonly sides: Record<SideName, Sample | null>[] = [];
  /** Says which stored trials were dropped or stand in, and why. */
  readonly notes: string[] = [];
  private readonly samples = new Map<string, Sample>();
  private readonly extra: ExtraCalls;
  private used: Usage = NO_USAGE;
  private round = 0;
  /** No verdict stands for this change, though both of its sides may have been run before. */
  private isNewChange = false;

  private constructor(private readonly parts: Parts) {
    this.extra = new ExtraCalls(parts.loaded.harness, parts.runner, parts.options.all);
  }

  /** Under the same harness, the trials of the review that a change `reverts` stand in, swapped. */
  static async create(
    parts: Parts,
    reverts?: Review,
    runsNothing: boolean = false,
  ): Promise<TrialStore> {
    const { plan, runner } = parts;
    const store = new TrialStore(parts);
    const undone = reverts?.lock === plan.lock ? reverts : undefined;
    for (const { target, subject, baseline, candidate } of plan.subjects) {
      const record = undone?.subjects.find(
        (each) => each.target === target.name && each.subject === subject,
      );
      const keyOf = (side: Side | null): string | undefined =>
        side ? sampleKey(plan.lock, side) : undefined;
      const isSame =
        keyOf(baseline) === record?.candidate?.key && keyOf(candidate) === record?.baseline?.key;
      if (candidate && !isSame && runsNothing) {
        store.notes.push(
          `${subject} was not scored under ${target.name}: its runner could not be used, and the archive has no trials of it as it would be now.`,
        );
        store.sides.push({ baseline: null, candidate: null });
        continue;
      }
      const stored = isSame ? record : undefined;
      const version = candidate && !stored ? await runner.versionOf(target) : undefined;
      const sides = {
        baseline: baseline && store.sampleOf(baseline, version),
        candidate: candidate && store.sampleOf(candidate, version),
      };
      if (undone && stored?.baseline && stored.candidate) {
        sides.baseline?.borrow(stored.candidate, undone.rules);
        sides.candidate?.borrow(stored.baseline, undone.rules);
        store.notes.push(
          `${subject} was not run again. Its scores are those that ${undone.id} measured on ${undone.time.slice(0, 10)}.`,
        );
      }
      store.sides.push(sides);
    }
    return store;
  }

  /** The calls that this evaluation has made, or has taken over from an interrupted one. */
  get usage(): Usage {
    return sumUsage([this.used, this.extra.usage]);
  }

  get all(): Sample[] {
    return [...this.samples.values()];
  }

  /** Reads what the archive holds already. */
  open(state: LedgerState, isNewChange: boolean = false): void {
    this.isNewChange = isNewChange;
    for (const sample of this.all) sample.open(state);
    const { archive, plan, runner } = this.parts;
    const stored = this.progress.spent;
    runner.budget.resume(archive.journal(plan.try), {
      stored,
      all: state.get("spent", plan.try) ?? stored,
    });
  }

  get progress(): Progressed {
    const { plan } = this.parts;
    return {
      subjects: plan.subjects.map(({ target, subject, scope }, at) => ({
        target,
        subject,
        scope,
        baselineKey: this.sides[at]?.baseline?.key,
        baseline: this.sides[at]?.baseline?.results ?? null,
        candidate: this.sides[at]?.candidate?.results ?? null,
      })),
      spent: spentOn(this.all.map((sample) => sample.stored(plan.try))),
    };
  }

  /** The paid calls that a round would take, less those that an interrupted run has made. */
  priceOf(due: readonly Due[]): number {
    const { archive, loaded } = this.parts;
    return [...this.bySample(due)].reduce((sum, [{ name, side }, ranges]) => {
      const made = archive.journal(name).transcripts();
      return sum + countPaidCalls(loaded.harness, side.target, ranges, made);
    }, 0);
  }

  async run(due: readonly Due[]): Promise<Progressed> {
    const { runner, loaded, options } = this.parts;
    const limit = callLimit(loaded.harness.settings);
    assertAffordable(this.priceOf(due), limit, options.all, runner.budget.spent.calls);
    this.round += 1;
    const work = [...this.bySample(due)].map(([sample, ranges]) => ({
      sample,
      ranges,
      isLive: sample.isLive,
    }));
    for (const { ranges } of work) runner.expect(ranges);
    // What only computes goes one at a time, to bound memory. What waits goes all at once.
    for (const { sample, ranges } of work.filter(({ isLive }) => !isLive))
      this.hold(sample, await this.runBatch(sample, ranges));
    const live = work.filter(({ isLive }) => isLive);
    const withCrashes = new Map<Sample, RunBatch>();
    await allFinished(
      live.map(({ sample, ranges }) =>
        this.whileAlone(sample, async (journal) => {
          const batch = await this.runBatch(sample, ranges, { journal });
          const { side } = sample;
          if (isInstant(side.target.traits) || findDown(side, ranges, batch.results).length === 0)
            return this.store(sample, batch);
          withCrashes.set(sample, batch);
        }),
      ),
    );
    await this.settleCrashes(withCrashes);
    return this.progress;
  }

  /** Whether a verdict on the stored trials could rest on an outage. */
  get mayHoldOutage(): boolean {
    return this.compared.some(mayHoldOutage);
  }

  /** The paid calls of the first look at the stored baselines, when these trials are due. */
  priceOfChecks(due: readonly Due[]): number {
    return this.checks(this.addsOnlyCases(due) ? [] : due).reduce(
      (sum, { baseline, firstLook }) => sum + this.priceFor(baseline.side, firstLook),
      0,
    );
  }

  /** Whether a round is all new cases. It then sets no fresh trial against an old one, and needs no check. */
  private addsOnlyCases(due: readonly Due[]): boolean {
    const isNew = ([{ batches, isLive }, ranges]: [Sample, TrialRange[]]): boolean =>
      !isLive || (batches.length > 0 && ranges.every(({ first }) => first === 1));
    return !this.isNewChange && due.length > 0 && [...this.bySample(due)].every(isNew);
  }

  /** Drops the stored trials of each subject whose baseline no longer behaves as they say. */
  async dropStale(situation: Situation): Promise<void> {
    const due = situation.rules.nextTrials(situation);
    let checks = this.checks(due, situation);
    if (this.addsOnlyCases(due)) {
      // The checks wait, and are needed only if old cases are then run further too.
      const more = situation.rules.nextTrials({ ...situation, ...(await this.run(due)) });
      const casesIn = (round: readonly Due[]): Case[] =>
        round.flatMap(({ ranges }) => ranges.flatMap(({ cases }) => cases));
      const added = new Set(casesIn(due));
      if (casesIn(more).every((each) => added.has(each))) checks = this.checks([], situation);
    }
    await this.dropFailing(checks);
  }

  /** The same once the trials are in, where a baseline has had only one look so far. */
  async dropMisleading(situation: ScoredSituation): Promise<void> {
    await this.dropFailing(
      this.compared.flatMap(({ baseline, candidate, at }) => {
        const scrutiny = this.isOld(baseline, candidate) && scrutinyAfter(situation, at);
        return scrutiny ? new BaselineCheck(baseline, candidate, "proof", scrutiny) : [];
      }),
    );
  }

  private async dropFailing(checks: readonly BaselineCheck[]): Promise<void> {
    const { archive } = this.parts;
    await allFinished(
      checks.map(async (check) => {
        const why = await check.run(this.extra);
        if (why === undefined) return;
        const { baseline, candidate } = check;
        const [target, subject] = [baseline.side.target.name, baseline.side.subject.name];
        const reason = `the base ${why}`;
        for (const { name } of [baseline, candidate]) archive.journal(name).clear();
        await archive.write(({ state, append }) => {
          // Another process may have found the same meanwhile.
          if ((state.get("drops", anchorKey(target, subject)) ?? 0) === baseline.drops)
            append({ kind: "dropped", target, subject, reason });
          for (const sample of [baseline, candidate]) sample.open(state);
        });
        this.notes.push(`The stored trials of ${subject} were not used, since ${reason}.`);
      }),
    );
  }

  /** Grades again what older rules graded. The subject is not run, so it buys no new sample. */
  async regrade(): Promise<void> {
    const { archive } = this.parts;
    for (const sample of this.all) {
      for (const { event, round } of sample.batches) {
        if (event.rules >= RULES_VERSION || !archive.evidence.has(event.outputs)) continue;
        const { ranges, find } = loadOutputs(archive.evidence, event.outputs, sample.side.target);
        const batch = await this.gradeAgain(sample, { ranges, find });
        const { rules, results, outputs } = batch.event;
        this.hold(sample, { ...batch, event: { ...event, rules, results, outputs }, round });
      }
    }
  }

  /** Grades an earlier version's batches under today's, less the cases that are not the same. */
  carry(
    sample: Sample,
    batches: readonly EventOf<"measurement">[],
    earlier: EarlierTarget,
  ): Promise<void> {
    const { archive, plan } = this.parts;
    return this.whileAlone(sample, async () => {
      const carried: EventOf<"measurement">[] = [];
      for (const { outputs, journal } of batches) {
        // Attempts are numbered, so none can follow those that were pruned.
        if (!archive.evidence.has(outputs)) break;
        const stored = loadOutputs(archive.evidence, outputs, earlier.target);
        const moved = underToday(stored, sample.side.target, earlier);
        if (moved.ranges.length === 0) continue;
        const { event } = await this.gradeAgain(sample, moved);
        carried.push({ ...event, batch: carried.length, journal, try: null, calls: 0, cost: 0 });
      }
      await archive.write(({ state, append }) => {
        if (state.lock?.digest !== plan.lock || state.get("measurements", sample.storedAs)) return;
        for (const event of carried) append(event);
      });
    });
  }

  private gradeAgain(sample: Sample, { ranges, find }: StoredOutputs): Promise<RunBatch> {
    const { loaded, options } = this.parts;
    return this.runBatch(sample, ranges, {
      standIn({ role }, trial, question) {
        const transcript = find(trial, question);
        if (transcript === undefined && role === "judge" && loaded.harness.paysJudge)
          assertAffordable(1, undefined, options.all);
        return transcript;
      },
    });
  }

  /** Has the run that resumes this one check its baselines again. */
  noteOutage(): void {
    for (const { candidate } of this.compared) {
      const journal = this.parts.archive.journal(candidate.name);
      if (journal.transcripts().size > 0) journal.note({ outage: true });
    }
  }

  /** Once there is a verdict. Another evaluation may still be topping up the same baseline. */
  discardJournals(): void {
    const { archive } = this.parts;
    for (const { name } of this.all)
      if (!archive.isBusy(`measure-${name}`)) archive.journal(name).discard();
  }

  private sampleOf(side: Side, version: string | undefined): Sample {
    const fresh = new Sample(this.parts.plan.lock, side, version, this.parts.archive.evidence);
    const sample = this.samples.get(fresh.key) ?? fresh;
    this.samples.set(sample.key, sample);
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

  /** A candidate's trials that were carried over from an earlier version are as old as the baseline's. */
  private isOld(baseline: Sample, candidate: Sample): boolean {
    return (
      baseline.batches.some(({ event }) => event.try !== this.parts.plan.try) &&
      !candidate.isBorrowed
    );
  }

  private checks(due: readonly Due[], situation?: Situation): BaselineCheck[] {
    const { archive } = this.parts;
    const isDue = this.bySample(due);
    return this.compared.flatMap((sides) => {
      const { baseline, candidate } = sides;
      const journal = archive.journal(candidate.name);
      const isResumed = journal.transcripts().size > 0;
      // A run that resumes has made its check. But a service may return from an outage changed.
      const isOld = this.isOld(baseline, candidate) && isDue.has(candidate);
      const isOldText =
        this.isNewChange &&
        candidate.batches.length > 0 &&
        candidate.batches.every(({ event }) => event.try !== this.parts.plan.try) &&
        baseline.batches.length > 0;
      if (!(isOld || isOldText) || (isResumed && journal.notes().length === 0))
        return mayHoldOutage(sides) ? new BaselineCheck(baseline, candidate, "recovery") : [];
      // A text that comes back, and has never failed, has no bad sample to be rid of.
      const record = situation?.history.recordOf(candidate.side.subject.name);
      const isBlameless =
        candidate.batches.every(({ event }) => event.try !== this.parts.plan.try) &&
        record?.unfinished.every((run) => run.try === this.parts.plan.try) &&
        !record.tries.some(({ sample }) => sample?.includes(candidate.key));
      const hasTrials = isResumed || (candidate.batches.length > 0 && !isBlameless);
      const scrutiny = situation && scrutinyBefore(situation, sides.at);
      return new BaselineCheck(baseline, candidate, hasTrials ? "proof" : "doubt", scrutiny);
    });
  }

  /** Stores batches that hold crashes, once it is known that these are no outage. */
  private async settleCrashes(batches: ReadonlyMap<Sample, RunBatch>): Promise<void> {
    const seen = (sample: Sample): Results =>
      joinResults(sample.results, batches.get(sample)?.results ?? new Map());
    const crashes = [...batches].map(([sample, batch]) => {
      const down = findDown(sample.side, batch.ranges, batch.results);
      const sides = this.sides.find((each) => Object.values(each).includes(sample));
      const other = sides?.baseline === sample ? sides.candidate : sides?.baseline;
      const controls = [other ?? sample, sample]
        .map((each) => findControls(each.side, seen(each), down))
        .find((found) => found.length > 0);
      return { sample, batch, down, controls, isAlone: !other };
    });
    try {
      for (const { sample, batch, down, controls, isAlone } of crashes) {
        const { side } = sample;
        if (controls === undefined && !isAlone) throw nothingAnswers(side, batch.detail);
        await this.whileAlone(sample, async (journal) => {
          const retried = await retryCrashes(side, down, controls ?? [], this.extra);
          for (const [key, transcript] of retried) journal.add(key, transcript);
          if (retried.size === 0) return this.store(sample, batch);
          await this.store(sample, await this.runBatch(sample, batch.ranges, { journal }));
        });
      }
    } catch (error) {
      // A run in which nothing answered has shown nobody anything.
      const isOutage = error instanceof HarnessError && error.code === "RUNNER_FAILED";
      for (const { sample, batch, down, isAlone } of isOutage ? crashes : []) {
        const journal = this.parts.archive.journal(sample.name);
        if (!isAlone && down.length === countTrials(batch.ranges)) journal.clear();
      }
      throw error;
    }
  }

  private priceFor({ target }: Side, ranges: readonly TrialRange[]): number {
    return countPaidCalls(this.parts.loaded.harness, target, ranges);
  }

  private whileAlone(sample: Sample, work: (journal: Journal) => Promise<void>): Promise<void> {
    const { archive } = this.parts;
    return archive.exclusively(`measure-${sample.name}`, async () => {
      // Another process may have run these trials while this one waited.
      if (await archive.write(({ state }) => sample.catchUp(state, this.round))) return;
      const journal = archive.journal(sample.name);
      await work(journal).finally(() => journal.close());
    });
  }

  private hold(sample: Sample, batch: RunBatch): void {
    this.used = sumUsage([this.used, batch.usage]);
    sample.hold(batch);
  }

  private async store(sample: Sample, batch: RunBatch): Promise<void> {
    // The rules then see it when they ask whether another round fits, and so does a replay.
    const wasted = this.parts.runner.budget.takeWasted();
    const { calls, cost } = batch.event;
    const event = { ...batch.event, calls: calls + wasted.calls, cost: cost + wasted.cost };
    this.hold(sample, { ...batch, event });
    await this.parts.archive.write((transaction) => {
      sample.record(transaction);
      sample.catchUp(transaction.state, this.round);
    });
  }

  private async runBatch(
    { storedAs: key, side, batches }: Sample,
    ranges: readonly TrialRange[],
    recording: Recording & { journal?: Journal } = {},
  ): Promise<RunBatch> {
    const { archive, runner, plan } = this.parts;
    const [collected, token] = [startOutputs(key), recording.journal?.token() ?? null];
    let [usage, detail] = [NO_USAGE, ""];
    const models = new Set<string>();
    const results = await runner.run(side, ranges, {
      ...recording,
      name: token === null ? undefined : `${key.slice(0, 16)}-${token}`,
      onOutput: (output) => {
        collected.add(output);
        detail ||= output.transcript.detail ?? "";
        if (output.transcript.model !== undefined) models.add(output.transcript.model);
      },
      onCall: (transcript, call) => {
        usage = addUsage(usage, transcript, call);
      },
    });
    const [outputs, graded] = await Promise.all([
      archive.evidence.put(collected.packer),
      archive.evidence.put(packResults(key, results)),
    ]);
    const event = {
      kind: "measurement",
      key,
      batch: batches.length,
      rules: RULES_VERSION,
      results: graded,
      outputs,
      journal: token,
      try: plan.try,
      calls: this.priceFor(side, ranges),
      cost: usage.cost ?? 0,
      ...(models.size > 0 && { models: [...models].sort() }),
    } as const;
    return { event, results, round: this.round, ranges, usage, detail };
  }
}

function mayHoldOutage({ baseline, candidate }: Record<SideName, Sample>): boolean {
  return (
    !isInstant(baseline.side.target.traits) && shareACrash(baseline.results, candidate.results)
  );
}
