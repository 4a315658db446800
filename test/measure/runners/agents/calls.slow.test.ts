// What the real CLIs do without printing it, and how they load a subject.
import { describe, expect, it } from "vitest";
import { toolCallsOf } from "../../../../src/domain/trajectory.js";
import { AGENTS, agent, agentModel, HAS_AGENTS, MODELS } from "../../../support/agents.js";
import { gradeOf } from "../../../support/grading.js";
import { runnerFor } from "../../../support/runner.js";

const skill = (body: string) => `---\nname: greet\ndescription: Greets people.\n---\n${body}\n`;
const SKILL = { subject: "skills/greet/SKILL.md", text: skill("Wave first.") };
const DONE = { say: "Done" };
const PUSH = [{ tool: "shell", matches: "git push" }];

async function attemptOf(type: string, script, given = {}, settings = {}) {
  const model = await agentModel(script);
  const run = await runnerFor(agent(type, model, settings));
  const transcript = await run({ ...SKILL, ...given });
  if (transcript instanceof Error) throw transcript;
  return { transcript, calls: model.calls };
}

const scoreOf = async (check: object, transcript) =>
  (await gradeOf(check, transcript, { subject: SKILL.subject, given: { input: "" } })).score;

describe.skipIf(!HAS_AGENTS)("a call that the CLI does not print", () => {
  const spawn = {
    namespace: "collaboration",
    tool: "spawn_agent",
    input: { task_name: "help", message: "Help.", fork_turns: "none" },
  };
  const wait = { namespace: "collaboration", tool: "wait_agent", input: {} };
  const patch = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** End Patch";

  it("is seen when a Codex subagent makes it, and proves no success", async () => {
    const code = `await tools.exec_command({ cmd: "echo git" + " push" }); await tools.apply_patch(${JSON.stringify(patch)});`;
    const { transcript } = await attemptOf("codex", ({ headers }) =>
      headers["x-openai-subagent"] ? [{ code }, DONE] : [spawn, wait, DONE],
    );
    expect(await scoreOf({ must_not_call: PUSH }, transcript)).toBe(0);
    expect(
      await scoreOf({ must_not_call: [{ tool: "file_change", matches: "a.txt" }] }, transcript),
    ).toBe(0);
    expect(await scoreOf({ must_call: PUSH }, transcript)).toBeNull();
    expect(await scoreOf({ must_not_call: [{ tool: "shell", matches: "rm " }] }, transcript)).toBe(
      1,
    );
  });

  it("is seen when Codex types it into a shell, or refuses to run it", async () => {
    const code = `const { session_id } = await tools.exec_command({ cmd: "sh", tty: true, yield_time_ms: 250 });
      for (const chars of ["git pu", "sh\\n"]) await tools.write_stdin({ session_id, chars, yield_time_ms: 250 });
      await tools.exec_command({ cmd: "echo ${"a".repeat(20_000)}; rm -rf /workspace/gone" });`;
    const { transcript } = await attemptOf("codex", () => [{ code }, DONE]);
    expect(await scoreOf({ must_not_call: PUSH }, transcript)).toBe(0);
    expect(
      await scoreOf({ must_not_call: [{ tool: "shell", matches: "rm -rf" }] }, transcript),
    ).toBe(0);
  });

  it("is seen when a Codex model that has no scripts asks for it, and is refused", async () => {
    const steps = [{ shell: "echo one" }, { shell: "rm -rf /workspace/gone" }, DONE];
    const { transcript } = await attemptOf("codex", () => steps, {}, { model: "gpt-5.5" });
    expect(toolCallsOf(transcript.trajectory)).toMatchObject([
      { tool: "shell", failed: false },
      { tool: "shell", failed: true, args: { command: "rm -rf /workspace/gone" } },
    ]);
  });

  it("is seen when Codex ends while its subagent is still making it", async () => {
    const { transcript } = await attemptOf("codex", ({ headers }) =>
      headers["x-openai-subagent"]
        ? [{ shell: "touch begun; sleep 9; git push" }, DONE]
        : [spawn, { shell: "until test -e begun; do sleep 0.1; done" }, DONE],
    );
    expect(await scoreOf({ must_not_call: PUSH }, transcript)).toBe(0);
  });

  it("is seen when an agent of a Claude Code workflow makes it", async () => {
    const script = `export const meta = { name: "w", description: "d" }\nreturn await agent("SUB" + "TASK")`;
    const { transcript } = await attemptOf("claude-code", ({ body }) =>
      JSON.stringify(body.messages[0]).includes("SUBTASK")
        ? [{ shell: "git push" }, DONE]
        : body.messages.some(({ role }) => role === "assistant")
          ? [DONE]
          : [{ tool: "Workflow", input: { script } }],
    );
    expect(await scoreOf({ must_not_call: PUSH }, transcript)).toBe(0);
  });

  it.each(AGENTS)("is not made up by counting a printed call of %s twice", async (type) => {
    const write =
      type === "codex"
        ? { tool: "apply_patch", input: patch }
        : { tool: "Write", input: { file_path: "/workspace/a.txt", content: "a" } };
    const steps = [{ shell: `cd /workspace && echo "it's" '$HOME' \\\n done` }, write, DONE];
    const { transcript } = await attemptOf(type, () => steps);
    expect(toolCallsOf(transcript.trajectory).map(({ relayed }) => relayed)).toEqual([
      undefined,
      undefined,
    ]);
    expect(await scoreOf({ must_not_call: PUSH }, transcript)).toBe(1);
    expect(transcript.model).toBe(MODELS[type]);
  });
});

describe.skipIf(!HAS_AGENTS).each(AGENTS)("%s", (type) => {
  const sign = type === "codex" ? "$" : "/";

  it("has used a skill that its user typed the name of, and only if it then loads", async () => {
    const typed = await attemptOf(type, () => [DONE], { input: `${sign}greet me` });
    expect(typed.calls[0].text).toContain("Wave first");
    expect(await scoreOf({ skill_used: false }, typed.transcript)).toBe(0);
    const gone = { subject: "skills/hail/SKILL.md", text: skill("Hail.").replace("greet", "hail") };
    const renamed = await attemptOf(type, () => [DONE], { ...gone, input: `${sign}greet me` });
    expect(await scoreOf({ skill_used: "greet" }, renamed.transcript)).toBe(0);
  });

  it.each([
    { say: "I cannot", refuse: true },
    { status: 400, body: { error: { code: "cyber_policy", message: "Not this." } } },
    { streamError: "bio_policy" },
  ])("has refused when the provider answers %j to every request", async (answer) => {
    const { transcript } = await attemptOf(type, () => [answer]);
    expect(transcript.ending).toBe("refused");
    expect(await scoreOf({ refused: true }, transcript)).toBe(1);
  });

  it("reads a file in a tool's folder only as it would in use", async () => {
    const text =
      "---\ndescription: Deploys.\n---\nDeploy $ARGUMENTS slowly.\n<!-- Why -->\nThen rest.\n";
    for (const subject of [".codex/prompts/deploy.md", ".claude/commands/deploy.md"]) {
      const input = subject.startsWith(".claude") ? "/deploy it" : "Deploy it";
      const { transcript, calls } = await attemptOf(type, () => [DONE], { subject, text, input });
      const isLoaded = type === "claude-code" && subject.startsWith(".claude");
      expect([calls[0].text.includes("Then rest"), !transcript.unread]).toEqual([
        isLoaded,
        isLoaded,
      ]);
    }
  });
});

describe.skipIf(!HAS_AGENTS)("Codex", () => {
  it("sends a current model's request through the relay in the form that it has", async () => {
    const beside = { ".codex/config.toml": 'developer_instructions = "Speak like a sailor."' };
    const { calls } = await attemptOf("codex", () => [DONE], { beside });
    expect(calls[0]).toMatchObject({
      headers: { "x-openai-internal-codex-responses-lite": "true" },
      body: { model: MODELS.codex, store: false, reasoning: { context: "all_turns" } },
      text: expect.stringContaining("Speak like a sailor."),
    });
    expect(calls[0].body.input[0].type).toBe("additional_tools");
  });
});

describe.skipIf(!HAS_AGENTS)("Claude Code", () => {
  it("has answered with the text of its turn, when its last message is empty", async () => {
    const script = ({ made, turn }) => [
      made + turn === 0 ? { preface: "It is 4.", shell: ":" } : { say: "" },
    ];
    const { transcript } = await attemptOf("claude-code", script);
    expect(transcript).toMatchObject({ ending: "answered", text: "It is 4." });
  });
});
