import { join, resolve } from "node:path";
import { inHarness } from "../../domain/harness.js";
import { RECORDER_KEY_VARIABLE, type Settings } from "../../domain/settings.js";
import { badUsage, HarnessError } from "../../errors.js";
import { assertFilesMatch } from "../../harness/frozen.js";
import { loadSettings, readDraft } from "../../harness/load.js";
import { Archive, type ArchiveOptions } from "../../ledger/archive/archive.js";
import { cwdOf, type ProjectOptions, sendNotice } from "../../measure/options.js";
import { MODES } from "../../platform/git/change.js";
import { type Repository, withRepository } from "../../platform/git/repository.js";
import { addVariables } from "../../platform/redact.js";
import { checkPin } from "./lineage.js";
import { Notifier } from "./notify.js";
import { type Frozen, findFrozen, type Project } from "./project.js";
import { BRANCH_1, EARLIER_READER, foldRulesFor, upgrade } from "./releases.js";

/** Opens the project for as long as `work` runs. harness.yaml must be the one that was frozen. */
export function withProject<T>(
  options: ProjectOptions,
  work: (project: Project) => Promise<T>,
): Promise<T> {
  return withUncheckedProject(options, async (project) => {
    const { lock } = project.lock;
    const files = { [lock.settings_file]: lock.files[lock.settings_file] ?? "" };
    await assertFilesMatch(project.base.snapshot, { ...lock, files });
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
    const frozen = await requireFrozen(repository, options);
    const { base, dir } = frozen;
    const settings = (await loadSettings(base.snapshot, dir, () => EARLIER_READER, []))?.settings;
    addVariables(settings);
    const notifier = new Notifier(settings?.notify?.url_env, options);
    const archive = await openArchive(repository, dir, settings?.archive, options, notifier.watch);
    try {
      return await work({ ...frozen, repository, archive, hasWebhook: notifier.isSet, options });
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

async function requireFrozen(repository: Repository, options: ProjectOptions): Promise<Frozen> {
  const base = options.base ?? repository.defaultBranch();
  if (base === undefined && (await repository.find("HEAD")) !== undefined)
    throw badUsage("There is no telling which branch is the default one.", "Name it with --base.");
  const frozen = await findFrozen(repository, options);
  if (frozen !== undefined) return frozen;
  // This throws where there is not even a draft.
  await readDraft(repository, options.harness);
  throw new HarnessError("HARNESS_NOT_FOUND", {
    message: `The working tree's harness is not frozen on ${base ?? "the default branch"}.`,
    hint: "A harness is always read from the base. Run `frostgate freeze --commit` on that branch.",
  });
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
