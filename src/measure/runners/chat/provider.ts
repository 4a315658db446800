// What a chat API must supply, and how its answers and errors become results.
import * as z from "zod";
import type { Traits } from "../../../domain/settings.js";
import type { Transcript, TrialUsage } from "../../../domain/transcript.js";
import { duration, whole } from "../../../platform/formats/fields.js";
import { apiFailure, type Failure, type Posted, TOO_LARGE } from "../../../platform/http/post.js";
import type { Media, Message } from "../../../subjects/prompt/messages.js";
import { isPolicyRefusal, modelFields, type Vendor } from "../endpoint.js";

/** Keys that would replace what is being tested, or change the form of the response. */
const RESERVED = ["model", "messages", "system", "stream"];

export const chatFields = {
  ...modelFields,
  max_tokens: whole(1)
    .optional()
    .describe(
      "Sent when set. Anthropic needs one, and gets 20,000, or a thinking budget plus 4,096 if that is more.",
    ),
  temperature: z.number().min(0).optional().describe("Sent when set."),
  extra_body: z
    .record(z.string(), z.unknown())
    .refine((body) => !RESERVED.some((key) => key in body), `may not set ${RESERVED.join(", ")}`)
    .optional()
    .describe("More keys for each request, such as `thinking` or `reasoning_effort`."),
  timeout: duration
    .optional()
    .describe("One deadline for a call and its retries. Default: 5 minutes."),
};

export type ChatConfig = { type: string } & z.output<z.ZodObject<typeof chatFields>>;

export function chatTraits({ api_key_env }: ChatConfig, { keyVariable }: Vendor): Traits {
  const variables = [api_key_env ?? keyVariable];
  return { reads: "prompt", paid: true, varies: true, chat: true, variables };
}

/** What Frostgate adds to a request unasked, and so leaves out for a server that refuses it. */
export interface Extras {
  /** Holds the answer to this JSON Schema. */
  schema?: Record<string, unknown> | undefined;
  /** Asks for the system prompt to be cached. */
  cache?: boolean | undefined;
  /** Leaves room to think, where the API needs a `max_tokens` and the harness sets none. */
  room?: boolean | undefined;
}

/** A response in words that are the same for every provider. */
export interface Completion {
  text: string;
  reasoning: string;
  /** Why the model stopped, as the provider says it. */
  stop: string;
  /** An error that came inside the response. */
  error?: unknown;
  usage: TrialUsage | undefined;
}

/** Settings that a model may refuse outright, as reasoning models do. It then runs with its own. */
export const SAMPLING = ["temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty"];

export interface Provider {
  vendor: Vendor;
  /** What follows the API's version. */
  path: string;
  /** An image or a PDF as a part of a message. */
  part(media: Media): Record<string, unknown>;
  body(messages: readonly Message[], extras: Extras): Record<string, unknown>;
  /** Undefined if the body is not in this provider's format. */
  read(body: Record<string, unknown>): Completion | undefined;
}

/** A message's content as a list of parts. Both APIs write a text part alike. */
export function contentParts({ content }: Message): Record<string, unknown>[] {
  if (Array.isArray(content)) return content;
  return content ? [{ type: "text", text: content }] : [];
}

// Why a model stopped, in the words of OpenAI, Anthropic and the servers that copy them.
const FINISHED = /^(stop|end_turn|stop_sequence|eos(_token)?)$/i;
const REFUSED =
  /^(refus|content_filter|safety|sensitive|recitation|prohibited|block|spii|guardrail)/i;
const CUT_OFF =
  /length|max_.*tokens|context_window|schema_enforcement_failed|^(tool_calls?|tool_use|function_call|pause_turn)$/i;
const BROKEN = /error|abort|cancel|time_?out|insufficient_system_resource/i;

// What an API's error says.
const TOO_LONG =
  /context[ _](length|window|size)|(prompt|input) is too long|too many tokens|request_too_large/i;

/** The subject's fault stands for good, so whatever may be the provider's is a failure, to try again. */
export function readCompletion(completion: Completion, model?: string): Posted<Transcript> {
  const { text, reasoning, stop, error, usage } = completion;
  if (error) return apiFailure(200, error);
  const ended = (ending: Transcript["ending"], detail?: string): Posted<Transcript> => ({
    ok: true,
    value: { ending, text, detail, reasoning: reasoning || undefined, usage, model },
  });
  const broke = (problem: string): Failure => ({ ok: false, status: 200, problem });
  const isEmpty = text.trim() === "";
  if (REFUSED.test(stop)) return ended("refused", "refused to answer");
  if (BROKEN.test(stop)) return broke(`broke off its answer (${stop})`);
  if (isEmpty && usage?.input === 0)
    return broke("sent an empty answer, and counted 0 tokens of prompt");
  if (CUT_OFF.test(stop)) return ended("truncated", `was cut off (${stop})`);
  if (isEmpty && !FINISHED.test(stop))
    return broke(`stopped with no text (${stop || "no reason given"})`);
  return ended("answered");
}

/** An error that the prompt itself caused is a result, however the server words it. */
export function subjectFault({ status, problem, error }: Failure): Transcript | undefined {
  if (status === TOO_LARGE)
    return { ending: "truncated", text: "", detail: "wrote more than can be read" };
  const isBadRequest = status === 400 || status === 413;
  if (isBadRequest && TOO_LONG.test(problem))
    return { ending: "truncated", text: "", detail: "does not fit the model's context" };
  // Under 200 or 403, a page from a firewall could use the same words.
  const said = isBadRequest ? problem : [200, 403].includes(status) && error;
  return said && isPolicyRefusal(said)
    ? { ending: "refused", text: "", detail: "was refused by the provider's content filter" }
    : undefined;
}
