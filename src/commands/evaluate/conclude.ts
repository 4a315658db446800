// Decides and records. It runs with the archive held, and again if a shared archive moved.

import { idOf, RULES_VERSION, type SubjectRecord } from "../../domain/entry.js";
import { holdoutPaths } from "../../domain/harness.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { packReport } from "../../ledger/archive/records.js";
import type { Ruling } from "../../policy/assessment.js";
import { NO_IMPROVEMENT } from "../../policy/better.js";
import { decide } from "../../policy/decide.js";
import { type EvaluationResult, present, type Report } from "../../policy/evaluation.js";
import { canKeepApprovals, gatesCovered, gatesUnchanged } from "../../policy/reviews/kept.js";
import { quorumNotes, type Review, standingOf } from "../../policy/reviews/review.js";
import type { Situation } from "../../policy/situation.js";
import { findLanding } from "../project/landing.js";
import { assertCurrent, catchUp } from "../project/lineage.js";
import { reportOf, resultOf } from "../project/lookup.js";
import { resubmit } from "./begin.js";
import { couldVary } from "./inspect.js";
import type { Observations } from "./observe.js";
import { type Begun, findCarried, readSituation, type Submission } from "./submission.js";

/** Returns a situation in place of a result if another try has meanwhile made more trials due. */
export async function conclude(
  transaction: Transaction,
  submission: Submission,
  { journals, replaces }: Begun,
  observations: Observations,
): Promise<EvaluationResult | Situation> {
  const { state, now, append } = transaction;
  const { project, loaded, plan, store, inspection, candidate, proposer, authors } = submission;
  const { harness } = loaded;
  await catchUp(transaction, project);
  if (observations.facts.expansion === null) assertCurrent(state, project);
  // Another clone may have decided the same change meanwhile. Its verdict stands.
  const earlier = state.reviewBy("change", plan.change);
  if (earlier !== undefined && earlier.id !== replaces)
    return resultOf(transaction, project, earlier);

  const situation = readSituation(transaction, submission, observations.facts, journals);
  if (situation.rules.nextTrials(situation).length > 0) return situation;
  const ruling = decide(situation);
  const { verdict, reason, gates } = ruling;
  const { facts } = situation;
  for (const sample of store.all) sample.record(transaction);
  const isUpgrade = earlier !== undefined && earlier.rules < RULES_VERSION && !situation.reverts;
  if (isUpgrade && survives(earlier, ruling, now)) {
    closeRun(transaction, submission, journals);
    return resubmit(transaction, submission, earlier);
  }

  // A sole approver would have nobody to turn to.
  const barred = harness.settings.approvers.length > 1 ? authors : [];
  const carries = await carriedReview(transaction, submission, ruling);
  const keeps = carries
    ? undefined
    : keptApprovals(transaction, { ...submission, authors: barred }, ruling);
  if (carries)
    ruling.notes.push(`It carries over ${carries.review}, which was open when the harness grew.`);
  ruling.notes.push(...inspection.warnings, ...store.notes);
  if (verdict === "PENDING_HUMAN_REVIEW")
    ruling.notes.push(...quorumNotes(harness.settings, gates, proposer, authors));
  const { diff } = inspection;
  const report: Report = {
    base: { ref: project.base.name, commit: project.base.commit },
    rationale: candidate.rationale ?? [],
    facts,
    assessment: ruling,
    diff,
    secret_paths: holdoutPaths(harness).filter((path) => diff.some((file) => file.path === path)),
    usage: { ...submission.runner.usage },
    expansion: null,
  };
  const { digest } = append({
    kind: "evaluation",
    type: "proposal",
    proposal_id: submission.proposal_id,
    proposer,
    ...(barred.length > 0 && { authors: barred }),
    lock: state.lock?.digest ?? plan.lock,
    harness_version: project.lock.lock.version,
    rules: RULES_VERSION,
    verdict,
    reason,
    try: plan.try,
    change: plan.change,
    // A change that is only no better is held against no other.
    gist: reason !== NO_IMPROVEMENT && couldVary(harness, plan, facts.audits) ? facts.gist : null,
    luck: ruling.mayBeChance,
    patch: submission.patch,
    ...(keeps && { keeps }),
    ...(carries && { carries }),
    ...(situation.reverts !== undefined && { reverts: situation.reverts }),
    paths: plan.changes.map(({ path }) => path),
    change_types: facts.change_types,
    subjects: subjectRecords(submission, journals, ruling),
    gates,
    next_lock: null,
    evidence: {
      report: await project.archive.evidence.put(packReport(report)),
      ...observations.evidence,
    },
  });
  const review = state.get("review", idOf(digest)) as Review;
  return present(review, report, { now, lock: state.lock?.digest });
}

/** A run that ends with no entry of its own would otherwise count as abandoned. */
function closeRun(
  { state, append }: Transaction,
  { plan }: Submission,
  journals: Begun["journals"],
): void {
  const subjects = plan.subjects.flatMap(({ subject }, at) => {
    const run = state.record(subject).unfinished.find(({ journal }) => journal === journals[at]);
    return run ? { subject, journal: run.journal } : [];
  });
  if (subjects.length > 0) append({ kind: "withdrawn", try: plan.try, outage: true, subjects });
}

/** A review under older rules keeps its signatures and deadlines, unless newer rules ask more. */
function survives(earlier: Review, { verdict, gates }: Ruling, now: number): boolean {
  if (earlier.landed !== null) return false;
  if (earlier.verdict === "REJECT") return verdict === "REJECT";
  if (verdict === "REJECT") return false;
  return (
    standingOf(earlier, now).verdict === "REJECT" ||
    gates.every(({ id, approvers }) =>
      earlier.gates.some((fired) => fired.id === id && fired.approvers >= approvers),
    )
  );
}

async function carriedReview(
  transaction: Transaction,
  submission: Submission,
  ruling: Ruling,
): Promise<Review["carries"]> {
  const earlier = findCarried(transaction, submission);
  if (earlier === undefined) return undefined;
  const { assessment } = reportOf(submission.project.archive.evidence, earlier);
  // A landing spends the approvals of an open review too.
  const isSpent = earlier.decisions.length > 0 && (await findLanding(submission.project, earlier));
  return { review: earlier.id, gates: isSpent ? [] : gatesUnchanged(ruling, assessment) };
}

function keptApprovals(
  { state, now }: Transaction,
  { project, loaded, patch, proposer, authors }: Submission,
  ruling: Ruling,
): Review["keeps"] {
  const earlier = state.reviewBy("approved", patch);
  const later = { patch, proposer, authors, harness_version: project.lock.lock.version };
  if (!canKeepApprovals(earlier, later, now) || ruling.verdict === "REJECT") return undefined;
  const gates = gatesCovered(
    loaded.harness,
    ruling,
    reportOf(project.archive.evidence, earlier).assessment,
  );
  return gates.length === 0 ? undefined : { review: earlier.id, gates };
}

function subjectRecords(
  { plan, store }: Submission,
  journals: Begun["journals"],
  { subjects }: Ruling,
): SubjectRecord[] {
  return plan.subjects.map(({ target, subject, scope, text, from }, at) => ({
    subject,
    ...(scope && { scope }),
    ...(text && { text }),
    ...(from && { from }),
    target: target.name,
    varies: target.varies,
    baseline: store.sides[at]?.baseline?.stored ?? null,
    candidate: store.sides[at]?.candidate?.stored ?? null,
    journal: journals[at] ?? null,
    ...(subjects[at] as Ruling["subjects"][number]),
  }));
}
