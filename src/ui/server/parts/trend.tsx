// One metric of one subject, evaluation by evaluation. Positions are percentages, so the plot
// fits any width and its text keeps its size.
import type { HistoryStep } from "../../../commands/audit/log.js";
import type { Verdict } from "../../../domain/entry.js";
import { figure, unique } from "../../../platform/words.js";
import { findRange } from "../../report/describe-night.js";
import { links } from "../links.js";
import { VERDICT_MOODS } from "./atoms.js";
import type { Html } from "./layout.js";

const [TOP, BOTTOM] = [40, 168];

/** As a share of the narrowest plot. */
const LABEL_WIDTH = 0.25;

const SHAPES: Record<Verdict, string> = {
  ACCEPT: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
  REJECT: "M-5-3l2-2 3 3 3-3 2 2-3 3 3 3-2 2-3-3-3 3-2-2 3-3z",
  PENDING_HUMAN_REVIEW: "M0-6l6 6-6 6-6-6z",
};

/** The style sheet has this many kinds of line. */
const LINES = 3;

interface TrendProps {
  name: string;
  /** From the oldest to the newest, with the levels of one metric. */
  steps: readonly HistoryStep[];
  /** Those of every chart on the page, so that a target has one kind of line throughout. */
  allTargets: readonly string[];
}

export function Trend({ name, steps, allTargets }: TrendProps): Html {
  const all = steps.flatMap(({ levels }) => levels);
  const targets = unique(all.map(({ target }) => target));
  const kindOf = (target: string): string => `line${allTargets.indexOf(target) % LINES}`;
  const [low, high] = findRange(
    all.flatMap(({ baseline, candidate, interval }) => [
      baseline,
      candidate,
      interval?.low ?? null,
      interval?.high ?? null,
    ]),
  );
  const x = (place: number): string => `${((place / steps.length) * 100).toFixed(2)}%`;
  const y = (value: number): number =>
    Math.round(BOTTOM - ((value - low) / (high - low)) * (BOTTOM - TOP));
  const day = (at: number): string | undefined => steps.at(at)?.review.timestamp.slice(0, 10);
  const versions = steps.map(({ review }, at) =>
    review.harness_version === steps[at - 1]?.review.harness_version
      ? ""
      : `v${review.harness_version}`,
  );
  const models = steps.map(({ newModels }) =>
    targets.some((target) => newModels.has(target)) ? "new model" : "",
  );
  const marks = (kind: string, labels: readonly string[], top: number): Html[] => {
    const labelled = placesForLabels(labels);
    return labels.map((label, at) => (
      <>
        {label !== "" && <line class={kind} x1={x(at)} x2={x(at)} y1={top} y2={BOTTOM} />}
        {labelled.has(at) && (
          <text x={x(at)} dx="5" y={top + 11}>
            {label}
          </text>
        )}
      </>
    ));
  };
  const line = (target: string, lane: number): Html => {
    const levels = steps.map((step) => step.levels.find((level) => level.target === target));
    const points = steps.map(({ review }, at) => {
      const { baseline = null, candidate = null, interval = null } = levels[at] ?? {};
      const before = levels[at - 1]?.baseline ?? null;
      const middle = x(at + (lane + 1) / (targets.length + 1));
      const upright = (
        kind: string,
        across: string,
        from: number | null,
        to: number | null,
      ): Html | false =>
        from !== null &&
        to !== null && <line class={kind} x1={across} x2={across} y1={y(from)} y2={y(to)} />;
      return (
        <>
          {interval && upright("spread", middle, interval.low, interval.high)}
          {upright("level", x(at), before, baseline)}
          {baseline !== null && (
            <line class="level" x1={x(at)} x2={x(at + 1)} y1={y(baseline)} y2={y(baseline)} />
          )}
          {upright("stem", middle, baseline, candidate)}
          {candidate !== null && (
            // The table below has the same links, so the keyboard is spared these.
            <a href={links.review(review.id)} tabindex={-1}>
              <svg x={middle} y={y(candidate)} class={VERDICT_MOODS[review.verdict]}>
                <title>{`${review.proposal_id}: ${figure(candidate)}, ${review.verdict}`}</title>
                <path d={SHAPES[review.verdict]} />
              </svg>
            </a>
          )}
        </>
      );
    });
    return <g class={kindOf(target)}>{points}</g>;
  };
  return (
    <>
      {targets.map((target) => (
        <span class={`key ${kindOf(target)}`}>
          <svg width="24" height="10" aria-hidden="true">
            <line class="level" x1="0" x2="24" y1="5" y2="5" />
          </svg>
          {` ${target}`}
        </span>
      ))}
      <svg class="trend" height="196" aria-label={`${name} over time`}>
        {[low, (low + high) / 2, high].map((value) => (
          <>
            <line class="grid" x1="0" x2="100%" y1={y(value)} y2={y(value)} />
            <text x="-8" y={y(value) + 4} text-anchor="end">
              {figure(value)}
            </text>
          </>
        ))}
        {marks("version", versions, 2)}
        {marks("model", models, 18)}
        {targets.map(line)}
        <text x="0" y="190">
          {day(0)}
        </text>
        <text x="100%" y="190" text-anchor="end">
          {day(-1)}
        </text>
      </svg>
    </>
  );
}

export function Legend(): Html {
  return (
    <>
      Candidates: <span class="good">●</span>&nbsp;accepted, <span class="bad">✕</span>
      &nbsp;rejected, <span class="warn">◆</span>&nbsp;pending, on a band for the 95% interval where
      outputs vary. Each target's line is its baseline. Upright lines start a harness version or a
      new model, across which scores do not compare.
    </>
  );
}

/** Where a label has room, even on a phone. The table names them all. */
function placesForLabels(labels: readonly string[]): Set<number> {
  const places = new Set<number>();
  let taken = -Infinity;
  for (const [at, label] of labels.entries()) {
    const place = at / labels.length;
    if (label === "" || place - taken < LABEL_WIDTH || place > 1 - LABEL_WIDTH / 2) continue;
    places.add(at);
    taken = place;
  }
  return places;
}
