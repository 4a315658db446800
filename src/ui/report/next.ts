// The way forward from wherever a review stands.
import { type CaseRow, isMiss } from "../../commands/review/cases.js";
import { shellWord } from "../../platform/escape.js";
import { NO_IMPROVEMENT } from "../../policy/better.js";
import { MODIFIES_HARNESS } from "../../policy/decide.js";
import { type EvaluationResult, suitesOf } from "../../policy/evaluation.js";
import { RECOVER } from "../../policy/recovery.js";
import type { Command } from "./view.js";

type Stage =
  | "applied"
  | "merged"
  | "replaced"
  | "stale"
  | "outdated"
  | "accepted"
  | "awaits-recorder"
  | "open"
  | "may-run"
  | "timed-out"
  | "vetoed"
  | "request-refused"
  | "touches-harness"
  | "no-better"
  | "failed";

export const LAPSE = "earlier approvals lapse";

export function findStage(result: EvaluationResult): Stage {
  const { verdict, decisions } = result;
  if (result.applied !== null) return "applied";
  if (result.merged) return "merged";
  if (result.replaced_by !== null) return "replaced";
  if (result.stale) return "stale";
  if (verdict === "ACCEPT") return result.outdated ? "outdated" : "accepted";
  if (awaitsRecorder(result)) return "awaits-recorder";
  if (verdict === "PENDING_HUMAN_REVIEW") return result.deadline === null ? "may-run" : "open";
  if (result.timed_out) return "timed-out";
  if (decisions.some(({ decision }) => decision === "reject")) return "vetoed";
  if (result.type === "expansion") return "request-refused";
  if (result.reason === NO_IMPROVEMENT) return "no-better";
  return result.reason === MODIFIES_HARNESS ? "touches-harness" : "failed";
}

/** `flags` are those that every command needs. With `isFull`, the reader has the diff already. */
export function nextCommands(
  result: EvaluationResult,
  cases: readonly CaseRow[],
  { flags, isFull }: { flags: string; isFull: boolean },
): Command[] {
  return suggest(result, cases, isFull).map(([command, purpose]) => ({
    command: `frostgate ${command}${flags}`,
    purpose,
  }));
}

export type Suggestion = [command: string, purpose: string];

function suggest(
  result: EvaluationResult,
  cases: readonly CaseRow[],
  isFull: boolean,
): Suggestion[] {
  const { id, type, base, reverts } = result;
  const isRequest = type === "expansion";
  const signed = (verb: string, purpose: string): Suggestion => [
    `${verb} ${id} --key YOUR_SSH_KEY -m "YOUR REASON"`,
    purpose,
  ];
  const submit = isRequest ? "expand REQUEST_FILE" : "evaluate";
  const archived = reverts === undefined ? `evaluate --again ${id}` : `revert ${reverts}`;
  const again = isRequest ? submit : archived;
  switch (findStage(result)) {
    case "applied":
    case "merged":
      return isRequest ? [] : [[`revert ${id}`, "only if it has to be undone"]];
    case "replaced":
      return [[`status ${result.replaced_by}`, "see the verdict that stands"]];
    case "stale":
      return [[again, "submit it again under the current harness"]];
    case "outdated":
      return [[again, `evaluate the same change on today's ${base.ref}`]];
    case "accepted":
      return [[`apply ${id}`, `commit it onto ${base.ref}`]];
    case "may-run":
      return [[again, "run it, for its scores and its verdict"]];
    case "awaits-recorder":
      return [];
    case "open": {
      const who = lacksOthers(result) ? "another approver" : "an approver";
      const read: Suggestion[] = isFull ? [] : [[`show ${id}`, "read the diff"]];
      return [
        ...read,
        signed("approve", `${who} fills in their SSH key and reason`),
        signed("reject", "or closes it for good"),
      ];
    }
    case "timed-out":
      return [
        signed("reopen", `an approver gives it more time; ${LAPSE}`),
        ...(result.manual_review_required ? [signed("reject", "or closes it for good")] : []),
      ];
    case "vetoed":
      return [[submit, "once it is changed to answer the reason"]];
    case "request-refused":
      return [[submit, "once the request only adds, or is an amendment"]];
    case "touches-harness":
      return [
        [submit, "once those files are as on the base"],
        ["expand REQUEST_FILE", "to ask for a change to the harness"],
      ];
    case "no-better":
      return [
        ["evaluate --better", "once it does more; small gains can be proposed together"],
        ["doctor", "see what gain each suite can show"],
      ];
    case "failed":
      return [...practice(result, cases), [submit, "once it is fixed"], ...recovery(result)];
  }
}

export function recovery(result: EvaluationResult): Suggestion[] {
  const isBaseUnder = Object.values(result.benchmarks)
    .flatMap(({ metrics }) => metrics)
    // A recovery lets no change land that falls further.
    .filter(({ baseline, candidate }) => (candidate ?? 0) >= (baseline ?? 0))
    .some(({ status, baseline, minimum }) => status === "FAIL" && (baseline ?? 1) < (minimum ?? 0));
  return isBaseUnder
    ? [[RECOVER, "the base is under that minimum too; lets better changes land"]]
    : [];
}

function practice(result: EvaluationResult, cases: readonly CaseRow[]): Suggestion[] {
  // `try` runs no holdout, whoever asks.
  const failed = suitesOf(result)
    .filter(([, { status, holdout }]) => status === "FAIL" && !holdout)
    .map(([id]) => id);
  const misses = cases.filter((row) => failed.includes(row.suite) && isMiss(row));
  const miss = misses.find(({ state }) => state !== "unknown");
  return miss === undefined ? [] : [[`try --case ${shellWord(miss.case)}`, "practise on a miss"]];
}

/** Whether the signatures that it needs are all made, and only the recorder has yet to see them. */
function awaitsRecorder(result: EvaluationResult): boolean {
  if (result.timed_out)
    return result.decisions.some(({ decision, counted }) => decision === "reopen" && !counted);
  const gates = openGates(result);
  return gates.length > 0 && gates.every(({ people, needed }) => people >= needed);
}

function lacksOthers(result: EvaluationResult): boolean {
  return openGates(result).every(({ people }) => people > 0);
}

/** For each open gate, how many people have signed it, whether that counts yet or not. */
function openGates(result: EvaluationResult): { people: number; needed: number }[] {
  const waiting = result.decisions.filter(
    ({ decision, counted }) => decision === "approve" && !counted,
  );
  return result.human_gates.details
    .filter(({ state }) => state === "open")
    .map(({ id, signed, approvers }) => {
      const more = waiting.filter(({ gates }) => gates.includes(id)).map((each) => each.approver);
      return { people: new Set([...signed, ...more]).size, needed: approvers };
    });
}
