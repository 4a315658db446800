import { type Command, InvalidArgumentError } from "commander";
import type { SigningOptions } from "../../commands/expand/expand.js";
import type { Chores } from "../../commands/expand/shortcuts.js";
import { HarnessError } from "../../errors.js";
import { pendingView } from "../report/archive.js";
import { action, repeated, verdictOutput, wholeNumber } from "./action.js";
import { EXIT, render } from "./output.js";

const DECISIONS = {
  approve: "sign an approval",
  reject: "sign a rejection, which closes the review",
  reopen: "give a timed-out review new deadlines",
} as const;

export function addApproverCommands(program: Command): void {
  program
    .command("pending")
    .description("list the reviews that wait for a person")
    .option("--notify", "also remind the harness's webhook of reviews whose time is running out")
    .action(
      action(async ({ options, flags }) => {
        const reviews = await (await import("../../commands/review/read.js")).pending(options);
        return { data: reviews, view: () => pendingView(reviews, Date.now(), flags) };
      }),
    );

  program
    .command("show")
    .description("show a review whole: scores, misses, gates, history and diff; also as HTML")
    .argument("<id>")
    .option("--key <file>", "an approver's SSH key, to see holdout cases")
    .action(
      action(
        async ({ args: [id = ""], options, flags }) => {
          const { identify } = await import("../../commands/review/read.js");
          const { readPageData } = await import("../../commands/review/page-data.js");
          // The key is asked for once, since each use may want a passphrase or a touch.
          const reading = { ...options, reader: await identify(options) };
          const { result } = await readPageData(id, reading);
          return {
            ...verdictOutput(result, { flags, diff: result.diff }),
            html: async () =>
              (await import("../server/serve.js")).exportReview(result.id, {
                ...reading,
                flags,
              }),
            exit: EXIT.ok,
          };
        },
        "junit",
        "html",
      ),
    );

  program
    .command("preview")
    .description("run today's base under the harness that a request asks for, scripts included")
    .argument("<id>")
    .requiredOption("--key <file>", "an approver's SSH key")
    .option("--all", "agree to paid calls")
    .action(
      action<{ key: string }>(async ({ args: [id = ""], options, flags }) => {
        const { preview } = await import("../../commands/expand/expand.js");
        return { ...verdictOutput(await preview(id, options), { flags }), exit: EXIT.ok };
      }),
    );

  for (const decision of ["approve", "reject", "reopen"] as const) {
    program
      .command(decision)
      .description(DECISIONS[decision])
      .argument("<id>")
      .requiredOption("--key <file>", "your private SSH key, or the .pub of one in your SSH agent")
      .requiredOption("-m, --message <text>", "your reason")
      .option("--gate <id>", "only this gate; may be repeated (default: every open gate)", repeated)
      .action(
        action<{ key: string; message: string; gate?: string[] }>(
          async ({ args: [id = ""], options, flags }) => {
            const { decideReview } = await import("../../commands/review/decide.js");
            return verdictOutput(
              await decideReview(decision, id, {
                ...options,
                gates: options.gate,
              }),
              { flags },
            );
          },
          "junit",
        ),
      );
  }
}

export function addServeCommand(program: Command): void {
  program
    .command("serve")
    .description("serve the review page on this machine")
    .option("--port <number>", "0 picks a free one (default: 7411, or a free one)", wholeNumber(0))
    .option("--key <file>", "your SSH key, to sign decisions and see holdout cases")
    .action(
      action(async ({ options, format, flags }) => {
        const { servingView, startServer } = await import("../server/serve.js");
        const { stopped, ...serving } = await startServer({ ...options, flags });
        process.stdout.write(
          await render({ data: serving, view: () => servingView(serving) }, format),
        );
        await stopped;
        return undefined;
      }),
    );
}

type Pairs = Record<string, string>;

interface Flags extends SigningOptions, Omit<Chores, "set" | "addApprover"> {
  set?: Pairs;
  addApprover?: Pairs;
}

const CHORES = [
  "addCases",
  "replaceCase",
  "relax",
  "set",
  "addApprover",
  "raiseQuorums",
  "move",
] as const;

export function addExpandCommand(program: Command): void {
  program
    .command("expand")
    .description("change the harness: an everyday chore, or any request in a file")
    .argument("[file]", "an expansion request")
    .option("--add-cases <file>", "add the cases in a file to --suite", once)
    .option(
      "--replace-case <file>",
      "retire the cases of these ids, and add these corrections",
      once,
    )
    .option(
      "--relax <case>",
      "let a flaky test reject only when it gets worse; may be repeated",
      repeated,
    )
    .option("--suite <id>", "the suite of those cases", once)
    .option(
      "--set <key=value>",
      "change a setting, such as runner.model; may be repeated",
      pairs("KEY=VALUE"),
    )
    .option(
      "--add-approver <name=file>",
      "add a person by their public SSH key; may be repeated",
      pairs("NAME=FILE"),
    )
    .option("--raise-quorums", "raise the quorums that were fitted to fewer people")
    .option(
      "--move <old=new>",
      "move a subject with its suites and history; may be repeated",
      pairs("OLD=NEW"),
    )
    .option("-m, --message <text>", "why, for the CHANGELOG")
    .option("--key <file>", "an approver's SSH key: also sign, and apply if that makes the quorum")
    .option("--branch <name>", "with --key, commit onto a new branch, for a pull request")
    .option("--proposer <name>", "who asks (default: agent, or the holder of --key)")
    .option("--all", "agree to the paid calls that show how today's base fares")
    .action(
      action<Flags>(async ({ args: [file], options, flags }) => {
        checkUsage(file, options);
        const { chore, expand } = await import("../../commands/expand/expand.js");
        const result =
          file === undefined
            ? await chore(await choresOf(options), { ...options, message: options.message ?? "" })
            : await expand(file, options);
        return verdictOutput(result, { flags });
      }, "junit"),
    );
}

function checkUsage(file: string | undefined, flags: Flags): void {
  const hasChore = CHORES.some((name) => flags[name] !== undefined);
  if (hasChore === (file !== undefined)) {
    throw new HarnessError("USAGE", {
      message: `\`expand\` takes ${hasChore ? "a request file or a chore's flags, and not both" : "a request file, or a chore such as --add-cases or --set"}.`,
      hint: "`frostgate expand --help` lists the chores.",
    });
  }
  if (
    flags.suite !== undefined &&
    (flags.addCases ?? flags.replaceCase ?? flags.relax) === undefined
  ) {
    throw new HarnessError("USAGE", {
      message: "--suite goes with --add-cases, --replace-case or --relax.",
      hint: "Add one of those, or leave it out.",
    });
  }
}

async function choresOf({
  addCases,
  replaceCase,
  relax,
  suite,
  raiseQuorums,
  move,
  ...flags
}: Flags): Promise<Chores> {
  const { parseSetting } = await import("../../commands/expand/amend.js");
  const { publicKeysIn } = await import("../../commands/init/approvers.js");
  const read = <T>(
    given: Pairs | undefined,
    parse: (key: string, text: string) => T,
  ): Record<string, T> =>
    Object.fromEntries(Object.entries(given ?? {}).map(([key, text]) => [key, parse(key, text)]));
  const set = read(flags.set, parseSetting);
  const addApprover = read(flags.addApprover, (_name, file) => publicKeysIn(".", file));
  return { addCases, replaceCase, relax, suite, set, addApprover, raiseQuorums, move };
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
