// A model's API, as chat runners and agents both use it: its address, its key, and what to tell the
// user when it fails.
import * as z from "zod";
import { HarnessError } from "../../errors.js";
import { filledText, whole } from "../../platform/formats/fields.js";
import { type Failure, isUnsupported, OTHER_FORMAT, type Post } from "../../platform/http/post.js";
import { addSecrets } from "../../platform/redact.js";
import { shorten } from "../../platform/words.js";
import { concurrency, price, variable } from "./runner.js";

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

type ModelConfig = z.output<z.ZodObject<typeof modelFields>>;

export interface Vendor {
  origin: string;
  /** Where its users keep their key. */
  keyVariable: string;
  /** The path up to the API's version, from that of a `base_url` as its users write one. */
  versioned(path: string): string;
  headers(key: string | undefined): Record<string, string>;
}

export const OPENAI: Vendor = {
  origin: "https://api.openai.com",
  keyVariable: "OPENAI_API_KEY",
  versioned: (path) => path || "/v1",
  headers: (key) => ({ ...(key !== undefined && { authorization: `Bearer ${key}` }) }),
};

export const ANTHROPIC: Vendor = {
  origin: "https://api.anthropic.com",
  keyVariable: "ANTHROPIC_API_KEY",
  versioned: (path) => path.replace(/(\/v1)?$/, "/v1"),
  headers: (key) => ({
    "anthropic-version": "2023-06-01",
    ...(key !== undefined && { "x-api-key": key }),
  }),
};

const DEFAULT_RETRIES = 4;

const BILLING =
  /billing|credit balance|insufficient[ _](quota|credits?|balance|funds)|usage limits?|spend(ing)? limit/i;

const POLICY =
  /content[ _](filter|policy|management policy)|invalid_prompt|\b(cyber|bio)_policy|policy_violation|(input|prompt|message|content|request) (was|is|has been) flagged|violat\w+ (our|the) usage polic|(requires|by|failed) (content )?moderation|moderation_blocked/i;

/** Whether an API's error says that the provider will not answer this, as opposed to cannot. */
export function isPolicyRefusal(error: string): boolean {
  return POLICY.test(error);
}

export class Endpoint {
  readonly url: URL;
  /** Undefined for a server that needs none. */
  readonly key: string | undefined;
  private readonly keyVariable: string;

  /** `base_url` may be given with or without `path` at its end. Throws if a key is needed and not set. */
  constructor(
    private readonly config: ModelConfig,
    private readonly vendor: Vendor,
    path: string,
  ) {
    const url = new URL(config.base_url ?? `${vendor.origin}/v1`);
    const given = url.pathname.replace(/\/+$/, "");
    url.pathname = given.endsWith(path) ? given : `${vendor.versioned(given)}${path}`;
    this.url = url;
    this.keyVariable = config.api_key_env ?? vendor.keyVariable;
    // The default variable holds a key for the vendor, and is not handed to any other server.
    const isNeeded = url.origin === vendor.origin || config.api_key_env !== undefined;
    const isLoopback = ["localhost", "127.0.0.1", "[::1]"].includes(url.hostname);
    this.key = ((isNeeded || isLoopback) && process.env[this.keyVariable]?.trim()) || undefined;
    if (this.key !== undefined) addSecrets([this.key]);
    if (this.key === undefined ? !isNeeded : /^[\x21-\x7e]+$/.test(this.key)) return;
    throw new HarnessError("RUNNER_FAILED", {
      message: `${this.keyVariable} does not hold an API key, and ${config.model} needs one.`,
      hint: `Set ${this.keyVariable}, and run the command again.`,
    });
  }

  request(body: string, headers: Record<string, string> = {}): Omit<Post, "timeoutMs"> {
    return {
      url: this.url,
      headers: { ...headers, ...this.vendor.headers(this.key) },
      body,
      maxRetries: this.config.max_retries ?? DEFAULT_RETRIES,
    };
  }

  outage({ status, problem }: Pick<Failure, "status" | "problem">): HarnessError {
    return new HarnessError("RUNNER_FAILED", {
      message: `${this.config.model} at ${this.url.origin} ${shorten(problem, 300)}`,
      hint: wayForward(status, problem, this.keyVariable),
    });
  }
}

function wayForward(status: number, problem: string, keyVariable: string): string {
  const again = "run the command again. It resumes where it stopped.";
  if (status === 402 || BILLING.test(problem))
    return `Check the billing and the credit of the account that ${keyVariable} belongs to, and ${again}`;
  if (status === 401 || status === 403)
    return `Check the key in ${keyVariable} (named by \`api_key_env\`), and ${again}`;
  if (
    status === OTHER_FORMAT ||
    isUnsupported(status, problem) ||
    (status >= 300 && status < 500 && ![408, 409, 429].includes(status))
  )
    return "Check `model`, `base_url` and the runner's other keys in harness.yaml. Once it is frozen, change them with an amendment.";
  return "Run the command again when the provider is back. It resumes where it stopped.";
}
