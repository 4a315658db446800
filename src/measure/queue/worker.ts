// A worker makes calls with its own keys. It opens no repository, and never sees the archive.
import { once } from "node:events";
import { asHarnessError, badUsage, messageOf } from "../../errors.js";
import { sum } from "../../platform/collections.js";
import { type Algorithm, ObjectStore } from "../../platform/git/objects.js";
import { redact, secretsIn } from "../../platform/redact.js";
import { unseal } from "../../platform/seal.js";
import { parseDuration, plural, quote } from "../../platform/words.js";
import { assertCostLeft } from "../budget.js";
import { concurrencyOf, makeCall, runnerPools } from "../executor.js";
import { type Progress, sendNotice } from "../options.js";
import type { Spending } from "../runners/runner.js";
import {
  type Connection,
  connect,
  type Job,
  KEEP_SECONDS,
  KEY_VARIABLE,
  QUEUE,
  resultKey,
} from "./connection.js";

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
  const connection = await connect(options.queue, () => 500);
  const { redis, address } = connection;
  const bullmq = await import("bullmq");
  const queue = new bullmq.Queue(QUEUE, { connection: redis }).on("error", () => undefined);
  if (rate === null) await queue.removeGlobalRateLimit();
  else if (rate !== undefined) await queue.setGlobalRateLimit(rate.jobs, rate.ms);

  const serve = server(connection);
  const running = new Set<Job>();
  const worker = new bullmq.Worker<string>(
    QUEUE,
    async ({ id = "", data: packed }) => {
      const job = connection.unpack("job", id, packed);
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
        const failure = redact({ isOverBudget: code === "PAID_CALLS", message, hint });
        throw new Error(connection.pack("failure", id, failure));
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
  const { redis } = connection;
  const pools = runnerPools();
  const stores = new Map<string, ObjectStore>();
  return async (id, { call, algorithm, budget }) => {
    if ((await redis.exists(resultKey(id))) === 1) return;
    const [run = ""] = call.key.split("/", 1);
    const objects = stores.get(run) ?? downloads(connection, algorithm);
    for (const old of [...stores.set(run, objects).keys()].slice(0, -RUNS_CACHED))
      stores.delete(old);
    try {
      const context = { objects, budget: budget && sharedSpending(connection, budget) };
      const transcript = await pools(call, (runner) => makeCall(runner, call, context));
      const result = connection.pack("result", id, { transcript, secrets: secretsIn(transcript) });
      await redis.set(resultKey(id), result, "EX", KEEP_SECONDS, "NX");
    } catch (error) {
      // A store remembers what it could not find, and the next run uploads that again.
      stores.delete(run);
      throw error;
    }
  };
}

/** Reads objects from Redis. The store checks each against its id. */
function downloads(connection: Connection, algorithm: Algorithm): ObjectStore {
  return new ObjectStore(algorithm, async (oid) => {
    const sealed = await connection.redis.getBuffer(connection.objectKey(oid));
    const stored = sealed === null ? undefined : unseal(connection.key, sealed);
    // What someone else put in its place must go, or it would never be sent again.
    if (stored === undefined)
      return void (await connection.redis.unlink(connection.objectKey(oid)));
    const space = stored.indexOf(" ");
    return { type: stored.toString("latin1", 0, space), bytes: stored.subarray(space + 1) };
  });
}

/** One proposal's budget, which all its workers draw on. */
function sharedSpending(connection: Connection, budget: NonNullable<Job["budget"]>): Spending {
  const { id, spentElsewhere } = budget;
  const maxCost = budget.maxCost ?? Infinity;
  return {
    maxCost,
    add: (spent) => connection.count("hincrbyfloat", id, spent),
    assertLeft: async () =>
      assertCostLeft(spentElsewhere + (await connection.spent(id)).cost, maxCost),
  };
}

function roomFor(running: ReadonlySet<Job>): number {
  const byRole = new Map([...running].map(({ call }) => [call.role, concurrencyOf(call.runner)]));
  return sum([...byRole.values()]);
}

/** Null for "none". */
function parseRate(text: string): { jobs: number; ms: number } | null {
  if (text.trim().toLowerCase() === "none") return null;
  const [, jobs, period = ""] = /^\s*([1-9]\d*)\s*(?:\/|per\b)\s*(.+)$/i.exec(text) ?? [];
  const ms = parseDuration(/^\d/.test(period) ? period : `1 ${period}`);
  if (ms !== null) return { jobs: Number(jobs), ms };
  throw badUsage(`${quote(text)} is not a rate.`, 'Write it as "600/minute", "50/10s" or "none".');
}
