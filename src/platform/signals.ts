// Node runs a signal's handler only between two turns of the event loop, so a handler would keep a
// long parse from being interrupted. Before such work it is taken off, and a signal then ends the
// process at once. The archive is built to survive that.
import { setImmediate as nextTurn } from "node:timers/promises";
import { LONGEST_TIMER_MS, MIB } from "./limits.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const CALM_MS = 250;

let handler: (() => void) | undefined;
let watch: NodeJS.Timeout | undefined;

/** Only the command calls this. The library leaves signals to the program that hosts it. */
export function handleSignals(onSignal: () => void): void {
  handler = onSignal;
  for (const name of SIGNALS) process.on(name, onSignal);
}

/** Takes the handler off, until the process is mostly idle again. */
export function beforeBlocking(): void {
  const onSignal = handler;
  if (onSignal === undefined) return;
  for (const name of SIGNALS) process.off(name, onSignal);
  clearInterval(watch);
  let since = performance.eventLoopUtilization();
  watch = setInterval(() => {
    const isCalm = performance.eventLoopUtilization(since).utilization < 0.5;
    since = performance.eventLoopUtilization();
    if (!isCalm) return;
    clearInterval(watch);
    handleSignals(onSignal);
  }, CALM_MS).unref();
}

/** `work` is told to stop when the time is up, or `signal` fires. Only the second is then thrown. */
export async function withDeadline<T>(
  timeoutMs: number,
  signal: AbortSignal | undefined,
  work: (stop: AbortSignal) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  // Node 20's AbortSignal.any keeps memory for each call, as long as `signal` lives.
  const stop = new AbortController();
  const halt = (): void => stop.abort();
  const timer = setTimeout(halt, Math.min(timeoutMs, LONGEST_TIMER_MS));
  signal?.addEventListener("abort", halt);
  try {
    return await work(stop.signal);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", halt);
    signal?.throwIfAborted();
  }
}

/** YAML, the slowest format that is read, takes about a second for this much. */
const LARGE_BYTES = MIB;

let prepare: (() => void) | undefined;

/** `listener` is called once, before the first large input. */
export function onLargeInput(listener: () => void): void {
  prepare = listener;
}

/** Call it with the size of an input, before working through that input without a pause. */
export function beforeReading(bytes: number): void {
  if (bytes < LARGE_BYTES) return;
  beforeBlocking();
  prepare?.();
  prepare = undefined;
}

/** The same for a number of files, each of which costs about as much as a kibibyte of text. */
export async function beforeHandling(files: number): Promise<void> {
  const bytes = files * 1024;
  if (bytes < LARGE_BYTES) return;
  // Listing them took a while. A signal that came meanwhile would be dropped with the handler, so
  // the event loop first gets one whole turn to deliver it.
  await nextTurn();
  await nextTurn();
  beforeReading(bytes);
}
