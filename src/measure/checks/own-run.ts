// Agents write the same facts into a trajectory in many ways. This gives the checks one of them,
// and only what belongs to this run.
import type { Case } from "../../domain/suite.js";
import {
  answerIn,
  contentText,
  isOwnStep,
  lastMessage,
  type Step,
  type Trajectory,
  toolCallsOf,
} from "../../domain/trajectory.js";
import type { Transcript } from "../../domain/transcript.js";
import { isRecord } from "../../platform/json.js";

const SKILL_TOOL = /^(?:invoke|load|use)_?skill$/i;
const SLASH_NAME = /(?:^\s*|<command-name>)\/([\w.:-]+)(?=[\s<]|$)/g;
const DOLLAR_NAME = /(?<![\w$])\$([a-z][\w-]*(?::[\w-]+)?)/g;

/** Tools whose subagents the CLI leaves out of what it prints. */
const SILENT_DELEGATION = ["collab_tool_call", "Workflow"];

export const CONTINUED = "the rest of its run, which is in another file";

export function ownRun(transcript: Transcript, { input, turns }: Case): Transcript {
  const { trajectory: given, text } = transcript;
  if (given === undefined) return transcript;
  const trajectory = standardised(given);
  const calls = toolCallsOf(trajectory);
  const invoked = calls.flatMap(({ tool, args, failed }) => {
    const name = args.name ?? args.skill ?? args.skill_name;
    return SKILL_TOOL.test(tool) && !failed && typeof name === "string" ? name : [];
  });
  // Only an agent that ran behind the relay has `skills`, and the relay saw its subagents too.
  const isRelayed = transcript.skills !== undefined;
  const hasDelegated = !isRelayed && calls.some(({ tool }) => SILENT_DELEGATION.includes(tool));
  const subagents = hasDelegated || lacksSubagents(trajectory) ? "its subagents' calls" : undefined;
  return {
    ...transcript,
    trajectory,
    text: text === lastMessage(given) ? answerIn(trajectory) : text,
    skills: [...(transcript.skills ?? typedSkills(trajectory, turns ?? [input])), ...invoked],
    unseen: given.continued_trajectory_ref ? CONTINUED : (transcript.unseen ?? subagents),
  };
}

function standardised(trajectory: Trajectory): Trajectory {
  const typed = new Map<unknown, string>();
  return {
    ...trajectory,
    steps: trajectory.steps.filter(isOwnStep).map((step) => withTyping(withErrors(step), typed)),
    subagent_trajectories: trajectory.subagent_trajectories?.map(standardised),
  };
}

/** ATIF has no member for an error. Harbor marks one on the result, or in older logs on the step. */
function withErrors(step: Step): Step {
  const isMarked = ({ extra }: Pick<Step, "extra">): boolean =>
    extra?.tool_result_is_error === true ||
    (isRecord(extra?.tool_result_metadata) && extra.tool_result_metadata.is_error === true);
  const isStepMarked = isMarked(step);
  const extra = { is_error: true };
  const results = (step.observation?.results ?? []).map((result) =>
    isStepMarked || isMarked(result) ? { ...result, extra } : result,
  );
  const marked = (step.tool_calls ?? [])
    .filter((call) => isMarked(call) || (isStepMarked && results.length === 0))
    .map(({ tool_call_id }) => ({ source_call_id: tool_call_id, extra }));
  return { ...step, observation: { results: [...marked, ...results] } };
}

/** What Codex types into a running program is a command too. A line may come in several parts. */
function withTyping(step: Step, unfinished: Map<unknown, string>): Step {
  const tool_calls = step.tool_calls?.map((call) => {
    const { session_id, chars } = call.arguments;
    if (call.function_name !== "write_stdin" || typeof chars !== "string") return call;
    const typed = (unfinished.get(session_id) ?? "") + chars;
    unfinished.set(session_id, typed.slice(typed.lastIndexOf("\n") + 1));
    return { ...call, extra: { ...call.extra, typed } };
  });
  return { ...step, tool_calls };
}

/** A CLI loads the skill that its user names, `/name` or `$name`, with no tool call. */
function typedSkills({ steps, agent }: Trajectory, inputs: readonly string[]): string[] {
  const said = steps.flatMap(({ source, message }) =>
    source === "user" ? contentText(message) : [],
  );
  const forms = [
    ...(agent.name === "codex" ? [] : [SLASH_NAME]),
    ...(agent.name === "claude-code" ? [] : [DOLLAR_NAME]),
  ];
  return [...inputs, ...said].flatMap((text) =>
    forms.flatMap((form) => [...text.matchAll(form)].map(([, name = ""]) => name)),
  );
}

/** Whether it refers to a subagent's steps that it does not hold. */
function lacksSubagents({ steps, subagent_trajectories }: Trajectory): boolean {
  const embedded = subagent_trajectories ?? [];
  const isEmbedded = ({ trajectory_id: id }: Record<string, unknown>): boolean =>
    id != null && embedded.some(({ trajectory_id }) => trajectory_id === id);
  const references = steps
    // A system step refers to the agent's own summarising of its context.
    .flatMap(({ source, observation }) => (source === "system" ? [] : (observation?.results ?? [])))
    .flatMap(({ subagent_trajectory_ref }) => [subagent_trajectory_ref].flat().filter(isRecord));
  return (
    !references.every(isEmbedded) ||
    embedded.some((each) => each.continued_trajectory_ref || lacksSubagents(each))
  );
}
