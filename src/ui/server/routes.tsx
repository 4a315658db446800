// What each address reads, and which page shows it.
import { type Context, Hono } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { listReviews, recentRepairs, subjectHistory } from "../../commands/audit/log.js";
import { verify } from "../../commands/audit/verify.js";
import { night, nights } from "../../commands/improve/read.js";
import { decideReview } from "../../commands/review/decide.js";
import {
  type PageDataOptions,
  pending,
  readPageData,
  type ShowOptions,
} from "../../commands/review/read.js";
import { asHarnessError, badUsage, type ErrorCode, HarnessError } from "../../errors.js";
import type { ProjectOptions } from "../../measure/options.js";
import { quote } from "../../platform/words.js";
import { type DecisionForm, Decisions, parseDecisionForm } from "./decisions.js";
import { caseQueryOf, links, selectCases } from "./links.js";
import { ArchivePage, type Checked, logFilterOf, VerifyPage } from "./pages/archive.js";
import { NightPage, NightsPage } from "./pages/night.js";
import { ErrorPage, QueuePage } from "./pages/queue.js";
import { CasePage, DiffPage, ReviewPage } from "./pages/review.js";
import { SubjectPage } from "./pages/subject.js";
import { type Html, renderPage, type Visit } from "./parts/layout.js";

const STATUSES: Partial<Record<ErrorCode, ContentfulStatusCode>> = {
  USAGE: 400,
  SIGNATURE_REFUSED: 403,
  UNKNOWN_ID: 404,
  ARCHIVE_UNREACHABLE: 503,
};

/** Verifying reads all the evidence, which is too much for every turn of a page. */
const VERIFIED_FOR_MS = 60_000;

type Respond = (context: Context, page: Html, status?: ContentfulStatusCode) => Promise<Response>;

export function addRoutes(app: Hono, options: ShowOptions, visit: Visit): void {
  // Reading the archive may repair it, which every page says, so the repairs are read last.
  const respond: Respond = async (context, page, status = 200) => {
    // Whatever stops this has stopped the page's own reading too, and that is the error to show.
    const repairs = await recentRepairs(options).catch(() => []);
    return context.html(renderPage(page, { ...visit, repairs }), status);
  };
  const explain = (error: HarnessError, context: Context): Promise<Response> => {
    if (process.env.FROSTGATE_DEBUG) console.error(error.cause ?? error);
    // A browser can go back or forward to the answer to a form only if it may keep that answer.
    if (context.req.method === "POST") context.header("Cache-Control", "private, no-cache");
    return respond(context, <ErrorPage error={error} />, STATUSES[error.code] ?? 500);
  };
  app
    .get("/", async (context) => respond(context, <QueuePage reviews={await pending(options)} />))
    .get("/nights", async (context) =>
      respond(context, <NightsPage nights={await nights(options)} />),
    )
    .get("/nights/:id", async (context) =>
      respond(context, <NightPage night={await night(context.req.param("id"), options)} />),
    )
    .route("/reviews", reviewRoutes({ ...options, reader: visit.approver }, respond))
    .route("/", archiveRoutes(options, respond))
    .notFound((context) => explain(unknown("There is no such page."), context))
    .onError((thrown, context) => explain(asHarnessError(thrown), context));
}

function reviewRoutes(options: ShowOptions & PageDataOptions, respond: Respond): Hono {
  const decisions = new Decisions();
  const signingKey = (): string => {
    if (options.key !== undefined) return options.key;
    throw new HarnessError("SIGNATURE_REFUSED", {
      message: "This server has no key, so nothing was recorded.",
      hint: "Start `frostgate serve` with `--key FILE`.",
    });
  };
  return new Hono()
    .get("/:id", async (context) => {
      const [id, query] = [context.req.param("id"), caseQueryOf(context.req.query())];
      const data = await readPageData(id, {
        ...options,
        withGiven: query.q !== undefined,
        choose: (cases) => selectCases(cases, query).items,
      });
      const { verdict, stale, decisions: made } = data.result;
      const standing = JSON.stringify([verdict, stale, made]);
      const receipt = decisions.receipt(id, context.req.query("receipt"), standing);
      return respond(context, <ReviewPage {...{ data, query, receipt }} />);
    })
    .get("/:id/case", async (context) => {
      const { suite = "", id = "", ...query } = context.req.query();
      const data = await readPageData(context.req.param("id"), {
        ...options,
        choose: (cases) => cases.filter((row) => row.suite === suite && row.case === id),
      });
      if (data.details.length === 0)
        throw unknown(
          `This review shows no case ${quote(id)} of ${quote(suite)}.`,
          "A holdout's cases are shown only at the address that `frostgate serve --key FILE` prints.",
        );
      return respond(context, <CasePage data={data} id={id} query={caseQueryOf(query)} />);
    })
    .get("/:id/diff", async (context) => {
      const { path = "" } = context.req.query();
      const { result } = await readPageData(context.req.param("id"), options);
      const file = result.diff.find((each) => each.path === path);
      if (file === undefined) throw unknown(`This review does not change ${quote(path)}.`);
      return respond(context, <DiffPage result={result} file={file} />);
    })
    .post("/:id/decision", async (context) => {
      const [id, key] = [context.req.param("id"), signingKey()];
      const form = parseDecisionForm(new URLSearchParams(await context.req.text()));
      const receipt = await decisions.send(id, form, () =>
        decideReview(form.decision, id, { ...options, key, ...termsOf(form) }),
      );
      // Also after a refusal, because going back to the answer to a form is an error in a browser.
      const query = { ...caseQueryOf(context.req.query()), receipt: receipt.key };
      return context.redirect(`${links.review(id, query)}#decide`, 303);
    });
}

function termsOf({ decision, reason, gates }: DecisionForm): { reason: string; gates: string[] } {
  // To the workflow, no gates means all of them.
  if (decision === "approve" && gates.length === 0)
    throw badUsage("Tick at least one gate to approve.");
  if (reason.trim() === "") throw badUsage("A decision carries a reason.");
  return { reason, gates: decision === "approve" ? gates : [] };
}

function archiveRoutes(options: ProjectOptions, respond: Respond): Hono {
  let latest: Checked | undefined;
  const verified = async (withinMs: number): Promise<Checked> => {
    if (latest === undefined || Date.now() - latest.time >= withinMs)
      latest = { verification: await verify(options), time: Date.now() };
    return latest;
  };
  return new Hono()
    .get("/archive", async (context) => {
      const query = context.req.query();
      const filter = logFilterOf(query);
      const all = await listReviews(options);
      const filtered =
        Object.keys(filter).length > 0 ? await listReviews({ ...options, ...filter }) : all;
      const checked = await verified(VERIFIED_FOR_MS);
      return respond(context, <ArchivePage {...{ all, filtered, query, checked }} />);
    })
    .get("/subject", async (context) => {
      const { path = "", page } = context.req.query();
      const history = await subjectHistory(path, options);
      if (history.steps.length === 0) throw unknown(`Nothing has scored ${quote(path)}.`);
      return respond(context, <SubjectPage {...{ history, page }} />);
    })
    .get("/verify", async (context) => respond(context, <VerifyPage {...(await verified(0))} />));
}

function unknown(message: string, hint?: string): HarnessError {
  return new HarnessError("UNKNOWN_ID", { message, hint });
}
