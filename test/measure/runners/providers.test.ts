// What real providers and gateways answer, and whose fault each answer is.
import { describe, expect, it } from "vitest";
import { completion, failing, message } from "../../support/model-server.js";
import { ask } from "../../support/runner.js";

const soon = (body) => ({ body, headers: { "retry-after-ms": "1" } });
const choice = (fields) => ({ choices: [fields] });

it.each([
  ["openai", "refused", completion(null, "stop", { refusal: "No." })],
  ["openai", "refused", completion("par", "content_filter")],
  ["openai", "refused", choice({ finish_reason: "content_filter: PROHIBITED_CONTENT" })],
  ["openai", "truncated", completion("par", "length")],
  ["openai", "truncated", completion("par", "model_length")],
  ["openai", "truncated", completion(null, "tool_calls")],
  ["openai", "answered", { ...completion("Hi"), usage: undefined }],
  ["openai", "answered", { ...completion("Hi"), usage: { prompt_tokens: 0 } }],
  ["openai", "answered", completion("Hi", "all_done")],
  ["openai", "answered", completion("")],
  ["anthropic", "refused", message("par", "refusal")],
  ["anthropic", "truncated", message("par", "max_tokens")],
  ["anthropic", "truncated", message("par", "model_context_window_exceeded")],
  ["anthropic", "answered", message("Hi", "stop_sequence")],
])("%s: the subject is %s in %j", async (type, ending, body) => {
  const { transcript, calls } = await ask(type, [{ body }]);
  expect([transcript.ending, calls.length]).toEqual([ending, 1]);
});

it.each([
  [
    "openai",
    "Upstream died",
    choice({ ...completion("par").choices[0], error: { code: 502, message: "Upstream died" } }),
  ],
  ["openai", "(error)", completion("par", "error")],
  ["openai", "0 tokens", { ...completion(""), usage: { prompt_tokens: 0, completion_tokens: 0 } }],
  ["openai", "(abort)", completion("par", "abort")],
  ["openai", "(insufficient_system_resource)", completion("par", "insufficient_system_resource")],
  ["openai", "(gremlins)", completion(null, "gremlins")],
  ["openai", "no reason given", { choices: [] }],
  ["anthropic", "0 tokens", { ...message(""), usage: { input_tokens: 0 } }],
  ["anthropic", "(gremlins)", message("", "gremlins")],
])(
  "%s: a fault under status 200 is retried, and then stops the run with %j",
  async (type, cause, body) => {
    expect((await ask(type, [soon(body), "Hi"])).transcript.text).toBe("Hi");
    const { transcript, calls } = await ask(type, [soon(body)], { max_retries: 1 });
    expect([transcript.code, calls.length]).toEqual(["RUNNER_FAILED", 2]);
    expect(transcript.message).toContain(cause);
    expect(transcript.hint).toContain("when the provider is back");
  },
);

it("a gateway's moderation is a refusal, and a firewall's page or a bad key is not", async () => {
  const flagged = failing(
    403,
    {},
    { code: 403, message: 'm requires moderation. Your input was flagged for "x"' },
  );
  const firewall = (response) =>
    response.writeHead(403).end("<p>Blocked by the content filter</p>");
  expect((await ask("openai", [flagged])).transcript.ending).toBe("refused");
  for (const fault of [firewall, failing(403, {}, { message: "Your account was flagged" })])
    expect((await ask("openai", [fault])).transcript.code).toBe("RUNNER_FAILED");
});

it.each([
  failing(400, {}, { message: "Your credit balance is too low to access the API." }),
  failing(400, {}, { code: "billing_hard_limit_reached" }),
  failing(402),
  failing(429, {}, { code: "insufficient_quota" }),
])("an account without money is named as that: %j", async (fault) => {
  const { transcript, calls } = await ask("anthropic", [fault]);
  expect([transcript.hint, calls.length]).toEqual([expect.stringContaining("billing"), 1]);
});

it.each([
  ["openai", completion("Bergen", "stop", { reasoning_content: "Oslo?" })],
  ["openai", completion("Bergen", "stop", { reasoning: "Oslo?" })],
  [
    "anthropic",
    {
      ...message(""),
      content: [
        { type: "thinking", thinking: "Oslo?" },
        { type: "text", text: "Bergen" },
      ],
    },
  ],
])("%s: reasoning that comes apart from the answer is kept apart", async (type, body) => {
  expect((await ask(type, [{ body }])).transcript).toMatchObject({
    text: "Bergen",
    reasoning: "Oslo?",
  });
});

describe("a model that thinks", () => {
  it("is sent `extra_body`, which cannot replace the messages", async () => {
    const { calls } = await ask("openai", ["Hi"], { extra_body: { reasoning_effort: "low" } });
    expect(calls[0].body.reasoning_effort).toBe("low");
    await expect(ask("openai", ["Hi"], { extra_body: { messages: [] } })).rejects.toThrow(
      "may not set",
    );
  });

  it("has room to answer after thinking, or as much as an older model allows", async () => {
    const thinking = { type: "enabled", budget_tokens: 30_000 };
    expect(
      (await ask("anthropic", ["Hi"], { extra_body: { thinking } })).calls[0].body,
    ).toMatchObject({ thinking, max_tokens: 34_096 });
    const tooMany = failing(400, {}, { message: "max_tokens: 20000 > 8192, which is the maximum" });
    const { calls, run } = await ask("anthropic", [tooMany, "Hi"]);
    await run();
    expect(calls.map(({ body }) => body.max_tokens)).toEqual([20_000, 4096, 20_000]);
    expect((await ask("anthropic", [tooMany, "Hi"], { max_tokens: 20_000 })).transcript.code).toBe(
      "RUNNER_FAILED",
    );
  });

  it("caches the system prompt that cases share, where the server allows it", async () => {
    const { calls, run } = await ask("anthropic", [
      "Hi",
      "Hi",
      failing(400, {}, { message: "system: must be a string" }),
      "Hi",
    ]);
    await run({ text: "Serve {{who}}.", vars: { who: "Ada" } });
    await run();
    const cached = [{ type: "text", text: "Be brief.", cache_control: { type: "ephemeral" } }];
    expect(calls.map(({ body }) => body.system)).toEqual([
      cached,
      "Serve Ada.",
      cached,
      "Be brief.",
    ]);
  });
});

it.each([
  [
    "openai",
    "response_format",
    (schema) => ({ type: "json_schema", json_schema: { name: "answer", strict: true, schema } }),
  ],
  ["anthropic", "output_config", (schema) => ({ format: { type: "json_schema", schema } })],
])("%s: asks for structured output until the server has refused it", async (type, key, wrapped) => {
  const answerSchema = { type: "object" };
  const { calls, run } = await ask(type, ["Hi", "Hi", failing(400), "Hi"]);
  for (let times = 0; times < 3; times += 1) expect((await run({ answerSchema })).text).toBe("Hi");
  const asked = wrapped(answerSchema);
  expect(calls.map(({ body }) => body[key])).toEqual([
    undefined,
    asked,
    asked,
    undefined,
    undefined,
  ]);
});
