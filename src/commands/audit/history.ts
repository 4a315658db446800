// Finds what reached the base branch without passing the gate.
import { zoneOf } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import type { StoredLock } from "../../domain/lock.js";
import { RULES_VERSION } from "../../domain/rules.js";
import { HarnessError } from "../../errors.js";
import { withMoves } from "../../harness/edit.js";
import { lockCommits, lockIn, olderLocks } from "../../harness/frozen.js";
import { readFiles } from "../../ledger/archive/records.js";
import { traceDescent } from "../../ledger/lineage.js";
import type { LedgerState } from "../../ledger/state.js";
import { digestOf } from "../../platform/digest.js";
import { isRegular, outline, type PathChange, sameEntry } from "../../platform/git/change.js";
import { type Commit, readChanges, readHistory } from "../../platform/git/history.js";
import { editsOf, Snapshot } from "../../platform/git/snapshot.js";
import { fileText } from "../../platform/git/workspace.js";
import { verifySignature } from "../../platform/signing.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import { type Loads, loadsOf, steersAgents } from "../../subjects/loads.js";
import { placeChanges } from "../../subjects/place.js";
import { isFrozen, isFrozenPath, type PlacedChange } from "../../subjects/placed.js";
import { planEvaluation, sampleKey } from "../../subjects/plan.js";
import { referencesIn } from "../../subjects/references.js";
import { findEvaluatedBase } from "../project/landing.js";
import { loadFrozen, type Project } from "../project/project.js";
import { rulesFor } from "../project/releases.js";

// Matches what landed with the accepted changes in the archive. It goes by content, so a pull
// request that was squashed or rebased still counts.

/** The harness that was in force for a stretch of history. */
export interface InForce extends Loaded {
  lock: StoredLock;
}

interface Accepted {
  review: Review;
  changes: PathChange[];
  isSpent: boolean;
}

/** One or more commits, taken together. */
export interface Landing {
  inForce: InForce;
  before: Snapshot;
  after: Snapshot;
  /** Whether a change to a path needs an ACCEPT. */
  isGoverned(path: string): boolean;
  /** The changes in the landing that do. */
  governed: readonly PathChange[];
  /** Whether a path was changed just before the landing, by a commit that matches nothing so far. */
  landedEarlier(path: string): boolean;
}

export class AcceptedChanges {
  /** What accepted each change of one file. */
  private readonly byChange = new Map<string, Accepted[]>();

  constructor(
    private readonly project: Project,
    reviews: readonly Review[],
  ) {
    for (const review of reviews) {
      if (review.type !== "proposal" || standingOf(review, 0).verdict !== "ACCEPT") continue;
      try {
        const changes = readFiles(project.archive.evidence, review.evidence.change);
        const accepted = { review, changes, isSpent: false };
        for (const key of changes.map(changeKey))
          this.byChange.set(key, [...(this.byChange.get(key) ?? []), accepted]);
      } catch (error) {
        // Damaged evidence is listed as such, and vouches for nothing.
        if (!(error instanceof HarnessError) || error.code !== "ARCHIVE_DAMAGED") throw error;
      }
    }
  }

  /** Null if the landing is an accepted change, which uses up its approval. Otherwise, why it is not. */
  async take(landing: Landing): Promise<string | null> {
    const [first = [], ...others] = landing.governed
      .filter((change) => !sameEntry(change.before, change.after))
      .map((change) => this.byChange.get(changeKey(change)) ?? []);
    let why = "matches no ACCEPT";
    for (const accepted of first.filter((each) => others.every((list) => list.includes(each)))) {
      const { review, changes, isSpent } = accepted;
      if (isSpent) why = `matches ${review.id}, whose approval an earlier commit has used`;
      else if (!(await holdsAll(landing, changes))) why = `holds only a part of ${review.id}`;
      else if (!(await wasEvaluatedAs(this.project, landing, review)))
        why = `matches ${review.id}, which was never evaluated together with what else was on the base`;
      else {
        accepted.isSpent =
          review.decisions.length > 0 && rulesFor(review.rules).history.spendsApprovals;
        return null;
      }
    }
    return why;
  }
}

async function holdsAll(landing: Landing, changes: readonly PathChange[]): Promise<boolean> {
  const governed = changes.filter(({ path }) => landing.isGoverned(path));
  const files = await landing.after.list(governed.map(({ path }) => path));
  return governed.every(
    ({ path, after }) => sameEntry(files.get(path), after) && !landing.landedEarlier(path),
  );
}

/** Whether the content that landed is the content that was run. */
async function wasEvaluatedAs(
  project: Project,
  { inForce, before, after }: Landing,
  review: Review,
): Promise<boolean> {
  const { harness, lock } = inForce;
  if (review.lock !== lock.digest) return false;
  const keysOn = async (base: Snapshot, changes: readonly PathChange[]): Promise<string> => {
    const { subjects } = await planEvaluation(
      harness,
      lock.digest,
      base,
      await base.with(editsOf(changes)),
    );
    return digestOf(
      subjects.map(({ candidate }) => candidate && sampleKey(lock.digest, candidate)),
    );
  };
  // A frozen file in the same commit is a finding of its own, and would stop the planning.
  const unfrozen = async (from: Snapshot, to: Snapshot): Promise<PathChange[]> =>
    (await from.diff(to)).filter(({ path }) => !isFrozenPath(harness, path));
  const landed = await unfrozen(before, after);
  const recorded = digestOf(review.subjects.map(({ candidate }) => candidate?.key ?? null));
  if ((await keysOn(before, landed)) === recorded) return true;

  // An earlier release may have made its keys in another way, so both are made again.
  const base = await findEvaluatedBase(project, review);
  if (base === undefined) return false;
  const [then, today] = [rulesFor(review.rules).history, rulesFor(RULES_VERSION).history];
  const place = async (on: Snapshot, changes: readonly PathChange[]): Promise<PlacedChange[]> =>
    (await placeChanges(harness, on, await on.with(editsOf(changes)))).changes;
  const shownKeysOn = async (on: Snapshot, changes: readonly PathChange[]): Promise<string> =>
    keysOn(on, (await place(on, changes)).filter(then.isShown));
  // An edit of the base cannot count against a review whose rules did not govern that file.
  const excused = (await place(base, await unfrozen(base, before))).filter(
    (change) => today.needsAccept(change, harness) && !then.needsAccept(change, harness),
  );
  const evaluated = readFiles(project.archive.evidence, review.evidence.change, base.objects);
  return (
    (await shownKeysOn(before, landed)) ===
    (await shownKeysOn(await base.with(editsOf(excused)), evaluated))
  );
}

function changeKey({ path, before, after }: PathChange): string {
  return `${before?.mode} ${before?.oid} ${after?.mode} ${after?.oid} ${path}`;
}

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
