// An approval is spent once the base's history has held its change, however it got there.

import { idOf, parseStatement } from "../../domain/entry.js";
import { rootOf } from "../../domain/expansion.js";
import { CHANGELOG_FILE, type Harness, inHarness, LOCK_FILE } from "../../domain/harness.js";
import { readLock, storeLock } from "../../domain/lock.js";
import { HarnessError } from "../../errors.js";
import { withRelease } from "../../harness/edit.js";
import { lockIn, oldLockPath } from "../../harness/frozen.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { readFiles, readReport } from "../../ledger/archive/records.js";
import { digestOf } from "../../platform/digest.js";
import { markdownText } from "../../platform/escape.js";
import {
  contentIds,
  type Entry,
  isRegular,
  outline,
  type PathChange,
  sameEntry,
} from "../../platform/git/change.js";
import { git } from "../../platform/git/git.js";
import type { ObjectStore } from "../../platform/git/objects.js";
import { editsOf, type Snapshot } from "../../platform/git/snapshot.js";
import { someOf } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import type { PlacedChange } from "../../subjects/placed.js";
import { planEvaluation } from "../../subjects/plan.js";
import { reportOf } from "./lookup.js";
import { loadGoverning, type Project } from "./project.js";

/** Enough to find the commits that could hold a change, and few enough for one command line. */
const PATHS_SEARCHED = 100;

/** A commit since the review's base that holds the change. Undefined if there is none. */
export async function findLanding(project: Project, review: Review): Promise<string | undefined> {
  const { repository, base, archive } = project;
  const { applied, landed, evidence } = review;
  if (landed !== null) return landed;
  const report = readReport(archive.evidence, evidence.report);
  const wasAppliedHere = applied?.branch === (base.branch ?? repository.defaultBranch());
  if (wasAppliedHere) return applied?.commit;
  if (report.base.commit === base.commit) return undefined;

  const gated = new Set(
    report.facts.files.flatMap(({ path, zone }) => (zone === "ignored" ? [] : path)),
  );
  const changes = readFiles(archive.evidence, evidence.change, repository.objects).filter(
    ({ path }) => gated.size === 0 || gated.has(path),
  );
  if (review.decisions.length > 0) await assertWholeHistory(project, review, report.base.commit);
  const since = (await repository.find(report.base.commit)) ? [`^${report.base.commit}`] : [];
  const paths = changes.slice(0, PATHS_SEARCHED).map(({ path }) => path);
  const listed = await git(repository.root, [
    "rev-list",
    "--full-history",
    base.commit,
    ...since,
    "--",
    ...paths,
  ]);
  const missing = new Set(listed === "" ? [] : await missingContent(project, changes));
  for (const commit of listed.split("\n").filter(Boolean)) {
    const snapshot = await repository.snapshotOf(commit);
    const files = await snapshot.list(changes.map(({ path }) => path));
    const held = await Promise.all(
      changes.map((change) =>
        missing.has(change.path)
          ? sameEntry(files.get(change.path), change.after)
          : holds(repository.objects, files.get(change.path), change),
      ),
    );
    if (held.every(Boolean)) return commit;
  }
  return undefined;
}

/** A rebase or a squash may bring a change to a file together with other edits. */
async function holds(
  objects: ObjectStore,
  file: Entry | undefined,
  { before, after }: PathChange,
): Promise<boolean> {
  if (sameEntry(file, after)) return true;
  if (!isRegular(file) || !isRegular(after) || sameEntry(file, before)) return false;
  const textOf = async (entry: Entry | null): Promise<string> =>
    isRegular(entry) ? (await objects.read(entry.oid)).toString() : "";
  return holdsEdit(await textOf(file), await textOf(before), await textOf(after));
}

/** Records which of these reviews have landed since the archive last heard of them. */
export async function recordLandings(
  { state, now, append }: Transaction,
  project: Project,
  ids: Iterable<string>,
): Promise<void> {
  for (const review of [...new Set(ids)].flatMap((id) => state.get("review", id) ?? [])) {
    if (review.landed !== null || standingOf(review, now).verdict !== "ACCEPT") continue;
    const commit = await findLanding(project, review);
    if (commit !== undefined) append({ kind: "landed", evaluation: review.id, commit });
  }
}

/** In a shallow clone, the commit that spent an approval could be among those left out. */
async function assertWholeHistory(
  { repository, base }: Project,
  { id }: Review,
  since: string,
): Promise<void> {
  if (!repository.isShallow) return;
  if ((await git(repository.root, ["rev-list", "--first-parent", base.commit])).includes(since))
    return;
  throw new HarnessError("GIT_FAILED", {
    message: `This clone is shallow, so it cannot show whether the approval of ${id} was used already.`,
    hint: "Run `git fetch --unshallow`, and run the command again.",
  });
}

// Whether an accepted change can still be applied to the base as it is now.

/** Whether the base holds an ACCEPT already, or has moved so that it must be evaluated again. */
export async function standingOnBase(
  project: Project,
  review: Review,
): Promise<Pick<EvaluationResult, "merged" | "outdated">> {
  const { archive, base, lock, repository } = project;
  const isWaiting = review.applied === null && standingOf(review, 0).verdict === "ACCEPT";
  if (!isWaiting || review.type !== "proposal") return { outdated: false };
  if (readReport(archive.evidence, review.evidence.report).base.commit === base.commit)
    return { outdated: false };
  const changes = readFiles(archive.evidence, review.evidence.change, repository.objects);
  const { moved, isPresent } = await compareWithBase(project, changes);
  if (isPresent) return { outdated: false, merged: true };
  if (review.lock !== lock.digest) return { outdated: false };
  if (moved.length > 0) return { outdated: true };
  if ((await missingContent(project, changes)).length > 0) return { outdated: false };
  const { harness } = await loadGoverning(project);
  return { outdated: !(await isSameTry(project, harness, review, changes)) };
}

/** The archive holds no secret and no large ignored file, so another clone may lack their content. */
export async function missingContent(
  { repository }: Project,
  changes: readonly PathChange[],
): Promise<string[]> {
  const sizes = await repository.sizesOf(changes);
  const lacks = ({ before, after }: PathChange): boolean =>
    contentIds([before, after]).some((oid) => !sizes.has(oid));
  return changes.filter(lacks).map(({ path }) => path);
}

export async function assertContent(
  project: Project,
  { id }: Review,
  changes: readonly PathChange[],
): Promise<void> {
  const missing = await missingContent(project, changes);
  if (missing.length === 0) return;
  throw new HarnessError("CANNOT_APPLY", {
    message: `This clone lacks ${someOf(missing)} as ${id} proposed it. The archive shares no file that holds a secret, and no large ignored file.`,
    hint: "Fetch the branch that has it, `git add` the file as it was proposed, or run this in the clone that evaluated it.",
  });
}

/** The paths that are no longer as the change found them, and whether all are as it leaves them. */
export async function compareWithBase(
  { base }: Project,
  changes: readonly PathChange[],
): Promise<{ moved: string[]; isPresent: boolean }> {
  const files = await base.snapshot.list(changes.map(({ path }) => path));
  const touched = new Set(changes.map(({ path }) => path));
  const moved = changes
    .filter(({ path, before }) => !sameEntry(files.get(path), before))
    .map(({ path }) => path);
  return {
    moved: [...moved, ...[...files.keys()].filter((path) => !touched.has(path))],
    isPresent: changes.every(({ path, after }) => sameEntry(files.get(path), after)),
  };
}

/** Whether the runners would be given today what they were given in the review. */
export async function isSameTry(
  project: Project,
  harness: Harness,
  review: Review,
  changes: readonly PathChange[],
): Promise<boolean> {
  await assertContent(project, review, changes);
  const keyOn = async (base: Snapshot): Promise<string> =>
    (await planEvaluation(harness, review.lock, base, await base.with(editsOf(changes)))).change;
  const key = await keyOn(project.base.snapshot);
  if (key === review.change) return true;
  // An earlier release may have made its key in another way, so both are made again.
  const evaluated = await findEvaluatedBase(project, review);
  return evaluated !== undefined && key === (await keyOn(evaluated));
}

/** The base on which a change was evaluated, if this clone has that commit. */
export async function findEvaluatedBase(
  { archive, repository }: Project,
  review: Review,
): Promise<Snapshot | undefined> {
  const { commit } = readReport(archive.evidence, review.evidence.report).base;
  return (await repository.find(commit))?.snapshot;
}

/**
 * Whether a text has gained every line that an edit adds, and lost every line that it removes.
 * Never for an edit that only moves lines or changes their spacing, which leaves no such trace.
 */
export function holdsEdit(text: string, before: string, after: string): boolean {
  const [now, from, to] = [countLines(text), countLines(before), countLines(after)];
  const shortfalls = [...new Set([...from.keys(), ...to.keys()])].flatMap((line) => {
    const wanted = to.get(line) ?? 0;
    const direction = Math.sign(wanted - (from.get(line) ?? 0));
    return direction === 0 ? [] : [direction * (wanted - (now.get(line) ?? 0))];
  });
  return shortfalls.length > 0 && shortfalls.every((shortfall) => shortfall <= 0);
}

function countLines(text: string): Map<string, number> {
  const counts = new Map<string, number>();
  for (const line of text.split("\n").map((each) => each.trim()))
    if (line !== "") counts.set(line, (counts.get(line) ?? 0) + 1);
  return counts;
}

// The commit that an approved expansion becomes. It depends only on the review and the base, so
// `apply` can make it and `evaluate` can recognise it.

/** The request's files, with the signed lock, a copy of the old one and the CHANGELOG entry. */
export async function expansionChanges(
  { base, dir, lock, archive, repository }: Project,
  review: Review,
): Promise<PathChange[]> {
  const requested = readFiles(archive.evidence, review.evidence.change, repository.objects);
  const drafted = await base.snapshot.with(editsOf(requested));
  const { lock: body } = (await lockIn(drafted, dir)) ?? lock;
  const [left] = (await drafted.list(body.moves?.map(({ from }) => rootOf(from)) ?? [])).keys();
  if (left !== undefined) {
    throw new HarnessError("CANNOT_APPLY", {
      message: `${left} was added since ${review.id} was requested, and would be left behind.`,
      hint: "Request the move again with `frostgate expand --move`.",
    });
  }
  const { round } = standingOf(review, 0);
  const approvals = review.decisions.filter(
    (each) => each.round === round && each.decision === "approve",
  );
  const {
    type = "",
    justification = "",
    changes = [],
    loosenings = [],
    retired = [],
  } = reportOf(archive.evidence, review).expansion ?? {};
  const lines = [
    `\`${type}\`, proposed by ${markdownText(review.proposer)} as ${review.id}: ${markdownText(justification)}`,
    ...changes.map(
      (text) => `${loosenings.includes(text) ? "**Loosening:** it" : "It"} ${markdownText(text)}`,
    ),
    ...retired
      .filter(({ reason }) => reason !== justification)
      .map((each) => `Why ${markdownText(each.case)} is retired: ${markdownText(each.reason)}`),
    ...approvals.map(
      ({ approver, reason }) => `Approved by ${markdownText(approver)}: ${markdownText(reason)}`,
    ),
  ];
  const changelog = inHarness(dir, CHANGELOG_FILE);
  const older = await base.snapshot.text(changelog);
  const signed = storeLock({
    ...body,
    approvals: approvals.map(({ approver, statement, signature }) => ({
      approver,
      statement,
      signature,
    })),
  });
  const written = new Map([
    [inHarness(dir, LOCK_FILE), Buffer.from(signed.text)],
    [oldLockPath(dir, lock), Buffer.from(lock.text)],
    [
      changelog,
      Buffer.from(
        withRelease(older, {
          version: body.version,
          time: approvals.at(-1)?.time ?? review.time,
          lines,
        }),
      ),
    ],
  ]);
  const landed = await base.snapshot.diff(await drafted.withFiles(written));
  // Each file keeps the "before" that was reviewed, so that `apply` notices if the base moved.
  return landed.map((change) => ({
    ...change,
    before: (requested.find(({ path }) => path === change.path) ?? change).before,
  }));
}

/** The approved expansion that these changes are, to the byte. Ignored files may come along. */
export async function matchExpansion(
  { state, now }: Transaction,
  project: Project,
  changes: readonly PlacedChange[],
): Promise<Review | undefined> {
  const proposed = changes.find(({ path }) => path === inHarness(project.dir, LOCK_FILE))?.after;
  const next = readLock(proposed?.bytes.toString() ?? "");
  const evaluation = parseStatement(next?.lock.approvals[0]?.statement ?? "")?.evaluation;
  const review = evaluation === undefined ? undefined : state.get("review", idOf(evaluation));
  if (
    review?.type !== "expansion" ||
    review.lock !== project.lock.digest ||
    standingOf(review, now).verdict !== "ACCEPT"
  )
    return undefined;
  // Another expansion may have taken the next version since.
  if (![review.lock, next?.digest].includes(state.lock?.digest)) return undefined;
  const expected = await expansionChanges(project, review);
  const paths = new Set(expected.map(({ path }) => path));
  const actual = changes.filter(({ path, zone }) => zone !== "ignored" || paths.has(path));
  return digestOf(actual.map(outline)) === digestOf(expected.map(outline)) ? review : undefined;
}
