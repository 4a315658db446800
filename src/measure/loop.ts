// The one loop. An evaluation, a replay and a simulation differ only in where trials come from.
import type { Due, Situation } from "../policy/situation.js";

export type Progressed = Pick<Situation, "subjects" | "spent">;

export interface TrialSource {
  /** Runs one round, and returns all results so far. Undefined if it has no more to give. */
  run(due: readonly Due[]): Promise<Progressed | undefined>;
}

/** Runs rounds of trials until the rules want no more. */
export async function measure(start: Situation, source: TrialSource): Promise<Situation> {
  const { rules } = start;
  let situation = start;
  for (let due = rules.nextTrials(situation); due.length > 0; due = rules.nextTrials(situation)) {
    const progressed = await source.run(due);
    if (progressed === undefined) break;
    situation = { ...situation, ...progressed };
  }
  return situation;
}
