// The two ways for a test to run the command line: in this process, or as the built program.
import { type ChildProcess, spawn } from "node:child_process";
import { setMaxListeners } from "node:events";
import { resolve } from "node:path";
import { onTestFinished } from "vitest";
import { forgetSecrets } from "../../src/platform/redact.js";
import { Printer, run } from "../../src/ui/cli/main.js";

export const CLI = resolve(import.meta.dirname, "../../dist/frostgate.cjs");

type Environment = Record<string, string | undefined>;

interface Setting {
  cwd: string;
  /** The whole environment. */
  env: Environment;
  /** Moves the clock by this many milliseconds. */
  shift?: number;
}

export interface Ran {
  code: number | null;
  stdout: string;
  stderr: string;
  // biome-ignore lint/suspicious/noExplicitAny: tests read whatever the command printed
  readonly json: any;
}

/** Variables that Node or Frostgate reads once, and then remembers until the process ends. */
const READ_ONCE = /^(PATH|TMPDIR|TZ|DEBUG|NODE_\w+|\w+_PROXY)$/i;

let isBusy = false;

/** A process has one folder, one environment and one clock, so it runs one command at a time. */
export function canRunHere(added: Environment = {}) {
  return !isBusy && !Object.keys(added).some((name) => READ_ONCE.test(name));
}

export async function runHere(args: string[], { cwd, env, shift = 0 }: Setting): Promise<Ran> {
  const output = { stdout: "", stderr: "" };
  const stream = (name: keyof typeof output) => ({
    write(text: string) {
      output[name] += text;
    },
  });
  forgetSecrets();
  const { now } = Date;
  const restore = enter(cwd, env, () => now() + shift);
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const running = run(args, new Printer(stream("stdout"), stream("stderr")), stopping.signal);
  const ended = running.finally(restore);
  onTestFinished(async () => {
    stopping.abort();
    await ended;
  });
  return ran(await ended, output);
}

export function startBuilt(
  args: string[],
  { cwd, env, shift }: Setting,
): { child: ChildProcess; done: Promise<Ran> } {
  const clock =
    shift === undefined
      ? []
      : ["--import", `data:text/javascript,const now=Date.now;Date.now=()=>now()+${shift}`];
  const child = spawn(process.execPath, [...clock, CLI, ...args], { cwd, env });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (chunk) => {
      output[stream] += chunk;
    });
  }
  const done = new Promise<Ran>((finish) => child.on("close", (code) => finish(ran(code, output))));
  return { child, done };
}

/** Gives this process a folder, an environment and a clock. Returns what puts its own back. */
function enter(cwd: string, env: Environment, now: () => number) {
  const own = { cwd: process.cwd(), env: { ...process.env }, now: Date.now };
  const become = (next: { cwd: string; env: Environment; now: () => number }) => {
    process.chdir(next.cwd);
    // Replacing process.env itself would not reach the C library, which os.homedir() asks.
    for (const name of Object.keys({ ...process.env, ...next.env })) {
      if (next.env[name] === undefined) delete process.env[name];
      else process.env[name] = next.env[name];
    }
    Date.now = next.now;
    isBusy = next !== own;
  };
  become({ cwd, env, now });
  return () => become(own);
}

function ran(code: number | null, output: { stdout: string; stderr: string }) {
  return Object.defineProperty({ code, ...output }, "json", {
    get: () => JSON.parse(output.stdout),
  }) as Ran;
}
