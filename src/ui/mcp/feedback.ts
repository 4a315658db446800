// A result cut down to what an agent can act on, and to what fits its context.
import {
  type CaseDetail,
  type CaseRow,
  isMiss,
  trialsToCompare,
} from "../../commands/review/cases.js";
import { readPageData } from "../../commands/review/read.js";
import type { Practice } from "../../commands/try.js";
import type { ProjectOptions } from "../../measure/options.js";
import { cutAt } from "../../platform/words.js";
import { type EvaluationResult, sealHoldouts, suitesOf } from "../../policy/evaluation.js";
import { findWayForward } from "../report/next.js";
import { describeEvidence, listRemarks } from "../report/review.js";
import { listReasons } from "../report/scores.js";
import {
  type Actions,
  type AgentStep,
  compareSteps,
  describeStep,
  findExcerpt,
  findFile,
  findFirstDifference,
  isListFull,
  listChangedPaths,
} from "../report/steps.js";
import { plainText } from "../report/view.js";

const LONGEST_STEP = 200;
const PAGE = 10;
const MOST_LINES = 20;
const STEPS = 8;
const LONGEST_TEXT = 1_000;
/** The one case that an agent asks for by name may take the room of a whole page. */
const LONGEST_ALONE = PAGE * LONGEST_TEXT;

/** It names no reader, and a holdout gives the verdict, the word and nothing else. */
export async function readFeedback(
  id: string,
  options: ProjectOptions,
  offset: number = 0,
): Promise<object> {
  const choose = (all: CaseRow[], result: EvaluationResult): CaseRow[] =>
    listMisses(all, result).slice(offset, offset + PAGE);
  const { cases, details, ...read } = await readPageData(id, { ...options, choose });
  const result = sealHoldouts(read.result);
  const { verdict, reason, proposal_id, harness_version, human_gates, decisions } = result;
  const { word, overfit, candidate } = result.improvement_delta;
  const isSealed = candidate === null && word !== undefined;
  return {
    verdict,
    reason,
    next: findWayForward(result).advice,
    id: result.id,
    proposal_id,
    harness_version,
    problems: result.problems.slice(0, MOST_LINES),
    notes: listRemarks(result).map(plainText),
    misses: details.map(describeMiss),
    next_offset: offsetAfter(offset, listMisses(cases, result).length),
    suites: describeSuites(result),
    improvement_delta: isSealed ? { word, overfit } : result.improvement_delta,
    usage_by_side: result.usage_by_side,
    gates: human_gates.details.map(
      ({ id, state, approvers, signed, vouched, deadline, evidence }) => {
        const lines = evidence
          .slice(0, MOST_LINES)
          .map((each) => plainText(describeEvidence(each)));
        return { id, state, approvers, signed, vouched, deadline, evidence: lines };
      },
    ),
    decisions,
    expansion: result.expansion,
  };
}

export function practiceFeedback({ rows, ...totals }: Practice, offset: number = 0): object {
  const listed = rows.length <= PAGE ? rows : rows.filter(({ pass }) => pass !== true);
  const room = rows.length === 1 ? LONGEST_ALONE : LONGEST_TEXT;
  return {
    ...totals,
    cases: listed.slice(offset, offset + PAGE).map((row) => ({
      suite: row.suite,
      case: row.case,
      subject: row.subject,
      pass: row.pass,
      reasons: row.reasons.slice(0, MOST_LINES),
      input: clip(row.question, room),
      output: clip(row.shown, room),
      ...describeActions(row.transcript ?? {}, undefined, rows.length === 1 ? PAGE * STEPS : STEPS),
    })),
    next_offset: offsetAfter(offset, listed.length),
  };
}

/**
 * The misses of the suites that decided the verdict come first. An expansion lists none: its
 * suite is not yet approved, and could have been made of a holdout's file.
 */
function listMisses(cases: readonly CaseRow[], result: EvaluationResult): CaseRow[] {
  if (result.type === "expansion") return [];
  const suites = new Map(suitesOf(result));
  const isHarmless = ({ suite }: CaseRow): number => Number(suites.get(suite)?.status === "PASS");
  return cases.filter(isMiss).sort((a, b) => isHarmless(a) - isHarmless(b));
}

function describeMiss(miss: CaseDetail): object {
  const { baseline, candidate } = trialsToCompare(miss);
  const transcript = candidate?.transcript ?? undefined;
  return {
    suite: miss.suite,
    case: miss.case,
    subject: miss.subject,
    state: miss.state,
    attempts: miss.attempts,
    reasons: listReasons(miss).slice(0, MOST_LINES),
    input: miss.testCase && clip(miss.testCase.input, LONGEST_TEXT),
    output: transcript && clip(transcript.text, LONGEST_TEXT),
    ...(transcript && describeActions(transcript, baseline?.transcript ?? undefined, STEPS)),
  };
}

/** An agent's files, and `count` steps around the first difference from the baseline. */
export function describeActions(
  candidate: Actions,
  baseline: Actions | undefined,
  count: number,
): object {
  const rows = compareSteps(baseline ?? candidate, candidate);
  const first = findFirstDifference(rows);
  const start = findExcerpt(rows, count, first);
  const line = (step?: AgentStep): string | null =>
    step ? plainText(describeStep(step, LONGEST_STEP)) : null;
  const steps = rows.slice(start, start + count).map((row, at) => {
    if (row.isSame) return line(row.candidate);
    const sides = { baseline: line(row.baseline), candidate: line(row.candidate) };
    return start + at === first ? { first_difference: true, ...sides } : sides;
  });
  const files = listChangedPaths(baseline, candidate).map((path) => {
    const fate = (side: Actions): string | null =>
      findFile(side, path)?.status ?? (isListFull(side) ? "not kept" : null);
    return { path, baseline: baseline && fate(baseline), candidate: fate(candidate) };
  });
  return {
    ...(steps.length > 0 && { steps, steps_left_off: rows.length - steps.length }),
    ...(files.length > 0 && { changed_files: files.slice(0, MOST_LINES) }),
  };
}

function describeSuites(result: EvaluationResult): object[] {
  return suitesOf(result).map(([id, suite]) => {
    const { status, holdout, passed, failed, unknown, pass_rate } = suite;
    if (holdout) return { id, status, holdout };
    const metrics = "metrics" in suite ? suite.metrics : undefined;
    return { id, status, holdout, passed, failed, unknown, pass_rate, metrics };
  });
}

function offsetAfter(offset: number, total: number): number | null {
  return offset + PAGE < total ? offset + PAGE : null;
}

/** Keeps the lines as they are, since checks often count them. */
function clip(text: string, length: number): string {
  if (text.length <= length) return text;
  const kept = cutAt(text, length);
  return `${kept}… (${text.length - kept.length} more characters)`;
}
