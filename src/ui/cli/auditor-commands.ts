import { basename } from "node:path";
import type { LogFilter } from "../../commands/audit/log.js";
import type { ImportOptions } from "../../commands/import.js";
import { shellWord } from "../../platform/escape.js";
import { logCsv, logView, prunedView, replayView, verificationView } from "../report/archive.js";
import { demoView } from "../report/demo.js";
import { plainTests } from "../report/junit.js";
import { comparisonView, fixturesView, stabilityView } from "../report/results.js";
import { importedView, sessionView } from "../report/setup.js";
import { text } from "../report/view.js";
import { exitFor, type Invocation, type Program, repeated, wholeNumber } from "./action.js";

export function addAuditorCommands(program: Program): void {
  program
    .command("log")
    .description("list the archived evaluations, also as CSV")
    .option("--verdict <verdict>", "accept, reject or pending, as it stands now")
    .option("--subject <path>", "a path, folder or glob")
    .option("--proposer <name>", "who proposed it")
    .option("--approver <name>", "who signed any decision on it, also a rejection or a reopening")
    .option("--approved-by <name>", "who approved it; the dates are then those of that approval")
    .option("--gate <id>", "a gate that fired")
    .option("--since <date>", "submitted on or after, such as 2026-01-31, in UTC")
    .option("--until <date>", "submitted on or before")
    .option("--limit <count>", "only the newest", wholeNumber(1))
    .runs(
      async ({ options }: Invocation<LogFilter>) =>
        (await import("../../commands/audit/log.js")).log(options),
      { view: (reviews, { options }) => logView(reviews, options), csv: logCsv },
    );

  program
    .command("verify")
    .description("check the archive, and that nothing reached the base without an ACCEPT")
    .option("--history", "list governed changes on the base that match no ACCEPT (the default)")
    .option("--no-history", "check the archive alone")
    .option(
      "--since <commit>",
      "leave out commits and restarts up to this one, which you have read",
    )
    .option("--checkpoint <file>", "what `checkpoint` printed earlier")
    .runs(async ({ options }) => (await import("../../commands/audit/verify.js")).verify(options), {
      view: verificationView,
      exit: ({ ok }) => exitFor(ok),
    });

  program
    .command("replay")
    .description("decide an evaluation, or a night of improve, again from what was stored")
    .argument("<id>")
    .runs(
      async ({ args: [id = ""], options }) =>
        (await import("../../commands/audit/replay.js")).replay(id, options),
      { view: replayView, exit: ({ matches }) => exitFor(matches) },
    );

  program
    .command("checkpoint")
    .description("print the archive's head, to keep somewhere safe")
    .runs(
      async ({ options }) => (await import("../../commands/audit/verify.js")).checkpoint(options),
      { view: (head) => [text(JSON.stringify(head))] },
    );

  program
    .command("prune")
    .description("remove old outputs, on the record")
    .option(
      "--days <count>",
      "how long they must have gone unused (default and least: 90)",
      wholeNumber(0),
    )
    .option("--dry-run", "only say what would go")
    .runs(async ({ options }) => (await import("../../commands/audit/prune.js")).prune(options), {
      view: prunedView,
    });
}

export function addStandaloneCommands(program: Program): void {
  program
    .command("demo")
    .description("run a night of improve on a simulated model, with no key or network")
    .option("--pending", "leave the night's review open, to decide by hand")
    .runs(async ({ options }) => (await import("../../commands/demo.js")).demo(options), {
      view: (played) => demoView(played, howStarted()),
    });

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
      { view: comparisonView, exit: ({ stable }) => exitFor(stable) },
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
        view: (report, { options }) => fixturesView(report, options.verbose ?? false),
        junit: ({ files }) =>
          plainTests(
            "check",
            files.map((file) => ({ ...file, name: `${file.entity}: ${file.path}` })),
          ),
        exit: ({ passed, files }) => exitFor(passed === files.length),
      },
    );

  program
    .command("import")
    .description(
      "write a draft suite from a skill's evals or triggers, promptfoo or claude plugin eval",
    )
    .argument("<file>", "a file of tests, the folder of a plugin's evals, or a log")
    .option("-o, --out <file>", "where to write it (default: its id and .yaml, in this folder)")
    .option("--id <id>", "the suite's id (default: from the file's own title)")
    .option(
      "--input <variable>",
      "a promptfoo variable that is the input; may be repeated",
      repeated,
    )
    .option("--session", "the file is a log of Claude Code or Codex: write a draft case from it")
    .option("--regression", "write tests that reject only when they get worse, not a benchmark")
    .runs(
      async ({ args: [file = ""], options }: Invocation<ImportOptions & { session?: true }>) => {
        const { importSession, importSuite } = await import("../../commands/import.js");
        return options.session ? importSession(file, options) : importSuite(file, options);
      },
      { view: (result) => ("messages" in result ? sessionView(result) : importedView(result)) },
    );
}

/** From a clone or a project's node_modules, `frostgate` is not on PATH in another folder. */
function howStarted(): string {
  const script = process.argv[1] ?? "";
  return basename(script) === "frostgate" && !script.includes("node_modules")
    ? "frostgate"
    : `node ${shellWord(script)}`;
}
