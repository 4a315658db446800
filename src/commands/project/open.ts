import { join, resolve } from "node:path";
import { inHarness } from "../../domain/harness.js";
import { lockMismatches } from "../../domain/lock.js";
import { RECORDER_KEY_VARIABLE, type Settings } from "../../domain/settings.js";
import { HarnessError } from "../../errors.js";
import { lockIn, refuse } from "../../harness/frozen.js";
import { locateHarness, noHarness } from "../../harness/locate.js";
import { Archive, type ArchiveOptions } from "../../ledger/archive/archive.js";
import { cwdOf, type ProjectOptions, sendNotice } from "../../measure/options.js";
import { MODES } from "../../platform/git/change.js";
import { type Repository, type Revision, withRepository } from "../../platform/git/repository.js";
import { readWorktree } from "../../platform/git/worktree.js";
import { addVariables } from "../../platform/redact.js";
import { checkPin } from "./lineage.js";
import { Notifier } from "./notify.js";
import { frozenSettings, type Project } from "./project.js";
import { BRANCH_1, foldRulesFor, upgrade } from "./releases.js";

/** Opens the project for as long as `work` runs. harness.yaml must be the one that was frozen. */
export function withProject<T>(
  options: ProjectOptions,
  work: (project: Project) => Promise<T>,
): Promise<T> {
  return withUncheckedProject(options, async (project) => {
    const { lock } = project.lock;
    const bytes = await project.base.snapshot.read(lock.settings_file);
    const only = { ...lock, files: { [lock.settings_file]: lock.files[lock.settings_file] ?? "" } };
    refuse(lock.version, lockMismatches(only, new Map(bytes && [[lock.settings_file, bytes]])));
    await checkPin(project);
    return work(project);
  });
}

/** For an audit, which must get to the archive whatever was done to the harness. */
export function withUncheckedProject<T>(
  options: ProjectOptions,
  work: (project: Project) => Promise<T>,
): Promise<T> {
  return withRepository(cwdOf(options), async (repository) => {
    options.signal?.throwIfAborted();
    const base = await resolveBase(repository, options);
    const dir = await locateHarness(repository, base.snapshot, options.harness);
    if (dir === undefined) throw await missingHarness(repository, `on ${base.name}`, options);
    const [lock, declared] = await Promise.all([
      lockIn(base.snapshot, dir),
      frozenSettings(base.snapshot, dir),
    ]);
    if (lock === undefined) {
      throw new HarnessError("HARNESS_NOT_FOUND", {
        message: `The harness on ${base.name} is not frozen.`,
        hint: `Run \`frostgate freeze --commit\` on ${base.name}.`,
      });
    }
    addVariables(declared);
    const notifier = new Notifier(declared?.notify, options);
    const shared = declared?.archive;
    const archive = await openArchive(repository, dir, shared, options, notifier.watch);
    try {
      return await work({ repository, base, dir, lock, archive, options });
    } finally {
      await notifier.deliver(archive);
    }
  });
}

export async function openArchive(
  repository: Repository,
  dir: string,
  settings: Settings["archive"],
  options: ProjectOptions,
  watch?: ArchiveOptions["watch"],
): Promise<Archive> {
  await refuseTrackedLedger(repository, dir);
  const recorderKey = options.recorderKey ?? process.env[RECORDER_KEY_VARIABLE];
  const onNotice = (text: string): void => sendNotice(options, text);
  return new Archive({
    ledger: join(repository.layout.home, dir, "archive", "ledger"),
    repository,
    shared: settings,
    earlierLayout: BRANCH_1,
    recorderKey: recorderKey ? resolve(cwdOf(options), recorderKey) : undefined,
    upgrade,
    foldRulesFor,
    signal: options.signal,
    watch,
    onNotice,
    onWait: () => onNotice("Waiting for another Frostgate process to finish with the archive."),
  });
}

async function resolveBase(repository: Repository, options: ProjectOptions): Promise<Revision> {
  const name = options.base ?? repository.defaultBranch();
  if (name !== undefined) return repository.resolve(name);
  if ((await repository.find("HEAD")) === undefined)
    throw await missingHarness(repository, "in any commit", options);
  throw new HarnessError("USAGE", {
    message: "There is no telling which branch is the default one.",
    hint: "Name it with --base BRANCH.",
  });
}

async function missingHarness(
  repository: Repository,
  where: string,
  { harness }: ProjectOptions,
): Promise<HarnessError> {
  const worktree = await readWorktree(repository);
  return noHarness(
    where,
    harness,
    (await locateHarness(repository, worktree, harness)) !== undefined,
  );
}

/** A checked-out branch could bring a ledger of its own, or a link to one. */
async function refuseTrackedLedger(repository: Repository, dir: string): Promise<void> {
  const head =
    repository.root === repository.layout.home ? await repository.find("HEAD") : undefined;
  const names = inHarness(dir, "archive/ledger").split("/");
  for (let depth = 1; head !== undefined && depth <= names.length; depth += 1) {
    const path = names.slice(0, depth).join("/");
    const entry = await head.snapshot.entry(path);
    if (entry === undefined) return;
    if (entry.mode === MODES.folder && depth < names.length) continue;
    throw new HarnessError("ARCHIVE_DAMAGED", {
      message: `The checked-out commit holds ${path}, where the archive belongs. An archive that a branch brings along proves nothing.`,
      hint: "Check out the base, and evaluate that branch with --head.",
    });
  }
}
