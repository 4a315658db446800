import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { type Context, Hono } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { withUncheckedProject } from "../../commands/project/open.js";
import { type PageDataOptions, readPageData } from "../../commands/review/page-data.js";
import { identify, pending, type ShowOptions } from "../../commands/review/read.js";
import { asHarnessError, type ErrorCode, HarnessError, systemCode } from "../../errors.js";
import { text, title, toned, type View } from "../report/view.js";
import { routeOf, sameOriginOnly, tokenOnly } from "./guard.js";
import { ErrorPage, QueuePage } from "./pages/queue.js";
import { ReviewPage } from "./pages/review.js";
import { renderPage } from "./parts/layout.js";
import { respond } from "./respond.js";
import { archiveRoutes, reviewRoutes } from "./routes.js";
import type { Env, Site } from "./site.js";

const STATUSES: Partial<Record<ErrorCode, ContentfulStatusCode>> = {
  USAGE: 400,
  SIGNATURE_REFUSED: 403,
  UNKNOWN_ID: 404,
  ARCHIVE_UNREACHABLE: 503,
};

export function createApp(site: Site): Hono<Env> {
  return new Hono<Env>({ getPath: routeOf })
    .use(sameOriginOnly(site), tokenOnly(site))
    .get("/", async (context) => {
      const reviews = await pending(site.options);
      return respond(context, (visit) => <QueuePage visit={visit} reviews={reviews} />);
    })
    .route("/reviews", reviewRoutes(site))
    .route("/", archiveRoutes(site))
    .notFound((context) =>
      explain(new HarnessError("UNKNOWN_ID", { message: "There is no such page." }), context),
    )
    .onError((thrown, context) => explain(asHarnessError(thrown), context));
}

function explain(error: HarnessError, context: Context<Env>): Promise<Response> {
  if (process.env.FROSTGATE_DEBUG) console.error(error.cause ?? error);
  // A browser can go back or forward to the answer to a form only if it may keep that answer.
  if (context.req.method === "POST") context.header("Cache-Control", "private, no-cache");
  const status = STATUSES[error.code] ?? 500;
  return respond(context, (visit) => <ErrorPage visit={visit} error={error} />, status);
}

const LOOPBACK = "127.0.0.1";
const USUAL_PORT = 7411;
const LAST_PORT = 65_535;

export interface ServeOptions extends ShowOptions {
  port?: number | undefined;
  /** What a suggested command must repeat to reach the same harness. */
  flags: string;
  /** Stops the server. */
  signal: AbortSignal;
}

export interface Serving {
  /** It carries the token. */
  url: string;
  approver: string | null;
}

export async function startServer({
  port: wanted,
  flags,
  key,
  ...options
}: ServeOptions): Promise<Serving & { stopped: Promise<unknown> }> {
  // A missing harness or a stranger's key is better said here than on a page.
  await withUncheckedProject(options, async () => undefined);
  const approver = await identify({ ...options, key });
  const signer = key === undefined || approver === undefined ? undefined : { approver, key };
  const token = randomBytes(24).toString("base64url");

  const server = createServer();
  const port = await listen(server, wanted);
  server.on(
    "request",
    getRequestListener(createApp({ options, flags, port, signer, token }).fetch),
  );
  const stopped = once(server, "close");
  const stop = (): void => server.close().closeAllConnections();
  if (options.signal.aborted) stop();
  else options.signal.addEventListener("abort", stop);
  const url = `http://${LOOPBACK}:${port}/?token=${token}`;
  return { url, approver: approver ?? null, stopped };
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
  if ((wanted ?? 0) > LAST_PORT)
    throw new HarnessError("USAGE", { message: `There is no port above ${LAST_PORT}.`, hint });
  try {
    await once(server.listen(wanted ?? USUAL_PORT, LOOPBACK), "listening");
    return (server.address() as AddressInfo).port;
  } catch (error) {
    const why = { EADDRINUSE: "is in use", EACCES: "is reserved" }[systemCode(error) ?? ""];
    if (why === undefined) throw error;
    if (wanted === undefined) return listen(server, 0);
    throw new HarnessError("USAGE", { message: `Port ${wanted} ${why}.`, hint });
  }
}

/** The rest are listed with their results, so that the file stays one that a browser opens. */
const MOST_TRANSCRIPTS = 500;

/** A review as one HTML file that needs no server and no network. */
export async function exportReview(
  id: string,
  { flags, ...options }: PageDataOptions & { flags: string },
): Promise<string> {
  const data = await readPageData(id, {
    ...options,
    choose: (cases) => cases.slice(0, MOST_TRANSCRIPTS),
  });
  return renderPage(<ReviewPage visit={{ flags, isFile: true }} data={data} query={{}} />);
}
