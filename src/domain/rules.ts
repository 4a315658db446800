import { HarnessError } from "../errors.js";

/** The version of the rules that every new entry names. Earlier ones are in legacy/. */
export const RULES_VERSION = 3;

/** Gives an entry's event, a report or a row of results today's shape. The caller then checks it. */
export type Upgrade = (
  kind: "entry" | "report" | "results",
  format: number,
  stored: unknown,
) => unknown;

/** For stored data that this release cannot know, and that is not damaged for all that. */
export function needsUpgrade(what: string): HarnessError {
  return new HarnessError("NEEDS_UPGRADE", {
    message: `${what}, which a newer Frostgate wrote.`,
    hint: "Upgrade Frostgate.",
  });
}
