// What a request or a branch would have run, or sent somewhere, that nobody has approved yet.

import { isDeepStrictEqual } from "node:util";
import {
  definitionPaths,
  type Harness,
  holdoutPaths,
  suitePaths,
  type Target,
} from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { isInstant, type RunnerConfig, type Settings } from "../../domain/settings.js";
import { checksOf, type Suite } from "../../domain/suite.js";
import { badUsage } from "../../errors.js";
import { commandWordsOf } from "../../measure/checks/kinds.js";
import { programsOf } from "../../measure/request.js";
import { traitsOf } from "../../measure/runners/kinds.js";
import { unique } from "../../platform/collections.js";
import { canonicalJson, sameJson } from "../../platform/digest.js";
import { shellWord } from "../../platform/escape.js";
import { someOf } from "../../platform/words.js";

export interface Versions {
  current: Loaded;
  next: Loaded;
}

/** Something that the proposer chose, and that would be done with the approver's rights. */
export interface Risk {
  text: string;
  /** What the approver must repeat in --allow. So no command can say yes without showing them. */
  names: string[];
}

/** A runner's keys that say nothing of where it connects, or of what it reads or runs. */
const TUNING = "model temperature max_tokens max_turns max_retries timeout concurrency price";

export function findRisks(versions: Versions, targets: readonly Target[]): Risk[] {
  if (targets.length === 0) return [];
  const [before, after] = [versions.current.harness, versions.next.harness];
  const runnersOf = (
    users: readonly { runner: RunnerConfig }[],
    { settings }: Harness,
  ): RunnerConfig[] => users.map(({ runner }) => runner).concat(settings.judge ?? []);
  const used = new Map(runnersOf(targets, after).map((runner) => [untuned(runner), runner]));
  const approved = runnersOf([...before.targets, ...before.settings.auditors], before).map(untuned);
  const risks = [...used].flatMap(([written, runner]): Risk[] => {
    const { variables = [], ...traits } = traitsOf(runner);
    if (approved.includes(written) || isInstant(traits)) return [];
    const given = variables.length === 0 ? "" : `, and give it ${variables.join(", ")}`;
    const names = [String(runner.base_url ?? runner.type), ...variables];
    return [{ text: `It would use the runner ${written}${given}.`, names }];
  });

  const frozen = new Set(programsIn(before.suites.values()));
  const programs = programsIn(targets.flatMap(({ suites }) => suites));
  const code = programs.filter((program) => !frozen.has(program));
  const hasWorkspace = [...used.values()].some((each) => traitsOf(each).reads === "workspace");
  if (programs.length > 0 || hasWorkspace) {
    // Any file that lands beside a program can be one that it loads.
    code.push(...changedFiles(versions));
    if (!isDeepStrictEqual(before.settings.sandbox, after.settings.sandbox))
      code.push("the setting `sandbox`");
  }
  const text = `It would run programs with what it brings: ${someOf(code, 20)}.`;
  return code.length === 0 ? risks : [...risks, { text, names: ["scripts"] }];
}

/** `advice` says where to read what the risks come from. */
export function assertAllowed(
  risks: readonly Risk[],
  allowed: readonly string[] | undefined,
  advice: string,
): void {
  const names = unique(risks.flatMap((risk) => risk.names));
  if (names.every((each) => allowed?.includes(each))) return;
  throw badUsage(
    `Nothing was run or sent. ${risks.map(({ text }) => text).join(" ")}`,
    `${advice} If you trust it with these, add ${names.map((each) => `--allow ${shellWord(each)}`).join(" ")}`,
  );
}

/** Another model or judge may cost more, and new checks on a holdout's cases would give them away. */
export function needsApprover(versions: Versions, targets: readonly Target[]): boolean {
  const { harness } = versions.current;
  const secret = new Set(holdoutPaths(harness));
  const isHeldOut = (suite: Suite): boolean =>
    suite.holdout && suitePaths(suite).some((path) => secret.has(path));
  const isUsual = (target: Target): boolean =>
    (isInstant(target.traits) || harness.targets.some((old) => sameRunner(old, target))) &&
    !target.suites.some(isHeldOut) &&
    programsIn(target.suites).length === 0;
  return !sameTools(versions) || !targets.every(isUsual);
}

export function sameRunner(a: Target, b: Target): boolean {
  return sameJson(a.runner, b.runner);
}

/** Whether these settings, and every frozen file but those of new suites, are as approved. */
export function sameTools(
  { current, next }: Versions,
  keys: readonly (keyof Settings)[] = ["judge", "sandbox", "max_cost", "check_resources"],
): boolean {
  const written = ({ harness }: Loaded): string =>
    canonicalJson(keys.map((key) => harness.settings[key] ?? null));
  const isTool = (path: string): boolean =>
    current.frozen.has(path) ||
    next.harness.scripts.has(path) ||
    next.harness.protected.matches(path);
  const changesSuite = [...current.harness.suites.values()]
    .flatMap(({ file, casesFile = file }) => [file, casesFile])
    .some((path) => current.frozen.get(path)?.oid !== next.frozen.get(path)?.oid);
  return (
    written(current) === written(next) &&
    !changesSuite &&
    !changedFiles({ current, next }).some(isTool)
  );
}

function untuned(runner: RunnerConfig): string {
  const kept = Object.entries(runner).filter(([key]) => !TUNING.split(" ").includes(key));
  return canonicalJson(Object.fromEntries(kept));
}

function programsIn(suites: Iterable<Suite>): string[] {
  const cases = [...suites].flatMap((suite) => suite.cases);
  const commands = cases.flatMap(checksOf).map(commandWordsOf);
  return unique([
    ...cases.flatMap(programsOf).map((argv) => `run ${JSON.stringify(argv)}`),
    ...commands.flatMap((argv) => (argv.length > 0 ? `command ${JSON.stringify(argv)}` : [])),
  ]);
}

/** The frozen files that are added, changed or removed, less those that only Frostgate reads. */
function changedFiles({ current, next }: Versions): string[] {
  const unread = definitionPaths(next.harness);
  return unique([...current.frozen.keys(), ...next.frozen.keys()]).filter(
    (path) => !unread.has(path) && current.frozen.get(path)?.oid !== next.frozen.get(path)?.oid,
  );
}
