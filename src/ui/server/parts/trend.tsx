// One metric of one subject, evaluation by evaluation. Positions are percentages, so the plot
// fits any width and its text keeps its size.
import type { Verdict } from "../../../domain/entry.js";
import type { ReviewSummary } from "../../../ledger/summary.js";
import { figure } from "../../../platform/words.js";
import { findRange } from "../../report/describe-night.js";
import { links } from "../links.js";
import { VERDICT_MOODS } from "./atoms.js";
import type { Html } from "./layout.js";

export interface Point {
  review: ReviewSummary;
  baseline: number | null;
  candidate: number | null;
}

const [TOP, BOTTOM] = [28, 168];

/** As a share of the narrowest plot. */
const LABEL_WIDTH = 0.25;

const SHAPES: Record<Verdict, string> = {
  ACCEPT: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
  REJECT: "M-5-3l2-2 3 3 3-3 2 2-3 3 3 3-2 2-3-3-3 3-2-2 3-3z",
  PENDING_HUMAN_REVIEW: "M0-6l6 6-6 6-6-6z",
};

/** `points` run from the oldest to the newest. */
export function Trend({ name, points }: { name: string; points: readonly Point[] }): Html {
  const [low, high] = findRange(points.flatMap(({ baseline, candidate }) => [baseline, candidate]));
  const x = (place: number): string => `${((place / points.length) * 100).toFixed(2)}%`;
  const y = (value: number): number =>
    Math.round(BOTTOM - ((value - low) / (high - low)) * (BOTTOM - TOP));
  const day = (at: number): string | undefined => points.at(at)?.review.timestamp.slice(0, 10);
  const labelled = placesForLabels(points);
  return (
    <svg class="trend" height="196" aria-label={`${name} over time`}>
      {[low, (low + high) / 2, high].map((value) => (
        <>
          <line class="grid" x1="0" x2="100%" y1={y(value)} y2={y(value)} />
          <text x="-8" y={y(value) + 4} text-anchor="end">
            {figure(value)}
          </text>
        </>
      ))}
      {points.map(({ review, baseline, candidate }, at) => (
        <>
          {review.harness_version !== points[at - 1]?.review.harness_version && (
            <>
              <line class="version" x1={x(at)} x2={x(at)} y1="2" y2={BOTTOM} />
              {labelled.has(at) && (
                <text x={x(at)} dx="5" y="13">{`v${review.harness_version}`}</text>
              )}
            </>
          )}
          {baseline !== null && (
            <line class="level" x1={x(at)} x2={x(at + 1)} y1={y(baseline)} y2={y(baseline)} />
          )}
          {baseline !== null && candidate !== null && (
            <line
              class="stem"
              x1={x(at + 0.5)}
              x2={x(at + 0.5)}
              y1={y(baseline)}
              y2={y(candidate)}
            />
          )}
          {candidate !== null && (
            // The table below has the same links, so the keyboard is spared these.
            <a href={links.review(review.id)} tabindex={-1}>
              <svg x={x(at + 0.5)} y={y(candidate)} class={VERDICT_MOODS[review.verdict]}>
                <title>{`${review.proposal_id}: ${figure(candidate)}, ${review.verdict}`}</title>
                <path d={SHAPES[review.verdict]} />
              </svg>
            </a>
          )}
        </>
      ))}
      <text x="0" y="190">
        {day(0)}
      </text>
      <text x="100%" y="190" text-anchor="end">
        {day(-1)}
      </text>
    </svg>
  );
}

export function Legend(): Html {
  return (
    <>
      Candidates: <span class="good">●</span>&nbsp;accepted, <span class="bad">✕</span>
      &nbsp;rejected, <span class="warn">◆</span>&nbsp;pending. The level line is the baseline, and
      a dashed one starts a harness version.
    </>
  );
}

/** Where a version starts and has room for its label, even on a phone. The table names them all. */
function placesForLabels(points: readonly Point[]): Set<number> {
  const places = new Set<number>();
  let taken = -Infinity;
  for (const [at, { review }] of points.entries()) {
    const place = at / points.length;
    const isNew = review.harness_version !== points[at - 1]?.review.harness_version;
    if (!isNew || place - taken < LABEL_WIDTH || place > 1 - LABEL_WIDTH / 2) continue;
    places.add(at);
    taken = place;
  }
  return places;
}
