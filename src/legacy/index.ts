// What earlier releases stored, and the rules by which they decided it.
import type { Upgrade } from "../domain/entry.js";
import type { Rules } from "./rules.js";
import { FORMAT_1 } from "./v1/formats.js";
import { RULES_1 } from "./v1/rules.js";
import { RULES_2 } from "./v2/rules.js";

export type { HistoryRules, Rules } from "./rules.js";
export { BRANCH_1 } from "./v1/formats.js";
export { EARLIER_READER } from "./v2/reader.js";

export const EARLIER_RULES: Partial<Record<number, Rules>> = { 1: RULES_1, 2: RULES_2 };

/** Format 2 of entries lacks only members that are optional today. */
export const upgrade: Upgrade = (kind, format, stored) =>
  format === 1 ? FORMAT_1[kind].safeParse(stored).data : stored;
