// Puts a change of settings into words. Whatever could let more through is labelled as a loosening.

import { format } from "node:util";
import { BUILT_IN_GATES, builtInTerms, type GateTerms } from "../../domain/gate.js";
import {
  type Attempts,
  type CaseNote,
  callLimit,
  rangeOf,
  type Settings,
} from "../../domain/settings.js";
import { uniqueBy } from "../../platform/collections.js";
import { canonicalJson, sameJson } from "../../platform/digest.js";
import { describeDuration, shorten } from "../../platform/words.js";

export interface Difference {
  text: string;
  loosens: boolean;
}

export const neutral = (text: string): Difference => ({ text, loosens: false });
export const loosening = (text: string): Difference => ({ text, loosens: true });

type Describe = (before: Settings, after: Settings, key: keyof Settings) => Difference[];

/** Every setting has a row, so none can be added without saying when changing it loosens. */
const SETTINGS: Record<keyof Settings, Describe> = {
  version: () => [],
  approvers: approverDifferences,
  protected: listOf("removed"),
  core: listOf("removed"),
  ignore: listOf("added"),
  not_loaded: listOf("added"),
  partly_tested: listOf("removed"),
  known_change_types: listOf("added"),
  auditors: listOf("removed"),
  // Whether another model or program is easier to please cannot be told from here.
  runner: whole(() => true),
  judge: whole(() => true),
  // No proposer is trusted, so none can get more through than another.
  proposer: whole(() => false),
  judge_risk: whole((_before, after) => after.judge_risk === false),
  judge_examples: whole((before) => before.judge_examples !== undefined),
  check_resources: whole((before) => before.check_resources === false),
  attempts: ({ attempts: from = "auto" }, { attempts: to = "auto" }) =>
    changed("attempts", from, to, measuresLess(from, to)),
  max_calls: whole((before, after) => rises(callLimit(before), callLimit(after))),
  max_cost: whole((before, after) => rises(before.max_cost, after.max_cost)),
  sandbox: whole(
    (before, { sandbox }) =>
      sandbox === false || typeof sandbox === "object" || before.sandbox === true,
  ),
  retries: whole((_before, after) => after.retries === "free"),
  keep_approvals: whole((_before, after) => after.keep_approvals === true),
  notify: whole((before) => before.notify !== undefined),
  archive: whole((before) => before.archive !== undefined),
  timeouts: (before, after) =>
    BUILT_IN_GATES.flatMap((gate) =>
      timeoutDifferences(builtInTerms(gate, before), builtInTerms(gate, after)),
    ),
  recovering(before, { recovering }) {
    if (recovering === before.recovering) return [];
    const text =
      "starts a recovery: where the base is under a minimum, changes that are shown better can land until it is met";
    return [recovering === undefined ? neutral("ends the recovery") : loosening(text)];
  },
  targets: targetDifferences,
  retired: casesOf("retired", "retires %s", "restores %s"),
  relaxed: casesOf(
    "relaxed",
    "relaxes %s, which then rejects only when it does worse than on the base",
    "makes %s a test that must pass again",
  ),
};

export function describeSettings(before: Settings, after: Settings): Difference[] {
  return Object.entries(SETTINGS).flatMap(([key, describe]) =>
    describe(before, after, key as keyof Settings),
  );
}

/** The entries of `notes` for cases that `others` does not name. */
export function notesBeyond(notes: readonly CaseNote[], others: readonly CaseNote[]): CaseNote[] {
  return notes.filter(
    (note) => !others.some((other) => other.suite === note.suite && other.case === note.case),
  );
}

function whole(loosens: (before: Settings, after: Settings) => boolean): Describe {
  return (before, after, key) => changed(key, before[key], after[key], loosens(before, after));
}

function listOf(loose: "added" | "removed"): Describe {
  const written = (list: unknown): string[] =>
    (list as unknown[]).map((item) => (typeof item === "string" ? item : canonicalJson(item)));
  return (before, after, key) =>
    listDifferences(key, written(before[key]), written(after[key]), [loose]);
}

function casesOf(key: "retired" | "relaxed", added: string, removed: string): Describe {
  const say = (text: string, note: CaseNote): string =>
    format(text, `${note.case} of ${note.suite}`);
  return (before, after) => [
    ...notesBeyond(after[key], before[key]).map((note) => loosening(say(added, note))),
    ...notesBeyond(before[key], after[key]).map((note) => neutral(say(removed, note))),
  ];
}

function rises(before: number = Infinity, after: number = Infinity): boolean {
  return after > before;
}

/** Measuring until sure also lets through what fixed attempts would stop for one failure. */
function measuresLess(before: Attempts | undefined, after: Attempts | undefined): boolean {
  const [from, to] = [rangeOf(before), rangeOf(after)];
  return to.min < from.min || to.max < from.max || (from.min === from.max) !== (to.min === to.max);
}

function missingFrom(after: readonly { name: string }[], before: typeof after): string[] {
  return before.map(({ name }) => name).filter((name) => !after.some((now) => now.name === name));
}

function approverDifferences(before: Settings, after: Settings): Difference[] {
  const present = after.approvers.flatMap(({ name, keys }) => {
    const old = before.approvers.find((other) => other.name === name)?.keys;
    if (old === undefined) return loosening(`adds the approver ${name}`);
    const loosens = keys.some((key) => !old.includes(key));
    const text = `changes the keys of the approver ${name}`;
    return loosens || keys.length < old.length ? { text, loosens } : [];
  });
  const gone = missingFrom(after.approvers, before.approvers);
  const logins = after.approvers.flatMap(({ name, github }) => {
    if (github === before.approvers.find((other) => other.name === name)?.github) return [];
    return github === undefined
      ? neutral(`stops counting the comments of the approver ${name}`)
      : loosening(`lets whoever can comment as ${github} on GitHub decide as ${name}, with no key`);
  });
  return [...present, ...logins, ...gone.map((name) => neutral(`removes the approver ${name}`))];
}

/**
 * A change that no test reads goes to a person. So reaching further loosens too: from then on the
 * target's tests decide, however easy they are.
 */
function targetDifferences(before: Settings, after: Settings): Difference[] {
  const gone = missingFrom(after.targets, before.targets);
  const present = after.targets.flatMap((target): Difference[] => {
    const old = before.targets.find(({ name }) => name === target.name);
    const of = `of the target ${target.name}`;
    if (old === undefined) {
      const text = `adds the target ${target.name} for ${target.match.join(", ")}, whose tests can then accept a change there`;
      return [loosening(text), ...changed(`the runner ${of}`, undefined, target.runner, false)];
    }
    const suitesIn = (each: typeof target): string[] => [...each.benchmarks, ...each.regressions];
    const isLess = measuresLess(old.attempts ?? before.attempts, target.attempts ?? after.attempts);
    return [
      ...listDifferences(`match ${of}`, old.match, target.match, ["added", "removed"]),
      ...listDifferences(`the suites ${of}`, suitesIn(old), suitesIn(target), ["removed"]),
      ...changed(`template ${of}`, old.template, target.template, true),
      ...changed(`accept ${of}`, old.accept, target.accept, target.accept === undefined),
      ...changed(`improve ${of}`, old.improve, target.improve, old.accept !== undefined),
      ...changed(`attempts ${of}`, old.attempts, target.attempts, isLess),
    ];
  });
  const removed = gone.map((name) => loosening(`removes the target ${name}`));
  return [...present, ...runnerDifferences(before, after), ...removed];
}

/** The same change to many targets is said once. */
function runnerDifferences(before: Settings, after: Settings): Difference[] {
  const steps = after.targets.flatMap(({ name, runner: to }) => {
    const old = before.targets.find((target) => target.name === name);
    const key = canonicalJson([old?.runner ?? null, to ?? null]);
    return old ? { name, from: old.runner, to, key } : [];
  });
  return uniqueBy(steps, ({ key }) => key).flatMap(({ key, from, to }) => {
    const names = steps.filter((step) => step.key === key).map(({ name }) => name);
    const whose = `the target${names.length > 1 ? "s" : ""} ${names.join(", ")}`;
    return changed(`the runner of ${whose}`, from, to, true);
  });
}

export function timeoutDifferences(before: GateTerms, { id, timeout_ms }: GateTerms): Difference[] {
  const [from, to] = [before.timeout_ms, timeout_ms].map(describeDuration);
  const text = `changes the time-out of ${id} from ${from} to ${to}`;
  if (timeout_ms === before.timeout_ms) return [];
  return [{ text, loosens: timeout_ms > before.timeout_ms }];
}

export function listDifferences(
  name: string,
  before: readonly string[],
  after: readonly string[],
  loose: readonly ("added" | "removed")[],
): Difference[] {
  // A pattern that starts with ! excludes, so it works the other way round.
  const loosens = (item: string, isAdded: boolean): boolean =>
    loose.includes(isAdded === item.startsWith("!") ? "removed" : "added");
  return [
    ...after
      .filter((item) => !before.includes(item))
      .map((item) => ({ text: `adds ${item} to ${name}`, loosens: loosens(item, true) })),
    ...before
      .filter((item) => !after.includes(item))
      .map((item) => ({ text: `removes ${item} from ${name}`, loosens: loosens(item, false) })),
  ];
}

export function changed(name: string, from: unknown, to: unknown, loosens: boolean): Difference[] {
  if (sameJson(from, to)) return [];
  const written = (value: unknown): string =>
    value === undefined ? "none" : shorten(canonicalJson(value), 300);
  return [{ text: `changes ${name} from ${written(from)} to ${written(to)}`, loosens }];
}
