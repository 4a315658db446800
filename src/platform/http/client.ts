// How a call reaches its server: directly, or through the proxy that the environment names.
import type { HttpRequest, HttpResponse, Send } from "./proxy.js";

const routes = new Map<string, Promise<Send>>();

/** One POST. Redirects are not followed: they would carry the key to a host that nobody approved. */
export async function send(request: HttpRequest): Promise<HttpResponse> {
  const { protocol } = request.url;
  // Only HTTPS is tunnelled: a proxy that carried plain HTTP could write the responses itself.
  const proxy = protocol === "https:" ? namedProxy() : undefined;
  const route =
    routes.get(proxy ?? protocol) ??
    (proxy === undefined
      ? direct(protocol)
      : import("./proxy.js").then(({ through }) => through(proxy)));
  routes.set(proxy ?? protocol, route);
  return (await route)(request);
}

/** Node's own client, since loading undici takes longer than many a whole evaluation. */
async function direct(protocol: string): Promise<Send> {
  const { Agent, request } = await (protocol === "https:"
    ? import("node:https")
    : import("node:http"));
  const agent = new Agent({ keepAlive: true });
  return ({ url, headers, body, signal }) =>
    new Promise((resolve, reject) => {
      request(url, { method: "POST", headers, agent, signal })
        .on("response", (response) =>
          resolve({
            statusCode: response.statusCode ?? 0,
            headers: response.headers,
            body: response,
          }),
        )
        .on("error", reject)
        .end(body);
    });
}

function namedProxy(): string | undefined {
  const { https_proxy, HTTPS_PROXY, all_proxy, ALL_PROXY } = process.env;
  const named = https_proxy || HTTPS_PROXY || all_proxy || ALL_PROXY;
  if (!named) return undefined;
  // As in curl and git, a bare host:port is an HTTP proxy.
  return named.includes("://") ? named : `http://${named}`;
}
