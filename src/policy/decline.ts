// The ways in which changes that each pass can leave a subject worse. Each goes to a person.

import type { GateEvidence } from "../domain/gate.js";
import { isAdaptive } from "../domain/harness.js";
import type { Results } from "../domain/result.js";
import type { Suite } from "../domain/suite.js";
import type { SubjectResults } from "../domain/trial.js";
import { figure, signed } from "../platform/words.js";
import { losesTooMuch } from "./gates/conditions/movement.js";
import { type Compared, compareSubjects, isOverfit, pairCases } from "./improvement.js";
import { anchorKey } from "./retries/record.js";
import { scoredFor } from "./scoring/score.js";
import { type Improvement, judge } from "./scoring/sequential.js";
import type { ScoredSituation, Situation } from "./situation.js";

/** A prompt of a line or two doubles with any edit, so growth counts from this many bytes on. */
const LEAST_GROWTH = 200;

/** A loss that is shown beyond noise, however small: in this change, or since a person last signed. */
export function shownLosses(situation: ScoredSituation): GateEvidence[] {
  if (situation.reverts !== undefined) return [];
  return compareSubjects(situation).flatMap((compared) => {
    const watched = scoredFor(situation.rules.watched(situation), compared.of);
    // A large loss has a gate of its own.
    if (watched.some((scored) => losesTooMuch(situation, scored))) return [];
    return findLosses(situation, compared).map((text) => ({ text, path: compared.of.subject }));
  });
}

/** A noisy try with such a loss has failed, or rewording it until none shows would be free. */
export function losesByMeasure(situation: ScoredSituation): boolean {
  return compareSubjects(situation).some(
    (each) => isAdaptive(each.of.target) && findLosses(situation, each).length > 0,
  );
}

function findLosses(situation: Situation, compared: Compared): string[] {
  const { of, suites, improvement, visible, terms } = compared;
  const say = (found: Improvement | null, what: string): string[] =>
    found?.word === "worse" ? [`${what}: ${describeMove(found)}`] : [];
  const now = [
    ...say(improvement, `it is worse on ${nameSuites(suites)}`),
    ...say(visible, "it is worse on the cases that are not held out"),
  ];
  if (now.length > 0) return now;
  return of.target.suites.flatMap((suite) => {
    const baseline = signedResults(situation, of, suite);
    const since = baseline && judge(pairCases({ ...of, baseline }, [suite]), terms);
    return say(since, `it is worse on ${suite.id} than when a person last signed it`);
  });
}

/** The results from which losses are summed: those of the first baseline after the last approval. */
export function signedResults(
  { history }: Situation,
  of: SubjectResults,
  suite: Suite,
): Results | null {
  const digests = history.recordOf(of.subject).signed?.results[anchorKey(of.target.name, suite.id)];
  return digests === undefined || of.scope !== undefined ? null : history.resultsOf(digests);
}

export function overfitting(situation: ScoredSituation): GateEvidence[] {
  return compareSubjects(situation)
    .filter(isOverfit)
    .map(({ of, suites, improvement, visible }) => ({
      text: `it looks overfit: it gains ${figure(visible?.delta ?? null)} on the cases that its author could read, and moves by ${signed(improvement?.delta ?? 0)} on ${nameSuites(suites)}`,
      path: of.subject,
    }));
}

export function growth({ facts, history }: ScoredSituation): GateEvidence[] {
  return Object.entries(facts.sizes ?? {}).flatMap(([path, { baseline, candidate }]) => {
    const from = history.recordOf(path).signed?.size ?? baseline;
    if (baseline === null || from === null || candidate <= baseline) return [];
    const text = `it has grown from ${from} to ${candidate} bytes since a person last signed it`;
    return candidate >= Math.max(2 * from, from + LEAST_GROWTH) ? [{ text, path }] : [];
  });
}

function describeMove({ baseline, delta, interval }: Improvement): string {
  return `${figure(baseline)} to ${figure(baseline + delta)}, ${signed(delta)} [${signed(interval.low)}, ${signed(interval.high)}]`;
}

function nameSuites(suites: readonly Suite[]): string {
  return suites.map(({ id }) => id).join(", ");
}
