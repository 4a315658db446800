// What is wrong with a harness's checks and gates, beyond what any one file shows.
import { DIFF_PATTERN_FLAGS } from "../domain/gate.js";
import { decidingSuites, type Harness, isTested, type Target } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import { isInstant, type RunnerConfig, type Settings } from "../domain/settings.js";
import {
  type Case,
  checksIn,
  judgeQuestions,
  metricsOf,
  runCommandsOf,
  type Suite,
} from "../domain/suite.js";
import { describeProblem, HarnessError, type Problem } from "../errors.js";
import { kindsIn, patternsOf } from "../measure/checks/kinds.js";
import { compile, type Pattern } from "../measure/checks/patterns.js";
import { traitsOf } from "../measure/runners/kinds.js";
import { problemAt, type Source } from "../platform/formats/source.js";
import { CHANGE_KINDS } from "../platform/git/change.js";
import { nameKey, plural, quote, suggest } from "../platform/words.js";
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

// Problems that no single file shows: what one part of a harness says about another.

export interface Declared {
  settings: Settings;
  /** The `harness:` part of harness.yaml. */
  source: Source;
  /** Every suite that has an id, also those with problems of their own. */
  kinds: ReadonlyMap<string, Suite["kind"]>;
  suites: ReadonlyMap<string, Suite>;
}

export function findIncoherence(declared: Declared): Problem[] {
  return [
    ...bindingProblems(declared),
    ...metricProblems(declared),
    ...nameProblems(declared),
    ...changeTypeProblems(declared),
    ...retirementProblems(declared),
    ...supersessionProblems(declared),
  ];
}

function bindingProblems({ settings, source, kinds }: Declared): Problem[] {
  const lists = [
    ["benchmarks", "benchmark"],
    ["regressions", "regression"],
  ] as const;
  return settings.targets.flatMap((target, at) =>
    lists.flatMap(([key, kind]) =>
      target[key].flatMap((id, index) => {
        if (kinds.get(id) === kind) return [];
        const known = [...kinds.keys()].filter((other) => kinds.get(other) === kind);
        const message = kinds.has(id)
          ? `${quote(id)} is not a ${kind} suite. List it under \`${kinds.get(id)}s\`.`
          : `no suite in ${key}/ has the id ${quote(id)}. ${suggest(id, known)}`;
        return [problemAt(source, ["targets", at, key, index], message)];
      }),
    ),
  );
}

function metricProblems({ settings, source, suites }: Declared): Problem[] {
  return settings.targets.flatMap(({ improve, benchmarks, regressions }, at) => {
    const bound = [...benchmarks, ...regressions].flatMap((id) => suites.get(id) ?? []);
    const deciding = decidingSuites({ suites: bound });
    const metrics = metricsOf(deciding.flatMap(({ cases }) => cases));
    if (improve === undefined || metrics.includes(improve)) return [];
    const where = deciding.map(({ id }) => id).join(", ") || "this target";
    const message = `no case of ${where} is scored on ${quote(improve)}. ${suggest(improve, metrics)}`;
    return [problemAt(source, ["targets", at, "improve"], message)];
  });
}

function nameProblems({ settings, source }: Declared): Problem[] {
  const twice = (["targets", "approvers", "auditors"] as const).flatMap((key) => {
    const names = settings[key].map(({ name }) => nameKey(name));
    return settings[key].flatMap(({ name }, at) =>
      names.indexOf(nameKey(name)) === at
        ? []
        : [problemAt(source, [key, at], `${quote(name)} is listed twice. Merge the two.`)],
    );
  });
  // One key under two names would verify as both, and let one person fill a quorum of two.
  const shared = settings.approvers.flatMap(({ name, keys }, at) => {
    const other = settings.approvers
      .slice(0, at)
      .find((earlier) => earlier.keys.some((key) => keys.includes(key)));
    const message = `${quote(name)} has the same key as ${quote(other?.name ?? "")}. Give each person their own.`;
    return other ? [problemAt(source, ["approvers", at, "keys"], message)] : [];
  });
  return [...twice, ...shared, ...loginProblems({ settings, source })];
}

function loginProblems({ settings, source }: Pick<Declared, "settings" | "source">): Problem[] {
  return settings.approvers.flatMap(({ name, github }, at) => {
    if (github === undefined) return [];
    const other = settings.approvers.find(
      (each) =>
        each.name !== name &&
        [each.name, each.github ?? ""].some((known) => nameKey(known) === nameKey(github)),
    );
    const message = other
      ? `${quote(github)} also stands for ${quote(other.name)}. Give each person their own login.`
      : settings.archive?.recorder
        ? undefined
        : "a comment counts only under a recorder's seal, and there is no `archive.recorder`. `frostgate init --github` sets one up.";
    return message === undefined ? [] : [problemAt(source, ["approvers", at, "github"], message)];
  });
}

function changeTypeProblems({ settings, source }: Declared): Problem[] {
  const possible = settings.targets.flatMap(({ name }) =>
    CHANGE_KINDS.map((kind) => `${name}/${kind}`),
  );
  return settings.known_change_types.flatMap((type, at) =>
    possible.includes(type)
      ? []
      : [
          problemAt(
            source,
            ["known_change_types", at],
            `${quote(type)} is not a change type. ${suggest(type, possible)}`,
          ),
        ],
  );
}

function retirementProblems({ settings, source, kinds, suites }: Declared): Problem[] {
  return settings.retired.flatMap((retired, at) => {
    const cases = suites.get(retired.suite)?.cases;
    if (cases === undefined && kinds.has(retired.suite)) return [];
    const gone = settings.retired
      .filter(({ suite }) => suite === retired.suite)
      .map((each) => each.case);
    const message = !cases?.some(({ id }) => id === retired.case)
      ? `${retired.suite} has no case ${quote(retired.case)} to retire.`
      : cases.every(({ id }) => gone.includes(id)) &&
          suites.get(retired.suite)?.kind === "benchmark"
        ? `retiring ${quote(retired.case)} leaves ${retired.suite} empty. A benchmark must keep a case.`
        : undefined;
    return message === undefined ? [] : [problemAt(source, ["retired", at], message)];
  });
}

function supersessionProblems({ kinds, suites }: Declared): Problem[] {
  return [...suites.values()].flatMap(({ id, kind, file, supersedes }) => {
    if (supersedes === undefined || (supersedes !== id && kinds.get(supersedes) === kind))
      return [];
    const others = [...kinds.keys()].filter((other) => other !== id && kinds.get(other) === kind);
    return [
      {
        file,
        message: `\`supersedes\` names no other ${kind} suite. ${suggest(supersedes, others)}`,
      },
    ];
  });
}

/** What loads, but is probably not what its owner wants. */
export function findWarnings({ settings, suites, targets }: Harness): string[] {
  const warnings: string[] = [];
  if (settings.approvers.length === 0) {
    warnings.push(
      "No approvers are listed, so every gate can only time out, and the harness can change only by `freeze --restart`.",
    );
  }
  for (const { name } of targets.filter((target) => !isTested(target))) {
    warnings.push(
      `The target ${name} has no test to run, so every change to it goes to evidence-gate.`,
    );
  }
  for (const suite of suites.values()) {
    if (!targets.some((target) => target.suites.includes(suite))) {
      warnings.push(`No target lists ${suite.id}, so it never runs.`);
    }
    const judged = settings.judge === undefined ? suite.cases.filter(judgeQuestions).length : 0;
    if (judged > 0)
      warnings.push(
        `${suite.id} has ${plural(judged, "case")} for a judge, and no judge is set. What it would be asked is unknown.`,
      );
  }
  return warnings;
}
