// The evidence gate: what the harness cannot vouch for goes to a person.
import type { GateEvidence } from "../domain/gate.js";
import { type Harness, isAdaptive } from "../domain/harness.js";
import { type Result, resultsByCase } from "../domain/result.js";
import { isInstant } from "../domain/settings.js";
import { isSkill } from "../domain/subject.js";
import { type Case, checksOf, onlyForbids } from "../domain/suite.js";
import { SIDES, type SubjectResults } from "../domain/trial.js";
import { unique } from "../platform/collections.js";
import { compileGlobs } from "../platform/globs.js";
import { figure, plural, signed } from "../platform/words.js";
import { describeObjections } from "./gates/conditions/change.js";
import { losesTooMuch } from "./gates/conditions/results.js";
import {
  type Compared,
  compareSubjects,
  describeDelta,
  isOverfit,
  nameSuites,
  pairCases,
  signedResults,
} from "./improvement.js";
import { CLEAR, varianceOfMean } from "./scoring/confidence.js";
import { EPSILON, mean } from "./scoring/outcome.js";
import {
  answersAt,
  metricsWith,
  nameTests,
  type Scored,
  scoredFor,
  statusOfAll,
  testsWith,
} from "./scoring/score.js";
import { type Improvement, judge } from "./scoring/sequential.js";
import {
  about,
  type Doubt,
  type Facts,
  type ScoredSituation,
  type Situation,
  votesOf,
} from "./situation.js";

export function reverted({ reverts }: Situation): GateEvidence[] {
  return reverts ? [{ text: `it reverts ${reverts}, which always needs a person` }] : [];
}

export function unvouchedFiles({ facts }: Situation): GateEvidence[] {
  return facts.doubts;
}

export const unknowns = inEachSuite((scored) => {
  const { suite, candidate } = scored;
  const tests = testsWith(scored, "UNKNOWN");
  const metrics = metricsWith(scored, "UNKNOWN").map((metric) => {
    const { value = null, floor = 0 } = candidate.metrics.get(metric) ?? {};
    return value === null
      ? `${metric} of ${suite.id} is unknown`
      : `${metric} of ${suite.id} meets its minimum only with unknowns left out, and could be as low as ${figure(floor)}`;
  });
  const text = `${suite.id} has ${plural(tests.length, "test")} with an unknown result`;
  return tests.length === 0 ? metrics : [text + nameTests(suite, tests)];
});

/** An optional test excuses a failure that the base has too. A new subject has no base. */
export const unexcused = inEachSuite(({ suite, baseline, candidate }) => {
  if (baseline !== null || suite.kind !== "regression") return [];
  const tests = suite.cases.filter(
    ({ mustPass }, at) => !mustPass && candidate.cases[at]?.pass === false,
  );
  const text = `it is new, and fails ${plural(tests.length, "optional test")} of ${suite.id}`;
  return tests.length === 0 ? [] : [text + nameTests(suite, tests)];
});

export const unsureTests = inEachSuite((scored) => {
  const { suite, of } = scored;
  const tests = testsWith(scored, "UNSURE");
  if (tests.length === 0) return [];
  const why = isAdaptive(of.target)
    ? "and the attempts could not show that the base does as badly"
    : "that the base passed lately, or gave no answer to";
  const text = `it fails ${plural(tests.length, "optional test")} of ${suite.id} ${why}`;
  return [text + nameTests(suite, tests)];
});

/** Scores that pass as they stand, but that the attempts which could be made leave in doubt. */
export function unsureScores(situation: ScoredSituation): GateEvidence[] {
  // A rejection ends the measuring, and so leaves the other questions open.
  if (statusOfAll(situation.scored) === "FAIL" || situation.reverts !== undefined) return [];
  const { watched, openQuestions } = situation.rules;
  return watched(situation).flatMap((scored) => {
    const { of, suite, candidate } = scored;
    if (!isAdaptive(of.target)) return [];
    const attempts = candidate.cases[0]?.attempts.length ?? 0;
    const limit =
      attempts >= of.target.maxAttempts
        ? "the most that `attempts` allows"
        : "all that `max_calls` or `max_cost` pays for";
    return openQuestions(situation, scored).flatMap(({ metric, risk }) => {
      const text = `${metric} of ${suite.id} could be ${risk}, after ${plural(attempts, "attempt")} at each case, ${limit}`;
      return risk === undefined ? [] : { text, path: of.subject };
    });
  });
}

/** Failing no worse than the base does is no evidence that anything works. */
export const withoutAPass = ofEachSubject((of, { scored }) => {
  const suites = scoredFor(scored, of);
  const isTested = of.scope === undefined && suites.some(({ suite }) => suite.cases.length > 0);
  // A minimum that is missed, or met only without unknowns, stops the change anyway.
  const hasMinimum = suites.some(({ suite }) => Math.max(...suite.minimums.values()) > 0);
  if (!isTested || hasMinimum || suites.some((each) => passedOnce(each).length > 0)) return [];
  return [`it passes no test of the target ${of.target.name}`];
});

function passedOnce({ suite, candidate }: Scored): Case[] {
  return suite.cases.filter((_test, at) => candidate.cases[at]?.attempts.includes(true));
}

/** An agent passes its tests whatever a file says that it never loads. */
export const unexercised = ofEachSubject((of, { subjects }) => {
  const { subject, target } = of;
  const trialsIn = ({ target, scope, candidate }: SubjectResults): Result[] =>
    target.traits.picksSkills && scope === undefined ? resultsByCase(candidate).flat() : [];
  if (trialsIn(of).length === 0) return [];
  // Tests that many skills share need not load each, if its own tests do.
  const trials = subjects.filter((each) => each.subject === subject).flatMap(trialsIn);
  const text = `it was not exercised: in no test of the target ${target.name} did ${target.runner.type} give all of it to the model. Add a case that uses it`;
  return trials.every(({ unread }) => unread) ? [text] : [];
});

/** An unreadable vote matters when, had it been an objection, a gate would have fired. */
export function unreadVotes({ harness, facts }: ScoredSituation): GateEvidence[] {
  const certain = votesOf(facts.audits, ["object"]).length;
  const possible = votesOf(facts.audits, ["object", "unknown"]).length;
  const matters = harness.gates.some(
    ({ when: { objections = Infinity } }) => certain < objections && possible >= objections,
  );
  return (matters ? votesOf(facts.audits, ["unknown"]) : []).map(({ auditor }) => ({
    text: `the vote of ${auditor} could not be read, and an objection would have counted`,
  }));
}

/** With no gate for them, objections still count: those of three auditors, or of all if fewer. */
export function ungatedObjections(seen: {
  harness: Harness;
  facts: Pick<Facts, "audits">;
}): GateEvidence[] {
  const { harness, facts } = seen;
  if (harness.gates.some(({ when }) => when.objections !== undefined)) return [];
  return describeObjections(Math.min(3, harness.settings.auditors.length || 3), facts.audits);
}

export function vetoes({ scored, history }: ScoredSituation): GateEvidence[] {
  return unique(scored.map(({ of }) => of.subject)).flatMap((path) => {
    const review = history.recordOf(path).vetoed;
    const text = `a person rejected an earlier proposal for it, ${review}, and none has been accepted since`;
    return review ? [{ text, path }] : [];
  });
}

/** A loss that is shown beyond noise, however small: in this change, or since a person last signed. */
export function shownLosses(situation: ScoredSituation): GateEvidence[] {
  if (situation.reverts !== undefined) return [];
  return compareSubjects(situation).flatMap((compared) => {
    const watched = scoredFor(situation.rules.watched(situation), compared.of);
    // A large loss has a gate of its own.
    if (watched.some((scored) => losesTooMuch(situation, scored))) return [];
    return about(compared.of.subject, findLosses(situation, compared));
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

export function overfitting(situation: ScoredSituation): GateEvidence[] {
  return compareSubjects(situation)
    .filter(isOverfit)
    .map(({ of, suites, improvement, visible }) => ({
      text: `it looks overfit: it gains ${figure(visible?.delta ?? null)} on the cases that its author could read, and moves by ${signed(improvement?.delta ?? 0)} on ${nameSuites(suites)}`,
      path: of.subject,
    }));
}

/** A prompt of a line or two doubles with any edit, so growth counts from this many bytes on. */
const LEAST_GROWTH = 200;

export function growth({ facts, history }: ScoredSituation): GateEvidence[] {
  return Object.entries(facts.sizes ?? {}).flatMap(([path, { baseline, candidate }]) => {
    const from = history.recordOf(path).signed?.size ?? baseline;
    if (baseline === null || from === null || candidate <= baseline) return [];
    const text = `it has grown from ${from} to ${candidate} bytes since a person last signed it`;
    return candidate >= Math.max(2 * from, from + LEAST_GROWTH) ? [{ text, path }] : [];
  });
}

function describeMove(move: Improvement): string {
  return `${figure(move.baseline)} to ${figure(move.baseline + move.delta)}, ${describeDelta(move)}`;
}

/**
 * An optional test that the base never passes cannot get worse, so it excuses nothing: a change
 * needs other evidence that it has not broken what the test is about.
 */
export const hiddenByFailingTests = inEachSuite((scored, situation) => {
  const { of, suite, baseline, candidate } = scored;
  if (situation.reverts !== undefined || suite.kind !== "regression") return [];
  if (of.scope || isInstant(of.target.traits)) return [];
  const failing = suite.cases.filter(
    ({ mustPass }, at) =>
      !mustPass &&
      [baseline, candidate].every((side) => side?.cases[at]?.attempts.includes(true) === false),
  );
  if (failing.length === 0) return [];
  const why =
    (missesMore(scored, failing) && "it misses more of their checks") ||
    (passesOnlyByOmission(situation, of) && "those that pass only forbid something") ||
    (removesMost(situation, of) && "most of its text is gone, which they cannot vouch for");
  const text = `neither side passes ${plural(failing.length, "test")} of ${suite.id}, and ${why}`;
  return why ? [text + nameTests(suite, failing)] : [];
});

/** The same for tests, or parts of them, that could not be brought into the harness at all. */
export function hiddenByMissingTests(situation: ScoredSituation): GateEvidence[] {
  const { matches } = compileGlobs(situation.harness.settings.partly_tested);
  const isPartlyTested = ({ subject, target }: SubjectResults): boolean =>
    matches(subject) || (isSkill(subject) && target.suites.some(({ isPartial }) => isPartial));
  const gutted = situation.subjects.filter(
    (of) => isPartlyTested(of) && removesMost(situation, of),
  );
  const text = "most of its text is gone, and the harness runs only a part of its tests";
  return unique(gutted.map(({ subject }) => subject)).map((path) => ({ text, path }));
}

/** Each miss leaves a note. An attempt scores by how few it has, against the most at its test. */
function missesMore({ of, suite }: Scored, tests: readonly Case[]): boolean {
  const countMisses = ({ grades }: Result): number =>
    grades.flatMap(({ score, notes = [] }) => (score === 0 ? notes : [])).length;
  let [loss, variance] = [0, 0];
  for (const test of tests) {
    const sides = SIDES.map((side) => answersAt(of[side], suite, test).map(countMisses));
    if (sides.some((misses) => misses.length === 0)) continue;
    const most = Math.max(1, ...sides.flat());
    const [before = [], now = []] = sides.map((misses) => misses.map((count) => 1 - count / most));
    loss += (mean(before) ?? 0) - (mean(now) ?? 0);
    if (of.target.varies) variance += varianceOfMean(before) + varianceOfMean(now);
  }
  return loss > CLEAR * Math.sqrt(variance) + EPSILON;
}

function passesOnlyByOmission({ scored }: ScoredSituation, of: SubjectResults): boolean {
  const passed = scoredFor(scored, of).flatMap(passedOnce);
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

function inEachSuite(find: (scored: Scored, situation: ScoredSituation) => string[]): Doubt {
  return (situation) =>
    situation.scored.flatMap((each) => about(each.of.subject, find(each, situation)));
}

function ofEachSubject(find: (of: SubjectResults, situation: ScoredSituation) => string[]): Doubt {
  return (situation) => situation.subjects.flatMap((of) => about(of.subject, find(of, situation)));
}
