// Runs trials on one side, and grades them. Evaluating, practising and grading stored outputs
// again differ only in how a call is served.
import { posix } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Loaded } from "../domain/loaded.js";
import {
  type Grade,
  PASSED,
  type Result,
  type Results,
  UNANSWERED,
  unknown,
} from "../domain/result.js";
import { isInstant } from "../domain/settings.js";
import {
  awaitedSkill,
  checksOf,
  inspectedPaths,
  runCommandsOf,
  type Suite,
} from "../domain/suite.js";
import type { Transcript } from "../domain/transcript.js";
import { type Trial, type TrialRange, trialsOf } from "../domain/trial.js";
import type { Output, StoredTranscript } from "../ledger/archive/records.js";
import { digestOf } from "../platform/digest.js";
import { type Entry, MODES } from "../platform/git/change.js";
import { stringsIn } from "../platform/json.js";
import { disguise, redact, redactOutput } from "../platform/redact.js";
import type { Side } from "../subjects/side.js";
import { type Checked, forbiddenBy, hideCaught } from "./checks/caught.js";
import { GRADING, type GradingRules, grade, type Ungraded } from "./checks/grade.js";
import { contextOf, judgeRequest } from "./checks/judge.js";
import type { Graders } from "./checks/kind.js";
import { readScriptResult } from "./checks/kinds/endings.js";
import { Bounded } from "./checks/patterns.js";
import type { Call } from "./executor.js";
import { ownFile } from "./request.js";
import { traitsOf } from "./runners/kinds.js";
import { type Program, plainRequest, type Question, type Request } from "./runners/runner.js";

const SCRIPT_TIMEOUT_MS = 60_000;

/** Makes one call about a trial. `question` names it, and its answer is stored under that name. */
export type Ask = (question: string, call: Omit<Call, "key">) => Promise<Transcript>;

export function gradersFor(
  loaded: Loaded,
  rules: GradingRules,
  { suite, testCase, transcript }: Trial & Ungraded,
  ask: Ask,
): Graders {
  return {
    judge(kind, text, { text: output, reasoning }) {
      const context = { ...contextOf(testCase, transcript), ...(reasoning && { reasoning }) };
      return askJudge(
        loaded,
        { ...context, kind, text, input: testCase.input, output },
        ask,
        rules,
      );
    },
    async script(argv, text) {
      const command = located(argv, suite);
      const answer = await ask(nameOf("script", [command, text]), {
        role: "script",
        runner: { type: "command", command, timeout: SCRIPT_TIMEOUT_MS },
        request: plainRequest(text, loaded.toolbox.tree),
      });
      return readScriptResult(argv, answer);
    },
  };
}

export async function askJudge(
  { harness, toolbox }: Loaded,
  question: Question,
  ask: Ask,
  rules: GradingRules = GRADING,
): Promise<Grade> {
  const { judge } = harness.settings;
  const obvious = rules.prejudge(question);
  if (obvious !== undefined) return obvious;
  if (judge === undefined) return unknown("needs a judge, and the harness has none");
  const asked = traitsOf(judge).inProcess ? question : disguise(question);
  const request = judgeRequest(judge, asked, toolbox.tree);
  const answer = await ask(nameOf("judge", question), { role: "judge", runner: judge, request });
  return rules.readJudgement(asked, answer);
}

/** Stored answers are found by this name, so it may not change for a question that has not. */
function nameOf(role: Call["role"], about: unknown): string {
  return `${role}:${digestOf(about).slice(0, 16)}`;
}

/** A script runs at the root of the frozen files, wherever its suite named it from. */
function located(argv: readonly string[], { resources }: Suite): string[] {
  return argv.map((word) => (resources.has(word) ? `./${resources.get(word)}` : word));
}

/** Serves one call of a trial. `question` is set when it is the judge's or a script's. */
export type Serve = (call: Call, trial: Trial, question?: string) => Promise<StoredTranscript>;

/** As much of a side as its requests are made from. */
type Runnable = Pick<Side, "target" | "prompt" | "workspace"> & { subject: { name: string } };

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
  const [results, keep] = collector(ranges);
  // Each has its own patience, so that looking for secrets takes no time from a check.
  const [bounded, searching] = [new Bounded(), new Bounded()];
  const forbidden = forbiddenBy(loaded.harness);
  const gradeSoon = inTurns((ran: readonly Ran[]) => {
    hideCaught(ran.map(checkedText), forbidden, searching);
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

  const trials = trialsOf(target, ranges);
  const size = isInstant(target.traits) ? AT_ONCE : 1;
  let failure: { error: unknown } | undefined;
  const work = async (): Promise<void> => {
    for (let next = take(trials, size); next.length > 0 && !failure; next = take(trials, size)) {
      signal?.throwIfAborted();
      const ran = await Promise.all(next.map(runOne));
      const grades = await gradeSoon(ran);
      for (const [at, trial] of ran.entries())
        keep(trial, resultOf(release(trial, grades[at] as Grade[], onOutput), trial.transcript));
      onTrials?.(next.length);
    }
  };
  // After a failure, calls that are in flight still finish: they are paid for, and get journaled.
  const workers = Array.from({ length: Math.ceil(width / size) }, () =>
    work().catch((error: unknown) => {
      failure ??= { error };
    }),
  );
  await Promise.all(workers);
  if (failure !== undefined) throw failure.error;
  return results;
}

function checkedText({ testCase, transcript }: Ran): Checked {
  return { text: stringsIn(transcript).join("\n"), checks: checksOf(testCase) };
}

/** Checks read what was really said. From here on, a trial and its grades hold no secret. */
function release(trial: Ran, graded: Grade[], onOutput: Running["onOutput"]): Grade[] {
  const { suite, testCase, attempt, transcript, answers } = trial;
  const [grades, output, replies] = [
    redact(graded),
    redactOutput(transcript),
    redactOutput(answers),
  ];
  const place = { suite: suite.id, case: testCase.id, attempt };
  const isRedacted = output !== transcript || replies !== answers;
  onOutput?.({ ...place, transcript: isRedacted ? { ...output, grades } : output });
  for (const [question, reply] of replies) onOutput?.({ ...place, question, transcript: reply });
  return grades;
}

/** Keeps results in the order of their cases and attempts, whichever finishes first. */
function collector(
  ranges: readonly TrialRange[],
): [Results, (trial: Trial, result: Result) => void] {
  const results = new Map<string, Map<string, Result[]>>();
  const firsts = new Map<Result[], number>();
  for (const { suite, cases, first, last } of ranges) {
    const byCase = results.get(suite.id) ?? new Map<string, Result[]>();
    results.set(suite.id, byCase);
    for (const { id } of cases) {
      const attempts = new Array<Result>(last - first + 1);
      byCase.set(id, attempts);
      if (first > 1) firsts.set(attempts, first);
    }
  }
  const keep = ({ suite, testCase, attempt }: Trial, result: Result): void => {
    const attempts = results.get(suite.id)?.get(testCase.id) as Result[];
    attempts[attempt - (firsts.get(attempts) ?? 1)] = result;
  };
  return [results, keep];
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

function take<T>(items: Iterator<T>, count: number): T[] {
  const taken: T[] = [];
  while (taken.length < count) {
    const next = items.next();
    if (next.done) break;
    taken.push(next.value);
  }
  return taken;
}

// What a runner is asked for one trial.

export function requestFor(loaded: Loaded, side: Runnable, trial: Trial): Request {
  const { suite, testCase, attempt } = trial;
  const { input, turns, history, vars } = testCase;
  return {
    input,
    turns,
    history,
    vars,
    case: testCase.id,
    attempt,
    subject: side.subject.name,
    prompt: side.prompt,
    template: side.target.template,
    workspace: side.workspace,
    files: testCase.files.map((name) => ({
      name,
      blob: loaded.frozen.get(suite.resources.get(name) ?? "")?.oid ?? "",
    })),
    collect: inspectedPaths(testCase),
    ...(side.workspace !== null && workspaceParts(loaded, trial)),
  };
}

function workspaceParts(loaded: Loaded, trial: Trial): Partial<Request> {
  const { suite, testCase } = trial;
  const { workspace, setup, servers } = testCase;
  const runs = runCommandsOf(testCase).map((argv) => [
    JSON.stringify(argv),
    programFor(loaded, trial, argv),
  ]);
  return {
    fixture: workspace && loaded.folders.get(suite.resources.get(workspace) ?? ""),
    setup: setup && programFor(loaded, trial, setup),
    servers:
      servers &&
      Object.fromEntries(
        Object.entries(servers).map(([name, argv]) => [name, programFor(loaded, trial, argv)]),
      ),
    runs: runs.length === 0 ? undefined : Object.fromEntries(runs),
    awaitedSkill: awaitedSkill(testCase),
  };
}

function programFor(
  { frozen, folders }: Loaded,
  { suite, testCase }: Trial,
  written: readonly string[],
): Program {
  const files: Record<string, Entry> = {};
  const argv = written.map((word) => {
    const path = ownFile(suite, testCase, written, word);
    if (path === undefined) return word;
    // A name that leads out of the workspace gives way to the file's path in the repository.
    const leaves = word.split("/").includes("..");
    const [tree, blob] = [folders.get(path), frozen.get(path)?.oid ?? ""];
    files[leaves ? path : posix.normalize(word).replace(/\/$/, "")] =
      tree === undefined
        ? { mode: MODES.executable, oid: blob }
        : { mode: MODES.folder, oid: tree };
    return leaves ? `./${path}` : word;
  });
  return { argv, files };
}
