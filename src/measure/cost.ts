// What calls cost, and the harness's limit on that.
import type { RunnerConfig } from "../domain/settings.js";
import { costOf, type TokenPrice, type Transcript } from "../domain/transcript.js";
import { HarnessError } from "../errors.js";
import type { Spending } from "./runners/runner.js";

/** The dollars that one evaluation may spend, and has spent. */
export class Budget implements Spending {
  spent = 0;

  constructor(readonly limit: number = Infinity) {}

  get left(): number {
    return this.limit - this.spent;
  }

  add(dollars: number): void {
    this.spent += dollars;
  }

  assertLeft(): void {
    if (this.left <= 0) throw overBudget(this.limit);
  }
}

export function overBudget(limit: number): HarnessError {
  return new HarnessError("PAID_CALLS", {
    message: `The calls so far have used up the harness's max_cost of $${limit}.`,
    hint: "Change fewer subjects at a time, or raise the limit with `frostgate expand --set max_cost=DOLLARS`.",
  });
}

/** Makes a call within the budget, and puts its cost in its transcript if the runner has a price. */
export async function priced(
  runner: RunnerConfig,
  budget: Spending | undefined,
  call: (budget: Spending | undefined) => Promise<Transcript>,
): Promise<Transcript> {
  const price = runner.price as TokenPrice | undefined;
  if (price === undefined) return call(undefined);
  const limited = budget?.limit === Infinity ? undefined : budget;
  await limited?.assertLeft();
  // An agent pays as it goes, so that it can be stopped in mid-attempt.
  let paid = 0;
  const transcript = await call(
    limited && {
      limit: limited.limit,
      assertLeft: () => limited.assertLeft(),
      add(dollars) {
        paid += dollars;
        return limited.add(dollars);
      },
    },
  );
  const { usage, ending } = transcript;
  if (usage === undefined) {
    if (limited !== undefined && ending === "answered" && paid === 0) throw uncounted(runner);
    return transcript;
  }
  const cost = costOf(usage, price);
  await budget?.add(Math.max(0, cost - paid));
  return { ...transcript, usage: { ...usage, cost } };
}

function uncounted({ type }: RunnerConfig): HarnessError {
  return new HarnessError("RUNNER_FAILED", {
    message: `The ${type} runner reported no tokens, so max_cost cannot be kept.`,
    hint: "Have it report its usage, or limit the harness with max_calls in place of max_cost.",
  });
}
