// A review's cases: the list with its filters, and one case with its trials.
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
import { paginate, render, Section, search, useVisit } from "./layout.js";
import { Steps } from "./steps.js";
import { Folded, type Html, inline, markDifferences, Verbatim } from "./text.js";

/** Which of a review's cases its address asks for. */
export type CaseQuery = Partial<Record<"show" | "q" | "page", string | undefined>>;

const CASES_A_PAGE = 25;
/** Most reviews have no such case, so these tabs are shown only when they list one. */
const RARE = ["deciding", "worse", "flaky"];
/** A list of cases shows this much of each text, and this many of a side's other outputs. */
const [ROOM, MOST_OTHERS] = [6_000, 2];

export function selectCases(
  id: string,
  cases: readonly CaseRow[],
  query: CaseQuery,
): {
  found: readonly CaseRow[];
  filter: CaseFilter;
} & ReturnType<typeof paginate<CaseRow>> {
  const { show = "", q, page } = query;
  const filter = Object.hasOwn(CASE_FILTERS, show) ? (show as CaseFilter) : "all";
  const found = search(cases, q, (row) => [
    row.case,
    row.suite,
    row.subject,
    row.given ?? "",
    ...(row.reasons ?? []),
  ]);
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
      {rest.length > 0 && (
        <details>
          <summary>{plural(rest.length, "more case")}, without their outputs</summary>
          {render(list(rest))}
        </details>
      )}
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
  const texts = markDifferences(before?.text ?? "", after?.text ?? "");
  const misses = candidate?.pass ? [] : (candidate?.notes ?? []);
  return (
    <>
      {lead && <p class={`reasons ${toneOf(state)}`}>{lead}</p>}
      {describeGiven(testCase).map(([name, line]) => [
        <h4>{name}</h4>,
        <Verbatim line={line} room={room} />,
      ])}
      <Folded
        name="What is checked"
        line={describeCriteria(testCase.criteria).join("\n")}
        room={room}
      />
      <div class="sides">
        <Side name="Baseline" trials={trials.baseline} shown={baseline} room={room}>
          <Verbatim line={texts[0]} room={room} beside={after?.text} />
        </Side>
        <Side name="Candidate" trials={trials.candidate} shown={candidate} room={room}>
          <Verbatim line={texts[1]} room={room} beside={before?.text} />
        </Side>
      </div>
      {after && <Steps baseline={before} candidate={after} {...{ misses, isWhole }} />}
      {after?.unseen && render(aside(`The steps leave out ${after.unseen}.`))}
    </>
  );
}

interface SideProps {
  name: string;
  trials: TrialDetail[];
  shown: TrialDetail | undefined;
  room: number;
  /** The final text of `shown`. */
  children: Html;
}

/** Attempts that came out the same are shown once, and all but those of `shown` are folded away. */
function Side({ name, trials, shown, room, children }: SideProps): Html {
  const kind = `answer ${name.toLowerCase()}`;
  if (shown === undefined)
    return (
      <div class={kind}>
        {[<h4>{name}</h4>, render(aside("The subject is new, so there is none."))]}
      </div>
    );
  const keys = trials.map(({ pass, notes, transcript }) =>
    JSON.stringify([pass, notes, { ...transcript, usage: null }]),
  );
  const alike = (trial: TrialDetail): TrialDetail[] =>
    trials.filter((_other, at) => keys[at] === keys[trials.indexOf(trial)]);
  const heading = (trial: TrialDetail, start: string): Html => {
    const numbers = alike(trial).map(({ attempt }) => String(attempt));
    const some = `attempt${numbers.length > 1 ? "s" : ""} ${someOf(numbers)}`;
    const which = numbers.length === trials.length ? `all ${trials.length} attempts` : some;
    const outcome = badge({ true: "pass", false: "fail", null: "unknown" }[`${trial.pass}`]);
    const label = [start, trials.length > 1 && which].filter(Boolean).join(", ");
    return <div>{[<h4>{inline(label, " ", outcome)}</h4>, render(list(trial.notes))]}</div>;
  };
  const others = trials.filter((trial) => !alike(shown).includes(trial));
  const isWhole = room === Infinity;
  const listed = others
    .filter((trial) => alike(trial)[0] === trial)
    .slice(0, isWhole ? Infinity : MOST_OTHERS);
  const leftOff = others.length - listed.flatMap(alike).length;
  const renderOther = (trial: TrialDetail): Html => (
    <>
      {heading(trial, "")}
      {renderOutput(trial, room / 4, <Verbatim line={trial.transcript?.text} room={room / 4} />)}
      {isWhole && trial.transcript?.trajectory && (
        <details>
          <summary>What it did</summary>
          <Steps candidate={trial.transcript} isWhole />
        </details>
      )}
    </>
  );
  const passes = describePasses(trials.map(({ pass }) => pass));
  return (
    <div class={kind}>
      {heading(shown, name)}
      <div>
        {renderOutput(shown, room, children)}
        {others.length > 0 && (
          <details class="others">
            <summary>{`${plural(others.length, "other attempt")}; it ${passes}`}</summary>
            {listed.map(renderOther)}
            {leftOff > 0 && <small>{leftOff} more are not shown here.</small>}
          </details>
        )}
      </div>
    </div>
  );
}

function renderOutput({ transcript }: TrialDetail, room: number, finalText: Html): Html {
  if (transcript === null) return render(aside("The output is no longer in the archive."));
  const { ending, reasoning, files = {}, runs = {} } = transcript;
  const isDraft = ending !== "answered" && transcript.text !== "";
  const folded = (name: string, line: Line): Html => <Folded {...{ name, line, room }} />;
  return (
    <>
      {isDraft && render(aside(`A draft that nobody would have seen (${ending}):`))}
      {finalText}
      {reasoning && folded("Its reasoning", reasoning)}
      {Object.entries(files).map(([path, content]) =>
        folded(content === null ? `${path} is missing` : path, content),
      )}
      {Object.entries(runs).map(([command, { exit, output }]) =>
        folded(`${command} ${exit === null ? "did not finish" : `exited ${exit}`}`, output),
      )}
    </>
  );
}
