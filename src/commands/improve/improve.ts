import { idOf } from "../../domain/entry.js";
import { isTested } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { isNamedBy } from "../../domain/part.js";
import { RULES_VERSION } from "../../domain/rules.js";
import { callLimit, isInstant } from "../../domain/settings.js";
import { givenDigest } from "../../domain/suite.js";
import { badUsage, HarnessError } from "../../errors.js";
import {
  type BudgetOptions,
  nameBudget,
  priceOfFinalTest,
  readAllowance,
} from "../../improve/allowance.js";
import type { PracticeRow } from "../../improve/brief.js";
import { confinedProposer } from "../../improve/confined-proposer.js";
import { FATES, type Idea, type Night, type Stop } from "../../improve/night.js";
import { ownProposer } from "../../improve/own-proposer.js";
import { chooseProposer, type ProposerOptions } from "../../improve/proposer.js";
import { forChoosing } from "../../improve/split.js";
import { FEWEST_CASES } from "../../improve/steps.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { readFiles } from "../../ledger/archive/records.js";
import { roundsOf } from "../../ledger/fold.js";
import type { NightRecord } from "../../ledger/state.js";
import { assertAffordable } from "../../measure/budget.js";
import { sendNotice } from "../../measure/options.js";
import { sidesIn } from "../../measure/practice.js";
import { digestOf } from "../../platform/digest.js";
import { editsOf } from "../../platform/git/snapshot.js";
import { redact } from "../../platform/redact.js";
import { figure, plural, quote, shorten, someOf, suggest, unique } from "../../platform/words.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import type { Side } from "../../subjects/side.js";
import { assertCurrent, catchUp } from "../project/lineage.js";
import { storeHarness } from "../project/lookup.js";
import { withProject } from "../project/open.js";
import { loadGoverning, type Project } from "../project/project.js";
import { finish } from "./finish.js";
import { readIdea, readNight } from "./read.js";
import { journalOf, nameVersion, noteStep, playRound } from "./round.js";
import { type Parts, practise, Run } from "./run.js";

export interface ImproveOptions extends ProposerOptions, BudgetOptions {
  /** A path, folder or glob. Default: every subject that is tested. */
  subject?: string | undefined;
  /** Who proposes the result. That person's approval never counts. Default: "agent". */
  proposer?: string | undefined;
}

/** With no limit on rounds, so many in a row that bring nothing to measure end the night. */
const IDLE_ROUNDS = 10;

/** Runs a proposer inside the gate, and leaves a branch that is shown to be better, or none. */
export function improve(options: ImproveOptions = {}): Promise<Night> {
  return withProject(options, async (project) => {
    const governing = await loadGoverning(project);
    const parts = await prepare(project, governing, options);
    const { sides, proposer } = parts;
    const key = digestOf([
      ...[project.lock.digest, proposer.runner],
      sides.map(({ target, subject, readable }) => [target.name, subject.name, readable]),
    ]);
    return project.archive.exclusively(`night-${key}`, async () => {
      const record = await openNight(parts, key);
      if (record.end === null) {
        const run = new Run(parts, record);
        await restore(run);
        const stop = await playRounds(run).finally(() => run.runner.budget.close());
        await finish(run, stop, governing.harness.settings);
      }
      const night = await project.archive.write((view) => readNight(view, project, record.id));
      project.archive.journal(record.digest).discard();
      const again =
        "This night had ended already. To run another, merge or delete its branch, or give another budget.";
      return record.end?.branch ? { ...night, notes: [...night.notes, again] } : night;
    });
  });
}

/** All that can be refused before anything is spent. */
async function prepare(
  project: Project,
  governing: Loaded,
  options: ImproveOptions,
): Promise<Parts> {
  const loaded = forChoosing(governing);
  const { harness } = loaded;
  const sides = chooseSides(await sidesIn(harness, project.base.snapshot), options.subject);
  const proposer = chooseProposer(harness, sides, options);
  const targets = sides.map(({ target }) => target);
  const allowance = readAllowance(governing.harness, targets, proposer, options);
  if (allowance.isPaid) {
    const price = Math.max(...targets.map((target) => priceOfFinalTest(harness, [target])));
    assertAffordable(price, callLimit(governing.harness.settings), true);
  }
  const setting = { proposer, harness, sides, options };
  const propose = proposer.isConfined
    ? await confinedProposer(setting, project.base.snapshot)
    : ownProposer(setting);
  return { ...setting, project, loaded, allowance, propose };
}

/** Where a model is run on some subjects, those that are only read as text are left alone. */
function chooseSides(all: readonly Side[], wanted: string | undefined): Side[] {
  const namesOf = (sides: readonly Side[]): string[] =>
    unique(sides.map(({ subject }) => subject.name));
  const tested = all.filter(
    ({ target }) => isTested(target) && target.traits.reads !== "recording",
  );
  if (tested.length === 0)
    throw badUsage(
      "There is nothing to improve: no governed prompt or skill has a suite that can be run.",
      "Run `frostgate validate`.",
    );
  const run = namesOf(tested.filter(({ target }) => !isInstant(target.traits)));
  const chosen = tested.filter(({ subject: { name } }) =>
    wanted === undefined ? run.length === 0 || run.includes(name) : isNamedBy(wanted, name),
  );
  if (chosen.length > 0) return chosen;
  throw badUsage(
    `No subject matches ${quote(wanted ?? "")}.`,
    suggest(wanted ?? "", namesOf(tested)),
  );
}

/** The same subjects, harness and proposer go on with the night that was interrupted. */
async function openNight(parts: Parts, key: string): Promise<NightRecord> {
  const { project, loaded, sides, proposer } = parts;
  const { archive, base, lock } = project;
  const harness = await storeHarness(archive.evidence, loaded);
  const suites = sides.flatMap(({ target }) => target.suites);
  // A suite repeats the cases of the one that it supersedes.
  const count = (holdout: boolean): number =>
    unique(
      suites
        .flatMap((suite) => (suite.holdout === holdout ? suite.cases : []))
        .map((each) => `${each.id} ${givenDigest(each)}`),
    ).length;
  const split = suites.some(
    ({ id, holdout }) => holdout && !loaded.harness.suites.get(id)?.holdout,
  );
  return archive.write(async (transaction) => {
    const { state, append } = transaction;
    await catchUp(transaction, project);
    assertCurrent(state, project);
    const earlier = state.get("night", state.get("latest-night", key));
    if (earlier !== undefined && (await stands(earlier, parts, transaction))) return earlier;
    const { digest } = append({
      ...{ kind: "night", key, lock: lock.digest, rules: RULES_VERSION, harness },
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
  { project, allowance }: Parts,
  { state, now }: Transaction,
): Promise<boolean> {
  if (end === null) return true;
  if (end.budget !== nameBudget(allowance)) return false;
  if (end.branch === null) return project.archive.journal(digest).exists;
  const review = state.get("review", end.evaluation ?? "") as Review;
  const tip = await project.repository.find(`refs/heads/${end.branch}`);
  return tip?.commit === end.commit && standingOf(review, now).verdict !== "REJECT";
}

async function restore(run: Run): Promise<void> {
  const { project, options } = run.parts;
  const { evidence } = project.archive;
  const rounds = await project.archive.write(({ state }) => roundsOf(state, run.record.id));
  run.seen.set(await nameVersion(run, run.best), 0);
  for (const round of rounds) {
    const { idea } = readIdea(evidence, round);
    const changes = readFiles(evidence, round.evidence.change, project.repository.objects);
    const subjects = round.subjects.map(({ subject }) => subject);
    if (round.version !== null)
      noteStep(run, idea, round.version, await run.best.with(editsOf(changes)), subjects);
    run.ideas.push(idea);
  }
  for (const text of describeStart(run.record)) sendNotice(options, text);
}

function describeStart({ id, rounds, start }: NightRecord): string[] {
  if (rounds > 0) return [`Going on with night ${id}, after round ${rounds}.`];
  const { subjects, proposer, cases } = start;
  return [
    `Night ${id}: ${proposer} improves ${someOf(subjects)}, with ${plural(cases.practice, "practice case")} and ${cases.holdout} held out.`,
    ...(cases.holdout < FEWEST_CASES
      ? [
          `It takes ${FEWEST_CASES} held-out cases to show a gain, so only a fix of a must-pass test can make a branch. Add cases with \`frostgate expand\`.`,
        ]
      : []),
  ];
}

async function playRounds(run: Run): Promise<Stop> {
  const { options, allowance } = run.parts;
  let practice: { tree: string; cases: PracticeRow[] } | undefined;
  try {
    for (let stop = findStop(run); ; stop = findStop(run)) {
      if (stop !== undefined) return stop;
      if (practice?.tree !== run.best.tree)
        practice = { tree: run.best.tree, cases: await practise(run, run.best) };
      const text = describeRound(await playRound(run, practice.cases), allowance.rounds);
      sendNotice(options, text);
    }
  } catch (error) {
    // What calls cost is not known until some have been made.
    if (error instanceof HarnessError && error.code === "PAID_CALLS")
      return allowance.cost < Infinity ? "max_cost" : "max_calls";
    throw error;
  }
}

function findStop(run: Run): Stop | undefined {
  const { record, ideas, parts } = run;
  const { allowance, sides } = parts;
  if (record.rounds >= allowance.rounds) return "rounds";
  // A round that was interrupted has been agreed to, and is partly paid for.
  if (journalOf(run).exists) return undefined;
  if (record.ms >= allowance.ms) return "time";
  const isIdle = ({ practice, fate }: Idea): boolean => practice === null && fate !== "broke_test";
  const latest = ideas.slice(-IDLE_ROUNDS);
  if (allowance.rounds === Infinity && latest.filter(isIdle).length === IDLE_ROUNDS)
    return "no_ideas";
  const best = ideas.findLast(({ fate }) => fate === "kept");
  const isAlone = unique(sides.map(({ subject }) => subject.name)).length === 1;
  if (!parts.proposer.isConfined && isAlone && best?.practice === 1 && best.holdout === 1)
    return "perfect";
  return run.limitPassedBy(run.priceOfRound, run.firstSubject);
}

function describeRound({ round, fate, detail, practice, summary }: Idea, rounds: number): string {
  const score = practice === null ? "" : ` (practice ${figure(practice)})`;
  const of = rounds < Infinity ? ` of ${rounds}` : "";
  const said = fate === "crashed" ? detail : summary;
  return `Round ${round}${of}: ${FATES[fate]}${score}${said && `: ${shorten(said, 80)}`}`;
}
