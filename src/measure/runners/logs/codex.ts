// The log of `codex exec --json`.
import * as z from "zod";
import { contentText } from "../../../domain/trajectory.js";
import type { TrialUsage } from "../../../domain/transcript.js";
import { isRecord } from "../../../platform/digest.js";
import {
  type Log,
  type LogContext,
  logLines,
  parseLine,
  StepWriter,
  totalUsage,
  UnreadableLog,
} from "./log.js";

const errorSchema = z.object({ message: z.string() });

const itemSchema = z.looseObject({
  id: z.string(),
  type: z.string(),
  text: z.string().optional(),
  status: z.string().optional(),
  command: z.string().optional(),
  aggregated_output: z.string().nullish(),
  exit_code: z.number().nullish(),
  // Other kinds of item may use these two keys for something else.
  result: z
    .object({ content: z.array(z.object({ text: z.string().optional() })) })
    .nullish()
    .catch(null),
  error: errorSchema.nullish().catch(null),
});

const eventSchema = z.object({
  thread_id: z.string().optional(),
  item: itemSchema.optional(),
  usage: z.object({ input_tokens: z.number(), output_tokens: z.number() }).optional(),
  error: errorSchema.optional(),
});

type Item = z.output<typeof itemSchema>;

/** Any other item is a tool call, so that a kind which Codex adds later is not overlooked. */
const NOT_CALLS = new Set(["agent_message", "reasoning", "plan", "todo_list", "error"]);

export function readCodexLog(text: string, { inputs, version = "unknown" }: LogContext): Log {
  const writer = new StepWriter(inputs);
  const usageByThread = new Map<string | undefined, TrialUsage>();
  // A call is printed when it starts and when it ends, and only the second has all its arguments.
  const argumentsById = new Map<string, Record<string, unknown>>();
  let turn: Pick<Log, "text" | "finished" | "failure"> | undefined;
  let session: string | undefined;

  for (const line of logLines(text)) {
    const { type } = line.event;
    if (!/^(thread|turn|item)\./.test(String(type))) continue;
    const { thread_id, item, usage, error } = parseLine(eventSchema, line);
    session = thread_id ?? session;
    if (turn === undefined || type === "turn.started") turn = { text: "", finished: false };
    if (type === "turn.started") {
      writer.startTurn();
      argumentsById.clear();
    }
    turn.finished ||= type === "turn.completed" || type === "turn.failed";
    if (type === "turn.failed") turn.failure = error?.message ?? "the turn failed";
    // Each report counts the whole thread so far.
    if (usage)
      usageByThread.set(session, { input: usage.input_tokens, output: usage.output_tokens });
    if (item === undefined) continue;

    const isDone = type === "item.completed";
    if (!NOT_CALLS.has(item.type)) {
      const { tool, args } = readCall(item);
      const started = argumentsById.get(item.id);
      if (started === undefined) writer.call(writer.agentStep(), item.id, tool, args);
      argumentsById.set(item.id, Object.assign(started ?? args, args));
      if (isDone) writer.result(item.id, readOutput(item), hasFailed(item));
    } else if (isDone && item.type === "agent_message") {
      turn.text = item.text ?? "";
      writer.agentStep({ message: turn.text });
    } else if (isDone && item.type === "reasoning") {
      writer.agentStep({ reasoning_content: item.text });
    }
  }
  if (turn === undefined) throw new UnreadableLog("holds none of its events");

  const usage = totalUsage(usageByThread.values());
  const trajectory = writer.trajectory({ name: "codex", version }, usage);
  return { ...turn, trajectory, usage, session };
}

function readCall(item: Item): { tool: string; args: Record<string, unknown> } {
  const { id: _id, type, status: _status, result: _result, error: _error, ...rest } = item;
  if (type === "command_execution") return { tool: "shell", args: { command: item.command ?? "" } };
  if (type !== "mcp_tool_call") return { tool: type, args: rest };
  // Claude Code names MCP tools so, and one suite then serves both.
  const tool = `mcp__${item.server}__${item.tool}`;
  return { tool, args: isRecord(item.arguments) ? item.arguments : {} };
}

function readOutput({ aggregated_output, error, result }: Item): string {
  return aggregated_output ?? error?.message ?? contentText(result?.content);
}

function hasFailed({ status = "completed", exit_code, error }: Item): boolean {
  return status !== "completed" || Boolean(exit_code) || Boolean(error);
}
