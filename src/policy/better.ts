// `accept: better`: a change lands only if it is shown to help.
import type { GateEvidence } from "../domain/gate.js";
import { decidingSuites, isAdaptive } from "../domain/harness.js";
import { resultsAt } from "../domain/result.js";
import { type Case, isMustPass, type Suite } from "../domain/suite.js";
import type { SideName, SubjectResults } from "../domain/trial.js";
import { plural } from "../platform/words.js";
import { isFrozen } from "../subjects/placed.js";
import { MARGIN } from "./certainty.js";
import {
  type Compared,
  compareSubjects,
  describeDelta,
  mustImprove,
  nameSuites,
} from "./improvement.js";
import { dueFor, isAffordable, nextTrials, rejects } from "./next-trials.js";
import { isRecovering } from "./recovery.js";
import { CONFIRMING_ATTEMPTS, countRetired } from "./retries/guard.js";
import { chanceOfSoFew, zFor } from "./scoring/confidence.js";
import { atLeast, type Score } from "./scoring/outcome.js";
import { passesIn } from "./scoring/score.js";
import {
  deepest,
  detectableGain,
  fewestCases,
  HOPE,
  holdsDespiteUnknowns,
  isPromising,
  levelAt,
  nextLook,
  settledCases,
  showsGain,
  subtract,
} from "./scoring/sequential.js";
import { type Due, oncePerScoring, type ScoredSituation, type Situation } from "./situation.js";
import { scoreSubjects } from "./test-status.js";

export const NO_IMPROVEMENT = "No measured improvement";

/** A change that is no worse is better if it saves this share of the size or the cost. */
const SAVING = 0.1;

/** How a change is shown to be better, or the attempts that could show it, or neither. */
interface Answer {
  shown?: string;
  wanted?: (side: SideName, testCase: Case) => number;
}

const WAYS = [scoresHigher, fixesTest, savesWithoutLoss];

function scoresHigher(compared: Compared): Answer {
  const { improvement, terms } = compared;
  if (improvement?.word === "better") return { shown: "it scores higher" };
  return improvement && isPromising(improvement, terms) ? anotherRound(compared) : {};
}

/** Where outputs vary, one failure of the base may be chance, so both sides get more attempts. */
function fixesTest({ of, terms }: Compared): Answer {
  const { suites, varies, traits } = of.target;
  const canRepeat = varies && traits.reads !== "recording";
  const inDoubt = new Set<Case>();
  for (const suite of suites) {
    for (const test of suite.cases.filter((each) => isMustPass(suite, each))) {
      const before = passesIn(of.baseline, suite, test);
      const now = passesIn(of.candidate, suite, test);
      if (2 * before.passes > before.attempts || before.attempts === 0) continue;
      if (now.passes === 0 || now.passes < now.attempts) continue;
      const isConfirmed = Math.min(now.attempts, before.attempts) >= CONFIRMING_ATTEMPTS;
      if (!canRepeat || (isConfirmed && chanceOfSoFew(before, now) <= levelAt(1, terms)))
        return { shown: `it fixes a must-pass test of ${suite.id}` };
      inDoubt.add(test);
    }
  }
  return { wanted: (_side, test) => (inDoubt.has(test) ? CONFIRMING_ATTEMPTS : 0) };
}

function savesWithoutLoss(compared: Compared, situation: Situation): Answer {
  const { of, pairs, improvement, terms } = compared;
  // A minimum is excused for the way back up. Else a prompt that fails could be cut to nothing.
  if (isRecovering(situation, of)) return {};
  const saving = findSaving(compared, situation);
  if (saving === undefined || improvement === null || improvement.word === "worse") return {};
  const { delta, noise, attempts, perCase } = improvement;
  const level = levelAt(attempts, terms);
  // A few flawless trials show no noise, so there must also be enough for a loss to have shown.
  const isEnough = !of.target.varies || (1 - MARGIN) ** (attempts * perCase.length) <= level;
  const isNoWorse = holdsDespiteUnknowns(pairs, (found) =>
    of.target.varies ? found.delta - zFor(level) * found.noise > -MARGIN : atLeast(found.delta, 0),
  );
  if (isEnough && isNoWorse) return { shown: `it is no worse, and ${saving}` };
  const isHopeful = attempts < terms.most && delta + HOPE * noise > -MARGIN / 2;
  return isHopeful ? anotherRound(compared, isEnough) : {};
}

function findSaving({ of, pairs, terms }: Compared, { facts }: Situation): string | undefined {
  const percent = (share: number): string => `${Math.round(100 * share)}%`;
  const size = facts.sizes?.[of.subject];
  const shrinks = size?.baseline ? 1 - size.candidate / size.baseline : 0;
  if (atLeast(shrinks, SAVING)) return `${percent(shrinks)} smaller`;
  const isPriced = pairs.some(({ suite, testCase }) =>
    resultsAt(of.baseline, suite, testCase).some(({ usage }) => usage?.cost),
  );
  const spent = (side: SideName, suite: Suite, testCase: Case): Score[] =>
    resultsAt(of[side], suite, testCase).map(
      ({ usage }) => (isPriced ? usage?.cost : usage && usage.input + usage.output) ?? null,
    );
  // The sides are swapped, so that spending less is a gain.
  const savings = pairs.map(({ suite, testCase }) => ({
    baseline: spent("candidate", suite, testCase),
    candidate: spent("baseline", suite, testCase),
  }));
  const found = subtract(savings);
  const saves = found?.baseline ? found.delta / (found.baseline + found.delta) : 0;
  const isShown = atLeast(saves, SAVING) && showsGain(savings, levelAt(terms.most, terms));
  return isShown ? `${percent(saves)} cheaper` : undefined;
}

/** A must-pass test is not run further, since each attempt at it is one more chance to reject. */
function anotherRound({ pairs, terms, retired }: Compared, skipsSettled: boolean = true): Answer {
  const open = pairs.filter(({ suite, testCase }) => !isMustPass(suite, testCase));
  const [next, settled] = [nextLook(deepest(open), terms.most), settledCases(open)];
  const cases = new Set(
    open.flatMap(({ testCase }, at) => (skipsSettled && settled[at] ? [] : testCase)),
  );
  const attempts = { baseline: retired + next, candidate: next };
  return { wanted: (side, testCase) => (cases.has(testCase) ? attempts[side] : 0) };
}

interface Finding extends Compared {
  shown: string | undefined;
  /** The trials that could still show it. */
  due: Due[];
}

/** One for each subject that must be better, and that can be compared with its baseline. */
const examine = oncePerScoring((situation): Finding[] =>
  compareSubjects(situation)
    .filter(({ of }) => mustImprove(situation, of) && isComparable(of))
    .map((compared) => {
      const answers = WAYS.map((way) => way(compared, situation));
      const shown = answers.find((answer) => answer.shown !== undefined)?.shown;
      const due = dueFor(situation.subjects, (of, side) => (_suite, testCase) => {
        if (of !== compared.of || shown !== undefined) return 0;
        return Math.max(...answers.map(({ wanted }) => wanted?.(side, testCase) ?? 0));
      });
      return { ...compared, shown, due };
    }),
);

function isComparable({ target, baseline, candidate }: SubjectResults): boolean {
  return baseline !== null && baseline !== candidate && target.suites.length > 0;
}

/**
 * Most changes are no better, and that is cheap to see. So it is asked first, from one attempt on,
 * and only a change that is better is then measured as any other would be.
 */
export function improvementFirst(situation: Situation): Due[] {
  const asked = new Set(
    situation.subjects.filter((of) => mustImprove(situation, of) && isComparable(of)),
  );
  if (asked.size === 0) return nextTrials(situation);
  const first = dueFor(situation.subjects, (of, side) => {
    if (!asked.has(of) || !isAdaptive(of.target)) return of.target.attempts;
    const retired = side === "baseline" ? countRetired(situation, of) : 0;
    const deciding = decidingSuites(of.target);
    const oneIn = (suite: Suite): number => 1 + (deciding.includes(suite) ? retired : 0);
    return (suite, testCase) => (isMustPass(suite, testCase) ? of.target.attempts : oneIn(suite));
  });
  if (first.length > 0) return first;
  const scored = scoreSubjects(situation);
  if (scored.some(rejects)) return [];
  const open = examine({ ...situation, scored }).filter(({ shown }) => shown === undefined);
  if (open.length === 0) return nextTrials(situation);
  const more = open.flatMap(({ due }) => due);
  return open.every(({ due }) => due.length > 0) && isAffordable(situation, more) ? more : [];
}

/** The subjects that are not shown better. A failed test or minimum ends the measuring, and comes first. */
export const findUnimproved = oncePerScoring((situation): Finding[] => {
  const open = examine(situation).filter(({ shown }) => shown === undefined);
  return open.length > 0 && situation.scored.some(rejects) ? [] : open;
});

export function isShownBetter(situation: ScoredSituation, subject: SubjectResults): boolean {
  return examine(situation).some(({ of, shown }) => of === subject && shown !== undefined);
}

export function notShownBetter(situation: ScoredSituation): string[] {
  const { facts, subjects } = situation;
  if (facts.better && subjects.length === 0 && !facts.files.some(isFrozen) && !facts.expansion)
    return ["it changes nothing that a suite measures"];
  const all = findUnimproved(situation);
  // Where one subject has failed, the others were not measured to the end.
  const failed = all.filter(({ due }) => due.length === 0);
  return (failed.length > 0 ? failed : all).map(describeShortfall);
}

function describeShortfall({ of, suites, improvement, terms, due }: Finding): string {
  const start = `${of.subject} is not shown better on ${nameSuites(suites)}`;
  if (improvement === null) return `${start}: no case has a known score on both sides`;
  const moves = `${start}: it moves by ${describeDelta(improvement)}.`;
  if (due.length > 0)
    return `${moves} \`max_calls\` or \`max_cost\` ran out while a gain could still be shown`;
  const cases = improvement.perCase.length;
  const gain = detectableGain(cases, improvement.spread, terms);
  const after =
    terms.failures > 0 ? ` after ${plural(terms.failures, "failed try", "failed tries")}` : "";
  return gain === null
    ? `${moves} It takes ${fewestCases(terms)} cases to show a gain${after}, and there are ${cases}. Add cases with \`frostgate expand\``
    : `${moves} These ${cases} cases could have shown a gain of about ${Number(gain.toPrecision(2))}${after}`;
}

/** Says why a change counts as better although its score does not show it. */
export function otherMerits(situation: ScoredSituation): string[] {
  return examine(situation).flatMap(({ of, improvement, shown }) =>
    shown === undefined || improvement?.word === "better"
      ? []
      : `${of.subject} counts as better: ${shown}.`,
  );
}

/** Rejecting what cannot be measured would leave no way to make such a change. */
export function incomparable(situation: ScoredSituation): GateEvidence[] {
  return situation.subjects
    .filter((of) => mustImprove(situation, of) && !isComparable(of))
    .map(({ subject, baseline }) => ({
      text: `it must be better, and ${baseline === null ? "has no baseline to be compared with" : "no suite can tell it from its baseline"}`,
      path: subject,
    }));
}
