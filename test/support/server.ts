// The review page on a free port, and plain HTTP to talk to it.
import { once } from "node:events";
import { type IncomingHttpHeaders, request } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { type EvaluateOptions, evaluate } from "../../src/commands/evaluate/evaluate.js";
import { startServer } from "../../src/ui/server/serve.js";
import { PROMPT } from "./harness.js";
import type { RunOptions, Sandbox } from "./sandbox.js";

export interface Fetched {
  status: number | undefined;
  headers: IncomingHttpHeaders;
  html: string;
  /** Roughly what a reader sees. */
  text: string;
}

async function startHere(project: Sandbox, key: string | undefined) {
  const stopping = new AbortController();
  const options = { cwd: project.dir, port: 0, key, flags: "", signal: stopping.signal };
  const { url, stopped } = await startServer(options);
  const stop = async () => {
    stopping.abort();
    await stopped;
  };
  onTestFinished(stop);
  return { url, stop };
}

async function startCommand(project: Sandbox, flags: string[], options: RunOptions) {
  const { child, done } = project.start(
    ["serve", "--port", "0", "--format", "json", ...flags],
    options,
  );
  const stop = () => {
    child.kill();
    return done;
  };
  onTestFinished(async () => void (await stop()));
  const printed = await Promise.race([
    once(child.stdout, "data"),
    done.then(({ stderr }) => Promise.reject(new Error(stderr))),
  ]);
  return { url: JSON.parse(String(printed)).url as string, stop };
}

/**
 * `as` names the approver whose key the server gets. With `flags` or a shifted clock it is the built
 * command, and otherwise it runs in this process. It is stopped when the test ends.
 */
export async function serve(
  project: Sandbox,
  { as, flags, shift }: { as?: string; flags?: string[]; shift?: number } = {},
) {
  const key = as && project.key(as).file;
  const { url, stop } =
    flags === undefined && shift === undefined
      ? await startHere(project, key)
      : await startCommand(project, [...(flags ?? []), ...(key ? ["--key", key] : [])], { shift });
  const { origin, port } = new URL(url);

  // Unlike fetch, node:http lets a test choose the Host header.
  const send = async (path: string, headers: object, form?: string): Promise<Fetched> => {
    const method = form === undefined ? "GET" : "POST";
    const sent = request(new URL(path, origin), { method, headers: { ...headers } }).end(form);
    const [response] = await once(sent, "response");
    const html = await text(response);
    return { status: response.statusCode, headers: response.headers, html, text: textOf(html) };
  };
  const visitor = (own: object) => ({
    get: (path: string, headers: object = {}) => send(path, { ...own, ...headers }),
    decide: (id: string, form: string, headers: object = { origin }) =>
      send(`/reviews/${id}/decision`, { ...own, ...headers }, form),
  });
  const cookie = (await send(url, {})).headers["set-cookie"]?.[0]?.split(";")[0];
  return {
    url,
    origin,
    port,
    cookie,
    stop,
    stranger: visitor({}),
    /** Someone who has opened the printed address. */
    ...visitor(cookie === undefined ? {} : { cookie }),
  };
}

export function textOf(html: string) {
  return html
    .replace(/<head>.*<\/head>/s, "")
    .replace(/<[^>]*>/g, " ")
    .replaceAll("&quot;", '"')
    .replaceAll("&#39;", "'")
    .replace(/\s+/g, " ");
}

/** Evaluates the working tree in this process, with `prompt` as its prompt if that is given. */
export function submit(project: Sandbox, prompt?: string, options: EvaluateOptions = {}) {
  if (prompt !== undefined) project.write({ [PROMPT]: prompt });
  return evaluate({ cwd: project.dir, ...options });
}
