// Everything that a verdict is a function of.
import type { SubjectRecord } from "../domain/entry.js";
import type { GateEvidence } from "../domain/gate.js";
import type { Zone } from "../domain/harness.js";
import type { Case, Suite } from "../domain/suite.js";
import type { SideName, Spent, SubjectResults, TrialRange } from "../domain/trial.js";
import { uniqueBy } from "../platform/collections.js";
import type { FileDiff } from "../platform/git/diff.js";
import { nameKey } from "../platform/words.js";
import type { Guard } from "./retries/guard.js";
import type { BothSides, Scored, TestStatus } from "./scoring/score.js";

export interface Situation extends Guard {
  rules: DecidingRules;
  facts: Facts;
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

/** Keeps an answer for as long as the scores stand. Many steps ask, for each of many subjects. */
export function oncePerScoring<T>(
  compute: (situation: ScoredSituation) => T,
): (situation: ScoredSituation) => T {
  const answers = new WeakMap<readonly Scored[], T>();
  return (situation) => {
    if (!answers.has(situation.scored)) answers.set(situation.scored, compute(situation));
    return answers.get(situation.scored) as T;
  };
}

/** The steps from results to a verdict. A replay passes those of the rules that its entry names. */
export interface DecidingRules {
  /** The next round of trials. Empty when it is time to decide. */
  nextTrials(situation: Situation): Due[];
  /** Why a subject with `attempts: auto` is run further. A case gets the most that any of them asks. */
  demands: readonly Demand[];
  /** What the regression test at this place in its suite means for the verdict. */
  testStatus(situation: Situation, scores: BothSides, at: number): TestStatus;
  /** The suites whose metrics are guarded against moving. */
  watched(situation: ScoredSituation): readonly Scored[];
  /** What the attempts so far leave open about such a suite. */
  openQuestions(situation: ScoredSituation, scored: Scored): OpenQuestion[];
  /** The first that finds a problem gives the reason. A change that none rejects meets the gates. */
  rejections: readonly Rejection[];
  /** Whatever these find fires the evidence gate. */
  doubts: readonly Doubt[];
  acceptReason(situation: ScoredSituation): string;
  /** Whether a try that is not rejected counts as a failed one, because of its scores. */
  isHeldOnNoise(situation: ScoredSituation): boolean;
  /** What the archive remembers of one subject, for later tries to be held to. */
  remember(situation: ScoredSituation, subject: SubjectResults): Remembered;
}

/** One thing about a metric that the attempts so far leave open. */
export interface OpenQuestion {
  metric: string;
  /** Its minimum, its move from the baseline, or its fall over several changes. */
  about: "minimum" | "move" | "drift";
  /** What cannot be ruled out. Absent when the scores as they stand would stop the change anyway. */
  risk?: string;
}

export interface Rejection {
  reason: string;
  findProblems(situation: ScoredSituation): string[];
}

export type Doubt = (situation: ScoredSituation) => GateEvidence[];

/** Sentences about one file, as evidence. */
export function about(path: string, texts: readonly string[]): GateEvidence[] {
  return texts.map((text) => ({ text, path }));
}

export type Demand = (
  situation: ScoredSituation,
  subject: SubjectResults,
  side: SideName,
) => Wanted;

/** The attempts that a case should have. */
export type Wanted = (suite: Suite, testCase: Case) => number;

export type Remembered = Pick<
  SubjectRecord,
  "scores" | "sure" | "missed" | "failed" | "size" | "improved" | "recovered" | "unimproved"
>;

/** Trials to run on one side of one subject. */
export interface Due {
  /** The subject's place in the situation's list. */
  at: number;
  side: SideName;
  ranges: TrialRange[];
}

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
  /** Set when it is the sum of the steps that a run of `improve` has kept. */
  night?: FinalTest;
  /** It moves a subject away from its suites, which takes as many people as an amendment. */
  needs_amendment_quorum?: true;
  /** Why the sandbox could not start, and the code for whose sake nothing was run. */
  no_sandbox?: { why: string; unrun: string[] };
  /** What no longer parses or compiles, or has lost a governed string. Then nothing is run. */
  broken?: string[];
  /** Why the suites' results cannot vouch for this change. */
  doubts: GateEvidence[];
  audits: Audit[];
  /** The optional tests that forbid a credential which the change adds. */
  new_secrets?: { subject: string; suite: string; case: string }[];
  /** The proposal asks to be accepted only if it is shown to be better. */
  better?: true;
  /** By subject, the bytes of text that each side gives a model. */
  sizes?: Record<string, NonNullable<SubjectRecord["size"]>>;
  /** The subjects that lose at least half of their words. */
  rewritten?: string[];
  /** By subject, how many runs were started and left unfinished. */
  abandoned: Record<string, number>;
  /** A digest of the new text without its whitespace. The name is that of the stored field. */
  gist: string | null;
  /** The approved expansion that the change is, exactly. */
  expansion: string | null;
}

/** The terms on which a night's change is tested. A limit that is left out is none. */
export interface FinalTest {
  id: string;
  level: number;
  /** Paid or not. */
  max_calls?: number;
  max_cost?: number;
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
  const cast = audits.filter(({ vote }) => votes.includes(vote));
  return uniqueBy(cast, ({ auditor }) => nameKey(auditor));
}
