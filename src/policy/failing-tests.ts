// An optional test that the base never passes cannot get worse, so it excuses nothing: a change
// needs other evidence that it has not broken what the test is about.

import type { GateEvidence } from "../domain/gate.js";
import type { Result } from "../domain/result.js";
import { onlyForbids } from "../domain/scope.js";
import { isInstant } from "../domain/settings.js";
import { type Case, checksOf } from "../domain/suite.js";
import { SIDES, type SubjectResults } from "../domain/trial.js";
import { compileGlobs } from "../platform/globs.js";
import { plural, unique } from "../platform/words.js";
import { compareSubjects } from "./improvement.js";
import { varianceOfMean } from "./scoring/confidence.js";
import { EPSILON } from "./scoring/outcome.js";
import { nameTests, type Scored, scoredFor } from "./scoring/score.js";
import type { ScoredSituation } from "./situation.js";

/** The standard errors by which a change must miss more. */
const CLEAR = 2.5;

export function hiddenByFailingTests(situation: ScoredSituation): GateEvidence[] {
  if (situation.reverts !== undefined) return [];
  return situation.scored.flatMap((scored) => {
    const { of, suite, baseline, candidate } = scored;
    if (suite.kind !== "regression" || of.scope || isInstant(of.target.traits)) return [];
    const failing = suite.cases.filter(
      ({ mustPass }, at) =>
        !mustPass &&
        [baseline, candidate].every((side) => side?.cases[at]?.attempts.includes(true) === false),
    );
    if (failing.length === 0) return [];
    const why = missesMore(scored, failing)
      ? "it misses more of their checks"
      : passesOnlyByOmission(situation, scored)
        ? "those that pass only forbid something"
        : removesMost(situation, of) && "most of its text is gone, which they cannot vouch for";
    const text = `neither side passes ${plural(failing.length, "test")} of ${suite.id}, and ${why}`;
    return why ? { text: text + nameTests(suite, failing), path: of.subject } : [];
  });
}

/** The same for tests that `init` could not bring into the harness at all. */
export function hiddenByMissingTests(situation: ScoredSituation): GateEvidence[] {
  const { matches } = compileGlobs(situation.harness.settings.partly_tested);
  const gutted = situation.subjects.filter(
    (of) => matches(of.subject) && removesMost(situation, of),
  );
  const text = "most of its text is gone, and it is listed under `partly_tested`";
  return unique(gutted.map(({ subject }) => subject)).map((path) => ({ text, path }));
}

/** Each miss leaves a note. An attempt scores by how few it has, against the most at its test. */
function missesMore({ of, suite }: Scored, tests: readonly Case[]): boolean {
  const countMisses = ({ grades }: Result): number =>
    grades.flatMap(({ score, notes = [] }) => (score === 0 ? notes : [])).length;
  let [loss, variance] = [0, 0];
  for (const { id } of tests) {
    const sides = SIDES.map((side) =>
      (of[side]?.get(suite.id)?.get(id) ?? []).filter((each) => !each.unanswered).map(countMisses),
    );
    if (sides.some((misses) => misses.length === 0)) continue;
    const most = Math.max(1, ...sides.flat());
    for (const [at, misses] of sides.entries()) {
      const total = (power: number): number =>
        misses.reduce((sum, count) => sum + (1 - count / most) ** power, 0);
      loss += ((at === 0 ? 1 : -1) * total(1)) / misses.length;
      variance += of.target.varies ? varianceOfMean(total(1), total(2), misses.length) : 0;
    }
  }
  return loss > CLEAR * Math.sqrt(variance) + EPSILON;
}

function passesOnlyByOmission({ scored }: ScoredSituation, { of }: Scored): boolean {
  const passed = scoredFor(scored, of).flatMap(({ suite, candidate }) =>
    suite.cases.filter((_test, at) => candidate.cases[at]?.attempts.includes(true)),
  );
  const forbids = (test: Case): boolean =>
    test.criteria.every(({ checks }) => checks.length > 0) &&
    checksOf(test).every((check) => onlyForbids(check) || check.skill_used === false);
  return passed.length > 0 && passed.every(forbids);
}

/** In this change, or since a person last signed. A gain that is shown vouches for a rewrite. */
function removesMost(situation: ScoredSituation, of: SubjectResults): boolean {
  const { facts, history } = situation;
  const { baseline = null, candidate = Infinity } = facts.sizes?.[of.subject] ?? {};
  const signed = history.recordOf(of.subject).signed?.size ?? 0;
  const hasHalved = candidate < (baseline ?? 0) && 2 * candidate <= signed;
  const isBetter = compareSubjects(situation).some(
    (each) => each.of.subject === of.subject && each.improvement?.word === "better",
  );
  return (hasHalved || facts.rewritten?.includes(of.subject) === true) && !isBetter;
}
