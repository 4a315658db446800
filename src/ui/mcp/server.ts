// The agent's door. Nothing here approves, freezes, applies or prunes.

import { setMaxListeners } from "node:events";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { evaluate } from "../../commands/evaluate/evaluate.js";
import { expand } from "../../commands/expand/request.js";
import { tryCases } from "../../commands/try.js";
import { rules } from "../../commands/validate.js";
import type { Progress, RunOptions } from "../../measure/options.js";
import { VERSION } from "../../version.js";
import {
  answer,
  type Call,
  fileProblems,
  progressTo,
  runnerFailures,
  withholding,
} from "./answer.js";
import { practiceFeedback, readFeedback } from "./feedback.js";
import { INSTRUCTIONS, TOOLS, VERDICT_RULES } from "./tools.js";

/** What the operator fixes. No argument of a tool can change any of it. */
export interface Terms extends RunOptions {
  proposer?: string | undefined;
}

export function createMcpServer(terms: Terms): McpServer {
  const server = new McpServer(
    { name: "frostgate", version: VERSION },
    { instructions: INSTRUCTIONS },
  );
  const all = terms.all === true;
  const serve = (call: Call, work: (options: Terms) => Promise<object>): Promise<CallToolResult> =>
    answer(() => work({ ...terms, all, signal: call.signal, onProgress: progressTo(call, terms) }));
  const runs = new Runs();
  /** Only the end of the server stops such work, not the end of the call. */
  const serveToTheEnd = (
    call: Call,
    request: object,
    work: (options: Terms) => Promise<object>,
  ): Promise<CallToolResult> =>
    answer(() =>
      runs.start(
        request,
        { signal: call.signal, listener: progressTo(call, terms) },
        (onProgress) => work({ ...terms, all, onProgress }),
      ),
    );

  server.registerTool("rules", TOOLS.rules, (_none, call) =>
    serve(call, async (options) => ({
      ...(await rules(options)),
      paid_calls_allowed: all,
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
      const run = evaluate({ ...options, ...request });
      return readFeedback((await withholding(runnerFailures, options, run)).id, options);
    }),
  );

  server.registerTool("status", TOOLS.status, ({ id, offset }, call) =>
    serve(call, (options) => readFeedback(id, options, offset)),
  );

  server.registerTool("expand", TOOLS.expand, (request, call) =>
    serveToTheEnd(call, request, async (options) => {
      const { id } = await withholding(fileProblems, options, expand(request, options));
      return readFeedback(id, options);
    }),
  );

  return server;
}

/** Serves until the client hangs up or the signal fires. Either stops the calls under way. */
export async function serveOverStdio(terms: Terms & { signal: AbortSignal }): Promise<void> {
  const hangUp = new AbortController();
  setMaxListeners(0, hangUp.signal);
  const server = createMcpServer({ ...terms, signal: hangUp.signal });
  const closed = new Promise<void>((resolve) => {
    server.server.onclose = resolve;
  });
  server.server.onerror = ({ message }) => terms.onProgress?.({ kind: "notice", text: message });
  const close = (): void => void server.close();
  // The SDK's transport does not notice that its input has ended.
  process.stdin.once("end", close);
  terms.signal.addEventListener("abort", close);
  await server.connect(new StdioServerTransport());
  await closed;
  hangUp.abort();
}

// A client gives up on a long call and repeats it, as we tell it to. Stopping the run each time
// would throw away the calls in flight and count against the subject, so a run outlives its call.

type Listener = (progress: Progress) => void;

interface Run {
  ended: Promise<unknown>;
  /** Only the newest call is still listening. */
  listener: Listener;
}

export class Runs {
  private readonly running = new Map<string, Run>();

  /**
   * Waits for any run of the same request, and then does the work. The working tree may have changed
   * meanwhile, so that run's verdict is not handed over: the archive returns it if it still applies.
   */
  async start<T>(
    request: unknown,
    call: { signal: AbortSignal; listener: Listener },
    work: (onProgress: Listener) => Promise<T>,
  ): Promise<T> {
    const key = JSON.stringify(request);
    for (let earlier = this.running.get(key); earlier; earlier = this.running.get(key)) {
      earlier.listener = call.listener;
      await earlier.ended;
      call.signal.throwIfAborted();
    }
    const run: Run = { ended: Promise.resolve(), listener: call.listener };
    const result = work((progress) => run.listener(progress)).finally(() =>
      this.running.delete(key),
    );
    run.ended = result.catch(() => undefined);
    this.running.set(key, run);
    return result;
  }
}
