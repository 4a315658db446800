// Rules 2. Each step is named, so that one which is added to today's rules does not appear here.
// Before a step changes, it is copied into this folder as it is.

import { readTrial, runKind } from "../../measure/checks/grade.js";
import { prejudge, readJudgement } from "../../measure/checks/judgement.js";
import type { Rules } from "../rules.js";

export const RULES_2: Rules = {
  grading: { readTrial, runKind, prejudge, readJudgement },
  history: {
    needsAccept: ({ zone, why }) => zone === "governed" || why !== undefined,
    isShown: () => true,
    spendsApprovals: true,
  },
};
