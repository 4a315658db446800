// Builds trajectories in ATIF: from the events of a log, and from the turns of a conversation.
import type { Step, Trajectory } from "../../domain/trajectory.js";
import { type Transcript, type TrialUsage, trialUsageSchema } from "../../domain/transcript.js";
import { isRecord } from "../../platform/json.js";

type CallResult = NonNullable<Step["observation"]>["results"][number];

/** Takes events in the order in which a log gives them. */
export class StepWriter {
  readonly steps: Step[] = [];
  /** The log's own id for each call. */
  readonly callIds: string[] = [];
  /** The results still to come, by that id. */
  private readonly awaited = new Map<string, CallResult>();
  private turns = 0;

  /** `inputs` are the user's message in each turn. */
  constructor(
    private readonly inputs: readonly string[] = [],
    private readonly idPrefix: string = "call",
  ) {}

  startTurn(): void {
    this.awaited.clear();
    const message = this.inputs[this.turns++];
    if (message !== undefined) this.add({ source: "user", message });
  }

  /** A step is the agent's, unless it says otherwise. */
  add(fields: Partial<Step> = {}): Step {
    const step: Step = { step_id: this.steps.length + 1, source: "agent", message: "", ...fields };
    this.steps.push(step);
    return step;
  }

  /** A call counts as failed until its result comes, so a cut log shows no false success. */
  call(
    step: Step,
    id: string,
    tool: string,
    args: Record<string, unknown>,
    extra?: Step["extra"],
  ): void {
    // Logs reuse their ids from one turn to the next.
    const tool_call_id = `${this.idPrefix}_${this.callIds.push(id)}`;
    const result = { source_call_id: tool_call_id, extra: { is_error: true } };
    step.tool_calls ??= [];
    step.tool_calls.push({
      tool_call_id,
      function_name: tool,
      arguments: args,
      ...(extra && { extra }),
    });
    step.observation ??= { results: [] };
    step.observation.results.push(result);
    this.awaited.set(id, result);
  }

  result(id: string, content: string, failed: boolean): void {
    const result = this.awaited.get(id);
    if (result === undefined) return;
    this.awaited.delete(id);
    result.content = content;
    if (!failed) delete result.extra;
  }

  trajectory(agent: Trajectory["agent"], usage?: TrialUsage): Trajectory {
    // ATIF wants at least one step.
    if (this.steps.length === 0) this.add();
    return { schema_version: "ATIF-v1.7", agent, steps: this.steps, final_metrics: metrics(usage) };
  }
}

/** The trajectory of something that answers at once, and calls no tool. */
export function oneStep(
  agent: Trajectory["agent"],
  message: string,
  reasoning?: string,
): Trajectory {
  const writer = new StepWriter();
  writer.add({ message, reasoning_content: reasoning });
  return writer.trajectory(agent);
}

export function renumbered(steps: readonly Step[]): Step[] {
  return steps.map((step, at) => ({ ...step, step_id: at + 1 }));
}

/** The turns of one conversation as one trajectory. There must be at least one. */
export function joinTrajectories(turns: readonly Trajectory[]): Trajectory {
  const [first, ...later] = turns as [Trajectory, ...Trajectory[]];
  if (later.length === 0) return first;
  const subagents = turns.flatMap((turn) => turn.subagent_trajectories ?? []);
  return {
    ...first,
    steps: renumbered(turns.flatMap((turn) => turn.steps)),
    final_metrics: metrics(totalUsage(turns.map(usageIn))),
    subagent_trajectories: subagents.length > 0 ? subagents : undefined,
    continued_trajectory_ref: later.at(-1)?.continued_trajectory_ref,
  };
}

type Exchange = { role: "user" | "assistant"; content: string };

/** Sends each turn once the one before is answered. The last answer is the one that is graded. */
export async function converse(
  turns: readonly string[],
  say: (input: string, earlier: readonly Exchange[]) => Promise<Transcript>,
): Promise<Transcript> {
  const earlier: Exchange[] = [];
  const answers: Transcript[] = [];
  for (const input of turns) {
    const { trajectory, ...answer } = await say(input, [...earlier]);
    answers.push({ ...answer, trajectory: trajectory && withQuestion(trajectory, input) });
    const hasCalls = trajectory?.steps.some(({ tool_calls }) => tool_calls?.length);
    if (answer.ending !== "answered" || (answer.text.trim() === "" && !hasCalls)) break;
    earlier.push({ role: "user", content: input }, { role: "assistant", content: answer.text });
  }
  const trajectories = answers.flatMap(({ trajectory }) => trajectory ?? []);
  const last: Transcript = {
    ...(answers.at(-1) as Transcript),
    // Where one turn has no trajectory, those of the others would hide what it did.
    trajectory: trajectories.length < answers.length ? undefined : joinTrajectories(trajectories),
    usage: totalUsage(answers.map(({ usage }) => usage)),
  };
  if (answers.length === turns.length) return last;
  // The checks are about the last turn, so an earlier refusal or silence may not pass for its answer.
  const ending = last.ending === "answered" || last.ending === "refused" ? "crashed" : last.ending;
  const detail = `${last.detail ?? "gave an empty answer"} at turn ${answers.length} of ${turns.length}`;
  return { ...last, ending, detail };
}

function withQuestion(trajectory: Trajectory, message: string): Trajectory {
  if (trajectory.steps.some(({ source }) => source === "user")) return trajectory;
  const question = { step_id: 0, source: "user", message } as const;
  return { ...trajectory, steps: renumbered([question, ...trajectory.steps]) };
}

/** Unknown when there is nothing to add, or when any part is. The same goes for its cost. */
export function totalUsage(parts: Iterable<TrialUsage | undefined>): TrialUsage | undefined {
  let total: TrialUsage | undefined;
  for (const part of parts) {
    if (part === undefined) return undefined;
    const { input, output, cost } = total ?? { input: 0, output: 0, cost: 0 };
    total = { input: input + part.input, output: output + part.output };
    if (cost !== undefined && part.cost !== undefined) total.cost = cost + part.cost;
  }
  return total;
}

/** Its totals, or else the sum of its steps. */
export function usageIn({ final_metrics, steps }: Trajectory): TrialUsage | undefined {
  const read = (given: unknown, prefix: string): TrialUsage | undefined => {
    if (!isRecord(given)) return undefined;
    const [input, output] = [given[`${prefix}prompt_tokens`], given[`${prefix}completion_tokens`]];
    return trialUsageSchema.safeParse({
      input,
      output,
      cost: given[`${prefix}cost_usd`] ?? undefined,
    }).data;
  };
  return (
    read(final_metrics, "total_") ??
    totalUsage(steps.flatMap((step) => read(step.metrics, "") ?? []))
  );
}

function metrics(usage: TrialUsage | undefined): object | undefined {
  if (usage === undefined) return undefined;
  const { input, output, cost } = usage;
  return { total_prompt_tokens: input, total_completion_tokens: output, total_cost_usd: cost };
}
