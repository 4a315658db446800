// What an evaluator and its workers agree on.
import type { Redis } from "ioredis";
import * as z from "zod";
import { transcriptSchema } from "../../domain/transcript.js";
import type { Spent } from "../../domain/trial.js";
import { sha256 } from "../../platform/digest.js";
import type { Algorithm } from "../../platform/git/objects.js";
import { parseJson } from "../../platform/json.js";
import { seal, unseal } from "../../platform/seal.js";
import type { Call } from "../executor.js";

/** The number changes with the shape of a call, so that no worker takes one that it would misread. */
export const QUEUE = "frostgate-jobs-3";

/** The stream in which BullMQ reports on that queue's jobs. */
export const EVENTS_KEY = `bull:${QUEUE}:events`;

/** How long Redis keeps content and transcripts: long enough to resume a run after a holiday. */
export const KEEP_SECONDS = 7 * 24 * 3600;

export interface Job {
  call: Call;
  algorithm: Algorithm;
  /** The proposal's `max_cost`, and the dollars that it has spent anywhere but on workers. */
  budget?: { id: string; maxCost: number | null; spentElsewhere: number } | undefined;
}

export const resultSchema = z.object({
  transcript: transcriptSchema,
  /** Those of the worker's that the transcript holds, which the evaluator must redact too. */
  secrets: z.array(z.string()),
});

/** Why a worker could not make a call. It travels as the job's reason for failing. */
export const failureSchema = z.object({
  isOverBudget: z.boolean(),
  message: z.string(),
  hint: z.string(),
});

type Message = "job" | "result" | "failure";

/** Sealed for one job, so that it cannot pass for another's. */
export function pack(key: string, kind: Message, id: string, value: unknown): string {
  return seal(key, JSON.stringify(value), `${kind} ${id}`).toString("base64");
}

/** Undefined unless someone with the key wrote it. */
export function unpack(key: string, kind: Message, id: string, packed: unknown): unknown {
  const bytes = unseal(key, Buffer.from(String(packed), "base64"), `${kind} ${id}`);
  return bytes && parseJson(bytes.toString());
}

/** Holds a git object as "<type> <bytes>", sealed. Under another key it has another name. */
export function objectKey(key: string, oid: string): string {
  return `frostgate:object:${sha256(`${oid} ${key}`)}`;
}

/** Holds the first result of a call. */
export function resultKey(id: string): string {
  return `frostgate:result:${id}`;
}

/** Holds the `calls` and the `cost` that workers have spent on one proposal. */
export function spentKey(budget: string): string {
  return `frostgate:spent:${budget}`;
}

export async function spentByWorkers(redis: Redis, budget: string): Promise<Spent> {
  const [calls, cost] = await redis.hmget(spentKey(budget), "calls", "cost");
  return { calls: Number(calls) || 0, cost: Number(cost) || 0 };
}
