// The first format of entries, reports, results and the shared branch. Reports under rules 2 have it too.
import * as z from "zod";
import type { Batch } from "../../domain/entry.js";
import { digestSchema } from "../../domain/lock.js";
import type { RemoteOptions } from "../../ledger/archive/remote.js";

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

const evaluation = z.looseObject({ kind: z.literal("evaluation"), subjects: z.array(subject) });

const measurement = z
  .looseObject({ kind: z.literal("measurement") })
  .transform((event) => ({ ...event, batch: 0, rules: 1, try: null, calls: 0, cost: 0 }));

const unchanged = z.looseObject({ kind: z.string().refine((kind) => kind !== "evaluation") });

const items = z.array(z.looseObject({}));
const suitesById = z.record(z.string(), z.looseObject({ cases: items, details: items.optional() }));

/** A report held its suites as `--format json` prints them. */
const assessment = z
  .looseObject({ benchmarks: suitesById, regressions: suitesById })
  .transform(({ benchmarks, regressions, ...rest }) => ({
    ...rest,
    suites: [
      ...Object.entries(benchmarks).map(([id, { scores: _s, minimum_met: _m, ...suite }]) => ({
        ...suite,
        id,
        kind: "benchmark",
      })),
      ...Object.entries(regressions).map(([id, { details = [], ...suite }]) => {
        let missed = 0;
        const cases = suite.cases.map((each) => (each.pass ? each : details[missed++]));
        return { ...suite, id, kind: "regression", metrics: [], cases };
      }),
    ],
  }));

/** An attempt was only its grades, which told of a time-out only in words. */
const attempt = z
  .array(z.looseObject({ notes: z.array(z.string()).optional() }))
  .transform((grades) => ({
    grades: grades.map((grade) =>
      grade.notes?.some((note) => note.includes("a regular expression timed out"))
        ? { ...grade, timedOut: true }
        : grade,
    ),
  }));

export const FORMAT_1 = {
  entry: z.union([evaluation, measurement, unchanged]),
  report: z.looseObject({ assessment }),
  results: z.looseObject({ attempts: z.array(attempt) }),
};

function asBatches(...all: (z.output<typeof stored> | null)[]): Batch[] {
  return all.flatMap((each) =>
    each === null
      ? []
      : { results: each.results, outputs: each.outputs, round: 0, calls: 0, cost: 0 },
  );
}

/** Ends log.jsonl, so that Frostgate 1.0 asks to be upgraded, and does not go on with the old log. */
const MOVED = Buffer.from(
  `{"format":2,"note":"The log goes on in the entries.jsonl of each commit on this branch."}\n`,
);

/** Each commit held the whole log. */
export const BRANCH_1: RemoteOptions["earlierLayout"] = {
  async readLog(snapshot) {
    const whole = (await snapshot.read("log.jsonl")) ?? Buffer.alloc(0);
    return whole.subarray(-MOVED.length).equals(MOVED) ? whole.subarray(0, -MOVED.length) : whole;
  },
  async retire(snapshot) {
    return [["log.jsonl", Buffer.concat([await this.readLog(snapshot), MOVED])]];
  },
};
