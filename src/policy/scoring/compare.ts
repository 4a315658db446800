// How two runs of the same cases differ, and the harness in memory that makes such runs.

import { isDeepStrictEqual } from "node:util";
import { badUsage, HarnessError, messageOf } from "../../errors.js";
import { type Outcome, type Tally, tally } from "./outcome.js";

export interface Comparison {
  regressed: string[];
  fixed: string[];
  /** In the baseline only. Lost coverage is not a pass. */
  missing: string[];
  added: string[];
  stable: boolean;
}

/** A case that starts to fail has regressed, even from unknown. Becoming unknown moves nothing. */
export function regressed(before: Outcome, now: Outcome): boolean {
  return now === false && before !== false;
}

export function compareOutcomes(
  baseline: ReadonlyMap<string, Outcome>,
  candidate: ReadonlyMap<string, Outcome>,
): Comparison {
  const comparison: Comparison = { regressed: [], fixed: [], missing: [], added: [], stable: true };
  for (const [id, now] of candidate) {
    const before = baseline.get(id);
    if (before === undefined) comparison.added.push(id);
    else if (regressed(before, now)) comparison.regressed.push(id);
    else if (before === false && now === true) comparison.fixed.push(id);
  }
  for (const id of baseline.keys()) if (!candidate.has(id)) comparison.missing.push(id);
  comparison.stable = comparison.regressed.length === 0 && comparison.missing.length === 0;
  return comparison;
}

export interface EvalCase<Input, Expected> {
  name: string;
  input: Input;
  expected: Expected;
}

export interface EvalRow<Output> {
  name: string;
  pass: Outcome;
  got?: Output;
  /** The message of what the function, or else the scorer, threw. */
  error?: string;
}

export interface EvalRun<Output> extends Omit<Tally, "pass_rate"> {
  results: EvalRow<Output>[];
  /** Null when nothing was judged. */
  passRate: number | null;
}

/** True, false, or null for "cannot tell". */
export type Scorer<Output, Expected> = (
  got: Output,
  expected: Expected,
) => Outcome | Promise<Outcome>;

/** A harness in memory: cases, a function and a scorer. It needs no repository, and gates nothing. */
export class EvalHarness<Input, Expected, Output = Expected> {
  private last: EvalRow<Output>[] | undefined;

  constructor(
    private readonly cases: readonly EvalCase<Input, Expected>[],
    private readonly scorer: Scorer<Output, Expected> = isDeepStrictEqual,
  ) {
    if (new Set(cases.map(({ name }) => name)).size === cases.length) return;
    throw new HarnessError("BAD_INPUT", {
      message: "Two cases have the same name.",
      hint: "Rename one, so that runs can be compared.",
    });
  }

  /** Runs every case afresh. One that throws fails, and the rest still run. */
  async run(fn: (input: Input) => Output | Promise<Output>): Promise<EvalRun<Output>> {
    const results: EvalRow<Output>[] = [];
    for (const testCase of this.cases) results.push(await this.attempt(testCase, fn));
    this.last = results.map((row) => ({ ...row }));
    const { pass_rate: passRate, ...counts } = tally(results.map(({ pass }) => pass));
    return { results, ...counts, passRate };
  }

  /** Compares the latest run with an earlier one. */
  compare(baseline: Pick<EvalRun<unknown>, "results"> | readonly EvalRow<unknown>[]): Comparison {
    if (this.last === undefined)
      throw badUsage("There is no run to compare yet.", "Await run() first.");
    const outcomes = (rows: readonly EvalRow<unknown>[]): Map<string, Outcome> =>
      new Map(rows.map(({ name, pass }) => [name, pass]));
    return compareOutcomes(
      outcomes("results" in baseline ? baseline.results : baseline),
      outcomes(this.last),
    );
  }

  private async attempt(
    { name, input, expected }: EvalCase<Input, Expected>,
    fn: (input: Input) => Output | Promise<Output>,
  ): Promise<EvalRow<Output>> {
    let got: Output;
    try {
      got = await fn(input);
    } catch (error) {
      return { name, pass: false, error: messageOf(error) };
    }
    try {
      const verdict = await this.scorer(got, expected);
      return { name, pass: typeof verdict === "boolean" ? verdict : null, got };
    } catch (error) {
      return { name, pass: null, got, error: messageOf(error) };
    }
  }
}
