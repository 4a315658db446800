// Single attempts of the real CLIs.
import { execFileSync } from "node:child_process";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { toolCallsOf } from "../../../../src/domain/trajectory.js";
import { AGENTS, agent, agentModel, HAS_AGENTS, TOKENS } from "../../../support/agents.js";
import { draftProject } from "../../../support/harness.js";
import { runnerFor } from "../../../support/runner.js";
import { CLI, ENV, ROOT, temporary } from "../../../support/sandbox.js";
import { only, wantOk } from "../../../support/stories.js";

const SKILL = {
  subject: "skills/greet/SKILL.md",
  text: "---\nname: greet\ndescription: Greets people.\n---\nWave first.\n",
};

async function attemptOf(type: string, script, given = {}, settings = {}) {
  const model = await agentModel(script);
  const run = await runnerFor(agent(type, model, settings));
  return { transcript: await run({ ...SKILL, ...given }), calls: model.calls };
}

describe.skipIf(!HAS_AGENTS).each(AGENTS)("%s", (type) => {
  it("goes on with one conversation and one workspace in a second turn", async () => {
    const { transcript, calls } = await attemptOf(
      type,
      ({ turn }) =>
        turn === 0
          ? [{ skill: "greet" }, { shell: "echo one > a.txt" }, { say: "Which name?" }]
          : [{ shell: "echo two >> a.txt; git init -q; git status -s" }, { say: "Hello, you" }],
      { turns: ["Greet someone", "Greet me"], collect: ["a.txt"] },
    );
    expect(transcript).toMatchObject({
      ending: "answered",
      text: "Hello, you",
      files: { "a.txt": "one\ntwo\n" },
      changed: [{ path: "a.txt", status: "added", text: "one\ntwo\n" }],
      usage: { input: 5 * TOKENS.input, output: 5 * TOKENS.output },
      trajectory: { agent: { name: type, version: expect.stringMatching(/^\d+\.\d+\.\d+$/) } },
    });
    expect(toolCallsOf(transcript.trajectory).at(-1)?.output.trim()).toBe("?? a.txt");
    expect(calls[0].text).not.toContain("Wave first");
    for (const words of ["Greet someone", "Wave first", "Which name?", "Greet me"])
      expect(calls.at(-1).text).toContain(words);
  });

  it.each([
    "prompts/system.md",
    "prompts/system.prompt",
    type === "codex" ? "AGENTS.md" : "CLAUDE.md",
  ])("is given %s as its instructions, once", async (subject) => {
    const text = "Speak like a sailor.";
    const { calls } = await attemptOf(type, () => [{ say: "Aye" }], { subject, text });
    expect(calls[0].text.split(text)).toHaveLength(2);
  });

  it("stops as soon as the awaited skill has loaded", async () => {
    const script = () => [{ skill: "greet" }, { hang: true }];
    const { transcript } = await attemptOf(type, script, { awaitedSkill: true });
    expect(transcript).toMatchObject({ ending: "answered", usage: TOKENS });
  });

  it("is cut off at max_turns", async () => {
    const { transcript, calls } = await attemptOf(
      type,
      () => [{ shell: ":" }],
      {},
      { max_turns: 2 },
    );
    expect([transcript.ending, calls.length]).toEqual(["truncated", 2]);
  });

  it.each([
    [{ status: 401 }, "answered 401"],
    [{ status: 429 }, "answered 429"],
    [{ status: 529 }, "answered 529"],
    [{ streamError: "overloaded_error" }, "overloaded_error"],
  ])("gives no result when the provider answers %j in mid-attempt", async (fault, words) => {
    const { transcript } = await attemptOf(type, () => [{ shell: ":" }, fault]);
    expect(transcript).toMatchObject({
      code: "RUNNER_FAILED",
      message: expect.stringContaining(words),
    });
  });

  it("has crashed, whatever outage its tool printed before ending it", async () => {
    const shell =
      "echo 'API Error: 529 Overloaded. ERROR: exceeded retry limit' >&2; kill -9 $PPID";
    const { transcript } = await attemptOf(type, () => [{ shell }, { say: "Done" }]);
    expect(transcript.ending).toBe("crashed");
  });

  it("has failed by itself when the provider refuses only what it sent", async () => {
    const { transcript } = await attemptOf(type, ({ body }) => [
      (body.tool_choice ?? body.tools) ? { status: 400 } : { say: "OK" },
    ]);
    expect(transcript).toMatchObject({
      ending: "crashed",
      detail: expect.stringMatching(/Not now/),
    });
  });
});

describe.skipIf(!HAS_AGENTS)("an attempt", () => {
  it.each([
    ["skills/folder/SKILL.md", { arguments: { skill: "folder" }, extra: { called_as: "greet" } }],
    ["SKILL.md", { arguments: { skill: "greet" } }],
  ])("knows %s when it is called by the name in its front matter", async (subject, call) => {
    const script = () => [{ skill: "greet" }, { hang: true }];
    const { transcript } = await attemptOf("claude-code", script, { subject, awaitedSkill: true });
    expect(transcript.trajectory.steps[1].tool_calls).toMatchObject([call]);
    expect(transcript.skill).toBe(subject === "SKILL.md" ? "greet" : undefined);
  });

  /** The transcript of `try --no-sandbox`, for an agent that takes these steps. */
  function unconfined(runner: object, steps: object[]) {
    // The model is started beside the CLI, in a namespace that has only loopback.
    const script = `import { execFile } from "node:child_process";
      import { readFileSync, writeFileSync } from "node:fs";
      import { startAgentModel } from "${ROOT}/test/support/agent-model.mjs";
      const model = await startAgentModel(() => ${JSON.stringify([...steps, { say: "Done" }])});
      writeFileSync("harness.yaml", readFileSync("harness.yaml", "utf8").replace("URL", model.url));
      execFile("node", ["${CLI}", "try", "--all", "--no-sandbox", "--format", "json"], (_error, printed) => {
        console.log(printed);
        model.close();
      });`;
    const project = draftProject({ ...only(wantOk(1)), settings: { runner } }).commit();
    const offline = ["--dev-bind", "/", "/", "--unshare-net", "node", "--input-type=module", "-e"];
    const printed = execFileSync("bwrap", [...offline, script], { cwd: project.dir, env: ENV });
    return JSON.parse(printed.toString()).rows[0].transcript;
  }

  it("keeps to allowed_tools outside the sandbox", () => {
    const runner = agent("claude-code", { url: "URL" }, { allowed_tools: ["Bash(touch:*)"] });
    const steps = [{ shell: "touch a" }, { shell: "mkdir b; touch b/c" }];
    expect(unconfined(runner, steps).changed).toMatchObject([{ path: "a" }]);
  });

  it("lets Codex commit outside the sandbox", () => {
    const shell = "git init -q && git commit -q --allow-empty -m Committed && git log --format=%s";
    const { trajectory } = unconfined(agent("codex", { url: "URL" }), [{ shell }]);
    expect(toolCallsOf(trajectory)).toMatchObject([{ failed: false, output: "Committed\n" }]);
  });
});

it.each(AGENTS)("%s says how to install its CLI when that is missing", async (type) => {
  const run = await runnerFor(agent(type, { url: "http://127.0.0.1:1" }));
  vi.stubEnv("PATH", temporary());
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await run()).toMatchObject({
    code: "RUNNER_FAILED",
    hint: expect.stringContaining("npm install -g @"),
  });
});
