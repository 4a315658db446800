// A review in the order in which it is judged: verdict, why, the change, the scores, the cases.

import type { Child } from "hono/jsx";
import { CASE_FILTERS } from "../../../commands/review/cases.js";
import type { PageData, ReviewDetail } from "../../../commands/review/read.js";
import { hidesSecret } from "../../../ledger/archive/records.js";
import type { FileDiff } from "../../../platform/git/diff.js";
import { shorten } from "../../../platform/words.js";
import { suitesOf } from "../../../policy/evaluation.js";
import { listRemarks, timeLeft } from "../../report/describe-review.js";
import { describeOverall } from "../../report/describe-scores.js";
import { toned } from "../../report/view.js";
import { type CaseQuery, links } from "../links.js";
import { Badge, Card, Lines, Section, Time, VERDICT_MOODS, VerdictBadge } from "../parts/atoms.js";
import { Claims, Expansion, Gates, History, Particulars } from "../parts/background.js";
import { CaseBadges, Cases, CaseView } from "../parts/cases.js";
import type { DecideProps } from "../parts/decide.js";
import { Decide } from "../parts/decide.js";
import { FileDiffCard } from "../parts/diff.js";
import { type Html, Layout, useVisit } from "../parts/layout.js";
import { Scores } from "../parts/scores.js";

const WORD_MOODS = { better: "good", "no measurable change": "plain", worse: "bad" } as const;
const MOST_NAMED = 5;

export function ReviewPage(props: DecideProps): Html {
  const { result } = props.data;
  return (
    <Layout title={`${result.verdict} ${result.proposal_id}`}>
      <Review {...props} />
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
          <Particulars data={data} />
        </aside>
      </div>
    </>
  );
}

function VerdictBanner({ data }: { data: PageData }): Html {
  const { verdict, reason, deadline, stale } = data.result;
  const mood = VERDICT_MOODS[verdict];
  const [overall, { word }] = [describeOverall(data.result), data.result.improvement_delta];
  const hidden = data.result.diff
    .filter(hidesSecret)
    .map(({ path }) => toned("bad", `Part of the change to ${path} is hidden, as a secret.`));
  return (
    <div class={`banner ${mood}`} id="verdict">
      <header>
        <Badge mood={mood}>{verdict}</Badge>
        <b>{reason}</b>
        {verdict === "PENDING_HUMAN_REVIEW" && deadline !== null && !stale && (
          <span class="end">{`${timeLeft(Date.parse(deadline) - data.now)}, then REJECT`}</span>
        )}
      </header>
      <Lines lines={[...data.result.problems, ...hidden, ...listRemarks(data.result)]} />
      <Deciding data={data} />
      {overall !== null && (
        <p id="headline">
          Overall: {word !== undefined && <Badge mood={WORD_MOODS[word]}>{word}</Badge>}
          {`${word === undefined ? overall : overall.slice(word.length + 1)}.`}
        </p>
      )}
    </div>
  );
}

function Deciding({ data: { result, cases } }: { data: PageData }): Html | null {
  const deciding = cases.filter(CASE_FILTERS.deciding);
  // A request to change the harness is not judged by its cases, which are only a preview.
  if (deciding.length === 0 || result.type === "expansion" || result.verdict === "ACCEPT")
    return null;
  const { isFile } = useVisit();
  const link = (href: string, text: string): Child => (isFile ? text : <a href={href}>{text}</a>);
  const more = deciding.length - MOST_NAMED;
  return (
    <p id="deciding">
      {"Cases that stand against it: "}
      {deciding
        .slice(0, MOST_NAMED)
        .map((row, at) => [
          at > 0 && ", ",
          link(links.case(result.id, row, {}), shorten(row.case, 60)),
        ])}
      {more > 0 && [
        " and ",
        link(`${links.review(result.id, { show: "deciding" })}#cases`, `${more} more`),
      ]}
      .
    </p>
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
