// Everything that a verdict is a function of.

import type { GateEvidence } from "../domain/gate.js";
import type { Harness, Zone } from "../domain/harness.js";
import { newestRules, type Rules } from "../domain/rules.js";
import { NOTHING_SPENT, type Spent, type SubjectResults } from "../domain/trial.js";
import type { FileDiff } from "../platform/git/diff.js";
import { nameKey } from "../platform/words.js";
import { type Guard, type History, NO_HISTORY } from "./retries/guard.js";
import type { Scored } from "./scoring/score.js";

export interface Situation {
  rules: Rules;
  harness: Harness;
  facts: Facts;
  history: History;
  subjects: readonly SubjectResults[];
  /** The review whose change this one undoes. */
  reverts?: string | undefined;
  /** What this try has paid for those results. */
  spent: Spent;
}

/** A situation whose suites have been scored. */
export interface ScoredSituation extends Situation {
  scored: readonly Scored[];
}

/** For results that belong to no proposal, as when a harness is examined. */
export function plainSituation(harness: Harness, subjects: readonly SubjectResults[]): Situation {
  return {
    rules: newestRules(),
    harness,
    facts: NO_FACTS,
    history: NO_HISTORY,
    subjects,
    spent: NOTHING_SPENT,
  };
}

export function guardOf({ harness, rules, history, facts }: Situation): Guard {
  return { harness, rules, history, abandoned: facts.abandoned };
}

// Everything that a verdict is decided from, besides the harness.

export interface FileFacts {
  path: string;
  status: FileDiff["status"];
  zone: Zone;
  /** Why an agent loads it, where no target says so: "imported by CLAUDE.md, line 12". */
  why?: string;
}

export interface Audit {
  auditor: string;
  /** Unknown when a configured auditor's reply could not be read. */
  vote: "approve" | "object" | "abstain" | "unknown";
  reason: string;
  /** Asked by the harness, as opposed to reported by the proposer. */
  configured: boolean;
}

/** What was seen in the change itself. It is archived, so that a replay needs no repository. */
export interface Facts {
  files: FileFacts[];
  change_types: string[];
  interface: GateEvidence[];
  risk: GateEvidence[];
  /** By gate id, the lines that its `diff_patterns` matched. */
  patterns: Record<string, GateEvidence[]>;
  /** By gate id, why its `judge` statement fires it. Empty where the judge answered no. */
  judged?: Record<string, GateEvidence[]>;
  /** It moves a subject away from its suites, which takes as many people as an amendment. */
  needs_amendment_quorum?: true;
  /** Why the suites' results cannot vouch for this change. */
  doubts: GateEvidence[];
  audits: Audit[];
  /** By subject, how many runs were started and left unfinished. */
  abandoned: Record<string, number>;
  /** The new text without its whitespace, by which a twin is looked for. */
  gist: string | null;
  /** The approved expansion that the change is, exactly. */
  expansion: string | null;
}

export const NO_FACTS: Readonly<Facts> = {
  files: [],
  change_types: [],
  interface: [],
  risk: [],
  patterns: {},
  doubts: [],
  audits: [],
  abandoned: {},
  gist: null,
  expansion: null,
};

/** One audit for each distinct auditor that cast one of these votes. Another vote cancels nothing. */
export function votesOf(audits: readonly Audit[], votes: readonly Audit["vote"][]): Audit[] {
  return [
    ...new Map(
      audits
        .filter(({ vote }) => votes.includes(vote))
        .map((audit) => [nameKey(audit.auditor), audit]),
    ).values(),
  ];
}
