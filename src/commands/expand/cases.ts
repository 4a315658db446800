// Drafts what happens to the cases of a frozen suite: new ones, retired ones and relaxed ones.

import { dirname, posix, resolve } from "node:path";
import type { Harness } from "../../domain/harness.js";
import type { Suite } from "../../domain/suite.js";
import { badInput, type Problem } from "../../errors.js";
import { parseCaseRows, parseSuite, parseSuiteHead } from "../../harness/parse-suite.js";
import { bump } from "../../ledger/chain.js";
import { cwdOf } from "../../measure/options.js";
import { unique } from "../../platform/collections.js";
import { readInput } from "../../platform/files.js";
import { itemsOf, problemAt, type Source, within } from "../../platform/formats/source.js";
import { folderOf } from "../../platform/globs.js";
import { isRecord } from "../../platform/json.js";
import { quote, suggest } from "../../platform/words.js";
import { addTo, asYaml, type Draft, refuseAt, type Written } from "./draft.js";
import { bringNamed } from "./named-files.js";

const KEYS = {
  benchmark: { wrapper: "benchmark", list: "tasks", file: "tasks_file" },
  regression: { wrapper: "regression_suite", list: "tests", file: "tests_file" },
} as const;

/** `addCases` and `replaceCase` name files of cases. */
export async function draftCases(
  draft: Draft,
  files: Partial<Record<"addCases" | "replaceCase" | "suite", string | undefined>>,
): Promise<void> {
  const added = readCases(draft, files.addCases);
  const corrections = readCases(draft, files.replaceCase);
  if (added.length + corrections.length === 0) return;
  const nameless = corrections.find((row) => idOfRow(row) === "");
  if (nameless !== undefined)
    throw refuseAt(nameless, [], "a correction needs the `id` of the case that it replaces.");
  const replaced = new Set(corrections.map(idOfRow));
  const [first = ""] = replaced;
  const suite = files.suite ?? (added.length > 0 ? undefined : suitesHolding(draft, first)[0]?.id);
  const advice = suggest("", [...draft.harness.suites.keys()]);
  if (suite === undefined)
    throw draft.refusal(`say which suite gets the cases, with --suite. ${advice}`);
  for (const id of replaced) retire(draft, id, suite, draft.request.justification);
  await draftSuite(draft, suite, [...corrections, ...added], replaced);
}

/** Whatever the cases name is looked for beside their file first. */
function readCases(draft: Draft, file: string | undefined): Source[] {
  if (file === undefined) return [];
  const path = resolve(cwdOf(draft.project.options), file);
  const rows = [...parseCaseRows(file, readInput(path, file))];
  if (rows.length === 0) throw badInput([{ file, message: "holds no case." }]);
  draft.lookIn.unshift(dirname(path));
  return rows;
}

function idOfRow(row: Source): string {
  const id = String(within(row, ["id"]).value ?? "");
  return id.trim().normalize();
}

/**
 * A frozen suite never changes, so the cases go into a new one with the same settings. Tests are
 * judged one by one, and get a suite of their own. A benchmark gets a new version that also holds
 * the old tasks, since a minimum over the new ones alone would ask far more of them.
 */
async function draftSuite(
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

  const reader = draft.current.readerOf(newest.file);
  const document = reader.document(newest.file, draft.frozenBytes(newest.file));
  const written = within(document, [keys.wrapper]);
  const { casesFile } = newest;
  const inUse = new Set(newest.cases.map(({ id }) => id).filter((id) => !replaced.has(id)));
  const kept = [
    ...itemsOf(within(written, [keys.list])),
    ...(casesFile ? parseCaseRows(casesFile, draft.frozenBytes(casesFile), reader) : []),
  ].filter((row) => kind === "benchmark" && inUse.has(idOfRow(row)));
  const cases = [...kept, ...(kind === "benchmark" ? rows.map(asTask) : rows)];
  const head = nextHead(draft.harness, newest, written, cases);

  const problems: Problem[] = [];
  const parsedHead = parseSuiteHead(kind, { ...written, value: head }, problems);
  const suite = parseSuite(parsedHead, cases, problems)?.suite;
  if (suite === undefined || problems.length > 0) throw badInput(problems);

  // Beside the old suite, the names of its files and scripts still lead to the same places.
  const stem = posix.join(folderOf(newest.file), suite.id);
  const file = await draft.freePath(stem, ".yaml");
  const values = cases.map(({ value }) => value);
  if (kind === "benchmark" && casesFile !== undefined) {
    const path = await draft.freePath(stem, ".jsonl");
    draft.files.set(path, Buffer.from(values.map((each) => `${JSON.stringify(each)}\n`).join("")));
    head[keys.file] = posix.basename(path);
  } else head[keys.list] = values;
  draft.files.set(file, asYaml({ [keys.wrapper]: head }));
  await bringNamed(draft, file, suite.cases.slice(kept.length), newest.resources);
  for (const { name, suites } of draft.harness.targets)
    if (suites.some((bound) => family.includes(bound))) draft.bindSuite(name, suite);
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

/** The old suite's keys, less its cases, under a new id. */
function nextHead(
  harness: Harness,
  old: Suite,
  written: Source,
  cases: readonly Source[],
): Written {
  const head = { ...(written.value as Written) };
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
  const ids = [...harness.suites.keys()];
  if (!ids.includes(id)) throw draft.refusal(`there is no suite ${quote(id)}. ${suggest(id, ids)}`);
  const origin = firstVersion(harness, id);
  return [...harness.suites.values()].filter((suite) => firstVersion(harness, suite.id) === origin);
}

/** The suites that hold a case. What is wrong with it is wrong in every version of its suite. */
function suitesHolding(draft: Draft, id: string, suite?: string): Suite[] {
  const { harness } = draft;
  const related = suite === undefined ? [...harness.suites.values()] : relatedSuites(draft, suite);
  const holders = related.filter(({ cases }) => cases.some((each) => each.id === id));
  const origins = unique(holders.map((holder) => firstVersion(harness, holder.id)));
  if (origins.length === 1) return holders;
  const known = related.flatMap(({ holdout, cases }) =>
    holdout ? [] : cases.map((each) => each.id),
  );
  throw draft.refusal(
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

export function relax(draft: Draft, id: string, suite: string | undefined): void {
  const reason = draft.request.justification;
  const holders = suitesHolding(draft, id, suite);
  if (holders[0]?.kind === "benchmark")
    throw draft.refusal(
      `${quote(id)} is a task of the benchmark ${holders[0].id}, which only has to meet its minimums. Only a regression test can be relaxed.`,
    );
  const strict = holders.filter(({ cases }) =>
    cases.some((each) => each.id === id && each.mustPass),
  );
  if (strict.length === 0) throw draft.refusal(`${quote(id)} already need not pass.`);
  for (const holder of strict)
    addTo(draft.settings, "relaxed", { suite: holder.id, case: id, reason });
}
