// Runs a program that nobody trusts to end, to be brief, or to take its children with it, and
// leaves nothing of it behind: no process, and no scratch folder.
import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, readlinkSync, realpathSync, rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type HarnessError, messageOf, runnerFailed, systemCode } from "../errors.js";
import { attempt, namesIn } from "./files.js";
import { looseText } from "./formats/decode.js";
import { LIMITS, LONGEST_TIMER_MS } from "./limits.js";
import { ownedName, ownerName, processStatus, sweepOrphans } from "./mutex.js";

export interface Launch {
  argv: readonly string[];
  cwd: string;
  /** A process that works or lives in this folder is this run's child. A sandbox needs none. */
  scratch?: string | undefined;
  env: NodeJS.ProcessEnv;
  input?: string | undefined;
  timeoutMs: number;
  signal?: AbortSignal | undefined;
  /** Stops the program, and still gives what it has written. */
  halt?: AbortSignal | undefined;
  onOutput?(chunk: Buffer): void;
  /** Opens descriptor 3, and is given what the program writes there. */
  onInfo?(chunk: Buffer): void;
}

export interface Finished {
  /** Why it had to be stopped, if it was. */
  stopped: "timeout" | "flood" | "halted" | "limit" | null;
  /** What the sandbox had to do with how it ended. */
  note?: string;
  code: number | null;
  signal: string | null;
  stdout: string;
  /** Only the end of it. */
  stderr: string;
}

const STDERR_KEPT = 8192;
/** Progress bars make it far longer than any answer. */
const MOST_STDERR = 16 * LIMITS.outputBytes;
/** How long output may still arrive once the program and all its known children are gone. */
const DRAIN_MS = 1_000;

export function runProcess(launch: Launch): Promise<Finished> {
  const { cwd, scratch, env, input, timeoutMs, signal, halt, onOutput, onInfo } = launch;
  const [program = "", ...args] = launch.argv;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const stdio = Array<"pipe">(onInfo ? 4 : 3).fill("pipe");
    const child = spawn(program, args, { cwd, env, stdio, detached: true });
    child.on("error", (error) => reject(launchFailure(program, error)));
    const { pid } = child;
    if (pid === undefined) return;
    groups.add(pid);
    tellReaper();
    const chunks: Buffer[] = [];
    let [size, stderrSize, stderr] = [0, 0, ""];
    let stopped: Finished["stopped"] = null;

    const stop = (why: Finished["stopped"]): void => {
      stopped ??= why;
      attempt(() => process.kill(-pid, "SIGKILL"));
    };
    let timer = setTimeout(() => stop("timeout"), Math.min(timeoutMs, LONGEST_TIMER_MS));
    const onAbort = (): void => stop("halted");
    for (const each of [signal, halt]) each?.addEventListener("abort", onAbort);

    child.stdout.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > LIMITS.outputBytes) return stop("flood");
      chunks.push(chunk);
      onOutput?.(chunk);
    });
    child.stderr.on("data", (chunk: Buffer) => {
      stderr = (stderr + chunk.toString()).slice(-STDERR_KEPT);
      stderrSize += chunk.length;
      if (stderrSize > MOST_STDERR) stop("flood");
    });
    if (onInfo) child.stdio[3]?.on("data", onInfo);
    // A program need not read its input.
    child.stdin.on("error", () => undefined).end(input);

    child.on("exit", () => {
      stop(null);
      if (scratch !== undefined) killStrays(scratch);
      groups.delete(pid);
      tellReaper();
      clearTimeout(timer);
      const hangUp = (): unknown => [child.stdout, child.stderr].map((pipe) => pipe.destroy());
      // The pipes get one more turn first, in case this process was too busy to read them.
      timer = setTimeout(() => setImmediate(hangUp), DRAIN_MS);
    });
    child.on("close", (code, killedBy) => {
      clearTimeout(timer);
      for (const each of [signal, halt]) each?.removeEventListener("abort", onAbort);
      if (signal?.aborted) return reject(signal.reason);
      const stdout = looseText(Buffer.concat(chunks));
      resolve({ stopped, code, signal: killedBy, stdout, stderr });
    });
  });
}

/** Ends children that left the process group. Only Linux can find them. */
function killStrays(scratch: string): void {
  for (const pid of namesIn("/proc").map(Number)) {
    if (Number.isNaN(pid) || pid === process.pid) continue;
    const isOurs = attempt(() => readFileSync(`/proc/${pid}/environ`).includes(`HOME=${scratch}/`));
    // A child may have cleared its environment. A person's shell in that folder has a terminal.
    const isOrphan = (): boolean =>
      readlinkSync(`/proc/${pid}/cwd`).startsWith(`${scratch}/`) &&
      processStatus(pid)?.terminal === "0";
    if (isOurs || attempt(isOrphan)) attempt(() => process.kill(pid, "SIGKILL"));
  }
}

export function launchFailure(program: string, error: unknown): HarnessError {
  const known = { ENOENT: "it was not found", EACCES: "it is not executable" }[
    systemCode(error) ?? ""
  ];
  return runnerFailed(
    `Cannot start ${program}: ${known ?? messageOf(error)}.`,
    "Install it or put it on PATH. A script must be committed, and a judge's or a check's script sees only frozen files.",
  );
}

// A process that is killed outright cannot clean up, so a small shell, the reaper, outlives it and
// does. Each line lists the live process groups. When the pipe closes, the last list is ended.
const REAPER = `groups=
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
rm -rf -- "$1"*`;

const PREFIX = "frostgate-run-";

const groups = new Set<number>();
let reaper: ChildProcess | undefined;
let root: string | undefined;

/** Gives `work` an empty folder, which is gone afterwards even if this process is killed. */
export async function withScratch<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = createScratch();
  try {
    return await work(folder);
  } finally {
    // An agent leaves many files, and other attempts' model calls pass through this thread.
    await rm(folder, { recursive: true, force: true }).catch(() => removeScratch(folder));
  }
}

export function withScratchSync<T>(work: (folder: string) => T): T {
  const folder = createScratch();
  try {
    return work(folder);
  } finally {
    removeScratch(folder);
  }
}

export function createScratch(): string {
  if (root === undefined) {
    root = realpathSync(tmpdir());
    sweepOrphans(root, PREFIX);
    const args = ["-c", REAPER, "frostgate-reaper", join(root, `${PREFIX}${ownerName()}-`)];
    reaper = spawn("/bin/sh", args, {
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
      cwd: "/",
    });
    // Without it, the next run sweeps up instead.
    reaper.on("error", () => undefined).unref();
    (reaper.stdin as Socket | null)?.on("error", () => undefined).unref();
  }
  const folder = join(root, PREFIX + ownedName());
  mkdirSync(folder, { mode: 0o700 });
  return folder;
}

export function removeScratch(folder: string): void {
  const removed = (): boolean =>
    attempt(() => rmSync(folder, { recursive: true, force: true, maxRetries: 2 }) ?? true) ?? false;
  // Some tools leave read-only folders behind.
  if (removed()) return;
  spawnSync("chmod", ["-R", "u+rwx", folder]);
  removed();
}

function tellReaper(): void {
  reaper?.stdin?.write(`${[...groups].join(" ")}\n`);
}
