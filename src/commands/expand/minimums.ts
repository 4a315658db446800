// Drafts a recovery from under the minimums, or their raising. Neither lowers one.

import { isAdaptive, type Target } from "../../domain/harness.js";
import { callLimit } from "../../domain/settings.js";
import { PASS_RATE, type Suite } from "../../domain/suite.js";
import { expecting, HarnessError } from "../../errors.js";
import { bump } from "../../ledger/chain.js";
import { practise, sidesIn } from "../../measure/practice.js";
import { unique } from "../../platform/collections.js";
import { summarise } from "../../policy/assessment.js";
import { safeMinimum } from "../../policy/certainty.js";
import { meetsForSure, missedBy, RECOVER } from "../../policy/recovery.js";
import { type Scored, scoreSuite } from "../../policy/scoring/score.js";
import type { Draft, Written } from "./draft.js";
import { scoreSides } from "./preview.js";

/** A minimum is frozen for good, so a noisy one is set from about this many trials. */
const [TRIALS, MOST_ATTEMPTS] = [400, 16];

/** With `isAlone`, the base is run first, so that no recovery begins where none is needed. */
export async function draftRecovery(draft: Draft, isAlone: boolean): Promise<void> {
  draft.settings.recovering = bump(draft.harness.settings.version, "major");
  if (!isAlone) return;
  const scored = await measureBase(draft, (target) => target.attempts).catch(
    expecting("PAID_CALLS"),
  );
  if (scored instanceof HarnessError) return;
  if (scored.every(({ of, suite, candidate }) => meetsForSure(of.target, suite, candidate)))
    throw draft.refusal(
      "the base meets every minimum, so there is nothing to recover from. A test that the base fails is made optional with `frostgate expand --relax CASE`.",
    );
}

export async function draftMinimums(draft: Draft): Promise<void> {
  const scored = await measureBase(draft, attemptsToRaise);
  const raised = unique(scored.map(({ suite }) => suite))
    .map((suite) => ({ suite, levels: raisedMinimums(suite, scored) }))
    .filter(({ levels }) => levels.size > 0);
  const isUnder = scored.some(({ suite, candidate }) => missedBy(suite, candidate).length > 0);
  if (raised.length === 0)
    throw draft.refusal(
      isUnder
        ? `no minimum can rise, and the base is under one. \`frostgate ${RECOVER}\` lets better changes land until it is met.`
        : "no minimum can rise: each is as high as the base holds safely. `frostgate improve` looks for a better base.",
    );
  for (const { suite, levels } of raised)
    draft.edit(suite.file, "benchmark", (written) => {
      const minimums = { ...(written.minimum_passing as Written) };
      for (const [metric, level] of levels)
        minimums[`average_${metric}` in minimums ? `average_${metric}` : metric] = level;
      return { ...written, minimum_passing: minimums };
    });
  if (!isUnder) delete draft.settings.recovering;
}

/** A minimum binds every subject of its suite, so the weakest one sets it. */
function raisedMinimums(suite: Suite, all: readonly Scored[]): Map<string, number> {
  const scored = all.filter((each) => each.suite === suite);
  const levels = new Map<string, number>();
  for (const [name, minimum] of suite.minimums) {
    const level = Math.min(
      ...scored.map(({ of, candidate }) => safeMinimum(of.target, candidate.metrics.get(name))),
    );
    if (level > minimum) levels.set(name, level);
  }
  // A task passes by its dimensions' minimums, so those stay if raising them would fail one.
  const stricter = { ...suite, minimums: new Map([...suite.minimums, ...levels]) };
  const keepsPasses = scored.every(
    ({ of, candidate }) =>
      scoreSuite(stricter, of.candidate?.get(suite.id)).metrics.get(PASS_RATE)?.floor ===
      candidate.metrics.get(PASS_RATE)?.floor,
  );
  if (keepsPasses || !suite.minimums.has(PASS_RATE)) return levels;
  const dimensions = suite.cases.flatMap(({ criteria }) => criteria.map(({ name }) => name));
  return new Map([...levels].filter(([name]) => !dimensions.includes(name)));
}

function attemptsToRaise(target: Target): number {
  const { varies, traits, suites, attempts } = target;
  if (!varies || traits.reads === "recording") return attempts;
  const fewest = Math.min(...suites.map(({ cases }) => cases.length));
  const wanted = Math.min(MOST_ATTEMPTS, Math.ceil(TRIALS / fewest));
  return Math.max(isAdaptive(target) ? attempts : 2, wanted);
}

/** Runs each suite that has minimums. The request then shows these scores, and runs no others. */
async function measureBase(
  draft: Draft,
  attemptsFor: (target: Target) => number,
): Promise<Scored[]> {
  const { harness, current, project } = draft;
  const found = await sidesIn(harness, draft.base, ({ suites }) =>
    suites.filter(({ minimums }) => minimums.size > 0),
  );
  if (found.length === 0)
    throw draft.refusal(
      "no subject has a benchmark, and only a benchmark has minimums. A test that the base fails is made optional with `frostgate expand --relax CASE`.",
    );
  const sides = found.map((side) => ({
    ...side,
    target: { ...side.target, attempts: attemptsFor(side.target) },
  }));
  const maxCalls = callLimit(harness.settings);
  const { runs } = await practise(current, { sides, maxCalls }, project.options);
  const situation = scoreSides(harness, sides, (side) => [null, runs(side)[0]]);
  draft.preview = { ...summarise(situation), notes: ["The scores are those of today's base."] };
  return [...situation.scored];
}
