// What each side spends on one attempt at every case, and the condition on its growth.
import * as z from "zod";
import type { Result } from "../../../domain/result.js";
import { isInstant } from "../../../domain/settings.js";
import type { TrialUsage } from "../../../domain/transcript.js";
import type { SideName, SubjectResults } from "../../../domain/trial.js";
import { figure } from "../../../platform/words.js";
import type { Assessment, SideUsage } from "../../assessment.js";
import { mean, rounded } from "../../scoring/outcome.js";
import { gateCondition } from "../condition.js";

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
