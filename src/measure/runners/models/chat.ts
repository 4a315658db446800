// Puts a case to a chat model, and decides whose fault it is when no answer comes.
import * as z from "zod";
import type { Transcript } from "../../../domain/transcript.js";
import { duration, whole } from "../../../platform/formats/fields.js";
import { type Response, TOO_LARGE } from "../../../platform/http.js";
import { parseJson, stringsIn } from "../../../platform/json.js";
import {
  type CaseFile,
  composeMessages,
  type Media,
  type Message,
  type Prompt,
  readCaseFile,
  readPrompt,
  unsendable,
} from "../../../subjects/prompt/messages.js";
import { answerOf } from "../reasoning.js";
import {
  blobText,
  DEFAULT_TIMEOUT_MS,
  forLatestPrompt,
  type Runner,
  renderingRunner,
} from "../runner.js";
import { converse, oneStep } from "../trajectories.js";
import { type Api, type Json, PROBE_TEXT, readUsage, records } from "./apis.js";
import {
  Endpoint,
  type Failure,
  findFailure,
  isRefusal,
  isThrottled,
  modelFields,
  OTHER_FORMAT,
  SMALLEST_CONTEXT,
  seemsCut,
  wasCut,
} from "./endpoint.js";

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

export interface Provider<Config = ChatConfig> {
  api: Api;
  /** An image or a PDF as a part of a message. */
  part(media: Media): Json;
  body(config: Config, messages: readonly Message[], extras: Extras): Json;
  /** `stop` is why the model stopped, in its own word. Undefined for a body in another format. */
  read(body: Json): { text: string; reasoning: string; stop: string } | undefined;
}

/** What Frostgate adds to a request unasked. */
interface Extras {
  answerSchema?: Json | undefined;
  cachesSystem?: boolean | undefined;
  /** To think, where the API needs a `max_tokens` and the harness sets none. */
  leavesRoom?: boolean | undefined;
}

export function chatRunner<Config extends ChatConfig>(
  config: Config,
  provider: Provider<Config>,
): Runner {
  const call = chatCall(config, provider);
  const loadPrompt = forLatestPrompt(async ({ subject, prompt, template }, context) =>
    readPrompt(subject, await blobText(prompt, context), template),
  );
  return renderingRunner(async (request, context) => {
    const { turns, input, vars, history, answerSchema } = request;
    const files: CaseFile[] = [];
    for (const { name, blob } of request.files) {
      const file = readCaseFile(name, await context.objects.read(blob));
      if (file === undefined) return { ending: "unsupported", text: "", detail: unsendable(name) };
      files.push(file);
    }
    const { prompt, ...reading } = await loadPrompt(request, context);
    const given = { input: turns?.[0] ?? input, vars, history };
    const opening = withFiles(composeMessages(prompt, given, reading), files, provider);
    const extras = { answerSchema, cachesSystem: isShared(opening, prompt), leavesRoom: true };
    if (turns === undefined) return call(opening, extras, context.signal);
    return converse(turns, async (content, earlier) => {
      // An application sends back what its user saw. The first turn is in the opening messages.
      const later = [...earlier, { role: "user", content } as const]
        .slice(1)
        .map((each) =>
          each.role === "assistant" ? { ...each, content: answerOf(each.content) } : each,
        );
      const answer = await call([...opening, ...later], extras, context.signal);
      // Each turn's answer is kept as evidence, since only the last one is the transcript's text.
      const agent = { name: config.type, version: config.model };
      return { ...answer, trajectory: oneStep(agent, answer.text, answer.reasoning) };
    });
  });
}

/** A message's content as a list of parts. Both APIs write a text part alike. */
export function contentParts({ content }: Message): Json[] {
  if (Array.isArray(content)) return content;
  return content ? [{ type: "text", text: content }] : [];
}

/** The files go in front of the last user message. */
function withFiles(messages: Message[], files: readonly CaseFile[], provider: Provider): Message[] {
  if (files.length === 0) return messages;
  const at = messages.findLastIndex(({ role }) => role === "user");
  const question = prefixed(messages[at] ?? { role: "user", content: "" }, files, provider);
  return at === -1 ? [...messages, question] : messages.with(at, question);
}

function prefixed(message: Message, before: readonly CaseFile[], { part }: Provider): Message {
  if (typeof message.content === "string" && before.every((each) => typeof each === "string"))
    return { ...message, content: [...before, message.content].join("\n\n") };
  const parts = before.map((each) =>
    typeof each === "string" ? { type: "text", text: each } : part(each),
  );
  return { ...message, content: [...parts, ...contentParts(message)] };
}

/** Writing to the cache costs extra, which only a system prompt that no case changes earns back. */
function isShared(messages: readonly Message[], prompt: Prompt): boolean {
  const written = stringsIn(prompt);
  const sent = messages.flatMap(({ role, content }) =>
    role === "system" ? stringsIn(content) : [],
  );
  return sent.every((text) => written.some((each) => each.includes(text)));
}

/** Settings that a model may refuse outright, as reasoning models do. It then runs with its own. */
const SAMPLING = ["temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty"];

/** The settings and extras that a failure may be about, which a request can do without. */
function suspects(failure: Failure): string[] {
  const says = (words: RegExp): boolean => words.test(failure.problem);
  // Few servers say in the same words that they lack structured output.
  if (!isBadRequest(failure)) return says(/response_format|json_schema/) ? ["answerSchema"] : [];
  // A value that is out of range is the harness's mistake.
  const settings = says(/unsupported|not support|deprecated/i) ? SAMPLING : [];
  return [
    ...settings.filter((name) => failure.problem.includes(name)),
    ...(says(/max_tokens/) ? ["leavesRoom"] : []),
    ...(says(/cache|system/i) ? ["cachesSystem"] : []),
    "answerSchema",
  ];
}

function isBadRequest({ status }: Failure): boolean {
  return status === 400 || status === 422;
}

type SendMessages = (
  messages: Message[],
  extras: Extras,
  signal?: AbortSignal,
) => Promise<Transcript>;
type Reply = { failure: Failure } | { failure?: undefined; answer: Transcript; isOllama: boolean };

/** Makes one call, with its retries. What the server refuses is left out, and then remembered. */
function chatCall(config: ChatConfig, provider: Provider): SendMessages {
  const endpoint = new Endpoint(config, provider.api);
  const timeoutMs = config.timeout ?? DEFAULT_TIMEOUT_MS;
  const knownRefused = new Set<string>();
  let hasFinished = false;
  return async function call(messages, extras, signal): Promise<Transcript> {
    const refused = [...knownRefused];
    const bodyWithout = (names: string[], sent = messages, more: Json = {}): string => {
      const unset = Object.fromEntries(names.map((name) => [name, undefined]));
      const body = provider.body(config, sent, { ...extras, ...unset });
      return JSON.stringify({ ...body, ...unset, ...more });
    };
    const post = (body: string): Promise<Reply> =>
      endpoint.post({ body, timeoutMs, signal }, (response) => readReply(provider, response));

    /** Where a server has cut a prompt, more text at its start adds no tokens to those it read. */
    const assertReadWhole = async (tokens: number, isOllama: boolean): Promise<void> => {
      const texts = messages.flatMap(contentParts).map(({ text = "" }) => text);
      const bytes = Buffer.byteLength(texts.join(""));
      // A gateway in front of Ollama hides its name.
      if (bytes < SMALLEST_CONTEXT || !(isOllama || seemsCut(tokens, bytes))) return;
      // It keeps system messages while it drops whole turns, so the filler goes into the first turn.
      const at = messages.findIndex(({ role }) => role !== "system");
      const first = prefixed(messages.at(at) as Message, ["1 2 3 4 5 6 7 8"], provider);
      const probe = await post(bodyWithout(refused, messages.with(at, first), { max_tokens: 1 }));
      if (probe.failure && !isBadRequest(probe.failure)) throw endpoint.outage(probe.failure);
      if (!probe.failure && (probe.answer.usage?.input ?? Infinity) <= tokens)
        throw wasCut(config.model, tokens, bytes);
    };

    /** A gateway that is down can answer 200 with nothing. No subject has a say in this request. */
    const isFaulty = async (): Promise<boolean> => {
      const { type, model, base_url } = config;
      const hello: Message = { role: "user", content: PROBE_TEXT };
      const probe = await post(
        JSON.stringify(provider.body({ type, model, base_url }, [hello], {})),
      );
      if (probe.failure && !isBadRequest(probe.failure)) throw endpoint.outage(probe.failure);
      return !probe.failure && isUnfinished(probe.answer);
    };

    for (let retries = 0; ; ) {
      const body = bodyWithout(refused);
      const reply = await post(body);
      if (reply.failure) {
        const next = suspects(reply.failure).find(
          (name) => bodyWithout([...refused, name]) !== body,
        );
        if (next === undefined) return subjectFault(reply.failure, endpoint);
        refused.push(next);
        continue;
      }
      const { ending, detail, usage } = reply.answer;
      if (extras.answerSchema && detail?.includes("schema_enforcement_failed"))
        return call(messages, { ...extras, answerSchema: undefined }, signal);
      hasFinished ||= !isUnfinished(reply.answer);
      // A server that has always cut answers short has a low limit, and waiting would not help.
      const mayBeOutage = isUnfinished(reply.answer) && (hasFinished || ending === "answered");
      if (mayBeOutage && (await isFaulty())) {
        if (retries++ < endpoint.maxRetries) continue;
        const problem = `gives an empty or cut-off answer even to "${PROBE_TEXT}"`;
        throw endpoint.outage({ status: 200, problem });
      }
      if (usage !== undefined) await assertReadWhole(usage.input, reply.isOllama);
      // A long candidate can leave no room, and must not get the baseline cut off as well.
      for (const name of refused)
        if (ending === "answered" && name !== "leavesRoom") knownRefused.add(name);
      return reply.answer;
    }
  };
}

function isUnfinished({ ending, text }: Transcript): boolean {
  return ending === "truncated" || (ending === "answered" && answerOf(text).trim() === "");
}

// Why a model stopped, in the words of OpenAI, Anthropic and the servers that copy them.
const FINISHED = /^(stop|end_turn|stop_sequence|eos(_token)?)$/i;
const REFUSED =
  /^(refus|content_filter|safety|sensitive|recitation|prohibited|block|spii|guardrail)/i;
const CUT_OFF =
  /length|max_.*tokens|context_window|schema_enforcement_failed|^(tool_calls?|tool_use|function_call|pause_turn)$/i;
const BROKEN = /error|abort|cancel|time_?out|insufficient_system_resource/i;

/** The subject's fault stands for good, so whatever may be the provider's is a failure, to try again. */
function readReply(provider: Provider, response: Response): Reply {
  const [body] = records([parseJson(response.text)]);
  const failure = findFailure(response, body ? [body] : []);
  if (failure !== undefined) return { failure };
  const broke = (problem: string, status = 200): Reply => ({ failure: { status, problem } });
  if (body === undefined)
    return broke(`answered ${response.status}: ${response.text.slice(0, 2000)}`);
  const completion = provider.read(body);
  if (completion === undefined)
    return broke(`sent a reply that is not in the format of ${provider.api.path}`, OTHER_FORMAT);
  const { text, reasoning, stop } = completion;
  const usage = readUsage(body.usage, provider.api.tokens);
  const model = typeof body.model === "string" ? body.model : undefined;
  const ended = (ending: Transcript["ending"], detail?: string): Reply => ({
    answer: { ending, text, detail, reasoning: reasoning || undefined, usage, model },
    isOllama: body.system_fingerprint === "fp_ollama",
  });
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

const TOO_LONG =
  /context[ _](length|window|size)|(prompt|input) is too long|too many tokens|request_too_large/i;

/** An error that the prompt itself caused is a result, however the server words it. Others are thrown. */
function subjectFault(failure: Failure, endpoint: Endpoint): Transcript {
  const { status, problem } = failure;
  if (status === TOO_LARGE)
    return { ending: "truncated", text: "", detail: "wrote more than can be read" };
  if ((status === 400 || status === 413) && TOO_LONG.test(problem) && !isThrottled(failure))
    return { ending: "truncated", text: "", detail: "does not fit the model's context" };
  if (!isRefusal(failure)) throw endpoint.outage(failure);
  return { ending: "refused", text: "", detail: "was refused by the provider's content filter" };
}
