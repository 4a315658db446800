// Runs git in a repository that the proposer may have tampered with.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { inspect } from "node:util";
import { type SimpleGit, type SimpleGitOptions, simpleGit } from "simple-git";
import { HarnessError } from "../../errors.js";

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

export interface GitOptions {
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
export async function git(
  cwd: string,
  args: readonly string[],
  options: GitOptions = {},
): Promise<string> {
  const { code, stdout, stderr } = await tryGit(cwd, args, options);
  if (code === 0) return stdout.toString().replace(/\n$/, "");
  throw new HarnessError("GIT_FAILED", {
    message: `git ${args[0]} failed: ${stderr}`,
    hint: options.hint ?? "Fix what git reports, and run the command again.",
  });
}

/**
 * Runs git, and leaves its exit code to the caller. simple-git waits 50 ms after a command that
 * prints nothing, so where time matters, ask for a form of the command that prints something.
 */
export function tryGit(
  cwd: string,
  args: readonly string[],
  options: GitOptions = {},
): Promise<GitResult> {
  if (!existsSync(cwd)) return Promise.reject(gitMissing(cwd));
  const { signal } = options;
  let giveUp = (): void => undefined;
  return new Promise<GitResult>((resolve, reject) => {
    // A program that git started, such as ssh, can keep the pipes open after git is stopped.
    giveUp = () => reject(signal?.reason);
    signal?.addEventListener("abort", giveUp);
    const client = hardenedGit(cwd, options, (error, { exitCode: code, stdOut, stdErr }) => {
      const stderr = Buffer.concat(stdErr).toString().trim();
      if (signal?.aborted) giveUp();
      else if (code < 0) reject(gitMissing(cwd));
      else resolve({ code, stdout: Buffer.concat(stdOut), stderr });
      return error;
    });
    client.raw([...args]).catch(reject);
  }).finally(() => signal?.removeEventListener("abort", giveUp));
}

/** For a git process that stays open to serve many requests, which simple-git has no way to do. */
export function spawnGit(
  cwd: string,
  args: readonly string[],
  env?: NodeJS.ProcessEnv,
): ChildProcessWithoutNullStreams {
  const config = SAFE_CONFIG.flatMap((setting) => ["-c", setting]);
  const child = spawn("git", [...config, ...args], {
    cwd,
    env: { ...process.env, ...SAFE_ENV, ...env },
  });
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
  const expected = from === null ? "0".repeat(to.length) : (from ?? "");
  await git(root, ["update-ref", "-m", reason, "-z", "--stdin"], {
    input: `start\0update ${ref}\0${to}\0${expected}\0commit\0`,
  });
}

/** The root of the working tree around a folder. Undefined outside a repository. */
export async function rootAround(cwd: string): Promise<string | undefined> {
  const { code, stdout } = await tryGit(cwd, ["rev-parse", "--show-toplevel"]);
  return code === 0 ? stdout.toString().replace(/\n$/, "") : undefined;
}

/** Splits the output of a command that was given -z. */
export function fieldsOf(output: string): string[] {
  return output.split("\0").slice(0, -1);
}

function hardenedGit(
  baseDir: string,
  { input = "", env: added, signal }: GitOptions,
  onExit: SimpleGitOptions["errors"],
): SimpleGit {
  const env = { ...process.env, ...SAFE_ENV, ...added };
  return simpleGit({
    baseDir,
    config: SAFE_CONFIG,
    // The environment is the user's own. Their credentials, SSH command and settings come by it.
    allowEnvironment: Object.keys(env),
    allowConfig: ["*"],
    unsafe: { allowUnsafeConfigEnvCount: true, allowAbbreviatedOptions: true },
    // By default it stops reading 50 ms after git exits, which on a busy machine loses output.
    completion: { onExit: false },
    input: () => Buffer.from(input),
    errors: onExit,
    ...(signal && { abort: signal }),
    // With DEBUG=* simple-git logs the environment, which holds API keys.
  }).env({ ...env, [inspect.custom]: () => "(not shown)" });
}

function gitMissing(cwd: string): HarnessError {
  return new HarnessError("GIT_FAILED", {
    message: `Cannot run git in ${cwd}.`,
    hint: "Check that the folder exists, and that git is installed and on PATH.",
  });
}
