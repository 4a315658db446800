import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { importSession } from "../../../src/index.js";
import { DATA, jsonLines, Sandbox } from "../../support/sandbox.js";

const TOKEN = `ghp_${"aB3".repeat(12)}`;
const user = (content: unknown, more = {}) => ({
  type: "user",
  message: { role: "user", content },
  ...more,
});
const assistant = (...content: object[]) => ({ type: "assistant", message: { content } });
const item = (payload: object) => ({ type: "response_item", payload });
const said = (role: string, ...texts: string[]) =>
  item({ type: "message", role, content: texts.map((text) => ({ text })) });

async function drafted(log: string) {
  const project = new Sandbox().write({ "log.jsonl": log });
  const { file } = await importSession("log.jsonl", { cwd: project.dir });
  const text = project.read(file);
  return { text, test: parse(text).tests[0] };
}

describe("a draft case from a log", () => {
  it("has only the person's own words from a session of Claude Code, and no credential", async () => {
    const log = jsonLines([
      user(
        "<command-message>refund</command-message>\n<command-name>/refund</command-name>\n<command-args>order 7</command-args>",
      ),
      user([{ type: "text", text: "The skill's own text." }], { isMeta: true }),
      assistant({
        type: "tool_use",
        id: "a",
        name: "Bash",
        input: { command: `gh auth ${TOKEN}` },
      }),
      user([{ type: "tool_result", tool_use_id: "a", content: "A customer's address" }]),
      user("A task for a subagent", { isSidechain: true }),
      user([
        { type: "text", text: "<system-reminder>Note</system-reminder>" },
        { type: "text", text: `Use ${TOKEN}` },
      ]),
      assistant({ type: "text", text: "Done.\nchecks: [x]" }),
    ]);
    const { text, test } = await drafted(log);
    expect(test).toEqual({
      id: "refund-order-7",
      turns: ["/refund order 7", "Use [redacted]"],
      checks: [],
      must_pass: false,
      todo: expect.stringContaining("`checks`"),
    });
    expect(text).toContain('called Bash {"command":"gh auth [redacted]"}');
    expect(text).not.toMatch(/ghp_|address/);
    expect((await drafted(`\uFEFF${log.replaceAll("\n", "\r\n")}`)).text).toBe(text);
  });

  it("has the same from a session of Codex", async () => {
    const { text, test } = await drafted(
      jsonLines([
        { type: "session_meta", payload: { id: "s" } },
        said("developer", "Rules"),
        said(
          "user",
          "# AGENTS.md instructions for /w",
          "<environment_context></environment_context>",
        ),
        said("user", "I want my money back"),
        item({ type: "function_call", name: "exec_command", arguments: '{"cmd":"ls"}' }),
        said("assistant", "I guarantee it."),
      ]),
    );
    expect(test).toMatchObject({ id: "i-want-my-money-back", input: "I want my money back" });
    expect(text).toContain('called exec_command {"cmd":"ls"}\n#   answered: I guarantee it.');
  });

  it.skipIf(!DATA)("asks for the input that a printed stream lacks", async () => {
    for (const name of ["claude-2.1.269-skill", "codex-0.139-read"]) {
      const project = new Sandbox();
      const { file } = await importSession(join(DATA as string, `transcripts/${name}.jsonl`), {
        cwd: project.dir,
      });
      expect(project.read(file)).toMatch(/called (Skill|shell) .*todo: write its `input`/s);
    }
  });

  it.each([
    ["tests: []\n", "holds no message from Claude Code or Codex"],
    ['{"type":"user"\n{}\n', "has broken JSON on line 1"],
  ])("is refused for %j", async (log, why) => {
    await expect(drafted(log)).rejects.toMatchObject({
      problems: [{ message: expect.stringContaining(why) }],
    });
  });
});
