// The place where one attempt runs: a workspace, a HOME and a temporary folder, inside the sandbox
// or outside it.
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, openSync, writeFileSync } from "node:fs";
import type { AddressInfo, Server } from "node:net";
import { dirname, join } from "node:path";
import { type Finished, type Launch, launchFailure, runProcess } from "../process.js";
import {
  BRIDGE_PORT,
  bridged,
  bubblewrap,
  findProgram,
  installationOf,
  SANDBOX_PATH,
  SANDBOX_USER,
} from "./bubblewrap.js";
import { clearPath } from "./changes.js";

/** These are the same for every attempt, so that two transcripts differ only where it matters. */
const INSIDE = { workspace: "/workspace", home: "/home/agent", socket: "/run/relay" } as const;

const SYSTEM_FILES = {
  passwd: `agent:x:${SANDBOX_USER}:${SANDBOX_USER}:Agent:${INSIDE.home}:/bin/bash\n`,
  group: `agent:x:${SANDBOX_USER}:\n`,
  hosts: "127.0.0.1 localhost\n",
};

export type SiteLaunch = Omit<Launch, "cwd" | "scratch">;

export class Site {
  /** The folders, as this process sees them. */
  readonly workspace: string;
  readonly home: string;
  private hasServer = false;

  /** Sites in one scratch folder share all but their HOME, which is called `homeName`. */
  constructor(
    private readonly scratch: string,
    readonly sandboxed: boolean,
    homeName: string = "home",
  ) {
    this.workspace = join(scratch, "work");
    this.home = join(scratch, homeName);
    mkdirSync(this.home);
  }

  /** A path in the workspace or in HOME, as a program that runs here sees it. */
  seen(folder: "workspace" | "home", path: string): string {
    return join(this.sandboxed ? INSIDE[folder] : this[folder], path);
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
    if (!this.sandboxed) {
      await once(server.listen(0, "127.0.0.1"), "listening");
      return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    }
    // The path of a socket may be only about 100 bytes long, whatever TMPDIR is.
    const folder = openSync(this.scratch, "r");
    server.once("close", () => closeSync(folder));
    await once(server.listen(`/proc/self/fd/${folder}/socket`), "listening");
    this.hasServer = true;
    return `http://127.0.0.1:${BRIDGE_PORT}`;
  }

  run(launch: SiteLaunch): Promise<Finished> {
    if (this.sandboxed) return runProcess(this.confined(launch));
    const env = { PATH: process.env.PATH, HOME: this.home, ...launch.env };
    return runProcess({ ...launch, env, cwd: this.workspace, scratch: this.scratch });
  }

  private confined(launch: SiteLaunch): Launch {
    const { scratch } = this;
    const { argv, readable } = this.locate(launch.argv);
    mkdirSync(join(scratch, "tmp"), { recursive: true });
    const readOnly: Record<string, string> = {};
    for (const [name, text] of Object.entries(SYSTEM_FILES)) {
      writeFileSync(join(scratch, name), text);
      readOnly[`/etc/${name}`] = join(scratch, name);
    }
    if (this.hasServer) readOnly[INSIDE.socket] = join(scratch, "socket");
    const writable = {
      [INSIDE.workspace]: this.workspace,
      [INSIDE.home]: this.home,
      "/tmp": join(scratch, "tmp"),
    };
    return {
      ...launch,
      argv: [
        ...bubblewrap({ readable, readOnly, writable }, INSIDE.workspace),
        ...(this.hasServer ? bridged(INSIDE.socket, argv) : argv),
      ],
      cwd: "/",
      // Bubblewrap itself gets only this, since what it was given can be read through /proc.
      env: { LANG: "C.UTF-8", ...launch.env, PATH: SANDBOX_PATH, HOME: INSIDE.home },
    };
  }

  /** A program that is missing is this machine's fault, and must not pass for one that failed. */
  private locate(argv: readonly string[]): { argv: readonly string[]; readable: string[] } {
    const [name = "", ...args] = argv;
    const isInWorkspace = name.includes("/") && !name.startsWith("/");
    if (isInWorkspace) {
      if (existsSync(join(this.workspace, name))) return { argv, readable: [] };
      throw launchFailure(name, { code: "ENOENT" });
    }
    const onPath = findProgram(name, SANDBOX_PATH);
    const program = onPath ?? findProgram(name);
    if (program === undefined) throw launchFailure(name, { code: "ENOENT" });
    // Some programs act on the name that they are called by, so it is kept where it works inside.
    const keepsName = onPath !== undefined && !name.startsWith("/");
    return { argv: [keepsName ? name : program, ...args], readable: [installationOf(program)] };
  }
}
