// The step before anything runs: reuse what the archive has, price the rest, and log the run.

import { RULES_VERSION, type SubjectRecord } from "../../domain/entry.js";
import { EVIDENCE_GATE, type GateEvidence, type GateTerms } from "../../domain/gate.js";
import { type Harness, judgedGates } from "../../domain/harness.js";
import { brokenGates } from "../../harness/problems.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { readReport } from "../../ledger/archive/records.js";
import type { LedgerState } from "../../ledger/state.js";
import { groupBy, unique, uniqueBy } from "../../platform/collections.js";
import { sameName } from "../../platform/words.js";
import { NO_IMPROVEMENT } from "../../policy/better.js";
import { ungatedObjections } from "../../policy/doubts.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { priceRange } from "../../policy/next-trials.js";
import { isGuarded } from "../../policy/retries/guard.js";
import { hasFailed } from "../../policy/retries/record.js";
import { type Review, standingOf } from "../../policy/reviews/review.js";
import { type Audit, type Facts, votesOf } from "../../policy/situation.js";
import { isFrozen } from "../../subjects/placed.js";
import { matchExpansion, recordLandings } from "../project/landing.js";
import { assertCurrent, catchUp } from "../project/lineage.js";
import { resultOf } from "../project/lookup.js";
import { withAudits } from "./inspect.js";
import { priceOfOpinions } from "./opinions.js";
import {
  type Begun,
  findCarried,
  heldEarlier,
  proposerCanStop,
  readSituation,
  type Submission,
} from "./submission.js";

/** Gives the verdict at once if the change has one that stands. */
export async function begin(
  transaction: Transaction,
  submission: Submission,
): Promise<Begun | EvaluationResult> {
  const { state, now } = transaction;
  const { project, loaded, candidate, plan, runner, store, patch, inspection, noSandbox } =
    submission;
  const { harness } = loaded;
  await catchUp(transaction, project);
  const expansion = await matchExpansion(transaction, project, plan.changes);
  if (expansion === undefined) assertCurrent(state, project);
  await recordLandings(transaction, project, mayHaveLanded(state, submission));

  const sameTry = state.reviewBy("try", plan.try) ?? withSameOpinions(transaction, submission);
  const opinions = standingOpinions(submission, sameTry);
  const same = state.reviewBy("change", plan.change);
  const stands =
    same?.rules === RULES_VERSION &&
    same.landed === null &&
    (candidate.reverts === undefined || same.reverts !== undefined) &&
    !asksAnother(submission, same, now) &&
    !namesProposer(submission, same, now) &&
    !bringsGate(harness, same, opinions.audits, now) &&
    (expansion === undefined || same.verdict === "ACCEPT");
  const isNew = [sameTry, state.reviewBy("patch", patch)].every(
    (review) => review?.landed !== null,
  );
  if (!stands || same.verdict === "REJECT") store.open(state, isNew);
  // A rejection that an outage may have caused stands only while the base still crashes too.
  if (stands && !store.mayHoldOutage) return resubmit(transaction, submission, same);

  const unguarded = inPlaceOfGates(submission);
  const known = {
    ...inspection.facts,
    ...opinions,
    doubts: [
      ...inspection.facts.doubts,
      ...unguarded,
      ...failedAsAnother(state, submission, now),
      ...heldEarlier(transaction, submission),
    ],
    ...(unguarded.length > 0 && { needs_amendment_quorum: true as const }),
    expansion: expansion?.id ?? null,
    ...(noSandbox && { no_sandbox: noSandbox }),
  };
  const facts = withAudits(known, harness, plan, opinions.audits);
  const isRun =
    !plan.changes.some(isFrozen) &&
    !facts.broken &&
    plan.changes.some(({ zone }) => zone !== "ignored");
  const hasQuestions = harness.settings.auditors.length + judgedGates(harness).length > 0;
  const asksOpinions = isRun && hasQuestions && !noSandbox?.unrun.length && sameTry === undefined;
  const earlier = journalTokens(submission, false);
  const opening = readSituation(transaction, submission, facts, earlier);
  const due = opening.rules.nextTrials(opening);
  // A revert goes ahead without the opinions that it may not pay for.
  const opinionCalls = asksOpinions && !candidate.reverts ? priceOfOpinions(submission) : 0;
  const price = priceRange(opening, store.priceOf(due), opinionCalls + store.priceOfChecks(due));
  runner.assertAffordable(price);

  const runsCandidate = due.some(({ side }) => side === "candidate");
  const journals = runsCandidate ? journalTokens(submission, true) : earlier;
  logRun(transaction, submission, runsCandidate ? journals : []);
  const situation = readSituation(transaction, submission, facts, journals);
  return { situation, journals, asksOpinions, replaces: same?.id };
}

/** A second entry for one run counts as an interruption, so it is made only where one could hide a miss. */
function logRun(
  { state, append }: Transaction,
  submission: Submission,
  journals: Begun["journals"],
): void {
  const { plan, proposal_id, proposer } = submission;
  const subjects = plan.subjects.map(({ subject }, at) => ({
    subject,
    journal: journals[at] ?? null,
  }));
  const guarded = subjects.filter(({ journal }) => journal !== null);
  const isResumed = guarded.every(({ subject, journal }) =>
    state.record(subject).unfinished.some((run) => run.journal === journal && !run.cleared),
  );
  if (guarded.length > 0 && isResumed && !proposerCanStop(submission, true)) return;
  append({ kind: "run", try: plan.try, proposal_id, proposer, subjects });
}

/** The reviews of the same files, and the ACCEPTs that would clear failed tries of its subjects. */
function mayHaveLanded(state: LedgerState, { project, plan, patch }: Submission): string[] {
  const { base, repository, archive } = project;
  const alike = [
    state.get("change", plan.change),
    state.get("approved", patch),
    state.get("patch", patch),
  ];
  const accepted = plan.subjects.flatMap(({ subject }) => state.record(subject).accepted);
  // A draft that is stacked on an ACCEPT does not land it.
  const clearing = unique(accepted.map(({ review }) => review)).filter((id) => {
    if (base.branch !== null && base.branch === repository.defaultBranch()) return true;
    const { evidence } = state.get("review", id) as Review;
    return readReport(archive.evidence, evidence.report).base.ref === base.name;
  });
  return [...alike.filter((id) => id !== undefined), ...clearing];
}

/** Answers a submission with the review that the same change already has. */
export function resubmit(
  transaction: Transaction,
  { project, proposal_id, proposer }: Submission,
  review: Review,
): EvaluationResult {
  if (transaction.state.get("proposal", proposal_id) !== review.id)
    transaction.append({ kind: "resubmitted", evaluation: review.id, proposal_id, proposer });
  const result = resultOf(transaction, project, review);
  const note = `The same change was evaluated as ${review.id}, so nothing was run again.`;
  return { ...result, proposal_id, notes: [...result.notes, note] };
}

/** A review that is carried over keeps what was said of it, unless a new gate has a question too. */
function withSameOpinions(transaction: Transaction, submission: Submission): Review | undefined {
  const { project, loaded } = submission;
  const carried = findCarried(transaction, submission);
  if (carried === undefined) return undefined;
  const { judged = {} } = readReport(project.archive.evidence, carried.evidence.report).facts;
  const isAnswered = judgedGates(loaded.harness).every(({ id }) => Object.hasOwn(judged, id));
  return isAnswered ? carried : undefined;
}

/** What auditors and the judge said of the same try stands. The proposal's own votes are added. */
function standingOpinions(
  { project, candidate }: Submission,
  sameTry: Review | undefined,
): Pick<Facts, "audits" | "judged"> {
  const earlier = sameTry && readReport(project.archive.evidence, sameTry.evidence.report).facts;
  const all = [...(earlier?.audits ?? []), ...(candidate.audits ?? [])];
  const audits = uniqueBy(all, JSON.stringify);
  return { audits, ...(earlier?.judged && { judged: earlier.judged }) };
}

/** "Is it better?" and "may it land?" are two questions. A rejection on other grounds answers both. */
function asksAnother({ project, candidate }: Submission, review: Review, now: number): boolean {
  const { better = false, night } = candidate;
  const isRejected = standingOf(review, now).verdict === "REJECT";
  const isUnimproved = review.reason === NO_IMPROVEMENT;
  const mayDiffer = better ? !isRejected : isUnimproved;
  if (!mayDiffer && !(night && isUnimproved)) return false;
  const { facts } = readReport(project.archive.evidence, review.evidence.report);
  return night ? facts.night?.id !== night.id : Boolean(facts.better) !== better;
}

/** An open review that was wrong about who may not approve it gives way once its proposer is named. */
function namesProposer(
  { loaded, isNamed, proposer, authors }: Submission,
  review: Review,
  now: number,
): boolean {
  const isApprover = (who: string): boolean =>
    loaded.harness.settings.approvers.some(({ name }) => sameName(name, who));
  if (!isNamed || standingOf(review, now).cause !== "open" || isApprover(review.proposer))
    return false;
  return isApprover(proposer) || (review.authors ?? []).some((name) => !authors.includes(name));
}

/** Nothing says which changes a broken gate was meant for, so people see all that are gated. */
function inPlaceOfGates({ loaded, plan }: Submission): GateEvidence[] {
  if (plan.changes.every(({ zone }) => zone === "ignored")) return [];
  return brokenGates(loaded).map(({ file }) => ({
    text: `the gate in ${file} cannot fire, so people decide in its place. \`frostgate validate\` says why, and an amendment can correct it`,
  }));
}

/** Under a new name, a text that has failed gets new trials, or other suites, or no reviewer. */
function failedAsAnother(
  state: LedgerState,
  { loaded, plan }: Submission,
  now: number,
): GateEvidence[] {
  return [...groupBy(plan.subjects, ({ subject }) => subject)].flatMap(([path, own]) => {
    // The same suites on the same outputs say again whatever still holds.
    const isJudgedAgain = ({ target: name }: SubjectRecord): boolean =>
      own.some(({ target }) => target.name === name && !isGuarded(loaded.harness, target));
    for (const { text } of own) {
      const review = text === undefined ? undefined : state.reviewBy("text", text);
      const other = review?.subjects.find((each) => each.text === text && each.subject !== path);
      if (review === undefined || other === undefined) continue;
      const { verdict, cause } = standingOf(review, now);
      const failures = review.subjects.filter(
        (each) => each.subject === other.subject && hasFailed(each),
      );
      if (cause === "rejected" || (verdict !== "ACCEPT" && !failures.every(isJudgedAgain)))
        return { text: `the same text failed as ${other.subject}, in ${review.id}`, path };
    }
    return [];
  });
}

/** What a proposer adds to a resubmission can bring a gate, and nothing else reopens a verdict. */
function bringsGate(harness: Harness, review: Review, audits: Audit[], now: number): boolean {
  if (standingOf(review, now).verdict === "REJECT" || review.subjects.length === 0) return false;
  const objections = votesOf(audits, ["object"]).length;
  const brought: GateTerms[] = harness.gates.filter(
    ({ when }) => objections >= (when.objections ?? Infinity),
  );
  if (ungatedObjections({ harness, facts: { audits } }).length > 0) brought.push(EVIDENCE_GATE);
  return brought.some(({ id }) => !review.gates.some((fired) => fired.id === id));
}

/** Without `create`, a candidate that has no journal gives the token that it was last run with. */
function journalTokens({ loaded, store }: Submission, create: boolean): (string | null)[] {
  return store.sides.map(({ candidate }) => {
    if (candidate === null || !isGuarded(loaded.harness, candidate.side.target)) return null;
    const { journal } = candidate;
    return create || journal.exists
      ? journal.token()
      : (candidate.batches.at(-1)?.event.journal ?? null);
  });
}
