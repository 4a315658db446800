// The place where one attempt runs: a workspace, a HOME and a temporary folder, inside the sandbox
// or outside it.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import type { AddressInfo, Server, Socket } from "node:net";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { namesIn } from "../files.js";
import { type Finished, type Launch, launchFailure, runProcess } from "../process.js";
import { bridged, findProgram, runConfined, SYSTEM_PATH } from "./bubblewrap.js";
import { type Sandbox, type View, viewFor } from "./view.js";
import { clearPath } from "./workspace.js";

interface SiteLaunch extends Omit<Launch, "cwd" | "scratch"> {
  /** Values of variables, whose paths are shown as those in `argv` are. No proposer may choose one. */
  given?: readonly (string | undefined)[];
}

// These are the same for every attempt, so that two transcripts differ only where it matters.
const STRICT_PATHS = { workspace: "/workspace", home: "/home/agent" };
/** The machine may have a /workspace of its own. */
const OTHER_PATHS = { workspace: "/run/frostgate/workspace", home: "/run/frostgate/home" };
const SOCKETS = "/run/ports";
/** Above the ports that Linux hands out, and unlike those that development servers pick. */
const SERVER_PORT = 61_080;

const USER = "1000";
const SYSTEM_FILES = {
  passwd: `agent:x:${USER}:${USER}:Agent:${STRICT_PATHS.home}:/bin/bash\n`,
  group: `agent:x:${USER}:\n`,
  hosts: "127.0.0.1 localhost\n",
};

/** Bubblewrap takes only so many arguments. */
const MOST_LINKS = 500;
const MOST_CONNECTIONS = 64;
const REFUSED_WRITE = /read-only file ?system|EROFS/i;

export class Site {
  /** The folders, as this process sees them. */
  readonly workspace: string;
  readonly home: string;
  /** What every program here gets besides: variables, and in a strict sandbox folders on PATH. */
  readonly env: Record<string, string> = {};
  readonly programs: string[] = [];
  /** The name of the socket, in the scratch folder, that each port inside leads to. */
  private readonly ports = new Map<number, string>();

  /** Sites in one scratch folder share all but their HOME, which is called `homeName`. */
  constructor(
    private readonly scratch: string,
    readonly sandbox: Sandbox | undefined,
    homeName: string = "home",
  ) {
    this.workspace = join(scratch, "work");
    this.home = join(scratch, homeName);
    fs.mkdirSync(this.home);
  }

  /** A path in the workspace or in HOME, as a program that runs here sees it. */
  seen(folder: "workspace" | "home", path: string = ""): string {
    const inside = this.sandbox?.isStrict ? STRICT_PATHS : OTHER_PATHS;
    return join((this.sandbox ? inside : this)[folder], path);
  }

  /** Writes a file in HOME, and returns the path by which programs here find it. */
  writeHome(path: string, text: string): string {
    clearPath(this.home, path);
    fs.mkdirSync(dirname(join(this.home, path)), { recursive: true });
    fs.writeFileSync(join(this.home, path), text);
    return this.seen("home", path);
  }

  /** Links those of a repository's folders that exist into the workspace, and returns their names. */
  link(repository: string, names: readonly string[]): string[] {
    const present = names.filter((name) => fs.existsSync(join(repository, name)));
    for (const name of present) {
      clearPath(this.workspace, name);
      fs.symlinkSync(join(repository, name), join(this.workspace, name));
    }
    return present;
  }

  /** Lets programs here reach a server, and returns its origin for them. */
  async serve(server: Server, port: number = SERVER_PORT): Promise<string> {
    if (this.sandbox === undefined) {
      await once(server.listen(0, "127.0.0.1"), "listening");
      return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    }
    const name = `socket-${randomUUID()}`;
    // The path of a socket may be only about 100 bytes long, whatever TMPDIR is.
    const folder = fs.openSync(this.scratch, "r");
    server.once("close", () => fs.closeSync(folder)).maxConnections = MOST_CONNECTIONS;
    await once(server.listen(`/proc/self/fd/${folder}/${name}`), "listening");
    this.ports.set(port, name);
    return `http://127.0.0.1:${port}`;
  }

  async run(launch: SiteLaunch): Promise<Finished> {
    const { sandbox, scratch } = this;
    const env = { PATH: process.env.PATH, HOME: this.seen("home"), ...this.env, ...launch.env };
    if (sandbox === undefined) return runProcess({ ...launch, env, cwd: this.workspace, scratch });
    if (!sandbox.isStrict || !sandbox.hosts?.length) return this.confine(sandbox, launch, env);
    const { PROXY_VARIABLES, serversFor } = await import("./hosts.js");
    const [servers, open] = [serversFor(sandbox.hosts), new Set<Socket>()];
    try {
      for (const [port, server] of servers) {
        server.on("connection", (each) => open.add(each.on("close", () => open.delete(each))));
        await this.serve(server, port);
      }
      return await this.confine(sandbox, launch, { ...PROXY_VARIABLES, ...env });
    } finally {
      for (const server of servers.values()) server.close();
      for (const connection of open) connection.destroy();
    }
  }

  private async confine(
    sandbox: Sandbox,
    launch: SiteLaunch,
    env: NodeJS.ProcessEnv,
  ): Promise<Finished> {
    let { argv, view } = this.locate(sandbox, launch);
    for (const [port, name] of this.ports) argv = bridged(port, `${SOCKETS}/${name}`, argv);
    const PATH = [...this.programs, SYSTEM_PATH].join(":");
    // Bubblewrap itself gets only this, since what it was given can be read through /proc.
    const inside = sandbox.isStrict
      ? { LANG: "C.UTF-8", ...env, PATH, HOME: STRICT_PATHS.home }
      : env;
    const [mounts, folders] = [this.options(sandbox, view), [this.scratch, ...view.writable]];
    const finished = await runConfined(
      { ...launch, argv, env: inside },
      { mounts, folders, limits: sandbox.limits },
    );
    if (!REFUSED_WRITE.test(finished.stderr + finished.stdout.slice(-2000))) return finished;
    const note = "could not write outside its workspace (`sandbox.write` allows that)";
    return { note, ...finished };
  }

  /** A program that is missing is this machine's fault, and must not pass for one that failed. */
  private locate(sandbox: Sandbox, launch: SiteLaunch): { argv: string[]; view: View } {
    const [name = "", ...args] = launch.argv;
    const isInWorkspace = name.includes("/") && !isAbsolute(name);
    const ofSystem = sandbox.isStrict && !name.includes("/") && findProgram(name, SYSTEM_PATH);
    const program = isInWorkspace ? join(this.workspace, name) : ofSystem || findProgram(name);
    if (program === undefined || !fs.existsSync(program))
      throw launchFailure(name, { code: "ENOENT" });
    if (sandbox.isStrict) {
      const real = isInWorkspace ? [] : [fs.realpathSync(program)];
      // Some programs act on the name that they are called by, so it is kept where it works inside.
      const called = ofSystem ? name : (real[0] ?? name);
      return { argv: [called, ...args], view: viewFor(sandbox, real) };
    }
    const needed = [
      ...(isInWorkspace ? [] : [program]),
      ...args.map((word) => word.replace(/^--[\w-]+=/, "")),
      ...(launch.given ?? []).flatMap((value) => value?.split(delimiter) ?? []),
      ...sandbox.dependencies.map((folder) => join(sandbox.repository, folder)),
    ];
    return { argv: [name, ...args], view: viewFor(sandbox, needed.filter(isAbsolute)) };
  }

  private options({ isStrict, hasNetwork, repository }: Sandbox, view: View): string[] {
    const temporary = join(this.scratch, "tmp");
    fs.mkdirSync(temporary, { recursive: true });
    const { options, covers } = view.mounts();
    const sockets = [...this.ports.values()];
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
      fs.writeFileSync(join(this.scratch, name), text);
      return ["--ro-bind", join(this.scratch, name), `/etc/${name}`];
    });
    return ["--uid", USER, "--gid", USER, "--hostname", "localhost", ...files];
  }

  /** A path into the repository, as an editable Python install has, leads to this side's copy. */
  private linksFrom(repository: string, view: View): string[] {
    return namesIn(this.workspace)
      .slice(0, MOST_LINKS)
      .filter((name) => view.isVacant(join(repository, name)))
      .flatMap((name) => ["--symlink", this.seen("workspace", name), join(repository, name)]);
  }
}

function graphicsCards(): string[] {
  return namesIn("/dev")
    .filter((name) => /^(nvidia.*|dri|kfd|dxg)$/.test(name))
    .flatMap((name) => ["--dev-bind", `/dev/${name}`, `/dev/${name}`]);
}
