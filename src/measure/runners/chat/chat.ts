// Puts a case to a chat model: the subject, the case's files, and each turn of the conversation.
import type { Transcript } from "../../../domain/transcript.js";
import { type Failure, OTHER_FORMAT, type Posted, postJson } from "../../../platform/http/post.js";
import { stringsIn } from "../../../platform/json.js";
import {
  type CaseFile,
  composeMessages,
  type Message,
  type Prompt,
  readCaseFile,
  readPrompt,
  unsendable,
} from "../../../subjects/prompt/messages.js";
import {
  blobText,
  converse,
  type Exchange,
  forLatestPrompt,
  unlessUnrendered,
} from "../content.js";
import { Endpoint } from "../endpoint.js";
import { oneStep } from "../logs/atif.js";
import { answerOf } from "../reasoning.js";
import { DEFAULT_TIMEOUT_MS, type Runner } from "../runner.js";
import { assertReadWhole } from "./context.js";
import {
  type ChatConfig,
  contentParts,
  type Extras,
  type Provider,
  readCompletion,
  SAMPLING,
  subjectFault,
} from "./provider.js";

export function chatRunner(config: ChatConfig, provider: Provider): Runner {
  const call = chatCall(config, provider);
  const loadPrompt = forLatestPrompt(async ({ subject, prompt, template }, context) =>
    readPrompt(subject, prompt === null ? "" : await blobText(prompt, context), template),
  );
  const run: Runner["run"] = async (request, context) => {
    const { turns, input, vars, history } = request;
    const files: CaseFile[] = [];
    for (const { name, blob } of request.files) {
      const file = readCaseFile(name, await context.objects.read(blob));
      if (file === undefined) return { ending: "unsupported", text: "", detail: unsendable(name) };
      files.push(file);
    }
    const { prompt, ...reading } = await loadPrompt(request, context);
    const composed = composeMessages(
      prompt,
      { input: turns?.[0] ?? input, vars, history },
      reading,
    );
    const opening = withFiles(composed, files, provider);
    const extras = { schema: request.answerSchema, cache: isShared(opening, prompt), room: true };
    if (turns === undefined) return call(opening, extras, context.signal);
    return converse(turns, async (content, earlier) => {
      // The first turn is already in the opening messages.
      const later = [...earlier.map(withoutReasoning), { role: "user", content } as const].slice(1);
      return withStep(await call([...opening, ...later], extras, context.signal), config);
    });
  };
  return { run: (request, context) => unlessUnrendered(() => run(request, context)) };
}

/** The files go in front of the last user message. */
function withFiles(messages: Message[], files: readonly CaseFile[], provider: Provider): Message[] {
  if (files.length === 0) return messages;
  const at = messages.findLastIndex(({ role }) => role === "user");
  const question = messages[at] ?? { role: "user", content: "" };
  const content =
    typeof question.content === "string" && files.every((file) => typeof file === "string")
      ? [...files, question.content].join("\n\n")
      : [
          ...files.map((file) =>
            typeof file === "string" ? { type: "text", text: file } : provider.part(file),
          ),
          ...contentParts(question),
        ];
  return at === -1
    ? [...messages, { ...question, content }]
    : messages.with(at, { ...question, content });
}

/** Writing to the cache costs extra, which only a system prompt that no case changes earns back. */
function isShared(messages: readonly Message[], prompt: Prompt): boolean {
  const written = stringsIn(prompt);
  return stringsIn(
    messages.filter(({ role }) => role === "system").map(({ content }) => content),
  ).every((text) => written.some((each) => each.includes(text)));
}

/** An application sends back what its user saw. */
function withoutReasoning({ role, content }: Exchange): Exchange {
  return { role, content: role === "assistant" ? answerOf(content) : content };
}

/** Keeps a turn's answer as evidence, since only the last one is the transcript's text. */
function withStep(transcript: Transcript, { type, model }: ChatConfig): Transcript {
  const { text, reasoning } = transcript;
  return { ...transcript, trajectory: oneStep({ name: type, version: model }, text, reasoning) };
}

type ChatCall = (
  messages: readonly Message[],
  extras: Extras,
  signal?: AbortSignal,
) => Promise<Transcript>;

/** How a server refuses each extra. Few say in the same words that they lack structured output. */
const REFUSALS: [keyof Extras, (failure: Failure) => boolean][] = [
  ["room", (failure) => isBadRequest(failure) && /max_tokens/.test(failure.problem)],
  ["cache", (failure) => isBadRequest(failure) && /cache|system/i.test(failure.problem)],
  [
    "schema",
    (failure) => isBadRequest(failure) || /response_format|json_schema/.test(failure.problem),
  ],
];

/** Makes one call, with its retries. An extra that the server refuses is left out. */
function chatCall(config: ChatConfig, provider: Provider): ChatCall {
  const endpoint = new Endpoint(config, provider.vendor, provider.path);
  const knownRefused: Extras = {};
  const unsupported: Record<string, undefined> = {};
  const timeoutMs = config.timeout ?? DEFAULT_TIMEOUT_MS;
  let isOllama = false;

  const read = (body: Record<string, unknown>): Posted<Transcript> => {
    const completion = provider.read(body);
    isOllama ||= body.system_fingerprint === "fp_ollama";
    if (completion === undefined)
      return {
        ok: false,
        status: OTHER_FORMAT,
        problem: `sent a reply that is not in the ${config.type} format`,
      };
    return readCompletion(completion, typeof body.model === "string" ? body.model : undefined);
  };

  const call: ChatCall = async (messages, wanted, signal) => {
    const extras = { ...wanted, ...knownRefused };
    const bodyWith = (chosen: Extras, sent = messages, more: object = {}): string =>
      JSON.stringify({ ...provider.body(sent, chosen), ...unsupported, ...more });
    const post = (text: string): Promise<Posted<Transcript>> =>
      postJson({ ...endpoint.request(text), timeoutMs, signal }, read);
    const body = bodyWith(extras);
    const posted = await post(body);
    if (posted.ok) {
      const { ending, detail, usage } = posted.value;
      if (extras.schema && ending === "truncated" && detail?.includes("schema_enforcement_failed"))
        return call(messages, { ...extras, schema: undefined }, signal);
      await assertReadWhole(
        { messages, tokens: usage?.input, isOllama, model: config.model },
        async (longer) => {
          const answer = await post(bodyWith(extras, longer, { max_tokens: 1 }));
          if (!answer.ok && !isBadRequest(answer)) throw endpoint.outage(answer);
          return answer.ok ? answer.value.usage?.input : undefined;
        },
      );
      return posted.value;
    }

    const setting = SAMPLING.find(
      (name) => isUnsupported(posted, name) && name in JSON.parse(body),
    );
    if (setting !== undefined) {
      unsupported[setting] = undefined;
      return call(messages, wanted, signal);
    }

    const [refused] =
      REFUSALS.find(
        ([name, refuses]) => refuses(posted) && bodyWith({ ...extras, [name]: undefined }) !== body,
      ) ?? [];
    if (refused !== undefined) {
      const transcript = await call(messages, { ...extras, [refused]: undefined }, signal);
      // A long candidate can leave no room, and must not get the baseline cut off as well.
      if (refused !== "room" && transcript.ending === "answered") knownRefused[refused] = undefined;
      return transcript;
    }
    const fault = subjectFault(posted);
    if (fault === undefined) throw endpoint.outage(posted);
    return fault;
  };
  return call;
}

/** As opposed to a value that is out of range, which is the harness's mistake. */
function isUnsupported(failure: Failure, setting: string): boolean {
  const { problem } = failure;
  return (
    isBadRequest(failure) &&
    problem.includes(setting) &&
    /unsupported|not support|deprecated/i.test(problem)
  );
}

function isBadRequest({ status }: Failure): boolean {
  return status === 400 || status === 422;
}
