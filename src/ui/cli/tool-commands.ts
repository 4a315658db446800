// The commands that other tools call, or that read what they wrote.
import { asHarnessError } from "../../errors.js";
import type { RunOptions } from "../../measure/options.js";
import { safeJson } from "../../platform/escape.js";
import { commentsView } from "../report/archive.js";
import { plainTests } from "../report/junit.js";
import { renderTerminal } from "../report/render.js";
import { commitCheckView, comparisonView, fixturesView, stabilityView } from "../report/results.js";
import { evaluationView } from "../report/review.js";
import { text } from "../report/view.js";
import { type Invocation, PROPOSER, type Printer, type Program, wholeNumber } from "./program.js";

export function addToolCommands(program: Program): void {
  program.commandsGroup("With other tools:");
  program
    .command("mcp")
    .description("serve an agent over stdio, by the Model Context Protocol")
    .option("--cwd <dir>", "the repository, for a client that starts its servers elsewhere")
    .option("--proposer <name>", PROPOSER)
    .option("--all", "agree to paid calls")
    .runs(async ({ options }) => (await import("../mcp/server.js")).serveOverStdio(options));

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
        view: ({ path, kept_existing }) =>
          text(`Installed ${path}.`, kept_existing && " The hook that was there still runs."),
      },
    );
  hooks
    .command("run")
    .description("check what is staged: frozen files, then fixtures")
    .runs(async ({ options }) => (await import("../../commands/hooks.js")).checkCommit(options), {
      view: commitCheckView,
      passes: ({ ok }) => ok,
    });
  hooks
    .command("stop")
    .description("evaluate for Claude Code's Stop hook: exit 2 on REJECT, 1 on an error, else 0")
    .option("--all", "agree to paid calls")
    .runs(({ options, flags }) => answerStop(program.printer, options, flags), {
      view: () => [],
      exit: (code) => code,
    });

  program
    .command("comments")
    .description("in CI, record the decisions that approvers made by comment on a pull request")
    .argument("<id>")
    .requiredOption("--pull <number>", "the pull request that holds this change", wholeNumber(1))
    .runs(
      async ({ id, options }: Invocation<{ pull: number }>) =>
        (await import("../../commands/review/decide.js")).comments(id, options),
      { view: commentsView },
    );

  program
    .command("worker")
    .description("make the calls of `evaluate --queue`, with this machine's keys")
    .requiredOption("--queue <url>", "such as redis://HOST:6379")
    .option(
      "--concurrency <count>",
      "the most jobs at once (default: each runner's own)",
      wholeNumber(1),
    )
    .option("--rate-limit <rate>", "for all workers together, such as 600/minute, or none")
    .runs(async ({ options }: Invocation<{ queue: string }>) =>
      (await import("../../measure/queue/worker.js")).runWorker(options),
    );

  program
    .command("compare")
    .description("say which cases regressed between two result files")
    .argument(
      "<baseline>",
      "rows {case, pass}, or results from promptfoo, skill-creator, JUnit or Frostgate",
    )
    .argument("<candidate>", "the same, after the change")
    .runs(
      async ({ args: [baseline = "", candidate = ""] }) =>
        (await import("../../commands/compare.js")).compare(baseline, candidate),
      { view: comparisonView, passes: ({ stable }) => stable },
    );

  program
    .command("stability")
    .description("say which cases pass on some attempts and fail on others")
    .argument("<file>", "a result file, as for compare, with several attempts at each case")
    .option("--pass-k", "add pass@k and pass^k")
    .runs(
      async ({ args: [file = ""], options }: Invocation<{ passK?: boolean }>) =>
        (await import("../../commands/compare.js")).stability(file, options),
      { view: stabilityView },
    );

  program
    .command("check")
    .description("run fixture folders (*.assertions.json) against the working tree")
    .argument("[dir]", "where the fixtures are (default: anywhere under this folder)")
    .option("--entity <name>", "only this fixture")
    .option("--verbose", "list every file that was checked")
    .runs(
      async ({ args: [dir], options }: Invocation<{ verbose?: boolean }>) =>
        (await import("../../commands/check.js")).check({ ...options, dir }),
      {
        view: (report, _flags, { verbose }) => fixturesView(report, verbose),
        junit: ({ files }) => plainTests("check", files, (file) => `${file.entity}: ${file.path}`),
        passes: ({ passed, files }) => passed === files.length,
      },
    );
}

/** What Claude Code reads into a hook's exit code. Only on `block` does the model get stderr. */
const STOP_EXIT = { allow: 0, warn: 1, block: 2 } as const;

async function answerStop(printer: Printer, options: RunOptions, flags: string): Promise<number> {
  try {
    const { checkStop } = await import("../../commands/hooks.js");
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
    const view = evaluationView({ ...result, benchmarks, regressions }, flags);
    printer.stderr.write(renderTerminal([told, view], false));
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
