// A review's cases: the list with its filters, and one case with what it gave its subject.

import { CASE_FILTERS, type CaseDetail, type CaseRow } from "../../../commands/review/cases.js";
import type { PageData } from "../../../commands/review/read.js";
import type { Case } from "../../../domain/suite.js";
import { plural, shorten } from "../../../platform/words.js";
import { suitesOf } from "../../../policy/evaluation.js";
import { describeGiven } from "../../report/describe-amendment.js";
import {
  describeCriteria,
  leadFor,
  reasonsFor,
  STATE_TONES,
} from "../../report/describe-scores.js";
import { type CaseQuery, filterOf, links, searchCases, selectCases } from "../links.js";
import { Badge, List, Pager, Section } from "./atoms.js";
import type { Html } from "./layout.js";
import { useVisit } from "./layout.js";
import { Folded, Labelled, roomFor } from "./text.js";
import { Trials } from "./trials.js";

/** Most reviews have no such case, so these tabs are shown only when they list one. */
const RARE = ["deciding", "worse", "flaky"];

interface CasesProps {
  data: PageData;
  query: CaseQuery;
}

export function Cases({ data, query }: CasesProps): Html {
  const { result, reader, cases, details } = data;
  const { isFile } = useVisit();
  const holdouts = suitesOf(result)
    .filter(([, { holdout }]) => holdout)
    .map(([id]) => id);
  const pageLink = (page: number): string => `${links.review(result.id, { ...query, page })}#cases`;
  return (
    <Section id="cases" title="Cases">
      {holdouts.length > 0 && (
        <p class="dim">
          {`The cases of ${holdouts.join(", ")} are held out`}
          {reader !== undefined
            ? ". Keep them from the proposer, also in your reason."
            : ", and shown only with an approver's key."}
        </p>
      )}
      {!isFile && <Filters data={data} query={query} />}
      <div class="card flush">
        {details.map((detail) => (
          <CaseItem detail={detail} data={data} query={query} />
        ))}
        {details.length === 0 && <p class="dim">No case matches.</p>}
      </div>
      {isFile ? (
        <Remainder cases={cases.slice(details.length)} />
      ) : (
        <Pager slice={selectCases(cases, query)} href={pageLink} />
      )}
    </Section>
  );
}

function Filters({ data: { result, cases }, query }: CasesProps): Html {
  const found = searchCases(cases, query);
  const tabs = Object.entries(CASE_FILTERS)
    .map(([show, passes]) => ({ show, count: found.filter(passes).length }))
    .filter(({ show, count }) => count > 0 || !RARE.includes(show) || show === filterOf(query));
  return (
    <div class="filters">
      <nav class="tabs" aria-label="Which cases">
        {tabs.map(({ show, count }) => (
          <a
            href={`${links.review(result.id, { show, q: query.q })}#cases`}
            aria-current={show === filterOf(query) ? "true" : undefined}
          >
            {show} <b>{count}</b>
          </a>
        ))}
      </nav>
      <form action={`${links.review(result.id)}#cases`}>
        <input type="hidden" name="show" value={filterOf(query)} />
        <input
          type="search"
          name="q"
          value={query.q}
          placeholder="Id, input or miss"
          aria-label="Search the cases"
        />
        <button type="submit">Search</button>
      </form>
    </div>
  );
}

function CaseItem({ detail, data, query }: CasesProps & { detail: CaseDetail }): Html {
  const { id, subjects } = data.result;
  const summary = leadFor(detail) ?? detail.testCase?.input ?? "";
  return (
    <details class="case">
      <summary>
        <CaseBadges row={detail} />
        <b>{detail.case}</b>
        <span class="lead">{shorten(summary, 200)}</span>
        <small class="place">
          {subjects.length > 1 ? `${detail.suite} · ${detail.subject}` : detail.suite}
        </small>
      </summary>
      <div>
        <CaseView detail={detail} isWhole={false} />
        {!useVisit().isFile && (
          <p>
            <a href={links.case(id, detail, query)}>Open this case</a>
          </p>
        )}
      </div>
    </details>
  );
}

function Remainder({ cases }: { cases: CaseRow[] }): Html | null {
  if (cases.length === 0) return null;
  const describe = (row: CaseRow): string =>
    [`${row.case} (${row.suite}, ${row.subject}): ${row.state}`, ...reasonsFor(row)].join("; ");
  return (
    <details>
      <summary>{`${plural(cases.length, "more case")}, without their outputs`}</summary>
      <List items={cases.map(describe)} />
    </details>
  );
}

export function CaseBadges({ row }: { row: CaseRow }): Html {
  const isUnmoved = row.state === "passes" || row.state === "still fails";
  return (
    <span class={isUnmoved ? "states unmoved" : "states"}>
      <Badge mood={STATE_TONES[row.state]}>{row.state}</Badge>
      {row.state !== "flaky" && CASE_FILTERS.unstable(row) && (
        <Badge mood="warn">{row.flaky ? "flaky" : "unstable"}</Badge>
      )}
    </span>
  );
}

/** A list shows part of whatever is long, and the case's own page is whole. */
export function CaseView({ detail, isWhole }: { detail: CaseDetail; isWhole: boolean }): Html {
  const { testCase } = detail;
  const reasons = reasonsFor(detail);
  if (testCase === undefined) {
    return (
      <>
        <List items={reasons} />
        <p class="dim">The archive keeps only the result of this case.</p>
      </>
    );
  }
  const room = roomFor(isWhole);
  return (
    <>
      {/* The trials below give every miss, attempt by attempt. */}
      {reasons.length > 0 && (
        <p class={`reasons ${STATE_TONES[detail.state]}`}>{leadFor(detail)}</p>
      )}
      <Given testCase={testCase} room={room} />
      <Folded
        name="What is checked"
        text={describeCriteria(testCase.criteria).join("\n")}
        room={room}
      />
      <Trials detail={detail} isWhole={isWhole} />
    </>
  );
}

export function Given({ testCase, room }: { testCase: Partial<Case>; room: number }): Html {
  return (
    <>
      {describeGiven(testCase).map(([name, text]) => (
        <Labelled {...{ name, text, room }} />
      ))}
    </>
  );
}
