// Turns what an agent printed into its last message, its trajectory and its usage.
import * as z from "zod";
import {
  answerIn,
  contentText,
  type Step,
  type ToolCall,
  type Trajectory,
  trajectorySchema,
} from "../../domain/trajectory.js";
import type { TrialUsage } from "../../domain/transcript.js";
import { runnerFailed } from "../../errors.js";
import { isRecord, parseJson } from "../../platform/json.js";
import { type Json, MESSAGES_API, RESPONSES_API, readUsage } from "./models/apis.js";
import { joinTrajectories, StepWriter, totalUsage, usageIn } from "./trajectories.js";

/** How the last turn went. */
interface Turn {
  /** The agent's last message. */
  text: string;
  /** Whether it came to its end, well or badly. */
  finished: boolean;
  /** Why it failed, in the agent's words. */
  failure?: string | undefined;
  /** The model or its provider refused it. */
  refused?: boolean | undefined;
}

export interface Log extends Turn {
  trajectory: Trajectory;
  usage?: TrialUsage | undefined;
  /** The id by which the agent resumes the conversation. */
  session?: string | undefined;
  /** The ids that the model gave to its tool calls, where the log keeps them. */
  callIds?: readonly string[];
  /** The MCP servers that did not start. */
  failedServers?: readonly string[];
}

/** What a log may leave out: the user's message in each turn, and the agent's version. */
interface Known {
  inputs?: readonly string[];
  version?: string;
}

/** Its message continues the words "the log…". */
export class UnreadableLog extends Error {}

export const LOG_FORMATS = ["atif", "claude-code", "codex"] as const;

const READERS = {
  atif: {
    name: "The ATIF log",
    read: readAtifLog,
    hint: "A trajectory is one JSON object with `schema_version`, `agent: {name, version}` and `steps`.",
  },
  "claude-code": {
    name: "The log of Claude Code",
    read: readClaudeCodeLog,
    hint: "It must be what `claude -p --output-format stream-json --verbose` prints.",
  },
  codex: {
    name: "The log of Codex",
    read: readCodexLog,
    hint: "It must be what `codex exec --json` prints.",
  },
};

/** The logs of several turns may follow one another, and the last may be cut short. */
export function readLog(format: keyof typeof READERS, text: string, known: Known = {}): Log {
  const { name, read, hint } = READERS[format];
  return explained(name, hint, () => read(text, known));
}

/** For a trajectory that comes as a value. `name` says where from. */
export function readTrajectory(name: string, value: unknown): Log {
  return explained(name, READERS.atif.hint, () => atifLog([value]));
}

/** Without its trajectory a trial cannot be graded, and that is no fault of the subject. */
function explained(name: string, hint: string, read: () => Log): Log {
  try {
    return read();
  } catch (error) {
    throw error instanceof UnreadableLog ? runnerFailed(`${name} ${error.message}.`, hint) : error;
  }
}

/**
 * The JSON objects in a log of one a line. Other lines are a wrapper's own output. A broken object
 * could have held a tool call, so it is an error, unless it is the end of a stream that was cut.
 */
export function logLines(text: string): { line: number; event: Json }[] {
  return text.split(/\r\n?|\n/).flatMap((written, index, lines) => {
    if (!written.trimStart().startsWith("{")) return [];
    const event = parseJson(written.trim());
    if (isRecord(event)) return { line: index + 1, event };
    if (index === lines.length - 1) return [];
    throw new UnreadableLog(`has broken JSON on line ${index + 1}`);
  });
}

/** `line` is that of an event. Without one, the value is a whole trajectory. */
function parse<T>(schema: z.ZodType<T>, value: unknown, line?: number): T {
  const { data, error } = schema.safeParse(value);
  if (error === undefined) return data;
  const issue = [error.issues[0]?.path.join("."), error.issues[0]?.message].filter(Boolean);
  const what = line ? `has an event of another shape on line ${line}` : "is not a valid trajectory";
  throw new UnreadableLog(`${what} (${issue.join(": ")})`);
}

/** One trajectory, or one a line for the turns of a conversation. */
function readAtifLog(text: string): Log {
  const whole = parseJson(text.trim());
  const values = whole === undefined ? logLines(`${text}\n`).map(({ event }) => event) : [whole];
  if (values.length === 0) throw new UnreadableLog("is not JSON");
  return atifLog(values);
}

function atifLog(values: readonly unknown[]): Log {
  const trajectory = joinTrajectories(values.map((value) => parse(trajectorySchema, value)));
  return { text: answerIn(trajectory), trajectory, usage: usageIn(trajectory), finished: true };
}

const initSchema = z.object({
  session_id: z.string().optional(),
  model: z.string().optional(),
  claude_code_version: z.string().optional(),
  mcp_servers: z.array(z.object({ name: z.string(), status: z.string() })).catch([]),
});

const blockSchema = z.object({
  type: z.string(),
  text: z.string().optional(),
  thinking: z.string().optional(),
  id: z.string().default(""),
  name: z.string().default(""),
  input: z.record(z.string(), z.unknown()).default({}),
  tool_use_id: z.string().optional(),
  content: z.unknown().optional(),
  is_error: z.boolean().nullish(),
});

const messageSchema = z.object({
  message: z.object({ id: z.string().optional(), content: z.string().or(z.array(blockSchema)) }),
  /** Set on the messages of a subagent. */
  parent_tool_use_id: z.string().nullish(),
});

const resultSchema = z.object({
  subtype: z.string().default("success"),
  is_error: z.boolean().optional(),
  result: z.string().nullish(),
  stop_reason: z.string().nullish(),
  errors: z.array(z.string()).default([]),
  total_cost_usd: z.number().optional(),
  usage: z.unknown().optional(),
  modelUsage: z.record(z.string(), z.unknown()).default({}),
});

type Block = z.output<typeof blockSchema>;
type ResultEvent = z.output<typeof resultSchema>;

export function readClaudeCodeLog(text: string, { inputs, version = "unknown" }: Known = {}): Log {
  const writer = new StepWriter(inputs);
  const usageBySession = new Map<string | undefined, TrialUsage>();
  let init: z.output<typeof initSchema> = { mcp_servers: [] };
  let turn: Turn = { text: "", finished: false };
  // The blocks of one message come as separate events, and belong to one step.
  let open: { id: string | undefined; step: Step } | undefined;

  const lines = logLines(text);
  // `--output-format json` prints only the result, in which no tool call would ever be found.
  if (!lines.some(({ event }) => event.type === "system" || event.type === "assistant"))
    throw new UnreadableLog("holds none of its messages");
  for (const { event, line } of lines) {
    if (event.type === "system" && event.subtype === "init") {
      // Work that ends in the background starts a second round of the same turn.
      if (turn.finished || init.session_id === undefined) {
        writer.startTurn();
        turn = { text: "", finished: false };
      }
      [init, open] = [parse(initSchema, event, line), undefined];
    } else if (event.type === "assistant") {
      const { message, parent_tool_use_id: parent } = parse(messageSchema, event, line);
      if (open?.id === undefined || open.id !== message.id)
        open = { id: message.id, step: writer.add(parent ? { extra: { subagent: true } } : {}) };
      if (typeof message.content === "string") open.step.message = message.content;
      else for (const block of message.content) addBlock(writer, open.step, block);
      if (!parent) turn = { text: contentText(open.step.message) || turn.text, finished: false };
    } else if (event.type === "user") {
      // Its text is not kept: it echoes the body of a skill, which the user never wrote.
      const { content } = parse(messageSchema, event, line).message;
      if (typeof content !== "string") for (const block of content) addResult(writer, block);
      open = undefined;
    } else if (event.type === "result") {
      const result = parse(resultSchema, event, line);
      const usage = sessionUsage(result, usageBySession.get(init.session_id));
      if (usage !== undefined) usageBySession.set(init.session_id, usage);
      turn = endTurn(turn, result);
    }
  }

  const { session_id: session, model: model_name, claude_code_version = version } = init;
  const usage = totalUsage(usageBySession.values());
  const agent = { name: "claude-code", version: claude_code_version, model_name };
  const failedServers = init.mcp_servers.flatMap(({ name, status }) =>
    status === "failed" ? name : [],
  );
  const trajectory = writer.trajectory(agent, usage);
  return { ...turn, trajectory, usage, session, callIds: writer.callIds, failedServers };
}

function addBlock(writer: StepWriter, step: Step, block: Block): void {
  const joined = (before: unknown, text: string): string =>
    before ? `${before}\n\n${text}` : text;
  // The provider's own tools come as `server_tool_use`, with their results in the same message.
  if (block.type.endsWith("tool_use")) writer.call(step, block.id, block.name, block.input);
  else if (block.text) step.message = joined(step.message, block.text);
  else if (block.thinking) step.reasoning_content = joined(step.reasoning_content, block.thinking);
  else addResult(writer, block);
}

function addResult(writer: StepWriter, { tool_use_id, content, is_error }: Block): void {
  if (tool_use_id !== undefined) writer.result(tool_use_id, outputText(content), is_error === true);
}

/** What a tool of Claude Code returned. */
export function outputText(content: unknown): string {
  if (Array.isArray(content))
    return content.map((part) => part?.text ?? `[${part?.type}]`).join("\n");
  return typeof content === "string" ? content : (JSON.stringify(content) ?? "");
}

function endTurn(
  { text }: Turn,
  { is_error, subtype, result, errors, stop_reason }: ResultEvent,
): Turn {
  if (stop_reason === "refusal") return { text: "", finished: true, refused: true };
  // The result is empty when the last message had no text, though an earlier one of the turn had.
  if (!is_error && subtype === "success") return { text: result || text, finished: true };
  return { text, finished: true, failure: result || errors.join("; ") || subtype };
}

/** The cost and `modelUsage` count the whole session, subagents included. `usage` counts one turn. */
function sessionUsage(result: ResultEvent, before: TrialUsage | undefined): TrialUsage | undefined {
  const cached = ["cacheCreationInputTokens", "cacheReadInputTokens"];
  const byModel = Object.values(result.modelUsage).map((each) =>
    readUsage(each, ["inputTokens", "outputTokens", ...cached]),
  );
  const ofTurn = readUsage(result.usage, MESSAGES_API.tokens);
  const counted = totalUsage(byModel) ?? totalUsage(before ? [before, ofTurn] : [ofTurn]);
  return counted && { ...counted, cost: result.total_cost_usd };
}

const errorSchema = z.object({ message: z.string() });

const itemSchema = z.looseObject({
  id: z.string(),
  type: z.string(),
  text: z.string().optional(),
  status: z.string().default("completed"),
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

const codexEventSchema = z.object({
  thread_id: z.string().optional(),
  item: itemSchema.optional(),
  error: errorSchema.optional(),
});

/** Any other item is a tool call, so that a kind which Codex adds later is not overlooked. */
const NOT_CALLS = new Set(["agent_message", "reasoning", "plan", "todo_list", "error"]);

export function readCodexLog(text: string, { inputs, version = "unknown" }: Known = {}): Log {
  const writer = new StepWriter(inputs);
  const usageByThread = new Map<string | undefined, TrialUsage | undefined>();
  // A call is printed when it starts and when it ends, and only the second has all its arguments.
  const argumentsById = new Map<string, Json>();
  let turn: Turn = { text: "", finished: false };
  let session: string | undefined;

  const lines = logLines(text).filter(({ event }) => /^(thread|turn|item)\./.test(`${event.type}`));
  if (lines.length === 0) throw new UnreadableLog("holds none of its events");
  for (const { event, line } of lines) {
    const { thread_id, item, error } = parse(codexEventSchema, event, line);
    session = thread_id ?? session;
    if (event.type === "turn.started") {
      turn = { text: "", finished: false };
      writer.startTurn();
      argumentsById.clear();
    }
    turn.finished ||= event.type === "turn.completed" || event.type === "turn.failed";
    if (event.type === "turn.failed") turn.failure = error?.message ?? "the turn failed";
    // Each report counts the whole thread so far.
    if (event.usage) usageByThread.set(session, readUsage(event.usage, RESPONSES_API.tokens));
    if (item === undefined) continue;

    const isDone = event.type === "item.completed";
    if (!NOT_CALLS.has(item.type)) {
      const { tool, args, output, failed } = readCall(item);
      const started = argumentsById.get(item.id);
      if (started === undefined) writer.call(writer.add(), item.id, tool, args);
      argumentsById.set(item.id, Object.assign(started ?? args, args));
      if (isDone) writer.result(item.id, output, failed);
    } else if (isDone && item.type === "agent_message") {
      turn.text = item.text ?? "";
      writer.add({ message: turn.text });
    } else if (isDone && item.type === "reasoning") {
      writer.add({ reasoning_content: item.text });
    }
  }

  const usage = totalUsage(usageByThread.values());
  const trajectory = writer.trajectory({ name: "codex", version }, usage);
  return { ...turn, trajectory, usage, session };
}

function readCall(item: z.output<typeof itemSchema>): Omit<ToolCall, "step"> {
  const { id: _id, type, status, result, error, ...args } = item;
  const output = item.aggregated_output ?? error?.message ?? contentText(result?.content);
  const end = { output, failed: status !== "completed" || Boolean(item.exit_code || error) };
  if (type === "command_execution")
    return { ...end, tool: "shell", args: { command: item.command ?? "" } };
  if (type !== "mcp_tool_call") return { ...end, tool: type, args };
  // Claude Code names MCP tools so, and one suite then serves both.
  const tool = `mcp__${item.server}__${item.tool}`;
  return { ...end, tool, args: isRecord(item.arguments) ? item.arguments : {} };
}
