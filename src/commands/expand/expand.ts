// Asks for a change to the harness. With an approver's key it also signs and applies the request,
// each by the ordinary step, which leaves its ordinary record.

import { realpathSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { type ExpansionType, parseRequest } from "../../domain/expansion.js";
import { badUsage } from "../../errors.js";
import { cwdOf, proposerOf, type RunOptions } from "../../measure/options.js";
import { readInput } from "../../platform/files.js";
import { valueSource, within } from "../../platform/formats/source.js";
import { parseSource } from "../../platform/formats/yaml.js";
import { isUnder } from "../../platform/globs.js";
import { quote, sameName, suggest } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { withProject } from "../project/open.js";
import type { Project } from "../project/project.js";
import { findRisks } from "../project/unapproved.js";
import { apply } from "../review/apply.js";
import { approve, requireReason } from "../review/decide.js";
import { approverOf, status } from "../review/read.js";
import { draftCases, idOfRow, readCases, relax, retire, suitesHolding } from "./cases.js";
import { buildNextVersion, type Draft, refuseAt, refuseRequest, startDraft } from "./draft.js";
import { draftMinimums, draftRecovery } from "./minimums.js";
import { assertNothingDangles, draftMove } from "./move.js";
import { readNamed } from "./named-files.js";
import { draftAddition } from "./request.js";
import {
  addApprover,
  draftAmendment,
  draftFiles,
  draftQuorums,
  draftSettings,
} from "./settings.js";
import { submitDraft } from "./submit.js";

export interface ExpandOptions extends RunOptions {
  proposer?: string | undefined;
  /** An approver's SSH key. It signs the request, which is applied if that makes the quorum. */
  key?: string | undefined;
  /** The approver's reason. Default: the request's justification. */
  message?: string | undefined;
  /** With `key`, commits onto a new branch of this name, for a pull request. */
  branch?: string | undefined;
}

/** What goes under `expansion_request:` in a file. */
export interface ExpansionInput {
  type: ExpansionType;
  justification: string;
  [key: string]: unknown;
}

const UNSIGNED =
  "Your key has not signed it, because the file amends the harness or brings something to run. Read what it does, and then approve it.";

/** The request, or the file that holds it, is refused or waits for approvers like any review. */
export function expand(
  input: string | ExpansionInput,
  options: ExpandOptions = {},
): Promise<EvaluationResult> {
  return submitAndSign(
    (project) => draftRequest(project, input),
    options,
    typeof input === "string" ? "request" : undefined,
  );
}

/** Like `expand`, for the everyday changes. `message` says why, for the CHANGELOG. */
export async function chore(
  shortcuts: Shortcuts,
  options: ExpandOptions & { message: string },
): Promise<EvaluationResult> {
  const why = requireReason("A change to the harness", options.message);
  return submitAndSign(
    (project) => draftShortcuts(project, shortcuts, why, options),
    options,
    (shortcuts.addCases ?? shortcuts.replaceCase) === undefined ? undefined : "cases",
  );
}

async function draftRequest(project: Project, input: string | ExpansionInput): Promise<Draft> {
  const cwd = cwdOf(project.options);
  const isFile = typeof input === "string";
  const request = parseRequest(
    isFile
      ? parseSource(input, readInput(resolve(cwd, input), input))
      : valueSource("the request", input),
  );
  const draft = await startDraft(project, request);
  if (isFile) draft.lookIn.unshift(dirname(resolve(cwd, input)));
  const { type, retire, files, proposed_addition: addition } = request;
  if (type !== "amendment" && retire !== undefined)
    draft.conflicts.push("it retires a test, which only an amendment may do");
  await draftFiles(draft, files);

  let source = within(request.source, ["proposed_addition"]);
  const named =
    typeof addition === "string" && (await readNamed(draft, addition, "proposed_addition"));
  if (named) {
    draft.lookIn.unshift(dirname(named.path));
    source = parseSource(String(addition), named.bytes);
  }
  if (type === "amendment") await draftAmendment(draft, source);
  else await draftAddition(draft, source, named ? named.bytes : undefined);
  return draft;
}

/** `inFile` says what was read from a file, which the holder of the key may not have written. */
async function submitAndSign(
  draftIn: (project: Project) => Promise<Draft>,
  options: ExpandOptions,
  inFile: "request" | "cases" | undefined,
): Promise<EvaluationResult> {
  const { key, message, branch } = options;
  // The key is checked first, so that a wrong one leaves nothing behind.
  const approver = await withProject(options, async (project) => approverOf(project, key));
  if (approver === undefined && branch !== undefined)
    throw badUsage(
      "Without --key nothing is committed, so --branch has no use.",
      "Once the request is approved, run `frostgate apply ID --branch NAME`.",
    );
  if (approver !== undefined && sameName(options.proposer ?? "", approver))
    throw badUsage(
      `${approver} holds that key, and a proposer never counts as an approver.`,
      "Leave out --proposer, or leave out --key and ask someone else to approve.",
    );
  // The rule about proposers keeps whoever speaks for an agent from vouching for it too. This is
  // an approver's own request, and the record says so. Their key still counts only once.
  const proposer = proposerOf({
    proposer: options.proposer ?? (approver && `${approver} (an approver)`),
  });
  const { opened, needsReading } = await withProject(options, async (project) => {
    const draft = await draftIn(project);
    const next = await buildNextVersion(draft);
    const risks =
      inFile && next.built
        ? findRisks({ current: draft, next: next.built }, next.built.harness.targets)
        : [];
    return {
      opened: await submitDraft(draft, next, {
        ...options,
        proposer,
        isApprover: key !== undefined,
      }),
      needsReading:
        risks.length > 0 || (inFile === "request" && draft.request.type === "amendment"),
    };
  });
  if (key === undefined || approver === undefined) return opened;
  if (needsReading && opened.verdict === "PENDING_HUMAN_REVIEW")
    return { ...opened, notes: [...opened.notes, UNSIGNED] };

  const { id, expansion, human_gates, decisions } = opened;
  const hasSigned =
    human_gates.details.some((gate) => gate.signed.includes(approver)) ||
    decisions.some((each) => each.approver === approver && !each.counted);
  const result =
    opened.verdict === "PENDING_HUMAN_REVIEW" && !hasSigned
      ? await approve(id, { ...options, key, reason: message ?? expansion?.justification })
      : opened;
  if (result.verdict !== "ACCEPT" || result.applied !== null) return result;
  const { notes = [] } = await apply(id, options);
  const applied = await status(id, options);
  return { ...applied, notes: [...applied.notes, ...notes] };
}

// Drafts the everyday changes, which need no request to be written.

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
