// How today's base fares under the harness that a request asks for. It informs, and decides nothing.

import type { Loaded } from "../../domain/loaded.js";
import { callLimit, isInstant } from "../../domain/settings.js";
import { badUsage, HarnessError } from "../../errors.js";
import { agreementCalls, measureAgreement } from "../../harness/judge-agreement.js";
import { judgeExamplesOf } from "../../harness/judge-examples.js";
import { readFiles } from "../../ledger/archive/records.js";
import { caseFinder } from "../../measure/earlier.js";
import type { RunOptions } from "../../measure/options.js";
import { countCalls, practise, sidesIn } from "../../measure/practice.js";
import { editsOf, type Snapshot } from "../../platform/git/snapshot.js";
import { summarise } from "../../policy/assessment.js";
import { plainSituation } from "../../policy/decide.js";
import { type EvaluationResult, presentScores } from "../../policy/evaluation.js";
import { NO_DELTA } from "../../policy/improvement.js";
import { missedBy, RECOVER } from "../../policy/recovery.js";
import { describeAgreement, type JudgeExample } from "../../policy/scoring/outcome.js";
import { withScores } from "../../policy/test-status.js";
import { type Side, sideOf } from "../../subjects/side.js";
import { readArchive } from "../project/lineage.js";
import { findReview } from "../project/lookup.js";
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
    const { base, dir, lock, archive } = project;
    const review = await readArchive(project, ({ state }) => findReview(state, name));
    const { id } = review;
    if (review.type !== "expansion" || review.verdict === "REJECT" || review.lock !== lock.digest)
      throw badUsage(
        `${id} is not a request that could change the current harness, so there is nothing to preview.`,
        `\`frostgate show ${id}\` gives its results.`,
      );
    const changes = readFiles(archive.evidence, review.evidence.change, base.snapshot.objects);
    const snapshot = await base.snapshot.with(editsOf(changes));
    const current = await loadFrozen(base.snapshot, dir, lock);
    const versions = { current, next: await loadHarness(snapshot, dir) };
    const sides = await sidesToTry(versions, snapshot);
    const risks = findRisks(
      versions,
      sides.map(({ target }) => target),
    );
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
  options: RunOptions & { isApprover: boolean },
): Promise<Preview> {
  const sides = await sidesToTry(versions, snapshot);
  if (sides.length === 0) return noPreview();
  const targets = sides.map(({ target }) => target);
  const risks = findRisks(versions, targets);
  if (risks.length > 0 || (!options.isApprover && needsApprover(versions, targets)))
    return noPreview(
      "Today's base was not tried, because that would run something that nobody has approved yet. An approver can ask for it with `frostgate preview`.",
      ...risks.map(({ text }) => text),
    );
  return run(versions, sides, snapshot, options).catch((error: unknown) => {
    if (!(error instanceof HarnessError)) throw error;
    const agree = error.code === "PAID_CALLS" && !options.all ? " That takes --all." : "";
    return noPreview(`Today's base was not tried. ${error.message}${agree}`);
  });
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
  for (const side of sides) {
    const old = harness.targets.find(({ name }) => name === side.target.name);
    if (old === undefined || (sameRunner(old, side.target) && sameTools(versions, ["judge"])))
      continue;
    // Whatever else the request changes, only files that are the same under both versions are run.
    if (!sameTools(versions, [])) continue;
    const before = await sideOf(harness, old, side.subject.name, snapshot);
    if (before !== null) earlier.set(side, before);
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
  const otherCalls =
    agreementCalls(current, examples) +
    agreementCalls(next, examples) +
    countCalls(current.harness, [...earlier.values()]);
  const maxCalls = callLimit(current.harness.settings);
  const { runs } = await practise(next, { sides, maxCalls, otherCalls }, options);
  // A model is often replaced because it no longer answers, so its failure is only a note.
  const before = await practise(current, { sides: [...earlier.values()], maxCalls }, options).catch(
    (error: unknown) => {
      if (error instanceof HarnessError) return error;
      throw error;
    },
  );
  const subjects = sides.map((side) => {
    const { target, subject } = side;
    const old = earlier.get(side);
    const baseline = old && "runs" in before ? before.runs(old)[0] : null;
    return { target, subject: subject.name, baseline, candidate: runs(side)[0] };
  });
  const situation = withScores(plainSituation(next.harness, subjects));
  const isCompared = subjects.some(({ baseline }) => baseline !== null);
  const isUnder = situation.scored.some(
    ({ suite, candidate }) => missedBy(suite, candidate).length > 0,
  );
  return {
    ...summarise(situation),
    notes: [
      `The scores are those of today's base under the new version${isCompared ? ", with the current version as their baseline" : ""}. They decide nothing.`,
      ...("runs" in before ? [] : [`The current version could not be measured. ${before.message}`]),
      ...(isUnder && next.harness.settings.recovering === undefined
        ? [
            `Under the new version, the base misses a minimum. Only a change that meets it could land, unless you also ask for \`frostgate ${RECOVER}\`.`,
          ]
        : []),
      ...(await agreementNote("Today's judge", current, examples, options)),
      ...(await agreementNote("The new judge", next, examples, options)),
    ],
  };
}

/** A judge is often replaced because it no longer answers, so its failure is only a note. */
async function agreementNote(
  name: string,
  loaded: Loaded,
  examples: readonly JudgeExample[],
  options: RunOptions,
): Promise<string[]> {
  try {
    const { call } = await practise(loaded, { sides: [], maxCalls: undefined }, options);
    const measured = await measureAgreement(loaded, call, examples);
    return measured === undefined ? [] : [`${name}: ${describeAgreement(measured)}.`];
  } catch (error) {
    if (!(error instanceof HarnessError)) throw error;
    return [`${name} could not be measured. ${error.message}`];
  }
}
