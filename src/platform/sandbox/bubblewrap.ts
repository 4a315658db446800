// Runs a program inside bubblewrap, where it has no privileges, sees no other process, and is kept
// within its limits.
import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { freemem } from "node:os";
import { delimiter, dirname, resolve } from "node:path";
import { type HarnessError, runnerFailed, systemCode } from "../../errors.js";
import { sum, sumBy } from "../collections.js";
import { attempt, namesIn } from "../files.js";
import { MIB } from "../limits.js";
import { type Finished, type Launch, launchFailure, runProcess } from "../process.js";

export const SYSTEM_PATH = [
  dirname(process.execPath),
  ...["/usr/local", "/usr", ""].flatMap((prefix) => [`${prefix}/bin`, `${prefix}/sbin`]),
].join(":");

// There is no --new-session: `runProcess` starts bubblewrap in a session without a terminal, and
// ends everything inside at once through that process group.
const ISOLATION = [
  ...["--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent"],
  ...["--cap-drop", "ALL"],
];

// Under root, /proc/sys could otherwise be written.
const KERNEL_FILES = ["--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc"];

let found: string | HarnessError | undefined;

/** Why this machine cannot make a sandbox, if it cannot. */
export function sandboxFailure(): HarnessError | undefined {
  found ??= tryBubblewrap();
  return typeof found === "string" ? undefined : found;
}

/** Has the kernel stop what would do harm in the moment before `runConfined` looks again. */
function kernelLimits({ disk_mb, processes }: Limits): string[] {
  const prlimit = findProgram("prlimit", SYSTEM_PATH);
  if (prlimit === undefined) return [];
  const own = fs.readFileSync("/proc/self/limits", "utf8");
  // No limit can be set above this process's own.
  const atMost = (name: string, wanted: number): number =>
    Math.min(wanted, Number(new RegExp(`${name} +\\S+ +(\\d+)`).exec(own)?.[1] ?? Infinity));
  const [size, count] = [
    atMost("Max file size", 2 * disk_mb * MIB),
    atMost("Max processes", 2 * processes),
  ];
  return [prlimit, "--core=0", `--fsize=${size}`, `--nproc=${count}`, "--"];
}

/** Bubblewrap's own failure looks like its program's, so it is tried once with nothing to run. */
function tryBubblewrap(): string | HarnessError {
  const program = process.platform === "linux" ? findProgram("bwrap") : undefined;
  if (program === undefined) {
    return noSandbox(
      "The sandbox needs bubblewrap (bwrap), which was not found.",
      process.platform === "linux"
        ? "Install it, for example with `apt-get install bubblewrap`."
        : "It runs only on Linux, so evaluate in CI, or with --queue on Linux workers.",
    );
  }
  const args = [...ISOLATION, "--ro-bind", "/", "/", ...KERNEL_FILES, "/bin/sh", "-c", ":"];
  const { status, stderr, error } = spawnSync(program, args, { env: {} });
  if (status === 0) return program;
  return noSandbox(
    `bubblewrap cannot make a sandbox here: ${error?.message ?? stderr.toString().trim()}`,
    "It needs version 0.8 or later, and user namespaces. On Ubuntu 24.04, run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`.",
  );
}

function noSandbox(message: string, remedy: string): HarnessError {
  const without =
    "To practise without it, run `frostgate try --no-sandbox`. To do without it for good, run `frostgate expand --set sandbox=false`.";
  return runnerFailed(message, `${remedy} ${without}`);
}

/** The first program of that name in the folders of `path`. Links are not followed. */
export function findProgram(name: string, path = process.env.PATH ?? ""): string | undefined {
  const isProgram = (file: string): boolean | undefined =>
    fs.statSync(file, { throwIfNoEntry: false })?.isFile() &&
    (fs.accessSync(file, fs.constants.X_OK) ?? true);
  const files = path.split(delimiter).map((folder) => resolve(folder, name));
  return files.find((file) => attempt(() => isProgram(file)));
}

// Without a network, a server outside is reached through a Unix socket that is bound in. Programs
// expect a port, and this gives them one: it is open before the program starts, and each connection
// gets a process for each direction. It is in Perl, which Debian and Ubuntu always have, because
// starting Node for it would add a tenth to a short attempt.
const BRIDGE = `
use Socket qw(:DEFAULT IPPROTO_TCP TCP_NODELAY);
my ($number, $path, @program) = @ARGV;
socket(my $port, AF_INET, SOCK_STREAM, 0);
setsockopt($port, IPPROTO_TCP, TCP_NODELAY, 1);
bind($port, pack_sockaddr_in($number, INADDR_LOOPBACK)) and listen($port, SOMAXCONN) or die $!;
if (fork // die $!) { exec { $program[0] } @program; die $! }
open($_, "+<", "/dev/null") for STDIN, STDOUT, STDERR;
$SIG{CHLD} = $SIG{PIPE} = "IGNORE";
while (1) {
  accept(my $near, $port) or next;
  next if fork // 1;
  socket(my $far, AF_UNIX, SOCK_STREAM, 0);
  connect($far, pack_sockaddr_un($path)) or exit;
  my ($from, $to) = (fork // exit) ? ($near, $far) : ($far, $near);
  select($to); $| = 1;
  while (sysread $from, my $bytes, 1 << 18) { print $bytes or last }
  shutdown($to, SHUT_WR);
  exit;
}
`;

/** A command that runs `argv` while `port` leads to `socket`. */
export function bridged(port: number, socket: string, argv: readonly string[]): string[] {
  const perl = findProgram("perl", SYSTEM_PATH);
  if (perl === undefined) throw launchFailure("perl", { code: "ENOENT" });
  return [perl, "-e", BRIDGE, `${port}`, socket, ...argv];
}

// What a sandbox uses is watched. The kernel's own limits will not do: those on processes do not
// hold for root, those on memory are for each process alone, and control groups need privileges.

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

/** `mounts` are options of bubblewrap, and `folders` all that they let it write to. */
export async function runConfined(
  launch: Omit<Launch, "cwd">,
  { mounts, folders, limits }: { mounts: string[]; folders: string[]; limits: Limits },
): Promise<Finished> {
  const failure = sandboxFailure();
  if (failure !== undefined) throw failure;
  const options = ["--info-fd", "3", ...ISOLATION, ...KERNEL_FILES, ...mounts];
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
    argv: [found as string, ...options, "--", ...kernelLimits(limits), ...launch.argv],
    cwd: "/",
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
  const isOwn = attempt(() => fs.statSync(proc).dev !== fs.statSync("/proc").dev);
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
  const isOver = (): boolean => {
    const exact = processes.map((path) => read(`${path}/smaps_rollup`) || read(`${path}/status`));
    return total(exact, MEMORY_KB) > limits.memory_mb * 1024;
  };
  // Shares move while processes fork or end, so one reading can count a page several times.
  return isOver() && isOver() ? "memory_mb" : undefined;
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
        const stats = fs.lstatSync(path);
        if (stats.ctimeMs >= since) atMost += Math.max(SMALLEST_FILE, stats.blocks * 512);
        for (const name of stats.isDirectory() ? fs.readdirSync(path, "buffer") : [])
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
    const { bfree = 0, bsize = 0, ffree = 0 } = attempt(() => fs.statfsSync(folder)) ?? {};
    return [bfree * bsize, ffree * SMALLEST_FILE];
  });
  return [freemem(), ...disks];
}

function read(file: string): string {
  return attempt(() => fs.readFileSync(file, "latin1")) ?? "";
}

function total(texts: readonly string[], fields: RegExp): number {
  return sumBy([...texts.join("").matchAll(fields)], ([, count]) => Number(count));
}

/** The size of the files that are open, and in no folder. */
function namelessBytes(processes: readonly string[]): number {
  const sizes = new Map<string, number>();
  for (const path of processes) {
    for (const handle of namesIn(`${path}/fd`)) {
      const stats = attempt(() => fs.statSync(`${path}/fd/${handle}`));
      if (stats?.nlink === 0) sizes.set(`${stats.dev} ${stats.ino}`, stats.blocks * 512);
    }
  }
  return sum([...sizes.values()]);
}
