// What a night may spend, and how much of that must be left for its final test.

import { type Harness, isAdaptive, type Target } from "../domain/harness.js";
import { callLimit } from "../domain/settings.js";
import { countPaidCalls, firstTrials, type Spent } from "../domain/trial.js";
import { badUsage, HarnessError } from "../errors.js";
import { traitsOf } from "../measure/runners/kinds.js";
import { digestOf } from "../platform/digest.js";
import { parseDuration, quote } from "../platform/words.js";
import type { Stop } from "./night.js";
import type { Proposer } from "./proposer.js";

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

/** Each is Infinity where there is no limit. */
export interface Allowance extends Spent {
  rounds: number;
  ms: number;
  /** For the proposer, in one round. */
  roundMs: number;
  /** Whether the subject's or the judge's calls cost money. */
  isPaid: boolean;
}

const DEFAULT_ROUNDS = 10;
const DEFAULT_ROUND_MS = 600_000;

/** Calls vary in cost, so money is set aside with this much to spare. */
const COST_ALLOWANCE = 1.25;

export function readAllowance(
  { settings }: Harness,
  targets: readonly Target[],
  { runner: proposer, model }: Proposer,
  options: BudgetOptions,
): Allowance {
  const { rounds, maxCalls, maxCost } = options;
  for (const [name, value] of Object.entries({ rounds, maxCalls, maxCost }))
    if (value !== undefined && !(value >= 0)) throw badUsage(`${name} must be 0 or more.`);
  const measuring = [...targets.map(({ runner }) => runner), settings.judge ?? []].flat();
  const paid = [proposer, model ?? [], measuring].flat().filter((runner) => traitsOf(runner).paid);
  const hasBudget = maxCalls !== undefined || maxCost !== undefined;
  if (paid.length > 0 && !hasBudget && !options.all)
    throw new HarnessError("PAID_CALLS", {
      message: "A night makes paid calls, so it needs a budget.",
      hint: `Add --max-calls CALLS or --max-cost DOLLARS. With --all, it stays within the harness's limit of ${callLimit(settings)} calls.`,
    });
  const capped = paid.length > 0 && !hasBudget;
  const cost = maxCost ?? (capped ? settings.max_cost : undefined) ?? Infinity;
  const unpriced = paid.find(({ price }) => price === undefined);
  if (cost < Infinity && unpriced !== undefined)
    throw badUsage(
      `The ${unpriced.type} runner has no \`price\`, so its cost cannot be counted.`,
      "Use --max-calls, or give the runner `price: {input, output}`, in dollars per million tokens.",
    );
  const isBounded =
    options.for !== undefined || maxCalls !== undefined || (hasBudget && paid.length > 0);
  return {
    rounds: rounds ?? (isBounded ? Infinity : DEFAULT_ROUNDS),
    ms: readSpan("--for", options.for) ?? Infinity,
    roundMs: readSpan("--timeout", options.timeout) ?? Number(proposer.timeout ?? DEFAULT_ROUND_MS),
    calls: maxCalls ?? (capped ? callLimit(settings) : Infinity),
    cost,
    isPaid: measuring.some((runner) => paid.includes(runner)),
  };
}

function readSpan(flag: string, text: string | undefined): number | undefined {
  const ms = text === undefined ? undefined : parseDuration(String(text));
  if (ms !== null) return ms;
  throw badUsage(
    `${quote(String(text))} is not a span of time.`,
    `Give a number and a unit, as in ${flag} 30m.`,
  );
}

/** The calls of the first attempts at every case, on both sides. `targets` has one for each subject. */
export function priceOfFinalTest(harness: Harness, targets: readonly Target[]): number {
  return targets.reduce(
    (sum, target) => sum + 2 * countPaidCalls(harness, target, firstTrials(target)),
    0,
  );
}

/** A small gain takes more attempts to show, so a larger budget keeps more back: up to a quarter. */
export function reserveFor(
  harness: Harness,
  targets: readonly Target[],
  { calls, cost }: Allowance,
  choosing: Spent,
): Spent {
  const least = priceOfFinalTest(harness, targets);
  const perCall = costPerCall(choosing);
  const quarter = Math.min(calls, perCall > 0 ? cost / perCall : Infinity) / 4;
  const kept = targets.some(isAdaptive) ? Math.max(least, Math.min(4 * least, quarter)) : least;
  return { calls: Math.floor(kept), cost: kept * perCall };
}

/** The limit that so many more calls would pass, if any. */
export function limitPassed(left: Spent, calls: number, choosing: Spent): Stop | undefined {
  if (calls > left.calls) return "max_calls";
  return left.cost <= 0 || calls * costPerCall(choosing) > left.cost ? "max_cost" : undefined;
}

function costPerCall({ calls, cost }: Spent): number {
  return calls === 0 ? 0 : (cost / calls) * COST_ALLOWANCE;
}

export function nameBudget({ rounds, ms, calls, cost }: Allowance): string {
  return digestOf([rounds, ms, calls, cost].map(String));
}
