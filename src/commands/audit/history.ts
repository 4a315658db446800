// Finds what reached the base branch without passing the gate.

import { zoneOf } from "../../domain/harness.js";
import type { StoredLock } from "../../domain/lock.js";
import { RULES_VERSION } from "../../domain/rules.js";
import { HarnessError } from "../../errors.js";
import { withMoves } from "../../harness/edit.js";
import { lockCommits, lockIn, olderLocks } from "../../harness/frozen.js";
import { traceDescent } from "../../ledger/lineage.js";
import type { LedgerState } from "../../ledger/state.js";
import { isRegular, outline, type PathChange } from "../../platform/git/change.js";
import { type Commit, readChanges, readHistory } from "../../platform/git/history.js";
import { editsOf, Snapshot } from "../../platform/git/snapshot.js";
import { fileText } from "../../platform/git/workspace.js";
import { verifySignature } from "../../platform/signing.js";
import type { Review } from "../../policy/reviews/review.js";
import { referencesIn } from "../../subjects/agent-files/references.js";
import { type Loads, loadsOf, steersAgents } from "../../subjects/loads.js";
import { placeChanges } from "../../subjects/place.js";
import { isFrozen, isFrozenPath } from "../../subjects/placed.js";
import { loadFrozen } from "../project/harness.js";
import type { Project } from "../project/project.js";
import { rulesFor } from "../project/releases.js";
import { AcceptedChanges, type InForce, type Landing } from "./accepted.js";

export interface Unaccepted {
  commit: string;
  date: string;
  author: string;
  subject: string;
  paths: string[];
  why: string;
}

/** A commit that matches nothing alone, and may yet match together with those after it. */
interface Unmatched {
  finding: Unaccepted;
  before: Snapshot;
  changes: readonly PathChange[];
}

/** How many commits a rebased pull request may have, and still be matched as one change. */
const LONGEST_SERIES = 50;

export async function findUnaccepted(
  project: Project,
  state: LedgerState,
  since?: string,
): Promise<Unaccepted[]> {
  const { repository, base, dir, options } = project;
  const [first = base.commit] = since ? [since] : await lockCommits(repository, base.commit, dir);
  const range = `${first}..${base.commit}`;
  const commits = await readHistory(repository.root, range, ["--first-parent"]);
  const changesOf = await readChanges(repository.root, commits);
  const reviews = state.reviewsStartingWith("").sort((a, b) => a.seq - b.seq);
  const [accepted, rulesAt] = [new AcceptedChanges(project, reviews), rulesByDate(reviews)];
  const findings: Unaccepted[] = [];
  const matched = new Set<Unaccepted>();
  const unmatched: Unmatched[] = [];
  let previous = await repository.snapshotOf(first);
  let inForce = await loadInForce(previous, dir);
  let steering: Steering | undefined;

  for (const commit of commits) {
    options.signal?.throwIfAborted();
    const [after, rules] = [Snapshot.of(repository.objects, commit.tree), rulesAt(commit.date)];
    let [before, changes] = [previous, changesOf.get(commit.hash) ?? []];
    const current = inForce;
    previous = after;
    const touchesHarness = ({ path }: PathChange): boolean =>
      current === undefined || isFrozenPath(current.harness, path);
    if (changes.some(touchesHarness)) {
      const next = await loadInForce(after, dir);
      inForce = next ?? inForce;
      if (current === undefined) continue;
      const steps = next && (await approvedSteps(current.lock, next, after, state));
      if (steps === undefined) {
        const why = "changes the frozen harness without an approved expansion";
        findings.push(describeCommit(commit, changes.filter(touchesHarness), why));
      }
      // The approvers of a new version also signed for the subjects that it moves, and for the
      // files that its lock is the first to list.
      for (const { lock } of steps ?? []) before = await withMoves(before, lock.moves ?? []);
      const signed = steps?.at(-1)?.lock.files ?? {};
      before = await before.with(
        editsOf(changes.filter(({ path }) => Object.hasOwn(signed, path))),
      );
      changes = (await before.diff(after)).filter((change) => !touchesHarness(change));
    }
    if (current === undefined) continue;

    const earlier = steering?.inForce === current ? steering : await steeringAt(current, before);
    steering = earlier;
    if (!changes.some((change) => maySteer(earlier, change))) continue;
    steering = await steeringAfter(earlier, changes, after);
    const governed = await governedChanges(current, [before, after], changes, rules);
    if (governed.length === 0) continue;

    const isGoverned = steering.steers;
    const finding = describeCommit(commit, governed, "");
    findings.push(finding);
    unmatched.push({ finding, before, changes: governed });
    for (const each of await takeMatched(unmatched, accepted, {
      inForce: current,
      after,
      isGoverned,
    }))
      matched.add(each);
  }
  return findings.filter((finding) => !matched.has(finding));
}

/** Takes the newest commits off the list, and returns them, if together they are an accepted change. */
async function takeMatched(
  unmatched: Unmatched[],
  accepted: AcceptedChanges,
  end: Pick<Landing, "inForce" | "after" | "isGoverned">,
): Promise<Unaccepted[]> {
  const { finding } = unmatched.at(-1) as Unmatched;
  const earlier = unmatched.slice(-LONGEST_SERIES);
  const net = new Map<string, PathChange>();
  const landedEarlier = (path: string): boolean =>
    !net.has(path) && earlier.some(({ changes }) => changes.some((each) => each.path === path));
  for (let length = 1; earlier.length > 0; length += 1) {
    const { before, changes } = earlier.pop() as Unmatched;
    for (const change of changes)
      net.set(change.path, { ...(net.get(change.path) ?? change), before: change.before });
    const why = await accepted.take({ ...end, before, governed: [...net.values()], landedEarlier });
    if (why === null) return unmatched.splice(-length).map((each) => each.finding);
    finding.why ||= why;
  }
  return [];
}

/**
 * A commit is judged by the newest rules that the archive had used by its date, or by the first
 * that it ever used. Ask oldest commit first: the rules never go back, whatever a date says.
 */
function rulesByDate(reviews: readonly Review[]): (date: string) => number {
  let rules = reviews[0]?.rules ?? RULES_VERSION;
  let next = 0;
  return (date) => {
    // Git's dates are rounded down to the second.
    const latest = Date.parse(date) + 999;
    for (let review = reviews[next]; review && Date.parse(review.time) <= latest; ) {
      rules = Math.max(rules, review.rules);
      next += 1;
      review = reviews[next];
    }
    return rules;
  };
}

/** Undefined where a commit holds no harness that matches its lock. */
async function loadInForce(snapshot: Snapshot, dir: string): Promise<InForce | undefined> {
  try {
    const lock = await lockIn(snapshot, dir);
    return lock && { ...(await loadFrozen(snapshot, dir, lock)), lock };
  } catch (error) {
    if (error instanceof HarnessError && error.code !== "GIT_FAILED") return undefined;
    throw error;
  }
}

/**
 * The approved versions that lead from `lock` to the next harness. Undefined if none do. A restart
 * is not approved, but it is on the record, and `verify` reports it from there.
 */
async function approvedSteps(
  lock: StoredLock,
  next: InForce,
  snapshot: Snapshot,
  state: LedgerState,
): Promise<StoredLock[] | undefined> {
  const recorded = [
    ...state.lineage.map(({ digest }) => digest),
    ...(state.get("announced") ?? []),
  ];
  if (next.lock.lock.restarted_from === lock.digest && recorded.includes(next.lock.digest))
    return [];
  const older = await olderLocks(snapshot, next.harness.dir);
  const descent = traceDescent(lock.digest, next.lock, older, verifySignature);
  return "steps" in descent ? descent.steps : undefined;
}

function describeCommit(
  { hash, date, author, subject }: Commit,
  changes: readonly PathChange[],
  why: string,
): Unaccepted {
  return { commit: hash, date, author, subject, paths: changes.map(({ path }) => path), why };
}

/** What steers an agent at one commit. It is kept until such a file changes, so most commits need no plan. */
interface Steering {
  inForce: InForce;
  loads: Loads;
  /** False for a path that is sure to need no ACCEPT. */
  steers(path: string): boolean;
}

/** The newest rules govern all that earlier ones did, so they serve for any commit. */
async function steeringAt(inForce: InForce, snapshot: Snapshot): Promise<Steering> {
  const { harness } = inForce;
  const loads = await loadsOf(harness, snapshot);
  return { inForce, loads, steers: await steersAgents(harness, snapshot) };
}

function maySteer({ steers }: Steering, { path, after }: PathChange): boolean {
  return steers(path) || (after !== null && !isRegular(after));
}

async function steeringAfter(
  steering: Steering,
  changes: readonly PathChange[],
  after: Snapshot,
): Promise<Steering> {
  const relevant = changes.filter((change) => maySteer(steering, change));
  const kept = await Promise.all(relevant.map((change) => isRewording(steering, change, after)));
  return kept.every(Boolean) ? steering : steeringAt(steering.inForce, after);
}

/** The changes that need an ACCEPT: to governed files, to agent files, and to what they pull in. */
async function governedChanges(
  { harness }: InForce,
  [before, after]: [Snapshot, Snapshot],
  changes: readonly PathChange[],
  rules: number,
): Promise<readonly PathChange[]> {
  if (changes.every(({ path }) => zoneOf(harness, path) === "governed")) return changes;
  const { needsAccept } = rulesFor(rules).history;
  return (await placeChanges(harness, before, after)).changes
    .filter((change) => !isFrozen(change) && needsAccept(change, harness))
    .map(outline);
}

/** Whether it is the usual edit: of a page of text, which refers to the same files as before. */
async function isRewording(
  { loads }: Steering,
  { path, before, after }: PathChange,
  { objects }: Snapshot,
): Promise<boolean> {
  const isText = path.endsWith(".md") && !loads.usesOf(path).some(({ runs }) => runs);
  if (!isText || !isRegular(before) || !isRegular(after)) return false;
  const [old, now] = await Promise.all(
    [before, after].map(async ({ oid }) => {
      const references = referencesIn(fileText(await objects.read(oid)), "linked text");
      return JSON.stringify(references.map(({ line: _line, ...reference }) => reference));
    }),
  );
  return old === now;
}
