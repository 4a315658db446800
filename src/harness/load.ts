// Finds a harness in a snapshot and reads it, reporting every problem with it at once.

import { realpathSync } from "node:fs";
import { posix, relative, resolve } from "node:path";
import * as z from "zod";
import type { Gate } from "../domain/gate.js";
import {
  ARCHIVE_FOLDER,
  assembleHarness,
  CHANGELOG_FILE,
  copyPath,
  FOLDERS,
  type Harness,
  inHarness,
  LOCK_FILE,
  SETTINGS_FILES,
} from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import { isInstant, type Settings, settingsSchemas } from "../domain/settings.js";
import { splitName } from "../domain/subject.js";
import { NOT_CARRIED_OVER, type Suite } from "../domain/suite.js";
import { badInput, badUsage, HarnessError, type Problem } from "../errors.js";
import { runnerSchema, traitsOf } from "../measure/runners/kinds.js";
import { variable } from "../measure/runners/runner.js";
import { unique } from "../platform/collections.js";
import { digestOf } from "../platform/digest.js";
import { attempt } from "../platform/files.js";
import { asText } from "../platform/formats/decode.js";
import { object, text } from "../platform/formats/fields.js";
import { READER, type Reader } from "../platform/formats/rows.js";
import {
  collecting,
  problemAt,
  type Source,
  validate,
  within,
} from "../platform/formats/source.js";
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import type { Repository } from "../platform/git/repository.js";
import { Snapshot } from "../platform/git/snapshot.js";
import { readWorktree } from "../platform/git/worktree.js";
import { compileGlobs, folderOf, foldersAround, isUnder } from "../platform/globs.js";
import { isRecord } from "../platform/json.js";
import { parsePublicKey } from "../platform/signing.js";
import { nearest, quote } from "../platform/words.js";
import { type Readers, renderCopy } from "./frozen.js";
import { parseExamples } from "./judge-examples.js";
import { parseGate } from "./parse-gate.js";
import { parseCaseRows, parseSuite, parseSuiteHead } from "./parse-suite.js";
import { findProblems, invalidHarness } from "./problems.js";
import { findResource, notFound, resolveResources, type Search } from "./resources.js";

/** The key that each kind of file starts with. */
export const WRAPPERS = {
  benchmark: "benchmark",
  regression_suite: "regression",
  gate: "gate",
} as const;
export type Wrapper = keyof typeof WRAPPERS;

const DEFINITION =
  /^["']?(benchmark|regression_suite|gate)["']?[ \t]*:|^\s*\{\s*("\$schema"\s*:\s*"[^"]*",\s*)?["']?(benchmark|regression_suite|gate)["']?\s*:/m;

/** A harness while it is being read. */
interface Loading extends Search {
  readers: Readers;
  suites: Map<string, Suite>;
  written: Map<string, Pick<Suite, "kind">>;
  gates: Gate[];
  /** Files that hold cases, examples or gates. No script or judge is given them. */
  questions: Set<string>;
  /** The JSON copy of each suite that was read from its YAML. */
  copies: Map<string, Buffer>;
}

const publicKey = text.transform((line, context) => {
  const key = parsePublicKey(line);
  if (key !== null) return key;
  const message =
    'this is not an SSH public key. Paste the whole line of a .pub file, "ssh-ed25519 AAAA..."';
  context.addIssue({ code: "custom", message });
  return z.NEVER;
});

const answerer = runnerSchema.refine(
  (runner): boolean => !isInstant(traitsOf(runner)),
  "this runner cannot answer a question. Use openai, anthropic, command or function",
);

export const {
  settings: settingsSchema,
  target: targetSchema,
  approver: approverSchema,
} = settingsSchemas({ runner: runnerSchema, answerer, variable, publicKey });

const settingsFileSchema = object({ harness: settingsSchema });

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
    written: new Map(),
    gates: [],
    resources: new Set(),
    folders: new Set(),
    questions: new Set(),
    copies: new Map(),
  };
  const { problems, suites, written, gates, resources, questions, copies } = loading;
  const declared = await loadSettings(snapshot, dir, readers, problems);
  const strays = await loadDefinitions(loading);
  if (declared === undefined) throw invalidHarness(problems);
  const { settings, source } = declared;
  if (settings.judge_examples) await loadExamples(loading, settings.judge_examples, source);

  const { version: _, targets: __, ...fixed } = source.value as Record<string, unknown>;
  const parts = { dir, settingsFile: source.file, settings, suites, gates, resources };
  const scripts = scriptsOf(settings);
  const harness = assembleHarness({ ...parts, amendable: digestOf(fixed), scripts }, traitsOf);
  // A suite that did not load may be the one that names a file in a subfolder as data.
  const isStray = ({ file }: Problem): boolean =>
    !(resources.has(file) || scripts.has(file) || harness.protected.matches(file)) &&
    (problems.length === 0 || posix.relative(dir, file).split("/").length === 2);
  problems.push(...strays.filter(isStray), ...findProblems(harness, written, source));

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

async function loadExamples(loading: Loading, name: string, settings: Source): Promise<void> {
  const file = inHarness(loading.dir, name);
  const bytes = await loading.snapshot.read(file);
  loading.resources.add(file);
  loading.questions.add(file);
  const message = `${quote(file)} was not found. Check the name, and that git does not ignore the file.`;
  if (bytes === undefined) loading.problems.push(problemAt(settings, ["judge_examples"], message));
  else
    await collecting(loading.problems, () =>
      parseExamples(file, bytes, loading.readers(file, bytes)),
    );
}

/** Returns what is wrong with each YAML file that defines nothing, unless it is used as data. */
async function loadDefinitions(loading: Loading): Promise<Problem[]> {
  const { snapshot, dir, problems } = loading;
  const files = await snapshot.list(Object.values(FOLDERS).map((folder) => inHarness(dir, folder)));
  const documents = [...files]
    .filter(([path, entry]) => /\.(ya?ml|json)$/i.test(path) && isRegular(entry))
    .map(async ([path, { oid }]) => [path, await snapshot.objects.read(oid)] as const);
  const owners = new Map<string, string>();
  const strays: Problem[] = [];
  for (const [file, bytes] of await Promise.all(documents)) {
    // A gate in the wrong encoding must be refused, not passed over, so its ASCII is looked at.
    const content = asText(bytes) ?? bytes.toString("latin1").replace(/[^\t-~]/g, "");
    if (DEFINITION.test(content)) {
      loading.questions.add(file).add(copyPath(file));
      await collecting(problems, () => loadDefinition(loading, file, bytes, owners));
    } else if (!/\.json$/i.test(file)) strays.push(strayProblem(file, content));
  }
  return strays;
}

/** `owners` has the file that took each id. */
async function loadDefinition(
  loading: Loading,
  file: string,
  bytes: Buffer,
  owners: Map<string, string>,
): Promise<void> {
  const { snapshot, dir, problems } = loading;
  const reader = loading.readers(file, bytes);
  const whole = reader.document(file, bytes);
  const wrapper = findWrapper(whole, dir, problems);
  const source = within(whole, [wrapper]);
  const id = isRecord(source.value) ? String(source.value.id).trim() : "";
  const key = `${wrapper === "gate"} ${id.toLowerCase()}`;
  const message = `the id ${quote(id)} is already used by ${owners.get(key)}. Choose another.`;
  if (owners.has(key)) problems.push(problemAt(source, ["id"], message));
  owners.set(key, file);
  if (wrapper === "gate")
    return void loading.gates.push(...[parseGate(source, problems) ?? []].flat());

  loading.written.set(id, { kind: WRAPPERS[wrapper] });
  const head = parseSuiteHead(WRAPPERS[wrapper], source, problems);
  const path = head.casesFile && (await findResource(loading, file, head.casesFile));
  if (head.casesFile && !path) {
    const list = wrapper === "benchmark" ? "tasks_file" : "tests_file";
    throw badInput([problemAt(source, [list], notFound(head.casesFile, file))]);
  }
  if (path) loading.questions.add(path);
  const rows = path ? parseCaseRows(path, (await snapshot.read(path)) as Buffer, reader) : [];
  const parsed = parseSuite(head, rows, problems);
  if (parsed === undefined) return;
  const suite = {
    ...parsed.suite,
    resources: await resolveResources(loading, parsed.suite, parsed.sources),
    ...(bytes.includes(NOT_CARRIED_OVER) && { isPartial: true }),
  };
  loading.suites.set(suite.id, suite);
  loading.written.set(id, suite);
  if (reader === READER) loading.copies.set(copyPath(file), renderCopy(whole, path, rows));
}

function findWrapper(file: Source, dir: string, problems: Problem[]): Wrapper {
  const keys = isRecord(file.value) ? Object.keys(file.value) : [];
  const wrapper = (keys.find((key) => Object.hasOwn(WRAPPERS, key)) ?? "benchmark") as Wrapper;
  for (const key of keys.filter((other) => other !== wrapper && other !== "$schema")) {
    const advice = Object.hasOwn(WRAPPERS, key)
      ? "Keep one suite or gate per file."
      : `Indent it under \`${wrapper}:\`, or remove it.`;
    problems.push(problemAt(file, [key], `unknown key ${quote(key)} at the top. ${advice}`));
  }
  const folder = inHarness(dir, FOLDERS[WRAPPERS[wrapper]]);
  const message = `a \`${wrapper}\` belongs in ${folder}/. Move the file there.`;
  if (!isUnder(file.file, folder)) problems.push(problemAt(file, [wrapper], message));
  return wrapper;
}

function strayProblem(file: string, content: string): Problem {
  const [, key = ""] = /^([\w-]+):/m.exec(content) ?? [];
  const meant = nearest(key, Object.keys(WRAPPERS));
  const advice = meant
    ? `It starts with ${quote(key)}. Did you mean "${meant}"?`
    : "Start it with `benchmark:`, `regression_suite:` or `gate:`.";
  return {
    file,
    line: 1,
    message: `is neither a suite nor a gate, and no suite names it. ${advice}`,
  };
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

async function settingsFileIn(snapshot: Snapshot, dir: string): Promise<string | undefined> {
  for (const name of SETTINGS_FILES) {
    if ((await snapshot.entry(inHarness(dir, name))) !== undefined) return inHarness(dir, name);
  }
  return undefined;
}

/** The harness's folder: the one named, else the nearest around the current one, else the only one. */
export async function locateHarness(
  repository: Repository,
  snapshot: Snapshot,
  named: string | undefined,
): Promise<string | undefined> {
  const { prefix } = repository.layout;
  for (const dir of named === undefined
    ? [prefix, ...foldersAround(prefix)]
    : namedFolders(repository, named)) {
    if ((await settingsFileIn(snapshot, dir)) !== undefined) return dir;
  }
  if (named !== undefined) return undefined;
  const found = unique((await snapshot.find(SETTINGS_FILES)).map(folderOf));
  if (found.length <= 1) return found[0];
  throw badUsage(
    `This repository has several harnesses: ${found.join(", ")}.`,
    "Choose one with --harness DIR.",
  );
}

/** A folder that the user typed is tried from where they stand, then from the repository's root. */
function namedFolders({ root, layout }: Repository, named: string): string[] {
  return [resolve(root, layout.prefix, named), resolve(root, named)]
    .map((path) =>
      relative(root, named.startsWith("/") ? (attempt(() => realpathSync(path)) ?? path) : path),
    )
    .map((path) =>
      SETTINGS_FILES.some((name) => path === name || path.endsWith(`/${name}`))
        ? folderOf(path)
        : path,
    )
    .filter((path) => !path.startsWith(".."));
}

/** The harness as its owner has it on disk, frozen or not. */
export async function readDraft(
  repository: Repository,
  named: string | undefined,
): Promise<{ dir: string; snapshot: Snapshot }> {
  const snapshot = await readWorktree(repository);
  const dir = await locateHarness(repository, snapshot, named);
  if (dir === undefined)
    throw new HarnessError("HARNESS_NOT_FOUND", {
      message: `There is no harness.yaml ${named === undefined ? "" : `in ${named} `}in the working tree.`,
      hint: "Create one with `frostgate init`, or name its folder with --harness DIR.",
    });
  return { dir, snapshot };
}
