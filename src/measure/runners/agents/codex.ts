import * as z from "zod";
import { object } from "../../../platform/formats/fields.js";
import { runnerKind } from "../runner.js";
import { type Agent, agentFields, agentTraits } from "./agent.js";
import { createAgentRunner } from "./start.js";
import { RESPONSES_API } from "./wire.js";

const schema = object({ type: z.literal("codex"), ...agentFields });

const TOKEN_VARIABLE = "FROSTGATE_RELAY_TOKEN";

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
    loadsItself: (path) => /^AGENTS(\.override)?\.md$|^\.codex\//.test(path),
    instructions: (_path, text) => ({ file: ".codex/AGENTS.md", text }),
    turn({ origin, token, sandboxed, session }) {
      const settings = [
        'model_provider="relay"',
        `model_providers.relay={name="relay", base_url="${origin}/v1", env_key="${TOKEN_VARIABLE}", wire_api="responses", request_max_retries=0, stream_max_retries=0}`,
        'web_search="disabled"',
        "analytics.enabled=false",
        "skills.bundled.enabled=false",
        ...(sandboxed ? [] : ['sandbox_mode="workspace-write"']),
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
