// Decides an old evaluation or night again, from the archive alone: the harness of that day, the
// stored observations, and the entries that came before it. No runner or model is called.
import {
  type Batch,
  batchesOf,
  type EventOf,
  type StoredSides,
  type Verdict,
} from "../../domain/entry.js";
import { type Harness, isAdaptive, type Target } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { buildLock, type Lock } from "../../domain/lock.js";
import { withinScope } from "../../domain/suite.js";
import type { Transcript } from "../../domain/transcript.js";
import { SIDES } from "../../domain/trial.js";
import { HarnessError } from "../../errors.js";
import { lockIn } from "../../harness/frozen.js";
import {
  finalLevel,
  forChoosing,
  forFinalTest,
  judgeStep,
  levelsOf,
  spreadOf,
} from "../../improve/steps.js";
import type { EvidenceStore } from "../../ledger/archive/evidence.js";
import { readFiles, readReport, readResults } from "../../ledger/archive/records.js";
import { foldEntry, roundsOf } from "../../ledger/fold.js";
import { LedgerState, type NightRecord } from "../../ledger/state.js";
import { archivedTrials, historyFor, loadOutputs } from "../../measure/archived-trials.js";
import { measure } from "../../measure/loop.js";
import type { ProjectOptions } from "../../measure/options.js";
import { runTrials } from "../../measure/run-trials.js";
import { sameJson } from "../../platform/digest.js";
import { editsOf, type Snapshot } from "../../platform/git/snapshot.js";
import { plural } from "../../platform/words.js";
import type { Assessment, Ruling } from "../../policy/assessment.js";
import { decide } from "../../policy/decide.js";
import type { Report } from "../../policy/evaluation.js";
import { assessExpansion } from "../../policy/expansion/assess.js";
import { gatesCovered, gatesUnchanged } from "../../policy/reviews/kept.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import type { Situation } from "../../policy/situation.js";
import { readIdea, readNight } from "../improve/read.js";
import { findNight, findReview, loadArchived, reportOf } from "../project/lookup.js";
import { withUncheckedProject } from "../project/open.js";
import { loadArchivedHarness, type Project } from "../project/project.js";
import { foldRulesFor, rulesFor } from "../project/releases.js";

export interface Replay {
  id: string;
  harness_version: string;
  matches: boolean;
  /** What the rules give when they are applied again. */
  verdict: Verdict;
  reason: string;
  archived: { verdict: Verdict; reason: string };
  /** Where it stands now, after decisions and deadlines. */
  current: { verdict: Verdict; reason: string };
  differences: string[];
  /** Whether the checks were run again on the stored outputs. Not once those are pruned. */
  regraded: boolean;
}

type Replayed = Pick<Review, "verdict" | "reason" | "gates"> & Pick<Replay, "differences">;

/** `id` names an evaluation, or a whole run of `improve`. */
export function replay(id: string, options: ProjectOptions = {}): Promise<Replay> {
  return withUncheckedProject(options, async (project) => {
    const { now, review, night } = await project.archive.read((view) => {
      const { state, now } = view;
      const isReview = state.reviewsStartingWith(id).length > 0 || state.reviewBy("proposal", id);
      const record = isReview ? undefined : findNight(state, id);
      if (record === undefined) return { now, review: findReview(state, id) };
      const { verdict, reason } = readNight(view, project, record.id);
      const night = { record, rounds: roundsOf(state, record.id), standing: { verdict, reason } };
      return { now, review: state.get("review", record.end?.evaluation ?? ""), night };
    });
    if (night === undefined) return replayReview(project, review, now);

    const { record, rounds, standing } = night;
    const final = review && (await replayReview(project, review, now));
    const differences = await replayRounds(project, record, rounds, review);
    differences.push(...(final?.differences ?? []));
    return {
      ...(final ?? { ...standing, archived: standing, current: standing }),
      id: record.id,
      harness_version: record.start.harness_version,
      matches: differences.length === 0,
      differences,
      regraded: hasOutputs(project, rounds) && final?.regraded !== false,
    };
  });
}

interface Replaying {
  project: Project;
  review: Review;
  report: Report;
  archived: Loaded & { snapshot: Snapshot };
  /** The archive as it stood just before the review. */
  before: LedgerState;
}

async function replayReview(project: Project, review: Review, now: number): Promise<Replay> {
  const archived = await loadArchived(project, review);
  const report = readReport(project.archive.evidence, review.evidence.report);
  const before = stateBefore(project, review);
  const replaying = { project, review, report, archived, before };
  const isProposal = review.type === "proposal";
  const outcome = await (isProposal ? replayProposal : replayExpansion)(replaying);
  const { verdict, reason } = outcome;
  const wasInForce = sameJson(lockOf(archived).files, before.lock?.lock.files);
  const differences = failed({
    "the archived harness is not the one that was in force":
      wasInForce || report.facts.expansion !== null,
    [`the rules give ${verdict} (${reason})`]:
      verdict === review.verdict && reason === review.reason,
    "other gates fire": sameJson(outcome.gates, review.gates),
  }).concat(outcome.differences);
  const current = standingOf(review, now);
  return {
    id: review.id,
    harness_version: review.harness_version,
    matches: differences.length === 0,
    verdict,
    reason,
    archived: { verdict: review.verdict, reason: review.reason },
    current: { verdict: current.verdict, reason: current.reason },
    differences,
    regraded: isProposal && hasOutputs(project, [review]),
  };
}

function stateBefore({ archive }: Project, { seq }: Review): LedgerState {
  const state = new LedgerState(foldRulesFor);
  for (const { entry } of archive.log.lines()) {
    if (typeof entry === "string" || entry.seq >= seq) break;
    foldEntry(state, entry);
  }
  return state;
}

async function replayProposal(replaying: Replaying): Promise<Replayed> {
  const { project, review, archived, report, before } = replaying;
  const { evidence } = project.archive;
  const { facts, assessment } = report;
  const rules = rulesFor(review.rules);
  const whole = rules.readHarness(archived.harness);
  const harness = facts.night ? forFinalTest(whole, facts.night) : whole;
  const targets = targetsOf(harness, review.subjects);
  const source = archivedTrials(evidence, review.subjects, targets);
  const then = { state: before, now: Date.parse(review.time) };
  const history = rules.readTries(historyFor(then, evidence, facts, review));
  const given = { rules: rules.deciding, harness, facts, history, reverts: review.reverts };
  const end = { ...given, ...source.upTo(Infinity) };
  const ruling = decide(end);
  // A fixed number of attempts leaves no choice of when to stop.
  const stop = targets.some(isAdaptive) && (await measure({ ...given, ...source.upTo(0) }, source));

  const agreesOn = (...keys: (keyof Ruling["subjects"][number])[]): boolean =>
    ruling.subjects.every((each, at) =>
      keys.every((key) => sameJson(each[key], review.subjects[at]?.[key])),
    );
  // Both reports are compared as archived, since today's code may word its evidence otherwise.
  const asArchived = { ...ruling, firings: assessment.firings };
  const isCovered = (kept: Review["keeps"], covers: (earlier: Assessment) => string[]): boolean => {
    const earlier = kept && before.get("review", kept.review);
    const covered = earlier ? covers(reportOf(evidence, earlier).assessment) : [];
    return kept === undefined || kept.gates.every((id) => covered.includes(id));
  };
  const grading = { evidence, loaded: archived, rules: review.rules };
  const differences = [
    ...(stop ? stoppingDifferences(stop, end, source.rounds) : []),
    ...failed({
      "the scores differ": agreesOn("scores", "sure", "size"),
      "it records other failures for later tries to answer for":
        agreesOn("missed", "failed", "improved", "recovered", "unimproved") &&
        ruling.mayBeChance === review.luck,
      "it keeps approvals for gates that they do not cover":
        isCovered(review.keeps, (earlier) => gatesCovered(harness, asArchived, earlier)) &&
        isCovered(review.carries, (earlier) => gatesUnchanged(asArchived, earlier)),
    }),
    ...(await regrade(grading, review.subjects, targets)),
  ];
  return { ...ruling, differences };
}

/**
 * Rounds past the point where the rules stop are honest if other tries were under way meanwhile.
 * So they count as a difference only where they won a better verdict.
 */
function stoppingDifferences(stop: Situation, end: Situation, rounds: number): string[] {
  const rank = (situation: Situation): number =>
    ["REJECT", "PENDING_HUMAN_REVIEW", "ACCEPT"].indexOf(decide(situation).verdict);
  const run = `than after the ${plural(rounds, "round")} that were run`;
  if (end.rules.nextTrials(end).length > 0) return [`the rules stop later ${run}`];
  return rank(end) > rank(stop) ? [`the rules stop sooner ${run}`] : [];
}

async function replayExpansion(replaying: Replaying): Promise<Replayed> {
  const { project, review, archived, report, before } = replaying;
  const { readHarness, expanding } = rulesFor(review.rules);
  const { snapshot } = archived;
  const changes = readFiles(project.archive.evidence, review.evidence.change, snapshot.objects);
  const drafted = await snapshot.with(editsOf(changes));
  const stored = review.next_lock === null ? undefined : await lockIn(drafted, project.dir);
  const next = stored && readHarness((await loadArchivedHarness(drafted, project.dir)).harness);
  const ruling = assessExpansion(
    report.expansion?.type === "amendment",
    report.facts.doubts.map(({ text }) => text),
    { harness: readHarness(archived.harness), lock: before.lock?.lock ?? lockOf(archived) },
    next ? { harness: next, lock: stored.lock } : null,
    expanding,
  );
  return { ...ruling, differences: [] };
}

/** Judges each round of a night again from its stored trials. `final` is its final test. */
async function replayRounds(
  project: Project,
  { start, end }: NightRecord,
  rounds: readonly EventOf<"round">[],
  final: Review | undefined,
): Promise<string[]> {
  const { evidence } = project.archive;
  const loaded = forChoosing(await loadArchived(project, { evidence: start }));
  const grading = { evidence, loaded, rules: start.rules, graded: new Set<string>() };
  const differences: string[] = [];
  for (const round of rounds) {
    const targets = targetsOf(loaded.harness, round.subjects);
    const { subjects } = archivedTrials(evidence, round.subjects, targets).upTo(Infinity);
    const { practice, holdout, fate: noted } = readIdea(evidence, round).idea;
    const isJudged = subjects.length > 0 || round.fate === "kept";
    const fate = isJudged ? judgeStep(subjects, round.cut) : round.fate;
    const ruled = typeof fate === "string" ? `give the fate ${fate}` : "ask for more trials";
    const found = failed({
      [`the rules ${ruled}`]: fate === round.fate && fate === noted,
      "the scores differ":
        sameJson(levelsOf(subjects, "candidate"), { practice, holdout }) &&
        sameJson(spreadOf(subjects), round.spread),
    }).concat(await regrade(grading, round.subjects, targets));
    differences.push(...found.map((text) => `round ${round.round}: ${text}`));
  }
  const terms = final && readReport(evidence, final.evidence.report).facts.night;
  const level = finalLevel(rounds.map(({ spread }) => spread));
  if (end?.branch && terms?.level !== level)
    differences.push(`its final test was not held to the level ${level}`);
  return differences;
}

interface Regrading {
  evidence: EvidenceStore;
  loaded: Loaded;
  rules: number;
  /** The batches to skip, since one can serve several rounds of a night. */
  graded?: Set<string>;
}

/** Runs the checks again on the outputs that are still stored, and says where the grades differ. */
async function regrade(
  grading: Regrading,
  records: readonly StoredSides[],
  targets: readonly Target[],
): Promise<string[]> {
  const { evidence, graded } = grading;
  const differences: string[] = [];
  for (const [at, { subject, ...record }] of records.entries()) {
    for (const side of SIDES) {
      let wrong = 0;
      for (const batch of record[side]?.batches ?? []) {
        if (graded?.has(batch.results + batch.outputs) || !evidence.has(batch.outputs)) continue;
        graded?.add(batch.results + batch.outputs);
        wrong += await countWrongGrades(grading, targets[at] as Target, subject, batch);
      }
      const results = `${plural(wrong, "stored result")} of the ${side} of ${subject}`;
      if (wrong > 0) differences.push(`${results} do not follow from the stored outputs`);
    }
  }
  return differences;
}

async function countWrongGrades(
  { evidence, loaded, rules }: Regrading,
  target: Target,
  subject: string,
  batch: Batch,
): Promise<number> {
  const { ranges, find } = loadOutputs(evidence, batch.outputs, target);
  const side = { target, subject: { name: subject }, prompt: null, workspace: null };
  const absent: Transcript = { ending: "crashed", text: "", detail: "has no stored output" };
  const again = await runTrials(side, ranges, {
    loaded,
    rules: rulesFor(rules).grading,
    serve: async (_call, trial, question) => find(trial, question) ?? absent,
    width: 1,
  });
  const recorded = readResults(evidence, batch.results);
  const leftOut = [...again].flatMap(([suite, cases]) =>
    [...cases].flatMap(([id, results]) => results.slice(recorded.get(suite)?.get(id)?.length ?? 0)),
  );
  const differing = [...recorded].flatMap(([suite, cases]) =>
    [...cases].flatMap(([id, results]) =>
      results.flatMap(({ grades }, at) =>
        grades.filter((stored, index) => {
          const now = again.get(suite)?.get(id)?.[at]?.grades[index];
          return stored.score !== now?.score && !stored.timedOut && !now?.timedOut;
        }),
      ),
    ),
  );
  return leftOut.length + differing.length;
}

function targetsOf({ targets }: Harness, records: readonly StoredSides[]): Target[] {
  return records.map((record) => {
    const target = targets.find(({ name }) => name === record.target);
    if (target !== undefined) return withinScope(target, record.scope);
    throw new HarnessError("ARCHIVE_DAMAGED", {
      message: `An entry names the target ${record.target}, which its harness lacks.`,
      hint: "Run `frostgate verify`.",
    });
  });
}

function hasOutputs(
  { archive }: Project,
  entries: readonly { subjects: StoredSides[] }[],
): boolean {
  return entries.flatMap(batchesOf).every(({ outputs }) => archive.evidence.has(outputs));
}

function lockOf(loaded: Loaded): Lock {
  return buildLock(loaded, { previous: null });
}

/** Each check is keyed by what to say if it does not hold. */
function failed(checks: Record<string, boolean>): string[] {
  return Object.keys(checks).filter((text) => !checks[text]);
}
