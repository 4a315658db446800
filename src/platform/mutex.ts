// A lock between processes that needs no repair after a crash. The lock is a folder that holds one
// file named after its owner. Renaming a folder onto it works only while it is missing or empty,
// and removing a dead owner's file by name can never remove a live owner's.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { systemCode } from "../errors.js";
import { sha256 } from "./digest.js";
import { attempt, namesIn } from "./files.js";
import { withDeadline } from "./signals.js";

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
export function withMutex<T>(path: string, waiting: Waiting, work: () => Promise<T>): Promise<T> {
  const ahead = queues.get(path);
  const turn =
    ahead &&
    withDeadline(Infinity, waiting.signal, (stop) => Promise.race([ahead, once(stop, "abort")]));
  const result = Promise.resolve(turn).then(() => holding(path, waiting, work));
  const ended = Promise.allSettled([ahead, result]).then(() => {
    if (queues.get(path) === ended) queues.delete(path);
  });
  queues.set(path, ended);
  return result;
}

async function holding<T>(path: string, waiting: Waiting, work: () => Promise<T>): Promise<T> {
  const owner = ownedName();
  const ticket = `${path}.${owner}`;
  const touch = (folder: string): void =>
    attempt(() => fs.utimesSync(join(folder, owner), new Date(), new Date()));
  let timer = setTimeout(() => waiting.onWait?.(), NOTICE_AFTER_MS);
  try {
    fs.mkdirSync(ticket, { recursive: true });
    fs.writeFileSync(join(ticket, owner), "");
    for (let pause = 2; !moveOnto(ticket, path); pause = Math.min(pause * 1.5, 100)) {
      const wait = isHeld(path) ? pause * (0.5 + Math.random()) : 0;
      await sleep(wait, undefined, { signal: waiting.signal });
      touch(ticket);
    }
    clearTimeout(timer);
    timer = setInterval(touch, HEARTBEAT_MS, path).unref();
    return await work();
  } finally {
    clearTimeout(timer);
    remove(join(path, owner));
    attempt(() => fs.rmdirSync(path));
    remove(ticket);
    sweepOrphans(dirname(path));
  }
}

/** False while the lock has an owner. */
function moveOnto(ticket: string, path: string): boolean {
  try {
    fs.renameSync(ticket, path);
    return true;
  } catch (error) {
    if (["ENOTEMPTY", "EEXIST"].includes(systemCode(error) ?? "")) return false;
    throw error;
  }
}

/** Whether a live process holds the lock. Clears away a dead one. */
export function isHeld(path: string): boolean {
  return namesIn(path).some((owner) => {
    const silence = Date.now() - (attempt(() => fs.statSync(join(path, owner)).mtimeMs) ?? 0);
    const isAlive = isOwnerAlive(owner) ?? Math.abs(silence) < SILENCE_MS;
    if (!isAlive) remove(join(path, owner));
    return isAlive;
  });
}

/** Removes what dead processes left in a folder. It looks at every name, so only now and then. */
export function sweepOrphans(folder: string, prefix: string = ""): void {
  if (performance.now() - (sweptAt.get(folder) ?? -Infinity) < SWEEP_EVERY_MS) return;
  sweptAt.set(folder, performance.now());
  for (const name of namesIn(folder))
    if (name.startsWith(prefix) && isOwnerAlive(name) === false) remove(join(folder, name));
}

function remove(path: string): void {
  attempt(() => fs.rmSync(path, { recursive: true, force: true }));
}

// A pid alone cannot name an owner: pids are reused, and mean nothing in another container.
const OWNER = /([0-9a-f]{8})-(\d+)-(\d+)-[0-9a-f]{8}$/;

let self: string | undefined;

/** This machine, this process, and when it started. */
export function ownerName(): string {
  if (self !== undefined) return self;
  const machine = sha256(`${hostname()} ${attempt(() => fs.readlinkSync("/proc/self/ns/pid"))}`);
  self = `${machine.slice(0, 8)}-${process.pid}-${processStatus(process.pid)?.started ?? 0}`;
  return self;
}

/** A name that is unique, and says which process made it. */
export function ownedName(): string {
  return `${ownerName()}-${randomBytes(4).toString("hex")}`;
}

/** Whether the process that made a name still runs. Null if that cannot be told from here. */
function isOwnerAlive(name: string): boolean | null {
  const [, machine, pid, started] = OWNER.exec(name) ?? [];
  if (!ownerName().startsWith(`${machine}-`)) return null;
  const status = processStatus(Number(pid));
  if (status !== undefined) return status.started === started && status.state !== "Z";
  try {
    return process.kill(Number(pid), 0);
  } catch (error) {
    return systemCode(error) === "EPERM";
  }
}

type Status = Record<"state" | "terminal" | "started", string | undefined>;

/** From /proc, so only on Linux. `terminal` is "0" for a process that has none. */
export function processStatus(pid: number): Status | undefined {
  const stat = attempt(() => fs.readFileSync(`/proc/${pid}/stat`, "latin1"));
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
  return fields && { state: fields[0], terminal: fields[4], started: fields[19] };
}
