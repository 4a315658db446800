// The everyday changes to a harness. Each drafts what a request in a file could only spell out.
import { realpathSync } from "node:fs";
import { posix, relative, resolve } from "node:path";
import type { ExpansionType } from "../../domain/expansion.js";
import type { Harness } from "../../domain/harness.js";
import { badInput } from "../../errors.js";
import { problemAt, valueSource } from "../../platform/formats/source.js";
import { quote, suggest } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { withProject } from "../project/open.js";
import { cwdOf } from "../project/project.js";
import { addApprover, draftSetting } from "./amend.js";
import { draftCases, idOfRow, readCases, relax, retire, suitesHolding } from "./cases.js";
import { type Draft, refuseRequest, startDraft } from "./draft.js";
import { draftMove } from "./move.js";
import { draftQuorums, type RequestOptions, submitDraft } from "./submit.js";

/** Any of these together make one request. Paths start at `cwd`. */
export interface Chores {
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
  /** From a subject's path to its new one. */
  move?: Readonly<Record<string, string>> | undefined;
}

export function requestChores(
  chores: Chores,
  justification: string,
  options: RequestOptions,
): Promise<EvaluationResult> {
  return withProject(options, async (project) => {
    const cwd = cwdOf(options);
    const draft = await startDraft(project, {
      request: { type: "amendment", justification, source: valueSource("the request", chores) },
      lookIn: [cwd],
    });
    draft.request.type = typeOf(chores, draft.harness);
    const inRepository = (path: string): string => {
      const inner = posix.normalize(
        relative(project.repository.root, resolve(realpathSync(cwd), path)),
      );
      if (inner !== "." && !/^\.\.(\/|$)/.test(inner)) return inner;
      throw refuseRequest(draft, `${quote(path)} is not a path inside the repository.`);
    };

    await draftNewCases(draft, chores, cwd);
    for (const id of chores.relax ?? []) relax(draft, id, chores.suite, justification);
    for (const [key, value] of Object.entries(chores.set ?? {})) draftSetting(draft, key, value);
    for (const [name, keys] of Object.entries(chores.addApprover ?? {}))
      addApprover(draft, { name, keys: [...keys] });
    if (chores.raiseQuorums) draftQuorums(draft);
    for (const [from, to] of Object.entries(chores.move ?? {}))
      await draftMove(draft, { from: inRepository(from), to: inRepository(to) });
    return submitDraft(project, draft, options);
  });
}

/** Adding cases is the one chore that only adds. */
function typeOf(chores: Chores, { suites }: Harness): ExpansionType {
  const { replaceCase, relax, set, addApprover, raiseQuorums, move, suite = "" } = chores;
  const amends = [relax, set, addApprover, move].some((each) => Object.keys(each ?? {}).length > 0);
  if (amends || raiseQuorums || replaceCase !== undefined) return "amendment";
  return suites.get(suite)?.kind === "benchmark" ? "new_version" : "new_regression";
}

async function draftNewCases(
  draft: Draft,
  { addCases, replaceCase, suite: named }: Chores,
  cwd: string,
): Promise<void> {
  const [added = [], corrections = []] = [addCases, replaceCase].map((file) =>
    file === undefined ? [] : readCases(draft, cwd, file),
  );
  if (added.length + corrections.length === 0) return;
  const nameless = corrections.find((row) => idOfRow(row) === "");
  if (nameless !== undefined)
    throw badInput([
      problemAt(nameless, [], "a correction needs the `id` of the case that it replaces."),
    ]);
  const replaced = new Set(corrections.map(idOfRow));
  const [first] = replaced;
  const suite =
    named ??
    (first === undefined || added.length > 0
      ? undefined
      : suitesHolding(draft, first, undefined)[0]?.id);
  if (suite === undefined)
    throw refuseRequest(
      draft,
      `say which suite gets the cases, with --suite. ${suggest("", [...draft.harness.suites.keys()])}`,
    );
  for (const id of replaced) retire(draft, id, suite, draft.request.justification);
  await draftCases(draft, suite, [...corrections, ...added], replaced);
}
