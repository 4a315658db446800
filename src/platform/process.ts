// Runs a program that nobody trusts to end, to be brief, or to take its children with it.
import { spawn } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { HarnessError, messageOf, systemCode } from "../errors.js";
import { attempt } from "./files.js";
import { looseText } from "./formats/decode.js";
import { LIMITS, LONGEST_TIMER_MS } from "./limits.js";
import { processStatus } from "./owner.js";
import { track } from "./scratch.js";

export interface Launch {
  argv: readonly string[];
  cwd: string;
  /**
   * The folder made for this one run. A process that works or lives in it is this run's child.
   * A sandbox needs none, since nothing in it outlives it.
   */
  scratch?: string | undefined;
  env: NodeJS.ProcessEnv;
  input: string;
  timeoutMs: number;
  signal?: AbortSignal | undefined;
  /** Stops the program, and still gives what it has written. */
  halt?: AbortSignal | undefined;
  onOutput?: ((chunk: Buffer) => void) | undefined;
  /** Opens descriptor 3, and is given all that the program has written there so far. */
  onInfo?: ((text: string) => void) | undefined;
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

export function runProcess({
  argv: [program = "", ...args],
  cwd,
  scratch,
  env,
  input,
  timeoutMs,
  signal,
  halt,
  onOutput,
  onInfo,
}: Launch): Promise<Finished> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const stdio = Array<"pipe">(onInfo ? 4 : 3).fill("pipe");
    const child = spawn(program, args, { cwd, env, stdio, detached: true });
    child.on("error", (error) => reject(launchFailure(program, error)));
    const { pid } = child;
    if (pid === undefined) return;
    const untrack = track(pid);
    const chunks: Buffer[] = [];
    let [size, stderrSize, stderr, info] = [0, 0, "", ""];
    let stopped: Finished["stopped"] = null;

    const kill = (): void => void attempt(() => process.kill(-pid, "SIGKILL"));
    const stop = (why: Finished["stopped"]): void => {
      stopped ??= why;
      kill();
    };
    let timer = setTimeout(() => stop("timeout"), Math.min(timeoutMs, LONGEST_TIMER_MS));
    const onHalt = (): void => stop("halted");
    signal?.addEventListener("abort", kill);
    halt?.addEventListener("abort", onHalt);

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
    child.stdio[3]?.on("data", (chunk: Buffer) => {
      info += chunk;
      onInfo?.(info);
    });
    // A program need not read its input.
    child.stdin.on("error", () => undefined).end(input);

    child.on("exit", () => {
      kill();
      if (scratch !== undefined) killStrays(scratch);
      untrack();
      clearTimeout(timer);
      // The pipes get one more turn first, in case this process was too busy to read them.
      timer = setTimeout(
        () => setImmediate(() => [child.stdout, child.stderr].map((pipe) => pipe.destroy())),
        DRAIN_MS,
      );
    });
    child.on("close", (code, killedBy) => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", kill);
      halt?.removeEventListener("abort", onHalt);
      const bytes = Buffer.concat(chunks);
      if (signal?.aborted) reject(signal.reason);
      else
        resolve({
          stopped,
          code,
          signal: killedBy,
          stdout: looseText(bytes),
          stderr,
        });
    });
  });
}

/** Ends children that left the process group. Only Linux can find them. */
function killStrays(scratch: string): void {
  for (const pid of attempt(() => readdirSync("/proc")) ?? []) {
    if (!/^\d+$/.test(pid) || Number(pid) === process.pid) continue;
    const isOurs = attempt(() => readFileSync(`/proc/${pid}/environ`).includes(`HOME=${scratch}/`));
    // A child may have cleared its environment. A person's shell in that folder has a terminal.
    const isOrphan = (): boolean =>
      readlinkSync(`/proc/${pid}/cwd`).startsWith(`${scratch}/`) &&
      processStatus(Number(pid))?.terminal === "0";
    if (isOurs || attempt(isOrphan)) attempt(() => process.kill(Number(pid), "SIGKILL"));
  }
}

export function launchFailure(program: string, error: unknown): HarnessError {
  const cause =
    { ENOENT: "it was not found", EACCES: "it is not executable" }[systemCode(error) ?? ""] ??
    messageOf(error);
  return new HarnessError("RUNNER_FAILED", {
    message: `Cannot start ${program}: ${cause}.`,
    hint: "Install it or put it on PATH. A script must be committed, and a judge's or a check's script sees only frozen files.",
  });
}
