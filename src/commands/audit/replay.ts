// Decides an old evaluation again, from the archive alone: the harness of that day, the stored
// observations, and the entries that came before it. No runner or model is called.
import {
  type Batch,
  batchesOf,
  type EventOf,
  type SubjectRecord,
  type Verdict,
} from "../../domain/entry.js";
import { type Harness, isAdaptive, type Target } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { buildLock } from "../../domain/lock.js";
import type { Transcript } from "../../domain/transcript.js";
import { SIDES, withinScope } from "../../domain/trial.js";
import { HarnessError } from "../../errors.js";
import { bytesOf, lockIn } from "../../harness/frozen.js";
import type { Night } from "../../improve/night.js";
import { forChoosing, forFinalTest } from "../../improve/split.js";
import { finalLevel, judgeStep, levelsOf, spreadOf } from "../../improve/steps.js";
import type { EvidenceStore } from "../../ledger/archive/evidence.js";
import { readReport, readResults } from "../../ledger/archive/records.js";
import { foldEntry, roundsOf } from "../../ledger/fold.js";
import { LedgerState, type NightRecord } from "../../ledger/state.js";
import { archivedTrials, historyFor, loadOutputs } from "../../measure/archived-trials.js";
import { measure } from "../../measure/loop.js";
import type { ProjectOptions } from "../../measure/options.js";
import { runTrials } from "../../measure/run-trials.js";
import { canonicalJson } from "../../platform/digest.js";
import { editsOf } from "../../platform/git/snapshot.js";
import { plural } from "../../platform/words.js";
import type { Ruling } from "../../policy/assessment.js";
import { decide } from "../../policy/decide.js";
import type { Report } from "../../policy/evaluation.js";
import { assessExpansion } from "../../policy/expansion/assess.js";
import { gatesCovered, gatesUnchanged } from "../../policy/reviews/kept.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import type { Situation } from "../../policy/situation.js";
import { findNight, readIdea, readNight } from "../improve/read.js";
import { type Archived, findReview, loadArchived, reportOf } from "../project/lookup.js";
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

type Outcome = Pick<Review, "verdict" | "reason" | "gates"> &
  Pick<Replay, "differences" | "regraded">;

/** `id` names an evaluation, or a whole run of `improve`. */
export function replay(id: string, options: ProjectOptions = {}): Promise<Replay> {
  return withUncheckedProject(options, async (project) => {
    const night = await project.archive.read(({ state }) =>
      state.reviewsStartingWith(id).length > 0 || state.reviewBy("proposal", id)
        ? undefined
        : findNight(state, id),
    );
    if (night === undefined) return replayReview(project, id);
    const { evaluation, differences, regraded, standing } = await replayRounds(project, night);
    const final = evaluation === undefined ? undefined : await replayReview(project, evaluation);
    differences.push(...(final?.differences ?? []));
    return {
      ...{ ...standing, archived: standing, current: standing, ...final },
      ...{ id: night.id, harness_version: night.start.harness_version, differences },
      matches: differences.length === 0,
      regraded: regraded && final?.regraded !== false,
    };
  });
}

async function replayReview(project: Project, id: string): Promise<Replay> {
  const { review, now } = await project.archive.read((view) => ({
    review: findReview(view.state, id),
    now: view.now,
  }));
  const archived = await loadArchived(project, review);
  const report = readReport(project.archive.evidence, review.evidence.report);
  const before = stateBefore(project, review);
  const outcome = await (review.type === "expansion" ? replayExpansion : replayProposal)({
    project,
    review,
    archived,
    report,
    before,
  });

  const { verdict, reason, regraded } = outcome;
  const files = (lock: { files: unknown } | undefined): string => canonicalJson(lock?.files);
  const isThatHarness =
    files(buildLock(archived.harness, bytesOf(archived.frozen), { previous: null })) ===
    files(before.lock?.lock);
  const differences = [
    ...(isThatHarness || report.facts.expansion !== null
      ? []
      : ["the archived harness is not the one that was in force"]),
    ...(verdict === review.verdict && reason === review.reason
      ? []
      : [`the rules give ${verdict} (${reason})`]),
    ...(canonicalJson(outcome.gates) === canonicalJson(review.gates) ? [] : ["other gates fire"]),
    ...outcome.differences,
  ];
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
    regraded,
  };
}

interface Replaying {
  project: Project;
  review: Review;
  archived: Archived;
  report: Report;
  before: LedgerState;
}

function stateBefore({ archive }: Project, { seq }: Review): LedgerState {
  const state = new LedgerState(foldRulesFor);
  for (const { entry } of archive.log.lines()) {
    if (typeof entry === "string" || entry.seq >= seq) break;
    foldEntry(state, entry);
  }
  return state;
}

async function replayProposal(replaying: Replaying): Promise<Outcome> {
  const { project, review, archived, report, before } = replaying;
  const { evidence } = project.archive;
  const rules = rulesFor(review.rules);
  const { night } = report.facts;
  const whole = rules.readHarness(archived.harness);
  const harness = night ? forFinalTest(whole, night) : whole;
  const targets = review.subjects.map((record) => findTarget(harness, record, review));
  const source = archivedTrials(evidence, review.subjects, targets);
  const now = Date.parse(review.time);
  const start: Situation = {
    rules: rules.deciding,
    harness,
    facts: report.facts,
    history: rules.readTries(historyFor({ state: before, now }, evidence, report.facts, review)),
    reverts: review.reverts,
    ...source.upTo(0),
  };
  const end = { ...start, ...source.upTo(Infinity) };
  const ruling = decide(end);
  const { verdict, reason, gates, subjects } = ruling;

  // A fixed number of attempts leaves no choice of when to stop.
  const differences = targets.some(isAdaptive)
    ? stoppingDifferences(await measure(start, source), end, source.rounds)
    : [];
  const differs = (key: keyof Ruling["subjects"][number]): boolean =>
    subjects.some(
      (each, at) =>
        canonicalJson(each[key] ?? null) !== canonicalJson(review.subjects[at]?.[key] ?? null),
    );
  if (differs("scores") || differs("sure") || differs("size"))
    differences.push("the scores differ");
  if (
    differs("missed") ||
    differs("failed") ||
    differs("improved") ||
    differs("recovered") ||
    differs("unimproved") ||
    ruling.mayBeChance !== review.luck
  )
    differences.push("it records other failures for later tries to answer for");
  const approved = review.keeps && before.get("review", review.keeps.review);
  // Both reports are compared as archived, since today's code may word its evidence otherwise.
  const archivedRuling = { ...ruling, firings: report.assessment.firings };
  const covered = approved
    ? gatesCovered(harness, archivedRuling, reportOf(evidence, approved).assessment)
    : [];
  const carried = review.carries && before.get("review", review.carries.review);
  const same = carried
    ? gatesUnchanged(archivedRuling, reportOf(evidence, carried).assessment)
    : [];
  if (
    review.keeps?.gates.some((id) => !covered.includes(id)) ||
    review.carries?.gates.some((id) => !same.includes(id))
  )
    differences.push("it keeps approvals for gates that they do not cover");
  for (const [at, { subject, ...record }] of review.subjects.entries()) {
    for (const side of SIDES) {
      let wrong = 0;
      for (const batch of record[side]?.batches.filter(({ outputs }) => evidence.has(outputs)) ??
        [])
        wrong += await countWrongGrades(
          { evidence, loaded: archived, rules: review.rules },
          targets[at] as Target,
          subject,
          batch,
        );
      if (wrong > 0)
        differences.push(
          `${plural(wrong, "stored result")} of the ${side} of ${subject} do not follow from the stored outputs`,
        );
    }
  }
  const regraded = batchesOf(review).every(({ outputs }) => evidence.has(outputs));
  return { verdict, reason, gates, differences, regraded };
}

/**
 * Rounds past the point where the rules stop are honest if other tries were under way meanwhile.
 * So they count as a difference only where they won a better verdict.
 */
function stoppingDifferences(stop: Situation, end: Situation, rounds: number): string[] {
  const rank = (situation: Situation): number =>
    ["REJECT", "PENDING_HUMAN_REVIEW", "ACCEPT"].indexOf(decide(situation).verdict);
  const when =
    end.rules.nextTrials(end).length > 0 ? "later" : rank(end) > rank(stop) ? "sooner" : undefined;
  return when === undefined
    ? []
    : [`the rules stop ${when} than after the ${plural(rounds, "round")} that were run`];
}

function findTarget({ targets }: Harness, record: SubjectRecord, { id }: Review): Target {
  const target = targets.find(({ name }) => name === record.target);
  if (target !== undefined) return withinScope(target, record.scope);
  throw new HarnessError("ARCHIVE_DAMAGED", {
    message: `${id} names a target that its harness lacks.`,
    hint: "Run `frostgate verify`.",
  });
}

async function replayExpansion({
  project: { dir },
  review,
  archived,
  report,
  before,
}: Replaying): Promise<Outcome> {
  const { readHarness, expanding } = rulesFor(review.rules);
  const drafted = await archived.snapshot.with(editsOf(archived.changes()));
  const lock = review.next_lock === null ? undefined : await lockIn(drafted, dir);
  const next =
    lock === undefined
      ? null
      : {
          harness: readHarness((await loadArchivedHarness(drafted, dir)).harness),
          lock: lock.lock,
        };
  const current = {
    harness: readHarness(archived.harness),
    lock:
      before.lock?.lock ??
      buildLock(archived.harness, bytesOf(archived.frozen), { previous: null }),
  };
  const { verdict, reason, gates } = assessExpansion(
    report.expansion?.type === "amendment",
    report.facts.doubts.map(({ text }) => text),
    current,
    next,
    expanding,
  );
  return { verdict, reason, gates, differences: [], regraded: false };
}

// Judges each round of a night again from its stored trials.

type Round = EventOf<"round">;

interface ReplayedRounds {
  /** The id of its final test. */
  evaluation: string | undefined;
  standing: Pick<Night, "verdict" | "reason">;
  differences: string[];
  regraded: boolean;
}

export async function replayRounds(
  project: Project,
  { id, start, end }: NightRecord,
): Promise<ReplayedRounds> {
  const { evidence } = project.archive;
  const { rounds, night, review } = await project.archive.read((view) => ({
    rounds: roundsOf(view.state, id),
    night: readNight(view, project, id),
    review: view.state.get("review", end?.evaluation ?? ""),
  }));
  const archived = await loadArchived(project, {
    evidence: { harness: start.harness, change: "" },
  });
  const loaded = forChoosing(archived);
  const differences: string[] = [];
  const graded = new Set<string>();
  for (const round of rounds) {
    const found = [
      ...judgeAgain(project, loaded.harness, round),
      ...(await gradeAgain(project, loaded, round, start.rules, graded)),
    ];
    differences.push(...found.map((text) => `round ${round.round}: ${text}`));
  }
  const terms = review && readReport(evidence, review.evidence.report).facts.night;
  const level = finalLevel(rounds.map(({ spread }) => spread));
  if (end?.branch && terms?.level !== level)
    differences.push(`its final test was not held to the level ${level}`);
  return {
    evaluation: review?.id,
    standing: { verdict: night.verdict, reason: night.reason },
    differences,
    regraded: rounds.flatMap(batchesOf).every(({ outputs }) => evidence.has(outputs)),
  };
}

function targetsOf({ targets }: Harness, { subjects }: Round): Target[] {
  return subjects.flatMap(({ target, scope }) =>
    targets.filter(({ name }) => name === target).map((each) => withinScope(each, scope)),
  );
}

function judgeAgain({ archive: { evidence } }: Project, harness: Harness, round: Round): string[] {
  const targets = targetsOf(harness, round);
  if (targets.length < round.subjects.length) return ["it names a target that its harness lacks"];
  const { subjects } = archivedTrials(evidence, round.subjects, targets).upTo(Infinity);
  const { idea } = readIdea(evidence, round);
  const judged = subjects.length > 0 || round.fate === "kept";
  const fate = judged ? judgeStep(subjects, round.cut) : round.fate;
  const figures = [levelsOf(subjects, "candidate"), spreadOf(subjects)];
  const stored = [{ practice: idea.practice, holdout: idea.holdout }, round.spread];
  return [
    fate !== round.fate || fate !== idea.fate
      ? `the rules ${typeof fate === "string" ? `give the fate ${fate}` : "ask for more trials"}`
      : [],
    canonicalJson(figures) === canonicalJson(stored) ? [] : "the scores differ",
  ].flat();
}

/** A batch serves several rounds, and is graded in the first. */
async function gradeAgain(
  { archive: { evidence } }: Project,
  loaded: Loaded,
  round: Round,
  rules: number,
  graded: Set<string>,
): Promise<string[]> {
  let wrong = 0;
  for (const [at, target] of targetsOf(loaded.harness, round).entries()) {
    const record = round.subjects[at] as Round["subjects"][number];
    for (const batch of SIDES.flatMap((side) => record[side]?.batches ?? [])) {
      if (graded.has(batch.results + batch.outputs) || !evidence.has(batch.outputs)) continue;
      graded.add(batch.results + batch.outputs);
      wrong += await countWrongGrades({ evidence, loaded, rules }, target, record.subject, batch);
    }
  }
  return wrong === 0 ? [] : [`${wrong} stored results do not follow from the stored outputs`];
}

/** Runs the checks again on a batch's outputs, and counts the grades that differ or are missing. */
export async function countWrongGrades(
  { evidence, loaded, rules }: { evidence: EvidenceStore; loaded: Loaded; rules: number },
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
  const pairs = [...recorded].flatMap(([suite, cases]) =>
    [...cases].flatMap(([id, results]) =>
      results.flatMap(({ grades }, at) =>
        grades.map((stored, index) => ({
          stored,
          now: again.get(suite)?.get(id)?.[at]?.grades[index],
        })),
      ),
    ),
  );
  return (
    leftOut.length +
    pairs.filter(
      ({ stored, now }) => stored.score !== now?.score && !stored.timedOut && !now?.timedOut,
    ).length
  );
}
