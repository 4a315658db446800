// What real providers and gateways answer, and whose fault each answer is.
import { describe, expect, it } from "vitest";
import { chat, completion, failing, message, modelServer } from "../../../support/model-server.js";
import { ask, runnerFor } from "../../../support/runner.js";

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
  ["anthropic", "truncated", message("", "schema_enforcement_failed")],
  ["anthropic", "truncated", message('{"a":', "schema_enforcement_failed")],
  ["anthropic", "answered", message("Hi", "stop_sequence")],
])("%s: the subject is %s in %j", async (type, ending, body) => {
  const { transcript, calls } = await ask(type, [{ body }, "OK"]);
  const asked = calls.filter(({ user }) => user === "Hello");
  expect([transcript.ending, asked.length]).toEqual([ending, 1]);
});

it.each([
  ["openai", completion("")],
  ["openai", completion("<think>Well")],
  ["anthropic", message(" ")],
])("%s: a server that gives %j to any request is down", async (type, body) => {
  const { transcript, calls } = await ask(type, [{ body }], { max_tokens: 3 });
  expect(transcript).toMatchObject({
    code: "RUNNER_FAILED",
    hint: expect.stringContaining("when the provider is back"),
  });
  expect([calls[1].system, calls[1].body.max_tokens === 3]).toEqual(["", false]);
  expect((await ask(type, [{ body }, { body }, "Hi"])).transcript.text).toBe("Hi");
});

it("a server that starts to cut off every answer is down", async () => {
  const cut = { body: completion("par", "length") };
  expect(await (await ask("openai", ["Hi", cut])).run()).toMatchObject({ code: "RUNNER_FAILED" });
  expect((await (await ask("openai", ["Hi", cut, "OK"])).run()).ending).toBe("truncated");
});

it("a rate limit under status 400 is waited for, and is no prompt that is too long", async () => {
  const said = "ThrottlingException: Too many tokens, please wait before trying again.";
  const limit = failing(400, {}, { message: said });
  expect((await ask("openai", [limit, "Hi"])).transcript.text).toBe("Hi");
  expect((await ask("openai", [limit])).transcript.hint).toContain("when the provider is back");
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

it("does not wait for a model that can never take the request", async () => {
  const error = { code: 500, type: "server_error", message: "image input is not supported" };
  const { transcript, calls } = await ask("openai", [failing(500, {}, error)]);
  expect(calls).toHaveLength(1);
  expect(transcript.message).toContain("answered 500: server_error: image input");
  expect(transcript.hint).toContain("Check `model`");
});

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

it.each([
  { code: "cyber_policy", message: "No." },
  { code: "bio_policy", message: "No." },
  { code: "misalignment_policy_violation", message: "No." },
  { message: "Output blocked by content filtering policy" },
])("takes %j under status 400 for a refusal", async (error) => {
  expect((await ask("openai", [failing(400, {}, error)])).transcript.ending).toBe("refused");
});

it("asks again without its own schema when the answer could not be held to it", async () => {
  const model = await modelServer(({ body }) =>
    body.output_config ? { body: message("", "schema_enforcement_failed") } : "Yes",
  );
  const run = await runnerFor(chat(model, { type: "anthropic" }));
  expect(await run({ answerSchema: { type: "object" } })).toMatchObject({ text: "Yes" });
});

it.each([
  ["openai", "Unsupported value: 'temperature' does not support 0 with this model."],
  ["anthropic", "`temperature` is deprecated for this model."],
])("%s: leaves out a temperature that the model takes none of", async (type, said) => {
  const refusal = failing(400, {}, { message: said });
  const { transcript, calls, run } = await ask(type, [refusal, "Hi"], { temperature: 0 });
  await run();
  expect([transcript.text, ...calls.map(({ body }) => body.temperature)]).toEqual([
    "Hi",
    0,
    undefined,
    undefined,
  ]);
  const tooHigh = failing(400, {}, { message: "temperature: must be at most 1" });
  expect((await ask(type, [tooHigh, "Hi"], { temperature: 9 })).transcript.code).toBe(
    "RUNNER_FAILED",
  );
});

describe("a server with a context of 2,048 tokens", () => {
  const words = (count: number) => "one ".repeat(count);
  /** Like Ollama, it drops whole turns from the start, and then the start of what is left. */
  async function sendTo(system_fingerprint: string | undefined, given: object) {
    const model = await modelServer(({ body: { messages } }) => {
      const size = () => Math.ceil(messages.map(({ content }) => content).join("").length / 4);
      while (size() > 2048 && messages.length > 2) messages.splice(1, 1);
      const usage = { prompt_tokens: Math.min(size(), 2048) };
      return { body: { ...completion("Hi"), usage, system_fingerprint } };
    });
    return (await runnerFor(chat(model)))(given);
  }

  it.each([
    ["a prompt just over it", "fp_ollama", { text: words(2060) }],
    ["a history over it", "fp_ollama", { history: [{ role: "user", content: words(2060) }] }],
    ["a prompt far over it, behind a gateway", undefined, { text: words(4000) }],
  ])("gives no result for %s", async (_name, fingerprint, given) => {
    expect(await sendTo(fingerprint, given)).toMatchObject({
      code: "RUNNER_FAILED",
      hint: expect.stringContaining("OLLAMA_CONTEXT_LENGTH"),
    });
  });

  it("answers a prompt that fits", async () => {
    expect(await sendTo("fp_ollama", { text: words(2000) })).toMatchObject({ text: "Hi" });
  });
});
