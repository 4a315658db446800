import { posix } from "node:path";
import { compileGlobs, foldersAround, type Globs, isUnder } from "../platform/globs.js";
import { type Gate, RISK_STATEMENT } from "./gate.js";
import {
  AUTO,
  type Engine,
  type RunnerConfig,
  rangeOf,
  type Settings,
  type Traits,
} from "./settings.js";
import { compileMatch, type Matcher, partsMatched } from "./subject.js";
import { judgeQuestions, ratedTests, type Suite } from "./suite.js";

export const SETTINGS_FILES: readonly string[] = ["harness.yaml", "harness.yml"];
export const LOCK_FILE = "harness.lock";
export const CHANGELOG_FILE = "CHANGELOG.md";
export const FOLDERS = {
  benchmark: "benchmarks",
  regression: "regressions",
  gate: "gates",
} as const;
export const ARCHIVE_FOLDER = "archive";
export const OLD_LOCKS_FOLDER = "archive/locks";

export interface Target extends Matcher {
  name: string;
  suites: readonly Suite[];
  runner: RunnerConfig;
  traits: Traits;
  /** The attempts that every case gets. */
  attempts: number;
  /** The most that a case gets. Above `attempts`, cases are measured until the verdict is sure. */
  maxAttempts: number;
  /** Whether a second run on the same content could score differently. */
  varies: boolean;
  hasJudge: boolean;
  /** Set when a change must be shown to help. */
  accept?: "better" | undefined;
  /** The metric by which it helps. Default: the mean of what each case is scored on. */
  improve?: string | undefined;
  /** The engine that renders its subjects. Without one, only `{{name}}` is filled. */
  template?: Engine | undefined;
  /** In a night's final test: its suites with the cases that were held out set apart, and that test's level. */
  parts?: readonly Suite[];
  level?: number;
}

export interface Harness {
  /** Its folder in the repository; empty at the root. */
  dir: string;
  settingsFile: string;
  settings: Settings;
  /** A digest of the settings that only an amendment may change, as they are written. */
  amendable: string;
  suites: ReadonlyMap<string, Suite>;
  gates: readonly Gate[];
  targets: readonly Target[];
  /** Files that the suites name. They count as the harness's own, wherever they are. */
  resources: ReadonlySet<string>;
  /** Files that a runner's, judge's or auditor's command names. They count as protected. */
  scripts: ReadonlySet<string>;
  /** Whether each question to the judge costs money. */
  paysJudge: boolean;
  /** The model that is asked whether a change is risky: the judge, or else a runner's. */
  riskModel: RunnerConfig | undefined;
  protected: Globs;
  core: Globs;
  ignore: Globs;
}

type Parts = Omit<Harness, "targets" | "paysJudge" | "riskModel" | "protected" | "core" | "ignore">;

/** Puts parsed parts together: retires cases, binds suites to targets and compiles the globs. */
export function assembleHarness(parts: Parts, traitsOf: (runner: RunnerConfig) => Traits): Harness {
  const { settings } = parts;
  const suites = new Map([...parts.suites].map(([id, suite]) => [id, asAmended(suite, settings)]));
  const targets = settings.targets.map((target): Target => {
    const bound = withSuperseded([...target.benchmarks, ...target.regressions], suites);
    const runner = target.runner ?? settings.runner;
    const judged =
      settings.judge !== undefined && bound.some((suite) => suite.cases.some(judgeQuestions));
    const traits = traitsOf(runner);
    const varies = Boolean(traits.varies) || judged;
    const range = rangeOf(target.attempts ?? settings.attempts);
    const { min } = range;
    const max = range === AUTO ? mostAttempts(bound) : range.max;
    // A recording holds the attempts that it holds, so none can be added to it.
    const needsOne = min < max && (!varies || traits.reads === "recording");
    return {
      name: target.name,
      ...compileMatch(target.match),
      suites: bound,
      runner,
      traits,
      attempts: needsOne ? 1 : min,
      maxAttempts: needsOne ? 1 : max,
      varies,
      hasJudge: settings.judge !== undefined,
      accept: target.accept,
      improve: target.improve,
      template: target.template,
    };
  });
  const runners = [settings.judge ?? [], targets.map(({ runner }) => runner)].flat();
  const model =
    runners.find((each) => traitsOf(each).chat) ??
    runners.find((each) => traitsOf(each).picksSkills);
  return {
    ...parts,
    suites,
    targets,
    paysJudge: Boolean(settings.judge && traitsOf(settings.judge).paid),
    riskModel: settings.judge_risk === false ? undefined : model,
    protected: compileGlobs(settings.protected),
    core: compileGlobs(settings.core),
    ignore: compileGlobs(settings.ignore),
  };
}

/** The pass rate of a few optional tests takes this many trials to guard, so `auto` allows them. */
const [TRIALS_FOR_A_RATE, MOST_FOR_A_RATE] = [640, 100];

function mostAttempts(suites: readonly Suite[]): number {
  const counts = suites.map((suite) => ratedTests(suite).length).filter(Boolean);
  const needs = counts.map((count) => Math.ceil(TRIALS_FOR_A_RATE / count));
  return Math.min(MOST_FOR_A_RATE, Math.max(AUTO.max, ...needs));
}

/** The suite without its retired cases, and with its relaxed tests made optional. */
export function asAmended(suite: Suite, settings: Settings): Suite {
  const [retired, relaxed] = [settings.retired, settings.relaxed].map(
    (listed) => new Set(listed.filter((each) => each.suite === suite.id).map((each) => each.case)),
  ) as [Set<string>, Set<string>];
  if (retired.size + relaxed.size === 0) return suite;
  const cases = suite.cases
    .filter(({ id }) => !retired.has(id))
    .map((testCase) => (relaxed.has(testCase.id) ? { ...testCase, mustPass: false } : testCase));
  return { ...suite, cases };
}

/** A superseded suite keeps running, so that easy new cases cannot dilute its minimums. */
function withSuperseded(ids: readonly string[], suites: ReadonlyMap<string, Suite>): Suite[] {
  const all = new Set(ids);
  for (const id of all) {
    const older = suites.get(id)?.supersedes;
    if (older !== undefined) all.add(older);
  }
  return [...all].flatMap((id) => suites.get(id) ?? []);
}

/** Whether its cases are measured until the verdict is sure, and not a fixed number of times. */
export function isAdaptive({ attempts, maxAttempts }: Target): boolean {
  return maxAttempts > attempts;
}

/** The suites that say whether a change helps: the target's holdouts where it has any, else all. */
export function decidingSuites(target: Pick<Target, "suites" | "parts">): Suite[] {
  const holdouts = scoredSuites(target, true);
  return holdouts.length > 0 ? holdouts : scoredSuites(target, false);
}

/** Benchmarks, or else regression suites. A case that a newer suite repeats counts once. */
export function scoredSuites(target: Pick<Target, "suites" | "parts">, holdout: boolean): Suite[] {
  const suites = target.parts ?? target.suites;
  const superseded = new Set(suites.map(({ supersedes }) => supersedes));
  const all = suites.filter(
    (suite) => suite.holdout === holdout && suite.cases.length > 0 && !superseded.has(suite.id),
  );
  const benchmarks = all.filter(({ kind }) => kind === "benchmark");
  return benchmarks.length > 0 ? benchmarks : all;
}

/** A suite whose every test is retired vouches for nothing. */
export function isTested({ suites }: Target): boolean {
  return suites.some(({ cases }) => cases.length > 0);
}

/** The files that the harness's holdout suites are made of. */
export function holdoutPaths({ suites }: Harness): string[] {
  return [...suites.values()].filter(({ holdout }) => holdout).flatMap(suitePaths);
}

/** The frozen files that only Frostgate reads: no case and no command names them. */
export function definitionPaths({ settingsFile, gates, suites, scripts }: Harness): Set<string> {
  const all = [...suites.values()];
  const named = new Set([...scripts, ...all.flatMap(({ resources }) => [...resources.values()])]);
  const paths = [settingsFile, ...gates.map(({ file }) => file), ...all.flatMap(suiteFiles)];
  return new Set(paths.filter((path) => !named.has(path)));
}

/** The files that hold a suite's cases. */
export function suiteFiles({ file, casesFile }: Suite): string[] {
  return [file, copyPath(file), casesFile ?? []].flat();
}

export function suitePaths(suite: Suite): string[] {
  return [...suiteFiles(suite), ...suite.resources.values()];
}

/** Where the JSON copy of a frozen suite is. */
export function copyPath(suiteFile: string): string {
  return `${suiteFile}.frozen`;
}

export function isCopy(path: string): boolean {
  return /\.(ya?ml|json)\.frozen$/i.test(path);
}

/** A repository path for something in a harness's folder. */
export function inHarness(dir: string, name: string): string {
  return posix.join(dir, name);
}

/** A path belongs to the first of these that claims it. */
export type Zone = "harness" | "protected" | "governed" | "ignored" | "uncovered";

export function zoneOf(harness: Harness, path: string): Zone {
  if (isHarnessPath(harness, path)) return "harness";
  if (harness.protected.matches(path) || harness.scripts.has(path)) return "protected";
  if (isGoverned(harness, path)) return "governed";
  if (harness.dir !== "" && isUnder(path, harness.dir)) return "harness";
  return harness.ignore.matches(path) ? "ignored" : "uncovered";
}

/** The files and folders that every harness has. */
export function ownPaths(dir: string): string[] {
  const names = [
    ...SETTINGS_FILES,
    LOCK_FILE,
    CHANGELOG_FILE,
    ...Object.values(FOLDERS),
    ARCHIVE_FOLDER,
  ];
  return names.map((name) => inHarness(dir, name));
}

function isHarnessPath(harness: Harness, path: string): boolean {
  // In any case, because on some file systems Gates/ and gates/ are one folder.
  const lower = path.toLowerCase();
  // A second harness could be picked in place of this one, so no proposal may bring one.
  if ([...SETTINGS_FILES, LOCK_FILE].includes(posix.basename(lower))) return true;
  return (
    // A case's workspace is a whole folder.
    [path, ...foldersAround(path)].some((each) => harness.resources.has(each)) ||
    ownPaths(harness.dir).some((own) => isUnder(lower, own.toLowerCase()))
  );
}

function isGoverned(harness: Harness, path: string): boolean {
  return harness.core.matches(path) || harness.targets.some(({ globs }) => globs.matches(path));
}

/** Whether a target matches a string inside this file. The file's own zone is that of the rest of it. */
export function holdsParts({ targets }: Harness, path: string): boolean {
  return targets.some((target) => partsMatched(target, path).length > 0);
}

/** The files or folders that hold everything that is frozen or governed. */
export function watchedRoots(harness: Harness): string[] {
  const globs = [
    harness.protected,
    harness.core,
    ...harness.targets.flatMap((target) => [target.globs, ...target.strings.values()]),
  ];
  return [
    ...ownPaths(harness.dir),
    ...harness.resources,
    ...harness.scripts,
    ...globs.flatMap(({ roots }) => roots),
  ];
}

/** A gate whose statement about the change is put to a model. */
export interface JudgedGate {
  id: string;
  statement: string;
  runner: RunnerConfig | undefined;
}

/** A gate about risk that has no statement of its own is read by `riskModel`. */
export function judgedGates({ settings: { judge }, gates, riskModel }: Harness): JudgedGate[] {
  return gates.flatMap(({ id, when }): JudgedGate[] => {
    if (when.judge !== undefined) return [{ id, statement: when.judge, runner: judge }];
    if (riskModel === undefined || !when.signals?.includes("risk")) return [];
    // A limit that suits the subject's answers may leave no room for a verdict.
    const { max_tokens: _limit, ...unlimited } = riskModel;
    return [{ id, statement: RISK_STATEMENT, runner: riskModel === judge ? judge : unlimited }];
  });
}
