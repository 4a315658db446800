// An agent's steps in ATIF, Harbor's Agent Trajectory Interchange Format. Only the members that
// Frostgate reads are named here. The rest are stored as they came.

import { posix } from "node:path";
import * as z from "zod";
import { unique } from "../platform/collections.js";

const extra = z.record(z.string(), z.unknown()).nullish();

/** Text, or a list of parts of which some are text. */
const content = z.union([z.string(), z.array(z.looseObject({ text: z.string().nullish() }))]);

const stepSchema = z.looseObject({
  step_id: z.int(),
  source: z.enum(["system", "user", "agent"]),
  message: content,
  tool_calls: z
    .array(
      z.looseObject({
        tool_call_id: z.string(),
        function_name: z.string(),
        arguments: z.record(z.string(), z.unknown()),
        extra,
      }),
    )
    .nullish(),
  observation: z
    .looseObject({
      results: z.array(
        z.looseObject({ source_call_id: z.string().nullish(), content: content.nullish(), extra }),
      ),
    })
    .nullish(),
  extra,
});

export const trajectorySchema = z.looseObject({
  schema_version: z.string(),
  agent: z.looseObject({ name: z.string(), version: z.string() }),
  steps: z.array(stepSchema),
  get subagent_trajectories(): z.ZodOptional<z.ZodNullable<z.ZodArray<typeof trajectorySchema>>> {
    return z.array(trajectorySchema).nullish();
  },
  extra,
});

export type Trajectory = z.output<typeof trajectorySchema>;
export type Step = z.output<typeof stepSchema>;

export interface ToolCall {
  step: number;
  tool: string;
  args: Record<string, unknown>;
  /** What the tool returned, as text. */
  output: string;
  failed: boolean;
  /** Only the relay knows of it. The agent's tools can call that too, so it proves no success. */
  relayed?: true;
  /** The line that it typed into a running program. */
  typed?: string;
}

export function contentText(value: z.output<typeof content> | null | undefined): string {
  return typeof value === "string" ? value : (value ?? []).map(({ text }) => text ?? "").join("");
}

/** A step that was copied in as context belongs to an earlier run. */
export function isOwnStep({ is_copied_context }: Step): boolean {
  return is_copied_context !== true;
}

/** It stands even when it is empty: an earlier one answered something else. */
export function lastMessage({ steps }: Trajectory): string {
  return contentText(steps.findLast(({ source }) => source === "agent")?.message);
}

/** What OpenHands, smolagents and Cline call the tool through which they answer. */
const ANSWER_TOOL = /^(?:finish|final_answer|attempt_completion)$/i;

/** What the agent's last step told its user. */
export function answerIn({ steps }: Trajectory): string {
  const last = steps.findLast((step) => step.source === "agent" && isOwnStep(step));
  const call = last?.tool_calls?.findLast(({ function_name }) => ANSWER_TOOL.test(function_name));
  const { message, answer, result } = call?.arguments ?? {};
  const given = message ?? answer ?? result ?? "";
  return (typeof given === "string" ? given : JSON.stringify(given)) || contentText(last?.message);
}

/** Every call in order, and then those of the subagents whose trajectories are embedded. */
export function toolCallsOf({ steps, subagent_trajectories: subagents }: Trajectory): ToolCall[] {
  return [...steps.flatMap(callsIn), ...(subagents ?? []).flatMap(toolCallsOf)];
}

function callsIn({ step_id, tool_calls, observation }: Step): ToolCall[] {
  const results = observation?.results ?? [];
  const unnamed = results.filter(({ source_call_id }) => !source_call_id);
  return (tool_calls ?? []).map((call): ToolCall => {
    // ATIF lets a result leave out the id of its call. Such results are taken in order.
    const result =
      results.find((each) => each.source_call_id === call.tool_call_id) ?? unnamed.shift();
    return {
      step: step_id,
      tool: call.function_name,
      args: call.arguments,
      output: contentText(result?.content),
      failed: result?.extra?.is_error === true,
      ...(call.extra?.relayed === true && { relayed: true }),
      ...(typeof call.extra?.typed === "string" && { typed: call.extra.typed }),
    };
  });
}

/** What Claude Code, Codex, Gemini CLI, Cursor, Copilot, OpenHands and others call their shell. */
const SHELL_TOOL =
  /^(?:bash|powershell|terminal|(?:local_)?shell|command_execution|execute_bash|run_in_terminal|(?:shell|bash|exec|execute|run_shell|run_terminal)_(?:command|cmd))$/i;

const WRAPPED = /^(?:\S*\/)?(?:ba|z|da)?sh -l?c ((?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\])+)$/s;

/** The command of a call to any agent's shell tool. Undefined for a call to another tool. */
export function shellCommand(call: Pick<ToolCall, "tool" | "args" | "typed">): string | undefined {
  const { tool, args, typed } = call;
  if (!SHELL_TOOL.test(tool)) return typed;
  const command = args.command ?? args.cmd ?? args.keystrokes;
  // Codex wraps each command in `bash -lc`, as a list of words or as one quoted line.
  if (Array.isArray(command))
    return command.length === 3 && /^-l?c$/.test(command[1]) ? `${command[2]}` : command.join(" ");
  if (typeof command !== "string") return JSON.stringify(args);
  const inner = WRAPPED.exec(command)?.[1];
  return inner === undefined ? command : unquoted(inner);
}

function unquoted(word: string): string {
  return word.replace(
    /'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)/gs,
    (_all, single?: string, double?: string, escaped?: string) =>
      single ?? double?.replace(/\\(["\\$`])/g, "$1") ?? escaped ?? "",
  );
}

/** The name of the skill whose SKILL.md this is: that of its folder. */
export function skillNameOf(path: string): string | undefined {
  return /(?:^|\/)([^/*]+)\/SKILL\.md$/i.exec(posix.normalize(path))?.[1];
}

/** The skills that an agent was `given`, and those that it loaded with a tool or read the SKILL.md of. */
export function skillsLoaded(trajectory: Trajectory, given: Iterable<string> = []): string[] {
  return unique([...toolCallsOf(trajectory).flatMap(skillsLoadedBy), ...given]);
}

/** A plugin's skill is loaded as "plugin:name", and also answers to its own name. */
export function hasSkill(loaded: readonly string[], name: string): boolean {
  return loaded.some((each) => each === name || each.endsWith(`:${name}`));
}

function skillsLoadedBy(call: ToolCall): string[] {
  const { tool, args, failed, output } = call;
  const command = shellCommand(call);
  // `cat SKILL.md && make` can fail after it has printed the skill.
  if (command !== undefined)
    return failed && !/^\W*description:/m.test(output) ? [] : skillsReadBy(command, args.workdir);
  if (failed) return [];
  if (/^(?:activate_)?skill$/i.test(tool)) {
    const name = args.skill ?? args.name ?? args.command;
    return typeof name === "string" ? [name.trim().replace(/^\//, "")] : [];
  }
  if (!/(?:^|_)(?:read|view)/i.test(tool) && args.command !== "view") return [];
  return Object.values(args).flatMap(
    (path) => (typeof path === "string" && skillNameOf(path)) || [],
  );
}

/** Programs that print a file. Listing a SKILL.md, or searching it, does not load it. */
const PRINTS_FILE = /^(?:\S*\/)?(?:cat|sed|head|tail|nl|awk|less|more|bat|get-content)$/i;

function skillsReadBy(command: string, workdir: unknown): string[] {
  let folder = typeof workdir === "string" ? workdir : "";
  return command.split(/[;&|\n()]/).flatMap((part) => {
    // What follows `>` is written, not read.
    const [program = "", ...words] = unquoted(part)
      .replace(/>.*/, "")
      .trim()
      .split(/[\s<]+/);
    if (program === "cd") folder = posix.join(folder, words[0] ?? "");
    if (!PRINTS_FILE.test(program)) return [];
    return words.flatMap((word) => skillNameOf(posix.join(folder, word)) ?? []);
  });
}
