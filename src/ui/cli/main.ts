import { setFlagsFromString } from "node:v8";
import { Command, CommanderError } from "commander";
import { asHarnessError, HarnessError, systemCode } from "../../errors.js";
import { printable } from "../../platform/escape.js";
import { onLargeInput } from "../../platform/signals.js";
import { VERSION } from "../../version.js";
import { addApproverCommands, addServeCommand } from "./approver-commands.js";
import { addAuditorCommands, addStandaloneCommands } from "./auditor-commands.js";
import { EXIT, formatNamed, formatOption, printError, printErrorData } from "./output.js";
import { addImportCommand, addInitCommand, addOwnerCommands } from "./owner-commands.js";
import {
  addAgentCommands,
  addMcpCommand,
  addRevertCommand,
  addWorkerCommand,
} from "./proposer-commands.js";

const GROUPS: Record<string, ((program: Command) => void)[]> = {
  "For the harness's owner:": [addInitCommand, addOwnerCommands],
  "For the agent, or CI:": [addAgentCommands, addRevertCommand, addMcpCommand],
  "For approvers:": [addApproverCommands, addServeCommand],
  "For auditors:": [addAuditorCommands],
  "With no harness:": [addStandaloneCommands, addImportCommand],
  "At scale:": [addWorkerCommand],
};

const USAGE_HINT = "Add --help to see what the command takes.";

export function createProgram(): Command {
  const program = new Command("frostgate")
    .description("A frozen evaluation gate for agents that rewrite their own prompts and skills.")
    .version(VERSION)
    .option("--harness <dir>", "the harness's folder, if the repository has several")
    .option("--base <ref>", "where the harness is read from (default: the default branch)")
    .option("--pin <digest>", "refuse a harness that does not descend from this lock")
    .addOption(formatOption())
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      outputError: (message, write) => write(printable(message.replace(/^error:/, "frostgate:"))),
    })
    .showHelpAfterError(USAGE_HINT)
    .helpCommand(false)
    .addHelpText(
      "after",
      "\nExit codes: 0 ACCEPT or success, 1 REJECT or a failed check, 2 no answer, 3 PENDING_HUMAN_REVIEW.",
    )
    .exitOverride();
  for (const [heading, adders] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const add of adders) add(program);
  }
  return program;
}

/** Exit 0 and 1 are verdicts, so no accident may ever end in either. */
export async function main(argv: readonly string[]): Promise<void> {
  const program = createProgram();
  const fail = (error: unknown): void => {
    process.exitCode = EXIT.noAnswer;
    printError(asHarnessError(error), formatNamed(program.opts().format));
  };
  process.exitCode = EXIT.noAnswer;
  process.on("uncaughtException", (error) => {
    fail(error);
    process.exit();
  });
  // A reader that has seen enough, such as `head`, changes no verdict.
  process.stdout.on("error", (error) => {
    if (systemCode(error) === "EPIPE") return;
    process.stderr.write(`frostgate: the result could not be printed: ${error.message}\n`);
    process.exit(EXIT.noAnswer);
  });
  process.stderr.on("error", () => undefined);
  onLargeInput(saveMemory);
  try {
    await program.parseAsync(argv[2] === "help" ? [...argv.toSpliced(2, 1), "--help"] : argv);
  } catch (error) {
    if (!(error instanceof CommanderError)) fail(error);
    else if (error.exitCode === 0) process.exitCode = EXIT.ok;
    else printErrorData(usageError(error), formatNamed(program.opts().format) ?? "text");
  }
}

/**
 * After a large suite is loaded, V8 expects every output to live as long as its cases do, and lets
 * hundreds of megabytes of garbage pile up. A changed flag slows module loading, so a small
 * evaluation goes without.
 */
function saveMemory(): void {
  setFlagsFromString("--no-allocation-site-pretenuring");
  setFlagsFromString("--heap-growing-percent=30");
}

/** Commander has told the terminal already. A program that asked for JSON or JUnit is owed that too. */
function usageError({ code, message }: CommanderError): HarnessError {
  return new HarnessError("USAGE", {
    message: code === "commander.help" ? "No command was given." : message.replace(/^error: /, ""),
    hint: USAGE_HINT,
  });
}
