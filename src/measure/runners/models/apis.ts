// The three formats in which models are called: where each is served, what its answers say, and
// which of its requests the relay lets through.
import type { TrialUsage } from "../../../domain/transcript.js";
import { isRecord, parseJson } from "../../../platform/json.js";

export type Json = Record<string, unknown>;

/** A tool call that a model asks for. */
export interface ModelCall {
  id: string;
  tool: string;
  args: Json;
}

export interface Api {
  origin: string;
  /** Where its users keep their key. */
  keyVariable: string;
  /** The path up to the API's version, from that of a `base_url` as its users write one. */
  versioned(path: string): string;
  /** What follows the version. */
  path: string;
  headers(key: string | undefined): Record<string, string>;
  tokens: TokenNames;
  /** Whether an event is the last of a whole answer. */
  isLast(event: Json): boolean;
  /** Whether an event says that the model refused. This and the next are for APIs of agents. */
  isRefusal?(event: Json): boolean;
  readCalls?(events: readonly Json[]): ModelCall[];
  /** The caller's headers that go on to the provider. */
  passedHeaders: readonly string[];
  /** The members of a request that go on. Others could choose another model, or another price. */
  passedMembers: readonly string[];
  fixedMembers?: Json;
  /** Whether a tool runs in the agent, and not at the provider. */
  isLocalTool(tool: Json): boolean;
  /** Whether a part of a message has the provider fetch an address, or something of the account's. */
  fetches(part: Json): boolean;
  /** The smallest request that a working provider answers. */
  probe: Json;
}

/** The members of a usage report: the input, the output, and input that it counts apart. */
type TokenNames = readonly [input: string, output: string, ...cached: string[]];

export const PROBE_TEXT = "Say OK.";

export const MESSAGES_API: Api = {
  origin: "https://api.anthropic.com",
  keyVariable: "ANTHROPIC_API_KEY",
  versioned: (path) => path.replace(/(\/v1)?$/, "/v1"),
  path: "/messages",
  headers: (key) => ({ "anthropic-version": "2023-06-01", ...(key && { "x-api-key": key }) }),
  tokens: [
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
  ],
  isLast: ({ type }) => type === "message_stop" || type === "message",
  isRefusal: (event) => inner(event, "delta").stop_reason === "refusal",
  readCalls(events) {
    const inputs = new Map<unknown, string>();
    for (const { index, delta } of events)
      if (isRecord(delta))
        inputs.set(index, `${inputs.get(index) ?? ""}${delta.partial_json ?? ""}`);
    return events.flatMap(({ index, content_block, content }) =>
      records(content_block ?? content)
        .filter(({ type }) => type === "tool_use")
        .map(({ id, name, input }) => modelCall(id, "", name, inputs.get(index) || input)),
    );
  },
  passedHeaders: ["anthropic-beta", "user-agent"],
  passedMembers: [
    ...["system", "messages", "tools", "tool_choice", "max_tokens", "stream", "metadata"],
    ...["thinking", "temperature", "top_k", "top_p", "stop_sequences", "cache_control"],
    ...["context_management", "output_config", "output_format"],
  ],
  isLocalTool: ({ type = "custom" }) => type === "custom",
  fetches: ({ source }) => isRecord(source) && (source.type === "url" || source.type === "file"),
  probe: {
    max_tokens: 16,
    stream: true,
    messages: [{ role: "user", content: [{ type: "text", text: PROBE_TEXT }] }],
  },
};

const OPENAI = {
  origin: "https://api.openai.com",
  keyVariable: "OPENAI_API_KEY",
  headers: (key?: string) => ({ ...(key && { authorization: `Bearer ${key}` }) }),
};

export const CHAT_API: Api = {
  ...OPENAI,
  versioned: (path) => path || "/v1",
  path: "/chat/completions",
  tokens: ["prompt_tokens", "completion_tokens"],
  isLast: ({ choices }) => records(choices).some((choice) => choice.finish_reason != null),
  passedHeaders: ["user-agent"],
  passedMembers: [
    ...["messages", "tools", "tool_choice", "response_format", "reasoning_effort", "stop", "seed"],
    ...["max_tokens", "max_completion_tokens", "temperature", "top_p", "stream", "stream_options"],
  ],
  isLocalTool: ({ type }) => type === "function",
  fetches: ({ image_url: image }) => isAddress(isRecord(image) ? String(image.url) : image),
  probe: { messages: [{ role: "user", content: PROBE_TEXT }] },
};

export const RESPONSES_API: Api = {
  ...OPENAI,
  // Codex takes a `base_url` as it is written.
  versioned: (path) => path,
  path: "/responses",
  tokens: ["input_tokens", "output_tokens"],
  isLast: ({ type, object }) =>
    type === "response.completed" || type === "response.incomplete" || object === "response",
  isRefusal: (event) =>
    inner(inner(event, "response"), "incomplete_details").reason === "content_filter" ||
    itemsIn(event).some(({ content }) => records(content).some(({ type }) => type === "refusal")),
  readCalls: (events) =>
    events
      .flatMap(itemsIn)
      .filter(({ type }) => /^(function|custom_tool|local_shell)_call$/.test(`${type}`))
      .map(({ call_id, namespace, name, arguments: args, input, action }) =>
        modelCall(call_id, namespace, name ?? "local_shell", args ?? input ?? action),
      ),
  passedHeaders: [
    ...["user-agent", "originator", "x-openai-subagent", "x-codex-beta-features"],
    // Says that the tools and instructions are inside `input`, as Codex sends them to its current models.
    "x-openai-internal-codex-responses-lite",
  ],
  passedMembers: [
    ...["instructions", "input", "tools", "tool_choice", "parallel_tool_calls", "stream"],
    ...["reasoning", "text", "include", "max_output_tokens", "temperature", "prompt_cache_key"],
  ],
  // Otherwise a trial could leave its text in the account.
  fixedMembers: { store: false },
  isLocalTool: ({ type, execution }) =>
    ["function", "custom", "namespace", "local_shell"].includes(String(type)) ||
    (type === "tool_search" && execution === "client"),
  fetches: ({ type, image_url, file_url, file_id }) =>
    type === "item_reference" || file_id != null || isAddress(image_url) || isAddress(file_url),
  probe: {
    max_output_tokens: 16,
    stream: true,
    store: false,
    input: [{ type: "message", role: "user", content: [{ type: "input_text", text: PROBE_TEXT }] }],
  },
};

function isAddress(url: unknown): boolean {
  return url != null && !String(url).startsWith("data:");
}

function itemsIn({ type, item, output }: Json): Json[] {
  return records(type === "response.output_item.done" ? item : output);
}

/** A tool gets its whole name, such as mcp__github__search. One that takes text has it under `input`. */
export function modelCall(
  id: unknown,
  namespace: unknown,
  name: unknown,
  given: unknown,
): ModelCall {
  const prefix = !namespace || namespace === "functions" ? "" : `${namespace}`.replace(/_*$/, "__");
  const args = typeof given === "string" ? parseJson(given) : given;
  return { id: `${id}`, tool: prefix + name, args: isRecord(args) ? args : { input: given ?? "" } };
}

/** Each report of a stream holds the counts so far, and may leave some out. */
export function readUsage(
  reports: unknown,
  [input, output, ...cached]: TokenNames,
): TrialUsage | undefined {
  const counts = (name: string): number[] =>
    records(reports).flatMap(({ [name]: count }) => (typeof count === "number" ? count : []));
  const latest = (name: string): number => counts(name).reduce((a, b) => Math.max(a, b), 0);
  if (counts(input).length === 0) return undefined;
  return {
    input: cached.map(latest).reduce((a, b) => a + b, latest(input)),
    output: latest(output),
  };
}

/** A stream wraps in an event what a plain answer holds at its top. */
export function inner(event: Json, name: string): Json {
  const wrapped = event[name];
  return isRecord(wrapped) ? wrapped : event;
}

export function records(value: unknown): Json[] {
  return [value].flat().filter(isRecord);
}
