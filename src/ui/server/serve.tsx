// Starts the review page on loopback, or writes one review as a file.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { withProject, withUncheckedProject } from "../../commands/project/open.js";
import type { CaseRow } from "../../commands/review/cases.js";
import {
  approverOf,
  type PageDataOptions,
  readPageData,
  type ShowOptions,
} from "../../commands/review/read.js";
import { badUsage, systemCode } from "../../errors.js";
import type { Night } from "../../improve/night.js";
import { text, title, toned, type View } from "../report/view.js";
import { routeOf, sameOriginOnly, tokenOnly } from "./guard.js";
import { NightPage } from "./pages/night.js";
import { ReviewPage } from "./pages/review.js";
import { renderPage } from "./parts/layout.js";
import { addRoutes } from "./routes.js";

const LOOPBACK = "127.0.0.1";
const USUAL_PORT = 7411;
const LAST_PORT = 65_535;
/** An exported file lists any further cases with their results, so that a browser still opens it. */
const MOST_TRANSCRIPTS = 500;

export interface ServeOptions extends ShowOptions {
  port?: number | undefined;
  flags: string;
  /** Stops the server. */
  signal: AbortSignal;
}

export interface Serving {
  /** It carries the token. */
  url: string;
  approver: string | null;
}

export async function startServer(
  given: ServeOptions,
): Promise<Serving & { stopped: Promise<unknown> }> {
  const { flags, ...options } = given;
  // A missing harness or a stranger's key is better said here than on a page.
  const open = options.key === undefined ? withUncheckedProject : withProject;
  const approver = await open(options, async (project) => approverOf(project, options.key));
  const token = randomBytes(24).toString("base64url");
  const server = createServer();
  const port = await listen(server, options.port);
  const app = new Hono({ getPath: routeOf }).use(sameOriginOnly(port), tokenOnly(token));
  addRoutes(app, options, { flags, approver });
  server.on("request", getRequestListener(app.fetch));
  const stopped = once(server, "close");
  const stop = (): void => server.close().closeAllConnections();
  if (options.signal.aborted) stop();
  else options.signal.addEventListener("abort", stop);
  return { url: `http://${LOOPBACK}:${port}/?token=${token}`, approver: approver ?? null, stopped };
}

export function servingView({ url, approver }: Serving): View {
  const terms =
    approver === null
      ? "Whoever opens that address can read every review. To decide there, start it with --key FILE."
      : `Whoever opens that address signs as ${approver}, so keep it to yourself.`;
  return [title(`The review page is at ${url}`), text(terms, toned("dim", " Ctrl-C stops it."))];
}

async function listen(server: Server, wanted: number | undefined): Promise<number> {
  const hint = "Choose another with --port, or let --port 0 pick a free one.";
  if ((wanted ?? 0) > LAST_PORT) throw badUsage(`There is no port above ${LAST_PORT}.`, hint);
  try {
    await once(server.listen(wanted ?? USUAL_PORT, LOOPBACK), "listening");
    return (server.address() as AddressInfo).port;
  } catch (error) {
    const why = { EADDRINUSE: "is in use", EACCES: "is reserved" }[systemCode(error) ?? ""];
    if (why === undefined) throw error;
    if (wanted === undefined) return listen(server, 0);
    throw badUsage(`Port ${wanted} ${why}.`, hint);
  }
}

export function exportNight(night: Night, flags: string): string {
  return renderPage(<NightPage night={night} />, { flags, isFile: true });
}

/** A review as one HTML file that needs no server and no network. */
export async function exportReview(
  id: string,
  { flags, ...options }: PageDataOptions & { flags: string },
): Promise<string> {
  const choose = (cases: CaseRow[]): CaseRow[] => cases.slice(0, MOST_TRANSCRIPTS);
  const data = await readPageData(id, { ...options, choose });
  return renderPage(<ReviewPage data={data} query={{}} />, { flags, isFile: true });
}
