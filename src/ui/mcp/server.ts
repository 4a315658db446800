// The gate as tools for an agent. Nothing here approves, freezes, applies or prunes.
import { once, setMaxListeners } from "node:events";
import { type CallToolResult, McpServer, type ServerContext } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { evaluate } from "../../commands/evaluate/evaluate.js";
import { expand } from "../../commands/expand/expand.js";
import { tryCases } from "../../commands/try.js";
import { rules } from "../../commands/validate.js";
import { asHarnessError, describeProblem, type ErrorCode, HarnessError } from "../../errors.js";
import { type Progress, proposerOf, type RunOptions, sendNotice } from "../../measure/options.js";
import { safeJson } from "../../platform/escape.js";
import { VERSION } from "../../version.js";
import { practiceFeedback, readFeedback } from "./feedback.js";
import { INSTRUCTIONS, TOOLS, VERDICT_RULES } from "./tools.js";

/** What the operator fixes. No argument of a tool can change any of it. */
export interface Terms extends RunOptions {
  proposer?: string | undefined;
}

type Work = (options: Terms) => Promise<object>;

const MOST_PROBLEMS = 20;
const PROGRESS_EVERY_MS = 500;

/** In place of the hints that name a flag or a command which an agent here does not have. */
const HINTS: Partial<Record<ErrorCode, string>> = {
  EMPTY_CHANGE: "Edit a governed file in the working tree, or give `proposal` or `head`.",
  PAID_CALLS:
    "Only the operator can allow paid calls, by starting `frostgate mcp` with --all, and never past the harness's max_calls. Tell your user.",
  UNKNOWN_ID: "Give the whole `id` that evaluate or expand returned.",
};

/** Serves until the client hangs up or the signal fires. Either stops the calls under way. */
export async function serveOverStdio(terms: Terms & { signal: AbortSignal }): Promise<void> {
  const hangUp = new AbortController();
  setMaxListeners(0, hangUp.signal);
  // The client's first message picks the protocol's revision, with a handshake or without.
  const connection = serveStdio(
    () => createServer({ ...terms, all: terms.all === true, signal: hangUp.signal }),
    { onerror: ({ message }) => sendNotice(terms, message) },
  );
  const close = (): void => hangUp.abort();
  // The transport pauses its input when it gives up, as on a message that is too long.
  process.stdin.once("end", close).once("pause", close);
  terms.signal.addEventListener("abort", close);
  await once(hangUp.signal, "abort");
  await connection.close();
}

function createServer(terms: Terms): McpServer {
  const server = new McpServer(
    { name: "frostgate", version: VERSION },
    { instructions: INSTRUCTIONS },
  );
  const serve = (call: ServerContext, work: Work): Promise<CallToolResult> =>
    answer(work({ ...terms, signal: call.mcpReq.signal, onProgress: progressTo(call, terms) }));

  // A client gives up on a long call and repeats it, as we tell it to. Stopping the run each time
  // would throw away the calls in flight and count against the subject, so a run outlives its call.
  const runs = new Map<string, Promise<unknown>>();
  const listeners = new Map<string, Terms["onProgress"]>();
  const serveToTheEnd = async (
    call: ServerContext,
    request: object,
    work: Work,
  ): Promise<CallToolResult> => {
    const key = JSON.stringify(request);
    listeners.set(key, progressTo(call, terms));
    // The working tree may change meanwhile, so an earlier run's verdict is not handed over. The
    // archive returns it if it still applies.
    while (runs.has(key)) await runs.get(key);
    call.mcpReq.signal.throwIfAborted();
    const onProgress = (progress: Progress): void => listeners.get(key)?.(progress);
    const run = answer(work({ ...terms, onProgress })).finally(() => runs.delete(key));
    runs.set(key, run);
    return run;
  };

  server.registerTool("rules", TOOLS.rules, (_none, call) =>
    serve(call, async (options) => ({
      ...(await rules(options)),
      paid_calls_allowed: terms.all,
      verdicts: VERDICT_RULES,
    })),
  );
  server.registerTool("try", TOOLS.try, ({ cases, subject, offset }, call) =>
    serve(call, async (options) =>
      practiceFeedback(await tryCases({ ...options, cases, subject, frozenOnly: true }), offset),
    ),
  );
  server.registerTool("evaluate", TOOLS.evaluate, (request, call) =>
    serveToTheEnd(call, request, async (options) => {
      const { id } = await evaluate({
        ...options,
        ...request,
        proposer: proposerOf(options),
      }).catch(withhold("evaluate", options));
      return readFeedback(id, options);
    }),
  );
  server.registerTool("status", TOOLS.status, ({ id, offset }, call) =>
    serve(call, (options) => readFeedback(id, options, offset)),
  );
  server.registerTool("expand", TOOLS.expand, (request, call) =>
    serveToTheEnd(call, request, async (options) => {
      const { id } = await expand(request, options).catch(withhold("expand", options));
      return readFeedback(id, options);
    }),
  );
  return server;
}

/** Some clients show a model only the text, and some only the structure, so both say it all. */
function answer(work: Promise<object>): Promise<CallToolResult> {
  const both = (data: object): CallToolResult => ({
    content: [{ type: "text", text: safeJson(data) }],
    structuredContent: { ...data },
  });
  return work.then(both, (thrown: unknown) => {
    const { code, message, hint, problems } = asHarnessError(thrown);
    const listed = problems.slice(0, MOST_PROBLEMS).map(describeProblem);
    const error = { error: code, message, problems: listed, hint: HINTS[code] ?? hint };
    return { ...both(error), isError: true };
  });
}

/** Progress lets a client that asked for it keep a long run alive. Notices are the operator's. */
function progressTo(
  { mcpReq: { _meta, notify } }: ServerContext,
  operator: Terms,
): Terms["onProgress"] {
  const progressToken = _meta?.progressToken;
  let dueAt = 0;
  return (progress) => {
    if (progress.kind === "notice") operator.onProgress?.(progress);
    else if (progressToken !== undefined && performance.now() >= dueAt) {
      dueAt = performance.now() + PROGRESS_EVERY_MS;
      const params = { progressToken, progress: progress.done, total: progress.total };
      // A client that has gone loses nothing by missing this.
      notify({ method: "notifications/progress", params }).catch(() => undefined);
    }
  };
}

/** All that an agent learns of an error that could quote a holdout. */
const WITHHELD = {
  // A judge that crashes may print the case that it was given.
  evaluate: {
    message: "The harness's runner, judge or auditor failed, so there is no verdict.",
    advice: "Tell your user. The same call resumes the run.",
  },
  // A request can name any file of the repository as its cases, and a complaint quotes the file.
  expand: {
    message: "A file that the request names or changes cannot be used.",
    advice: "Write the cases into `proposed_addition`, or tell your user.",
  },
};

/** Where the harness has a holdout, such an error goes to the operator. */
function withhold(tool: keyof typeof WITHHELD, options: Terms): (error: unknown) => Promise<never> {
  return async (error) => {
    if (!(error instanceof HarnessError)) throw error;
    const own = error.problems.filter(({ file }) => file === "the request");
    const mayQuote =
      tool === "evaluate" ? error.code === "RUNNER_FAILED" : own.length < error.problems.length;
    if (!mayQuote || !(await rules(options)).suites.some(({ holdout }) => holdout)) throw error;
    for (const text of [error.message, ...error.problems.map(describeProblem)])
      sendNotice(options, text);
    const { message, advice } = WITHHELD[tool];
    const hint = `The reason could quote a holdout, so it is only in the server's log. ${advice}`;
    throw new HarnessError(error.code, { message, problems: own, hint });
  };
}
