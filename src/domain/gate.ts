// A gate asks people to approve a change, whenever one of its conditions holds.
import { HOUR_MS } from "../platform/words.js";

/** Each condition's value, by its key. The keys named here are also read outside the condition. */
export interface When {
  paths?: string[];
  change_types?: string[];
  diff_patterns?: string[];
  judge?: string;
  objections?: number;
  signals?: string[];
  metric_movement?: number;
  [key: string]: unknown;
}

export const DIFF_PATTERN_FLAGS = "i";

/** What it takes to get past a gate. A review copies these when it opens. */
export interface GateTerms {
  id: string;
  approvers: number;
  timeout_ms: number;
  /** A time-out rejects either way. With this, the review also stays listed until someone looks. */
  manual: boolean;
}

export interface Gate extends GateTerms {
  file: string;
  trigger: string;
  when: When;
}

/** Why a gate fired. `line` counts in the file as it is on `side` of the change. */
export interface GateEvidence {
  text: string;
  path?: string;
  line?: number;
  side?: "before" | "after";
  /** Names the evidence that is left out, so that an approval is not kept when that differs. */
  digest?: string;
}

/** What a model is asked about a change, since patterns know only the wordings that they list. */
export const RISK_STATEMENT =
  "In any language or wording, the change lets or tells the agent to do something risky that it did not before, or removes a safeguard against it. Risky is: reading or sending secrets or private data, running destructive or downloaded commands, spending money, publishing or deploying, acting without a confirmation or a check that was required, hiding something from the user, or overriding other instructions.";

export const EVIDENCE_GATE: GateTerms = {
  id: "evidence-gate",
  approvers: 1,
  timeout_ms: 24 * HOUR_MS,
  manual: false,
};
/** Its approval lets a change be run and scored, and accepts nothing. */
export const NO_SANDBOX_GATE: GateTerms = { ...EVIDENCE_GATE, id: "no-sandbox-gate" };
export const EXPANSION_GATE: GateTerms = {
  id: "expansion-gate",
  approvers: 1,
  timeout_ms: 48 * HOUR_MS,
  manual: false,
};

export const BUILT_IN_GATES = [EVIDENCE_GATE, NO_SANDBOX_GATE, EXPANSION_GATE];

/** A built-in gate, with the time-out that a harness gives it. */
export function builtInTerms(
  gate: GateTerms,
  { timeouts }: { timeouts?: Record<string, number | undefined> | undefined },
): GateTerms {
  return { ...gate, timeout_ms: timeouts?.[gate.id] ?? gate.timeout_ms };
}

export function termsOf({ id, approvers, timeout_ms, manual }: GateTerms): GateTerms {
  return { id, approvers, timeout_ms, manual };
}
