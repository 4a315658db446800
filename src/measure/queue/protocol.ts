// What an evaluator and its workers agree on.

import type * as BullMq from "bullmq";
import type { Redis, RedisOptions } from "ioredis";
import * as z from "zod";
import { HarnessError, messageOf, systemCode } from "../../errors.js";
import type { Algorithm } from "../../platform/git/objects.js";
import { overBudget } from "../cost.js";
import type { Call } from "../executor.js";
import type { Spending } from "../runners/runner.js";

/** The number changes with the shape of a call, so that no worker takes one that it would misread. */
export const QUEUE = "frostgate-jobs-2";

/** The stream in which BullMQ reports on that queue's jobs. */
export const EVENTS_KEY = `bull:${QUEUE}:events`;

/** How long Redis keeps content and transcripts: long enough to resume a run after a holiday. */
export const KEEP_SECONDS = 7 * 24 * 3600;

export interface Payload {
  call: Call;
  algorithm: Algorithm;
  /** The evaluation's `max_cost`, and what it has spent anywhere but on workers. */
  budget?: { id: string; limit: number; spentElsewhere: number } | undefined;
}

/** Why a worker could not make a call. It travels as the job's reason for failing. */
export const failureSchema = z.object({
  isOverBudget: z.boolean().optional(),
  message: z.string(),
  hint: z.string().optional(),
});

/** Holds a git object as "<type> <bytes>". */
export function objectKey(oid: string): string {
  return `frostgate:object:${oid}`;
}

/** Holds the first transcript of a call. */
export function transcriptKey(id: string): string {
  return `frostgate:transcript:${id}`;
}

/** Holds the dollars that workers have spent on one evaluation. */
export function spentKey(budget: string): string {
  return `frostgate:spent:${budget}`;
}

export interface Connection {
  bullmq: typeof BullMq;
  redis: Redis;
  /** Where it leads, without credentials. */
  address: string;
}

/** Keeps the password off the command line, which every process on the machine can read. */
const PASSWORD_VARIABLE = "FROSTGATE_QUEUE_PASSWORD";
const PATIENCE_MS = 10_000;

/** Connects once, or says why it cannot. `options` decide what a later loss of Redis does. */
export async function connect(url: string, options: RedisOptions): Promise<Connection> {
  const address = addressOf(url);
  const [bullmq, { Redis }] = await Promise.all([import("bullmq"), import("ioredis")]);
  const redis = new Redis(url, {
    password: process.env[PASSWORD_VARIABLE] || undefined,
    lazyConnect: true,
    ...options,
  });
  try {
    await inTime(
      new Promise((resolve, reject) => redis.on("error", reject).connect().then(resolve, reject)),
    );
    // Some hosted servers do not answer INFO.
    const info = await inTime(redis.info("cluster").catch(() => ""));
    if (/^cluster_enabled:1/m.test(info)) throw clustered(address);
    return { bullmq, redis, address };
  } catch (error) {
    redis.disconnect();
    throw error instanceof HarnessError ? error : unreachable(address, error);
  }
}

function clustered(address: string): HarnessError {
  return new HarnessError("QUEUE_UNREACHABLE", {
    message: `The queue at ${address} is a Redis Cluster, which spreads keys that the queue must change together.`,
    hint: "Use a Redis with cluster mode turned off. One small server is enough.",
  });
}

export function inTime<T>(work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error("it does not answer")), PATIENCE_MS);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

export function unreachable(address: string, cause: unknown): HarnessError {
  const why = messageOf(cause) || systemCode(cause);
  return new HarnessError("QUEUE_UNREACHABLE", {
    message: `Cannot use the queue at ${address}: ${why}`,
    hint: /NOAUTH|WRONGPASS/.test(why ?? "")
      ? `Put its password in ${PASSWORD_VARIABLE}.`
      : "Run the command again when Redis is back. An evaluation resumes where it stopped.",
    cause,
  });
}

function addressOf(url: string): string {
  if (/^rediss?:\/\/./.test(url) && URL.canParse(url)) {
    const { protocol, host, pathname } = new URL(url);
    return `${protocol}//${host}${pathname}`;
  }
  throw new HarnessError("USAGE", {
    message: "--queue takes the URL of a Redis server.",
    hint: "Write it as redis://HOST:PORT, or rediss://HOST:PORT for TLS.",
  });
}

// One evaluation's budget, which all its workers draw on.

export function sharedSpending(
  redis: Redis,
  { id, limit, spentElsewhere }: NonNullable<Payload["budget"]>,
): Spending {
  const key = spentKey(id);
  return {
    limit,
    async add(dollars) {
      await redis.multi().incrbyfloat(key, dollars).expire(key, KEEP_SECONDS).exec();
    },
    async assertLeft() {
      if (spentElsewhere + Number(await redis.get(key)) >= limit) throw overBudget(limit);
    },
  };
}
