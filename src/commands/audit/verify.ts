// Checks the archive from its first line, trusting no index and mending nothing.

import type { LedgerEntry } from "../../domain/entry.js";
import { idOf } from "../../domain/entry.js";
import { ARCHIVE_FOLDER, inHarness } from "../../domain/harness.js";
import { describeProblem, type ErrorCode, HarnessError } from "../../errors.js";
import { assertCopiesMatch } from "../../harness/copies.js";
import { committedLocks, olderLocks } from "../../harness/frozen.js";
import type { LedgerState } from "../../ledger/state.js";
import type { ProjectOptions } from "../../measure/options.js";
import { ENTRY_TRAILER, isHistoryCut, readHistory } from "../../platform/git/history.js";
import { loadFrozen } from "../project/harness.js";
import { assertCurrent, checkPin, locksToAdopt } from "../project/lineage.js";
import { withUncheckedProject } from "../project/open.js";
import type { Project } from "../project/project.js";
import { type ArchiveProblem, ChainAudit } from "./chain.js";
import { type Checkpoint, readCheckpoint } from "./checkpoint.js";
import { findUnaccepted, type Unaccepted } from "./history.js";

export interface VerifyOptions extends ProjectOptions {
  /** Also lists the governed changes on the base branch that match no ACCEPT. */
  history?: boolean | undefined;
  /** What `checkpoint` gave earlier, or the file that it was saved to. */
  checkpoint?: string | Checkpoint | undefined;
}

export interface Verification {
  ok: boolean;
  entries: number;
  evaluations: number;
  signatures: number;
  evidence: number;
  /** Evidence that is absent because `prune` removed it. */
  pruned: string[];
  versions: string[];
  problems: ArchiveProblem[];
  /** Null unless `history` was asked for, and the chain is whole. */
  unaccepted: Unaccepted[] | null;
  notes: string[];
}

/** Something outside the log that remembers one of its entries. */
interface Witness {
  digest: string;
  /** The entry's number, if the witness knows it. */
  entry: number | null;
  review: string | null;
  says: string;
}

const CLOCK_SLACK_MS = 600_000;

/** To an auditor these refusals are findings. Any other means that the audit could not look. */
const FINDINGS: readonly ErrorCode[] = [
  "ARCHIVE_DAMAGED",
  "HARNESS_CHANGED",
  "HARNESS_INVALID",
  "LINEAGE_BROKEN",
];

export function verify(options: VerifyOptions = {}): Promise<Verification> {
  return withUncheckedProject(options, async (project) => {
    const { archive, base, dir, repository } = project;
    const earlier =
      options.checkpoint === undefined ? undefined : readCheckpoint(options.checkpoint, options);
    const isShallow = await isHistoryCut(repository, base.commit);
    if (isShallow && options.history) throw shallowClone(project);

    const unfetched = await catchProblem(() => archive.refresh());
    // Read first, so that a writer who is at work meanwhile cannot make the log look short.
    const { reported } = archive;
    const chain = new ChainAudit(archive, inHarness(dir, `${ARCHIVE_FOLDER}/ledger`));
    const { state, brokenAt } = chain;
    const lost = lostEntry(chain, [
      ...ownWitnesses(chain, archive.parse(reported ?? ""), earlier),
      ...(await trailerWitnesses(project)),
    ]);
    const isWhole = brokenAt === undefined;
    const problems = [
      ...unfetched,
      ...chain.problems,
      ...lost,
      ...(await catchProblem(async () => {
        await loadFrozen(base.snapshot, dir, project.lock);
        await assertCopiesMatch(base.snapshot, dir, project.lock.lock);
      })),
      ...(await catchProblem(() => checkPin(project))),
      ...(isWhole ? await lineageProblems(project, state) : []),
    ];
    const unaccepted = options.history && isWhole ? await findUnaccepted(project, state) : null;
    const notes = [
      ...chain.notes,
      ...archive.repairs.map(({ time, message }) => `Repaired at ${time}: ${message}`),
      !isWhole &&
        `The chain breaks at line ${brokenAt}, so later entries were checked only for damage${options.history ? ", and the history was not checked" : ""}. Restore the log from a backup or another clone, and verify again.`,
      lost[0]?.entry === null &&
        !archive.isShared &&
        "A clone does not bring a local archive along. If this is one, verify where the archive is kept, or share it by setting `archive.remote`.",
      isShallow && "This clone is shallow, so the trailers of older commits were not checked.",
      Date.parse(state.head?.time ?? "") > Date.now() + CLOCK_SLACK_MS &&
        `The last entry is dated ${state.head?.time}, which is ahead of this clock. Archive time stands still until then, so no new review can time out.`,
    ];
    return {
      ok: problems.length === 0 && !unaccepted?.length,
      ...chain.counts,
      pruned: chain.pruned,
      versions: state.lineage.map(({ version }) => version),
      problems,
      unaccepted,
      notes: notes.filter((note) => note !== false),
    };
  });
}

function ownWitnesses(
  chain: ChainAudit,
  last: LedgerEntry | string,
  checkpoint: Checkpoint | undefined,
): Witness[] {
  const witnesses: Witness[] = [];
  if (typeof last !== "string") {
    const { label, review } = chain.identify(last.line, last.seq);
    const says = `${label} was written on this machine`;
    witnesses.push({ digest: last.digest, entry: last.seq, review, says });
  }
  if (checkpoint !== undefined) {
    const says = `the checkpoint of ${checkpoint.time} names entry ${checkpoint.entries}`;
    witnesses.push({ digest: checkpoint.head, entry: checkpoint.entries, review: null, says });
  }
  return witnesses;
}

async function trailerWitnesses({ repository, base, dir }: Project): Promise<Witness[]> {
  const search = ["--extended-regexp", `--grep=^${ENTRY_TRAILER}: `];
  const commits = await readHistory(repository.root, base.commit, search);
  return commits
    .filter(({ harness }) => harness === dir)
    .flatMap(({ hash, entries, heads }) =>
      [...entries, ...heads].map((digest) => ({
        digest,
        entry: null,
        review: entries[0] === undefined ? null : idOf(entries[0]),
        says: `commit ${hash.slice(0, 12)} names entry ${idOf(digest)}`,
      })),
    );
}

/** A chain cannot show that its own end was cut off. One witness is enough to show it. */
function lostEntry(chain: ChainAudit, witnesses: readonly Witness[]): ArchiveProblem[] {
  const isExplained = ({ entry }: Witness): boolean =>
    chain.brokenAt === undefined
      ? chain.problems.some((problem) => problem.entry === entry && problem.file === chain.log)
      : entry === null || entry <= chain.end;
  const witness = witnesses.find((each) => !chain.digests.has(each.digest) && !isExplained(each));
  if (witness === undefined) return [];
  const { entry, review, says } = witness;
  const message = `${says}, but ${chain.log} does not hold it: the log was cut short or rewritten`;
  return [{ entry, file: chain.log, review, message }];
}

async function lineageProblems(project: Project, state: LedgerState): Promise<ArchiveProblem[]> {
  const { repository, base, dir, lock } = project;
  const problems = await catchProblem(async () => {
    if ((await locksToAdopt(state, project)).length === 0) assertCurrent(state, project);
  });
  // Entries under a lock that the base never had were made by that lock's rules, not the harness's.
  const held = [
    lock,
    ...(await olderLocks(base.snapshot, dir)),
    ...(await committedLocks(repository, dir, base.commit)),
  ];
  const current = state.lineage.findIndex(({ digest }) => digest === lock.digest);
  for (const { digest, version } of state.lineage.slice(0, current + 1)) {
    if (held.some((each) => each.digest === digest)) continue;
    const message = `the archive holds a lock for version ${version} that ${base.name} never had`;
    problems.push({ entry: null, file: null, review: null, message });
  }
  return problems;
}

async function catchProblem(check: () => Promise<unknown>): Promise<ArchiveProblem[]> {
  try {
    await check();
    return [];
  } catch (error) {
    if (!(error instanceof HarnessError) || !FINDINGS.includes(error.code)) throw error;
    const message = [error.message, ...error.problems.map(describeProblem)].join(" ");
    return [{ entry: null, file: error.problems[0]?.file ?? null, review: null, message }];
  }
}

function shallowClone({ base }: Project): HarnessError {
  return new HarnessError("GIT_FAILED", {
    message: `This clone is shallow, so the older commits of ${base.name} cannot be checked.`,
    hint: "Run `git fetch --unshallow`, and verify again. On GitHub, check out with `fetch-depth: 0`.",
  });
}
