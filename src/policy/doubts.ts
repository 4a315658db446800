// The evidence gate: what the harness cannot vouch for goes to a person.
import type { GateEvidence } from "../domain/gate.js";
import { type Harness, isAdaptive } from "../domain/harness.js";
import type { Result } from "../domain/result.js";
import { isInstant } from "../domain/settings.js";
import { type Case, checksOf, type Suite } from "../domain/suite.js";
import { onlyForbids, SIDES, type SubjectResults } from "../domain/trial.js";
import { compileGlobs } from "../platform/globs.js";
import { figure, plural, signed, unique } from "../platform/words.js";
import { describeObjections } from "./gates/conditions/change.js";
import { losesTooMuch } from "./gates/conditions/results.js";
import {
  type Compared,
  compareSubjects,
  isOverfit,
  pairCases,
  signedResults,
} from "./improvement.js";
import { varianceOfMean } from "./scoring/confidence.js";
import { EPSILON } from "./scoring/outcome.js";
import {
  metricsWith,
  nameTests,
  type Scored,
  scoredFor,
  statusOfAll,
  testsWith,
} from "./scoring/score.js";
import { type Improvement, judge } from "./scoring/sequential.js";
import {
  type Doubt,
  type Facts,
  type ScoredSituation,
  type Situation,
  votesOf,
} from "./situation.js";

export function reverted({ reverts }: ScoredSituation): GateEvidence[] {
  return reverts === undefined
    ? []
    : [{ text: `it reverts ${reverts}, which always needs a person` }];
}

export function unvouchedFiles({ facts }: ScoredSituation): GateEvidence[] {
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
  const tests = candidate.cases.filter(
    ({ pass }, at) => pass === false && !suite.cases[at]?.mustPass,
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
  return situation.rules
    .watched(situation)
    .filter(({ of }) => isAdaptive(of.target))
    .flatMap((scored) => {
      const { of, suite, candidate } = scored;
      const attempts = candidate.cases[0]?.attempts.length ?? 0;
      const limit =
        attempts >= of.target.maxAttempts
          ? "the most that `attempts` allows"
          : "all that `max_calls` or `max_cost` pays for";
      return situation.rules.openQuestions(situation, scored).flatMap(({ metric, risk }) => {
        const text = `${metric} of ${suite.id} could be ${risk}, after ${plural(attempts, "attempt")} at each case, ${limit}`;
        return risk === undefined ? [] : [{ text, path: of.subject }];
      });
    });
}

/** Failing no worse than the base does is no evidence that anything works. */
export function withoutAPass({ scored }: ScoredSituation): GateEvidence[] {
  const tested = new Set(
    scored
      .filter(({ of, suite }) => of.scope === undefined && suite.cases.length > 0)
      .map(({ of }) => of),
  );
  for (const { of, candidate, suite } of scored) {
    // A minimum that is missed, or met only without unknowns, stops the change anyway.
    const hasMinimum = [...suite.minimums.values()].some((minimum) => minimum > 0);
    if (hasMinimum || candidate.cases.some(({ attempts }) => attempts.includes(true)))
      tested.delete(of);
  }
  return [...tested].map(({ subject, target }) => ({
    text: `it passes no test of the target ${target.name}`,
    path: subject,
  }));
}

/** An agent passes its tests whatever a file says that it never loads. */
export function unexercised({ subjects }: ScoredSituation): GateEvidence[] {
  const run = subjects.flatMap(({ subject, target, scope, candidate }) => {
    if (!target.traits.picksSkills || scope !== undefined) return [];
    const results = [...(candidate?.values() ?? [])].flatMap((cases) => [...cases.values()].flat());
    return results.length > 0
      ? { subject, target, isRead: results.some(({ unread }) => !unread) }
      : [];
  });
  // Tests that many skills share need not load each, if its own tests do.
  const read = new Set(run.flatMap(({ subject, isRead }) => (isRead ? subject : [])));
  return run
    .filter(({ subject }) => !read.has(subject))
    .map(({ subject, target }) => ({
      text: `it was not exercised: in no test of the target ${target.name} did ${target.runner.type} give all of it to the model. Add a case that uses it`,
      path: subject,
    }));
}

/** An unreadable vote matters when, had it been an objection, a gate would have fired. */
export function unreadVotes({ harness, facts }: ScoredSituation): GateEvidence[] {
  const [certain, possible] = [
    votesOf(facts.audits, ["object"]).length,
    votesOf(facts.audits, ["object", "unknown"]).length,
  ];
  const matters = harness.gates.some(
    ({ when: { objections = Infinity } }) => certain < objections && possible >= objections,
  );
  return (matters ? votesOf(facts.audits, ["unknown"]) : []).map(({ auditor }) => ({
    text: `the vote of ${auditor} could not be read, and an objection would have counted`,
  }));
}

/** With no gate for them, objections still count: those of three auditors, or of all if fewer. */
export function ungatedObjections({
  harness,
  facts,
}: {
  harness: Harness;
  facts: Pick<Facts, "audits">;
}): GateEvidence[] {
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

function inEachSuite(find: (scored: Scored) => string[]): Doubt {
  return ({ scored }) =>
    scored.flatMap((each) => find(each).map((text) => ({ text, path: each.of.subject })));
}

// The ways in which changes that each pass can leave a subject worse. Each goes to a person.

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

// An optional test that the base never passes cannot get worse, so it excuses nothing: a change
// needs other evidence that it has not broken what the test is about.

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
