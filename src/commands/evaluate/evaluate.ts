import { NO_SANDBOX_GATE } from "../../domain/gate.js";
import type { Harness } from "../../domain/harness.js";
import { HarnessError } from "../../errors.js";
import { forFinalTest } from "../../improve/split.js";
import { codeIn, startsPrograms } from "../../measure/confinement.js";
import { type Executor, inProcessExecutor } from "../../measure/executor.js";
import { measure } from "../../measure/loop.js";
import { proposerOf, type RunOptions } from "../../measure/options.js";
import { TrialStore } from "../../measure/store.js";
import { TrialRunner } from "../../measure/trial-runner.js";
import { digestOf } from "../../platform/digest.js";
import { outline } from "../../platform/git/change.js";
import { redact } from "../../platform/redact.js";
import { sandboxFailure } from "../../platform/sandbox/bubblewrap.js";
import { unique } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { isPrompt } from "../../policy/gates/inspect.js";
import { ownerOfLogin, standingOf } from "../../policy/reviews/review.js";
import type { Facts, FinalTest } from "../../policy/situation.js";
import { isFrozen, readByGates } from "../../subjects/placed.js";
import { type Plan, planEvaluation, withOrigins } from "../../subjects/plan.js";
import { withProject } from "../project/open.js";
import { loadGoverning, type Project } from "../project/project.js";
import { approversAmong } from "./authors.js";
import { begin } from "./begin.js";
import { type Candidate, type ChangeSource, changeUndone, readCandidate } from "./candidate.js";
import { assertTextWithinLimit } from "./change.js";
import { conclude } from "./conclude.js";
import { inspect } from "./inspect.js";
import { leaveLargeFilesToGit, observe } from "./observe.js";
import { carryTrials, type Submission } from "./submission.js";

interface ProposingOptions extends RunOptions {
  /** Who proposes it. That person's approval never counts. Without it, neither does its git author's. */
  proposer?: string | undefined;
  /** A name for the proposal. Default: a proposal file's own, else one derived from the content. */
  id?: string | undefined;
  /** The URL of a Redis server, whose workers make the calls. Default: they are made here. */
  queue?: string | undefined;
}

export interface EvaluateOptions extends ProposingOptions, ChangeSource {
  /** Reject the change unless it is shown to help, as `accept: better` does for a target. */
  better?: boolean | undefined;
}

export interface RevertOptions extends ProposingOptions {
  /** Why it is rolled back. */
  message?: string | undefined;
}

/** Scores a change against the base's harness. The verdict is archived before it is returned. */
export function evaluate(options: EvaluateOptions = {}): Promise<EvaluationResult> {
  return propose(options, (project, harness) => readCandidate(project, harness, options));
}

/** Proposes the content from before a change that has landed. It always needs a person. */
export function revert(id: string, options: RevertOptions = {}): Promise<EvaluationResult> {
  return propose(options, (project) => changeUndone(project, id, options.message));
}

type Read = (project: Project, harness: Harness) => Promise<Candidate>;

function propose(options: EvaluateOptions, read: Read): Promise<EvaluationResult> {
  return withProject(options, (project) =>
    evaluateCandidate(project, { ...options, night: undefined }, read),
  );
}

export async function evaluateCandidate(
  project: Project,
  options: EvaluateOptions & { night: FinalTest | undefined },
  read: Read,
): Promise<EvaluationResult> {
  const { base, lock, archive } = project;
  const governing = await loadGoverning(project);
  const { night } = options;
  const loaded = night
    ? { ...governing, harness: forFinalTest(governing.harness, night) }
    : governing;
  const candidate = await read(project, loaded.harness);
  const planned = await planEvaluation(
    loaded.harness,
    lock.digest,
    base.snapshot,
    candidate.snapshot,
  );
  if (planned.changes.length === 0) {
    throw new HarnessError("EMPTY_CHANGE", {
      message: `${candidate.origin} changes nothing on ${base.name}, so there is nothing to evaluate.`,
      hint:
        candidate.notes?.[0] ??
        "Edit a governed file, or name the change with --head BRANCH or a file.",
    });
  }
  assertTextWithinLimit(
    readByGates(planned.changes).filter((each) => !isFrozen(each) && isPrompt(each)),
  );
  const traced = await withOrigins(loaded.harness, planned, base.snapshot, candidate.snapshot);
  const { plan, needsSandbox, noSandbox } = await clearToRun(project, loaded.harness, traced, {
    isQueued: options.queue !== undefined,
    isRevert: candidate.reverts !== undefined,
  });
  const patch = digestOf(plan.changes.map(outline));
  const proposalId = redact(options.id?.trim() || candidate.id) || `prop-${patch.slice(0, 8)}`;
  const given = proposerOf({ proposer: options.proposer ?? candidate.proposer });
  const proposer = ownerOfLogin(given, loaded.harness.settings.approvers) ?? given;
  const named = options.proposer?.trim() ? proposer : undefined;
  const authors = approversAmong(loaded.harness, (await candidate.authors?.()) ?? [], named);
  const executor = await executorFor(options);
  const runner = new TrialRunner(loaded, { ...options, needsSandbox }, executor);
  const submit = async (runsNothing: boolean): Promise<EvaluationResult> => {
    const store = await TrialStore.create(
      { archive, plan, runner },
      candidate.reverts,
      runsNothing,
    );
    const submission = {
      project,
      loaded,
      candidate,
      plan,
      patch,
      proposalId,
      proposer,
      isNamed: named !== undefined,
      authors,
      better: Boolean(options.better) && candidate.reverts === undefined,
      night,
      options,
      runner,
      store,
      noSandbox,
    };
    return archive.exclusively(`try-${plan.try}`, () => reachVerdict(submission));
  };
  try {
    const result = await submit(false).catch((error: unknown) => {
      // A rollback may not wait on a model.
      const isUnrun =
        error instanceof HarnessError && ["RUNNER_FAILED", "PAID_CALLS"].includes(error.code);
      if (isUnrun && candidate.reverts?.lock === plan.lock) return submit(true);
      throw error;
    });
    // A verdict that was reached before knows nothing of today's working tree.
    return { ...result, notes: unique([...result.notes, ...(candidate.notes ?? [])]) };
  } finally {
    await executor.close();
    await runner.budget.close();
  }
}

async function reachVerdict(submission: Submission): Promise<EvaluationResult> {
  const { project, plan, store } = submission;
  const { archive } = project;
  const inspection = await inspect(submission);
  // Also for a change that has its verdict, since git may have dropped these files by now.
  const leftToGit = await leaveLargeFilesToGit(submission);
  await carryTrials(submission);
  const begun = await archive.write((transaction) => begin(transaction, submission, inspection));
  if ("result" in begun) return begun.result;
  const observations = await observe(submission, begun, inspection, leftToGit);
  for (;;) {
    const end = await archive.write((transaction) =>
      conclude(transaction, submission, begun, observations),
    );
    if ("result" in end) {
      archive.journal(plan.try).discard();
      store.discardJournals();
      return end.result;
    }
    await measure(end.situation, store);
  }
}

async function executorFor(options: ProposingOptions): Promise<Executor> {
  if (options.queue === undefined) return inProcessExecutor(options);
  return (await import("../../measure/queue/executor.js")).queueExecutor(options.queue, options);
}

// Where the sandbox cannot start, text is still evaluated. Code waits until a person lets it run.

export interface Clearance {
  plan: Plan;
  /** Whether a program must be refused, and not run unconfined, where there is no sandbox. */
  needsSandbox: boolean;
  noSandbox?: Facts["no_sandbox"];
}

/** Whether a plan starts programs that belong in the sandbox. */
export function runsConfined({ settings }: Harness, { subjects }: Plan): boolean {
  const starts = subjects.some(({ target, candidate }) => candidate && startsPrograms(target));
  return starts && settings.sandbox !== false;
}

async function clearToRun(
  { archive }: Project,
  harness: Harness,
  plan: Plan,
  { isQueued, isRevert }: { isQueued: boolean; isRevert: boolean },
): Promise<Clearance> {
  const isAtStake = runsConfined(harness, plan);
  // What a revert brings back has been on the base before.
  const code = isAtStake && !isRevert ? codeIn(plan.changes) : [];
  const why = isAtStake && !isQueued ? sandboxFailure()?.message : undefined;
  if (why === undefined) return { plan, needsSandbox: code.length > 0 };
  const unconfined = { plan, needsSandbox: false, noSandbox: { why, unrun: [] } };
  if (code.length === 0) return unconfined;

  // Leave to run is a review of its own, of these very bytes. It scores nothing.
  const key = digestOf([NO_SANDBOX_GATE.id, plan.lock, plan.changes.map(outline)]);
  return archive.read(({ state, now }): Clearance => {
    const asked = state.reviewBy("change", key);
    if (asked !== undefined && standingOf(asked, now).cause === "may-run") return unconfined;
    // Another machine has given its verdict, so nothing need run.
    if (state.reviewBy("change", plan.change)?.landed === null) return { plan, needsSandbox: true };
    const unscored = { ...plan, subjects: [], try: key, change: key };
    return { plan: unscored, needsSandbox: true, noSandbox: { why, unrun: code } };
  });
}
