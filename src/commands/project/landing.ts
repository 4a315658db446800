// What an accepted review puts on the base, whether that has landed, and whether it still can.

import { idOf, parseStatement } from "../../domain/entry.js";
import { CHANGELOG_FILE, inHarness, LOCK_FILE } from "../../domain/harness.js";
import { readLock, storeLock } from "../../domain/lock.js";
import { rootOf } from "../../domain/subject.js";
import { expecting, HarnessError } from "../../errors.js";
import { withRelease } from "../../harness/edit.js";
import { lockIn, oldLockPath } from "../../harness/frozen.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { readReport } from "../../ledger/archive/records.js";
import { unique } from "../../platform/collections.js";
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
import type { Revision } from "../../platform/git/repository.js";
import { editsOf, type Snapshot } from "../../platform/git/snapshot.js";
import { someOf } from "../../platform/words.js";
import type { EvaluationResult, Report } from "../../policy/evaluation.js";
import { type Decision, type Review, standingOf } from "../../policy/reviews/review.js";
import type { PlacedChange } from "../../subjects/placed.js";
import { planEvaluation } from "../../subjects/plan.js";
import { readChange, reportOf } from "./lookup.js";
import { loadGoverning, type Project } from "./project.js";

/** Enough to find the commits that could hold a change, and few enough for one command line. */
const PATHS_SEARCHED = 100;

/** A commit since the review's base that holds the change, however it got there. That spends its approval. */
export async function findLanding(project: Project, review: Review): Promise<string | undefined> {
  const { repository, base, archive } = project;
  const { applied, landed } = review;
  if (landed !== null) return landed;
  if (applied && applied.branch === (base.branch ?? repository.defaultBranch()))
    return applied.commit;
  const { base: then, facts } = readReport(archive.evidence, review.evidence.report);
  if (then.commit === base.commit) return undefined;
  if (review.decisions.length > 0) await assertWholeHistory(project, review, then.commit);

  const gated = new Set(facts.files.flatMap(({ path, zone }) => (zone === "ignored" ? [] : path)));
  const changes = readChange(project, review).filter(({ path }) => !gated.size || gated.has(path));
  const paths = changes.map(({ path }) => path);
  const range = (await repository.find(then.commit))
    ? `${then.commit}..${base.commit}`
    : base.commit;
  const search = ["rev-list", "--full-history", range, "--", ...paths.slice(0, PATHS_SEARCHED)];
  const commits = (await git(repository.root, search)).split("\n").filter(Boolean);
  const missing = new Set(commits.length === 0 ? [] : await missingContent(project, changes));
  for (const commit of commits) {
    const files = await (await repository.snapshotOf(commit)).list(paths);
    const isHeld = async (change: PathChange): Promise<boolean> =>
      sameEntry(files.get(change.path), change.after) ||
      (!missing.has(change.path) && holdsEdit(repository.objects, files.get(change.path), change));
    if ((await Promise.all(changes.map(isHeld))).every(Boolean)) return commit;
  }
  return undefined;
}

/**
 * A rebase or a squash may bring an edit together with others. So this asks whether a file has
 * gained every line that the edit adds, and lost every line that it removes. An edit that only
 * moves lines or changes their spacing leaves no such trace.
 */
async function holdsEdit(
  objects: ObjectStore,
  file: Entry | undefined,
  { before, after }: PathChange,
): Promise<boolean> {
  if (!isRegular(file) || !isRegular(after) || sameEntry(file, before)) return false;
  const countLines = async (entry: Entry | null): Promise<Map<string, number>> => {
    const counts = new Map<string, number>();
    const text = isRegular(entry) ? (await objects.read(entry.oid)).toString() : "";
    for (const line of text.split("\n").map((each) => each.trim()))
      if (line !== "") counts.set(line, (counts.get(line) ?? 0) + 1);
    return counts;
  };
  const [now, from, to] = [
    await countLines(file),
    await countLines(before),
    await countLines(after),
  ];
  const shortfalls = unique([...from.keys(), ...to.keys()]).flatMap((line) => {
    const wanted = to.get(line) ?? 0;
    const direction = Math.sign(wanted - (from.get(line) ?? 0));
    return direction === 0 ? [] : [direction * (wanted - (now.get(line) ?? 0))];
  });
  return shortfalls.length > 0 && shortfalls.every((shortfall) => shortfall <= 0);
}

/** In a shallow clone, the commit that spent an approval could be among those left out. */
async function assertWholeHistory(project: Project, { id }: Review, since: string): Promise<void> {
  const { repository, base } = project;
  const ownLine = ["rev-list", "--first-parent", base.commit];
  if (!repository.isShallow || (await git(repository.root, ownLine)).includes(since)) return;
  throw new HarnessError("GIT_FAILED", {
    message: `This clone is shallow, so it cannot show whether the approval of ${id} was used already.`,
    hint: "Run `git fetch --unshallow`, and run the command again.",
  });
}

/** Records which of these reviews have landed since the archive last heard of them. */
export async function recordLandings(
  { state, now, append }: Transaction,
  project: Project,
  ids: Iterable<string>,
): Promise<void> {
  for (const review of unique(ids).flatMap((id) => state.get("review", id) ?? [])) {
    if (review.landed !== null || standingOf(review, now).verdict !== "ACCEPT") continue;
    const commit = await findLanding(project, review);
    if (commit !== undefined) append({ kind: "landed", evaluation: review.id, commit });
  }
}

/** Whether every path is as these changes leave it. */
export async function holdsAll(
  snapshot: Snapshot,
  changes: readonly PathChange[],
): Promise<boolean> {
  const files = await snapshot.list(changes.map(({ path }) => path));
  return changes.every(({ path, after }) => sameEntry(files.get(path), after));
}

/** Why a verdict does not hold for the base as it is now. Undefined if it does. */
export async function whyOutdated(
  project: Project,
  review: Review,
  changes: readonly PathChange[],
): Promise<string | undefined> {
  const { base, lock } = project;
  if (review.lock !== lock.digest)
    return `${review.id} was evaluated under harness ${review.harness_version}, and ${base.name} now has ${lock.lock.version}.`;
  const since = `changed on ${base.name} since ${review.id} was evaluated`;
  const found = new Map(changes.map(({ path, before }) => [path, before]));
  const files = await base.snapshot.list([...found.keys()]);
  const paths = unique([...found.keys(), ...files.keys()]);
  const moved = paths.filter((path) => !sameEntry(files.get(path), found.get(path)));
  if (moved.length > 0) return `${someOf(moved)} ${since}.`;
  if (review.type === "expansion") return undefined;

  await assertContent(project, review, changes);
  const { harness } = await loadGoverning(project);
  const keyOn = async (on: Snapshot): Promise<string> =>
    (await planEvaluation(harness, lock.digest, on, await on.with(editsOf(changes)))).change;
  const key = await keyOn(base.snapshot);
  if (key === review.change) return undefined;
  // An earlier release may have made its key in another way, so both are made again.
  const evaluated = await findEvaluatedBase(project, review);
  if (evaluated !== undefined && key === (await keyOn(evaluated.snapshot))) return undefined;
  return `Files that the runner can read ${since}, so its scores may no longer hold.`;
}

/** Whether the base holds an ACCEPT already, or has moved so that it must be evaluated again. */
export async function standingOnBase(
  project: Project,
  review: Review,
): Promise<Pick<EvaluationResult, "merged" | "outdated">> {
  const { base, lock } = project;
  if (review.applied !== null || review.type !== "proposal") return {};
  if ((await findEvaluatedBase(project, review))?.commit === base.commit) return {};
  const changes = readChange(project, review);
  if (await holdsAll(base.snapshot, changes)) return { merged: true };
  // A review of another version is stale already, and one whose files are missing may not be outdated.
  if (review.lock !== lock.digest) return {};
  const why = await whyOutdated(project, review, changes).catch(expecting("CANNOT_APPLY"));
  return { outdated: typeof why === "string" };
}

/** The commit on which a change was evaluated, if this clone has it. */
export function findEvaluatedBase(project: Project, review: Review): Promise<Revision | undefined> {
  const { base } = readReport(project.archive.evidence, review.evidence.report);
  return project.repository.find(base.commit);
}

/** The archive holds no secret and no large ignored file, so another clone may lack their content. */
async function missingContent(project: Project, changes: readonly PathChange[]): Promise<string[]> {
  const sizes = await project.repository.sizesOf(changes);
  return changes
    .filter(({ before, after }) => contentIds([before, after]).some((oid) => !sizes.has(oid)))
    .map(({ path }) => path);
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

/**
 * The request's files, with the signed lock, a copy of the old one and the CHANGELOG entry. These
 * depend only on the review and the base, so `apply` can make them and `evaluate` recognise them.
 */
export async function expansionChanges(project: Project, review: Review): Promise<PathChange[]> {
  const { base, dir, lock } = project;
  const requested = readChange(project, review);
  const drafted = await base.snapshot.with(editsOf(requested));
  const { lock: next } = (await lockIn(drafted, dir)) ?? lock;
  const [left] = (await drafted.list(next.moves?.map(({ from }) => rootOf(from)) ?? [])).keys();
  if (left !== undefined) {
    throw new HarnessError("CANNOT_APPLY", {
      message: `${left} was added since ${review.id} was requested, and would be left behind.`,
      hint: "Request the move again with `frostgate expand --move`.",
    });
  }
  const { round } = standingOf(review, 0);
  const given = review.decisions.filter(
    (each) => each.round === round && each.decision === "approve",
  );
  const approvals = given.map(({ approver, statement, signature }) => ({
    approver,
    statement,
    signature,
  }));
  const changelog = inHarness(dir, CHANGELOG_FILE);
  const lines = changelogLines(review, reportOf(project.archive.evidence, review), given);
  const release = { version: next.version, time: given.at(-1)?.time ?? review.time, lines };
  const written = new Map([
    [inHarness(dir, LOCK_FILE), Buffer.from(storeLock({ ...next, approvals }).text)],
    [oldLockPath(dir, lock), Buffer.from(lock.text)],
    [changelog, Buffer.from(withRelease(await base.snapshot.text(changelog), release))],
  ]);
  // Each file keeps the "before" that was reviewed, so that `apply` notices if the base moved.
  return (await base.snapshot.diff(await drafted.withFiles(written))).map((change) => ({
    ...change,
    before: (requested.find(({ path }) => path === change.path) ?? change).before,
  }));
}

function changelogLines(review: Review, { expansion }: Report, approvals: Decision[]): string[] {
  const { type, justification = "", changes = [], loosenings, retired = [] } = expansion ?? {};
  return [
    `\`${type}\`, proposed by ${markdownText(review.proposer)} as ${review.id}: ${markdownText(justification)}`,
    ...changes.map(
      (text) => `${loosenings?.includes(text) ? "**Loosening:** it" : "It"} ${markdownText(text)}`,
    ),
    ...retired
      .filter(({ reason }) => reason !== justification)
      .map((each) => `Why ${markdownText(each.case)} is retired: ${markdownText(each.reason)}`),
    ...approvals.map(
      ({ approver, reason }) => `Approved by ${markdownText(approver)}: ${markdownText(reason)}`,
    ),
  ];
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
