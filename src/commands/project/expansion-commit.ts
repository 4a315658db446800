// The commit that an approved expansion becomes. It depends only on the review and the base, so
// `apply` can make it and `evaluate` can recognise it.

import { idOf, parseStatement } from "../../domain/entry.js";
import { rootOf } from "../../domain/expansion.js";
import { CHANGELOG_FILE, inHarness, LOCK_FILE } from "../../domain/harness.js";
import { readLock, storeLock } from "../../domain/lock.js";
import { HarnessError } from "../../errors.js";
import { withRelease } from "../../harness/edit.js";
import { lockIn, oldLockPath } from "../../harness/frozen.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { readFiles } from "../../ledger/archive/records.js";
import { digestOf } from "../../platform/digest.js";
import { markdownText } from "../../platform/escape.js";
import { outline, type PathChange } from "../../platform/git/change.js";
import { editsOf } from "../../platform/git/snapshot.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import type { PlacedChange } from "../../subjects/placed.js";
import { reportOf } from "./lookup.js";
import type { Project } from "./project.js";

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
