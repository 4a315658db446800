// Asks for a change to the harness. With an approver's key it also signs and applies the request,
// each by the ordinary step, which leaves its ordinary record.

import type { ExpansionRequest } from "../../domain/expansion.js";
import type { Loaded } from "../../domain/loaded.js";
import { isMajorStep } from "../../domain/lock.js";
import { badUsage } from "../../errors.js";
import { proposerOf, type RunOptions } from "../../measure/options.js";
import { valueSource } from "../../platform/formats/source.js";
import { sameName } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { withProject } from "../project/open.js";
import { loadFrozen, type Project } from "../project/project.js";
import { findRisks } from "../project/unapproved.js";
import { apply } from "../review/apply.js";
import { approve, requireReason } from "../review/decide.js";
import { approverOf, status } from "../review/read.js";
import { draftCases, relax } from "./cases.js";
import { buildNextVersion, Draft, type Written } from "./draft.js";
import { draftMinimums, draftRecovery } from "./minimums.js";
import { draftMoves } from "./move.js";
import { draftRequest, type ExpansionInput } from "./request.js";
import { addApprover, draftQuorums, draftSettings } from "./settings.js";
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
  set?: Readonly<Written> | undefined;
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

const UNSIGNED =
  "Your key has not signed it, because the file amends or loosens the harness, or brings something to run. Read what it does, and then approve it.";

/** The request, or the file that holds it, is refused or waits for approvers like any review. */
export function expand(
  input: string | ExpansionInput,
  options: ExpandOptions = {},
): Promise<EvaluationResult> {
  const inFile = typeof input === "string" ? "request" : undefined;
  return submitAndSign(
    (project, current) => draftRequest(project, current, input),
    options,
    inFile,
  );
}

/** Like `expand`, for the everyday changes. `message` says why, for the CHANGELOG. */
export async function chore(
  shortcuts: Shortcuts,
  options: ExpandOptions & { message: string },
): Promise<EvaluationResult> {
  const justification = requireReason("A change to the harness", options.message);
  const source = valueSource("the request", shortcuts);
  const request: ExpansionRequest = { type: "amendment", justification, source };
  return submitAndSign(
    (project, current) => draftShortcuts(new Draft(project, current, request), shortcuts),
    options,
    (shortcuts.addCases ?? shortcuts.replaceCase) === undefined ? undefined : "cases",
  );
}

async function draftShortcuts(draft: Draft, shortcuts: Shortcuts): Promise<Draft> {
  const { relax: flaky = [], set = {}, addApprover: people = {}, move = {}, suite } = shortcuts;
  const { addCases, replaceCase, raiseQuorums, recovering, raiseMinimums } = shortcuts;
  const amends =
    [flaky, set, people, move].some((each) => Object.keys(each).length > 0) ||
    Boolean(raiseQuorums || replaceCase);
  const isAlone = !amends && addCases === undefined;
  if (raiseMinimums && (recovering || !isAlone))
    throw draft.refusal(
      "--raise-minimums measures the harness as it is. Make the other change first, and then run `frostgate expand --raise-minimums` by itself.",
    );
  // Adding cases is the one shortcut that only adds.
  if (!amends && !recovering && !raiseMinimums) {
    const isBenchmark = draft.harness.suites.get(suite ?? "")?.kind === "benchmark";
    draft.request.type = isBenchmark ? "new_version" : "new_regression";
  }
  await draftCases(draft, shortcuts);
  for (const id of flaky) relax(draft, id, suite);
  draftSettings(draft, set);
  for (const [name, keys] of Object.entries(people)) addApprover(draft, { name, keys: [...keys] });
  if (raiseQuorums) draftQuorums(draft);
  if (recovering) await draftRecovery(draft, isAlone);
  if (raiseMinimums) await draftMinimums(draft);
  await draftMoves(draft, move);
  return draft;
}

/** `inFile` says what was read from a file, which the holder of the key may not have written. */
async function submitAndSign(
  makeDraft: (project: Project, current: Loaded) => Promise<Draft>,
  options: ExpandOptions,
  inFile: "request" | "cases" | undefined,
): Promise<EvaluationResult> {
  const { key, message } = options;
  const { opened, approver, needsReading } = await withProject(options, async (project) => {
    // The key is checked first, so that a wrong one leaves nothing behind.
    const approver = approverOf(project, key);
    const proposer = nameProposer(options, approver);
    const current = await loadFrozen(project.base.snapshot, project.dir, project.lock);
    const draft = await makeDraft(project, current);
    const next = await buildNextVersion(draft);
    const opened = await submitDraft(draft, next, { proposer, isApprover: key !== undefined });
    const { built } = next;
    const isRisky =
      built !== null && findRisks({ current, next: built }, built.harness.targets).length > 0;
    // Whatever loosens makes a major version, whichever type the file claims.
    const isAmendment =
      inFile === "request" && isMajorStep(project.lock.lock.version, next.version);
    return { opened, approver, needsReading: inFile !== undefined && (isRisky || isAmendment) };
  });
  if (key === undefined || approver === undefined) return opened;
  const { id, verdict, expansion, human_gates, decisions } = opened;
  const isPending = verdict === "PENDING_HUMAN_REVIEW";
  if (isPending && needsReading) return { ...opened, notes: [...opened.notes, UNSIGNED] };

  const hasSigned =
    human_gates.details.some((gate) => gate.signed.includes(approver)) ||
    decisions.some((each) => each.approver === approver && !each.counted);
  const reason = message ?? expansion?.justification;
  const result = isPending && !hasSigned ? await approve(id, { ...options, key, reason }) : opened;
  if (result.verdict !== "ACCEPT" || result.applied !== null) return result;
  const { notes = [] } = await apply(id, options);
  const applied = await status(id, options);
  return { ...applied, notes: [...applied.notes, ...notes] };
}

function nameProposer({ proposer, branch }: ExpandOptions, approver: string | undefined): string {
  if (approver === undefined && branch !== undefined)
    throw badUsage(
      "Without --key nothing is committed, so --branch has no use.",
      "Once the request is approved, run `frostgate apply ID --branch NAME`.",
    );
  if (approver !== undefined && sameName(proposer ?? "", approver))
    throw badUsage(
      `${approver} holds that key, and a proposer never counts as an approver.`,
      "Leave out --proposer, or leave out --key and ask someone else to approve.",
    );
  // The rule about proposers keeps whoever speaks for an agent from vouching for it too. This is
  // an approver's own request, and the record says so. Their key still counts only once.
  return proposerOf({ proposer: proposer ?? (approver && `${approver} (an approver)`) });
}
