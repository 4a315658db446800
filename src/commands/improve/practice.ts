// The practice cases of a night. Each version is run on them once, whoever asks first.
import { isMustPass } from "../../domain/suite.js";
import type { Transcript } from "../../domain/transcript.js";
import { HarnessError } from "../../errors.js";
import type { PracticeRow } from "../../improve/brief.js";
import { readOutputs } from "../../ledger/archive/records.js";
import { withSuites } from "../../measure/practice.js";
import type { Sample } from "../../measure/sample.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { dueFor } from "../../policy/next-trials.js";
import type { PlannedSubject } from "../../subjects/plan.js";
import { sideOf } from "../../subjects/side.js";
import { type TryRow, tableRows } from "../try.js";
import type { Run } from "./run.js";

/** With no ids, it runs them all. */
export async function practise(
  run: Run,
  snapshot: Snapshot,
  ids: readonly string[] = [],
): Promise<PracticeRow[]> {
  const { harness, sides } = run.parts;
  const planned: PlannedSubject[] = [];
  for (const { target, subject } of sides) {
    const [baseline = null, candidate = null] = await Promise.all(
      [run.best, snapshot].map((each) => sideOf(harness, target, subject.name, each)),
    );
    if (candidate !== null) planned.push({ target, subject: subject.name, baseline, candidate });
  }
  const store = await run.openStore(planned);
  const isWanted = (id: string): boolean => ids.length === 0 || ids.includes(id);
  const due = dueFor(
    store.progress.subjects,
    () =>
      (suite, { id }) =>
        Number(!suite.holdout && isWanted(id)),
  );
  if (due.length > 0 && (await run.measure(store, due)) !== undefined)
    throw new HarnessError("PAID_CALLS", { message: "The budget has no room for these cases." });
  return store.sides.flatMap(({ candidate }) => rowsOf(run, candidate as Sample, isWanted));
}

function rowsOf(
  { parts }: Run,
  { side, results, batches }: Sample,
  isWanted: (id: string) => boolean,
): PracticeRow[] {
  const { evidence } = parts.project.archive;
  const transcripts = new Map<string, Transcript>();
  for (const { event } of batches.filter((each) => evidence.has(each.event.outputs)))
    for (const { suite, case: id, attempt, question, transcript } of readOutputs(
      evidence,
      event.outputs,
    ))
      if (question === undefined) transcripts.set(`${suite}/${attempt}/${id}`, transcript);
  return side.target.suites.flatMap((suite) => {
    const cases = suite.holdout ? [] : suite.cases.filter(({ id }) => isWanted(id));
    const rows = tableRows(withSuites(side, [{ ...suite, cases }]), results, transcripts);
    return cases.map((each, at) => {
      const { history, turns } = each;
      return { ...(rows[at] as TryRow), must_pass: isMustPass(suite, each), history, turns };
    });
  });
}
