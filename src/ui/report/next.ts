// The way forward from wherever a review stands.
import { type CaseRow, isMiss } from "../../commands/review/cases.js";
import { shellWord } from "../../platform/escape.js";
import { NO_IMPROVEMENT } from "../../policy/better.js";
import { MODIFIES_HARNESS } from "../../policy/decide.js";
import { type EvaluationResult, suitesOf } from "../../policy/evaluation.js";
import { RECOVER } from "../../policy/recovery.js";
import type { Command } from "./view.js";

export type Suggestion = [command: string, purpose: string];

interface WayForward {
  /** For an agent, in terms of the tools that it has over MCP. */
  advice: string;
  /** For a person. */
  commands: Suggestion[];
}

export const LAPSE = "earlier approvals lapse";

export function toCommands(suggestions: readonly Suggestion[], flags: string): Command[] {
  return suggestions.map(([words, purpose]) => ({
    command: `frostgate ${words}${flags}`,
    purpose,
  }));
}

function way(advice: string, ...commands: (Suggestion | false)[]): WayForward {
  return { advice, commands: commands.filter((command) => command !== false) };
}

/** With a `diff` in the result, the reader has no need of `show`. */
export function findWayForward(
  result: EvaluationResult & { diff?: unknown },
  cases: readonly CaseRow[] = [],
): WayForward {
  const { id, verdict, base, applied, reverts, replaced_by: later, deadline } = result;
  const isRequest = result.type === "expansion";
  const [tool, submit] = isRequest ? ["expand", "expand REQUEST_FILE"] : ["evaluate", "evaluate"];
  const archived = reverts === undefined ? `evaluate --again ${id}` : `revert ${reverts}`;
  const again = isRequest ? submit : archived;
  const toolAgain = isRequest ? "expand again" : `evaluate with \`again\` set to ${id}`;
  const signed = (verb: string): string => `${verb} ${id} --key YOUR_SSH_KEY -m "YOUR REASON"`;
  const reject: Suggestion = [signed("reject"), "or closes it for good"];
  const undo: Suggestion | false = !isRequest && [`revert ${id}`, "only if it has to be undone"];
  const gates = countSignatures(result);
  const awaitsRecorder = result.timed_out
    ? result.decisions.some(({ decision, counted }) => decision === "reopen" && !counted)
    : gates.length > 0 && gates.every(({ people, needed }) => people >= needed);

  if (applied !== null)
    return way(`Nothing. It is on ${applied.branch} as ${applied.commit}.`, undo);
  if (result.merged) return way(`Nothing. ${base.ref} holds it already.`, undo);
  if (later !== null) {
    const advice = `Call status with the id ${later}.`;
    return way(advice, [`status ${later}`, "see the verdict that stands"]);
  }
  if (result.stale) {
    const advice = `The harness has a newer version. Call rules, then ${toolAgain}.`;
    return way(advice, [again, "submit it again under the current harness"]);
  }
  if (verdict === "ACCEPT" && result.outdated) {
    const advice = `${base.ref} has moved, so it cannot be applied as it is. Call ${toolAgain}.`;
    return way(advice, [again, `evaluate the same change on today's ${base.ref}`]);
  }
  if (verdict === "ACCEPT") {
    const advice = `It may land. \`frostgate apply ${id}\` commits exactly this change onto ${base.ref}. Any further edit needs its own verdict.`;
    return way(advice, [`apply ${id}`, `commit it onto ${base.ref}`]);
  }
  if (awaitsRecorder)
    return way("It is signed, which counts once the recorder sees it. Call status later.");
  if (verdict === "PENDING_HUMAN_REVIEW" && deadline === null) {
    const advice = `A person has let it run. For its verdict, call ${toolAgain}.`;
    return way(advice, [again, "run it, for its scores and its verdict"]);
  }
  if (verdict === "PENDING_HUMAN_REVIEW") {
    const who = gates.every(({ people }) => people > 0) ? "another approver" : "an approver";
    return way(
      `A person must approve it by ${deadline}, or it is rejected. Tell your user the id, and call status later. Submitting it again changes nothing.`,
      result.diff === undefined && [`show ${id}`, "read the diff"],
      [signed("approve"), `${who} fills in their SSH key and reason`],
      reject,
    );
  }
  if (result.timed_out) {
    return way(
      `Nobody decided in time. Ask your user to have an approver reopen ${id}.`,
      [signed("reopen"), `an approver gives it more time; ${LAPSE}`],
      result.manual_review_required && reject,
    );
  }
  if (result.decisions.some(({ decision }) => decision === "reject")) {
    const advice = `A person rejected it. Answer the reason in \`decisions\` with a different change, then call ${tool}.`;
    return way(advice, [submit, "once it is changed to answer the reason"]);
  }
  if (reverts !== undefined) {
    const advice = "The old text fails what the base does not. Undo less, then call evaluate.";
    return way(advice, [submit, "once you have undone it by hand, less the part that fails"]);
  }
  if (!isRequest) return afterFailure(result, cases);
  return way(
    "Standards only rise. Remove what `problems` lists from the request, then call expand.",
    [submit, "once the request only adds, or is an amendment"],
  );
}

function afterFailure(result: EvaluationResult, cases: readonly CaseRow[]): WayForward {
  if (result.reason === MODIFIES_HARNESS) {
    return way(
      "Restore the files in `problems` to how they are on the base, then call evaluate. To change the harness, call expand.",
      ["evaluate", "once those files are as on the base"],
      ["expand REQUEST_FILE", "to ask for a change to the harness"],
    );
  }
  if (result.reason === NO_IMPROVEMENT) {
    return way(
      "It is not shown to help, and nothing is held against it. Build on it or try another idea, check with try, then call evaluate. Small gains can be proposed together.",
      ["evaluate --better", "once it does more; small gains can be proposed together"],
      ["doctor", "see what gain each suite can show"],
    );
  }
  const failed = suitesOf(result).filter(([, { status }]) => status === "FAIL");
  const hidden = failed.filter(([, { holdout }]) => holdout).map(([id]) => id);
  // `try` runs no holdout, whoever asks.
  const visible = failed.map(([id]) => id).filter((id) => !hidden.includes(id));
  const miss = cases.find(
    (row) => visible.includes(row.suite) && isMiss(row) && row.state !== "unknown",
  );
  const advice = [
    failed.length === 0 && "Fix what `problems` lists.",
    visible.length > 0 &&
      "Fix what the `reasons` in `misses` describe, starting with the cases that regressed, and check with try.",
    hidden.length > 0 &&
      `The cases of ${hidden.join(", ")} are held out, so look for general behaviour that the change loses.`,
    "Then call evaluate.",
  ];
  return way(
    advice.filter(Boolean).join(" "),
    miss !== undefined && [`try --case ${shellWord(miss.case)}`, "practise on a miss"],
    ["evaluate", "once it is fixed"],
    suggestRecovery(result),
  );
}

export function suggestRecovery(result: EvaluationResult): Suggestion | false {
  const isBaseUnder = Object.values(result.benchmarks)
    .flatMap(({ metrics }) => metrics)
    // A recovery lets no change land that falls further.
    .filter(({ baseline, candidate }) => (candidate ?? 0) >= (baseline ?? 0))
    .some(({ status, baseline, minimum }) => status === "FAIL" && (baseline ?? 1) < (minimum ?? 0));
  return isBaseUnder && [RECOVER, "the base is under that minimum too; lets better changes land"];
}

/** For each open gate, how many people have signed it, whether the recorder has seen that or not. */
function countSignatures(result: EvaluationResult): { people: number; needed: number }[] {
  const unseen = result.decisions.filter((each) => each.decision === "approve" && !each.counted);
  return result.human_gates.details
    .filter(({ state }) => state === "open")
    .map(({ id, signed, approvers }) => {
      const more = unseen.filter(({ gates }) => gates.includes(id)).map((each) => each.approver);
      return { people: new Set([...signed, ...more]).size, needed: approvers };
    });
}
