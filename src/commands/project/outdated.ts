// Whether an accepted change can still be applied to the base as it is now.

import type { Harness } from "../../domain/harness.js";
import { HarnessError } from "../../errors.js";
import { readFiles, readReport } from "../../ledger/archive/records.js";
import { contentIds, type PathChange, sameEntry } from "../../platform/git/change.js";
import { editsOf, type Snapshot } from "../../platform/git/snapshot.js";
import { someOf } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import { planEvaluation } from "../../subjects/plan.js";
import { loadGoverning } from "./governing.js";
import type { Project } from "./project.js";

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
