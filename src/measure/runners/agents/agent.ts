// What the agents' runners have in common. Each kind adds only how its CLI is called.

import { mkdirSync, realpathSync, statSync } from "node:fs";
import type * as z from "zod";
import type { Traits } from "../../../domain/settings.js";
import { HarnessError } from "../../../errors.js";
import { duration, filledText, list, whole } from "../../../platform/formats/fields.js";
import { findProgram } from "../../../platform/sandbox/bubblewrap.js";
import { Site } from "../../../platform/sandbox/site.js";
import { withScratch } from "../../../platform/scratch.js";
import { readEnding, sandboxFor } from "../attempt.js";
import { modelFields } from "../endpoint.js";
import type { Request } from "../runner.js";
import type { Api } from "./wire.js";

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

export type AgentConfig = z.output<z.ZodObject<typeof agentFields>>;

export interface Turn {
  /** Where the relay is, and what it takes for a key. */
  origin: string;
  token: string;
  sandboxed: boolean;
  /** The conversation to go on with. */
  session: string | undefined;
  /** The workspace, as the agent sees it. */
  workspace: string;
  plugin: Plugin | undefined;
  /** The command of each of the case's MCP servers. */
  servers: Readonly<Record<string, readonly string[]>>;
}

/** The plugin that the subject is a part of. */
export interface Plugin {
  name: string;
  /** From the workspace's root. */
  folder: string;
}

export interface Agent {
  format: "claude-code" | "codex";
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

export function agentTraits({ sees = [], api_key_env }: AgentConfig, { vendor }: Api): Traits {
  return {
    reads: "workspace",
    sees,
    variables: [api_key_env ?? vendor.keyVariable],
    picksSkills: true,
    paid: true,
    varies: true,
    trajectory: true,
    sandbox: "strict",
  };
}

export interface Cli {
  program: string;
  version: string;
}

const VERSION_TIMEOUT_MS = 60_000;

const versions = new Map<string, string>();

/** Finds an agent's CLI on PATH, and asks it for its version. */
export async function findCli(
  agent: Agent,
  request: Request,
  signal: AbortSignal | undefined,
): Promise<Cli> {
  const hint = `Install it with \`npm install -g ${agent.package}\`, and run the command again.`;
  const onPath = findProgram(agent.program);
  if (onPath === undefined) {
    const message = `The ${agent.format} runner needs \`${agent.program}\`, which is not on PATH.`;
    throw new HarnessError("RUNNER_FAILED", { message, hint });
  }
  const [program, sandbox] = [realpathSync(onPath), sandboxFor(request, "strict")];
  // A worker lives long enough to see the CLI upgraded.
  const name = `${program} ${statSync(program).ctimeMs} ${sandbox === undefined}`;
  const known = versions.get(name);
  if (known !== undefined) return { program, version: known };

  const finished = await withScratch((scratch) => {
    const site = new Site(scratch, sandbox);
    mkdirSync(site.workspace);
    const argv = [program, "--version"];
    return site.run({ argv, env: {}, input: "", timeoutMs: VERSION_TIMEOUT_MS, signal });
  });
  const { ending, text, detail } = readEnding(finished, finished.stdout, VERSION_TIMEOUT_MS);
  const version = ending === "answered" ? /\d+\.\d+\.\d+\S*/.exec(text)?.[0] : undefined;
  if (version === undefined) {
    const message = `\`${program} --version\` ${detail ?? "printed no version"}`;
    throw new HarnessError("RUNNER_FAILED", { message, hint });
  }
  versions.set(name, version);
  return { program, version };
}
