// The evaluator's end of the queue. It hands out calls, and keeps all grading and recording.
import type { Queue, QueueEvents } from "bullmq";
import type { RunnerConfig } from "../../domain/settings.js";
import type { Transcript } from "../../domain/transcript.js";
import { HarnessError } from "../../errors.js";
import { sha256 } from "../../platform/digest.js";
import { addSecrets } from "../../platform/redact.js";
import { Budget } from "../budget.js";
import { type Call, type Executor, inProcessExecutor } from "../executor.js";
import { type RunOptions, sendNotice } from "../options.js";
import { traitsOf } from "../runners/kinds.js";
import type { RunContext } from "../runners/runner.js";
import { type Connection, connect, inTime, KEY_VARIABLE, unreachable } from "./connection.js";
import { Uploader } from "./content.js";
import {
  EVENTS_KEY,
  failureSchema,
  type Job,
  KEEP_SECONDS,
  pack,
  QUEUE,
  resultKey,
  resultSchema,
  spentByWorkers,
  spentKey,
  unpack,
} from "./protocol.js";

/** Jobs to keep on offer. Workers, not the evaluator, decide how many run at once. */
const ON_OFFER = 256;
const LOOK_EVERY_MS = 2_000;

interface Waiter {
  job: Job;
  uploaded: Promise<unknown>;
  resolve(transcript: Transcript): void;
  reject(error: unknown): void;
}

/** Workers count what they spend in Redis, under `id`. */
interface SharedBudget {
  budget: Budget;
  id: string;
  isReady: Promise<unknown>;
}

export async function queueExecutor(url: string, options: RunOptions): Promise<Executor> {
  // An evaluator does not wait for Redis to come back: it stops, and the next run resumes.
  const connection = await connect(url, { retryStrategy: () => null, maxRetriesPerRequest: null });
  // Events count from the newest one, so that an earlier run's failures are not taken for this one's.
  try {
    const [newest] = await connection.redis.xrevrange(EVENTS_KEY, "+", "-", "COUNT", 1);
    return new QueueExecutor(connection, options, newest?.[0] ?? "0-0");
  } catch (error) {
    connection.redis.disconnect();
    throw unreachable(connection.address, error);
  }
}

class QueueExecutor implements Executor {
  private readonly queue: Queue<string>;
  private readonly events: QueueEvents;
  private readonly uploader: Uploader;
  /** A function cannot travel, so it runs here. */
  private readonly local: Executor;
  private readonly waiting = new Map<string, Waiter>();
  private readonly delivered: string[] = [];
  private readonly timer = setInterval(() => this.guard(this.look()), LOOK_EVERY_MS);
  private readonly interrupt = (): void => this.stop(this.options.signal?.reason);
  private stopped: { error: unknown; unanswered: string[] } | undefined;
  private hasWarned = false;
  private shared: SharedBudget | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly options: RunOptions,
    lastEventId: string,
  ) {
    const { bullmq, redis, address, key } = connection;
    const lost = (error: unknown): void => this.stop(unreachable(address, error));
    this.uploader = new Uploader(connection);
    this.local = inProcessExecutor(options);
    this.queue = new bullmq.Queue<string>(QUEUE, { connection: redis }).on("error", lost);
    this.events = new bullmq.QueueEvents(QUEUE, { connection: redis, lastEventId })
      .on("error", lost)
      .on("completed", ({ jobId }) => this.guard(this.collect(jobId)))
      .on(
        "failed",
        ({ jobId, failedReason }) =>
          this.waiting.has(jobId) &&
          this.stop(workerFailure(unpack(key, "failure", jobId, failedReason))),
      );
    redis.on("end", () => lost("the connection was lost"));
    options.signal?.addEventListener("abort", this.interrupt);
  }

  capacity(runner: RunnerConfig): number {
    return traitsOf(runner).inProcess ? this.local.capacity(runner) : ON_OFFER;
  }

  async run(call: Call, context: RunContext): Promise<Transcript> {
    if (traitsOf(call.runner).inProcess) return this.local.run(call, context);
    if (this.stopped !== undefined) throw this.stopped.error;
    const [id, { objects, budget }] = [sha256(call.key), context];
    const job: Job = { call, algorithm: objects.algorithm };
    const isCounted = budget instanceof Budget && (traitsOf(call.runner).paid || call.runner.price);
    if (isCounted) {
      this.shared ??= this.share(budget);
      const maxCost = Number.isFinite(budget.maxCost) ? budget.maxCost : null;
      job.budget = { id: this.shared.id, maxCost, spentElsewhere: budget.totals.here.cost };
    }
    return new Promise<Transcript>((resolve, reject) => {
      const uploaded = Promise.all([
        this.uploader.upload(call.request, objects),
        this.shared?.isReady,
      ]);
      this.waiting.set(id, { job, uploaded, resolve, reject });
      this.guard(this.offer(id));
    });
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    this.options.signal?.removeEventListener("abort", this.interrupt);
    const { redis } = this.connection;
    // Nobody pays for jobs that were never started, and the journal has the transcripts that came.
    const tidying = [
      ...(this.stopped?.unanswered ?? []).map((id) => this.queue.remove(id)),
      ...this.delivered.map((id) => redis.unlink(resultKey(id))),
      this.countSpending(),
    ];
    await inTime(Promise.allSettled(tidying)).catch(() => undefined);
    await inTime(Promise.allSettled([this.events.close(), this.queue.close()])).catch(
      () => undefined,
    );
    redis.disconnect();
  }

  /** Safe to repeat: a job that is queued is not added again, and one that was answered is not run. */
  private async offer(id: string): Promise<void> {
    await Promise.all([this.waiting.get(id)?.uploaded, this.collect(id)]);
    const job = this.waiting.get(id)?.job;
    if (job !== undefined)
      await this.queue.add(job.call.role, pack(this.connection.key, "job", id, job), {
        jobId: id,
        removeOnComplete: true,
        removeOnFail: true,
      });
  }

  private async collect(id: string): Promise<void> {
    const { redis, key } = this.connection;
    const stored = this.waiting.has(id) ? await redis.get(resultKey(id)) : null;
    const waiter = this.waiting.get(id);
    if (stored === null || waiter === undefined) return;
    const { data: result } = resultSchema.safeParse(unpack(key, "result", id, stored));
    this.delivered.push(id);
    if (result === undefined) throw notSealed();
    addSecrets(result.secrets);
    this.waiting.delete(id);
    waiter.resolve(result.transcript);
  }

  /** Redis may have lost its count since an earlier run. */
  private share(budget: Budget): SharedBudget {
    const [id, { calls, cost }] = [budget.name(), budget.totals.workers];
    const name = spentKey(id);
    const setting = this.connection.redis
      .multi()
      .hsetnx(name, "calls", calls)
      .hsetnx(name, "cost", cost);
    return { budget, id, isReady: setting.expire(name, KEEP_SECONDS).exec() };
  }

  private async countSpending(): Promise<void> {
    if (this.shared === undefined) return;
    const { budget, id } = this.shared;
    const { calls, cost } = await spentByWorkers(this.connection.redis, id);
    const known = budget.totals.workers;
    budget.count("workers", { calls: calls - known.calls, cost: cost - known.cost });
  }

  /** Makes up for a missed event or an evicted job, and notices a Redis that hangs. */
  private async look(): Promise<void> {
    await inTime(this.connection.redis.ping());
    if (this.waiting.size === 0) return;
    await this.countSpending();
    if ((await this.queue.getWaitingCount()) === 0)
      await Promise.all([...this.waiting.keys()].map((id) => this.offer(id)));
    // Some hosted servers do not list their clients.
    if (this.hasWarned || (await this.queue.getWorkersCount().catch(() => 1)) > 0) return;
    this.hasWarned = true;
    sendNotice(
      this.options,
      `No worker is connected. Start one with \`frostgate worker --queue ${this.connection.address}\`.`,
    );
  }

  private guard(work: Promise<void>): void {
    work.catch((error: unknown) =>
      this.stop(
        error instanceof HarnessError ? error : unreachable(this.connection.address, error),
      ),
    );
  }

  private stop(error: unknown): void {
    this.stopped ??= { error, unanswered: [...this.waiting.keys()] };
    for (const { reject } of this.waiting.values()) reject(this.stopped.error);
    this.waiting.clear();
  }
}

function workerFailure(reason: unknown): HarnessError {
  const { data } = failureSchema.safeParse(reason);
  if (data === undefined) return notSealed();
  const { isOverBudget, message, hint } = data;
  if (isOverBudget) return new HarnessError("PAID_CALLS", { message, hint });
  return new HarnessError("RUNNER_FAILED", { message: `On a worker: ${message}`, hint });
}

/** BullMQ's own reasons, as for a job whose workers keep dying, are not sealed either. */
function notSealed(): HarnessError {
  return new HarnessError("RUNNER_FAILED", {
    message:
      "A job ended with a reply that was not sealed with the queue's key, so it was refused.",
    hint: `Check the workers' output, that they have the same ${KEY_VARIABLE}, and who else can write to Redis. Then run the command again.`,
  });
}
