// Rules on a request. Standards only rise, and the rules compare two whole harnesses, so they hold
// however the second one was asked for.
import { posix } from "node:path";
import { builtInTerms, EXPANSION_GATE, type GateTerms } from "../../domain/gate.js";
import {
  asAmended,
  type Harness,
  inHarness,
  suiteFiles,
  suitePaths,
} from "../../domain/harness.js";
import { onlyAdds } from "../../domain/lock.js";
import {
  type Case,
  type Criterion,
  givenDigest,
  inspectedPaths,
  type Suite,
} from "../../domain/suite.js";
import { canonicalJson } from "../../platform/digest.js";
import { someOf } from "../../platform/words.js";
import type { Assessment } from "../assessment.js";
import { requiresApproval, unreachableQuorums } from "../reviews/review.js";
import type { Difference } from "./amendments.js";
import { describeVersion, type Version } from "./describe.js";

export interface ExpansionRuling extends Pick<Assessment, "verdict" | "reason" | "problems"> {
  gates: GateTerms[];
  differences: Difference[];
}

/** Says why `next` may not follow `current`. Empty if it may. */
type Refusal = (current: Version, next: Version) => string[];

export interface ExpandingRules {
  /** The first problem that they find gives the reason. */
  refusals: readonly Refusal[];
  /** Whether a request that is no amendment needs an amendment's quorum all the same. */
  needsQuorum(differences: readonly Difference[]): boolean;
}

export const EXPANDING: ExpandingRules = {
  refusals: [
    loweredSuites,
    loweredSuccessors,
    loweredQuorums,
    unbindings,
    disclosures,
    lostQuorums,
  ],
  needsQuorum: (differences) => differences.some(({ loosens }) => loosens),
};

/** `next` is null when the request conflicts so badly that no harness can be made of it. */
export function assessExpansion(
  isAmendment: boolean,
  conflicts: readonly string[],
  current: Version,
  next: Version | null,
  rules: ExpandingRules = EXPANDING,
): ExpansionRuling {
  const found = next === null ? [] : rules.refusals.flatMap((find) => find(current, next));
  const problems = [...conflicts, ...found.filter((problem) => !conflicts.includes(problem))];
  if (problems.length === 0 && next && !isAmendment && !onlyAdds(current.lock, next.lock))
    problems.push("it changes a frozen file or a setting, which only an amendment may do");
  const differences = next === null ? [] : describeVersion(current, next);
  const reason = `Expansion refused: ${problems[0]}`;
  if (problems.length > 0) return { verdict: "REJECT", reason, problems, gates: [], differences };
  const needsQuorum = isAmendment || rules.needsQuorum(differences);
  const gate = {
    ...builtInTerms(EXPANSION_GATE, current.harness.settings),
    approvers: needsQuorum ? current.lock.amendment_quorum : EXPANSION_GATE.approvers,
  };
  const verdict = "PENDING_HUMAN_REVIEW";
  return { verdict, reason: requiresApproval([gate]), problems, gates: [gate], differences };
}

export function lostQuorums(current: Version, { harness }: Version): string[] {
  if (harness.settings.approvers.length === 0 && current.lock.approvers.length > 0)
    return ["it leaves the harness with no approver"];
  return unreachableQuorums(harness).map(({ message }) => message.replace(/\. .*/, ""));
}

/** The holdouts whose files the next harness would hand to something that is not held out. */
export function findHoldoutReads(current: Harness, next: Harness): string[] {
  const [before, after] = [openPaths(current), openPaths(next)];
  const isNewlyRead = (path: string): boolean => after.has(path) && !before.has(path);
  return [...current.suites.values()].flatMap((suite) => {
    const own = suiteFiles(suite);
    // A protected file is a tool that any suite may share.
    const isSecret = (path: string): boolean =>
      own.includes(path) || !current.protected.matches(path);
    const path = suite.holdout ? suitePaths(suite).filter(isSecret).find(isNewlyRead) : undefined;
    if (path === undefined) return [];
    return `it reveals the holdout suite ${suite.id}${own.includes(path) ? "" : `, by reading ${path}`}`;
  });
}

function openPaths({ suites, scripts, settings, dir }: Harness): Set<string> {
  const paths = [...suites.values()].flatMap((suite) => [
    ...(suite.holdout ? [] : suitePaths(suite)),
    ...suite.cases.flatMap(inspectedPaths),
  ]);
  const examples = inHarness(dir, settings.judge_examples ?? "");
  return new Set([...paths, ...scripts, examples].map((path) => posix.normalize(path)));
}

/** An open suite made of a holdout's files, under whatever name, would print its cases. */
export function disclosures(current: Version, { harness, lock }: Version): string[] {
  const open = [...harness.suites.values()]
    .filter(({ id, holdout }) => !holdout && !current.harness.suites.has(id))
    .flatMap(({ casesFile, resources }) => [casesFile ?? [], ...resources.values()].flat());
  const digests = new Set(open.map((path) => lock.files[path]));
  return [...current.harness.suites.values()].flatMap((suite) => {
    const own = suiteFiles(suite).map((path) => current.lock.files[path]);
    return suite.holdout && own.some((each) => digests.has(each))
      ? `it reveals the holdout suite ${suite.id}`
      : [];
  });
}

export function loweredSuites({ harness: current }: Version, { harness: next }: Version): string[] {
  return [...current.suites.values()].flatMap((suite) => {
    const now = next.suites.get(suite.id);
    if (now === undefined) return `it removes the suite ${suite.id}`;
    return suiteLowerings(asAmended(suite, next.settings), now);
  });
}

export function loweredSuccessors({ harness: current }: Version, version: Version): string[] {
  const next = version.harness;
  return [...next.suites.values()].flatMap((suite) => {
    const older = current.suites.get(suite.supersedes ?? "");
    if (older === undefined || current.suites.has(suite.id)) return [];
    return suiteLowerings(asAmended(older, next.settings), suite);
  });
}

/** A gate is never removed, and never needs fewer people. Its other terms may be amended. */
export function loweredQuorums({ harness: current }: Version, { harness }: Version): string[] {
  return current.gates.flatMap(({ id, approvers }) => {
    const now = harness.gates.find((gate) => gate.id === id);
    if (now === undefined) return `it removes the gate ${id}`;
    return now.approvers < approvers
      ? `it weakens the gate ${id}: its approvers fall from ${approvers} to ${now.approvers}`
      : [];
  });
}

/** What `newer` asks less of than `older`. */
function suiteLowerings(older: Suite, newer: Suite): string[] {
  const cases = new Map(newer.cases.map((testCase) => [testCase.id, testCase]));
  const dropped = older.cases.filter(({ id }) => !cases.has(id));
  const altered = older.cases.filter(
    (testCase) => !asksAsMuch(testCase, cases.get(testCase.id) ?? testCase),
  );
  const named = (list: readonly Case[]): string =>
    older.holdout ? `${list.length} of the cases` : someOf(list.map(({ id }) => id));
  const lowered = [...older.minimums].map(([metric, minimum]) => {
    const now = newer.minimums.get(metric);
    const text = `it lowers the minimum of ${older.id} for ${metric} from ${minimum} to ${now ?? "none"}`;
    return (now === undefined || now < minimum) && text;
  });
  return [
    dropped.length > 0 && `it drops ${named(dropped)} from ${older.id}`,
    altered.length > 0 &&
      `it alters ${named(altered)} of ${older.id}, where it may only add checks`,
    ...lowered,
    older.holdout && !newer.holdout && `it reveals the holdout suite ${older.id}`,
  ].filter((text) => text !== false);
}

function asksAsMuch(older: Case, newer: Case): boolean {
  if (older === newer) return true;
  const sameTask = givenDigest(older) === givenDigest(newer);
  const covered = older.criteria.every((criterion) =>
    newer.criteria.some((other) => includes(other, criterion)),
  );
  return sameTask && covered && (newer.mustPass || !older.mustPass);
}

function includes(newer: Criterion, older: Criterion): boolean {
  if (newer.kind !== older.kind || newer.name !== older.name) return false;
  const checksOf = ({ checks }: Criterion): string[] =>
    checks.map((check) => canonicalJson({ ...check, comment: undefined }));
  const present = new Set(checksOf(newer));
  return checksOf(older).every((check) => present.has(check));
}

export function unbindings({ harness: current }: Version, { harness: next }: Version): string[] {
  return current.targets.flatMap(({ name, suites }) => {
    const bound =
      next.targets.find((target) => target.name === name)?.suites.map(({ id }) => id) ?? [];
    return suites
      .filter(({ id }) => !bound.includes(id))
      .map(({ id }) => `it unbinds the suite ${id} from the target ${name}`);
  });
}
