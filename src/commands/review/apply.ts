import { isMajorStep } from "../../domain/lock.js";
import { HarnessError } from "../../errors.js";
import { assertCopiesMatch } from "../../harness/copies.js";
import { lockIn } from "../../harness/frozen.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { readFiles } from "../../ledger/archive/records.js";
import type { RunOptions } from "../../measure/options.js";
import { oneLine, shellWord } from "../../platform/escape.js";
import {
  ENTRY_TRAILER,
  HARNESS_TRAILER,
  HEAD_TRAILER,
  readHistory,
} from "../../platform/git/history.js";
import { land } from "../../platform/git/land.js";
import { editsOf } from "../../platform/git/snapshot.js";
import { shorten, someOf } from "../../platform/words.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import { type EvaluateOptions, evaluate } from "../evaluate/evaluate.js";
import { compareWithBase, expansionChanges, findLanding, isSameTry } from "../project/landing.js";
import { assertCurrent, catchUp } from "../project/lineage.js";
import { findReview, followCarried, reportOf } from "../project/lookup.js";
import { withProject } from "../project/open.js";
import { loadFrozen, type Project } from "../project/project.js";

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
  const { applied, overtaken } = await commitOnce(id, options);
  const notes: string[] = [];
  for (const each of overtaken) notes.push(await carryOver(each, applied, options));
  return notes.length === 0 ? applied : { ...applied, notes };
}

/** A proposal that was open when a new version was committed. */
interface Overtaken {
  review: Review;
  better: boolean;
  isOnBase: boolean;
}

/** Evaluates it again where the harness has only gained, which runs only what is new. */
async function carryOver(
  { review, better, isOnBase }: Overtaken,
  { harness_version }: Applied,
  options: ApplyOptions,
): Promise<string> {
  const again = `\`frostgate evaluate --again ${review.id}${better ? " --better" : ""}\``;
  if (isMajorStep(review.harness_version, harness_version))
    return `${review.id} was open, and an amendment ends that. ${again} opens it anew.`;
  if (!isOnBase) return `${review.id} is open. After the merge, ${again} carries it over.`;
  // These are the options of another request, and may name its proposer.
  const { proposer: _, ...run } = options as EvaluateOptions;
  return evaluate({ ...run, again: review.id, better }).then(
    ({ id, verdict, reason }) => `${review.id} is carried over as ${id}: ${verdict} (${reason}).`,
    (error: unknown) => {
      if (!(error instanceof HarnessError)) throw error;
      const agree = error.code === "PAID_CALLS" ? " with --all" : "";
      return `${review.id} is not carried over yet. ${error.message} Run ${again}${agree}.`;
    },
  );
}

function commitOnce(
  id: string,
  options: ApplyOptions,
): Promise<{ applied: Applied; overtaken: Overtaken[] }> {
  return withProject(options, (opened) => {
    // With a shared archive the transaction may run again, but the commit is made only once.
    let applied: Applied | undefined;
    return opened.archive.write(async (transaction) => {
      const project = await refreshed(opened);
      await catchUp(transaction, project);
      const { state } = transaction;
      const review = followCarried(state, findReview(state, applied?.id ?? id));
      assertAccepted(transaction, project, review);
      applied ??=
        (await interrupted(project, review, options)) ??
        (await makeCommit(transaction, project, review, options));
      const { branch, commit } = applied;
      transaction.append({ kind: "applied", evaluation: review.id, branch, commit });
      const overtaken = (review.type === "expansion" ? state.openReviews : [])
        .filter(
          (each) => each.type === "proposal" && standingOf(each, transaction.now).cause === "open",
        )
        .map((each) => ({
          review: each,
          better: Boolean(reportOf(project.archive.evidence, each).facts.better),
          isOnBase: branch === project.base.branch,
        }));
      // Once the default branch holds a new version, the archive never lets it go back.
      if (branch === project.repository.defaultBranch())
        await catchUp(transaction, await refreshed(project));
      return { applied, overtaken };
    });
  });
}

/** The base may have moved while this process waited for the archive. */
async function refreshed(project: Project): Promise<Project> {
  const base = await project.repository.resolve(project.base.name);
  return { ...project, base, lock: (await lockIn(base.snapshot, project.dir)) ?? project.lock };
}

function assertAccepted({ now }: Transaction, { base }: Project, review: Review): void {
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
async function interrupted(
  { repository, base, lock }: Project,
  { id, digest, paths }: Review,
  { branch }: ApplyOptions,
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
  options: ApplyOptions,
): Promise<Applied> {
  const { repository, base, dir, lock, archive } = project;
  const again =
    review.type === "expansion"
      ? "Submit the request again with `frostgate expand`."
      : `Evaluate the change again with \`frostgate evaluate --again ${review.id}\`.`;
  const outdated = (message: string): HarnessError => refusal(message, again);
  assertCurrent(transaction.state, project);
  const { harness } = await loadFrozen(base.snapshot, dir, lock);
  const report = reportOf(archive.evidence, review);
  const changes =
    review.type === "expansion"
      ? await expansionChanges(project, review)
      : readFiles(archive.evidence, review.evidence.change, repository.objects);
  const { moved, isPresent } = await compareWithBase(project, changes);
  if (isPresent)
    throw refusal(`${base.name} already holds this change.`, "There is nothing left to do.");
  const landing = review.type === "proposal" ? await findLanding(project, review) : undefined;
  if (landing !== undefined && review.decisions.length > 0)
    throw outdated(
      `The approval of ${review.id} is spent: ${base.name} held this change at ${landing.slice(0, 12)}.`,
    );
  if (review.lock !== lock.digest)
    throw outdated(
      `${review.id} was evaluated under harness ${review.harness_version}, and ${base.name} now has ${lock.lock.version}.`,
    );
  if (moved.length > 0)
    throw outdated(`${someOf(moved)} changed on ${base.name} since ${review.id} was evaluated.`);

  const next = await base.snapshot.with(editsOf(changes));
  if (review.type === "proposal" && !(await isSameTry(project, harness, review, changes))) {
    throw outdated(
      `Files that the runner can read changed on ${base.name} since ${review.id} was evaluated, so its scores may no longer hold.`,
    );
  }
  const nextLock = (await lockIn(next, dir)) ?? lock;
  // The last of an expansion's checks for conflicts: the result must be a harness that loads.
  if (nextLock.digest !== lock.digest) {
    await loadFrozen(next, dir, nextLock);
    await assertCopiesMatch(next, dir, nextLock.lock);
  }

  const branch = options.branch ?? base.branch;
  if (branch === null)
    throw refusal(
      `${base.name} is not a local branch.`,
      "Check it out, or commit onto a new branch with --branch NAME.",
    );
  if (options.branch !== undefined && (await repository.find(`refs/heads/${branch}`)) !== undefined)
    throw refusal(`The branch ${branch} already exists.`, "Choose another name.");
  const title = report.expansion
    ? `Expand the harness to ${report.expansion.to_version}`
    : `${review.reverts === undefined ? "Apply" : `Revert ${review.reverts} as`} ${shorten(oneLine(review.proposal_id), 60)}`;
  const to = await repository.commit(
    next,
    base.commit,
    commitMessage(title, transaction, review, dir),
  );
  await land(repository, {
    branch,
    from: options.branch === undefined ? base.commit : null,
    to,
    changes,
  });
  return {
    id: review.id,
    branch,
    commit: to,
    paths: changes.map(({ path }) => path),
    harness_version: nextLock.lock.version,
  };
}

/** The trailers tie git history to the archive, which is how a log that was cut short is noticed. */
function commitMessage(
  title: string,
  { now, recordedHead }: Transaction,
  review: Review,
  dir: string,
): string {
  const trailers = [
    `${ENTRY_TRAILER}: ${review.digest}`,
    `${HEAD_TRAILER}: ${recordedHead}`,
    ...(dir === "" ? [] : [`${HARNESS_TRAILER}: ${dir}`]),
  ];
  const body = `Accepted as ${review.id} under harness ${review.harness_version}. ${oneLine(standingOf(review, now).reason)}.`;
  return `${title}\n\n${body}\n\n${trailers.join("\n")}\n`;
}

function refusal(message: string, hint: string): HarnessError {
  return new HarnessError("CANNOT_APPLY", { message, hint });
}
