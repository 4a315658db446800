import { EVIDENCE_GATE, type GateEvidence } from "../../domain/gate.js";
import type { Loaded } from "../../domain/loaded.js";
import type { Archive, Transaction } from "../../ledger/archive/archive.js";
import type { LedgerState } from "../../ledger/state.js";
import { findEarlierCases, historyFor } from "../../measure/archived-trials.js";
import type { RunOptions } from "../../measure/options.js";
import type { TrialStore } from "../../measure/store.js";
import type { TrialRunner } from "../../measure/trial-runner.js";
import { DECIDING } from "../../policy/decide.js";
import { abandonedRuns, isGuarded } from "../../policy/retries/guard.js";
import { canCarry } from "../../policy/reviews/kept.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import type { Facts, Situation } from "../../policy/situation.js";
import { keysOf, type Plan } from "../../subjects/plan.js";
import { catchUp } from "../project/lineage.js";
import { loadArchived } from "../project/lookup.js";
import type { Project } from "../project/project.js";
import type { Candidate } from "./candidate.js";
import type { Inspection } from "./inspect.js";

/** Everything about one evaluation that is known before the archive is opened. */
export interface Submission {
  project: Project;
  archive: Archive;
  loaded: Loaded;
  candidate: Candidate;
  plan: Plan;
  inspection: Inspection;
  /** Names the changed files, with their content before and after. */
  patch: string;
  proposal_id: string;
  proposer: string;
  /** Whether the caller said who proposes it. `authors` are the approvers who count as having done so too. */
  isNamed: boolean;
  authors: string[];
  options: RunOptions;
  runner: TrialRunner;
  store: TrialStore;
  noSandbox: Facts["no_sandbox"];
}

export interface Begun {
  situation: Situation;
  /** For each subject, the token of the journal in which its candidate's calls are kept. */
  journals: (string | null)[];
  asksOpinions: boolean;
  /** The earlier review of the same change that this one may take the place of. */
  replaces: string | undefined;
}

/**
 * Whether the proposer could have stopped a run to hide a miss. A night's proposer sends no signal,
 * and has ended by the time of the final test.
 */
export function proposerCanStop({ plan, candidate }: Submission, bySignal: boolean): boolean {
  const fakesOutages = plan.subjects.some(({ target }) => target.traits.reportsOutages);
  return fakesOutages || (bySignal && candidate.night === undefined);
}

/** What the rules are given, as the archive stands now. `journals` are this run's own. */
export function readSituation(
  transaction: Transaction,
  { archive, loaded: { harness }, plan, store, candidate: { reverts } }: Submission,
  facts: Facts,
  journals: readonly (string | null)[],
): Situation {
  const { state, now } = transaction;
  const own = new Set(journals);
  const guarded = plan.subjects.filter(
    ({ target, candidate }) => candidate !== null && isGuarded(harness, target),
  );
  const abandoned = guarded.map(({ subject }) => {
    const targets = guarded.filter((each) => each.subject === subject).map(({ target }) => target);
    const count = abandonedRuns(
      state.record(subject),
      { targets, journals: own, now },
      (run) => run.try !== plan.try && archive.isBusy(`try-${run.try}`),
    );
    return [subject, count] as const;
  });
  return {
    rules: DECIDING,
    harness,
    facts: { ...facts, abandoned: Object.fromEntries(abandoned.filter(([, count]) => count > 0)) },
    history: historyFor(transaction, archive.evidence, facts, plan),
    reverts: reverts?.id,
    ...store.progress,
  };
}

/** Stores again, under today's version of the harness, the trials that still hold. Nothing is run for that. */
export async function carryTrials({ project, loaded, plan, store }: Submission): Promise<void> {
  const live = store.all.filter(({ isLive, isBorrowed }) => isLive && !isBorrowed);
  if (live.length === 0 || project.lock.lock.previous === null) return;
  const found = await project.archive.write(async (transaction) => {
    await catchUp(transaction, project);
    const { state } = transaction;
    if (state.lock?.digest !== plan.lock) return [];
    return live.map((sample) => ({ sample, versions: sample.findEarlier(state) }));
  });
  const harnesses = new Map<string, Loaded>();
  for (const { sample, versions } of found) {
    for (const { review, batches } of versions) {
      const then = harnesses.get(review.lock) ?? (await loadArchived(project, review));
      harnesses.set(review.lock, then);
      const earlier = findEarlierCases(then, loaded, sample.side.target.name);
      if (earlier === undefined) continue;
      await sample.carry(batches, earlier);
      break;
    }
  }
}

/** The review that the very same change had, and that was open when the harness gained something. */
export function findCarried(
  { state, now }: Transaction,
  { project, plan, patch }: Submission,
): Review | undefined {
  if (state.reviewBy("change", plan.change) !== undefined) return undefined;
  const [earlier] = earlierReviews(state, plan, "change");
  const later = { patch, harness_version: project.lock.lock.version };
  return canCarry(earlier, later, now) ? earlier : undefined;
}

/** Trials that were held as possibly a matter of chance are no less so under a new version. */
export function heldEarlier(
  { state, now }: Transaction,
  { plan, store }: Submission,
): GateEvidence[] {
  const isReused = store.sides.some(({ candidate }) => candidate?.batches[0]?.event.try === null);
  const earlier = isReused ? earlierReviews(state, plan, "try") : [];
  if (earlier.some((review) => standingOf(review, now).verdict === "ACCEPT")) return [];
  const held = earlier.findLast(
    ({ luck, verdict, gates }) =>
      luck && verdict !== "REJECT" && gates.some(({ id }) => id === EVIDENCE_GATE.id),
  );
  return held
    ? [{ text: `it has the trials of ${held.id}, which could have passed by chance` }]
    : [];
}

/** The reviews of the same try or change under earlier versions, newest first. */
function earlierReviews(state: LedgerState, plan: Plan, by: "try" | "change"): Review[] {
  return state.earlierLocks.flatMap(
    (lock) => state.get("review", state.get(by, keysOf(lock, plan)[by], lock)) ?? [],
  );
}
