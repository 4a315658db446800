// The seams: every step at which one version of the rules may differ from another.

import type { Harness } from "../domain/harness.js";
import type { GradingRules } from "../measure/checks/grade.js";
import type { PlacedChange } from "../subjects/placed.js";

export interface Rules {
  grading: GradingRules;
  history: HistoryRules;
}

/** How `verify --history` reads a commit. The planner is today's, and these narrow what it finds. */
export interface HistoryRules {
  needsAccept(change: PlacedChange, harness: Harness): boolean;
  /** Whether the runners were given this change, as opposed to the base's file. */
  isShown(change: PlacedChange): boolean;
  /** Whether an approval covers only the first time that its change lands. */
  spendsApprovals: boolean;
}
