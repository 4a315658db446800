// Where a review stands. The terminal, Markdown, the page and MCP share its parts, so they cannot disagree.
import { CASE_FILTERS, type CaseRow, isMiss, listCases } from "../../commands/review/cases.js";
import type { PendingReview } from "../../commands/review/read.js";
import type { GateEvidence } from "../../domain/gate.js";
import { hidesSecret } from "../../ledger/archive/records.js";
import { unique } from "../../platform/collections.js";
import type { FileDiff } from "../../platform/git/diff.js";
import { describeDuration, MINUTE_MS, plural, shorten, someOf } from "../../platform/words.js";
import type { SideUsage } from "../../policy/assessment.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { credit, type GateStanding } from "../../policy/reviews/review.js";
import { expansionView } from "./amendment.js";
import { links } from "./links.js";
import { findWayForward, toCommands } from "./next.js";
import {
  describeMetric,
  describeOverall,
  LEGEND,
  listReasons,
  listSuites,
  type SuiteSummary,
} from "./scores.js";
import {
  aside,
  badge,
  card,
  code,
  type Line,
  link,
  list,
  next,
  quotation,
  section,
  small,
  table,
  text,
  title,
  toned,
  type View,
} from "./view.js";

/** A result from `show` has its diff, and is listed in full. */
export type Shown = EvaluationResult & { diff?: FileDiff[] };

type Decision = EvaluationResult["decisions"][number];

export const DONE = { approve: "approved", reject: "rejected", reopen: "reopened" };
export const SIGNED = "Signed; it counts once the recorder sees it";

const STALE = "The harness has a newer version now, so this can be neither approved nor applied.";
const UNCONFINED =
  "What it ran was not confined: the harness says sandbox: false, or none could start.";
const MOST_REASONS = 4;

/** For the terminal and Markdown. Every suggested command gets `flags`, such as " --harness eval". */
export function evaluationView(result: Shown, flags: string): View {
  const { id, verdict, reason, proposal_id, proposer, harness_version, expansion, diff } = result;
  const now = Math.max(Date.now(), Date.parse(result.timestamp));
  const isFull = diff !== undefined;
  const cases = listCases(result);
  const overall = describeOverall(result);
  const paths = result.changes.map(({ path, why }) => (why ? `${path} (${why})` : path));
  const particulars = [
    `${id}, ${shorten(proposal_id, 80)} by ${shorten(proposer, 40)}, harness ${harness_version}, base ${result.base.ref}`,
    `Changes ${someOf(paths, isFull ? 50 : 3)}`,
  ];
  const steps = (expansion?.steps ?? []).map(({ step, state }, at) => [
    String(at + 1),
    step,
    state === "failed" ? toned("bad", state) : state,
  ]);
  const gates = listGates(result).map((gate) => {
    const evidence = gate.evidence.map((each) => describeEvidence(each));
    return card(`Gate ${gate.id}`, describeGate(gate, now), list(evidence, isFull ? 100 : 5));
  });
  return [
    title(badge(verdict), `: ${reason}`),
    [result.problems, listRemarks(result)].map((lines) => list(lines, isFull ? 200 : 12)),
    overall !== null && text(overall),
    [...particulars, ...describeUsage(result)].map(aside),
    expansion && expansionView(expansion),
    section("Steps", table(["#", "step", "state"], steps)),
    listSuites(result, cases).map((suite) => suiteView(suite, result)),
    gates,
    isFull && claimsView(result),
    (isFull || result.decisions.length > 0) && historyView(result),
    diff?.map((file) => diffView(file)),
    next(...toCommands(findWayForward(result, cases).commands, flags)),
  ];
}

function suiteView(suite: SuiteSummary, { id, subjects, changes, diff }: Shown): View {
  const { heading, counts, rows, varies } = suite;
  const subjectOf = ({ subject }: { subject: string }): Line =>
    subjects.length > 1 &&
    changes.some(({ path }) => path !== subject) &&
    toned("dim", ` (${subject})`);
  const metrics = suite.metrics.map((metric) => {
    const { cells, difference, attempts, remark } = describeMetric(metric);
    const spread = varies ? [difference || "-", attempts || "-"] : [];
    return [metric.metric, ...cells, ...spread, [remark, subjectOf(metric)]];
  });
  const spread = varies ? ["difference", "attempts"] : [];
  const misses = rows.filter(isMiss).map((row) => [row.case, subjectOf(row), describeMiss(row)]);
  const unstable = rows.filter((row) => !row.flaky && CASE_FILTERS.unstable(row));
  return card(
    heading,
    counts,
    table(["metric", "baseline", "candidate", "minimum", ...spread, ""], metrics),
    varies && aside(LEGEND),
    diff
      ? list(misses, 200, ", in --format json")
      : list(misses, 10, `, in \`frostgate show ${id}\``),
    unstable.length > 0 &&
      text(`Unstable across attempts: ${someOf(unique(unstable.map((row) => row.case)), 10)}`),
  );
}

function describeMiss(row: CaseRow): Line {
  const { state, change, attempts = [] } = row;
  const failures = attempts.filter((outcome) => outcome === false).length;
  const isAlways = failures === attempts.length;
  const isAdjective = ["unknown", "worse", "too low", "flaky"].includes(state);
  const share = isAlways ? `all ${failures}` : `${failures} of ${attempts.length}`;
  const reasons = listReasons(row);
  return [
    isAdjective ? " is " : " ",
    state === "still fails" ? state : badge(state),
    failures > 0 && !isAdjective && (change === undefined || isAlways) && ` on ${share} attempts`,
    `: ${reasons.slice(0, MOST_REASONS).join("; ")}`,
    reasons.length > MOST_REASONS && `; and ${reasons.length - MOST_REASONS} more`,
  ];
}

/** All that qualifies the verdict. It is listed apart from the problems, so that they cannot hide it. */
export function listRemarks(result: EvaluationResult): Line[] {
  const { stale, outdated, merged, verdict, timed_out, base, expansion, sandbox } = result;
  const loosenings = expansion?.loosenings.length ?? 0;
  return [
    loosenings > 0 && toned("bad", `It loosens the harness in ${plural(loosenings, "way")}.`),
    merged && `${base.ref} holds this change already.`,
    stale && !merged && (verdict !== "REJECT" || timed_out) && STALE,
    outdated &&
      !stale &&
      `${base.ref} has moved since, so this must be evaluated again before it can be applied.`,
    ...describeUncounted(result),
    sandbox === false && toned("warn", UNCONFINED),
    ...result.notes,
  ].filter(Boolean);
}

/** What becomes of each signature that the recorder has not seen. */
export function describeUncounted(review: EvaluationResult | PendingReview): string[] {
  const uncounted = review.decisions.filter(({ counted }) => !counted);
  return unique(
    uncounted.map(({ decision, approver }) =>
      decision === "approve" && review.verdict !== "PENDING_HUMAN_REVIEW"
        ? `${approver} approved it, but the recorder did not see that while it was open, so it does not count.`
        : `${approver} ${DONE[decision]} it. ${SIGNED}.`,
    ),
  );
}

export function listGates(result: EvaluationResult): EvaluationResult["human_gates"]["details"] {
  return result.human_gates.details.map((gate) => ({
    ...gate,
    // A stale review waits for nobody.
    state: result.stale && gate.state === "open" ? "closed" : gate.state,
    // An expansion's evidence is its list of changes, which is shown with it.
    evidence: result.expansion === null ? gate.evidence : [],
  }));
}

/** Its approvals so far, and its deadline. */
export function describeGate(gate: GateStanding, now: number): string {
  const { state, signed, approvers, deadline, vouched = [] } = gate;
  const people = signed.map((name) => credit({ approver: name, vouched: vouched.includes(name) }));
  const names = signed.length === 0 ? "" : `: ${people.join(", ")}`;
  const count = `${signed.length} of ${plural(approvers, "approval")}${names}`;
  if (state === "open") return `${count}; ${timeLeft(Date.parse(deadline) - now)}`;
  if (state === "timed-out") return `${count}; timed out at ${describeTime(deadline)}`;
  return state === "approved" || signed.length > 0 ? count : "fired too";
}

export function describeEvidence({ text, path, line }: GateEvidence, href?: string): Line {
  return [path && [link(line === undefined ? path : `${path}:${line}`, href), ": "], text];
}

/** With the `result` that the file is part of, the page can mark the lines that fired its gates. */
export function diffView(file: FileDiff, result?: EvaluationResult, isWhole?: boolean): View {
  const why = result?.changes.find(({ path }) => path === file.path)?.why;
  const href = result && !isWhole ? links.diff(result.id, file.path) : undefined;
  return card(
    code(file.path),
    file.status,
    why !== undefined && aside(`Why it counts: ${why}.`),
    hidesSecret(file) && text(toned("bad", "You are not seeing all of this change.")),
    file.note !== undefined && aside(`Note: ${file.note}.`),
    { kind: "diff", file, gates: result?.human_gates.details ?? [], href },
  );
}

/** What the proposer and the auditors say. The proposer's words decide nothing. */
export function claimsView({ rationale, audits }: EvaluationResult): View {
  const votes = audits.map(({ auditor, vote, reason, configured }) => [
    `${auditor}${configured ? "" : " (as the proposer reports it)"}: ${vote}`,
    reason && `, ${reason}`,
  ]);
  const said = list(rationale.map(quotation));
  return [section("The proposer says", said), section("Auditors", list(votes))];
}

export function historyView(result: EvaluationResult): View {
  const { timestamp, proposer, decisions, applied, resubmissions, timeouts } = result;
  const events: { time: string; what: Line }[] = [
    { time: timestamp, what: `${proposer} submitted it` },
    ...resubmissions.map(({ time, proposer, proposal_id }) => ({
      time,
      what: `${proposer} submitted it again, as ${proposal_id}`,
    })),
    ...timeouts.map((time) => ({ time, what: "It timed out" })),
    ...decisions.map((each) => ({ time: each.time, what: describeDecision(each, decisions) })),
  ];
  if (applied !== null) {
    const { time, branch, commit } = applied;
    events.push({ time, what: `Applied to ${branch} as ${commit.slice(0, 12)}` });
  }
  events.sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
  const lines = events.map(({ time, what }) => [small(`${describeTime(time)}: `), what]);
  return section("History", list(lines));
}

function describeDecision(made: Decision, all: Decision[]): Line {
  const { decision, gates, reason, vouched, counted, round, kept_from } = made;
  const hasLapsed =
    decision === "approve" &&
    all.some((other) => other.decision === "reopen" && other.counted && other.round === round);
  return [
    `${credit(made)} ${DONE[decision]} ${decision === "approve" ? gates.join(", ") : "it"}`,
    vouched && `, in a comment as ${vouched.login}`,
    kept_from && ` (kept from ${kept_from})`,
    counted ? hasLapsed && " (lapsed when it was reopened)" : " (not yet seen by the recorder)",
    ": ",
    quotation(reason),
  ];
}

/** What the evaluation took, and then what each side takes. */
export function describeUsage({ usage, usage_by_side: sides }: EvaluationResult): string[] {
  const took = [plural(usage.calls, "call"), ...listAmounts({ cost: null, ...usage })];
  const side = (name: string, used: SideUsage | null | undefined): string[] => {
    const amounts = used ? listAmounts(used) : [];
    return amounts.length === 0 ? [] : [`${name}: ${amounts.join(", ")} to run each case once`];
  };
  return [
    ...(usage.calls > 0 ? [`Took ${took.join(", ")}`] : []),
    ...side("Baseline", sides?.baseline),
    ...side("Candidate", sides?.candidate),
  ];
}

function listAmounts({ input_tokens: input, output_tokens: output, cost }: SideUsage): string[] {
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
  const minutes = Math.floor((ms + 1000) / MINUTE_MS);
  return `${minutes < 1 ? "under a minute" : describeDuration(minutes * MINUTE_MS)} left`;
}

/** In UTC, like the archive. */
export function describeTime(at: string | number): string {
  return `${new Date(at).toISOString().slice(0, 16).replace("T", " ")} UTC`;
}
