// The only file that imports legacy/. The rest of the source is handed what it needs from here.

import { EARLIER_RULES, type Rules } from "../../legacy/index.js";
import { GRADING } from "../../measure/checks/grade.js";

export { EARLIER_READER } from "../../legacy/index.js";

const TODAY: Rules = {
  grading: GRADING,
  history: {
    needsAccept: ({ zone, why }) => zone === "governed" || why !== undefined,
    isShown: () => true,
    spendsApprovals: true,
  },
};

/** The rules of one version. An entry that names a later one than ours is never read. */
export function rulesFor(version: number): Rules {
  return EARLIER_RULES[version] ?? TODAY;
}
