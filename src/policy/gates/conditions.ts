// Every gate condition. The list builds the schema, so a key that loads is always tested.
import type { Gate, GateEvidence } from "../../domain/gate.js";
import type { ScoredSituation } from "../situation.js";
import type { GateCondition } from "./condition.js";
import {
  changeTypes,
  diffPatterns,
  judge,
  objections,
  paths,
  signals,
} from "./conditions/change.js";
import { metricMovement, usageGrowth } from "./conditions/results.js";

/** In the order in which their evidence is listed. */
export const GATE_CONDITIONS: readonly GateCondition[] = [
  signals,
  paths,
  diffPatterns,
  changeTypes,
  metricMovement,
  usageGrowth,
  judge,
  objections,
];

export function conditionsIn({ when }: Gate): GateCondition[] {
  return GATE_CONDITIONS.filter(({ key }) => when[key] !== undefined);
}

/** Why a gate fires. Empty if it does not. */
export function testGate(gate: Gate, situation: ScoredSituation): GateEvidence[] {
  return conditionsIn(gate).flatMap(({ key, test }) => test(gate.when[key], situation, gate));
}
