// The outline of an evaluation: read the change, inspect it, begin, observe, conclude.

import { NO_SANDBOX_GATE } from "../../domain/gate.js";
import type { Harness } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { expecting, HarnessError } from "../../errors.js";
import { codeIn, startsPrograms } from "../../measure/confinement.js";
import { inProcessExecutor } from "../../measure/executor.js";
import { measure } from "../../measure/loop.js";
import { proposerOf, type RunOptions } from "../../measure/options.js";
import { TrialStore } from "../../measure/store.js";
import { TrialRunner } from "../../measure/trial-runner.js";
import { unique } from "../../platform/collections.js";
import { digestOf } from "../../platform/digest.js";
import { outline } from "../../platform/git/change.js";
import { redact } from "../../platform/redact.js";
import { sandboxFailure } from "../../platform/sandbox/bubblewrap.js";
import { sameName } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { isPrompt } from "../../policy/gates/inspect.js";
import { ownerOfLogin, standingOf } from "../../policy/reviews/review.js";
import type { Facts } from "../../policy/situation.js";
import { isFrozen, readByGates } from "../../subjects/placed.js";
import { type Plan, planEvaluation, withOrigins } from "../../subjects/plan.js";
import { withProject } from "../project/open.js";
import { loadGoverning, type Project } from "../project/project.js";
import { begin } from "./begin.js";
import type { Candidate, ChangeSource } from "./candidate.js";
import { assertTextWithinLimit, changeUndone, readCandidate } from "./candidate.js";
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
  return withProject(options, async (project) => {
    const loaded = await loadGoverning(project);
    const candidate = await readCandidate(project, loaded.harness, options);
    const better = Boolean(options.better) && candidate.reverts === undefined;
    return evaluateCandidate(project, loaded, { ...candidate, better }, options);
  });
}

/** Proposes the content from before a change that has landed. It always needs a person. */
export function revert(id: string, options: RevertOptions = {}): Promise<EvaluationResult> {
  return withProject(options, async (project) => {
    const loaded = await loadGoverning(project);
    const rationale = [options.message?.trim() || []].flat();
    const candidate = { ...(await changeUndone(project, id)), rationale };
    return evaluateCandidate(project, loaded, candidate, options);
  });
}

export async function evaluateCandidate(
  project: Project,
  loaded: Loaded,
  candidate: Candidate,
  options: ProposingOptions,
): Promise<EvaluationResult> {
  const { harness } = loaded;
  const { archive, base } = project;
  const { reverts, notes = [] } = candidate;
  const planned = await planChange(project, harness, candidate);
  const { plan, needsSandbox, noSandbox } = await clearToRun(project, harness, planned, {
    isQueued: options.queue !== undefined,
    isRevert: reverts !== undefined,
  });
  const inspection = await inspect(harness, plan, base.snapshot, candidate);
  const patch = digestOf(plan.changes.map(outline));
  const proposal_id = redact(options.id?.trim() || candidate.id) || `prop-${patch.slice(0, 8)}`;
  const executor =
    options.queue === undefined
      ? inProcessExecutor(options)
      : await (await import("../../measure/queue/executor.js")).queueExecutor(
          options.queue,
          options,
        );
  const runner = new TrialRunner(loaded, { ...options, needsSandbox }, executor);
  const parts = { archive, loaded, plan, runner, options };
  const known = { project, candidate, inspection, noSandbox, patch, proposal_id };
  const submit = async (runsNothing: boolean): Promise<EvaluationResult> => {
    const store = await TrialStore.create(parts, reverts, runsNothing);
    const submission = { ...parts, ...known, ...findProposer(harness, candidate, options), store };
    return archive.exclusively(`try-${plan.try}`, () => reachVerdict(submission));
  };
  try {
    const result = await submit(false).catch((error: unknown) => {
      // A rollback may not wait on a model.
      if (reverts?.lock !== plan.lock) throw error;
      expecting("RUNNER_FAILED", "PAID_CALLS")(error);
      return submit(true);
    });
    // A verdict that was reached before knows nothing of today's working tree.
    return { ...result, notes: unique([...result.notes, ...notes]) };
  } finally {
    await executor.close();
    await runner.budget.close();
  }
}

async function reachVerdict(submission: Submission): Promise<EvaluationResult> {
  const { archive, plan, store } = submission;
  // Also for a change that has its verdict, since git may have dropped these files by now.
  const leftToGit = await leaveLargeFilesToGit(submission);
  await carryTrials(submission);
  const begun = await archive.write((transaction) => begin(transaction, submission));
  if ("verdict" in begun) return begun;
  const observed = await observe(submission, begun, leftToGit);
  for (;;) {
    const end = await archive.write((view) => conclude(view, submission, begun, observed));
    if ("verdict" in end) {
      archive.journal(plan.try).discard();
      store.discardJournals();
      return end;
    }
    await measure(end, store);
  }
}

async function planChange(
  { base, lock }: Project,
  harness: Harness,
  { snapshot, origin, notes }: Candidate,
): Promise<Plan> {
  const plan = await planEvaluation(harness, lock.digest, base.snapshot, snapshot);
  if (plan.changes.length === 0)
    throw new HarnessError("EMPTY_CHANGE", {
      message: `${origin} changes nothing on ${base.name}, so there is nothing to evaluate.`,
      hint: notes?.[0] ?? "Edit a governed file, or name the change with --head BRANCH or a file.",
    });
  assertTextWithinLimit(
    readByGates(plan.changes).filter((each) => !isFrozen(each) && isPrompt(each)),
  );
  return withOrigins(harness, plan, base.snapshot, snapshot);
}

/** An author goes by a name, a first name, an address, or the login in that address. */
function findProposer(
  { settings: { approvers } }: Harness,
  candidate: Candidate,
  options: ProposingOptions,
): Pick<Submission, "proposer" | "isNamed" | "authors"> {
  const given = proposerOf({ proposer: options.proposer ?? candidate.proposer });
  const proposer = ownerOfLogin(given, approvers) ?? given;
  const isNamed = Boolean(options.proposer?.trim());
  const aliases = (candidate.authors ?? []).flatMap((author) => {
    const [, name = "", address = ""] = /^([^<]*)(?:<([^>]*)>)?/.exec(author) ?? [];
    const names = [name, name.split(" ")[0] ?? "", address, address.replace(/^\d+\+|[+@].*/g, "")];
    // Where the proposer is named, only the author who is that person counts.
    return !isNamed || names.some((each) => isAlias(each, proposer)) ? names : [];
  });
  const authors = approvers.flatMap(({ name, github = name }) => {
    const wrote = aliases.some((each) => isAlias(each, name) || isAlias(each, github));
    return wrote && !(isNamed && sameName(name, proposer)) ? name : [];
  });
  return { proposer, isNamed, authors };
}

/** "José Díaz" is also "jose.diaz" and "Diaz, Jose". */
function isAlias(one: string, other: string): boolean {
  const spell = (name: string): string => {
    const plain = name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
    return (plain.match(/[\p{L}\p{N}]+/gu) ?? [name]).sort().join();
  };
  return sameName(one, other) || spell(one) === spell(other);
}

/** Whether a plan starts programs that belong in the sandbox. */
export function runsConfined({ settings }: Harness, { subjects }: Plan): boolean {
  const starts = subjects.some(({ target, candidate }) => candidate && startsPrograms(target));
  return starts && settings.sandbox !== false;
}

/** Where the sandbox cannot start, text is still evaluated. Code waits until a person lets it run. */
async function clearToRun(
  { archive }: Project,
  harness: Harness,
  plan: Plan,
  { isQueued, isRevert }: { isQueued: boolean; isRevert: boolean },
): Promise<{ plan: Plan; needsSandbox: boolean; noSandbox?: Facts["no_sandbox"] }> {
  const isAtStake = runsConfined(harness, plan);
  // What a revert brings back has been on the base before.
  const code = isAtStake && !isRevert ? codeIn(plan.changes) : [];
  const why = isAtStake && !isQueued ? sandboxFailure()?.message : undefined;
  if (why === undefined) return { plan, needsSandbox: code.length > 0 };
  const unconfined = { plan, needsSandbox: false, noSandbox: { why, unrun: [] } };
  if (code.length === 0) return unconfined;

  // Leave to run is a review of its own, of these very bytes. It scores nothing.
  const key = digestOf([NO_SANDBOX_GATE.id, plan.lock, plan.changes.map(outline)]);
  return archive.read(({ state, now }) => {
    const asked = state.reviewBy("change", key);
    if (asked !== undefined && standingOf(asked, now).cause === "may-run") return unconfined;
    // Another machine has given its verdict, so nothing need run.
    if (state.reviewBy("change", plan.change)?.landed === null) return { plan, needsSandbox: true };
    const unscored = { ...plan, subjects: [], try: key, change: key };
    return { plan: unscored, needsSandbox: true, noSandbox: { why, unrun: code } };
  });
}
