// Format 1 of entries. Only two kinds had another shape than they have now.

import * as z from "zod";
import type { Batch } from "../../domain/entry.js";
import { digestSchema } from "../../domain/lock.js";

const stored = z.strictObject({ key: digestSchema, results: digestSchema, outputs: digestSchema });

/** Each side was run once, and the retry guard's extra attempts were kept as a third side. */
const subject = z
  .looseObject({
    baseline: stored.nullable(),
    candidate: stored.nullable(),
    confirmation: stored.nullable(),
  })
  .transform(({ baseline, candidate, confirmation, ...rest }) => ({
    ...rest,
    baseline: baseline && { key: baseline.key, batches: asBatches(baseline) },
    candidate: candidate && { key: candidate.key, batches: asBatches(candidate, confirmation) },
  }));

const evaluation = z.looseObject({ subjects: z.array(subject) });

export function upgradeFormat1(members: Record<string, unknown>): unknown {
  if (members.kind === "evaluation") return evaluation.safeParse(members).data;
  if (members.kind !== "measurement") return members;
  return { ...members, batch: 0, rules: 1, try: null, calls: 0, cost: 0 };
}

function asBatches(...all: (z.output<typeof stored> | null)[]): Batch[] {
  return all.flatMap((each) =>
    each === null
      ? []
      : { results: each.results, outputs: each.outputs, round: 0, calls: 0, cost: 0 },
  );
}
