// A trial is one attempt at one case on one side. It is what gets stored, resumed and priced.

import { sumBy } from "../platform/collections.js";
import type { Harness, Target } from "./harness.js";
import type { Results } from "./result.js";
import {
  awaitedSkill,
  type Case,
  givenDigest,
  inspectedPaths,
  judgeQuestions,
  runCommandsOf,
  type Scope,
  type Suite,
} from "./suite.js";

export const SIDES = ["baseline", "candidate"] as const;
export type SideName = (typeof SIDES)[number];

/** One subject under one target, with what each side has done so far. */
export interface SubjectResults {
  target: Target;
  subject: string;
  /** Set when it is run on a part of its target's cases, for the sake of another subject. */
  scope?: Scope | undefined;
  /** Names the baseline's content, by which earlier tries against it are found. */
  baselineKey?: string | undefined;
  /** Null when the subject is new. */
  baseline: Results | null;
  /** Null when the change deletes the subject, or leaves nothing that could be run. */
  candidate: Results | null;
}

/** The attempts from `first` to `last` at some cases of one suite. */
export interface TrialRange {
  suite: Suite;
  cases: readonly Case[];
  first: number;
  last: number;
}

export interface Trial {
  suite: Suite;
  testCase: Case;
  attempt: number;
  /** Equal for a case that a newer suite repeats, so that it is run only once. */
  key: string;
}

export interface Spent {
  /** Paid calls. */
  calls: number;
  /** Dollars. */
  cost: number;
}

export const NOTHING_SPENT: Spent = { calls: 0, cost: 0 };

export function addSpent(a: Spent, b: Spent): Spent {
  return { calls: a.calls + b.calls, cost: a.cost + b.cost };
}

/** The trials that bring each case from the attempts that it has to those that it should have. */
export function missingTrials(
  suites: readonly Suite[],
  results: Results,
  wanted: number | ((suite: Suite, testCase: Case) => number),
): TrialRange[] {
  return suites.flatMap((suite) => {
    const known = results.get(suite.id);
    const has = ({ id }: Case): number => known?.get(id)?.length ?? 0;
    if (typeof wanted !== "number")
      return rangesOf(suite, (each) => [has(each) + 1, wanted(suite, each)]);
    // This is asked before and after each round, when most often every case or none is due.
    if (suite.cases.every((each) => has(each) >= wanted)) return [];
    if (known === undefined) return { suite, cases: suite.cases, first: 1, last: wanted };
    return rangesOf(suite, (each) => [has(each) + 1, wanted]);
  });
}

/** Groups a suite's cases by their first and last attempt, and leaves out those with none. */
export function rangesOf(suite: Suite, spanOf: (testCase: Case) => [number, number]): TrialRange[] {
  const ranges: (TrialRange & { cases: Case[] })[] = [];
  for (const testCase of suite.cases) {
    const [first, last] = spanOf(testCase);
    if (first > last) continue;
    const range = ranges.find((each) => each.first === first && each.last === last);
    if (range === undefined) ranges.push({ suite, cases: [testCase], first, last });
    else range.cases.push(testCase);
  }
  return ranges;
}

/** The attempts that every case of a target gets. */
export function firstTrials({ suites, attempts }: Target): TrialRange[] {
  return suites.map((suite) => ({ suite, cases: suite.cases, first: 1, last: attempts }));
}

export function countTrials(ranges: readonly TrialRange[]): number {
  return sumBy(ranges, ({ cases, first, last }) => cases.length * (last - first + 1));
}

export function* trialsOf({ suites }: Target, ranges: readonly TrialRange[]): Generator<Trial> {
  for (const { suite, cases, first, last } of ranges) {
    const originOf = originFinder(suite, suites);
    for (const testCase of cases) {
      const origin = originOf(testCase);
      for (let attempt = first; attempt <= last; attempt += 1)
        yield { suite, testCase, attempt, key: `${origin}/${attempt}/${testCase.id}` };
    }
  }
}

/**
 * The paid calls that some trials take, less those that are `answered` already. A subject that
 * fails is not judged, so they may take fewer.
 */
export function countPaidCalls(
  { paysJudge }: Harness,
  target: Target,
  ranges: readonly TrialRange[],
  answered: ReadonlyMap<string, unknown> = new Map(),
): number {
  if (!target.traits.paid && !paysJudge) return 0;
  const calls = new Map<string, { turns: number; questions: number }>();
  for (const { key, testCase } of trialsOf(target, ranges)) {
    const questions = Math.max(calls.get(key)?.questions ?? 0, judgeQuestions(testCase));
    calls.set(key, { turns: answered.has(key) ? 0 : (testCase.turns?.length ?? 1), questions });
  }
  const total = (of: "turns" | "questions"): number =>
    sumBy([...calls.values()], (each) => each[of]);
  const judged = [...answered.keys()].filter(
    (key) => key.startsWith("judge:") && calls.has(key.slice(key.indexOf("/") + 1)),
  ).length;
  return (
    (target.traits.paid ? total("turns") : 0) +
    (paysJudge ? Math.max(0, total("questions") - judged) : 0)
  );
}

/** The paid calls of the first attempts at every case, on one side. */
export function countFirstCalls(harness: Harness, targets: readonly Target[]): number {
  return sumBy(targets, (target) => countPaidCalls(harness, target, firstTrials(target)));
}

/** Finds the oldest suite in the line of succession that sets the runner the very same case. */
function originFinder(suite: Suite, suites: readonly Suite[]): (testCase: Case) => string {
  const line = new Set([suite]);
  for (const newer of line)
    for (const older of suites) if (older.id === newer.supersedes) line.add(older);
  const identity = ({ resources }: Suite, testCase: Case): string =>
    JSON.stringify([
      testCase.id,
      givenDigest(testCase),
      [
        ...testCase.files,
        testCase.workspace ?? "",
        ...(testCase.setup ?? []),
        ...Object.values(testCase.servers ?? {}).flat(),
      ].map((name) => resources.get(name)),
      inspectedPaths(testCase),
      runCommandsOf(testCase),
      awaitedSkill(testCase),
    ]);
  const elders = [...line].slice(1).map((older) => ({
    id: older.id,
    cases: new Set(older.cases.map((testCase) => identity(older, testCase))),
  }));
  return (testCase) =>
    elders.findLast(({ cases }) => cases.has(identity(suite, testCase)))?.id ?? suite.id;
}
