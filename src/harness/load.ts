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
import type { Settings } from "../domain/settings.js";
import { describeProblem, HarnessError, type Problem } from "../errors.js";
import { traitsOf } from "../measure/runners/kinds.js";
import { digestOf } from "../platform/digest.js";
import { object } from "../platform/formats/fields.js";
import { parseSource, within } from "../platform/formats/source.js";
import type { Source } from "../platform/formats/typed-text.js";
import { validate } from "../platform/formats/validate.js";
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import { Snapshot } from "../platform/git/snapshot.js";
import { compileGlobs, isUnder } from "../platform/globs.js";
import { plural } from "../platform/words.js";
import { findUnrunnable, runnerProblems } from "./check-problems.js";
import { findIncoherence } from "./coherence.js";
import { collecting, loadDefinitions } from "./definitions.js";
import { loadJudgeExamples } from "./judge-examples.js";
import { settingsFileIn } from "./locate.js";
import { settingsSchema } from "./settings-schema.js";

export const settingsFileSchema = object({ harness: settingsSchema });

/** Reads a harness out of a snapshot, and reports every problem with it at once. */
export async function loadHarness(snapshot: Snapshot, dir: string): Promise<Loaded> {
  const problems: Problem[] = [];
  const declared = await loadSettings(snapshot, dir, problems);
  const { suites, kinds, gates, resources, folders, questions, strays } = await loadDefinitions(
    snapshot,
    dir,
    problems,
  );
  const examples =
    declared &&
    (await loadJudgeExamples(snapshot, dir, declared.settings, declared.source, problems));
  if (examples !== undefined) {
    resources.add(examples);
    questions.add(examples);
  }
  const isProtected = compileGlobs(declared?.settings.protected ?? []).matches;
  // A suite that did not load may be the one that names a file in a subfolder as data.
  const isPlainlyStray = (file: string): boolean =>
    problems.length === 0 || posix.relative(dir, file).split("/").length === 2;
  problems.push(
    ...strays.filter(
      ({ file }) => !resources.has(file) && !isProtected(file) && isPlainlyStray(file),
    ),
  );
  if (declared === undefined) throw invalid(problems);

  const { settings, source } = declared;
  problems.push(...findIncoherence({ settings, source, kinds, suites }));
  const {
    version: _version,
    targets: _targets,
    ...amendable
  } = source.value as Record<string, unknown>;
  const parts = {
    dir,
    settingsFile: source.file,
    settings,
    amendable: digestOf(amendable),
    suites,
    gates,
    resources,
  };
  const harness = assembleHarness({ ...parts, scripts: scriptsOf(settings) }, traitsOf);
  problems.push(...findUnrunnable(harness, source), ...runnerProblems(harness));

  const entries = await frozenEntries(snapshot, harness);
  for (const [file] of entries.filter(([, entry]) => !isRegular(entry))) {
    problems.push({
      file,
      message:
        "is a link or a submodule, whose content cannot be frozen. Put a plain file in its place.",
    });
  }
  if (problems.length > 0) throw invalid(problems);
  const { objects } = snapshot;
  const versions = entries.map(
    async ([path, { mode, oid }]) => [path, { mode, oid, bytes: await objects.read(oid) }] as const,
  );
  const toolbox = await Snapshot.of(objects, null).with(
    new Map(entries.filter(([path]) => !questions.has(path))),
  );
  const trees = [...folders].map(async (path) => {
    const { tree } = Snapshot.of(objects, (await toolbox.entry(path))?.oid ?? null);
    return [path, tree] as const;
  });
  return {
    harness,
    frozen: new Map(await Promise.all(versions)),
    toolbox,
    folders: new Map(await Promise.all(trees)),
  };
}

export async function loadSettings(
  snapshot: Snapshot,
  dir: string,
  problems: Problem[],
): Promise<{ settings: Settings; source: Source } | undefined> {
  const file = (await settingsFileIn(snapshot, dir)) ?? inHarness(dir, "harness.yaml");
  const bytes = await snapshot.read(file);
  if (bytes === undefined)
    return void problems.push({ file, message: "is missing, or is not a plain file." });
  return collecting(problems, () => {
    const source = parseSource(file, bytes);
    const settings = validate(settingsFileSchema, source, problems)?.harness;
    const part = within(source, ["harness"]);
    return settings && { settings, source: { ...part, value: part.value ?? {} } };
  });
}

export function bytesOf(frozen: Loaded["frozen"]): Map<string, Buffer> {
  return new Map([...frozen].map(([path, { bytes }]) => [path, bytes]));
}

/** Any word of a command may name a file. One that a target governs is the subject, not a tool. */
function scriptsOf({ runner, judge, auditors, targets }: Settings): Set<string> {
  const isGoverned = (path: string): boolean =>
    targets.some(({ match }) => compileGlobs(match).matches(path));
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

function invalid(found: readonly Problem[]): HarnessError {
  const problems = [
    ...new Map(found.map((problem) => [describeProblem(problem), problem])).values(),
  ];
  problems.sort((a, b) => a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0));
  return new HarnessError("HARNESS_INVALID", {
    message: `The harness has ${plural(problems.length, "problem")}.`,
    problems,
  });
}
