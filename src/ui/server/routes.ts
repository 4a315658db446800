// What each address reads, and which page shows it.
import type { Context, Hono } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { listReviews, recentRepairs, subjectHistory } from "../../commands/audit/log.js";
import { type Verification, verify } from "../../commands/audit/verify.js";
import { night, nights } from "../../commands/improve/read.js";
import { decideReview } from "../../commands/review/decide.js";
import { pending, readPageData, type ShowOptions } from "../../commands/review/read.js";
import { asHarnessError, describeProblem, type ErrorCode, HarnessError } from "../../errors.js";
import { quote } from "../../platform/words.js";
import { pendingView, verificationView } from "../report/archive.js";
import { links } from "../report/links.js";
import { link, list, text, title, toned, withCommands } from "../report/view.js";
import { archivePage, parseLogFilter, subjectPage } from "./archive.js";
import { type CaseQuery, selectCases } from "./cases.js";
import { Receipts } from "./decide.js";
import { type Page, render, renderPage, type Visit } from "./layout.js";
import { nightPage, nightsPage } from "./night.js";
import { casePage, diffPage, reviewPage } from "./review.js";

const STATUSES: Partial<Record<ErrorCode, ContentfulStatusCode>> = {
  USAGE: 400,
  SIGNATURE_REFUSED: 403,
  UNKNOWN_ID: 404,
  ARCHIVE_UNREACHABLE: 503,
};

/** Verifying reads all the evidence, which is too much for every turn of a page. */
const VERIFIED_FOR_MS = 60_000;

type Read = (query: Record<string, string>, id: string) => Promise<Page>;

export function addRoutes(app: Hono, given: ShowOptions, visit: Visit): void {
  const options = { ...given, reader: visit.approver };
  const receipts = new Receipts();
  let latest: (Verification & { time: number }) | undefined;
  const verified = async (withinMs: number): Promise<NonNullable<typeof latest>> => {
    if (latest === undefined || Date.now() - latest.time >= withinMs)
      latest = { ...(await verify(options)), time: Date.now() };
    return latest;
  };
  const respond = async (context: Context, page: Page, code?: ErrorCode): Promise<Response> => {
    // Reading the archive may repair it, which every page says, so the repairs are read last.
    // Whatever stops this has stopped the page's own reading too, and that is the error to show.
    const repairs = await recentRepairs(options).catch(() => []);
    return context.html(
      renderPage(page, { ...visit, repairs }),
      code ? (STATUSES[code] ?? 500) : 200,
    );
  };
  const get = (path: string, read: Read): Hono =>
    app.get(path, async (context) =>
      respond(context, await read(context.req.query(), context.req.param("id") ?? "")),
    );

  get("/", async () => {
    const reviews = await pending(options);
    const rejected = link("rejected", links.archive({ verdict: "reject" }));
    const timeOut = text(toned("dim", "A review that times out is "), rejected, ".");
    const body = render(pendingView(reviews), timeOut);
    return { title: `Queue (${reviews.length})`, tab: "Queue", body };
  });
  get("/nights", async () => nightsPage(await nights(options)));
  get("/nights/:id", async (_query, id) => nightPage(await night(id, options)));
  get("/archive", async (query) => {
    const filter = parseLogFilter(query);
    const all = await listReviews(options);
    const filtered =
      Object.keys(filter).length > 0 ? await listReviews({ ...options, ...filter }) : all;
    return archivePage(all, filtered, query, await verified(VERIFIED_FOR_MS));
  });
  get("/subject", async ({ path = "", page }) => {
    const history = await subjectHistory(path, options);
    if (history.steps.length === 0) throw unknown(`Nothing has scored ${quote(path)}.`);
    return subjectPage(history, page);
  });
  get("/verify", async () => {
    const body = render(verificationView(await verified(0)));
    return { title: "Verify", tab: "Archive", body };
  });
  get("/reviews/:id", async (fields, id) => {
    const query = parseCaseQuery(fields);
    const data = await readPageData(id, {
      ...options,
      withGiven: query.q !== undefined,
      choose: (cases) => selectCases(id, cases, query).items,
    });
    return reviewPage({ data, query, receipt: receipts.find(id, fields.receipt, data) });
  });
  get("/reviews/:id/case", async ({ suite = "", id: name = "", ...fields }, id) => {
    const data = await readPageData(id, {
      ...options,
      choose: (cases) => cases.filter((row) => row.suite === suite && row.case === name),
    });
    if (data.details.length > 0) return casePage(data, name, parseCaseQuery(fields));
    throw unknown(
      `This review shows no case ${quote(name)} of ${quote(suite)}.`,
      "A holdout's cases are shown only at the address that `frostgate serve --key FILE` prints.",
    );
  });
  get("/reviews/:id/diff", async ({ path = "" }, id) => {
    const { result } = await readPageData(id, options);
    const file = result.diff.find((each) => each.path === path);
    if (file === undefined) throw unknown(`This review does not change ${quote(path)}.`);
    return diffPage(result, file);
  });
  get("*", () => Promise.reject(unknown("There is no such page.")));

  app.post("/reviews/:id/decision", async (context) => {
    const [id, { key }] = [context.req.param("id"), options];
    if (key === undefined) {
      throw new HarnessError("SIGNATURE_REFUSED", {
        message: "This server has no key, so nothing was recorded.",
        hint: "Start `frostgate serve` with `--key FILE`.",
      });
    }
    const fields = new URLSearchParams(await context.req.text());
    const receipt = await receipts.send(id, fields, ({ decision, ...terms }) =>
      decideReview(decision, id, { ...options, key, ...terms }),
    );
    // Also after a refusal, because going back to the answer to a form is an error in a browser.
    const query = { ...parseCaseQuery(context.req.query()), receipt: receipt.key };
    return context.redirect(`${links.review(id, query)}#decide`, 303);
  });

  app.onError((thrown, context) => {
    const { code, message, problems, hint } = asHarnessError(thrown);
    if (process.env.FROSTGATE_DEBUG) console.error(thrown);
    // A browser can go back or forward to the answer to a form only if it may keep that answer.
    if (context.req.method === "POST") context.header("Cache-Control", "private, no-cache");
    const way =
      code === "ARCHIVE_DAMAGED"
        ? link("Verify the archive", "/verify")
        : link("Go to the queue", "/");
    const body = render(
      title(message),
      list(problems.map(describeProblem)),
      text(withCommands(hint)),
      text(way),
    );
    return respond(context, { title: "No answer", body }, code);
  });
}

function parseCaseQuery({ show, q, page }: Record<string, string>): CaseQuery {
  return { show, q: q || undefined, page };
}

function unknown(message: string, hint?: string): HarnessError {
  return new HarnessError("UNKNOWN_ID", { message, hint });
}
