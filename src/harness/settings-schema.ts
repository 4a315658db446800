import * as z from "zod";
import { BUILT_IN_GATES } from "../domain/gate.js";
import { AUTO, DEFAULT_MAX_CALLS, isInstant, type Settings } from "../domain/settings.js";
import { runnerSchema, traitsOf } from "../measure/runners/kinds.js";
import { variable } from "../measure/runners/runner.js";
import {
  duration,
  filledText,
  flag,
  innerPath,
  label,
  list,
  object,
  slug,
  text,
  version,
  whole,
} from "../platform/formats/fields.js";
import { LIMITS } from "../platform/limits.js";
import { parsePublicKey } from "../platform/ssh-key.js";

const publicKey = text.transform((line, context) => {
  const key = parsePublicKey(line);
  if (key !== null) return key;
  const message =
    'this is not an SSH public key. Paste the whole line of a .pub file, "ssh-ed25519 AAAA..."';
  context.addIssue({ code: "custom", message });
  return z.NEVER;
});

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

const answerer = runnerSchema.refine(
  (runner): boolean => !isInstant(traitsOf(runner)),
  "this runner cannot answer a question. Use openai, anthropic, command or function",
);

export const targetSchema = object({
  name: slug,
  match: list(filledText, 1).describe(
    "Globs from the repository root, or path#name for a string inside a file.",
  ),
  benchmarks: list(slug).default([]),
  regressions: list(slug).default([]),
  runner: runnerSchema.optional(),
  attempts,
  template: z
    .enum(["jinja", "mustache"])
    .optional()
    .describe("The engine that renders its subjects."),
  accept: z.literal("better").optional().describe("Reject a change that is not shown to help."),
  improve: label.optional().describe("The metric that says whether a change is better."),
});

export const approverSchema = object({ name: label, keys: list(publicKey, 1) });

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
  read: list(filledText).optional().describe("More paths that they can read."),
  write: list(filledText).optional().describe("Folders that they can write besides the workspace."),
  allow_hosts: list(host)
    .optional()
    .describe("What an agent can reach: HOST (ports 80 and 443) or HOST:PORT."),
  memory_mb: whole(16).optional(),
  processes: whole(16).optional().describe("Threads count too."),
  disk_mb: whole(1).optional(),
});

export const settingsSchema = object({
  version,
  targets: list(targetSchema, 1),
  protected: list(filledText)
    .default([])
    .describe("Frozen with the harness. A proposal may not touch them."),
  core: list(filledText).default([]).describe("Core logic, for the high-risk gate."),
  ignore: list(filledText).default([]).describe("Paths that need no evaluation."),
  partly_tested: list(filledText)
    .default([])
    .describe("Subjects whose tests are incomplete. Removing half of one goes to a person."),
  not_loaded: list(filledText)
    .default([])
    .describe(
      "Fixtures and samples that are named like an agent's files, and that no agent loads.",
    ),
  check_resources: flag
    .optional()
    .describe(
      "With false, the template runner's tests do not vouch for a skill's resources and pulled-in text.",
    ),
  runner: runnerSchema.default({ type: "template" }),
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
  retries: z.enum(["guarded", "free"]).default("guarded"),
  proposer: answerer
    .optional()
    .describe("Who makes the changes in `improve`. Default: the runner's own model."),
  judge: answerer.optional(),
  judge_risk: flag
    .optional()
    .describe("False keeps the harness's model from reading each change for risk."),
  judge_examples: innerPath
    .optional()
    .describe("Labelled rows on which `doctor` measures the judge."),
  auditors: list(object({ name: label, runner: answerer })).default([]),
  known_change_types: list(label).default([]).describe("Such as skills/edit."),
  approvers: list(approverSchema).default([]),
  keep_approvals: flag
    .optional()
    .describe("Approvals still count when the same change is evaluated again on a moved base."),
  notify: object({ url_env: variable })
    .optional()
    .describe("The environment variable that holds a webhook, which hears of reviews."),
  archive: object({
    remote: z
      .string()
      .regex(/^[^-\s]/, "must be a git remote's name or URL")
      .optional(),
    branch: z
      .string()
      .regex(/^\w[\w./-]*$/, "must be a branch name")
      .default("frostgate-archive"),
    recorder: publicKey.optional().describe("The public key that must sign every evaluation."),
  }).optional(),
  timeouts: object(Object.fromEntries(BUILT_IN_GATES.map(({ id }) => [id, duration.optional()])))
    .optional()
    .describe("The time-outs of the built-in gates."),
  recovering: version.optional().describe("Written by `expand --recovering`."),
  relaxed: list(caseNoteSchema).default([]).describe("Tests that an amendment made optional."),
  retired: list(caseNoteSchema).default([]).describe("Cases that an amendment took out of use."),
}) satisfies z.ZodType<Settings>;
