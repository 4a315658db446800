// The `openai` runner against a real model and a real server: `npm run test:live`.
import { afterAll, beforeAll, expect, it } from "vitest";
import { benchmark, frozenProject, PROMPT } from "../support/harness.js";
import { MODEL, startModel } from "./server.mjs";

const KEY = "key-of-the-live-test";
const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);
const CAPITAL = {
  id: "capital",
  input: "What is the capital of France?",
  checks: [{ must_contain: ["Paris"] }],
};

let model: Awaited<ReturnType<typeof startModel>>;
beforeAll(async () => {
  model = await startModel("--ctx-size", "1024", "--api-key", KEY);
});
afterAll(() => model?.stop());

const chat = (more = {}) => ({
  ...{ type: "openai", model: MODEL, base_url: model.url, api_key_env: "LIVE_KEY" },
  ...{ max_tokens: 32, temperature: 0, timeout: "5m", ...more },
});

async function project(tasks: object[], settings = {}, files = {}) {
  const made = await frozenProject({
    settings: { runner: chat(), ...settings },
    target: { regressions: [] },
    files: {
      ...{ "benchmarks/quality.yaml": benchmark(tasks), "regressions/safety.yaml": null },
      ...{ [PROMPT]: "Be brief.\n", ...files },
    },
  });
  const run = (command: string, key = KEY) =>
    made.json([command, "--all"], { env: { LIVE_KEY: key } });
  return Object.assign(made, { live: run });
}

it("scores both sides, counts tokens, and replays with no call", async () => {
  const made = (await project([CAPITAL])).write({ [PROMPT]: "Be very brief.\n" });
  const result = await made.live("evaluate");
  expect(result).toMatchObject({ verdict: "ACCEPT", usage: { calls: 2 } });
  expect(result.usage.input_tokens).toBeGreaterThan(30);
  const before = model.calls;
  expect((await made.json(["replay", result.id])).exit).toBe(0);
  expect(model.calls).toBe(before);
});

it("sends the turns of a conversation", async () => {
  const history = [
    { role: "user", content: "My name is Wendeline." },
    { role: "assistant", content: "Hello, Wendeline." },
  ];
  const asked = {
    id: "name",
    history,
    input: "What is my name?",
    checks: [{ must_contain: ["Wendeline"] }],
  };
  expect((await (await project([asked])).live("try")).rows).toMatchObject([{ pass: true }]);
});

it("fails an answer that is cut off, and a case that does not fit the context", async () => {
  const checks = [{ must_not_contain: ["zebra"] }];
  const made = await project([
    { id: "long", input: "Write a very long story.", checks },
    { id: "large", input: "tide ".repeat(3000), checks },
  ]);
  expect((await made.live("try")).rows).toMatchObject([
    { pass: false, reasons: [expect.stringContaining("cut off")] },
    { pass: false, reasons: [expect.stringContaining("does not fit")] },
  ]);
});

it("gives no verdict for a wrong key", async () => {
  const made = (await project([CAPITAL])).write({ [PROMPT]: "Be very brief.\n" });
  const refused = await made.live("evaluate", "a-wrong-key");
  expect(refused).toMatchObject({ exit: 2, error: "RUNNER_FAILED" });
  expect(`${refused.message} ${refused.hint}`).toContain("LIVE_KEY");
});

it("says at once that the model takes no image", async () => {
  const made = await project(
    [{ ...CAPITAL, files: ["dot.png"] }],
    {},
    { "benchmarks/dot.png": PNG },
  );
  const refused = await made.live("try");
  expect(refused.hint).toContain("Check `model`");
  expect(refused).toMatchObject({
    exit: 2,
    message: expect.stringContaining("image input is not supported"),
  });
});

it("gets a judgement that it can read from a model that only a schema keeps in form", async () => {
  const judged = { ...CAPITAL, checks: [{ judge: "The answer names Paris." }] };
  const made = await project([judged], { judge: chat({ max_tokens: 200 }) });
  const tried = await made.live("try");
  expect(tried.rows).toMatchObject([{ pass: expect.any(Boolean) }]);
});
