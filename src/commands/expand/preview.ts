// How today's base fares under the harness that a request asks for. It informs, and decides nothing.

import type { Harness } from "../../domain/harness.js";
import type { Results } from "../../domain/result.js";
import { callLimit, isInstant } from "../../domain/settings.js";
import { countFirstCalls } from "../../domain/trial.js";
import { badUsage, expecting, HarnessError } from "../../errors.js";
import { agreementCalls, judgeExamplesOf, measureAgreement } from "../../harness/judge-examples.js";
import { caseFinder } from "../../measure/archived-trials.js";
import type { RunOptions } from "../../measure/options.js";
import { practise, sidesIn } from "../../measure/practice.js";
import { editsOf, type Snapshot } from "../../platform/git/snapshot.js";
import { summarise } from "../../policy/assessment.js";
import { plainSituation } from "../../policy/decide.js";
import { type EvaluationResult, presentScores } from "../../policy/evaluation.js";
import { NO_DELTA } from "../../policy/improvement.js";
import { missedBy, RECOVER } from "../../policy/recovery.js";
import { describeAgreement } from "../../policy/scoring/outcome.js";
import type { ScoredSituation } from "../../policy/situation.js";
import { withScores } from "../../policy/test-status.js";
import { type Side, sideOf } from "../../subjects/side.js";
import { readArchive } from "../project/lineage.js";
import { findReview, readChange } from "../project/lookup.js";
import { withProject } from "../project/open.js";
import { loadFrozen, loadHarness } from "../project/project.js";
import {
  assertAllowed,
  findRisks,
  needsApprover,
  sameRunner,
  sameTools,
  type Versions,
} from "../project/unapproved.js";
import { approverOf, status } from "../review/read.js";
import type { Preview } from "./draft.js";

export interface PreviewOptions extends RunOptions {
  /** An approver's SSH key. */
  key: string;
  /** The addresses and variables that the request may use, and "scripts" for its code. */
  allow?: readonly string[] | undefined;
}

/** A request's result, with the scores of today's base under the harness that it asks for. */
export async function preview(name: string, options: PreviewOptions): Promise<EvaluationResult> {
  return withProject(options, async (project) => {
    approverOf(project, options.key ?? "");
    const { base, dir, lock } = project;
    const review = await readArchive(project, ({ state }) => findReview(state, name));
    const { id } = review;
    if (review.type !== "expansion" || review.verdict === "REJECT" || review.lock !== lock.digest)
      throw badUsage(
        `${id} is not a request that could change the current harness, so there is nothing to preview.`,
        `\`frostgate show ${id}\` gives its results.`,
      );
    const snapshot = await base.snapshot.with(editsOf(readChange(project, review)));
    const current = await loadFrozen(base.snapshot, dir, lock);
    const versions = { current, next: await loadHarness(snapshot, dir) };
    const sides = await sidesToTry(versions, snapshot);
    const targets = sides.map(({ target }) => target);
    const risks = findRisks(versions, targets);
    assertAllowed(risks, options.allow, `Read the request with \`frostgate show ${id}\`.`);
    const { notes, ...scores } =
      sides.length === 0
        ? noPreview("It changes nothing about how the base is measured, so nothing was run.")
        : await run(versions, sides, snapshot, options);
    return { ...(await status(id, options)), ...presentScores(scores, true), notes };
  });
}

/** The preview that comes with a request. Whatever keeps it from running is only a note. */
export async function previewIfAllowed(
  versions: Versions,
  snapshot: Snapshot,
  options: RunOptions,
  isApprover: boolean,
): Promise<Preview> {
  const sides = await sidesToTry(versions, snapshot);
  if (sides.length === 0) return noPreview();
  const targets = sides.map(({ target }) => target);
  const risks = findRisks(versions, targets);
  if (risks.length > 0 || (!isApprover && needsApprover(versions, targets)))
    return noPreview(
      "Today's base was not tried, because that would run something that nobody has approved yet. An approver can ask for it with `frostgate preview`.",
      ...risks.map(({ text }) => text),
    );
  const result = await run(versions, sides, snapshot, options).catch(expecting());
  if (!(result instanceof HarnessError)) return result;
  const agree = result.code === "PAID_CALLS" && !options.all ? " That takes --all." : "";
  return noPreview(`Today's base was not tried. ${result.message}${agree}`);
}

export function noPreview(...notes: string[]): Preview {
  return { suites: [], improvement_delta: NO_DELTA, notes };
}

/** Every suite where a target is measured in a new way, and elsewhere only the new cases. */
function sidesToTry(versions: Versions, snapshot: Snapshot): Promise<Side[]> {
  return sidesIn(versions.next.harness, snapshot, (target) => {
    const old = versions.current.harness.targets.find(({ name }) => name === target.name);
    if (old === undefined || !sameRunner(old, target) || !sameTools(versions)) return target.suites;
    const earlierSuite = caseFinder(old.suites, versions.next.harness);
    return target.suites
      .filter(({ id }) => !old.suites.some((suite) => suite.id === id))
      .map((suite) => {
        const cases = suite.cases.filter((each) => earlierSuite(suite, each) === undefined);
        const isFree = isInstant(target.traits) && !target.varies;
        const isWhole = isFree || cases.length === 0 || cases.length === suite.cases.length;
        // A minimum says nothing about a part of its suite.
        return isWhole ? suite : { ...suite, cases, minimums: new Map() };
      });
  });
}

/** For each side whose runner or judge changes, the same subject as it is measured today. */
async function sidesBefore(
  versions: Versions,
  sides: readonly Side[],
  snapshot: Snapshot,
): Promise<Map<Side, Side>> {
  const { harness } = versions.current;
  const earlier = new Map<Side, Side>();
  // Whatever else the request changes, only files that are the same under both versions are run.
  for (const side of sameTools(versions, []) ? sides : []) {
    const old = harness.targets.find(({ name }) => name === side.target.name);
    const isSame = old && sameRunner(old, side.target) && sameTools(versions, ["judge"]);
    const before = old && !isSame && (await sideOf(harness, old, side.subject.name, snapshot));
    if (before) earlier.set(side, before);
  }
  return earlier;
}

async function run(
  versions: Versions,
  sides: Side[],
  snapshot: Snapshot,
  options: RunOptions,
): Promise<Preview> {
  const { current, next } = versions;
  // The frozen examples come first, so that a request cannot choose those that suit its judge.
  const offered = sameTools(versions, ["judge"]) ? [] : [current, next].map(judgeExamplesOf);
  const examples = offered.find(({ length }) => length > 0) ?? [];
  const earlier = await sidesBefore(versions, sides, snapshot);
  const before = [...earlier.values()];
  const judging = agreementCalls(current, examples) + agreementCalls(next, examples);
  const targets = before.map(({ target }) => target);
  const otherCalls = judging + countFirstCalls(current.harness, targets);
  const maxCalls = callLimit(current.harness.settings);
  const { runs } = await practise(next, { sides, maxCalls, otherCalls }, options);
  // A model or a judge is often replaced because it no longer answers, so its failure is only a note.
  const today = await practise(current, { sides: before, maxCalls }, options).catch(expecting());
  const situation = scoreSides(next.harness, sides, (side) => {
    const old = earlier.get(side);
    return [old && "runs" in today ? today.runs(old)[0] : null, runs(side)[0]];
  });

  const isCompared = situation.subjects.some(({ baseline }) => baseline !== null);
  const notes = [
    `The scores are those of today's base under the new version${isCompared ? ", with the current version as their baseline" : ""}. They decide nothing.`,
  ];
  if (!("runs" in today)) notes.push(`The current version could not be measured. ${today.message}`);
  const isUnder = situation.scored.some((each) => missedBy(each.suite, each.candidate).length > 0);
  if (isUnder && next.harness.settings.recovering === undefined)
    notes.push(
      `Under the new version, the base misses a minimum. Only a change that meets it could land, unless you also ask for \`frostgate ${RECOVER}\`.`,
    );
  for (const [name, loaded] of Object.entries({
    "Today's judge": current,
    "The new judge": next,
  })) {
    const measured = await practise(loaded, { sides: [], maxCalls }, options)
      .then(({ call }) => measureAgreement(loaded, call, examples))
      .catch(expecting());
    if (measured instanceof HarnessError)
      notes.push(`${name} could not be measured. ${measured.message}`);
    else if (measured !== undefined) notes.push(`${name}: ${describeAgreement(measured)}.`);
  }
  return { ...summarise(situation), notes };
}

export function scoreSides(
  harness: Harness,
  sides: readonly Side[],
  resultsOf: (side: Side) => [baseline: Results | null, candidate: Results],
): ScoredSituation {
  const subjects = sides.map((side) => {
    const [baseline, candidate] = resultsOf(side);
    return { target: side.target, subject: side.subject.name, baseline, candidate };
  });
  return withScores(plainSituation(harness, subjects));
}
