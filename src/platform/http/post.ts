// One POST, with the retries that the server asks for and one deadline for all of it.
import { setTimeout as sleep } from "node:timers/promises";
import { HarnessError, messageOf, systemCode } from "../../errors.js";
import { isRecord } from "../digest.js";
import { parseJson } from "../json.js";
import { LIMITS, LONGEST_TIMER_MS } from "../limits.js";
import { describeDuration } from "../words.js";
import { type HttpResponse, send } from "./client.js";

type Headers = HttpResponse["headers"];

export interface Post {
  url: URL;
  headers: Record<string, string>;
  /** Without one, the request is a GET. */
  body: string | Buffer | undefined;
  timeoutMs: number;
  maxRetries: number;
  maxBytes?: number | undefined;
  signal?: AbortSignal | undefined;
  /** Whether a body that came under a successful status is an error, and so is tried again. */
  isError?(text: string): boolean;
  /** Told of each wait before a retry. */
  onRetry?(waitMs: number): void;
}

export interface Failure {
  ok: false;
  /** The HTTP status, or one of the three constants below. */
  status: number;
  /** Continues the words "the server…". */
  problem: string;
  /** The API's own error. A page from a firewall on the way has none. */
  error?: string | undefined;
}

export type Posted<T> = { ok: true; value: T } | Failure;

const NO_RESPONSE = 0;
export const TOO_LARGE = -1;
export const OTHER_FORMAT = -2;

type Reader<T> = (body: Record<string, unknown>) => Posted<T>;

export interface Response {
  /** `NO_RESPONSE` or `TOO_LARGE` when there is no body. */
  status: number;
  headers: Headers;
  /** The body, or what went wrong when there is none. */
  text: string;
  /** The wait before the retry that was not made, because it would have missed the deadline. */
  missedWaitMs?: number;
}

/** The last response, once there is no retry left to make. */
export async function postText(post: Post): Promise<Response> {
  const deadline = Date.now() + post.timeoutMs;
  for (let retries = 0; ; retries += 1) {
    const response = await postOnce(post, deadline);
    post.signal?.throwIfAborted();
    if (!isWorthRetrying(response, post) || retries >= post.maxRetries) return response;
    const wait =
      requestedWait(response.headers) ??
      Math.min(500 * 2 ** retries, 30_000) * (0.75 + Math.random() / 4);
    if (Date.now() + wait >= deadline) return { ...response, missedWaitMs: wait };
    post.onRetry?.(wait);
    await sleep(wait, undefined, { signal: post.signal });
  }
}

/** `read` gets a successful response's body. If it fails under status 200, that is tried again. */
export async function postJson<T>(post: Post, read: Reader<T>): Promise<Posted<T>> {
  let succeeded: Posted<T> | undefined;
  const isError = (text: string): boolean => {
    const posted = readResponse(200, text, read);
    if (posted.ok) succeeded = posted;
    return !posted.ok && posted.status === 200;
  };
  const { status, text, missedWaitMs } = await postText({ ...post, isError });
  const posted = succeeded ?? readResponse(status, text, read);
  if (posted.ok || missedWaitMs === undefined || status === NO_RESPONSE) return posted;
  const late = `a retry in ${describeDuration(missedWaitMs)} would miss the deadline`;
  return { ...posted, problem: `${posted.problem} (${late})` };
}

/** The failure that an API's `error` member describes. */
export function apiFailure(status: number, error: unknown): Failure {
  const kindOf = ({ code, type }: Record<string, unknown>): unknown =>
    code === status ? type : (code ?? type);
  const parts = isRecord(error) ? [kindOf(error), error.message] : [error];
  const said = parts.filter(Boolean).join(": ");
  return { ok: false, status, problem: `answered ${status}: ${said}`, error: said };
}

function readResponse<T>(status: number, text: string, read: Reader<T>): Posted<T> {
  if (status <= NO_RESPONSE) return { ok: false, status, problem: text };
  const body = parseJson(text);
  // Some gateways report an error under status 200.
  if (isRecord(body) && body.error) return apiFailure(status, body.error);
  if (isRecord(body) && isSuccess(status)) return read(body);
  return { ok: false, status, problem: `answered ${status}: ${text.slice(0, 2000)}` };
}

async function postOnce(post: Post, deadline: number): Promise<Response> {
  const { url, body, signal, timeoutMs, maxBytes = LIMITS.outputBytes } = post;
  signal?.throwIfAborted();
  const stop = new AbortController();
  const halt = (): void => stop.abort();
  const timer = setTimeout(halt, Math.min(deadline - Date.now(), LONGEST_TIMER_MS));
  signal?.addEventListener("abort", halt);
  let hasBegun = false;
  try {
    const headers = { ...post.headers, "content-type": "application/json" };
    const response = await send({ url, headers, body, signal: stop.signal });
    hasBegun = true;
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of response.body as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > maxBytes)
        return { status: TOO_LARGE, headers: {}, text: "sent too large a response" };
      chunks.push(chunk);
    }
    return {
      status: response.statusCode,
      headers: response.headers,
      text: Buffer.concat(chunks).toString(),
    };
  } catch (error) {
    if (error instanceof HarnessError) throw error;
    const text = stop.signal.aborted
      ? `gave no whole answer within ${describeDuration(timeoutMs)}`
      : hasBegun
        ? "closed the connection in the middle of a response"
        : `could not be reached (${messageOf(error) || systemCode(error)})`;
    return { status: NO_RESPONSE, headers: {}, text };
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", halt);
  }
}

function isSuccess(status: number): boolean {
  return status >= 200 && status < 300;
}

/** llama.cpp answers 500 to a request that its model can never take, such as one with an image. */
export function isUnsupported(status: number, text: string): boolean {
  return status === 500 && /not supported/i.test(text);
}

function isWorthRetrying({ status, headers, text }: Response, { isError }: Post): boolean {
  if (isSuccess(status) && !isError?.(text)) return false;
  const told = headers["x-should-retry"];
  if (/insufficient_quota/.test(text) || isUnsupported(status, text) || told === "false")
    return false;
  return (
    told === "true" ||
    isSuccess(status) ||
    [NO_RESPONSE, 408, 409, 429].includes(status) ||
    status >= 500
  );
}

function requestedWait(headers: Headers): number | undefined {
  const after = String(headers["retry-after"] ?? "");
  const waits = [
    Number.parseFloat(String(headers["retry-after-ms"])),
    after.trim() === "" ? NaN : Number(after) * 1000,
    Date.parse(after) - Date.now(),
  ];
  const wait = waits.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}
