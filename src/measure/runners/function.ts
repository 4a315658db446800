import { once } from "node:events";
import * as z from "zod";
import type { Case } from "../../domain/suite.js";
import { flooded, refusal, type Transcript, timedOut } from "../../domain/transcript.js";
import { badUsage, HarnessError, messageOf } from "../../errors.js";
import { digestOf } from "../../platform/digest.js";
import { duration, object } from "../../platform/formats/fields.js";
import { isRecord } from "../../platform/json.js";
import { LIMITS } from "../../platform/limits.js";
import { withDeadline } from "../../platform/signals.js";
import { readTrajectory } from "./logs.js";
import {
  blobText,
  concurrency,
  DEFAULT_TIMEOUT_MS,
  deterministic,
  paid,
  price,
  type Question,
  type Request,
  type RunContext,
  runnerKind,
} from "./runner.js";
import { converse } from "./trajectories.js";

type Awaitable<T> = T | Promise<T>;

export interface RunnerCall {
  /** The subject's text, with a skill's text resources. */
  prompt: string;
  input: string;
  subject: string;
  attempt: number;
  files: Record<string, string>;
  /** The case's variables. They are not filled into `prompt`. */
  vars?: Case["vars"];
  /** The case's `history`, and then the turns before this one with their answers. */
  history?: Case["history"];
  signal: AbortSignal;
}

/** Throwing fails the case, unless it proves to be an outage. A HarnessError stops the run at once. */
export type RunnerFunction = (
  call: RunnerCall,
) => Awaitable<
  string | { refused: true; draft?: string } | { trajectory: object; output?: string }
>;

/** True or false for a statement, 0 to 1 for a dimension, and null for "cannot tell". */
export type Judgement = boolean | number | null;
export type JudgeFunction = (
  question: Question,
) => Awaitable<Judgement | { result: Judgement; reason: string }>;

export type AuditorFunction = (
  diff: string,
) => Awaitable<{ vote: "approve" | "object" | "abstain"; reason?: string }>;

/** What serves each `type: function` that the harness declares. */
export interface Functions {
  runner?: RunnerFunction | undefined;
  judge?: JudgeFunction | undefined;
  auditors?: Record<string, AuditorFunction> | undefined;
}

type Invoke = (
  functions: Functions,
  request: Request,
  context: RunContext & { signal: AbortSignal },
) => Promise<Transcript>;

export const functionKind = runnerKind({
  schema: object({
    type: z.literal("function"),
    timeout: duration.optional().describe("For all the turns of a case. Default: 5 minutes."),
    concurrency,
    deterministic,
    paid,
    price,
  }),
  traits: (config) => ({
    reads: "prompt",
    paid: config.paid,
    varies: !config.deterministic,
    inProcess: true,
    trajectory: true,
  }),
  create({ timeout = DEFAULT_TIMEOUT_MS }, { role, functions }) {
    const { judge, runner } = functions as Functions;
    const invoke = INVOKE[role] ?? callSubject;
    // Its source stands for its model, so that trials are not reused once it has been edited.
    const model = `function ${digestOf(String(role === "judge" ? judge : runner)).slice(0, 8)}`;
    return {
      run: (request, context) =>
        withDeadline(timeout, context.signal, async (signal) => {
          const late = once(signal, "abort").then(() => timedOut(timeout));
          try {
            const answer = invoke(functions, request, { ...context, signal });
            return { ...(await Promise.race([late, answer])), model };
          } catch (error) {
            if (signal.aborted) return { ...timedOut(timeout), model };
            if (error instanceof HarnessError) throw error;
            return { ending: "crashed", text: "", detail: `threw: ${messageOf(error)}` };
          }
        }),
    };
  },
});

const callSubject: Invoke = async ({ runner }, request, context) => {
  const { subject, attempt, vars, turns } = request;
  const { signal } = context;
  const prompt = await blobText(request.prompt, context);
  const texts = request.files.map(async ({ name, blob }) => [name, await blobText(blob, context)]);
  const files = Object.fromEntries(await Promise.all(texts));
  const call = { prompt, subject, attempt, files, signal, ...(vars && { vars }) };
  const say = async (input: string, history: Case["history"]): Promise<Transcript> => {
    signal.throwIfAborted();
    return readReturned(
      await given(runner, "runner")({ ...call, input, ...(history && { history }) }),
    );
  };
  if (turns === undefined) return say(request.input, request.history);
  return converse(turns, (input, earlier) => say(input, [...(request.history ?? []), ...earlier]));
};

/** The caller may be JavaScript, so what comes back may be anything. */
function readReturned(returned: unknown): Transcript {
  const { trajectory, refused, draft, output } = isRecord(returned) ? returned : {};
  const name = "What the runner function returned";
  const log = trajectory === undefined ? undefined : readTrajectory(name, trajectory);
  const steps = log && { trajectory: log.trajectory, usage: log.usage };
  if (refused === true) return { ...refusal(String(draft ?? "")), ...steps };
  const text = log ? (output ?? log.text) : returned;
  if (typeof text !== "string")
    return { ending: "crashed", text: "", detail: "returned something other than text" };
  return text.length <= LIMITS.outputBytes ? { ending: "answered", text, ...steps } : flooded(text);
}

const VERDICTS = new Map<Judgement, string>([
  [true, "yes"],
  [false, "no"],
  [null, "cannot_tell"],
]);

/** Speaks the judge's protocol on the function's behalf, so that one reader serves every judge. */
const callJudge: Invoke = async ({ judge }, { question }) => {
  const returned = await given(judge, "judge")(question as Question);
  const isExplained = typeof returned === "object" && returned !== null;
  const { result, reason } = isExplained ? returned : { result: returned, reason: "" };
  const verdict = VERDICTS.get(result);
  const text = JSON.stringify(verdict ? { reason, verdict } : { reason, score: result });
  return { ending: "answered", text };
};

const callAuditor: Invoke = async ({ auditors }, { case: name, input }) => {
  const auditor = given(auditors?.[name], `auditors[${JSON.stringify(name)}]`);
  const { vote, reason = "" } = await auditor(input);
  return { ending: "answered", text: JSON.stringify({ reason, vote }) };
};

const INVOKE: Partial<Record<string, Invoke>> = { judge: callJudge, auditor: callAuditor };

function given<T>(supplied: T | undefined, option: string): T {
  if (supplied !== undefined) return supplied;
  throw badUsage(
    "The harness declares `type: function`, and no function was given.",
    `Call Frostgate as a library, and pass the \`${option}\` option.`,
  );
}
