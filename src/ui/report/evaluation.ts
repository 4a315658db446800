// A review for the terminal and Markdown: the verdict, why, the scores, the gates, what to type next.
import { CASE_FILTERS, type CaseRow, isMiss, listCases } from "../../commands/review/cases.js";
import type { FileDiff } from "../../platform/git/diff.js";
import { shorten, someOf, unique } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { expansionView } from "./amendment.js";
import { evaluationTests, renderJunit } from "./junit.js";
import { findWayForward, toCommands } from "./next.js";
import { renderMarkdown, renderTerminal } from "./render.js";
import {
  claimsView,
  describeEvidence,
  describeGate,
  describeUsage,
  diffView,
  historyView,
  listGates,
  listRemarks,
} from "./review.js";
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
  type Line,
  list,
  next,
  section,
  table,
  text,
  title,
  toned,
  type View,
} from "./view.js";

/** A result from `show` has its diff, and is listed in full. */
export type Shown = EvaluationResult & { diff?: FileDiff[] };

const MOST_REASONS = 4;

/** A result as the command line prints it. */
export function renderResult(result: Shown, format?: "text" | "markdown" | "junit"): string {
  if (format === "junit") return renderJunit(evaluationTests(result));
  const view = evaluationView(result, "");
  return format === "markdown" ? renderMarkdown(view) : renderTerminal(view, false);
}

/** `flags` are those that every suggested command needs, such as " --harness eval". */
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

function suiteView(suite: SuiteSummary, { id, subjects, diff }: Shown): View {
  const { heading, counts, rows, varies } = suite;
  const subjectOf = ({ subject }: { subject: string }): Line =>
    subjects.length > 1 && toned("dim", ` (${subject})`);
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
