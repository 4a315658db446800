// The place where one attempt runs: a workspace, a HOME and a temporary folder, inside the sandbox
// or outside it.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  realpathSync,
  writeFileSync,
} from "node:fs";
import type { AddressInfo, Server, Socket } from "node:net";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { attempt } from "../files.js";
import { type Finished, type Launch, launchFailure, runProcess } from "../process.js";
import { BRIDGE_PORT, bridged, bubblewrap, findProgram, SYSTEM_PATH } from "./bubblewrap.js";
import { clearPath } from "./changes.js";
import { type Limits, LOOK_EVERY_MS, UsageWatch } from "./usage.js";
import { type Access, machineView, systemView, type View } from "./view.js";

export interface Sandbox extends Access {
  /** It sees only the system's programs, as another user. Otherwise it sees most of the machine. */
  isStrict: boolean;
  /** Folders of the repository that it sees, unless it is strict. */
  dependencies: readonly string[];
  hasNetwork: boolean;
  limits: Limits;
}

interface SiteLaunch extends Omit<Launch, "cwd" | "scratch"> {
  /** Values of variables, whose paths are shown as those in `argv` are. No proposer may choose one. */
  given?: readonly (string | undefined)[];
}

// These are the same for every attempt, so that two transcripts differ only where it matters.
const STRICT_PATHS = { workspace: "/workspace", home: "/home/agent" };
/** The machine may have a /workspace of its own. */
const OTHER_PATHS = { workspace: "/run/frostgate/workspace", home: "/run/frostgate/home" };
const SOCKETS = "/run/ports";

const USER = "1000";
const SYSTEM_FILES = {
  passwd: `agent:x:${USER}:${USER}:Agent:${STRICT_PATHS.home}:/bin/bash\n`,
  group: `agent:x:${USER}:\n`,
  hosts: "127.0.0.1 localhost\n",
};

const EXCESS: Record<keyof Limits, string> = {
  memory_mb: "MB of memory",
  processes: "processes and threads",
  disk_mb: "MB of disk",
};

/** Bubblewrap takes only so many arguments. */
const MOST_LINKS = 500;

const MOST_CONNECTIONS = 64;

const REFUSED_WRITE = /read-only file ?system|EROFS/i;

/** Looking over the machine takes longer than a short program does, so a view serves for a while. */
const views = new Map<string, View>();
const VIEW_KEPT_MS = 2_000;

export class Site {
  /** The folders, as this process sees them. */
  readonly workspace: string;
  readonly home: string;
  /** What every program here gets besides: variables, and in a strict sandbox folders on PATH. */
  readonly env: Record<string, string> = {};
  readonly programs: string[] = [];
  /** The name of the socket that each port inside leads to. */
  private readonly ports = new Map<number, string>();

  /** Sites in one scratch folder share all but their HOME, which is called `homeName`. */
  constructor(
    private readonly scratch: string,
    readonly sandbox: Sandbox | undefined,
    homeName: string = "home",
  ) {
    this.workspace = join(scratch, "work");
    this.home = join(scratch, homeName);
    mkdirSync(this.home);
  }

  /** A path in the workspace or in HOME, as a program that runs here sees it. */
  seen(folder: "workspace" | "home", path: string = ""): string {
    const { sandbox } = this;
    const paths = sandbox === undefined ? this : sandbox.isStrict ? STRICT_PATHS : OTHER_PATHS;
    return join(paths[folder], path);
  }

  /** Writes a file in HOME, and returns the path by which programs here find it. */
  writeHome(path: string, text: string): string {
    clearPath(this.home, path);
    mkdirSync(dirname(join(this.home, path)), { recursive: true });
    writeFileSync(join(this.home, path), text);
    return this.seen("home", path);
  }

  /** Makes a server the one thing that programs here can reach, and returns its origin for them. */
  async serve(server: Server): Promise<string> {
    if (this.sandbox === undefined) {
      await once(server.listen(0, "127.0.0.1"), "listening");
      return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    }
    this.ports.set(BRIDGE_PORT, await this.listen(server));
    return `http://127.0.0.1:${BRIDGE_PORT}`;
  }

  /** Returns the name of its socket in the scratch folder. */
  private async listen(server: Server): Promise<string> {
    const name = `socket-${randomUUID()}`;
    // The path of a socket may be only about 100 bytes long, whatever TMPDIR is.
    const folder = openSync(this.scratch, "r");
    server.once("close", () => closeSync(folder));
    await once(server.listen(`/proc/self/fd/${folder}/${name}`), "listening");
    return name;
  }

  async run(launch: SiteLaunch): Promise<Finished> {
    const { hosts = [], isStrict } = this.sandbox ?? {};
    if (!isStrict || hosts.length === 0) return this.start(launch, this.ports);
    const { PROXY_VARIABLES, waysTo } = await import("./hosts.js");
    const [ways, ports, open] = [waysTo(hosts), new Map(this.ports), new Set<Socket>()];
    try {
      for (const [port, server] of ways) {
        server.maxConnections = MOST_CONNECTIONS;
        server.on("connection", (each) => open.add(each.on("close", () => open.delete(each))));
        ports.set(port, await this.listen(server));
      }
      return await this.start({ ...launch, env: { ...PROXY_VARIABLES, ...launch.env } }, ports);
    } finally {
      for (const server of ways.values()) server.close();
      for (const connection of open) connection.destroy();
    }
  }

  private async start(launch: SiteLaunch, ports: ReadonlyMap<number, string>): Promise<Finished> {
    const { sandbox, scratch } = this;
    const env = { PATH: process.env.PATH, HOME: this.seen("home"), ...this.env, ...launch.env };
    if (sandbox === undefined) return runProcess({ ...launch, env, cwd: this.workspace, scratch });
    const { argv, view } = this.locate(sandbox, launch);
    const confined = [
      ...bubblewrap(this.options(sandbox, view, [...ports.values()]), sandbox.limits),
      ...[...ports].reduce(
        (inner, [port, name]) => bridged(port, `${SOCKETS}/${name}`, inner),
        argv,
      ),
    ];
    // Bubblewrap itself gets only this, since what it was given can be read through /proc.
    const inside = sandbox.isStrict
      ? {
          LANG: "C.UTF-8",
          ...env,
          PATH: [...this.programs, SYSTEM_PATH].join(":"),
          HOME: STRICT_PATHS.home,
        }
      : env;
    const folders = [scratch, ...view.writable];
    return runWithin(sandbox.limits, folders, { ...launch, argv: confined, cwd: "/", env: inside });
  }

  /** A program that is missing is this machine's fault, and must not pass for one that failed. */
  private locate(
    sandbox: Sandbox,
    { argv, given = [] }: SiteLaunch,
  ): { argv: readonly string[]; view: View } {
    const [name = "", ...args] = argv;
    const isInWorkspace = name.includes("/") && !isAbsolute(name);
    const ofSystem = sandbox.isStrict && !name.includes("/") && findProgram(name, SYSTEM_PATH);
    const program = isInWorkspace ? join(this.workspace, name) : ofSystem || findProgram(name);
    if (program === undefined || !existsSync(program))
      throw launchFailure(name, { code: "ENOENT" });
    const programs = isInWorkspace ? [] : [sandbox.isStrict ? realpathSync(program) : program];
    // Some programs act on the name that they are called by, so it is kept where it works inside.
    const called = sandbox.isStrict && !ofSystem ? (programs[0] ?? name) : name;
    const values = given.flatMap((value) => value?.split(delimiter) ?? []);
    const named = [...args.map((word) => word.replace(/^--[\w-]+=/, "")), ...values];
    const installed = sandbox.dependencies.map((folder) => join(sandbox.repository, folder));
    const needed = [
      ...programs,
      ...(sandbox.isStrict ? [] : [...named.filter(isAbsolute), ...installed]),
    ];

    const key = JSON.stringify([sandbox, needed]);
    let view = views.get(key);
    if (view === undefined) {
      view = (sandbox.isStrict ? systemView : machineView)(sandbox, needed);
      views.set(key, view);
      setTimeout(() => views.delete(key), VIEW_KEPT_MS).unref();
    }
    return { argv: [called, ...args], view };
  }

  private options(
    { isStrict, hasNetwork, repository }: Sandbox,
    view: View,
    sockets: string[],
  ): string[] {
    const temporary = join(this.scratch, "tmp");
    mkdirSync(temporary, { recursive: true });
    const { options, covers } = view.mounts();
    return [
      ...(hasNetwork ? ["--share-net"] : []),
      // These come first, so that /tmp does not cover a program that is installed there.
      ...["--bind", temporary, "/tmp", "--bind", temporary, "/dev/shm"],
      ...["--bind", this.workspace, this.seen("workspace"), "--bind", this.home, this.seen("home")],
      ...options,
      ...(isStrict ? this.identity() : [...graphicsCards(), ...this.linksFrom(repository, view)]),
      ...sockets.flatMap((name) => ["--ro-bind", join(this.scratch, name), `${SOCKETS}/${name}`]),
      ...[...covers, "/dev", "/"].flatMap((folder) => ["--remount-ro", folder]),
      ...["--chdir", this.seen("workspace")],
    ];
  }

  private identity(): string[] {
    const files = Object.entries(SYSTEM_FILES).flatMap(([name, text]) => {
      writeFileSync(join(this.scratch, name), text);
      return ["--ro-bind", join(this.scratch, name), `/etc/${name}`];
    });
    return ["--uid", USER, "--gid", USER, "--hostname", "localhost", ...files];
  }

  /** A path into the repository, as an editable Python install has, leads to this side's copy. */
  private linksFrom(repository: string, view: View): string[] {
    return (attempt(() => readdirSync(this.workspace)) ?? [])
      .slice(0, MOST_LINKS)
      .filter((name) => view.isVacant(join(repository, name)))
      .flatMap((name) => ["--symlink", this.seen("workspace", name), join(repository, name)]);
  }
}

function graphicsCards(): string[] {
  return readdirSync("/dev")
    .filter((name) => /^(nvidia.*|dri|kfd|dxg)$/.test(name))
    .flatMap((name) => ["--dev-bind", `/dev/${name}`, `/dev/${name}`]);
}

/** Runs bubblewrap, stops it when it is over a limit, and says what the sandbox had to do with its end. */
async function runWithin(limits: Limits, folders: string[], launch: Launch): Promise<Finished> {
  const watch = new UsageWatch(limits, folders);
  const over = new AbortController();
  const look = (): void => {
    const limit = watch.exceeded();
    if (limit !== undefined) over.abort(limit);
  };
  const timer = setInterval(look, LOOK_EVERY_MS);
  const finished = await runProcess({
    ...launch,
    halt: launch.halt ? AbortSignal.any([launch.halt, over.signal]) : over.signal,
    onInfo: (text) => {
      watch.pid ??= Number(/"child-pid": *(\d+)\D/.exec(text)?.[1]) || undefined;
    },
  }).finally(() => clearInterval(timer));
  watch.pid = undefined;
  if (!over.signal.aborted) look();
  const limit: keyof Limits | undefined = over.signal.reason;
  if (limit !== undefined) {
    const note = `used more than ${limits[limit]} ${EXCESS[limit]} (\`sandbox.${limit}\` allows more)`;
    return { ...finished, stopped: "limit", code: null, note };
  }
  if (!REFUSED_WRITE.test(finished.stderr + finished.stdout.slice(-2000))) return finished;
  const note = "could not write outside its workspace (`sandbox.write` allows that)";
  return { ...finished, note };
}
