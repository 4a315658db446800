// Every kind of runner. The list builds the schema, so a type that loads can always be run.
import * as z from "zod";
import type { RunnerConfig, Traits } from "../../domain/settings.js";
import { withLf } from "../../platform/formats/decode.js";
import { filledText, list, object } from "../../platform/formats/fields.js";
import { render } from "../../subjects/prompt/engines.js";
import { valuesOf } from "../../subjects/prompt/messages.js";
import { compileTemplate, type Given } from "../../subjects/prompt/tags.js";
import { type Agent, type AgentConfig, agentFields, CLAUDE_CODE, CODEX } from "./agents/clis.js";
import { command } from "./command.js";
import { functionKind } from "./function.js";
import { anthropic, openai } from "./models/providers.js";
import { recorded } from "./recorded.js";
import {
  blobText,
  concurrency,
  forLatestPrompt,
  type RunnerKind,
  renderingRunner,
  runnerKind,
} from "./runner.js";

/** The subject's file with the case's input and variables filled in. */
const template = runnerKind({
  schema: object({ type: z.literal("template"), concurrency }),
  traits: () => ({ reads: "file" }),
  create() {
    const load = forLatestPrompt(async ({ prompt, template: engine }, context) => {
      const text = withLf(await blobText(prompt, context));
      return engine
        ? (given: Given) => render(engine, text, valuesOf(given))
        : compileTemplate(text);
    });
    return renderingRunner(async (request, context) => {
      const fill = await load(request, context);
      return { ending: "answered", text: fill(request) };
    });
  },
});

const allowed_tools = list(filledText)
  .optional()
  .describe("What it may do outside the sandbox, such as Edit or Bash(git:*).");

function agentKind(
  agent: Agent,
  schema: RunnerKind<AgentConfig>["schema"],
): RunnerKind<AgentConfig> {
  return {
    schema,
    traits: ({ sees = [], api_key_env = agent.api.keyVariable }) => ({
      reads: "workspace",
      sees,
      variables: [api_key_env],
      picksSkills: true,
      paid: true,
      varies: true,
      trajectory: true,
      sandbox: "strict",
    }),
    create: async (config) => (await import("./agents/run-agent.js")).agentRunner(config, agent),
  };
}

export const RUNNER_KINDS: readonly RunnerKind[] = [
  template,
  recorded,
  command,
  openai,
  anthropic,
  agentKind(CLAUDE_CODE, object({ type: z.literal("claude-code"), ...agentFields, allowed_tools })),
  agentKind(CODEX, object({ type: z.literal("codex"), ...agentFields })),
  functionKind,
];

export const runnerSchema: z.ZodType<RunnerConfig> = z.discriminatedUnion(
  "type",
  RUNNER_KINDS.map(({ schema }) => schema) as [RunnerKind["schema"]],
);

export function kindOf({ type }: RunnerConfig): RunnerKind {
  return RUNNER_KINDS.find(({ schema }) => schema.shape.type.value === type) as RunnerKind;
}

export function traitsOf(config: RunnerConfig): Traits {
  return kindOf(config).traits(config);
}
