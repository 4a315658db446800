// Who makes the changes: our own proposer on a model, or a command or an agent in the sandbox.

import { type Harness, zoneOf } from "../domain/harness.js";
import { isInstant, type RunnerConfig } from "../domain/settings.js";
import { type Transcript, timedOut } from "../domain/transcript.js";
import { badUsage } from "../errors.js";
import { inProcessExecutor } from "../measure/executor.js";
import type { RunOptions } from "../measure/options.js";
import type { PracticeRow } from "../measure/practice.js";
import type { RunnerFunction } from "../measure/runners/function.js";
import { traitsOf } from "../measure/runners/kinds.js";
import type { Request, RunContext, Spending } from "../measure/runners/runner.js";
import { shellWord } from "../platform/escape.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { folderOf, isUnder } from "../platform/globs.js";
import { LONGEST_TIMER_MS } from "../platform/limits.js";
import { secretsIn } from "../platform/redact.js";
import type { Side, Subject } from "../subjects/side.js";
import type { Brief } from "./brief.js";
import type { Idea } from "./night.js";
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

/** What a proposer is given for one round. */
export interface Task {
  brief: Brief;
  /** The best version so far, with its secrets masked. */
  snapshot: Snapshot;
  timeoutMs: number;
  budget: Spending;
  /** Runs practice cases on that version with some edits. */
  practise(edits: Edits, cases: readonly string[]): Promise<PracticeRow[]>;
}

/** By path, a file's new bytes, as Latin-1 so that JSON can hold them. Null deletes the file. */
export type Edits = Record<string, string | null>;

export interface Proposal extends Pick<Idea, "summary" | "refused"> {
  edits: Edits;
  /** Set if the proposer did not finish, so that its edits do not count. */
  failure?: Pick<Idea, "fate" | "detail"> | undefined;
}

export type Propose = (task: Task) => Promise<Proposal>;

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
  const runner: RunnerConfig | undefined =
    given ?? others.find((each) => !isInstant(traitsOf(each)));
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

/** Whether a file is the subject's own, or a governed one that it loads. */
export function belongsTo(harness: Harness, subject: Subject, path: string): boolean {
  if (path === subject.path) return true;
  const isInSkill = subject.kind === "skill" && isUnder(path, folderOf(subject.path));
  return (isInSkill || subject.loads.has(path)) && zoneOf(harness, path) === "governed";
}

export function withEdits(snapshot: Snapshot, edits: Edits): Promise<Snapshot> {
  const files = new Map<string, Buffer | null>();
  for (const [path, text] of Object.entries(edits))
    files.set(path, text === null ? null : Buffer.from(text, "latin1"));
  return snapshot.withFiles(files);
}

/** Puts a numbered name in place of each secret in some files. `unmask` undoes that in an edit. */
export function maskSecrets(files: ReadonlyMap<string, Buffer>): {
  masked: Edits;
  unmask(edits: Edits): Edits;
} {
  const secrets = secretsIn([...files.values()].map(String))
    .map((secret) => Buffer.from(secret).toString("latin1"))
    .sort((a, b) => b.length - a.length);
  const mask = (text: string): string =>
    secrets.reduce((rest, secret, at) => rest.replaceAll(secret, `REDACTED_SECRET_${at}_`), text);
  const restore = (text: string | null): string | null =>
    text?.replace(/REDACTED_SECRET_(\d+)_/g, (name, at) => secrets[Number(at)] ?? name) ?? null;
  const holders = secrets.length === 0 ? [] : [...files];
  return {
    masked: Object.fromEntries(
      holders.map(([path, bytes]) => [path, mask(bytes.toString("latin1"))]),
    ),
    unmask: (edits) =>
      Object.fromEntries(Object.entries(edits).map(([path, text]) => [path, restore(text)])),
  };
}

export function findFailure({ ending, detail }: Transcript): Proposal["failure"] {
  if (ending === "answered") return undefined;
  if (ending === "timed-out") return { fate: "timed_out", detail: "" };
  return { fate: "crashed", detail: `it ${detail}` };
}

/** Makes a proposer's one call of a round. */
export async function callProposer(
  { proposer: { runner }, options }: Setting,
  { snapshot: { objects }, timeoutMs, budget }: Task,
  request: Request,
  context: Pick<RunContext, "around" | "signal"> = {},
): Promise<Transcript> {
  // A runner takes a model's silence for an outage, so the round's time is kept out here.
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), Math.min(timeoutMs, LONGEST_TIMER_MS));
  const signal = AbortSignal.any([late.signal, context.signal ?? [], options.signal ?? []].flat());
  const patient = { ...runner, timeout: Math.min(4 * timeoutMs + 1_000, LONGEST_TIMER_MS) };
  const call = { key: "", role: "subject", runner: patient, request } as const;
  const transcript = await inProcessExecutor({ runner: options.propose ?? options.runner })
    .run(call, { ...context, objects, budget, signal })
    .catch((error: unknown) => {
      if (!late.signal.aborted || options.signal?.aborted) throw error;
      return timedOut(timeoutMs);
    })
    .finally(() => clearTimeout(timer));
  // The budget counts only what has a price, and an agent may report a cost of its own.
  if (runner.price === undefined) await budget.add({ cost: transcript.usage?.cost ?? 0 });
  return transcript;
}
