// How today's base fares under the harness that a request asks for. It informs, and decides nothing.

import type { Target } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { isInstant } from "../../domain/settings.js";
import { checksOf } from "../../domain/suite.js";
import { firstTrials, type SubjectResults } from "../../domain/trial.js";
import { HarnessError } from "../../errors.js";
import { loadFrozen } from "../../harness/frozen.js";
import { agreementCalls, measureAgreement } from "../../harness/judge-agreement.js";
import { judgeExamplesOf } from "../../harness/judge-examples.js";
import { loadHarness } from "../../harness/load.js";
import { readFiles } from "../../ledger/archive/records.js";
import { assertAffordable } from "../../measure/budget.js";
import { commandWordsOf } from "../../measure/checks/kinds.js";
import type { RunOptions } from "../../measure/options.js";
import { priceOfSides, sidesIn } from "../../measure/practice.js";
import { programsOf } from "../../measure/programs.js";
import { TrialRunner } from "../../measure/trial-runner.js";
import { canonicalJson } from "../../platform/digest.js";
import { editsOf, type Snapshot } from "../../platform/git/snapshot.js";
import { describeAgreement, type JudgeExample } from "../../policy/scoring/agreement.js";
import { plainSituation } from "../../policy/situation.js";
import { summarise } from "../../policy/summarise.js";
import { scoreSubjects } from "../../policy/test-status.js";
import type { Side } from "../../subjects/side.js";
import { readArchive } from "../project/lineage.js";
import { findReview } from "../project/lookup.js";
import { withProject } from "../project/open.js";

type Preview = ReturnType<typeof summarise> & { notes: string[] };

interface Step {
  current: Loaded;
  next: Loaded;
  /** The base as the request would leave it. */
  snapshot: Snapshot;
}

export function noPreview(...notes: string[]): Preview {
  return { ...summarise([]), notes };
}

/** The preview that comes with a request. Whatever keeps it from running is only a note. */
export async function previewIfAllowed(
  step: Step,
  options: RunOptions & { isApprover?: boolean | undefined },
): Promise<Preview> {
  const sides = await sidesToTry(step);
  if (sides.length === 0) return noPreview();
  if (!options.isApprover && sides.some((side) => runsUnapproved(step, side))) {
    return noPreview(
      "Today's base was not tried, because that would run a script or a runner that nobody has approved yet. An approver can ask for it with `frostgate preview`.",
    );
  }
  return run(step, sides, options).catch((error: unknown) => {
    if (!(error instanceof HarnessError)) throw error;
    const agree = error.code === "PAID_CALLS" && !options.all ? " That takes --all." : "";
    return noPreview(`Today's base was not tried. ${error.message}${agree}`);
  });
}

/** Runs what a request in the archive brings along, so the caller must have checked an approver's key. */
export function previewRequest(id: string, options: RunOptions): Promise<Preview & { id: string }> {
  return withProject(options, async (project) => {
    const { base, dir, lock, archive } = project;
    const review = await readArchive(project, ({ state }) => findReview(state, id));
    if (review.type !== "expansion" || review.verdict === "REJECT" || review.lock !== lock.digest) {
      throw new HarnessError("USAGE", {
        message: `${review.id} is not a request that could change the current harness, so there is nothing to preview.`,
        hint: `\`frostgate show ${review.id}\` gives its results.`,
      });
    }
    const changes = readFiles(archive.evidence, review.evidence.change, base.snapshot.objects);
    const snapshot = await base.snapshot.with(editsOf(changes));
    const current = await loadFrozen(base.snapshot, dir, lock);
    const step = { current, next: await loadHarness(snapshot, dir), snapshot };
    const sides = await sidesToTry(step);
    const preview =
      sides.length === 0
        ? noPreview("It changes nothing about how the base is measured, so nothing was run.")
        : await run(step, sides, options);
    return { ...preview, id: review.id };
  });
}

/** Every suite where a target is measured in a new way, and elsewhere only the new suites. */
function sidesToTry(step: Step): Promise<Side[]> {
  return sidesIn(step.next.harness, step.snapshot, (target) => {
    const old = step.current.harness.targets.find(({ name }) => name === target.name);
    const isAsBefore = old !== undefined && sameRunner(old, target) && sameTools(step);
    return target.suites.filter(
      ({ id }) => !isAsBefore || !old.suites.some((suite) => suite.id === id),
    );
  });
}

function sameRunner(a: Target, b: Target): boolean {
  return canonicalJson(a.runner) === canonicalJson(b.runner);
}

/** Whether the judge, the limits on a run and every frozen script are those that were approved. */
function sameTools(step: Step): boolean {
  const [before, after] = [step.current, step.next].map(({ harness }) => {
    const { judge, sandbox, max_cost, check_resources } = harness.settings;
    return canonicalJson({ judge, sandbox, max_cost, check_resources });
  });
  return before === after && sameFiles(step);
}

/** New suites and their files aside. No runner or script is given the settings or a gate. */
function sameFiles({ current, next }: Step): boolean {
  const { settingsFile, gates, scripts } = next.harness;
  const unread = [settingsFile, ...gates.map(({ file }) => file)];
  return [...next.frozen].every(([path, { oid }]) => {
    const old = current.frozen.get(path);
    if (old !== undefined) return old.oid === oid || unread.includes(path);
    return !scripts.has(path) && !next.harness.protected.matches(path);
  });
}

function runsUnapproved(step: Step, { target }: Side): boolean {
  const isKnown =
    isInstant(target.traits) || step.current.harness.targets.some((old) => sameRunner(old, target));
  const bringsCode = target.suites
    .flatMap(({ cases }) => cases)
    .some(
      (each) =>
        programsOf(each).length > 0 ||
        checksOf(each).some((check) => commandWordsOf(check).length > 0),
    );
  return !isKnown || bringsCode || !sameTools(step);
}

async function run(step: Step, sides: readonly Side[], options: RunOptions): Promise<Preview> {
  const { current, next } = step;
  const examples = examplesForNewJudge(step);
  const calls =
    priceOfSides(next.harness, sides) +
    agreementCalls(current, examples) +
    agreementCalls(next, examples);
  assertAffordable(calls, current.harness.settings.max_calls, options.all);
  const runner = new TrialRunner(next, options);
  runner.expect(sides.flatMap(({ target }) => firstTrials(target)));
  const subjects: SubjectResults[] = [];
  for (const side of sides) {
    const { target, subject } = side;
    subjects.push({ target, subject, baseline: null, candidate: await runner.run(side) });
  }
  return {
    ...summarise(scoreSubjects(plainSituation(next.harness, subjects))),
    notes: [
      "The scores are those of today's base under the new version. They decide nothing.",
      ...(await agreementNote("Today's judge", current, examples, options)),
      ...(await agreementNote("The new judge", next, examples, options)),
    ],
  };
}

/** The frozen examples come first, so that a request cannot choose those that suit its judge. */
function examplesForNewJudge(step: Step): JudgeExample[] {
  const { current, next } = step;
  const [before, after] = [current, next].map(({ harness }) =>
    canonicalJson(harness.settings.judge ?? null),
  );
  if (before === after && sameFiles(step)) return [];
  const frozen = judgeExamplesOf(current);
  return frozen.length > 0 ? frozen : judgeExamplesOf(next);
}

/** A judge is often replaced because it no longer answers, so its failure is only a note. */
async function agreementNote(
  name: string,
  loaded: Loaded,
  examples: readonly JudgeExample[],
  options: RunOptions,
): Promise<string[]> {
  try {
    const measured = await measureAgreement(
      loaded,
      new TrialRunner(loaded, options).caller({}),
      examples,
    );
    return measured === undefined ? [] : [`${name}: ${describeAgreement(measured)}.`];
  } catch (error) {
    if (!(error instanceof HarnessError)) throw error;
    return [`${name} could not be measured. ${error.message}`];
  }
}
