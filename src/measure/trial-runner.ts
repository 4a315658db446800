// Where calls are really made: it joins trials to runners, an executor, a journal and progress.

import { randomUUID } from "node:crypto";
import type { Target } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import type { Results } from "../domain/result.js";
import { callLimit, isInstant } from "../domain/settings.js";
import type { Transcript } from "../domain/transcript.js";
import { countPaidCalls, countTrials, type Trial, type TrialRange } from "../domain/trial.js";
import { runnerFailed } from "../errors.js";
import type { Journal } from "../ledger/archive/journal.js";
import type { Output } from "../ledger/archive/records.js";
import { sumBy } from "../platform/collections.js";
import { addVariables } from "../platform/redact.js";
import type { Usage } from "../policy/evaluation.js";
import type { Price } from "../policy/next-trials.js";
import type { Side } from "../subjects/side.js";
import { assertAffordable, Budget, NO_USAGE } from "./budget.js";
import { confinementFor } from "./confinement.js";
import {
  type Call,
  createRunner,
  type Executor,
  inProcessExecutor,
  spentOnCall,
} from "./executor.js";
import type { RunOptions } from "./options.js";
import { requestFor } from "./request.js";
import { runTrials, type Serve } from "./run-trials.js";
import { traitsOf } from "./runners/kinds.js";
import { type Confinement, plainRequest, type RunContext } from "./runners/runner.js";

export interface Recording {
  /** Makes the keys of these calls unique. Equal names may share transcripts on a queue. */
  name?: string | undefined;
  /** Without one, the calls are paid for and their transcripts are stored nowhere. */
  journal?: Journal | undefined;
  /** Gives a transcript in place of a call, or nothing to have the call made. */
  standIn?: ((...call: Parameters<Serve>) => Transcript | undefined) | undefined;
  onOutput?: ((output: Output) => void) | undefined;
  /** Called once for each real call, made now or before an interruption. */
  onCall?: ((transcript: Transcript) => void) | undefined;
}

export interface TrialOptions extends RunOptions {
  /** The change brings code, so no program runs where the sandbox cannot start. */
  needsSandbox?: boolean | undefined;
}

export class TrialRunner {
  readonly budget: Budget;
  /** The calls that it has made, or has taken over from an interrupted run. */
  readonly usage: Usage = { ...NO_USAGE };
  private readonly counted = new Set<string>();
  private readonly context: RunContext;
  private readonly versions = new Map<Target, Promise<Transcript>>();
  private confinement: Promise<Confinement> | undefined;
  private done = 0;
  private total = 0;

  constructor(
    readonly loaded: Loaded,
    private readonly options: TrialOptions,
    private readonly executor: Executor = inProcessExecutor(options),
  ) {
    addVariables(loaded.harness.settings);
    this.budget = new Budget(loaded.harness.settings.max_cost);
    this.context = { objects: loaded.toolbox.objects, signal: options.signal, budget: this.budget };
  }

  /** The version of a target's agent, under which all its trials here run. Other runners have none. */
  async versionOf(target: Target): Promise<string | undefined> {
    if (!target.traits.picksSkills) return undefined;
    const [{ runner }, request] = [target, plainRequest("", null)];
    const asked =
      this.versions.get(target) ??
      this.execute({ key: randomUUID(), role: "subject", runner, request, asksVersion: true });
    this.versions.set(target, asked);
    return (await asked).text;
  }

  /** Throws unless so many more paid calls were agreed to, and fit within `max_calls`. */
  assertAffordable(price: number | Price): void {
    const limit = callLimit(this.loaded.harness.settings);
    assertAffordable(price, limit, this.options.all, this.budget.spent.calls);
  }

  /** Whether all these runs would fit within `max_calls`. */
  fits(side: Side, ...runs: readonly TrialRange[][]): boolean {
    const calls = sumBy(runs, (ranges) => this.priceOf(side, ranges));
    return this.budget.spent.calls + calls <= callLimit(this.loaded.harness.settings);
  }

  /** The paid calls that some trials take, less those that a journal holds. */
  priceOf({ target }: Side, ranges: readonly TrialRange[], journal?: Journal): number {
    return countPaidCalls(this.loaded.harness, target, ranges, journal?.transcripts());
  }

  /** Counts trials towards the progress total before they start. */
  expect(ranges: readonly TrialRange[]): void {
    this.total += countTrials(ranges);
  }

  async run(side: Side, ranges: readonly TrialRange[], recording: Recording): Promise<Results> {
    const { loaded, executor, options } = this;
    const { judge } = loaded.harness.settings;
    const capacity = executor.capacity(side.target.runner) + (judge ? executor.capacity(judge) : 0);
    return runTrials(side, ranges, {
      loaded,
      serve: await this.server(side, recording),
      width: 2 * capacity,
      signal: options.signal,
      onOutput: recording.onOutput,
      onTrials: (count) => {
        this.done += count;
        const total = Math.max(this.done, this.total);
        options.onProgress?.({ kind: "trials", done: this.done, total });
      },
    });
  }

  /** Runs trials that are not stored, to learn whether those that are can be trusted. */
  runAgain(
    side: Side,
    ranges: readonly TrialRange[],
    onOutput: Recording["onOutput"],
  ): Promise<Results> {
    this.assertAffordable(this.priceOf(side, ranges));
    this.expect(ranges);
    return this.run(side, ranges, { onOutput });
  }

  /** The same for one trial, which is left ungraded. */
  async repeat(side: Side, trial: Trial): Promise<Transcript> {
    const request = requestFor(this.loaded, side, trial);
    const call: Call = { key: trial.key, role: "subject", runner: side.target.runner, request };
    this.assertAffordable(spentOnCall(call).calls);
    return (await this.server(side, {}))(call, trial);
  }

  /** Makes calls, none of them twice: not within this run, and not after an interruption. */
  caller(
    { name = randomUUID(), journal, onCall }: Recording,
    remembersAll: boolean = true,
  ): (call: Call) => Promise<Transcript> {
    const earlier = journal?.transcripts(true);
    const made = new Map<string, Promise<Transcript>>();
    const make = async (call: Call): Promise<Transcript> => {
      const named = { ...call, key: `${name}/${call.key}` };
      let transcript = earlier?.get(call.key);
      if (transcript === undefined) {
        transcript = await this.execute(named);
        assertServed(call, transcript);
        journal?.add(call.key, transcript);
        if (journal) this.budget.count("accounted", spentOnCall(call, transcript));
        else this.budget.waste(spentOnCall(call, transcript));
      }
      this.countUsage(named, transcript);
      onCall?.(transcript);
      return transcript;
    };
    return (call) => {
      const transcript = made.get(call.key) ?? make(call);
      if (remembersAll || call.role !== "subject") made.set(call.key, transcript);
      return transcript;
    };
  }

  /** Each turn of a case is a call, as in its price. A case that its runner cannot take makes none. */
  private countUsage({ key, request }: Call, { ending, usage: used }: Transcript): void {
    if (this.counted.has(key)) return;
    this.counted.add(key);
    const { usage } = this;
    usage.calls += ending === "unsupported" ? 0 : (request.turns?.length ?? 1);
    usage.input_tokens += used?.input ?? 0;
    usage.output_tokens += used?.output ?? 0;
    if (used?.cost) usage.cost = (usage.cost ?? 0) + used.cost;
  }

  private async execute(call: Call): Promise<Transcript> {
    if (traitsOf(call.runner).sandbox === undefined) return this.executor.run(call, this.context);
    const { loaded, options } = this;
    this.confinement ??= confinementFor(loaded.harness, options, options.needsSandbox ?? false);
    const confinement = await this.confinement;
    return this.executor.run({ ...call, request: { ...call.request, confinement } }, this.context);
  }

  private async server(side: Side, recording: Recording): Promise<Serve> {
    const { runner, traits, suites } = side.target;
    const reader = isInstant(traits) ? await createRunner({ runner, role: "subject" }) : undefined;
    const repeatsCases = suites.some(({ supersedes }) => supersedes !== undefined);
    const caller = this.caller(recording, repeatsCases);
    const live = async (call: Call): Promise<Transcript> =>
      caller(
        call.role === "subject" ? { ...call, version: await this.versionOf(side.target) } : call,
      );
    return async (call, trial, question) => {
      const { role, request } = call;
      const transcript =
        recording.standIn?.(call, trial, question) ??
        (await (role === "subject" && reader ? reader.run(request, this.context) : live(call)));
      if (request.collect.length === 0 || side.workspace !== null) return transcript;
      const files = request.collect.map((path) => [path, side.files[path] ?? null] as const);
      return { ...transcript, files: Object.fromEntries(files) };
    };
  }
}

export function hasCrashed({ ending }: Transcript): boolean {
  return ending === "crashed" || ending === "timed-out";
}

/** A judge or an auditor that is down is the harness's failure, never the proposal's. */
function assertServed({ role }: Call, transcript: Transcript): void {
  if ((role !== "judge" && role !== "auditor") || !hasCrashed(transcript)) return;
  throw runnerFailed(
    `The ${role} ${transcript.detail}.`,
    `Fix the ${role}, and run the command again. An evaluation resumes where it stopped.`,
  );
}
