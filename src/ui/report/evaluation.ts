// A review for the terminal and Markdown: the verdict, why, the scores, the gates, what to type next.

import type { CaseRow } from "../../commands/review/cases.js";
import type { FileDiff } from "../../platform/git/diff.js";
import { plural, quote, shorten, someOf } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { reasonsFor, STATE_TONES } from "./model/cases.js";
import { describeEvidence } from "./model/gates.js";
import { describeTime, type HistoryEvent } from "./model/history.js";
import { type ExpansionModel, reviewModel } from "./model/review.js";
import { type Actions, compareFiles, compareSteps, type StepView, stepsOf } from "./model/steps.js";
import type { Figure, MetricModel, SuiteModel } from "./model/suites.js";
import {
  type Block,
  badge,
  heading,
  type Line,
  list,
  next,
  type Span,
  section,
  table,
  text,
  title,
  toned,
  type View,
} from "./view.js";

export interface EvaluationViewOptions {
  now: number;
  /** The flags that every suggested command needs, such as " --harness eval". */
  flags: string;
  /** Given by `show`, which also lists more of everything. */
  diff?: readonly FileDiff[] | undefined;
}

export function evaluationView(result: EvaluationResult, options: EvaluationViewOptions): View {
  const { id, verdict, reason, subjects, rationale, decisions } = result;
  const isFull = options.diff !== undefined;
  const model = reviewModel(result, { ...options, isFull });
  const listing = {
    namesSubjects: subjects.length > 1,
    mostMisses: isFull ? 200 : 10,
    rest: isFull ? ", in --format json" : `, in \`frostgate show ${id}\``,
  };
  return [
    title(badge(verdict), `: ${reason}`),
    ...[model.problems, model.remarks].flatMap((lines) => list(lines, isFull ? 200 : 12)),
    ...[...particulars(result, isFull), ...model.usage].map((line) => text(toned("dim", line))),
    ...(model.expansion === null ? [] : expansionView(model.expansion)),
    ...model.suites.flatMap((suite) => suiteView(suite, listing)),
    ...(model.overall === null ? [] : [heading("Overall"), text(model.overall)]),
    ...model.gates.flatMap((gate) => [
      heading(`Gate ${gate.id}`, toned("dim", ` (${gate.standing})`)),
      ...list(gate.evidence.map(describeEvidence), isFull ? 100 : 5),
    ]),
    ...section("The proposer's rationale", isFull ? list(rationale) : []),
    ...section("Auditors", isFull ? list(model.votes) : []),
    ...section("History", isFull || decisions.length > 0 ? list(model.history.map(eventLine)) : []),
    ...(options.diff ?? []).flatMap((file): Block[] => [
      heading(file.path, toned("dim", ` (${file.note ?? file.status})`)),
      { kind: "diff", file },
    ]),
    ...next(model.next),
  ];
}

function particulars(result: EvaluationResult, isFull: boolean): string[] {
  const { id, proposal_id, proposer, harness_version, base, changes } = result;
  const paths = changes.map(({ path, why }) => (why === undefined ? path : `${path} (${why})`));
  return [
    `${id}, ${shorten(proposal_id, 80)} by ${shorten(proposer, 40)}, harness ${harness_version}, base ${base.ref}`,
    `Changes ${someOf(paths, isFull ? 50 : 3)}`,
  ];
}

function expansionView(expansion: ExpansionModel): Block[] {
  const { type, versions, justification, changes, retired, steps } = expansion;
  return [
    heading(`${type}: ${versions}`),
    text(`Justification: ${justification}`),
    ...list(
      changes.map(({ text: change, loosens }) =>
        loosens ? [toned("bad", "Loosening"), `: it ${change}`] : `It ${change}`,
      ),
    ),
    ...retired.flatMap(({ title: name, input, checks, reason }) => [
      heading(name),
      ...(input === undefined ? [] : [text(`Input: ${quote(input, 2000)}`)]),
      ...list(checks),
      text(`The proposer says: ${quote(reason, 2000)}`),
    ]),
    heading("Steps"),
    ...table(
      ["#", "step", "state"],
      steps.map(({ step, state }, at) => [
        String(at + 1),
        step,
        state === "failed" ? toned("bad", state) : state,
      ]),
    ),
  ];
}

function eventLine({ time, what, quoted }: HistoryEvent): string {
  return `${describeTime(time)}: ${what}${quoted === undefined ? "" : `: ${quoted}`}`;
}

// A suite's scores and misses, for the terminal and Markdown.

export { describeSignificance } from "./model/suites.js";

export interface SuiteViewOptions {
  namesSubjects: boolean;
  mostMisses: number;
  /** Where the misses that were left off can be seen. */
  rest: string;
}

const MOST_REASONS = 4;

export function suiteView(suite: SuiteModel, options: SuiteViewOptions): Block[] {
  const { id, status, counts, metrics, legend, misses, unstable } = suite;
  const varies = legend !== null;
  const noise = varies ? ["difference", "attempts"] : [];
  return [
    heading(
      badge(status),
      ` ${id}`,
      toned("dim", ` (${counts.map((group) => group.join(", ")).join("; ")})`),
    ),
    ...table(
      ["metric", "baseline", "candidate", "minimum", ...noise, ""],
      metrics.map((metric) => metricRow(metric, varies)),
    ),
    ...(varies ? [text(toned("dim", legend))] : []),
    ...list(
      misses.map((miss) => missLine(miss, options)),
      options.mostMisses,
      options.rest,
    ),
    ...(unstable.length > 0 ? [text(`Unstable across attempts: ${someOf(unstable, 10)}`)] : []),
  ];
}

function metricRow(metric: MetricModel, varies: boolean): Line[] {
  const { values, baseline, candidate, minimum, difference, attempts, remark, subject } = metric;
  const cell = ({ value, interval }: Figure): Line =>
    interval === null ? value : [value, toned("dim", ` ${interval}`)];
  return [
    values.metric,
    cell(baseline),
    cell(candidate),
    minimum,
    ...(varies ? [difference === null ? "-" : cell(difference), attempts ?? "-"] : []),
    [
      toned(values.status === "FAIL" ? "bad" : "warn", remark ?? ""),
      toned("dim", subject === null ? "" : `${remark === null ? "" : " "}(${subject})`),
    ],
  ];
}

function missLine(row: CaseRow, { namesSubjects }: SuiteViewOptions): Line {
  const { case: id, subject, state, attempts = [] } = row;
  const failures = attempts.filter((outcome) => outcome === false).length;
  const share =
    failures === attempts.length ? `all ${failures}` : `${failures} of ${attempts.length}`;
  const isAdjective = state === "unknown" || state === "worse" || state === "flaky";
  const word = isAdjective ? `is ${state}` : state;
  const reasons = reasonsFor(row);
  const rest = reasons.length > MOST_REASONS ? [`and ${reasons.length - MOST_REASONS} more`] : [];
  return [
    `${id}${namesSubjects ? ` (${subject})` : ""} `,
    state === "still fails" ? word : toned(STATE_TONES[state], word),
    failures > 0 && !isAdjective && (row.change === undefined || failures === attempts.length)
      ? ` on ${share} attempts`
      : "",
    `: ${[...reasons.slice(0, MOST_REASONS), ...rest].join("; ")}`,
  ];
}

// An agent's steps and the files that it changed, for the terminal and Markdown.

const MOST_FILES = 50;

/** `room` limits each step, in characters. With `baseline`, a step that differs names its side. */
export function stepsView(candidate: Actions, room: number, baseline?: Actions): Block[] {
  const steps =
    baseline?.trajectory === undefined
      ? stepsOf(candidate).map((step) => stepLine(step, room))
      : comparedLines(baseline, candidate, room);
  const files = compareFiles(baseline ?? {}, candidate).map((file): Line => {
    const now = `${file.path}: ${file.candidate?.status ?? "not changed"}`;
    return baseline === undefined || file.baseline?.status === file.candidate?.status
      ? now
      : [now, toned("dim", ` (baseline: ${file.baseline?.status ?? "not changed"})`)];
  });
  return [
    ...(steps.length > 0 ? [text(toned("strong", "Steps")), ...list(steps)] : []),
    ...(files.length > 0 ? [text(toned("strong", `${plural(files.length, "file")} changed`))] : []),
    ...list(files, MOST_FILES),
  ];
}

function comparedLines(baseline: Actions, candidate: Actions, room: number): Line[] {
  const { rows, firstDifference } = compareSteps(baseline, candidate);
  return rows.flatMap((row, at): Line[] => {
    if (row.isSame && row.candidate) return [stepLine(row.candidate, room)];
    const sides = (["baseline", "candidate"] as const).flatMap((side) => {
      const step = row[side];
      return step === undefined ? [] : [[toned("dim", `${side} `), ...stepLine(step, room)]];
    });
    return at === firstDifference?.row
      ? [toned("warn", `${firstDifference.label}:`), ...sides]
      : sides;
  });
}

function stepLine(
  { number, kind, actor, text: said, output, failed }: StepView,
  room: number,
): Span[] {
  const start = toned("dim", `step ${number} `);
  if (kind === "message") return [start, `${actor}: ${shorten(said, room)}`];
  const failure = failed ? [" ", toned("bad", "failed"), `: ${shorten(output, room)}`] : [];
  return [start, toned("strong", shorten(actor, 80)), ` ${shorten(said, room)}`, ...failure];
}
