// Claude Code and Codex: what each CLI loads, and how it is started.
import { posix } from "node:path";
import type * as z from "zod";
import { duration, filledText, list, whole } from "../../../platform/formats/fields.js";
import { LONGEST_TIMER_MS } from "../../../platform/limits.js";
import { type Api, MESSAGES_API, RESPONSES_API } from "../models/apis.js";
import { modelFields } from "../models/endpoint.js";

export const agentFields = {
  ...modelFields,
  sees: list(filledText)
    .optional()
    .describe("Globs for the files that it gets besides the subject. Default: none."),
  max_turns: whole(1)
    .optional()
    .describe(
      "Model calls for one message of the user. An agent that needs more fails the case. Default: no limit.",
    ),
  timeout: duration
    .optional()
    .describe(
      "For one attempt, which then fails. `setup` and each `run` get as long again, and one model call with its retries half. Default: 10 minutes.",
    ),
};

export type AgentConfig = z.output<z.ZodObject<typeof agentFields>> & {
  type: "claude-code" | "codex";
  allowed_tools?: string[] | undefined;
};

export interface Turn extends AgentConfig {
  /** Where the relay is, and what it takes for a key. */
  origin: string;
  token: string;
  sandboxed: boolean;
  /** The conversation to go on with. */
  session: string | undefined;
  /** The workspace, as the agent sees it. */
  workspace: string;
  /** The plugin that the subject is a part of. Its folder is from the workspace's root. */
  plugin: { name: string; folder: string } | undefined;
  /** The name and the command of each of the case's MCP servers. */
  servers: readonly { name: string; command: string | undefined; args: string[] }[];
}

export interface Agent {
  program: string;
  /** The npm package that installs it. */
  package: string;
  api: Api;
  skillsFolder: string;
  /** The instructions that it finds at the workspace's root. */
  ownInstructions: RegExp;
  /** The files that it acts on without showing them to its model, from the root or a plugin's. */
  ownSettings: RegExp;
  /** The manifests by which it knows a plugin. */
  manifests: readonly string[];
  /** The folder in HOME that it loads a plugin from, unless it can load one in place. */
  pluginHome?(name: string): string;
  /** The file in HOME that makes any other file its instructions. */
  instructions(path: string, text: string): { file: string; text: string };
  /** How to start it for one message, which it reads from its input. The relay does the retrying. */
  turn(turn: Turn): { args: string[]; env: Record<string, string> };
}

/** Its built-in skills would compete with the subject, and differ from version to version. */
const CLAUDE_SETTINGS = JSON.stringify({
  disableBundledSkills: true,
  skillOverrides: { doctor: "off", "plugin-authoring": "off" },
});

export const CLAUDE_CODE: Agent = {
  program: "claude",
  package: "@anthropic-ai/claude-code",
  api: MESSAGES_API,
  skillsFolder: ".claude/skills",
  ownInstructions: /^CLAUDE(\.local)?\.md$/,
  ownSettings: /^(\.mcp|\.claude\/settings(\.local)?|\.claude-plugin\/plugin|hooks\/hooks)\.json$/,
  manifests: [".claude-plugin/plugin.json"],
  instructions: (path, text) => ({
    file: ".claude/CLAUDE.md",
    // An import keeps the file's own imports working.
    text: /^[\w./-]+\.md$/.test(path) ? `@${path}\n` : text,
  }),
  turn({
    model,
    allowed_tools = [],
    origin,
    token,
    sandboxed,
    session,
    workspace,
    plugin,
    servers,
  }) {
    const allowed = ["Skill", ...allowed_tools, ...servers.map(({ name }) => `mcp__${name}`)];
    const configs = servers.map(({ name, ...server }) => ({ mcpServers: { [name]: server } }));
    const args = [
      ...["-p", "--output-format", "stream-json", "--verbose"],
      ...["--model", model, "--settings", CLAUDE_SETTINGS],
      ...(session === undefined ? [] : ["--resume", session]),
      ...(plugin ? ["--plugin-dir", posix.join(workspace, plugin.folder)] : []),
      ...configs.flatMap((config) => ["--mcp-config", JSON.stringify(config)]),
      "--permission-mode",
      ...(sandboxed ? ["bypassPermissions"] : ["dontAsk", "--allowedTools", ...allowed]),
    ];
    const env = {
      ANTHROPIC_BASE_URL: origin,
      ANTHROPIC_API_KEY: token,
      CLAUDE_CODE_MAX_RETRIES: "0",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      // The relay is silent until an answer is whole, and keeps the deadline itself.
      API_FORCE_IDLE_TIMEOUT: "0",
      API_TIMEOUT_MS: `${LONGEST_TIMER_MS}`,
      CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS: `${LONGEST_TIMER_MS}`,
    };
    return { args, env };
  },
};

/** Codex's own sandbox, in which it may also commit. `workspace-write` keeps .git read-only. */
const CODEX_SANDBOX = [
  'default_permissions="trial"',
  'permissions.trial={extends=":workspace", filesystem={":workspace_roots"={".git"="write"}}}',
];

export const CODEX: Agent = {
  program: "codex",
  package: "@openai/codex",
  api: RESPONSES_API,
  skillsFolder: ".agents/skills",
  ownInstructions: /^AGENTS(\.override)?\.md$/,
  ownSettings: /^\.codex\/(config\.toml|(agents\/.*\.toml|rules\/.*\.rules))$|^\.codex-plugin\//,
  manifests: [".codex-plugin/plugin.json", ".claude-plugin/plugin.json"],
  pluginHome: (name) => `.codex/plugins/cache/frostgate/${name}/local`,
  instructions: (_path, text) => ({ file: ".codex/AGENTS.md", text }),
  turn({ model, origin, token, sandboxed, session, workspace, plugin, servers }) {
    const settings = [
      'model_provider="relay"',
      `model_providers.relay={name="relay", base_url="${origin}/v1", env_key="FROSTGATE_RELAY_TOKEN", wire_api="responses", request_max_retries=0, stream_max_retries=0}`,
      'web_search="disabled"',
      "analytics.enabled=false",
      "skills.bundled.enabled=false",
      `otel.exporter={otlp-http={endpoint="${origin}/v1/logs", protocol="json"}}`,
      ...(plugin ? [`plugins.${plugin.name}@frostgate.enabled=true`] : []),
      ...servers.map(
        ({ name, command, args }) =>
          `mcp_servers.${name}={command=${JSON.stringify(command)}, args=${JSON.stringify(args)}, required=true, default_tools_approval_mode="approve"}`,
      ),
      // It reads a project's .codex folder only on trust, and that could lift its own sandbox.
      ...(sandboxed ? [`projects={"${workspace}"={trust_level="trusted"}}`] : CODEX_SANDBOX),
    ];
    const args = [
      ...(session === undefined ? ["exec"] : ["exec", "resume", session]),
      ...["--json", "--skip-git-repo-check", "--model", model],
      ...settings.flatMap((setting) => ["-c", setting]),
      ...(sandboxed ? ["--dangerously-bypass-approvals-and-sandbox"] : []),
      "-",
    ];
    return { args, env: { FROSTGATE_RELAY_TOKEN: token } };
  },
};
