// Commits an accepted change or an approved expansion.
import { isMajorStep } from "../../domain/lock.js";
import { expecting, HarnessError } from "../../errors.js";
import { lockIn } from "../../harness/frozen.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import type { RunOptions } from "../../measure/options.js";
import { oneLine, shellWord } from "../../platform/escape.js";
import type { PathChange } from "../../platform/git/change.js";
import {
  ENTRY_TRAILER,
  HARNESS_TRAILER,
  HEAD_TRAILER,
  readHistory,
} from "../../platform/git/history.js";
import { land } from "../../platform/git/merge.js";
import { editsOf } from "../../platform/git/snapshot.js";
import { shorten } from "../../platform/words.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import { evaluate } from "../evaluate/evaluate.js";
import { expansionChanges, findLanding, holdsAll, whyOutdated } from "../project/landing.js";
import { assertCurrent, catchUp } from "../project/lineage.js";
import { findReview, followCarried, readChange, reportOf } from "../project/lookup.js";
import { withProject } from "../project/open.js";
import { assertWhole, type Project } from "../project/project.js";
import { submitAgain } from "./decide.js";

export interface ApplyOptions extends RunOptions {
  /** Commits onto a new branch of this name, for a pull request, and leaves the base alone. */
  branch?: string | undefined;
}

export interface Applied {
  id: string;
  branch: string;
  commit: string;
  paths: string[];
  /** The harness version in that commit. */
  harness_version: string;
  /** What became of the reviews that were open when the harness changed. */
  notes?: string[];
}

/** Commits exactly the accepted change onto the base, once. */
export async function apply(id: string, options: ApplyOptions = {}): Promise<Applied> {
  const { applied, overtaken, project } = await withProject(options, (opened) => {
    // With a shared archive the transaction may run again, but the commit is made only once.
    let applied: Applied | undefined;
    return opened.archive.write(async (transaction) => {
      const { state, now, append } = transaction;
      const project = await refreshed(opened);
      await catchUp(transaction, project);
      const review = followCarried(state, findReview(state, applied?.id ?? id));
      assertAccepted(project, review, now);
      applied ??=
        (await findInterrupted(project, review, options.branch)) ??
        (await makeCommit(transaction, project, review, options.branch));
      const { branch, commit } = applied;
      append({ kind: "applied", evaluation: review.id, branch, commit });
      const overtaken = (review.type === "expansion" ? state.openReviews : []).filter(
        (each) => each.type === "proposal" && standingOf(each, now).cause === "open",
      );
      // Once the default branch holds a new version, the archive never lets it go back.
      if (branch === project.repository.defaultBranch())
        await catchUp(transaction, await refreshed(project));
      return { applied, overtaken, project };
    });
  });
  const notes: string[] = [];
  for (const review of overtaken) notes.push(await carryOver(project, review, applied));
  return notes.length === 0 ? applied : { ...applied, notes };
}

/** Evaluates an open proposal again where the harness has only gained, which runs only what is new. */
async function carryOver(project: Project, review: Review, applied: Applied): Promise<string> {
  const better = Boolean(reportOf(project.archive.evidence, review).facts.better);
  const again = `\`frostgate evaluate --again ${review.id}${better ? " --better" : ""}\``;
  if (isMajorStep(review.harness_version, applied.harness_version))
    return `${review.id} was open, and an amendment ends that. ${again} opens it anew.`;
  if (applied.branch !== project.base.branch)
    return `${review.id} is open. After the merge, ${again} carries it over.`;
  // These are the options of another request, and may name its proposer.
  const options = { ...project.options, proposer: undefined, again: review.id, better };
  const result = await evaluate(options).catch(expecting());
  if (!(result instanceof HarnessError))
    return `${review.id} is carried over as ${result.id}: ${result.verdict} (${result.reason}).`;
  const agree = result.code === "PAID_CALLS" ? " with --all" : "";
  return `${review.id} is not carried over yet. ${result.message} Run ${again}${agree}.`;
}

/** The base may have moved while this process waited for the archive. */
async function refreshed(project: Project): Promise<Project> {
  const base = await project.repository.resolve(project.base.name);
  return { ...project, base, lock: (await lockIn(base.snapshot, project.dir)) ?? project.lock };
}

function assertAccepted({ base }: Project, review: Review, now: number): void {
  const { id, applied } = review;
  const { verdict, reason } = standingOf(review, now);
  if (verdict !== "ACCEPT")
    throw refusal(
      `${id} is ${verdict} (${reason}), and only an ACCEPT can be applied.`,
      `\`frostgate show ${id}\` gives the way forward.`,
    );
  if (applied === null) return;
  const [branch, commit] = [shellWord(applied.branch), applied.commit.slice(0, 12)];
  const onBase =
    review.type === "proposal"
      ? `To undo it, run \`frostgate revert ${id}\`. If it was undone, \`frostgate evaluate --again ${id}\` proposes it anew.`
      : "There is nothing left to do.";
  throw refusal(
    `${id} was already applied to ${applied.branch}, as ${commit}.`,
    applied.branch === base.branch
      ? onBase
      : `Merge that branch. If it was deleted, \`git branch ${branch} ${commit}\` brings it back.`,
  );
}

/** An earlier run may have made the commit, and been stopped before it could record that. */
async function findInterrupted(
  { repository, base, lock }: Project,
  { id, digest, paths }: Review,
  branch: string | undefined,
): Promise<Applied | undefined> {
  const tip = branch === undefined ? base : await repository.find(`refs/heads/${branch}`);
  if (tip?.branch == null) return undefined;
  const commits = await readHistory(repository.root, tip.commit, ["--max-count=50"]);
  const made = commits.find(({ entries }) => entries.includes(digest));
  return (
    made && { id, branch: tip.branch, commit: made.hash, paths, harness_version: lock.lock.version }
  );
}

async function makeCommit(
  transaction: Transaction,
  project: Project,
  review: Review,
  newBranch: string | undefined,
): Promise<Applied> {
  const { repository, base, dir, lock } = project;
  const { id } = review;
  assertCurrent(transaction.state, project);
  const message = commitMessage(transaction, project, review);
  const changes = await applicableChanges(project, review);
  const next = await base.snapshot.with(editsOf(changes));
  const nextLock = (await lockIn(next, dir)) ?? lock;
  // The last of an expansion's checks for conflicts: the result must be a harness that loads.
  if (nextLock.digest !== lock.digest) await assertWhole(next, dir, nextLock);

  const branch = newBranch ?? base.branch;
  if (branch === null)
    throw refusal(
      `${base.name} is not a local branch.`,
      "Check it out, or commit onto a new branch with --branch NAME.",
    );
  if (newBranch !== undefined && (await repository.find(`refs/heads/${branch}`)) !== undefined)
    throw refusal(`The branch ${branch} already exists.`, "Choose another name.");
  const commit = await repository.commit(next, base.commit, message);
  const from = newBranch === undefined ? base.commit : null;
  await land(repository, { branch, from, to: commit, changes });
  const paths = changes.map(({ path }) => path);
  return { id, branch, commit, paths, harness_version: nextLock.lock.version };
}

/** Throws unless the verdict, and any approval, still holds for these changes on today's base. */
async function applicableChanges(project: Project, review: Review): Promise<PathChange[]> {
  const { base } = project;
  const isProposal = review.type === "proposal";
  const changes = await (isProposal ? readChange : expansionChanges)(project, review);
  if (await holdsAll(base.snapshot, changes))
    throw refusal(`${base.name} already holds this change.`, "There is nothing left to do.");
  const spentAt = isProposal && review.decisions.length > 0 && (await findLanding(project, review));
  const problem = spentAt
    ? `The approval of ${review.id} is spent: ${base.name} held this change at ${spentAt.slice(0, 12)}.`
    : await whyOutdated(project, review, changes);
  if (problem === undefined) return changes;
  throw refusal(problem, submitAgain(review));
}

/** The trailers tie git history to the archive, which is how a log that was cut short is noticed. */
function commitMessage(
  transaction: Transaction,
  { archive, dir }: Project,
  review: Review,
): string {
  const { expansion } = reportOf(archive.evidence, review);
  const verb = review.reverts === undefined ? "Apply" : `Revert ${review.reverts} as`;
  const title = expansion
    ? `Expand the harness to ${expansion.to_version}`
    : `${verb} ${shorten(oneLine(review.proposal_id), 60)}`;
  const body = `Accepted as ${review.id} under harness ${review.harness_version}. ${oneLine(standingOf(review, transaction.now).reason)}.`;
  const trailers = [
    `${ENTRY_TRAILER}: ${review.digest}`,
    `${HEAD_TRAILER}: ${transaction.recordedHead}`,
    ...(dir === "" ? [] : [`${HARNESS_TRAILER}: ${dir}`]),
  ];
  return `${title}\n\n${body}\n\n${trailers.join("\n")}\n`;
}

function refusal(message: string, hint: string): HarnessError {
  return new HarnessError("CANNOT_APPLY", { message, hint });
}
