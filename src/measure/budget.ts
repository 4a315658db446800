// Money is spent only when asked for by name, and never past the harness's own limit.

import type { Transcript } from "../domain/transcript.js";
import { HarnessError } from "../errors.js";
import { plural } from "../platform/words.js";
import type { Usage } from "../policy/evaluation.js";
import type { Price } from "../policy/next-trials.js";
import type { Call } from "./executor.js";

export const NO_USAGE: Usage = Object.freeze({ calls: 0, input_tokens: 0, output_tokens: 0 });

export function assertAffordable(
  price: number | Price,
  limit: number | undefined,
  agreed: boolean | undefined,
): void {
  const { least, likely, most } =
    typeof price === "number" ? { least: price, likely: price, most: price } : price;
  if (least > (limit ?? Infinity)) {
    throw new HarnessError("PAID_CALLS", {
      message: `This would make ${most > least ? "at least " : ""}${plural(least, "paid call")}, and the harness's max_calls is ${limit}.`,
      hint: "Change fewer subjects at a time, or raise the limit with `frostgate expand --set max_calls=CALLS`.",
    });
  }
  if (least > 0 && !agreed) {
    const range = most > least ? ` at least, likely ${likely}, and ${most} at most` : "";
    throw new HarnessError("PAID_CALLS", {
      message: `This would make ${plural(least, "paid call")}${range}.`,
      hint: "Add --all to make them. To practise on one case, run `frostgate try --case ID`.",
    });
  }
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
