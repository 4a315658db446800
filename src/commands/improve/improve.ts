import { idOf, RULES_VERSION } from "../../domain/entry.js";
import { isTested } from "../../domain/harness.js";
import { isInstant } from "../../domain/settings.js";
import { givenDigest } from "../../domain/suite.js";
import { badUsage } from "../../errors.js";
import { confinedProposer } from "../../improve/confined-proposer.js";
import type { Night } from "../../improve/night.js";
import { ownProposer } from "../../improve/own-proposer.js";
import { chooseProposer, type ProposerOptions } from "../../improve/proposer.js";
import { FEWEST_CASES, forChoosing } from "../../improve/steps.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import type { NightRecord } from "../../ledger/state.js";
import { Budget } from "../../measure/budget.js";
import { sendNotice } from "../../measure/options.js";
import { sidesIn, sidesNamed } from "../../measure/practice.js";
import { TrialRunner } from "../../measure/trial-runner.js";
import { unique } from "../../platform/collections.js";
import { digestOf } from "../../platform/digest.js";
import { redact } from "../../platform/redact.js";
import { sandboxFailure } from "../../platform/sandbox/bubblewrap.js";
import { plural, shorten, someOf } from "../../platform/words.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import type { Side } from "../../subjects/side.js";
import { assertCurrent, catchUp } from "../project/lineage.js";
import { storeHarness } from "../project/lookup.js";
import { withProject } from "../project/open.js";
import { loadGoverning, type Project } from "../project/project.js";
import { finish } from "./finish.js";
import { loadNight } from "./read.js";
import { playRounds } from "./rounds.js";
import { type BudgetOptions, type Run, readAllowance } from "./run.js";

export interface ImproveOptions extends ProposerOptions, BudgetOptions {
  /** A path, folder or glob. Default: every subject that is tested. */
  subject?: string | undefined;
  /** Who proposes the result. That person's approval never counts. Default: "agent". */
  proposer?: string | undefined;
}

type Prepared = Omit<Run, "record" | "rounds" | "best" | "proposing">;

/** Runs a proposer inside the gate, and leaves a branch that is shown to be better, or none. */
export function improve(options: ImproveOptions = {}): Promise<Night> {
  return withProject(options, async (project) => {
    const { archive, base, lock } = project;
    const prepared = await prepare(project, options);
    const key = digestOf([
      lock.digest,
      prepared.proposer.runner,
      prepared.sides.map(({ target, subject, readable }) => [target.name, subject.name, readable]),
    ]);
    return archive.exclusively(`night-${key}`, async () => {
      const record = await openNight(prepared, key);
      if (record.end === null) {
        for (const text of describeStart(record)) sendNotice(options, text);
        const run = {
          ...prepared,
          record,
          rounds: [],
          best: base.snapshot,
          proposing: new Budget(),
        };
        await finish(run, await playRounds(run).finally(() => run.runner.budget.close()));
      }
      const night = await loadNight(project, record.id);
      archive.journal(record.digest).discard();
      const again =
        "This night had ended already. To run another, merge or delete its branch, or give another budget.";
      return record.end?.branch ? { ...night, notes: [...night.notes, again] } : night;
    });
  });
}

/** All that can be refused before anything is spent. */
async function prepare(project: Project, options: ImproveOptions): Promise<Prepared> {
  const governing = await loadGoverning(project);
  const { harness } = forChoosing(governing);
  const sides = chooseSides(await sidesIn(harness, project.base.snapshot), options.subject);
  const setting = { proposer: chooseProposer(harness, sides, options), harness, sides, options };
  const allowance = readAllowance(setting, governing.harness.settings, options);
  const propose = setting.proposer.isConfined
    ? await confinedProposer(setting, project.base.snapshot)
    : ownProposer(setting);
  // The runner's own limit stops a batch whose cost was not foreseen.
  const settings = { ...harness.settings, max_cost: allowance.cost };
  const runner = new TrialRunner(
    { ...governing, harness: { ...harness, settings } },
    { ...options, all: true, needsSandbox: !sandboxFailure() },
  );
  return { ...setting, project, governing, allowance, propose, runner };
}

/** Where a model is run on some subjects, those that are only read as text are left alone. */
function chooseSides(all: readonly Side[], wanted: string | undefined): Side[] {
  const tested = all.filter(
    ({ target }) => isTested(target) && target.traits.reads !== "recording",
  );
  if (tested.length === 0)
    throw badUsage(
      "There is nothing to improve: no governed prompt or skill has a suite that can be run.",
      "Run `frostgate validate`.",
    );
  if (wanted !== undefined) return sidesNamed(tested, wanted);
  const run = tested.flatMap(({ target, subject }) =>
    isInstant(target.traits) ? [] : subject.name,
  );
  return tested.filter(({ subject }) => run.length === 0 || run.includes(subject.name));
}

/** The same subjects, harness and proposer go on with the night that was interrupted. */
async function openNight(prepared: Prepared, key: string): Promise<NightRecord> {
  const { project, governing, sides, proposer } = prepared;
  const { archive, base, lock } = project;
  const harness = await storeHarness(archive.evidence, governing);
  const suites = sides.flatMap(({ target }) => target.suites);
  // A suite repeats the cases of the one that it supersedes.
  const count = (holdout: boolean): number => {
    const cases = suites.flatMap((suite) => (suite.holdout === holdout ? suite.cases : []));
    return new Set(cases.map((each) => `${each.id} ${givenDigest(each)}`)).size;
  };
  const split = suites.some(
    ({ id, holdout }) => holdout && !governing.harness.suites.get(id)?.holdout,
  );
  return archive.write(async (transaction) => {
    const { state, append } = transaction;
    await catchUp(transaction, project);
    assertCurrent(state, project);
    const earlier = state.get("night", state.get("latest-night", key));
    if (earlier !== undefined && (await stands(earlier, prepared, transaction))) return earlier;
    const { digest } = append({
      kind: "night",
      key,
      lock: lock.digest,
      rules: RULES_VERSION,
      harness,
      harness_version: lock.lock.version,
      base: { ref: base.name, commit: base.commit },
      subjects: unique(sides.map(({ subject }) => subject.name)),
      proposer: shorten(redact(proposer.name), 200),
      cases: { practice: count(false), holdout: count(true), split },
    });
    return state.get("night", idOf(digest)) as NightRecord;
  });
}

/** One that has ended is not paid for again while its result is unread, or its branch waits. */
async function stands(
  { end, digest }: NightRecord,
  { project, allowance }: Prepared,
  { state, now }: Transaction,
): Promise<boolean> {
  if (end === null) return true;
  if (end.budget !== allowance.digest) return false;
  if (end.branch === null) return project.archive.journal(digest).exists;
  const review = state.get("review", end.evaluation ?? "") as Review;
  const tip = await project.repository.find(`refs/heads/${end.branch}`);
  return tip?.commit === end.commit && standingOf(review, now).verdict !== "REJECT";
}

function describeStart({
  id,
  rounds,
  start: { subjects, proposer, cases },
}: NightRecord): string[] {
  if (rounds > 0) return [`Going on with night ${id}, after round ${rounds}.`];
  const start = `Night ${id}: ${proposer} improves ${someOf(subjects)}, with ${plural(cases.practice, "practice case")} and ${cases.holdout} held out.`;
  const tooFew = `It takes ${FEWEST_CASES} held-out cases to show a gain, so only a fix of a must-pass test can make a branch. Add cases with \`frostgate expand\`.`;
  return cases.holdout < FEWEST_CASES ? [start, tooFew] : [start];
}
