// The evaluator's end of the queue. It hands out calls, and keeps all grading and recording.
import type { Transcript } from "../../domain/transcript.js";
import { HarnessError, runnerFailed } from "../../errors.js";
import { sha256 } from "../../platform/digest.js";
import { MODES } from "../../platform/git/change.js";
import { type ObjectStore, parseTree } from "../../platform/git/objects.js";
import { addSecrets } from "../../platform/redact.js";
import { seal } from "../../platform/seal.js";
import { Budget } from "../budget.js";
import { type Executor, inProcessExecutor } from "../executor.js";
import { type RunOptions, sendNotice } from "../options.js";
import { traitsOf } from "../runners/kinds.js";
import type { Request } from "../runners/runner.js";
import {
  type Connection,
  connect,
  inTime,
  type Job,
  KEEP_SECONDS,
  KEY_VARIABLE,
  QUEUE,
  queueFailure,
  resultKey,
} from "./connection.js";

/** Jobs to keep on offer. Workers, not the evaluator, decide how many run at once. */
const ON_OFFER = 256;
const LOOK_EVERY_MS = 2_000;

interface Waiter {
  job: Job;
  uploaded: Promise<unknown>;
  resolve(transcript: Transcript): void;
  reject(error: unknown): void;
}

export async function queueExecutor(url: string, options: RunOptions): Promise<Executor> {
  // An evaluator does not wait for Redis to come back: it stops, and the next run resumes.
  const connection = await connect(url, () => null);
  const { redis, address } = connection;
  const { Queue, QueueEvents } = await import("bullmq");
  // Events count from the newest one, so that an earlier run's failures are not taken for this one's.
  const [newest] = await redis
    .xrevrange(`bull:${QUEUE}:events`, "+", "-", "COUNT", 1)
    .catch((error) => {
      redis.disconnect();
      throw queueFailure(address, error);
    });
  const queue = new Queue<string>(QUEUE, { connection: redis });
  const events = new QueueEvents(QUEUE, { connection: redis, lastEventId: newest?.[0] ?? "0-0" });
  const upload = uploader(connection);
  // A function cannot travel, so it runs here.
  const local = inProcessExecutor(options);
  const waiting = new Map<string, Waiter>();
  const delivered: string[] = [];
  let stopped: { error: unknown; unanswered: string[] } | undefined;
  let shared: { budget: Budget; id: string; isReady: Promise<void> } | undefined;
  let hasWarned = false;

  const fail = (error: unknown): void => stop(queueFailure(address, error));
  const interrupt = (): void => stop(options.signal?.reason);
  const timer = setInterval(() => look().catch(fail), LOOK_EVERY_MS);
  options.signal?.addEventListener("abort", interrupt);
  redis.on("end", () => fail("the connection was lost"));
  queue.on("error", fail);
  events.on("error", fail).on("completed", ({ jobId }) => collect(jobId).catch(fail));
  events.on("failed", ({ jobId, failedReason }) => {
    if (!waiting.has(jobId)) return;
    const failure = connection.unpack("failure", jobId, failedReason);
    if (failure === undefined) stop(notSealed());
    else if (failure.isOverBudget) stop(new HarnessError("PAID_CALLS", failure));
    else stop(runnerFailed(`On a worker: ${failure.message}`, failure.hint));
  });

  return {
    capacity: (runner) => (traitsOf(runner).inProcess ? local.capacity(runner) : ON_OFFER),
    async run(call, context) {
      const { inProcess, paid } = traitsOf(call.runner);
      if (inProcess) return local.run(call, context);
      if (stopped !== undefined) throw stopped.error;
      const [id, { objects, budget }] = [sha256(call.key), context];
      const job: Job = { call, algorithm: objects.algorithm };
      if (budget instanceof Budget && (paid || call.runner.price)) job.budget = share(budget);
      const uploads = objectsIn(call.request).map((oid) => upload(oid, objects));
      return new Promise((resolve, reject) => {
        waiting.set(id, {
          job,
          uploaded: Promise.all([...uploads, shared?.isReady]),
          resolve,
          reject,
        });
        offer(id).catch(fail);
      });
    },
    async close() {
      clearInterval(timer);
      options.signal?.removeEventListener("abort", interrupt);
      const settle = (work: unknown[]): Promise<unknown> =>
        inTime(Promise.allSettled(work)).catch(() => undefined);
      // Nobody pays for jobs that were never started, and the journal has the transcripts that came.
      await settle([
        ...(stopped?.unanswered ?? []).map((id) => queue.remove(id)),
        ...delivered.map((id) => redis.unlink(resultKey(id))),
        countSpending(),
      ]);
      await settle([events.close(), queue.close()]);
      redis.disconnect();
    },
  };

  /** Safe to repeat: a job that is queued is not added again, and one that was answered is not run. */
  async function offer(id: string): Promise<void> {
    await Promise.all([waiting.get(id)?.uploaded, collect(id)]);
    const job = waiting.get(id)?.job;
    const settings = { jobId: id, removeOnComplete: true, removeOnFail: true };
    if (job !== undefined)
      await queue.add(job.call.role, connection.pack("job", id, job), settings);
  }

  async function collect(id: string): Promise<void> {
    const stored = waiting.has(id) ? await redis.get(resultKey(id)) : null;
    const waiter = waiting.get(id);
    if (stored === null || waiter === undefined) return;
    delivered.push(id);
    const result = connection.unpack("result", id, stored);
    if (result === undefined) throw notSealed();
    addSecrets(result.secrets);
    waiting.delete(id);
    waiter.resolve(result.transcript);
  }

  /** Workers count what they spend in Redis, which may have lost its count since an earlier run. */
  function share(budget: Budget): Job["budget"] {
    const id = shared?.id ?? budget.name();
    shared ??= { budget, id, isReady: connection.count("hsetnx", id, budget.totals.workers) };
    const maxCost = Number.isFinite(budget.maxCost) ? budget.maxCost : null;
    return { id, maxCost, spentElsewhere: budget.totals.here.cost };
  }

  async function countSpending(): Promise<void> {
    if (shared === undefined) return;
    const { calls, cost } = await connection.spent(shared.id);
    const known = shared.budget.totals.workers;
    shared.budget.count("workers", { calls: calls - known.calls, cost: cost - known.cost });
  }

  /** Makes up for a missed event or an evicted job, and notices a Redis that hangs. */
  async function look(): Promise<void> {
    await inTime(redis.ping());
    if (waiting.size === 0) return;
    await countSpending();
    if ((await queue.getWaitingCount()) === 0) await Promise.all([...waiting.keys()].map(offer));
    // Some hosted servers do not list their clients.
    if (hasWarned || (await queue.getWorkersCount().catch(() => 1)) > 0) return;
    hasWarned = true;
    const command = `frostgate worker --queue ${address}`;
    sendNotice(options, `No worker is connected. Start one with \`${command}\`.`);
  }

  function stop(error: unknown): void {
    stopped ??= { error, unanswered: [...waiting.keys()] };
    for (const { reject } of waiting.values()) reject(stopped.error);
    waiting.clear();
  }
}

function objectsIn({ prompt, workspace, fixture, files, setup, servers, runs }: Request): string[] {
  const programs = [setup, ...Object.values(servers ?? {}), ...Object.values(runs ?? {})];
  return [
    ...[prompt, workspace, fixture].flatMap((oid) => oid ?? []),
    ...files.map(({ blob }) => blob),
    ...programs.flatMap((each) => Object.values(each?.files ?? {})).map(({ oid }) => oid),
  ];
}

type Upload = (oid: string, objects: ObjectStore) => Promise<unknown>;

/** Puts a git object and all below it into Redis, each once. So workers need no shared disk. */
function uploader(connection: Connection): Upload {
  const { redis, key } = connection;
  const sent = new Map<string, Promise<unknown>>();
  const send: Upload = async (oid, objects) => {
    const name = connection.objectKey(oid);
    const { type, bytes } = await objects.get(oid);
    if ((await redis.expire(name, KEEP_SECONDS)) === 0) {
      const sealed = seal(key, Buffer.concat([Buffer.from(`${type} `), bytes]));
      await redis.set(name, sealed, "EX", KEEP_SECONDS);
    }
    const entries = type === "tree" ? [...parseTree(bytes, objects.algorithm).values()] : [];
    const children = entries.filter(({ mode }) => mode !== MODES.submodule);
    return Promise.all(children.map((child) => upload(child.oid, objects)));
  };
  const upload: Upload = (oid, objects) => {
    const sending = sent.get(oid) ?? send(oid, objects);
    sent.set(oid, sending);
    return sending;
  };
  return upload;
}

/** BullMQ's own reasons, as for a job whose workers keep dying, are not sealed either. */
function notSealed(): HarnessError {
  return runnerFailed(
    "A job ended with a reply that was not sealed with the queue's key, so it was refused.",
    `Check the workers' output, that they have the same ${KEY_VARIABLE}, and who else can write to Redis. Then run the command again.`,
  );
}
