// The morning report: the gain, the change, each idea, what needs a person, what the proposer may
// not do, and the cost.
import {
  FATES,
  type Fate,
  type Idea,
  type Levels,
  type Night,
  STOPS,
} from "../../improve/night.js";
import { describeDuration, figure, plural, shorten, signed, someOf } from "../../platform/words.js";
import { findWayForward, type Suggestion, suggestRecovery, toCommands } from "./next.js";
import {
  describeDollars,
  describeEvidence,
  describeGate,
  diffView,
  listGates,
  listRemarks,
} from "./review.js";
import { bracketed } from "./scores.js";
import {
  aside,
  badge,
  type Line,
  list,
  next,
  type Span,
  section,
  type Tone,
  table,
  text,
  title,
  toned,
  type View,
} from "./view.js";

export const CHOOSING =
  "These scores chose the ideas, so they flatter. Only the final test counts.";

/** An idea that only did not help has no colour. */
export const FATE_TONES: Partial<Record<Fate, Tone>> = {
  kept: "good",
  broke_test: "bad",
  copied: "bad",
  crashed: "warn",
  timed_out: "warn",
  unusable: "warn",
};

const BARS = "▁▂▃▄▅▆▇█";
const CHART_WIDTH = 40;
const MOST_IDEAS = 40;
const MOST_LINES = 20;
const MOST_EVIDENCE = 5;

export function nightView(night: Night, flags: string): View {
  const { verdict, headline, body } = describeOutcome(night);
  return [
    title(verdict, `: ${headline}`),
    body,
    night.diff.map((file) => diffView(file)),
    section("Ideas", ideasView(night)),
    section("The best version, round by round", chartView(night)),
    closingView(night, flags),
  ];
}

export function describeOutcome(night: Night): { verdict: Span; headline: string; body: View } {
  const { reason, gain, evaluation, cases } = night;
  const verdict = badge(night.ended === null ? "UNFINISHED" : night.verdict);
  const remarks = evaluation ? [...evaluation.problems, ...listRemarks(evaluation)] : [];
  const body = [keptView(night), list([...remarks, ...night.notes], MOST_LINES)];
  if (!gain?.interval || gain.delta === null) return { verdict, headline: reason, body };
  const { word, delta, interval, baseline, candidate } = gain;
  const size = signed(delta) + bracketed(interval, signed);
  const where = cases.split ? "the cases that were set aside" : "the holdout";
  const moved = `The final test went from ${score(baseline)} to ${score(candidate)} on ${where}, in fresh trials.`;
  const headline = `${night.verdict === "REJECT" ? reason : word}, ${size}`;
  return { verdict, headline, body: [text(moved), body] };
}

function keptView({ ideas, branch, verdict, evaluation, base }: Night): View {
  if (evaluation === null) return null;
  const kept = ideas.filter(({ fate }) => fate === "kept").length;
  const count = `It kept ${kept} of ${plural(ideas.length, "idea")}`;
  if (branch === null)
    return text(count, ". The change below did not pass, so there is no branch.");
  if (verdict === "REJECT") return text(count, `. Do not merge their branch, ${branch}.`);
  if (evaluation.applied !== null || evaluation.merged)
    return text(count, `, which have landed on ${evaluation.applied?.branch ?? base.ref}.`);
  return text(count, `, on the branch ${branch}.`);
}

export function score(value: number | null = null): string {
  return value === null ? "-" : figure(value);
}

export function describeFate({ fate, detail }: Idea): string {
  // What was copied is listed with all else that is not allowed.
  return detail === "" || fate === "copied" ? FATES[fate] : `${FATES[fate]}: ${detail}`;
}

/** Of a long night, every idea that was kept and the latest of the others. */
function ideasView({ ideas }: Night): View {
  const shown = ideas.filter(({ fate }, at) => fate === "kept" || at >= ideas.length - MOST_IDEAS);
  const rest = ideas.length - shown.length;
  const rows = shown.map((idea) => [
    String(idea.round),
    shorten(idea.summary, 60) || "-",
    score(idea.practice),
    score(idea.holdout),
    toned(FATE_TONES[idea.fate] ?? "dim", shorten(describeFate(idea), 100)),
  ]);
  return [
    table(["#", "idea", "practice", "holdout", "fate"], rows),
    rest > 0 &&
      aside(`${rest} more were dropped. --format json and \`frostgate serve\` list them.`),
  ];
}

/** The scores of the best version at the start and after each round. Several subjects have no one score. */
export function bestSoFar({ start, ideas, subjects }: Night): Levels[] {
  let best = start;
  const later = ideas.map((idea) => {
    if (idea.fate === "kept") best = idea;
    return best;
  });
  return subjects.length === 1 ? [start, ...later] : [];
}

/** The tenths around some scores, so that a small move can be seen. */
export function findRange(values: readonly (number | null | undefined)[]): [number, number] {
  const known = values.filter((value) => typeof value === "number");
  if (known.length === 0) return [0, 1];
  const low = Math.min(Math.floor(Math.min(...known) * 10), 9);
  return [low / 10, Math.max(Math.ceil(Math.max(...known) * 10), low + 1) / 10];
}

function chartView(night: Night): View {
  const levels = bestSoFar(night);
  if (levels.every((best) => best === night.start)) return null;
  const [low, high] = findRange(levels.flatMap(({ practice, holdout }) => [practice, holdout]));
  const width = Math.min(CHART_WIDTH, levels.length * 3);
  const row = (key: keyof Levels): Line[] => {
    const bars = Array.from({ length: width }, (_, at) => {
      const value = levels[Math.ceil(((at + 1) * levels.length) / width) - 1]?.[key] ?? null;
      if (value === null) return " ";
      return BARS.charAt(Math.round(((value - low) / (high - low)) * (BARS.length - 1)));
    });
    return [key, score(night.start[key]), bars.join(""), score(levels.at(-1)?.[key])];
  };
  return [table(["", "start", "", "end"], [row("practice"), row("holdout")]), aside(CHOOSING)];
}

/** All that follows the ideas. */
export function closingView(night: Night, flags: string): View {
  const { id, calls, calls_by_use: use, cost, started, ended, stopped, proposer } = night;
  const forbidden = night.ideas.flatMap(({ round, fate, detail, refused }) => [
    ...refused.map(({ path, why }) => `Round ${round} changed ${path}. That was left out: ${why}`),
    fate === "copied" && `Round ${round} was dropped unrun: ${detail}`,
  ]);
  const money = cost === null ? "" : ` and ${describeDollars(cost)}`;
  const spent = `${plural(calls, "call")}${money}: ${use.proposing} to propose (${proposer}), ${use.choosing} to choose, ${use.final_test} for the final test.`;
  const took = ended && ` took ${describeDuration(Date.parse(ended) - Date.parse(started))}, and`;
  const why = stopped && text(`Night ${id}`, took, ` stopped because ${STOPS[stopped]}.`);
  return [
    section(toned("warn", "Needs a person"), concernsView(night)),
    section("Tried, and not allowed", list(forbidden, MOST_LINES, ", in --format json")),
    section("Cost", text(spent), why),
    next(...toCommands(suggestNext(night), flags)),
  ];
}

/** Each gate that still holds the branch, with the rounds that brought it. */
function concernsView({ needs_person: concerns, evaluation }: Night): View {
  const gates = evaluation === null || evaluation.stale ? [] : listGates(evaluation);
  if (!gates.some(({ state }) => state === "open" || state === "timed-out")) return null;
  return concerns.map(({ id, evidence, rounds }) => {
    const gate = gates.find((each) => each.id === id && each.state !== "approved");
    if (gate === undefined) return null;
    const named = `${rounds.length === 1 ? "round" : "rounds"} ${someOf(rounds.map(String))}`;
    const cause = `, for ${rounds.length > 0 ? named : "the whole change"}`;
    const lines = evidence.map((each) => describeEvidence(each));
    return [
      text(toned("strong", id), cause, toned("dim", ` (${describeGate(gate, Date.now())})`)),
      list(lines, MOST_EVIDENCE),
    ];
  });
}

function suggestNext({ branch, evaluation, ended, diff }: Night): Suggestion[] {
  if (evaluation === null || ended === null) return [];
  const show: Suggestion = [`show ${evaluation.id}`, "the final test's scores"];
  if (branch !== null) return [show, ...findWayForward({ ...evaluation, diff }).commands];
  const recover = evaluation.improvement_delta.word === "better" && suggestRecovery(evaluation);
  if (!recover) return [show, ["doctor", "what gain the suites can show"]];
  return [show, recover, [`evaluate --again ${evaluation.id}`, "then proposes this change anew"]];
}
