// The commands that set up a harness, and those that keep it up.
import { InvalidArgumentError } from "commander";
import type { ExpandOptions, Shortcuts } from "../../commands/expand/expand.js";
import type { ImportOptions } from "../../commands/import.js";
import { badUsage } from "../../errors.js";
import { oneLine } from "../../platform/escape.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { prunedView } from "../report/archive.js";
import {
  demoView,
  diagnosisView,
  frozenView,
  importedView,
  initView,
  sessionView,
  validView,
} from "../report/setup.js";
import { type Invocation, PROPOSER, type Program, VERDICT, wholeNumber } from "./program.js";

export function addSetupCommands(program: Program): void {
  program.commandsGroup("To get started:");
  program
    .command("demo")
    .description("run a night of improve on a simulated model, with no key or network")
    .option("--pending", "leave the night's review open, to decide by hand")
    .runs(async ({ options }) => (await import("../../commands/demo.js")).demo(options), {
      view: demoView,
    });

  program
    .command("init")
    .description("draft a harness for the skills and prompts in this repository")
    .argument("[dir]", "its folder (default: the root, or frostgate/ if that is taken)")
    .repeatable("--match <glob>", "more prompts to govern")
    .option("--model <provider:model>", "judge each change's risk, and run each skill's evals")
    .option(
      "--agent <agent:model>",
      "run each skill's evals and triggers with claude-code or codex",
    )
    .option("--key <file>", "your SSH key (default: git's signing key, or the one in ~/.ssh)")
    .option("--no-key", "enrol no key of yours")
    .option("--name <name>", "your name as an approver (default: git's user.name)")
    .repeatable("--approver <name=file>", "another approver and their public key")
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
      { view: initView },
    );

  program
    .command("import")
    .description(
      "write a draft suite from a skill's evals or triggers, promptfoo or claude plugin eval",
    )
    .argument("<file>", "a file of tests, the folder of a plugin's evals, or a log")
    .option("-o, --out <file>", "where to write it (default: its id and .yaml, in this folder)")
    .option("--id <id>", "the suite's id (default: from the file's own title)")
    .repeatable("--input <variable>", "a promptfoo variable that is the input")
    .option("--session", "the file is a log of Claude Code or Codex: write a draft case from it")
    .option("--regression", "write tests that reject only when they get worse, not a benchmark")
    .runs(
      async ({ args: [file = ""], options }: Invocation<ImportOptions & { session?: true }>) => {
        const { importSession, importSuite } = await import("../../commands/import.js");
        return options.session ? importSession(file, options) : importSuite(file, options);
      },
      { view: (result) => ("messages" in result ? sessionView(result) : importedView(result)) },
    );

  program
    .command("validate")
    .description("report every problem in the working tree's harness")
    .runs(async ({ options }) => (await import("../../commands/validate.js")).validate(options), {
      view: validView,
    });

  program
    .command("doctor")
    .description("find out whether the harness can fail, and how often it stops a good change")
    .option("--runs <count>", "runs of each unchanged subject (default: 5)", wholeNumber(1))
    .repeatable(
      "--allow <name>",
      "an address or variable that the base's harness lacks, or `scripts`",
    )
    .option("--all", "agree to paid calls")
    .runs(
      async ({ options }) => (await import("../../commands/doctor/doctor.js")).doctor(options),
      {
        view: diagnosisView,
        passes: ({ ok }) => ok,
      },
    );

  program
    .command("freeze")
    .description("write the harness's first lock")
    .option("--commit", "also commit the harness, and nothing else")
    .option("--restart", "begin a new lineage without approvals, on the record")
    .option("-m, --reason <text>", "why it is restarted")
    .runs(async ({ options }) => (await import("../../commands/freeze.js")).freeze(options), {
      view: frozenView,
    });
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

export function addUpkeepCommands(program: Program): void {
  program.commandsGroup("To keep it up:");
  program
    .command("expand")
    .description(
      "change the harness: by a flag for an everyday change, or by any request in a file",
    )
    .argument("[file]", "an expansion request")
    .option("--add-cases <file>", "add the cases in a file to --suite", once)
    .option("--replace-case <file>", "retire the cases of these ids, and add these instead", once)
    .repeatable("--relax <case>", "let a flaky test reject only when it gets worse")
    .option("--suite <id>", "the suite of those cases", once)
    .repeatable(
      "--set <key=value>",
      "change a setting, such as runner.model or gates.ID.timeout",
      pairs("KEY=VALUE"),
    )
    .repeatable(
      "--add-approver <name=file>",
      "add a person by their public SSH key",
      pairs("NAME=FILE"),
    )
    .option("--raise-quorums", "raise the quorums that were fitted to fewer people")
    .option("--recovering", "where the base is under a minimum, let better changes land")
    .option("--raise-minimums", "lift the minimums to what the base holds safely")
    .repeatable("--move <old=new>", "move a subject with its suites and history", pairs("OLD=NEW"))
    .option("-m, --message <text>", "why, for the CHANGELOG")
    .option("--key <file>", "an approver's SSH key: also sign, and apply if that makes the quorum")
    .option("--branch <name>", "with --key, commit onto a new branch, for a pull request")
    .option("--proposer <name>", "who asks (default: agent, or the holder of --key)")
    .option("--all", "agree to the paid calls that measure today's base and open reviews")
    .runs(
      ({ args: [file], options }: Invocation<ExpandFlags>) => runExpand(file, options),
      VERDICT,
    );

  program
    .command("preview")
    .description("run today's base under the harness that a request asks for")
    .argument("<id>")
    .requiredOption("--key <file>", "an approver's SSH key")
    .repeatable("--allow <name>", "a new address or variable, or `scripts`")
    .option("--all", "agree to paid calls")
    .runs(
      async ({ id, options }: Invocation<{ key: string }>) =>
        (await import("../../commands/expand/preview.js")).preview(id, options),
      { ...VERDICT, junit: undefined, exit: undefined },
    );

  program
    .command("revert")
    .description("propose the content from before a change that has landed")
    .argument("<id>", "the evaluation of that change")
    .option("-m, --message <text>", "why it is rolled back")
    .option("--proposer <name>", PROPOSER)
    .option("--all", "agree to paid calls, for what the archive has no trials of")
    .runs(
      async ({ id, options }) =>
        (await import("../../commands/evaluate/evaluate.js")).revert(id, options),
      VERDICT,
    );

  program
    .command("prune")
    .description("remove old outputs, on the record")
    .option("--days <count>", "unused for this long (default and least: 90)", wholeNumber(0))
    .option("--dry-run", "only say what would go")
    .runs(async ({ options }) => (await import("../../commands/audit/prune.js")).prune(options), {
      view: prunedView,
    });
}

type Pairs = Record<string, string>;
type ExpandFlags = ExpandOptions &
  Omit<Shortcuts, "set" | "addApprover"> & { set?: Pairs; addApprover?: Pairs };

const ON_A_SUITE = ["addCases", "replaceCase", "relax"] as const;
const OTHERS = [
  "set",
  "addApprover",
  "raiseQuorums",
  "recovering",
  "raiseMinimums",
  "move",
] as const;

async function runExpand(file: string | undefined, flags: ExpandFlags): Promise<EvaluationResult> {
  const given = [...ON_A_SUITE, ...OTHERS].filter((name) => flags[name] !== undefined);
  if (given.length > 0 === (file !== undefined)) {
    throw badUsage(
      "`expand` takes either a request file, or flags such as --add-cases or --set.",
      "`frostgate expand --help` lists those flags.",
    );
  }
  if (flags.suite !== undefined && !ON_A_SUITE.some((name) => given.includes(name))) {
    throw badUsage(
      "--suite goes with --add-cases, --replace-case or --relax.",
      "Add one of those, or leave it out.",
    );
  }
  const { chore, expand } = await import("../../commands/expand/expand.js");
  if (file !== undefined) return expand(file, flags);
  const { parseSetting } = await import("../../commands/expand/settings.js");
  const { publicKeysIn } = await import("../../commands/init/approvers.js");
  const read = <T>(pairs: Pairs = {}, parse: (key: string, text: string) => T): Record<string, T> =>
    Object.fromEntries(Object.entries(pairs).map(([key, text]) => [key, parse(key, text)]));
  const shortcuts = {
    ...Object.fromEntries(given.map((name) => [name, flags[name]])),
    suite: flags.suite,
    set: read(flags.set, parseSetting),
    addApprover: read(flags.addApprover, (_name, path) => publicKeysIn(".", path)),
  };
  return chore(shortcuts, { ...flags, message: flags.message ?? "" });
}

/** Left to itself, commander would keep the last value and drop the others without a word. */
function once(value: string, earlier: string | undefined): string {
  if (earlier === undefined) return value;
  throw new InvalidArgumentError("Give it once, and run a second command for the other.");
}

function pairs(shape: string): (value: string, earlier?: Pairs) => Pairs {
  return (value, earlier = {}) => {
    const [, left, right] = /^\s*([^=]*[^=\s])\s*=\s*(.*\S)\s*$/s.exec(value) ?? [];
    if (left === undefined || right === undefined)
      throw new InvalidArgumentError(`Write it as ${shape}.`);
    if (Object.hasOwn(earlier, left)) throw new InvalidArgumentError(`${left} is given twice.`);
    return { ...earlier, [left]: right };
  };
}
