// A request on its way to becoming the next version of the harness.

import { stringify } from "yaml";
import type { ExpansionRequest, Move } from "../../domain/expansion.js";
import { inHarness, LOCK_FILE, zoneOf } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { buildLock, type Lock, storeLock } from "../../domain/lock.js";
import { badInput, HarnessError } from "../../errors.js";
import { assertFreezable } from "../../harness/check-problems.js";
import { editFile, editSettings, editTo, withMoves } from "../../harness/edit.js";
import { bytesOf } from "../../harness/frozen.js";
import { bump } from "../../ledger/lineage.js";
import { cwdOf } from "../../measure/options.js";
import { canonicalJson, isRecord } from "../../platform/digest.js";
import { problemAt, type Source, within } from "../../platform/formats/source.js";
import { parseSource } from "../../platform/formats/yaml.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { quote, suggest, unique } from "../../platform/words.js";
import type { Scores } from "../../policy/assessment.js";
import { describeVersion, type Version } from "../../policy/expansion/describe.js";
import { loadFrozen, loadHarness, type Project } from "../project/project.js";

export type Preview = Scores & { notes: string[] };

/** It starts out as the current version. */
export interface Draft extends Loaded {
  request: ExpansionRequest;
  base: Snapshot;
  /** The folders in which the files that the request names are looked for, nearest first. */
  lookIn: string[];
  project: Project;
  files: Map<string, Buffer | null>;
  /** What harness.yaml is to say, as it is written and without its defaults. */
  settings: Record<string, unknown>;
  moves: Move[];
  /** Grounds for refusal that show in the request itself. */
  conflicts: string[];
  /** The base's scores, where drafting has had to measure them. */
  preview?: Preview;
}

export async function startDraft(project: Project, request: ExpansionRequest): Promise<Draft> {
  const base = project.base.snapshot;
  const current = await loadFrozen(base, project.dir, project.lock);
  const { settingsFile } = current.harness;
  const settings = writtenSettings(settingsFile, frozenBytes(current, settingsFile));
  const origin = { project, request, base, lookIn: [cwdOf(project.options)] };
  return { ...current, ...origin, files: new Map(), settings, moves: [], conflicts: [] };
}

/** A frozen text file as UTF-8, however it was saved. */
export function frozenBytes({ frozen, readerOf }: Loaded, path: string): Buffer {
  return Buffer.from(readerOf(path).text(path, frozen.get(path)?.bytes as Buffer));
}

/** A copy through JSON, so that what YAML wrote once with an alias can be changed in one place. */
export function writtenSettings(file: string, bytes: Buffer): Draft["settings"] {
  return JSON.parse(JSON.stringify(within(parseSource(file, bytes), ["harness"]).value ?? {}));
}

/** The items of a setting that is a list, which may have been written as a single item. */
export function listIn<Item>(holder: Record<string, unknown>, key: string): Item[] {
  return [holder[key] ?? []].flat() as Item[];
}

export function addTo(holder: Record<string, unknown>, key: string, ...items: unknown[]): void {
  holder[key] = unique([...listIn(holder, key), ...items]);
}

type Written = Record<string, unknown>;

/** A copy with `value` at `path`. Null removes the key, and a list's item goes by its `name`. */
export function withValue(
  draft: Draft,
  whole: Written,
  path: readonly string[],
  value: unknown,
): Written {
  const updated = (holder: unknown, depth: number): unknown => {
    const step = path[depth];
    if (step === undefined) return value;
    if (Array.isArray(holder) || (isRecord(holder) && depth === 1 && holder.name === step)) {
      const items = [holder].flat();
      const names = items.flatMap((item) => (isRecord(item) ? [String(item.name)] : []));
      if (!names.includes(step))
        throw refuseRequest(
          draft,
          `${path.slice(0, depth).join(".")} has no item named ${quote(step)}. ${suggest(step, names)}`,
        );
      return items
        .map((item, at) => (names[at] === step ? updated(item, depth + 1) : item))
        .filter((item) => item !== null);
    }
    const fields = new Map(Object.entries(isRecord(holder) ? holder : {}));
    const next = updated(fields.get(step), depth + 1);
    if (next === null) fields.delete(step);
    else fields.set(step, next);
    return Object.fromEntries(fields);
  };
  return updated(whole, 0) as Written;
}

/** Changes the gate or suite under `wrapper` in a frozen file. */
export function editDefinition(
  draft: Draft,
  file: string,
  wrapper: string,
  edit: (written: Written) => Written,
): void {
  const bytes = draft.files.get(file) ?? frozenBytes(draft, file);
  draft.files.set(file, editFile(file, bytes, wrapper, edit));
}

export function writtenTargets({ settings }: Draft): Record<string, unknown>[] {
  return listIn(settings, "targets");
}

export async function freePath(
  { base, files }: Draft,
  stem: string,
  ending: string,
): Promise<string> {
  for (let count = 1; ; count += 1) {
    const path = `${stem}${count === 1 ? "" : `-${count}`}${ending}`;
    if (!files.has(path) && (await base.entry(path)) === undefined) return path;
  }
}

export function asYaml(value: object): Buffer {
  return Buffer.from(stringify(value, { lineWidth: 0, aliasDuplicateObjects: false }));
}

/** For a request that cannot be carried out at all. Nothing is recorded. */
export function refuseRequest({ request }: Draft, message: string, key?: string): HarnessError {
  return refuseAt(request.source, key === undefined ? [] : [key], message);
}

export function refuseAt(source: Source, path: string[], message: string): HarnessError {
  return badInput([problemAt(source, path, message)]);
}

export interface NextVersion {
  version: string;
  /** The base with the request's files and an unsigned lock. */
  snapshot: Snapshot;
  /** Null when the request conflicts so badly that no harness can be made of it. */
  built: (Loaded & Version) | null;
}

/**
 * Carries a draft out in memory, and loads the result as any harness is loaded. Whatever loosens
 * raises the major version, since that is how locks alone show that it needed the whole quorum.
 */
export async function buildNextVersion(draft: Draft): Promise<NextVersion> {
  if (endsRecovery(draft)) delete draft.settings.recovering;
  if (draft.request.type === "amendment") return build(draft, "major");
  const minor = await build(draft, "minor");
  const before = { harness: draft.harness, lock: draft.project.lock.lock };
  const differences = minor.built === null ? [] : describeVersion(before, minor.built);
  return differences.some(({ loosens }) => loosens) ? build(draft, "major") : minor;
}

/** People signed for a recovery under one model, and not for whatever the next one falls to. */
function endsRecovery(draft: Draft): boolean {
  const { settingsFile, settings } = draft.harness;
  const before = writtenSettings(settingsFile, frozenBytes(draft, settingsFile));
  const models = (written: Written): string => {
    const own = settings.targets.map(
      ({ name }) => listIn<Written>(written, "targets").find((each) => each.name === name)?.runner,
    );
    return canonicalJson([written.runner, written.judge, ...own].map((each) => each ?? null));
  };
  return (
    draft.settings.recovering === before.recovering && models(draft.settings) !== models(before)
  );
}

async function build(draft: Draft, step: "minor" | "major"): Promise<NextVersion> {
  const current = draft.project.lock;
  const { request, harness, base, moves } = draft;
  const { dir, settingsFile } = harness;
  const version = bump(current.lock.version, step);
  const settings = draft.files.get(settingsFile) ?? frozenBytes(draft, settingsFile);
  const files = new Map(draft.files).set(
    settingsFile,
    editSettings(settingsFile, settings, version, [editTo(draft.settings)]),
  );
  const snapshot = await (await withMoves(base, moves)).withFiles(files);
  const loaded = await loadFreezable(snapshot, draft).catch((error: unknown) => {
    if (!(error instanceof HarnessError) || error.code !== "HARNESS_INVALID") throw error;
    if (draft.conflicts.length > 0) return null;
    throw new HarnessError("BAD_INPUT", {
      message: `The harness that ${request.source.file} asks for would not load.`,
      problems: error.problems,
    });
  });
  if (loaded === null) return { version, snapshot, built: null };

  const ancestry = { previous: current.digest, ...(moves.length > 0 && { moves }) };
  const lock = buildLock(loaded.harness, bytesOf(loaded.frozen), ancestry);
  assertOnlyFrozen(draft, current.lock, lock);
  const locked = await snapshot.withFiles(
    new Map([...loaded.copies, [inHarness(dir, LOCK_FILE), Buffer.from(storeLock(lock).text)]]),
  );
  return { version, snapshot: locked, built: { ...loaded, lock } };
}

async function loadFreezable(snapshot: Snapshot, current: Loaded): Promise<Loaded> {
  const loaded = await loadHarness(snapshot, current.harness.dir);
  assertFreezable(loaded, current);
  return loaded;
}

/** A request is no way around the suites: it can write only what is frozen. */
function assertOnlyFrozen(draft: Draft, before: Lock, after: Lock): void {
  for (const [path, bytes] of draft.files) {
    const isFrozen =
      Object.hasOwn(after.files, path) || (bytes === null && Object.hasOwn(before.files, path));
    if (isFrozen && zoneOf(draft.harness, path) !== "governed") continue;
    const message = `${path} is not one of the harness's frozen files. Propose that change with \`frostgate evaluate\`.`;
    throw refuseRequest(draft, message, "files");
  }
}
