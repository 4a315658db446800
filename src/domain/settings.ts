// What harness.yaml says.
import * as z from "zod";
import {
  duration,
  filledText,
  flag,
  innerPath,
  label,
  list,
  object,
  slug,
  version,
  whole,
} from "../platform/formats/fields.js";
import { LIMITS } from "../platform/limits.js";
import { BUILT_IN_GATES } from "./gate.js";

/** The paid calls that one proposal may make, where the harness sets no `max_calls`. */
export const DEFAULT_MAX_CALLS = 2000;

/** A judge takes several calls for each trial, so it triples the default. */
export function callLimit({ max_calls, judge }: Settings): number {
  return max_calls ?? DEFAULT_MAX_CALLS * (judge === undefined ? 1 : 3);
}

export const AUTO = { min: 2, max: 32 };

export function rangeOf(attempts: Attempts = "auto"): { min: number; max: number } {
  if (typeof attempts === "number") return { min: attempts, max: attempts };
  return attempts === "auto" ? AUTO : attempts;
}

const attempts = z
  .union([
    whole(1, LIMITS.attempts),
    z.literal("auto"),
    object({
      min: whole(1, LIMITS.attempts).default(AUTO.min),
      max: whole(2, LIMITS.attempts).default(AUTO.max),
    }).refine(
      ({ min, max }) => min < max,
      "`max` must be above `min`. For a fixed number of attempts, write that number",
    ),
  ])
  .optional()
  .describe(
    "Attempts per case and side: a number, or `auto` (the default) or {min, max} to measure until sure.",
  );

const caseNoteSchema = object({ suite: slug, case: label, reason: filledText });

const host = z
  .string()
  .regex(
    /^[a-z\d]([a-z\d.-]*[a-z\d])?(:[1-9]\d{0,4})?$/,
    "must be one host in lower case, such as pypi.org or localhost:8080, with no * and no https://",
  )
  .refine((each) => {
    const [name, port = 443] = each.split(":");
    const least = name === "localhost" || name === "127.0.0.1" ? 1024 : 1;
    return Number(port) >= least && Number(port) <= 65_535;
  }, "needs a port up to 65535, and on this machine one from 1024, as in localhost:8080");

const sandboxSchema = object({
  read: list(filledText)
    .optional()
    .describe("More paths that programs can read. A relative one starts at the repository's root."),
  write: list(filledText)
    .optional()
    .describe(
      "More folders that they can write. These are made if need be, and all trials share them.",
    ),
  allow_hosts: list(host)
    .optional()
    .describe("What an agent can reach: HOST (ports 80 and 443) or HOST:PORT."),
  memory_mb: whole(16)
    .optional()
    .describe("For all of one program's processes together. Default: 4096."),
  processes: whole(16).optional().describe("Processes and threads at once. Default: 1024."),
  disk_mb: whole(1)
    .optional()
    .describe("For all the files that one program writes. Default: 2048."),
});

/** The fields whose rules belong to the runners and to signing. */
interface Fields {
  runner: z.ZodType<RunnerConfig>;
  /** A runner that can be asked a question. */
  answerer: z.ZodType<RunnerConfig>;
  variable: z.ZodType<string>;
  publicKey: z.ZodType<string>;
}

/** Its type is left to be inferred, since `Settings` is derived from it. */
export function settingsSchemas({ runner, answerer, variable, publicKey }: Fields) {
  const target = object({
    name: slug,
    match: list(filledText, 1).describe(
      "Globs from the repository's root, where one that starts with ! leaves files out, or path#name for a string inside a file.",
    ),
    benchmarks: list(slug)
      .default([])
      .describe("The ids of the benchmarks that a change must pass."),
    regressions: list(slug)
      .default([])
      .describe("The ids of the regression suites that a change must pass."),
    runner: runner.optional().describe("In place of the harness's runner."),
    attempts,
    template: z
      .enum(["jinja", "mustache"])
      .optional()
      .describe("The engine that renders its subjects."),
    accept: z.literal("better").optional().describe("Reject a change that is not shown to help."),
    improve: label.optional().describe("The metric that says whether a change is better."),
  });

  const approver = object({
    name: label,
    keys: list(publicKey, 1),
    github: z
      .string()
      .regex(/^[A-Za-z\d][\w-]{0,38}$/, "must be a person's GitHub login, with no @")
      .optional()
      .describe(
        "The GitHub login whose comments on a pull request count as this person's decisions.",
      ),
  });

  const settings = object({
    version: version.describe("Rises with each expansion."),
    targets: list(target, 1).describe(
      "What is governed, and the suites that a change to it must pass.",
    ),
    protected: list(filledText)
      .default([])
      .describe(
        "Globs for files that are frozen with the harness. List whatever a script of yours imports.",
      ),
    core: list(filledText)
      .default([])
      .describe("Globs for core logic, any change to which fires `high-risk-gate`."),
    ignore: list(filledText)
      .default([])
      .describe(
        "Globs for files that steer no agent, and need no evaluation. `**` suits a repository that people also work in.",
      ),
    partly_tested: list(filledText)
      .default([])
      .describe(
        "Subjects whose tests are incomplete. Removing half of one's words goes to a person, unless it is shown better.",
      ),
    not_loaded: list(filledText)
      .default([])
      .describe(
        "Fixtures and samples that are named like an agent's files, and that no agent loads.",
      ),
    check_resources: flag
      .optional()
      .describe(
        "With false, the template runner's tests can still reject a skill's resources and pulled-in text, but a pass does not stand in for a person. Default: true.",
      ),
    runner: runner.default({ type: "template" }).describe("What runs a subject."),
    attempts,
    max_calls: whole(0)
      .optional()
      .describe(
        `Paid calls for one proposal, over all its runs. Default: ${DEFAULT_MAX_CALLS}, and three times that with a judge.`,
      ),
    max_cost: z
      .number()
      .positive()
      .optional()
      .describe("Dollars for one proposal, over all its runs."),
    sandbox: z
      .union([flag, sandboxSchema])
      .optional()
      .describe("What programs in the sandbox get. False turns it off, and every verdict says so."),
    retries: z
      .enum(["guarded", "free"])
      .default("guarded")
      .describe("Whether failed tries count against later ones."),
    proposer: answerer
      .optional()
      .describe("Who makes the changes in `improve`. Default: the runner's own model."),
    judge: answerer.optional().describe("The runner that grades what no fixed check can."),
    judge_risk: flag
      .optional()
      .describe(
        "False keeps the harness's model from reading each change for risk. Default: true.",
      ),
    judge_examples: innerPath
      .optional()
      .describe("Labelled rows on which `doctor` measures the judge."),
    auditors: list(object({ name: label, runner: answerer }))
      .default([])
      .describe("Each {name, runner} votes on every change."),
    known_change_types: list(label)
      .default([])
      .describe("Types of change, such as skills/edit, that do not fire `novel-pattern-gate`."),
    approvers: list(approver)
      .default([])
      .describe("Each {name, keys}, with whole lines of SSH .pub files."),
    keep_approvals: flag
      .optional()
      .describe(
        "Approvals still count when the same change is evaluated again on a moved base. Default: false.",
      ),
    notify: object({ url_env: variable })
      .optional()
      .describe("{url_env} names the variable that holds a webhook, which hears of reviews."),
    archive: object({
      remote: z
        .string()
        .regex(/^[^-\s]/, "must be a git remote's name or URL")
        .optional()
        .describe(
          "A git remote's name or URL, to share the archive. Default: it stays on this machine.",
        ),
      branch: z
        .string()
        .regex(/^\w[\w./-]*$/, "must be a branch name")
        .default("frostgate-archive")
        .describe("Each harness needs its own."),
      recorder: publicKey.optional().describe("The public key that must sign every evaluation."),
    })
      .optional()
      .describe("Where the archive is shared, and whose key must sign its verdicts."),
    timeouts: object(Object.fromEntries(BUILT_IN_GATES.map(({ id }) => [id, duration.optional()])))
      .optional()
      .describe(
        "By id, the time-outs of `evidence-gate` and `no-sandbox-gate` (24 hours), and `expansion-gate` (48 hours).",
      ),
    recovering: version
      .optional()
      .describe("The version with which a recovery began. `expand --recovering` writes it."),
    relaxed: list(caseNoteSchema)
      .default([])
      .describe("Each {suite, case, reason} is a test that an amendment made optional."),
    retired: list(caseNoteSchema)
      .default([])
      .describe("Each {suite, case, reason} is a case that an amendment took out of use."),
  });
  return { settings, target, approver };
}

export type Settings = z.output<ReturnType<typeof settingsSchemas>["settings"]>;
export type Attempts = z.output<typeof attempts>;
export type Approver = Settings["approvers"][number];
/** A case that an amendment retired or relaxed, and why. */
export type CaseNote = z.output<typeof caseNoteSchema>;

/** `github` is not for a target to name: it is how a `.prompt.yml` is filled. */
export type Engine = "jinja" | "mustache" | "github";

/** A `runner` as the harness sets it. The other keys belong to its kind. */
export interface RunnerConfig {
  type: string;
  concurrency?: number | undefined;
  readonly [key: string]: unknown;
}

/** All that the rest of Frostgate may know of a runner. Nothing asks for its type. */
export interface Traits {
  /**
   * What it is given of a subject: the one file as a prompt, a file of recorded outputs, the
   * prompt together with a skill's resources, or a workspace of the repository's files.
   */
  reads: "file" | "recording" | "prompt" | "workspace";
  /** Globs for the files in its workspace besides the subject's own. Unset, it gets them all. */
  sees?: readonly string[] | undefined;
  /** It is an agent that picks among skills, so the other governed skills are installed too. */
  picksSkills?: boolean | undefined;
  /** The words of the command that it runs. Those that name files are protected. */
  command?: readonly string[] | undefined;
  /** The environment variables whose values it may pass on, such as the one that holds its key. */
  variables?: readonly string[] | undefined;
  /** Each call costs money. */
  paid?: boolean | undefined;
  /** The same input can give another output. */
  varies?: boolean | undefined;
  /** What the subject prints can stop a run, so a proposer could fake an outage. */
  reportsOutages?: boolean | undefined;
  /** It is a function of the calling program, so it cannot go to a worker and needs no prompt. */
  inProcess?: boolean | undefined;
  /** It is a chat model, whose answer may hold its reasoning. */
  chat?: boolean | undefined;
  /** Its transcripts can hold a trajectory. */
  trajectory?: boolean | undefined;
  /** How it is confined. A strict sandbox has no network. Unset if it starts no program. */
  sandbox?: "strict" | "default" | "off" | undefined;
}

/** Whether an output is only a reading of the subject's file, with nothing to run. */
export function isInstant({ reads }: Traits): boolean {
  return reads === "file" || reads === "recording";
}

export const RECORDER_KEY_VARIABLE = "FROSTGATE_RECORDER_KEY";
