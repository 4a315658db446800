// A real temporary repository, and the command line to run in it.
import { execFileSync, spawnSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { stringify } from "yaml";
import { canRunHere, runHere, startBuilt } from "./command.js";

export { CLI, type Ran } from "./command.js";

export const ROOT = resolve(import.meta.dirname, "../..");

/** The folder of reference data. Tests that need it are skipped without it. */
export const DATA = process.env.FROSTGATE_REFERENCE_DATA
  ? resolve(process.env.FROSTGATE_REFERENCE_DATA)
  : undefined;

/** Nothing of the developer's own git settings or API keys reaches a test. */
export const ENV = {
  PATH: process.env.PATH,
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@localhost",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@localhost",
};
// The library reads the environment of the process that calls it.
Object.assign(process.env, ENV);

/** Text and bytes are written as they are, anything else as YAML. Null deletes. */
export type Files = Record<string, unknown>;

export interface RunOptions {
  env?: Record<string, string | undefined>;
  cwd?: string;
  /** Runs with the clock moved by this many milliseconds. */
  shift?: number;
  /** Runs the built command, in a process of its own. */
  built?: boolean;
}

export const HAS_JQ = spawnSync("jq", ["--version"]).status === 0;
export const HAS_BUBBLEWRAP =
  spawnSync("bwrap", ["--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]).status ===
  0;

export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;

/** A folder that is removed when the test ends. */
export function temporary() {
  const folder = mkdtempSync(join(realpathSync(tmpdir()), "frostgate-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

const keyPairs = new Map<string, { secret: Buffer; public: Buffer }>();

function makeKeyPair(name: string, type: string) {
  const file = join(temporary(), "key");
  execFileSync("ssh-keygen", ["-q", "-t", type, "-N", "", "-C", name, "-f", file]);
  return { secret: readFileSync(file), public: readFileSync(`${file}.pub`) };
}

export class Sandbox {
  /** `outside` is a folder beside the repository, for keys and proposal files. */
  constructor(
    readonly outside = temporary(),
    readonly dir = join(outside, "repo"),
  ) {
    mkdirSync(dir, { recursive: true });
  }

  static repository(files: Files = {}) {
    const sandbox = new Sandbox();
    // Without git's sample hooks, there is half as much to write, copy and remove.
    sandbox.git("init", "--quiet", "--initial-branch=main", "--template=");
    for (const folder of ["hooks", "info"]) mkdirSync(sandbox.path(`.git/${folder}`));
    return sandbox.write(files);
  }

  path(name: string) {
    return resolve(this.dir, name);
  }

  write(files: Files) {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(this.path(name)), { recursive: true });
      if (content === null) rmSync(this.path(name), { recursive: true, force: true });
      else
        writeFileSync(
          this.path(name),
          typeof content === "string" || Buffer.isBuffer(content) ? content : stringify(content),
        );
    }
    return this;
  }

  read(name: string) {
    return readFileSync(this.path(name), "utf8");
  }

  exists(name: string) {
    return existsSync(this.path(name));
  }

  edit(name: string, change: (text: string) => string) {
    return this.write({ [name]: change(this.read(name)) });
  }

  git(...args: string[]) {
    return execFileSync("git", ["-c", "maintenance.auto=false", ...args], {
      cwd: this.dir,
      env: ENV,
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  }

  commit(message = "A commit") {
    this.git("add", "--all");
    this.git("commit", "--quiet", "--allow-empty", "--message", message);
    return this;
  }

  /** Commits files on a new branch off main, and returns to main. */
  branch(name: string, files: Files) {
    this.git("checkout", "--quiet", "-b", name, "main");
    this.write(files).commit(name).git("checkout", "--quiet", "main");
    return this;
  }

  /** An SSH key outside the repository. One name means one key, in every sandbox. */
  key(name: string, type = "ed25519") {
    const file = join(this.outside, `${name}.key`);
    if (!existsSync(file)) {
      const pair = keyPairs.get(`${type} ${name}`) ?? makeKeyPair(name, type);
      keyPairs.set(`${type} ${name}`, pair);
      writeFileSync(file, pair.secret, { mode: 0o600 });
      writeFileSync(`${file}.pub`, pair.public);
    }
    return { file, public: readFileSync(`${file}.pub`, "utf8").trim() };
  }

  /** Starts the built command, for a test that signals it or talks to it. */
  start(args: string[], options: RunOptions = {}) {
    return startBuilt(args, this.setting(options));
  }

  /** Runs a command in this process, unless it needs one of its own. */
  run(args: string[], options: RunOptions = {}) {
    return options.built || !canRunHere(options.env)
      ? this.start(args, options).done
      : runHere(args, this.setting(options));
  }

  private setting({ env, cwd = ".", shift }: RunOptions) {
    return { cwd: this.path(cwd), env: { ...ENV, HOME: this.outside, ...env }, shift };
  }

  /** Runs a command with `--format json`, and returns what it printed with `exit` added. */
  async json(args: string[], options?: RunOptions) {
    const ran = await this.run([...args, "--format", "json"], options);
    if (ran.stdout === "")
      throw new Error(`frostgate ${args.join(" ")} printed nothing: ${ran.stderr}`);
    return Array.isArray(ran.json) ? ran.json : { ...ran.json, exit: ran.code };
  }

  evaluate(...args: string[]) {
    return this.json(["evaluate", ...args]);
  }

  /** `who` is the name of a key made by `key`. */
  decide(decision: "approve" | "reject" | "reopen", id: string, who: string, options?: RunOptions) {
    return this.json(
      [decision, id, "--key", this.key(who).file, "-m", `${who} has read it`],
      options,
    );
  }

  /** The archive's entries, parsed. */
  entries(harness = ".") {
    const log = join(harness, "archive/ledger/log.jsonl");
    return this.exists(log)
      ? this.read(log)
          .trim()
          .split("\n")
          .map((line) => JSON.parse(line))
      : [];
  }
}

export function jsonLines(rows: readonly unknown[]) {
  return rows.map((row) => `${JSON.stringify(row)}\n`).join("");
}
