import * as z from "zod";
import { isRecord } from "../../../platform/digest.js";
import { object } from "../../../platform/formats/fields.js";
import { type Media, type Message, PDF } from "../../../subjects/prompt/messages.js";
import { ANTHROPIC } from "../endpoint.js";
import { type Runner, runnerKind } from "../runner.js";
import { chatRunner } from "./chat.js";
import { type Completion, chatFields, chatTraits, contentParts, type Extras } from "./provider.js";

/** Thinking counts against `max_tokens`. Anthropic's SDKs stream anything much above this. */
const ROOMY_MAX_TOKENS = 20_000;
/** What every model takes. */
const SMALL_MAX_TOKENS = 4096;

const schema = object({ type: z.literal("anthropic"), ...chatFields });

type Config = z.output<typeof schema>;

const tokens = z.number().nullish();

const messageSchema = z.object({
  content: z.array(
    z.object({ type: z.string(), text: z.string().optional(), thinking: z.string().optional() }),
  ),
  stop_reason: z.string().nullish(),
  usage: z
    .object({
      input_tokens: tokens,
      output_tokens: tokens,
      cache_creation_input_tokens: tokens,
      cache_read_input_tokens: tokens,
    })
    .nullish(),
});

/** Anthropic's Messages API. */
export const anthropic = runnerKind({
  schema,
  traits: (config) => chatTraits(config, ANTHROPIC),
  create,
});

function create(config: Config): Runner {
  return chatRunner(config, {
    vendor: ANTHROPIC,
    path: "/messages",
    part,
    body: (messages, extras) => body(config, messages, extras),
    read,
  });
}

function part({ type, bytes }: Media): Record<string, unknown> {
  const source = { type: "base64", media_type: type, data: bytes.toString("base64") };
  return { type: type === PDF ? "document" : "image", source };
}

function body(
  config: Config,
  messages: readonly Message[],
  extras: Extras,
): Record<string, unknown> {
  const { thinking, output_config } = config.extra_body ?? {};
  const budget = (isRecord(thinking) && Number(thinking.budget_tokens)) || 0;
  const room = extras.room ? ROOMY_MAX_TOKENS : SMALL_MAX_TOKENS;
  const format = extras.schema && { type: "json_schema", schema: extras.schema };
  return {
    model: config.model,
    max_tokens: config.max_tokens ?? Math.max(room, budget + SMALL_MAX_TOKENS),
    system: systemPrompt(messages.filter(isSystem).flatMap(contentParts), extras),
    messages: messages.filter((message) => !isSystem(message)),
    temperature: config.temperature,
    ...config.extra_body,
    ...(format && { output_config: { format, ...(isRecord(output_config) && output_config) } }),
  };
}

function isSystem({ role }: Message): boolean {
  return role === "system" || role === "developer";
}

function systemPrompt(parts: Record<string, unknown>[], { cache }: Extras): unknown {
  if (parts.length === 0) return undefined;
  if (!cache) return parts.map(({ text }) => text).join("\n\n");
  return parts.with(-1, { cache_control: { type: "ephemeral" }, ...parts.at(-1) });
}

function read(response: unknown): Completion | undefined {
  const { data } = messageSchema.safeParse(response);
  if (data === undefined) return undefined;
  const { input_tokens, cache_creation_input_tokens, cache_read_input_tokens, output_tokens } =
    data.usage ?? {};
  const cached = (cache_creation_input_tokens ?? 0) + (cache_read_input_tokens ?? 0);
  return {
    text: data.content.map((block) => (block.type === "text" ? (block.text ?? "") : "")).join(""),
    reasoning: data.content.flatMap(({ thinking }) => thinking || []).join("\n\n"),
    stop: data.stop_reason ?? "",
    usage:
      typeof input_tokens === "number"
        ? { input: input_tokens + cached, output: output_tokens ?? 0 }
        : undefined,
  };
}
