// The command line: `run` is one command, and `main` is the process around it.
import { setMaxListeners } from "node:events";
import { setFlagsFromString } from "node:v8";
import { CommanderError } from "commander";
import { asHarnessError, badUsage, type HarnessError, systemCode } from "../../errors.js";
import { printable } from "../../platform/escape.js";
import { handleSignals, onLargeInput } from "../../platform/signals.js";
import { VERSION } from "../../version.js";
import { addEverydayCommands } from "./everyday-commands.js";
import { addSetupCommands, addUpkeepCommands } from "./harness-commands.js";
import { EXIT, Printer, Program } from "./program.js";
import { addAuditCommands, addReviewCommands } from "./review-commands.js";
import { addToolCommands } from "./tool-commands.js";

export { Printer };

const USAGE_HINT = "Add --help to see what the command takes.";
const ORDERLY_STOP_MS = 1_500;

/** Exit 0 and 1 are verdicts, so no accident may ever end in either. */
export async function main(argv: readonly string[]): Promise<void> {
  const printer = new Printer(process.stdout, process.stderr);
  process.exitCode = EXIT.noAnswer;
  process.on("uncaughtException", (error) => {
    printer.error(asHarnessError(error));
    process.exit(EXIT.noAnswer);
  });
  // A reader that has seen enough, such as `head`, changes no verdict.
  process.stdout.on("error", (error) => {
    if (systemCode(error) === "EPIPE") return;
    printer.stderr.write(`frostgate: the result could not be printed: ${error.message}\n`);
    process.exit(EXIT.noAnswer);
  });
  process.stderr.on("error", () => undefined);
  onLargeInput(tuneForLargeInput);
  let isDone = false;
  const signal = interruption(() => isDone);
  process.exitCode = await run(argv.slice(2), printer, signal);
  isDone = true;
}

/** Runs one command, and returns its exit code. */
export async function run(args: string[], printer: Printer, signal: AbortSignal): Promise<number> {
  try {
    const words = args[0] === "help" ? [...args.slice(1), "--help"] : args;
    await createProgram(printer, signal).parseAsync(words, { from: "user" });
    return printer.exit;
  } catch (error) {
    if (!(error instanceof CommanderError)) printer.error(asHarnessError(error));
    else if (error.exitCode === 0) return EXIT.ok;
    else printer.errorData(usageError(error));
    return EXIT.noAnswer;
  }
}

/** Each command imports its code only when it runs, so that the command line starts quickly. */
function createProgram(printer: Printer, signal: AbortSignal): Program {
  const program = new Program("frostgate", printer, signal)
    .description("A frozen evaluation gate for agents that rewrite their own prompts and skills.")
    .version(VERSION)
    .option("--harness <dir>", "the harness's folder, if the repository has several")
    .option("--base <ref>", "where the harness is read from (default: the default branch)")
    .option("--pin <digest>", "refuse a harness that does not descend from this lock")
    .option(
      "--format <format>",
      "text, json, yaml or markdown; some commands also have junit, csv or html",
      printer.format,
    )
    .on("option:format", (name: string) => {
      printer.format = name.toLowerCase();
    })
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      writeOut: (text) => printer.stdout.write(text),
      writeErr: (text) => printer.stderr.write(text),
      outputError: (message, write) => write(printable(message.replace(/^error:/, "frostgate:"))),
    })
    .showHelpAfterError(USAGE_HINT)
    .helpCommand(false)
    .addHelpText(
      "after",
      "\nExit codes: 0 ACCEPT or success, 1 REJECT or a failed check, 2 no answer, 3 PENDING_HUMAN_REVIEW.",
    )
    .exitOverride();
  addEverydayCommands(program);
  addSetupCommands(program);
  addReviewCommands(program);
  addUpkeepCommands(program);
  addAuditCommands(program);
  addToolCommands(program);
  return program;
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

/**
 * After a large suite is loaded, V8 expects every output to live as long as its cases do, and lets
 * hundreds of megabytes of garbage pile up. Inlining takes it longer than it then saves. A changed
 * flag slows module loading, so a small evaluation goes without these.
 */
function tuneForLargeInput(): void {
  setFlagsFromString("--no-allocation-site-pretenuring");
  setFlagsFromString("--heap-growing-percent=30");
  setFlagsFromString("--no-turbo-inlining");
}

/** Commander has told the terminal already. A program that asked for JSON or JUnit is owed that too. */
function usageError({ code, message }: CommanderError): HarnessError {
  const why = code === "commander.help" ? "No command was given." : message.replace(/^error: /, "");
  return badUsage(why, USAGE_HINT);
}
