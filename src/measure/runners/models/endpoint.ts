// A model's server, as chat runners and the relay both call it: its address, its key, its errors,
// and what to tell the user about them.
import * as z from "zod";
import { type HarnessError, runnerFailed } from "../../../errors.js";
import { unique } from "../../../platform/collections.js";
import { filledText, whole } from "../../../platform/formats/fields.js";
import { isTransient, type Post, postText, type Response } from "../../../platform/http.js";
import { isRecord } from "../../../platform/json.js";
import { addSecrets } from "../../../platform/redact.js";
import { describeDuration, shorten } from "../../../platform/words.js";
import { concurrency, price, variable } from "../runner.js";
import { type Api, inner, type Json, records } from "./apis.js";

export const modelFields = {
  model: filledText.describe("The provider's full name for it. An agent's subagents use it too."),
  base_url: z
    .url({ protocol: /^https?$/, error: "must start with http:// or https://" })
    .refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), "keep credentials out of it. Use `api_key_env`")
    .optional()
    .describe(
      "Never taken from the environment. Default: the provider's. Codex needs OpenAI's Responses API there.",
    ),
  api_key_env: variable
    .optional()
    .describe("The variable that holds the key. Default: OPENAI_API_KEY or ANTHROPIC_API_KEY."),
  max_retries: whole(0, 20)
    .optional()
    .describe("For one model call, at the pace that the server asks for. Default: 4."),
  concurrency,
  price,
};

export type ModelConfig = z.output<z.ZodObject<typeof modelFields>>;

export interface Failure {
  /** As in `Response`, or OTHER_FORMAT. */
  status: number;
  /** Continues the words "the server…". */
  problem: string;
  /** The API's own error. A page from a firewall on the way has none. */
  error?: string | undefined;
  /** Whether a request could have brought it about, by what it held. */
  mayBeProvoked?: boolean;
}

export const OTHER_FORMAT = -2;

const DEFAULT_RETRIES = 4;

const BILLING =
  /billing|credit balance|insufficient[ _](quota|credits?|balance|funds)|usage limits?|spend(ing)? limit/i;

/** How an error says that the provider will not answer this, as opposed to cannot. */
export const POLICY_REFUSAL =
  /content[ _](filter|policy|management policy)|invalid_prompt|\b(cyber|bio)_policy|policy_violation|(input|prompt|message|content|request) (was|is|has been) flagged|violat\w+ (our|the) usage polic|(requires|by|failed) (content )?moderation|moderation_blocked/i;

export class Endpoint {
  readonly url: URL;
  /** Undefined for a server that needs none. */
  readonly key: string | undefined;
  private readonly keyVariable: string;

  /** `base_url` may be given with or without the API's path. Throws if a key is needed and not set. */
  constructor(
    readonly config: ModelConfig,
    readonly api: Api,
  ) {
    this.url = new URL(config.base_url ?? `${api.origin}/v1`);
    const given = this.url.pathname.replace(/\/+$/, "");
    this.url.pathname = given.endsWith(api.path) ? given : api.versioned(given) + api.path;
    this.keyVariable = config.api_key_env ?? api.keyVariable;
    // The default variable holds a key for the vendor, and is not handed to any other server.
    const isNeeded = this.url.origin === api.origin || config.api_key_env !== undefined;
    const isLoopback = ["localhost", "127.0.0.1", "[::1]"].includes(this.url.hostname);
    this.key = ((isNeeded || isLoopback) && process.env[this.keyVariable]?.trim()) || undefined;
    if (this.key !== undefined) addSecrets([this.key]);
    if (this.key === undefined ? !isNeeded : /^[\x21-\x7e]+$/.test(this.key)) return;
    throw runnerFailed(
      `${this.keyVariable} does not hold an API key, and ${config.model} needs one.`,
      `Set ${this.keyVariable}, and run the command again.`,
    );
  }

  get maxRetries(): number {
    return this.config.max_retries ?? DEFAULT_RETRIES;
  }

  /** One call with its retries. Gives what `read` made of the last response. */
  async post<Read extends { failure?: Failure | undefined }>(
    post: Partial<Post> & Pick<Post, "body" | "timeoutMs">,
    read: (response: Response) => Read,
  ): Promise<Read> {
    let last!: Read;
    const { status, missedWaitMs } = await postText({
      ...post,
      url: this.url,
      headers: { ...post.headers, ...this.api.headers(this.key) },
      maxRetries: this.maxRetries,
      shouldRetry(response) {
        last = read(response);
        return last.failure !== undefined && mayPass(last.failure, response);
      },
    });
    if (last.failure && status > 0 && missedWaitMs !== undefined)
      last.failure.problem += ` (a retry in ${describeDuration(missedWaitMs)} would miss the deadline)`;
    return last;
  }

  outage(failure: Failure): HarnessError {
    const message = `${this.config.model} at ${this.url.origin} ${shorten(failure.problem, 300)}`;
    return runnerFailed(message, wayForward(failure, this.keyVariable));
  }
}

/** The failure that a response reports, if any. `events` are the JSON objects in its body. */
export function findFailure(
  { status, text }: Pick<Response, "status" | "text">,
  events: readonly Json[],
): Failure | undefined {
  if (status <= 0) return { status, problem: text };
  // Streams, and some gateways, report an error under status 200.
  const found = events.map(errorIn).find(Boolean);
  if (!found && status < 300) return undefined;
  const parts = isRecord(found) ? [found.type, found.code, found.message] : [found];
  const error = unique(parts)
    .filter((part) => part && part !== status)
    .join(": ");
  return { status, error, problem: `answered ${status}: ${error || text.slice(0, 2000)}` };
}

function errorIn(event: Json): unknown {
  const isError = event.type === "error" || event.type === "response.failed";
  return inner(event, "response").error || records(event.choices)[0]?.error || (isError && event);
}

export function isRefusal({ status, problem, error = "" }: Failure): boolean {
  // Under 200 or 403, a page from a firewall could use the same words.
  if (status === 200 || status === 403) return POLICY_REFUSAL.test(error);
  return (status === 400 || status === 413) && POLICY_REFUSAL.test(problem);
}

/** llama.cpp answers 500 to a request that its model can never take, such as one with an image. */
function isUnsupported({ status, problem }: Failure): boolean {
  return status === 500 && /not supported/i.test(problem);
}

/** Gateways pass on a rate limit under 400 too, and Bedrock words it as "Too many tokens". */
export function isThrottled({ problem }: Failure): boolean {
  return /throttl|rate.?limit|please wait/i.test(problem);
}

/** Whether the same request may succeed later. */
function mayPass(failure: Failure, { headers }: Response): boolean {
  const told = headers["x-should-retry"];
  if (/insufficient_quota/.test(failure.problem) || isUnsupported(failure)) return false;
  if (told === "true" || told === "false") return told === "true";
  if (failure.status === 400 && isThrottled(failure)) return true;
  return isTransient(failure) || (failure.status === 200 && !failure.mayBeProvoked);
}

function wayForward(failure: Failure, keyVariable: string): string {
  const { status, problem } = failure;
  const again = "run the command again. It resumes where it stopped.";
  if (status === 402 || BILLING.test(problem))
    return `Check the billing and the credit of the account that ${keyVariable} belongs to, and ${again}`;
  if (status === 401 || status === 403)
    return `Check the key in ${keyVariable} (named by \`api_key_env\`), and ${again}`;
  const isLasting = status >= 300 && !isTransient(failure) && !isThrottled(failure);
  if (status === OTHER_FORMAT || isUnsupported(failure) || isLasting)
    return "Check `model`, `base_url` and the runner's other keys in harness.yaml. Once it is frozen, change them with `frostgate expand --set`.";
  return "Run the command again when the provider is back. It resumes where it stopped.";
}

// Ollama drops the start of a prompt that is longer than its context, and says nothing. It does
// report the tokens that it read.

/** No server is set to fewer tokens of context, and no token is shorter than a byte. */
export const SMALLEST_CONTEXT = 1024;

/** Prose has about four bytes a token. */
export function seemsCut(tokens: number, bytes: number): boolean {
  return tokens >= SMALLEST_CONTEXT - 4 && bytes > tokens * 6;
}

export function wasCut(model: string, tokens: number, bytes: number): HarnessError {
  return runnerFailed(
    `The server of ${model} read only ${tokens} tokens of a prompt of ${bytes} bytes, and dropped the rest.`,
    "Shorten the prompt, or give the model a longer context (OLLAMA_CONTEXT_LENGTH for Ollama), and run the command again.",
  );
}
