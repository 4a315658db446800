import { resolve } from "node:path";
import { type Loaded, withoutSandbox } from "../domain/loaded.js";
import { callLimit } from "../domain/settings.js";
import { badUsage, HarnessError } from "../errors.js";
import { readDraft } from "../harness/load.js";
import type { Output } from "../ledger/archive/records.js";
import { codeIn } from "../measure/confinement.js";
import { cwdOf, type RunOptions, sendNotice } from "../measure/options.js";
import {
  listRows,
  type PracticeRow,
  practise,
  sidesIn,
  sidesNamed,
  withCases,
} from "../measure/practice.js";
import { unique } from "../platform/collections.js";
import { readInput } from "../platform/files.js";
import { type Source, valueSource } from "../platform/formats/source.js";
import { parseSource } from "../platform/formats/yaml.js";
import { type Repository, withRepository } from "../platform/git/repository.js";
import { editsOf, type Snapshot } from "../platform/git/snapshot.js";
import { LIMITS } from "../platform/limits.js";
import { addVariables } from "../platform/redact.js";
import { quote, someOf, suggest } from "../platform/words.js";
import { type Tally, tally } from "../policy/scoring/outcome.js";
import { readSubjectText } from "../subjects/matching.js";
import { brokenIn, isFrozenPath } from "../subjects/placed.js";
import { planEvaluation } from "../subjects/plan.js";
import type { Side } from "../subjects/side.js";
import { boundedChanges, readWorktreeChange } from "./evaluate/candidate.js";
import { applyTexts } from "./evaluate/proposal.js";
import { checkPin } from "./project/lineage.js";
import { findFrozen, loadFrozen, loadHarness } from "./project/project.js";

export interface TryOptions extends RunOptions {
  /** The whole new text of each subject, by its name, in place of the working tree. */
  files?: Record<string, string> | undefined;
  /** A file that holds `{"files": ...}`, or "-" for standard input. */
  file?: string | undefined;
  /** Case ids, or row numbers of the whole table. Default: every case. */
  cases?: readonly string[] | undefined;
  /** A path, folder or glob. Default: the subjects that changed, or all when none did. */
  subject?: string | undefined;
  /** Refuses to fall back on a harness in the working tree that is not yet frozen on the base. */
  frozenOnly?: boolean | undefined;
  /** False runs agents and commands outside the sandbox, on a machine that has none. */
  sandbox?: boolean | undefined;
}

export interface Practice extends Tally {
  rows: PracticeRow[];
  /** How many holdout suites were left out. */
  holdouts_skipped: number;
}

export interface PracticeList {
  rows: Pick<PracticeRow, "subject" | "suite" | "case" | "question">[];
  /** Each subject's text, in the form that `files` takes. */
  files: Record<string, string>;
}

/** The version to try. */
interface TriedVersion {
  loaded: Loaded;
  snapshot: Snapshot;
  changed?: string[];
  needsSandbox?: boolean;
  /** Why the given texts cannot be run. `snapshot` is then the base. */
  broken?: string[];
}

/** Practice on the working tree. It is never evidence, and writes nothing. */
export function tryCases(options: TryOptions = {}): Promise<Practice> {
  return withRepository(cwdOf(options), async (repository) => {
    const version = await readVersion(repository, options);
    const sides = await chooseSides(version, options);
    const failed = { pass: false, score: 0, reasons: version.broken ?? [] };
    const rows = version.broken
      ? sides.flatMap((side) => listRows(side)).map((row) => ({ ...row, ...failed }))
      : await runCases(version, sides, options);
    const holdouts = version.loaded.harness.targets
      .filter(({ name }) => sides.some(({ target }) => target.name === name))
      .flatMap(({ suites }) => suites.filter(({ holdout }) => holdout));
    const holdouts_skipped = unique(holdouts).length;
    return { ...tally(rows.map(({ pass }) => pass)), rows, holdouts_skipped };
  });
}

/** The cases that `tryCases` would run. Nothing is run. */
export function listCases(options: TryOptions = {}): Promise<PracticeList> {
  return withRepository(cwdOf(options), async (repository) => {
    const version = await readVersion(repository, options);
    const list: PracticeList = { rows: [], files: {} };
    for (const side of await chooseSides(version, options)) {
      const subject = side.subject.name;
      list.files[subject] = (await readSubjectText(version.snapshot, subject)) ?? "";
      for (const { suite, case: id, question } of listRows(side))
        list.rows.push({ subject, suite, case: id, question });
    }
    return list;
  });
}

async function runCases(
  { loaded, needsSandbox }: TriedVersion,
  sides: readonly Side[],
  options: TryOptions,
): Promise<PracticeRow[]> {
  const outputs = new Map(sides.map((side): [Side, Output[]] => [side, []]));
  const onOutput = (side: Side, output: Output): void => void outputs.get(side)?.push(output);
  const { runs } = await practise(
    options.sandbox === false ? withoutSandbox(loaded) : loaded,
    { sides, maxCalls: callLimit(loaded.harness.settings), onOutput },
    { ...options, needsSandbox, all: options.all ?? Boolean(options.cases?.length) },
  );
  return sides.flatMap((side) => listRows(side, runs(side)[0], outputs.get(side)));
}

async function readVersion(repository: Repository, options: TryOptions): Promise<TriedVersion> {
  const { loaded, snapshot: base, lock } = await findHarness(repository, options);
  const { harness } = loaded;
  addVariables(harness.settings);
  const source = readSource(options);
  if (source === undefined && lock === undefined) return { loaded, snapshot: base };
  const wanted = source
    ? { ...(await applyTexts(harness, base, source)), notes: [] }
    : await readWorktreeChange(repository, harness);
  for (const text of wanted.notes) sendNotice(options, text);
  const changes = await boundedChanges(repository, harness, base, wanted.snapshot);
  const edits = changes.filter(({ path }) => !isFrozenPath(harness, path));
  if (edits.length < changes.length)
    sendNotice(
      options,
      "The change to the harness is left out: the base's harness is the one used.",
    );
  const snapshot = await base.with(editsOf(edits));
  const plan = await planEvaluation(harness, lock ?? "", base, snapshot);
  const [paths, changed] = [edits.map(({ path }) => path), plan.subjects.map((of) => of.subject)];
  const broken = brokenIn(plan.changes);
  if (source === undefined && broken.length > 0)
    throw badUsage(`${broken.join(". ")}.`, "Mend it, and try again.");
  // A given text deletes nothing, so a subject that is gone has stopped being text.
  const gone = source && plan.subjects.find(({ candidate, scope }) => candidate === null && !scope);
  if (gone) broken.push(`${gone.subject} is not text`);
  // To an optimiser this is one more bad idea, and an error would end its run.
  if (broken.length > 0) return { loaded, snapshot: base, changed: [...changed, ...paths], broken };
  // Scoring the unchanged text in its place would mislead an optimiser for its whole run.
  if (source !== undefined && paths.length > 0 && changed.length === 0)
    throw badUsage(
      `No suite is run on ${someOf(paths)}.`,
      "`frostgate try --list` names the subjects.",
    );
  return { loaded, snapshot, changed, needsSandbox: codeIn(plan.changes).length > 0 };
}

/**
 * The base's harness where there is one, so that editing a suite cannot uncover a holdout. With no
 * `lock` it is a draft, and the working tree stands for the base.
 */
async function findHarness(
  repository: Repository,
  options: TryOptions,
): Promise<TriedVersion & { lock?: string }> {
  const frozen = await findFrozen(repository, options);
  if (frozen !== undefined) {
    const { base, dir, lock } = frozen;
    await checkPin({ ...frozen, options });
    const loaded = await loadFrozen(base.snapshot, dir, lock);
    return { loaded, snapshot: base.snapshot, lock: lock.digest };
  }
  if (options.frozenOnly || options.pin !== undefined)
    throw new HarnessError("HARNESS_NOT_FOUND", {
      message: "The base has no frozen harness.",
      hint: "Its owner runs `frostgate freeze --commit`.",
    });
  const { snapshot, dir } = await readDraft(repository, options.harness);
  return { loaded: await loadHarness(snapshot, dir), snapshot };
}

function readSource({ files, file, ...options }: TryOptions): Source | undefined {
  if (file === undefined) return files && valueSource("the change", { files });
  return parseSource(file, readInput(resolve(cwdOf(options), file), file, LIMITS.proposalBytes));
}

async function chooseSides(
  { loaded, snapshot, changed = [] }: TriedVersion,
  { subject, cases = [] }: TryOptions,
): Promise<Side[]> {
  const all = await sidesIn(loaded.harness, snapshot, ({ suites }) =>
    suites.filter(({ holdout }) => !holdout),
  );
  if (all.length === 0)
    throw badUsage(
      "There is nothing to try: no governed file has a suite that is not a holdout.",
      "Run `frostgate validate`.",
    );
  if (subject !== undefined) return chooseCases(sidesNamed(all, subject), cases);
  const edited = all.filter((side) => changed.includes(side.subject.name));
  const isElsewhere = (id: string): boolean =>
    caseIds(all).includes(id) && !caseIds(edited).includes(id);
  return chooseCases(edited.length === 0 || cases.some(isElsewhere) ? all : edited, cases);
}

function chooseCases(sides: Side[], wanted: readonly string[]): Side[] {
  if (wanted.length === 0) return sides;
  const all = caseIds(sides);
  const ids = wanted.map((name) => {
    const id = all.includes(name) || !/^\d+$/.test(name) ? name : all[Number(name) - 1];
    if (id !== undefined && all.includes(id)) return id;
    throw badUsage(
      `No case that can be tried has the id ${quote(name)}.`,
      suggest(name, unique(all)),
    );
  });
  return sides
    .map((side) => withCases(side, (_suite, { id }) => ids.includes(id)))
    .filter(({ target }) => target.suites.length > 0);
}

function caseIds(sides: readonly Side[]): string[] {
  return sides.flatMap(({ target }) =>
    target.suites.flatMap(({ cases }) => cases.map(({ id }) => id)),
  );
}
