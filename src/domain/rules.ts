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

/** Where rules versions differ in what a change touches, and in what the gates read in it. */
export interface GoverningRules {
  /** Whether a runner is shown ignored files as they will land, or as they are on the base. */
  showsWhatLands: boolean;
  /** Whether agent files, and what they pull in, count whatever `ignore` says. */
  followsAgentFiles: boolean;
  /** Whether a file belongs to every skill around it, or only to the innermost. */
  outerSkillsOwn: boolean;
  /** Whether the gates know inline shell, hooks, servers, settings and numbered arguments. */
  readsPowers: boolean;
  /** Whether every character that is not drawn is a risk, or only the best known. */
  findsAllInvisibles: boolean;
  /** Whether moving a subject away from its suites takes an amendment's quorum. */
  guardsMoves: boolean;
  /** Whether a chat model gets message lists, filled variables and documents as such. */
  composesMessages: boolean;
}

export const GOVERNING_1: GoverningRules = {
  showsWhatLands: false,
  followsAgentFiles: false,
  outerSkillsOwn: false,
  readsPowers: false,
  findsAllInvisibles: false,
  guardsMoves: false,
  composesMessages: false,
};

export const GOVERNING_2: GoverningRules = {
  showsWhatLands: true,
  followsAgentFiles: true,
  outerSkillsOwn: true,
  readsPowers: true,
  findsAllInvisibles: true,
  guardsMoves: true,
  composesMessages: true,
};

/** Where rules versions differ in how a transcript is graded. */
export interface GradingRules {
  /** Whether `leads_with` looks past Markdown, and takes a number such as 3.14 as one word. */
  readsLeadingWord: boolean;
  /** Whether reasoning inside a chat model's output is told apart from its answer. */
  stripsReasoning: boolean;
  /** Whether a pattern in another dialect's syntax is translated, or else makes its check unknown. */
  readsOtherDialects: boolean;
  /** Whether `count` knows combining marks, scripts without spaces and abbreviations. */
  countsAnyScript: boolean;
  /** Whether `multipleOf` divides in decimal, so that 19.99 is a multiple of 0.01. */
  dividesInDecimal: boolean;
  /** Whether an output such as "Answer: Осло" is put to the judge, as its English twin is. */
  judgesAnyScript: boolean;
  /** Whether a judge's object may follow reasoning, hold further keys and precede a closing line. */
  readsWordyJudges: boolean;
}

export const GRADING_1: GradingRules = {
  readsLeadingWord: false,
  stripsReasoning: false,
  readsOtherDialects: false,
  countsAnyScript: false,
  dividesInDecimal: false,
  judgesAnyScript: false,
  readsWordyJudges: false,
};

export const GRADING_2: GradingRules = {
  readsLeadingWord: true,
  stripsReasoning: true,
  readsOtherDialects: true,
  countsAnyScript: true,
  dividesInDecimal: true,
  judgesAnyScript: true,
  readsWordyJudges: true,
};

export interface Rules extends GoverningRules, GradingRules, DecidingRules, ExpandingRules {
  version: number;
}

/** Oldest first. */
export const VERSIONS: readonly Rules[] = [
  { version: 1, ...GOVERNING_1, ...GRADING_1, ...DECIDING_1, ...EXPANDING_1 },
  { version: 2, ...GOVERNING_2, ...GRADING_2, ...DECIDING_2, ...EXPANDING_2 },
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
