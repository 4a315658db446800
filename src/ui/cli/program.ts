// Joins the command line to a command: gathers the shared options, prints, and sets the exit code.
import { Command, InvalidArgumentError } from "commander";
import { stringify } from "yaml";
import { badUsage, describeProblem, type HarnessError } from "../../errors.js";
import type { Progress, ProjectOptions } from "../../measure/options.js";
import { oneLine, safeJson, shellWord } from "../../platform/escape.js";
import { quote, suggest } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { LabelError } from "../../policy/scoring/labels.js";
import { errorTests, evaluationTests, renderJunit, type TestSuites } from "../report/junit.js";
import { renderMarkdown, renderTerminal } from "../report/render.js";
import { evaluationView, type Shown } from "../report/review.js";
import type { View } from "../report/view.js";

/** The exit code never depends on the format. */
export const EXIT = { ok: 0, failed: 1, noAnswer: 2, pending: 3 } as const;

const MOST_PROBLEMS = 100;
const QUIET_AT_FIRST_MS = 1_000;

/** How a command's result is shown. It has junit, csv or html only where that is given here. */
export interface Presenter<Result, Options = unknown> {
  /** For text and Markdown. JSON and YAML print the result itself. */
  view(result: Result, flags: string, options: Options): View;
  /** False is exit 1. With neither this nor `exit`, it is 0. */
  passes?(result: Result): boolean;
  exit?(result: Result): number;
  /** The key that wraps the result in YAML. */
  wrapper?: string;
  junit?(result: Result): TestSuites;
  csv?(result: Result): string;
  html?(result: Result, flags: string, options: Options): Promise<string>;
}

interface Stream {
  write(text: string): unknown;
  isTTY?: boolean;
}

/** One run's output and exit code. Results go to stdout, and progress and errors to stderr. */
export class Printer {
  format = "text";
  exit: number = EXIT.noAnswer;
  private progressDueAt = performance.now() + QUIET_AT_FIRST_MS;
  private isShowingProgress = false;

  constructor(
    readonly stdout: Stream,
    readonly stderr: Stream,
  ) {}

  async result<Result, Options>(
    result: Result,
    shown: Presenter<Result, Options>,
    flags: string,
    options: Options,
  ): Promise<void> {
    const { format, stdout } = this;
    const { view, wrapper, junit, csv, html } = shown;
    if (format === "json")
      stdout.write(`${safeJson(result, stdout.isTTY || !isLarge(result) ? 2 : undefined)}\n`);
    else if (format === "yaml") stdout.write(renderYaml(wrapper ? { [wrapper]: result } : result));
    else if (format === "markdown") stdout.write(renderMarkdown(view(result, flags, options)));
    else if (format === "junit" && junit) stdout.write(renderJunit(junit(result)));
    else if (format === "csv" && csv) stdout.write(csv(result));
    else if (format === "html" && html) stdout.write(await html(result, flags, options));
    else stdout.write(renderTerminal(view(result, flags, options), wantsColour(stdout)));
  }

  error(error: HarnessError): void {
    const { message, hint, problems } = error;
    const unlisted = problems.length - MOST_PROBLEMS;
    const lines = [
      `frostgate: ${oneLine(message)}`,
      ...problems.slice(0, MOST_PROBLEMS).map((each) => `  ${oneLine(describeProblem(each))}`),
      ...(unlisted > 0 ? [`  and ${unlisted} more`] : []),
      ...(hint ? [oneLine(hint)] : []),
      ...(process.env.FROSTGATE_DEBUG ? [((error.cause ?? error) as Error).stack] : []),
    ];
    this.stderr.write(`${lines.join("\n")}\n`);
    this.errorData(error);
  }

  /** A program that asked for JSON or JUnit is owed that, also when there is no answer. */
  errorData(error: HarnessError): void {
    const { code, message, hint, problems } = error;
    const data =
      error instanceof LabelError
        ? { error: error.fault }
        : { error: code, message, hint, problems };
    if (this.format === "junit") this.stdout.write(renderJunit(errorTests(error)));
    if (this.format === "json") this.stdout.write(`${safeJson(data)}\n`);
  }

  /** Shows progress once a run proves long: in place on a terminal, and elsewhere now and then. */
  progress(progress: Progress): void {
    if (progress.kind === "notice") {
      this.clearProgress();
      this.stderr.write(`${oneLine(progress.text)}\n`);
    } else if (performance.now() >= this.progressDueAt) {
      const line = `Running: ${progress.done} of ${progress.total} attempts done`;
      this.isShowingProgress = Boolean(this.stderr.isTTY);
      this.progressDueAt = performance.now() + (this.isShowingProgress ? 100 : 5_000);
      this.stderr.write(this.isShowingProgress ? `\r${line}\x1b[K` : `${line}\n`);
    }
  }

  clearProgress(): void {
    if (this.isShowingProgress) this.stderr.write("\r\x1b[K");
    this.isShowingProgress = false;
  }
}

/** Quoted wherever YAML 1.1 or 1.2 would read text as something else, or a terminal would obey it. */
function renderYaml(data: unknown): string {
  const plain: unknown = JSON.parse(JSON.stringify(data));
  const text = stringify(plain, { lineWidth: 0, compat: "yaml-1.1", aliasDuplicateObjects: false });
  return /[\u2028-\u202E\u2066-\u2069]/.test(text) ? `${safeJson(plain, 2)}\n` : text;
}

/** Indenting a hundred thousand cases helps nobody, and triples the output. */
function isLarge(value: unknown, depth: number = 0): boolean {
  if (Array.isArray(value)) return value.length > 2_000;
  return (
    typeof value === "object" &&
    value !== null &&
    depth < 4 &&
    Object.values(value).some((item) => isLarge(item, depth + 1))
  );
}

function wantsColour({ isTTY }: Stream): boolean {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  return !NO_COLOR && (FORCE_COLOR ? FORCE_COLOR !== "0" : Boolean(isTTY) && TERM !== "dumb");
}

export interface Invocation<Flags = unknown> {
  args: string[];
  /** The first argument, for the commands that require an id. */
  id: string;
  /** The command's own flags, and those that every command has. */
  options: Flags & ProjectOptions & { signal: AbortSignal };
  /** What a suggested command must repeat to reach the same harness. */
  flags: string;
}

export class Program extends Command {
  constructor(
    name: string | undefined,
    readonly printer: Printer,
    private readonly signal: AbortSignal,
  ) {
    super(name);
  }

  override createCommand(name?: string): Program {
    return new Program(name, this.printer, this.signal);
  }

  /** An option that gathers its values, by default in a list. */
  repeatable<T>(
    flags: string,
    description: string,
    gather?: (value: string, earlier?: T) => T,
  ): this {
    const about = `${description}; may be repeated`;
    if (gather !== undefined) return this.option(flags, about, gather);
    return this.option(flags, about, (value, earlier: string[] = []) => [...earlier, value]);
  }

  /** A command that only serves until it is stopped has nothing to show. */
  runs<Result, Flags>(
    handler: (invocation: Invocation<Flags>) => Promise<Result>,
    shown?: Presenter<NoInfer<Result>, Invocation<NoInfer<Flags>>["options"]>,
  ): this {
    const { printer, signal } = this;
    const optional = (["junit", "csv", "html"] as const).filter((format) => shown?.[format]);
    const formats = ["text", "json", "yaml", "markdown", ...optional];
    return this.action(async () => {
      if (!formats.includes(printer.format)) {
        const message = `\`${this.name()}\` has no format ${quote(printer.format)}.`;
        throw badUsage(message, suggest(printer.format, formats));
      }
      const { format: _format, ...given } = this.optsWithGlobals();
      const options = { ...(given as Flags), signal, onProgress: printer.progress.bind(printer) };
      const flags = ["harness", "base", "pin"]
        .map((key) => (given[key] === undefined ? "" : ` --${key} ${shellWord(given[key])}`))
        .join("");
      const invocation = { args: this.args, id: this.args[0] ?? "", options, flags };
      const result = await handler(invocation).finally(() => printer.clearProgress());
      if (shown !== undefined) await printer.result(result, shown, flags, options);
      printer.exit =
        shown?.passes?.(result) === false ? EXIT.failed : (shown?.exit?.(result) ?? EXIT.ok);
    });
  }
}

export const PROPOSER = "who proposes it; their own approval never counts (default: agent)";

/** Every command that ends in a verdict prints it the same way, and exits with it. */
export const VERDICT: Presenter<Shown> = {
  wrapper: "evaluation_result",
  view: evaluationView,
  junit: evaluationTests,
  exit: exitWith,
};

export function exitWith({ verdict }: Pick<EvaluationResult, "verdict">): number {
  return { ACCEPT: EXIT.ok, REJECT: EXIT.failed, PENDING_HUMAN_REVIEW: EXIT.pending }[verdict];
}

export function wholeNumber(least: number): (value: string) => number {
  return (value) => {
    if (/^\d+$/.test(value) && Number(value) >= least) return Number(value);
    throw new InvalidArgumentError(`Give a whole number, ${least} or more.`);
  };
}

export function dollars(value: string): number {
  if (/^\$?\d*\.?\d+$/.test(value)) return Number(value.replace("$", ""));
  throw new InvalidArgumentError("Give an amount in dollars, such as 20 or 0.50.");
}
