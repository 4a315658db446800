// A request on its way to becoming the next version of the harness.

import { stringify } from "yaml";
import type { ExpansionRequest } from "../../domain/expansion.js";
import { FOLDERS, type Harness, inHarness, LOCK_FILE, zoneOf } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { buildLock, storeLock } from "../../domain/lock.js";
import type { Move } from "../../domain/subject.js";
import type { Suite } from "../../domain/suite.js";
import { badInput, expecting, HarnessError } from "../../errors.js";
import { editFile, withMoves } from "../../harness/edit.js";
import type { Wrapper } from "../../harness/load.js";
import { assertFreezable } from "../../harness/problems.js";
import { bump } from "../../ledger/chain.js";
import { cwdOf } from "../../measure/options.js";
import { unique } from "../../platform/collections.js";
import { canonicalJson } from "../../platform/digest.js";
import { problemAt, type Source, within } from "../../platform/formats/source.js";
import { parseSource } from "../../platform/formats/yaml.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import type { Scores } from "../../policy/assessment.js";
import { describeVersion, type Version } from "../../policy/expansion/describe.js";
import { loadHarness, type Project } from "../project/project.js";

export type Preview = Scores & { notes: string[] };

/** Settings or a definition as people wrote them, without defaults. */
export type Written = Record<string, unknown>;

export interface NextVersion {
  version: string;
  /** The base with the request's files and an unsigned lock. */
  snapshot: Snapshot;
  /** Null when the request conflicts so badly that no harness can be made of it. */
  built: (Loaded & Version) | null;
}

/** It starts out as the current version. */
export class Draft {
  readonly harness: Harness;
  readonly base: Snapshot;
  /** The folders in which the files that the request names are looked for, nearest first. */
  readonly lookIn: string[];
  readonly files = new Map<string, Buffer | null>();
  readonly moves: Move[] = [];
  /** Grounds for refusal that show in the request itself. */
  readonly conflicts: string[] = [];
  /** What harness.yaml is to say. */
  settings: Written;
  /** The base's scores, where drafting has had to measure them. */
  preview?: Preview;

  constructor(
    readonly project: Project,
    readonly current: Loaded,
    readonly request: ExpansionRequest,
  ) {
    this.harness = current.harness;
    this.base = project.base.snapshot;
    this.lookIn = [cwdOf(project.options)];
    this.settings = this.readSettings();
  }

  /** For a request that cannot be carried out at all. Nothing is recorded. */
  refusal(message: string, key?: string): HarnessError {
    return refuseAt(this.request.source, key === undefined ? [] : [key], message);
  }

  /** A frozen text file as UTF-8, however it was saved. */
  frozenBytes(path: string): Buffer {
    const { frozen, readerOf } = this.current;
    return Buffer.from(readerOf(path).text(path, frozen.get(path)?.bytes as Buffer));
  }

  /** A copy through JSON, so that what YAML wrote once with an alias can be changed in one place. */
  readSettings(bytes: Buffer = this.frozenBytes(this.harness.settingsFile)): Written {
    const { value } = within(parseSource(this.harness.settingsFile, bytes), ["harness"]);
    return JSON.parse(JSON.stringify(value ?? {}));
  }

  /** A frozen file with other content under `wrapper`. It keeps its comments and its order. */
  edited(file: string, wrapper: string, edit: (written: Written) => Written): Buffer {
    return editFile(file, this.files.get(file) ?? this.frozenBytes(file), wrapper, edit);
  }

  edit(file: string, wrapper: Wrapper, edit: (written: Written) => Written): void {
    this.files.set(file, this.edited(file, wrapper, edit));
  }

  bindSuite(target: string, { kind, id }: Suite): void {
    const written = listIn(this.settings, "targets").find(({ name }) => name === target);
    if (written !== undefined) addTo(written, FOLDERS[kind], id);
  }

  async freePath(stem: string, ending: string): Promise<string> {
    for (let count = 1; ; count += 1) {
      const path = `${stem}${count === 1 ? "" : `-${count}`}${ending}`;
      if (!this.files.has(path) && (await this.base.entry(path)) === undefined) return path;
    }
  }
}

/** The items of a setting that is a list, which may have been written as a single item. */
export function listIn<Item = Written>(holder: Written, key: string): Item[] {
  return [holder[key] ?? []].flat() as Item[];
}

export function addTo(holder: Written, key: string, ...items: unknown[]): void {
  holder[key] = unique([...listIn(holder, key), ...items]);
}

export function asYaml(value: object): Buffer {
  return Buffer.from(stringify(value, { lineWidth: 0, aliasDuplicateObjects: false }));
}

export function refuseAt(source: Source, path: string[], message: string): HarnessError {
  return badInput([problemAt(source, path, message)]);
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
  const [before, after] = [draft.readSettings(), draft.settings];
  const models = (written: Written): string => {
    const own = draft.harness.targets.map(
      ({ name }) => listIn(written, "targets").find((each) => each.name === name)?.runner,
    );
    return canonicalJson([written.runner, written.judge, ...own].map((each) => each ?? null));
  };
  return after.recovering === before.recovering && models(after) !== models(before);
}

async function build(draft: Draft, step: "minor" | "major"): Promise<NextVersion> {
  const { project, request, harness, base, moves } = draft;
  const { dir, settingsFile } = harness;
  const version = bump(project.lock.lock.version, step);
  const settings = draft.edited(settingsFile, "harness", () => ({ ...draft.settings, version }));
  const files = new Map(draft.files).set(settingsFile, settings);
  const snapshot = await (await withMoves(base, moves)).withFiles(files);
  const loaded = await loadFreezable(snapshot, draft.current).catch(expecting("HARNESS_INVALID"));
  if (loaded instanceof HarnessError) {
    if (draft.conflicts.length > 0) return { version, snapshot, built: null };
    const message = `The harness that ${request.source.file} asks for would not load.`;
    throw new HarnessError("BAD_INPUT", { message, problems: loaded.problems });
  }

  const ancestry = { previous: project.lock.digest, ...(moves.length > 0 && { moves }) };
  const lock = buildLock(loaded, ancestry);
  // A request is no way around the suites: it can write only what is frozen.
  for (const [path, bytes] of draft.files) {
    const isFrozen =
      Object.hasOwn(lock.files, path) || (bytes === null && draft.current.frozen.has(path));
    if (isFrozen && zoneOf(harness, path) !== "governed") continue;
    const message = `${path} is not one of the harness's frozen files. Propose that change with \`frostgate evaluate\`.`;
    throw draft.refusal(message, "files");
  }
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
