import { type Context, Hono } from "hono";
import { log } from "../../commands/audit/log.js";
import { verify } from "../../commands/audit/verify.js";
import { CaseReader } from "../../commands/review/cases.js";
import { decideReview } from "../../commands/review/decide.js";
import { type PageDataOptions, readPageData } from "../../commands/review/page-data.js";
import { HarnessError } from "../../errors.js";
import { quote } from "../../platform/words.js";
import { caseQueryOf, links, selectCases } from "./links.js";
import {
  ArchivePage,
  type Checked,
  logFilterOf,
  SubjectPage,
  VerifyPage,
} from "./pages/archive.js";
import { CasePage, DiffPage, ReviewPage } from "./pages/review.js";
import { respond } from "./respond.js";
import {
  type DecisionForm,
  Decisions,
  type Env,
  parseDecisionForm,
  parseDraft,
  type Receipt,
  type Signer,
  type Site,
} from "./site.js";

export function reviewRoutes({ options, signer }: Site): Hono<Env> {
  const caseReader = new CaseReader();
  const decisions = new Decisions();
  const readBy = ({ var: { visit } }: Context<Env>): PageDataOptions => ({
    ...options,
    reader: visit.approver,
    caseReader,
  });
  const signerFor = (): Signer => {
    if (signer !== undefined) return signer;
    throw new HarnessError("SIGNATURE_REFUSED", {
      message: "This server has no key, so nothing was recorded.",
      hint: "Start `frostgate serve` with `--key FILE`.",
    });
  };
  const showReview = async (
    context: Context<Env>,
    id: string,
    sent?: Receipt,
  ): Promise<Response> => {
    const query = caseQueryOf(context.req.query());
    const data = await readPageData(id, {
      ...readBy(context),
      withGiven: query.q !== undefined,
      choose: (cases) => selectCases(cases, query).items,
    });
    const isSigner = context.var.visit.approver !== undefined;
    const receipt =
      sent ?? (isSigner ? await decisions.receipt(id, context.req.query("receipt")) : undefined);
    const draft = sent?.form ?? (isSigner ? decisions.drafts.get(data.result.id) : undefined);
    const props = { data, query, receipt, draft };
    return respond(context, (visit) => <ReviewPage visit={visit} {...props} />, sent ? 422 : 200);
  };

  return new Hono<Env>()
    .get("/:id", (context) => showReview(context, context.req.param("id")))
    .get("/:id/case", async (context) => {
      const { suite = "", id = "" } = context.req.query();
      const data = await readPageData(context.req.param("id"), {
        ...readBy(context),
        choose: (cases) => cases.filter((row) => row.suite === suite && row.case === id),
      });
      if (data.details.length === 0) {
        throw new HarnessError("UNKNOWN_ID", {
          message: `This review shows no case ${quote(id)} of ${quote(suite)}.`,
          hint: "A holdout's cases are shown only at the address that `frostgate serve --key FILE` prints.",
        });
      }
      const query = caseQueryOf(context.req.query());
      return respond(context, (visit) => <CasePage {...{ visit, data, id, query }} />);
    })
    .get("/:id/diff", async (context) => {
      const { path = "" } = context.req.query();
      const { result } = await readPageData(context.req.param("id"), readBy(context));
      if (!result.diff.some((file) => file.path === path))
        throw new HarnessError("UNKNOWN_ID", {
          message: `This review does not change ${quote(path)}.`,
        });
      return respond(context, (visit) => <DiffPage {...{ visit, result, path }} />);
    })
    .post("/:id/draft", async (context) => {
      signerFor();
      const id = context.req.param("id");
      const fields = new URLSearchParams(await context.req.text());
      decisions.drafts.set(id, parseDraft(fields));
      const to = fields.get("to");
      if (to?.startsWith(links.review(id))) return context.redirect(to, 303);
      const { show, q, searched } = Object.fromEntries(fields);
      // Enter on a gate's checkbox comes here too. With nothing new to search for, the page stays.
      if (q === searched) return context.body(null, 204);
      return context.redirect(`${links.review(id, { show, q })}#cases`, 303);
    })
    .post("/:id/decision", async (context) => {
      const { key } = signerFor();
      const id = context.req.param("id");
      const form = parseDecisionForm(new URLSearchParams(await context.req.text()));
      const receipt = await decisions.send(id, form, () =>
        decideReview(form.decision, id, { ...options, key, ...termsOf(form) }),
      );
      // A browser is always redirected, because going back to the answer to a form is an error there.
      const isBrowser = context.req.header("Sec-Fetch-Mode") === "navigate";
      if (receipt.refusal !== null && !isBrowser) return showReview(context, id, receipt);
      const query = { ...caseQueryOf(context.req.query()), receipt: receipt.key };
      return context.redirect(`${links.review(id, query)}#decide`, 303);
    });
}

function termsOf({ decision, reason, gates }: DecisionForm): { reason: string; gates: string[] } {
  // To the workflow, no gates means all of them.
  if (decision === "approve" && gates.length === 0)
    throw new HarnessError("USAGE", { message: "Tick at least one gate to approve." });
  if (reason.trim() === "")
    throw new HarnessError("USAGE", { message: "A decision carries a reason." });
  return { reason, gates: decision === "approve" ? gates : [] };
}

/** Verifying reads all the evidence, which is too much for every turn of a page. */
const VERIFIED_FOR_MS = 60_000;

export function archiveRoutes({ options }: Site): Hono<Env> {
  let latest: Checked | undefined;
  const check = async (): Promise<Checked> => {
    latest = { verification: await verify(options), time: Date.now() };
    return latest;
  };
  const recent = async (): Promise<Checked> =>
    latest !== undefined && Date.now() - latest.time < VERIFIED_FOR_MS ? latest : check();

  return new Hono<Env>()
    .get("/archive", async (context) => {
      const query = context.req.query();
      const filter = logFilterOf(query);
      const all = await log(options);
      const isFiltered = Object.values(filter).some((value) => value !== undefined);
      const filtered = isFiltered ? await log({ ...options, ...filter }) : all;
      const props = { all, filtered, query, checked: await recent() };
      return respond(context, (visit) => <ArchivePage visit={visit} {...props} />);
    })
    .get("/subject", async (context) => {
      const { path = "", page } = context.req.query();
      const reviews = (await log(options)).filter(({ subjects }) => subjects.includes(path));
      if (reviews.length === 0)
        throw new HarnessError("UNKNOWN_ID", { message: `Nothing has scored ${quote(path)}.` });
      return respond(context, (visit) => <SubjectPage {...{ visit, path, reviews, page }} />);
    })
    .get("/verify", async (context) => {
      const checked = await check();
      return respond(context, (visit) => <VerifyPage visit={visit} checked={checked} />);
    });
}
