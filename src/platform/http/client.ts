// How a call reaches its server: directly, or through the proxy that the environment names. It is
// Node's own client, since loading another takes longer than many a whole evaluation.
import type { Agent, ClientRequestArgs, IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { HarnessError } from "../../errors.js";

interface HttpRequest {
  url: URL;
  headers: Record<string, string>;
  /** Without one, the request is a GET. */
  body: string | Buffer | undefined;
  /** The only deadline. It also ends a response that is still being read. */
  signal: AbortSignal;
}

export interface HttpResponse {
  statusCode: number;
  headers: IncomingMessage["headers"];
  body: IncomingMessage;
}

/** Node keeps `signal` from an agent, and passes on any other option. */
type Connecting = ClientRequestArgs & { deadline?: AbortSignal };

const agents = new Map<string, Agent>();

/** One request. Redirects are not followed: they would carry the key to a host that nobody approved. */
export async function send({ url, headers, body, signal }: HttpRequest): Promise<HttpResponse> {
  const proxy = proxyFor(url);
  const { Agent, request } = await clientFor(url);
  const route = proxy?.href ?? url.protocol;
  const agent = agents.get(route) ?? new Agent({ keepAlive: true });
  agents.set(route, agent);
  if (proxy !== undefined) {
    agent.createConnection = (options, done) =>
      void tunnel(proxy, options).then((socket) => done?.(null, socket), done as () => void);
  }
  const method = body === undefined ? "GET" : "POST";
  const options: Connecting = { method, headers, agent, signal, deadline: signal };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, options, resolve).on("error", reject).end(body);
  });
  return { statusCode: response.statusCode ?? 0, headers: response.headers, body: response };
}

function clientFor({
  protocol,
}: URL): Promise<Pick<typeof import("node:http"), "Agent" | "request">> {
  return protocol === "https:" ? import("node:https") : import("node:http");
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
  throw new HarnessError("RUNNER_FAILED", {
    message: `HTTPS_PROXY or ALL_PROXY does not name an HTTP proxy, so ${url.host} cannot be reached.`,
    hint: `Set HTTPS_PROXY to http://HOST:PORT, or add ${url.hostname} to NO_PROXY.`,
  });
}

/** A TLS connection to the server, which the proxy carries and cannot read. */
async function tunnel(proxy: URL, options: Connecting): Promise<Duplex> {
  const [{ request }, { connect }] = await Promise.all([clientFor(proxy), import("node:tls")]);
  const host = options.host ?? "";
  const path = `${host.includes(":") ? `[${host}]` : host}:${options.port}`;
  const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`));
  const headers = {
    host: path,
    ...(proxy.username && { "proxy-authorization": `Basic ${login.toString("base64")}` }),
  };
  return new Promise((resolve, reject) => {
    request(proxy.origin, {
      method: "CONNECT",
      path,
      headers,
      agent: false,
      signal: options.deadline,
    })
      .on("connect", ({ statusCode }, socket) => {
        // A name is sent for the certificate, and an address may not be.
        const named = /^[\d.]+$|:/.test(host) ? {} : { servername: host };
        if (statusCode === 200) return resolve(connect({ socket, host, ...named }));
        socket.destroy();
        reject(new Error(`the proxy in HTTPS_PROXY answered ${statusCode}`));
      })
      .on("error", reject)
      .end();
  });
}
