// A worker makes calls with its own keys. It opens no repository, and never sees the archive.
import { once } from "node:events";
import type { Redis } from "ioredis";
import { asHarnessError, HarnessError, messageOf } from "../../errors.js";
import type { ObjectStore } from "../../platform/git/objects.js";
import { parseDuration, plural, quote } from "../../platform/words.js";
import { concurrencyOf, makeCall, runnerPools } from "../executor.js";
import type { Progress } from "../options.js";
import { downloads } from "./content.js";
import {
  connect,
  KEEP_SECONDS,
  type Payload,
  QUEUE,
  sharedSpending,
  transcriptKey,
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
  const say = (text: string): void => options.onProgress?.({ kind: "notice", text });
  const rate = options.rateLimit === undefined ? undefined : parseRate(options.rateLimit);
  const { bullmq, redis, address } = await connect(options.queue, {
    retryStrategy: () => 500,
    maxRetriesPerRequest: null,
  });
  const queue = new bullmq.Queue(QUEUE, { connection: redis }).on("error", () => undefined);
  if (rate === null) await queue.removeGlobalRateLimit();
  else if (rate !== undefined) await queue.setGlobalRateLimit(rate.jobs, rate.ms);

  const serve = server(redis);
  const running = new Set<Payload>();
  const worker = new bullmq.Worker<Payload>(
    QUEUE,
    async ({ id = "", data }) => {
      // It takes only as many jobs as it can start, so that none waits here while others are idle.
      worker.concurrency = Math.min(most, roomFor(running.add(data)));
      try {
        await serve(id, data);
      } catch (error) {
        const { code, message, hint } = asHarnessError(error);
        say(`A job failed: ${message}`);
        throw new Error(JSON.stringify({ isOverBudget: code === "PAID_CALLS", message, hint }));
      } finally {
        running.delete(data);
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
function server(redis: Redis): (id: string, payload: Payload) => Promise<void> {
  const pools = runnerPools();
  const stores = new Map<string, ObjectStore>();
  return async (id, { call, algorithm, budget }) => {
    if ((await redis.exists(transcriptKey(id))) === 1) return;
    const [run = ""] = call.key.split("/", 1);
    const objects = stores.get(run) ?? downloads(redis, algorithm);
    for (const old of [...stores.set(run, objects).keys()].slice(0, -RUNS_CACHED))
      stores.delete(old);
    try {
      const context = { objects, budget: budget && sharedSpending(redis, budget) };
      const transcript = await pools(call, (runner) => makeCall(runner, call, context));
      await redis.set(transcriptKey(id), JSON.stringify(transcript), "EX", KEEP_SECONDS, "NX");
    } catch (error) {
      // A store remembers what it could not find, and the next run uploads that again.
      stores.delete(run);
      throw error;
    }
  };
}

function roomFor(running: ReadonlySet<Payload>): number {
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
