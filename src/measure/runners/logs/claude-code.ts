// The log of `claude -p --output-format stream-json --verbose`.
import * as z from "zod";
import { contentText, type Step } from "../../../domain/trajectory.js";
import type { TrialUsage } from "../../../domain/transcript.js";
import {
  type Log,
  type LogContext,
  logLines,
  parseLine,
  StepWriter,
  totalUsage,
  UnreadableLog,
} from "./log.js";

const tokens = z.number().nullish();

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
  subtype: z.string().optional(),
  is_error: z.boolean().optional(),
  result: z.string().nullish(),
  stop_reason: z.string().nullish(),
  errors: z.array(z.string()).optional(),
  total_cost_usd: z.number().optional(),
  usage: z
    .object({
      input_tokens: tokens,
      cache_creation_input_tokens: tokens,
      cache_read_input_tokens: tokens,
      output_tokens: tokens,
    })
    .optional(),
  modelUsage: z
    .record(
      z.string(),
      z.object({
        inputTokens: tokens,
        cacheCreationInputTokens: tokens,
        cacheReadInputTokens: tokens,
        outputTokens: tokens,
      }),
    )
    .optional(),
});

type Block = z.output<typeof blockSchema>;
type Turn = Pick<Log, "text" | "finished" | "failure" | "refused">;

export function readClaudeCodeLog(text: string, { inputs, version }: LogContext): Log {
  const writer = new StepWriter(inputs);
  const usageBySession = new Map<string | undefined, TrialUsage>();
  let init: z.output<typeof initSchema> = { mcp_servers: [] };
  let turn: Turn = { text: "", finished: false };
  // The blocks of one message come as separate events, and belong to one step.
  let open: { id: string | undefined; step: Step } | undefined;
  let isStream = false;

  for (const line of logLines(text)) {
    const { type, subtype } = line.event;
    isStream ||= type === "system" || type === "assistant";
    if (type === "system" && subtype === "init") {
      // Work that ends in the background starts a second round of the same turn.
      if (turn.finished || init.session_id === undefined) {
        writer.startTurn();
        turn = { text: "", finished: false };
      }
      [init, open] = [parseLine(initSchema, line), undefined];
    } else if (type === "assistant") {
      const { message, parent_tool_use_id: parent } = parseLine(messageSchema, line);
      if (open?.id === undefined || open.id !== message.id)
        open = {
          id: message.id,
          step: writer.agentStep(parent ? { extra: { subagent: true } } : {}),
        };
      const { content } = message;
      if (typeof content === "string") open.step.message = content;
      else for (const block of content) addBlock(writer, open.step, block);
      if (!parent) turn = { text: contentText(open.step.message) || turn.text, finished: false };
    } else if (type === "user") {
      // Its text is not kept: it echoes the body of a skill, which the user never wrote.
      const { content } = parseLine(messageSchema, line).message;
      if (typeof content !== "string") for (const block of content) addResult(writer, block);
      open = undefined;
    } else if (type === "result") {
      const result = parseLine(resultSchema, line);
      const usage = readUsage(result, usageBySession.get(init.session_id));
      if (usage !== undefined) usageBySession.set(init.session_id, usage);
      turn = endTurn(turn, result);
    }
  }
  // `--output-format json` prints only the result, in which no tool call would ever be found.
  if (!isStream) throw new UnreadableLog("holds none of its messages");

  const usage = totalUsage(usageBySession.values());
  const agent = {
    name: "claude-code",
    version: init.claude_code_version ?? version ?? "unknown",
    model_name: init.model,
  };
  return {
    ...turn,
    trajectory: writer.trajectory(agent, usage),
    usage,
    session: init.session_id,
    callIds: writer.callIds,
    failedServers: init.mcp_servers.flatMap(({ name, status }) =>
      status === "failed" ? name : [],
    ),
  };
}

function addBlock(writer: StepWriter, step: Step, block: Block): void {
  // The provider's own tools come as `server_tool_use`, with their results in the same message.
  if (block.type.endsWith("tool_use")) writer.call(step, block.id, block.name, block.input);
  else if (block.text) step.message = joined(step.message, block.text);
  else if (block.thinking) step.reasoning_content = joined(step.reasoning_content, block.thinking);
  else addResult(writer, block);
}

function addResult(writer: StepWriter, { tool_use_id, content, is_error }: Block): void {
  if (tool_use_id !== undefined) writer.result(tool_use_id, outputText(content), is_error === true);
}

export function outputText(content: unknown): string {
  if (Array.isArray(content))
    return content.map((part) => part?.text ?? `[${part?.type}]`).join("\n");
  return typeof content === "string" ? content : (JSON.stringify(content) ?? "");
}

function joined(before: unknown, text: string): string {
  return before ? `${before}\n\n${text}` : text;
}

function endTurn({ text }: Turn, result: z.output<typeof resultSchema>): Turn {
  const { is_error, subtype = "success", errors = [] } = result;
  if (result.stop_reason === "refusal") return { text: "", finished: true, refused: true };
  // The result is empty when the last message had no text, though an earlier one of the turn had.
  if (!is_error && subtype === "success") return { text: result.result || text, finished: true };
  return { text, finished: true, failure: result.result || errors.join("; ") || subtype };
}

/** The cost and `modelUsage` count the whole session, subagents included. `usage` counts one turn. */
function readUsage(
  { modelUsage = {}, usage, total_cost_usd: cost }: z.output<typeof resultSchema>,
  before: TrialUsage | undefined,
): TrialUsage | undefined {
  const sum = (...counts: (number | null | undefined)[]): number =>
    counts.reduce<number>((total, count) => total + (count ?? 0), 0);
  const byModel = Object.values(modelUsage).map((each) => ({
    input: sum(each.inputTokens, each.cacheCreationInputTokens, each.cacheReadInputTokens),
    output: sum(each.outputTokens),
  }));
  const byTurn = usage && {
    input: sum(
      before?.input,
      usage.input_tokens,
      usage.cache_creation_input_tokens,
      usage.cache_read_input_tokens,
    ),
    output: sum(before?.output, usage.output_tokens),
  };
  const counted = totalUsage(byModel) ?? byTurn;
  return counted && { ...counted, cost };
}
