// An agent's one way out. The relay forwards model calls to the frozen provider, adds the real key,
// pins the model, counts tokens and stops at the limits. The agent's tools can call it too.
import { randomUUID } from "node:crypto";
import { createServer, type IncomingMessage, type Server } from "node:http";
import pLimit from "p-limit";
import { costOf, type TrialUsage } from "../../../domain/transcript.js";
import { type Post, type Response, readBody, TOO_LARGE } from "../../../platform/http.js";
import { isRecord, parseJson } from "../../../platform/json.js";
import { LIMITS, mebibytes } from "../../../platform/limits.js";
import { REDACTED } from "../../../platform/redact.js";
import { describeDuration } from "../../../platform/words.js";
import { type Api, inner, type Json, readUsage, records } from "../models/apis.js";
import {
  type Endpoint,
  type Failure,
  findFailure,
  isRefusal,
  seemsCut,
  wasCut,
} from "../models/endpoint.js";
import type { Spending } from "../runner.js";
import { totalUsage } from "../trajectories.js";
import { allParts, type Traffic } from "./traffic.js";

/** The reason for stopping an agent that has used up `max_turns`. */
export const OUT_OF_TURNS = Symbol("out of turns");

/** Where an agent's CLI may send its OpenTelemetry log. It goes no further. */
const LOGS_PATH = "/v1/logs";

/** For a request or an answer. A stream wraps every few characters in an event. */
const MOST_BYTES = 4 * LIMITS.outputBytes;
const CALLS_AT_ONCE = 4;
const BYTES_PER_TOKEN = 4;
const PROBE_TIMEOUT_MS = 60_000;

const UNANSWERED: Failure = { status: 0, problem: "gave no answer in time", mayBeProvoked: true };

interface Terms {
  /** The deadline for one call and its retries. */
  timeoutMs: number;
  budget?: Spending | undefined;
  /** Called with OUT_OF_TURNS, or with the error that ends the evaluation. */
  stop(reason: unknown): void;
  /** Is shown what passes through. */
  traffic?: Traffic;
}

export class Relay {
  /** What the agent is given in place of the key. */
  readonly token = `relay-${randomUUID()}`;
  readonly server: Server;
  /** The calls that went on to the provider, and how many more may. */
  calls = 0;
  callsLeft = Infinity;
  /** Undefined once the provider has left one answer uncounted. */
  usage: TrialUsage | undefined = { input: 0, output: 0 };
  /** The model that answered, as its provider names it. */
  model: string | undefined;
  /** Whether the latest call was refused. */
  wasRefused = false;
  /** Why the latest call has no answer, if it has none. */
  private failure: Failure | undefined;
  /** Time that went to tries that failed, and to the waits after them. */
  private lostMs = 0;
  private readonly closing = new AbortController();
  private readonly serving = new Set<Promise<unknown>>();

  constructor(
    readonly endpoint: Endpoint,
    private readonly terms: Terms,
  ) {
    // Calls made side by side would each find the budget unspent. A log must not wait behind a
    // call: the CLI sends the last one as it exits.
    const [calls, logs] = [pLimit(terms.budget ? 1 : CALLS_AT_ONCE), pLimit(CALLS_AT_ONCE)];
    this.server = createServer({ requestTimeout: 0 }, (request, response) => {
      const served = (request.url === LOGS_PATH ? logs : calls)(async () => {
        const { status, headers, text } = await this.answer(request);
        const type = headers["content-type"] ?? "application/json";
        response.writeHead(status, { "content-type": type }).end(text);
      })
        .catch((error: unknown) => this.closing.signal.aborted || terms.stop(error))
        .finally(() => this.serving.delete(served));
      this.serving.add(served);
    });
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
  async outage(agentBlamesProvider: boolean, signal?: AbortSignal): Promise<Failure | undefined> {
    const { failure, endpoint } = this;
    if (failure === undefined || (agentBlamesProvider && !failure.mayBeProvoked)) return failure;
    const body = JSON.stringify({ model: endpoint.config.model, ...endpoint.api.probe });
    const timeoutMs = Math.min(this.terms.timeoutMs, PROBE_TIMEOUT_MS);
    return (await this.post({ body, signal, timeoutMs })).failure;
  }

  /** For an agent that ran out of time: the provider is to blame if retries took a tenth of it. */
  delay(timeoutMs: number): Failure | undefined {
    const problem = `needed ${describeDuration(this.lostMs)} of retries, and the attempt ran out of time`;
    return this.lostMs < timeoutMs / 10 ? undefined : { status: 0, problem };
  }

  private async answer(request: IncomingMessage): Promise<Response> {
    const { api, config } = this.endpoint;
    const { budget, traffic } = this.terms;
    const { method, url = "", headers } = request;
    // Past the limit the connection stays open, so that the caller can be told.
    const body = request.iterator({ destroyOnReturn: false });
    const text = await readBody(body, MOST_BYTES).catch(() => undefined);
    request.resume();
    if (url === LOGS_PATH) {
      traffic?.readLog(text);
      return { status: 200, headers: {}, text: "{}" };
    }
    const keys = [headers["x-api-key"], headers.authorization?.slice("Bearer ".length)];
    if (!keys.includes(this.token)) return refusal(401, "that is not its token");
    if (method !== "POST" || url.split("?", 1)[0] !== `/v1${api.path}`)
      return refusal(404, `it serves only POST /v1${api.path}`);
    if (text === undefined) return refusal(413, `it is over ${mebibytes(MOST_BYTES)}`);
    const admitted = admit(api, config.model, text);
    if ("why" in admitted) return refusal(400, admitted.why);

    await budget?.assertLeft();
    if (this.callsLeft-- <= 0) throw OUT_OF_TURNS;
    this.closing.signal.throwIfAborted();
    traffic?.readRequest(admitted.request);
    const passed = api.passedHeaders.filter((name) => name in headers);
    return this.forward(
      admitted.body,
      Object.fromEntries(passed.map((name) => [name, `${headers[name]}`])),
    );
  }

  private async forward(body: string, headers: Record<string, string>): Promise<Response> {
    const { config, key = "" } = this.endpoint;
    const { timeoutMs, budget, traffic } = this.terms;
    const charge = async (usage: TrialUsage): Promise<void> =>
      config.price && budget?.add({ cost: costOf(usage, config.price) });
    const estimate = (answer: string): TrialUsage => ({
      input: Math.ceil(body.length / BYTES_PER_TOKEN),
      output: Math.ceil(answer.length / BYTES_PER_TOKEN),
    });
    let triedAt = Date.now();
    const onRetry = (waitMs: number): void => {
      this.lostMs += Date.now() + waitMs - triedAt;
      triedAt = Date.now() + waitMs;
    };

    this.calls += 1;
    this.failure = UNANSWERED;
    const post = { body, headers, timeoutMs, onRetry, signal: this.closing.signal };
    const { response, events, failure, usage, refused, model } = await this.post(post).catch(
      async (error) => {
        // A call that is cut off is billed all the same.
        await charge(estimate(""));
        throw error;
      },
    );
    [this.failure, this.wasRefused, this.model] = [failure, refused, model ?? this.model];
    traffic?.readAnswer(this.endpoint.api, events);
    if (usage !== undefined || failure === undefined) {
      this.usage = totalUsage([this.usage, usage]);
      await charge(usage ?? estimate(response.text));
    }
    // A request is too dear to repeat, so only a count of just a context's worth shows it was cut.
    // Only the first is the CLI's for sure: a tool could pad a later one to stop the run.
    const tokens = usage?.input ?? 0;
    const isFull = Math.abs(tokens - 2 ** Math.round(Math.log2(tokens))) <= 4;
    if (this.calls === 1 && isFull && seemsCut(tokens, body.length))
      throw wasCut(config.model, tokens, body.length);
    if (response.status <= 0) return refusal(502, `the provider ${response.text}`);
    // The agent must not learn the key from a provider that echoes it. A short one is a placeholder.
    return key.length < 8
      ? response
      : { ...response, text: response.text.replaceAll(key, REDACTED) };
  }

  /** The whole answer is read before any is passed on, so an error in mid-stream can be retried. */
  private post(post: Partial<Post> & Pick<Post, "body" | "timeoutMs">): Promise<Exchange> {
    const read = (response: Response): Exchange => readExchange(this.endpoint.api, response);
    return this.endpoint.post({ ...post, maxBytes: MOST_BYTES }, read);
  }
}

/** In a shape that the clients of both APIs read. */
function refusal(status: number, why: string): Response {
  const message = `Frostgate's relay did not serve this request: ${why}.`;
  const error = { type: "invalid_request_error", message };
  return { status, headers: {}, text: JSON.stringify({ type: "error", error }) };
}

/** The request to send on, or why there is none. Any program in the sandbox may have written it. */
export function admit(
  api: Api,
  model: string,
  text: string,
): { body: string; request: Json } | { why: string } {
  try {
    const given = JSON.parse(text);
    if (!isRecord(given)) return { why: "it is not a JSON object" };
    for (const part of allParts(given)) {
      if (api.fetches(part)) return { why: "the provider may not fetch an address or a file" };
      const remote = records(part.tools).find((tool) => !api.isLocalTool(tool));
      if (remote !== undefined) return { why: `the tool ${remote.type} would run at the provider` };
    }
    const passed = Object.entries(given).filter(([name]) => api.passedMembers.includes(name));
    const request = { model, ...Object.fromEntries(passed), ...api.fixedMembers };
    return { body: JSON.stringify(request), request };
  } catch {
    // An error here would stop the evaluation, and so spare the subject its result.
    return { why: "it cannot be read" };
  }
}

interface Exchange {
  response: Response;
  events: Json[];
  failure: Failure | undefined;
  usage: TrialUsage | undefined;
  /** The model or its provider would not answer this request. */
  refused: boolean;
  model: string | undefined;
}

/** Errors in a stream that are about the request. The rest are the provider's own. */
const REQUEST_ERROR =
  /(^|: )(invalid_request_error|request_too_large|context_length_exceeded|invalid_prompt)(:|$)/;

export function readExchange(api: Api, response: Response): Exchange {
  const { status, text } = response;
  const data = text.trimStart().startsWith("{")
    ? [text]
    : text.split("\n").flatMap((line) => (line.startsWith("data:") ? line.slice(5) : []));
  const events = data.map((json) => parseJson(json)).filter(isRecord);
  const answers = events.map((event) => inner(inner(event, "message"), "response"));
  const unfinished = events.some(api.isLast)
    ? undefined
    : { status, problem: "sent no whole answer" };
  const failure: Failure | undefined = findFailure(response, events) ?? unfinished;
  const isBlocked = failure !== undefined && isRefusal(failure);
  const isAboutRequest =
    status === 200
      ? isBlocked || REQUEST_ERROR.test(failure?.error ?? "")
      : [TOO_LARGE, 400, 403, 404, 413, 422].includes(status);
  return {
    response,
    events,
    failure: failure && { ...failure, mayBeProvoked: isAboutRequest },
    usage: readUsage(
      answers.map(({ usage }) => usage),
      api.tokens,
    ),
    refused: isBlocked || events.some((event) => api.isRefusal?.(event)),
    model: typeof answers[0]?.model === "string" ? answers[0].model : undefined,
  };
}
