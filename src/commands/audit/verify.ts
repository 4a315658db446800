// Checks the archive from its first line, trusting no index and mending nothing.

import { resolve } from "node:path";
import * as z from "zod";
import { idOf, type LedgerEntry } from "../../domain/entry.js";
import { ARCHIVE_FOLDER, inHarness } from "../../domain/harness.js";
import { digestSchema } from "../../domain/lock.js";
import { badUsage, describeProblem, expecting, HarnessError } from "../../errors.js";
import { committedLocks, olderLocks } from "../../harness/frozen.js";
import type { LedgerState } from "../../ledger/state.js";
import { cwdOf, type ProjectOptions } from "../../measure/options.js";
import { readInput } from "../../platform/files.js";
import { parseWith } from "../../platform/formats/source.js";
import { parseSource } from "../../platform/formats/yaml.js";
import {
  type Commit,
  ENTRY_TRAILER,
  isHistoryCut,
  readHistory,
} from "../../platform/git/history.js";
import { plural } from "../../platform/words.js";
import { assertCurrent, checkPin, locksToAdopt } from "../project/lineage.js";
import { withUncheckedProject } from "../project/open.js";
import { assertWhole, type Project } from "../project/project.js";
import { type ArchiveProblem, ChainAudit } from "./chain.js";
import { findUnaccepted, type Unaccepted } from "./history.js";

export interface VerifyOptions extends ProjectOptions {
  /** False checks the archive alone, and not what reached the base branch. */
  history?: boolean | undefined;
  /** A commit that the auditor vouches for. Only later commits and restarts are findings. */
  since?: string | undefined;
  /** What `checkpoint` gave earlier, or the file that it was saved to. */
  checkpoint?: string | Checkpoint | undefined;
}

export interface Verification extends Readonly<ChainAudit["counts"]> {
  ok: boolean;
  /** Evidence that is absent because `prune` removed it. */
  pruned: string[];
  versions: string[];
  problems: ArchiveProblem[];
  /** Null if `history` is false, or the chain is broken. */
  unaccepted: Unaccepted[] | null;
  notes: string[];
}

const CLOCK_SLACK_MS = 600_000;

export function verify(options: VerifyOptions = {}): Promise<Verification> {
  return withUncheckedProject(options, async (project) => {
    const { archive, base, dir, repository } = project;
    const { history = true } = options;
    const saved = readCheckpoint(options);
    const since = options.since === undefined ? undefined : await findSince(project, options.since);
    const isShallow = await isHistoryCut(repository, base.commit);
    const isCut = isShallow && history && since === undefined;
    const cut = {
      message: `This clone is shallow, so the older commits of ${base.name} cannot be checked.`,
      hint: "Run `git fetch --unshallow`, and verify again. On GitHub, check out with `fetch-depth: 0`. `--no-history` checks the archive alone.",
    };
    if (isCut && options.history) throw new HarnessError("GIT_FAILED", cut);

    const unfetched = await problemsOf(() => archive.refresh());
    // Read first, so that a writer who is at work meanwhile cannot make the log look short.
    const { reported } = archive.log;
    const chain = new ChainAudit(archive, inHarness(dir, `${ARCHIVE_FOLDER}/ledger`));
    const { state, brokenAt } = chain;
    const isWhole = brokenAt === undefined;
    const lost = await findLostEntry(project, chain, reported, saved);
    // Git's dates are rounded down to the second.
    const vouchedUntil = since === undefined ? 0 : Date.parse(since.date) + 999;
    const restarts = chain.restarts.flatMap(({ time, ...restart }) =>
      Date.parse(time) > vouchedUntil ? restart : [],
    );
    const problems = [
      ...unfetched,
      ...chain.problems,
      ...lost,
      ...restarts,
      ...(isCut ? [problem(`${cut.message} ${cut.hint}`)] : []),
      ...(await problemsOf(() => assertWhole(base.snapshot, dir, project.lock))),
      ...(await problemsOf(() => checkPin(project))),
      ...(isWhole ? await lineageProblems(project, state) : []),
    ];
    const unaccepted =
      history && isWhole && !isCut ? await findUnaccepted(project, state, since?.hash) : null;
    const notes = [
      ...chain.notes,
      chain.vouched > 0 &&
        `Made by comment, and vouched for by CI, not signed by the approver: ${plural(chain.vouched, "decision")}.`,
      ...archive.log.repairs.map(({ time, message }) => `Repaired at ${time}: ${message}`),
      !isWhole &&
        `The chain breaks at line ${brokenAt}, so later entries were checked only for damage${history ? ", and the history was not checked" : ""}. Restore the log from a backup or another clone, and verify again.`,
      !history && `What reached ${base.name} was not checked.`,
      since !== undefined &&
        `Commits and restarts up to ${since.hash.slice(0, 12)} were not checked.`,
      problems.length === restarts.length &&
        restarts.length + (unaccepted?.length ?? 0) > 0 &&
        "Once you have read what went round the gate, `frostgate verify --since COMMIT` checks only what came later.",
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

async function findSince({ repository, base }: Project, name: string): Promise<Commit> {
  const { commit } = await repository.resolve(name);
  const line = await readHistory(repository.root, base.commit, ["--first-parent"]);
  const found = line.find(({ hash }) => hash === commit);
  if (found !== undefined) return found;
  throw badUsage(
    `${name} is not a commit of ${base.name}.`,
    `\`git log --first-parent ${base.name}\` lists those.`,
  );
}

/** A chain cannot show that its own end was cut off, so this asks whatever else remembers an entry. */
async function findLostEntry(
  { repository, base, dir }: Project,
  chain: ChainAudit,
  last: LedgerEntry | undefined,
  saved: Checkpoint | undefined,
): Promise<ArchiveProblem[]> {
  const witnesses: (Omit<ArchiveProblem, "file"> & { digest: string })[] = [];
  if (last !== undefined) {
    const { label, review } = chain.identify(last.line, last.seq);
    const message = `${label} was written on this machine`;
    witnesses.push({ digest: last.digest, entry: last.seq, review, message });
  }
  if (saved !== undefined) {
    const message = `the checkpoint of ${saved.time} names entry ${saved.entries}`;
    witnesses.push({ digest: saved.head, entry: saved.entries, review: null, message });
  }
  const search = ["--extended-regexp", `--grep=^${ENTRY_TRAILER}: `];
  const commits = await readHistory(repository.root, base.commit, search);
  for (const { hash, entries, heads } of commits.filter(({ harness }) => harness === dir)) {
    const review = entries[0] === undefined ? null : idOf(entries[0]);
    for (const digest of [...entries, ...heads]) {
      const message = `commit ${hash.slice(0, 12)} names entry ${idOf(digest)}`;
      witnesses.push({ digest, entry: null, review, message });
    }
  }

  const isExplained = (entry: number | null): boolean =>
    chain.brokenAt === undefined
      ? chain.problems.some((each) => each.entry === entry && each.file === chain.log)
      : entry === null || entry <= chain.end;
  const lost = witnesses.find(
    (each) => !chain.digests.has(each.digest) && !isExplained(each.entry),
  );
  if (lost === undefined) return [];
  const message = `${lost.message}, but ${chain.log} does not hold it: the log was cut short or rewritten`;
  return [{ entry: lost.entry, file: chain.log, review: lost.review, message }];
}

async function lineageProblems(project: Project, state: LedgerState): Promise<ArchiveProblem[]> {
  const { repository, base, dir, lock } = project;
  const problems = await problemsOf(async () => {
    if ((await locksToAdopt(state, project)).length === 0) assertCurrent(state, project);
  });
  // Entries under a lock that the base never had were made by that lock's rules, not the harness's.
  const older = await olderLocks(base.snapshot, dir);
  const held = [lock, ...older, ...(await committedLocks(repository, dir, base.commit))];
  const current = state.lineage.findIndex(({ digest }) => digest === lock.digest);
  for (const { digest, version } of state.lineage.slice(0, current + 1)) {
    const message = `the archive holds a lock for version ${version} that ${base.name} never had`;
    if (!held.some((each) => each.digest === digest)) problems.push(problem(message));
  }
  return problems;
}

/** To an auditor these refusals are findings. Any other means that the audit could not look. */
async function problemsOf(check: () => Promise<unknown>): Promise<ArchiveProblem[]> {
  const error = await check().catch(
    expecting("ARCHIVE_DAMAGED", "HARNESS_CHANGED", "HARNESS_INVALID", "LINEAGE_BROKEN"),
  );
  if (!(error instanceof HarnessError)) return [];
  const message = [error.message, ...error.problems.map(describeProblem)].join(" ");
  return [problem(message, error.problems[0]?.file)];
}

function problem(message: string, file?: string): ArchiveProblem {
  return { entry: null, file: file ?? null, review: null, message };
}

const checkpointSchema = z.object({
  format: z.literal(1),
  archive: z.string(),
  entries: z.int().min(1),
  head: digestSchema,
  time: z.string(),
  lock: digestSchema.nullable(),
});

/** The archive's newest entry. Kept out of the proposer's reach, it shows a log that was cut short. */
export type Checkpoint = z.output<typeof checkpointSchema>;

export function checkpoint(options: ProjectOptions = {}): Promise<Checkpoint> {
  return withUncheckedProject(options, (project) =>
    project.archive.read(({ state }) => {
      if (state.head === null)
        throw badUsage("The archive has no entries yet.", "Evaluate a change first.");
      const { seq: entries, digest: head, time } = state.head;
      const archive = state.get("archive") ?? "";
      return { format: 1, archive, entries, head, time, lock: state.lock?.digest ?? null };
    }),
  );
}

function readCheckpoint(options: VerifyOptions): Checkpoint | undefined {
  const { checkpoint: given } = options;
  if (typeof given !== "string") return given;
  const bytes = readInput(resolve(cwdOf(options), given), given);
  return parseWith(checkpointSchema, parseSource(given, bytes));
}
