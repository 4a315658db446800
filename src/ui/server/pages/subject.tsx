// A subject over its life: its scores as charts, the holdout's first, and every evaluation.
import type { HistoryStep, Level, SubjectHistory } from "../../../commands/audit/log.js";
import type { ReviewSummary } from "../../../ledger/summary.js";
import { figureBeside, plural, unique } from "../../../platform/words.js";
import { links, sliceOf } from "../links.js";
import { Badge, Pager } from "../parts/atoms.js";
import { type Html, Layout } from "../parts/layout.js";
import { Legend, Trend } from "../parts/trend.js";
import { LogTable } from "./archive.js";

const STEPS_A_PAGE = 100;

export function SubjectPage(props: { history: SubjectHistory; page: string | undefined }): Html {
  const { path, earlierNames, steps } = props.history;
  const slice = sliceOf(steps.toReversed(), props.page, STEPS_A_PAGE);
  const levels = slice.items.flatMap((step) => step.levels);
  const titles = unique(
    levels.toSorted((a, b) => Number(b.holdout) - Number(a.holdout)).map(titleOf),
  );
  const stepsFor = (title: string): HistoryStep[] =>
    slice.items.toReversed().map((step) => ({
      ...step,
      levels: step.levels.filter((level) => titleOf(level) === title),
    }));
  const targets = unique(levels.map(({ target }) => target));
  const hasTargets = targets.length > 1;
  const renderScores = ({ scores }: ReviewSummary): Html[] =>
    scores.map(({ target, metric, baseline, candidate }) => (
      <div>
        {`${baseline === null ? "–" : figureBeside(baseline, candidate)} → ${figureBeside(candidate, baseline)} `}
        <span class="dim">{hasTargets ? `${metric} (${target})` : metric}</span>
      </div>
    ));
  const renderModels = ({ id }: ReviewSummary): Html[] =>
    [...(slice.items.find(({ review }) => review.id === id)?.newModels ?? [])].map(
      ([target, models]) => (
        <small>
          <Badge mood="warn">new model</Badge>{" "}
          {`${models.join(", ")}${hasTargets ? ` (${target})` : ""}`}
        </small>
      ),
    );
  return (
    <Layout title={path} section="Archive">
      <h1>{path}</h1>
      {earlierNames.length > 0 && <p>{`It was moved from ${earlierNames.join(", ")}.`}</p>}
      <p class="dim">
        {slice.pages > 1 && `${slice.items.length} of `}
        {`${plural(slice.total, "evaluation")}. `}
        {titles.length > 0 ? <Legend /> : "No benchmark scores it, so there is nothing to plot."}
      </p>
      <div class="trends">
        {titles.map((title) => (
          <article class="card">
            <h2>{title}</h2>
            <Trend name={title} steps={stepsFor(title)} allTargets={targets} />
          </article>
        ))}
      </div>
      <LogTable
        reviews={slice.items.map(({ review }) => review)}
        remark={renderModels}
        column={{ name: "Baseline → candidate", cell: renderScores }}
      />
      <Pager slice={slice} href={(to) => `${links.subject(path)}&page=${to}`} />
    </Layout>
  );
}

function titleOf({ holdout, metric }: Level): string {
  return `${holdout ? "Holdout" : "Visible cases"}: ${metric}`;
}
