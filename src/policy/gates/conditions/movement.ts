// The ways in which a metric can move further than a gate allows.
import { isAdaptive } from "../../../domain/harness.js";
import { share as fraction } from "../../../platform/formats/fields.js";
import { figure } from "../../../platform/words.js";
import { anchorKey } from "../../retries/record.js";
import { difference, type Estimate, exactly } from "../../scoring/confidence.js";
import { EPSILON } from "../../scoring/outcome.js";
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
