// What every log reader returns, and the parts that they share.
import type * as z from "zod";
import type { Step, Trajectory } from "../../../domain/trajectory.js";
import type { TrialUsage } from "../../../domain/transcript.js";
import { isRecord } from "../../../platform/digest.js";
import { parseJson } from "../../../platform/json.js";

export interface Log {
  /** The agent's last message in the last turn. */
  text: string;
  trajectory: Trajectory;
  usage?: TrialUsage | undefined;
  /** The id by which the agent resumes the conversation. */
  session?: string | undefined;
  /** Whether the last turn came to its end, well or badly. */
  finished: boolean;
  /** Why the last turn failed, in the agent's words. */
  failure?: string | undefined;
  /** The model or its provider refused the last turn. */
  refused?: boolean | undefined;
  /** The ids that the model gave to its tool calls, where the log keeps them. */
  callIds?: readonly string[];
  /** The MCP servers that did not start. */
  failedServers?: readonly string[];
}

/** What the caller knows and a log may leave out. */
export interface LogContext {
  /** The user's message in each turn. */
  inputs?: readonly string[] | undefined;
  /** The agent's version. */
  version?: string | undefined;
}

/** Its message continues the words "the log…". */
export class UnreadableLog extends Error {}

export interface LogLine {
  line: number;
  event: Record<string, unknown>;
}

/**
 * The JSON objects in a log of one a line. Other lines are a wrapper's own output. A broken object
 * could have held a tool call, so it is an error, unless it is the end of a stream that was cut.
 */
export function* logLines(text: string): Generator<LogLine> {
  const lines = text.split("\n");
  for (const [index, raw] of lines.entries()) {
    const written = raw.trim();
    if (!written.startsWith("{")) continue;
    const event = parseJson(written);
    if (isRecord(event)) yield { line: index + 1, event };
    else if (index < lines.length - 1)
      throw new UnreadableLog(`has broken JSON on line ${index + 1}`);
  }
}

export function parseLine<T>(schema: z.ZodType<T>, { line, event }: LogLine): T {
  const { data, error } = schema.safeParse(event);
  if (error === undefined) return data;
  throw new UnreadableLog(`has an event of another shape on line ${line} (${firstIssue(error)})`);
}

export function firstIssue({ issues: [issue] }: z.ZodError): string {
  return [issue?.path.join("."), issue?.message].filter(Boolean).join(": ");
}

/** Unknown when there is nothing to add, and its cost is unknown when any part's is. */
export function totalUsage(parts: Iterable<TrialUsage>): TrialUsage | undefined {
  let total: TrialUsage | undefined;
  for (const part of parts) {
    const { input, output, cost } = total ?? { input: 0, output: 0, cost: 0 };
    total = { input: input + part.input, output: output + part.output };
    if (cost !== undefined && part.cost !== undefined) total.cost = cost + part.cost;
  }
  return total;
}

export const ATIF_VERSION = "ATIF-v1.7";

export function finalMetrics(
  usage: TrialUsage | undefined,
): Record<string, number | undefined> | undefined {
  return (
    usage && {
      total_prompt_tokens: usage.input,
      total_completion_tokens: usage.output,
      total_cost_usd: usage.cost,
    }
  );
}

type CallResult = NonNullable<Step["observation"]>["results"][number];

/** Builds an ATIF trajectory from events, in the order in which a log gives them. */
export class StepWriter {
  private readonly steps: Step[] = [];
  /** The results still to come, by the log's id for the call. */
  private readonly awaited = new Map<string, CallResult>();
  private readonly inputs: string[];
  readonly callIds: string[] = [];

  constructor(inputs: readonly string[] = []) {
    this.inputs = [...inputs];
  }

  startTurn(): void {
    this.awaited.clear();
    const message = this.inputs.shift();
    if (message !== undefined) this.add({ source: "user", message });
  }

  agentStep(fields: Partial<Step> = {}): Step {
    return this.add({ source: "agent", message: "", ...fields });
  }

  /** A call counts as failed until its result comes, so a cut log shows no false success. */
  call(step: Step, id: string, tool: string, args: Record<string, unknown>): void {
    // Logs reuse their ids from one turn to the next.
    const tool_call_id = `call_${this.callIds.push(id)}`;
    const result = { source_call_id: tool_call_id, extra: { is_error: true } };
    step.tool_calls ??= [];
    step.tool_calls.push({ tool_call_id, function_name: tool, arguments: args });
    step.observation ??= { results: [] };
    step.observation.results.push(result);
    this.awaited.set(id, result);
  }

  result(id: string, content: string, failed: boolean): void {
    const result = this.awaited.get(id);
    if (result === undefined) return;
    this.awaited.delete(id);
    result.content = content;
    if (!failed) delete result.extra;
  }

  trajectory(agent: Trajectory["agent"], usage: TrialUsage | undefined): Trajectory {
    // ATIF wants at least one step.
    if (this.steps.length === 0) this.agentStep();
    return {
      schema_version: ATIF_VERSION,
      agent,
      steps: this.steps,
      final_metrics: finalMetrics(usage),
    };
  }

  private add(fields: Partial<Step> & Pick<Step, "source" | "message">): Step {
    const step = { step_id: this.steps.length + 1, ...fields };
    this.steps.push(step);
    return step;
  }
}
