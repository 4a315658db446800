// A night while it runs: the best version so far, what is left to spend, and its trials.

import type { EventOf } from "../../domain/entry.js";
import { type Harness, isAdaptive, judgedGates, type Target } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { callLimit, type Settings } from "../../domain/settings.js";
import type { Case, Suite } from "../../domain/suite.js";
import { countFirstCalls, countPaidCalls, type Spent } from "../../domain/trial.js";
import { badUsage, HarnessError } from "../../errors.js";
import type { Idea, Stop } from "../../improve/night.js";
import type { Propose, Setting } from "../../improve/proposer.js";
import { readOutputs } from "../../ledger/archive/records.js";
import type { NightRecord } from "../../ledger/state.js";
import { assertAffordable, type Budget } from "../../measure/budget.js";
import { listRows, type PracticeRow, withCases } from "../../measure/practice.js";
import { traitsOf } from "../../measure/runners/kinds.js";
import type { Sample } from "../../measure/sample.js";
import { TrialStore } from "../../measure/store.js";
import type { TrialRunner } from "../../measure/trial-runner.js";
import { digestOf } from "../../platform/digest.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { parseDuration, quote } from "../../platform/words.js";
import { dueFor } from "../../policy/next-trials.js";
import type { Due } from "../../policy/situation.js";
import type { PlannedSubject } from "../../subjects/plan.js";
import { sideOf } from "../../subjects/side.js";
import type { Project } from "../project/project.js";

export interface BudgetOptions {
  /** Default: 10, or no limit where another budget is given. */
  rounds?: number | undefined;
  /** How long new rounds may begin, such as "8h". */
  for?: string | undefined;
  /** In dollars, the final test included. */
  maxCost?: number | undefined;
  /** Calls of any kind, the final test included. */
  maxCalls?: number | undefined;
  /** How long the proposer has in one round, such as "5m". */
  timeout?: string | undefined;
  all?: boolean | undefined;
}

/** Each is Infinity where there is no limit. `roundMs` is the proposer's time in one round. */
interface Allowance extends Spent {
  rounds: number;
  ms: number;
  roundMs: number;
  /** The harness's own limits, which hold for the final test as for any proposal. */
  finalTest: Spent;
  /** Names the limits that were given. */
  digest: string;
}

export interface Run extends Setting {
  project: Project;
  /** As it is frozen. `harness` has its suites split. */
  governing: Loaded;
  allowance: Allowance;
  propose: Propose;
  runner: TrialRunner;
  /** As the archive had it when it was last read. */
  record: NightRecord;
  rounds: (EventOf<"round"> & { idea: Idea })[];
  /** The base, with every step that was kept. */
  best: Snapshot;
  /** What the proposer has spent in the round that is under way. */
  proposing: Budget;
}

const DEFAULT_ROUNDS = 10;
const DEFAULT_ROUND_MS = 600_000;

/** Calls vary in cost, so money is set aside with this much to spare. */
const COST_MARGIN = 1.25;

/** `settings` are the harness's own. It refuses a night that would spend what nobody agreed to. */
export function readAllowance(
  { harness, sides, proposer }: Setting,
  settings: Settings,
  options: BudgetOptions,
): Allowance {
  const { maxCalls, maxCost } = options;
  for (const [name, value] of Object.entries({ rounds: options.rounds, maxCalls, maxCost }))
    if (value !== undefined && !(value >= 0)) throw badUsage(`${name} must be 0 or more.`);
  const measuring = [...sides.map(({ target }) => target.runner), settings.judge ?? []].flat();
  const paid = [proposer.runner, proposer.model ?? [], measuring]
    .flat()
    .filter((runner) => traitsOf(runner).paid);
  const isCapped = paid.length > 0 && maxCalls === undefined && maxCost === undefined;
  if (isCapped && !options.all)
    throw new HarnessError("PAID_CALLS", {
      message: "A night makes paid calls, so it needs a budget.",
      hint: `Add --max-calls CALLS or --max-cost DOLLARS. With --all, it stays within the harness's limit of ${callLimit(settings)} calls.`,
    });
  const caps = { calls: callLimit(settings), cost: settings.max_cost ?? Infinity };
  const { calls, cost } = isCapped
    ? caps
    : { calls: maxCalls ?? Infinity, cost: maxCost ?? Infinity };
  const unpriced = paid.find(({ price }) => price === undefined);
  if (cost < Infinity && unpriced !== undefined)
    throw badUsage(
      `The ${unpriced.type} runner has no \`price\`, so its cost cannot be counted.`,
      "Use --max-calls, or give the runner `price: {input, output}`, in dollars per million tokens.",
    );
  const finalTest = measuring.some((each) => paid.includes(each))
    ? caps
    : { ...caps, calls: Infinity };
  for (const { target } of sides)
    assertAffordable(2 * countFirstCalls(harness, [target]), finalTest.calls, true);

  const ms = readSpan("--for", options.for) ?? Infinity;
  const roundMs =
    readSpan("--timeout", options.timeout) ?? Number(proposer.runner.timeout ?? DEFAULT_ROUND_MS);
  const isBounded = ms < Infinity || maxCalls !== undefined || (paid.length > 0 && !isCapped);
  const rounds = options.rounds ?? (isBounded ? Infinity : DEFAULT_ROUNDS);
  const digest = digestOf([rounds, ms, calls, cost].map(String));
  return { rounds, ms, roundMs, calls, cost, finalTest, digest };
}

function readSpan(flag: string, text: string | undefined): number | undefined {
  const ms = text === undefined ? undefined : parseDuration(String(text));
  if (ms !== null) return ms;
  throw badUsage(
    `${quote(String(text))} is not a span of time.`,
    `Give a number and a unit, as in ${flag} 30m.`,
  );
}

/** The proposer's call, and one attempt at each case. The first round runs the base too. */
export function priceOfRound({ harness, sides, record }: Run): number {
  const once = sides
    .filter(({ subject }) => subject.name === sides[0]?.subject.name)
    .map(({ target }) => ({ ...target, attempts: 1 }));
  return 1 + (record.choosing.calls === 0 ? 2 : 1) * countFirstCalls(harness, once);
}

/** The calls in which a final test asks models about the change itself. */
export function countOpinions(harness: Harness): number {
  const judged = judgedGates(harness).filter(({ runner }) => runner !== undefined);
  return harness.settings.auditors.length + judged.length;
}

/** `perCall` is the cost to expect of a trial. */
export function findUnspent({
  allowance,
  record,
  runner,
  proposing,
}: Run): Spent & { perCall: number } {
  const { calls } = record.choosing;
  // A batch that a limit cut off is in no entry, but the budget has counted it.
  const cost = Math.max(record.choosing.cost, runner.budget.spent.cost);
  return {
    calls: allowance.calls - calls - record.proposing.calls - proposing.spent.calls,
    cost: allowance.cost - cost - record.proposing.cost - proposing.spent.cost,
    perCall: calls === 0 ? 0 : (cost / calls) * COST_MARGIN,
  };
}

/**
 * What rounds may still spend, if the final test is to cover the kept steps and these subjects.
 * The first subject stands for whichever the next round will change.
 */
export function findLeft(
  run: Run,
  changing: readonly string[] = run.record.start.subjects.slice(0, 1),
): Spent & { perCall: number } {
  const { harness, sides, allowance, rounds } = run;
  const kept = rounds.flatMap(({ fate, subjects }) => (fate === "kept" ? subjects : []));
  const names = new Set([...kept.map(({ subject }) => subject), ...changing]);
  const targets = sides.flatMap(({ subject, target }) => (names.has(subject.name) ? target : []));
  const { calls, cost, perCall } = findUnspent(run);
  const least = 2 * countFirstCalls(harness, targets);
  // A small gain takes more attempts to show, so a larger budget keeps more back: up to a quarter.
  const quarter = Math.min(allowance.calls, perCall > 0 ? allowance.cost / perCall : Infinity) / 4;
  const trials = targets.some(isAdaptive) ? Math.max(least, Math.min(4 * least, quarter)) : least;
  const reserve = Math.floor(trials) + (targets.length > 0 ? countOpinions(harness) : 0);
  return { calls: calls - reserve, cost: cost - trials * perCall, perCall };
}

/** The limit that so many more calls would pass, if any. */
export function findLimit(run: Run, calls: number, changing?: string[]): Stop | undefined {
  const left = findLeft(run, changing);
  if (calls > left.calls) return "max_calls";
  return left.cost <= 0 || calls * left.perCall > left.cost ? "max_cost" : undefined;
}

/** A night's trials are its own: those that chose a step may not be the ones that prove it. */
export async function openStore(run: Run, subjects: PlannedSubject[]): Promise<TrialStore> {
  const { project, runner } = run;
  const { digest } = run.record;
  const lock = digestOf([project.lock.digest, digest]);
  const plan = { lock, subjects, try: digest };
  const store = await TrialStore.create({ archive: project.archive, plan, runner });
  await project.archive.write(({ state }) => store.open(state));
  return store;
}

/** Runs the trials, unless that would pass a limit. Says whether it did. */
export async function runIfAffordable(run: Run, store: TrialStore, due: Due[]): Promise<boolean> {
  const { subjects, spent: before } = store.progress;
  const calls = due.reduce((sum, { at, ranges }) => {
    return sum + countPaidCalls(run.harness, subjects[at]?.target as Target, ranges);
  }, 0);
  const changing = subjects.flatMap((of) => (of.baseline === of.candidate ? [] : of.subject));
  if (findLimit(run, calls, changing) !== undefined) return false;
  // The candidate goes first, so that a kill between the sides shows as a baseline that is behind.
  for (const side of ["candidate", "baseline"]) {
    const some = due.filter((each) => each.side === side);
    if (some.length > 0) await store.run(some);
  }
  store.discardJournals();
  const { spent } = store.progress;
  const total = (key: keyof Spent): number => run.record.choosing[key] + spent[key] - before[key];
  run.record = { ...run.record, choosing: { calls: total("calls"), cost: total("cost") } };
  return true;
}

/** Runs these practice cases, or all. Each version is run on a case once, whoever asks first. */
export async function practiseOn(
  run: Run,
  snapshot: Snapshot,
  ids: readonly string[] = [],
): Promise<PracticeRow[]> {
  const planned: PlannedSubject[] = [];
  for (const { target, subject } of run.sides) {
    const baseline = await sideOf(run.harness, target, subject.name, run.best);
    const candidate = await sideOf(run.harness, target, subject.name, snapshot);
    if (candidate !== null) planned.push({ target, subject: subject.name, baseline, candidate });
  }
  const store = await openStore(run, planned);
  const isWanted = ({ holdout }: Suite, { id }: Case): boolean =>
    !holdout && (ids.length === 0 || ids.includes(id));
  const due = dueFor(store.progress.subjects, () => (suite, each) => Number(isWanted(suite, each)));
  if (due.length > 0 && !(await runIfAffordable(run, store, due)))
    throw new HarnessError("PAID_CALLS", { message: "The budget has no room for these cases." });
  const { evidence } = run.project.archive;
  return store.sides.flatMap(({ candidate }) => {
    const { side, results, batches } = candidate as Sample;
    const outputs = batches.flatMap(({ event: { outputs } }) =>
      evidence.has(outputs) ? [...readOutputs(evidence, outputs)] : [],
    );
    return listRows(withCases(side, isWanted), results, outputs);
  });
}
