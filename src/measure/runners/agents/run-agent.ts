// Runs an agent's CLI on a case. Its tool calls are read from what it prints, and its tokens and
// its provider's errors from the relay.

import { StringDecoder } from "node:string_decoder";
import { loadedSkill, skillNameOf } from "../../../domain/trajectory.js";
import type { Transcript } from "../../../domain/transcript.js";
import { HarnessError } from "../../../errors.js";
import { attempt } from "../../../platform/files.js";
import { Snapshot } from "../../../platform/git/snapshot.js";
import type { Finished } from "../../../platform/process.js";
import type { Site } from "../../../platform/sandbox/site.js";
import { plural } from "../../../platform/words.js";
import { GIT_ADDRESS, readEnding, runAttempt, withLog } from "../attempt.js";
import { Endpoint } from "../endpoint.js";
import { type Log, readLog } from "../logs/read-log.js";
import type { Runner } from "../runner.js";
import { type Agent, type AgentConfig, type Cli, findCli } from "./agent.js";
import { install, resolveAliases, type Skill, skillsIn } from "./install.js";
import { OUT_OF_TURNS, Relay } from "./relay.js";

interface Conversation {
  agent: Agent;
  cli: Cli;
  inputs: readonly string[];
  skills: readonly Skill[];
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
      const skills = await skillsIn(side, subject);
      const skill = skills.find(({ file }) => file === subject)?.name;
      const conversation: Conversation = {
        agent,
        cli: await findCli(agent, request, signal),
        inputs: request.turns ?? [request.input],
        skills,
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
        install: (files, site) => install({ agent, subject, side, skills }, files, site),
        async work(site) {
          const relay = new Relay(provider, budget, (reason) => conversation.halt.abort(reason));
          const last = await converse(conversation, site, relay).finally(() => relay.close());
          return conclude(conversation, last, relay);
        },
      });
      return skill && !skillNameOf(subject) ? { ...transcript, skill } : transcript;
    },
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
  if (!hasAnswered(last)) {
    const delay = finished.stopped === "timeout" ? relay.delay(timeoutMs) : undefined;
    const outage = delay ?? (await relay.outage(log.failure !== undefined, signal));
    if (outage !== undefined) throw relay.provider.endpoint.outage(outage);
  }
  return { ...logged, ...usage };
}

/** Gives the CLI the user's messages one at a time, and reads what it prints. */
async function converse(
  { agent, cli, inputs, skills, awaited, timeoutMs, signal, halt }: Conversation,
  site: Site,
  relay: Relay,
): Promise<LastTurn> {
  const origin = await site.serve(relay.server);
  const deadline = Date.now() + timeoutMs;
  let printed = "";
  const read = (): Log => {
    const log = readLog(agent.format, printed, { inputs, version: cli.version });
    resolveAliases(log.trajectory, skills);
    return log;
  };
  let session: string | undefined;
  for (let turn = 0; ; turn += 1) {
    const sandboxed = site.sandbox !== undefined;
    const { args, env } = agent.turn({ origin, token: relay.token, sandboxed, session });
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
        if (attempt(() => loadedSkill(read().trajectory, awaited))) halt.abort(SKILL_LOADED);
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
  return finished.code === 0 && log?.finished === true && log.failure === undefined;
}
