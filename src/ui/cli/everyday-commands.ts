import type { Night } from "../../improve/night.js";
import type { PracticeRow } from "../../measure/practice.js";
import { appliedView } from "../report/archive.js";
import { plainTests } from "../report/junit.js";
import { nightView } from "../report/night.js";
import { caseListView, practiceView } from "../report/results.js";
import {
  dollars,
  exitWith,
  type Invocation,
  PROPOSER,
  type Presenter,
  type Program,
  VERDICT,
  wholeNumber,
} from "./program.js";

const NIGHT: Presenter<Night> = {
  view: nightView,
  html: async (night, flags) => (await import("../server/serve.js")).exportNight(night, flags),
};

export function addEverydayCommands(program: Program): void {
  program.commandsGroup("Every day:");
  program
    .command("evaluate")
    .description("score a change against the base's harness, and archive the verdict")
    .argument("[file]", "a patch or a proposal; - is standard input (default: the working tree)")
    .option("--head <ref>", "take the change from a branch or commit")
    .option(
      "--proposer <name>",
      "who proposes it; their approval never counts (default: agent, and its git authors)",
    )
    .option("--id <name>", "name the proposal")
    .option("--again <id>", "evaluate an earlier evaluation's change on the base as it is now")
    .option("--better", "reject it unless it is shown to help")
    .option("--all", "agree to paid calls")
    .option("--queue <url>", "have workers make the calls, through this Redis server")
    .runs(
      async ({ args: [file], options }) =>
        (await import("../../commands/evaluate/evaluate.js")).evaluate({ ...options, file }),
      VERDICT,
    );

  program
    .command("improve")
    .description("run a proposer behind the gate, and leave a branch that is shown to be better")
    .argument("[command...]", "the proposer, after -- (default: the harness's, or its runner)")
    .option("--rounds <count>", "default: 10, or as many as the budget allows", wholeNumber(0))
    .option("--for <duration>", "begin no round after this long, such as 8h")
    .option("--max-calls <count>", "for the whole night", wholeNumber(0))
    .option("--max-cost <dollars>", "for the whole night", dollars)
    .option("--all", "agree to paid calls, up to the harness's limits")
    .option("--subject <path>", "default: every subject that is tested")
    .option("--timeout <duration>", "for the proposer, in one round (default: 10m)")
    .option("--proposer <name>", PROPOSER)
    .runs(
      async ({ args: command, options }) =>
        (await import("../../commands/improve/improve.js")).improve({ ...options, command }),
      { ...NIGHT, exit: exitWith },
    );

  program
    .command("report")
    .description("print the morning report of a night again; also as HTML")
    .argument("[night]", "its id, or the start of that (default: the latest)")
    .runs(
      async ({ args: [id], options }) =>
        (await import("../../commands/improve/read.js")).night(id, options),
      NIGHT,
    );

  program
    .command("try")
    .description("run cases on the working tree, with no verdict and no record")
    .argument("[file]", 'JSON with new texts, {"files": {PATH: TEXT}}; - is standard input')
    .option("--list", "print the cases, and run nothing")
    .repeatable("--case <id>", "a case's id or row number")
    .option("--all", "run every case, and agree to paid calls")
    .option("--subject <path>", "default: the subjects that changed, or all")
    .option("--no-sandbox", "run agents and commands outside the sandbox, with your own rights")
    .runs(
      async ({ args: [file], options }: Invocation<{ case?: string[]; list?: boolean }>) => {
        const { listCases, tryCases } = await import("../../commands/try.js");
        return (options.list ? listCases : tryCases)({ ...options, file, cases: options.case });
      },
      {
        view: (practice) => {
          if ("files" in practice) return caseListView(practice);
          const room = practice.rows.length === 1 ? 200 : 40;
          return practiceView(practice, program.printer.format === "markdown" ? 600 : room);
        },
        junit: ({ rows }) =>
          plainTests("try", rows as PracticeRow[], (row) => `${row.case} (${row.subject})`),
        passes: (practice) => "files" in practice || practice.passed === practice.rows.length,
      },
    );

  program
    .command("status")
    .description("print where an evaluation stands now, and exit with its verdict")
    .argument("<id>", "its id, the start of that, or the proposal's id")
    .runs(
      async ({ id, options }) =>
        (await import("../../commands/review/read.js")).status(id, options),
      VERDICT,
    );

  program
    .command("apply")
    .description("commit exactly the accepted change onto the base")
    .argument("<id>")
    .option("--branch <name>", "commit onto a new branch, for a pull request")
    .option("--all", "for new cases, agree to the paid calls that carry open reviews over")
    .runs(
      async ({ id, options }) =>
        (await import("../../commands/review/apply.js")).apply(id, options),
      {
        view: appliedView,
      },
    );
}
