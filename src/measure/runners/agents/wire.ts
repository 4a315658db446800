// Reads what passes through the relay: which requests may go on, and what an answer came to.

import type { TrialUsage } from "../../../domain/transcript.js";
import { isRecord } from "../../../platform/digest.js";
import { parseJson } from "../../../platform/json.js";
import { ANTHROPIC, OPENAI, type Vendor } from "../endpoint.js";

export type Json = Record<string, unknown>;

/** What the relay must know of a model API that agents speak. */
export interface Api {
  vendor: Vendor;
  /** The one path that the relay serves, after /v1. */
  path: string;
  /** The caller's headers that go on to the provider. */
  passedHeaders: readonly string[];
  /** The members of a request that go on. Others could choose another model, or another price. */
  passedMembers: readonly string[];
  /** Whether a tool runs in the agent, and not at the provider. */
  isLocalTool(tool: Json): boolean;
  /** Whether a part of a message has the provider fetch an address. */
  fetches(part: Json): boolean;
  /** The smallest request that a working provider answers. */
  probe: Json;
  /** Whether an event is the last of a whole answer. */
  isLast(event: Json): boolean;
  readUsage(events: readonly Json[]): TrialUsage | undefined;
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
  fetches: ({ source }) => isRecord(source) && source.type === "url",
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
};

export const RESPONSES_API: Api = {
  // Codex takes a `base_url` as it is written.
  vendor: { ...OPENAI, versioned: (path) => path },
  path: "/responses",
  passedHeaders: ["user-agent"],
  passedMembers: [
    ...["instructions", "input", "tools", "tool_choice", "parallel_tool_calls", "stream", "store"],
    ...["reasoning", "text", "include", "max_output_tokens", "temperature", "prompt_cache_key"],
  ],
  isLocalTool: ({ type, execution }) =>
    ["function", "custom", "namespace", "local_shell"].includes(String(type)) ||
    (type === "tool_search" && execution === "client"),
  fetches: ({ image_url, file_url }) =>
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
};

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
export function admit(api: Api, model: string, text: string): { body: string } | { why: string } {
  try {
    const request = JSON.parse(text);
    if (!isRecord(request)) return { why: "it is not a JSON object" };
    for (const part of allParts(request)) {
      if (api.fetches(part)) return { why: "the provider may not fetch an address" };
      const remote = records(part.tools).find((tool) => !api.isLocalTool(tool));
      if (remote !== undefined) return { why: `the tool ${remote.type} would run at the provider` };
    }
    const passed = Object.entries(request).filter(([name]) => api.passedMembers.includes(name));
    return { body: JSON.stringify({ model, ...Object.fromEntries(passed) }) };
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
  if (status >= 300) {
    const mayBeProvoked = [400, 403, 404, 413, 422].includes(status);
    return { failure: { status, problem: `answered ${status}: ${words ?? text}`, mayBeProvoked } };
  }
  const usage = api.readUsage(events);
  if (error !== undefined) {
    const mayBeProvoked = REQUEST_ERRORS.some((name) => name === error.code || name === error.type);
    return { usage, failure: { status, problem: `sent an error: ${words}`, mayBeProvoked } };
  }
  if (events.some(api.isLast)) return { usage };
  return { usage, failure: { status, problem: "sent no whole answer", mayBeProvoked: false } };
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
function allParts(body: Json): Json[] {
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
