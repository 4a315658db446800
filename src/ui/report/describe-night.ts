// A night in words, for the terminal, Markdown and the page alike.
import {
  FATES,
  type Fate,
  type Idea,
  type Levels,
  type Night,
  STOPS,
} from "../../improve/night.js";
import { describeDuration, figure, plural, signed, someOf } from "../../platform/words.js";
import { describeDollars, describeEvidence, describeGate, listRemarks } from "./describe-review.js";
import { findStage, nextCommands, recovery, type Suggestion } from "./next.js";
import {
  blocks,
  type Command,
  type Line,
  list,
  type Tone,
  text,
  toned,
  type View,
} from "./view.js";

interface Outcome {
  headline: string;
  sentences: string[];
  remarks: Line[];
}

export const CHOOSING =
  "These scores chose the ideas, so they flatter. Only the final test counts.";

/** An idea that only did not help has no colour. */
export const FATE_TONES: Partial<Record<Fate, Extract<Tone, "good" | "bad" | "warn">>> = {
  kept: "good",
  broke_test: "bad",
  copied: "bad",
  crashed: "warn",
  timed_out: "warn",
  unusable: "warn",
};

const MOST_EVIDENCE = 5;

export function score(value: number | null): string {
  return value === null ? "-" : figure(value);
}

export function describeOutcome(night: Night): Outcome {
  const { reason, gain, evaluation, cases } = night;
  const remarks = evaluation ? [...evaluation.problems, ...listRemarks(evaluation)] : [];
  const outcome = {
    headline: reason,
    sentences: describeKept(night),
    remarks: [...remarks, ...night.notes],
  };
  if (!gain?.interval || gain.delta === null) return outcome;
  const { word, delta, interval, baseline, candidate } = gain;
  const size = `${signed(delta)} [${signed(interval.low)}, ${signed(interval.high)}]`;
  const where = cases.split ? "the cases that were set aside" : "the holdout";
  const moved = `The final test went from ${score(baseline)} to ${score(candidate)} on ${where}, in fresh trials.`;
  return {
    ...outcome,
    headline: night.verdict === "REJECT" ? `${reason}, ${size}` : `${word}, ${size}`,
    sentences: [moved, ...outcome.sentences],
  };
}

function describeKept({ ideas, branch, verdict, evaluation, base }: Night): string[] {
  if (evaluation === null) return [];
  const kept = ideas.filter(({ fate }) => fate === "kept").length;
  const count = `It kept ${kept} of ${plural(ideas.length, "idea")}`;
  if (branch === null) return [`${count}. The change below did not pass, so there is no branch.`];
  if (verdict === "REJECT") return [`${count}. Do not merge their branch, ${branch}.`];
  const hasLanded = evaluation.applied !== null || evaluation.merged;
  if (hasLanded)
    return [`${count}, which have landed on ${evaluation.applied?.branch ?? base.ref}.`];
  return [`${count}, on the branch ${branch}.`];
}

export function describeFate({ fate, detail }: Idea): string {
  // What was copied is listed with all else that is not allowed.
  return detail === "" || fate === "copied" ? FATES[fate] : `${FATES[fate]}: ${detail}`;
}

/** The scores of the best version at the start and after each round. Several subjects have no one score. */
export function bestSoFar({ start, ideas, subjects }: Night): Levels[] {
  let best = start;
  const later = ideas.map(({ fate, practice, holdout }) => {
    if (fate === "kept") best = { practice, holdout };
    return best;
  });
  return subjects.length === 1 ? [start, ...later] : [];
}

/** The tenths around some scores, so that a small move can be seen. */
export function findRange(values: readonly (number | null)[]): [number, number] {
  const known = values.filter((value) => value !== null);
  if (known.length === 0) return [0, 1];
  const low = Math.min(Math.floor(Math.min(...known) * 10), 9);
  return [low / 10, Math.max(Math.ceil(Math.max(...known) * 10), low + 1) / 10];
}

/** Each gate that still holds the branch, with the rounds that brought it. */
export function concernsView({ needs_person: concerns, evaluation }: Night): View {
  if (evaluation === null || !["open", "timed-out"].includes(findStage(evaluation))) return [];
  return concerns.flatMap(({ id, evidence, rounds }) => {
    const gate = evaluation.human_gates.details.find((each) => each.id === id);
    if (gate === undefined || gate.state === "approved") return [];
    const named = `${rounds.length === 1 ? "round" : "rounds"} ${someOf(rounds.map(String))}`;
    const standing = toned("dim", ` (${describeGate(gate, Date.now())})`);
    return blocks(
      text(
        toned("strong", id),
        `, for ${rounds.length > 0 ? named : "the whole change"}`,
        standing,
      ),
      list(evidence.map(describeEvidence), MOST_EVIDENCE),
    );
  });
}

/** All that the proposer did and may not. None of it is in the change. */
export function listForbidden({ ideas }: Night): string[] {
  return ideas.flatMap(({ round, fate, detail, refused }) => [
    ...refused.map(({ path, why }) => `Round ${round} changed ${path}. That was left out: ${why}`),
    ...(fate === "copied" ? [`Round ${round} was dropped unrun: ${detail}`] : []),
  ]);
}

export function describeCost(night: Night): string[] {
  const { id, calls, calls_by_use: use, cost, started, ended, stopped, proposer } = night;
  const money = cost === null ? "" : ` and ${describeDollars(cost)}`;
  const time = ended && ` took ${describeDuration(Date.parse(ended) - Date.parse(started))}, and`;
  return [
    `${plural(calls, "call")}${money}: ${use.proposing} to propose (${proposer}), ${use.choosing} to choose, ${use.final_test} for the final test.`,
    ...(stopped === null ? [] : [`Night ${id}${time} stopped because ${STOPS[stopped]}.`]),
  ];
}

export function nextAfter({ branch, evaluation, ended }: Night, flags: string): Command[] {
  if (evaluation === null || ended === null) return [];
  const show = {
    command: `frostgate show ${evaluation.id}${flags}`,
    purpose: "the final test's scores",
  };
  if (branch !== null) return [show, ...nextCommands(evaluation, [], { flags, isFull: true })];
  const recover = evaluation.improvement_delta.word === "better" ? recovery(evaluation) : [];
  const ways: Suggestion[] =
    recover.length > 0
      ? [...recover, [`evaluate --again ${evaluation.id}`, "then proposes this change anew"]]
      : [["doctor", "what gain the suites can show"]];
  return [
    show,
    ...ways.map(([words, purpose]) => ({ command: `frostgate ${words}${flags}`, purpose })),
  ];
}
