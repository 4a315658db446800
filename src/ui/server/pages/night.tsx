// The morning report as a page, and the list of nights.
import { FATES, type Idea, type Night, type NightSummary } from "../../../improve/night.js";
import type { FileDiff } from "../../../platform/git/diff.js";
import { plural, someOf } from "../../../platform/words.js";
import {
  CHOOSING,
  concernsView,
  describeCost,
  describeFate,
  describeOutcome,
  FATE_TONES,
  listForbidden,
  nextAfter,
  score,
} from "../../report/describe-night.js";
import { links } from "../links.js";
import { Badge, Blocks, Commands, Lines, Section, Time, VERDICT_MOODS } from "../parts/atoms.js";
import { DiffTable, FileDiffCard } from "../parts/diff.js";
import { type Html, Layout, useVisit } from "../parts/layout.js";
import { NightChart, NightLegend } from "../parts/night-chart.js";

/** A night may have hundreds of ideas, and its page must still open. */
const LONGEST_DIFF = 20_000;

export function NightsPage({ nights }: { nights: readonly NightSummary[] }): Html {
  return (
    <Layout title="Nights" section="Nights">
      <h1>Nights</h1>
      <p class="dim">
        {nights.length === 0 ? "There is none yet. " : "The latest comes first. "}
        Each is one run of <code>frostgate improve</code>.
      </p>
      {nights.map(({ id, started, ended, rounds, branch, subjects }) => (
        <article class="card">
          <header>
            <h2>
              <a href={links.night(id)}>{someOf(subjects, 3)}</a>
            </h2>
            <span class="end">
              <Time at={started} />
            </span>
          </header>
          <p class="dim">
            {`${plural(rounds, "round")}. `}
            {ended === null
              ? "It has not ended."
              : branch
                ? `It left ${branch}.`
                : "It found nothing."}
          </p>
        </article>
      ))}
    </Layout>
  );
}

export function NightPage({ night }: { night: Night }): Html {
  const { id, ideas, evaluation, diff, subjects, started } = night;
  const { flags } = useVisit();
  const [concerns, forbidden] = [concernsView(night), listForbidden(night)];
  const commands = nextAfter(night, flags);
  return (
    <Layout title={`Night ${id}`} section="Nights">
      <p class="dim">
        {`The morning report on ${someOf(subjects, 3)} · `}
        <Time at={started} />
      </p>
      <Outcome night={night} />
      {evaluation !== null && (
        <Section id="change" title="The change">
          {diff.map((file) => (
            <FileDiffCard result={{ ...evaluation, diff }} file={file} />
          ))}
        </Section>
      )}
      {ideas.some(({ practice }) => practice !== null) && (
        <Section id="chart" title="Practice against holdout">
          <div class="card">
            <NightChart night={night} />
            <NightLegend night={night} />
          </div>
        </Section>
      )}
      {ideas.length > 0 && (
        <Section id="ideas" title="Ideas">
          <div class="card flush">
            {ideas.map((idea) => (
              <IdeaRow idea={idea} />
            ))}
          </div>
          <small>{CHOOSING}</small>
        </Section>
      )}
      {concerns.length > 0 && (
        <Section id="gates" title="Needs a person">
          <div class="banner warn">
            <Blocks view={concerns} />
          </div>
        </Section>
      )}
      {forbidden.length > 0 && (
        <Section id="forbidden" title="Tried, and not allowed">
          <Lines lines={forbidden} />
        </Section>
      )}
      <Section id="cost" title="Cost">
        <p>{describeCost(night).join(" ")}</p>
      </Section>
      {commands.length > 0 && (
        <Section id="next" title="Next">
          <div class="card">
            <Commands commands={commands} />
          </div>
        </Section>
      )}
    </Layout>
  );
}

function Outcome({ night }: { night: Night }): Html {
  const { verdict, ended, evaluation } = night;
  const { headline, sentences, remarks } = describeOutcome(night);
  const mood = ended === null ? "plain" : VERDICT_MOODS[verdict];
  return (
    <div id="verdict" class={`banner morning ${mood}`}>
      <header>
        <Badge mood={mood}>{ended === null ? "UNFINISHED" : verdict}</Badge>
      </header>
      <h1>
        {headline.split(/(\[.*\])/).map((part, at) => (at === 1 ? <span>{part}</span> : part))}
      </h1>
      <p>{sentences.join(" ")}</p>
      <Lines lines={remarks} />
      {evaluation !== null && !useVisit().isFile && (
        <p>
          <a href={links.review(evaluation.id)}>
            {verdict === "PENDING_HUMAN_REVIEW" ? "Review it and decide" : "Open the final test"}
          </a>
        </p>
      )}
    </div>
  );
}

function IdeaRow({ idea }: { idea: Idea }): Html {
  const { round, summary, fate, practice, holdout, fixed, broke, diff, needs_person } = idea;
  const mood = FATE_TONES[fate] ?? "plain";
  const moves = Object.entries({ Better: fixed, Worse: broke }).filter(([, ids]) => ids.length > 0);
  return (
    <details class="case idea" id={`round-${round}`}>
      <summary>
        <span class="dim">{round}</span>
        <span class="said">{summary || "No summary"}</span>
        {practice !== null && (
          <small>{`practice ${score(practice)} · holdout ${score(holdout)}`}</small>
        )}
        <Badge mood={mood}>{FATES[fate]}</Badge>
      </summary>
      <div>
        <Lines
          lines={[
            ...(idea.detail === "" && diff.length > 0 ? [] : [describeFate(idea)]),
            ...moves.map(([way, ids]) => `${way} on the practice cases ${someOf(ids, 10)}`),
            ...needs_person.map(({ id }) => `It fires ${id}`),
          ]}
        />
        {diff.map((file) => (
          <IdeaDiff file={file} />
        ))}
      </div>
    </details>
  );
}

function IdeaDiff({ file }: { file: FileDiff }): Html {
  const size = file.hunks.reduce((sum, { lines }) => sum + lines.join("\n").length, 0);
  return (
    <>
      <h4 class="mono">{file.path}</h4>
      {size > LONGEST_DIFF ? (
        <p class="dim">
          This diff is long. <code>frostgate report --format json</code> has it.
        </p>
      ) : (
        <DiffTable file={file} />
      )}
    </>
  );
}
