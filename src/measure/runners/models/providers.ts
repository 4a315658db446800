// The two kinds of chat runner: how each writes a request, and reads an answer.
import { posix } from "node:path";
import * as z from "zod";
import type { Traits } from "../../../domain/settings.js";
import { contentText } from "../../../domain/trajectory.js";
import { object } from "../../../platform/formats/fields.js";
import { isRecord } from "../../../platform/json.js";
import { type Message, PDF } from "../../../subjects/prompt/messages.js";
import { runnerKind } from "../runner.js";
import { CHAT_API, type Json, MESSAGES_API } from "./apis.js";
import { type ChatConfig, chatFields, chatRunner, contentParts, type Provider } from "./chat.js";

const openaiSchema = object({
  type: z.literal("openai"),
  ...chatFields,
  max_tokens_field: z
    .enum(["max_tokens", "max_completion_tokens"])
    .optional()
    .describe(
      "How `max_tokens` is sent. Default: the longer name for OpenAI itself, else the shorter.",
    ),
});

const choiceSchema = z.object({
  finish_reason: z.string().nullish(),
  message: z
    .object({
      content: z.union([z.string(), z.array(z.object({ text: z.string().optional() }))]).nullish(),
      refusal: z.string().nullish(),
      // The servers that send reasoning apart from the answer differ on its name.
      reasoning_content: z.string().nullish().catch(null),
      reasoning: z.string().nullish().catch(null),
    })
    .nullish(),
});

const completionSchema = z.object({ choices: z.array(choiceSchema) });

/** OpenAI's Chat Completions, and the servers that copy it: Ollama, vLLM, llama.cpp. */
const OPENAI: Provider<z.output<typeof openaiSchema>> = {
  api: CHAT_API,
  part({ name, type, bytes }) {
    const url = `data:${type};base64,${bytes.toString("base64")}`;
    return type === PDF
      ? { type: "file", file: { filename: posix.basename(name), file_data: url } }
      : { type: "image_url", image_url: { url } };
  },
  body(config, messages, { answerSchema: schema }) {
    const isOfficial = new URL(config.base_url ?? CHAT_API.origin).origin === CHAT_API.origin;
    const limit = config.max_tokens_field ?? (isOfficial ? "max_completion_tokens" : "max_tokens");
    const format = { type: "json_schema", json_schema: { name: "answer", strict: true, schema } };
    return {
      model: config.model,
      messages,
      [limit]: config.max_tokens,
      temperature: config.temperature,
      response_format: schema && format,
      ...config.extra_body,
    };
  },
  read(body) {
    const { data } = completionSchema.safeParse(body);
    if (data === undefined) return undefined;
    const { finish_reason, message } = data.choices[0] ?? {};
    return {
      text: message?.refusal || contentText(message?.content),
      reasoning: message?.reasoning_content || message?.reasoning || "",
      stop: message?.refusal ? "refusal" : (finish_reason ?? ""),
    };
  },
};

/** Thinking counts against `max_tokens`. Anthropic's SDKs stream anything much above this. */
const ROOMY_MAX_TOKENS = 20_000;
/** What every model takes. */
const SMALL_MAX_TOKENS = 4096;

const messageSchema = z.object({
  content: z.array(
    z.object({ type: z.string(), text: z.string().optional(), thinking: z.string().optional() }),
  ),
  stop_reason: z.string().nullish(),
});

const ANTHROPIC: Provider<ChatConfig> = {
  api: MESSAGES_API,
  part: ({ type, bytes }) => ({
    type: type === PDF ? "document" : "image",
    source: { type: "base64", media_type: type, data: bytes.toString("base64") },
  }),
  body(config, messages, { answerSchema: schema, cachesSystem, leavesRoom }) {
    const { thinking, output_config } = config.extra_body ?? {};
    const budget = (isRecord(thinking) && Number(thinking.budget_tokens)) || 0;
    const room = leavesRoom ? ROOMY_MAX_TOKENS : SMALL_MAX_TOKENS;
    const isSystem = ({ role }: Message): boolean => role === "system" || role === "developer";
    const format = { type: "json_schema", schema };
    return {
      model: config.model,
      max_tokens: config.max_tokens ?? Math.max(room, budget + SMALL_MAX_TOKENS),
      system: systemPrompt(messages.filter(isSystem).flatMap(contentParts), cachesSystem),
      messages: messages.filter((message) => !isSystem(message)),
      temperature: config.temperature,
      ...config.extra_body,
      ...(schema && { output_config: { format, ...(isRecord(output_config) && output_config) } }),
    };
  },
  read(body) {
    const { data } = messageSchema.safeParse(body);
    if (data === undefined) return undefined;
    return {
      text: contentText(data.content.filter(({ type }) => type === "text")),
      reasoning: data.content.flatMap(({ thinking }) => thinking || []).join("\n\n"),
      stop: data.stop_reason ?? "",
    };
  },
};

function systemPrompt(parts: Json[], isCached: boolean | undefined): unknown {
  if (parts.length === 0) return undefined;
  if (!isCached) return parts.map(({ text }) => text).join("\n\n");
  return parts.with(-1, { cache_control: { type: "ephemeral" }, ...parts.at(-1) });
}

function chatTraits(keyVariable: string): Traits {
  return { reads: "prompt", paid: true, varies: true, chat: true, variables: [keyVariable] };
}

export const openai = runnerKind({
  schema: openaiSchema,
  traits: ({ api_key_env = CHAT_API.keyVariable }) => chatTraits(api_key_env),
  create: (config) => chatRunner(config, OPENAI),
});

export const anthropic = runnerKind({
  schema: object({ type: z.literal("anthropic"), ...chatFields }),
  traits: ({ api_key_env = MESSAGES_API.keyVariable }) => chatTraits(api_key_env),
  create: (config) => chatRunner(config, ANTHROPIC),
});
