import { asHarnessError } from "../../errors.js";
import type { RunOptions } from "../../measure/options.js";
import { safeJson } from "../../platform/escape.js";
import { evaluationView } from "../report/evaluation.js";
import { commitCheckView } from "../report/results.js";
import { renderTerminal } from "../report/terminal.js";
import { text } from "../report/view.js";
import { exitFor, type Invocation, type Program } from "./action.js";
import type { Printer } from "./output.js";

/** What Claude Code reads into a hook's exit code. Only on `block` does the model get stderr. */
const STOP_EXIT = { allow: 0, warn: 1, block: 2 } as const;

export function addHookCommands(program: Program): void {
  const hooks = program.command("hooks").description("manage the hooks for git and Claude Code");
  hooks
    .command("install")
    .description("install the pre-commit hook, keeping any that is there")
    .option("--claude-code", "install Claude Code's Stop hook instead")
    .option("--all", "with --claude-code, let the hook make paid calls")
    .runs(
      async ({ options, flags }: Invocation<{ claudeCode?: boolean; all?: boolean }>) => {
        if (!options.claudeCode)
          return (await import("../../commands/hooks.js")).installHooks(options);
        const { installStopHook } = await import("../../commands/hooks.js");
        return installStopHook(options, options.all ? `${flags} --all` : flags);
      },
      {
        view: ({ path, kept_existing }) => [
          text(`Installed ${path}.`, kept_existing ? " The hook that was there still runs." : ""),
        ],
      },
    );
  hooks
    .command("run")
    .description("check what is staged: frozen files, then fixtures")
    .runs(async ({ options }) => (await import("../../commands/hooks.js")).checkCommit(options), {
      view: commitCheckView,
      exit: ({ ok }) => exitFor(ok),
    });
  hooks
    .command("stop")
    .description("evaluate for Claude Code's Stop hook: exit 2 on REJECT, 1 on an error, else 0")
    .option("--all", "agree to paid calls")
    .runs(({ options, flags }) => answerStop(program.printer, options, flags), {
      view: () => [],
      exit: (code) => code,
    });
}

async function answerStop(printer: Printer, options: RunOptions, flags: string): Promise<number> {
  try {
    const { checkStop } = await import("../../commands/evaluate/evaluate.js");
    const { result, blocks } = await checkStop({ ...options, onProgress: undefined });
    if (result === null) return STOP_EXIT.allow;
    if (!blocks) {
      const { verdict, reason, id } = result;
      const systemMessage = `Frostgate: ${verdict}, ${reason}. See \`frostgate show ${id}${flags}\`.`;
      printer.stdout.write(safeJson({ systemMessage }));
      return STOP_EXIT.allow;
    }
    const [benchmarks, regressions] = [visible(result.benchmarks), visible(result.regressions)];
    const told = text("Frostgate rejects the change in the working tree. Fix it, or undo it.");
    const view = evaluationView({ ...result, benchmarks, regressions }, { now: Date.now(), flags });
    printer.stderr.write(renderTerminal([told, ...view], false));
    return STOP_EXIT.block;
  } catch (thrown) {
    const error = asHarnessError(thrown);
    printer.error(error);
    if (error.code === "PAID_CALLS")
      printer.stderr.write("For the hook, run `frostgate hooks install --claude-code --all`.\n");
    return STOP_EXIT.warn;
  }
}

/** A holdout's counts are blanked for an agent, and would read as zeros. */
function visible<Suite extends { holdout: boolean }>(
  suites: Record<string, Suite>,
): Record<string, Suite> {
  return Object.fromEntries(Object.entries(suites).filter(([, { holdout }]) => !holdout));
}
