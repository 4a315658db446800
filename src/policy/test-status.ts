// What each regression test means for the verdict.
import { isAdaptive } from "../domain/harness.js";
import { countMisses, resultsAt } from "../domain/result.js";
import { type Case, judgeQuestions } from "../domain/suite.js";
import { SIDES, type SideName } from "../domain/trial.js";
import { levelFor } from "./certainty.js";
import { excusedMinimums } from "./recovery.js";
import { basePassedLately } from "./retries/guard.js";
import {
  type Count,
  chanceOfSoFew,
  countPasses,
  difference,
  rateOf,
  zFor,
} from "./scoring/confidence.js";
import {
  type BothSides,
  passesIn,
  type Scored,
  scoreSuite,
  type TestStatus,
} from "./scoring/score.js";
import type { ScoredSituation, Situation } from "./situation.js";

/** Fisher's test at this level shows that a flaky test has got worse. */
const SHOWN_WORSE = 0.005;

/** A base that fails this many attempts, and passes none, is taken to fail the test for good. */
const FAILS_FOR_GOOD = 8;

/** A test that need not pass may still not regress, nor hide a regression behind an unknown. */
export function testStatus(
  situation: Situation,
  scores: BothSides,
  at: number,
  level: number = SHOWN_WORSE,
): TestStatus {
  const test = scores.suite.cases[at] as Case;
  const [before, now = null] = [scores.baseline?.cases[at]?.pass, scores.candidate.cases[at]?.pass];
  if (test.mustPass) return now === null ? "UNKNOWN" : now ? "PASS" : "FAIL";
  if (before === undefined || now === true) return "PASS";
  const counts = countsOf(scores, at);
  if (counts !== undefined && counts.base.passes > 0) {
    if (chanceOfSoFew(counts.known, counts.base) <= level) return "FAIL";
    return rateOf(counts.all).value < rateOf(counts.base).value / 2 ? "UNSURE" : "PASS";
  }
  if (before === false) return excusedStatus(situation, scores, test);
  if (now === false)
    return counts === undefined && isAdaptive(scores.of.target) ? "UNSURE" : "FAIL";
  // Prose with no judge to read it is unknown whatever the proposer does.
  return !scores.of.target.hasJudge && judgeQuestions(test) > 0 ? "PASS" : "UNKNOWN";
}

/** Nor may an optional test that the base fails be failed in more ways, or for a new credential. */
export function statusByMisses(situation: Situation, scores: BothSides, at: number): TestStatus {
  const { of, suite } = scores;
  const test = suite.cases[at] as Case;
  // Each test is another chance of a false alarm, so many share the level.
  const level = SHOWN_WORSE / Math.max(1, suite.cases.length / 2);
  if (test.mustPass || scores.candidate.cases[at]?.pass !== false)
    return testStatus(situation, scores, at, level);
  const hasNewSecret = situation.facts.new_secrets?.some(
    (each) => each.subject === of.subject && each.suite === suite.id && each.case === test.id,
  );
  // Only outputs that are the same every time can be compared miss by miss.
  const { varies, reads } = of.target.traits;
  const isSteady = !varies && reads !== "recording" && judgeQuestions(test) === 0;
  const [before, now] = SIDES.map((side) => resultsAt(of[side], suite, test)[0]);
  const baseFails = scores.baseline?.cases[at]?.pass === false && before && !before.unanswered;
  const isWorse = isSteady && baseFails && now && countMisses(now) > countMisses(before);
  return hasNewSecret || isWorse ? "FAIL" : testStatus(situation, scores, at, level);
}

/** The sides on which an optional test that failed is worth more attempts. */
export function sidesToRetest(situation: Situation, scores: BothSides, at: number): SideName[] {
  const test = scores.suite.cases[at] as Case;
  if (test.mustPass || scores.candidate.cases[at]?.pass === true) return [];
  const counts = countsOf(scores, at);
  if (counts === undefined || scores.of.baseline === scores.of.candidate) return [];
  const { base, all } = counts;
  if (base.passes === 0) {
    const isSettled =
      base.attempts >= FAILS_FOR_GOOD && excusedStatus(situation, scores, test) === "PASS";
    return isSettled || all.passes > 0 ? [] : ["baseline"];
  }
  const { value, error } = difference(rateOf(all), rateOf(base), 0.5);
  return value > zFor(levelFor(situation, scores.of)) * error ? [] : ["baseline", "candidate"];
}

/** The passes of each side, where they are compared as rates. `all` takes unknowns for failures. */
function countsOf(
  scores: BothSides,
  at: number,
): Record<"base" | "known" | "all", Count> | undefined {
  const { of, suite, candidate } = scores;
  if (!isAdaptive(of.target)) return undefined;
  const base = passesIn(of.baseline, suite, suite.cases[at] as Case);
  const now = candidate.cases[at]?.attempts ?? [];
  if (base.attempts === 0) return undefined;
  return { base, known: countPasses(now), all: countPasses(now.map(Boolean)) };
}

/** For an optional test that the base fails, and that the candidate does not always pass either. */
function excusedStatus(situation: Situation, scores: BothSides, test: Case): TestStatus {
  const { of, suite } = scores;
  const [before, now] = [passesIn(of.baseline, suite, test), passesIn(of.candidate, suite, test)];
  const passesAtTimes = isAdaptive(of.target) && now.passes > 0;
  // The base failed it only by giving no answer.
  if (before.passes === before.attempts)
    return now.passes < now.attempts && !passesAtTimes ? "FAIL" : "UNSURE";
  return !passesAtTimes && basePassedLately(situation, scores, test) ? "UNSURE" : "PASS";
}

export function withScores(situation: Situation): ScoredSituation {
  return { ...situation, scored: scoreSubjects(situation) };
}

/** Every suite of every subject that has a candidate. */
export function scoreSubjects(situation: Situation): Scored[] {
  return situation.subjects.flatMap((of) => {
    const { target, baseline, candidate } = of;
    if (candidate === null) return [];
    return target.suites.map((suite) => {
      const scores = {
        of,
        suite,
        baseline: baseline && scoreSuite(suite, baseline.get(suite.id)),
        candidate: scoreSuite(suite, candidate.get(suite.id)),
      };
      const tests = suite.kind === "regression" ? suite.cases : [];
      return {
        ...scores,
        excused: excusedMinimums(situation, scores),
        tests: tests.map((_test, at) => situation.rules.testStatus(situation, scores, at)),
      };
    });
  });
}
