import { resolve } from "node:path";
import type { Harness, Target } from "../domain/harness.js";
import { type Loaded, withoutSandbox } from "../domain/loaded.js";
import { isNamedBy } from "../domain/part.js";
import type { Results } from "../domain/result.js";
import { callLimit } from "../domain/settings.js";
import type { Case, Suite } from "../domain/suite.js";
import type { Transcript } from "../domain/transcript.js";
import { badUsage, HarnessError } from "../errors.js";
import { readDraft } from "../harness/locate.js";
import type { Output } from "../ledger/archive/records.js";
import { codeIn } from "../measure/confinement.js";
import { cwdOf, type RunOptions, sendNotice } from "../measure/options.js";
import { practise, sidesIn, withSuites } from "../measure/practice.js";
import { answerOf } from "../measure/runners/reasoning.js";
import { readInput } from "../platform/files.js";
import { type Source, valueSource } from "../platform/formats/source.js";
import { parseSource } from "../platform/formats/yaml.js";
import { type Repository, withRepository } from "../platform/git/repository.js";
import { editsOf, type Snapshot } from "../platform/git/snapshot.js";
import { LIMITS } from "../platform/limits.js";
import { addVariables } from "../platform/redact.js";
import { quote, someOf, suggest, unique } from "../platform/words.js";
import { pairCases } from "../policy/improvement.js";
import { mean, type Outcome, rounded, type Tally, tally } from "../policy/scoring/outcome.js";
import { scoreSuite } from "../policy/scoring/score.js";
import { readSubjectText } from "../subjects/content.js";
import { brokenIn, isFrozenPath } from "../subjects/placed.js";
import { planEvaluation } from "../subjects/plan.js";
import type { Side } from "../subjects/side.js";
import { boundedChanges, readWorktreeChange } from "./evaluate/change.js";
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

export interface TryRow {
  subject: string;
  suite: string;
  case: string;
  question: string;
  /** What the end user would have seen. Empty when the answer was withheld. */
  shown: string;
  pass: Outcome;
  /** From 0 to 1: the mean of its criteria, or for a regression test whether it passed. */
  score: number | null;
  reasons: readonly string[];
  /** The steps and the changed files, where the runner gives any. */
  transcript?: Pick<Transcript, "trajectory" | "changed">;
}

export interface Practice extends Tally {
  rows: TryRow[];
  /** How many holdout suites were left out. */
  holdouts_skipped: number;
}

export interface PracticeList {
  rows: Pick<TryRow, "subject" | "suite" | "case" | "question">[];
  /** Each subject's text, in the form that `files` takes. */
  files: Record<string, string>;
}

/** Practice on the working tree. It is never evidence, and writes nothing. */
export function tryCases(options: TryOptions = {}): Promise<Practice> {
  return withRepository(cwdOf(options), async (repository) => {
    const setting = await setUp(repository, options);
    const { loaded: declared, snapshot, changed, bringsCode, broken } = setting;
    const loaded = options.sandbox === false ? withoutSandbox(declared) : declared;
    const { harness } = loaded;
    const sides = await chooseSides(harness, snapshot, changed, options);
    const holdouts = unique(
      harness.targets
        .filter(({ name }) => sides.some(({ target }) => target.name === name))
        .flatMap(({ suites }) => suites.filter(({ holdout }) => holdout)),
    );
    const summed = (rows: TryRow[]): Practice => {
      return { ...tally(rows.map(({ pass }) => pass)), rows, holdouts_skipped: holdouts.length };
    };
    if (broken !== undefined) {
      const failed = { shown: "", pass: false, score: 0, reasons: broken };
      return summed(nameRows(sides).map((row) => ({ ...row, ...failed })));
    }
    const transcripts = new Map(sides.map((side) => [side, new Map<string, Transcript>()]));
    const onOutput = (side: Side, output: Output): void => {
      const { suite, case: id, attempt, question, transcript } = output;
      if (question === undefined)
        transcripts.get(side)?.set(`${suite}/${attempt}/${id}`, transcript);
    };
    const { runs } = await practise(
      loaded,
      { sides, maxCalls: callLimit(harness.settings), onOutput },
      { ...options, needsSandbox: bringsCode, all: options.all ?? Boolean(options.cases?.length) },
    );
    const rows = [...transcripts].flatMap(([side, seen]) => tableRows(side, runs(side)[0], seen));
    return summed(rows);
  });
}

/** The cases that `tryCases` would run. Nothing is run. */
export function listCases(options: TryOptions = {}): Promise<PracticeList> {
  return withRepository(cwdOf(options), async (repository) => {
    const { loaded, snapshot, changed } = await setUp(repository, options);
    const sides = await chooseSides(loaded.harness, snapshot, changed, options);
    const files: PracticeList["files"] = {};
    for (const { subject } of sides)
      files[subject.name] = (await readSubjectText(snapshot, subject.name)) ?? "";
    return { rows: nameRows(sides), files };
  });
}

interface Setting {
  loaded: Loaded;
  snapshot: Snapshot;
  changed: string[];
  bringsCode: boolean;
  /** Why the given texts cannot be run. `snapshot` is then the base. */
  broken?: string[];
}

/** The base's harness where there is one, so that editing a suite cannot uncover a holdout. */
async function setUp(repository: Repository, options: TryOptions): Promise<Setting> {
  const notify = (text: string): void => sendNotice(options, text);
  const { loaded, base, lock } = await findHarness(repository, options);
  const { harness } = loaded;
  addVariables(harness.settings);
  const source = readSource(options);
  if (source === undefined && lock === undefined)
    return { loaded, snapshot: base, changed: [], bringsCode: false };
  const wanted = source
    ? { ...(await applyTexts(harness, base, source)), notes: [] }
    : await readWorktreeChange(repository, harness);
  for (const text of wanted.notes) notify(text);
  const changes = await boundedChanges(repository, harness, base, wanted.snapshot);
  const edits = changes.filter(({ path }) => !isFrozenPath(harness, path));
  if (edits.length < changes.length)
    notify("The change to the harness is left out: the base's harness is the one used.");
  const snapshot = await base.with(editsOf(edits));
  const plan = await planEvaluation(harness, lock ?? "", base, snapshot);
  const broken = brokenIn(plan.changes);
  // A given text deletes nothing, so a subject that is gone has stopped being text.
  const gone = source && plan.subjects.find(({ candidate, scope }) => candidate === null && !scope);
  if (gone && broken.length === 0) broken.push(`${gone.subject} is not text`);
  const changed = plan.subjects.map(({ subject }) => subject);
  if (broken.length > 0) {
    if (source === undefined) throw badUsage(`${broken.join(". ")}.`, "Mend it, and try again.");
    // To an optimiser this is one more bad idea, and an error would end its run.
    const named = [...changed, ...edits.map(({ path }) => path)];
    return { loaded, snapshot: base, changed: named, bringsCode: false, broken };
  }
  // Scoring the unchanged text in its place would mislead an optimiser for its whole run.
  if (source !== undefined && edits.length > 0 && changed.length === 0)
    throw badUsage(
      `No suite is run on ${someOf(edits.map(({ path }) => path))}.`,
      "`frostgate try --list` names the subjects.",
    );
  return { loaded, snapshot, changed, bringsCode: codeIn(plan.changes).length > 0 };
}

/** With no `lock`, the harness is a draft, and the working tree stands for the base. */
async function findHarness(
  repository: Repository,
  options: TryOptions,
): Promise<{ loaded: Loaded; base: Snapshot; lock?: string }> {
  const frozen = await findFrozen(repository, options);
  if (frozen === undefined) {
    if (options.frozenOnly || options.pin !== undefined)
      throw new HarnessError("HARNESS_NOT_FOUND", {
        message: "The base has no frozen harness.",
        hint: "Its owner runs `frostgate freeze --commit`.",
      });
    const { snapshot, dir } = await readDraft(repository, options.harness);
    return { loaded: await loadHarness(snapshot, dir), base: snapshot };
  }
  const { base, dir, lock } = frozen;
  await checkPin({ base, dir, lock, options });
  const loaded = await loadFrozen(base.snapshot, dir, lock);
  return { loaded, base: base.snapshot, lock: lock.digest };
}

function readSource({ files, file, ...options }: TryOptions): Source | undefined {
  if (file === undefined) return files && valueSource("the change", { files });
  return parseSource(file, readInput(resolve(cwdOf(options), file), file, LIMITS.proposalBytes));
}

async function chooseSides(
  harness: Harness,
  snapshot: Snapshot,
  changed: readonly string[],
  options: TryOptions,
): Promise<readonly Side[]> {
  const open = (target: Target): Suite[] => target.suites.filter(({ holdout }) => !holdout);
  const sides = chooseSubjects(await sidesIn(harness, snapshot, open), changed, options);
  return chooseCases(sides, options.cases ?? []);
}

function chooseSubjects(
  sides: readonly Side[],
  changed: readonly string[],
  { subject: wanted, cases }: TryOptions,
): readonly Side[] {
  if (sides.length === 0)
    throw new HarnessError("USAGE", {
      message: "There is nothing to try: no governed file has a suite that is not a holdout.",
      hint: "Run `frostgate validate`.",
    });
  if (wanted === undefined) {
    const edited = sides.filter(({ subject }) => changed.includes(subject.name));
    const isElsewhere = (id: string): boolean =>
      caseIds(sides).includes(id) && !caseIds(edited).includes(id);
    return edited.length === 0 || cases?.some(isElsewhere) ? sides : edited;
  }
  const chosen = sides.filter(({ subject }) => isNamedBy(wanted, subject.name));
  if (chosen.length > 0) return chosen;
  throw new HarnessError("USAGE", {
    message: `No subject matches ${quote(wanted)}.`,
    hint: suggest(
      wanted,
      sides.map(({ subject }) => subject.name),
    ),
  });
}

function caseIds(sides: readonly Side[]): string[] {
  return sides.flatMap(({ target }) =>
    target.suites.flatMap(({ cases }) => cases.map(({ id }) => id)),
  );
}

function chooseCases(sides: readonly Side[], wanted: readonly string[]): readonly Side[] {
  if (wanted.length === 0) return sides;
  const all = caseIds(sides);
  const ids = wanted.map((name) => {
    const id = all.includes(name) ? name : /^\d+$/.test(name) ? all[Number(name) - 1] : undefined;
    if (id !== undefined) return id;
    throw new HarnessError("USAGE", {
      message: `No case that can be tried has the id ${quote(name)}.`,
      hint: suggest(name, unique(all)),
    });
  });
  const narrowed = (suite: Suite): Suite => ({
    ...suite,
    cases: suite.cases.filter(({ id }) => ids.includes(id)),
  });
  return sides
    .map((side) =>
      withSuites(
        side,
        side.target.suites.map(narrowed).filter(({ cases }) => cases.length > 0),
      ),
    )
    .filter(({ target }) => target.suites.length > 0);
}

export function tableRows(
  side: Side,
  results: Results,
  transcripts: Map<string, Transcript>,
): TryRow[] {
  return side.target.suites.flatMap((suite) =>
    scoreSuite(suite, results.get(suite.id)).cases.map(({ id, pass, attempts, reasons }, at) => {
      // Of several attempts, the one that decided the case.
      const {
        ending,
        text = "",
        trajectory,
        changed,
      } = transcripts.get(`${suite.id}/${attempts.indexOf(pass) + 1}/${id}`) ?? {};
      return {
        ...nameRow(side, suite, suite.cases[at] as Case),
        shown: ending !== "answered" ? "" : side.target.traits.chat ? answerOf(text) : text,
        pass,
        score: scoreOf(side, { ...suite, cases: [suite.cases[at] as Case] }, results),
        reasons,
        ...((trajectory || changed) && { transcript: { trajectory, changed } }),
      };
    }),
  );
}

function nameRows(sides: readonly Side[]): PracticeList["rows"] {
  return sides.flatMap((side) =>
    side.target.suites.flatMap((suite) => suite.cases.map((each) => nameRow(side, suite, each))),
  );
}

function nameRow(
  side: Side,
  suite: Suite,
  { id, input, vars }: Case,
): PracticeList["rows"][number] {
  const question = input === "" && vars !== undefined ? JSON.stringify(vars) : input;
  return { subject: side.subject.name, suite: suite.id, case: id, question };
}

function scoreOf({ target }: Side, only: Suite, candidate: Results): number | null {
  const [pair] = pairCases({ target, baseline: null, candidate }, [only]);
  return rounded(mean(pair?.candidate ?? []));
}
