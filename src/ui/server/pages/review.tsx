// A review in the order in which it is judged: verdict, why, the change, the scores, the cases.

import type { PageData } from "../../../commands/review/page-data.js";
import type { ReviewDetail } from "../../../commands/review/read.js";
import { shorten } from "../../../platform/words.js";
import { suitesOf } from "../../../policy/evaluation.js";
import { listRemarks, timeLeft } from "../../report/describe-review.js";
import { nextCommands } from "../../report/next.js";
import { type CaseQuery, links } from "../links.js";
import { Badge, FORM, Lines, Section, Time, VERDICT_MOODS, VerdictBadge } from "../parts/atoms.js";
import { Claims, Expansion, Gates, History, Particulars } from "../parts/background.js";
import { CaseBadges, Cases, CaseView } from "../parts/cases.js";
import { Decide, openDecisions } from "../parts/decide.js";
import { FileDiffCard } from "../parts/diff.js";
import { type Html, Layout } from "../parts/layout.js";
import { Scores } from "../parts/scores.js";
import type { Draft, Receipt, Visit } from "../site.js";

interface ReviewProps {
  visit: Visit;
  data: PageData;
  query: CaseQuery;
  draft?: Draft | undefined;
  receipt?: Receipt | undefined;
}

export function ReviewPage({ data, query, draft, receipt, ...props }: ReviewProps): Html {
  const { result, now, cases, choices } = data;
  const hasForm = props.visit.approver !== undefined && openDecisions(data).length > 0;
  const visit = { ...props.visit, draftAction: hasForm ? links.draft(result.id) : undefined };
  const next = nextCommands(result, cases, { flags: visit.flags, isFull: true });
  const sections = {
    gates: result.human_gates.details.length > 0,
    changes: result.diff.length > 0,
    scores: suitesOf(result).length > 0,
    cases: suitesOf(result).length > 0,
    decide: choices.length > 0,
  };
  return (
    <Layout title={`${result.verdict} ${result.proposal_id}`} visit={visit}>
      {/* Enter in a field presses its form's first button. This one signs nothing. */}
      {hasForm && (
        <button type="submit" form={FORM} formaction={visit.draftAction} formnovalidate hidden />
      )}
      <h1>{shorten(result.proposal_id, 120)}</h1>
      <p class="dim">
        {`${result.type === "expansion" ? "Requested" : "Proposed"} by `}
        <bdi>{shorten(result.proposer, 80)}</bdi> on <Time at={result.timestamp} />
        {visit.isFile && [". Shown as it stood on ", <Time at={now} />, "."]}
      </p>
      <VerdictBanner data={data} />
      <nav class="jumps" aria-label="This review">
        {Object.entries(sections).map(([id, isThere]) => isThere && <a href={`#${id}`}>{id}</a>)}
      </nav>
      <div class="columns">
        <div>
          {result.expansion !== null && <Expansion expansion={result.expansion} />}
          {sections.gates && <Gates result={result} now={now} visit={visit} />}
          <Claims result={result} />
          {sections.changes && (
            <Section id="changes" title="Changes">
              {result.diff.map((file) => (
                <FileDiffCard {...{ result, file, visit }} isWhole={visit.isFile === true} />
              ))}
            </Section>
          )}
          {sections.scores && <Scores data={data} />}
          {sections.cases && <Cases data={data} query={query} visit={visit} />}
        </div>
        <aside>
          <Decide {...{ data, visit, query, draft, receipt, next }} />
          <History result={result} />
          <Particulars result={result} visit={visit} />
        </aside>
      </div>
    </Layout>
  );
}

function VerdictBanner({ data }: { data: PageData }): Html {
  const { verdict, reason, deadline, stale } = data.result;
  const mood = VERDICT_MOODS[verdict];
  return (
    <div class={`banner ${mood}`} id="verdict">
      <header>
        <Badge mood={mood}>{verdict}</Badge>
        <b>{reason}</b>
        {verdict === "PENDING_HUMAN_REVIEW" && deadline !== null && !stale && (
          <span class="end">{`${timeLeft(Date.parse(deadline) - data.now)}, then REJECT`}</span>
        )}
      </header>
      <Lines lines={[...data.result.problems, ...listRemarks(data.result)]} />
    </div>
  );
}

// One case or one file of a review, on a page of its own and in full.

export function CasePage(props: {
  visit: Visit;
  data: PageData;
  id: string;
  query: CaseQuery;
}): Html {
  const { visit, data, id, query } = props;
  return (
    <Layout title={id} visit={visit}>
      <Back result={data.result} section="cases" query={query} />
      <h1>{id}</h1>
      {data.details.map((detail) => (
        <article class="card whole">
          <header>
            <CaseBadges row={detail} />
            <h2 class="mono">{detail.subject}</h2>
            <span class="end">{detail.suite}</span>
          </header>
          <CaseView detail={detail} isWhole />
        </article>
      ))}
    </Layout>
  );
}

export function DiffPage(props: { visit: Visit; result: ReviewDetail; path: string }): Html {
  const { visit, result, path } = props;
  return (
    <Layout title={path} visit={visit}>
      <Back result={result} section="changes" />
      <h1>{path}</h1>
      {result.diff.map(
        (file) => file.path === path && <FileDiffCard {...{ result, file, visit }} isWhole />,
      )}
    </Layout>
  );
}

function Back(props: { result: ReviewDetail; section: string; query?: CaseQuery }): Html {
  const { result, section, query } = props;
  return (
    <p>
      <a href={`${links.review(result.id, query)}#${section}`}>{`← ${result.proposal_id}`}</a>{" "}
      <VerdictBadge verdict={result.verdict} />
    </p>
  );
}
