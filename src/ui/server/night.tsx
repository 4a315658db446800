// The morning report as a page, and the list of nights.
import { FATES, type Idea, type Night, type NightSummary } from "../../improve/night.js";
import { plural, someOf } from "../../platform/words.js";
import { links } from "../report/links.js";
import {
  CHOOSING,
  closingView,
  describeFate,
  describeOutcome,
  FATE_TONES,
  score,
} from "../report/night.js";
import { describeTime, diffView } from "../report/review.js";
import { aside, badge, card, code, link, list, section, text, title } from "../report/view.js";
import { NightChart } from "./charts.js";
import { isLong } from "./diff.js";
import { type Page, render, Section, useVisit } from "./layout.js";
import { type Html, inline } from "./text.js";

/** A night may have hundreds of ideas, and its page must still open. */
const LONGEST_DIFF = 20_000;

export function nightsPage(nights: readonly NightSummary[]): Page {
  const cards = nights.map(({ id, started, ended, rounds, branch, subjects }) => {
    const found = branch ? `It left ${branch}.` : "It found nothing.";
    const outcome = aside(`${plural(rounds, "round")}. ${ended ? found : "It has not ended."}`);
    return card(link(someOf(subjects, 3), links.night(id)), describeTime(started), outcome);
  });
  const order = nights.length === 0 ? "There is none yet." : "The latest comes first.";
  const about = text(order, " Each is one run of ", code("frostgate improve"), ".");
  return { title: "Nights", tab: "Nights", body: render(title("Nights"), about, cards) };
}

export function nightPage(night: Night): Page {
  return { title: `Night ${night.id}`, tab: "Nights", body: <Report night={night} /> };
}

function Report({ night }: { night: Night }): Html {
  const { ideas, evaluation, subjects, started, cases, gain } = night;
  const { flags, isFile } = useVisit();
  const { verdict, headline, body } = describeOutcome(night);
  const invitation =
    night.verdict === "PENDING_HUMAN_REVIEW" ? "Review it and decide" : "Open the final test";
  const changes = evaluation && night.diff.map((file) => diffView(file, evaluation));
  return (
    <>
      {render(aside(`The morning report on ${someOf(subjects, 3)} · ${describeTime(started)}`))}
      <div id="verdict" class={`banner morning ${verdict.tone}`}>
        <header>{inline(verdict)}</header>
        <h1>{headline.replace(/,\s(?=\S+\]$)/, ",\u00A0")}</h1>
        {render(body, evaluation && !isFile && text(link(invitation, links.review(evaluation.id))))}
      </div>
      {render(section("The change", changes))}
      {ideas.some(({ practice }) => practice !== null) && (
        <Section heading="Practice against holdout">
          <div class="card">
            <NightChart night={night} />
            <p class="dim">
              <b class="practice">■&nbsp;Practice</b> ({cases.practice} cases) and{" "}
              <b class="holdout">●&nbsp;holdout</b> ({cases.holdout} cases, hidden from the
              proposer).
              {subjects.length === 1
                ? " The lines follow the best version, and hollow marks are dropped ideas."
                : " Each idea is scored on the subject that it changed. Hollow marks are dropped ideas."}
              {gain?.interval &&
                " On the right is the final test, before and after, with its interval."}
            </p>
          </div>
        </Section>
      )}
      {ideas.length > 0 && (
        <Section heading="Ideas">
          <div class="card rows">{ideas.map(renderIdea)}</div>
          <small>{CHOOSING}</small>
        </Section>
      )}
      {render(closingView(night, flags))}
    </>
  );
}

function renderIdea(idea: Idea): Html {
  const { round, summary, fate, practice, holdout, fixed, broke, diff, needs_person } = idea;
  const facts = [
    (idea.detail !== "" || diff.length === 0) && describeFate(idea),
    fixed.length > 0 && `Better on the practice cases ${someOf(fixed, 10)}`,
    broke.length > 0 && `Worse on the practice cases ${someOf(broke, 10)}`,
    ...needs_person.map(({ id }) => `It fires ${id}`),
  ];
  const changes = diff.map((file) =>
    isLong(file, LONGEST_DIFF)
      ? text(`${file.path} has a long diff, which is in `, code("frostgate report --format json"))
      : diffView(file),
  );
  return (
    <details class="case idea" id={`round-${round}`}>
      <summary>
        <span class="dim">{round}</span>
        <span class="said">{summary || "No summary"}</span>
        {practice !== null && (
          <small>{`practice ${score(practice)} · holdout ${score(holdout)}`}</small>
        )}
        {inline(badge(FATES[fate], FATE_TONES[fate] ?? "dim"))}
      </summary>
      {render(list(facts), changes)}
    </details>
  );
}
