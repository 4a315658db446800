import { pendingView } from "../report/archive.js";
import { commentsView } from "../report/comments.js";
import { type Invocation, type Program, repeated, VERDICT, wholeNumber } from "./action.js";

const DECISIONS = {
  approve: "sign an approval",
  reject: "sign a rejection, which closes the review",
  reopen: "give a timed-out review new deadlines",
} as const;

export function addApproverCommands(program: Program): void {
  program
    .command("pending")
    .description("list the reviews that wait for a person")
    .option("--notify", "also remind the harness's webhook of reviews whose time is running out")
    .runs(async ({ options }) => (await import("../../commands/review/read.js")).pending(options), {
      view: (reviews, { flags }) => pendingView(reviews, Date.now(), flags),
    });

  program
    .command("show")
    .description("show a review whole: scores, misses, gates, history and diff; also as HTML")
    .argument("<id>")
    .option("--key <file>", "an approver's SSH key, to see holdout cases")
    .runs(
      async ({ args: [id = ""], options }: Invocation<{ reader?: string }>) => {
        const { readPageData } = await import("../../commands/review/read.js");
        const { reader, result } = await readPageData(id, options);
        // The key is asked for once, since each use may want a passphrase or a touch.
        options.reader = reader;
        return result;
      },
      {
        ...VERDICT,
        exit: undefined,
        html: async ({ id }, { options, flags }) =>
          (await import("../server/serve.js")).exportReview(id, { ...options, flags }),
      },
    );

  program
    .command("preview")
    .description("run today's base under the harness that a request asks for")
    .argument("<id>")
    .requiredOption("--key <file>", "an approver's SSH key")
    .option("--allow <name>", "a new address or variable, or `scripts`; may be repeated", repeated)
    .option("--all", "agree to paid calls")
    .runs(
      async ({ args: [id = ""], options }: Invocation<{ key: string }>) =>
        (await import("../../commands/expand/preview.js")).preview(id, options),
      { ...VERDICT, junit: undefined, exit: undefined },
    );

  for (const decision of ["approve", "reject", "reopen"] as const) {
    program
      .command(decision)
      .description(DECISIONS[decision])
      .argument("<id>")
      .requiredOption("--key <file>", "your private SSH key, or the .pub of one in your SSH agent")
      .requiredOption("-m, --message <text>", "your reason")
      .option("--gate <id>", "only this gate; may be repeated (default: every open gate)", repeated)
      .runs(async ({ args: [id = ""], options }: Invocation<{ key: string; gate?: string[] }>) => {
        const { decideReview } = await import("../../commands/review/decide.js");
        return decideReview(decision, id, { ...options, gates: options.gate });
      }, VERDICT);
  }

  program
    .command("comments")
    .description("in CI, record the decisions that approvers made by comment on a pull request")
    .argument("<id>")
    .requiredOption("--pull <number>", "the pull request that holds this change", wholeNumber(1))
    .runs(
      async ({ args: [id = ""], options }: Invocation<{ pull: number }>) =>
        (await import("../../commands/review/decide.js")).comments(id, options),
      { view: commentsView },
    );

  program
    .command("serve")
    .description("serve the review page on this machine")
    .option("--port <number>", "0 picks a free one (default: 7411, or a free one)", wholeNumber(0))
    .option("--key <file>", "your SSH key, to sign decisions and see holdout cases")
    .option("--since <commit>", "as for `verify`")
    .runs(async ({ options, flags }) => {
      const { servingView, startServer } = await import("../server/serve.js");
      const { stopped, ...serving } = await startServer({ ...options, flags });
      await program.printer.result(serving, { view: servingView }, undefined);
      await stopped;
    });
}
