// Chat calls over real TLS, with and without a tunnelling proxy, all on loopback.
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import { describe, expect, it, onTestFinished } from "vitest";
import { frozenProject, PROMPT } from "../support/harness.js";
import { chat, completion, modelServer } from "../support/model-server.js";
import { temporary } from "../support/sandbox.js";
import { BETTER, only, wantOk } from "../support/stories.js";

const HAS_OPENSSL = spawnSync("openssl", ["version"]).status === 0;

function certificate() {
  const cwd = temporary();
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1
    -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert`;
  execFileSync("openssl", request.split(/\s+/), { cwd, stdio: "ignore" });
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(cwd, name), "utf8"));
  return { key, cert, file: join(cwd, "cert") };
}

/** Tunnels to the model's port, unless it is told to treat the client otherwise. */
async function proxyServer(port: number, instead?: (client: Duplex) => void) {
  const proxy = { address: "", tunnels: [] as (string | undefined)[] };
  const server = createServer().on("connect", (request, client) => {
    proxy.tunnels.push(request.headers["proxy-authorization"]);
    onTestFinished(() => void client.destroy());
    client.on("error", () => undefined);
    if (instead !== undefined) return instead(client);
    const upstream = connect(port, "127.0.0.1").on("error", () => undefined);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(upstream).pipe(client);
  });
  await new Promise<void>((listening) => server.listen(0, "127.0.0.1", listening));
  onTestFinished(() => void server.close());
  proxy.address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return proxy;
}

async function story({ isPlain = false, instead = undefined, settings = {} } = {}) {
  const tls = certificate();
  const model = await modelServer(() => "ok", isPlain ? undefined : tls);
  const proxy = await proxyServer(Number(new URL(model.url).port), instead);
  const runner = chat(model, { concurrency: 1, max_retries: 0, ...settings });
  const project = await frozenProject({ ...only(wantOk(3)), settings: { runner }, approvers: [] });
  project.write({ [PROMPT]: BETTER });
  const evaluate = (env = {}) =>
    project.json(["evaluate", "--all"], {
      env: { NODE_EXTRA_CA_CERTS: tls.file, HTTPS_PROXY: `http://${proxy.address}`, ...env },
    });
  return { model, proxy, evaluate };
}

describe.skipIf(!HAS_OPENSSL)("behind a proxy", () => {
  it.each(["http://", ""])(
    "calls share one tunnel through %sUSER:PASSWORD@HOST",
    async (scheme) => {
      const { model, proxy, evaluate } = await story();
      const { verdict } = await evaluate({ HTTPS_PROXY: `${scheme}me:p%40ss@${proxy.address}` });
      expect([verdict, model.calls.length]).toEqual(["ACCEPT", 6]);
      expect(proxy.tunnels).toEqual([`Basic ${btoa("me:p@ss")}`]);
    },
  );

  it("a password may hold a % that escapes nothing", async () => {
    const { proxy, evaluate } = await story();
    const { verdict } = await evaluate({ HTTPS_PROXY: `http://me:50%off@${proxy.address}` });
    expect([verdict, proxy.tunnels]).toEqual(["ACCEPT", [`Basic ${btoa("me:50%off")}`]]);
  });

  it.each([
    ["127.0.0.1", 0],
    ["example.invalid, 127.0.0.1:PORT", 0],
    ["*", 0],
    ["127.0.0.1:1,27.0.0.1", 1],
  ])("NO_PROXY=%s leaves %i tunnels", async (hosts, tunnels) => {
    const { model, proxy, evaluate } = await story();
    const NO_PROXY = hosts.replace("PORT", new URL(model.url).port);
    expect((await evaluate({ NO_PROXY })).verdict).toBe("ACCEPT");
    expect(proxy.tunnels).toHaveLength(tunnels);
  });

  it("plain HTTP is called directly", async () => {
    const { proxy, evaluate } = await story({ isPlain: true });
    expect((await evaluate({ ALL_PROXY: `http://${proxy.address}` })).verdict).toBe("ACCEPT");
    expect(proxy.tunnels).toEqual([]);
  });

  it("the server's certificate is still checked", async () => {
    const { model, evaluate } = await story();
    expect((await evaluate({ NODE_EXTRA_CA_CERTS: undefined })).message).toContain("certificate");
    expect(model.calls).toEqual([]);
  });

  it.each([201, 407])("the proxy's own answer of %i is never the model's", async (status) => {
    const body = JSON.stringify(completion("ok"));
    const { evaluate } = await story({
      instead: (client) =>
        client.end(`HTTP/1.1 ${status} X\r\ncontent-length: ${body.length}\r\n\r\n${body}`),
    });
    expect(await evaluate()).toMatchObject({
      exit: 2,
      message: expect.stringContaining(`HTTPS_PROXY answered ${status}`),
    });
  });

  it("a proxy that never answers runs into the call's deadline", async () => {
    const { evaluate } = await story({ instead: () => undefined, settings: { timeout: "1s" } });
    expect((await evaluate()).message).toContain("no whole answer within 1 second");
  });

  it("another kind of proxy is refused, without showing its password", async () => {
    const { model, proxy, evaluate } = await story();
    const refusal = await evaluate({ HTTPS_PROXY: `socks5://me:hunter2@${proxy.address}` });
    expect(refusal).toMatchObject({ exit: 2, hint: expect.stringContaining("NO_PROXY") });
    expect([JSON.stringify(refusal).includes("hunter2"), model.calls]).toEqual([false, []]);
  });
});
