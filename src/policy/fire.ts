import type { Gate, GateEvidence } from "../domain/gate.js";
import { compileGlobs } from "../platform/globs.js";
import { nameKey, quote } from "../platform/words.js";
import { movesOf } from "./movement.js";
import type { Scored } from "./scoring/score.js";
import type { Audit, Situation } from "./situation.js";
import { usageGrowth } from "./usage.js";

/** A situation whose suites have been scored. */
export interface ScoredSituation extends Situation {
  scored: readonly Scored[];
}

/** Why a gate fires. Empty if it does not. */
export function evidenceFor({ id, when }: Gate, situation: ScoredSituation): GateEvidence[] {
  const { facts } = situation;
  const signals = { interface: facts.interface, risk: facts.risk, novelty: novelTypes(situation) };
  const [paths, types] = [compileGlobs(when.paths ?? []), compileGlobs(when.change_types ?? [])];
  const objections = votesOf(facts.audits, ["object"]);
  return [
    ...(when.signals ?? []).flatMap((signal) => signals[signal]),
    ...facts.files
      .filter(({ path, zone }) => zone !== "ignored" && paths.matches(path))
      .map(({ path, status }) => ({ text: `it is ${status}`, path })),
    ...(Object.hasOwn(facts.patterns, id) ? (facts.patterns[id] ?? []) : []),
    ...facts.change_types
      .filter(types.matches)
      .map((type) => ({ text: `the change is of type ${type}` })),
    ...(when.metric_movement === undefined ? [] : movements(situation, when.metric_movement)),
    ...(when.usage_growth === undefined ? [] : usageGrowth(situation.subjects, when.usage_growth)),
    ...(facts.judged && Object.hasOwn(facts.judged, id) ? (facts.judged[id] ?? []) : []),
    ...(objections.length >= (when.objections ?? Infinity) ? objections : []).map(
      ({ auditor, reason }) => ({
        text: `${auditor} objects${reason === "" ? "" : `: ${quote(reason, 200)}`}`,
      }),
    ),
  ];
}

/** One audit for each distinct auditor that cast one of these votes. Another vote cancels nothing. */
export function votesOf(audits: readonly Audit[], votes: readonly Audit["vote"][]): Audit[] {
  return [
    ...new Map(
      audits
        .filter(({ vote }) => votes.includes(vote))
        .map((audit) => [nameKey(audit.auditor), audit]),
    ).values(),
  ];
}

function novelTypes({ harness, facts, history }: ScoredSituation): GateEvidence[] {
  return facts.change_types
    .filter(
      (type) =>
        !harness.settings.known_change_types.includes(type) && !history.acceptedTypes.has(type),
    )
    .map((type) => ({ text: `no change of type ${type} has been accepted before` }));
}

function movements(situation: ScoredSituation, share: number): GateEvidence[] {
  return situation.scored
    .filter(({ suite }) => suite.kind === "benchmark")
    .flatMap((scored) =>
      [...scored.candidate.metrics.keys()].flatMap((metric) =>
        movesOf(situation, scored, metric, share)
          .slice(0, 1)
          .map(({ text }) => ({
            text: `${metric} of ${scored.suite.id} ${text}`,
            path: scored.of.subject,
          })),
      ),
    );
}
