import type { Command } from "commander";
import { appliedView } from "../report/archive.js";
import { plainTests, practiceView } from "../report/results.js";
import { action, exitFor, repeated, verdictOutput, wholeNumber } from "./action.js";

export function addAgentCommands(program: Command): void {
  program
    .command("evaluate")
    .description("score a change against the base's harness, and archive the verdict")
    .argument("[file]", "a patch, or a YAML or JSON proposal (default: the working tree)")
    .option("--head <ref>", "take the change from a branch or commit")
    .option(
      "--proposer <name>",
      "who proposes it; their own approval never counts (default: agent)",
    )
    .option("--id <name>", "name the proposal")
    .option(
      "--again <id>",
      "evaluate the archived change of an earlier evaluation on the base as it is now",
    )
    .option("--all", "agree to paid calls")
    .option("--queue <url>", "have workers make the calls, through this Redis server")
    .action(
      action(async ({ args: [file], options, flags }) => {
        const { evaluate } = await import("../../commands/evaluate/evaluate.js");
        return verdictOutput(await evaluate({ ...options, file }), { flags });
      }, "junit"),
    );

  program
    .command("try")
    .description("run cases on the working tree, with no verdict and no record")
    .option("--case <id>", "a case's id or row number; may be repeated", repeated)
    .option("--all", "run every case, and agree to paid calls")
    .option("--subject <path>", "default: the subjects that changed, or all")
    .option("--no-sandbox", "run agents and commands outside the sandbox, with your own rights")
    .action(
      action<{ case?: string[] }>(async ({ options, format }) => {
        const { tryCases } = await import("../../commands/try.js");
        const practice = await tryCases({ ...options, cases: options.case });
        return {
          data: practice,
          view: () =>
            practiceView(
              practice,
              format === "markdown" ? 600 : practice.rows.length === 1 ? 200 : 40,
            ),
          junit: () =>
            plainTests(
              "try",
              practice.rows.map((row) => ({ ...row, name: `${row.case} (${row.subject})` })),
            ),
          exit: exitFor(practice.passed === practice.rows.length),
        };
      }, "junit"),
    );

  program
    .command("status")
    .description("print where an evaluation stands now, and exit with its verdict")
    .argument("<id>", "its id, the start of that, or the proposal's id")
    .action(
      action(async ({ args: [id = ""], options, flags }) => {
        const { status } = await import("../../commands/review/read.js");
        return verdictOutput(await status(id, options), { flags });
      }, "junit"),
    );

  program
    .command("apply")
    .description("commit exactly the accepted change onto the base")
    .argument("<id>")
    .option("--branch <name>", "commit onto a new branch, for a pull request")
    .action(
      action(async ({ args: [id = ""], options }) => {
        const applied = await (await import("../../commands/review/apply.js")).apply(id, options);
        return { data: applied, view: () => appliedView(applied) };
      }),
    );
}

export function addRevertCommand(program: Command): void {
  program
    .command("revert")
    .description("propose the content from before a change that has landed")
    .argument("<id>", "the evaluation of that change")
    .option("-m, --message <text>", "why it is rolled back")
    .option(
      "--proposer <name>",
      "who proposes it; their own approval never counts (default: agent)",
    )
    .option("--all", "agree to paid calls, which it makes only if the harness has changed")
    .action(
      action(async ({ args: [id = ""], options, flags }) => {
        const { revert } = await import("../../commands/evaluate/evaluate.js");
        return verdictOutput(await revert(id, options), { flags });
      }, "junit"),
    );
}

export function addMcpCommand(program: Command): void {
  program
    .command("mcp")
    .description("serve an agent over stdio, by the Model Context Protocol")
    .option("--cwd <dir>", "the repository, for a client that starts its servers elsewhere")
    .option("--proposer <name>", "who proposes; their own approval never counts (default: agent)")
    .option("--all", "agree to paid calls")
    .action(
      action(async ({ options }) => {
        await (await import("../mcp/server.js")).serveOverStdio(options);
        return undefined;
      }),
    );
}

export function addWorkerCommand(program: Command): void {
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
    .action(
      action<{ queue: string }>(async ({ options }) => {
        await (await import("../../measure/queue/worker.js")).runWorker(options);
        return undefined;
      }),
    );
}
