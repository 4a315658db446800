import { describe, expect, it } from "vitest";
import { admit, readExchange as read } from "../../../../src/measure/runners/agents/relay.js";
import { MESSAGES_API, RESPONSES_API } from "../../../../src/measure/runners/models/apis.js";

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
