import { posix } from "node:path";
import * as z from "zod";
import { filledText, list, object } from "../../../platform/formats/fields.js";
import { LONGEST_TIMER_MS } from "../../../platform/limits.js";
import { runnerKind } from "../runner.js";
import { type Agent, agentFields, agentTraits } from "./agent.js";
import { createAgentRunner } from "./start.js";
import { MESSAGES_API } from "./wire.js";

const schema = object({
  type: z.literal("claude-code"),
  ...agentFields,
  allowed_tools: list(filledText)
    .optional()
    .describe("What it may do outside the sandbox, such as Edit or Bash(git:*)."),
});

/** Its built-in skills would compete with the subject, and differ from version to version. */
const SETTINGS = JSON.stringify({
  disableBundledSkills: true,
  skillOverrides: { doctor: "off", "plugin-authoring": "off" },
});

/** The relay is silent until an answer is whole, and keeps the deadline itself. */
const PATIENCE = {
  API_FORCE_IDLE_TIMEOUT: "0",
  API_TIMEOUT_MS: `${LONGEST_TIMER_MS}`,
  CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS: `${LONGEST_TIMER_MS}`,
};

export const claudeCode = runnerKind({
  schema,
  traits: (config) => agentTraits(config, MESSAGES_API),
  create: (config) => createAgentRunner(config, cli(config)),
});

function cli({ model, allowed_tools = [] }: z.output<typeof schema>): Agent {
  return {
    format: "claude-code",
    program: "claude",
    package: "@anthropic-ai/claude-code",
    api: MESSAGES_API,
    skillsFolder: ".claude/skills",
    ownInstructions: /^CLAUDE(\.local)?\.md$/,
    ownSettings:
      /^(\.mcp|\.claude\/settings(\.local)?|\.claude-plugin\/plugin|hooks\/hooks)\.json$/,
    manifests: [".claude-plugin/plugin.json"],
    instructions: (path, text) => ({
      file: ".claude/CLAUDE.md",
      // An import keeps the file's own imports working.
      text: /^[\w./-]+\.md$/.test(path) ? `@${path}\n` : text,
    }),
    turn: ({ origin, token, sandboxed, session, workspace, plugin, servers }) => ({
      args: [
        ...["-p", "--output-format", "stream-json", "--verbose"],
        ...["--model", model, "--settings", SETTINGS],
        ...(session === undefined ? [] : ["--resume", session]),
        ...(plugin ? ["--plugin-dir", posix.join(workspace, plugin.folder)] : []),
        ...Object.entries(servers).flatMap(([name, [command, ...args]]) => [
          "--mcp-config",
          JSON.stringify({ mcpServers: { [name]: { command, args } } }),
        ]),
        ...(sandboxed
          ? ["--permission-mode", "bypassPermissions"]
          : [
              ...["--permission-mode", "dontAsk", "--allowedTools", "Skill", ...allowed_tools],
              ...Object.keys(servers).map((name) => `mcp__${name}`),
            ]),
      ],
      env: {
        ANTHROPIC_BASE_URL: origin,
        ANTHROPIC_API_KEY: token,
        CLAUDE_CODE_MAX_RETRIES: "0",
        ...PATIENCE,
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      },
    }),
  };
}
