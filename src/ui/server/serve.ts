// Starts the review page on loopback, or writes one review as a file.
import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono, type MiddlewareHandler } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import { getPath } from "hono/utils/url";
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
import { sha256 } from "../../platform/digest.js";
import { text, title, toned, type View } from "../report/view.js";
import { CONTENT_POLICY, renderPage } from "./layout.js";
import { nightPage } from "./night.js";
import { reviewPage } from "./review.js";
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

const HEADERS = {
  "Content-Security-Policy": `${CONTENT_POLICY}; frame-ancestors 'none'`,
  "Cross-Origin-Resource-Policy": "same-origin",
  "Cross-Origin-Opener-Policy": "same-origin",
  // With no-referrer, a browser would send the page's own forms as "Origin: null".
  "Referrer-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "Cache-Control": "no-store",
};

/** A tunnel may change the port, but a name that someone else resolves is DNS rebinding. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/i;

/** Loopback keeps other machines out. This keeps out other web pages. */
function sameOriginOnly(port: number): MiddlewareHandler {
  return async (context, next) => {
    for (const [name, value] of Object.entries(HEADERS)) context.header(name, value);
    const host = context.req.header("host") ?? "";
    if (!LOOPBACK_HOST.test(host))
      return context.text(`This page answers only at http://127.0.0.1:${port}/.\n`, 403);
    const origin = context.req.header("origin");
    const onlyReads = ["GET", "HEAD"].includes(context.req.method);
    if (origin === undefined ? !onlyReads : origin !== `http://${host.toLowerCase()}`)
      return context.text("This page takes requests only from itself.\n", 403);
    return next();
  };
}

const COOKIE = "frostgate";
const RANDOM_PATH = /^\/as\/[\w-]+/;

/** A page is the same page under any start's random path, so the token opens an old address. */
function routeOf(request: Request): string {
  return getPath(request).replace(RANDOM_PATH, "") || "/";
}

/**
 * The first visit trades the printed address's token for a cookie, so that no address which someone
 * might copy carries it. A browser sends a cookie to every port of a host, and so to any server
 * that an agent runs. This one is sent only under a random path.
 */
function tokenOnly(token: string): MiddlewareHandler {
  const home = `/as/${randomBytes(12).toString("base64url")}`;
  const isToken = (given: string = ""): boolean =>
    timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(token)));

  return async (context, next) => {
    if (isToken(context.req.query("token"))) {
      setCookie(context, COOKIE, token, { httpOnly: true, sameSite: "Lax", path: home });
      const url = new URL(context.req.url);
      url.searchParams.delete("token");
      return context.redirect(home + url.pathname.replace(RANDOM_PATH, "") + url.search, 303);
    }
    if (!isToken(getCookie(context, COOKIE)))
      return context.text(
        "Open the address that `frostgate serve` printed. Each start has a new one.\n",
        403,
      );
    await next();

    // Pages write their links from the root. In text a quote is escaped, so only links match.
    const page = (await context.res.text()).replace(/(?<= (?:href|action)=")(?=\/)/g, home);
    const location = context.res.headers.get("Location");
    context.res = new Response(page, context.res);
    if (location !== null) context.header("Location", home + location);
    return;
  };
}

export function exportNight(night: Night, flags: string): string {
  return renderPage(nightPage(night), { flags, isFile: true });
}

/** A review as one HTML file that needs no server and no network. */
export async function exportReview(
  id: string,
  { flags, ...options }: PageDataOptions & { flags: string },
): Promise<string> {
  const choose = (cases: CaseRow[]): CaseRow[] => cases.slice(0, MOST_TRANSCRIPTS);
  const data = await readPageData(id, { ...options, choose });
  return renderPage(reviewPage({ data, query: {} }), { flags, isFile: true });
}
