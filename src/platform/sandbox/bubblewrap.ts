// Builds the command that runs a program inside bubblewrap. Inside are the system's programs and
// the folders that the caller names: no other file, no other process and no network.
import { spawnSync } from "node:child_process";
import { accessSync, constants, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { HarnessError } from "../../errors.js";
import { attempt } from "../files.js";
import { launchFailure } from "../process.js";

export interface Mounts {
  /** Paths of this machine that are shown, under the same name. */
  readable: readonly string[];
  /** Paths inside, each with the path of this machine that it stands for. */
  readOnly: Readonly<Record<string, string>>;
  writable: Readonly<Record<string, string>>;
}

export const SANDBOX_USER = 1000;

export const SANDBOX_PATH = [
  dirname(process.execPath),
  ...["/usr/local", "/usr", ""].flatMap((prefix) => [`${prefix}/bin`, `${prefix}/sbin`]),
].join(":");

// There is no --new-session: `runProcess` starts bubblewrap in a session without a terminal, and
// ends everything inside at once through that process group.
const ISOLATION = [
  ...["--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent"],
  ...["--uid", `${SANDBOX_USER}`, "--gid", `${SANDBOX_USER}`, "--cap-drop", "ALL"],
  ...["--hostname", "localhost", "--dev", "/dev"],
  // Under root, /proc/sys could otherwise be written.
  ...["--proc", "/proc", "--remount-ro", "/proc"],
];

const PROGRAM_FOLDERS = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include"];

/** Not all of /usr, since containers often keep the repository in /usr/src. */
const SYSTEM = [
  ...["", "/usr", "/usr/local"].flatMap((prefix) =>
    PROGRAM_FOLDERS.map((folder) => `${prefix}/${folder}`),
  ),
  ...["alternatives", "ld.so.cache", "localtime", "os-release"].map((name) => `/etc/${name}`),
];

let working: string[] | undefined;

/** The words to put before a command. Throws if this machine cannot make a sandbox. */
export function bubblewrap({ readable, readOnly, writable }: Mounts, cwd: string): string[] {
  working ??= tryBubblewrap();
  return [
    ...working,
    // These come first, so that /tmp does not cover a program that is installed there.
    ...Object.entries(writable).flatMap(([inside, path]) => ["--bind", path, inside]),
    ...Object.entries(readOnly).flatMap(([inside, path]) => ["--ro-bind", path, inside]),
    ...[...nodeInstallation(), ...readable].filter(isOutsideSystem).flatMap(show),
    ...["--remount-ro", "/", "--chdir", cwd, "--"],
  ];
}

function isOutsideSystem(path: string): boolean {
  return !SYSTEM.some((folder) => `${path}/`.startsWith(`${folder}/`));
}

function show(path: string): string[] {
  return ["--ro-bind-try", path, path];
}

/** Bubblewrap's own failure looks like its program's, so it is tried once with nothing to run. */
function tryBubblewrap(): string[] {
  const program = process.platform === "linux" ? findProgram("bwrap") : undefined;
  if (program === undefined) {
    throw noSandbox(
      "The sandbox needs bubblewrap (bwrap), which was not found.",
      process.platform === "linux"
        ? "Install it, for example with `apt-get install bubblewrap`."
        : "It runs only on Linux, so evaluate in CI, or with --queue on Linux workers.",
    );
  }
  const system = SYSTEM.flatMap((path) => {
    const target = dirname(path) === "/" ? attempt(() => readlinkSync(path)) : undefined;
    return target === undefined ? show(path) : ["--symlink", target, path];
  });
  const args = [...ISOLATION, ...system];
  const { status, stderr, error } = spawnSync(program, [...args, "/bin/sh", "-c", ":"], {
    env: {},
  });
  if (status === 0) return [program, ...args];
  throw noSandbox(
    `bubblewrap cannot make a sandbox here: ${error?.message ?? stderr.toString().trim()}`,
    "It needs version 0.8 or later, and user namespaces. On Ubuntu 24.04, run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`.",
  );
}

function noSandbox(message: string, remedy: string): HarnessError {
  return new HarnessError("RUNNER_FAILED", {
    message,
    hint: `${remedy} To practise without it, run \`frostgate try --no-sandbox\`. To do without it for good, set \`sandbox: false\` in the harness.`,
  });
}

// The sandbox has no network, so a server outside is reached through a Unix socket that is bound
// in. Programs expect a port, and this small program gives them one. It is in Perl, which Debian
// and Ubuntu always have, because starting Node for it would add a tenth to a short attempt.

/** Above the ports that Linux hands out, and unlike those that development servers pick. */
export const BRIDGE_PORT = 61_080;

// The port is open before the program starts. Each connection gets a process for each direction.
const SCRIPT = `
use Socket qw(:DEFAULT IPPROTO_TCP TCP_NODELAY);
my ($path, @program) = @ARGV;
socket(my $port, AF_INET, SOCK_STREAM, 0);
setsockopt($port, IPPROTO_TCP, TCP_NODELAY, 1);
bind($port, pack_sockaddr_in(${BRIDGE_PORT}, INADDR_LOOPBACK)) and listen($port, SOMAXCONN) or die $!;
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

/** A command that runs `argv` while BRIDGE_PORT leads to `socket`. */
export function bridged(socket: string, argv: readonly string[]): string[] {
  const perl = findProgram("perl", SANDBOX_PATH);
  if (perl === undefined) throw launchFailure("perl", { code: "ENOENT" });
  return [perl, "-e", SCRIPT, socket, ...argv];
}

// Finds a program on this machine, and what else the sandbox must show for it to run.

/** The real path of the first program of that name in the folders of `path`. */
export function findProgram(
  name: string,
  path: string = process.env.PATH ?? "",
): string | undefined {
  const candidates = name.startsWith("/")
    ? [name]
    : path.split(delimiter).map((folder) => resolve(folder, name));
  const found = candidates.find((file) =>
    attempt(() => {
      accessSync(file, constants.X_OK);
      return statSync(file).isFile();
    }),
  );
  return found && realpathSync(found);
}

/** A program from npm needs the packages around it. Any other is taken to be one file. */
export function installationOf(program: string): string {
  return /^.*?\/node_modules(?=\/)/.exec(program)?.[0] ?? program;
}

/** Node, with the npm and the libraries that were installed with it. */
export function nodeInstallation(): string[] {
  const folder = dirname(process.execPath);
  return basename(folder) === "bin" ? [folder, join(folder, "../lib")] : [process.execPath];
}
