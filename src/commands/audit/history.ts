// Finds what reached the base branch without passing the gate. Commits are matched with accepted
// changes by content, so a pull request that was squashed or rebased still counts.

import { RULES_VERSION } from "../../domain/entry.js";
import { type Harness, zoneOf } from "../../domain/harness.js";
import type { StoredLock } from "../../domain/lock.js";
import { HarnessError } from "../../errors.js";
import { withMoves } from "../../harness/edit.js";
import { lockCommits, lockIn, olderLocks } from "../../harness/frozen.js";
import { readFiles, readReport } from "../../ledger/archive/records.js";
import { traceDescent } from "../../ledger/chain.js";
import type { LedgerState } from "../../ledger/state.js";
import { digestOf } from "../../platform/digest.js";
import { attempt } from "../../platform/files.js";
import { fileText } from "../../platform/formats/decode.js";
import { isRegular, outline, type PathChange, sameEntry } from "../../platform/git/change.js";
import { tryGit } from "../../platform/git/git.js";
import { type Commit, readChanges, readHistory } from "../../platform/git/history.js";
import { editsOf, Snapshot } from "../../platform/git/snapshot.js";
import { verifySignature } from "../../platform/signing.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import { type Loads, loadsOf, steersAgents } from "../../subjects/loads.js";
import { placeChanges } from "../../subjects/place.js";
import { isFrozen, isFrozenPath, type PlacedChange } from "../../subjects/placed.js";
import { planEvaluation, sampleKey } from "../../subjects/plan.js";
import { referencesIn } from "../../subjects/references.js";
import { findEvaluatedBase, holdsAll } from "../project/landing.js";
import { allReviews, readChange } from "../project/lookup.js";
import { asGoverning, loadFrozen, type Project } from "../project/project.js";
import { rulesFor } from "../project/releases.js";

export interface Unaccepted extends Pick<Commit, "date" | "author" | "subject"> {
  commit: string;
  paths: string[];
  why: string;
}

/** The harness that was in force for a stretch of history. */
interface InForce {
  lock: StoredLock;
  written: Harness;
  governing: Harness;
}

/** A commit, or several in a row, and the changes in it that need an ACCEPT. */
interface CommitRange {
  lock: StoredLock;
  harness: Harness;
  before: Snapshot;
  after: Snapshot;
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
  const reviews = allReviews(state);
  const { first, commits } = await readGatedLine(project, reviews, base.commit, since);
  const changesOf = await readChanges(repository.root, commits);
  const [matcher, rulesAt] = [new Matcher(project, reviews), rulesByDate(reviews)];
  let after = await repository.snapshotOf(first);
  // A commit that broke the harness leaves the one before it in force.
  let next = await loadInForce(project, after);
  for (const commit of next ? [] : (await lockCommits(repository, first, dir)).reverse())
    next ??= await loadInForce(project, await repository.snapshotOf(commit));
  let steering: Steering | undefined;

  for (const commit of commits) {
    options.signal?.throwIfAborted();
    const [inForce, rules] = [next, rulesFor(rulesAt(commit.date)).history];
    let [before, changes] = [after, changesOf.get(commit.hash) ?? []];
    after = Snapshot.of(repository.objects, commit.tree);
    const frozen = changes.filter(({ path }) => !inForce || isFrozenPath(inForce.written, path));
    const loaded = frozen.length > 0 ? await loadInForce(project, after) : undefined;
    next = loaded ?? inForce;
    if (inForce === undefined) continue;
    const harness = rules.excusesLaterFiles ? inForce.written : inForce.governing;
    if (frozen.length > 0) {
      const steps = loaded && (await approvedSteps(inForce.lock, loaded, after, state));
      if (steps === undefined)
        matcher.report(commit, frozen, "changes the frozen harness without an approved expansion");
      before = await withSigned(before, changes, steps ?? []);
      changes = await unfrozenDiff(harness, before, after);
    }

    if (steering?.harness !== harness) steering = await steeringAt(harness, before);
    const { steers, loads } = steering;
    const steered = changes.filter(
      ({ path, after }) => steers(path) || (after && !isRegular(after)),
    );
    if (steered.length === 0) continue;
    const reworded = await Promise.all(steered.map((each) => isRewording(loads, each, after)));
    if (!reworded.every(Boolean)) steering = await steeringAt(harness, after);
    const landing: CommitRange = { lock: inForce.lock, harness, before, after, changes };
    if (changes.some(({ path }) => zoneOf(harness, path) !== "governed"))
      landing.changes = (await placeChanges(harness, before, after)).changes
        .filter((change) => !isFrozen(change) && rules.needsAccept(change, harness))
        .map(outline);
    if (landing.changes.length > 0) await matcher.add(commit, landing, steering.steers);
  }
  return [...matcher.findings];
}

/** The commits up to `tip` that came after the `first`, which brought the harness or is vouched for. */
async function readGatedLine(
  project: Project,
  reviews: readonly Review[],
  tip: string,
  since?: string,
): Promise<{ first: string; commits: Commit[] }> {
  const { repository, dir } = project;
  const [first = tip] = since ? [since] : await lockCommits(repository, tip, dir);
  const commits = await readHistory(repository.root, `${first}..${tip}`, ["--first-parent"]);
  // A `git pull` into a clone from before the harness makes the base's own past the second parent.
  const parent = since ? undefined : (await repository.find(`${first}^2`))?.commit;
  if (parent === undefined || !(await wasGatedBy(project, reviews, parent)))
    return { first, commits };
  const [merge] = await readHistory(repository.root, first, ["--max-count=1"]);
  const earlier = await readGatedLine(project, reviews, parent);
  return {
    ...earlier,
    commits: [...earlier.commits, { ...(merge as Commit), parent }, ...commits],
  };
}

/** Whether the base's first evaluation was made on this commit, or before it. */
async function wasGatedBy(
  { repository, archive, base }: Project,
  reviews: readonly Review[],
  commit: string,
): Promise<boolean> {
  const branchOf = (ref: string): string => ref.replace(/^origin\//, "");
  for (const { evidence } of reviews) {
    const then = attempt(() => readReport(archive.evidence, evidence.report).base);
    if (then === undefined || branchOf(then.ref) !== branchOf(base.name)) continue;
    const isEarlier = ["merge-base", "--is-ancestor", "--", then.commit, commit];
    return (await tryGit(repository.root, isEarlier)).code === 0;
  }
  return false;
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
    for (; Date.parse(reviews[next]?.time ?? "") <= latest; next += 1)
      rules = Math.max(rules, (reviews[next] as Review).rules);
    return rules;
  };
}

/** Undefined where a commit holds no harness that matches its lock. */
async function loadInForce(project: Project, snapshot: Snapshot): Promise<InForce | undefined> {
  try {
    const lock = await lockIn(snapshot, project.dir);
    if (lock === undefined) return undefined;
    const { harness } = await loadFrozen(snapshot, project.dir, lock);
    return { lock, written: harness, governing: await asGoverning(project, harness) };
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
  const { digest, lock: body } = next.lock;
  const isRecorded =
    state.lineage.some((each) => each.digest === digest) ||
    state.get("announced")?.includes(digest);
  if (body.restarted_from === lock.digest && isRecorded) return [];
  const older = await olderLocks(snapshot, next.written.dir);
  const descent = traceDescent(lock.digest, next.lock, older, verifySignature);
  return "steps" in descent ? descent.steps : undefined;
}

/** The approvers of a new version also signed for its moves, and for the files that its lock lists. */
async function withSigned(
  base: Snapshot,
  changes: PathChange[],
  steps: StoredLock[],
): Promise<Snapshot> {
  let moved = base;
  for (const { lock } of steps) moved = await withMoves(moved, lock.moves ?? []);
  const signed = steps.at(-1)?.lock.files ?? {};
  return moved.with(editsOf(changes.filter(({ path }) => Object.hasOwn(signed, path))));
}

async function unfrozenDiff(harness: Harness, from: Snapshot, to: Snapshot): Promise<PathChange[]> {
  return (await from.diff(to)).filter(({ path }) => !isFrozenPath(harness, path));
}

/** What steers an agent at one commit. It is kept until such a file changes, so most commits need no plan. */
interface Steering {
  harness: Harness;
  loads: Loads;
  /** False for a path that is sure to need no ACCEPT. */
  steers(path: string): boolean;
}

/** The newest rules govern all that earlier ones did, so they serve for any commit. */
async function steeringAt(harness: Harness, snapshot: Snapshot): Promise<Steering> {
  const loads = await loadsOf(harness, snapshot);
  return { harness, loads, steers: await steersAgents(harness, snapshot) };
}

/** Whether it is the usual edit: of a page of text, which refers to the same files as before. */
async function isRewording(
  loads: Loads,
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

interface Accepted {
  review: Review;
  changes: PathChange[];
  isSpent: boolean;
}

/** Matches commits, oldest first, with the accepted changes in the archive. */
class Matcher {
  readonly findings = new Set<Unaccepted>();
  /** The commits that match nothing so far, and may yet together with those after them. */
  private readonly unmatched: (CommitRange & { finding: Unaccepted })[] = [];
  /** What accepted each change of one file. */
  private readonly byChange = new Map<string, Accepted[]>();

  constructor(
    private readonly project: Project,
    reviews: readonly Review[],
  ) {
    const { evidence } = project.archive;
    for (const review of reviews) {
      if (review.type !== "proposal" || standingOf(review, 0).verdict !== "ACCEPT") continue;
      // Damaged evidence is listed as such, and vouches for nothing.
      const changes = attempt(() => readFiles(evidence, review.evidence.change)) ?? [];
      const accepted = { review, changes, isSpent: false };
      for (const key of changes.map(changeKey))
        this.byChange.set(key, [...(this.byChange.get(key) ?? []), accepted]);
    }
  }

  report(commit: Commit, changes: readonly PathChange[], why: string): Unaccepted {
    const { hash, date, author, subject } = commit;
    const paths = changes.map(({ path }) => path);
    const finding = { commit: hash, date, author, subject, paths, why };
    this.findings.add(finding);
    return finding;
  }

  /** A commit is a finding unless it is an accepted change, alone or with those just before it. */
  async add(commit: Commit, landing: CommitRange, isGoverned: Steering["steers"]): Promise<void> {
    const finding = this.report(commit, landing.changes, "");
    this.unmatched.push({ ...landing, finding });
    const earlier = this.unmatched.slice(-LONGEST_SERIES);
    const net = new Map<string, PathChange>();
    // A file that landed just before these commits is no part of them.
    const landedEarlier = ({ path }: PathChange): boolean =>
      !net.has(path) && earlier.some(({ changes }) => changes.some((each) => each.path === path));
    const isWhole = async ({ changes }: Accepted): Promise<boolean> => {
      const governed = changes.filter(({ path }) => isGoverned(path));
      return !governed.some(landedEarlier) && holdsAll(landing.after, governed);
    };
    for (let length = 1; earlier.length > 0; length += 1) {
      const { before, changes } = earlier.pop() as CommitRange;
      for (const change of changes)
        net.set(change.path, { ...(net.get(change.path) ?? change), before: change.before });
      const why = await this.take({ ...landing, before, changes: [...net.values()] }, isWhole);
      if (why === null) {
        for (const each of this.unmatched.splice(-length)) this.findings.delete(each.finding);
        return;
      }
      finding.why ||= why;
    }
  }

  /** Null if the landing is an accepted change, which uses up its approval. Otherwise, why it is not. */
  private async take(
    landing: CommitRange,
    isWhole: (accepted: Accepted) => Promise<boolean>,
  ): Promise<string | null> {
    const [first = [], ...others] = landing.changes
      .filter((change) => !sameEntry(change.before, change.after))
      .map((change) => this.byChange.get(changeKey(change)) ?? []);
    let why = "matches no ACCEPT";
    for (const accepted of first.filter((each) => others.every((list) => list.includes(each)))) {
      const { review, isSpent } = accepted;
      if (isSpent) why = `matches ${review.id}, whose approval an earlier commit has used`;
      else if (!(await isWhole(accepted))) why = `holds only a part of ${review.id}`;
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

/** Whether the content that landed is the content that was run, and that the gates read. */
async function wasEvaluatedAs(
  project: Project,
  landing: CommitRange,
  review: Review,
): Promise<boolean> {
  const { harness, lock, before, after } = landing;
  if (review.lock !== lock.digest) return false;
  const [then, today] = [rulesFor(review.rules).history, rulesFor(RULES_VERSION).history];
  const keysOn = async (base: Snapshot, changes: readonly PathChange[]): Promise<string> => {
    const changed = await base.with(editsOf(changes));
    const plan = await planEvaluation(harness, lock.digest, base, changed);
    if (then.comparesTries) return plan.try;
    const sides = plan.subjects.map(({ candidate }) => candidate);
    return digestOf(sides.map((side) => side && sampleKey(lock.digest, side)));
  };
  // A frozen file in the same commit is a finding of its own, and would stop the planning.
  const landed = await unfrozenDiff(harness, before, after);
  const samples = review.subjects.map(({ candidate }) => candidate?.key ?? null);
  const recorded = then.comparesTries ? review.try : digestOf(samples);
  if ((await keysOn(before, landed)) === recorded) return true;

  // An earlier release may have made its keys in another way, so both are made again.
  const base = (await findEvaluatedBase(project, review))?.snapshot;
  if (base === undefined) return false;
  const place = async (on: Snapshot, changes: readonly PathChange[]): Promise<PlacedChange[]> =>
    (await placeChanges(harness, on, await on.with(editsOf(changes)))).changes;
  const shownKeysOn = async (on: Snapshot, changes: readonly PathChange[]): Promise<string> =>
    keysOn(on, (await place(on, changes)).filter(then.isShown));
  // An edit of the base cannot count against a review whose rules did not govern that file.
  const excused = (await place(base, await unfrozenDiff(harness, base, before))).filter(
    (change) => today.needsAccept(change, harness) && !then.needsAccept(change, harness),
  );
  const evaluatedOn = await base.with(editsOf(excused));
  const evaluated = await shownKeysOn(evaluatedOn, readChange(project, review));
  return (await shownKeysOn(before, landed)) === evaluated;
}

function changeKey({ path, before, after }: PathChange): string {
  return `${before?.mode} ${before?.oid} ${after?.mode} ${after?.oid} ${path}`;
}
