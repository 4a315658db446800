// The conditions that read results: how far a metric moves, and how much more a side spends.
import * as z from "zod";
import { isAdaptive } from "../../../domain/harness.js";
import { resultsByCase } from "../../../domain/result.js";
import { isInstant } from "../../../domain/settings.js";
import type { TrialUsage } from "../../../domain/transcript.js";
import type { SideName, SubjectResults } from "../../../domain/trial.js";
import { sum } from "../../../platform/collections.js";
import { share as fraction } from "../../../platform/formats/fields.js";
import { figure } from "../../../platform/words.js";
import type { Assessment, SideUsage } from "../../assessment.js";
import type { Guard } from "../../retries/guard.js";
import { anchorKey } from "../../retries/record.js";
import { CLEAR, difference, type Estimate, exactly } from "../../scoring/confidence.js";
import { EPSILON, known, mean, rounded } from "../../scoring/outcome.js";
import { estimateOf, keyOf, type Reading, type Scored } from "../../scoring/score.js";
import { about, type Situation } from "../../situation.js";
import { gateCondition } from "../condition.js";

interface Movement {
  /** It passes what is allowed by more than noise. */
  isClear: boolean;
  isLoss: boolean;
  text: string;
}

interface WayToMove {
  reading: Reading;
  isLoss: boolean;
  /** It is measured from the anchor, not from the baseline. */
  isDrift?: true;
  verb: string;
  rest?: string;
}

const WAYS_TO_MOVE: readonly WayToMove[] = [
  { reading: "value", isLoss: true, verb: "moves" },
  { reading: "value", isLoss: false, verb: "moves" },
  {
    reading: "value",
    isLoss: true,
    verb: "has sunk",
    rest: " over several changes",
    isDrift: true,
  },
  // Unknowns leave a rate as it was, so they could hide a move either way.
  { reading: "floor", isLoss: true, verb: "falls", rest: " if its unknowns are failures" },
  { reading: "ceiling", isLoss: false, verb: "rises", rest: " if its unknowns are passes" },
];

export const metricMovement = gateCondition({
  key: "metric_movement",
  schema: fraction.describe("The share of its baseline by which a metric may move."),
  reads: "results",
  test: (share, situation) =>
    situation.rules.watched(situation).flatMap((scored) =>
      [...scored.candidate.metrics.keys()].flatMap((metric) => {
        const [move] = movesOf(situation, scored, metric, share);
        return move ? { text: move.text, path: scored.of.subject } : [];
      }),
    ),
  phrases: ["Metric movement > 10% (positive or negative)"],
  fromPhrase(phrase) {
    const pattern = /^metric movement > ?(\d+(?:\.\d+)?) ?%( \(positive or negative\))?$/;
    const percent = pattern.exec(phrase)?.[1];
    return percent === undefined ? undefined : Number(percent) / 100;
  },
});

/** The share by which the strictest gate lets a metric move. Undefined if no gate watches that. */
export function allowedMovement({ harness }: Pick<Situation, "harness">): number | undefined {
  const shares = harness.gates.flatMap(({ when }) => when.metric_movement ?? []);
  return shares.length === 0 ? undefined : Math.min(...shares);
}

/** Whether some metric of a suite has fallen far enough to fire a gate. */
export function losesTooMuch(situation: Situation, scored: Scored): boolean {
  const share = allowedMovement(situation);
  if (share === undefined) return false;
  return [...scored.candidate.metrics.keys()].some((metric) =>
    movesOf(situation, scored, metric, share).some(({ isLoss }) => isLoss),
  );
}

/** The level from which drift over several changes is measured. */
export function anchorOf({ history }: Guard, { of, suite }: Scored, name: string): Estimate | null {
  const { anchors, sureAnchors } = history.recordOf(of.subject);
  const key = keyOf(suite, name);
  const level = isAdaptive(of.target) ? sureAnchors[anchorKey(of.target.name, key)] : anchors[key];
  return level === undefined || of.scope !== undefined ? null : exactly(level);
}

/** The moves beyond `share`, the plainest first. */
export function movesOf(guard: Guard, scored: Scored, metric: string, share: number): Movement[] {
  const { suite, baseline, candidate } = scored;
  const [before, now] = [baseline?.metrics.get(metric), candidate.metrics.get(metric)];
  return WAYS_TO_MOVE.flatMap(({ reading, isLoss, verb, rest = "", isDrift }) => {
    const from = isDrift ? anchorOf(guard, scored, metric) : estimateOf(before, reading);
    const to = estimateOf(now, reading);
    // Passing more regression tests is what a change is asked to do.
    if (from === null || to === null || (!isLoss && suite.kind === "regression")) return [];
    const { value, error } = difference(to, from, isLoss ? 1 - share : 1 + share);
    const excess = isLoss ? -value : value;
    if (excess <= EPSILON) return [];
    const text = `${metric} of ${suite.id} ${verb} ${span(from.value, to.value)}${rest}`;
    return { isClear: excess > CLEAR * error, isLoss, text };
  });
}

function span(from: number, to: number): string {
  const percent = `${to > from ? "+" : ""}${Number((((to - from) / from) * 100).toFixed(1))}%`;
  return `from ${figure(from)} to ${figure(to)}${from === 0 ? "" : ` (${percent})`}`;
}

export const usageGrowth = gateCondition({
  key: "usage_growth",
  schema: z
    .number()
    .min(0)
    .describe("The share by which a subject's tokens or cost may grow: 0.5 is half as much again."),
  reads: "results",
  test: (share, { subjects }) =>
    subjects.flatMap((each) => about(each.subject, growthOf(each, share))),
});

export function usageBySide(subjects: readonly SubjectResults[]): Assessment["usage_by_side"] {
  const run = subjects.filter(
    ({ target, candidate }) => candidate !== null && !isInstant(target.traits),
  );
  const candidate = usageOf(run, "candidate");
  return candidate === null ? undefined : { baseline: usageOf(run, "baseline"), candidate };
}

function growthOf(subject: SubjectResults, share: number): string[] {
  const [before, now] = [usageOf([subject], "baseline"), usageOf([subject], "candidate")];
  if (before === null || subject.candidate === null) return [];
  if (now === null) return ["it reports no usage, where the base does"];
  const tokens = (usage: SideUsage): number => usage.input_tokens + usage.output_tokens;
  const figures = [
    ["its tokens grow", tokens(before), tokens(now)],
    ["its cost in dollars grows", before.cost, now.cost],
  ] as const;
  return figures.flatMap(([what, from, to]) =>
    from && to && to > from * (1 + share)
      ? `${what} from ${figure(from)} to ${figure(to)} (+${Math.round((to / from - 1) * 100)}%)`
      : [],
  );
}

/** What one attempt at every case takes. Null if no trial reported any. */
function usageOf(subjects: readonly SubjectResults[], side: SideName): SideUsage | null {
  const cases = subjects
    .flatMap((subject) => resultsByCase(subject[side]))
    .filter((results) => results.some(({ usage }) => usage));
  if (cases.length === 0) return null;
  const total = (key: keyof TrialUsage): number | null => {
    const means = known(
      cases.map((results) => mean(results.map(({ usage }) => usage?.[key] ?? null))),
    );
    return means.length === 0 ? null : sum(means);
  };
  return {
    input_tokens: Math.round(total("input") ?? 0),
    output_tokens: Math.round(total("output") ?? 0),
    cost: rounded(total("cost")),
  };
}
