// Runs an agent's CLI on a case. Its steps are read from what it prints. The relay adds the calls
// that it leaves out, its tokens and its provider's errors.

import { StringDecoder } from "node:string_decoder";
import { hasSkill, skillNameOf, skillsLoaded } from "../../../domain/trajectory.js";
import { refusal, type Transcript } from "../../../domain/transcript.js";
import { HarnessError } from "../../../errors.js";
import { attempt } from "../../../platform/files.js";
import { Snapshot } from "../../../platform/git/snapshot.js";
import type { Finished } from "../../../platform/process.js";
import type { Site } from "../../../platform/sandbox/site.js";
import { plural } from "../../../platform/words.js";
import { GIT_ADDRESS, readEnding, runAttempt, withLog } from "../attempt.js";
import { Endpoint } from "../endpoint.js";
import { type Log, readLog } from "../logs/read-log.js";
import type { Request, Runner } from "../runner.js";
import { type Agent, type AgentConfig, type Cli, findCli, type Turn } from "./agent.js";
import { unprintedByCodex } from "./codex-calls.js";
import {
  type Installation,
  install,
  installServers,
  planInstallation,
  resolveAliases,
} from "./install.js";
import { OUT_OF_TURNS, Relay } from "./relay.js";
import { Traffic, unprintedByClaude, withCalls } from "./traffic.js";

interface Conversation extends Installation {
  cli: Cli;
  inputs: readonly string[];
  /** The skill at whose loading the agent is stopped. */
  awaited: string | undefined;
  timeoutMs: number;
  signal: AbortSignal | undefined;
  /** Stops the agent, and keeps the reason. */
  halt: AbortController;
}

/** How the last turn ended. There is no log if the CLI printed nothing. */
interface LastTurn {
  finished: Finished;
  log: Log | undefined;
}

/** The reason for stopping an agent that has shown all that its case asks. */
const SKILL_LOADED = Symbol("skill loaded");

const UNPRINTED = { "claude-code": unprintedByClaude, codex: unprintedByCodex };

const DEFAULT_TIMEOUT_MS = 600_000;

export function agentRunner(config: AgentConfig, agent: Agent): Runner {
  const timeoutMs = config.timeout ?? DEFAULT_TIMEOUT_MS;
  return {
    version: async (request, { signal }) => (await findCli(agent, request, signal)).version,
    async run(request, context) {
      const { subject, awaitedSkill } = request;
      const { objects, signal, budget } = context;
      const { api } = agent;
      const endpoint = new Endpoint(config, api.vendor, api.path);
      // A provider that hangs must be found out before the attempt's own time is up.
      const provider = { api, config, endpoint, timeoutMs: timeoutMs / 2 };
      const side = Snapshot.of(objects, request.workspace);
      const installation = await planInstallation(agent, side, subject);
      const skill = installation.skills.find(({ file }) => file === subject)?.name;
      const conversation: Conversation = {
        ...installation,
        cli: await findCli(agent, request, signal),
        inputs: request.turns ?? [request.input],
        awaited: awaitedSkill === true ? skill : awaitedSkill,
        timeoutMs,
        signal,
        halt: new AbortController(),
      };
      const transcript = await runAttempt({
        request,
        context,
        sandbox: "strict",
        timeoutMs,
        listsChanges: true,
        install: (files, site) => install(installation, files, site),
        async work(site) {
          const servers = await installServers(request.servers ?? {}, side, site);
          const stop = (reason: unknown): void => conversation.halt.abort(reason);
          const relay = new Relay(provider, budget, stop, new Traffic(installation.holdsSubject));
          const last = await converse(conversation, site, relay, servers).finally(() =>
            relay.close(),
          );
          assertStarted(request, last);
          const ended = await conclude(conversation, last, relay);
          return { ...ended, ...relayed(installation, last.log as Log, relay, site) };
        },
      });
      return skill && !skillNameOf(subject) ? { ...transcript, skill } : transcript;
    },
  };
}

/** Without its server, a case would pass every check that forbids one of the server's tools. */
function assertStarted({ servers = {}, case: id }: Request, { log }: LastTurn): void {
  const name = log?.failedServers?.find((each) => Object.hasOwn(servers, each));
  if (name === undefined) return;
  throw new HarnessError("RUNNER_FAILED", {
    message: `The MCP server ${name} of case ${id} did not start.`,
    hint: "It has only the system's programs and its own files. Install what it needs, or correct the case with `frostgate expand --replace-case`.",
  });
}

/** What the relay adds to the CLI's own account. */
function relayed(
  { agent, subject, skills }: Installation,
  log: Log,
  { traffic, model }: Relay,
  site: Site,
): Partial<Transcript> {
  const { calls, unseen } = UNPRINTED[agent.format](traffic.calls, log, site.seen("workspace"));
  const trajectory = { ...log.trajectory, steps: withCalls(log.trajectory.steps, calls) };
  resolveAliases(trajectory, skills);
  const own = skills.find(({ file }) => file === subject);
  const wasRead = own
    ? hasSkill(skillsLoaded(trajectory, traffic.skills), own.name)
    : traffic.hasSubject;
  return {
    trajectory,
    model,
    skills: [...traffic.skills],
    unseen: traffic.hasGaps ? "calls that the relay could not read or keep" : unseen,
    ...(!wasRead && { unread: true }),
  };
}

/** Throws unless the way in which the agent ended is its own doing. */
async function conclude(
  { agent, cli, halt, timeoutMs, signal }: Conversation,
  last: LastTurn,
  relay: Relay,
): Promise<Transcript> {
  const { finished, log } = last;
  const { reason } = halt.signal;
  if (reason instanceof Error) throw reason;
  const ended = readEnding(finished, "", timeoutMs);
  const { usage: reported, ...logged } = log === undefined ? ended : withLog(ended, log);
  if (log === undefined || (relay.calls === 0 && logged.ending === "crashed")) {
    throw new HarnessError("RUNNER_FAILED", {
      message: `${agent.program} ${cli.version} never called the model. It ${logged.detail ?? "printed no events"}`,
      hint: `Check that it runs, or install another version with \`npm install -g ${agent.package}\`.`,
    });
  }
  const cost = reported?.cost;
  const usage = relay.usage && { usage: { ...relay.usage, ...(cost !== undefined && { cost }) } };
  const seen = { text: log.text, trajectory: log.trajectory, ...usage };
  if (reason === SKILL_LOADED) return { ...seen, ending: "answered", text: "" };
  if (reason === OUT_OF_TURNS) {
    const most = plural(relay.provider.config.max_turns ?? 0, "model call");
    return { ...seen, ending: "truncated", detail: `was not done after ${most} (max_turns)` };
  }
  // Codex prints nothing of its model's refusal, and both CLIs take the provider's for an error.
  const isSpeechless = log.failure !== undefined || (hasAnswered(last) && log.text === "");
  if (log.refused || (relay.wasRefused && isSpeechless)) return { ...seen, ...refusal(log.text) };
  if (!hasAnswered(last)) {
    const delay = finished.stopped === "timeout" ? relay.delay(timeoutMs) : undefined;
    const outage = delay ?? (await relay.outage(log.failure !== undefined, signal));
    if (outage !== undefined) throw relay.provider.endpoint.outage(outage);
  }
  return { ...logged, ...usage };
}

/** Gives the CLI the user's messages one at a time, and reads what it prints. */
async function converse(
  { agent, cli, inputs, skills, plugin, awaited, timeoutMs, signal, halt }: Conversation,
  site: Site,
  relay: Relay,
  servers: Turn["servers"],
): Promise<LastTurn> {
  const origin = await site.serve(relay.server);
  const deadline = Date.now() + timeoutMs;
  let printed = "";
  const read = (): Log => {
    const log = readLog(agent.format, printed, { inputs, version: cli.version });
    resolveAliases(log.trajectory, skills);
    return log;
  };
  const [sandboxed, workspace] = [site.sandbox !== undefined, site.seen("workspace")];
  const everyTurn = { origin, token: relay.token, sandboxed, workspace, plugin, servers };
  let session: string | undefined;
  for (let turn = 0; ; turn += 1) {
    const { args, env } = agent.turn({ ...everyTurn, session });
    const decoder = new StringDecoder();
    const before = printed.length;
    relay.beginTurn();
    const finished = await site.run({
      argv: [cli.program, ...args],
      env: { ...GIT_ADDRESS, ...env },
      input: inputs[turn] ?? "",
      timeoutMs: deadline - Date.now(),
      signal,
      halt: halt.signal,
      onOutput(chunk) {
        printed += decoder.write(chunk);
        if (awaited === undefined || !chunk.includes("\n")) return;
        // A log that cannot be read is reported once the turn is over.
        const loaded = attempt(() => skillsLoaded(read().trajectory, relay.traffic.skills));
        if (hasSkill(loaded ?? [], awaited)) halt.abort(SKILL_LOADED);
      },
    });
    printed = printed.slice(0, printed.lastIndexOf("\n") + 1);
    const log = printed === "" ? undefined : read();
    // With nothing from this turn, the log still ends with the answer to the one before.
    if (log !== undefined && printed.length === before) log.finished = false;
    const last = { finished, log };
    if (turn + 1 === inputs.length || halt.signal.aborted || !hasAnswered(last)) return last;
    session = log?.session;
  }
}

function hasAnswered({ finished, log }: LastTurn): boolean {
  return finished.code === 0 && log?.finished === true && log.failure === undefined && !log.refused;
}
