// The pages that read the whole archive: its list, and its verification.

import type { Child } from "hono/jsx";
import { approvalsIn, type LogFilter } from "../../../commands/audit/log.js";
import type { Verification } from "../../../commands/audit/verify.js";
import type { ReviewSummary } from "../../../ledger/summary.js";
import { plural, someOf, unique } from "../../../platform/words.js";
import { credit } from "../../../policy/reviews/review.js";
import { verificationView } from "../../report/archive.js";
import { links, searchFor, sliceOf } from "../links.js";
import { Badge, Blocks, Head, Pager, Time, VerdictBadge } from "../parts/atoms.js";
import { type Html, Layout } from "../parts/layout.js";

/** The filters of `frostgate log`, under the names of its flags, with their labels. */
const FILTERS = {
  verdict: "Verdict",
  subject: "Subject",
  proposer: "Proposer",
  gate: "Gate",
  "approved-by": "Approved by",
  approver: "Any decision by",
  since: "From",
  until: "To",
} as const;
type FilterName = keyof typeof FILTERS;

type ArchiveQuery = Partial<Record<FilterName | "q" | "page", string | undefined>>;

const REVIEWS_A_PAGE = 50;

interface ArchiveProps {
  all: ReviewSummary[];
  filtered: ReviewSummary[];
  query: ArchiveQuery;
  checked: Checked;
}

/** An empty field is no filter. */
export function logFilterOf(query: ArchiveQuery): LogFilter {
  const given = (Object.keys(FILTERS) as FilterName[]).filter((name) => query[name]);
  return Object.fromEntries(given.map((name) => [name.replace("-by", "By"), query[name]]));
}

export function ArchivePage({ all, filtered, query, checked }: ArchiveProps): Html {
  const matches = searchFor(query.q);
  const found = filtered.filter((review) => matches(searchFields(review))).reverse();
  const slice = sliceOf(found, query.page, REVIEWS_A_PAGE);
  const { ok } = checked.verification;
  return (
    <Layout title="Archive" section="Archive">
      <h1>Archive</h1>
      <p class="dim">
        <Badge mood={ok ? "good" : "bad"}>{ok ? "Verified" : "Not verified"}</Badge> at{" "}
        <Time at={checked.time} />.{" "}
        <a href="/verify">{ok ? "Verify again" : "See what is wrong"}</a>
      </p>
      <FilterForm all={all} query={query} />
      <p class="dim">
        {`${slice.total} of ${plural(all.length, "evaluation")}, newest first. A subject's link leads to its scores over time.`}
      </p>
      {slice.total > 0 && (
        <LogTable
          reviews={slice.items}
          remark={(review) => remarkOn(review, logFilterOf(query))}
          column={{ name: "Subjects", cell: renderSubjects }}
        />
      )}
      <Pager slice={slice} href={(page) => links.archive({ ...query, page })} />
    </Layout>
  );
}

function FilterForm({ all, query }: Pick<ArchiveProps, "all" | "query">): Html {
  const seen = (values: (review: ReviewSummary) => string[]): string[] =>
    unique(all.flatMap(values)).sort();
  const choices = {
    verdict: ["accept", "reject", "pending"],
    subject: seen(({ subjects }) => subjects),
    proposer: seen(({ proposer }) => [proposer]),
    approver: seen(({ approvers }) => approvers),
    "approved-by": seen(({ approvers }) => approvers),
    gate: seen(({ gates }) => gates.map(({ id }) => id)),
  };
  return (
    <form class="card fields" action="/archive">
      <label class="wide">
        Search
        <input type="search" name="q" value={query.q} placeholder="Id, name, path or reason" />
      </label>
      {(Object.keys(FILTERS) as FilterName[]).map((name) => (
        // biome-ignore lint/a11y/noLabelWithoutControl: either branch is its control
        <label>
          {FILTERS[name]}
          {name === "since" || name === "until" ? (
            // A date field would hide a time of day that the address gives, though it still filters.
            <input
              type={(query[name]?.length ?? 0) > 10 ? "text" : "date"}
              name={name}
              value={query[name]}
            />
          ) : (
            <select name={name}>
              {unique(["", ...choices[name], query[name] ?? ""]).map((value) => (
                <option value={value} selected={value === query[name]}>
                  {value || "any"}
                </option>
              ))}
            </select>
          )}
        </label>
      ))}
      <div class="buttons">
        <button type="submit">Filter</button>
        <a href="/archive">Clear</a>
      </div>
      <small>
        The dates are when it was submitted, in UTC. With “Approved by”, they are when that person
        approved it.
      </small>
    </form>
  );
}

function remarkOn(review: ReviewSummary, filter: LogFilter): Html {
  const { proposer, reason, applied, resubmissions } = review;
  const again = resubmissions.map((each) => `${each.proposal_id} by ${each.proposer}`);
  return (
    <>
      {" "}
      <span class="dim">by {proposer}</span>
      <small>{applied === null ? reason : `${reason}; applied as ${applied.slice(0, 12)}`}</small>
      {again.length > 0 && <small>{`Submitted again as ${someOf(again, 3)}`}</small>}
      {approvalsIn(review, filter).map((approval) => (
        <small>
          {`${credit(approval)} approved it on `}
          <Time at={approval.time} />
        </small>
      ))}
    </>
  );
}

function renderSubjects({ subjects, paths, type }: ReviewSummary): Html[] | string {
  if (subjects.length === 0) return type === "expansion" ? "the harness" : someOf(paths, 2);
  return subjects.map((path) => (
    <div>
      <a href={links.subject(path)}>{path}</a>
    </div>
  ));
}

function searchFields(review: ReviewSummary): string[] {
  const { id, reason, paths, applied, resubmissions, decisions } = review;
  return [
    ...[id, reason, applied ?? "", ...paths],
    ...[review, ...resubmissions].flatMap(({ proposal_id, proposer }) => [proposal_id, proposer]),
    ...decisions.flatMap((each) => [each.approver, each.reason]),
  ];
}

export interface Checked {
  verification: Verification;
  time: number;
}

export function VerifyPage({ verification, time }: Checked): Html {
  return (
    <Layout title="Verify" section="Archive">
      <Blocks view={verificationView(verification)} />
      <p class="dim">
        As of <Time at={time} />.
      </p>
    </Layout>
  );
}

type Cell = (review: ReviewSummary) => Child;

interface LogTableProps {
  reviews: ReviewSummary[];
  /** What follows the link to the review. */
  remark?: Cell;
  /** The one column that is the page's own. */
  column: { name: string; cell: Cell };
}

export function LogTable({ reviews, remark, column }: LogTableProps): Html {
  return (
    <div class="card flush">
      <table class="log">
        <Head names={["Verdict", "Proposal", column.name, "Harness", "Submitted"]} />
        <tbody>
          {reviews.map((review) => (
            <tr>
              <td>
                <VerdictBadge verdict={review.verdict} />
              </td>
              <td>
                <a href={links.review(review.id)}>{review.proposal_id}</a>
                {remark?.(review)}
              </td>
              <td>{column.cell(review)}</td>
              <td class="dim">{`v${review.harness_version}`}</td>
              <td class="dim">
                <Time at={review.timestamp} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
