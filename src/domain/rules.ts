// The rules turn observations into a verdict. All versions share one body of code, which asks
// these switches wherever their behaviour differs. A released version's values never change.
import { HarnessError } from "../errors.js";

/** Where rules versions differ in how much is measured, and in how results become a verdict. */
export interface DecidingRules {
  /** Whether a failed try counts once for a subject, or once for each target that matches it. */
  countsTriesOnce: boolean;
  /** Whether an ACCEPT clears a subject's failed tries only once it lands, or at once. */
  clearsOnLanding: boolean;
  /** Whether a test that failed needs its confirming attempts for 30 days, whatever is accepted. */
  remembersFailedTests: boolean;
  /** Whether only a base that answered, and that has not passed it lately, excuses an optional test. */
  doubtsExcuses: boolean;
  /** Whether a subject that passes no case at all goes to a person. */
  needsOnePass: boolean;
  /** Whether an approval covers only the first time that its change lands. */
  spendsApprovals: boolean;
  /** Whether a review that a new harness version has overtaken counts against nothing. */
  dropsStaleReviews: boolean;
}

export const DECIDING_1: DecidingRules = {
  countsTriesOnce: false,
  clearsOnLanding: false,
  remembersFailedTests: false,
  doubtsExcuses: false,
  needsOnePass: false,
  spendsApprovals: false,
  dropsStaleReviews: false,
};

export const DECIDING_2: DecidingRules = {
  countsTriesOnce: true,
  clearsOnLanding: true,
  remembersFailedTests: true,
  doubtsExcuses: true,
  needsOnePass: true,
  spendsApprovals: true,
  dropsStaleReviews: true,
};

/** Where rules versions differ in what it takes to change a frozen harness. */
export interface ExpandingRules {
  /** Whether a request that loosens anything needs an amendment's quorum, whatever its type. */
  looseningNeedsQuorum: boolean;
  /** Whether a suite's new version may drop or correct a case that the same amendment retires. */
  replacesRetiredCases: boolean;
}

export const EXPANDING_1: ExpandingRules = {
  looseningNeedsQuorum: false,
  replacesRetiredCases: false,
};

export const EXPANDING_2: ExpandingRules = {
  looseningNeedsQuorum: true,
  replacesRetiredCases: true,
};

export interface Rules extends DecidingRules, ExpandingRules {
  version: number;
}

/** Oldest first. */
export const VERSIONS: readonly Rules[] = [
  { version: 1, ...DECIDING_1, ...EXPANDING_1 },
  { version: 2, ...DECIDING_2, ...EXPANDING_2 },
];

/** The rules of every new evaluation. */
export function newestRules(): Rules {
  return VERSIONS.at(-1) as Rules;
}

/** The rules that an entry of the archive names. */
export function rulesOf({ rules: version }: { rules: number }): Rules {
  const rules = VERSIONS.find((each) => each.version === version);
  if (rules !== undefined) return rules;
  throw needsUpgrade(`The archive uses rules ${version}`);
}

/** For stored data that this release cannot know, and that is not damaged for all that. */
export function needsUpgrade(what: string): HarnessError {
  return new HarnessError("NEEDS_UPGRADE", {
    message: `${what}, which a newer Frostgate wrote.`,
    hint: "Upgrade Frostgate.",
  });
}
