// Every form of proposal becomes a snapshot at once: the base, with the change applied to it.
import { extname, resolve } from "node:path";
import { type Harness, holdoutPaths } from "../../domain/harness.js";
import { isPart } from "../../domain/part.js";
import { badInput, HarnessError } from "../../errors.js";
import { readFiles } from "../../ledger/archive/records.js";
import { cwdOf } from "../../measure/options.js";
import { isRecord } from "../../platform/digest.js";
import { readInput } from "../../platform/files.js";
import { looseText } from "../../platform/formats/decode.js";
import { type Source, valueSource } from "../../platform/formats/source.js";
import { parseSource } from "../../platform/formats/yaml.js";
import { type PathChange, sameEntry } from "../../platform/git/change.js";
import { applyPatch, replayOnto } from "../../platform/git/merge.js";
import { editsOf, type Snapshot } from "../../platform/git/snapshot.js";
import { refusePointers } from "../../platform/git/worktree.js";
import { assertWithin, LIMITS } from "../../platform/limits.js";
import { someOf, unique } from "../../platform/words.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import type { Audit } from "../../policy/situation.js";
import { readPart, writeSubjectTexts } from "../../subjects/content.js";
import { loadsOf, steersAgents } from "../../subjects/loads.js";
import { isFrozenPath } from "../../subjects/placed.js";
import { assertContent, findLanding } from "../project/landing.js";
import { readArchive } from "../project/lineage.js";
import { findReview, followCarried, reportOf } from "../project/lookup.js";
import type { Project } from "../project/project.js";
import { commitAuthors, localAuthor } from "./authors.js";
import { boundedChanges, readWorktreeChange } from "./change.js";
import {
  applyProposal,
  applyTexts,
  type Proposal,
  type ProposalInput,
  parseProposal,
  pathsOf,
} from "./proposal.js";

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
  /** Who wrote it, as far as git knows. */
  authors?: () => Promise<string[]>;
  audits?: Audit[];
  rationale?: string[];
  /** What the proposer is told about how the change was read. */
  notes?: string[];
  /** The review whose change this undoes. */
  reverts?: Review;
}

export async function readCandidate(
  project: Project,
  harness: Harness,
  source: ChangeSource,
): Promise<Candidate> {
  const { repository, base } = project;
  const candidate = await readSource(project, harness, source);
  const changes = await boundedChanges(repository, harness, base.snapshot, candidate.snapshot);
  const changed = changes.map(({ path }) => path);
  await refuseLfsContent(harness, base.snapshot, candidate.snapshot, changed);
  return { authors: () => localAuthor(project), ...candidate };
}

/** Looks at the changed files that steer an agent, their subjects, and what those newly pull in. */
async function refuseLfsContent(
  harness: Harness,
  base: Snapshot,
  next: Snapshot,
  changed: readonly string[],
): Promise<void> {
  const steers = await steersAgents(harness, next);
  const [before, after] = [await loadsOf(harness, base), await loadsOf(harness, next)];
  const roots = unique(changed.flatMap((path) => after.usesOf(path).map(({ root }) => root)));
  const pulled = roots.flatMap(({ path, files }) => [
    path,
    ...[...files.keys()].filter((file) => before.usesOf(file).length === 0),
  ]);
  await refusePointers(next, unique([...changed.filter(steers), ...pulled]));
}

async function readSource(
  project: Project,
  harness: Harness,
  { head, file, proposal, files, again }: ChangeSource,
): Promise<Candidate> {
  if ([head, file, proposal, files, again].filter((given) => given !== undefined).length > 1) {
    throw new HarnessError("USAGE", {
      message: "A change comes from one place.",
      hint: "Give one of a branch (--head), a file, a proposal and an earlier evaluation (--again).",
    });
  }
  if (again !== undefined) return changeAgain(project, harness, again);
  if (proposal !== undefined || files !== undefined)
    return fromDocument(project, harness, valueSource("the proposal", proposal ?? { files }));
  if (file === undefined) return fromBranch(project, harness, head);

  const path = resolve(cwdOf(project.options), file);
  const bytes = readInput(
    path,
    file,
    LIMITS.proposalBytes,
    "Commit it to a branch, and use --head.",
  );
  if (bytes.length === 0)
    throw badInput([{ file, message: "is empty, so there is no change to evaluate." }]);
  if (!isPatch(file, bytes)) return fromDocument(project, harness, parseSource(file, bytes));
  const [, sender] = /^From: (.+)/m.exec(looseText(bytes.subarray(0, 1000))) ?? [];
  return {
    origin: file,
    ...(sender !== undefined && { authors: async () => [sender] }),
    snapshot: await applyPatch(
      project.repository,
      project.base,
      file,
      bytes,
      holdoutPaths(harness),
    ),
  };
}

/** A name says what a file is. A pipe has none, and holds a patch if it has a patch's headers. */
function isPatch(file: string, bytes: Buffer): boolean {
  if (extname(file) !== "") return !/\.(ya?ml|json)$/i.test(file);
  return /^(diff --git |@@ -\d)/m.test(looseText(bytes));
}

async function fromBranch(
  project: Project,
  harness: Harness,
  name: string | undefined,
): Promise<Candidate> {
  const { repository, base } = project;
  const head = await repository.resolve(name ?? "HEAD");
  const [fork, tip] = await Promise.all([
    repository.mergeBase(base, head),
    name === undefined
      ? readWorktreeChange(repository, harness, head.snapshot)
      : { snapshot: head.snapshot },
  ]);
  const authors = async (): Promise<string[]> => [
    ...(head.commit === base.commit ? [] : await commitAuthors(project, head.commit)),
    ...((await head.snapshot.diff(tip.snapshot)).length === 0 ? [] : await localAuthor(project)),
  ];
  const candidate = { ...tip, origin: name ?? "The working tree", authors };
  if (fork.tree === base.snapshot.tree) return candidate;
  const changes = await boundedChanges(repository, harness, fork, tip.snapshot);
  const snapshot = await replayOnto(base, changes, (path) => isFrozenPath(harness, path));
  return { ...candidate, snapshot };
}

async function fromDocument(
  project: Project,
  harness: Harness,
  source: Source,
): Promise<Candidate> {
  if (!isRecord(source.value) || !("files" in source.value))
    return fromProposal(project, harness, parseProposal(source));
  return { ...(await applyTexts(harness, project.base.snapshot, source)), origin: source.file };
}

async function fromProposal(
  { base }: Project,
  harness: Harness,
  proposal: Proposal,
): Promise<Candidate> {
  assertWithin("changeFiles", proposal.changes.length);
  assertWithin(
    "proposalBytes",
    proposal.changes.reduce((sum, { after }) => sum + after.length, 0),
  );
  const paths = pathsOf(proposal);
  // Whether `before` matches would give a holdout away letter by letter, so it is never tried.
  const secret = holdoutPaths(harness).find((path) => paths.includes(path));
  const files = new Map<string, Buffer>();
  for (const path of paths) {
    const bytes = isPart(path)
      ? Buffer.from(await readPart(harness, base.snapshot, path))
      : await base.snapshot.read(path);
    if (bytes !== undefined) files.set(path, bytes);
    else if ((await base.snapshot.entry(path)) !== undefined) {
      throw badInput([
        {
          file: proposal.source.file,
          message: `${path} is a folder or a link. Name a file, such as a skill's SKILL.md.`,
        },
      ]);
    }
  }
  const edited: [string, Buffer][] =
    secret === undefined
      ? [...applyProposal(proposal, files)]
      : [[secret, Buffer.from(JSON.stringify(proposal.changes))]];
  return {
    snapshot: await writeSubjectTexts(
      await base.snapshot.withFiles(new Map(edited.filter(([name]) => !isPart(name)))),
      edited.flatMap(([name, bytes]) => (isPart(name) ? [[name, String(bytes)] as const] : [])),
    ),
    origin: proposal.source.file,
    id: proposal.id,
    audits: proposal.audits.map((audit) => ({ ...audit, configured: false })),
    rationale: [proposal, ...proposal.changes].flatMap(({ rationale }) => rationale || []),
  };
}

/** A change that the archive holds, proposed again. It needs no branch. */
async function changeAgain(project: Project, harness: Harness, id: string): Promise<Candidate> {
  const { review, changes } = await findChange(project, id);
  const { rationale, facts } = reportOf(project.archive.evidence, review);
  if (review.reverts !== undefined)
    return {
      ...(await changeUndone(project, review.reverts)),
      proposer: review.proposer,
      authors: async () => [],
      rationale,
    };
  await assertContent(project, review, changes);
  return {
    snapshot: await replayOnto(project.base, changes, (path) => isFrozenPath(harness, path)),
    origin: review.id,
    id: review.proposal_id,
    proposer: review.proposer,
    authors: async () => review.authors ?? [],
    audits: facts.audits.filter(({ configured }) => !configured),
    rationale,
  };
}

export async function changeUndone(
  project: Project,
  id: string,
  message?: string,
): Promise<Candidate> {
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
    snapshot: await base.snapshot.with(
      editsOf(changes.map((each) => ({ ...each, after: each.before }))),
    ),
    origin: `Reverting ${review.id}`,
    id: `revert-${review.id.slice(0, 8)}`,
    rationale: message?.trim() ? [message.trim()] : [],
    reverts: review,
  };
}

async function findChange(
  project: Project,
  id: string,
): Promise<{ review: Review; changes: PathChange[] }> {
  const review = await readArchive(project, ({ state }) =>
    followCarried(state, findReview(state, id)),
  );
  if (review.type === "expansion") {
    throw new HarnessError("USAGE", {
      message: `${review.id} is a change to the harness, which never goes back.`,
      hint: "Make a new request with `frostgate expand`.",
    });
  }
  const { archive, repository } = project;
  return {
    review,
    changes: readFiles(archive.evidence, review.evidence.change, repository.objects),
  };
}
