// The evidence gate: what the harness cannot vouch for goes to a person.

import type { GateEvidence } from "../domain/gate.js";
import { type Harness, isAdaptive } from "../domain/harness.js";
import { figure, plural, unique } from "../platform/words.js";
import { describeObjections } from "./gates/conditions/change.js";
import { metricsWith, nameTests, type Scored, statusOfAll, testsWith } from "./scoring/score.js";
import { type Doubt, type Facts, type ScoredSituation, votesOf } from "./situation.js";

export function reverted({ reverts }: ScoredSituation): GateEvidence[] {
  return reverts === undefined
    ? []
    : [{ text: `it reverts ${reverts}, which always needs a person` }];
}

export function unvouchedFiles({ facts }: ScoredSituation): GateEvidence[] {
  return facts.doubts;
}

export const unknowns = inEachSuite((scored) => {
  const { suite, candidate } = scored;
  const tests = testsWith(scored, "UNKNOWN");
  const metrics = metricsWith(scored, "UNKNOWN").map((metric) => {
    const { value = null, floor = 0 } = candidate.metrics.get(metric) ?? {};
    return value === null
      ? `${metric} of ${suite.id} is unknown`
      : `${metric} of ${suite.id} meets its minimum only with unknowns left out, and could be as low as ${figure(floor)}`;
  });
  const text = `${suite.id} has ${plural(tests.length, "test")} with an unknown result`;
  return tests.length === 0 ? metrics : [text + nameTests(suite, tests)];
});

/** An optional test excuses a failure that the base has too. A new subject has no base. */
export const unexcused = inEachSuite(({ suite, baseline, candidate }) => {
  if (baseline !== null || suite.kind !== "regression") return [];
  const tests = candidate.cases.filter(
    ({ pass }, at) => pass === false && !suite.cases[at]?.mustPass,
  );
  const text = `it is new, and fails ${plural(tests.length, "optional test")} of ${suite.id}`;
  return tests.length === 0 ? [] : [text + nameTests(suite, tests)];
});

export const unsureTests = inEachSuite((scored) => {
  const { suite, of } = scored;
  const tests = testsWith(scored, "UNSURE");
  if (tests.length === 0) return [];
  const why = isAdaptive(of.target)
    ? "and the attempts could not show that the base does as badly"
    : "that the base passed lately, or gave no answer to";
  const text = `it fails ${plural(tests.length, "optional test")} of ${suite.id} ${why}`;
  return [text + nameTests(suite, tests)];
});

/** Scores that pass as they stand, but that the attempts which could be made leave in doubt. */
export function unsureScores(situation: ScoredSituation): GateEvidence[] {
  // A rejection ends the measuring, and so leaves the other questions open.
  if (statusOfAll(situation.scored) === "FAIL" || situation.reverts !== undefined) return [];
  return situation.rules
    .watched(situation)
    .filter(({ of }) => isAdaptive(of.target))
    .flatMap((scored) => {
      const { of, suite, candidate } = scored;
      const attempts = candidate.cases[0]?.attempts.length ?? 0;
      const limit =
        attempts >= of.target.maxAttempts
          ? "the most that `attempts` allows"
          : "all that `max_calls` or `max_cost` pays for";
      return situation.rules.openQuestions(situation, scored).flatMap(({ metric, risk }) => {
        const text = `${metric} of ${suite.id} could be ${risk}, after ${plural(attempts, "attempt")} at each case, ${limit}`;
        return risk === undefined ? [] : [{ text, path: of.subject }];
      });
    });
}

/** Failing no worse than the base does is no evidence that anything works. */
export function withoutAPass({ scored }: ScoredSituation): GateEvidence[] {
  const tested = new Set(
    scored
      .filter(({ of, suite }) => of.scope === undefined && suite.cases.length > 0)
      .map(({ of }) => of),
  );
  for (const { of, candidate, suite } of scored) {
    // A minimum that is missed, or met only without unknowns, stops the change anyway.
    const hasMinimum = [...suite.minimums.values()].some((minimum) => minimum > 0);
    if (hasMinimum || candidate.cases.some(({ attempts }) => attempts.includes(true)))
      tested.delete(of);
  }
  return [...tested].map(({ subject, target }) => ({
    text: `it passes no test of the target ${target.name}`,
    path: subject,
  }));
}

/** An agent passes its tests whatever a file says that it never loads. */
export function unexercised({ subjects }: ScoredSituation): GateEvidence[] {
  const run = subjects.flatMap(({ subject, target, scope, candidate }) => {
    if (!target.traits.picksSkills || scope !== undefined) return [];
    const results = [...(candidate?.values() ?? [])].flatMap((cases) => [...cases.values()].flat());
    return results.length > 0
      ? { subject, target, isRead: results.some(({ unread }) => !unread) }
      : [];
  });
  // Tests that many skills share need not load each, if its own tests do.
  const read = new Set(run.flatMap(({ subject, isRead }) => (isRead ? subject : [])));
  return run
    .filter(({ subject }) => !read.has(subject))
    .map(({ subject, target }) => ({
      text: `it was not exercised: in no test of the target ${target.name} did ${target.runner.type} give all of it to the model. Add a case that uses it`,
      path: subject,
    }));
}

/** An unreadable vote matters when, had it been an objection, a gate would have fired. */
export function unreadVotes({ harness, facts }: ScoredSituation): GateEvidence[] {
  const [certain, possible] = [
    votesOf(facts.audits, ["object"]).length,
    votesOf(facts.audits, ["object", "unknown"]).length,
  ];
  const matters = harness.gates.some(
    ({ when: { objections = Infinity } }) => certain < objections && possible >= objections,
  );
  return (matters ? votesOf(facts.audits, ["unknown"]) : []).map(({ auditor }) => ({
    text: `the vote of ${auditor} could not be read, and an objection would have counted`,
  }));
}

/** With no gate for them, objections still count: those of three auditors, or of all if fewer. */
export function ungatedObjections({
  harness,
  facts,
}: {
  harness: Harness;
  facts: Pick<Facts, "audits">;
}): GateEvidence[] {
  if (harness.gates.some(({ when }) => when.objections !== undefined)) return [];
  return describeObjections(Math.min(3, harness.settings.auditors.length || 3), facts.audits);
}

export function vetoes({ scored, history }: ScoredSituation): GateEvidence[] {
  return unique(scored.map(({ of }) => of.subject)).flatMap((path) => {
    const review = history.recordOf(path).vetoed;
    const text = `a person rejected an earlier proposal for it, ${review}, and none has been accepted since`;
    return review ? [{ text, path }] : [];
  });
}

function inEachSuite(find: (scored: Scored) => string[]): Doubt {
  return ({ scored }) =>
    scored.flatMap((each) => find(each).map((text) => ({ text, path: each.of.subject })));
}
