// Some changes call for only a part of a target's cases.
import { type Case, type Check, checksOf, type Suite } from "./suite.js";

/**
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
