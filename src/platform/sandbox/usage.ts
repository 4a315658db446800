// Watches what one sandbox uses. The kernel's own limits will not do: those on processes do not
// hold for root, those on memory are for each process alone, and control groups need privileges.
import { lstatSync, readdirSync, readFileSync, statfsSync, statSync } from "node:fs";
import { freemem } from "node:os";
import { systemCode } from "../../errors.js";
import { attempt } from "../files.js";
import { MIB } from "../limits.js";

export interface Limits {
  memory_mb: number;
  /** Threads count too. */
  processes: number;
  disk_mb: number;
}

export const LOOK_EVERY_MS = 25;

/** What an empty file counts as, since a disk can also run out of files. */
const SMALLEST_FILE = 4096;

const THREADS = /^Threads:\s*(\d+)/gm;
/** `status` has the first three, which count a shared page for each process. `smaps_rollup` splits it. */
const MEMORY_KB = /^(?:RssAnon|RssShmem|VmSwap|Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+)/gm;

export class UsageWatch {
  /** The sandbox's first process, by its id on this machine. */
  pid: number | undefined;
  /** File times come from a clock that lags a little. */
  private readonly since = Date.now() - 20;
  private free: number[];
  /** No less than what it has written, and often more, since others use the disk too. */
  private atMost = 0;

  /** `folders` are all that it can write to. */
  constructor(
    private readonly limits: Limits,
    private readonly folders: readonly string[],
  ) {
    this.free = this.freeSpace();
  }

  /** The limit that it is over, if any. */
  exceeded(): keyof Limits | undefined {
    const { limits } = this;
    const processes = this.processes();
    if (processes.length > limits.processes) return "processes";
    const statuses = processes.map((path) => read(`${path}/status`));
    if (total(statuses, THREADS) > limits.processes) return "processes";
    // The exact figure takes long to read, and a process can keep it from being read.
    const exact = (): string[] =>
      processes.map((path, at) => read(`${path}/smaps_rollup`) || (statuses[at] ?? ""));
    const most = limits.memory_mb * 1024;
    if (total(statuses, MEMORY_KB) > most && total(exact(), MEMORY_KB) > most) return "memory_mb";
    return this.fillsDisk(processes) ? "disk_mb" : undefined;
  }

  /** Their folders in the sandbox's own /proc. Until it has one, that path leads to the machine's. */
  private processes(): string[] {
    const proc = `/proc/${this.pid}/root/proc`;
    const names = attempt(() =>
      statSync(proc).dev === statSync("/proc").dev ? [] : readdirSync(proc),
    );
    return (names ?? []).filter((name) => /^\d/.test(name)).map((name) => `${proc}/${name}`);
  }

  /** Its files are only added up once enough space has gone, which is seldom. */
  private fillsDisk(processes: readonly string[]): boolean {
    const [before, limit] = [this.free, this.limits.disk_mb * MIB];
    this.free = this.freeSpace();
    this.atMost += this.free.reduce(
      (sum, now, at) => sum + Math.max(0, (before[at] ?? 0) - now),
      0,
    );
    if (this.atMost < limit) return false;
    this.atMost = namelessBytes(processes);
    const paths = [...this.folders];
    for (const path of paths) {
      if (this.atMost >= limit) return true;
      try {
        const stats = lstatSync(path);
        if (stats.ctimeMs >= this.since) this.atMost += Math.max(SMALLEST_FILE, stats.blocks * 512);
        if (stats.isDirectory())
          for (const name of readdirSync(path)) paths.push(`${path}/${name}`);
      } catch (error) {
        // A folder that it has locked, or nested too deeply to be read, could hold anything.
        if (systemCode(error) !== "ENOENT") return true;
      }
    }
    return this.atMost >= limit;
  }

  /** A file can also be held in memory. */
  private freeSpace(): number[] {
    const disks = this.folders.flatMap((folder) => {
      const { bfree = 0, bsize = 0, ffree = 0 } = attempt(() => statfsSync(folder)) ?? {};
      return [bfree * bsize, ffree * SMALLEST_FILE];
    });
    return [freemem(), ...disks];
  }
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
    for (const handle of attempt(() => readdirSync(`${path}/fd`)) ?? []) {
      const stats = attempt(() => statSync(`${path}/fd/${handle}`));
      if (stats?.nlink === 0) sizes.set(`${stats.dev} ${stats.ino}`, stats.blocks * 512);
    }
  }
  return [...sizes.values()].reduce((sum, size) => sum + size, 0);
}
