// A review in the order in which it is judged: verdict, why, the change, the scores, the cases.

import type { PageData, ReviewDetail } from "../../../commands/review/read.js";
import type { FileDiff } from "../../../platform/git/diff.js";
import { shorten } from "../../../platform/words.js";
import { suitesOf } from "../../../policy/evaluation.js";
import { listRemarks, timeLeft } from "../../report/describe-review.js";
import { type CaseQuery, links } from "../links.js";
import {
  Badge,
  Card,
  FORM,
  Lines,
  Section,
  Time,
  VERDICT_MOODS,
  VerdictBadge,
} from "../parts/atoms.js";
import { Claims, Expansion, Gates, History, Particulars } from "../parts/background.js";
import { CaseBadges, Cases, CaseView } from "../parts/cases.js";
import type { DecideProps } from "../parts/decide.js";
import { Decide, openDecisions } from "../parts/decide.js";
import { FileDiffCard } from "../parts/diff.js";
import { type Html, Layout, useVisit, Visiting } from "../parts/layout.js";
import { Scores } from "../parts/scores.js";

export function ReviewPage(props: DecideProps): Html {
  const { result } = props.data;
  const visit = useVisit();
  const hasForm = visit.approver !== undefined && openDecisions(props.data).length > 0;
  const draftAction = hasForm ? links.draft(result.id) : undefined;
  return (
    <Layout title={`${result.verdict} ${result.proposal_id}`}>
      {/* Enter in a field presses its form's first button. This one signs nothing. */}
      {hasForm && (
        <button type="submit" form={FORM} formaction={draftAction} formnovalidate hidden />
      )}
      <Visiting.Provider value={{ ...visit, draftAction }}>
        <Review {...props} />
      </Visiting.Provider>
    </Layout>
  );
}

function Review(props: DecideProps): Html {
  const { data, query } = props;
  const { result, now, choices } = data;
  const sections = {
    gates: result.human_gates.details.length > 0,
    changes: result.diff.length > 0,
    scores: suitesOf(result).length > 0,
    cases: suitesOf(result).length > 0,
    decide: choices.length > 0,
  };
  return (
    <>
      <h1>{shorten(result.proposal_id, 120)}</h1>
      <p class="dim">
        {`${result.type === "expansion" ? "Requested" : "Proposed"} by `}
        <bdi>{shorten(result.proposer, 80)}</bdi> on <Time at={result.timestamp} />
        {useVisit().isFile && [". Shown as it stood on ", <Time at={now} />, "."]}
      </p>
      <VerdictBanner data={data} />
      <nav class="jumps" aria-label="This review">
        {Object.entries(sections).map(([id, isThere]) => isThere && <a href={`#${id}`}>{id}</a>)}
      </nav>
      <div class="columns">
        <div>
          {result.expansion !== null && <Expansion expansion={result.expansion} />}
          {sections.gates && <Gates result={result} now={now} />}
          <Claims result={result} />
          {sections.changes && (
            <Section id="changes" title="Changes">
              {result.diff.map((file) => (
                <FileDiffCard {...{ result, file }} />
              ))}
            </Section>
          )}
          {sections.scores && <Scores data={data} />}
          {sections.cases && <Cases data={data} query={query} />}
        </div>
        <aside>
          <Decide {...props} />
          <History result={result} />
          <Particulars result={result} />
        </aside>
      </div>
    </>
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

/** One case of a review, in full. */
export function CasePage(props: { data: PageData; id: string; query: CaseQuery }): Html {
  const { data, id, query } = props;
  return (
    <Layout title={id}>
      <Back result={data.result} section="cases" query={query} />
      <h1>{id}</h1>
      {data.details.map((detail) => (
        <Card
          kind="whole"
          title={[<CaseBadges row={detail} />, <h2 class="mono">{detail.subject}</h2>]}
          end={detail.suite}
        >
          <CaseView detail={detail} isWhole />
        </Card>
      ))}
    </Layout>
  );
}

export function DiffPage({ result, file }: { result: ReviewDetail; file: FileDiff }): Html {
  return (
    <Layout title={file.path}>
      <Back result={result} section="changes" />
      <h1>{file.path}</h1>
      <FileDiffCard result={result} file={file} isWhole />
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
