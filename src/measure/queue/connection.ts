// The Redis that an evaluator and its workers share, and what they keep there. Whoever else can
// reach it is not trusted, so all that goes there is sealed.
import { randomBytes } from "node:crypto";
import { lstatSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Redis, RedisOptions } from "ioredis";
import type { Transcript } from "../../domain/transcript.js";
import type { Spent } from "../../domain/trial.js";
import { badUsage, HarnessError, messageOf, systemCode } from "../../errors.js";
import { sha256 } from "../../platform/digest.js";
import { createOnce } from "../../platform/files.js";
import type { Algorithm } from "../../platform/git/objects.js";
import { seal, unseal } from "../../platform/seal.js";
import type { Call } from "../executor.js";

/** The number changes with the shape of a message, so that no worker takes one that it would misread. */
export const QUEUE = "frostgate-jobs-3";

/** How long Redis keeps content and transcripts: long enough to resume a run after a holiday. */
export const KEEP_SECONDS = 7 * 24 * 3600;

export interface Job {
  call: Call;
  algorithm: Algorithm;
  /** The proposal's `max_cost`, and the dollars that it has spent anywhere but on workers. */
  budget?: { id: string; maxCost: number | null; spentElsewhere: number } | undefined;
}

interface Messages {
  job: Job;
  /** `secrets` are the worker's that the transcript holds, which the evaluator must redact too. */
  result: { transcript: Transcript; secrets: string[] };
  /** Why a worker could not make a call. It travels as the job's reason for failing. */
  failure: { isOverBudget: boolean; message: string; hint: string | undefined };
}

// These keep secrets off the command line, which every process on the machine can read.
const PASSWORD_VARIABLE = "FROSTGATE_QUEUE_PASSWORD";
export const KEY_VARIABLE = "FROSTGATE_QUEUE_KEY";

const SHORTEST_KEY = 32;
const PATIENCE_MS = 10_000;

export class Connection {
  /** `address` has no credentials. `key` is what the evaluator and its workers share, and Redis never sees. */
  constructor(
    readonly redis: Redis,
    readonly address: string,
    readonly key: string,
  ) {}

  /** Sealed for one job, so that it cannot pass for another's. */
  pack<Kind extends keyof Messages>(kind: Kind, id: string, message: Messages[Kind]): string {
    return seal(this.key, JSON.stringify(message), `${kind} ${id}`).toString("base64");
  }

  /** Undefined unless someone with the key wrote it. */
  unpack<Kind extends keyof Messages>(
    kind: Kind,
    id: string,
    packed: unknown,
  ): Messages[Kind] | undefined {
    const bytes = unseal(this.key, Buffer.from(String(packed), "base64"), `${kind} ${id}`);
    return bytes && JSON.parse(bytes.toString());
  }

  /** Holds a git object as "<type> <bytes>", sealed. Under another key it has another name. */
  objectKey(oid: string): string {
    return `frostgate:object:${sha256(`${oid} ${this.key}`)}`;
  }

  /** What workers have spent on one proposal. */
  async spent(budget: string): Promise<Spent> {
    const [calls, cost] = await this.redis.hmget(`frostgate:spent:${budget}`, "calls", "cost");
    return { calls: Number(calls) || 0, cost: Number(cost) || 0 };
  }

  /** Adds to that, or with `hsetnx` sets it where there is none. */
  async count(
    how: "hincrbyfloat" | "hsetnx",
    budget: string,
    spent: Partial<Spent>,
  ): Promise<void> {
    const [name, step] = [`frostgate:spent:${budget}`, this.redis.multi()];
    for (const field of ["calls", "cost"] as const) step[how](name, field, spent[field] ?? 0);
    await step.expire(name, KEEP_SECONDS).exec();
  }
}

/** Holds the first result of a call. */
export function resultKey(id: string): string {
  return `frostgate:result:${id}`;
}

/** Connects once, or says why it cannot. `retryStrategy` decides what a later loss of Redis does. */
export async function connect(
  url: string,
  retryStrategy: RedisOptions["retryStrategy"],
): Promise<Connection> {
  const { address, password, key } = readAccess(url);
  const { Redis } = await import("ioredis");
  const options = { password, lazyConnect: true, retryStrategy, maxRetriesPerRequest: null };
  const redis = new Redis(url, options);
  try {
    await inTime(
      new Promise((resolve, reject) => redis.on("error", reject).connect().then(resolve, reject)),
    );
    // Some hosted servers do not answer INFO.
    const info = await inTime(redis.info("cluster").catch(() => ""));
    if (!/^cluster_enabled:1/m.test(info)) return new Connection(redis, address, key);
    throw new HarnessError("QUEUE_UNREACHABLE", {
      message: `The queue at ${address} is a Redis Cluster, which spreads keys that the queue must change together.`,
      hint: "Use a Redis with cluster mode turned off. One small server is enough.",
    });
  } catch (error) {
    redis.disconnect();
    throw queueFailure(address, error);
  }
}

function readAccess(url: string): { address: string; password: string | undefined; key: string } {
  if (!/^rediss?:\/\/./.test(url) || !URL.canParse(url))
    throw badUsage(
      "--queue takes the URL of a Redis server.",
      "Write it as redis://HOST:PORT, or rediss://HOST:PORT for TLS.",
    );
  const { protocol, host, hostname, pathname, password: given, searchParams } = new URL(url);
  const address = `${protocol}//${host}${pathname}`;
  const password = given || searchParams.get("password") || process.env[PASSWORD_VARIABLE];
  const isLocal = /^(localhost|127(\.\d{1,3}){3}|\[::1\])$/i.test(hostname);
  if (!isLocal && !password)
    throw badUsage(
      `The queue at ${address} is not on loopback, and no password was given.`,
      `Give Redis a password (requirepass), and put it in ${PASSWORD_VARIABLE}.`,
    );
  const key = process.env[KEY_VARIABLE]?.trim() || (isLocal ? localKey() : "");
  if (key.length >= SHORTEST_KEY) return { address, password: password || undefined, key };
  throw badUsage(
    `The queue at ${address} needs a key of ${SHORTEST_KEY} characters or more, with which jobs and results are sealed.`,
    `Make one with \`openssl rand -hex 32\`, and put it in ${KEY_VARIABLE} for the evaluator and every worker.`,
  );
}

/** One user's processes on one machine find the same key, in a folder that the sandbox hides. */
function localKey(): string {
  const user = process.getuid?.();
  const file = join(tmpdir(), `frostgate-queue-${user}.key`);
  createOnce(file, randomBytes(SHORTEST_KEY).toString("hex"));
  const { uid, mode } = lstatSync(file);
  return uid === user && (mode & 0o077) === 0 ? readFileSync(file, "utf8") : "";
}

export function inTime<T>(work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error("it does not answer")), PATIENCE_MS);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

export function queueFailure(address: string, cause: unknown): HarnessError {
  if (cause instanceof HarnessError) return cause;
  const why = messageOf(cause) || systemCode(cause);
  const hint = /NOAUTH|WRONGPASS/.test(why ?? "")
    ? `Put its password in ${PASSWORD_VARIABLE}.`
    : "Run the command again when Redis is back. An evaluation resumes where it stopped.";
  const message = `Cannot use the queue at ${address}: ${why}`;
  return new HarnessError("QUEUE_UNREACHABLE", { message, hint, cause });
}
