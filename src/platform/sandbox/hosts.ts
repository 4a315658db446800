// The way from a sandbox that has no network to the hosts that its harness names. Programs find a
// proxy through HTTP_PROXY. A server on this machine is at its own port, for any protocol.
import { createServer as createHttpServer, request as forward } from "node:http";
import { connect, createServer, type Server, type Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";

const PROXY_PORT = 61_081;
const THIS_MACHINE = ["localhost", "127.0.0.1"];
const PROXY = `http://127.0.0.1:${PROXY_PORT}`;

/** A program's own servers, and the relay, are on the sandbox's loopback. */
export const PROXY_VARIABLES = {
  ...{ HTTP_PROXY: PROXY, http_proxy: PROXY, HTTPS_PROXY: PROXY, https_proxy: PROXY },
  ...{ NO_PROXY: THIS_MACHINE.join(), no_proxy: THIS_MACHINE.join() },
  NODE_USE_ENV_PROXY: "1",
};

/** The servers that lead to `hosts`, by their ports inside the sandbox. */
export function serversFor(hosts: readonly string[]): Map<number, Server> {
  const allowed = hosts.flatMap((host) =>
    host.includes(":") ? host : [`${host}:80`, `${host}:443`],
  );
  const servers = new Map<number, Server>([[PROXY_PORT, proxyTo(allowed)]]);
  for (const [name = "", port] of allowed.map((host) => host.split(":"))) {
    if (!THIS_MACHINE.includes(name)) continue;
    const server = createServer({ allowHalfOpen: true }, (near) => join(near, name, Number(port)));
    servers.set(Number(port), server);
  }
  return servers;
}

function proxyTo(allowed: readonly string[]): Server {
  const refusal = (host: string): string =>
    `${host} is not in the harness's sandbox.allow_hosts.\n`;
  const server = createHttpServer((request, response) => {
    const url = URL.canParse(request.url ?? "") ? new URL(request.url ?? "") : undefined;
    const host = `${url?.hostname}:${url?.port || 80}`;
    if (url?.protocol !== "http:" || !allowed.includes(host))
      return void response.writeHead(403).end(refusal(host));
    // The server that is reached may serve other names too.
    const headers = { ...request.headers, host: url.host };
    const far = forward(url.origin, {
      path: url.pathname + url.search,
      method: request.method,
      headers,
      agent: false,
    });
    far.on("response", (answer) => {
      response.writeHead(Math.max(answer.statusCode ?? 0, 200), answer.headers);
      pipeline(answer, response, () => undefined);
    });
    far.on("error", () => response.destroy());
    response.on("close", () => far.destroy());
    request.pipe(far);
  });
  return server.on("connect", ({ url = "" }, near: Duplex, head: Buffer) => {
    const host = url.toLowerCase();
    near.on("error", () => near.destroy());
    if (!allowed.includes(host))
      return void near.end(`HTTP/1.1 403 Forbidden\r\n\r\n${refusal(host)}`);
    const [name = "", port] = host.split(":");
    near.unshift(head);
    join(near, name, Number(port)).once("connect", () => near.write("HTTP/1.1 200 OK\r\n\r\n"));
  });
}

function join(near: Duplex, host: string, port: number): Socket {
  const far = connect({ host, port, allowHalfOpen: true });
  far.on("error", () => near.destroy());
  near.on("error", () => near.destroy()).on("close", () => far.destroy());
  near.pipe(far).pipe(near);
  return far;
}
