// Money is spent only when asked for by name, and never past the harness's own limits.
import { randomUUID } from "node:crypto";
import * as z from "zod";
import { DEFAULT_MAX_CALLS } from "../domain/settings.js";
import { addSpent, NOTHING_SPENT, type Spent } from "../domain/trial.js";
import { HarnessError } from "../errors.js";
import type { Journal } from "../ledger/archive/journal.js";
import { plural } from "../platform/words.js";
import type { Usage } from "../policy/evaluation.js";
import type { Price } from "../policy/next-trials.js";
import type { Spending } from "./runners/runner.js";

export const NO_USAGE: Usage = Object.freeze({ calls: 0, input_tokens: 0, output_tokens: 0 });

const noteSchema = z.object({
  to: z.enum(["here", "workers", "accounted"]),
  calls: z.number(),
  cost: z.number(),
});

type Total = z.output<typeof noteSchema>["to"];

/** What one proposal has spent over all its runs. A call counts from the moment that it starts. */
export class Budget implements Spending {
  /** `accounted` is the part of the other two that a transcript or a stored batch shows. */
  readonly totals: Record<Total, Spent> = {
    here: NOTHING_SPENT,
    workers: NOTHING_SPENT,
    accounted: NOTHING_SPENT,
  };
  private journal: Journal | undefined;
  private wasted = NOTHING_SPENT;

  constructor(readonly maxCost: number = Infinity) {}

  /**
   * Takes up what earlier runs noted in the journal, and notes there from now on. Another clone
   * has no such notes, so the archive's figures stand where they are higher.
   */
  resume(journal: Journal, archived: { stored: Spent; all: Spent }): void {
    if (this.journal !== undefined) return;
    for (const note of journal.notes()) {
      const { data } = noteSchema.safeParse(note);
      if (data !== undefined) this.count(data.to, data);
    }
    this.journal = journal;
    this.count("accounted", excess(archived.stored, this.totals.accounted));
    this.count("here", excess(archived.all, this.spent));
    this.wasted = excess(this.spent, this.totals.accounted);
  }

  /** The name under which workers count their part. */
  name(): string {
    return this.journal?.token() ?? randomUUID();
  }

  get spent(): Spent {
    const made = addSpent(this.totals.here, this.totals.workers);
    return addSpent(made, excess(this.totals.accounted, made));
  }

  add(spent: Partial<Spent>): void {
    this.count("here", spent);
  }

  count(to: Total, { calls = 0, cost = 0 }: Partial<Spent>): void {
    if (calls === 0 && cost === 0) return;
    this.totals[to] = addSpent(this.totals[to], { calls, cost });
    this.journal?.note({ to, calls, cost });
  }

  /** Notes calls whose transcripts are not stored. */
  waste(spent: Spent): void {
    this.wasted = addSpent(this.wasted, spent);
  }

  /** What was spent on those, and on attempts that were cut off. The next batch that is stored bears it. */
  takeWasted(): Spent {
    const { wasted } = this;
    this.wasted = NOTHING_SPENT;
    this.count("accounted", wasted);
    return wasted;
  }

  async close(): Promise<void> {
    await this.journal?.close();
  }

  assertLeft(): void {
    assertCostLeft(this.spent.cost, this.maxCost);
  }
}

export function assertCostLeft(spent: number, maxCost: number): void {
  if (spent < maxCost) return;
  throw new HarnessError("PAID_CALLS", {
    message: `The calls so far, in this run and any before it, have used up the harness's max_cost of $${maxCost}.`,
    hint: "Change fewer subjects at a time, or raise the limit with `frostgate expand --set max_cost=DOLLARS`.",
  });
}

/** `made` are the paid calls that the same proposal has made already. */
export function assertAffordable(
  price: number | Price,
  maxCalls: number | undefined,
  agreed: boolean | undefined,
  made: number = 0,
): void {
  const { least, likely, most } =
    typeof price === "number" ? { least: price, likely: price, most: price } : price;
  if (least === 0) return;
  const limit = maxCalls ?? DEFAULT_MAX_CALLS;
  if (made + least > limit) {
    const calls = `${most > least ? "at least " : ""}${plural(least, "paid call")}`;
    throw new HarnessError("PAID_CALLS", {
      message: `This would make ${calls}${made > 0 ? ` after the ${made} made so far` : ""}, and max_calls is ${limit}.`,
      hint: "Change fewer subjects at a time, or raise the limit with `frostgate expand --set max_calls=CALLS`.",
    });
  }
  if (agreed) return;
  const range = most > least ? ` at least, likely ${likely}, and ${most} at most` : "";
  throw new HarnessError("PAID_CALLS", {
    message: `This would make ${plural(least, "paid call")}${range}.`,
    hint: "Add --all to make them. To practise on one case, run `frostgate try --case ID`.",
  });
}

function excess(more: Spent, less: Spent): Spent {
  return { calls: Math.max(0, more.calls - less.calls), cost: Math.max(0, more.cost - less.cost) };
}
