// The real clients, against a server on loopback that speaks each protocol and its faults.
import { describe, expect, it } from "vitest";
import { failing } from "../../../support/model-server.js";
import { ask } from "../../../support/runner.js";

describe.each(["openai", "anthropic"])("the %s runner", (type) => {
  it("sends the subject as system prompt, the input as user message, and no temperature unasked", async () => {
    const { transcript, calls } = await ask(type, ["Hi"]);
    expect(transcript).toEqual({ ending: "answered", text: "Hi", usage: { input: 7, output: 3 } });
    expect(calls).toMatchObject([
      {
        path: type === "openai" ? "/v1/chat/completions" : "/v1/messages",
        system: "Be brief.",
        user: "Hello",
      },
    ]);
    expect(calls[0].body).not.toHaveProperty("temperature");
    expect(
      (await ask(type, ["Hi"], { temperature: 0, max_tokens: 9 })).calls[0].body,
    ).toMatchObject({ temperature: 0, max_tokens: 9 });
  });

  it.each([408, 409, 429, 500, 529, 200])("retries an error under status %i", async (status) => {
    const { transcript, calls } = await ask(type, [failing(status), failing(status), "Hi"]);
    expect([transcript.text, calls.length]).toEqual(["Hi", 3]);
  });

  it.each([
    ["a bad request", failing(400)],
    ["an exhausted quota", failing(429, {}, { code: "insufficient_quota" })],
    ["what the server says not to", failing(500, { "x-should-retry": "false" })],
    ["a redirect", failing(307, { location: "/elsewhere" })],
    [
      "after a wait in seconds that would miss the deadline",
      { status: 429, headers: { "retry-after": "3600" }, body: {} },
    ],
    [
      "after a date that would miss the deadline",
      {
        status: 503,
        headers: { "retry-after": new Date(Date.now() + 9e6).toUTCString() },
        body: {},
      },
    ],
    ["a reply in another format", { body: { text: "Hi" } }],
  ])("does not retry %s", async (_name, fault) => {
    const { transcript, calls } = await ask(type, [fault, "Hi"]);
    expect([transcript.code, calls.length]).toEqual(["RUNNER_FAILED", 1]);
  });

  it("retries what the server says to, and a dropped connection, but only so often", async () => {
    expect(
      (
        await ask(type, [
          failing(400, { "x-should-retry": "true" }),
          (response) => response.destroy(),
          "Hi",
        ])
      ).transcript.text,
    ).toBe("Hi");
    expect((await ask(type, [failing(500)], { max_retries: 2 })).calls).toHaveLength(3);
  });

  it("gives up on a stalled body at the deadline", async () => {
    const { transcript } = await ask(type, [(response) => void response.write('{"choices":')], {
      timeout: "300ms",
    });
    expect(transcript.message).toContain("no whole answer within 300 milliseconds");
  });

  it("takes a prompt that is too long for the subject's failure", async () => {
    expect(
      (await ask(type, [failing(400, {}, { message: "prompt is too long" })])).transcript.ending,
    ).toBe("truncated");
  });
});
