// Watches what one sandbox uses. The kernel's own limits will not do: those on processes do not
// hold for root, those on memory are for each process alone, and control groups need privileges.
import { lstatSync, readdirSync, readFileSync, statfsSync, statSync } from "node:fs";
import { freemem } from "node:os";
import { systemCode } from "../../errors.js";
import { attempt, namesIn } from "../files.js";
import { MIB } from "../limits.js";
import { type Finished, type Launch, runProcess } from "../process.js";

const UNITS = {
  memory_mb: "MB of memory",
  processes: "processes and threads",
  disk_mb: "MB of disk",
};

export type Limits = Record<keyof typeof UNITS, number>;

const LOOK_EVERY_MS = 25;

/** What an empty file counts as, since a disk can also run out of files. */
const SMALLEST_FILE = 4096;

const THREADS = /^Threads:\s*(\d+)/gm;
/** `status` has the first three, which count a shared page for each process. `smaps_rollup` splits it. */
const MEMORY_KB = /^(?:RssAnon|RssShmem|VmSwap|Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+)/gm;

/** Runs bubblewrap, and stops it when it is over a limit. `folders` are all that it can write to. */
export async function runWithin(
  limits: Limits,
  folders: readonly string[],
  launch: Launch,
): Promise<Finished> {
  const fillsDisk = watchDisk(folders, limits.disk_mb * MIB);
  const over = new AbortController();
  let info = "";
  const look = (processes: string[]): void => {
    const limit = exceeded(limits, processes) ?? (fillsDisk(processes) ? "disk_mb" : undefined);
    if (limit !== undefined) over.abort(limit);
  };
  const timer = setInterval(() => look(processesIn(info)), LOOK_EVERY_MS);
  const finished = await runProcess({
    ...launch,
    halt: launch.halt ? AbortSignal.any([launch.halt, over.signal]) : over.signal,
    onInfo: (chunk) => {
      info += chunk;
    },
  }).finally(() => clearInterval(timer));
  if (!over.signal.aborted) look([]);
  const limit: keyof Limits | undefined = over.signal.reason;
  if (limit === undefined) return finished;
  const note = `used more than ${limits[limit]} ${UNITS[limit]} (\`sandbox.${limit}\` allows more)`;
  return { ...finished, stopped: "limit", code: null, note };
}

/** Their folders in the sandbox's own /proc. Until it has one, that path leads to the machine's. */
function processesIn(bubblewrapInfo: string): string[] {
  const proc = `/proc/${/"child-pid": *(\d+)\D/.exec(bubblewrapInfo)?.[1]}/root/proc`;
  const isOwn = attempt(() => statSync(proc).dev !== statSync("/proc").dev);
  return (isOwn ? namesIn(proc) : []).flatMap((name) =>
    /^\d/.test(name) ? `${proc}/${name}` : [],
  );
}

function exceeded(limits: Limits, processes: readonly string[]): keyof Limits | undefined {
  if (processes.length > limits.processes) return "processes";
  const statuses = processes.map((path) => read(`${path}/status`));
  if (total(statuses, THREADS) > limits.processes) return "processes";
  if (total(statuses, MEMORY_KB) <= limits.memory_mb * 1024) return undefined;
  // The exact figure takes long to read, and a process can keep it from being read.
  const exact = processes.map((path, at) => read(`${path}/smaps_rollup`) || (statuses[at] ?? ""));
  return total(exact, MEMORY_KB) > limits.memory_mb * 1024 ? "memory_mb" : undefined;
}

/** Its files are only added up once enough space has gone, which is seldom. */
function watchDisk(folders: readonly string[], limit: number): (processes: string[]) => boolean {
  // File times come from a clock that lags a little.
  const since = Date.now() - 20;
  let free = freeSpace(folders);
  // No less than what it has written, and often more, since others use the disk too.
  let atMost = 0;
  return (processes) => {
    const before = free;
    free = freeSpace(folders);
    for (const [at, now] of free.entries()) atMost += Math.max(0, (before[at] ?? 0) - now);
    if (atMost < limit) return false;
    atMost = namelessBytes(processes);
    // A name that is not UTF-8 could not be found again from its text.
    const paths = folders.map((folder) => Buffer.from(folder));
    for (const path of paths) {
      if (atMost >= limit) return true;
      try {
        const stats = lstatSync(path);
        if (stats.ctimeMs >= since) atMost += Math.max(SMALLEST_FILE, stats.blocks * 512);
        for (const name of stats.isDirectory() ? readdirSync(path, "buffer") : [])
          paths.push(Buffer.concat([path, Buffer.from("/"), name]));
      } catch (error) {
        // A folder that it has locked, or nested too deeply to be read, could hold anything.
        if (systemCode(error) !== "ENOENT") return true;
      }
    }
    return atMost >= limit;
  };
}

/** A file can also be held in memory. */
function freeSpace(folders: readonly string[]): number[] {
  const disks = folders.flatMap((folder) => {
    const { bfree = 0, bsize = 0, ffree = 0 } = attempt(() => statfsSync(folder)) ?? {};
    return [bfree * bsize, ffree * SMALLEST_FILE];
  });
  return [freemem(), ...disks];
}

function read(file: string): string {
  return attempt(() => readFileSync(file, "latin1")) ?? "";
}

function total(texts: readonly string[], fields: RegExp): number {
  return [...texts.join("").matchAll(fields)].reduce((sum, [, count]) => sum + Number(count), 0);
}

/** The size of the files that are open, and in no folder. */
function namelessBytes(processes: readonly string[]): number {
  const sizes = new Map<string, number>();
  for (const path of processes) {
    for (const handle of namesIn(`${path}/fd`)) {
      const stats = attempt(() => statSync(`${path}/fd/${handle}`));
      if (stats?.nlink === 0) sizes.set(`${stats.dev} ${stats.ino}`, stats.blocks * 512);
    }
  }
  return [...sizes.values()].reduce((sum, size) => sum + size, 0);
}
