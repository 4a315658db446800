// The relay as an agent's tools meet it, with no CLI in between.
import { once } from "node:events";
import { expect, it, onTestFinished } from "vitest";
import { Budget } from "../../../../src/measure/budget.js";
import { Relay } from "../../../../src/measure/runners/agents/relay.js";
import { MESSAGES_API } from "../../../../src/measure/runners/models/apis.js";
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
