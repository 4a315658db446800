// Scores as pictures. Positions across are percentages, so a plot fits any width and its text keeps
// its size.
import type { Child } from "hono/jsx";
import type { HistoryStep } from "../../commands/audit/log.js";
import type { Night } from "../../improve/night.js";
import { unique } from "../../platform/collections.js";
import { figure } from "../../platform/words.js";
import type { MetricResult } from "../../policy/assessment.js";
import { listedVerdict } from "../report/archive.js";
import { links } from "../report/links.js";
import { bestSoFar, describeFate, findRange } from "../report/night.js";
import { toneOf } from "../report/view.js";
import type { Html } from "./text.js";

type Score = number | null | undefined;
/** A share of the width, and a score. Nothing is drawn at a score that is missing. */
type Point = [x: number, score: Score];

const percent = (share: number): string => `${(share * 100).toFixed(2)}%`;

const SHAPES = {
  circle: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
  square: "M-4-4h8v8h-8z",
  cross: "M-5-3l2-2 3 3 3-3 2 2-3 3 3 3-2 2-3-3-3 3-2-2 3-3z",
  diamond: "M0-6l6 6-6 6-6-6z",
};
type Shape = keyof typeof SHAPES;

/** An upright scale that fits some scores, and what can be drawn on it. */
class Plot {
  private readonly range: [number, number];

  constructor(
    scores: readonly Score[],
    private readonly top: number,
    private readonly bottom: number,
  ) {
    this.range = findRange(scores);
  }

  private y(score: number): number {
    const [low, high] = this.range;
    return Math.round(this.bottom - ((score - low) / (high - low)) * (this.bottom - this.top));
  }

  line(kind: string, [x1, from]: Point, [x2, to]: Point): Child {
    if (typeof from !== "number" || typeof to !== "number") return null;
    return (
      <line class={kind} x1={percent(x1)} x2={percent(x2)} y1={this.y(from)} y2={this.y(to)} />
    );
  }

  /** A list below each chart has the same links, so the keyboard is spared these. */
  mark(kind: string, shape: Shape, [x, score]: Point, title: string, href?: string): Child {
    if (typeof score !== "number") return null;
    return (
      <a href={href} tabindex={-1}>
        <svg x={percent(x)} y={this.y(score)} class={kind}>
          <title>{title}</title>
          <path d={SHAPES[shape]} />
        </svg>
      </a>
    );
  }

  divider(kind: string, x: number, top: number = this.top): Html {
    return <line class={kind} x1={percent(x)} x2={percent(x)} y1={top} y2={this.bottom} />;
  }

  /** Under the plot, unless `y` says otherwise. */
  label(text: string, x: number, anchor: string, y: number = this.bottom + 22): Html {
    return (
      <text x={percent(x)} y={y} class={anchor}>
        {text}
      </text>
    );
  }

  draw(name: string, ...parts: Child[]): Html {
    const [low, high] = this.range;
    const grid = [low, (low + high) / 2, high].map((score) => [
      this.line("grid", [0, score], [1, score]),
      this.label(figure(score), 0, "left", this.y(score) + 4),
    ]);
    return (
      <svg class="chart" height={this.bottom + 28} aria-label={name}>
        {[grid, parts]}
      </svg>
    );
  }
}

/** The shares of the width where the rounds end, and where the final test stands. */
const [ROUNDS_END, FINAL] = [0.87, 0.94];
const MOST_LABELS = 10;

/** Practice against holdout, round by round, and then the final test. */
export function NightChart({ night }: { night: Night }): Html {
  const { ideas, gain, start } = night;
  const best = bestSoFar(night);
  const ends = gain?.interval ? [gain.interval.low, gain.interval.high] : [];
  const [lower, upper] = ends.map((end) => Math.min(1, Math.max(0, (gain?.baseline ?? 0) + end)));
  const scores = [start, ...ideas].flatMap(({ practice, holdout }) => [practice, holdout]);
  const plot = new Plot([...scores, lower, upper, gain?.baseline], 10, 220);
  const x = (round: number): number => ((round + 0.5) / (ideas.length + 1)) * ROUNDS_END;
  const series = (key: "practice" | "holdout", shape: Shape): Html => {
    const parts = ideas.map((idea) => {
      const { round, fate, [key]: score } = idea;
      const title = `Round ${round}: ${key} ${figure(score)}, ${describeFate(idea)}`;
      const kind = fate === "kept" ? "chosen" : "hollow";
      return [
        plot.line("level", [x(round - 1), best[round - 1]?.[key]], [x(round), best[round]?.[key]]),
        plot.mark(kind, shape, [x(round), score], title, `#round-${round}`),
      ];
    });
    return <g class={key}>{parts}</g>;
  };
  const every = Math.ceil(ideas.length / MOST_LABELS);
  const rounds = ideas.map(({ round }) => round).filter((round) => round % every === 0);
  return plot.draw(
    "Practice and holdout scores by round",
    series("practice", "square"),
    series("holdout", "circle"),
    [0, ...rounds].map((round) => plot.label(String(round || "start"), x(round), "middle")),
    gain?.interval && (
      <g class="final">
        {plot.divider("version", ROUNDS_END)}
        {plot.line("spread", [FINAL, lower], [FINAL, upper])}
        {plot.mark("hollow", "circle", [FINAL, gain.baseline], `Before: ${figure(gain.baseline)}`)}
        {plot.mark("chosen", "circle", [FINAL, gain.candidate], `After: ${figure(gain.candidate)}`)}
        {plot.label("final", FINAL, "middle")}
      </g>
    ),
  );
}

/** As a share of the narrowest plot. */
const LABEL_WIDTH = 0.25;
/** The style sheet has this many kinds of line. */
const LINES = 3;
const VERDICT_SHAPES: Record<string, Shape> = {
  ACCEPT: "circle",
  REJECT: "cross",
  REPLACED: "square",
};

interface TrendProps {
  name: string;
  /** From the oldest to the newest, with the levels of one metric. */
  steps: readonly HistoryStep[];
  /** Those of every chart on the page, so that a target has one kind of line throughout. */
  allTargets: readonly string[];
}

/** One metric of one subject, evaluation by evaluation. */
export function Trend({ name, steps, allTargets }: TrendProps): Html {
  const all = steps.flatMap(({ levels }) => levels);
  const targets = unique(all.map(({ target }) => target));
  const kindOf = (target: string): string => `line${allTargets.indexOf(target) % LINES}`;
  const scores = all.flatMap((each) => [
    each.baseline,
    each.candidate,
    each.interval?.low,
    each.interval?.high,
  ]);
  const plot = new Plot(scores, 40, 168);
  const x = (place: number): number => place / steps.length;
  const series = (target: string, lane: number): Html => {
    const levels = steps.map((step) => step.levels.find((level) => level.target === target));
    const parts = steps.map(({ review }, at) => {
      const { baseline, candidate = null, interval } = levels[at] ?? {};
      const [middle, verdict] = [x(at + (lane + 1) / (targets.length + 1)), listedVerdict(review)];
      const title = `${review.proposal_id}: ${figure(candidate)}, ${verdict}`;
      const shape = VERDICT_SHAPES[verdict] ?? "diamond";
      return [
        plot.line("spread", [middle, interval?.low], [middle, interval?.high]),
        plot.line("level", [x(at), levels[at - 1]?.baseline], [x(at), baseline]),
        plot.line("level", [x(at), baseline], [x(at + 1), baseline]),
        plot.line("stem", [middle, baseline], [middle, candidate]),
        plot.mark(toneOf(verdict), shape, [middle, candidate], title, links.review(review.id)),
      ];
    });
    return <g class={kindOf(target)}>{parts}</g>;
  };
  // A label is written only where it has room, even on a phone. The table names them all.
  const dividers = (kind: string, top: number, labelAt: (at: number) => string | false): Child => {
    let freeFrom = 0;
    return steps.map((_step, at) => {
      const label = labelAt(at);
      if (!label) return null;
      const hasRoom = x(at) >= freeFrom && x(at) <= 1 - LABEL_WIDTH / 2;
      if (hasRoom) freeFrom = x(at) + LABEL_WIDTH;
      return [
        plot.divider(kind, x(at), top),
        hasRoom && plot.label(label, x(at), "right", top + 11),
      ];
    });
  };
  const versions = steps.map(({ review }) => review.harness_version);
  const models = steps.map(({ newModels }) => targets.filter((each) => newModels.has(each)));
  const day = (at: number): string => steps.at(at)?.review.timestamp.slice(0, 10) ?? "";
  const keys = targets.map((target) => <span class={`key ${kindOf(target)}`}>{target}</span>);
  const chart = plot.draw(
    `${name} over time`,
    dividers("version", 2, (at) => versions[at] !== versions[at - 1] && `v${versions[at]}`),
    dividers("model", 18, (at) => models[at]?.length !== 0 && "new model"),
    targets.map(series),
    [plot.label(day(0), 0, "right"), plot.label(day(-1), 1, "left")],
  );
  return <>{[keys, chart]}</>;
}

/** One metric from 0 to 1. The figures beside it say the same, so a screen reader skips it. */
export function MetricPlot(metric: MetricResult): Html {
  const { baseline, candidate, minimum, status, intervals } = metric;
  // With intervals, each side has a lane of its own, so that they do not cover each other.
  const height = intervals ? 40 : 24;
  const [upper, middle, lower] = [12, height / 2, height - 12];
  const at = (value: number): string => percent(Math.min(Math.max(value, 0), 1));
  const across = (kind: string, from: Score, to: Score, y: number): Child =>
    typeof from === "number" &&
    typeof to === "number" && <line class={kind} x1={at(from)} x2={at(to)} y1={y} y2={y} />;
  return (
    <svg class={`plot ${toneOf(status)}`} height={height} aria-hidden="true">
      {across("track", 0, 1, middle)}
      {across("allowed", minimum, 1, middle)}
      {across("interval of-baseline", intervals?.baseline?.low, intervals?.baseline?.high, upper)}
      {across("interval", intervals?.candidate?.low, intervals?.candidate?.high, lower)}
      {!intervals && across("interval", baseline, candidate, middle)}
      {baseline !== null && (
        <circle class="before" cx={at(baseline)} cy={upper} r={intervals ? 4.5 : 6.5} />
      )}
      {candidate !== null && <circle class="after" cx={at(candidate)} cy={lower} r="4.5" />}
      {minimum !== null && (
        <line class="bar" x1={at(minimum)} x2={at(minimum)} y1="1" y2={height - 1} />
      )}
    </svg>
  );
}
