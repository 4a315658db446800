// Every kind of runner. The list builds the schema, so a type that loads can always be run.
import * as z from "zod";
import type { RunnerConfig, Traits } from "../../domain/settings.js";
import { withLf } from "../../platform/formats/decode.js";
import { object } from "../../platform/formats/fields.js";
import { render } from "../../subjects/prompt/engines.js";
import { valuesOf } from "../../subjects/prompt/messages.js";
import { compileTemplate, type Given } from "../../subjects/prompt/tags.js";
import { claudeCode } from "./agents/claude-code.js";
import { codex } from "./agents/codex.js";
import { anthropic } from "./chat/anthropic.js";
import { openai } from "./chat/openai.js";
import { command } from "./command.js";
import { blobText, forLatestPrompt, unlessUnrendered } from "./content.js";
import { functionKind } from "./function.js";
import { recorded } from "./recorded.js";
import { concurrency, type Runner, type RunnerKind, runnerKind } from "./runner.js";

/** The subject's file with the case's input and variables filled in. */
export const template = runnerKind({
  schema: object({ type: z.literal("template"), concurrency }),
  traits: () => ({ reads: "file" }),
  create: templateRunner,
});

function templateRunner(): Runner {
  const loadTemplate = forLatestPrompt(async ({ prompt, template: engine }, context) => {
    const text = withLf(prompt === null ? "" : await blobText(prompt, context));
    return engine ? (given: Given) => render(engine, text, valuesOf(given)) : compileTemplate(text);
  });
  return {
    run: (request, context) =>
      unlessUnrendered(async () => ({
        ending: "answered",
        text: (await loadTemplate(request, context))(request),
      })),
  };
}

export const RUNNER_KINDS: readonly RunnerKind[] = [
  template,
  recorded,
  command,
  openai,
  anthropic,
  claudeCode,
  codex,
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
