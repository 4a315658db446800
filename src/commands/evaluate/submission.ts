import type { Loaded } from "../../domain/loaded.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { historyFor } from "../../measure/archived-trials.js";
import type { RunOptions } from "../../measure/options.js";
import type { TrialStore } from "../../measure/store.js";
import type { TrialRunner } from "../../measure/trial-runner.js";
import { DECIDING } from "../../policy/decide.js";
import { abandonedRuns, isGuarded } from "../../policy/retries/guard.js";
import type { Facts, Situation } from "../../policy/situation.js";
import type { Plan } from "../../subjects/plan.js";
import type { Project } from "../project/project.js";
import type { Candidate } from "./candidate.js";

/** Everything about one evaluation that is known before the archive is opened. */
export interface Submission {
  project: Project;
  loaded: Loaded;
  candidate: Candidate;
  plan: Plan;
  /** Names the changed files, with their content before and after. */
  patch: string;
  proposalId: string;
  proposer: string;
  /** Whether the caller said who proposes it. `authors` are the approvers who count as having done so too. */
  isNamed: boolean;
  authors: string[];
  /** It asks to be accepted only if it is shown to help. */
  better: boolean;
  night?: Facts["night"];
  options: RunOptions;
  runner: TrialRunner;
  store: TrialStore;
  noSandbox: Facts["no_sandbox"];
}

/** What the rules are given, as the archive stands now. `journals` are this run's own. */
export function readSituation(
  transaction: Transaction,
  { project: { archive }, loaded: { harness }, plan, store, candidate: { reverts } }: Submission,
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
