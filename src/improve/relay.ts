// A confined proposer has no network. Its `frostgate try` and its calls to a model are served out
// here, where the keys and the budget are.

import { once } from "node:events";
import { chmodSync, closeSync, openSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { parseArgs } from "node:util";
import pLimit from "p-limit";
import type { RunnerConfig } from "../domain/settings.js";
import { badUsage, HarnessError, messageOf } from "../errors.js";
import type { PracticeRow } from "../measure/practice.js";
import { Relay } from "../measure/runners/agents/relay.js";
import { type Api, CHAT_API, MESSAGES_API, RESPONSES_API } from "../measure/runners/models/apis.js";
import { Endpoint, type ModelConfig } from "../measure/runners/models/endpoint.js";
import type { Spending } from "../measure/runners/runner.js";
import { parseJson } from "../platform/json.js";
import { redact } from "../platform/redact.js";
import type { Site } from "../platform/sandbox/site.js";
import { tally } from "../policy/scoring/outcome.js";
import { describeRow } from "./brief.js";

interface Answer {
  code: number;
  stdout?: string;
  stderr?: string;
}

interface Cases {
  all: readonly PracticeRow[];
  run(ids: readonly string[]): Promise<PracticeRow[]>;
}

const USAGE = "In here there is only `frostgate try [--case ID]... [--list] [--format json]`.";

const OPTIONS = {
  case: { type: "string", multiple: true },
  subject: { type: "string" },
  format: { type: "string" },
  list: { type: "boolean" },
  all: { type: "boolean" },
} as const;

const client = (socket: string): string => `#!/usr/bin/env node
const path = "/" + encodeURIComponent(JSON.stringify(process.argv.slice(2)));
require("node:http").get({ socketPath: ${JSON.stringify(socket)}, path }, async (response) => {
  const { code, stdout = "", stderr = "" } = await require("node:stream/consumers").json(response);
  process.stdout.write(stdout);
  process.stderr.write(stderr);
  process.exitCode = code;
});
`;

/** Serves `frostgate try` while `work` runs. An outage is the night's, and is thrown afterwards. */
export async function withTry<T>(site: Site, cases: Cases, work: () => Promise<T>): Promise<T> {
  site.writeHome("bin/frostgate", client(site.seen("home", "bin/socket")));
  chmodSync(join(site.home, "bin/frostgate"), 0o755);
  site.programs.push(site.seen("home", "bin"));

  const inTurn = pLimit(1);
  const failures: unknown[] = [];
  let isOver = false;
  const serve = async (path: string): Promise<Answer> => {
    try {
      return isOver ? { code: 2 } : await answer(path, cases);
    } catch (error) {
      const isOwn = error instanceof HarnessError && error.code !== "RUNNER_FAILED";
      if (!isOwn) failures.push(error);
      const lines = isOwn ? [error.message, error.hint ?? []].flat() : ["The cases cannot be run."];
      return { code: 2, stderr: `frostgate: ${lines.join("\n")}\n` };
    }
  };
  const server = createServer(async ({ url = "" }, response) =>
    response.end(JSON.stringify(redact(await inTurn(serve, url)))),
  );
  server.maxConnections = 64;
  // The path of a socket may be only about 100 bytes long, whatever TMPDIR is.
  const folder = openSync(join(site.home, "bin"), "r");
  await once(server.listen(`/proc/self/fd/${folder}/socket`), "listening");
  const result = await work().finally(async () => {
    isOver = true;
    server.close().closeAllConnections();
    closeSync(folder);
    await inTurn(() => undefined);
  });
  if (failures.length > 0) throw failures[0];
  return result;
}

async function answer(path: string, { all, run }: Cases): Promise<Answer> {
  const { case: ids = [], subject, format, list } = readArguments(path);
  const unknown = ids.find((id) => !all.some((row) => row.case === id));
  if (unknown !== undefined) throw badUsage(`No practice case has the id ${unknown}.`);
  const rows = (list ? all : await run(ids)).filter(
    (row) => subject === undefined || row.subject === subject,
  );
  const counts = tally(rows.map(({ pass }) => pass));
  const code = list || counts.passed === rows.length ? 0 : 1;
  if (format === "json") return { code, stdout: `${JSON.stringify({ ...counts, rows })}\n` };
  const shown = rows.filter(({ pass }) => list || ids.length > 0 || pass !== true);
  const total = `${counts.passed} of ${rows.length} passed.\n`;
  return { code, stdout: [...shown.map((row) => describeRow(row, 1_000)), total].join("\n\n") };
}

function readArguments(
  path: string,
): ReturnType<typeof parseArgs<{ options: typeof OPTIONS }>>["values"] {
  try {
    const args = parseJson(decodeURIComponent(path.slice(1))) as string[];
    const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
    if (positionals.join(" ") === "try") return values;
  } catch (error) {
    throw badUsage(messageOf(error), USAGE);
  }
  throw badUsage(USAGE);
}

/** By the type of runner. */
const APIS: Record<string, Api> = {
  openai: CHAT_API,
  codex: RESPONSES_API,
  anthropic: MESSAGES_API,
  "claude-code": MESSAGES_API,
};

interface Access {
  model: RunnerConfig;
  budget: Spending;
  timeoutMs: number;
  /** Called with what ends the round: an outage, or the end of the budget. */
  stop(reason: unknown): void;
}

export function canBeRelayed({ type }: RunnerConfig): boolean {
  return type in APIS;
}

/** Sets the variables that the vendor's own libraries read. */
export async function withModel<T>(
  site: Site,
  { model, budget, timeoutMs, stop }: Access,
  work: () => Promise<T>,
): Promise<T> {
  const api = APIS[model.type] as Api;
  const config = model as unknown as ModelConfig;
  const endpoint = new Endpoint(config, api);
  // The relay asks before each call, and tells of cost alone.
  const assertLeft = async (): Promise<void> => {
    await budget.assertLeft();
    await budget.add({ calls: 1 });
  };
  const relay = new Relay(endpoint, { timeoutMs, budget: { ...budget, assertLeft }, stop });
  const origin = await site.serve(relay.server);
  Object.assign(
    site.env,
    { FROSTGATE_MODEL: config.model, [api.keyVariable]: relay.token },
    api === MESSAGES_API ? { ANTHROPIC_BASE_URL: origin } : { OPENAI_BASE_URL: `${origin}/v1` },
  );
  return work().finally(() => relay.close());
}
