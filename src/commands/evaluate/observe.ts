import { NOTHING_SPENT } from "../../domain/trial.js";
import { isRunnerFailure } from "../../errors.js";
import type { EvidenceStore, Packer } from "../../ledger/archive/evidence.js";
import { packFiles } from "../../ledger/archive/records.js";
import { allFinished } from "../../measure/executor.js";
import { looseText } from "../../platform/formats/decode.js";
import { contentOf, type FileChange } from "../../platform/git/change.js";
import { countSecrets, secretsIn } from "../../platform/redact.js";
import type { Facts } from "../../policy/situation.js";
import { storeHarness } from "../project/lookup.js";
import { openArchive } from "../project/open.js";
import { withAudits } from "./inspect.js";
import { askOpinions } from "./opinions.js";
import { type Begun, proposerCanStop, type Submission } from "./submission.js";

const IGNORED_BYTES_ARCHIVED = 256 * 1024;

/** What was seen besides the trials, which are in the store. */
export interface Observations {
  facts: Facts;
  evidence: { change: string; harness: string };
}

export async function observe(
  submission: Submission,
  begun: Begun,
  leftToGit: readonly string[],
): Promise<Observations> {
  const { archive, loaded, plan, store } = submission;
  const { situation, asksOpinions } = begun;
  // The change is compressed while the trials run.
  const packed = packChange(archive.evidence, plan.changes, leftToGit);
  const secrets = countSecrets();
  const [harness, opinions] = await allFinished([
    storeHarness(archive.evidence, loaded),
    asksOpinions ? askOpinions(submission) : { audits: [], judged: {} },
    store.measure(situation),
  ]).catch(async (error: unknown) => {
    if (isRunnerFailure(error)) await store.noteOutage();
    await withdraw(submission, begun).catch(() => undefined);
    await shareSpending(submission).catch(() => undefined);
    throw error;
  });

  // The trials may have shown that some of its text is a secret.
  const change = await archive.evidence.put(
    countSecrets() > secrets ? packChange(archive.evidence, plan.changes, leftToGit) : packed,
  );

  const judged = { ...situation.facts.judged, ...opinions.judged };
  const known = { ...situation.facts, ...(Object.keys(judged).length > 0 && { judged }) };
  const facts = withAudits(known, loaded.harness, plan, [...known.audits, ...opinions.audits]);
  return { facts, evidence: { change, harness } };
}

/**
 * Keeps a change's ignored files out of the archive if they are large. Git holds them instead, where
 * no branch does so already, until it collects its garbage. Returns their ids.
 */
export async function leaveLargeFilesToGit({ project, plan }: Submission): Promise<string[]> {
  const gated = contentOf(plan.changes.filter(({ zone }) => zone !== "ignored"));
  const ignored = [...contentOf(plan.changes)].filter(([oid]) => !gated.has(oid));
  let room = IGNORED_BYTES_ARCHIVED;
  const large = ignored
    .sort(([, a], [, b]) => a.length - b.length)
    .flatMap(([oid, bytes]) => {
      room -= bytes.length;
      return room < 0 && !holdsSecret(bytes) ? oid : [];
    });
  // Where git's folder is read-only, the archive has to hold them after all.
  return project.repository.store(large).then(
    () => large,
    () => [],
  );
}

/** Content that holds a secret is sealed. */
export function packChange(
  evidence: EvidenceStore,
  changes: readonly FileChange[],
  leftToGit: readonly string[],
): Packer {
  const apart = new Map<string, Buffer | null>(leftToGit.map((oid) => [oid, null]));
  for (const [oid, bytes] of contentOf(changes))
    if (!apart.has(oid) && holdsSecret(bytes)) apart.set(oid, evidence.key());
  return packFiles("change", changes, apart);
}

function holdsSecret(bytes: Buffer): boolean {
  return countSecrets() > 0 && secretsIn(looseText(bytes)).length > 0;
}

/** The journal, which also counts it, is not shared, and in CI it is gone with the job. */
async function shareSpending({ project, loaded, plan, runner }: Submission): Promise<void> {
  const { spent } = runner.budget;
  const shared = loaded.harness.settings.archive;
  if (shared?.remote === undefined || spent.calls + spent.cost === 0) return;
  // It is written after a signal too, which has closed the project's own archive.
  const options = { ...project.options, signal: undefined };
  const archive = await openArchive(project.repository, project.dir, shared, options);
  await archive.write(({ state, append }) => {
    const { calls, cost } = state.get("spent", plan.try) ?? NOTHING_SPENT;
    if (spent.calls > calls || spent.cost > cost)
      append({ kind: "spent", try: plan.try, ...spent });
  });
}

/** A run that stopped before its candidate gave one answer showed nobody anything. */
async function withdraw(submission: Submission, { journals }: Begun): Promise<void> {
  const { archive, plan, store, options } = submission;
  const subjects = store.sides.flatMap(({ candidate }, at) => {
    const journal = journals[at] ?? null;
    if (candidate === null || journal === null) return [];
    const wasSeen =
      candidate.batches.some(({ event }) => event.journal === journal) ||
      !candidate.journal.isUnused(journal);
    return wasSeen ? [] : [{ subject: candidate.side.subject.name, journal }];
  });
  const outage = !proposerCanStop(submission, options.signal?.aborted ?? false);
  if (subjects.length > 0)
    await archive.write(({ append }) =>
      append({ kind: "withdrawn", try: plan.try, outage, subjects }),
    );
}
