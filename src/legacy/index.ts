// What earlier releases stored, and the rules by which they decided it.

import type { Upgrade } from "../ledger/chain.js";
import type { Rules } from "./rules.js";
import { upgradeFormat1 } from "./v1/entries.js";
import { RULES_1 } from "./v1/rules.js";
import { RULES_2 } from "./v2/rules.js";

export { EARLIER_READER } from "./reader.js";
export type { HistoryRules, Rules } from "./rules.js";

export const EARLIER_RULES: Partial<Record<number, Rules>> = { 1: RULES_1, 2: RULES_2 };

/** Format 2 lacks only members that are optional today. */
export const upgrade: Upgrade = (format, members) =>
  format === 1 ? upgradeFormat1(members) : members;
