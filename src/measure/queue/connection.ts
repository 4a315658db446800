// The connection to Redis. Whoever else can reach it is not trusted, so all that goes there is sealed.
import { randomBytes } from "node:crypto";
import { lstatSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type * as BullMq from "bullmq";
import type { Redis, RedisOptions } from "ioredis";
import { HarnessError, messageOf, systemCode } from "../../errors.js";
import { createOnce } from "../../platform/files.js";

export interface Connection {
  bullmq: typeof BullMq;
  redis: Redis;
  /** Where it leads, without credentials. */
  address: string;
  /** What the evaluator and its workers share, and Redis never sees. */
  key: string;
}

// These keep secrets off the command line, which every process on the machine can read.
const PASSWORD_VARIABLE = "FROSTGATE_QUEUE_PASSWORD";
export const KEY_VARIABLE = "FROSTGATE_QUEUE_KEY";

const SHORTEST_KEY = 32;
const PATIENCE_MS = 10_000;

/** Connects once, or says why it cannot. `options` decide what a later loss of Redis does. */
export async function connect(url: string, options: RedisOptions): Promise<Connection> {
  const { address, password, isLocal } = parseAddress(url);
  if (!isLocal && !password) {
    throw new HarnessError("USAGE", {
      message: `The queue at ${address} is not on loopback, and no password was given.`,
      hint: `Give Redis a password (requirepass), and put it in ${PASSWORD_VARIABLE}.`,
    });
  }
  const key = process.env[KEY_VARIABLE]?.trim() || (isLocal ? localKey() : "");
  if (key.length < SHORTEST_KEY) {
    throw new HarnessError("USAGE", {
      message: `The queue at ${address} needs a key of ${SHORTEST_KEY} characters or more, with which jobs and results are sealed.`,
      hint: `Make one with \`openssl rand -hex 32\`, and put it in ${KEY_VARIABLE} for the evaluator and every worker.`,
    });
  }
  const [bullmq, { Redis }] = await Promise.all([import("bullmq"), import("ioredis")]);
  const redis = new Redis(url, { password, lazyConnect: true, ...options });
  try {
    await inTime(
      new Promise((resolve, reject) => redis.on("error", reject).connect().then(resolve, reject)),
    );
    // Some hosted servers do not answer INFO.
    const info = await inTime(redis.info("cluster").catch(() => ""));
    if (!/^cluster_enabled:1/m.test(info)) return { bullmq, redis, address, key };
  } catch (error) {
    redis.disconnect();
    throw unreachable(address, error);
  }
  redis.disconnect();
  throw new HarnessError("QUEUE_UNREACHABLE", {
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

function parseAddress(url: string): {
  address: string;
  password?: string | undefined;
  isLocal: boolean;
} {
  if (!/^rediss?:\/\/./.test(url) || !URL.canParse(url)) {
    throw new HarnessError("USAGE", {
      message: "--queue takes the URL of a Redis server.",
      hint: "Write it as redis://HOST:PORT, or rediss://HOST:PORT for TLS.",
    });
  }
  const { protocol, host, hostname, pathname, password, searchParams } = new URL(url);
  return {
    address: `${protocol}//${host}${pathname}`,
    password:
      password || searchParams.get("password") || process.env[PASSWORD_VARIABLE] || undefined,
    isLocal: /^(localhost|127(\.\d{1,3}){3}|\[::1\])$/i.test(hostname),
  };
}

/** One user's processes on one machine find the same key, in a folder that the sandbox hides. */
function localKey(): string {
  const user = process.getuid?.();
  const file = join(tmpdir(), `frostgate-queue-${user}.key`);
  createOnce(file, randomBytes(SHORTEST_KEY).toString("hex"));
  const { uid, mode } = lstatSync(file);
  return uid === user && (mode & 0o077) === 0 ? readFileSync(file, "utf8") : "";
}
