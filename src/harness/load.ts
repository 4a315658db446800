import { posix } from "node:path";
import {
  ARCHIVE_FOLDER,
  assembleHarness,
  CHANGELOG_FILE,
  FOLDERS,
  type Harness,
  inHarness,
  LOCK_FILE,
} from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import { splitName } from "../domain/part.js";
import type { Settings } from "../domain/settings.js";
import type { Problem } from "../errors.js";
import { traitsOf } from "../measure/runners/kinds.js";
import { digestOf } from "../platform/digest.js";
import { object } from "../platform/formats/fields.js";
import type { Reader } from "../platform/formats/rows.js";
import { type Source, within } from "../platform/formats/source.js";
import { collecting, validate } from "../platform/formats/validate.js";
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import { Snapshot } from "../platform/git/snapshot.js";
import { compileGlobs, isUnder } from "../platform/globs.js";
import { findUnrunnable, invalidHarness } from "./check-problems.js";
import { findIncoherence } from "./coherence.js";
import type { Readers } from "./copies.js";
import { type Loading, loadDefinitions } from "./definitions.js";
import { loadJudgeExamples } from "./judge-examples.js";
import { settingsFileIn } from "./locate.js";
import { settingsSchema } from "./settings-schema.js";

export const settingsFileSchema = object({ harness: settingsSchema });

/** Reads a harness out of a snapshot, and reports every problem with it at once. */
export async function readHarness(
  snapshot: Snapshot,
  dir: string,
  readers: Readers,
): Promise<Loaded> {
  const loading: Loading = {
    snapshot,
    dir,
    readers,
    problems: [],
    suites: new Map(),
    kinds: new Map(),
    gates: [],
    resources: new Set(),
    folders: new Set(),
    questions: new Set(),
    copies: new Map(),
  };
  const { problems, suites, kinds, gates, resources, questions, copies } = loading;
  const declared = await loadSettings(snapshot, dir, readers, problems);
  const strays = await loadDefinitions(loading);
  if (declared !== undefined) await loadJudgeExamples(loading, declared.settings, declared.source);
  const isProtected = compileGlobs(declared?.settings.protected ?? []).matches;
  // A suite that did not load may be the one that names a file in a subfolder as data.
  const isStray = ({ file }: Problem): boolean =>
    !resources.has(file) &&
    !isProtected(file) &&
    (problems.length === 0 || posix.relative(dir, file).split("/").length === 2);
  problems.push(...strays.filter(isStray));
  if (declared === undefined) throw invalidHarness(problems);

  const { settings, source } = declared;
  problems.push(...findIncoherence({ settings, source, kinds, suites }));
  const { version: _, targets: __, ...fixed } = source.value as Record<string, unknown>;
  const parts = { dir, settingsFile: source.file, settings, suites, gates, resources };
  const harness = assembleHarness(
    { ...parts, amendable: digestOf(fixed), scripts: scriptsOf(settings) },
    traitsOf,
  );
  problems.push(...findUnrunnable(harness, source));

  const entries = await frozenEntries(await snapshot.withFiles(copies), harness);
  const message =
    "is a link or a submodule, whose content cannot be frozen. Put a plain file in its place.";
  for (const [file, entry] of entries) if (!isRegular(entry)) problems.push({ file, message });
  if (problems.length > 0) throw invalidHarness(problems);

  const { objects } = snapshot;
  const versions = entries.map(
    async ([path, { mode, oid }]) => [path, { mode, oid, bytes: await objects.read(oid) }] as const,
  );
  const frozen = new Map(await Promise.all(versions));
  const toolbox = await Snapshot.of(objects, null).with(
    new Map(entries.filter(([path]) => !questions.has(path))),
  );
  const folders = new Map<string, string>();
  for (const path of loading.folders)
    folders.set(path, Snapshot.of(objects, (await toolbox.entry(path))?.oid ?? null).tree);
  const readerOf = (file: string): Reader => readers(file, frozen.get(file)?.bytes as Buffer);
  return { harness, frozen, toolbox, folders, copies, readerOf };
}

export async function loadSettings(
  snapshot: Snapshot,
  dir: string,
  readers: Readers,
  problems: Problem[],
): Promise<{ settings: Settings; source: Source } | undefined> {
  const file = (await settingsFileIn(snapshot, dir)) ?? inHarness(dir, "harness.yaml");
  const bytes = await snapshot.read(file);
  if (bytes === undefined)
    return void problems.push({ file, message: "is missing, or is not a plain file." });
  return collecting(problems, () => {
    const source = readers(file, bytes).document(file, bytes);
    const settings = validate(settingsFileSchema, source, problems)?.harness;
    const part = within(source, ["harness"]);
    return settings && { settings, source: { ...part, value: part.value ?? {} } };
  });
}

/** Any word of a command may name a file. One that a target governs is the subject, not a tool. */
function scriptsOf({ runner, judge, auditors, targets }: Settings): Set<string> {
  const isGoverned = (path: string): boolean =>
    targets.some(({ match }) =>
      compileGlobs(match.map((each) => splitName(each).path)).matches(path),
    );
  const wordsOf = (runners: readonly (Settings["runner"] | undefined)[]): string[] =>
    runners
      .flatMap((each) => (each && traitsOf(each).command) ?? [])
      .flatMap((word) => [word, ...word.split(/[\s=;&|<>"']+/)])
      .filter((word) => /^[^-/\n][^\n]*$/.test(word))
      .map((word) => posix.normalize(word));
  const subjects = wordsOf([runner, ...targets.map((target) => target.runner)]).filter(
    (path) => !isGoverned(path),
  );
  return new Set([...subjects, ...wordsOf([judge, ...auditors.map((auditor) => auditor.runner)])]);
}

async function frozenEntries(snapshot: Snapshot, harness: Harness): Promise<[string, Entry][]> {
  const { dir, settingsFile, resources, scripts } = harness;
  const folders = Object.values(FOLDERS).map((folder) => inHarness(dir, folder));
  const selfWritten = [LOCK_FILE, CHANGELOG_FILE, ARCHIVE_FOLDER].map((name) =>
    inHarness(dir, name),
  );
  const [own, guarded] = await Promise.all([
    snapshot.list([settingsFile, ...folders]),
    snapshot.list(harness.protected.roots),
  ]);
  const entries = new Map([
    ...own,
    ...[...guarded].filter(([path]) => harness.protected.matches(path)),
  ]);
  for (const path of [...resources, ...scripts]) {
    const entry = await snapshot.entry(path);
    if (entry !== undefined && entry.mode !== MODES.folder) entries.set(path, entry);
  }
  return [...entries].filter(([path]) => !selfWritten.some((written) => isUnder(path, written)));
}
