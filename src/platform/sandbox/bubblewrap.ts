// Builds the command that runs a program inside bubblewrap, where it has no privileges and sees no
// other process.
import { spawnSync } from "node:child_process";
import { accessSync, constants, readFileSync, statSync } from "node:fs";
import { delimiter, dirname, resolve } from "node:path";
import { type HarnessError, runnerFailed } from "../../errors.js";
import { attempt } from "../files.js";
import { MIB } from "../limits.js";
import { launchFailure } from "../process.js";
import type { Limits } from "./usage.js";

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

/** The words to put before a command. It writes its first process's id to descriptor 3. */
export function bubblewrap(options: readonly string[], limits: Limits): string[] {
  const failure = sandboxFailure();
  if (failure !== undefined) throw failure;
  const args = ["--info-fd", "3", ...ISOLATION, ...KERNEL_FILES, ...options];
  return [found as string, ...args, "--", ...kernelLimits(limits)];
}

/** Has the kernel stop what would do harm in the moment before `runWithin` looks again. */
function kernelLimits({ disk_mb, processes }: Limits): string[] {
  const prlimit = findProgram("prlimit", SYSTEM_PATH);
  if (prlimit === undefined) return [];
  const own = readFileSync("/proc/self/limits", "utf8");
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
    statSync(file, { throwIfNoEntry: false })?.isFile() &&
    (accessSync(file, constants.X_OK) ?? true);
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
