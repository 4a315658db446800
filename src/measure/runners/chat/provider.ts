// What a chat API must supply: its address and its wire format. The rest is shared.
import * as z from "zod";
import type { Traits } from "../../../domain/settings.js";
import type { Transcript, TrialUsage } from "../../../domain/transcript.js";
import { duration, filledText, whole } from "../../../platform/formats/fields.js";
import {
  apiFailure,
  type Failure,
  OTHER_FORMAT,
  type Posted,
  TOO_LARGE,
} from "../../../platform/http/post.js";
import type { Media } from "../../../subjects/prompt/case-files.js";
import type { Message } from "../../../subjects/prompt/messages.js";
import type { Official } from "../endpoint.js";
import { apiKeyEnv, baseUrl, concurrency, price } from "../runner.js";

/** Keys that would replace what is being tested, or change the form of the response. */
const RESERVED = ["model", "messages", "system", "stream"];

export const chatFields = {
  model: filledText,
  base_url: baseUrl,
  api_key_env: apiKeyEnv,
  max_tokens: whole(1).optional(),
  temperature: z.number().min(0).optional(),
  extra_body: z
    .record(z.string(), z.unknown())
    .refine((body) => !RESERVED.some((key) => key in body), `may not set ${RESERVED.join(", ")}`)
    .optional()
    .describe("More keys for each request, such as `thinking` or `reasoning_effort`."),
  timeout: duration.optional().describe("One deadline for a call and its retries."),
  max_retries: whole(0, 20).optional(),
  concurrency,
  price,
};

export type ChatConfig = { type: string } & z.output<z.ZodObject<typeof chatFields>>;

export const CHAT_TRAITS: Traits = { reads: "prompt", paid: true, varies: true, chat: true };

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

export interface Provider {
  url: URL;
  official: Official;
  headers(key: string | undefined): Record<string, string>;
  /** An image or a PDF as a part of a message. */
  part(media: Media): Record<string, unknown>;
  body(messages: readonly Message[], extras: Extras): Record<string, unknown>;
  /** Undefined if the body is not in this provider's format. */
  read(body: Record<string, unknown>): Completion | undefined;
}

/** A message's content as a list of parts. Both APIs write a text part alike. */
export function partsOf({ content }: Message): Record<string, unknown>[] {
  if (Array.isArray(content)) return content;
  return content ? [{ type: "text", text: content }] : [];
}

// Whose fault it is when a chat call gives no answer. The subject's fault is a result that stands
// for good, so anything that may be the provider's is tried again, and then stops the run.

// Why a model stopped, in the words of OpenAI, Anthropic and the servers that copy them.
const FINISHED = /^(stop|end_turn|stop_sequence|eos(_token)?)$/i;
const REFUSED =
  /^(refus|content_filter|safety|sensitive|recitation|prohibited|block|spii|guardrail)/i;
const CUT_OFF =
  /length|max_.*tokens|context_window|^(tool_calls?|tool_use|function_call|pause_turn)$/i;
const BROKEN = /error|abort|cancel|time_?out|insufficient_system_resource/i;

// What an API's error says.
const TOO_LONG =
  /context[ _](length|window|size)|(prompt|input) is too long|too many tokens|request_too_large/i;
const FILTERED =
  /content[ _](filter|policy)|invalid_prompt|(input|prompt|message|content) (was|is) flagged|(requires|by|failed) (content )?moderation|moderation_blocked/i;
const BILLING =
  /billing|credit balance|insufficient[ _](quota|credits?|balance|funds)|usage limits?|spend(ing)? limit/i;

export function transcriptOf(completion: Completion): Posted<Transcript> {
  const { text, reasoning, stop, error, usage } = completion;
  if (error) return apiFailure(200, error);
  const ended = (ending: Transcript["ending"], detail?: string): Posted<Transcript> => ({
    ok: true,
    value: { ending, text, detail, reasoning: reasoning || undefined, usage },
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
  return said && FILTERED.test(said)
    ? { ending: "refused", text: "", detail: "was refused by the provider's content filter" }
    : undefined;
}

export function hintFor({ status, problem }: Failure, keyVariable: string): string {
  const again = "run the command again. It resumes where it stopped.";
  if (status === 402 || BILLING.test(problem))
    return `Check the billing and the credit of the account that ${keyVariable} belongs to, and ${again}`;
  if (status === 401 || status === 403)
    return `Check the key in ${keyVariable} (named by \`api_key_env\`), and ${again}`;
  if (
    status === OTHER_FORMAT ||
    (status >= 300 && status < 500 && ![408, 409, 429].includes(status))
  )
    return "Check `model`, `base_url` and the runner's other keys in harness.yaml. Once it is frozen, change them with an amendment.";
  return "Run the command again when the provider is back. It resumes where it stopped.";
}
