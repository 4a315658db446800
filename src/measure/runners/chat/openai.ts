import { posix } from "node:path";
import * as z from "zod";
import { object } from "../../../platform/formats/fields.js";
import { type Media, PDF } from "../../../subjects/prompt/messages.js";
import { OPENAI } from "../endpoint.js";
import { type Runner, runnerKind } from "../runner.js";
import { chatRunner } from "./chat.js";
import { type Completion, chatFields, chatTraits } from "./provider.js";

const schema = object({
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
  error: z.unknown().optional(),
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

const completionSchema = z.object({
  choices: z.array(choiceSchema),
  usage: z
    .object({ prompt_tokens: z.number().nullish(), completion_tokens: z.number().nullish() })
    .nullish(),
});

/** OpenAI's Chat Completions, and the servers that copy it: Ollama, vLLM, llama.cpp. */
export const openai = runnerKind({
  schema,
  traits: (config) => chatTraits(config, OPENAI),
  create,
});

function create(config: z.output<typeof schema>): Runner {
  const isOfficial = new URL(config.base_url ?? OPENAI.origin).origin === OPENAI.origin;
  const limitField =
    config.max_tokens_field ?? (isOfficial ? "max_completion_tokens" : "max_tokens");
  return chatRunner(config, {
    vendor: OPENAI,
    path: "/chat/completions",
    part,
    body: (messages, { schema: answerSchema }) => ({
      model: config.model,
      messages,
      [limitField]: config.max_tokens,
      temperature: config.temperature,
      response_format: answerSchema && {
        type: "json_schema",
        json_schema: { name: "answer", strict: true, schema: answerSchema },
      },
      ...config.extra_body,
    }),
    read,
  });
}

function part({ name, type, bytes }: Media): Record<string, unknown> {
  const url = `data:${type};base64,${bytes.toString("base64")}`;
  return type === PDF
    ? { type: "file", file: { filename: posix.basename(name), file_data: url } }
    : { type: "image_url", image_url: { url } };
}

function read(body: unknown): Completion | undefined {
  const { data } = completionSchema.safeParse(body);
  if (data === undefined) return undefined;
  const { finish_reason, error, message } = data.choices[0] ?? {};
  const { content, refusal, reasoning_content, reasoning } = message ?? {};
  const text = Array.isArray(content) ? content.map((each) => each.text ?? "").join("") : content;
  const { prompt_tokens: input, completion_tokens: output } = data.usage ?? {};
  return {
    text: refusal || text || "",
    reasoning: reasoning_content || reasoning || "",
    stop: refusal ? "refusal" : (finish_reason ?? ""),
    error,
    usage: typeof input === "number" ? { input, output: output ?? 0 } : undefined,
  };
}
