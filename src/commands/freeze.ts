import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import semverCompare from "semver/functions/compare.js";
import { CHANGELOG_FILE, type Harness, inHarness, LOCK_FILE } from "../domain/harness.js";
import { buildLock, type StoredLock, storeLock } from "../domain/lock.js";
import { badUsage, HarnessError } from "../errors.js";
import { editFile, withRelease } from "../harness/edit.js";
import { committedLocks, oldLockPath } from "../harness/frozen.js";
import { readDraft } from "../harness/load.js";
import type { Archive } from "../ledger/archive/archive.js";
import { bump } from "../ledger/chain.js";
import { cwdOf, type ProjectOptions } from "../measure/options.js";
import { oneLine } from "../platform/escape.js";
import type { Entry } from "../platform/git/change.js";
import { git, updateRef } from "../platform/git/git.js";
import { type Repository, withRepository } from "../platform/git/repository.js";
import { Snapshot } from "../platform/git/snapshot.js";
import { refusePointers } from "../platform/git/worktree.js";
import { frozenHereMark } from "./project/lineage.js";
import { openArchive } from "./project/open.js";
import { loadHarness } from "./project/project.js";
import { assertFitToFreeze, type HarnessSummary, summariseHarness } from "./validate.js";

export interface FreezeOptions extends ProjectOptions {
  /** Begins a new lineage without approvals, on the record. For when keys are lost. */
  restart?: boolean | undefined;
  /** Why it is restarted. */
  reason?: string | undefined;
  /** Also commits the harness, and nothing else, on the current branch. */
  commit?: boolean | undefined;
}

export interface FreezeResult extends HarnessSummary {
  lock: string;
  /** The files that the lock covers. */
  files: string[];
  restarted_from: string | null;
  commit: string | null;
}

/** Writes the first lock and CHANGELOG entry of the harness in the working tree. */
export function freeze(options: FreezeOptions = {}): Promise<FreezeResult> {
  return withRepository(cwdOf(options), async (repository) => {
    const { dir, snapshot } = await readDraft(repository, options.harness);
    let loaded = await loadHarness(snapshot, dir, { afresh: options.restart });
    await refusePointers(snapshot, [...loaded.frozen.keys()]);
    await assertFitToFreeze(loaded, snapshot);
    const { settings, settingsFile } = loaded.harness;
    // A first freeze needs no network, so only a restart reaches for the shared archive.
    const shared = options.restart ? settings.archive : undefined;
    const archive = await openArchive(repository, dir, shared, options);
    const earlier = await latestLock(repository, dir, archive, options);
    if (options.restart && earlier === undefined)
      throw badUsage(
        "There is no committed lock to restart from.",
        "Run `frostgate freeze` without --restart.",
      );
    if (!options.restart && earlier !== undefined)
      throw new HarnessError("HARNESS_CHANGED", {
        message: `This harness was already frozen, as version ${earlier.lock.version}.`,
        hint: "Change it with `frostgate expand`. If the approvers' keys are lost, run `frostgate freeze --restart`, which goes on the record.",
      });

    const files = new Map(loaded.copies);
    if (earlier !== undefined) {
      const least = bump(earlier.lock.version, "major");
      const version = semverCompare(settings.version, least) > 0 ? settings.version : least;
      const written = (await snapshot.read(settingsFile)) as Buffer;
      files.set(
        settingsFile,
        editFile(settingsFile, written, "harness", (old) => ({ ...old, version })),
      );
      files.set(oldLockPath(dir, earlier), Buffer.from(earlier.text));
      loaded = await loadHarness(await snapshot.withFiles(files), dir, { afresh: true });
    }
    const { harness, frozen } = loaded;
    const ancestry = { previous: null, restarted_from: earlier?.digest };
    const stored = storeLock(buildLock(loaded, ancestry));
    const reason = options.reason?.trim() || "no reason given";
    const event = earlier
      ? `Restarted from ${earlier.lock.version} without approvals: ${oneLine(reason)}`
      : "First freeze.";
    const rewrite = async (name: string, edit: (text: string) => string): Promise<unknown> =>
      files.set(inHarness(dir, name), Buffer.from(edit(await snapshot.text(inHarness(dir, name)))));
    await rewrite(CHANGELOG_FILE, (changelog) => withFreeze(changelog, harness, event));
    await rewrite("archive/.gitignore", withLedgerIgnored);
    await rewrite(LOCK_FILE, () => stored.text);
    if (earlier !== undefined) await announceRestart(archive, earlier, stored, reason);
    for (const [path, bytes] of files) {
      const place = join(repository.root, path);
      mkdirSync(dirname(place), { recursive: true });
      if (bytes === null) rmSync(place);
      else writeFileSync(place, bytes);
    }
    writeFileSync(frozenHereMark(repository, stored), "");
    const paths = [...frozen.keys(), ...files.keys(), ...Object.keys(earlier?.lock.files ?? {})];
    return {
      ...(await summariseHarness(loaded, snapshot, stored.digest)),
      lock: stored.digest,
      files: Object.keys(stored.lock.files),
      restarted_from: earlier?.lock.version ?? null,
      commit: options.commit
        ? await commitHarness(repository, await snapshot.withFiles(files), paths, stored)
        : null,
    };
  });
}

/** The newest lock that the archive or the base branch has known. */
async function latestLock(
  repository: Repository,
  dir: string,
  archive: Archive,
  { base }: ProjectOptions,
): Promise<StoredLock | undefined> {
  const known = [
    await archive.read(({ state }) => state.lock ?? []),
    await committedLocks(repository, dir, base),
  ].flat();
  return known.sort((a, b) => semverCompare(b.lock.version, a.lock.version))[0];
}

function withFreeze(
  changelog: string,
  { suites, gates, settings }: Harness,
  event: string,
): string {
  const lists = {
    Suites: [...suites.keys()],
    Gates: gates.map(({ id }) => id),
    Approvers: settings.approvers.map(({ name }) => name),
  };
  const lines = Object.entries(lists).map(
    ([label, names]) => `${label}: ${names.map(oneLine).join(", ") || "none"}.`,
  );
  const time = new Date().toISOString();
  return withRelease(changelog, { version: settings.version, time, lines: [event, ...lines] });
}

function withLedgerIgnored(ignored: string): string {
  return /^\/?ledger\/?$/m.test(ignored)
    ? ignored
    : `${ignored.replace(/[^\n]$/, "$&\n")}/ledger/\n`;
}

function announceRestart(
  archive: Archive,
  earlier: StoredLock,
  next: StoredLock,
  reason: string,
): Promise<void> {
  return archive.write(({ state, append }) => {
    if (state.head === null) append({ kind: "created", archive: randomUUID() });
    if (state.lock === null) append({ kind: "lock", text: earlier.text });
    append({ kind: "restart", lock: next.digest, version: next.lock.version, reason });
  });
}

/** Commits exactly the bytes that were hashed, whatever else is staged. */
async function commitHarness(
  repository: Repository,
  frozen: Snapshot,
  paths: readonly string[],
  { lock }: StoredLock,
): Promise<string> {
  const head = await repository.find("HEAD");
  const edits = new Map<string, Entry | null>();
  for (const path of paths) edits.set(path, (await frozen.entry(path)) ?? null);
  const tree = await (head?.snapshot ?? Snapshot.of(repository.objects, null)).with(edits);
  const from = head?.commit ?? null;
  const commit = await repository.commit(tree, from, `Freeze harness ${lock.version}\n`);
  await updateRef(repository.root, "HEAD", commit, { from, reason: "frostgate freeze" });
  const reset = ["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"];
  await git(repository.root, reset, { input: [...edits.keys()].join("\0") });
  return commit;
}
