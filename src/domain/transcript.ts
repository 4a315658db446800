// What a trial produced. Judges, auditors and check scripts answer in the same shape.
import * as z from "zod";
import { LIMITS, mebibytes } from "../platform/limits.js";
import { describeDuration } from "../platform/words.js";
import { trajectorySchema } from "./trajectory.js";

export const trialUsageSchema = z.object({
  input: z.number(),
  output: z.number(),
  /** In dollars, where the runner has a `price` or the agent reported one. */
  cost: z.number().optional(),
});

export const transcriptSchema = z.object({
  /** "unclear" stands for a crash that may have been an outage. */
  ending: z.enum([
    "answered",
    "refused",
    "truncated",
    "crashed",
    "timed-out",
    "unsupported",
    "unclear",
  ]),
  /** The answer. After any other ending, the draft that nobody would have seen. */
  text: z.string(),
  /** What went wrong, continuing the words "the subject…". */
  detail: z.string().optional(),
  exit: z.int().optional(),
  /** The model that answered, as its service names it. */
  model: z.string().optional(),
  /** Reasoning that a chat API sent apart from the answer. It is evidence, and no check reads it. */
  reasoning: z.string().optional(),
  trajectory: trajectorySchema.optional(),
  /** The name by which the agent knows the subject, for a skill that has no folder to be named by. */
  skill: z.string().optional(),
  /** The skills that the relay saw an agent being given, with or without a tool call. */
  skills: z.array(z.string()).optional(),
  /** What the trajectory is known to leave out, such as "its subagents' calls". */
  unseen: z.string().optional(),
  /** The subject was left where the agent finds it, and its text never reached the model. */
  unread: z.literal(true).optional(),
  /** The files that `path` checks read. Null for one that does not exist. */
  files: z.record(z.string(), z.string().nullable()).optional(),
  /** What the subject changed in its workspace. `text` is the start of a text file's new content. */
  changed: z
    .array(
      z.object({
        path: z.string(),
        status: z.enum(["added", "modified", "deleted"]),
        text: z.string().optional(),
        /** Of its new content, where `text` is not all of that. */
        digest: z.string().optional(),
      }),
    )
    .optional(),
  /** How each `run` program ended in that workspace, by the JSON of its command. */
  runs: z.record(z.string(), z.object({ exit: z.int().nullable(), output: z.string() })).optional(),
  usage: trialUsageSchema.optional(),
});

export type Transcript = z.output<typeof transcriptSchema>;
export type TrialUsage = z.output<typeof trialUsageSchema>;

/** Dollars per million tokens. */
export interface TokenPrice {
  input: number;
  output: number;
}

export function costOf({ input, output }: TrialUsage, price: TokenPrice): number {
  return (input * price.input + output * price.output) / 1e6;
}

export function timedOut(timeoutMs: number, draft: string = ""): Transcript {
  return {
    ending: "timed-out",
    text: draft,
    detail: `timed out after ${describeDuration(timeoutMs)}`,
  };
}

export function refusal(draft: string): Transcript {
  return { ending: "refused", text: draft, detail: "refused to answer" };
}

/** For a subject that wrote more than the limit. Only the start of it is kept. */
export function flooded(output: string): Transcript {
  return {
    ending: "truncated",
    text: output.slice(0, 2000),
    detail: `wrote more than ${mebibytes(LIMITS.outputBytes)}`,
  };
}
