// An approval is spent once the base's history has held its change, however it got there.

import { HarnessError } from "../../errors.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { readFiles, readReport } from "../../ledger/archive/records.js";
import { type Entry, isRegular, type PathChange, sameEntry } from "../../platform/git/change.js";
import { git } from "../../platform/git/git.js";
import type { ObjectStore } from "../../platform/git/objects.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import { holdsEdit, missingContent } from "./outdated.js";
import type { Project } from "./project.js";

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
