// HTTPS through a tunnel that the proxy cannot read, for every host that NO_PROXY does not name.
import type { Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Dispatcher } from "undici";
import { HarnessError } from "../../errors.js";

export async function through(proxy: string): Promise<Send> {
  const { EnvHttpProxyAgent, Pool } = await import("undici");
  const isUsable = /^https?:/i.test(proxy) && URL.canParse(proxy);

  // It is asked only for hosts that go through the proxy, so a bad value stops no other.
  class Tunnels extends Pool {
    override async connect(options: Dispatcher.ConnectOptions): Promise<Dispatcher.ConnectData> {
      if (!isUsable) throw unusableProxy(options.path);
      const tunnel = await super.connect(options);
      if (tunnel.statusCode === 200) return tunnel;
      tunnel.socket.on("error", () => undefined).destroy();
      throw new Error(`the proxy in HTTPS_PROXY answered ${tunnel.statusCode}`);
    }
  }
  const open = (): Dispatcher =>
    new EnvHttpProxyAgent({
      httpProxy: "",
      httpsProxy: isUsable ? proxy : "http://proxy.invalid",
      clientFactory: (origin, options) => new Tunnels(origin, options),
      headersTimeout: 0,
      bodyTimeout: 0,
    });

  let dispatcher = open();
  let inFlight = 0;
  let wasAborted = false;
  // A tunnel that is still being opened outlives its request, and would keep the process alive.
  const release = (signal: AbortSignal): void => {
    inFlight -= 1;
    wasAborted ||= signal.aborted;
    if (inFlight > 0 || !wasAborted) return;
    void dispatcher.destroy();
    [dispatcher, wasAborted] = [open(), false];
  };

  return async ({ url, headers, body, signal }) => {
    // undici frees a connection one turn of the event loop after its response.
    await nextTurn();
    signal.throwIfAborted();
    inFlight += 1;
    try {
      const path = url.pathname + url.search;
      const sent = dispatcher.request({
        origin: url.origin,
        path,
        method: "POST",
        headers,
        body,
        signal,
      });
      const response = await untilAborted(sent, signal);
      response.body.once("close", () => release(signal));
      return response;
    } catch (error) {
      release(signal);
      throw error;
    }
  };
}

/** undici does not look at the signal until it has a connection. */
function untilAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** The value is not quoted, since it may hold a password. */
function unusableProxy(address: string): HarnessError {
  return new HarnessError("RUNNER_FAILED", {
    message: `HTTPS_PROXY or ALL_PROXY does not name an HTTP proxy, so ${address} cannot be reached.`,
    hint: `Set HTTPS_PROXY to http://HOST:PORT, or add ${address} to NO_PROXY.`,
  });
}

export interface HttpRequest {
  url: URL;
  headers: Record<string, string>;
  body: string | Buffer;
  /** The only deadline. It also ends a response that is still being read. */
  signal: AbortSignal;
}

export type Headers = Record<string, string | string[] | undefined>;

export interface HttpResponse {
  statusCode: number;
  headers: Headers;
  body: Readable;
}

export type Send = (request: HttpRequest) => Promise<HttpResponse>;
