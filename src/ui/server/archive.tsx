// The pages that read the whole archive: every evaluation, and one subject over its life.
import {
  approvalsIn,
  type Level,
  type LogFilter,
  type SubjectHistory,
} from "../../commands/audit/log.js";
import type { ReviewSummary } from "../../ledger/summary.js";
import { unique } from "../../platform/collections.js";
import { figureBeside, plural, someOf } from "../../platform/words.js";
import { credit } from "../../policy/reviews/review.js";
import { describeReason, listedVerdict } from "../report/archive.js";
import { links } from "../report/links.js";
import { describeTime } from "../report/review.js";
import { aside, badge, type Line, link, small, table, text, title, toned } from "../report/view.js";
import { Trend } from "./charts.js";
import { Card, matches, type Page, paginate, render } from "./layout.js";
import type { Html } from "./text.js";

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
};
const [REVIEWS_A_PAGE, STEPS_A_PAGE] = [50, 100];

type ArchiveQuery = Partial<Record<string, string>>;

/** An empty field is no filter. */
export function parseLogFilter(query: ArchiveQuery): LogFilter {
  const given = Object.keys(FILTERS).filter((name) => query[name]);
  return Object.fromEntries(given.map((name) => [name.replace("-by", "By"), query[name]]));
}

export function archivePage(
  all: ReviewSummary[],
  filtered: ReviewSummary[],
  query: ArchiveQuery,
  { ok, time }: { ok: boolean; time: number },
): Page {
  const found = filtered
    .filter((each) => !query.q || matches(query.q, ...searchFields(each)))
    .reverse();
  const address = (page: number): string => links.archive({ ...query, page });
  const { items, pager } = paginate(found, query.page, REVIEWS_A_PAGE, address);
  const rows = items.map((review) => {
    const { proposer, resubmissions, subjects, paths, type } = review;
    const again = resubmissions.map((each) => `${each.proposal_id} by ${each.proposer}`);
    const remark = [
      [toned("dim", ` by ${proposer}`), small(describeReason(review, Infinity))],
      again.length > 0 && small(`Submitted again as ${someOf(again, 3)}`),
      approvalsIn(review, parseLogFilter(query)).map((each) =>
        small(`${credit(each)} approved it on ${describeTime(each.time)}`),
      ),
    ];
    const changed = type === "expansion" ? "the harness" : someOf(paths, 2);
    const linked = subjects.map((path) => [link(path, links.subject(path)), "\n"]);
    return logRow(review, remark, linked.length > 0 ? linked : changed);
  });
  const verified = text(
    ok ? badge("Verified", "good") : badge("Not verified", "bad"),
    toned("dim", ` at ${describeTime(time)}. `),
    link(ok ? "Verify again" : "See what is wrong", "/verify"),
  );
  const count = `${found.length} of ${plural(all.length, "evaluation")}, newest first. A subject's link leads to its scores over time.`;
  const body = [
    render(title("Archive"), verified),
    renderFilters(all, query),
    render(aside(count)),
  ];
  return { title: "Archive", tab: "Archive", body: [body, renderLog("Subjects", rows), pager] };
}

function searchFields(review: ReviewSummary): string[] {
  const { id, reason, paths, applied, resubmissions, decisions } = review;
  return [
    ...[id, reason, applied ?? "", ...paths],
    ...[review, ...resubmissions].flatMap(({ proposal_id, proposer }) => [proposal_id, proposer]),
    ...decisions.flatMap((each) => [each.approver, each.reason]),
  ];
}

function renderFilters(all: ReviewSummary[], query: ArchiveQuery): Html {
  const approvers = all.flatMap((review) => review.approvers);
  const choices: Record<string, string[]> = {
    verdict: ["accept", "reject", "pending"],
    subject: all.flatMap(({ subjects }) => subjects),
    proposer: all.map(({ proposer }) => proposer),
    gate: all.flatMap(({ gates }) => gates.map(({ id }) => id)),
    "approved-by": approvers,
    approver: approvers,
  };
  const control = (name: string, value: string = ""): Html => {
    const known = choices[name];
    // A date field would hide a time of day that the address gives, though it still filters.
    const type = value.length > 10 ? "text" : "date";
    if (known === undefined) return <input id={name} {...{ name, type, value }} />;
    const options = unique(["", ...known.toSorted(), value]).map((each) => (
      <option value={each} selected={each === value}>
        {each || "any"}
      </option>
    ));
    return (
      <select id={name} name={name}>
        {options}
      </select>
    );
  };
  return (
    <form class="card fields" action="/archive">
      <label class="wide">
        Search
        <input type="search" name="q" value={query.q} placeholder="Id, name, path or reason" />
      </label>
      {Object.entries(FILTERS).map(([name, label]) => (
        <label for={name}>{[label, control(name, query[name])]}</label>
      ))}
      <div class="buttons">
        <button type="submit">Filter</button>
        <a href="/archive">Clear</a>
      </div>
      <small class="wide">
        The dates are when it was submitted, in UTC. With “Approved by”, they are when that person
        approved it.
      </small>
    </form>
  );
}

/** `remark` follows the link to the review, and `own` fills the one column that differs by page. */
function logRow(review: ReviewSummary, remark: Line, own: Line): Line[] {
  return [
    badge(listedVerdict(review).replace(/_.*/, "")),
    [link(review.proposal_id, links.review(review.id)), remark],
    own,
    toned("dim", `v${review.harness_version}`),
    toned("dim", describeTime(review.timestamp)),
  ];
}

function renderLog(own: string, rows: Line[][]): Html | false {
  const head = ["Verdict", "Proposal", own, "Harness", "Submitted"];
  return rows.length > 0 && <div class="card log">{render(table(head, rows))}</div>;
}

const TREND_LEGEND = text(
  ["Candidates: ", toned("good", "●"), "\u00A0accepted, ", toned("bad", "✕"), "\u00A0rejected, "],
  [toned("warn", "◆"), "\u00A0pending, ", toned("dim", "■"), "\u00A0replaced, "],
  "on a band for the 95% interval where outputs vary. Each target's line is its baseline. Upright lines start a harness version or a new model, across which scores do not compare.",
);

/** Its scores as charts, the holdout's first, and every evaluation. */
export function subjectPage({ path, earlierNames, steps }: SubjectHistory, page?: string): Page {
  const { items, pager } = paginate(steps.toReversed(), page, STEPS_A_PAGE, (to) =>
    links.subject(path, to),
  );
  const levels = items.flatMap((step) => step.levels);
  const targets = unique(levels.map(({ target }) => target));
  const nameOf = ({ holdout, metric }: Level): string =>
    `${holdout ? "Holdout" : "Visible cases"}: ${metric}`;
  const names = unique(
    levels.toSorted((a, b) => Number(b.holdout) - Number(a.holdout)).map(nameOf),
  );
  const charts = names.map((name) => {
    const own = items.toReversed().map((step) => ({
      ...step,
      levels: step.levels.filter((level) => nameOf(level) === name),
    }));
    return (
      <Card heading={name}>
        <Trend name={name} steps={own} allTargets={targets} />
      </Card>
    );
  });
  const under = (target: string): string => (targets.length > 1 ? ` (${target})` : "");
  const rows = items.map(({ review, newModels }) => {
    const models = [...newModels].map(([target, ids]) => [
      " ",
      badge("new model"),
      small(ids.join(", ") + under(target)),
    ]);
    const scores = review.scores.map(({ target, metric, baseline, candidate }) => [
      `${baseline === null ? "–" : figureBeside(baseline, candidate)} → ${figureBeside(candidate, baseline)} `,
      toned("dim", `${metric}${under(target)}\n`),
    ]);
    return logRow(review, models, scores);
  });
  const about = render(
    title(path),
    earlierNames.length > 0 && text(`It was moved from ${earlierNames.join(", ")}.`),
    aside(`${items.length} of ${plural(steps.length, "evaluation")}.`),
    names.length > 0 ? TREND_LEGEND : aside("No benchmark scores it, so there is nothing to plot."),
  );
  const body = [
    about,
    <div class="trends">{charts}</div>,
    renderLog("Baseline → candidate", rows),
    pager,
  ];
  return { title: path, tab: "Archive", body };
}
