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
import { cutAt, shorten } from "../../platform/words.js";
import { type EvaluationResult, sealHoldouts, suitesOf } from "../../policy/evaluation.js";
import { describeEvidence, listRemarks } from "../report/describe-review.js";
import { reasonsFor } from "../report/describe-scores.js";
import {
  type Actions,
  compareFiles,
  compareSteps,
  excerptOf,
  isListFull,
  type StepView,
} from "../report/differences.js";
import { findStage } from "../report/next.js";
import { spansOf } from "../report/view.js";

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
  const {
    result: whole,
    cases,
    details,
  } = await readPageData(id, {
    ...options,
    choose: (all, detail) => listMisses(all, detail).slice(offset, offset + PAGE),
  });
  const result = sealHoldouts(whole);
  const { verdict, reason, proposal_id, harness_version, human_gates, decisions } = result;
  const { word, overfit, candidate } = result.improvement_delta;
  const isSealed = candidate === null && word !== undefined;
  return {
    verdict,
    reason,
    next: nextStep(result),
    id: result.id,
    proposal_id,
    harness_version,
    problems: result.problems.slice(0, MOST_LINES),
    notes: listRemarks(result).map((line) =>
      spansOf(line)
        .map(({ text }) => text)
        .join(""),
    ),
    misses: details.map(describeMiss),
    next_offset: offsetAfter(offset, listMisses(cases, result).length),
    suites: describeSuites(result),
    improvement_delta: isSealed ? { word, overfit } : result.improvement_delta,
    usage_by_side: result.usage_by_side,
    gates: human_gates.details.map((gate) => ({
      id: gate.id,
      state: gate.state,
      approvers: gate.approvers,
      signed: gate.signed,
      ...(gate.vouched && { vouched: gate.vouched }),
      deadline: gate.deadline,
      evidence: gate.evidence.slice(0, MOST_LINES).map(describeEvidence),
    })),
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
    reasons: reasonsFor(miss).slice(0, MOST_LINES),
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
  const comparison = compareSteps(baseline ?? candidate, candidate);
  const { rows, firstDifference } = comparison;
  const { start, end } = excerptOf(comparison, count);
  const steps = rows.slice(start, end).map((row, at) =>
    row.isSame
      ? describeStep(row.candidate)
      : {
          ...(start + at === firstDifference?.row && { first_difference: true }),
          baseline: describeStep(row.baseline),
          candidate: describeStep(row.candidate),
        },
  );
  const fateOn = ({ changed }: Actions, file: { status: string } | undefined): string | null =>
    file?.status ?? (isListFull(changed) ? "not kept" : null);
  const files = compareFiles(baseline ?? {}, candidate).map((file) => ({
    path: file.path,
    ...(baseline && { baseline: fateOn(baseline, file.baseline) }),
    candidate: fateOn(candidate, file.candidate),
  }));
  return {
    ...(steps.length > 0 && { steps, steps_left_off: rows.length - steps.length }),
    ...(files.length > 0 && { changed_files: files.slice(0, MOST_LINES) }),
  };
}

function describeStep(step: StepView | undefined): string | null {
  if (step === undefined) return null;
  const { number, kind, actor, text, output, failed } = step;
  const what = `${shorten(actor, 80)}${kind === "message" ? ":" : ""} ${shorten(text, LONGEST_STEP)}`;
  return `step ${number} ${what}${failed ? ` failed: ${shorten(output, LONGEST_STEP)}` : ""}`;
}

function describeSuites(result: EvaluationResult): object[] {
  return suitesOf(result).map(([id, suite]) => ({
    id,
    status: suite.status,
    holdout: suite.holdout,
    ...(!suite.holdout && {
      passed: suite.passed,
      failed: suite.failed,
      unknown: suite.unknown,
      pass_rate: suite.pass_rate,
      ...("metrics" in suite && { metrics: suite.metrics }),
    }),
  }));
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

/** The way forward, in terms of the tools that an agent has. */
export function nextStep(result: EvaluationResult): string {
  const { id, type, applied, deadline, base } = result;
  const submit = type === "expansion" ? "expand" : "evaluate";
  const again = type === "expansion" ? "expand again" : `evaluate with \`again\` set to ${id}`;
  switch (findStage(result)) {
    case "applied":
      return `Nothing. It is on ${applied?.branch} as ${applied?.commit}.`;
    case "merged":
      return `Nothing. ${base.ref} holds it already.`;
    case "replaced":
      return `Call status with the id ${result.replaced_by}.`;
    case "stale":
      return `The harness has a newer version. Call rules, then ${again}.`;
    case "outdated":
      return `${base.ref} has moved, so it cannot be applied as it is. Call ${again}.`;
    case "accepted":
      return `It may land. \`frostgate apply ${id}\` commits exactly this change onto ${base.ref}. Any further edit needs its own verdict.`;
    case "may-run":
      return `A person has let it run. For its verdict, call ${again}.`;
    case "awaits-recorder":
      return "It is signed, which counts once the recorder sees it. Call status later.";
    case "open":
      return `A person must approve it by ${deadline}, or it is rejected. Tell your user the id, and call status later. Submitting it again changes nothing.`;
    case "timed-out":
      return `Nobody decided in time. Ask your user to have an approver reopen ${id}.`;
    case "vetoed":
      return `A person rejected it. Answer the reason in \`decisions\` with a different change, then call ${submit}.`;
    case "request-refused":
      return "Standards only rise. Remove what `problems` lists from the request, then call expand.";
    case "touches-harness":
      return "Restore the files in `problems` to how they are on the base, then call evaluate. To change the harness, call expand.";
    case "no-better":
      return "It is not shown to help, and nothing is held against it. Build on it or try another idea, check with try, then call evaluate. Small gains can be proposed together.";
    case "failed":
      return howToFix(result);
  }
}

function howToFix(result: EvaluationResult): string {
  const failed = suitesOf(result).filter(([, { status }]) => status === "FAIL");
  const hidden = failed.filter(([, { holdout }]) => holdout).map(([id]) => id);
  const steps = [
    hidden.length < failed.length &&
      "Fix what the `reasons` in `misses` describe, starting with the cases that regressed, and check with try.",
    hidden.length > 0 &&
      `The cases of ${hidden.join(", ")} are held out, so look for general behaviour that the change loses.`,
    "Then call evaluate.",
  ];
  return steps.filter(Boolean).join(" ");
}
