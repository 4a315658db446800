// The one way to run cases with no verdict and no record, for `try`, `preview` and `doctor`.

import type { Harness, Target } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import type { Results } from "../domain/result.js";
import { isNamedBy } from "../domain/subject.js";
import { type Case, isMustPass, type Suite } from "../domain/suite.js";
import type { Transcript } from "../domain/transcript.js";
import { countFirstCalls, firstTrials } from "../domain/trial.js";
import { badUsage } from "../errors.js";
import type { Output } from "../ledger/archive/records.js";
import { unique } from "../platform/collections.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { quote, suggest } from "../platform/words.js";
import { pairCases } from "../policy/improvement.js";
import { mean, type Outcome, rounded } from "../policy/scoring/outcome.js";
import { scoreSuite } from "../policy/scoring/score.js";
import { subjectsIn } from "../subjects/matching.js";
import { type Side, sideOf } from "../subjects/side.js";
import { assertAffordable } from "./budget.js";
import { answerOf } from "./runners/reasoning.js";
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
  const targets = sides.map(({ target }) => target);
  assertAffordable(countFirstCalls(loaded.harness, targets) + otherCalls, maxCalls, options.all);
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
      if (side === null) continue;
      sides.push(suites === target.suites ? side : { ...side, target: { ...target, suites } });
    }
  }
  return sides;
}

/** The subjects that a user means by a name, a file, a folder or a glob. */
export function sidesNamed(sides: readonly Side[], wanted: string): Side[] {
  const chosen = sides.filter(({ subject }) => isNamedBy(wanted, subject.name));
  if (chosen.length > 0) return chosen;
  const names = unique(sides.map(({ subject }) => subject.name));
  throw badUsage(`No subject matches ${quote(wanted)}.`, suggest(wanted, names));
}

/** The side with only some of its cases, and without the suites that have none of them. */
export function withCases(side: Side, keep: (suite: Suite, testCase: Case) => boolean): Side {
  const suites = side.target.suites
    .map((suite) => ({ ...suite, cases: suite.cases.filter((each) => keep(suite, each)) }))
    .filter(({ cases }) => cases.length > 0);
  return { ...side, target: { ...side.target, suites } };
}

/** A case as `try` prints it, and as a proposer is shown it. */
export interface PracticeRow extends Pick<Case, "history" | "turns"> {
  subject: string;
  suite: string;
  case: string;
  question: string;
  /** What the end user would have seen. Empty when the answer was withheld. */
  shown: string;
  pass: Outcome;
  must_pass: boolean;
  /** From 0 to 1: the mean of its criteria, or for a regression test whether it passed. */
  score: number | null;
  /** Each failed check, in words. */
  reasons: readonly string[];
  /** The steps and the changed files, where the runner gives any. */
  transcript?: Pick<Transcript, "trajectory" | "changed">;
}

export function listRows(
  { target, subject }: Side,
  results: Results = new Map(),
  outputs: readonly Output[] = [],
): PracticeRow[] {
  const answers = outputs.filter(({ question }) => question === undefined);
  const said = new Map(
    answers.map((of) => [`${of.suite}/${of.attempt}/${of.case}`, of.transcript]),
  );
  return target.suites.flatMap((suite) => {
    const pairs = pairCases({ target, baseline: null, candidate: results }, [suite]);
    const scores = new Map(pairs.map(({ testCase, candidate }) => [testCase, mean(candidate)]));
    return scoreSuite(suite, results.get(suite.id)).cases.map(({ pass, attempts, reasons }, at) => {
      const testCase = suite.cases[at] as Case;
      const { id, input, vars, history, turns } = testCase;
      // Of several attempts, the one that decided the case.
      const decided = said.get(`${suite.id}/${attempts.indexOf(pass) + 1}/${id}`);
      const { trajectory, changed } = decided ?? {};
      const text = decided?.ending === "answered" ? decided.text : "";
      return {
        subject: subject.name,
        suite: suite.id,
        case: id,
        question: input === "" && vars !== undefined ? JSON.stringify(vars) : input,
        history,
        turns,
        shown: target.traits.chat ? answerOf(text) : text,
        pass,
        must_pass: isMustPass(suite, testCase),
        score: rounded(scores.get(testCase) ?? null),
        reasons,
        ...((trajectory || changed) && { transcript: { trajectory, changed } }),
      };
    });
  });
}
