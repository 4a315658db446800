// The one way to run cases with no verdict and no record, for `try`, `preview` and `doctor`.
import type { Harness, Target } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import type { Results } from "../domain/result.js";
import type { Suite } from "../domain/suite.js";
import type { Transcript } from "../domain/transcript.js";
import { countPaidCalls, firstTrials } from "../domain/trial.js";
import type { Output } from "../ledger/archive/records.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { subjectsIn } from "../subjects/matching.js";
import { type Side, sideOf } from "../subjects/side.js";
import { assertAffordable } from "./budget.js";
import { type TrialOptions, TrialRunner } from "./trial-runner.js";

export interface PracticeSide extends Side {
  /** Taken as the subject's answer to every case, in place of running it. */
  standIn?: Transcript | undefined;
}

interface PracticePlan {
  sides: readonly PracticeSide[];
  maxCalls: number | undefined;
  /** Paid calls that the caller will make besides, so that all are agreed to at once. */
  otherCalls?: number;
  onOutput?(side: Side, output: Output): void;
}

interface Practised {
  /** A side's results, once for each time that it was listed. */
  runs(side: Side): [Results, ...Results[]];
  /** Makes the other calls, within the same budget. */
  call: ReturnType<TrialRunner["caller"]>;
}

export async function practise(
  loaded: Loaded,
  { sides, maxCalls, otherCalls = 0, onOutput }: PracticePlan,
  options: TrialOptions,
): Promise<Practised> {
  assertAffordable(countCalls(loaded.harness, sides) + otherCalls, maxCalls, options.all);
  const runner = new TrialRunner(loaded, options);
  runner.expect(sides.flatMap(({ target }) => firstTrials(target)));
  const runs = new Map<Side, Results[]>();
  for (const side of sides) {
    const results = await runner.run(side, firstTrials(side.target), {
      standIn: ({ role }) => (role === "subject" ? side.standIn : undefined),
      onOutput: (output) => onOutput?.(side, output),
    });
    runs.set(side, [...(runs.get(side) ?? []), results]);
  }
  return { runs: (side) => runs.get(side) as [Results], call: runner.caller({}) };
}

/** The paid calls that practising some sides takes. */
export function countCalls(harness: Harness, sides: readonly Side[]): number {
  return sides.reduce(
    (sum, { target }) => sum + countPaidCalls(harness, target, firstTrials(target)),
    0,
  );
}

/** Every subject in a snapshot, with its target cut down to the suites that `pick` chooses. */
export async function sidesIn(
  harness: Harness,
  snapshot: Snapshot,
  pick: (target: Target) => readonly Suite[] = ({ suites }) => suites,
): Promise<Side[]> {
  const sides: Side[] = [];
  for (const target of harness.targets) {
    const suites = pick(target);
    for (const subject of suites.length === 0 ? [] : await subjectsIn(harness, target, snapshot)) {
      const side = await sideOf(harness, target, subject, snapshot);
      if (side !== null) sides.push(withSuites(side, suites));
    }
  }
  return sides;
}

export function withSuites(side: Side, suites: readonly Suite[]): Side {
  return suites === side.target.suites ? side : { ...side, target: { ...side.target, suites } };
}
