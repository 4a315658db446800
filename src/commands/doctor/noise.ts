// What a subject's own noise does to its verdicts: false alarms, and the gains and losses that it hides.
import { decidingSuites, type Harness, isAdaptive, type Target } from "../../domain/harness.js";
import { joinResults, type Results } from "../../domain/result.js";
import { AUTO } from "../../domain/settings.js";
import { type Case, isMustPass, type Suite } from "../../domain/suite.js";
import type { SubjectResults } from "../../domain/trial.js";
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

/** Above this rate of false alarms, people learn to approve without reading. */
const TOLERABLE = 0.2;
/** Below this, advice is not worth taking. */
const NEGLIGIBLE = 0.05;
/** About the size of one good edit. */
const MODEST = 0.06;

export async function judgeRepeats(
  harness: Harness,
  side: Side,
  runs: readonly Results[],
): Promise<{ repeated: Repeated; symptoms: Symptom[] }> {
  // A harmless change is no better, so `accept: better` would make every one look like a false alarm.
  const [target, subject] = [{ ...side.target, accept: undefined }, side.subject.name];
  const seen = runs.reduce(joinResults);
  const unstable = target.suites.flatMap((suite) =>
    stabilityOf(scoreSuite(suite, seen.get(suite.id)).cases).unstable.map((id, at) => ({
      name: `${suite.id}/${suite.holdout ? `(holdout ${at + 1})` : id}`,
      strict: suite.cases.filter((each) => each.id === id && isMustPass(suite, each)),
    })),
  );
  const flaky = unstable.map(({ name }) => name);
  const flaky_must_pass = unstable.flatMap(({ name, strict }) => (strict.length > 0 ? name : []));
  const forecaster = target.varies ? new Forecaster(harness, target, seen) : undefined;
  const forecast = await forecaster?.unchanged();
  const loss = (await forecaster?.smallestLossCaught()) ?? null;
  const { accept_rate, obstacle } =
    forecast && isAdaptive(target) ? forecast : compareRuns(harness, { target, subject }, runs);
  const rate = Number((1 - accept_rate).toFixed(4));

  const symptoms: Symptom[] = [];
  if (flaky.length > 0) {
    const listed = `${plural(flaky.length, "flaky case")}: ${someOf(flaky, 10)}.`;
    const wrong = "its runner is said to be deterministic, and is not. Remove `deterministic`.";
    symptoms.push((isAdaptive(target) ? ok : warning)(listed));
    if (!target.varies) symptoms.push(problem(wrong));
  }
  if (flaky_must_pass.length > 0) {
    const tests = plural(flaky_must_pass.length, "must-pass test");
    symptoms.push(
      warning(`${tests} of those will reject honest changes: ${someOf(flaky_must_pass, 10)}.`),
    );
  }
  if (rate === 0)
    symptoms.push(ok(`passes unchanged, with no false alarm in ${plural(runs.length, "run")}.`));
  else if (rate <= NEGLIGIBLE)
    symptoms.push(ok(`would be accepted unchanged ${percent(accept_rate)} of the time.`));
  else {
    const strict = unstable.flatMap((each) => each.strict);
    const advice = forecast ? await adviceFor(harness, target, seen, strict, forecast) : "";
    const isProblem = rate === 1 || (rate > TOLERABLE && side.target.accept === undefined);
    const often =
      rate === 1
        ? "is never accepted, even unchanged"
        : `would be accepted unchanged only ${percent(accept_rate)} of the time. One false alarm`;
    symptoms.push((isProblem ? problem : warning)(`${often}: ${obstacle}.${advice}`));
  }
  const repeated = { subject, runs: runs.length, flaky, flaky_must_pass, false_alarm_rate: rate };
  if (forecast === undefined) return { repeated, symptoms };

  const { likely_calls } = forecast;
  const price = `A harmless proposal takes about ${plural(likely_calls, "call")}.`;
  const blind = `could lose most of its passes, and still be accepted. Raise its minimums, or add a gate on \`metric_movement\`. ${price}`;
  const stops = `a change that loses ${percent(loss ?? 1)} of its passes would be stopped. ${price}`;
  if (rate < 1) symptoms.push(loss === null ? warning(blind) : ok(stops));
  return { repeated: { ...repeated, smallest_loss_caught: loss, likely_calls }, symptoms };
}

/** With a fixed number of attempts, each run is judged against each other one. */
function compareRuns(
  harness: Harness,
  subject: Pick<SubjectResults, "target" | "subject">,
  runs: readonly Results[],
): Omit<Forecast, "likely_calls"> {
  const obstacles = runs.flatMap((candidate) =>
    runs
      .filter((other) => other !== candidate || runs.length === 1)
      .map((baseline) => {
        const ruling = decide(plainSituation(harness, [{ ...subject, baseline, candidate }]));
        return ruling.problems[0] ?? ruling.firings[0]?.evidence[0]?.text;
      }),
  );
  const accepted = obstacles.filter((obstacle) => obstacle === undefined);
  return { accept_rate: accepted.length / obstacles.length, obstacle: obstacles.find(Boolean) };
}

/** Only advice that a forecast shows to help is given. `strict` are the flaky must-pass tests. */
async function adviceFor(
  harness: Harness,
  target: Target,
  seen: Results,
  strict: readonly Case[],
  now: Forecast,
): Promise<string> {
  const relax = (each: Case): Case => (strict.includes(each) ? { ...each, mustPass: false } : each);
  const suites = target.suites.map((suite) => ({ ...suite, cases: suite.cases.map(relax) }));
  const auto = !isAdaptive(target) && { attempts: AUTO.min, maxAttempts: AUTO.max };
  const after = await new Forecaster(harness, { ...target, suites, ...auto }, seen).unchanged();
  const steps = [
    auto && "set `attempts: auto` (once frozen: `frostgate expand --set attempts=auto`)",
    strict.length > 0 &&
      "give the flaky must-pass tests `must_pass: false` (once frozen: `frostgate expand --relax CASE`)",
  ].filter(Boolean);
  const helps = steps.length > 0 && after.accept_rate > now.accept_rate + NEGLIGIBLE;
  const gain = helps ? ` To make that ${percent(after.accept_rate)}, ${steps.join(", and ")}.` : "";
  if (after.accept_rate >= 1 - TOLERABLE) return gain;
  return `${gain} Its scores are too near a minimum, or too noisy for the attempts allowed: improve the subject, add cases, or raise \`max\` under \`attempts\`, and \`max_calls\`.`;
}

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
  const tooFew = `must be shown better, which takes ${FEWEST_TO_TELL} cases that need not pass. It has ${cases}${deciding[0]?.holdout ? " in its holdout" : ""}.`;
  const price = `a proposal that is no better takes about ${plural(likely_calls, "call")}.`;
  symptoms.push(cases < FEWEST_TO_TELL ? problem(tooFew) : ok(price));
  return { suites, symptoms };
}

/** Where nothing varies, a loss is stopped by the first rule that it meets. */
function exactLoss(harness: Harness, { kind, cases }: Suite, score: number): number | null {
  const byGate = (allowedMovement({ harness }) ?? Infinity) * score;
  const least = Math.min(byGate, (kind === "regression" ? 1 : FEWEST_TO_TELL) / cases.length);
  return least > score ? null : least;
}

function describePower(power: Power, cases: number): string {
  const { suite, smallest_gain, smallest_loss, more_cases } = power;
  const gain = smallest_gain === null ? "no gain" : `a gain of ${smallest_gain}`;
  const loss = smallest_loss === null ? "no loss" : `a loss of ${smallest_loss}`;
  const more = more_cases > 0 ? ` With ${more_cases} more it could show a gain of ${MODEST}.` : "";
  return `${suite} can show ${gain} and stop ${loss}, on ${plural(cases, "case")}.${more}`;
}

function tidy(value: number | null): number | null {
  return value && Number(value.toPrecision(2));
}

function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}
