import * as z from "zod";
import { object } from "../../../platform/formats/fields.js";
import { runnerKind } from "../runner.js";
import { type Agent, agentFields, agentTraits } from "./agent.js";
import { createAgentRunner } from "./start.js";
import { RESPONSES_API } from "./wire.js";

const schema = object({ type: z.literal("codex"), ...agentFields });

const TOKEN_VARIABLE = "FROSTGATE_RELAY_TOKEN";
const MARKETPLACE = "frostgate";

/** Its own sandbox, in which it may also commit. `workspace-write` keeps .git read-only. */
const OWN_SANDBOX = [
  'default_permissions="trial"',
  'permissions.trial={extends=":workspace", filesystem={":workspace_roots"={".git"="write"}}}',
];

export const codex = runnerKind({
  schema,
  traits: (config) => agentTraits(config, RESPONSES_API),
  create: (config) => createAgentRunner(config, cli(config)),
});

function cli({ model }: z.output<typeof schema>): Agent {
  return {
    format: "codex",
    program: "codex",
    package: "@openai/codex",
    api: RESPONSES_API,
    skillsFolder: ".agents/skills",
    ownInstructions: /^AGENTS(\.override)?\.md$/,
    ownSettings: /^\.codex\/(config\.toml|(agents\/.*\.toml|rules\/.*\.rules))$|^\.codex-plugin\//,
    manifests: [".codex-plugin/plugin.json", ".claude-plugin/plugin.json"],
    pluginHome: (name) => `.codex/plugins/cache/${MARKETPLACE}/${name}/local`,
    instructions: (_path, text) => ({ file: ".codex/AGENTS.md", text }),
    turn({ origin, token, sandboxed, session, workspace, plugin, servers }) {
      const settings = [
        'model_provider="relay"',
        `model_providers.relay={name="relay", base_url="${origin}/v1", env_key="${TOKEN_VARIABLE}", wire_api="responses", request_max_retries=0, stream_max_retries=0}`,
        'web_search="disabled"',
        "analytics.enabled=false",
        "skills.bundled.enabled=false",
        `otel.exporter={otlp-http={endpoint="${origin}/v1/logs", protocol="json"}}`,
        ...(plugin ? [`plugins.${plugin.name}@${MARKETPLACE}.enabled=true`] : []),
        ...Object.entries(servers).map(
          ([name, [command, ...args]]) =>
            `mcp_servers.${name}={command=${JSON.stringify(command)}, args=${JSON.stringify(args)}, required=true, default_tools_approval_mode="approve"}`,
        ),
        // It reads a project's .codex folder only on trust, and that could lift its own sandbox.
        ...(sandboxed ? [`projects={"${workspace}"={trust_level="trusted"}}`] : OWN_SANDBOX),
      ];
      return {
        args: [
          ...(session === undefined ? ["exec"] : ["exec", "resume", session]),
          ...["--json", "--skip-git-repo-check", "--model", model],
          ...settings.flatMap((setting) => ["-c", setting]),
          ...(sandboxed ? ["--dangerously-bypass-approvals-and-sandbox"] : []),
          "-",
        ],
        env: { [TOKEN_VARIABLE]: token },
      };
    },
  };
}
