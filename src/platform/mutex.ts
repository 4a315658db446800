// A lock between processes that needs no repair after a crash. The lock is a folder that holds one
// file named after its owner. Renaming a folder onto it works only while it is missing or empty,
// and removing a dead owner's file by name can never remove a live owner's.
import {
  mkdirSync,
  readdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { systemCode } from "../errors.js";
import { attempt } from "./files.js";
import { isOwnerAlive, ownedName } from "./owner.js";

const HEARTBEAT_MS = 5_000;
/** How long an owner on another machine may be silent before it counts as dead. */
const SILENCE_MS = 60_000;
const NOTICE_AFTER_MS = 2_000;
const SWEEP_EVERY_MS = 60_000;

export interface Waiting {
  signal?: AbortSignal | undefined;
  /** Called once if the wait is long enough for someone to wonder. */
  onWait?: (() => void) | undefined;
}

/** For each lock, what ends when this process's newest request for it does. */
const queues = new Map<string, Promise<unknown>>();
const sweptAt = new Map<string, number>();

/** Requests from one process wait in line here, so that only the first of them polls the disk. */
export async function withMutex<T>(
  path: string,
  waiting: Waiting,
  work: () => Promise<T>,
): Promise<T> {
  const ahead = queues.get(path);
  const result = untilEnded(ahead, waiting.signal).then(() => holding(path, waiting, work));
  const ended = Promise.allSettled([ahead, result]).then(() => {
    if (queues.get(path) === ended) queues.delete(path);
  });
  queues.set(path, ended);
  return result;
}

async function untilEnded(
  ahead: Promise<unknown> | undefined,
  signal?: AbortSignal,
): Promise<void> {
  if (ahead === undefined) return;
  signal?.throwIfAborted();
  let giveUp = (): void => undefined;
  await new Promise((resolve, reject) => {
    giveUp = () => reject(signal?.reason);
    signal?.addEventListener("abort", giveUp);
    void ahead.then(resolve);
  }).finally(() => signal?.removeEventListener("abort", giveUp));
}

async function holding<T>(path: string, waiting: Waiting, work: () => Promise<T>): Promise<T> {
  const owner = ownedName();
  const ticket = `${path}.${owner}`;
  let heartbeat: NodeJS.Timeout | undefined;
  try {
    mkdirSync(ticket, { recursive: true });
    writeFileSync(join(ticket, owner), "");
    await acquire(ticket, owner, path, waiting);
    heartbeat = setInterval(() => touch(join(path, owner)), HEARTBEAT_MS).unref();
    return await work();
  } finally {
    clearInterval(heartbeat);
    attempt(() => rmSync(join(path, owner)));
    attempt(() => rmdirSync(path));
    attempt(() => rmSync(ticket, { recursive: true, force: true }));
    sweepOrphans(dirname(path));
  }
}

/** Whether a live process holds the lock. Clears away a dead one. */
export function isHeld(path: string): boolean {
  return (attempt(() => readdirSync(path)) ?? []).some((owner) => {
    const silence = Date.now() - (attempt(() => statSync(join(path, owner)).mtimeMs) ?? 0);
    if (isOwnerAlive(owner) ?? Math.abs(silence) < SILENCE_MS) return true;
    attempt(() => rmSync(join(path, owner), { recursive: true }));
    return false;
  });
}

/** Removes what dead processes left in a folder. It looks at every name, so only now and then. */
export function sweepOrphans(folder: string, prefix: string = ""): void {
  if (performance.now() - (sweptAt.get(folder) ?? -Infinity) < SWEEP_EVERY_MS) return;
  sweptAt.set(folder, performance.now());
  for (const name of attempt(() => readdirSync(folder)) ?? []) {
    if (name.startsWith(prefix) && isOwnerAlive(name) === false)
      attempt(() => rmSync(join(folder, name), { recursive: true, force: true }));
  }
}

async function acquire(
  ticket: string,
  owner: string,
  path: string,
  { signal, onWait }: Waiting,
): Promise<void> {
  const notice = setTimeout(() => onWait?.(), NOTICE_AFTER_MS);
  try {
    for (let pause = 2; ; pause = Math.min(pause * 1.5, 100)) {
      try {
        renameSync(ticket, path);
        return;
      } catch (error) {
        if (!["ENOTEMPTY", "EEXIST"].includes(systemCode(error) ?? "")) throw error;
      }
      await sleep(isHeld(path) ? pause * (0.5 + Math.random()) : 0, undefined, { signal });
      touch(join(ticket, owner));
    }
  } finally {
    clearTimeout(notice);
  }
}

function touch(file: string): void {
  attempt(() => utimesSync(file, new Date(), new Date()));
}
