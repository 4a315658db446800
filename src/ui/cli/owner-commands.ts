import type { Command } from "commander";
import { oneLine } from "../../platform/escape.js";
import { diagnosisView, frozenView, validView } from "../report/harness.js";
import { commitCheckView } from "../report/results.js";
import { text } from "../report/view.js";
import { action, exitFor, repeated, wholeNumber } from "./action.js";
import { addExpandCommand } from "./approver-commands.js";

export function addOwnerCommands(program: Command): void {
  program
    .command("validate")
    .description("report every problem in the working tree's harness")
    .action(
      action(async ({ options, flags }) => {
        const summary = await (await import("../../commands/validate.js")).validate(options);
        return { data: summary, view: () => validView(summary, flags) };
      }),
    );

  program
    .command("doctor")
    .description("find out whether the harness can fail, and how often it stops a good change")
    .option(
      "--runs <count>",
      "how often to run each unchanged subject (default: 5)",
      wholeNumber(1),
    )
    .option("--all", "agree to paid calls")
    .action(
      action(async ({ options }) => {
        const diagnosis = await (await import("../../commands/doctor/doctor.js")).doctor(options);
        return {
          data: diagnosis,
          view: () => diagnosisView(diagnosis),
          exit: exitFor(diagnosis.ok),
        };
      }),
    );

  program
    .command("freeze")
    .description("write the harness's first lock")
    .option("--commit", "also commit the harness, and nothing else")
    .option("--restart", "begin a new lineage without approvals, on the record")
    .option("-m, --reason <text>", "why it is restarted")
    .action(
      action(async ({ options, flags }) => {
        const frozen = await (await import("../../commands/freeze.js")).freeze(options);
        return { data: frozen, view: () => frozenView(frozen, flags) };
      }),
    );

  addExpandCommand(program);

  const hooks = program.command("hooks").description("manage the pre-commit hook");
  hooks
    .command("install")
    .description("install the hook, keeping any that is there")
    .action(
      action(async ({ options }) => {
        const hook = await (await import("../../commands/hooks.js")).installHooks(options);
        return {
          data: hook,
          view: () => [
            text(
              `Installed ${hook.path}.${hook.kept_existing ? " The hook that was there still runs." : ""}`,
            ),
          ],
        };
      }),
    );
  hooks
    .command("run")
    .description("check what is staged: frozen files, then fixtures")
    .action(
      action(async ({ options }) => {
        const checked = await (await import("../../commands/hooks.js")).checkCommit(options);
        return { data: checked, view: () => commitCheckView(checked), exit: exitFor(checked.ok) };
      }),
    );
}

export function addInitCommand(program: Command): void {
  program
    .command("init")
    .description("draft a harness for the skills and prompts in this repository")
    .argument("[dir]", "its folder (default: the root, or frostgate/ if that is taken)")
    .option("--match <glob>", "more prompts to govern; may be repeated", repeated)
    .option("--model <provider:model>", "judge each change's risk, and run each skill's evals")
    .option(
      "--agent <agent:model>",
      "run each skill's evals and triggers with claude-code or codex",
    )
    .option("--key <file>", "your SSH key (default: git's signing key, or the one in ~/.ssh)")
    .option("--no-key", "enrol no key of yours")
    .option("--name <name>", "your name as an approver (default: git's user.name)")
    .option(
      "--approver <name=file>",
      "another approver and their public key; may be repeated",
      repeated,
    )
    .option("--github", "also write a GitHub Actions workflow that gates pull requests")
    .option(
      "--source <source>",
      "what the workflow installs: a tarball, or git+URL#COMMIT (default: a copy of this Frostgate)",
    )
    .option("--recorder <file>", "the key that CI signs evaluations with (default: a new one)")
    .option("--no-recorder", "let anyone who can push record an evaluation")
    .option("-y, --yes", "ask nothing")
    .action(
      action<{ yes?: boolean }>(async ({ args: [dir], options, flags }) => {
        const { init } = await import("../../commands/init/init.js");
        const { initView } = await import("../report/setup.js");
        const mayAsk = !options.yes && process.stdin.isTTY && process.stderr.isTTY;
        const result = await init({ ...options, dir, confirm: mayAsk ? confirm : undefined });
        return { data: result, view: () => initView(result, flags) };
      }),
    );
}

async function confirm(question: string): Promise<boolean> {
  const { createInterface } = await import("node:readline/promises");
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new AbortController();
  terminal.on("close", () => closed.abort());
  try {
    const answer = await terminal.question(`${oneLine(question)} [Y/n] `, {
      signal: closed.signal,
    });
    return /^(y(es)?)?$/i.test(answer.trim());
  } finally {
    terminal.close();
  }
}

export function addImportCommand(program: Command): void {
  program
    .command("import")
    .description(
      "write a draft suite from a skill's evals or triggers, promptfoo or claude plugin eval",
    )
    .argument("<file>", "a file of tests, or the folder of a plugin's evals")
    .option("-o, --out <file>", "where to write it (default: its id and .yaml, in this folder)")
    .option("--id <id>", "the suite's id (default: from the file's own title)")
    .option(
      "--input <variable>",
      "a promptfoo variable that is the input; may be repeated",
      repeated,
    )
    .option("--regression", "write tests that reject only when they get worse, not a benchmark")
    .action(
      action(async ({ args: [file = ""], options }) => {
        const { importSuite } = await import("../../commands/import.js");
        const { importedView } = await import("../report/setup.js");
        const imported = await importSuite(file, options);
        return { data: imported, view: () => importedView(imported) };
      }),
    );
}
