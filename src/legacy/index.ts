// What earlier releases stored, and the rules by which they decided it.

import type { Rules } from "./rules.js";
import { RULES_1 } from "./v1/rules.js";
import { RULES_2 } from "./v2/rules.js";

export { EARLIER_READER } from "./reader.js";
export type { HistoryRules, Rules } from "./rules.js";

export const EARLIER_RULES: Partial<Record<number, Rules>> = { 1: RULES_1, 2: RULES_2 };
