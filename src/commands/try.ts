import type { Target } from "../domain/harness.js";
import { type Loaded, withoutSandbox } from "../domain/loaded.js";
import type { Results } from "../domain/result.js";
import { callLimit } from "../domain/settings.js";
import type { Case, Suite } from "../domain/suite.js";
import type { Transcript } from "../domain/transcript.js";
import { HarnessError } from "../errors.js";
import { lockIn } from "../harness/frozen.js";
import { locateHarness, readDraft } from "../harness/locate.js";
import type { Output } from "../ledger/archive/records.js";
import { codeIn } from "../measure/confinement.js";
import type { RunOptions } from "../measure/options.js";
import { practise, sidesIn, withSuites } from "../measure/practice.js";
import { answerOf } from "../measure/runners/reasoning.js";
import { type Repository, withRepository } from "../platform/git/repository.js";
import { editsOf, type Snapshot } from "../platform/git/snapshot.js";
import { compileGlobs } from "../platform/globs.js";
import { quote, suggest, unique } from "../platform/words.js";
import { pairCases } from "../policy/improvement.js";
import { mean, type Outcome, rounded, type Tally, tally } from "../policy/scoring/outcome.js";
import { scoreSuite } from "../policy/scoring/score.js";
import { isFrozenPath } from "../subjects/placed.js";
import { planEvaluation } from "../subjects/plan.js";
import type { Side } from "../subjects/side.js";
import { boundedChanges, readWorktreeChange } from "./evaluate/change.js";
import { loadFrozen, loadHarness } from "./project/harness.js";
import { checkPin } from "./project/lineage.js";
import { cwdOf } from "./project/project.js";

export interface TryOptions extends RunOptions {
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

/** Practice on the working tree. It is never evidence, and writes nothing. */
export function tryCases(options: TryOptions = {}): Promise<Practice> {
  return withRepository(cwdOf(options), async (repository) => {
    const { loaded: declared, snapshot, changed, bringsCode } = await setUp(repository, options);
    const loaded = options.sandbox === false ? withoutSandbox(declared) : declared;
    const { harness } = loaded;
    const open = (target: Target): Suite[] => target.suites.filter(({ holdout }) => !holdout);
    const sides = chooseCases(
      chooseSubjects(await sidesIn(harness, snapshot, open), changed, options),
      options.cases ?? [],
    );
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
    const holdouts = unique(
      harness.targets
        .filter(({ name }) => sides.some(({ target }) => target.name === name))
        .flatMap(({ suites }) => suites.filter(({ holdout }) => holdout)),
    );
    return { ...tally(rows.map(({ pass }) => pass)), rows, holdouts_skipped: holdouts.length };
  });
}

/** The base's harness where there is one, so that editing a suite cannot uncover a holdout. */
async function setUp(
  repository: Repository,
  options: TryOptions,
): Promise<{ loaded: Loaded; snapshot: Snapshot; changed: string[]; bringsCode: boolean }> {
  const base =
    options.base === undefined
      ? await repository.find(repository.defaultBranch() ?? "HEAD")
      : await repository.resolve(options.base);
  const dir = base && (await locateHarness(repository, base.snapshot, options.harness));
  const lock = base && dir !== undefined ? await lockIn(base.snapshot, dir) : undefined;
  if (base === undefined || dir === undefined || lock === undefined) {
    if (options.frozenOnly || options.pin !== undefined)
      throw new HarnessError("HARNESS_NOT_FOUND", {
        message: "The base has no frozen harness.",
        hint: "Its owner runs `frostgate freeze --commit`.",
      });
    const { snapshot, dir } = await readDraft(repository, options.harness);
    return { loaded: await loadHarness(snapshot, dir), snapshot, changed: [], bringsCode: false };
  }
  await checkPin({ base, dir, lock, options });
  const loaded = await loadFrozen(base.snapshot, dir, lock);
  const worktree = await readWorktreeChange(repository, loaded.harness);
  for (const text of worktree.notes) options.onProgress?.({ kind: "notice", text });
  const changes = await boundedChanges(
    repository,
    loaded.harness,
    base.snapshot,
    worktree.snapshot,
  );
  const edits = changes.filter(({ path }) => !isFrozenPath(loaded.harness, path));
  if (edits.length < changes.length) {
    options.onProgress?.({
      kind: "notice",
      text: `The working tree's harness differs from that of ${base.name}, which is the one used.`,
    });
  }
  const snapshot = await base.snapshot.with(editsOf(edits));
  const plan = await planEvaluation(loaded.harness, lock.digest, base.snapshot, snapshot);
  return {
    loaded,
    snapshot,
    changed: plan.subjects.map(({ subject }) => subject),
    bringsCode: codeIn(plan.changes).length > 0,
  };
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
  const { matches } = compileGlobs([wanted]);
  const chosen = sides.filter(({ subject }) => matches(subject.name));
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
      const { input, vars } = suite.cases[at] as Case;
      return {
        subject: side.subject.name,
        suite: suite.id,
        case: id,
        question: input === "" && vars !== undefined ? JSON.stringify(vars) : input,
        shown: ending !== "answered" ? "" : side.target.traits.chat ? answerOf(text) : text,
        pass,
        score: scoreOf(side, { ...suite, cases: [suite.cases[at] as Case] }, results),
        reasons,
        ...((trajectory || changed) && { transcript: { trajectory, changed } }),
      };
    }),
  );
}

function scoreOf({ target }: Side, only: Suite, candidate: Results): number | null {
  const [pair] = pairCases({ target, baseline: null, candidate }, [only]);
  return rounded(mean(pair?.candidate ?? []));
}
