// A review's cases: the list with its filters, and one case with what it gave its subject.

import { CASE_FILTERS, type CaseDetail, type CaseRow } from "../../../commands/review/cases.js";
import type { PageData } from "../../../commands/review/read.js";
import type { Case } from "../../../domain/suite.js";
import { plural, shorten } from "../../../platform/words.js";
import { suitesOf } from "../../../policy/evaluation.js";
import { describeCriteria, reasonsFor, STATE_TONES } from "../../report/describe-scores.js";
import { type CaseQuery, filterOf, links, searchCases, selectCases } from "../links.js";
import { Badge, FORM, Link, List, Pager, Section } from "./atoms.js";
import type { Html } from "./layout.js";
import { useVisit } from "./layout.js";
import { Folded, Labelled, roomFor } from "./text.js";
import { Trials } from "./trials.js";

/** Most reviews have no such case, so these tabs are shown only when they list one. */
const RARE = ["worse", "flaky"];

interface CasesProps {
  data: PageData;
  query: CaseQuery;
}

export function Cases({ data, query }: CasesProps): Html {
  const { result, revealed, cases, details } = data;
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
          {revealed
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
  // Beside a decision form, the search is part of that form, so that it keeps the reason.
  const { draftAction } = useVisit();
  const form = draftAction && FORM;
  return (
    <div class="filters">
      <nav class="tabs" aria-label="Which cases">
        {tabs.map(({ show, count }) => (
          <Link
            href={`${links.review(result.id, { show, q: query.q })}#cases`}
            isCurrent={show === filterOf(query)}
          >
            {show} <b>{count}</b>
          </Link>
        ))}
      </nav>
      <form action={`${links.review(result.id)}#cases`}>
        <input type="hidden" form={form} name="show" value={filterOf(query)} />
        {form && <input type="hidden" form={form} name="searched" value={query.q ?? ""} />}
        <input
          type="search"
          form={form}
          name="q"
          value={query.q}
          placeholder="Id, input or miss"
          aria-label="Search the cases"
        />
        <button type="submit" form={form} formaction={draftAction} formnovalidate>
          Search
        </button>
      </form>
    </div>
  );
}

function CaseItem({ detail, data, query }: CasesProps & { detail: CaseDetail }): Html {
  const { id, subjects } = data.result;
  const summary = reasonsFor(detail)[0] ?? detail.testCase?.input ?? "";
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
            <Link href={links.case(id, detail, query)}>Open this case</Link>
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
      {row.state !== "flaky" && CASE_FILTERS.unstable(row) && <Badge mood="warn">unstable</Badge>}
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
      {reasons.length > 0 && <p class={`reasons ${STATE_TONES[detail.state]}`}>{reasons[0]}</p>}
      {givenParts(testCase).map(([name, text]) => (
        <Labelled {...{ name, text, room }} />
      ))}
      <Folded
        name="What is checked"
        text={describeCriteria(testCase.criteria).join("\n")}
        room={room}
      />
      <Trials detail={detail} isWhole={isWhole} />
    </>
  );
}

function givenParts({ input, turns, history = [], vars = {} }: Case): [string, string][] {
  const earlier = history.map(({ role, content }) => `${role}: ${content}`);
  const values = Object.entries(vars).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  const ifAny = (name: string, lines: string[]): [string, string][] =>
    lines.length === 0 ? [] : [[name, lines.join("\n")]];
  return [
    ...ifAny("Variables", values),
    ...ifAny("Earlier conversation", earlier),
    ...(turns ?? [input]).map((text, at): [string, string] => [
      turns === undefined ? "Input" : `Turn ${at + 1}`,
      text,
    ]),
  ];
}
