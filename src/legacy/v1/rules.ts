// Rules 1, by how they differ from rules 2.

import { zoneOf } from "../../domain/harness.js";
import { withoutAPass } from "../../policy/doubts.js";
import { loweredSuccessors } from "../../policy/expansion/assess.js";
import type { Version } from "../../policy/expansion/describe.js";
import type { Rules } from "../rules.js";
import { RULES_2 } from "../v2/rules.js";
import { FOLDING_1 } from "./folding.js";
import { GRADING_1 } from "./grading.js";

export const RULES_1: Rules = {
  readHarness: RULES_2.readHarness,
  // A failed test was forgotten as soon as a change was accepted.
  readTries: (history) => ({
    ...history,
    recordOf(subject) {
      const record = history.recordOf(subject);
      return { ...record, tries: record.tries.filter(({ cleared }) => !cleared) };
    },
  }),
  grading: GRADING_1,
  deciding: {
    ...RULES_2.deciding,
    // Any failure of the base excused an optional test.
    testStatus: (situation, scores, at) =>
      !scores.suite.cases[at]?.mustPass && scores.baseline?.cases[at]?.pass === false
        ? "PASS"
        : RULES_2.deciding.testStatus(situation, scores, at),
    doubts: RULES_2.deciding.doubts.filter((doubt) => doubt !== withoutAPass),
  },
  expanding: {
    refusals: RULES_2.expanding.refusals.map((find) =>
      find === loweredSuccessors ? loweredSuccessorsWithoutExemptions : find,
    ),
    needsQuorum: () => false,
  },
  folding: FOLDING_1,
  history: {
    // They knew no agent files, and followed no imports.
    needsAccept: ({ path, zone, why }, harness) =>
      zoneOf(harness, path) === "governed" || (zone === "governed" && why === undefined),
    isShown: ({ zone }) => zone !== "ignored",
    spendsApprovals: false,
  },
};

/** A suite's new version had to keep even the cases that the same amendment retired. */
function loweredSuccessorsWithoutExemptions(current: Version, next: Version): string[] {
  const settings = { ...next.harness.settings, retired: [], relaxed: [] };
  return loweredSuccessors(current, { ...next, harness: { ...next.harness, settings } });
}
