// A worker makes calls with its own keys. It opens no repository, and never sees the archive.
import { once } from "node:events";
import type { Redis } from "ioredis";
import { asHarnessError, HarnessError, messageOf } from "../../errors.js";
import type { ObjectStore } from "../../platform/git/objects.js";
import { redact, secretsIn } from "../../platform/redact.js";
import { parseDuration, plural, quote } from "../../platform/words.js";
import { assertCostLeft } from "../budget.js";
import { concurrencyOf, makeCall, runnerPools } from "../executor.js";
import { type Progress, sendNotice } from "../options.js";
import type { Spending } from "../runners/runner.js";
import { type Connection, connect, KEY_VARIABLE } from "./connection.js";
import { downloads } from "./content.js";
import {
  type Job,
  KEEP_SECONDS,
  pack,
  QUEUE,
  resultKey,
  spentByWorkers,
  spentKey,
  unpack,
} from "./protocol.js";

export interface WorkerOptions {
  /** The URL of the Redis server. */
  queue: string;
  /** The most jobs to run at once. Default: each runner's own `concurrency`. */
  concurrency?: number | undefined;
  /** Jobs to start across all workers, such as "600/minute". It stays until set again, or to "none". */
  rateLimit?: string | undefined;
  /** Stops the worker once its jobs are done. */
  signal: AbortSignal;
  onProgress?: ((progress: Progress) => void) | undefined;
}

/** A killed worker's jobs go to another one once their lock has run out. */
const RECOVERY = { lockDuration: 6_000, stalledInterval: 2_000, maxStalledCount: 5 };
const RUNS_CACHED = 4;

export async function runWorker(options: WorkerOptions): Promise<void> {
  const { signal, concurrency: most = Infinity } = options;
  const say = (text: string): void => sendNotice(options, text);
  const rate = options.rateLimit === undefined ? undefined : parseRate(options.rateLimit);
  const connection = await connect(options.queue, {
    retryStrategy: () => 500,
    maxRetriesPerRequest: null,
  });
  const { bullmq, redis, address, key } = connection;
  const queue = new bullmq.Queue(QUEUE, { connection: redis }).on("error", () => undefined);
  if (rate === null) await queue.removeGlobalRateLimit();
  else if (rate !== undefined) await queue.setGlobalRateLimit(rate.jobs, rate.ms);

  const serve = server(connection);
  const running = new Set<Job>();
  const worker = new bullmq.Worker<string>(
    QUEUE,
    async ({ id = "", data: packed }) => {
      const job = unpack(key, "job", id, packed) as Job | undefined;
      if (job === undefined) {
        say(`A job was not run, since it was not sealed with this worker's ${KEY_VARIABLE}.`);
        throw new Error("not sealed");
      }
      // It takes only as many jobs as it can start, so that none waits here while others are idle.
      worker.concurrency = Math.min(most, roomFor(running.add(job)));
      try {
        await serve(id, job);
      } catch (error) {
        const { code, message, hint } = asHarnessError(error);
        say(`A job failed: ${redact(message)}`);
        throw new Error(
          pack(key, "failure", id, redact({ isOverBudget: code === "PAID_CALLS", message, hint })),
        );
      } finally {
        running.delete(job);
      }
    },
    { connection: redis, ...RECOVERY },
  );
  let trouble = "";
  worker.on("error", (error) => {
    if (redis.status === "ready" && trouble !== messageOf(error))
      say(`The queue reports: ${messageOf(error)}`);
    trouble = messageOf(error);
  });
  redis.on("ready", () => say(`Connected to ${address} again.`));
  await worker.waitUntilReady();
  say(`Taking jobs from ${address}.`);

  if (!signal.aborted) await once(signal, "abort");
  if (running.size > 0)
    say(`Finishing ${plural(running.size, "job")}. Stop it again to hand them to other workers.`);
  await worker.close(redis.status !== "ready");
  await queue.close();
  redis.disconnect();
}

/** Makes a job's call and stores the transcript, unless another worker already has. */
function server(connection: Connection): (id: string, job: Job) => Promise<void> {
  const { redis, key } = connection;
  const pools = runnerPools();
  const stores = new Map<string, ObjectStore>();
  return async (id, { call, algorithm, budget }) => {
    if ((await redis.exists(resultKey(id))) === 1) return;
    const [run = ""] = call.key.split("/", 1);
    const objects = stores.get(run) ?? downloads(connection, algorithm);
    for (const old of [...stores.set(run, objects).keys()].slice(0, -RUNS_CACHED))
      stores.delete(old);
    try {
      const context = { objects, budget: budget && sharedSpending(redis, budget) };
      const transcript = await pools(call, (runner) => makeCall(runner, call, context));
      const result = pack(key, "result", id, { transcript, secrets: secretsIn(transcript) });
      await redis.set(resultKey(id), result, "EX", KEEP_SECONDS, "NX");
    } catch (error) {
      // A store remembers what it could not find, and the next run uploads that again.
      stores.delete(run);
      throw error;
    }
  };
}

/** One proposal's budget, which all its workers draw on. */
function sharedSpending(redis: Redis, budget: NonNullable<Job["budget"]>): Spending {
  const [name, maxCost] = [spentKey(budget.id), budget.maxCost ?? Infinity];
  return {
    maxCost,
    async add({ calls = 0, cost = 0 }) {
      const adding = redis
        .multi()
        .hincrbyfloat(name, "calls", calls)
        .hincrbyfloat(name, "cost", cost);
      await adding.expire(name, KEEP_SECONDS).exec();
    },
    async assertLeft() {
      const { cost } = await spentByWorkers(redis, budget.id);
      assertCostLeft(budget.spentElsewhere + cost, maxCost);
    },
  };
}

function roomFor(running: ReadonlySet<Job>): number {
  const byRole = new Map([...running].map(({ call }) => [call.role, concurrencyOf(call.runner)]));
  return [...byRole.values()].reduce((sum, count) => sum + count, 0);
}

/** Null for "none". */
function parseRate(text: string): { jobs: number; ms: number } | null {
  if (text.trim().toLowerCase() === "none") return null;
  const [, jobs, period = ""] = /^\s*([1-9]\d*)\s*(?:\/|per\b)\s*(.+)$/i.exec(text) ?? [];
  const ms = parseDuration(/^\d/.test(period) ? period : `1 ${period}`);
  if (ms !== null) return { jobs: Number(jobs), ms };
  throw new HarnessError("USAGE", {
    message: `${quote(text)} is not a rate.`,
    hint: 'Write it as "600/minute", "50/10s" or "none".',
  });
}
