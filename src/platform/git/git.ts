// Runs git in a repository that the proposer may have tampered with.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { HarnessError, systemCode } from "../../errors.js";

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

/** Runs git, and leaves its exit code to the caller. */
export async function tryGit(
  cwd: string,
  args: readonly string[],
  { input = "", env, signal }: GitOptions = {},
): Promise<GitResult> {
  signal?.throwIfAborted();
  const child = spawnGit(cwd, args, env, signal);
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
export function spawnGit(
  cwd: string,
  args: readonly string[],
  env?: NodeJS.ProcessEnv,
  signal?: AbortSignal,
): ChildProcessWithoutNullStreams {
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
