// The source of an evaluation's trials. What the archive holds is reused, and the rest is run,
// journaled and stored one batch at a time, so that no call is paid for twice.

import { spentOn } from "../domain/entry.js";
import type { Loaded } from "../domain/loaded.js";
import type { Result, Results } from "../domain/result.js";
import { RULES_VERSION } from "../domain/rules.js";
import { isInstant } from "../domain/settings.js";
import {
  countPaidCalls,
  NOTHING_SPENT,
  SIDES,
  type SideName,
  type TrialRange,
} from "../domain/trial.js";
import { HarnessError } from "../errors.js";
import type { Archive } from "../ledger/archive/archive.js";
import type { Journal } from "../ledger/archive/journal.js";
import { packResults, startOutputs } from "../ledger/archive/records.js";
import type { LedgerState } from "../ledger/state.js";
import { digestOf } from "../platform/digest.js";
import type { Usage } from "../policy/evaluation.js";
import type { Review } from "../policy/reviews/review.js";
import type { Due } from "../policy/situation.js";
import { type Plan, sampleKey } from "../subjects/plan.js";
import type { Side } from "../subjects/side.js";
import { loadOutputs } from "./archived-trials.js";
import { addUsage, assertAffordable, NO_USAGE, sumUsage } from "./budget.js";
import { allFinished } from "./executor.js";
import type { Progressed, TrialSource } from "./loop.js";
import type { RunOptions } from "./options.js";
import { type HeldBatch, Sample } from "./sample.js";
import type { Recording, TrialRunner } from "./trial-runner.js";

interface Parts {
  archive: Archive;
  loaded: Loaded;
  plan: Plan;
  runner: TrialRunner;
  options: RunOptions;
}

/** A batch in which the subject never answered. It is stored only if the other side did. */
interface Silent extends HeldBatch {
  detail: string;
}

export class TrialStore implements TrialSource {
  /** The calls that this evaluation has made, or has taken over from an interrupted one. */
  usage: Usage = NO_USAGE;
  /** In the order of the plan's subjects. Equal content is one sample, even on both sides. */
  readonly sides: Record<SideName, Sample | null>[] = [];
  private readonly samples = new Map<string, Sample>();
  private round = 0;

  private constructor(private readonly parts: Parts) {}

  /** Under the same harness, the trials of the review that a change `reverts` stand in, swapped. */
  static async create(parts: Parts, reverts?: Review): Promise<TrialStore> {
    const { plan, runner } = parts;
    const store = new TrialStore(parts);
    const lender = reverts?.lock === plan.lock ? reverts : undefined;
    for (const { target, subject, baseline, candidate } of plan.subjects) {
      const lent = lender?.subjects.find(
        (each) => each.target === target.name && each.subject === subject,
      );
      const version = candidate && !lent ? await runner.versionOf(target) : undefined;
      const sides = {
        baseline: baseline && store.sampleOf(baseline, version),
        candidate: candidate && store.sampleOf(candidate, version),
      };
      if (lender && lent?.baseline && lent.candidate) {
        sides.baseline?.borrow(lent.candidate, lender.rules);
        sides.candidate?.borrow(lent.baseline, lender.rules);
      }
      store.sides.push(sides);
    }
    return store;
  }

  get all(): Sample[] {
    return [...this.samples.values()];
  }

  /** Reads what the archive holds already. */
  open(state: LedgerState): void {
    for (const sample of this.all) sample.catchUp(state, 0);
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
    const { runner, options, loaded } = this.parts;
    assertAffordable(
      this.priceOf(due),
      loaded.harness.settings.max_calls,
      options.all,
      runner.budget.spent.calls,
    );
    this.round += 1;
    const work = [...this.bySample(due)].map(([sample, ranges]) => ({
      sample,
      ranges,
      isLive: sample.isLive,
    }));
    for (const { ranges } of work) runner.expect(ranges);
    // What only computes goes one at a time, to bound memory. What waits goes all at once.
    for (const { sample, ranges } of work.filter(({ isLive }) => !isLive))
      sample.hold(await this.runBatch(sample, ranges));
    const silent = new Map<Sample, Silent>();
    await allFinished(
      work
        .filter(({ isLive }) => isLive)
        .map(async ({ sample, ranges }) => {
          const batch = await this.runLive(sample, ranges);
          if (batch !== undefined) silent.set(sample, batch);
        }),
    );
    this.assertNoOutage(silent);
    for (const [sample, batch] of silent) await this.store(sample, batch);
    return this.progress;
  }

  /** Grades again what older rules graded. The subject is not run, so it buys no new sample. */
  async regrade(): Promise<void> {
    const { archive, loaded, options } = this.parts;
    for (const sample of this.all) {
      for (const { event, round } of sample.batches) {
        if (event.rules >= RULES_VERSION || !archive.evidence.has(event.outputs)) continue;
        const { ranges, find } = loadOutputs(archive.evidence, event.outputs, sample.side.target);
        const standIn: Recording["standIn"] = ({ role }, trial, question) => {
          const transcript = find(trial, question);
          if (transcript === undefined && role === "judge" && loaded.harness.paysJudge)
            assertAffordable(1, undefined, options.all);
          return transcript;
        };
        const batch = await this.runBatch(sample, ranges, { standIn });
        const { rules, results, outputs } = batch.event;
        sample.hold({ ...batch, event: { ...event, rules, results, outputs }, round });
      }
    }
  }

  /** Once there is a verdict. Another evaluation may still be topping up the same baseline. */
  discardJournals(): void {
    const { archive } = this.parts;
    for (const { name } of this.all)
      if (!archive.isBusy(`measure-${name}`)) archive.journal(name).discard();
  }

  /** Sides are compared only under one version of an agent. */
  private sampleOf(side: Side, version: string | undefined): Sample {
    const key = sampleKey(this.parts.plan.lock, side);
    const name = version === undefined ? key : digestOf([key, version]);
    const sample =
      this.samples.get(key) ?? new Sample(key, name, side, this.parts.archive.evidence);
    this.samples.set(key, sample);
    return sample;
  }

  private bySample(due: readonly Due[]): Map<Sample, TrialRange[]> {
    return new Map(due.map(({ at, side, ranges }) => [this.sides[at]?.[side] as Sample, ranges]));
  }

  /** Runs and stores a batch, unless it is silent. */
  private runLive(sample: Sample, ranges: readonly TrialRange[]): Promise<Silent | undefined> {
    const { archive } = this.parts;
    return archive.exclusively(`measure-${sample.name}`, async () => {
      // Another process may have run these trials while this one waited.
      if (await archive.write(({ state }) => sample.catchUp(state, this.round))) return undefined;
      const journal = archive.journal(sample.name);
      const batch = await this.runBatch(sample, ranges, { journal }).finally(() => journal.close());
      if (!isInstant(sample.side.target.traits) && isSilent(batch.results, sample.results))
        return batch;
      await this.store(sample, batch);
      return undefined;
    });
  }

  private async store(sample: Sample, batch: HeldBatch): Promise<void> {
    sample.hold(batch);
    await this.parts.archive.write((transaction) => {
      sample.record(transaction);
      sample.catchUp(transaction.state, this.round);
    });
  }

  private async runBatch(
    { name: key, side, batches }: Sample,
    ranges: readonly TrialRange[],
    recording: Recording & { journal?: Journal } = {},
  ): Promise<Silent> {
    const { archive, runner, loaded, plan } = this.parts;
    const [collected, token] = [startOutputs(key), recording.journal?.token() ?? null];
    let [usage, detail] = [NO_USAGE, ""];
    const results = await runner.run(side, ranges, {
      ...recording,
      name: token === null ? undefined : `${key.slice(0, 16)}-${token}`,
      onOutput: (output) => {
        collected.add(output);
        detail ||= output.transcript.detail ?? "";
      },
      onCall: (transcript, call) => {
        usage = addUsage(usage, transcript, call);
      },
    });
    this.usage = sumUsage([this.usage, usage]);
    const [outputs, graded] = await Promise.all([
      archive.evidence.put(collected.packer),
      archive.evidence.put(packResults(key, results)),
    ]);
    // The rules then see it when they ask whether another round fits, and so does a replay.
    const wasted = recording.journal === undefined ? NOTHING_SPENT : runner.budget.takeWasted();
    const event = {
      kind: "measurement",
      key,
      batch: batches.length,
      rules: RULES_VERSION,
      results: graded,
      outputs,
      journal: token,
      try: plan.try,
      calls: countPaidCalls(loaded.harness, side.target, ranges) + wasted.calls,
      cost: (usage.cost ?? 0) + wasted.cost,
    } as const;
    return { event, results, round: this.round, detail };
  }

  /** When neither side answers anything, the fault is in what they share, and is no result. */
  private assertNoOutage(silent: ReadonlyMap<Sample, Silent>): void {
    const down = this.sides.find((sides) =>
      SIDES.every((side) => silent.has(sides[side] as Sample)),
    );
    if (down === undefined) return;
    const candidate = down.candidate as Sample;
    for (const { name } of silent.keys()) this.parts.archive.journal(name).clear();
    throw new HarnessError("RUNNER_FAILED", {
      message: `Neither side of ${candidate.side.subject.name} answered any case, so nothing was stored. The candidate ${silent.get(candidate)?.detail}.`,
      hint: "Check the runner and the service behind it with `frostgate try`, and run the command again.",
    });
  }
}

/** A later round of only those cases that the subject has never answered shows no outage. */
function isSilent(batch: Results, earlier: Results): boolean {
  const isDown = ({ unanswered }: Result): boolean =>
    unanswered === "crashed" || unanswered === "timed-out";
  const cases = [...batch].flatMap(([suite, byCase]) =>
    [...byCase].map(([id, now]) => ({ now, before: earlier.get(suite)?.get(id) })),
  );
  return (
    cases.every(({ now }) => now.every(isDown)) &&
    !cases.every(({ before }) => before?.every(isDown))
  );
}
