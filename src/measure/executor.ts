// Where calls are made: each on its runner, within that runner's limit and the budget.
import pLimit, { type LimitFunction } from "p-limit";
import type { RunnerConfig } from "../domain/settings.js";
import { costOf, type TokenPrice, type Transcript } from "../domain/transcript.js";
import type { Spent } from "../domain/trial.js";
import { isRunnerFailure, runnerFailed } from "../errors.js";
import { addVariables } from "../platform/redact.js";
import type { Functions } from "./runners/function.js";
import { kindOf, traitsOf } from "./runners/kinds.js";
import type { Request, Role, RunContext, Runner, Spending } from "./runners/runner.js";

/** One call to make. It is plain JSON, without secrets, so it can travel. */
export interface Call {
  /** Names the sample, case, attempt and question. The first transcript for a key stands. */
  key: string;
  role: Role;
  runner: RunnerConfig;
  request: Request;
  /** Runs nothing. The transcript's text is the version of the runner's agent. */
  asksVersion?: boolean | undefined;
  /** The version that the agent must have. */
  version?: string | undefined;
}

/** Where calls run: in this process, or on workers. */
export interface Executor {
  /** How many calls for this runner are worth having under way at once. */
  capacity(runner: RunnerConfig): number;
  run(call: Call, context: RunContext): Promise<Transcript>;
  close(): Promise<void>;
}

const DEFAULT_CONCURRENCY = 4;

export function concurrencyOf(runner: RunnerConfig): number {
  return runner.concurrency ?? DEFAULT_CONCURRENCY;
}

export async function createRunner(
  { runner, role }: Pick<Call, "runner" | "role">,
  functions: Functions = {},
): Promise<Runner> {
  addVariables(runner);
  return kindOf(runner).create(runner, { role, functions });
}

/** Gives each call its runner, once that has room for it within its own `concurrency`. */
export function runnerPools(
  functions: Functions = {},
): (call: Call, use: (runner: Runner) => Promise<Transcript>) => Promise<Transcript> {
  const runners = new Map<string, Promise<Runner>>();
  const limits = new Map<string, LimitFunction>();
  return (call, use) => {
    const name = `${call.role} ${JSON.stringify(call.runner)}`;
    // Check scripts share one limit, however many different ones a suite names.
    const pool = call.role === "script" ? call.role : name;
    const limit = limits.get(pool) ?? pLimit(concurrencyOf(call.runner));
    limits.set(pool, limit);
    return limit(async () => {
      const runner = runners.get(name) ?? createRunner(call, functions);
      runners.set(name, runner);
      try {
        return await use(await runner);
      } catch (error) {
        // A runner may remember what it failed to read, and a worker would keep it for good.
        runners.delete(name);
        throw error;
      }
    });
  };
}

/** Makes one call, here or on a worker, within the budget and under the version that it names. */
export async function makeCall(
  runner: Runner,
  call: Call,
  context: RunContext,
): Promise<Transcript> {
  const { request, version } = call;
  if (call.asksVersion || version !== undefined) {
    const found = (await runner.version?.(request, context)) ?? "";
    if (call.asksVersion) return { ending: "answered", text: found };
    if (found !== version) {
      throw runnerFailed(
        `This evaluation began with ${call.runner.type} ${version}, and now finds ${found}.`,
        "Sides are compared only under one version. Install the same one on every worker, and run the command again.",
      );
    }
  }
  return metered(call, context.budget, (budget) => runner.run(request, { ...context, budget }));
}

/** Makes a call within the budget, and puts its cost in its transcript if the runner has a price. */
export async function metered(
  call: Call,
  budget: Spending | undefined,
  run: (budget: Spending | undefined) => Promise<Transcript>,
): Promise<Transcript> {
  const price = call.runner.price as TokenPrice | undefined;
  const { calls } = spentOnCall(call);
  if (calls === 0 && price === undefined) return run(undefined);
  const capped = price !== undefined && budget?.maxCost !== Infinity ? budget : undefined;
  await capped?.assertLeft();
  await budget?.add({ calls });
  // An agent pays as it goes, so that it can be stopped in mid-attempt.
  let paid = 0;
  const onTheWay = capped && {
    maxCost: capped.maxCost,
    assertLeft: () => capped.assertLeft(),
    add(spent: Partial<Spent>) {
      paid += spent.cost ?? 0;
      return capped.add(spent);
    },
  };
  const transcript = await run(onTheWay).catch(async (error: unknown) => {
    // A provider that is down bills nothing, but a subject may only be saying that it is.
    if (isRunnerFailure(error) && paid === 0 && !traitsOf(call.runner).reportsOutages)
      await budget?.add({ calls: -calls });
    throw error;
  });
  const { usage, ending } = transcript;
  if (price === undefined) return transcript;
  if (usage === undefined) {
    if (capped === undefined || ending !== "answered" || paid > 0) return transcript;
    throw runnerFailed(
      `The ${call.runner.type} runner reported no tokens, so max_cost cannot be kept.`,
      "Have it report its usage, or limit the harness with max_calls in place of max_cost.",
    );
  }
  const cost = costOf(usage, price);
  await budget?.add({ cost: Math.max(0, cost - paid) });
  return { ...transcript, usage: { ...usage, cost } };
}

/** What a call counts as against the limits. A cost that its runner only reports is no part of that. */
export function spentOnCall(
  { runner, request, asksVersion }: Call,
  transcript?: Transcript,
): Spent {
  return {
    calls: traitsOf(runner).paid && !asksVersion ? (request.turns?.length ?? 1) : 0,
    cost: runner.price === undefined ? 0 : (transcript?.usage?.cost ?? 0),
  };
}

/** Runs calls here. After one throws, no other starts. */
export function inProcessExecutor(functions: Functions = {}): Executor {
  const pools = runnerPools(functions);
  let failure: { error: unknown } | undefined;
  return {
    capacity: concurrencyOf,
    run: (call, context) =>
      pools(call, async (runner) => {
        context.signal?.throwIfAborted();
        if (failure !== undefined) throw failure.error;
        try {
          return await makeCall(runner, call, context);
        } catch (error) {
          failure ??= { error };
          throw error;
        }
      }),
    close: async () => undefined,
  };
}

/** Like `Promise.all`, but nothing is still running when the first failure is thrown. */
export async function allFinished<T extends readonly unknown[] | []>(
  work: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
