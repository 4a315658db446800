import type { Harness, Target } from "../domain/harness.js";
import { newestRules } from "../domain/rules.js";
import type { Suite } from "../domain/suite.js";
import { countPaidCalls, firstTrials } from "../domain/trial.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { type Side, sideOf } from "../subjects/side.js";
import { subjectsIn } from "../subjects/subjects.js";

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
      const side = await sideOf(harness, target, subject, snapshot, newestRules());
      if (side !== null) sides.push(withSuites(side, suites));
    }
  }
  return sides;
}

export function withSuites(side: Side, suites: readonly Suite[]): Side {
  return suites === side.target.suites ? side : { ...side, target: { ...side.target, suites } };
}

/** The paid calls that it takes to run each of these sides once. */
export function priceOfSides(harness: Harness, sides: readonly Side[]): number {
  return sides.reduce(
    (sum, { target }) => sum + countPaidCalls(harness, target, firstTrials(target)),
    0,
  );
}
