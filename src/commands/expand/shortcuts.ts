// Drafts the everyday changes, which need no request to be written.

import { realpathSync } from "node:fs";
import { relative, resolve } from "node:path";
import type { RunOptions } from "../../measure/options.js";
import { valueSource } from "../../platform/formats/source.js";
import { isUnder } from "../../platform/globs.js";
import { quote, suggest } from "../../platform/words.js";
import type { Project } from "../project/project.js";
import { cwdOf } from "../project/project.js";
import { addApprover, draftSettings } from "./amend.js";
import { draftCases, idOfRow, readCases, relax, retire, suitesHolding } from "./cases.js";
import { type Draft, refuseAt, refuseRequest, startDraft } from "./draft.js";
import { draftQuorums } from "./gates.js";
import { draftMinimums, draftRecovery } from "./minimums.js";
import { assertNothingDangles, draftMove } from "./move.js";

/** Any of these together make one request. Paths start at `cwd`. */
export interface Shortcuts {
  /** A file of new cases for `suite`. */
  addCases?: string | undefined;
  /** A file of corrections. Each has the id of the case that it replaces. */
  replaceCase?: string | undefined;
  /** Regression tests that need no longer pass on every attempt. */
  relax?: readonly string[] | undefined;
  /** Needed with `addCases`, and wherever several suites have a case of one id. */
  suite?: string | undefined;
  /** By a path such as `runner.model`. Null removes a setting. */
  set?: Readonly<Record<string, unknown>> | undefined;
  /** By name, each person's public SSH keys. */
  addApprover?: Readonly<Record<string, readonly string[]>> | undefined;
  /** Raises the quorums that `init` fitted to fewer people. */
  raiseQuorums?: boolean | undefined;
  /** Lets changes that are shown better land, wherever the base is under a minimum. */
  recovering?: boolean | undefined;
  /** Lifts each minimum to what the base holds safely. It goes with no other shortcut. */
  raiseMinimums?: boolean | undefined;
  /** From a subject's path to its new one. */
  move?: Readonly<Record<string, string>> | undefined;
}

export async function draftShortcuts(
  project: Project,
  shortcuts: Shortcuts,
  justification: string,
  options: RunOptions,
): Promise<Draft> {
  const source = valueSource("the request", shortcuts);
  const draft = await startDraft(project, { type: "amendment", justification, source });
  const { relax: flaky = [], set = {}, addApprover: people = {}, move = {}, suite } = shortcuts;
  const { addCases, replaceCase, raiseQuorums, recovering, raiseMinimums } = shortcuts;
  const amends =
    [flaky, set, people, move].some((each) => Object.keys(each).length > 0) ||
    Boolean(raiseQuorums || replaceCase);
  const isAlone = !amends && addCases === undefined;
  if (raiseMinimums && (recovering || !isAlone))
    throw refuseRequest(
      draft,
      "--raise-minimums measures the harness as it is. Make the other change first, and then run `frostgate expand --raise-minimums` by itself.",
    );
  // Adding cases is the one shortcut that only adds.
  if (!amends && !recovering && !raiseMinimums) {
    const isBenchmark = draft.harness.suites.get(suite ?? "")?.kind === "benchmark";
    draft.request.type = isBenchmark ? "new_version" : "new_regression";
  }
  const cwd = realpathSync(cwdOf(project.options));
  const inRepository = (path: string): string => {
    const inner = relative(project.repository.root, resolve(cwd, path));
    if (inner !== "" && !isUnder(inner, "..")) return inner;
    throw refuseRequest(draft, `${quote(path)} is not a path inside the repository.`);
  };

  await draftNewCases(draft, shortcuts, cwd);
  for (const id of flaky) relax(draft, id, suite, justification);
  draftSettings(draft, set);
  for (const [name, keys] of Object.entries(people)) addApprover(draft, { name, keys: [...keys] });
  if (raiseQuorums) draftQuorums(draft);
  if (recovering) await draftRecovery(draft, isAlone ? options : undefined);
  if (raiseMinimums) await draftMinimums(draft, options);
  for (const [from, to] of Object.entries(move))
    await draftMove(draft, { from: inRepository(from), to: inRepository(to) });
  if (draft.moves.length > 0) await assertNothingDangles(draft);
  return draft;
}

async function draftNewCases(
  draft: Draft,
  { addCases, replaceCase, suite: named }: Shortcuts,
  cwd: string,
): Promise<void> {
  const [added = [], corrections = []] = [addCases, replaceCase].map((file) =>
    file === undefined ? [] : readCases(draft, cwd, file),
  );
  if (added.length + corrections.length === 0) return;
  const nameless = corrections.find((row) => idOfRow(row) === "");
  if (nameless !== undefined)
    throw refuseAt(nameless, [], "a correction needs the `id` of the case that it replaces.");
  const replaced = new Set(corrections.map(idOfRow));
  const [first] = replaced;
  const isImplied = named === undefined && first !== undefined && added.length === 0;
  const suite = isImplied ? suitesHolding(draft, first, undefined)[0]?.id : named;
  if (suite === undefined)
    throw refuseRequest(
      draft,
      `say which suite gets the cases, with --suite. ${suggest("", [...draft.harness.suites.keys()])}`,
    );
  for (const id of replaced) retire(draft, id, suite, draft.request.justification);
  await draftCases(draft, suite, [...corrections, ...added], replaced);
}
