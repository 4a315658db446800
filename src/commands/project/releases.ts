// The only file that imports legacy/. The rest of the source is handed what it needs from here.
import { FOLDING } from "../../ledger/fold-review.js";
import type { FoldRules } from "../../ledger/state.js";
import { EARLIER_RULES, type Rules } from "../../legacy/index.js";
import { GRADING } from "../../measure/checks/grade.js";
import { DECIDING } from "../../policy/decide.js";
import { EXPANDING } from "../../policy/expansion/assess.js";

export { BRANCH_1, EARLIER_READER, upgrade } from "../../legacy/index.js";

const TODAY: Rules = {
  readHarness: (harness) => harness,
  readTries: (history) => history,
  grading: GRADING,
  deciding: DECIDING,
  expanding: EXPANDING,
  folding: FOLDING,
  history: {
    needsAccept: ({ zone, why }) => zone === "governed" || why !== undefined,
    isShown: () => true,
    comparesTries: true,
    spendsApprovals: true,
    excusesLaterFiles: false,
  },
};

/** The rules of one version. An entry that names a later one than ours is never read. */
export function rulesFor(version: number): Rules {
  return EARLIER_RULES[version] ?? TODAY;
}

export function foldRulesFor(version: number): FoldRules {
  return rulesFor(version).folding;
}
