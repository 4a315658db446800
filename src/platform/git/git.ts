// Runs git in a repository that the proposer may have tampered with.
import { type ChildProcessWithoutNullStreams as Child, spawn } from "node:child_process";
import { once } from "node:events";
import { HarnessError, systemCode } from "../../errors.js";
import { LIMITS, mebibytes } from "../limits.js";
import { beforeReading } from "../signals.js";
import type { GitObject } from "./objects.js";

/** Hooks and monitors run the repository's own code, and a commit graph can misstate history. */
const SAFE_CONFIG = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "core.commitGraph=false"];

const SAFE_ENV = {
  // Replace refs and grafts can misstate history too.
  GIT_NO_REPLACE_OBJECTS: "1",
  GIT_GRAFT_FILE: "/dev/null/none",
  GIT_OPTIONAL_LOCKS: "0",
  GIT_LITERAL_PATHSPECS: "1",
  LC_ALL: "C",
};

type Args = readonly string[];

interface GitOptions {
  input?: string | Buffer | undefined;
  env?: NodeJS.ProcessEnv | undefined;
  signal?: AbortSignal | undefined;
  /** The way forward if the command fails. */
  hint?: string | undefined;
}

export interface GitResult {
  code: number | null;
  stdout: Buffer;
  stderr: string;
}

/** Runs git for its output as text, less the final newline. */
export async function git(cwd: string, args: Args, options: GitOptions = {}): Promise<string> {
  const { code, stdout, stderr } = await tryGit(cwd, args, options);
  if (code === 0) return stdout.toString().replace(/\n$/, "");
  throw new HarnessError("GIT_FAILED", {
    message: `git ${args[0]} failed: ${stderr}`,
    hint: options.hint ?? "Fix what git reports, and run the command again.",
  });
}

/** Runs git, and leaves its exit code to the caller. */
export async function tryGit(
  cwd: string,
  args: Args,
  options: GitOptions = {},
): Promise<GitResult> {
  const { input = "", signal } = options;
  signal?.throwIfAborted();
  const child = spawnGit(cwd, args, options);
  const [stdout, stderr]: [Buffer[], Buffer[]] = [[], []];
  child.stdout?.on("data", (chunk: Buffer) => stdout.push(chunk));
  child.stderr?.on("data", (chunk: Buffer) => stderr.push(chunk));
  child.stdin?.end(input);
  try {
    const [code] = await once(child, "close");
    return { code, stdout: Buffer.concat(stdout), stderr: Buffer.concat(stderr).toString().trim() };
  } catch (error) {
    // A program that git started, such as ssh, can keep the pipes open after git is stopped.
    for (const pipe of child.stdio ?? []) pipe?.destroy();
    signal?.throwIfAborted();
    if (systemCode(error) !== "ENOENT") throw error;
    throw new HarnessError("GIT_FAILED", {
      message: `Cannot run git in ${cwd}.`,
      hint: "Check that the folder exists, and that git is installed and on PATH.",
    });
  }
}

/** The environment is the user's own. Their credentials, SSH command and settings come by it. */
function spawnGit(cwd: string, args: Args, { env, signal }: GitOptions): Child {
  const config = SAFE_CONFIG.flatMap((setting) => ["-c", setting]);
  const options = { cwd, env: { ...process.env, ...SAFE_ENV, ...env }, signal };
  const child = spawn("git", [...config, ...args], options);
  child.stdin?.on("error", () => undefined);
  return child;
}

/** Points a ref at a commit. With `from`, only if it is still there; null means that it is new. */
export async function updateRef(
  root: string,
  ref: string,
  to: string,
  { from, reason = "frostgate" }: { from?: string | null; reason?: string } = {},
): Promise<void> {
  const expected = from === undefined ? [] : [from ?? ""];
  await git(root, ["update-ref", "-m", reason, ref, to, ...expected]);
}

/** The root of the working tree around a folder. Undefined outside a repository. */
export async function rootAround(cwd: string): Promise<string | undefined> {
  const { code, stdout } = await tryGit(cwd, ["rev-parse", "--show-toplevel"]);
  return code === 0 ? stdout.toString().replace(/\n$/, "") : undefined;
}

/** Splits the output of a command that was given -z. */
export function splitFields(output: string): string[] {
  return output.split("\0").slice(0, -1);
}

type Found = GitObject & { oid: string };

interface Waiter {
  resolve(found: Found | undefined): void;
  reject(error: unknown): void;
}

/** Serves every read from one `git cat-file --batch`, since starting git costs more than a read. */
export class CatFile {
  private child: Child | undefined;
  private waiting: Waiter[] = [];
  private served = 0;
  private header = "";
  private body: (Found & { filled: number }) | undefined;

  constructor(
    private readonly cwd: string,
    private readonly env?: NodeJS.ProcessEnv,
  ) {}

  /** `name` is an object id or a revision. */
  find(name: string): Promise<Found | undefined> {
    if (/[\n\r\0]/.test(name)) return Promise.resolve(undefined);
    this.child ??= this.start();
    const { stdin } = this.child;
    // Requests that are made together go out in one write.
    if (stdin.writableCorked === 0) {
      stdin.cork();
      process.nextTick(() => stdin.uncork());
    }
    stdin.write(`${name}\n`);
    return new Promise((resolve, reject) => this.waiting.push({ resolve, reject }));
  }

  close(): void {
    const message = "The repository was closed during a read.";
    this.abandon(new HarnessError("INTERRUPTED", { message }));
  }

  private start(): Child {
    const child = spawnGit(this.cwd, ["cat-file", "--batch"], { env: this.env });
    let stderr = "";
    const fail = (): void => {
      const message = `git stopped while reading the repository. ${stderr.trim()}`;
      const hint = "Check the repository with `git fsck`, and run the command again.";
      if (this.child === child) this.abandon(new HarnessError("GIT_FAILED", { message, hint }));
    };
    child.on("error", fail).on("close", fail);
    child.stderr.on("data", (chunk: Buffer) => {
      stderr += chunk.toString();
    });
    child.stdout.on("data", (chunk: Buffer) => {
      for (let at = 0; at < chunk.length && this.child === child; ) at = this.consume(chunk, at);
    });
    return child;
  }

  /** Takes in part of a header or a body, and returns where it got to. */
  private consume(chunk: Buffer, at: number): number {
    const { body } = this;
    if (body !== undefined) {
      const copied = chunk.copy(body.bytes, body.filled, at);
      body.filled += copied;
      // The newline that ends an object may arrive in the next chunk.
      if (at + copied === chunk.length) return chunk.length;
      this.body = undefined;
      beforeReading(body.bytes.length);
      this.serve({ oid: body.oid, type: body.type, bytes: body.bytes });
      return at + copied + 1;
    }
    const end = chunk.indexOf(10, at);
    this.header += chunk.toString("latin1", at, end === -1 ? undefined : end);
    if (end === -1) return chunk.length;
    const [, oid, type = "", size] = /^([0-9a-f]{40,64}) (\w+) (\d+)$/.exec(this.header) ?? [];
    this.header = "";
    if (oid === undefined) this.serve(undefined);
    else if (Number(size) > LIMITS.fileBytes) this.abandon(tooLarge(oid, Number(size)));
    else this.body = { oid, type, bytes: Buffer.allocUnsafe(Number(size)), filled: 0 };
    return end + 1;
  }

  private serve(found: Found | undefined): void {
    this.waiting[this.served++]?.resolve(found);
    if (this.served === this.waiting.length) [this.waiting, this.served] = [[], 0];
  }

  private abandon(error: HarnessError): void {
    for (const { reject } of this.waiting.splice(0).slice(this.served)) reject(error);
    this.child?.stdin.end();
    this.child?.stdout.destroy();
    [this.child, this.served, this.header, this.body] = [undefined, 0, "", undefined];
  }
}

/** The size of each of these objects that the repository has. None of them is read. */
export async function objectSizes(
  cwd: string,
  oids: readonly string[],
  env?: NodeJS.ProcessEnv,
): Promise<Map<string, number>> {
  if (oids.length === 0) return new Map();
  const input = `${oids.join("\n")}\n`;
  const listed = await git(cwd, ["cat-file", "--batch-check", "--buffer"], { input, env });
  const found = [...listed.matchAll(/^(\w+) blob (\d+)$/gm)];
  return new Map(found.map(([, oid = "", size]) => [oid, Number(size)]));
}

function tooLarge(oid: string, size: number): HarnessError {
  return new HarnessError("BAD_INPUT", {
    message: `A file in the repository is ${mebibytes(size)}, and the limit is ${mebibytes(LIMITS.fileBytes)}.`,
    hint: `Split or remove it. \`git log --stat --find-object=${oid}\` shows which it is.`,
  });
}
