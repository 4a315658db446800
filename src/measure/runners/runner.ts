// The protocol that every kind of runner follows, and the parts that several share.
import * as z from "zod";
import {
  type Engine,
  RECORDER_KEY_VARIABLE,
  type RunnerConfig,
  type Traits,
} from "../../domain/settings.js";
import type { Case } from "../../domain/suite.js";
import type { ToolCall } from "../../domain/trajectory.js";
import type { Transcript } from "../../domain/transcript.js";
import type { Spent } from "../../domain/trial.js";
import { looseText } from "../../platform/formats/decode.js";
import { flag, object, whole } from "../../platform/formats/fields.js";
import type { Entry } from "../../platform/git/change.js";
import type { ObjectStore } from "../../platform/git/objects.js";
import type { Site } from "../../platform/sandbox/site.js";
import type { Sandbox } from "../../platform/sandbox/view.js";
import { TemplateError } from "../../subjects/prompt/engines.js";

/** What a judge is asked. */
export interface Question {
  kind: "statement" | "dimension";
  /** The statement, or the dimension's name. */
  text: string;
  input: string;
  output: string;
  /** The conversation before `input`. */
  history?: Case["history"];
  vars?: Case["vars"];
  /** Reasoning that came inside the output, and was taken out of it. */
  reasoning?: string | undefined;
  toolCalls?: readonly ToolCall[] | undefined;
  changedFiles?: Transcript["changed"];
}

/** A frozen program that runs in a case's workspace. */
export interface Program {
  argv: readonly string[];
  /** Its own files and folders, by where they go in the workspace. */
  files: Record<string, Entry>;
}

/** The harness's part in how a program is confined. How strictly is the runner's part. */
export interface Confinement extends Omit<Sandbox, "isStrict" | "hasNetwork"> {
  /** False when the harness, or `try --no-sandbox`, turns the sandbox off. */
  isOn: boolean;
  /** The change brings code, so it may not run where the sandbox cannot start. */
  isRequired: boolean;
}

/** One call, as plain JSON. Content travels by git object id, so any machine can serve it. */
export interface Request extends Pick<Case, "input" | "turns" | "history" | "vars"> {
  case: string;
  attempt: number;
  /** The path of the subject's file. Empty for a judge, an auditor or a check script. */
  subject: string;
  /** The blob that holds the subject's text. */
  prompt: string | null;
  /** The engine that its target names. */
  template?: Engine | undefined;
  /** The tree that a command runs in. */
  workspace: string | null;
  files: { name: string; blob: string }[];
  /** Workspace files to read back afterwards. */
  collect: string[];
  /** The tree of the case's `workspace` folder. */
  fixture?: string | undefined;
  setup?: Program | undefined;
  /** MCP servers, by name. */
  servers?: Record<string, Program> | undefined;
  /** The programs of `run` checks, by the JSON of each command as its suite wrote it. */
  runs?: Record<string, Program> | undefined;
  /** The subject may be stopped once this skill has loaded. True stands for its own. */
  awaitedSkill?: string | true | undefined;
  /** For a runner that starts programs. */
  confinement?: Confinement | undefined;
  /** Given to a judge that is a function, which has no use for a prompt. */
  question?: Question;
  /** The JSON Schema of the answer, for a provider that can be held to one. */
  answerSchema?: Record<string, unknown>;
}

/** Counts what one proposal spends. On workers it is kept in the queue. */
export interface Spending {
  /** In dollars. */
  readonly maxCost: number;
  add(spent: Partial<Spent>): void | Promise<void>;
  /** Throws once `maxCost` is reached. */
  assertLeft(): void | Promise<void>;
}

export interface RunContext {
  objects: ObjectStore;
  signal?: AbortSignal | undefined;
  budget?: Spending | undefined;
  /** Wraps the work of a command or an agent, for a caller that has its own use for the workspace. */
  around?(site: Site, work: () => Promise<Transcript>): Promise<Transcript>;
}

/**
 * Serves subjects, judges, auditors and check scripts alike. The subject's own failure is a
 * transcript. Only the harness's failure, such as a bad key, is thrown.
 */
export interface Runner {
  run(request: Request, context: RunContext): Promise<Transcript>;
  /** The version of the agent that would serve such a request on this machine. */
  version?(request: Request, context: RunContext): Promise<string>;
}

export type Role = "subject" | "judge" | "auditor" | "script";

export interface RunnerKind<Config extends RunnerConfig = RunnerConfig> {
  /** An object whose `type` is a literal. */
  schema: z.ZodType<Config> & z.core.$ZodTypeDiscriminable & { shape: { type: z.ZodLiteral } };
  traits(config: Config): Traits;
  /** `functions` are the library caller's options, where `type: function` finds what to call. */
  create(config: Config, use: { role: Role; functions: object }): Runner | Promise<Runner>;
}

/** Infers the type of `config` from the schema. */
export function runnerKind<Config extends RunnerConfig>(
  kind: RunnerKind<Config>,
): RunnerKind<Config> {
  return kind;
}

/** A request that has an input and nothing else. */
export function plainRequest(input: string, workspace: string | null): Request {
  return {
    input,
    case: "",
    attempt: 1,
    subject: "",
    prompt: null,
    workspace,
    files: [],
    collect: [],
  };
}

export const DEFAULT_TIMEOUT_MS = 300_000;

export const variable = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable, never its value")
  .refine((name) => name !== RECORDER_KEY_VARIABLE, "no runner may be given the recorder's key");

export const concurrency = whole(1, 1024)
  .optional()
  .describe("Calls in flight at once, on both sides together. Default: 4.");

export const deterministic = flag
  .optional()
  .describe(
    "The same input always gives the same output, so one attempt will do, and retries need no guard.",
  );

export const paid = flag.optional().describe("Each call costs money, so a run needs --all.");

export const price = object({ input: z.number().min(0), output: z.number().min(0) })
  .optional()
  .describe("{input, output} in dollars per million tokens, for `max_cost`.");

export async function blobText(blob: string | null, { objects }: RunContext): Promise<string> {
  return blob === null ? "" : looseText(await objects.read(blob));
}

/** Remembers the work done on the latest subject, since one run asks about it thousands of times. */
export function forLatestPrompt<T>(
  prepare: (request: Request, context: RunContext) => Promise<T>,
): typeof prepare {
  let latest: { key: string; value: Promise<T> } | undefined;
  return (request, context) => {
    const key = `${request.prompt} ${request.template} ${request.subject}`;
    if (latest?.key !== key) latest = { key, value: prepare(request, context) };
    return latest.value;
  };
}

/** A runner under which a subject that does not render fails its case. */
export function renderingRunner(run: Runner["run"]): Runner {
  const unrendered = (error: unknown): Transcript => {
    if (error instanceof TemplateError)
      return { ending: "crashed", text: "", detail: error.message };
    throw error;
  };
  return { run: (request, context) => run(request, context).catch(unrendered) };
}
