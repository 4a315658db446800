// The conditions that read the change itself, and what models and auditors said of it.
import * as z from "zod";
import { DIFF_PATTERN_FLAGS, type GateEvidence } from "../../../domain/gate.js";
import { lookUp } from "../../../platform/collections.js";
import { filledText, list, regexProblem, whole } from "../../../platform/formats/fields.js";
import { compileGlobs } from "../../../platform/globs.js";
import { quote } from "../../../platform/words.js";
import { type Audit, type Situation, votesOf } from "../../situation.js";
import { gateCondition } from "../condition.js";

export const paths = gateCondition({
  key: "paths",
  schema: list(filledText, 1).describe("Globs for changed files."),
  reads: "change",
  test(globs, { facts }) {
    const { matches } = compileGlobs(globs);
    return facts.files
      .filter(({ path, zone }) => zone !== "ignored" && matches(path))
      .map(({ path, status }) => ({ text: `it is ${status}`, path }));
  },
});

export const changeTypes = gateCondition({
  key: "change_types",
  schema: list(filledText, 1).describe("Types of change, such as `skills/delete` or `*/add`."),
  reads: "change",
  test: (globs, { facts }) =>
    facts.change_types
      .filter(compileGlobs(globs).matches)
      .map((type) => ({ text: `the change is of type ${type}` })),
});

const diffPattern = filledText.superRefine((pattern, context) => {
  const message = regexProblem(pattern, DIFF_PATTERN_FLAGS);
  if (message !== null) context.addIssue({ code: "custom", message });
});

export const diffPatterns = gateCondition({
  key: "diff_patterns",
  schema: list(diffPattern, 1).describe(
    "Regular expressions for added or removed lines, in any letter case. One that times out has matched.",
  ),
  reads: "change",
  // Whether a pattern times out could differ in a replay, so the facts hold its matches.
  test: (_patterns, { facts }, { id }) => lookUp(facts.patterns, id) ?? [],
});

export const judge = gateCondition({
  key: "judge",
  schema: filledText.describe(
    "A statement about the change. The gate fires unless the judge answers no.",
  ),
  reads: "change",
  // The judge's answer could differ in a replay, so the facts hold it.
  test: (_statement, { facts }, { id }) => lookUp(facts.judged, id) ?? [],
});

export const objections = gateCondition({
  key: "objections",
  schema: whole(1).describe("How many distinct auditors must object."),
  reads: "change",
  test: (least, { facts }) => describeObjections(least, facts.audits),
  phrases: ["3+ auditors disagree on change"],
  fromPhrase(phrase) {
    const count = /^([1-9]\d*)\+ auditors disagree on change$/.exec(phrase)?.[1];
    return count === undefined ? undefined : Number(count);
  },
});

/** Empty unless at least so many auditors object. */
export function describeObjections(least: number, audits: readonly Audit[]): GateEvidence[] {
  const votes = votesOf(audits, ["object"]);
  return (votes.length < least ? [] : votes).map(({ auditor, reason }) => ({
    text: `${auditor} objects${reason === "" ? "" : `: ${quote(reason, 200)}`}`,
  }));
}

const SIGNAL_PHRASES = [
  ["interface", "Interface modification detected"],
  ["risk", "Security-related OR core logic change"],
  ["novelty", "First-time change type detected"],
] as const;

export const signals = gateCondition({
  key: "signals",
  schema: list(z.enum(SIGNAL_PHRASES.map(([name]) => name)), 1).describe(
    "Built-in detectors that find something.",
  ),
  reads: "change",
  test: (names, situation, { id, when }) => [
    ...names.flatMap((name) =>
      name === "novelty" ? novelTypes(situation) : situation.facts[name],
    ),
    // What a model found when it read for risk, though the gate names no statement.
    ...(when.judge === undefined ? (lookUp(situation.facts.judged, id) ?? []) : []),
  ],
  phrases: SIGNAL_PHRASES.map(([, phrase]) => phrase),
  fromPhrase(phrase) {
    const [name] = SIGNAL_PHRASES.find(([, known]) => known.toLowerCase() === phrase) ?? [];
    return name && [name];
  },
});

function novelTypes({ harness, facts, history }: Situation): GateEvidence[] {
  return facts.change_types
    .filter(
      (type) =>
        !harness.settings.known_change_types.includes(type) && !history.acceptedTypes.has(type),
    )
    .map((type) => ({ text: `no change of type ${type} has been accepted before` }));
}
