// What is wrong with a harness as a whole, which no single file shows.

import { DIFF_PATTERN_FLAGS } from "../domain/gate.js";
import {
  decidingSuites,
  FOLDERS,
  type Harness,
  inHarness,
  isTested,
  type Target,
} from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import { isInstant, type RunnerConfig, type Settings } from "../domain/settings.js";
import { type Case, checksIn, judgeQuestions, metricsOf, type Suite } from "../domain/suite.js";
import { describeProblem, HarnessError, type Problem } from "../errors.js";
import { kindsIn, patternsOf } from "../measure/checks/kinds.js";
import { compile, type Pattern } from "../measure/checks/patterns.js";
import { traitsOf } from "../measure/runners/kinds.js";
import { unique, uniqueBy } from "../platform/collections.js";
import { isTable } from "../platform/formats/rows.js";
import { type Path, problemAt, type Source } from "../platform/formats/source.js";
import { CHANGE_KINDS } from "../platform/git/change.js";
import { compileGlobs, isUnder } from "../platform/globs.js";
import { plural, quote, sameName, suggest } from "../platform/words.js";
import { unsendableFiles } from "../subjects/prompt/messages.js";

type ReportProblem = (path: Path, message: string) => void;

/** The suites as they are written, by id. One that has problems of its own has only its kind. */
export type Written = ReadonlyMap<string, Pick<Suite, "kind"> & Partial<Suite>>;

/** What keeps a harness from loading. `source` is the `harness:` part of harness.yaml. */
export function findProblems(harness: Harness, written: Written, source: Source): Problem[] {
  const { settings, targets, gates, suites } = harness;
  const problems = targets.flatMap((each) =>
    each.suites.flatMap((suite) => unrunnable(each, suite)),
  );
  const report: ReportProblem = (path, message) =>
    void problems.push(problemAt(source, path, message));
  checkTargets(harness, written, report);
  checkNames(settings, report);
  checkRetired(settings, written, report);
  checkPrices(settings, report);
  if (settings.judge_examples !== undefined && settings.judge === undefined)
    report(["judge_examples"], "there is no judge to measure on these examples. Set `judge`.");
  const noJudge = "`when.judge` has no judge to ask. Set `judge` in harness.yaml.";
  for (const { file, when } of gates)
    if (when.judge !== undefined && !settings.judge) problems.push({ file, message: noJudge });
  for (const { id, kind, file, supersedes } of suites.values()) {
    const others = idsOfKind(written, kind).filter((other) => other !== id);
    if (supersedes === undefined || others.includes(supersedes)) continue;
    const message = `\`supersedes\` names no other ${kind} suite. ${suggest(supersedes, others)}`;
    problems.push({ file, message });
  }
  return problems;
}

function idsOfKind(written: Written, kind: Suite["kind"]): string[] {
  return [...written].flatMap(([id, suite]) => (suite.kind === kind ? id : []));
}

function checkTargets(
  { settings, targets }: Harness,
  written: Written,
  report: ReportProblem,
): void {
  for (const [at, target] of settings.targets.entries()) {
    for (const kind of ["benchmark", "regression"] as const) {
      for (const [index, id] of target[FOLDERS[kind]].entries()) {
        const found = written.get(id)?.kind;
        if (found === kind) continue;
        const message = found
          ? `${quote(id)} is not a ${kind} suite. List it under \`${FOLDERS[found]}\`.`
          : `no suite in ${FOLDERS[kind]}/ has the id ${quote(id)}. ${suggest(id, idsOfKind(written, kind))}`;
        report(["targets", at, FOLDERS[kind], index], message);
      }
    }
  }
  for (const [at, { improve, suites }] of targets.entries()) {
    if (improve === undefined) continue;
    const deciding = decidingSuites({ suites });
    const metrics = metricsOf(deciding.flatMap(({ id }) => written.get(id)?.cases ?? []));
    const where = deciding.map(({ id }) => id).join(", ") || "this target";
    const message = `no case of ${where} is scored on ${quote(improve)}. ${suggest(improve, metrics)}`;
    if (!metrics.includes(improve)) report(["targets", at, "improve"], message);
  }
  const types = changeTypesOf(targets);
  for (const [at, type] of settings.known_change_types.entries())
    if (!types.includes(type))
      report(
        ["known_change_types", at],
        `${quote(type)} is not a change type. ${suggest(type, types)}`,
      );
}

function checkNames(settings: Settings, report: ReportProblem): void {
  for (const key of ["targets", "approvers", "auditors"] as const) {
    for (const [at, { name }] of settings[key].entries())
      if (settings[key].findIndex((other) => sameName(other.name, name)) < at)
        report([key, at], `${quote(name)} is listed twice. Merge the two.`);
  }
  // One key or login under two names would let one person fill a quorum of two.
  const { approvers, archive } = settings;
  for (const [at, { name, keys, github }] of approvers.entries()) {
    const refuse = (key: string, message: string): void => report(["approvers", at, key], message);
    const holder = approvers
      .slice(0, at)
      .find((each) => each.keys.some((key) => keys.includes(key)));
    if (holder)
      refuse(
        "keys",
        `${quote(name)} has the same key as ${quote(holder.name)}. Give each person their own.`,
      );
    if (github === undefined) continue;
    const other = approvers.find(
      (each) =>
        each.name !== name &&
        [each.name, each.github ?? ""].some((known) => sameName(known, github)),
    );
    if (other)
      refuse(
        "github",
        `${quote(github)} also stands for ${quote(other.name)}. Give each person their own login.`,
      );
    else if (!archive?.recorder) refuse("github", NO_RECORDER);
  }
}

const NO_RECORDER =
  "a comment counts only under a recorder's seal, and there is no `archive.recorder`. `frostgate init --github` sets one up.";

function checkRetired({ retired }: Settings, written: Written, report: ReportProblem): void {
  for (const [at, { suite, case: id }] of retired.entries()) {
    const { kind, cases } = written.get(suite) ?? { cases: [] };
    if (cases === undefined) continue;
    const gone = new Set(retired.flatMap((each) => (each.suite === suite ? each.case : [])));
    const emptied = `retiring ${quote(id)} leaves ${suite} empty. A benchmark must keep a case.`;
    if (!cases.some((each) => each.id === id))
      report(["retired", at], `${suite} has no case ${quote(id)} to retire.`);
    else if (kind === "benchmark" && cases.every((each) => gone.has(each.id)))
      report(["retired", at], emptied);
  }
}

function checkPrices(
  { max_cost, runner, judge, targets, auditors }: Settings,
  report: ReportProblem,
): void {
  if (max_cost === undefined) return;
  const message =
    "`max_cost` cannot count this runner's calls. Give it `price: {input, output}`, in dollars per million tokens.";
  const check = (config: RunnerConfig | undefined, ...path: Path): void => {
    if (config && traitsOf(config).paid && config.price === undefined) report(path, message);
  };
  check(judge, "judge");
  if (targets.some((target) => target.runner === undefined)) check(runner, "runner");
  for (const [at, target] of targets.entries()) check(target.runner, "targets", at, "runner");
  for (const [at, auditor] of auditors.entries()) check(auditor.runner, "auditors", at, "runner");
}

/** What a suite asks of a runner that cannot do it. One case stands for all that ask the same. */
function unrunnable({ name, runner, traits }: Target, suite: Suite): Problem[] {
  const problems = new Map<string, Problem>();
  const refuse = ({ id }: Case, key: string, why: string): void => {
    if (problems.has(key)) return;
    const message = `case ${quote(id)} has \`${key}\`, but the ${runner.type} runner of the target ${name} ${why}.`;
    problems.set(key, { file: suite.file, message });
  };
  const hasWorkspace = traits.reads === "workspace";
  const noWorkspace = "has no workspace. Use claude-code, codex or command";
  for (const each of suite.cases) {
    if (each.history && traits.picksSkills)
      refuse(each, "history", "cannot be given it. Use `turns`");
    if (each.servers && !traits.picksSkills)
      refuse(each, "mcp_servers", "cannot be given them. Use claude-code or codex");
    if (each.workspace && !hasWorkspace) refuse(each, "workspace", noWorkspace);
    if (each.setup && !hasWorkspace) refuse(each, "setup", noWorkspace);
  }
  for (const [check, each] of checksIn(suite)) {
    if (check.run && !hasWorkspace) refuse(each, "run", noWorkspace);
    for (const { key, lacks } of kindsIn(check)) {
      const lacking = lacks?.(traits, check[key]);
      if (lacking !== undefined)
        refuse(
          each,
          key,
          `reports no ${lacking}. Use an agent, or a command that sets \`transcript\``,
        );
    }
  }
  return [...problems.values()];
}

/** Mistakes that may not be frozen. A harness that already holds one still loads, with a warning. */
export function draftProblems(loaded: Loaded): Problem[] {
  const { harness, frozen } = loaded;
  // A template or a recording can be checked with no input at all.
  const asked = harness.targets.flatMap(({ traits, suites }) => (isInstant(traits) ? [] : suites));
  return [
    ...unusablePatterns(harness),
    ...tablesWithoutInput(unique(asked)),
    ...unsendableFiles(harness, frozen),
    ...unreadGates(loaded),
    ...unknownChangeTypes(harness),
  ];
}

/** No target lists a gate, so nothing else would notice one that is misnamed. */
function unreadGates({ harness, frozen }: Loaded): Problem[] {
  const { dir, gates, resources, scripts } = harness;
  const used = new Set([...gates.map(({ file }) => file), ...resources, ...scripts]);
  const message =
    "is not read as a gate. A gate is a .yaml or .json file whose first key is `gate`. Correct it, or move it elsewhere.";
  return [...frozen.keys()]
    .filter(
      (path) => isUnder(path, inHarness(dir, FOLDERS.gate)) && !/\.md$|\/\.[^/]*$/i.test(path),
    )
    .flatMap((file) =>
      used.has(file) || harness.protected.matches(file) ? [] : { file, message },
    );
}

function unknownChangeTypes({ gates, targets }: Harness): Problem[] {
  const types = changeTypesOf(targets);
  return gates.flatMap(({ file, when: { change_types: globs } }) => {
    if (globs === undefined || types.some(compileGlobs(globs).matches)) return [];
    const message = `\`change_types\` matches no change type. ${suggest(globs[0] ?? "", types)}`;
    return { file, message };
  });
}

function changeTypesOf(targets: readonly Target[]): string[] {
  return targets.flatMap(({ name }) => CHANGE_KINDS.map((kind) => `${name}/${kind}`));
}

/** The gates that an earlier release froze with a slip, and that cannot fire as they were meant to. */
export function brokenGates(loaded: Loaded): Problem[] {
  const { harness, frozen } = loaded;
  // A note or a picture is no gate, and the backup of a working one hides nothing.
  const isMeantAsGate = ({ file }: Problem): boolean => {
    const text = frozen.get(file)?.bytes.toString("latin1").replaceAll("\0", "") ?? "";
    const ids = [...text.matchAll(/\bid["']?\s*[:=]\s*["']?([\w.-]+)/g)];
    const isBackup =
      ids.length > 0 && ids.every(([, id]) => harness.gates.some((gate) => gate.id === id));
    return /\b(gates?|trigger|approvers)["']?\s*[:=]/i.test(text) && !isBackup;
  };
  return [...unreadGates(loaded).filter(isMeantAsGate), ...unknownChangeTypes(harness)];
}

/** Refuses a next version that has such a mistake, unless the `current` one already holds it. */
export function assertFreezable(draft: Loaded, current: Loaded): void {
  const known = draftProblems(current).map(describeProblem);
  const problems = draftProblems(draft).filter((each) => !known.includes(describeProblem(each)));
  if (problems.length > 0) throw invalidHarness(problems);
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
    isTable(file) && cases.length > 0 && cases.every(givesNothing) ? { file, message } : [],
  );
}

function givesNothing({ input, history, vars, files, workspace }: Case): boolean {
  return input === "" && files.length === 0 && (history ?? vars ?? workspace) === undefined;
}

export function invalidHarness(found: readonly Problem[]): HarnessError {
  const problems = uniqueBy(found, describeProblem);
  problems.sort((a, b) => a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0));
  return new HarnessError("HARNESS_INVALID", {
    message: `The harness has ${plural(problems.length, "problem")}.`,
    problems,
  });
}

/** What loads, but is probably not what its owner wants. */
export function* findWarnings({ settings, suites, targets }: Harness): Generator<string> {
  if (settings.approvers.length === 0)
    yield "No approvers are listed, so every gate can only time out, and the harness can change only by `freeze --restart`.";
  for (const { name } of targets.filter((target) => !isTested(target)))
    yield `The target ${name} has no test to run, so every change to it goes to evidence-gate.`;
  yield* tablesWithoutInput([...suites.values()]).map(describeProblem);
  for (const suite of suites.values()) {
    if (!targets.some((target) => target.suites.includes(suite)))
      yield `No target lists ${suite.id}, so it never runs.`;
    const judged = settings.judge === undefined ? suite.cases.filter(judgeQuestions).length : 0;
    if (judged > 0)
      yield `${suite.id} has ${plural(judged, "case")} for a judge, and no judge is set. What it would be asked is unknown.`;
  }
}
