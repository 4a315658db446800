// A review's cases: the list with its filters, and one case with its trials.

import type { Child } from "hono/jsx";
import {
  CASE_FILTERS,
  type CaseDetail,
  type CaseFilter,
  type CaseRow,
  type TrialDetail,
  trialsToCompare,
} from "../../commands/review/cases.js";
import type { PageData } from "../../commands/review/read.js";
import { plural, shorten, someOf } from "../../platform/words.js";
import { suitesOf } from "../../policy/evaluation.js";
import { describeCriteria, describeGiven } from "../report/amendment.js";
import { links } from "../report/links.js";
import { describeFigures, describePasses, listReasons } from "../report/scores.js";
import { aside, badge, type Line, link, list, text, toneOf } from "../report/view.js";
import { matches, paginate, render, Section, useVisit } from "./layout.js";
import { Steps } from "./steps.js";
import { excerpt, fold, type Html, inline, markDifferences } from "./text.js";

/** Which of a review's cases its address asks for. */
export type CaseQuery = Partial<Record<"show" | "q" | "page", string | undefined>>;

const CASES_A_PAGE = 25;
/** Most reviews have no such case, so these tabs are shown only when they list one. */
const RARE = ["deciding", "worse", "flaky"];
/** A list of cases shows this much of each text, and this many of a side's other outputs. */
const [ROOM, MOST_OTHERS] = [6_000, 2];

interface Selection {
  /** The cases that match the search, of which `items` are those on this page that pass `filter`. */
  found: readonly CaseRow[];
  filter: CaseFilter;
  items: CaseRow[];
  pager: Child;
}

export function selectCases(id: string, cases: readonly CaseRow[], query: CaseQuery): Selection {
  const { show = "", q, page } = query;
  const filter = Object.hasOwn(CASE_FILTERS, show) ? (show as CaseFilter) : "all";
  const found = cases.filter(
    (row) => !q || matches(q, row.case, row.suite, row.subject, row.given, ...(row.reasons ?? [])),
  );
  const address = (to: number): string => `${links.review(id, { ...query, page: to })}#cases`;
  const listed = found.filter(CASE_FILTERS[filter]);
  return { found, filter, ...paginate(listed, page, CASES_A_PAGE, address) };
}

export function Cases({ data, query }: { data: PageData; query: CaseQuery }): Html {
  const { result, reader, cases, details } = data;
  const { isFile } = useVisit();
  const { found, filter, pager } = selectCases(result.id, cases, query);
  const holdouts = suitesOf(result).flatMap(([id, { holdout }]) => (holdout ? id : []));
  const warning = reader
    ? ". Keep them from the proposer, also in your reason."
    : ", and shown only with an approver's key.";
  const tabs = Object.entries(CASE_FILTERS).map(([show, passes]) => {
    const count = found.filter(passes).length;
    if (count === 0 && RARE.includes(show) && show !== filter) return null;
    const href = `${links.review(result.id, { show, q: query.q })}#cases`;
    return (
      <a href={href} aria-current={show === filter ? "true" : undefined}>
        {show} <b>{count}</b>
      </a>
    );
  });
  const items = details.map((detail) => (
    <details class="case">
      <summary>
        <span class="states">{inline(describeState(detail))}</span>
        <b>{detail.case}</b>
        <span class="lead">{shorten(findLead(detail) ?? detail.testCase?.input ?? "", 200)}</span>
        <small>{[detail.suite, result.subjects.length > 1 && ` · ${detail.subject}`]}</small>
      </summary>
      <Case detail={detail} isWhole={false} />
      {!isFile && render(text(link("Open this case", links.case(result.id, detail, query))))}
    </details>
  ));
  const rest = (isFile ? cases.slice(details.length) : []).map((row) =>
    [`${row.case} (${row.suite}, ${row.subject}): ${row.state}`, ...listReasons(row)].join("; "),
  );
  return (
    <Section heading="Cases">
      {holdouts.length > 0 &&
        render(aside(`The cases of ${holdouts.join(", ")} are held out${warning}`))}
      {!isFile && (
        <form class="filters" action={`${links.review(result.id)}#cases`}>
          <nav class="tabs" aria-label="Which cases">
            {tabs}
          </nav>
          <input type="hidden" name="show" value={filter} />
          <input
            type="search"
            name="q"
            value={query.q}
            placeholder="Id, input or miss"
            aria-label="Search the cases"
          />
          <button type="submit">Search</button>
        </form>
      )}
      <div class="card rows">{items.length > 0 ? items : render(aside("No case matches."))}</div>
      {!isFile && pager}
      {rest.length > 0 &&
        fold(`${plural(rest.length, "more case")}, without their outputs`, render(list(rest)))}
    </Section>
  );
}

export function describeState(row: CaseRow): Line {
  const isUnstable = row.state !== "flaky" && CASE_FILTERS.unstable(row);
  return [badge(row.state), isUnstable && [" ", badge(row.flaky ? "flaky" : "unstable")]];
}

/** Its reasons in one line: all of its figures, or else its first miss. */
function findLead(row: CaseRow): string | undefined {
  return describeFigures(row).join("; ") || row.reasons?.[0];
}

/** One trial of each side is compared. A list shows part of whatever is long, and the case's own page all. */
export function Case({ detail, isWhole }: { detail: CaseDetail; isWhole: boolean }): Html {
  const { testCase, trials, state } = detail;
  if (testCase === undefined)
    return render(
      list(listReasons(detail)),
      aside("The archive keeps only the result of this case."),
    );
  const room = isWhole ? Infinity : ROOM;
  const lead = findLead(detail);
  const { baseline, candidate } = trialsToCompare(detail);
  const [before, after] = [baseline?.transcript ?? undefined, candidate?.transcript ?? undefined];
  const [oldText, newText] = markDifferences(before?.text ?? "", after?.text ?? "");
  const misses = candidate?.pass ? [] : (candidate?.notes ?? []);
  return (
    <>
      {lead && <p class={`reasons ${toneOf(state)}`}>{lead}</p>}
      {describeGiven(testCase).map(([name, given]) => [<h4>{name}</h4>, excerpt(given, room)])}
      {fold("What is checked", excerpt(describeCriteria(testCase.criteria).join("\n"), room))}
      <div class="sides">
        <div class="answer baseline">
          {renderSide(
            "Baseline",
            trials.baseline,
            baseline,
            excerpt(oldText, room, after?.text),
            room,
          )}
        </div>
        <div class="answer candidate">
          {renderSide(
            "Candidate",
            trials.candidate,
            candidate,
            excerpt(newText, room, before?.text),
            room,
          )}
        </div>
      </div>
      {after && <Steps baseline={before} candidate={after} {...{ misses, isWhole }} />}
      {after?.unseen && render(aside(`The steps leave out ${after.unseen}.`))}
    </>
  );
}

/** Attempts that came out the same are shown once, and all but those like `shown` are folded away. */
function renderSide(
  name: string,
  trials: TrialDetail[],
  shown: TrialDetail | undefined,
  finalText: Html,
  room: number,
): Child {
  if (shown === undefined)
    return [<h4>{name}</h4>, render(aside("The subject is new, so there is none."))];
  const groups = groupAlike(trials);
  const own = groups.find((group) => group.includes(shown)) ?? [shown];
  const others = groups.filter((group) => group !== own);
  const heading = (group: Group, start: string): Html => {
    const numbers = group.map(({ attempt }) => String(attempt));
    const some = `attempt${numbers.length > 1 ? "s" : ""} ${someOf(numbers)}`;
    const which = numbers.length === trials.length ? `all ${trials.length} attempts` : some;
    const outcome = badge({ true: "pass", false: "fail", null: "unknown" }[`${group[0].pass}`]);
    const label = [start, trials.length > 1 && which].filter(Boolean).join(", ");
    return <div>{[<h4>{inline(label, " ", outcome)}</h4>, render(list(group[0].notes))]}</div>;
  };
  const isWhole = room === Infinity;
  const listed = others.slice(0, isWhole ? Infinity : MOST_OTHERS).map((group) => {
    const [{ transcript }] = group;
    return [
      heading(group, ""),
      renderOutput(transcript, excerpt(transcript?.text, room / 4), room / 4),
      isWhole &&
        transcript?.trajectory &&
        fold("What it did", <Steps candidate={transcript} isWhole />),
    ];
  });
  const leftOff = others.slice(listed.length).flat().length;
  const rest = leftOff > 0 && <small>{leftOff} more are not shown here.</small>;
  const passes = describePasses(trials.map(({ pass }) => pass));
  const summary = `${plural(others.flat().length, "other attempt")}; it ${passes}`;
  const output = renderOutput(shown.transcript, finalText, room);
  return [
    heading(own, name),
    <div>{[output, others.length > 0 && fold(summary, [listed, rest])]}</div>,
  ];
}

type Group = [TrialDetail, ...TrialDetail[]];

function groupAlike(trials: readonly TrialDetail[]): Group[] {
  const groups = new Map<string, Group>();
  for (const trial of trials) {
    const key = JSON.stringify([trial.pass, trial.notes, { ...trial.transcript, usage: null }]);
    const group = groups.get(key);
    groups.set(key, group ? [...group, trial] : [trial]);
  }
  return [...groups.values()];
}

function renderOutput(transcript: TrialDetail["transcript"], finalText: Html, room: number): Child {
  if (transcript === null) return render(aside("The output is no longer in the archive."));
  const { ending, reasoning, files = {}, runs = {} } = transcript;
  const isDraft = ending !== "answered" && transcript.text !== "";
  return [
    isDraft && render(aside(`A draft that nobody would have seen (${ending}):`)),
    finalText,
    reasoning && fold("Its reasoning", excerpt(reasoning, room)),
    Object.entries(files).map(([path, content]) =>
      fold([path, content === null && " is missing"], excerpt(content, room)),
    ),
    Object.entries(runs).map(([command, { exit, output }]) =>
      fold([command, exit === null ? " did not finish" : ` exited ${exit}`], excerpt(output, room)),
    ),
  ];
}
