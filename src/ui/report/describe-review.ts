// Where a review stands, in words. The terminal, Markdown, the page and MCP share these, so they
// cannot disagree.
import type { PendingReview } from "../../commands/review/read.js";
import type { DecisionKind } from "../../domain/entry.js";
import type { GateEvidence } from "../../domain/gate.js";
import { describeDuration, plural, someOf, unique } from "../../platform/words.js";
import type { SideUsage } from "../../policy/assessment.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { credit, type GateStanding } from "../../policy/reviews/review.js";
import type { Audit } from "../../policy/situation.js";
import { type Line, toned } from "./view.js";

type Decision = EvaluationResult["decisions"][number];
type FiredGate = EvaluationResult["human_gates"]["details"][number];

interface HistoryEvent {
  time: string;
  what: string;
  /** A person's own words. */
  quoted?: string;
}

export const DONE: Record<DecisionKind, string> = {
  approve: "approved",
  reject: "rejected",
  reopen: "reopened",
};

export const SIGNED = "Signed; it counts once the recorder sees it";

const STALE = "The harness has a newer version now, so this can be neither approved nor applied.";
const MINUTE = 60_000;

/** All that qualifies the verdict. It is listed apart from the problems, so that they cannot hide it. */
export function listRemarks(result: EvaluationResult): Line[] {
  const { stale, outdated, merged, verdict, timed_out, base, expansion, sandbox } = result;
  const loosenings = expansion?.loosenings ?? [];
  return [
    loosenings.length > 0 &&
      toned("bad", `It loosens the harness in ${plural(loosenings.length, "way")}.`),
    merged === true && `${base.ref} holds this change already.`,
    stale && !merged && (verdict !== "REJECT" || timed_out) && STALE,
    outdated === true &&
      !stale &&
      `${base.ref} has moved since, so this must be evaluated again before it can be applied.`,
    ...describeUncounted(result),
    sandbox === false &&
      toned(
        "warn",
        "What it ran was not confined: the harness says sandbox: false, or none could start.",
      ),
    ...result.notes,
  ].filter((remark) => remark !== false);
}

/** What becomes of each signature that the recorder has not seen. */
function describeUncounted(review: EvaluationResult | PendingReview): string[] {
  const uncounted = review.decisions.filter(({ counted }) => !counted);
  return unique(
    uncounted.map(({ decision, approver }) =>
      decision === "approve" && review.verdict !== "PENDING_HUMAN_REVIEW"
        ? `${approver} approved it, but the recorder did not see that while it was open, so it does not count.`
        : `${approver} ${DONE[decision]} it. ${SIGNED}.`,
    ),
  );
}

export function listGates({ human_gates, stale, expansion }: EvaluationResult): FiredGate[] {
  return human_gates.details.map((gate) => ({
    ...gate,
    // A stale review waits for nobody.
    state: stale && gate.state === "open" ? "closed" : gate.state,
    // An expansion's evidence is its list of changes, which is shown with it.
    evidence: expansion === null ? gate.evidence : [],
  }));
}

/** Its approvals so far, and its deadline. */
export function describeGate(gate: GateStanding, now: number): string {
  const { state, signed, approvers, deadline } = gate;
  const people = signed.map((approver) =>
    credit({ approver, vouched: gate.vouched?.includes(approver) }),
  );
  const names = signed.length === 0 ? "" : `: ${people.join(", ")}`;
  const count = `${signed.length} of ${plural(approvers, "approval")}${names}`;
  if (state === "open") return `${count}; ${timeLeft(Date.parse(deadline) - now)}`;
  if (state === "timed-out") return `${count}; timed out at ${describeTime(deadline)}`;
  return state === "approved" || signed.length > 0 ? count : "fired too";
}

export function describeEvidence({ text, path, line }: GateEvidence): string {
  return path === undefined ? text : `${path}${line === undefined ? "" : `:${line}`}: ${text}`;
}

/** One review as the queue lists it. `what` continues the proposer's name. */
export function describeWaiting(review: PendingReview): { what: string; remarks: Line[] } {
  const { type, paths, loosenings } = review;
  return {
    what: `${type === "expansion" ? "asks to expand the harness in" : "changes"} ${someOf(paths, 3)}`,
    remarks: [...loosenings.map(describeLoosening), ...describeUncounted(review)],
  };
}

export function describeWhyFired({ why }: PendingReview, gate: string): string {
  const { text = "", count = 1 } = why[gate] ?? {};
  return count > 1 ? `${text}, and ${count - 1} more` : text;
}

export function describeLoosening(change: string): Line {
  return [toned("bad", "Loosening"), `: it ${change}`];
}

/** Oldest first. */
export function listHistory(result: EvaluationResult): HistoryEvent[] {
  const { timestamp, proposer, decisions, applied, resubmissions, timeouts } = result;
  const events: HistoryEvent[] = [
    { time: timestamp, what: `${proposer} submitted it` },
    ...resubmissions.map(({ time, proposer, proposal_id }) => ({
      time,
      what: `${proposer} submitted it again, as ${proposal_id}`,
    })),
    ...timeouts.map((time) => ({ time, what: "It timed out" })),
    ...decisions.map((each) => {
      const { time, decision, gates, reason, vouched } = each;
      const how = vouched ? `, in a comment as ${vouched.login}` : "";
      const what = `${credit(each)} ${DONE[decision]} ${decision === "approve" ? gates.join(", ") : "it"}`;
      return { time, what: what + how + remarkOn(each, decisions), quoted: reason };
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

export function describeVote({ auditor, vote, reason, configured }: Audit): string {
  return `${auditor}${configured ? "" : " (as the proposer reports it)"}: ${vote}${reason && `, ${reason}`}`;
}

/** What the evaluation took, and then what each side takes. */
export function describeUsage({ usage, usage_by_side: sides }: EvaluationResult): string[] {
  const took = [plural(usage.calls, "call"), ...amountsOf({ cost: null, ...usage })];
  const side = (name: string, used: SideUsage | null | undefined): string[] => {
    const amounts = used ? amountsOf(used) : [];
    return amounts.length === 0 ? [] : [`${name}: ${amounts.join(", ")} to run each case once`];
  };
  return [
    ...(usage.calls > 0 ? [`Took ${took.join(", ")}`] : []),
    ...side("Baseline", sides?.baseline),
    ...side("Candidate", sides?.candidate),
  ];
}

function amountsOf({ input_tokens: input, output_tokens: output, cost }: SideUsage): string[] {
  return [
    ...(input + output > 0 ? [`${Math.round(input)} tokens in and ${Math.round(output)} out`] : []),
    ...(cost === null ? [] : [describeDollars(cost)]),
  ];
}

export function describeDollars(cost: number): string {
  return `$${cost > 0 && cost < 0.1 ? cost.toPrecision(2) : cost.toFixed(2)}`;
}

/** To the minute, since nothing that shows it ticks. */
export function timeLeft(ms: number): string {
  const minutes = Math.floor((ms + 1000) / MINUTE);
  return `${minutes < 1 ? "under a minute" : describeDuration(minutes * MINUTE)} left`;
}

/** In UTC, like the archive. */
export function describeTime(at: string | number): string {
  const iso = new Date(at).toISOString();
  return `${iso.slice(0, 10)} ${iso.slice(11, 16)} UTC`;
}
