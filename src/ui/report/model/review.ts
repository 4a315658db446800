// What a person is told of a review, and in which order. The terminal, Markdown, the page and the
// export only lay this out, so they cannot disagree.

import { type CaseRow, listCases } from "../../../commands/review/cases.js";
import { plural } from "../../../platform/words.js";
import type { EvaluationResult, ExpansionSummary, SideUsage } from "../../../policy/evaluation.js";
import type { Audit } from "../../../policy/situation.js";
import { type Command, type Line, toned } from "../view.js";
import { describeCriteria } from "./cases.js";
import { type GateModel, gateModel } from "./gates.js";
import { describeUncounted, type HistoryEvent, historyOf } from "./history.js";
import { nextCommands } from "./next.js";
import { describeOverall, type SuiteModel, suiteModels } from "./suites.js";

export interface ReviewModel {
  /** What stands against the change. */
  problems: string[];
  /** All else that qualifies the verdict, listed apart so that many problems cannot hide it. */
  remarks: Line[];
  /** What the evaluation took, and then what each side takes. */
  usage: string[];
  expansion: ExpansionModel | null;
  suites: SuiteModel[];
  overall: string | null;
  gates: GateModel[];
  votes: string[];
  history: HistoryEvent[];
  next: Command[];
}

export interface Reading {
  now: number;
  /** The flags that every suggested command needs, such as " --harness eval". */
  flags: string;
  /** Whether the reader has the diff in front of them. */
  isFull: boolean;
}

const STALE = "The harness has a newer version now, so this can be neither approved nor applied.";

export function reviewModel(
  result: EvaluationResult,
  reading: Reading,
  cases: readonly CaseRow[] = listCases(result),
): ReviewModel {
  const isExpansion = result.expansion !== null;
  return {
    problems: result.problems,
    remarks: [...caveatsOf(result), ...result.notes],
    usage: describeUsage(result),
    expansion: result.expansion && expansionModel(result.expansion),
    suites: suiteModels(result, cases),
    overall: isExpansion ? null : describeOverall(result.improvement_delta),
    // An expansion's evidence is its list of changes, which is shown with it.
    gates: result.human_gates.details.map((gate) =>
      gateModel(isExpansion ? { ...gate, evidence: [] } : gate, reading.now, result.stale),
    ),
    votes: result.audits.map(describeVote),
    history: historyOf(result),
    next: nextCommands(result, cases, reading),
  };
}

function caveatsOf(result: EvaluationResult): Line[] {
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
      toned("warn", "The harness says sandbox: false, so what it ran was not confined."),
  ].filter((caveat) => caveat !== false);
}

function describeVote({ auditor, vote, reason, configured }: Audit): string {
  return `${auditor}${configured ? "" : " (as the proposer reports it)"}: ${vote}${reason && `, ${reason}`}`;
}

function describeUsage({ usage, usage_by_side: sides }: EvaluationResult): string[] {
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
    ...(cost === null
      ? []
      : [`$${cost > 0 && cost < 0.1 ? cost.toPrecision(2) : cost.toFixed(2)}`]),
  ];
}

export interface ExpansionModel extends Pick<ExpansionSummary, "type" | "justification" | "steps"> {
  versions: string;
  /** Each continues the word "it". */
  changes: { text: string; loosens: boolean }[];
  retired: RetiredTest[];
}

export interface RetiredTest {
  title: string;
  input: string | undefined;
  checks: string[];
  /** The proposer's own words. */
  reason: string;
}

export function expansionModel(expansion: ExpansionSummary): ExpansionModel {
  const { type, justification, steps, changes, loosenings, retired = [] } = expansion;
  return {
    type,
    justification,
    steps,
    versions: `harness ${expansion.from_version} to ${expansion.to_version}`,
    changes: changes.map((change) => ({
      text: change,
      loosens: loosenings.includes(change),
    })),
    retired: retired.map(({ suite, case: id, name, input, criteria = [], reason }) => ({
      title: `Retires ${id} of ${suite}${name === undefined ? "" : `: ${name}`}`,
      input,
      checks: describeCriteria(criteria),
      reason,
    })),
  };
}
