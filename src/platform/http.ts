// The one HTTP client: a request with the retries that the server asks for, and one deadline for
// all of it. It is built on Node's own, since loading another takes longer than many an evaluation.
import { once } from "node:events";
import type { Agent, ClientRequestArgs, IncomingMessage } from "node:http";
import { unescape as percentDecoded } from "node:querystring";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, runnerFailed, systemCode } from "../errors.js";
import { LIMITS } from "./limits.js";
import { withDeadline } from "./signals.js";
import { describeDuration } from "./words.js";

export interface Post {
  url: URL;
  headers: Record<string, string>;
  /** Without one, the request is a GET. */
  body: string | undefined;
  timeoutMs: number;
  maxRetries: number;
  maxBytes?: number | undefined;
  signal?: AbortSignal | undefined;
  /** Called for each response. Default: `isTransient`. */
  shouldRetry?(response: Response): boolean;
  /** Told of each wait before a retry. */
  onRetry?(waitMs: number): void;
}

const NO_RESPONSE = 0;
export const TOO_LARGE = -1;

export interface Response {
  /** `NO_RESPONSE` or `TOO_LARGE` when there is no body. */
  status: number;
  headers: IncomingMessage["headers"];
  /** The body, or what went wrong when there is none. */
  text: string;
  /** The wait before the retry that was not made, because it would have missed the deadline. */
  missedWaitMs?: number;
}

/** Node keeps `signal` from an agent, and passes on any other option. */
type Connecting = ClientRequestArgs & { deadline?: AbortSignal };

const agents = new Map<string, Agent>();

/** The last response. Redirects are not followed: they would carry the key to another host. */
export function postText(post: Post): Promise<Response> {
  const { timeoutMs, maxRetries, shouldRetry = isTransient, signal } = post;
  const deadline = Date.now() + timeoutMs;
  return withDeadline(timeoutMs, signal, async (stop) => {
    for (let retries = 0; ; retries += 1) {
      const response = await send(post, stop);
      if (!shouldRetry(response) || retries >= maxRetries || stop.aborted) return response;
      const wait = waitAfter(response, retries);
      if (Date.now() + wait >= deadline) return { ...response, missedWaitMs: wait };
      post.onRetry?.(wait);
      await sleep(wait, undefined, { signal });
    }
  });
}

export function isTransient({ status }: Pick<Response, "status">): boolean {
  return [NO_RESPONSE, 408, 409, 429].includes(status) || status >= 500;
}

/** What the server asks for, or else twice as long each time. */
function waitAfter({ headers }: Response, retries: number): number {
  const after = headers["retry-after"]?.trim() || "never";
  const asked = [
    Number.parseFloat(String(headers["retry-after-ms"])),
    Number(after) * 1000,
    Date.parse(after) - Date.now(),
  ].find(Number.isFinite);
  return Math.max(0, asked ?? Math.min(500 * 2 ** retries, 30_000) * (0.75 + Math.random() / 4));
}

async function send(post: Post, signal: AbortSignal): Promise<Response> {
  const { url, body, timeoutMs, maxBytes = LIMITS.outputBytes } = post;
  const proxy = proxyFor(url);
  const { Agent, request } = await clientFor(url);
  const agent = agents.get(proxy?.href ?? url.protocol) ?? new Agent({ keepAlive: true });
  agents.set(proxy?.href ?? url.protocol, agent);
  if (proxy !== undefined) {
    agent.createConnection = (options, done) =>
      void tunnel(proxy, options).then((socket) => done?.(null, socket), done as () => void);
  }
  const method = body === undefined ? "GET" : "POST";
  const headers = { ...post.headers, "content-type": "application/json" };
  const options: Connecting = { method, headers, agent, signal, deadline: signal };
  let response: IncomingMessage | undefined;
  try {
    response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(url, options, resolve).on("error", reject).end(body);
    });
    const text = await readBody(response, maxBytes);
    if (text === undefined)
      return { status: TOO_LARGE, headers: {}, text: "sent too large a response" };
    return { status: response.statusCode ?? NO_RESPONSE, headers: response.headers, text };
  } catch (error) {
    const failed = (text: string): Response => ({ status: NO_RESPONSE, headers: {}, text });
    if (signal.aborted) return failed(`gave no whole answer within ${describeDuration(timeoutMs)}`);
    if (response !== undefined) return failed("closed the connection in the middle of a response");
    return failed(`could not be reached (${messageOf(error) || systemCode(error)})`);
  }
}

/** Undefined past the limit. */
export async function readBody(
  body: AsyncIterable<Buffer>,
  limit: number,
): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > limit) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

function clientFor(url: URL): Promise<Pick<typeof import("node:http"), "Agent" | "request">> {
  return url.protocol === "https:" ? import("node:https") : import("node:http");
}

/** Only HTTPS is tunnelled: a proxy that carried plain HTTP could write the responses itself. */
function proxyFor(url: URL): URL | undefined {
  if (url.protocol !== "https:") return undefined;
  const { https_proxy, HTTPS_PROXY, all_proxy, ALL_PROXY, no_proxy, NO_PROXY } = process.env;
  const named = https_proxy || HTTPS_PROXY || all_proxy || ALL_PROXY;
  const names = [`.${url.hostname}`, `.${url.hostname}:${url.port || 443}`];
  const isExempt = (host: string): boolean =>
    host === "*" || names.some((name) => name.endsWith(host.replace(/^(\*?\.)?/, ".")));
  const exempt = (no_proxy ?? NO_PROXY ?? "").toLowerCase().match(/[^,\s]+/g) ?? [];
  if (!named || exempt.some(isExempt)) return undefined;
  // As in curl and git, a bare host:port is an HTTP proxy.
  const address = named.includes("://") ? named : `http://${named}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  // The value is not quoted, since it may hold a password.
  throw runnerFailed(
    `HTTPS_PROXY or ALL_PROXY does not name an HTTP proxy, so ${url.host} cannot be reached.`,
    `Set HTTPS_PROXY to http://HOST:PORT, or add ${url.hostname} to NO_PROXY.`,
  );
}

/** A TLS connection to the server, which the proxy carries and cannot read. */
async function tunnel(proxy: URL, options: Connecting): Promise<Duplex> {
  const [{ request }, { connect }] = await Promise.all([clientFor(proxy), import("node:tls")]);
  const [host, signal] = [options.host ?? "", options.deadline];
  const path = `${host.includes(":") ? `[${host}]` : host}:${options.port}`;
  const login = Buffer.from(percentDecoded(`${proxy.username}:${proxy.password}`));
  const authorization = `Basic ${login.toString("base64")}`;
  const headers = { host: path, ...(proxy.username && { "proxy-authorization": authorization }) };
  const asking = request(proxy.origin, { method: "CONNECT", path, headers, agent: false, signal });
  const [{ statusCode }, socket] = await once(asking.end(), "connect");
  // A name is sent for the certificate, and an address may not be.
  const named = /^[\d.]+$|:/.test(host) ? {} : { servername: host };
  if (statusCode === 200) return connect({ socket, host, ...named });
  socket.destroy();
  throw new Error(`the proxy in HTTPS_PROXY answered ${statusCode}`);
}
