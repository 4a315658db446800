// Practice against holdout, round by round. Positions are percentages, so the plot fits any width
// and its text keeps its size.
import type { Night } from "../../../improve/night.js";
import { figure } from "../../../platform/words.js";
import { bestSoFar, describeFate, findRange } from "../../report/describe-night.js";
import type { Html } from "./layout.js";

const [TOP, BOTTOM] = [10, 220];
const SERIES = ["practice", "holdout"] as const;
const MOST_LABELS = 10;

/** The share of the width that the rounds take. The final test has the rest. */
const ROUNDS_WIDTH = 84;
const FINAL_X = "94%";

export function NightChart({ night }: { night: Night }): Html {
  const { ideas, gain, start } = night;
  const best = bestSoFar(night);
  const from = gain?.baseline ?? 0;
  const ends = gain?.interval ? [gain.interval.low, gain.interval.high] : [];
  const [lower, upper] = ends.map((end) => Math.min(1, Math.max(0, from + end)));
  const scores = [start, ...ideas].flatMap(({ practice, holdout }) => [practice, holdout]);
  const [low, high] = findRange([...scores, lower ?? null, upper ?? null, gain?.baseline ?? null]);
  const x = (round: number): string =>
    `${(((round + 0.5) / (ideas.length + 1)) * ROUNDS_WIDTH).toFixed(2)}%`;
  const y = (value: number): number =>
    Math.round(BOTTOM - ((value - low) / (high - low)) * (BOTTOM - TOP));
  const every = Math.ceil(ideas.length / MOST_LABELS);
  const labelled = [0, ...ideas.map(({ round }) => round).filter((round) => round % every === 0)];

  const line = (key: (typeof SERIES)[number]): Html[] =>
    best.slice(1).flatMap(({ [key]: now }, at) => {
      const before = best[at]?.[key] ?? null;
      if (before === null || now === null) return [];
      return [<line x1={x(at)} x2={x(at + 1)} y1={y(before)} y2={y(now)} />];
    });
  const points = (key: (typeof SERIES)[number]): Html[] =>
    ideas.flatMap((idea) => {
      const { round, fate, [key]: value } = idea;
      if (value === null) return [];
      return [
        // The list below has the same ideas, so the keyboard is spared these.
        <a href={`#round-${round}`} tabindex={-1}>
          <svg x={x(round)} y={y(value)} class={fate === "kept" ? "chosen" : "dropped"}>
            <title>{`Round ${round}: ${key} ${figure(value)}, ${describeFate(idea)}`}</title>
            {key === "holdout" ? <circle r="4.5" /> : <rect x="-4" y="-4" width="8" height="8" />}
          </svg>
        </a>,
      ];
    });

  return (
    <svg class="trend rounds" height="246" aria-label="Practice and holdout scores by round">
      {[low, (low + high) / 2, high].map((value) => (
        <>
          <line class="grid" x1="0" x2="100%" y1={y(value)} y2={y(value)} />
          <text x="-8" y={y(value) + 4} text-anchor="end">
            {figure(value)}
          </text>
        </>
      ))}
      {SERIES.map((key) => (
        <g class={key}>{[...line(key), ...points(key)]}</g>
      ))}
      {labelled.map((round) => (
        <text x={x(round)} y="242" text-anchor="middle">
          {round === 0 ? "start" : round}
        </text>
      ))}
      {lower !== undefined && upper !== undefined && (
        <g class="final">
          <title>{`The final test: ${figure(from)} to ${figure(gain?.candidate ?? null)}`}</title>
          <line class="version" x1="87%" x2="87%" y1={TOP} y2={BOTTOM} />
          <line class="spread" x1={FINAL_X} x2={FINAL_X} y1={y(lower)} y2={y(upper)} />
          <circle class="before" cx={FINAL_X} cy={y(from)} r="4" />
          <circle cx={FINAL_X} cy={y(gain?.candidate ?? from)} r="5" />
          <text x={FINAL_X} y="242" text-anchor="middle">
            final
          </text>
        </g>
      )}
    </svg>
  );
}

export function NightLegend({ night }: { night: Night }): Html {
  const { cases, subjects, gain } = night;
  return (
    <p class="dim">
      <b class="practice">■&nbsp;Practice</b> {`(${cases.practice} cases) and `}
      <b class="holdout">●&nbsp;holdout</b> {`(${cases.holdout} cases, hidden from the proposer). `}
      {subjects.length === 1
        ? "The lines follow the best version, and hollow marks are dropped ideas."
        : "Each idea is scored on the subject that it changed. Hollow marks are dropped ideas."}
      {gain?.interval && " On the right is the final test, before and after, with its interval."}
    </p>
  );
}
