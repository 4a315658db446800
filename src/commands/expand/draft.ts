import { realpathSync } from "node:fs";
import { relative, resolve } from "node:path";
import type { ExpansionRequest, Move } from "../../domain/expansion.js";
import { type Harness, holdoutPaths, inHarness, LOCK_FILE, zoneOf } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { buildLock, type Lock, type StoredLock, storeLock } from "../../domain/lock.js";
import { badInput, HarnessError } from "../../errors.js";
import { assertFreezable } from "../../harness/check-problems.js";
import { editSettings, editTo, withMoves } from "../../harness/edit.js";
import { loadFrozen } from "../../harness/frozen.js";
import { bytesOf, loadHarness } from "../../harness/load.js";
import { bump } from "../../ledger/lineage.js";
import { attempt, readInput } from "../../platform/files.js";
import { parseSource, problemAt, within } from "../../platform/formats/source.js";
import type { Source } from "../../platform/formats/typed-text.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { unique } from "../../platform/words.js";
import { describeVersion, type Version } from "../../policy/expansion/describe.js";
import type { Project } from "../project/project.js";

/** A request on its way to becoming the next version of the harness, which it starts out as. */
export interface Draft extends Loaded {
  request: ExpansionRequest;
  base: Snapshot;
  /** The folders in which the files that the request names are looked for, nearest first. */
  lookIn: string[];
  /** A request that did not come from a file may read nothing outside this folder, and no holdout. */
  confinedTo: string | undefined;
  files: Map<string, Buffer | null>;
  /** What harness.yaml is to say, as it is written and without its defaults. */
  settings: Record<string, unknown>;
  moves: Move[];
  /** Grounds for refusal that show in the request itself. */
  conflicts: string[];
}

export async function startDraft(
  { base: { snapshot: base }, dir, lock }: Project,
  origin: Pick<Draft, "request" | "lookIn" | "confinedTo">,
): Promise<Draft> {
  const current = await loadFrozen(base, dir, lock);
  const { settingsFile } = current.harness;
  const settings = writtenSettings(settingsFile, frozenBytes(current, settingsFile));
  return { ...current, ...origin, base, files: new Map(), settings, moves: [], conflicts: [] };
}

export function frozenBytes({ frozen }: Loaded, path: string): Buffer {
  return frozen.get(path)?.bytes as Buffer;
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

export function writtenTargets({ settings }: Draft): Record<string, unknown>[] {
  return listIn(settings, "targets");
}

/** For a request that cannot be carried out at all. Nothing is recorded. */
export function refuseRequest({ request }: Draft, message: string, key?: string): HarnessError {
  return badInput([problemAt(request.source, key === undefined ? [] : [key], message)]);
}

/** A file that the request names, and where it was found. */
export function findNamed(
  { lookIn, confinedTo, harness }: Draft,
  name: string,
): { path: string; bytes: Buffer } | undefined {
  for (const folder of lookIn) {
    const path = attempt(() => realpathSync(resolve(folder, name)));
    if (
      path === undefined ||
      (confinedTo !== undefined && !isOpen(harness, relative(confinedTo, path)))
    )
      continue;
    const bytes = attempt(() => readInput(path));
    if (bytes !== undefined) return { path, bytes };
  }
  return undefined;
}

function isOpen(harness: Harness, path: string): boolean {
  return !/^\.\.\/|(^|\/)(\.git|ledger)\//.test(path) && !holdoutPaths(harness).includes(path);
}

export function readNamed(
  draft: Draft,
  name: string,
  key: string,
): { path: string; bytes: Buffer } {
  const found = findNamed(draft, name);
  if (found !== undefined) return found;
  throw refuseRequest(draft, `${name} was not found beside the request. Check the path.`, key);
}

/** What the request proposes, whether written in it or in a file of its own. */
export function additionOf(draft: Draft): { source: Source; bytes?: Buffer } {
  const { proposed_addition: addition, source } = draft.request;
  if (typeof addition !== "string") return { source: within(source, ["proposed_addition"]) };
  const { path, bytes } = readNamed(draft, addition, "proposed_addition");
  draft.lookIn.unshift(resolve(path, ".."));
  return { source: parseSource(addition, bytes), bytes };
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
export async function buildNextVersion(draft: Draft, current: StoredLock): Promise<NextVersion> {
  if (draft.request.type === "amendment") return build(draft, current, "major");
  const minor = await build(draft, current, "minor");
  const before = { harness: draft.harness, lock: current.lock };
  const loosens =
    minor.built !== null && describeVersion(before, minor.built).some((each) => each.loosens);
  return loosens ? build(draft, current, "major") : minor;
}

async function build(
  draft: Draft,
  current: StoredLock,
  step: "minor" | "major",
): Promise<NextVersion> {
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
    new Map([[inHarness(dir, LOCK_FILE), Buffer.from(storeLock(lock).text)]]),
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
