import type { Problem } from "../errors.js";
import { uniqueBy } from "../platform/collections.js";
import { digestOf } from "../platform/digest.js";
import { problemAt, type Source } from "../platform/formats/source.js";
import { quote, suggest } from "../platform/words.js";

export const PASS_RATE = "pass_rate";
export const HIT_RATE = "required_qualities_hit_rate";

/** One thing that is asked of an answer. A quality or dimension without checks goes to the judge. */
export interface Criterion {
  kind: "checks" | "quality" | "dimension";
  name: string;
  checks: readonly Check[];
}

export interface Case {
  id: string;
  name: string | undefined;
  /** With `turns`, the last of them. */
  input: string;
  /** The user's messages in a conversation. Each is answered before the next is sent. */
  turns?: readonly string[] | undefined;
  /** A conversation that came before. */
  history?: readonly { role: "system" | "user" | "assistant"; content: string }[] | undefined;
  vars?: Readonly<Record<string, unknown>> | undefined;
  /** A frozen folder, as the suite names it, in a copy of which the subject works. */
  workspace?: string | undefined;
  /** A frozen program that is run there first. */
  setup?: readonly string[] | undefined;
  /** Frozen programs that serve an agent tools over MCP, by name. */
  servers?: Readonly<Record<string, readonly string[]>> | undefined;
  /** As the suite names them. */
  files: readonly string[];
  mustPass: boolean;
  criteria: readonly Criterion[];
}

/** A benchmark and a regression suite differ only in what it takes to pass. */
export interface Suite {
  kind: "benchmark" | "regression";
  id: string;
  version: string;
  file: string;
  /** The repository path of its `tasks_file` or `tests_file`. */
  casesFile: string | undefined;
  holdout: boolean;
  supersedes: string | undefined;
  cases: readonly Case[];
  /** By metric: `pass_rate`, `required_qualities_hit_rate` or a dimension. */
  minimums: ReadonlyMap<string, number>;
  /** The repository path of each file and script that the suite names. */
  resources: ReadonlyMap<string, string>;
  /** Its file says that a part of what it was imported from is missing. */
  isPartial?: boolean;
}

/** How every release's importer starts its remark on what a suite lacks. */
export const NOT_CARRIED_OVER = "Not carried over:";

/** Whether one failed attempt at it rejects a change. */
export function isMustPass({ kind }: Suite, { mustPass }: Case): boolean {
  return kind === "regression" && mustPass;
}

/**
 * The tests whose pass rate is guarded: the optional ones, where the suite is mostly made of them.
 * The rate of a flaky test or two among others could never be told well enough.
 */
export function ratedTests({ kind, cases }: Suite): Case[] {
  const optional = kind === "regression" ? cases.filter(({ mustPass }) => !mustPass) : [];
  return optional.length >= Math.max(2, cases.length / 2) ? optional : [];
}

export function checksOf({ criteria }: Case): readonly Check[] {
  // Most cases have one criterion, and this is asked of every case several times.
  return criteria.length === 1
    ? (criteria[0] as Criterion).checks
    : criteria.flatMap(({ checks }) => checks);
}

/** Each check of a suite once, however many cases share it, with the first case that has it. */
export function checksIn({ cases }: Pick<Suite, "cases">): Map<Check, Case> {
  const firsts = new Map<Check, Case>();
  let previous: readonly Check[] = [];
  for (const testCase of cases) {
    const checks = checksOf(testCase);
    if (checks === previous) continue;
    for (const check of checks) if (!firsts.has(check)) firsts.set(check, testCase);
    previous = checks;
  }
  return firsts;
}

/** The workspace files that a case looks at. */
export function inspectedPaths(testCase: Case): string[] {
  const paths: string[] = [];
  for (const { checks } of testCase.criteria) {
    for (const { path } of checks)
      if (path !== undefined && !paths.includes(path)) paths.push(path);
  }
  return paths;
}

/** The programs that a case's `run` checks start in its workspace, once the subject has finished. */
export function runCommandsOf(testCase: Case): string[][] {
  const commands = checksOf(testCase).flatMap(({ run }) => (run ? [run as string[]] : []));
  return uniqueBy(commands, JSON.stringify);
}

/**
 * The skill whose loading settles every check of a case, so that its trial can stop there: a name,
 * or true for the subject. Undefined if the case looks at anything else.
 */
export function awaitedSkill(testCase: Case): string | true | undefined {
  if (testCase.criteria.some(({ checks }) => checks.length === 0)) return undefined;
  const awaited = checksOf(testCase).map(({ skill_used: wanted, comment: _comment, ...rest }) => {
    if (wanted === undefined || Object.values(rest).some(Boolean)) return undefined;
    return typeof wanted === "string" ? wanted : true;
  });
  return awaited.every((each) => each === awaited[0]) ? awaited[0] : undefined;
}

/** Names all that a case gives its subject. Cases with one digest can share their trials. */
export function givenDigest(testCase: Case): string {
  const { input, turns, history, vars, files, workspace, setup, servers } = testCase;
  return digestOf({ input, turns, history, vars, files, workspace, setup, servers });
}

/** How many questions one answer to this case puts to the judge. */
export function judgeQuestions(testCase: Case): number {
  let count = 0;
  for (const { checks } of testCase.criteria) {
    if (checks.length === 0) count += 1;
    for (const check of checks) count += Array.isArray(check.judge) ? check.judge.length : 0;
  }
  return count;
}

/** The keys that say what the other keys of a check look at, and how. */
export interface Modifiers {
  ignore_case?: boolean | undefined;
  flags?: string | undefined;
  path?: string | undefined;
  field?: string | undefined;
  comment?: string | undefined;
}

/** One item of `checks`. Each key besides the modifiers belongs to a kind of check. */
export interface Check extends Modifiers {
  readonly [kind: string]: unknown;
}

/** Every metric that some case declares, in the order in which a result lists them. */
export function metricsOf(cases: readonly Case[]): string[] {
  const metrics = new Set([PASS_RATE]);
  for (const { criteria } of cases) {
    for (const { kind, name } of criteria) if (kind === "dimension") metrics.add(name);
    if (criteria.some(({ kind }) => kind === "quality")) metrics.add(HIT_RATE);
  }
  return [...metrics];
}

/** Reads `minimum_passing` into one minimum per metric. */
export function resolveMinimums(
  source: Source,
  written: Record<string, number>,
  metrics: readonly string[],
  problems: Problem[],
): Map<string, number> {
  const minimums = new Map<string, number>();
  if (Object.keys(written).length === 0) {
    problems.push(problemAt(source, [], "a benchmark needs a minimum, such as `pass_rate: 0.8`."));
  }
  for (const [name, minimum] of Object.entries(written)) {
    const covered = metricsNamed(name, metrics);
    if (covered.length === 0) {
      const advice = suggest(name.replace(/^average_/, ""), metrics);
      const message = `the minimum ${quote(name)} matches nothing that a task declares. ${advice}`;
      problems.push(problemAt(source, [name], message));
    }
    for (const metric of covered)
      minimums.set(metric, Math.max(minimum, minimums.get(metric) ?? 0));
  }
  return minimums;
}

function metricsNamed(name: string, metrics: readonly string[]): string[] {
  const bare = name.replace(/^average_/, "");
  const exact = [name, bare].find((spelling) => metrics.includes(spelling));
  if (exact !== undefined) return [exact];
  return metrics.filter(
    (metric) => metric !== PASS_RATE && metric !== HIT_RATE && metric.endsWith(`_${bare}`),
  );
}

/**
 * Some changes call for only a part of a target's cases.
 * `triggers`: the cases about which skill is picked, when another skill's description changes.
 * `resource`: the tests that only forbid text, which hold for any file that a subject pulls in.
 */
export const SCOPES = ["triggers", "resource"] as const;

export type Scope = (typeof SCOPES)[number];

const IN_SCOPE: Record<Scope, (testCase: Case, suite: Suite) => boolean> = {
  triggers: (testCase) => checksOf(testCase).some((check) => check.skill_used !== undefined),
  resource: ({ criteria }, { kind }) =>
    kind === "regression" &&
    criteria.every(({ checks }) => checks.length > 0 && checks.every(onlyForbids)),
};

const FORBIDDING_KEYS = [
  "must_not_contain",
  "must_not_match_regex",
  "ignore_case",
  "flags",
  "comment",
];

export function onlyForbids(check: Check): boolean {
  return Object.keys(check).every(
    (key) => check[key] === undefined || FORBIDDING_KEYS.includes(key),
  );
}

/** The target with only the cases in a scope. It may be left with no suite. */
export function withinScope<Target extends { suites: readonly Suite[] }>(
  target: Target,
  scope: Scope | undefined,
): Target {
  if (scope === undefined) return target;
  return { ...target, suites: target.suites.flatMap((suite) => partOf(suite, scope) ?? []) };
}

function partOf(suite: Suite, scope: Scope): Suite | undefined {
  const cases = suite.cases.filter((testCase) => IN_SCOPE[scope](testCase, suite));
  if (cases.length === 0) return undefined;
  // A minimum is set for a whole benchmark, and says nothing about a part of it.
  return cases.length === suite.cases.length ? suite : { ...suite, cases, minimums: new Map() };
}
