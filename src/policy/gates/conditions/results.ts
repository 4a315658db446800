// The ways in which a metric can move further than a gate allows.
import * as z from "zod";
import { isAdaptive } from "../../../domain/harness.js";
import type { Result } from "../../../domain/result.js";
import { isInstant } from "../../../domain/settings.js";
import type { TrialUsage } from "../../../domain/transcript.js";
import type { SideName, SubjectResults } from "../../../domain/trial.js";
import { share as fraction } from "../../../platform/formats/fields.js";
import { figure } from "../../../platform/words.js";
import type { Assessment, SideUsage } from "../../assessment.js";
import { anchorKey } from "../../retries/record.js";
import { difference, type Estimate, exactly } from "../../scoring/confidence.js";
import { EPSILON, mean, rounded } from "../../scoring/outcome.js";
import { estimateOf, keyOf, type Metric, type Reading, type Scored } from "../../scoring/score.js";
import type { Situation } from "../../situation.js";
import { gateCondition } from "../condition.js";

interface Move {
  /** By how much it passes what is allowed. */
  excess: Estimate;
  isLoss: boolean;
  /** Continues a sentence that starts with the metric. */
  text: string;
}

export const metricMovement = gateCondition({
  key: "metric_movement",
  schema: fraction.describe("The share of its baseline by which a metric may move."),
  reads: "results",
  test: (share, situation) =>
    situation.rules.watched(situation).flatMap((scored) =>
      [...scored.candidate.metrics.keys()].flatMap((metric) =>
        movesOf(situation, scored, metric, share)
          .slice(0, 1)
          .map(({ text }) => ({
            text: `${metric} of ${scored.suite.id} ${text}`,
            path: scored.of.subject,
          })),
      ),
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
export function anchorOf(
  { history }: Situation,
  { of, suite }: Scored,
  metric: string,
): Estimate | null {
  const { anchors, sureAnchors } = history.recordOf(of.subject);
  const key = keyOf(suite, metric);
  const level = isAdaptive(of.target) ? sureAnchors[anchorKey(of.target.name, key)] : anchors[key];
  return level === undefined || of.scope !== undefined ? null : exactly(level);
}

/** The moves beyond `share`, the plainest first. */
export function movesOf(
  situation: Situation,
  scored: Scored,
  metric: string,
  share: number,
): Move[] {
  const { baseline, candidate } = scored;
  const [before, now] = [baseline?.metrics.get(metric), candidate.metrics.get(metric) as Metric];
  const anchor = anchorOf(situation, scored, metric);

  const moves: Move[] = [];
  const compare = (
    from: Estimate | null,
    reading: Reading,
    isLoss: boolean,
    say: (span: string) => string,
  ): void => {
    const to = estimateOf(now, reading);
    // Passing more regression tests is what a change is asked to do.
    if (from === null || to === null || (!isLoss && scored.suite.kind === "regression")) return;
    const { value, error } = difference(to, from, isLoss ? 1 - share : 1 + share);
    const excess = { value: isLoss ? -value : value, error };
    if (excess.value > EPSILON)
      moves.push({ excess, isLoss, text: say(span(from.value, to.value)) });
  };
  const was = (reading: Reading): Estimate | null => (before ? estimateOf(before, reading) : null);
  for (const isLoss of [true, false]) compare(was("value"), "value", isLoss, (by) => `moves ${by}`);
  compare(anchor, "value", true, (by) => `has sunk ${by} over several changes`);
  // Unknowns leave a rate as it was, so they could hide a move either way.
  compare(was("floor"), "floor", true, (by) => `falls ${by} if its unknowns are failures`);
  compare(was("ceiling"), "ceiling", false, (by) => `rises ${by} if its unknowns are passes`);
  return moves;
}

function span(from: number, to: number): string {
  const percent =
    from === 0
      ? ""
      : ` (${to > from ? "+" : ""}${Number((((to - from) / from) * 100).toFixed(1))}%)`;
  return `from ${figure(from)} to ${figure(to)}${percent}`;
}

// What each side spends on one attempt at every case, and the condition on its growth.

export const usageGrowth = gateCondition({
  key: "usage_growth",
  schema: z
    .number()
    .min(0)
    .describe("The share by which a subject's tokens or cost may grow: 0.5 is half as much again."),
  reads: "results",
  test: (share, { subjects }) =>
    subjects.flatMap((each) => growthOf(each, share).map((text) => ({ text, path: each.subject }))),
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

/** Null if no trial reported any. */
function usageOf(subjects: readonly SubjectResults[], side: SideName): SideUsage | null {
  const cases = subjects
    .flatMap((subject) => [...(subject[side]?.values() ?? [])])
    .flatMap((suite) =>
      [...suite.values()].filter((results) => results.some(({ usage }) => usage)),
    );
  if (cases.length === 0) return null;
  const total = (key: keyof TrialUsage): number | null => {
    const perCase = (results: readonly Result[]): number | null =>
      mean(results.map(({ usage }) => usage?.[key] ?? null));
    const known = cases.map(perCase).filter((value) => value !== null);
    return known.length === 0 ? null : known.reduce((sum, value) => sum + value, 0);
  };
  return {
    input_tokens: Math.round(total("input") ?? 0),
    output_tokens: Math.round(total("output") ?? 0),
    cost: rounded(total("cost")),
  };
}
