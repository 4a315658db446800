// Claude Code's Stop hook: the agent's turn does not end on a change that the gate rejects.

import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { cwdOf, type ProjectOptions, type RunOptions } from "../measure/options.js";
import { attempt, readInput } from "../platform/files.js";
import { parseWith } from "../platform/formats/source.js";
import { parseSource } from "../platform/formats/yaml.js";
import { withRepository } from "../platform/git/repository.js";
import { type EvaluationResult, sealHoldouts } from "../policy/evaluation.js";
import { readByGates } from "../subjects/placed.js";
import { planEvaluation } from "../subjects/plan.js";
import { readCandidate } from "./evaluate/candidate.js";
import { evaluateCandidate } from "./evaluate/evaluate.js";
import { callFrostgate, type InstalledHook } from "./hooks.js";
import { withProject } from "./project/open.js";
import { loadGoverning } from "./project/project.js";

export interface StopCheck {
  /** Null if nothing governed has changed. It tells no more of a holdout than MCP does. */
  result: EvaluationResult | null;
  /** Whether the agent is sent back to work. */
  blocks: boolean;
}

/** The hook names this machine's paths, so it goes in the file that is not shared. */
const SETTINGS = ".claude/settings.local.json";

/** Claude Code's own limit of 10 minutes would cut a long evaluation short. */
const TIMEOUT_SECONDS = 3600;

const handlers = z.array(z.looseObject({ command: z.string().optional() }));
const settingsSchema = z.looseObject({
  hooks: z.looseObject({ Stop: z.array(z.looseObject({ hooks: handlers })).optional() }).optional(),
});
const eventSchema = z.looseObject({ stop_hook_active: z.boolean().default(false) });

/** `flags` are passed to every run of the hook. Installing it again replaces it. */
export function installStopHook(options: ProjectOptions, flags: string): Promise<InstalledHook> {
  return withRepository(cwdOf(options), async ({ root, layout }) => {
    const path = join(root, SETTINGS);
    const source = existsSync(path) ? parseSource(SETTINGS, readInput(path)) : undefined;
    const settings = source?.value ? parseWith(settingsSchema, source) : {};
    const others = (settings.hooks?.Stop ?? [])
      .map((group) => ({
        ...group,
        hooks: group.hooks.filter(({ command }) => !command?.includes("frostgate hooks stop")),
      }))
      .filter(({ hooks }) => hooks.length > 0);
    const command = callFrostgate(`hooks stop${flags}`);
    const Stop = [...others, { hooks: [{ type: "command", command, timeout: TIMEOUT_SECONDS }] }];
    mkdirSync(dirname(path), { recursive: true });
    const next = { ...settings, hooks: { ...settings.hooks, Stop } };
    writeFileSync(path, `${JSON.stringify(next, null, 2)}\n`);
    // Agents load this file, so it would be part of every change unless git ignored it.
    const exclude = join(layout.commonDir, "info", "exclude");
    mkdirSync(dirname(exclude), { recursive: true });
    if (!attempt(() => readFileSync(exclude, "utf8"))?.includes(`\n/${SETTINGS}\n`))
      appendFileSync(exclude, `\n/${SETTINGS}\n`);
    return { path, kept_existing: others.length > 0 };
  });
}

/** Evaluates the working tree. Claude Code describes the event on standard input. */
export async function checkStop(options: RunOptions): Promise<StopCheck> {
  const event = process.stdin.isTTY ? undefined : parseSource("-", readInput("-"));
  const wasSentBack = Boolean(event?.value && parseWith(eventSchema, event).stop_hook_active);
  const began = Date.now();
  const result = await evaluateGoverned(options);
  if (result?.verdict !== "REJECT") return { result, blocks: false };
  // An agent that was told, and has nothing new to show, would only be told again without end.
  const isKnown = Date.parse(result.timestamp) < began;
  return { result, blocks: !(wasSentBack && isKnown) };
}

/** Most turns change nothing that is governed, and those leave no entry in the archive. */
function evaluateGoverned(options: RunOptions): Promise<EvaluationResult | null> {
  return withProject(options, async (project) => {
    const { harness } = await loadGoverning(project);
    const candidate = await readCandidate(project, harness, {});
    const { base, lock } = project;
    const { changes } = await planEvaluation(
      harness,
      lock.digest,
      base.snapshot,
      candidate.snapshot,
    );
    if (readByGates(changes).length === 0) return null;
    const read = async (): Promise<typeof candidate> => candidate;
    return sealHoldouts(await evaluateCandidate(project, { ...options, night: undefined }, read));
  });
}
