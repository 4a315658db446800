// Rules 1, by how they differ from rules 2.

import { zoneOf } from "../../domain/harness.js";
import type { Rules } from "../rules.js";
import { GRADING_1 } from "./grading.js";

export const RULES_1: Rules = {
  grading: GRADING_1,
  history: {
    // They knew no agent files, and followed no imports.
    needsAccept: ({ path, zone, why }, harness) =>
      zoneOf(harness, path) === "governed" || (zone === "governed" && why === undefined),
    isShown: ({ zone }) => zone !== "ignored",
    spendsApprovals: false,
  },
};
