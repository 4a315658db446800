// Turns a workflow's result, progress or failure into the protocol's terms.
import type { RequestHandlerExtra } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type {
  CallToolResult,
  ServerNotification,
  ServerRequest,
} from "@modelcontextprotocol/sdk/types.js";
import { rules } from "../../commands/validate.js";
import { asHarnessError, describeProblem, type ErrorCode, HarnessError } from "../../errors.js";
import type { Progress, ProjectOptions } from "../../measure/options.js";
import { safeJson } from "../../platform/escape.js";

export type Call = RequestHandlerExtra<ServerRequest, ServerNotification>;

const MOST_PROBLEMS = 20;
const PROGRESS_EVERY_MS = 500;

/** In place of the hints that name a flag or a command which an agent here does not have. */
const HINTS: Partial<Record<ErrorCode, string>> = {
  EMPTY_CHANGE: "Edit a governed file in the working tree, or give `proposal` or `head`.",
  PAID_CALLS:
    "Only the operator can allow paid calls, by starting `frostgate mcp` with --all, and never past the harness's max_calls. Tell your user.",
  UNKNOWN_ID: "Give the whole `id` that evaluate or expand returned.",
};

/** Some clients show a model only the text, and some only the structure, so both say it all. */
export async function answer(work: () => Promise<object>): Promise<CallToolResult> {
  const both = (data: object): CallToolResult => ({
    content: [{ type: "text", text: safeJson(data) }],
    structuredContent: { ...data },
  });
  try {
    return both(await work());
  } catch (thrown) {
    const { code, message, hint, problems } = asHarnessError(thrown);
    const listed = problems.slice(0, MOST_PROBLEMS).map(describeProblem);
    return {
      ...both({ error: code, message, problems: listed, hint: HINTS[code] ?? hint }),
      isError: true,
    };
  }
}

/** Progress lets a client that asked for it keep a long run alive. Notices are the operator's. */
export function progressTo(
  { _meta, sendNotification }: Call,
  operator: ProjectOptions,
): (progress: Progress) => void {
  const progressToken = _meta?.progressToken;
  let dueAt = 0;
  return (progress) => {
    if (progress.kind === "notice") operator.onProgress?.(progress);
    else if (progressToken !== undefined && performance.now() >= dueAt) {
      dueAt = performance.now() + PROGRESS_EVERY_MS;
      const params = { progressToken, progress: progress.done, total: progress.total };
      // A client that has gone loses nothing by missing this.
      sendNotification({ method: "notifications/progress", params }).catch(() => undefined);
    }
  };
}

// A result never holds a holdout's text, but an error can. Where the harness has a holdout, such
// an error goes to the operator, and the agent learns only what kind it was.

/** How the workflows name a request that came with no file. */
const INLINE = "the request";
const WITHHELD = "The reason could quote a holdout, so it is only in the server's log.";

type Censor = (error: HarnessError) => HarnessError | undefined;

/** A judge that crashes may print the case that it was given. */
export const runnerFailures: Censor = ({ code }) =>
  code !== "RUNNER_FAILED"
    ? undefined
    : new HarnessError(code, {
        message: "The harness's runner, judge or auditor failed, so there is no verdict.",
        hint: `${WITHHELD} Tell your user. The same call resumes the run.`,
      });

/** A request can name any file of the repository as its cases, and a complaint quotes the file. */
export const fileProblems: Censor = ({ code, problems }) =>
  problems.every(({ file }) => file === INLINE)
    ? undefined
    : new HarnessError(code, {
        message: "A file that the request names or changes cannot be used.",
        problems: problems.filter(({ file }) => file === INLINE),
        hint: `${WITHHELD} Write the cases into \`proposed_addition\`, or tell your user.`,
      });

export async function withholding<T>(
  censor: Censor,
  options: ProjectOptions,
  work: Promise<T>,
): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if (!(error instanceof HarnessError)) throw error;
    const censored = censor(error);
    if (censored === undefined || !(await rules(options)).suites.some(({ holdout }) => holdout))
      throw error;
    for (const text of [error.message, ...error.problems.map(describeProblem)])
      options.onProgress?.({ kind: "notice", text });
    throw censored;
  }
}
