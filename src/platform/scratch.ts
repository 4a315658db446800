// Scratch folders. A process that is killed outright cannot clean up, so a small shell, the reaper,
// outlives it and does.
import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { mkdirSync, realpathSync, rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { attempt } from "./files.js";
import { sweepOrphans } from "./mutex.js";
import { ownedName } from "./owner.js";

/** Each line lists what is live. When the pipe closes, the last list is ended and removed. */
const SCRIPT = `groups=
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
rm -rf -- "$1"*`;

const PREFIX = "frostgate-run-";

let stem: string | undefined;
const groups = new Set<number>();
let reaper: ChildProcess | undefined;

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
  if (stem === undefined) {
    const root = realpathSync(tmpdir());
    sweepOrphans(root, PREFIX);
    stem = join(root, `${PREFIX}${ownedName().slice(0, -8)}`);
    startReaper(stem);
  }
  const folder = `${stem}${ownedName().slice(-8)}`;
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

/** Starts the watch. Paths that begin with `prefix` go when this process does. */
function startReaper(prefix: string): void {
  reaper = spawn("/bin/sh", ["-c", SCRIPT, "frostgate-reaper", prefix], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
    cwd: "/",
  });
  // Without it, the next run sweeps up instead.
  reaper.on("error", () => undefined).unref();
  (reaper.stdin as Socket | null)?.on("error", () => undefined).unref();
}

/** Tells the reaper of a process group. Returns the function that takes it off the list. */
export function track(group: number): () => void {
  const report = (): void => void reaper?.stdin?.write(`${[...groups].join(" ")}\n`);
  groups.add(group);
  report();
  return () => {
    groups.delete(group);
    report();
  };
}
