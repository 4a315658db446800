import * as z from "zod";
import type { Traits } from "../../domain/settings.js";
import { runnerFailed } from "../../errors.js";
import { attempt } from "../../platform/files.js";
import { argv, duration, filledText, flag, list, object } from "../../platform/formats/fields.js";
import type { Finished } from "../../platform/process.js";
import type { Site } from "../../platform/sandbox/site.js";
import { quote } from "../../platform/words.js";
import { readEnding, runAttempt, withLog } from "./attempt.js";
import { LOG_FORMATS, type Log, readLog } from "./logs.js";
import {
  concurrency,
  DEFAULT_TIMEOUT_MS,
  deterministic,
  paid,
  price,
  type Request,
  type Runner,
  runnerKind,
  variable,
} from "./runner.js";

const schema = object({
  type: z.literal("command"),
  command: argv.describe("A program and its arguments, with no shell."),
  env: list(variable).optional().describe("More variables to pass on. Their values are redacted."),
  sees: list(filledText)
    .optional()
    .describe(
      "Globs for the files that it gets besides the subject and the protected files. Default: the whole tree.",
    ),
  sandbox: flag
    .optional()
    .describe(
      "True takes the network and the machine's files away too, and gives it no relay. False does not confine it.",
    ),
  transcript: z.enum(LOG_FORMATS).optional().describe("It prints an agent's log in this format."),
  timeout: duration
    .optional()
    .describe(
      "After it, the program and its children are killed, and the case fails. Default: 5 minutes.",
    ),
  outage_messages: list(filledText)
    .optional()
    .describe("A failing run that prints one of these gives no result, and is resumed later."),
  concurrency,
  deterministic,
  paid,
  price,
});

type Config = z.output<typeof schema>;

const SECRET = /KEY|TOKEN|SECRET|PASS|CRED|AUTH/i;
/** Narrower than SECRET, since MAX_TOKENS or AUTHOR may well be left unset. */
const KEY = /(^|_)((API)?KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)$/i;

/** Runs a program in a fresh copy of one side. */
export const command = runnerKind({
  schema,
  traits: (config) => ({
    reads: "workspace",
    sees: config.sees,
    command: config.command,
    variables: config.env,
    paid: config.paid,
    varies: !config.deterministic,
    reportsOutages: (config.outage_messages ?? []).length > 0,
    trajectory: config.transcript !== undefined,
    sandbox: strictness(config),
  }),
  create: commandRunner,
});

function strictness({ sandbox }: Config): Traits["sandbox"] {
  if (sandbox === undefined) return "default";
  return sandbox ? "strict" : "off";
}

function commandRunner(config: Config): Runner {
  const { timeout: timeoutMs = DEFAULT_TIMEOUT_MS, transcript: format } = config;
  const passed = Object.fromEntries((config.env ?? []).map((name) => [name, process.env[name]]));
  return {
    async run(request, context) {
      assertKeysSet(config);
      // That takes two readings of every file, which a command that only answers need not pay for.
      const listsChanges = Boolean(format ?? request.fixture ?? request.setup ?? request.runs);
      return runAttempt(request, context, {
        sandbox: strictness(config),
        timeoutMs,
        listsChanges,
        async work(site) {
          const finished = await site.run({
            argv: config.command,
            env: { ...passed, ...caseVariables(request, site) },
            given: Object.values(passed),
            input: request.input,
            timeoutMs,
            signal: context.signal,
          });
          assertNoOutage(config, finished);
          const ended = readEnding(finished, finished.stdout, timeoutMs);
          if (format === undefined) return ended;
          const inputs = request.turns ?? [request.input];
          const read = (): Log => readLog(format, ended.text, { inputs });
          // A command that failed owes no log, but what it left of one is kept.
          const log = ended.ending === "answered" ? read() : attempt(read);
          return log === undefined ? ended : withLog(ended, log);
        },
      });
    },
  };
}

/** Without its key a program fails every case, and those failures would stand as results. */
function assertKeysSet({ paid, env = [] }: Config): void {
  const unset = env.find((name) =>
    paid
      ? SECRET.test(name) && !process.env[name]
      : KEY.test(name) && process.env[name] === undefined,
  );
  if (unset === undefined) return;
  throw runnerFailed(
    `${unset} is not set, and the harness passes it to a ${paid ? "paid " : ""}command.`,
    `Set ${unset}${paid ? "" : " (to nothing, if it is not needed)"}, and run the command again.`,
  );
}

/** An agent whose provider is down exits as one that failed does. Only its words tell them apart. */
function assertNoOutage({ outage_messages = [] }: Config, finished: Finished): void {
  const { stopped, code, stdout, stderr } = finished;
  if (code === 0 || stopped !== null) return;
  const printed = `${stdout}\n${stderr}`;
  const at = Math.max(-1, ...outage_messages.map((message) => printed.lastIndexOf(message)));
  if (at === -1) return;
  const [report = ""] = printed.slice(at).split("\n", 1);
  throw runnerFailed(
    `The command reports an outage, so its failure is no result: ${quote(report, 200)}`,
    "Check its key and its provider, and run the command again. It resumes where it stopped.",
  );
}

function caseVariables(request: Request, site: Site): Record<string, string> {
  const { subject, input, turns, history, vars } = request;
  if (subject === "") return {};
  const variables = { FROSTGATE_TARGET: subject, FROSTGATE_ATTEMPT: String(request.attempt) };
  if ((turns ?? history ?? vars) === undefined) return variables;
  const given = JSON.stringify({ id: request.case, input, turns, history, vars });
  return { ...variables, FROSTGATE_CASE: site.writeHome("case.json", given) };
}
