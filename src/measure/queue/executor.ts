// The evaluator's end of the queue. It hands out calls, and keeps all grading and recording.
import { randomUUID } from "node:crypto";
import type { Queue, QueueEvents } from "bullmq";
import type { RunnerConfig } from "../../domain/settings.js";
import { type Transcript, transcriptSchema } from "../../domain/transcript.js";
import { HarnessError } from "../../errors.js";
import { sha256 } from "../../platform/digest.js";
import { parseJson } from "../../platform/json.js";
import { Budget } from "../cost.js";
import { type Call, type Executor, inProcessExecutor } from "../executor.js";
import type { RunOptions } from "../options.js";
import { traitsOf } from "../runners/kinds.js";
import type { RunContext } from "../runners/runner.js";
import { Uploader } from "./content.js";
import {
  type Connection,
  connect,
  EVENTS_KEY,
  failureSchema,
  inTime,
  type Payload,
  QUEUE,
  transcriptKey,
  unreachable,
} from "./protocol.js";

/** Jobs to keep on offer. Workers, not the evaluator, decide how many run at once. */
const ON_OFFER = 256;
const LOOK_EVERY_MS = 2_000;

interface Waiter {
  payload: Payload;
  uploaded: Promise<unknown>;
  resolve(transcript: Transcript): void;
  reject(error: unknown): void;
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
  private readonly queue: Queue<Payload>;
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
  /** Workers keep their own count of what they spend. */
  private readonly workers = { budget: randomUUID(), spent: 0 };

  constructor(
    private readonly connection: Connection,
    private readonly options: RunOptions,
    lastEventId: string,
  ) {
    const { bullmq, redis, address } = connection;
    const lost = (error: unknown): void => this.stop(unreachable(address, error));
    this.uploader = new Uploader(redis);
    this.local = inProcessExecutor(options);
    this.queue = new bullmq.Queue<Payload>(QUEUE, { connection: redis }).on("error", lost);
    this.events = new bullmq.QueueEvents(QUEUE, { connection: redis, lastEventId })
      .on("error", lost)
      .on("completed", ({ jobId }) => this.guard(this.collect(jobId)))
      .on(
        "failed",
        ({ jobId, failedReason }) =>
          this.waiting.has(jobId) && this.stop(workerFailure(failedReason)),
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
    const payload: Payload = { call, algorithm: objects.algorithm };
    if (budget instanceof Budget && budget.limit < Infinity) {
      const spentElsewhere = budget.spent - this.workers.spent;
      payload.budget = { id: this.workers.budget, limit: budget.limit, spentElsewhere };
    }
    const transcript = await new Promise<Transcript>((resolve, reject) => {
      const uploaded = this.uploader.upload(call.request, objects);
      this.waiting.set(id, { payload, uploaded, resolve, reject });
      this.guard(this.offer(id));
    });
    const cost = call.runner.price === undefined ? 0 : (transcript.usage?.cost ?? 0);
    this.workers.spent += cost;
    await budget?.add(cost);
    return transcript;
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    this.options.signal?.removeEventListener("abort", this.interrupt);
    const { redis } = this.connection;
    // Nobody pays for jobs that were never started, and the journal has the transcripts that came.
    const tidying = [
      ...(this.stopped?.unanswered ?? []).map((id) => this.queue.remove(id)),
      ...this.delivered.map((id) => redis.unlink(transcriptKey(id))),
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
    const payload = this.waiting.get(id)?.payload;
    if (payload !== undefined)
      await this.queue.add(payload.call.role, payload, {
        jobId: id,
        removeOnComplete: true,
        removeOnFail: true,
      });
  }

  private async collect(id: string): Promise<void> {
    const stored = this.waiting.has(id) ? await this.connection.redis.get(transcriptKey(id)) : null;
    const waiter = this.waiting.get(id);
    if (stored === null || waiter === undefined) return;
    const { data: transcript } = transcriptSchema.safeParse(parseJson(stored));
    this.delivered.push(id);
    if (transcript === undefined) throw workerFailure("its transcript could not be read");
    this.waiting.delete(id);
    waiter.resolve(transcript);
  }

  /** Makes up for a missed event or an evicted job, and notices a Redis that hangs. */
  private async look(): Promise<void> {
    await inTime(this.connection.redis.ping());
    if (this.waiting.size === 0) return;
    if ((await this.queue.getWaitingCount()) === 0)
      await Promise.all([...this.waiting.keys()].map((id) => this.offer(id)));
    // Some hosted servers do not list their clients.
    if (this.hasWarned || (await this.queue.getWorkersCount().catch(() => 1)) > 0) return;
    this.hasWarned = true;
    this.options.onProgress?.({
      kind: "notice",
      text: `No worker is connected. Start one with \`frostgate worker --queue ${this.connection.address}\`.`,
    });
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

function workerFailure(reason: string): HarnessError {
  const {
    isOverBudget,
    message = reason,
    hint = "Check the workers' output, and run the command again. It resumes where it stopped.",
  } = failureSchema.safeParse(parseJson(reason)).data ?? {};
  if (isOverBudget) return new HarnessError("PAID_CALLS", { message, hint });
  return new HarnessError("RUNNER_FAILED", { message: `On a worker: ${message}`, hint });
}
