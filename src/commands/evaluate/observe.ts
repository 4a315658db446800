// The only step that touches the world. All that it sees is stored.

import { HarnessError } from "../../errors.js";
import { packFiles } from "../../ledger/archive/records.js";
import { allFinished } from "../../measure/executor.js";
import { measure } from "../../measure/loop.js";
import type { FileDiff } from "../../platform/git/diff.js";
import type { Usage } from "../../policy/evaluation.js";
import type { Audit } from "../../policy/situation.js";
import { storeHarness } from "../project/lookup.js";
import { askAboutChange, NO_OPINIONS, type Opinions, priceOfOpinions, unjudged } from "./audits.js";
import type { Begun } from "./begin.js";
import { type Inspection, withAudits } from "./inspect.js";
import type { Submission } from "./submission.js";

/** What was seen besides the trials, which are in the store. */
export interface Observations extends Inspection {
  usage: Usage;
  evidence: { change: string; harness: string };
}

export async function observe(
  submission: Submission,
  begun: Begun,
  inspection: Inspection,
): Promise<Observations> {
  const { project, loaded, plan, store } = submission;
  const { evidence } = project.archive;
  const { situation, asksOpinions } = begun;
  // Rounds that were stored before an interruption count against `max_cost` too.
  submission.runner.budget.add(situation.spent.cost);

  const [change, harness, opinions] = await allFinished([
    evidence.put(packFiles("change", plan.changes)),
    storeHarness(evidence, loaded),
    asksOpinions ? askOpinions(submission, inspection.gatedDiff) : NO_OPINIONS,
    store.regrade().then(() => measure({ ...situation, ...store.progress }, store)),
  ]).catch(async (error: unknown) => {
    await withdraw(submission, begun).catch(() => undefined);
    throw error;
  });

  const judged = { ...situation.facts.judged, ...opinions.judged };
  const known = { ...situation.facts, ...(Object.keys(judged).length > 0 && { judged }) };
  const facts = withAudits(known, loaded.harness, plan, [...known.audits, ...opinions.audits]);
  return { ...inspection, facts, usage: opinions.usage, evidence: { change, harness } };
}

/** A rollback may not wait on a model. What could not be asked counts against it. */
async function askOpinions(submission: Submission, diff: readonly FileDiff[]): Promise<Opinions> {
  const { project, loaded, plan, runner, candidate, options } = submission;
  const { harness } = loaded;
  const journal = project.archive.journal(plan.try);
  if (candidate.reverts === undefined) return askAboutChange(loaded, runner, diff, journal);
  const audits = harness.settings.auditors.map(
    ({ name }): Audit => ({
      auditor: name,
      vote: "unknown",
      reason: "was not asked",
      configured: true,
    }),
  );
  const unasked = { ...NO_OPINIONS, audits, judged: unjudged(harness) };
  if (!options.all && priceOfOpinions(harness, journal) > 0) return unasked;
  return askAboutChange(loaded, runner, diff, journal).catch((error: unknown) => {
    if (error instanceof HarnessError && error.code === "RUNNER_FAILED") return unasked;
    throw error;
  });
}

/** A run that stopped before its candidate gave one answer showed nobody anything. */
async function withdraw(
  { project: { archive }, plan, store, options }: Submission,
  { journals }: Begun,
): Promise<void> {
  const subjects = store.sides.flatMap(({ candidate }, at) => {
    const journal = journals[at] ?? null;
    if (candidate === null || journal === null) return [];
    const wasSeen =
      candidate.batches.some(({ event }) => event.journal === journal) ||
      !archive.journal(candidate.name).isUnused(journal);
    return wasSeen ? [] : [{ subject: candidate.side.subject, journal }];
  });
  // A stop that the proposer could have caused counts as an interruption.
  const outage =
    !options.signal?.aborted && !plan.subjects.some(({ target }) => target.traits.reportsOutages);
  if (subjects.length > 0)
    await archive.write(({ append }) =>
      append({ kind: "withdrawn", try: plan.try, outage, subjects }),
    );
}
