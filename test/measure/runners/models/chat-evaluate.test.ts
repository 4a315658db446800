// Chat models in whole evaluations.
import { readdirSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { frozenProject, GOOD, PROMPT } from "../../../support/harness.js";
import { chat, failing, modelServer } from "../../../support/model-server.js";
import { BETTER, only, propose, wantOk } from "../../../support/stories.js";

describe.each(["openai", "anthropic"])("the %s runner", (type) => {
  it("keeps the key out of every message and of the archive, and ignores a base URL in the environment", async () => {
    const key = "sk-test-0123456789";
    const [model, decoy] = [
      await modelServer(() => failing(401, {}, { message: `Bad key ${key}` })),
      await modelServer(() => "ok"),
    ];
    const project = await frozenProject({
      ...only(wantOk(1)),
      settings: { runner: chat(model, { type, api_key_env: "MY_KEY" }) },
    });
    const env = { MY_KEY: key, OPENAI_BASE_URL: decoy.url, ANTHROPIC_BASE_URL: decoy.url };
    expect((await propose(project, BETTER, "--all")).hint).toContain("Set MY_KEY");
    const refused = await project.run(["evaluate", "--all"], { env });
    model.answer = () => `ok ${key}`;
    const accepted = await project.run(["evaluate", "--all"], { env });
    expect([refused.code, accepted.code, decoy.calls]).toEqual([2, 0, []]);
    expect(JSON.stringify(model.calls[0].headers)).toContain(key);
    expect(accepted.stdout).toContain("Took 2 calls, 14 tokens in and 6 out");
    const stored = readdirSync(project.path("archive"), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) =>
        (name.endsWith(".gz") ? gunzipSync : String)(readFileSync(`${parentPath}/${name}`)),
      );
    expect([refused.stderr, ...stored].join()).toContain("ok [redacted]");
    expect([refused.stderr, ...stored].join()).not.toContain(key);
  });
});

it("keeps both sides together within `concurrency`", async () => {
  const waiting: (() => void)[] = [];
  const model = await modelServer(async () => {
    // Nothing is answered until three calls are in flight, so the limit is reached for certain.
    await new Promise<void>(
      (go) =>
        waiting.push(go) === 3 && setTimeout(() => waiting.splice(0).map((each) => each()), 20),
    );
    return "ok";
  });
  const project = await frozenProject({
    ...only(wantOk(12)),
    settings: { runner: chat(model, { concurrency: 3 }) },
  });
  expect([(await propose(project, BETTER, "--all")).verdict, model.mostInFlight]).toEqual([
    "ACCEPT",
    3,
  ]);
});

it("shows a model a skill's text resources and a case's files", async () => {
  const model = await modelServer(() => "ok");
  const story = only([{ ...wantOk(1)[0], files: ["map.txt"] }]);
  const project = await frozenProject({
    ...story,
    settings: { runner: chat(model) },
    files: {
      ...story.files,
      [PROMPT]: null,
      "benchmarks/map.txt": "the map",
      "prompts/s/SKILL.md": GOOD,
      "prompts/s/ref.md": "old",
    },
  });
  expect((await project.write({ "prompts/s/ref.md": "new words" }).evaluate("--all")).verdict).toBe(
    "ACCEPT",
  );
  expect(model.calls.find(({ system }) => system.includes("new words"))).toMatchObject({
    user: expect.stringContaining("the map"),
  });
});
