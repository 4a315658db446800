// The commands of approvers and auditors.
import type { LogFilter } from "../../commands/audit/log.js";
import { logCsv, logView, pendingView, replayView, verificationView } from "../report/archive.js";
import { next, text } from "../report/view.js";
import { type Invocation, type Program, VERDICT, wholeNumber } from "./program.js";

const DECISIONS = {
  approve: "sign an approval",
  reject: "sign a rejection, which closes the review",
  reopen: "give a timed-out review new deadlines",
} as const;

export function addReviewCommands(program: Program): void {
  program.commandsGroup("To review:");
  program
    .command("pending")
    .description("list the reviews that wait for a person")
    .option("--notify", "also remind the harness's webhook of reviews whose time is running out")
    .runs(async ({ options }) => (await import("../../commands/review/read.js")).pending(options), {
      view: (reviews, flags) => {
        const command = `frostgate show ${reviews[0]?.id}${flags}`;
        const first = reviews.length > 0 && { command, purpose: "read the one that is due first" };
        return [pendingView(reviews), next(first)];
      },
    });

  program
    .command("show")
    .description("show a review whole: scores, misses, gates, history and diff; also as HTML")
    .argument("<id>")
    .option("--key <file>", "an approver's SSH key, to see holdout cases")
    .runs(
      async ({ id, options }: Invocation<{ reader?: string }>) => {
        const { readPageData } = await import("../../commands/review/read.js");
        const { reader, result } = await readPageData(id, options);
        // The key is asked for once, since each use may want a passphrase or a touch.
        options.reader = reader;
        return result;
      },
      {
        ...VERDICT,
        exit: undefined,
        html: async ({ id }, flags, options) =>
          (await import("../server/serve.js")).exportReview(id, { ...options, flags }),
      },
    );

  for (const decision of ["approve", "reject", "reopen"] as const) {
    program
      .command(decision)
      .description(DECISIONS[decision])
      .argument("<id>")
      .requiredOption("--key <file>", "your private SSH key, or the .pub of one in your SSH agent")
      .requiredOption("-m, --message <text>", "your reason")
      .repeatable("--gate <id>", "only this gate (default: every open gate)")
      .runs(async ({ id, options }: Invocation<{ key: string; gate?: string[] }>) => {
        const { decideReview } = await import("../../commands/review/decide.js");
        return decideReview(decision, id, { ...options, gates: options.gate });
      }, VERDICT);
  }

  program
    .command("serve")
    .description("serve the review page on this machine")
    .option("--port <number>", "0 picks a free one (default: 7411, or a free one)", wholeNumber(0))
    .option("--key <file>", "your SSH key, to sign decisions and see holdout cases")
    .option("--since <commit>", "as for `verify`")
    .runs(async ({ options, flags }) => {
      const { servingView, startServer } = await import("../server/serve.js");
      const { stopped, ...serving } = await startServer({ ...options, flags });
      await program.printer.result(serving, { view: servingView }, flags, options);
      await stopped;
    });
}

export function addAuditCommands(program: Program): void {
  program.commandsGroup("To audit:");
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
      {
        view: (reviews, _flags, options) => logView(reviews, options),
        csv: logCsv,
      },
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
      passes: ({ ok }) => ok,
    });

  program
    .command("replay")
    .description("decide an evaluation, or a night of improve, again from what was stored")
    .argument("<id>")
    .runs(
      async ({ id, options }) =>
        (await import("../../commands/audit/replay.js")).replay(id, options),
      {
        view: replayView,
        passes: ({ matches }) => matches,
      },
    );

  program
    .command("checkpoint")
    .description("print the archive's head, to keep somewhere safe")
    .runs(
      async ({ options }) => (await import("../../commands/audit/verify.js")).checkpoint(options),
      {
        view: (head) => text(JSON.stringify(head)),
      },
    );
}
