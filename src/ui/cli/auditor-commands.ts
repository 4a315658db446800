import { basename } from "node:path";
import type { Command } from "commander";
import type { LogFilter } from "../../commands/audit/log.js";
import { shellWord } from "../../platform/escape.js";
import { logCsv, logView, prunedView, replayView, verificationView } from "../report/archive.js";
import { comparisonView, fixturesView, plainTests, stabilityView } from "../report/results.js";
import { demoView } from "../report/setup.js";
import { text } from "../report/view.js";
import { action, exitFor, wholeNumber } from "./action.js";

export function addAuditorCommands(program: Command): void {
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
    .action(
      action<LogFilter>(async ({ options }) => {
        const reviews = await (await import("../../commands/audit/log.js")).log(options);
        return { data: reviews, view: () => logView(reviews, options), csv: () => logCsv(reviews) };
      }, "csv"),
    );

  program
    .command("verify")
    .description("check the chain, the evidence, the signatures and the lineage")
    .option("--history", "also list governed changes on the base that match no ACCEPT")
    .option("--checkpoint <file>", "what `checkpoint` printed earlier")
    .action(
      action(async ({ options }) => {
        const verification = await (await import("../../commands/audit/verify.js")).verify(options);
        return {
          data: verification,
          view: () => verificationView(verification),
          exit: exitFor(verification.ok),
        };
      }),
    );

  program
    .command("replay")
    .description("decide an evaluation again from its stored observations")
    .argument("<id>")
    .action(
      action(async ({ args: [id = ""], options }) => {
        const replayed = await (await import("../../commands/audit/replay.js")).replay(id, options);
        return {
          data: replayed,
          view: () => replayView(replayed),
          exit: exitFor(replayed.matches),
        };
      }),
    );

  program
    .command("checkpoint")
    .description("print the archive's head, to keep somewhere safe")
    .action(
      action(async ({ options }) => {
        const head = await (await import("../../commands/audit/checkpoint.js")).checkpoint(options);
        return { data: head, view: () => [text(JSON.stringify(head))] };
      }),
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
    .action(
      action(async ({ options }) => {
        const pruned = await (await import("../../commands/audit/prune.js")).prune(options);
        return { data: pruned, view: () => prunedView(pruned) };
      }),
    );
}

export function addStandaloneCommands(program: Command): void {
  program
    .command("demo")
    .description("run real evaluations in a temporary repository, with no key or network")
    .option("--pending", "leave the pending review open, to decide by hand")
    .action(
      action(async ({ options }) => {
        const played = await (await import("../../commands/demo.js")).demo(options);
        return { data: played, view: () => demoView(played, howStarted(), Date.now()) };
      }),
    );

  program
    .command("compare")
    .description("say which cases regressed between two result files")
    .argument(
      "<baseline>",
      "rows {case, pass}, or results from promptfoo, skill-creator, JUnit or Frostgate",
    )
    .argument("<candidate>", "the same, after the change")
    .action(
      action(async ({ args: [baseline = "", candidate = ""] }) => {
        const compared = (await import("../../commands/compare.js")).compare(baseline, candidate);
        return {
          data: compared,
          view: () => comparisonView(compared),
          exit: exitFor(compared.stable),
        };
      }),
    );

  program
    .command("stability")
    .description("say which cases pass on some attempts and fail on others")
    .argument("<file>", "a result file, as for compare, with several attempts at each case")
    .option("--pass-k", "add pass@k and pass^k")
    .action(
      action<{ passK?: boolean }>(async ({ args: [file = ""], options }) => {
        const report = (await import("../../commands/compare.js")).stability(file, options);
        return { data: report, view: () => stabilityView(report) };
      }),
    );

  program
    .command("check")
    .description("run fixture folders (*.assertions.json) against the working tree")
    .argument("[dir]", "where the fixtures are (default: anywhere under this folder)")
    .option("--entity <name>", "only this fixture")
    .option("--verbose", "list every file that was checked")
    .action(
      action<{ verbose?: boolean }>(async ({ args: [dir], options }) => {
        const report = await (await import("../../commands/check.js")).check({
          ...options,
          dir,
        });
        return {
          data: report,
          view: () => fixturesView(report, options.verbose ?? false),
          junit: () =>
            plainTests(
              "check",
              report.files.map((file) => ({ ...file, name: `${file.entity}: ${file.path}` })),
            ),
          exit: exitFor(report.passed === report.files.length),
        };
      }, "junit"),
    );
}

/** From a clone or a project's node_modules, `frostgate` is not on PATH in another folder. */
function howStarted(): string {
  const script = process.argv[1] ?? "";
  return basename(script) === "frostgate" && !script.includes("node_modules")
    ? "frostgate"
    : `node ${shellWord(script)}`;
}
