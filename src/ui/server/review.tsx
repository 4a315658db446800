// A review in the order in which it is judged: verdict, why, the change, the scores, the cases.
import { CASE_FILTERS } from "../../commands/review/cases.js";
import type { PageData, ReviewDetail } from "../../commands/review/read.js";
import type { GateEvidence } from "../../domain/gate.js";
import { hidesSecret } from "../../ledger/archive/records.js";
import type { FileDiff } from "../../platform/git/diff.js";
import { shorten } from "../../platform/words.js";
import { expansionView } from "../report/amendment.js";
import { links } from "../report/links.js";
import {
  claimsView,
  describeEvidence,
  describeGate,
  describeTime,
  describeUsage,
  diffView,
  historyView,
  listGates,
  listRemarks,
  timeLeft,
} from "../report/review.js";
import {
  describeMetric,
  describeOverall,
  LEGEND,
  listSuites,
  type SuiteSummary,
} from "../report/scores.js";
import {
  aside,
  badge,
  card,
  code,
  type Line,
  link,
  list,
  section,
  small,
  text,
  title,
  toned,
  toneOf,
  type View,
} from "../report/view.js";
import { Case, type CaseQuery, Cases, describeState } from "./cases.js";
import { MetricPlot } from "./charts.js";
import { Decide, type DecideProps } from "./decide.js";
import { findAnchor, isLong } from "./diff.js";
import { Card, type Page, render, Section, Table, useVisit } from "./layout.js";
import { type Html, inline } from "./text.js";

const MOST_NAMED = 5;

export function reviewPage(props: DecideProps): Page {
  const { verdict, proposal_id } = props.data.result;
  return { title: `${verdict} ${proposal_id}`, body: <Review {...props} /> };
}

function Review(props: DecideProps): Html {
  const { data, query } = props;
  const { result, now } = data;
  const { proposal_id, proposer, timestamp, expansion, diff } = result;
  const suites = listSuites(result, data.cases);
  const gates = listGates(result).map((gate) => {
    const evidence = gate.evidence.map((each) => describeEvidence(each, linkToLine(result, each)));
    const about = gate.trigger !== "" && aside(gate.trigger);
    return card([badge(gate.state), ` ${gate.id}`], describeGate(gate, now), about, list(evidence));
  });
  const changes = diff.map((file) => diffView(file, result));
  const parts = { gates, changes, scores: suites, cases: suites, decide: data.choices };
  const jumps = Object.entries(parts).map(([id, { length }]) => length > 0 && link(id, `#${id}`));
  return (
    <>
      <h1>{shorten(proposal_id, 120)}</h1>
      <p class="dim">
        {expansion ? "Requested" : "Proposed"} by <bdi>{shorten(proposer, 80)}</bdi> on{" "}
        {describeTime(timestamp)}
        {useVisit().isFile && `. Shown as it stood on ${describeTime(now)}.`}
      </p>
      {renderVerdict(data)}
      <nav class="jumps" aria-label="This review">
        {inline(jumps)}
      </nav>
      <div class="columns">
        <div>
          {render(section("Expansion", expansion && expansionView(expansion)))}
          {render(section("Gates", gates), claimsView(result), section("Changes", changes))}
          {suites.length > 0 && [
            <Section heading="Scores">{suites.map((suite) => renderSuite(suite, result))}</Section>,
            <Cases data={data} query={query} />,
          ]}
        </div>
        <aside>
          <Decide {...props} />
          {render(historyView(result))}
          {renderParticulars(data)}
        </aside>
      </div>
    </>
  );
}

function renderVerdict({ result, cases, now }: PageData): Html {
  const { id, type, verdict, reason, deadline, stale } = result;
  const isOpen = verdict === "PENDING_HUMAN_REVIEW" && deadline !== null && !stale;
  const hidden = result.diff
    .filter(hidesSecret)
    .map(({ path }) => toned("bad", `Part of the change to ${path} is hidden, as a secret.`));
  // A request to change the harness is not judged by its cases, which are only a preview.
  const isAgainst = type === "proposal" && verdict !== "ACCEPT";
  const deciding = isAgainst ? cases.filter(CASE_FILTERS.deciding) : [];
  const named = deciding
    .slice(0, MOST_NAMED)
    .map((row, at) => [at > 0 && ", ", link(shorten(row.case, 60), links.case(id, row))]);
  const more = deciding.length - MOST_NAMED;
  const rest = more > 0 && [
    " and ",
    link(`${more} more`, `${links.review(id, { show: "deciding" })}#cases`),
  ];
  const overall = describeOverall(result);
  return (
    <div class={`banner ${toneOf(verdict)}`} id="verdict">
      <header>
        {inline(badge(verdict), toned("strong", reason))}
        {isOpen && <span class="end">{timeLeft(Date.parse(deadline) - now)}, then REJECT</span>}
      </header>
      {render(list([...result.problems, ...hidden, ...listRemarks(result)]))}
      {named.length > 0 && <p>Cases that stand against it: {inline(named, rest)}.</p>}
      {overall !== null && <p id="headline">{inline(overall)}.</p>}
    </div>
  );
}

/** The address of the line that a piece of evidence is about, if the diff shows that line. */
function linkToLine({ id, diff }: ReviewDetail, evidence: GateEvidence): string | undefined {
  const file = diff.find(({ path }) => path === evidence.path);
  const anchor = file && findAnchor(file, evidence);
  return (
    anchor && `${isLong(file) && !useVisit().isFile ? links.diff(id, file.path) : ""}#${anchor}`
  );
}

function renderSuite(suite: SuiteSummary, result: ReviewDetail): Html {
  const { heading, counts, metrics, varies } = suite;
  const head = ["Metric", "From 0 to 1", "○ Baseline", "● Candidate", "│ Minimum"];
  const rows = metrics.map((metric) => {
    const { cells, difference, attempts, remark } = describeMetric(metric);
    const name = inline(
      [metric.metric, " ", remark],
      result.subjects.length > 1 && small(`worst: ${metric.subject}`),
      difference && small(`difference ${difference.replace(", ", ",\u00A0")}`),
      attempts && small(`attempts ${attempts}`),
    );
    return [name, <MetricPlot {...metric} />, ...cells.map((cell) => inline(cell))];
  });
  return (
    <Card heading={heading} detail={counts}>
      {rows.length > 0 && <Table head={head} rows={rows} />}
      {varies && render(text(small(LEGEND)))}
    </Card>
  );
}

function renderParticulars({ result, night }: PageData): Html {
  const { id, harness_version, base, subjects, change_types } = result;
  const facts: Record<string, Line[]> = {
    Id: [code(id)],
    Harness: [harness_version],
    Base: [`${base.ref} at ${base.commit.slice(0, 12)}`],
    Subjects: subjects.map((path) => link(path, links.subject(path))),
    Night: night === undefined ? [] : [link(night, links.night(night))],
    Change: change_types,
    Usage: describeUsage(result),
  };
  const rows = Object.entries(facts)
    .filter(([, values]) => values.length > 0)
    .map(([name, values]) => [<dt>{name}</dt>, values.map((value) => <dd>{inline(value)}</dd>)]);
  return (
    <Section heading="Particulars">
      <dl>{rows}</dl>
    </Section>
  );
}

/** One case of a review in full, for each subject that it was put to. */
export function casePage({ result, details }: PageData, id: string, query: CaseQuery): Page {
  const cards = details.map((detail) => (
    <Card heading={[describeState(detail), " ", code(detail.subject)]} detail={detail.suite}>
      <Case detail={detail} isWhole />
    </Card>
  ));
  const back = backView(result, `${links.review(result.id, query)}#cases`);
  return { title: id, body: [render(back, title(id)), <div class="whole">{cards}</div>] };
}

export function diffPage(result: ReviewDetail, file: FileDiff): Page {
  const back = backView(result, `${links.review(result.id)}#changes`);
  return { title: file.path, body: render(back, title(file.path), diffView(file, result, true)) };
}

function backView({ proposal_id, verdict }: ReviewDetail, href: string): View {
  return text(link(`← ${proposal_id}`, href), " ", badge(verdict));
}
