// Joins a command to its workflow: gathers the shared options, prints, and sets the exit code.
import { setMaxListeners } from "node:events";
import { type Command, InvalidArgumentError } from "commander";
import { HarnessError } from "../../errors.js";
import type { Progress, ProjectOptions } from "../../measure/options.js";
import { oneLine, shellWord } from "../../platform/escape.js";
import { handleSignals } from "../../platform/signals.js";
import { quote, suggest } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { type EvaluationViewOptions, evaluationView } from "../report/evaluation.js";
import { evaluationTests } from "../report/junit.js";
import { EXIT, type Format, formatNamed, type Output, render } from "./output.js";

const QUIET_AT_FIRST_MS = 1_000;

/** Shows progress on stderr once a run proves long: in place on a terminal, else now and then. */
export class ProgressPrinter {
  private readonly everyMs = process.stderr.isTTY ? 100 : 5_000;
  private dueAt = performance.now() + QUIET_AT_FIRST_MS;
  private isShowing = false;

  readonly show = (progress: Progress): void => {
    if (progress.kind === "notice") {
      this.clear();
      process.stderr.write(`${oneLine(progress.text)}\n`);
    } else if (performance.now() >= this.dueAt) {
      const line = `Running: ${progress.done} of ${progress.total} attempts done`;
      this.dueAt = performance.now() + this.everyMs;
      this.isShowing = Boolean(process.stderr.isTTY);
      process.stderr.write(this.isShowing ? `\r${line}\x1b[K` : `${line}\n`);
    }
  };

  clear(): void {
    if (this.isShowing) process.stderr.write("\r\x1b[K");
    this.isShowing = false;
  }
}

export interface Invocation<Flags> {
  args: string[];
  /** The command's own flags, and those that every command has. */
  options: Flags & ProjectOptions & { signal: AbortSignal };
  format: Format;
  /** What a suggested command must repeat to reach the same harness. */
  flags: string;
}

const EVERYWHERE: readonly Format[] = ["text", "json", "yaml", "markdown"];
const ORDERLY_STOP_MS = 1_500;

/** A command that serves until it is stopped, and has no result to print, returns nothing. */
export function action<Flags = unknown>(
  handler: (invocation: Invocation<Flags>) => Promise<Output | undefined>,
  ...extraFormats: Format[]
): (...values: unknown[]) => Promise<void> {
  return async (...values) => {
    const command = values.at(-1) as Command;
    const { format: name, ...given } = command.optsWithGlobals<
      ProjectOptions & { format: string }
    >();
    const [format, formats] = [formatNamed(name), [...EVERYWHERE, ...extraFormats]];
    if (format === undefined || !formats.includes(format)) {
      throw new HarnessError("USAGE", {
        message: `\`${command.name()}\` has no format ${quote(name)}.`,
        hint: suggest(name, formats),
      });
    }
    const progress = new ProgressPrinter();
    let isDone = false;
    const options = {
      ...(given as Flags & ProjectOptions),
      signal: interruption(() => isDone),
      onProgress: progress.show,
    };
    const flags = (["harness", "base", "pin"] as const)
      .map((key) => (given[key] === undefined ? "" : ` --${key} ${shellWord(given[key])}`))
      .join("");
    const output = await handler({ args: command.args, options, format, flags }).finally(() => {
      isDone = true;
      progress.clear();
    });
    if (output !== undefined) process.stdout.write(await render(output, format));
    process.exitCode = output?.exit ?? EXIT.ok;
  };
}

/** Every command that ends in a verdict prints it the same way, and exits with it. */
export function verdictOutput(
  result: EvaluationResult,
  options: Omit<EvaluationViewOptions, "now">,
): Output {
  return {
    data: result,
    wrapper: "evaluation_result",
    view: () =>
      evaluationView(result, {
        ...options,
        now: Math.max(Date.now(), Date.parse(result.timestamp)),
      }),
    junit: () => evaluationTests(result),
    exit: { ACCEPT: EXIT.ok, REJECT: EXIT.failed, PENDING_HUMAN_REVIEW: EXIT.pending }[
      result.verdict
    ],
  };
}

export function exitFor(isOk: boolean): number {
  return isOk ? EXIT.ok : EXIT.failed;
}

export function wholeNumber(least: number): (value: string) => number {
  return (value) => {
    if (/^\d+$/.test(value) && Number(value) >= least) return Number(value);
    throw new InvalidArgumentError(`Give a whole number, ${least} or more.`);
  };
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** The first signal stops the work in order. A second one, or a slow stop, ends the process. */
function interruption(isDone: () => boolean): AbortSignal {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  handleSignals(() => {
    if (controller.signal.aborted) process.exit(EXIT.noAnswer);
    controller.abort();
    // What is thrown here reaches `main`, which reports the interruption and exits.
    const end = (): void => (isDone() ? process.exit() : controller.signal.throwIfAborted());
    setTimeout(end, ORDERLY_STOP_MS).unref();
  });
  return controller.signal;
}
