// Money is spent only when asked for by name, and never past the harness's own limits.
import { randomUUID } from "node:crypto";
import * as z from "zod";
import { DEFAULT_MAX_CALLS, type RunnerConfig } from "../domain/settings.js";
import { costOf, type TokenPrice, type Transcript } from "../domain/transcript.js";
import { NOTHING_SPENT, type Spent } from "../domain/trial.js";
import { HarnessError } from "../errors.js";
import type { Journal } from "../ledger/archive/journal.js";
import { plural } from "../platform/words.js";
import type { Usage } from "../policy/evaluation.js";
import type { Price } from "../policy/next-trials.js";
import { traitsOf } from "./runners/kinds.js";
import type { Request, Spending } from "./runners/runner.js";

export const NO_USAGE: Usage = Object.freeze({ calls: 0, input_tokens: 0, output_tokens: 0 });

const noteSchema = z.object({
  to: z.enum(["here", "workers", "accounted"]),
  calls: z.number(),
  cost: z.number(),
});

/** What the price of a call depends on. */
interface Call {
  runner: RunnerConfig;
  request: Request;
  asksVersion?: boolean | undefined;
}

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
    const made = sum(this.totals.here, this.totals.workers);
    return sum(made, excess(this.totals.accounted, made));
  }

  add(spent: Partial<Spent>): void {
    this.count("here", spent);
  }

  count(to: Total, { calls = 0, cost = 0 }: Partial<Spent>): void {
    if (calls === 0 && cost === 0) return;
    this.totals[to] = sum(this.totals[to], { calls, cost });
    this.journal?.note({ to, calls, cost });
  }

  /** Notes calls whose transcripts are not stored. */
  waste(spent: Spent): void {
    this.wasted = sum(this.wasted, spent);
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

/** Makes a call within the budget, and puts its cost in its transcript if the runner has a price. */
export async function metered(
  call: Call,
  budget: Spending | undefined,
  run: (budget: Spending | undefined) => Promise<Transcript>,
): Promise<Transcript> {
  const price = call.runner.price as TokenPrice | undefined;
  const { calls } = spentOnCall(call);
  if (calls === 0 && price === undefined) return run(undefined);
  const capped = price !== undefined && budget?.maxCost !== Infinity ? budget : undefined;
  await capped?.assertLeft();
  await budget?.add({ calls });
  // An agent pays as it goes, so that it can be stopped in mid-attempt.
  let paid = 0;
  const onTheWay = capped && {
    maxCost: capped.maxCost,
    assertLeft: () => capped.assertLeft(),
    add(spent: Partial<Spent>) {
      paid += spent.cost ?? 0;
      return capped.add(spent);
    },
  };
  const transcript = await run(onTheWay).catch(async (error: unknown) => {
    // A provider that is down bills nothing, but a subject may only be saying that it is.
    const isOutage = error instanceof HarnessError && error.code === "RUNNER_FAILED";
    if (isOutage && paid === 0 && !traitsOf(call.runner).reportsOutages)
      await budget?.add({ calls: -calls });
    throw error;
  });
  const { usage, ending } = transcript;
  if (price === undefined) return transcript;
  if (usage === undefined) {
    if (capped === undefined || ending !== "answered" || paid > 0) return transcript;
    throw new HarnessError("RUNNER_FAILED", {
      message: `The ${call.runner.type} runner reported no tokens, so max_cost cannot be kept.`,
      hint: "Have it report its usage, or limit the harness with max_calls in place of max_cost.",
    });
  }
  const cost = costOf(usage, price);
  await budget?.add({ cost: Math.max(0, cost - paid) });
  return { ...transcript, usage: { ...usage, cost } };
}

/** What a call counts as against the limits. A cost that its runner only reports is no part of that. */
export function spentOnCall(
  { runner, request, asksVersion }: Call,
  transcript?: Transcript,
): Spent {
  return {
    calls: traitsOf(runner).paid && !asksVersion ? (request.turns?.length ?? 1) : 0,
    cost: runner.price === undefined ? 0 : (transcript?.usage?.cost ?? 0),
  };
}

function sum(a: Spent, b: Spent): Spent {
  return { calls: a.calls + b.calls, cost: a.cost + b.cost };
}

function excess(more: Spent, less: Spent): Spent {
  return { calls: Math.max(0, more.calls - less.calls), cost: Math.max(0, more.cost - less.cost) };
}

/** Each turn of a case is a call, as in its price. A case that its runner cannot take makes none. */
export function addUsage(
  usage: Usage,
  { ending, usage: tokens }: Transcript,
  { request }: Call,
): Usage {
  const calls = ending === "unsupported" ? 0 : (request.turns?.length ?? 1);
  const { input = 0, output = 0, cost } = tokens ?? {};
  return sumUsage([
    usage,
    { calls, input_tokens: input, output_tokens: output, ...(cost && { cost }) },
  ]);
}

export function sumUsage(usages: readonly Usage[]): Usage {
  const total = (key: keyof Usage): number =>
    usages.reduce((sum, usage) => sum + (usage[key] ?? 0), 0);
  return {
    calls: total("calls"),
    input_tokens: total("input_tokens"),
    output_tokens: total("output_tokens"),
    ...(total("cost") > 0 && { cost: total("cost") }),
  };
}
