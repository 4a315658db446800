// Puts the step from one version of a harness to the next into words, for its approvers.

import type { Gate } from "../../domain/gate.js";
import { copyPath, type Harness, isTested } from "../../domain/harness.js";
import type { Lock } from "../../domain/lock.js";
import { rootOf } from "../../domain/subject.js";
import type { Case, Suite } from "../../domain/suite.js";
import { unique } from "../../platform/collections.js";
import { canonicalJson } from "../../platform/digest.js";
import { plural } from "../../platform/words.js";
import type { AmendedTest } from "../evaluation.js";
import {
  changed,
  type Difference,
  describeSettings,
  listDifferences,
  loosening,
  neutral,
  notesBeyond,
  timeoutDifferences,
} from "./amendments.js";

export interface Version {
  harness: Harness;
  lock: Lock;
}

export function describeVersion(current: Version, next: Version): Difference[] {
  const [before, after] = [current.harness, next.harness];
  return [
    ...suiteDifferences(before, after),
    ...minimumDifferences(before, after),
    ...gateDifferences(before, after),
    // What an agent loads depends on where a file is, and no suite has judged the new place.
    ...(next.lock.moves ?? []).map(({ from, to }) =>
      loosening(`moves ${rootOf(from)} to ${rootOf(to)}`),
    ),
    ...describeSettings(before.settings, after.settings),
    ...firstTests(before, after),
    ...fileDifferences(current, next),
  ];
}

/** The cases that the next version retires or relaxes, as they stood and as they will stand. */
export function amendedTests(
  key: "retired" | "relaxed",
  before: Harness,
  after: Harness,
): AmendedTest[] {
  const added = [...after.suites.values()].filter(({ id }) => !before.suites.has(id));
  return notesBeyond(after.settings[key], before.settings[key]).map((note) => {
    const find = (suite: Suite | undefined): Case | undefined =>
      suite?.cases.find(({ id }) => id === note.case);
    const old = before.suites.get(note.suite);
    // A correction has the id of the case that it replaces, in a new suite of the same kind.
    const next =
      key === "relaxed"
        ? after.suites.get(note.suite)
        : added.find((suite) => suite.kind === old?.kind && find(suite));
    const becomes = find(next);
    const holdout = [old, next].some((suite) => suite?.holdout);
    return { ...find(old), ...note, kind: old?.kind, holdout, ...(becomes && { after: becomes }) };
  });
}

function suiteDifferences(before: Harness, after: Harness): Difference[] {
  return [...after.suites.values()].flatMap(({ id, kind, cases, supersedes, resources }) => {
    const old = before.suites.get(id);
    const succession = supersedes === undefined ? "" : `, which supersedes ${supersedes}`;
    const text = `adds the ${kind} suite ${id} with ${plural(cases.length, "case")}${succession}`;
    if (old === undefined) return neutral(text);
    // A name is looked for in several places, so a new file can take the part of a frozen one.
    return [...resources]
      .filter(([name, path]) => old.resources.get(name) !== path)
      .map(([name, path]) => loosening(`has ${id} read ${path} for ${name}`));
  });
}

function minimumDifferences(before: Harness, after: Harness): Difference[] {
  return [...before.suites.values()].flatMap(({ id, minimums }) =>
    [...(after.suites.get(id)?.minimums ?? [])].flatMap(([metric, to]) => {
      const from = minimums.get(metric) ?? 0;
      return raised(`the minimum of ${id} for ${metric}`, from, to);
    }),
  );
}

function raised(name: string, from: number, to: number): Difference[] {
  return to > from ? [neutral(`raises ${name} from ${from} to ${to}`)] : [];
}

/** Whether a suite's minimums are all that differs. */
function onlyMinimumsDiffer(old: Suite | undefined, now: Suite): boolean {
  const written = (suite: Suite): string =>
    canonicalJson({ ...suite, minimums: null, resources: null });
  const minimums = (suite: Suite): string => canonicalJson([...suite.minimums]);
  return old !== undefined && minimums(old) !== minimums(now) && written(old) === written(now);
}

/** Until a target has a test, every change to it goes to a person. */
function firstTests(before: Harness, after: Harness): Difference[] {
  return after.targets.filter(isTested).flatMap(({ name }) => {
    const text = `gives the target ${name} its first tests, which can then accept a change there`;
    return before.targets.some((old) => old.name === name && !isTested(old)) ? loosening(text) : [];
  });
}

function fileDifferences(current: Version, next: Version): Difference[] {
  const { suites, gates } = next.harness;
  const gateFiles = new Set(gates.map(({ file }) => file));
  const definitions = new Set([...gateFiles, ...[...suites.values()].map(({ file }) => file)]);
  const paths = new Set([...Object.keys(current.lock.files), ...Object.keys(next.lock.files)]);
  // A suite's JSON copy changes only with the files that it is made of.
  for (const { file } of [...current.harness.suites.values(), ...suites.values()])
    paths.delete(copyPath(file));
  for (const suite of suites.values())
    if (onlyMinimumsDiffer(current.harness.suites.get(suite.id), suite)) paths.delete(suite.file);
  return [...paths].flatMap((path): Difference[] => {
    const [before, after] = [current.lock.files[path], next.lock.files[path]];
    if (before === after || path === next.lock.settings_file) return [];
    if (before === undefined) return definitions.has(path) ? [] : [neutral(`freezes ${path}`)];
    // What changes in a gate is said above. What a changed script or data file lets through cannot be told.
    const text = `${after === undefined ? "no longer freezes" : "changes"} ${path}`;
    return [{ text, loosens: !gateFiles.has(path) }];
  });
}

export function gateDifferences(before: Harness, after: Harness): Difference[] {
  return after.gates.flatMap((gate) => {
    const { id, approvers, manual } = gate;
    const old = before.gates.find((each) => each.id === id);
    if (old === undefined)
      return neutral(`adds the gate ${id}, for ${plural(approvers, "approver")}`);
    const outcome = (isManual: boolean): string => (isManual ? "manual review" : "REJECT");
    return [
      ...raised(`the quorum of ${id}`, old.approvers, approvers),
      ...timeoutDifferences(old, gate),
      ...changed(`on_timeout of ${id}`, outcome(old.manual), outcome(manual), !manual),
      ...conditionDifferences(old, gate),
    ];
  });
}

/** A gate fires when any condition holds. So one more tightens it, and so does a lower number. */
function conditionDifferences({ when: before }: Gate, { id, when: after }: Gate): Difference[] {
  return unique([...Object.keys(before), ...Object.keys(after)]).flatMap((key) => {
    const [name, from, to] = [`${key} of ${id}`, before[key], after[key]];
    if (Array.isArray(from) && Array.isArray(to)) {
      // Only in a list of globs does a leading ! exclude.
      const isPlain = key === "diff_patterns";
      const found = listDifferences(name, from, to, ["removed"]);
      return isPlain ? found.map(({ text }) => ({ text, loosens: /^removes/.test(text) })) : found;
    }
    const isLower = typeof from === "number" && typeof to === "number" && to < from;
    return changed(name, from, to, from !== undefined && !isLower);
  });
}
