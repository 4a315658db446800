// A command or a function that crashes does not say whose fault that was. This finds out, by running
// the same trial again, beside trials that are known to have answered.
import { isDown, joinResults, type Results, resultsAt } from "../domain/result.js";
import { isInstant } from "../domain/settings.js";
import type { Transcript } from "../domain/transcript.js";
import {
  countTrials,
  type SideName,
  type Trial,
  type TrialRange,
  trialsOf,
} from "../domain/trial.js";
import { type HarnessError, isRunnerFailure, runnerFailed } from "../errors.js";
import { uniqueBy } from "../platform/collections.js";
import { CONFIRMING_ATTEMPTS } from "../policy/retries/guard.js";
import type { Side } from "../subjects/side.js";
import { allFinished } from "./executor.js";
import type { HeldBatch, Sample } from "./sample.js";
import { hasCrashed, type TrialRunner } from "./trial-runner.js";

/** A batch that is not stored yet, since some of its trials are `down`. */
export interface Crashed {
  sample: Sample;
  /** The other side of its subject. */
  other: Sample | null | undefined;
  ranges: readonly TrialRange[];
  batch: HeldBatch;
  down: Trial[];
}

/** Trials that show whether the service is up. */
interface Controls {
  side: Side;
  trials: Trial[];
}

/** How a trial that was down has ended since. */
interface Retry {
  trial: Trial;
  answers: Transcript[];
  crashes: Transcript[];
}

/** A trial that fails this many times more, while the service is up, fails by itself. */
const RECURRENCES = 2;

/** The service is up if the first controls all answer, and down if `failures` of the `most` do not. */
const CONTROLS = { first: 2, most: 10, failures: 4 } as const;

/** Stores the batches, once it is known that their crashes are no outage. */
export async function settleCrashes(
  crashed: readonly Crashed[],
  runner: TrialRunner,
): Promise<void> {
  const unstored = new Map(crashed.map(({ sample, batch }) => [sample, batch.results]));
  const allControls = crashed.map(({ sample, other, down }) =>
    [other ?? sample, sample]
      .map((each) =>
        findControls(each.side, joinResults(each.results, unstored.get(each) ?? new Map()), down),
      )
      .find(({ trials }) => trials.length > 0),
  );
  try {
    for (const [at, { sample, other, ranges, batch, down }] of crashed.entries()) {
      const [{ side, journal }, controls] = [sample, allControls[at]];
      if (other && !controls) throw nothingAnswers(side, batch.detail);
      await sample.whileAlone(batch.round, async () => {
        const retried = await retryCrashes(side, down, controls, runner);
        for (const [key, transcript] of retried) journal.add(key, transcript);
        await sample.store(retried.size === 0 ? batch : await sample.run(ranges, batch.round));
      });
    }
  } catch (error) {
    // A run in which nothing answered has shown nobody anything.
    for (const { sample, other, ranges, down } of isRunnerFailure(error) ? crashed : [])
      if (other && down.length === countTrials(ranges)) sample.journal.clear();
    throw error;
  }
}

/** The trials of a batch that crashed or timed out. */
export function findDown({ target }: Side, ranges: readonly TrialRange[], batch: Results): Trial[] {
  const down = ranges.flatMap((range) =>
    [...trialsOf(target, [range])].filter(({ suite, testCase, attempt }) =>
      isDown(resultsAt(batch, suite, testCase)[attempt - range.first]),
    ),
  );
  return uniqueBy(down, ({ key }) => key);
}

/** Whether both sides have crashed on one case, which an outage of a part of the service would do. */
export function mayHoldOutage({ baseline, candidate }: Record<SideName, Sample>): boolean {
  if (isInstant(baseline.side.target.traits)) return false;
  return [...baseline.results].some(([suite, cases]) =>
    [...cases].some(
      ([id, results]) =>
        results.some(isDown) && candidate.results.get(suite)?.get(id)?.some(isDown),
    ),
  );
}

/** Trials that a side has answered: at the cases that are down now, if there are any. */
function findControls(side: Side, results: Results, down: readonly Trial[]): Controls {
  const answered = side.target.suites.flatMap((suite) =>
    suite.cases.flatMap((testCase) => {
      const attempts = resultsAt(results, suite, testCase);
      const attempt = attempts.findIndex((result) => !isDown(result)) + 1;
      return attempt === 0 ? [] : { suite, testCase, attempt, key: "" };
    }),
  );
  const ids = new Set(down.map(({ testCase }) => testCase.id));
  const same = answered.filter(({ testCase }) => ids.has(testCase.id));
  return { side, trials: same.length > 0 ? same : answered };
}

/**
 * Throws while the service is down. Otherwise gives, by trial key, the transcripts that replace
 * crashes. A subject could crash wherever it is about to miss, so an answer replaces a crash only
 * after as many answers in a row as a failed test needs. A crash that comes and goes is unknown.
 */
async function retryCrashes(
  side: Side,
  down: readonly Trial[],
  controls: Controls | undefined,
  runner: TrialRunner,
): Promise<Map<string, Transcript>> {
  // These runners speak to the service themselves, and have reported its outages as such.
  if (side.target.traits.chat || side.target.traits.picksSkills) return new Map();
  const retries = down.map((trial): Retry => ({ trial, answers: [], crashes: [] }));
  const answered = (): Retry[] => retries.filter(({ answers }) => answers.length > 0);
  const isErratic = (): boolean => answered().some(({ crashes }) => crashes.length > 0);
  const retry = async ({ trial, answers, crashes }: Retry): Promise<Transcript> => {
    const transcript = await runner.repeat(side, trial);
    (hasCrashed(transcript) ? crashes : answers).push(transcript);
    return transcript;
  };
  if (controls) await assertUp(controls, runner);
  for (let due = retries; due.length > 0; ) {
    const ended = await allFinished(due.map(retry));
    if (controls && ended.some(hasCrashed)) await assertUp(controls, runner);
    const streak = retries.flatMap(({ answers }) => answers).length;
    due = [
      ...retries.filter(
        ({ answers, crashes }) => answers.length === 0 && crashes.length < RECURRENCES,
      ),
      ...(isErratic() ? [] : cycle(answered(), CONFIRMING_ATTEMPTS - streak)),
    ];
  }
  if (!controls && answered().length === 0)
    throw nothingAnswers(side, retries[0]?.crashes[0]?.detail);
  const replacement = ({ answers: [answer], crashes: [crash] }: Retry): Transcript => {
    // Only its own crash is quoted, since another trial's could show a holdout's case.
    const detail = `fails now and then, which may be the fault of its service${crash ? `: it ${crash.detail}` : ""}`;
    return isErratic() ? { ending: "unclear", text: "", detail } : (answer as Transcript);
  };
  return new Map(answered().map((each) => [each.trial.key, replacement(each)]));
}

export async function assertUp({ side, trials }: Controls, runner: TrialRunner): Promise<void> {
  const all = cycle(trials, CONTROLS.most);
  const failures: Transcript[] = [];
  for (let at = 0; at < all.length && (at === 0 || failures.length > 0); at += CONTROLS.first) {
    const some = all.slice(at, at + CONTROLS.first).map((trial) => runner.repeat(side, trial));
    failures.push(...(await allFinished(some)).filter(hasCrashed));
    const last = failures[CONTROLS.failures - 1];
    if (last === undefined) continue;
    throw runnerFailed(
      `Both sides of ${side.subject.name} fail to answer, so this is taken for an outage, and not stored. One ${last.detail}.`,
      "Run the command again when the service is back. It resumes where it stopped. A runner that only got a wrong answer should give that answer, and not fail.",
    );
  }
}

function nothingAnswers({ subject }: Side, detail: string = ""): HarnessError {
  return runnerFailed(
    `Neither side of ${subject.name} answered any case, so nothing was stored. It ${detail}.`,
    "Check the runner and the service behind it with `frostgate try`, and run the command again.",
  );
}

function cycle<T>(items: readonly T[], count: number): T[] {
  const length = items.length === 0 ? 0 : count;
  return Array.from({ length }, (_, at) => items[at % items.length] as T);
}
