// Trajectories that are already in ATIF: a file that a program prints, or a value.
import * as z from "zod";
import { answerIn, type Trajectory, trajectorySchema } from "../../../domain/trajectory.js";
import type { TrialUsage } from "../../../domain/transcript.js";
import { parseJson } from "../../../platform/json.js";
import {
  ATIF_VERSION,
  finalMetrics,
  firstIssue,
  type Log,
  logLines,
  totalUsage,
  UnreadableLog,
} from "./log.js";

const figure = z.number().nullish();

const totalsSchema = z.object({
  total_prompt_tokens: z.number(),
  total_completion_tokens: z.number(),
  total_cost_usd: figure,
});

const metricsSchema = z.object({
  prompt_tokens: z.number(),
  completion_tokens: z.number(),
  cost_usd: figure,
});

/** One trajectory, or one a line for the turns of a conversation. */
export function readAtifLog(text: string): Log {
  const whole = parseJson(text.trim());
  const values =
    whole === undefined ? [...logLines(`${text}\n`)].map(({ event }) => event) : [whole];
  if (values.length === 0) throw new UnreadableLog("is not JSON");
  return logOf(joinTrajectories(values.map(parseTrajectory)));
}

export function parseTrajectory(value: unknown): Trajectory {
  const { data, error } = trajectorySchema.safeParse(value);
  if (error === undefined) return data;
  throw new UnreadableLog(`is not a valid trajectory (${firstIssue(error)})`);
}

export function logOf(trajectory: Trajectory): Log {
  return {
    text: answerIn(trajectory),
    trajectory,
    usage: readUsage(trajectory),
    finished: true,
  };
}

/** The trajectory of something that answers at once, and calls no tool. */
export function oneStep(
  agent: Trajectory["agent"],
  message: string,
  reasoning?: string,
): Trajectory {
  const step = { step_id: 1, source: "agent", message, reasoning_content: reasoning } as const;
  return { schema_version: ATIF_VERSION, agent, steps: [step] };
}

/** The turns of one conversation as one trajectory. There must be at least one. */
export function joinTrajectories(turns: readonly Trajectory[]): Trajectory {
  const [first, ...later] = turns as [Trajectory, ...Trajectory[]];
  if (later.length === 0) return first;
  const steps = turns
    .flatMap((turn) => turn.steps)
    .map((step, at) => ({ ...step, step_id: at + 1 }));
  const usages = turns.map(readUsage);
  const usage = usages.every((each) => each !== undefined) ? totalUsage(usages) : undefined;
  const subagents = turns.flatMap((turn) => turn.subagent_trajectories ?? []);
  return {
    ...first,
    steps,
    final_metrics: finalMetrics(usage),
    subagent_trajectories: subagents.length > 0 ? subagents : undefined,
    continued_trajectory_ref: later.at(-1)?.continued_trajectory_ref,
  };
}

function readUsage({ final_metrics, steps }: Trajectory): TrialUsage | undefined {
  const totals = totalsSchema.safeParse(final_metrics).data;
  if (totals !== undefined) {
    const { total_prompt_tokens: input, total_completion_tokens: output, total_cost_usd } = totals;
    return { input, output, cost: total_cost_usd ?? undefined };
  }
  return totalUsage(
    steps
      .flatMap(({ metrics }) => (metrics ? (metricsSchema.safeParse(metrics).data ?? []) : []))
      .map(({ prompt_tokens, completion_tokens, cost_usd }) => ({
        input: prompt_tokens,
        output: completion_tokens,
        cost: cost_usd ?? undefined,
      })),
  );
}
