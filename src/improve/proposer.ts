// Who makes the changes: our own proposer on a model, or a command or an agent in the sandbox.
import type { Harness } from "../domain/harness.js";
import { isInstant, type RunnerConfig } from "../domain/settings.js";
import { type Transcript, timedOut } from "../domain/transcript.js";
import { badUsage } from "../errors.js";
import { inProcessExecutor } from "../measure/executor.js";
import type { RunOptions } from "../measure/options.js";
import type { RunnerFunction } from "../measure/runners/function.js";
import { traitsOf } from "../measure/runners/kinds.js";
import type { Request, RunContext, Spending } from "../measure/runners/runner.js";
import { shellWord } from "../platform/escape.js";
import { LONGEST_TIMER_MS } from "../platform/limits.js";
import type { Side } from "../subjects/side.js";
import type { Proposal, Task } from "./brief.js";
import { canBeRelayed } from "./relay.js";

export interface ProposerOptions extends RunOptions {
  /** A program and its arguments, to run as the proposer. */
  command?: readonly string[] | undefined;
  /** The model for `proposer: {type: function}`. Default: `runner`. */
  propose?: RunnerFunction | undefined;
}

export interface Proposer {
  runner: RunnerConfig;
  /** It works on files, in the sandbox. Otherwise it only answers our own proposer's question. */
  isConfined: boolean;
  /** The model that a command may call. */
  model: RunnerConfig | undefined;
  name: string;
}

/** What stays the same for all of a proposer's rounds. */
export interface Setting {
  proposer: Proposer;
  harness: Harness;
  /** The subjects as the night found them, under each of their targets. */
  sides: readonly Side[];
  options: ProposerOptions;
}

export type Propose = (task: Task, budget: Spending) => Promise<Proposal>;

export function chooseProposer(
  { settings }: Harness,
  sides: readonly Side[],
  { command }: ProposerOptions,
): Proposer {
  const { proposer, judge } = settings;
  const given = command?.length
    ? { ...(proposer?.type === "command" && proposer), type: "command", command }
    : proposer;
  const others = [proposer ?? [], ...sides.map(({ target }) => target.runner), judge ?? []].flat();
  const borrowed = others.find((each) => !isInstant(traitsOf(each)));
  const runner: RunnerConfig | undefined = given ?? (borrowed && withRoomToWrite(borrowed));
  if (runner === undefined)
    throw badUsage(
      "Nobody is named to propose changes, and the harness has no model that could.",
      "Name a program, as in `frostgate improve -- ./propose.sh`, or set `proposer` in the harness.",
    );
  const { picksSkills = false, command: words } = traitsOf(runner);
  const isCommand = runner === given && words !== undefined;
  // Limits that suit an answer to a case would cut off a whole new prompt.
  const { timeout: _timeout, max_tokens: _tokens, max_turns: _turns, ...unlimited } = runner;
  return {
    runner: runner === given ? runner : unlimited,
    isConfined: picksSkills || isCommand,
    model: isCommand ? others.find(canBeRelayed) : undefined,
    name: words?.map(shellWord).join(" ") ?? [runner.type, runner.model ?? []].flat().join(" "),
  };
}

/** A limit that suits the subject's answers would cut off every new version of the subject. */
function withRoomToWrite({ max_tokens: _limit, ...runner }: RunnerConfig): RunnerConfig {
  return runner;
}

/** Makes a proposer's one call of a round. */
export async function callProposer(
  { proposer: { runner }, options }: Setting,
  { snapshot: { objects }, timeoutMs }: Task,
  request: Request,
  context: Omit<RunContext, "objects">,
  settings: object = {},
): Promise<Transcript> {
  // A runner takes a model's silence for an outage, so the round's time is kept out here.
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), Math.min(timeoutMs, LONGEST_TIMER_MS));
  const signal = AbortSignal.any([late.signal, context.signal ?? [], options.signal ?? []].flat());
  const patient = {
    ...runner,
    timeout: Math.min(4 * timeoutMs + 1_000, LONGEST_TIMER_MS),
    ...settings,
  };
  const transcript = await inProcessExecutor({ runner: options.propose ?? options.runner })
    .run({ key: "", role: "subject", runner: patient, request }, { ...context, objects, signal })
    .catch((error: unknown) => {
      if (!late.signal.aborted || options.signal?.aborted) throw error;
      return timedOut(timeoutMs);
    })
    .finally(() => clearTimeout(timer));
  // The budget counts only what has a price, and an agent may report a cost of its own.
  if (runner.price === undefined) await context.budget?.add({ cost: transcript.usage?.cost ?? 0 });
  return transcript;
}
