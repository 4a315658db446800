// Every form of proposal becomes a snapshot at once: the base, with the change applied to it.

import { extname, resolve } from "node:path";
import {
  type Harness,
  holdoutPaths,
  holdsParts,
  watchedRoots,
  zoneOf,
} from "../../domain/harness.js";
import { badInput, badUsage, HarnessError } from "../../errors.js";
import { readFiles } from "../../ledger/archive/records.js";
import { cwdOf } from "../../measure/options.js";
import { sumBy, unique } from "../../platform/collections.js";
import { isCredentialsFile } from "../../platform/credentials.js";
import { readInput } from "../../platform/files.js";
import { isText, looseText } from "../../platform/formats/decode.js";
import { type Source, valueSource } from "../../platform/formats/source.js";
import { parseSource } from "../../platform/formats/yaml.js";
import { type FileChange, type PathChange, sameEntry } from "../../platform/git/change.js";
import { git, tryGit } from "../../platform/git/git.js";
import { applyPatch, replayOnto } from "../../platform/git/merge.js";
import type { Repository, Revision } from "../../platform/git/repository.js";
import { type Snapshot, withContent } from "../../platform/git/snapshot.js";
import { openWorktree, refusePointers } from "../../platform/git/worktree.js";
import { assertWithin, LIMITS } from "../../platform/limits.js";
import { beforeHandling } from "../../platform/signals.js";
import { someOf } from "../../platform/words.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import type { Audit, FinalTest } from "../../policy/situation.js";
import { SCRIPT_EXTENSION } from "../../subjects/agent-files.js";
import { loadsOf, steersAgents } from "../../subjects/loads.js";
import { isFrozenPath } from "../../subjects/placed.js";
import { assertContent, findLanding } from "../project/landing.js";
import { readArchive } from "../project/lineage.js";
import { findReview, followCarried, reportOf } from "../project/lookup.js";
import type { Project } from "../project/project.js";
import { type ProposalInput, readProposal } from "./proposal.js";

/** Where the change is. With none of these, it is in the working tree. */
export interface ChangeSource {
  /** A branch or commit. */
  head?: string | undefined;
  /** A patch, or a YAML or JSON proposal. */
  file?: string | undefined;
  proposal?: ProposalInput | undefined;
  /** The whole new text of each subject, by its name. */
  files?: Record<string, string> | undefined;
  /** The id of an earlier evaluation, whose archived change is evaluated on today's base. */
  again?: string | undefined;
}

export interface Candidate {
  snapshot: Snapshot;
  /** For messages: where the change was looked for. */
  origin: string;
  id?: string | undefined;
  proposer?: string;
  /** Who wrote it, as far as git knows. Each is "NAME <ADDRESS>". */
  authors?: string[];
  audits?: Audit[];
  rationale?: string[];
  /** What the proposer is told about how the change was read. */
  notes?: string[];
  /** The review whose change this undoes. */
  reverts?: Review;
  /** It asks to be accepted only if it is shown to help. */
  better?: boolean;
  /** Set when this is the final test of a night. */
  night?: FinalTest;
}

export async function readCandidate(
  project: Project,
  harness: Harness,
  source: ChangeSource,
): Promise<Candidate> {
  const { repository, base } = project;
  const candidate = await readSource(project, harness, source);
  const { snapshot } = candidate;
  const changes = await boundedChanges(repository, harness, base.snapshot, snapshot);
  const changed = changes.map(({ path }) => path);
  // Git LFS may hold no file that steers an agent, no subject of one, and nothing newly pulled in.
  const steers = await steersAgents(harness, snapshot);
  const [before, after] = [await loadsOf(harness, base.snapshot), await loadsOf(harness, snapshot)];
  const roots = unique(changed.flatMap((path) => after.usesOf(path).map(({ root }) => root)));
  const pulled = roots.flatMap(({ path, files }) => [
    path,
    ...[...files.keys()].filter((file) => before.usesOf(file).length === 0),
  ]);
  await refusePointers(snapshot, unique([...changed.filter(steers), ...pulled]));
  return { ...candidate, authors: candidate.authors ?? [await localAuthor(repository)] };
}

async function readSource(
  project: Project,
  harness: Harness,
  { head, file, proposal, files, again }: ChangeSource,
): Promise<Candidate> {
  const { repository, base } = project;
  if ([head, file, proposal, files, again].filter((given) => given !== undefined).length > 1)
    throw badUsage(
      "A change comes from one place.",
      "Give one of a branch (--head), a file, a proposal and an earlier evaluation (--again).",
    );
  const fromDocument = async (source: Source): Promise<Candidate> => {
    return { ...(await readProposal(harness, base.snapshot, source)), origin: source.file };
  };
  if (again !== undefined) return changeAgain(project, harness, again);
  if (proposal !== undefined || files !== undefined)
    return fromDocument(valueSource("the proposal", proposal ?? { files }));
  if (file === undefined) return fromBranch(project, harness, head);

  const advice = "Commit it to a branch, and use --head.";
  const bytes = readInput(
    resolve(cwdOf(project.options), file),
    file,
    LIMITS.proposalBytes,
    advice,
  );
  if (bytes.length === 0)
    throw badInput([{ file, message: "is empty, so there is no change to evaluate." }]);
  if (!isPatch(file, bytes)) return fromDocument(parseSource(file, bytes));
  const snapshot = await applyPatch(repository, base, file, bytes, holdoutPaths(harness));
  const authors = [...looseText(bytes).matchAll(PATCH_AUTHOR)].map(([, who = ""]) => who);
  return { snapshot, origin: file, ...(authors.length > 0 && { authors }) };
}

/** As `git format-patch` and `git log` name them, for each commit. A long header is folded. */
const PATCH_AUTHOR = /^(?:From|Author|(?: {4})?Co-authored-by): +(.+(?:\r?\n <.+>)?)/gim;

/** A name says what a file is. A pipe has none, and holds a patch if it has a patch's headers. */
function isPatch(file: string, bytes: Buffer): boolean {
  if (extname(file) !== "") return !/\.(ya?ml|json)$/i.test(file);
  return /^(diff --git |@@ -\d)/m.test(looseText(bytes));
}

async function fromBranch(
  { repository, base }: Project,
  harness: Harness,
  name: string | undefined,
): Promise<Candidate> {
  const head = await repository.resolve(name ?? "HEAD");
  const [fork, tip] = await Promise.all([
    repository.mergeBase(base, head),
    name === undefined
      ? readWorktreeChange(repository, harness, head.snapshot)
      : { snapshot: head.snapshot },
  ]);
  const authors = head.commit === base.commit ? [] : await commitAuthors(repository, base, head);
  if (tip.snapshot.tree !== head.snapshot.tree) authors.push(await localAuthor(repository));
  const candidate = { ...tip, origin: name ?? "The working tree", authors };
  if (fork.tree === base.snapshot.tree) return candidate;
  const changes = await boundedChanges(repository, harness, fork, tip.snapshot);
  const snapshot = await replayOnto(base, changes, (path) => isFrozenPath(harness, path));
  return { ...candidate, snapshot };
}

/** Of the commits that `head` has and the base lacks. A merge counts only for lines of its own. */
async function commitAuthors(
  { root }: Repository,
  base: Revision,
  head: Revision,
): Promise<string[]> {
  const format = "--format=%x00%an <%ae>%n%(trailers:key=Co-authored-by,valueonly)";
  const range = `${base.commit}..${head.commit}`;
  const list = async (...flags: string[]): Promise<string[]> =>
    (await git(root, ["log", ...flags, "--no-show-signature", format, range, "--"])).split("\0");
  const [plain, merges] = await Promise.all([
    list("--no-merges"),
    list("--merges", "--cc", "--unified=0", "--no-color", "--no-ext-diff", "--no-textconv"),
  ]);
  const edited = merges.flatMap((each) => /^(.*?)^diff --cc /ms.exec(each)?.[1] ?? []);
  return [...plain, ...edited].flatMap((each) => each.split("\n")).filter(Boolean);
}

/** For what is not committed yet: whoever would be the author of its commit. */
async function localAuthor({ root }: Repository): Promise<string> {
  return (await tryGit(root, ["var", "GIT_AUTHOR_IDENT"])).stdout.toString();
}

/** A change that the archive holds, proposed again. It needs no branch. */
async function changeAgain(project: Project, harness: Harness, id: string): Promise<Candidate> {
  const { review, changes } = await findChange(project, id);
  const { rationale, facts } = reportOf(project.archive.evidence, review);
  const same = { proposer: review.proposer, authors: review.authors ?? [], rationale };
  if (review.reverts !== undefined)
    return { ...(await changeUndone(project, review.reverts)), ...same };
  await assertContent(project, review, changes);
  return {
    snapshot: await replayOnto(project.base, changes, (path) => isFrozenPath(harness, path)),
    origin: review.id,
    id: review.proposal_id,
    ...same,
    audits: facts.audits.filter(({ configured }) => !configured),
  };
}

export async function changeUndone(project: Project, id: string): Promise<Candidate> {
  const { base } = project;
  const { review, changes } = await findChange(project, id);
  const isAccepted = standingOf(review, 0).verdict === "ACCEPT";
  if (!isAccepted || (await findLanding(project, review)) === undefined) {
    throw new HarnessError("CANNOT_APPLY", {
      message: `${review.id} has not landed on ${base.name} through the gate, so there is nothing to revert.`,
      hint: "`frostgate log --verdict accept` lists the accepted changes. To undo anything else, propose the reverse edit.",
    });
  }
  const files = await base.snapshot.list(changes.map(({ path }) => path));
  const moved = changes.filter(({ path, after }) => !sameEntry(files.get(path), after));
  if (moved.length > 0) {
    throw new HarnessError("CANNOT_APPLY", {
      message: `${someOf(moved.map(({ path }) => path))} changed on ${base.name} since ${review.id} landed, so reverting it would undo later work.`,
      hint: "Revert the later changes first, newest first, or edit the files and run `frostgate evaluate`.",
    });
  }
  return {
    snapshot: await base.snapshot.with(new Map(changes.map(({ path, before }) => [path, before]))),
    origin: `Reverting ${review.id}`,
    id: `revert-${review.id.slice(0, 8)}`,
    reverts: review,
    authors: [await localAuthor(project.repository)],
  };
}

async function findChange(
  project: Project,
  id: string,
): Promise<{ review: Review; changes: PathChange[] }> {
  const review = await readArchive(project, ({ state }) =>
    followCarried(state, findReview(state, id)),
  );
  if (review.type === "expansion")
    throw badUsage(
      `${review.id} is a change to the harness, which never goes back.`,
      "Make a new request with `frostgate expand`.",
    );
  const { archive, repository } = project;
  const changes = readFiles(archive.evidence, review.evidence.change, repository.objects);
  return { review, changes };
}

/** The tracked files, and those untracked ones that a target matches or an agent would load. */
export async function readWorktreeChange(
  repository: Repository,
  harness: Harness,
  head?: Snapshot,
): Promise<{ snapshot: Snapshot; notes: string[] }> {
  const worktree = await openWorktree(repository, watchedRoots(harness), head);
  let snapshot = await worktree.readTracked("as a change");
  const waiting = new Set(worktree.untracked.filter((path) => !isCredentialsFile(path)));
  const added = new Set<string>();
  // A new file can load further ones.
  while (waiting.size > 0) {
    await boundedChanges(repository, harness, worktree.committed, snapshot);
    const more = [...waiting].filter(await steersAgents(harness, snapshot));
    if (more.length === 0) break;
    assertWithin("changeFiles", added.size + more.length);
    snapshot = await worktree.read(snapshot, more, "as a change");
    for (const path of more) if (waiting.delete(path)) added.add(path);
  }
  if (added.size > 0) {
    // That test was a quick one, which also says yes to files that only lie near a loaded one.
    await boundedChanges(repository, harness, worktree.committed, snapshot);
    const { usesOf } = await loadsOf(harness, snapshot);
    // A data file that a script only names may be this machine's own.
    const isLoaded = (path: string): boolean =>
      usesOf(path).some(
        ({ isInferred, runs }) => !isInferred || !runs || SCRIPT_EXTENSION.test(path),
      );
    const unused = [...added].filter(
      (path) =>
        zoneOf(harness, path) !== "governed" && !holdsParts(harness, path) && !isLoaded(path),
    );
    snapshot = await snapshot.with(new Map(unused.map((path) => [path, null])));
    for (const path of unused) added.delete(path);
  }
  const left = worktree.untracked.filter((path) => !added.has(path));
  const note = `Untracked, and left out of the change: ${someOf(left, 10)}. To propose one that is not private, \`git add\` it.`;
  return { snapshot, notes: left.length === 0 ? [] : [note] };
}

/** What differs between two snapshots. Past a limit it is refused, before its content is parsed. */
export async function boundedChanges(
  repository: Repository,
  harness: Harness,
  base: Snapshot,
  next: Snapshot,
): Promise<PathChange[]> {
  const changes = await base.diff(next, "as a change");
  await beforeHandling(changes.length);
  const sizes = await repository.sizesOf(changes);
  const bytesIn = (some: readonly PathChange[]): number =>
    largerSide(some, (entry) => sizes.get(entry.oid) ?? 0);
  assertWithin("changeBytes", bytesIn(changes));
  if (bytesIn(changes) <= LIMITS.changeText) return changes;

  const steers = await steersAgents(harness, base);
  const isRecording = (path: string): boolean =>
    harness.targets.some(
      ({ globs, traits }) => traits.reads === "recording" && globs.matches(path),
    );
  const read = changes.filter(
    ({ path }) =>
      !isFrozenPath(harness, path) &&
      !isRecording(path) &&
      (zoneOf(harness, path) !== "ignored" || steers(path)),
  );
  assertTextWithinLimit(await Promise.all(read.map((each) => withContent(each, base.objects))));
  return changes;
}

/** The gates need many times a text's size to read it. */
export function assertTextWithinLimit(changes: readonly FileChange[]): void {
  assertWithin(
    "changeText",
    largerSide(changes, ({ bytes }) => (isText(bytes) ? bytes.length : 0)),
  );
}

function largerSide<Side>(
  changes: readonly { before: Side | null; after: Side | null }[],
  sizeOf: (side: Side) => number,
): number {
  const total = (side: "before" | "after"): number =>
    sumBy(changes, ({ [side]: version }) => (version === null ? 0 : sizeOf(version)));
  return Math.max(total("before"), total("after"));
}
