// What is wrong with a harness's checks and gates, beyond what any one file shows.
import { DIFF_PATTERN_FLAGS } from "../domain/gate.js";
import type { Harness, Target } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import { isInstant, type RunnerConfig } from "../domain/settings.js";
import { type Case, checksIn, runCommandsOf, type Suite } from "../domain/suite.js";
import { describeProblem, HarnessError, type Problem } from "../errors.js";
import { kindsIn, patternsOf } from "../measure/checks/kinds.js";
import { compile, type Pattern } from "../measure/checks/patterns.js";
import { traitsOf } from "../measure/runners/kinds.js";
import { problemAt, type Source } from "../platform/formats/source.js";
import { plural, quote } from "../platform/words.js";
import { unsendableFiles } from "../subjects/prompt/messages.js";

/** What a harness asks of its runners that they cannot do. `source` is that of its settings. */
export function findUnrunnable(harness: Harness, source: Source): Problem[] {
  const { targets, gates, settings } = harness;
  const judged = gates.filter(({ when }) => when.judge !== undefined && !settings.judge);
  const message = "`when.judge` has no judge to ask. Set `judge` in harness.yaml.";
  return [
    ...targets.flatMap(caseProblems),
    ...priceProblems(harness, source),
    ...targets.flatMap((target) => target.suites.flatMap((suite) => unanswerable(target, suite))),
    ...judged.map(({ file }) => ({ file, message })),
  ];
}

/** One case stands for all that have a check of the same kind. */
function unanswerable({ name, runner, traits }: Target, suite: Suite): Problem[] {
  const problems = new Map<string, Problem>();
  for (const [check, { id }] of checksIn(suite)) {
    for (const { key, lacks } of kindsIn(check)) {
      const lacking = lacks?.(traits, check[key]);
      if (lacking === undefined || problems.has(key)) continue;
      const message = `case ${quote(id)} checks \`${key}\`, but the ${runner.type} runner of the target ${name} reports no ${lacking}. Use an agent, or a command that sets \`transcript\`.`;
      problems.set(key, { file: suite.file, message });
    }
  }
  return [...problems.values()];
}

/** Mistakes that an earlier release let into frozen suites. Those still load, with a warning. */
export function draftProblems(harness: Harness): Problem[] {
  return [...unusablePatterns(harness), ...tablesWithoutInput([...harness.suites.values()])];
}

/** Refuses to freeze such a mistake, unless the `current` version already holds it. */
export function assertFreezable(draft: Loaded, current?: Loaded): void {
  const known = new Set((current ? unfreezable(current) : []).map((each) => JSON.stringify(each)));
  const problems = unfreezable(draft).filter((each) => !known.has(JSON.stringify(each)));
  if (problems.length > 0) throw invalidHarness(problems);
}

function unfreezable({ harness, frozen }: Loaded): Problem[] {
  // A template or a recording can be checked with no input at all.
  const asked = harness.targets.flatMap(({ traits, suites }) => (isInstant(traits) ? [] : suites));
  return [
    ...unusablePatterns(harness),
    ...tablesWithoutInput([...new Set(asked)]),
    ...unsendableFiles(harness, frozen),
  ];
}

function unusablePatterns({ suites, gates }: Harness): Problem[] {
  const problems = new Map<string, Problem>();
  const examine = (file: string, owner: string, pattern: Pattern): void => {
    const problem = compile(pattern);
    if (typeof problem === "string" && !problems.has(file + problem))
      problems.set(file + problem, { file, message: `${owner}: ${problem}.` });
  };
  for (const suite of suites.values()) {
    for (const [check, { id }] of checksIn(suite))
      for (const pattern of patternsOf(check)) examine(suite.file, `case ${quote(id)}`, pattern);
  }
  for (const { file, when } of gates) {
    for (const source of when.diff_patterns ?? [])
      examine(file, "diff_patterns", { source, flags: DIFF_PATTERN_FLAGS });
  }
  return [...problems.values()];
}

function tablesWithoutInput(suites: readonly Suite[]): Problem[] {
  const message =
    "has no `input` column, or an empty one, so every case gives the subject nothing. Add that column and fill it in.";
  return suites.flatMap(({ casesFile: file = "", cases }) =>
    /\.[ct]sv$/i.test(file) && cases.length > 0 && cases.every(givesNothing)
      ? [{ file, message }]
      : [],
  );
}

function givesNothing({ input, history, vars, files, workspace }: Case): boolean {
  return input === "" && files.length === 0 && (history ?? vars ?? workspace) === undefined;
}

/** One case of a suite stands for all that have the same problem. */
function caseProblems(target: Target): Problem[] {
  return target.suites.flatMap(({ file, cases }) => {
    const testCase = cases.find((each) => unmetNeed(target, each) !== undefined);
    if (testCase === undefined) return [];
    return { file, message: `case ${quote(testCase.id)} ${unmetNeed(target, testCase)}` };
  });
}

function unmetNeed({ name, runner, traits }: Target, testCase: Case): string | undefined {
  const which = (): string => `the ${runner.type} runner of the target ${name}`;
  if (traits.picksSkills && testCase.history !== undefined)
    return `has \`history\`, which ${which()} cannot be given. Use \`turns\`.`;
  if (!traits.picksSkills && testCase.servers !== undefined)
    return `has \`mcp_servers\`, which ${which()} cannot be given. Use claude-code or codex.`;
  if (traits.reads === "workspace") return undefined;
  const key =
    (testCase.workspace && "workspace") ??
    (testCase.setup && "setup") ??
    (runCommandsOf(testCase)[0] && "run");
  return (
    key && `has \`${key}\`, and ${which()} has no workspace. Use claude-code, codex or command.`
  );
}

function priceProblems({ settings }: Harness, source: Source): Problem[] {
  if (settings.max_cost === undefined) return [];
  const runners: [PropertyKey[], RunnerConfig | undefined][] = [[["judge"], settings.judge]];
  for (const [at, { runner }] of settings.targets.entries())
    runners.push(runner ? [["targets", at, "runner"], runner] : [["runner"], settings.runner]);
  for (const [at, { runner }] of settings.auditors.entries())
    runners.push([["auditors", at, "runner"], runner]);
  const message =
    "`max_cost` cannot count this runner's calls. Give it `price: {input, output}`, in dollars per million tokens.";
  return runners
    .filter(([, runner]) => runner && traitsOf(runner).paid && runner.price === undefined)
    .map(([path]) => problemAt(source, path, message));
}

export function invalidHarness(found: readonly Problem[]): HarnessError {
  const problems = [
    ...new Map(found.map((problem) => [describeProblem(problem), problem])).values(),
  ];
  problems.sort((a, b) => a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0));
  return new HarnessError("HARNESS_INVALID", {
    message: `The harness has ${plural(problems.length, "problem")}.`,
    problems,
  });
}
