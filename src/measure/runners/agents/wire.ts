// Reads what passes through the relay: which requests may go on, and what an answer came to.

import type { TrialUsage } from "../../../domain/transcript.js";
import { isRecord } from "../../../platform/digest.js";
import { parseJson } from "../../../platform/json.js";
import { ANTHROPIC, isPolicyRefusal, OPENAI, type Vendor } from "../endpoint.js";

export type Json = Record<string, unknown>;

/** A tool call that a model asks for. */
export interface ModelCall {
  id: string;
  tool: string;
  args: Json;
}

/** What the relay must know of a model API that agents speak. */
export interface Api {
  vendor: Vendor;
  /** The one path that the relay serves, after /v1. */
  path: string;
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
  /** Whether an event is the last of a whole answer. */
  isLast(event: Json): boolean;
  readUsage(events: readonly Json[]): TrialUsage | undefined;
  readCalls(events: readonly Json[]): ModelCall[];
  /** Whether an event says that the model refused. */
  isRefusal(event: Json): boolean;
}

const PROBE_TEXT = "Say OK.";

export const MESSAGES_API: Api = {
  vendor: ANTHROPIC,
  path: "/messages",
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
  isLast: ({ type }) => type === "message_stop" || type === "message",
  readUsage(events) {
    const reports = events.map((event) => inner(event, "message").usage).filter(isRecord);
    // Each report of a stream holds the counts so far, and may leave some out.
    const count = (name: string): number => Math.max(...reports.map((each) => tokens(each[name])));
    if (reports.length === 0) return undefined;
    const cached = count("cache_creation_input_tokens") + count("cache_read_input_tokens");
    return { input: count("input_tokens") + cached, output: count("output_tokens") };
  },
  readCalls(events) {
    const inputs = new Map<unknown, string>();
    for (const { index, delta } of events)
      if (isRecord(delta))
        inputs.set(index, `${inputs.get(index) ?? ""}${delta.partial_json ?? ""}`);
    return events.flatMap(({ index, content_block, content }) =>
      records(content_block ?? content)
        .filter(({ type }) => type === "tool_use")
        .map(({ id, name, input }) => ({
          id: `${id}`,
          tool: `${name}`,
          args: argumentsOf(inputs.get(index) || input),
        })),
    );
  },
  isRefusal: (event) => inner(event, "delta").stop_reason === "refusal",
};

export const RESPONSES_API: Api = {
  // Codex takes a `base_url` as it is written.
  vendor: { ...OPENAI, versioned: (path) => path },
  path: "/responses",
  passedHeaders: [
    ...["user-agent", "originator", "x-openai-subagent", "x-codex-beta-features"],
    // Says that the tools and instructions are inside `input`, as Codex sends them to its current models.
    "x-openai-internal-codex-responses-lite",
  ],
  // Otherwise a trial could leave its text in the account.
  fixedMembers: { store: false },
  passedMembers: [
    ...["instructions", "input", "tools", "tool_choice", "parallel_tool_calls", "stream"],
    ...["reasoning", "text", "include", "max_output_tokens", "temperature", "prompt_cache_key"],
  ],
  isLocalTool: ({ type, execution }) =>
    ["function", "custom", "namespace", "local_shell"].includes(String(type)) ||
    (type === "tool_search" && execution === "client"),
  fetches: ({ type, image_url, file_url, file_id }) =>
    type === "item_reference" ||
    file_id != null ||
    [image_url, file_url].some((url) => url != null && !String(url).startsWith("data:")),
  probe: {
    max_output_tokens: 16,
    stream: true,
    store: false,
    input: [{ type: "message", role: "user", content: [{ type: "input_text", text: PROBE_TEXT }] }],
  },
  isLast: ({ type, object }) =>
    type === "response.completed" || type === "response.incomplete" || object === "response",
  readUsage(events) {
    const report = events.map((event) => inner(event, "response").usage).findLast(isRecord);
    return report && { input: tokens(report.input_tokens), output: tokens(report.output_tokens) };
  },
  readCalls: (events) =>
    events
      .flatMap(itemsIn)
      .filter(({ type }) => /^(function|custom_tool|local_shell)_call$/.test(`${type}`))
      .map((item) => ({
        id: `${item.call_id}`,
        tool: qualified(`${item.namespace ?? ""}`, `${item.name ?? "local_shell"}`),
        args: argumentsOf(item.arguments ?? item.input ?? item.action),
      })),
  isRefusal: (event) =>
    inner(inner(event, "response"), "incomplete_details").reason === "content_filter" ||
    itemsIn(event).some(({ content }) => records(content).some(({ type }) => type === "refusal")),
};

/** Chat Completions, which no agent here speaks, and a command that proposes may. */
export const CHAT_API: Api = {
  vendor: OPENAI,
  path: "/chat/completions",
  passedHeaders: ["user-agent"],
  passedMembers: [
    ...["messages", "tools", "tool_choice", "response_format", "reasoning_effort", "stop", "seed"],
    ...["max_tokens", "max_completion_tokens", "temperature", "top_p", "stream", "stream_options"],
  ],
  isLocalTool: ({ type }) => type === "function",
  fetches: ({ image_url: image }) =>
    image != null && !String(isRecord(image) ? image.url : image).startsWith("data:"),
  probe: { messages: [{ role: "user", content: PROBE_TEXT }] },
  isLast: ({ choices }) => records(choices).some((choice) => choice.finish_reason != null),
  readUsage(events) {
    const report = events.map(({ usage }) => usage).findLast(isRecord);
    return (
      report && { input: tokens(report.prompt_tokens), output: tokens(report.completion_tokens) }
    );
  },
  // Nothing is scored on what such a command does.
  readCalls: () => [],
  isRefusal: () => false,
};

function itemsIn({ type, item, output }: Json): Json[] {
  return records(type === "response.output_item.done" ? item : output);
}

/** A tool's whole name, such as mcp__github__search. */
export function qualified(namespace: string, name: string): string {
  return ["", "functions"].includes(namespace) ? name : `${namespace.replace(/_+$/, "")}__${name}`;
}

/** A tool that takes plain text has it under `input`. */
export function argumentsOf(given: unknown): Json {
  const value = typeof given === "string" ? parseJson(given) : given;
  return isRecord(value) ? value : { input: given ?? "" };
}

/** A stream wraps in an event what a plain answer holds at its top. */
export function inner(event: Json, name: string): Json {
  const wrapped = event[name];
  return isRecord(wrapped) ? wrapped : event;
}

function tokens(count: unknown): number {
  return typeof count === "number" ? count : 0;
}

export interface Failure {
  status: number;
  /** Continues the words "the provider…". */
  problem: string;
  /** Whether a request could have brought it about, by what it held. */
  mayBeProvoked: boolean;
}

export interface Exchange {
  failure?: Failure | undefined;
  usage?: TrialUsage | undefined;
  calls?: ModelCall[];
  /** The model or its provider would not answer this request. */
  refused?: boolean;
  /** As the provider names it. */
  model?: string | undefined;
}

/** The members under which a request holds its messages and their parts. */
const HOLDERS = ["system", "messages", "input", "content", "output", "source", "tools"];

/** Errors in a stream that are about the request. The rest are the provider's own. */
const REQUEST_ERRORS = [
  "invalid_request_error",
  "request_too_large",
  "context_length_exceeded",
  "invalid_prompt",
];

/** The request to send on, or why there is none. Any program in the sandbox may have written it. */
export function admit(
  api: Api,
  model: string,
  text: string,
): { body: string; request: Json } | { why: string } {
  try {
    const given = JSON.parse(text);
    if (!isRecord(given)) return { why: "it is not a JSON object" };
    for (const part of allParts(given)) {
      if (api.fetches(part)) return { why: "the provider may not fetch an address or a file" };
      const remote = records(part.tools).find((tool) => !api.isLocalTool(tool));
      if (remote !== undefined) return { why: `the tool ${remote.type} would run at the provider` };
    }
    const passed = Object.entries(given).filter(([name]) => api.passedMembers.includes(name));
    const request = { model, ...Object.fromEntries(passed), ...api.fixedMembers };
    return { body: JSON.stringify(request), request };
  } catch {
    // An error here would stop the evaluation, and so spare the subject its result.
    return { why: "it cannot be read" };
  }
}

/** `status` is 0 or less when no whole response came, and `text` then says why. */
export function readExchange(api: Api, status: number, text: string): Exchange {
  if (status <= 0) return { failure: { status, problem: text, mayBeProvoked: status < 0 } };
  const events = parseEvents(text);
  const error = events.map(findError).find(isRecord);
  const words = error && [error.code ?? error.type, error.message].filter(Boolean).join(": ");
  const refused = [200, 400, 403].includes(status) && isPolicyRefusal(words ?? "");
  if (status >= 300) {
    const mayBeProvoked = [400, 403, 404, 413, 422].includes(status);
    return {
      refused,
      failure: { status, problem: `answered ${status}: ${words ?? text}`, mayBeProvoked },
    };
  }
  const { model } = inner(inner(events[0] ?? {}, "message"), "response");
  const read: Exchange = {
    usage: api.readUsage(events),
    calls: api.readCalls(events),
    refused: refused || events.some(api.isRefusal),
    model: typeof model === "string" ? model : undefined,
  };
  if (error !== undefined) {
    const mayBeProvoked =
      refused || REQUEST_ERRORS.some((name) => name === error.code || name === error.type);
    return { ...read, failure: { status, problem: `sent an error: ${words}`, mayBeProvoked } };
  }
  if (events.some(api.isLast)) return read;
  return { ...read, failure: { status, problem: "sent no whole answer", mayBeProvoked: false } };
}

/** The events of a stream, or a plain JSON body as the only one. */
function parseEvents(text: string): Json[] {
  const data = text.trimStart().startsWith("{")
    ? [text]
    : text.split("\n").flatMap((line) => (line.startsWith("data:") ? line.slice(5) : []));
  return data.map((json) => parseJson(json)).filter(isRecord);
}

function findError(event: Json): unknown {
  const { error } = inner(event, "response");
  if (typeof error === "string") return { message: error };
  return error ?? (event.type === "error" || event.type === "response.failed" ? event : undefined);
}

/** A tool call's arguments are the model's own data, and no part of the request's structure. */
export function allParts(body: Json): Json[] {
  const parts = [body];
  for (const part of parts) {
    if (part.type === "tool_use") continue;
    for (const name of HOLDERS) for (const child of records(part[name])) parts.push(child);
  }
  return parts;
}

function records(value: unknown): Json[] {
  return [value].flat().filter(isRecord);
}
