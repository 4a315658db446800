import { oneLine } from "../../platform/escape.js";
import { diagnosisView, frozenView, validView } from "../report/harness.js";
import { initView } from "../report/setup.js";
import { exitFor, type Invocation, type Program, repeated, wholeNumber } from "./action.js";
import { addExpandCommand } from "./expand-command.js";
import { addHookCommands } from "./hook-commands.js";

export function addOwnerCommands(program: Program): void {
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
    .runs(
      async ({ args: [dir], options }: Invocation<{ yes?: boolean }>) => {
        const { init } = await import("../../commands/init/init.js");
        const mayAsk = !options.yes && process.stdin.isTTY && program.printer.stderr.isTTY;
        return init({ ...options, dir, confirm: mayAsk ? confirm : undefined });
      },
      { view: (result, { flags }) => initView(result, flags) },
    );

  program
    .command("validate")
    .description("report every problem in the working tree's harness")
    .runs(async ({ options }) => (await import("../../commands/validate.js")).validate(options), {
      view: (summary, { flags }) => validView(summary, flags),
    });

  program
    .command("doctor")
    .description("find out whether the harness can fail, and how often it stops a good change")
    .option(
      "--runs <count>",
      "how often to run each unchanged subject (default: 5)",
      wholeNumber(1),
    )
    .option(
      "--allow <name>",
      "an address or variable that the base's harness lacks, or `scripts`; may be repeated",
      repeated,
    )
    .option("--all", "agree to paid calls")
    .runs(
      async ({ options }) => (await import("../../commands/doctor/doctor.js")).doctor(options),
      { view: diagnosisView, exit: ({ ok }) => exitFor(ok) },
    );

  program
    .command("freeze")
    .description("write the harness's first lock")
    .option("--commit", "also commit the harness, and nothing else")
    .option("--restart", "begin a new lineage without approvals, on the record")
    .option("-m, --reason <text>", "why it is restarted")
    .runs(async ({ options }) => (await import("../../commands/freeze.js")).freeze(options), {
      view: (frozen, { flags }) => frozenView(frozen, flags),
    });

  addExpandCommand(program);
  addHookCommands(program);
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
