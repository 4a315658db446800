// The relay as an agent's tools meet it, with no CLI in between.
import { once } from "node:events";
import { describe, expect, it, onTestFinished } from "vitest";
import { Budget } from "../../../../src/measure/budget.js";
import {
  admit,
  Relay,
  readExchange as read,
} from "../../../../src/measure/runners/agents/relay.js";
import { MESSAGES_API, RESPONSES_API } from "../../../../src/measure/runners/models/apis.js";
import { Endpoint } from "../../../../src/measure/runners/models/endpoint.js";
import { agent, agentModel, DUMMY_KEY, MODELS } from "../../../support/agents.js";
import { until } from "../../../support/stories.js";

async function relayTo(script, budget?: Budget, timeoutMs = 60_000) {
  const model = await agentModel(script);
  // One answer costs a dollar.
  const config = agent("claude-code", model, { max_retries: 1, price: { input: 1000, output: 0 } });
  const stops: unknown[] = [];
  const endpoint = new Endpoint(config, MESSAGES_API);
  const relay = new Relay(endpoint, { timeoutMs, budget, stop: (why) => stops.push(why) });
  await once(relay.server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => relay.close());
  const call = (body = {}, { path = "/v1/messages", key = relay.token, signal = undefined } = {}) =>
    fetch(`http://127.0.0.1:${relay.server.address().port}${path}`, {
      method: "POST",
      headers: { "x-api-key": key },
      body: JSON.stringify({ messages: [], ...body }),
      signal,
    });
  return { model, relay, stops, call };
}

it("adds the key, pins the model, serves one path, and never shows the key", async () => {
  const echo = { status: 401, body: { error: { message: `Bad key ${DUMMY_KEY}` } } };
  const { model, call } = await relayTo(() => [echo]);
  expect(await (await call({ model: "a-dearer-one" })).text()).toContain("Bad key [redacted]");
  const refused = [
    await call({}, { key: "guess" }),
    await call({}, { path: "/v1/files" }),
    await call({ tools: [{ type: "web_fetch_20250910" }] }),
  ];
  expect(refused.map(({ status }) => status)).toEqual([401, 404, 400]);
  expect(model.calls).toMatchObject([
    { body: { model: MODELS["claude-code"] }, headers: { "x-api-key": DUMMY_KEY } },
  ]);
});

it("tells a caller that its request is too large, and serves the next", async () => {
  const { model, call } = await relayTo(() => [{ say: "Hi" }]);
  const refused = await call({ system: "x".repeat(33 * 1024 * 1024) });
  expect([refused.status, await refused.text()]).toEqual([413, expect.stringContaining("32 MiB")]);
  expect([(await call()).status, model.calls.length]).toEqual([200, 1]);
});

it("stops at the budget, however many calls come at once", async () => {
  const { model, stops, call } = await relayTo(() => [{ say: "Hi" }], new Budget(3));
  for (let at = 0; at < 10; at += 1) call().catch(() => undefined);
  await until(() => stops.length === 7);
  expect([model.calls.length, stops[0].code]).toEqual([3, "PAID_CALLS"]);
});

it("charges a call whose caller hangs up", async () => {
  const [budget, gone] = [new Budget(3), new AbortController()];
  const { call } = await relayTo(() => gone.abort() ?? [{ say: "Hi" }], budget);
  await expect(call({}, { signal: gone.signal })).rejects.toThrow();
  await until(() => budget.spent.cost > 0);
  expect(budget.spent.cost).toBe(1);
});

it("retries an error inside a stream, which the agent then never sees", async () => {
  const steps = [{ streamError: "overloaded_error" }, { say: "Hi" }];
  const { relay, call } = await relayTo(() => [steps.shift()]);
  expect(await (await call()).text()).not.toContain("overloaded");
  expect(await relay.outage(true, undefined)).toBeUndefined();
});

it("blames the provider for a time-out that its rate limit or its silence brought about", async () => {
  const steps = [{ status: 429, wait: 100 }, { say: "Hi" }];
  const limited = await relayTo(() => [steps.shift()]);
  expect(limited.relay.delay(1000)).toBeUndefined();
  expect((await limited.call()).status).toBe(200);
  expect(limited.relay.delay(1000)?.problem).toContain("of retries");
  expect(limited.relay.delay(3_600_000)).toBeUndefined();

  const silent = await relayTo(() => [{ hang: true }], undefined, 50);
  expect((await silent.call()).status).toBe(502);
  expect((await silent.relay.outage(true, undefined))?.problem).toContain("no whole answer");
});

it("takes an error that a request can provoke for an outage only if its own request fails too", async () => {
  const billing = { status: 400, body: { error: { message: "Your credit balance is too low" } } };
  const { model, relay, call } = await relayTo(({ body }) => [
    body.system ? { ...billing, status: Number(body.system) } : { say: "OK" },
  ]);
  await call({ system: "400" });
  expect(await relay.outage(true, undefined)).toBeUndefined();
  await call({ system: "500" });
  expect(await relay.outage(false, undefined)).toBeUndefined();
  await call({ system: "400" });
  model.script = () => [billing];
  expect(await relay.outage(true, undefined)).toMatchObject({ status: 400 });
});

it("stops the run when the server has read only a context's worth of the first request", async () => {
  const usage = { input_tokens: 4096, output_tokens: 1 };
  const script = () => [{ status: 200, body: { type: "message", content: [], usage } }];
  const [whole, cut] = [await relayTo(script), await relayTo(script)];
  expect((await whole.call({ system: "one ".repeat(4090) })).status).toBe(200);
  cut.call({ system: "one ".repeat(20_000) }).catch(() => undefined);
  await until(() => cut.stops.length > 0);
  expect(cut.stops[0].hint).toContain("OLLAMA_CONTEXT_LENGTH");
});

const readExchange = (api, status: number, text: string) =>
  read(api, { status, text, headers: {} });

const stream = (...events: object[]) =>
  events.map((event) => `event: x\r\ndata: ${JSON.stringify(event)}\r\n\r\n`).join("");

describe("a request to the relay", () => {
  it("loses the members that choose a model, a price or a server", () => {
    const chosen = {
      model: "a",
      models: ["b"],
      speed: "fast",
      mcp_servers: [{}],
      background: true,
      store: true,
      service_tier: "priority",
    };
    for (const api of [MESSAGES_API, RESPONSES_API])
      expect(JSON.parse(admit(api, "m", JSON.stringify({ ...chosen, stream: true })).body)).toEqual(
        {
          model: "m",
          stream: true,
          ...(api === RESPONSES_API && { store: false }),
        },
      );
  });

  const image = { type: "image", source: { type: "url", url: "http://127.0.0.1/" } };
  it.each([
    [{ tools: [{ type: "web_search_20250305" }] }, MESSAGES_API, "would run at the provider"],
    [{ messages: [{ content: [{ content: [image] }] }] }, MESSAGES_API, "may not fetch"],
    [{ tools: [{ type: "namespace", tools: [{ type: "mcp" }] }] }, RESPONSES_API, "mcp would run"],
    [{ tools: [{ type: "tool_search" }] }, RESPONSES_API, "would run at the provider"],
    [{ input: [{ output: [{ image_url: "http://127.0.0.1/" }] }] }, RESPONSES_API, "may not fetch"],
    [
      { input: [{ type: "additional_tools", tools: [{ type: "web_search" }] }] },
      RESPONSES_API,
      "would run",
    ],
    [{ input: [{ type: "item_reference", id: "msg_1" }] }, RESPONSES_API, "may not fetch"],
    [{ input: [{ content: [{ file_id: "file_1" }] }] }, RESPONSES_API, "may not fetch"],
    [{ messages: [{ content: [{ source: { type: "file" } }] }] }, MESSAGES_API, "may not fetch"],
    [[], RESPONSES_API, "JSON object"],
  ])("is refused when it is %j", (body, api, why) => {
    expect(admit(api, "m", JSON.stringify(body)).why).toContain(why);
  });

  it("is refused, and raises no error, when it is made to break its reader", () => {
    const deep = `{"metadata": ${"[".repeat(1e5)}${"]".repeat(1e5)}}`;
    for (const text of [deep, '{"tools": [{"type": {"toString": 1}}]}', "{"])
      expect(admit(MESSAGES_API, "m", text)).toEqual({ why: "it cannot be read" });
  });

  it("may hold anything in the arguments of a tool call", () => {
    const input = { source: { type: "url" }, tools: [{ type: "hammer" }] };
    const body = { model: "m", messages: [{ content: [{ type: "tool_use", input }] }] };
    expect(JSON.parse(admit(MESSAGES_API, "m", JSON.stringify(body)).body)).toEqual(body);
  });
});

describe("a provider's answer", () => {
  const usage = { input_tokens: 4, cache_read_input_tokens: 90, cache_creation_input_tokens: 6 };
  const start = { type: "message_start", message: { usage: { ...usage, output_tokens: 1 } } };

  it("is counted with its cached tokens, streamed or not", () => {
    const end = [{ type: "message_delta", usage: { output_tokens: 7 } }, { type: "message_stop" }];
    const plain = JSON.stringify({ type: "message", usage: { ...usage, output_tokens: 7 } });
    const response = { error: null, usage: { input_tokens: 100, output_tokens: 7 } };
    expect([
      readExchange(MESSAGES_API, 200, stream(start, ...end)),
      readExchange(MESSAGES_API, 200, plain),
      readExchange(RESPONSES_API, 200, stream({ type: "response.completed", response })),
    ]).toMatchObject(Array(3).fill({ usage: { input: 100, output: 7 } }));
  });

  it("is no error for quoting one", () => {
    const text = `\n\n${stream({ type: "error", error: { type: "overloaded_error" } })}`;
    const events = stream(start, { delta: { text } }, { type: "message_stop" });
    expect(readExchange(MESSAGES_API, 200, events).failure).toBeUndefined();
  });

  it.each([
    [200, stream(start), "no whole answer", false],
    [200, "<html>", "no whole answer", false],
    [
      200,
      stream(start, { type: "error", error: { type: "overloaded_error" } }),
      "overloaded",
      false,
    ],
    [200, stream({ type: "error", code: "context_length_exceeded" }), "context_length", true],
    [200, '{"error": "gateway down"}', "gateway down", false],
    [429, "slow down", "answered 429: slow down", false],
    [400, '{"error": {"message": "credit is too low"}}', "credit is too low", true],
    [0, "could not be reached", "could not be reached", false],
  ])("under status %i fails with %j", (status, text, words, mayBeProvoked) => {
    expect(readExchange(MESSAGES_API, status, text).failure).toMatchObject({
      status,
      problem: expect.stringContaining(words),
      mayBeProvoked,
    });
  });
});
