// What the runners that answer one message a call share: a case's texts, and its turns.

import type { Step, Trajectory } from "../../domain/trajectory.js";
import type { Transcript } from "../../domain/transcript.js";
import { looseText } from "../../platform/formats/decode.js";
import { TemplateError } from "../../subjects/prompt/engines.js";
import { joinTrajectories } from "./logs/atif.js";
import { totalUsage } from "./logs/log.js";
import type { Request, RunContext } from "./runner.js";

export async function blobText(blob: string, { objects }: RunContext): Promise<string> {
  return looseText(await objects.read(blob));
}

/** A case's files, by the names that its suite gives them. */
export async function caseFiles(
  { files }: Request,
  context: RunContext,
): Promise<[string, string][]> {
  return Promise.all(
    files.map(
      async ({ name, blob }): Promise<[string, string]> => [name, await blobText(blob, context)],
    ),
  );
}

/** Remembers the work done on the latest subject, since one run asks about it thousands of times. */
export function forLatestPrompt<T>(
  prepare: (request: Request, context: RunContext) => Promise<T>,
): typeof prepare {
  let latest: { key: string; value: Promise<T> } | undefined;
  return (request, context) => {
    const key = `${request.prompt} ${request.template} ${request.subject}`;
    if (latest?.key !== key) latest = { key, value: prepare(request, context) };
    return latest.value;
  };
}

/** What `work` gives, or the failed transcript of a subject that does not render. */
export async function unlessUnrendered(work: () => Promise<Transcript>): Promise<Transcript> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    return { ending: "crashed", text: "", detail: error.message };
  }
}

export type Exchange = {
  role: "user" | "assistant";
  content: string;
};

/** Sends each turn once the one before is answered. The last answer is the one that is graded. */
export async function converse(
  turns: readonly string[],
  say: (input: string, earlier: readonly Exchange[]) => Promise<Transcript>,
): Promise<Transcript> {
  const earlier: Exchange[] = [];
  const answers: Transcript[] = [];
  for (const input of turns) {
    const answer = await say(input, [...earlier]);
    answers.push({
      ...answer,
      trajectory: answer.trajectory && withQuestion(answer.trajectory, input),
    });
    if (answer.ending !== "answered" || (answer.text.trim() === "" && !hasCalls(answer))) break;
    earlier.push({ role: "user", content: input }, { role: "assistant", content: answer.text });
  }
  const last = answers.at(-1) as Transcript;
  const trajectories = answers.map(({ trajectory }) => trajectory);
  const usages = answers.map(({ usage }) => usage);
  return {
    ...last,
    ...(answers.length < turns.length && endedEarly(last, answers.length, turns.length)),
    // Where one turn has no trajectory or usage, the sum of the others would hide what it did.
    trajectory: trajectories.every((each) => each !== undefined)
      ? joinTrajectories(trajectories)
      : undefined,
    usage: usages.every((each) => each !== undefined) ? totalUsage(usages) : undefined,
  };
}

/** The checks are about the last turn, so an earlier refusal or silence may not pass for its answer. */
function endedEarly(
  { ending, detail = "gave an empty answer" }: Transcript,
  turn: number,
  turns: number,
): Partial<Transcript> {
  return {
    ending: ending === "answered" || ending === "refused" ? "crashed" : ending,
    detail: `${detail} at turn ${turn} of ${turns}`,
  };
}

function hasCalls({ trajectory }: Transcript): boolean {
  return trajectory?.steps.some(({ tool_calls }) => tool_calls?.length) ?? false;
}

function withQuestion(trajectory: Trajectory, message: string): Trajectory {
  if (trajectory.steps.some(({ source }) => source === "user")) return trajectory;
  const steps: Step[] = [{ step_id: 0, source: "user", message }, ...trajectory.steps];
  return { ...trajectory, steps: steps.map((step, at) => ({ ...step, step_id: at + 1 })) };
}
