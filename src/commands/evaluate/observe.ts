// The only step that touches the world. All that it sees is stored.

import type { GateEvidence } from "../../domain/gate.js";
import { type JudgedGate, judgedGates } from "../../domain/harness.js";
import { NOTHING_SPENT } from "../../domain/trial.js";
import { expecting, HarnessError, isRunnerFailure } from "../../errors.js";
import type { EvidenceStore } from "../../ledger/archive/evidence.js";
import { packFiles } from "../../ledger/archive/records.js";
import {
  auditPrompt,
  changePrompt,
  diffText,
  judgeRequest,
  readVote,
  VOTE_SCHEMA,
} from "../../measure/checks/judge.js";
import { isNoVerdict, reasonToFire } from "../../measure/checks/judgement.js";
import { allFinished } from "../../measure/executor.js";
import { traitsOf } from "../../measure/runners/kinds.js";
import { plainRequest, type Question } from "../../measure/runners/runner.js";
import { looseText } from "../../platform/formats/decode.js";
import { contentOf, type FileChange } from "../../platform/git/change.js";
import { disguise, knowsSecrets, secretsIn } from "../../platform/redact.js";
import { quote } from "../../platform/words.js";
import type { Audit, Facts } from "../../policy/situation.js";
import { storeHarness } from "../project/lookup.js";
import { openArchive } from "../project/open.js";
import { withAudits } from "./inspect.js";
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

  // Only now is every secret known that the checks have caught.
  const change = await storeChange(archive.evidence, plan.changes, leftToGit);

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
export function storeChange(
  evidence: EvidenceStore,
  changes: readonly FileChange[],
  leftToGit: readonly string[],
): Promise<string> {
  const apart = new Map<string, Buffer | null>(leftToGit.map((oid) => [oid, null]));
  for (const [oid, bytes] of contentOf(changes))
    if (!apart.has(oid) && holdsSecret(bytes)) apart.set(oid, evidence.key());
  return evidence.put(packFiles("change", changes, apart));
}

function holdsSecret(bytes: Buffer): boolean {
  return knowsSecrets() && secretsIn(looseText(bytes)).length > 0;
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

interface Opinions {
  audits: Audit[];
  /** By gate id, why its statement fires it. Empty where the judge answered no. */
  judged: Record<string, GateEvidence[]>;
}

/** The paid calls that `askOpinions` has yet to make. */
export function priceOfOpinions({ archive, loaded: { harness }, plan }: Submission): number {
  const gates = judgedGates(harness).map(({ id, runner }) => ({ name: `gate:${id}`, runner }));
  const answered = archive.journal(plan.try).transcripts();
  return [...harness.settings.auditors, ...gates].filter(
    ({ name, runner }) => runner && traitsOf(runner).paid && !answered.has(name),
  ).length;
}

/** Puts the change itself to models: to each auditor, and to the judge for each judged gate. */
async function askOpinions(submission: Submission): Promise<Opinions> {
  const { loaded, candidate, options } = submission;
  if (candidate.reverts === undefined) return askModels(submission);
  // A rollback may not wait on a model. What could not be asked counts against it.
  if (options.all || priceOfOpinions(submission) === 0) {
    const opinions = await askModels(submission).catch(expecting("RUNNER_FAILED"));
    if (!(opinions instanceof HarnessError)) return opinions;
  }
  const unknown = { vote: "unknown", reason: "was not asked", configured: true } as const;
  return {
    audits: loaded.harness.settings.auditors.map(({ name }) => ({ auditor: name, ...unknown })),
    judged: Object.fromEntries(judgedGates(loaded.harness).map((gate) => [gate.id, unasked(gate)])),
  };
}

async function askModels(submission: Submission): Promise<Opinions> {
  const { harness, toolbox } = submission.loaded;
  const journal = submission.archive.journal(submission.plan.try);
  const diff = disguise(diffText(submission.inspection.gatedDiff));
  const call = submission.runner.caller({ name: journal.token(), journal });

  const votes = harness.settings.auditors.map(async ({ name, runner }) => {
    const input = traitsOf(runner).inProcess ? diff : auditPrompt(diff);
    const request = { ...plainRequest(input, toolbox.tree), case: name, answerSchema: VOTE_SCHEMA };
    return readVote(name, diff, await call({ key: name, role: "auditor", runner, request }));
  });
  const answers = judgedGates(harness).map(async (gate) => {
    const { id, statement, runner } = gate;
    if (runner === undefined) return [id, unasked(gate)];
    const question: Question = { kind: "statement", text: statement, input: "", output: diff };
    const request = judgeRequest(runner, question, toolbox.tree, changePrompt);
    const answer = await call({ key: `gate:${id}`, role: "judge", runner, request });
    // Nobody chose a runner's model as a judge, and one that is tuned for its task may be unable to be one.
    const isOffTopic = runner !== harness.settings.judge && isNoVerdict(question, answer);
    const text = isOffTopic ? undefined : reasonToFire(question, answer);
    return [id, text === undefined ? [] : [{ text }]];
  });
  const [audits, judged] = await allFinished([allFinished(votes), allFinished(answers)]).finally(
    () => journal.close(),
  );
  return { audits, judged: Object.fromEntries(judged) };
}

function unasked({ statement }: JudgedGate): GateEvidence[] {
  return [{ text: `the judge could not be asked whether ${quote(statement, 160)} holds` }];
}
