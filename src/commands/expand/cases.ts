// Drafts what happens to the cases of a frozen suite: new ones, retired ones and relaxed ones.

import { dirname, posix, resolve } from "node:path";
import type { Harness } from "../../domain/harness.js";
import type { Suite } from "../../domain/suite.js";
import { badInput, type Problem } from "../../errors.js";
import { parseCaseRows, parseSuite, parseSuiteHead } from "../../harness/parse-suite.js";
import { bump } from "../../ledger/lineage.js";
import { isRecord } from "../../platform/digest.js";
import { readInput } from "../../platform/files.js";
import { itemsOf, problemAt, type Source, within } from "../../platform/formats/source.js";
import { folderOf } from "../../platform/globs.js";
import { quote, suggest, unique } from "../../platform/words.js";
import { addTo, asYaml, type Draft, freePath, frozenBytes, refuseRequest } from "./draft.js";
import { bringNamed } from "./named-files.js";
import { bindSuite } from "./request.js";

const KEYS = {
  benchmark: { wrapper: "benchmark", list: "tasks", file: "tasks_file" },
  regression: { wrapper: "regression_suite", list: "tests", file: "tests_file" },
} as const;

/** The cases in a file. Whatever they name is looked for beside it first. */
export function readCases(draft: Draft, cwd: string, file: string): Source[] {
  const rows = [...parseCaseRows(file, readInput(resolve(cwd, file), file))];
  if (rows.length === 0) throw badInput([{ file, message: "holds no case." }]);
  draft.lookIn.unshift(dirname(resolve(cwd, file)));
  return rows;
}

export function idOfRow({ value }: Source): string {
  return isRecord(value)
    ? String(value.id ?? "")
        .trim()
        .normalize()
    : "";
}

/**
 * A frozen suite never changes, so the cases go into a new one with the same settings. Tests are
 * judged one by one, and get a suite of their own. A benchmark gets a new version that also holds
 * the old tasks, since a minimum over the new ones alone would ask far more of them.
 */
export async function draftCases(
  draft: Draft,
  suiteId: string,
  rows: readonly Source[],
  replaced: ReadonlySet<string>,
): Promise<void> {
  const family = relatedSuites(draft, suiteId);
  const newest = newestVersion(draft.harness, firstVersion(draft.harness, suiteId));
  const { kind } = newest;
  const keys = KEYS[kind];
  refuseTakenIds(family, rows, replaced);

  const written = within(
    draft.readerOf(newest.file).document(newest.file, frozenBytes(draft, newest.file)),
    [keys.wrapper],
  );
  const inUse = new Set(newest.cases.map(({ id }) => id).filter((id) => !replaced.has(id)));
  const kept =
    kind === "benchmark"
      ? readRows(draft, newest, written).filter((row) => inUse.has(idOfRow(row)))
      : [];
  const cases = [...kept, ...(kind === "benchmark" ? rows.map(asTask) : rows)];
  const head = nextHead(draft.harness, newest, written, cases);

  const problems: Problem[] = [];
  const suite = parseSuite(
    parseSuiteHead(kind, { ...written, value: head }, problems),
    cases,
    problems,
  )?.suite;
  if (suite === undefined || problems.length > 0) throw badInput(problems);

  // Beside the old suite, the names of its files and scripts still lead to the same places.
  const stem = posix.join(folderOf(newest.file), suite.id);
  const file = await freePath(draft, stem, ".yaml");
  const values = cases.map(({ value }) => value);
  if (kind === "benchmark" && newest.casesFile !== undefined) {
    const casesFile = await freePath(draft, stem, ".jsonl");
    const lines = values.map((value) => `${JSON.stringify(value)}\n`);
    draft.files.set(casesFile, Buffer.from(lines.join("")));
    head[keys.file] = posix.basename(casesFile);
  } else {
    head[keys.list] = values;
  }
  draft.files.set(file, asYaml({ [keys.wrapper]: head }));
  await bringNamed(draft, file, suite.cases.slice(kept.length), newest.resources);
  for (const { name, suites } of draft.harness.targets)
    if (suites.some((bound) => family.includes(bound))) bindSuite(draft, name, suite);
}

/** No task must pass by itself, so an optional test can be one. */
function asTask(row: Source): Source {
  if (!isRecord(row.value) || row.value.must_pass !== false) return row;
  const { must_pass: _, ...value } = row.value;
  return { ...row, value };
}

function newestVersion(harness: Harness, id: string): Suite {
  const seen = new Set([harness.suites.get(id) as Suite]);
  for (const suite of seen) {
    const newer = [...harness.suites.values()].find(({ supersedes }) => supersedes === suite.id);
    if (newer !== undefined) seen.add(newer);
  }
  return [...seen].at(-1) as Suite;
}

function refuseTakenIds(
  family: readonly Suite[],
  rows: readonly Source[],
  replaced: ReadonlySet<string>,
): void {
  const holders = new Map(
    family.flatMap(({ id, cases }) => cases.map((each) => [each.id, id] as const)),
  );
  const problems = rows.flatMap((row) => {
    const id = idOfRow(row);
    if (!holders.has(id) || replaced.has(id)) return [];
    const message = `${holders.get(id)} already has a case ${quote(id)}. Choose another id, or correct that case with --replace-case.`;
    return problemAt(row, ["id"], message);
  });
  if (problems.length > 0) throw badInput(problems);
}

function readRows(draft: Draft, { kind, casesFile }: Suite, written: Source): Source[] {
  const inline = itemsOf(within(written, [KEYS[kind].list]));
  if (casesFile === undefined) return inline;
  return [
    ...inline,
    ...parseCaseRows(casesFile, frozenBytes(draft, casesFile), draft.readerOf(written.file)),
  ];
}

/** The old suite's keys, less its cases, under a new id. */
function nextHead(
  harness: Harness,
  old: Suite,
  written: Source,
  cases: readonly Source[],
): Record<string, unknown> {
  const head = { ...(written.value as Record<string, unknown>) };
  for (const key of [KEYS[old.kind].list, KEYS[old.kind].file, "supersedes", "last_modified"])
    delete head[key];
  if (isRecord(head.qualities)) {
    // A suite may define only the qualities that its cases use.
    const used = cases.flatMap((row) => within(row, ["expected_qualities"]).value).map(String);
    head.qualities = Object.fromEntries(
      Object.entries(head.qualities).filter(([name]) => used.includes(name)),
    );
  }
  const taken = new Set([...harness.suites.keys()].map((id) => id.toLowerCase()));
  const isBenchmark = old.kind === "benchmark";
  const stem = isBenchmark
    ? `${old.id.replace(/-v\d+$/, "")}-v`
    : `${firstVersion(harness, old.id)}-added-`;
  let number = isBenchmark ? Number(/-v(\d+)$/.exec(old.id)?.[1] ?? 1) + 1 : 1;
  while (taken.has(`${stem}${number}`.toLowerCase())) number += 1;
  const id = `${stem}${number}`;
  return isBenchmark
    ? { ...head, id, version: bump(old.version, "minor"), supersedes: old.id }
    : { ...head, id, version: "1.0.0" };
}

/** The first version of a suite, which also stands for the tests that were added to it since. */
function firstVersion({ suites }: Harness, id: string): string {
  // A set visits what is added while it is iterated, and ends even if suites supersede in a circle.
  const line = new Set([id]);
  for (const each of line) {
    const older = suites.get(each)?.supersedes ?? each.replace(/-added-\d+$/, "");
    if (suites.has(older)) line.add(older);
  }
  return [...line].at(-1) ?? id;
}

/** Every version of a suite, and the suites that hold tests added to it. */
function relatedSuites(draft: Draft, id: string): Suite[] {
  const { harness } = draft;
  if (!harness.suites.has(id))
    throw refuseRequest(
      draft,
      `there is no suite ${quote(id)}. ${suggest(id, [...harness.suites.keys()])}`,
    );
  const origin = firstVersion(harness, id);
  return [...harness.suites.values()].filter((suite) => firstVersion(harness, suite.id) === origin);
}

/** The suites that hold a case. What is wrong with it is wrong in every version of its suite. */
export function suitesHolding(draft: Draft, id: string, suite: string | undefined): Suite[] {
  const { harness } = draft;
  const related = suite === undefined ? [...harness.suites.values()] : relatedSuites(draft, suite);
  const holders = related.filter(({ cases }) => cases.some((each) => each.id === id));
  const origins = unique(holders.map((holder) => firstVersion(harness, holder.id)));
  if (origins.length === 1) return holders;
  const known = related.flatMap(({ holdout, cases }) =>
    holdout ? [] : cases.map((each) => each.id),
  );
  throw refuseRequest(
    draft,
    holders.length === 0
      ? `${suite ?? "the harness"} has no case ${quote(id)} in use. ${suggest(id, unique(known))}`
      : `${origins.join(" and ")} each have a case ${quote(id)}. Name the suite that you mean.`,
    "retire",
  );
}

export function retire(draft: Draft, id: string, suite: string | undefined, reason: string): void {
  for (const holder of suitesHolding(draft, id, suite))
    addTo(draft.settings, "retired", { suite: holder.id, case: id, reason });
}

export function relax(draft: Draft, id: string, suite: string | undefined, reason: string): void {
  const holders = suitesHolding(draft, id, suite);
  if (holders[0]?.kind === "benchmark")
    throw refuseRequest(
      draft,
      `${quote(id)} is a task of the benchmark ${holders[0].id}, which only has to meet its minimums. Only a regression test can be relaxed.`,
    );
  const strict = holders.filter(({ cases }) =>
    cases.some((each) => each.id === id && each.mustPass),
  );
  if (strict.length === 0) throw refuseRequest(draft, `${quote(id)} already need not pass.`);
  for (const holder of strict)
    addTo(draft.settings, "relaxed", { suite: holder.id, case: id, reason });
}
