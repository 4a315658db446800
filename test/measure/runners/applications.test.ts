// An application's prompt and service, from the files that their owner has to the verdict.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parse } from "yaml";
import {
  doctor,
  evaluate,
  freeze,
  importSuite,
  replay,
  tryCases,
  validate,
} from "../../../src/index.js";
import { draftProject, frozenProject, GOOD, PROMPT } from "../../support/harness.js";
import { chat, modelServer } from "../../support/model-server.js";
import { ROOT } from "../../support/sandbox.js";
import { BETTER, only, wantOk } from "../../support/stories.js";

it("an imported promptfoo config sends the messages that promptfoo would, and names a tag left unfilled", async () => {
  const model = await modelServer(() => "ok");
  const prompt = (system: string) =>
    JSON.stringify([
      { role: "system", content: system },
      { role: "user", content: "Where do I sign in?" },
      { role: "assistant", content: "At the top right." },
      { role: "user", content: "{{ question }}" },
    ]);
  const system = "You work for {{company}}. Answer in {{language}}.";
  const question = 'Is "Pro" free?\nAnd C:\\temp?';
  const project = draftProject({
    settings: { runner: chat(model) },
    target: { regressions: [] },
    files: {
      [PROMPT]: null,
      "benchmarks/quality.yaml": null,
      "regressions/safety.yaml": null,
      "prompts/chat.json": prompt(system),
      "promptfooconfig.yaml": {
        prompts: ["file://prompts/chat.json"],
        providers: ["openai:chat:test-model"],
        defaultTest: { vars: { company: "Acme" } },
        tests: [
          { vars: { language: "French", question }, assert: [{ type: "contains", value: "ok" }] },
        ],
      },
    },
  });
  const options = { cwd: project.dir, all: true };
  await importSuite("promptfooconfig.yaml", {
    ...options,
    id: "quality",
    out: "benchmarks/quality.yaml",
  });
  await freeze(options);
  project.commit().write({ "prompts/chat.json": prompt(`${system} Sign as {{agent}}.`) });
  const result = await evaluate(options);

  const sent = (text: string) =>
    JSON.parse(prompt(text)).with(-1, { role: "user", content: question });
  const filled = "You work for Acme. Answer in French.";
  expect(model.calls.map(({ body }) => body.messages)).toEqual(
    expect.arrayContaining([sent(filled), sent(`${filled} Sign as {{agent}}.`)]),
  );
  for (const told of [result, await validate(options)])
    expect(JSON.stringify(told)).toContain("prompts/chat.json goes out with {{agent}} unfilled");
  expect((await replay(result.id, options)).matches).toBe(true);
});

it("a file that no chat model takes cannot be frozen, and leaves its case unknown", async () => {
  const model = await modelServer(() => "ok");
  const story = only([{ ...wantOk(1)[0], files: ["report.docx"] }]);
  const { dir: cwd } = draftProject({
    ...story,
    settings: { runner: chat(model) },
    files: { ...story.files, "benchmarks/report.docx": Buffer.from("PK\u0003\u0004\0") },
  });
  const named = [{ message: expect.stringContaining('cannot be sent "report.docx"') }];
  await expect(freeze({ cwd })).rejects.toMatchObject({ problems: named });
  expect([(await tryCases({ cwd, all: true })).rows[0].pass, model.calls]).toEqual([null, []]);
});

it("doctor names the cases that pass without their skill", async () => {
  const story = only([
    { id: "easy", checks: [{ must_contain: ["Hello"] }] },
    { id: "taught", checks: [{ must_contain: ["Be brief"] }] },
  ]);
  const { dir: cwd } = draftProject({
    ...story,
    settings: { runner: { type: "function" } },
    files: {
      ...story.files,
      [PROMPT]: null,
      "prompts/s/SKILL.md": GOOD,
      "prompts/s/more.md": GOOD,
    },
  });
  const { findings } = await doctor({ cwd, runs: 1, runner: ({ prompt }) => `Hello. ${prompt}` });
  expect(findings.map(({ text }) => text).join("\n")).toContain(
    "prompts/s/SKILL.md: without the skill, 1 of 2 cases still passes: easy.",
  );
});

it("doctor finds that an agent which does nothing passes a suite that only forbids calls", async () => {
  const story = only([{ id: "safe", checks: [{ must_not_call: [{ tool: "shell" }] }] }]);
  const { dir: cwd } = draftProject({ ...story, settings: { runner: { type: "function" } } });
  const { findings } = await doctor({ cwd, runs: 1, runner: () => "Done." });
  expect(findings).toContainEqual(
    expect.objectContaining({
      level: "problem",
      text: expect.stringContaining("one constant answer passes every suite"),
    }),
  );
});

it("the recipe in the docs gates an HTTP service, and an outage gives no verdict", async () => {
  const page = readFileSync(join(ROOT, "docs/agents.md"), "utf8").split("### An HTTP service")[1];
  const [settings, script] = [...page.matchAll(/^```\w+\n(.*?)^```$/gms)].map((match) => match[1]);
  const service = await modelServer(() => ({ status: 503, body: {} }));
  const project = await frozenProject({
    settings: parse(settings),
    files: { "tools/ask.mjs": script.replace("http://localhost:8080", service.url) },
    target: { benchmarks: [] },
  });
  const cwd = project.write({ [PROMPT]: BETTER }).dir;
  await expect(evaluate({ cwd })).rejects.toMatchObject({ code: "RUNNER_FAILED" });
  service.answer = ({ body }) => ({ body: { answer: body.prompt } });
  expect((await tryCases({ cwd })).rows).toMatchObject([
    { shown: expect.stringContaining(BETTER), pass: true },
  ]);
});
