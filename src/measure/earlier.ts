// Which trials from an earlier version of the harness still hold: those of a case that is the same,
// and that the same things run and grade. Whatever is not known to be harmless rules them out.

import { copyPath, type Harness } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import type { Case, Suite } from "../domain/suite.js";
import { canonicalJson } from "../platform/digest.js";

/** The settings, of a harness or of a target, that change neither an output nor its grade. */
const INERT = new Set<string>([
  "version",
  "targets",
  "match",
  "benchmarks",
  "regressions",
  "accept",
  "improve",
  "protected",
  "core",
  "ignore",
  "not_loaded",
  "partly_tested",
  "check_resources",
  "known_change_types",
  "max_calls",
  "max_cost",
  "retries",
  "relaxed",
  "retired",
  "recovering",
  "timeouts",
  "auditors",
  "proposer",
  "judge_examples",
  "judge_risk",
  "approvers",
  "keep_approvals",
  "notify",
  "archive",
]);

/** The suite that held the same case in an earlier version. Undefined if it is new, or has changed. */
export type CaseFinder = (suite: Suite, testCase: Case) => Suite | undefined;

/** Undefined if no trial of the target with that name holds any longer. */
export function findEarlierCases(then: Loaded, now: Loaded, name: string): CaseFinder | undefined {
  const target = then.harness.targets.find((each) => each.name === name);
  if (target === undefined || !hasSameTools(then, now)) return undefined;
  if (measuredBy(then.harness, name) !== measuredBy(now.harness, name)) return undefined;
  return caseFinder(target.suites, now.harness);
}

/** Finds a case in the suite of the same id among `older`, or else in the newest that it supersedes. */
export function caseFinder(older: readonly Suite[], { suites }: Harness): CaseFinder {
  const known = new Map(
    older.map((suite) => [
      suite.id,
      { suite, cases: new Map(suite.cases.map((each) => [each.id, each])) },
    ]),
  );
  return (suite, testCase) => {
    const line = new Set([suite.id]);
    for (const id of line) {
      const { suite: old, cases } = known.get(id) ?? {};
      const before = cases?.get(testCase.id);
      if (old && before)
        return identity(old, before) === identity(suite, testCase) ? old : undefined;
      line.add(suites.get(id)?.supersedes ?? id);
    }
    return undefined;
  };
}

/** All that a case gives and checks, with the files that its words name. */
function identity({ resources }: Suite, testCase: Case): string {
  const files: string[] = [];
  const text = JSON.stringify({ ...testCase, name: null, mustPass: null }, (_key, value) => {
    if (resources.has(value)) files.push(resources.get(value) ?? "");
    return value;
  });
  return [text, ...files].join("\n");
}

function measuredBy({ settings }: Harness, name: string): string {
  const own = settings.targets.find((target) => target.name === name);
  const written = [settings, own ?? {}].flatMap(Object.entries);
  // A target's own setting comes last, and so takes the place of the harness's.
  const set = written.filter(([key, value]) => value !== undefined && !INERT.has(key));
  return canonicalJson(Object.fromEntries(set));
}

/** Whether no script, fixture or protected file has changed, and none that is shared is new. */
function hasSameTools(then: Loaded, now: Loaded): boolean {
  const { settingsFile, suites, gates } = then.harness;
  const definitions = new Set([
    settingsFile,
    ...gates.map(({ file }) => file),
    ...[...suites.values()].flatMap(({ file, casesFile }) => [file, copyPath(file), casesFile]),
  ]);
  const isRead = (path: string): boolean =>
    !definitions.has(path) ||
    [...suites.values()].some(({ resources }) => [...resources.values()].includes(path));
  const isShared = (path: string): boolean =>
    now.harness.protected.matches(path) || now.harness.scripts.has(path);
  return (
    [...then.frozen].every(
      ([path, { oid }]) => oid === now.frozen.get(path)?.oid || !isRead(path),
    ) &&
    [...then.folders].every(([path, tree]) => tree === now.folders.get(path)) &&
    [...now.frozen.keys()].every((path) => then.frozen.has(path) || !isShared(path))
  );
}
