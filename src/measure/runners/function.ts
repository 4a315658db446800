import * as z from "zod";
import type { Case } from "../../domain/suite.js";
import { flooded, type Transcript, timedOut } from "../../domain/transcript.js";
import { HarnessError, messageOf } from "../../errors.js";
import { digestOf, isRecord } from "../../platform/digest.js";
import { duration, object } from "../../platform/formats/fields.js";
import { LIMITS, LONGEST_TIMER_MS } from "../../platform/limits.js";
import { blobText, caseFiles, converse } from "./content.js";
import { readTrajectory } from "./logs/read-log.js";
import {
  concurrency,
  DEFAULT_TIMEOUT_MS,
  deterministic,
  paid,
  price,
  type Question,
  type Request,
  type Role,
  type RunContext,
  type Runner,
  runnerKind,
} from "./runner.js";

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
  request: Request,
  context: RunContext & { signal: AbortSignal },
) => Promise<Transcript>;

const schema = object({
  type: z.literal("function"),
  timeout: duration.optional().describe("For all the turns of a case. Default: 5 minutes."),
  concurrency,
  deterministic,
  paid,
  price,
});

export const functionKind = runnerKind({
  schema,
  traits: (config) => ({
    reads: "prompt",
    paid: config.paid,
    varies: !config.deterministic,
    inProcess: true,
    trajectory: true,
  }),
  create: (config, { role, functions }) => functionRunner(config, role, functions),
});

function functionRunner(config: z.output<typeof schema>, role: Role, functions: Functions): Runner {
  const timeoutMs = config.timeout ?? DEFAULT_TIMEOUT_MS;
  const call = (role === "judge" ? callJudge : role === "auditor" ? callAuditor : callSubject)(
    functions,
  );
  // Its source stands for its model, so that trials are not reused once it has been edited.
  const source = String(role === "judge" ? functions.judge : functions.runner);
  const model = `function ${digestOf(source).slice(0, 8)}`;
  return {
    async run(request, context): Promise<Transcript> {
      const stop = new AbortController();
      const halt = (): void => stop.abort();
      const timer = setTimeout(halt, Math.min(timeoutMs, LONGEST_TIMER_MS));
      context.signal?.addEventListener("abort", halt);
      const late = new Promise<Transcript>((resolve) => {
        stop.signal.addEventListener("abort", () => resolve(timedOut(timeoutMs)));
      });
      try {
        const answer = call(request, { ...context, signal: stop.signal });
        return { ...(await Promise.race([late, answer])), model };
      } catch (error) {
        if (error instanceof HarnessError) throw error;
        return { ending: "crashed", text: "", detail: `threw: ${messageOf(error)}` };
      } finally {
        clearTimeout(timer);
        context.signal?.removeEventListener("abort", halt);
        context.signal?.throwIfAborted();
      }
    },
  };
}

function callSubject({ runner }: Functions): Invoke {
  return async (request, context) => {
    const { subject, attempt, vars, turns, history } = request;
    const prompt = request.prompt === null ? "" : await blobText(request.prompt, context);
    const files = Object.fromEntries(await caseFiles(request, context));
    const { signal } = context;
    const say = async (input: string, before: Case["history"]): Promise<Transcript> => {
      signal.throwIfAborted();
      const call = { prompt, input, subject, attempt, files, signal };
      return readReturned(
        await given(
          runner,
          "runner",
        )({ ...call, ...(vars && { vars }), ...(before && { history: before }) }),
      );
    };
    if (turns === undefined) return say(request.input, history);
    return converse(turns, (input, earlier) => say(input, [...(history ?? []), ...earlier]));
  };
}

/** The caller may be JavaScript, so what comes back may be anything. */
function readReturned(returned: unknown): Transcript {
  const fields = isRecord(returned) ? returned : {};
  const log =
    fields.trajectory === undefined
      ? undefined
      : readTrajectory("What the runner function returned", fields.trajectory);
  const steps = log && { trajectory: log.trajectory, usage: log.usage };
  if (fields.refused === true)
    return {
      ending: "refused",
      text: String(fields.draft ?? ""),
      detail: "refused to answer",
      ...steps,
    };
  const text = log ? (fields.output ?? log.text) : returned;
  if (typeof text !== "string")
    return { ending: "crashed", text: "", detail: "returned something other than text" };
  return text.length <= LIMITS.outputBytes ? { ending: "answered", text, ...steps } : flooded(text);
}

/** Speaks the judge's protocol on the function's behalf, so that one reader serves every judge. */
function callJudge({ judge }: Functions): Invoke {
  return async ({ question }) => {
    const returned = await given(judge, "judge")(question as Question);
    const { result, reason } =
      typeof returned === "object" && returned !== null
        ? returned
        : { result: returned, reason: "" };
    const verdict = result === null ? "cannot_tell" : result ? "yes" : "no";
    const text = JSON.stringify(
      typeof result === "boolean" || result === null
        ? { reason, verdict }
        : { reason, score: result },
    );
    return { ending: "answered", text };
  };
}

function callAuditor({ auditors }: Functions): Invoke {
  return async ({ case: name, input }) => {
    const { vote, reason = "" } = await given(
      auditors?.[name],
      `auditors[${JSON.stringify(name)}]`,
    )(input);
    return { ending: "answered", text: JSON.stringify({ reason, vote }) };
  };
}

function given<T>(supplied: T | undefined, option: string): T {
  if (supplied !== undefined) return supplied;
  throw new HarnessError("USAGE", {
    message: "The harness declares `type: function`, and no function was given.",
    hint: `Call Frostgate as a library, and pass the \`${option}\` option.`,
  });
}
