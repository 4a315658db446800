// The morning report for the terminal and Markdown: the gain, the change, each idea, what needs a
// person, what the proposer may not do, and the cost.
import type { Night } from "../../improve/night.js";
import { shorten } from "../../platform/words.js";
import {
  bestSoFar,
  CHOOSING,
  concernsView,
  describeCost,
  describeFate,
  describeOutcome,
  FATE_TONES,
  findRange,
  listForbidden,
  nextAfter,
  score,
} from "./describe-night.js";
import {
  aside,
  badge,
  blocks,
  heading,
  type Line,
  list,
  next,
  section,
  table,
  text,
  title,
  toned,
  type View,
} from "./view.js";

const BARS = "▁▂▃▄▅▆▇█";
const CHART_WIDTH = 40;
const MOST_IDEAS = 40;
const MOST_LINES = 20;

export function nightView(night: Night, flags: string): View {
  const { headline, sentences, remarks } = describeOutcome(night);
  return blocks(
    title(
      night.ended === null ? toned("warn", "UNFINISHED") : badge(night.verdict),
      `: ${headline}`,
    ),
    sentences.map((each) => text(each)),
    list(remarks, MOST_LINES),
    night.diff.map((file) => [
      heading(file.path, toned("dim", ` (${file.note ?? file.status})`)),
      { kind: "diff", file },
    ]),
    section("Ideas", ideasView(night)),
    section("The best version, round by round", chartView(night)),
    section(toned("warn", "Needs a person"), concernsView(night)),
    section("Tried, and not allowed", list(listForbidden(night), MOST_LINES)),
    section(
      "Cost",
      describeCost(night).map((each) => text(each)),
    ),
    next(...nextAfter(night, flags)),
  );
}

/** Of a long night, every idea that was kept and the latest of the others. */
function ideasView({ ideas }: Night): View {
  const shown = ideas.filter(({ fate }, at) => fate === "kept" || at >= ideas.length - MOST_IDEAS);
  const rest = ideas.length - shown.length;
  return blocks(
    table(
      ["#", "idea", "practice", "holdout", "fate"],
      shown.map((idea) => [
        String(idea.round),
        shorten(idea.summary, 60) || "-",
        ...[score(idea.practice), score(idea.holdout)],
        toned(FATE_TONES[idea.fate] ?? "dim", shorten(describeFate(idea), 100)),
      ]),
    ),
    rest > 0 &&
      aside(`${rest} more were dropped. --format json and \`frostgate serve\` list them.`),
  );
}

function chartView(night: Night): View {
  if (!night.ideas.some(({ fate }) => fate === "kept")) return [];
  const levels = bestSoFar(night);
  const [low, high] = findRange(levels.flatMap(({ practice, holdout }) => [practice, holdout]));
  const bar = (value: number | null | undefined): string =>
    typeof value === "number"
      ? BARS.charAt(Math.round(((value - low) / (high - low)) * (BARS.length - 1)))
      : " ";
  const width = Math.min(CHART_WIDTH, levels.length * 3);
  const row = (key: "practice" | "holdout"): Line[] => [
    key,
    score(levels[0]?.[key] ?? null),
    Array.from({ length: width }, (_, at) =>
      bar(levels[Math.ceil(((at + 1) * levels.length) / width) - 1]?.[key]),
    ).join(""),
    score(levels.at(-1)?.[key] ?? null),
  ];
  return levels.length === 0
    ? []
    : blocks(table(["", "start", "", "end"], [row("practice"), row("holdout")]), aside(CHOOSING));
}
