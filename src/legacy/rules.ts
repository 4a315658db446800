// Every step at which one version of the rules may differ from another.
import type { Harness } from "../domain/harness.js";
import type { FoldRules } from "../ledger/state.js";
import type { GradingRules } from "../measure/checks/grade.js";
import type { ExpandingRules } from "../policy/expansion/assess.js";
import type { History } from "../policy/retries/guard.js";
import type { DecidingRules } from "../policy/situation.js";
import type { PlacedChange } from "../subjects/placed.js";

export interface Rules {
  /** Fills in the defaults of the day, for settings that an archived harness leaves out. */
  readHarness(harness: Harness): Harness;
  /** Leaves out of earlier tries what these rules did not hold against a new one. */
  readTries(history: History): History;
  grading: GradingRules;
  deciding: DecidingRules;
  expanding: ExpandingRules;
  folding: FoldRules;
  history: HistoryRules;
}

/** How `verify --history` reads a commit. The planner is today's, and these narrow what it finds. */
export interface HistoryRules {
  needsAccept(change: PlacedChange, harness: Harness): boolean;
  /** Whether the runners were given this change, as opposed to the base's file. */
  isShown(change: PlacedChange): boolean;
  /** Whether the gates must have read what landed in the same way, besides the runners. */
  comparesTries: boolean;
  /** Whether an approval covers only the first time that its change lands. */
  spendsApprovals: boolean;
  /** Whether a folder that `init` put under `not_loaded` also excuses the files that came later. */
  excusesLaterFiles: boolean;
}
