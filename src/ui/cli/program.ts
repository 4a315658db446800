// Joins the command line to a command: gathers the shared options, prints, and sets the exit code.
import { Command, InvalidArgumentError } from "commander";
import { badUsage } from "../../errors.js";
import type { ProjectOptions } from "../../measure/options.js";
import { shellWord } from "../../platform/escape.js";
import { quote, suggest } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { evaluationView, type Shown } from "../report/evaluation.js";
import { evaluationTests } from "../report/junit.js";
import { EXIT, type Presenter, type Printer } from "./output.js";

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
      printer.exit = shown?.exit?.(result) ?? EXIT.ok;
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

export function exitFor(isOk: boolean): number {
  return isOk ? EXIT.ok : EXIT.failed;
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

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
