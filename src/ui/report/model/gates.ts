import type { GateEvidence } from "../../../domain/gate.js";
import { describeDuration, plural } from "../../../platform/words.js";
import type { Firing } from "../../../policy/evaluation.js";
import type { GateStanding } from "../../../policy/reviews/review.js";
import { describeTime } from "./history.js";

export interface GateModel extends Firing, Pick<GateStanding, "state"> {
  /** Its approvals so far, and its deadline. */
  standing: string;
}

const MINUTE = 60_000;

/** A stale review waits for nobody, so its gates show no time left. */
export function gateModel(gate: Firing & GateStanding, now: number, isStale: boolean): GateModel {
  const { id, trigger, evidence } = gate;
  const state = isStale && gate.state === "open" ? "closed" : gate.state;
  return { id, trigger, evidence, state, standing: describeGate({ ...gate, state }, now) };
}

export function describeGate(gate: GateStanding, now: number): string {
  const { state, signed, approvers, deadline } = gate;
  const names = signed.length === 0 ? "" : `: ${signed.join(", ")}`;
  const count = `${signed.length} of ${plural(approvers, "approval")}${names}`;
  if (state === "open") return `${count}; ${timeLeft(Date.parse(deadline) - now)}`;
  if (state === "timed-out") return `${count}; timed out at ${describeTime(deadline)}`;
  return state === "approved" || signed.length > 0 ? count : "fired too";
}

export function describeEvidence({ text, path, line }: GateEvidence): string {
  return path === undefined ? text : `${path}${line === undefined ? "" : `:${line}`}: ${text}`;
}

/** To the minute, since nothing that shows it ticks. */
export function timeLeft(ms: number): string {
  const minutes = Math.floor((ms + 1000) / MINUTE);
  return `${minutes < 1 ? "under a minute" : describeDuration(minutes * MINUTE)} left`;
}
