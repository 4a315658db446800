// Where calls are really made: it joins trials to runners, an executor, a journal and progress.

import { randomUUID } from "node:crypto";
import type { Target } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import type { Results } from "../domain/result.js";
import { isInstant } from "../domain/settings.js";
import type { Transcript } from "../domain/transcript.js";
import { countTrials, firstTrials, type Trial, type TrialRange } from "../domain/trial.js";
import { HarnessError } from "../errors.js";
import type { Journal } from "../ledger/archive/journal.js";
import type { Output } from "../ledger/archive/records.js";
import { addVariables } from "../platform/redact.js";
import type { Side } from "../subjects/side.js";
import { Budget, spentOnCall } from "./budget.js";
import { confinementFor } from "./confinement.js";
import { type Call, createRunner, type Executor, inProcessExecutor } from "./executor.js";
import type { RunOptions } from "./options.js";
import { requestFor, runTrials, type Serve } from "./run-trials.js";
import { traitsOf } from "./runners/kinds.js";
import { type Confinement, plainRequest, type RunContext } from "./runners/runner.js";

export interface Recording {
  /** Makes the keys of these calls unique. Equal names may share transcripts on a queue. */
  name?: string | undefined;
  journal?: Journal | undefined;
  /** The calls are paid for, and their transcripts are stored nowhere. */
  isExtra?: boolean | undefined;
  /** Gives a transcript in place of a call, or nothing to have the call made. */
  standIn?: ((...call: Parameters<Serve>) => Transcript | undefined) | undefined;
  onOutput?: ((output: Output) => void) | undefined;
  /** Called once for each real call, made now or before an interruption. */
  onCall?: ((transcript: Transcript, call: Call) => void) | undefined;
}

export interface TrialOptions extends RunOptions {
  /** The change brings code, so no program runs where the sandbox cannot start. */
  needsSandbox?: boolean | undefined;
}

export class TrialRunner {
  readonly budget: Budget;
  private readonly context: RunContext;
  private readonly versions = new Map<Target, Promise<string>>();
  private confinement: Promise<Confinement> | undefined;
  private done = 0;
  private total = 0;

  constructor(
    private readonly loaded: Loaded,
    private readonly options: TrialOptions,
    readonly executor: Executor = inProcessExecutor(options),
  ) {
    addVariables(loaded.harness.settings);
    this.budget = new Budget(loaded.harness.settings.max_cost);
    this.context = { objects: loaded.toolbox.objects, signal: options.signal, budget: this.budget };
  }

  /** The version of a target's agent, under which all its trials here run. Other runners have none. */
  async versionOf(target: Target): Promise<string | undefined> {
    if (!target.traits.picksSkills) return undefined;
    const version = this.versions.get(target) ?? this.askVersion(target);
    this.versions.set(target, version);
    return version;
  }

  /** Counts trials towards the progress total before they start. */
  expect(ranges: readonly TrialRange[]): void {
    this.total += countTrials(ranges);
  }

  /** Runs trials on a side: by default, the attempts that every case of its target gets. */
  async run(
    side: Side,
    ranges: readonly TrialRange[] = firstTrials(side.target),
    recording: Recording = {},
  ): Promise<Results> {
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

  /** Makes the subject's call of one trial, and leaves it ungraded. */
  async runUngraded(side: Side, trial: Trial, recording: Recording): Promise<Transcript> {
    const [{ runner }, request] = [side.target, requestFor(this.loaded, side, trial)];
    const serve = await this.server(side, recording);
    return serve({ key: trial.key, role: "subject", runner, request }, trial);
  }

  /** Makes calls, none of them twice: not within this run, and not after an interruption. */
  caller(
    { name = randomUUID(), journal, isExtra, onCall }: Recording,
    remembersAll: boolean = true,
  ): (call: Call) => Promise<Transcript> {
    const earlier = journal?.transcripts(true);
    const made = new Map<string, Promise<Transcript>>();
    const make = async (call: Call): Promise<Transcript> => {
      let transcript = earlier?.get(call.key);
      if (transcript === undefined) {
        transcript = await this.execute({ ...call, key: `${name}/${call.key}` });
        assertServed(call, transcript);
        journal?.add(call.key, transcript);
        const spent = spentOnCall(call, transcript);
        if (isExtra) this.budget.waste(spent);
        else this.budget.count("accounted", spent);
      }
      onCall?.(transcript, call);
      return transcript;
    };
    return (call) => {
      const transcript = made.get(call.key) ?? make(call);
      if (remembersAll || call.role !== "subject") made.set(call.key, transcript);
      return transcript;
    };
  }

  private async execute(call: Call): Promise<Transcript> {
    if (traitsOf(call.runner).sandbox === undefined) return this.executor.run(call, this.context);
    this.confinement ??= confinementFor(
      this.loaded.harness,
      this.options,
      this.options.needsSandbox ?? false,
    );
    const confinement = await this.confinement;
    return this.executor.run({ ...call, request: { ...call.request, confinement } }, this.context);
  }

  private async askVersion({ runner }: Target): Promise<string> {
    const request = plainRequest("", null);
    const call: Call = { key: randomUUID(), role: "subject", runner, request, asksVersion: true };
    return (await this.execute(call)).text;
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

/** A judge or an auditor that is down is the harness's failure, never the proposal's. */
function assertServed({ role }: Call, { ending, detail }: Transcript): void {
  if ((role !== "judge" && role !== "auditor") || (ending !== "crashed" && ending !== "timed-out"))
    return;
  throw new HarnessError("RUNNER_FAILED", {
    message: `The ${role} ${detail}.`,
    hint: `Fix the ${role}, and run the command again. An evaluation resumes where it stopped.`,
  });
}
