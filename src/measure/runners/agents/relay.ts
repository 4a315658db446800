// An agent's one way out. The relay forwards model calls to the frozen provider, adds the real key,
// pins the model, counts tokens and stops at the limits. The agent's tools can call it too.

import { randomUUID } from "node:crypto";
import { createServer, type IncomingMessage, type Server } from "node:http";
import pLimit, { type LimitFunction } from "p-limit";
import { costOf, type TrialUsage } from "../../../domain/transcript.js";
import { type Post, postText } from "../../../platform/http/post.js";
import { LIMITS, mebibytes } from "../../../platform/limits.js";
import { REDACTED } from "../../../platform/redact.js";
import { describeDuration } from "../../../platform/words.js";
import { assertNotCut } from "../chat/context.js";
import type { Endpoint } from "../endpoint.js";
import type { Spending } from "../runner.js";
import type { AgentConfig } from "./agent.js";
import { readToolResults } from "./codex-calls.js";
import { Traffic } from "./traffic.js";
import { type Api, admit, type Exchange, type Failure, readExchange } from "./wire.js";

/** The reason for stopping an agent that has used up `max_turns`. */
export const OUT_OF_TURNS = Symbol("out of turns");

/** Where an agent's CLI may send its OpenTelemetry log. It goes no further. */
const LOGS_PATH = "/v1/logs";

const LARGEST_REQUEST = 4 * LIMITS.outputBytes;
const CALLS_AT_ONCE = 4;
const BYTES_PER_TOKEN = 4;
const PROBE_TIMEOUT_MS = 60_000;

const UNANSWERED: Failure = { status: 0, problem: "gave no answer in time", mayBeProvoked: true };

interface Answer {
  status: number;
  contentType: string;
  text: string;
}

/** The relay's far end. */
export interface Provider {
  api: Api;
  config: AgentConfig;
  endpoint: Endpoint;
  /** The deadline for one call and its retries. */
  timeoutMs: number;
}

export class Relay {
  /** What the agent is given in place of the key. */
  readonly token = `relay-${randomUUID()}`;
  readonly server: Server;
  /** The calls that went on to the provider. */
  calls = 0;
  /** Undefined once the provider has left one answer uncounted. */
  usage: TrialUsage | undefined = { input: 0, output: 0 };
  /** The model that answered, as its provider names it. */
  model: string | undefined;
  /** Whether the latest call was refused. */
  wasRefused = false;
  private callsBeforeTurn = 0;
  /** Time that went to tries that failed, and to the waits after them. */
  private lostMs = 0;
  /** Why the latest call has no answer, if it has none. */
  private failure: Failure | undefined;
  private readonly limit: LimitFunction;
  private readonly logs = pLimit(CALLS_AT_ONCE);
  private readonly closing = new AbortController();
  private readonly serving = new Set<Promise<unknown>>();

  /** `stop` is called with OUT_OF_TURNS, or with the error that ends the evaluation. */
  constructor(
    readonly provider: Provider,
    private readonly budget: Spending | undefined,
    stop: (reason: unknown) => void,
    readonly traffic: Traffic = new Traffic(),
  ) {
    // Calls made side by side would each find the budget unspent.
    this.limit = pLimit(budget === undefined ? CALLS_AT_ONCE : 1);
    this.server = createServer({ requestTimeout: 0 }, (request, response) => {
      // A log must not wait behind a model call: the CLI sends the last one as it exits.
      const limit = request.url === LOGS_PATH ? this.logs : this.limit;
      const served = limit(() => this.answer(request))
        .then(({ status, contentType, text }) => {
          response.writeHead(status, { "content-type": contentType }).end(text);
        })
        .catch((error: unknown) => {
          if (!this.closing.signal.aborted) stop(error);
        })
        .finally(() => this.serving.delete(served));
      this.serving.add(served);
    });
    this.server.maxConnections = 64;
  }

  beginTurn(): void {
    this.callsBeforeTurn = this.calls;
  }

  async close(): Promise<void> {
    this.closing.abort();
    this.server.close().closeAllConnections();
    await Promise.all(this.serving);
  }

  /**
   * For an agent that gave no answer: the provider's failure, if that is to blame. A tool can get an
   * error on purpose, so where that may be, a request of our own must fail too.
   */
  async outage(
    agentBlamesProvider: boolean,
    signal: AbortSignal | undefined,
  ): Promise<Failure | undefined> {
    const { failure } = this;
    if (failure === undefined) return undefined;
    if (agentBlamesProvider && !failure.mayBeProvoked) return failure;
    const { api, config } = this.provider;
    const timeoutMs = Math.min(this.provider.timeoutMs, PROBE_TIMEOUT_MS);
    const probe = JSON.stringify({ model: config.model, ...api.probe });
    const { status, text } = await this.post(probe, { signal, timeoutMs });
    return readExchange(api, status, text).failure;
  }

  /** For an agent that ran out of time: the provider is to blame if retries took a tenth of it. */
  delay(timeoutMs: number): Failure | undefined {
    if (this.lostMs < timeoutMs / 10) return undefined;
    const problem = `needed ${describeDuration(this.lostMs)} of retries, and the attempt ran out of time`;
    return { status: 0, problem, mayBeProvoked: false };
  }

  private async answer(request: IncomingMessage): Promise<Answer> {
    const { api, config } = this.provider;
    const { method, url = "", headers } = request;
    if (url === LOGS_PATH) return this.readLog(request);
    if (
      ![headers["x-api-key"], headers.authorization?.slice("Bearer ".length)].includes(this.token)
    )
      return refusal(401, "that is not its token");
    if (method !== "POST" || url.split("?", 1)[0] !== `/v1${api.path}`)
      return refusal(404, `it serves only POST /v1${api.path}`);
    const text = await readBody(request);
    if (text === undefined) return refusal(413, `it is over ${mebibytes(LARGEST_REQUEST)}`);
    const admitted = admit(api, config.model, text);
    if ("why" in admitted) return refusal(400, admitted.why);

    await this.budget?.assertLeft();
    if (this.calls - this.callsBeforeTurn >= (config.max_turns ?? Infinity)) throw OUT_OF_TURNS;
    this.closing.signal.throwIfAborted();
    this.note(() => this.traffic.readRequest(admitted.request));
    const passed = api.passedHeaders.flatMap((name) =>
      headers[name] === undefined ? [] : [[name, String(headers[name])]],
    );
    return this.forward(admitted.body, Object.fromEntries(passed));
  }

  private async readLog(request: IncomingMessage): Promise<Answer> {
    const text = await readBody(request);
    if (text === undefined) this.traffic.hasGaps = true;
    else this.note(() => this.traffic.add(readToolResults(text)));
    return { status: 200, contentType: "application/json", text: "{}" };
  }

  /** An error here would stop the evaluation, and so spare the subject its result. */
  private note(read: () => void): void {
    try {
      read();
    } catch {
      this.traffic.hasGaps = true;
    }
  }

  private async forward(body: string, headers: Record<string, string>): Promise<Answer> {
    const { api } = this.provider;
    this.calls += 1;
    this.failure = UNANSWERED;
    const sent = { input: Math.ceil(body.length / BYTES_PER_TOKEN), output: 0 };
    let triedAt = Date.now();
    const onRetry = (waitMs: number): void => {
      this.lostMs += Date.now() + waitMs - triedAt;
      triedAt = Date.now() + waitMs;
    };
    const answer = await this.post(body, { headers, signal: this.closing.signal, onRetry }).catch(
      async (error: unknown) => {
        // A call that is cut off is billed all the same.
        await this.charge(sent);
        throw error;
      },
    );
    const exchange = readExchange(api, answer.status, answer.text);
    this.failure = exchange.failure;
    this.wasRefused = exchange.refused === true;
    this.model = exchange.model ?? this.model;
    this.note(() => this.traffic.add(exchange.calls ?? []));
    this.count(exchange);
    if (exchange.usage !== undefined) await this.charge(exchange.usage);
    else if (exchange.failure === undefined)
      await this.charge({ ...sent, output: Math.ceil(answer.text.length / BYTES_PER_TOKEN) });
    // Only the first request is the CLI's for sure. A tool could pad a later one to stop the run.
    if (this.calls === 1)
      assertNotCut(this.provider.config.model, exchange.usage?.input ?? 0, body.length);
    return answer.status > 0 ? answer : refusal(502, `the provider ${answer.text}`);
  }

  /** The whole answer is read before any is passed on, so an error in mid-stream can be retried. */
  private async post(body: string, { headers, ...sending }: Partial<Post>): Promise<Answer> {
    const { api, endpoint, timeoutMs } = this.provider;
    const response = await postText({
      ...endpoint.request(body, headers),
      timeoutMs,
      // A stream wraps every few characters in an event.
      maxBytes: 4 * LIMITS.outputBytes,
      isError: (text) => readExchange(api, 200, text).failure?.mayBeProvoked === false,
      ...sending,
    });
    const contentType = String(response.headers["content-type"] ?? "application/json");
    // The agent must not learn the key from a provider that echoes it. A short one is a placeholder.
    const { key = "" } = endpoint;
    const text = key.length < 8 ? response.text : response.text.replaceAll(key, REDACTED);
    return { status: response.status, contentType, text };
  }

  private count({ usage, failure }: Exchange): void {
    if (usage === undefined && failure !== undefined) return;
    this.usage = usage &&
      this.usage && {
        input: this.usage.input + usage.input,
        output: this.usage.output + usage.output,
      };
  }

  private async charge(usage: TrialUsage): Promise<void> {
    const { price } = this.provider.config;
    if (price !== undefined) await this.budget?.add({ cost: costOf(usage, price) });
  }
}

/** Undefined if it is too large, or its sender has gone. */
async function readBody(request: IncomingMessage): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of request) {
      size += chunk.length;
      if (size <= LARGEST_REQUEST) chunks.push(chunk);
    }
  } catch {
    return undefined;
  }
  return size > LARGEST_REQUEST ? undefined : Buffer.concat(chunks).toString();
}

/** In a shape that the clients of both APIs read. */
function refusal(status: number, why: string): Answer {
  const message = `Frostgate's relay did not serve this request: ${why}.`;
  return {
    status,
    contentType: "application/json",
    text: JSON.stringify({ type: "error", error: { type: "invalid_request_error", message } }),
  };
}
