// The protocol that every key of a gate's `when` follows.
import type * as z from "zod";
import type { Gate, GateEvidence } from "../../domain/gate.js";
import type { ScoredSituation } from "../situation.js";

export interface GateCondition<Value = unknown> {
  key: string;
  schema: z.ZodType<Value>;
  /** Results are measured anew when the base moves, so an approval of them is never carried over. */
  reads: "change" | "results";
  /** One sentence for each way in which it holds. The gate fires if there is any. */
  test(value: Value, situation: ScoredSituation, gate: Gate): GateEvidence[];
  /** What a gate's `trigger` may say in place of the key. */
  phrases?: readonly string[];
  /** The value that such a phrase stands for. It is given in lower case, with single spaces. */
  fromPhrase?(phrase: string): Value | undefined;
}

/** Infers the type of the value from the schema. */
export function gateCondition<Value>(condition: GateCondition<Value>): GateCondition<Value> {
  return condition;
}
