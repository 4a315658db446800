// A command or a function that crashes does not say whose fault that was. This finds out, by running
// the same trial again, beside trials that are known to have answered.

import { isDown, type Results } from "../domain/result.js";
import type { Transcript } from "../domain/transcript.js";
import { type Trial, type TrialRange, trialsOf } from "../domain/trial.js";
import { HarnessError } from "../errors.js";
import { CONFIRMING_ATTEMPTS } from "../policy/retries/guard.js";
import type { Side } from "../subjects/side.js";
import { allFinished } from "./executor.js";
import type { ExtraCalls } from "./extra-calls.js";

/** A trial that shows whether the service is up. */
export interface Control {
  side: Side;
  trial: Trial;
}

/** A trial that fails this many times more, while the service is up, fails by itself. */
const RECURRENCES = 2;

/** The service is up if the first controls all answer, and down if `failures` of the `most` do not. */
const CONTROLS = { first: 2, most: 10, failures: 4 } as const;

/** The trials of a batch that crashed or timed out. */
export function findDown({ target }: Side, ranges: readonly TrialRange[], batch: Results): Trial[] {
  const down = ranges.flatMap((range) =>
    [...trialsOf(target, [range])].filter(({ suite, testCase, attempt }) =>
      isDown(batch.get(suite.id)?.get(testCase.id)?.[attempt - range.first]),
    ),
  );
  return [...new Map(down.map((trial) => [trial.key, trial])).values()];
}

/** Whether both sides have crashed on one case, which an outage of a part of the service would do. */
export function shareACrash(baseline: Results, candidate: Results): boolean {
  return [...baseline].some(([suite, cases]) =>
    [...cases].some(
      ([id, results]) => results.some(isDown) && candidate.get(suite)?.get(id)?.some(isDown),
    ),
  );
}

/** Trials that a side has answered: at the cases that are down now, if there are any. */
export function findControls(side: Side, results: Results, down: readonly Trial[]): Control[] {
  const answered = side.target.suites.flatMap((suite) =>
    suite.cases.flatMap((testCase) => {
      const attempts = results.get(suite.id)?.get(testCase.id) ?? [];
      const attempt = attempts.findIndex((result) => !isDown(result)) + 1;
      return attempt === 0 ? [] : { suite, testCase, attempt, key: "" };
    }),
  );
  const ids = new Set(down.map(({ testCase }) => testCase.id));
  const same = answered.filter(({ testCase }) => ids.has(testCase.id));
  return (same.length > 0 ? same : answered).map((trial) => ({ side, trial }));
}

/**
 * Throws while the service is down. Otherwise gives, by trial key, the transcripts that replace
 * crashes. A subject could crash wherever it is about to miss, so an answer replaces a crash only
 * after as many answers in a row as a failed test needs. A crash that comes and goes is unknown.
 */
export async function retryCrashes(
  side: Side,
  down: readonly Trial[],
  controls: readonly Control[],
  extra: ExtraCalls,
): Promise<Map<string, Transcript>> {
  // These runners speak to the service themselves, and have reported its outages as such.
  if (side.target.traits.chat || side.target.traits.picksSkills) return new Map();
  const retries = down.map((trial) => ({ trial, answers: [] as Transcript[], crashes: 0 }));
  let [due, detail] = [retries, ""];
  const answered = (): typeof retries => retries.filter(({ answers }) => answers.length > 0);
  const isErratic = (): boolean => answered().some(({ crashes }) => crashes > 0);
  await assertUp(controls, extra);
  while (due.length > 0) {
    const ended = await allFinished(
      due.map(async (each) => {
        const transcript = await extra.repeat(side, each.trial);
        if (!hasCrashed(transcript)) return each.answers.push(transcript);
        [each.crashes, detail] = [each.crashes + 1, transcript.detail ?? ""];
        return 0;
      }),
    );
    if (ended.includes(0)) await assertUp(controls, extra);
    const streak = retries.reduce((sum, { answers }) => sum + answers.length, 0);
    due = [
      ...retries.filter(({ answers, crashes }) => answers.length === 0 && crashes < RECURRENCES),
      ...(isErratic() ? [] : cycle(answered(), CONFIRMING_ATTEMPTS - streak)),
    ];
  }
  if (controls.length === 0 && answered().length === 0) throw nothingAnswers(side, detail);
  const unclear: Transcript = {
    ending: "unclear",
    text: "",
    detail: `fails now and then, which may be the fault of its service: it ${detail}`,
  };
  return new Map(
    answered().map(({ trial, answers: [first] }) => [
      trial.key,
      isErratic() ? unclear : (first as Transcript),
    ]),
  );
}

export async function assertUp(controls: readonly Control[], extra: ExtraCalls): Promise<void> {
  const all = cycle(controls, CONTROLS.most);
  const failures: (Control & Transcript)[] = [];
  for (let at = 0; at < all.length && (at === 0 || failures.length > 0); at += CONTROLS.first) {
    await allFinished(
      all.slice(at, at + CONTROLS.first).map(async (control) => {
        const transcript = await extra.repeat(control.side, control.trial);
        if (hasCrashed(transcript)) failures.push({ ...control, ...transcript });
      }),
    );
    const last = failures[CONTROLS.failures - 1];
    if (last === undefined) continue;
    throw new HarnessError("RUNNER_FAILED", {
      message: `Both sides of ${last.side.subject.name} fail to answer, so this is taken for an outage, and not stored. One ${last.detail}.`,
      hint: "Run the command again when the service is back. It resumes where it stopped. A runner that only got a wrong answer should give that answer, and not fail.",
    });
  }
}

export function nothingAnswers({ subject }: Side, detail: string): HarnessError {
  return new HarnessError("RUNNER_FAILED", {
    message: `Neither side of ${subject.name} answered any case, so nothing was stored. It ${detail}.`,
    hint: "Check the runner and the service behind it with `frostgate try`, and run the command again.",
  });
}

function hasCrashed({ ending }: Transcript): boolean {
  return ending === "crashed" || ending === "timed-out";
}

function cycle<T>(items: readonly T[], count: number): T[] {
  const length = items.length === 0 ? 0 : count;
  return Array.from({ length }, (_, at) => items[at % items.length] as T);
}
