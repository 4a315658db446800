// Runs an agent's CLI on a case. Its steps are read from what it prints. The relay adds the calls
// that it leaves out, its tokens and its provider's errors.
import { mkdirSync, realpathSync, statSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { hasSkill, skillNameOf, skillsLoaded } from "../../../domain/trajectory.js";
import { refusal, type Transcript } from "../../../domain/transcript.js";
import { runnerFailed } from "../../../errors.js";
import { attempt } from "../../../platform/files.js";
import { type Finished, withScratch } from "../../../platform/process.js";
import { findProgram } from "../../../platform/sandbox/bubblewrap.js";
import { Site } from "../../../platform/sandbox/site.js";
import { plural } from "../../../platform/words.js";
import { GIT_ADDRESS, readEnding, runAttempt, sandboxFor, withLog } from "../attempt.js";
import { type Log, readLog } from "../logs.js";
import { Endpoint } from "../models/endpoint.js";
import type { Request, RunContext, Runner } from "../runner.js";
import type { Agent, AgentConfig } from "./clis.js";
import { type Installation, planInstallation, resolveAliases } from "./install.js";
import { OUT_OF_TURNS, Relay } from "./relay.js";
import { Traffic, unprintedByClaude, unprintedByCodex, withCalls } from "./traffic.js";

/** The reason for stopping an agent that has shown all that its case asks. */
const SKILL_LOADED = Symbol("skill loaded");

const UNPRINTED = { "claude-code": unprintedByClaude, codex: unprintedByCodex };

const DEFAULT_TIMEOUT_MS = 600_000;
const VERSION_TIMEOUT_MS = 60_000;

/** Where the CLI is, and its version. */
type Cli = { program: string; version: string };

export function agentRunner(config: AgentConfig, agent: Agent): Runner {
  const timeoutMs = config.timeout ?? DEFAULT_TIMEOUT_MS;
  return {
    version: async (request, { signal }) => (await findCli(agent, request, signal)).version,
    async run(request, context) {
      const endpoint = new Endpoint(config, agent.api);
      const installation = await planInstallation(agent, request, context.objects);
      const cli = await findCli(agent, request, context.signal);
      const plan = { config, agent, cli, endpoint, timeoutMs, installation, request, context };
      return runAttempt(request, context, {
        sandbox: "strict",
        timeoutMs,
        listsChanges: true,
        install: installation.install,
        work: (site) => converse(plan, site),
      });
    },
  };
}

interface AgentRun {
  config: AgentConfig;
  agent: Agent;
  cli: Cli;
  endpoint: Endpoint;
  timeoutMs: number;
  installation: Installation;
  request: Request;
  context: RunContext;
}

/** Gives the CLI the user's messages one at a time, and reads what it prints. */
async function converse(plan: AgentRun, site: Site): Promise<Transcript> {
  const { config, agent, cli, timeoutMs, installation, request } = plan;
  const { budget, signal } = plan.context;
  const { skills, skill, plugin } = installation;
  const inputs = request.turns ?? [request.input];
  const awaited = request.awaitedSkill === true ? skill : request.awaitedSkill;
  const [halt, traffic] = [new AbortController(), new Traffic(installation.holdsSubject)];
  const stop = (reason: unknown): void => halt.abort(reason);
  const servers = await installation.installServers(site);
  // A provider that hangs must be found out before the attempt's own time is up.
  const relay = new Relay(plan.endpoint, { timeoutMs: timeoutMs / 2, budget, stop, traffic });
  const [sandboxed, workspace] = [site.sandbox !== undefined, site.seen("workspace")];
  const everyTurn = { ...config, token: relay.token, sandboxed, workspace, plugin, servers };

  let printed = "";
  const read = (): Log => {
    const log = readLog(config.type, printed, { inputs, version: cli.version });
    resolveAliases(log.trajectory, skills);
    return log;
  };
  let finished!: Finished;
  let log: Log | undefined;
  try {
    const [origin, deadline] = [await site.serve(relay.server), Date.now() + timeoutMs];
    for (const input of inputs) {
      const { args, env } = agent.turn({ ...everyTurn, origin, session: log?.session });
      const [decoder, before] = [new StringDecoder(), printed.length];
      relay.callsLeft = config.max_turns ?? Infinity;
      finished = await site.run({
        argv: [cli.program, ...args],
        env: { ...GIT_ADDRESS, ...env },
        input,
        timeoutMs: deadline - Date.now(),
        signal,
        halt: halt.signal,
        onOutput(chunk) {
          printed += decoder.write(chunk);
          if (awaited === undefined || !chunk.includes("\n")) return;
          // A log that cannot be read is reported once the turn is over.
          const loaded = attempt(() => skillsLoaded(read().trajectory, traffic.skills));
          if (hasSkill(loaded ?? [], awaited)) stop(SKILL_LOADED);
        },
      });
      printed = printed.slice(0, printed.lastIndexOf("\n") + 1);
      log = printed === "" ? undefined : read();
      // With nothing from this turn, the log still ends with the answer to the one before.
      if (log !== undefined && printed.length === before) log.finished = false;
      if (halt.signal.aborted || !hasAnswered(finished, log)) break;
    }
  } finally {
    await relay.close();
  }

  // Without its server, a case would pass every check that forbids one of the server's tools.
  const absent = servers.find(({ name }) => log?.failedServers?.includes(name));
  if (absent !== undefined)
    throw runnerFailed(
      `The MCP server ${absent.name} of case ${request.case} did not start.`,
      "It has only the system's programs and its own files. Install what it needs, or correct the case with `frostgate expand --replace-case`.",
    );
  if (halt.signal.reason instanceof Error) throw halt.signal.reason;
  const ended = readEnding(finished, "", timeoutMs);
  const logged = log === undefined ? ended : withLog(ended, log);
  if (log === undefined || (relay.calls === 0 && logged.ending === "crashed"))
    throw runnerFailed(
      `${agent.program} ${cli.version} never called the model. It ${logged.detail ?? "printed no events"}`,
      `Check that it runs, or install another version with \`npm install -g ${agent.package}\`.`,
    );
  const overruled = await overrule(plan, relay, halt.signal.reason, finished, log);
  const usage = relay.usage && { ...relay.usage, cost: log.usage?.cost };
  return {
    ...(overruled ?? logged),
    usage,
    model: relay.model,
    ...relayed(plan, log, traffic, workspace),
  };
}

function hasAnswered({ code }: Finished, log: Log | undefined): boolean {
  return code === 0 && log?.finished === true && log.failure === undefined && !log.refused;
}

/** Another ending than the CLI's own, if there is one. Throws if its provider is to blame. */
async function overrule(
  { config, timeoutMs, context }: AgentRun,
  relay: Relay,
  stoppedFor: unknown,
  finished: Finished,
  log: Log,
): Promise<Transcript | undefined> {
  if (stoppedFor === SKILL_LOADED) return { ending: "answered", text: "" };
  if (stoppedFor === OUT_OF_TURNS) {
    const detail = `was not done after ${plural(config.max_turns ?? 0, "model call")} (max_turns)`;
    return { ending: "truncated", text: log.text, detail };
  }
  // Codex prints nothing of its model's refusal, and both CLIs take the provider's for an error.
  const isSpeechless = log.failure !== undefined || (hasAnswered(finished, log) && log.text === "");
  if (log.refused || (relay.wasRefused && isSpeechless)) return refusal(log.text);
  if (hasAnswered(finished, log)) return undefined;
  const delay = finished.stopped === "timeout" ? relay.delay(timeoutMs) : undefined;
  const outage = delay ?? (await relay.outage(log.failure !== undefined, context.signal));
  if (outage !== undefined) throw relay.endpoint.outage(outage);
}

/** What the relay adds to the CLI's own account. */
function relayed(
  { config, installation, request }: AgentRun,
  log: Log,
  traffic: Traffic,
  workspace: string,
): Partial<Transcript> {
  const { calls, unseen } = UNPRINTED[config.type](traffic.calls, log, workspace);
  const trajectory = { ...log.trajectory, steps: withCalls(log.trajectory.steps, calls) };
  const { skill, skills } = installation;
  resolveAliases(trajectory, skills);
  const loaded = skillsLoaded(trajectory, traffic.skills);
  const wasRead = skill === undefined ? traffic.hasSubject : hasSkill(loaded, skill);
  return {
    trajectory,
    skills: [...traffic.skills],
    unseen: traffic.hasGaps ? "calls that the relay could not read or keep" : unseen,
    ...(!wasRead && { unread: true }),
    ...(skill && !skillNameOf(request.subject) && { skill }),
  };
}

const versions = new Map<string, string>();

/** Finds an agent's CLI on PATH, and asks it for its version. */
async function findCli(agent: Agent, request: Request, signal?: AbortSignal): Promise<Cli> {
  const hint = `Install it with \`npm install -g ${agent.package}\`, and run the command again.`;
  const onPath = findProgram(agent.program);
  if (onPath === undefined)
    throw runnerFailed(`The runner needs \`${agent.program}\`, which is not on PATH.`, hint);
  const [program, sandbox] = [realpathSync(onPath), sandboxFor(request, "strict")];
  // A worker lives long enough to see the CLI upgraded.
  const name = `${program} ${statSync(program).ctimeMs} ${sandbox === undefined}`;
  const known = versions.get(name);
  if (known !== undefined) return { program, version: known };

  const finished = await withScratch((scratch) => {
    const site = new Site(scratch, sandbox);
    mkdirSync(site.workspace);
    return site.run({
      argv: [program, "--version"],
      env: {},
      timeoutMs: VERSION_TIMEOUT_MS,
      signal,
    });
  });
  const { ending, text, detail } = readEnding(finished, finished.stdout, VERSION_TIMEOUT_MS);
  const version = ending === "answered" ? /\d+\.\d+\.\d+\S*/.exec(text)?.[0] : undefined;
  if (version === undefined)
    throw runnerFailed(`\`${program} --version\` ${detail ?? "printed no version"}`, hint);
  versions.set(name, version);
  return { program, version };
}
