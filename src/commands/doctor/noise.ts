// How often would this harness stop a harmless change, and how bad must one be to be stopped?
import { decidingSuites, type Harness, isAdaptive, type Target } from "../../domain/harness.js";
import { joinResults, type Results } from "../../domain/result.js";
import { AUTO } from "../../domain/settings.js";
import { type Case, isMustPass, type Suite } from "../../domain/suite.js";
import { type Forecast, Forecaster } from "../../measure/forecast.js";
import { plural, someOf } from "../../platform/words.js";
import { decide, plainSituation } from "../../policy/decide.js";
import { allowedMovement } from "../../policy/gates/conditions/results.js";
import { pairCases } from "../../policy/improvement.js";
import { FEWEST_TO_TELL } from "../../policy/scoring/confidence.js";
import { stabilityOf } from "../../policy/scoring/outcome.js";
import { scoreSuite } from "../../policy/scoring/score.js";
import { casesToDetect, detectableGain, subtract } from "../../policy/scoring/sequential.js";
import type { Side } from "../../subjects/side.js";
import { ok, problem, type Symptom, warning } from "./symptom.js";

export interface Repeated {
  subject: string;
  runs: number;
  /** "suite/case" for each case that both passed and failed. */
  flaky: string[];
  /** Those of them that must pass, and so reject honest changes. */
  flaky_must_pass: string[];
  /** How often the unchanged subject would not be accepted. */
  false_alarm_rate: number;
  /** The rest are present where outputs vary. This is the least share of its passes whose loss is stopped 95% of the time. */
  smallest_loss_caught?: number | null;
  /** Calls to the runner and the judge for a harmless proposal, with a new baseline. */
  likely_calls?: number;
}

interface Flaky {
  suite: Suite;
  testCase: Case;
  name: string;
}

/** Above this, people learn to approve without reading. */
const TOLERABLE = 0.2;
/** Below this, advice is not worth taking. */
const NEGLIGIBLE = 0.05;

export async function judgeRepeats(
  harness: Harness,
  side: Side,
  runs: readonly Results[],
): Promise<{ repeated: Repeated; symptoms: Symptom[] }> {
  // A harmless change is no better, so `accept: better` would make every one look like a false alarm.
  const [target, subject] = [{ ...side.target, accept: undefined }, side.subject];
  const seen = runs.reduce(joinResults);
  const flaky = flakyCases(target, seen);
  const strict = flaky.filter(
    ({ suite, testCase }) => suite.kind === "regression" && testCase.mustPass,
  );
  const forecaster = target.varies ? new Forecaster(harness, target, seen) : undefined;
  const forecast = await forecaster?.unchanged();
  const loss = await forecaster?.smallestLossCaught();
  const { accept_rate, obstacle } =
    forecast && isAdaptive(target) ? forecast : compareRuns(harness, { target, subject }, runs);
  const rate = Number((1 - accept_rate).toFixed(4));

  const symptoms: Symptom[] = [];
  const add = (level: Symptom["level"], text: string): void => void symptoms.push({ level, text });
  if (flaky.length > 0)
    add(
      isAdaptive(target) ? "ok" : "warning",
      `${plural(flaky.length, "flaky case")}: ${someOf(namesOf(flaky), 10)}.`,
    );
  if (flaky.length > 0 && !target.varies)
    add("problem", "its runner is said to be deterministic, and is not. Remove `deterministic`.");
  if (strict.length > 0)
    add(
      "warning",
      `${plural(strict.length, "must-pass test")} of those will reject honest changes: ${someOf(namesOf(strict), 10)}.`,
    );
  const advice =
    rate > NEGLIGIBLE && target.varies ? await adviceFor(harness, target, seen, strict) : "";
  if (rate === 0)
    add("ok", `passes unchanged, with no false alarm in ${plural(runs.length, "run")}.`);
  else if (rate === 1) add("problem", `is never accepted, even unchanged: ${obstacle}.${advice}`);
  else if (rate <= NEGLIGIBLE)
    add("ok", `would be accepted unchanged ${percent(accept_rate)} of the time.`);
  else
    add(
      rate > TOLERABLE && side.target.accept === undefined ? "problem" : "warning",
      `would be accepted unchanged only ${percent(accept_rate)} of the time. One false alarm: ${obstacle}.${advice}`,
    );
  if (forecast !== undefined && rate < 1) {
    const price = `A harmless proposal takes about ${plural(forecast.likely_calls, "call")}.`;
    if (loss == null)
      add(
        "warning",
        `could lose most of its passes, and still be accepted. Raise its minimums, or add a gate on \`metric_movement\`. ${price}`,
      );
    else add("ok", `a change that loses ${percent(loss)} of its passes would be stopped. ${price}`);
  }
  const repeated = {
    subject: subject.name,
    runs: runs.length,
    flaky: namesOf(flaky),
    flaky_must_pass: namesOf(strict),
    false_alarm_rate: rate,
    ...(forecast && { smallest_loss_caught: loss ?? null, likely_calls: forecast.likely_calls }),
  };
  return { repeated, symptoms };
}

function flakyCases({ suites }: Target, seen: Results): Flaky[] {
  return suites.flatMap((suite) =>
    stabilityOf(scoreSuite(suite, seen.get(suite.id)).cases).unstable.map((id, at) => ({
      suite,
      testCase: suite.cases.find((each) => each.id === id) as Case,
      name: `${suite.id}/${suite.holdout ? `(holdout ${at + 1})` : id}`,
    })),
  );
}

/** With a fixed number of attempts, each run is judged against each other one. */
function compareRuns(
  harness: Harness,
  { target, subject }: Pick<Side, "target" | "subject">,
  runs: readonly Results[],
): Omit<Forecast, "likely_calls"> {
  const obstacles = runs.flatMap((candidate) =>
    runs
      .filter((other) => other !== candidate || runs.length === 1)
      .map((baseline) => {
        const { problems, firings } = decide(
          plainSituation(harness, [{ target, subject: subject.name, baseline, candidate }]),
        );
        return problems[0] ?? firings[0]?.evidence[0]?.text;
      }),
  );
  const accepted = obstacles.filter((obstacle) => obstacle === undefined);
  return { accept_rate: accepted.length / obstacles.length, obstacle: obstacles.find(Boolean) };
}

/** Only advice that a forecast shows to help is given. */
async function adviceFor(
  harness: Harness,
  target: Target,
  seen: Results,
  strict: readonly Flaky[],
): Promise<string> {
  const relax = (testCase: Case): Case =>
    strict.some((each) => each.testCase === testCase) ? { ...testCase, mustPass: false } : testCase;
  const mended = {
    ...target,
    suites: target.suites.map((suite) => ({ ...suite, cases: suite.cases.map(relax) })),
    ...(!isAdaptive(target) && { attempts: AUTO.min, maxAttempts: AUTO.max }),
  };
  const steps = [
    ...(isAdaptive(target)
      ? []
      : ["set `attempts: auto` (once frozen: `frostgate expand --set attempts=auto`)"]),
    ...(strict.length > 0
      ? [
          "give the flaky must-pass tests `must_pass: false` (once frozen: `frostgate expand --relax CASE`)",
        ]
      : []),
  ];
  const [now, after] = [
    await new Forecaster(harness, target, seen).unchanged(),
    await new Forecaster(harness, mended, seen).unchanged(),
  ];
  const gain =
    steps.length > 0 && after.accept_rate > now.accept_rate + NEGLIGIBLE
      ? ` To make that ${percent(after.accept_rate)}, ${steps.join(", and ")}.`
      : "";
  const rest =
    after.accept_rate < 1 - TOLERABLE
      ? " Its scores are too near a minimum, or too noisy for the attempts allowed: improve the subject, add cases, or raise `max` under `attempts`, and `max_calls`."
      : "";
  return gain + rest;
}

function namesOf(cases: readonly Flaky[]): string[] {
  return cases.map(({ name }) => name);
}

function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

// What gain and what loss can each suite detect, and what does asking cost?

/** Gains and losses are differences between scores from 0 to 1. */
export interface Power {
  suite: string;
  /** Shown better about four times in five. Null if it has too few cases to show any gain. */
  smallest_gain: number | null;
  /** Stopped 95% of the time. Null if even most of its score could be lost. */
  smallest_loss: number | null;
  /** How many more cases it takes to show a gain of `MODEST`. */
  more_cases: number;
}

/** About the size of one good edit. */
const MODEST = 0.06;

/** `lossCaught` is the share whose loss the whole target stops, which holds for its only suite too. */
export async function judgePower(
  harness: Harness,
  target: Target,
  seen: Results,
  lossCaught: number | null | undefined,
): Promise<{ suites: Power[]; symptoms: Symptom[] }> {
  const [suites, symptoms]: [Power[], Symptom[]] = [[], []];
  const terms = { most: target.maxAttempts, failures: 0 };
  const deciding = target.accept === "better" ? decidingSuites(target) : [];
  const pairsIn = (some: Suite[]): ReturnType<typeof pairCases> =>
    pairCases({ target, baseline: seen, candidate: seen }, some, target.improve).filter(
      ({ suite, testCase }) => !isMustPass(suite, testCase),
    );
  for (const suite of target.suites) {
    const found = subtract(pairsIn([suite]));
    if (found === null) continue;
    const { perCase, spread, baseline: score } = found;
    const alone = { ...target, accept: undefined, suites: [suite] };
    const share =
      !target.varies || target.suites.length === 1
        ? lossCaught
        : await new Forecaster(harness, alone, seen).smallestLossCaught();
    const loss = share === undefined ? exactLoss(harness, suite, score) : share && share * score;
    const power = {
      suite: suite.id,
      smallest_gain: tidy(detectableGain(perCase.length, spread, terms)),
      smallest_loss: tidy(loss),
      more_cases: Math.max(0, casesToDetect(MODEST, spread, terms) - perCase.length),
    };
    suites.push(power);
    const isWeak = deciding.includes(suite) && (power.smallest_gain ?? 1) > 2 * MODEST;
    symptoms.push((isWeak ? warning : ok)(describePower(power, perCase.length)));
  }
  if (target.accept !== "better") return { suites, symptoms };

  const { likely_calls } = await new Forecaster(harness, target, seen).unchanged();
  const cases = pairsIn(deciding).length;
  symptoms.push(
    cases < FEWEST_TO_TELL
      ? problem(
          `must be shown better, which takes ${FEWEST_TO_TELL} cases that need not pass. It has ${cases}${deciding[0]?.holdout ? " in its holdout" : ""}.`,
        )
      : ok(`a proposal that is no better takes about ${plural(likely_calls, "call")}.`),
  );
  return { suites, symptoms };
}

/** Where nothing varies, a loss is stopped by the first rule that it meets. */
function exactLoss(harness: Harness, { kind, cases }: Suite, score: number): number | null {
  const byGate = (allowedMovement({ harness }) ?? Infinity) * score;
  const least = Math.min(byGate, (kind === "regression" ? 1 : FEWEST_TO_TELL) / cases.length);
  return least > score ? null : least;
}

function describePower(
  { suite, smallest_gain, smallest_loss, more_cases }: Power,
  cases: number,
): string {
  const gain = smallest_gain === null ? "no gain" : `a gain of ${smallest_gain}`;
  const loss = smallest_loss === null ? "no loss" : `a loss of ${smallest_loss}`;
  const advice =
    more_cases > 0 ? ` With ${more_cases} more it could show a gain of ${MODEST}.` : "";
  return `${suite} can show ${gain} and stop ${loss}, on ${plural(cases, "case")}.${advice}`;
}

function tidy(value: number | null): number | null {
  return value && Number(value.toPrecision(2));
}
