import { setImmediate as nextTurn } from "node:timers/promises";
import type { Loaded } from "../domain/loaded.js";
import { type Grade, PASSED, type Result, type Results, UNANSWERED } from "../domain/result.js";
import { isInstant } from "../domain/settings.js";
import { type Case, checksOf, type Suite } from "../domain/suite.js";
import type { Transcript } from "../domain/transcript.js";
import { type Trial, type TrialRange, trialsOf } from "../domain/trial.js";
import type { Output, StoredTranscript } from "../ledger/archive/records.js";
import { stringsIn } from "../platform/json.js";
import { redact, redactOutput } from "../platform/redact.js";
import { type Checked, forbiddenBy, hideCaught } from "./checks/caught.js";
import { GRADING, type GradingRules, grade, type Ungraded } from "./checks/grade.js";
import { gradersFor } from "./checks/judge.js";
import type { Graders } from "./checks/kind.js";
import { Bounded } from "./checks/patterns.js";
import { allFinished, type Call } from "./executor.js";
import { type Runnable, requestFor } from "./request.js";

/** Serves one call of a trial. `question` is set when it is the judge's or a script's. */
export type Serve = (call: Call, trial: Trial, question?: string) => Promise<StoredTranscript>;

export interface Running {
  loaded: Loaded;
  rules?: GradingRules;
  serve: Serve;
  /** How many trials to have under way at once. */
  width: number;
  signal?: AbortSignal | undefined;
  onTrials?: ((count: number) => void) | undefined;
  /** Given each transcript, redacted, once its trial is graded. */
  onOutput?: ((output: Output) => void) | undefined;
}

/** A trial that has been run. Its graders' answers are added as they come, by their question. */
interface Ran extends Trial, Ungraded {
  transcript: StoredTranscript;
  answers: [string, Transcript][];
}

/** Trials that take no time are graded this many together, under one time limit. */
const AT_ONCE = 250;

/** Most results of a large suite are this one, so they share it. */
const PLAIN_PASS: Result = Object.freeze({ grades: Object.freeze([PASSED]) });

export async function runTrials(
  side: Runnable,
  ranges: readonly TrialRange[],
  { loaded, rules = GRADING, serve, width, signal, onTrials, onOutput }: Running,
): Promise<Results> {
  const [{ target }, subject] = [side, side.subject.name];
  // Each has its own patience, so that looking for secrets takes no time from a check.
  const [bounded, searching] = [new Bounded(), new Bounded()];
  const forbidden = forbiddenBy(loaded.harness);
  const gradeSoon = inTurns((ran: readonly Ran[]) => {
    hideCaught(ran.map(checkedText), searching, forbidden);
    // A redacted output no longer shows what its checks saw, so its stored grades stand.
    const ungraded = ran.filter(({ transcript }) => transcript.grades === undefined);
    const fresh = grade(ungraded, { rules, bounded, gradersFor: gradersOfTrial }).values();
    return ran.map(({ transcript }) => transcript.grades ?? fresh.next().value ?? []);
  });
  const gradersOfTrial = (trial: Ran): Graders =>
    gradersFor(loaded, rules, trial, async (question, call) => {
      const answer = await serve({ ...call, key: `${question}/${trial.key}` }, trial, question);
      trial.answers.push([question, answer]);
      return answer;
    });
  const runOne = async (trial: Trial): Promise<Ran> => {
    const { suite, testCase, attempt, key } = trial;
    const request = requestFor(loaded, side, trial);
    const transcript = await serve({ key, role: "subject", runner: target.runner, request }, trial);
    const { traits } = target;
    return { suite, testCase, attempt, key, subject, traits, transcript, answers: [] };
  };

  const size = isInstant(target.traits) ? AT_ONCE : 1;
  const groups = inGroups(trialsOf(target, ranges), size);
  const results: Result[] = [];
  // A failure closes `groups` for all. Calls that are in flight still finish: they are paid for.
  const work = async (): Promise<void> => {
    for (const [start, trials] of groups) {
      signal?.throwIfAborted();
      const ran = await Promise.all(trials.map(runOne));
      const grades = await gradeSoon(ran);
      for (const [at, trial] of ran.entries())
        results[start + at] = resultOf(
          release(trial, grades[at] as Grade[], onOutput),
          trial.transcript,
        );
      onTrials?.(trials.length);
    }
  };
  await allFinished(Array.from({ length: Math.ceil(width / size) }, work));
  let taken = 0;
  return resultsFor(ranges, (attempts) => {
    taken += attempts;
    return results.slice(taken - attempts, taken);
  });
}

/** Asks for each case's results in the order of `trialsOf`. */
export function resultsFor(
  ranges: readonly TrialRange[],
  attemptsAt: (count: number, suite: Suite, testCase: Case) => Result[],
): Results {
  const results = new Map<string, Map<string, Result[]>>();
  for (const { suite, cases, first, last } of ranges) {
    const byCase = results.get(suite.id) ?? new Map<string, Result[]>();
    results.set(suite.id, byCase);
    for (const each of cases) byCase.set(each.id, attemptsAt(last - first + 1, suite, each));
  }
  return results;
}

function checkedText({ testCase, transcript }: Ran): Checked {
  return { text: stringsIn(transcript).join("\n"), checks: checksOf(testCase) };
}

/** Checks read what was really said. From here on, a trial and its grades hold no secret. */
function release(trial: Ran, graded: Grade[], onOutput: Running["onOutput"]): Grade[] {
  const { suite, testCase, attempt, transcript, answers } = trial;
  const grades = redact(graded);
  const [output, replies] = [redactOutput(transcript), redactOutput(answers)];
  const emit = (transcript: StoredTranscript, question?: string): void =>
    onOutput?.({ suite: suite.id, case: testCase.id, attempt, question, transcript });
  const isRedacted = output !== transcript || replies !== answers;
  emit(isRedacted ? { ...output, grades } : output);
  for (const [question, reply] of replies) emit(reply, question);
  return grades;
}

function resultOf(grades: readonly Grade[], { ending, usage, unread }: Transcript): Result {
  const unanswered = UNANSWERED.find((each) => each === ending);
  if (unread) return { grades, unanswered, usage, unread };
  if (unanswered !== undefined || usage !== undefined) return { grades, unanswered, usage };
  return grades.length === 1 && grades[0] === PASSED ? PLAIN_PASS : { grades };
}

/**
 * Grades the trials of one turn of the event loop together, since each time limit starts a thread.
 * Waiting for that turn also lets signals and finished compressions in.
 */
function inTurns(
  gradeAll: (trials: readonly Ran[]) => ReturnType<typeof grade>,
): (trials: readonly Ran[]) => Promise<Grade[][]> {
  let waiting: Ran[] = [];
  let graded: Promise<ReturnType<typeof grade>> | undefined;
  return async (trials) => {
    const end = waiting.push(...trials);
    graded ??= nextTurn().then(() => {
      const all = waiting;
      [waiting, graded] = [[], undefined];
      return gradeAll(all);
    });
    return Promise.all((await graded).slice(end - trials.length, end));
  };
}

/** Each group comes with the position of its first item. */
function* inGroups<T>(items: Iterable<T>, size: number): Generator<[number, T[]]> {
  let [start, group]: [number, T[]] = [0, []];
  for (const item of items) {
    if (group.push(item) < size) continue;
    yield [start, group];
    [start, group] = [start + size, []];
  }
  if (group.length > 0) yield [start, group];
}
