import type { DecisionKind, Verdict } from "../../../domain/entry.js";
import { unique } from "../../../platform/words.js";
import type { EvaluationResult } from "../../../policy/evaluation.js";

export interface HistoryEvent {
  time: string;
  what: string;
  /** A person's own words. */
  quoted?: string;
}

type Decision = EvaluationResult["decisions"][number];

export const DONE: Record<DecisionKind, string> = {
  approve: "approved",
  reject: "rejected",
  reopen: "reopened",
};

export const SIGNED = "Signed; it counts once the recorder sees it";

/** Oldest first. */
export function historyOf(result: EvaluationResult): HistoryEvent[] {
  // A result that a program saved from release 1 has neither of the last two.
  const { timestamp, proposer, decisions, applied, resubmissions = [], timeouts = [] } = result;
  const events: HistoryEvent[] = [
    { time: timestamp, what: `${proposer} submitted it` },
    ...resubmissions.map(({ time, proposer, proposal_id }) => ({
      time,
      what: `${proposer} submitted it again, as ${proposal_id}`,
    })),
    ...timeouts.map((time) => ({ time, what: "It timed out" })),
    ...decisions.map((each) => {
      const { time, approver, decision, gates, reason } = each;
      const what = `${approver} ${DONE[decision]} ${decision === "approve" ? gates.join(", ") : "it"}`;
      return { time, what: what + remarkOn(each, decisions), quoted: reason };
    }),
  ];
  if (applied !== null) {
    const { time, branch, commit } = applied;
    events.push({ time, what: `Applied to ${branch} as ${commit.slice(0, 12)}` });
  }
  return events.sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
}

function remarkOn({ decision, counted, round, kept_from }: Decision, all: Decision[]): string {
  if (!counted) return " (not yet seen by the recorder)";
  const isReopened = all.some(
    (other) => other.decision === "reopen" && other.counted && other.round === round,
  );
  if (decision === "approve" && isReopened) return " (lapsed when it was reopened)";
  return kept_from === undefined ? "" : ` (kept from ${kept_from})`;
}

/** What becomes of each signature that the recorder has not seen. */
export function describeUncounted(review: {
  verdict: Verdict;
  decisions: readonly Pick<Decision, "decision" | "approver" | "counted">[];
}): string[] {
  const uncounted = review.decisions.filter(({ counted }) => !counted);
  return unique(
    uncounted.map(({ decision, approver }) =>
      decision === "approve" && review.verdict !== "PENDING_HUMAN_REVIEW"
        ? `${approver} approved it, but the recorder did not see that while it was open, so it does not count.`
        : `${approver} ${DONE[decision]} it. ${SIGNED}.`,
    ),
  );
}

/** In UTC, like the archive. */
export function describeTime(at: string | number): string {
  const iso = new Date(at).toISOString();
  return `${iso.slice(0, 10)} ${iso.slice(11, 16)} UTC`;
}
