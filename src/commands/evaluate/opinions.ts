
import type { GateEvidence } from "../../domain/gate.js";
import type { JudgedGate } from "../../domain/harness.js";
import { judgedGates } from "../../domain/harness.js";
import { expecting, HarnessError } from "../../errors.js";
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
import type { Question } from "../../measure/runners/runner.js";
import { plainRequest } from "../../measure/runners/runner.js";
import { disguise } from "../../platform/redact.js";
import { quote } from "../../platform/words.js";
import type { Audit } from "../../policy/situation.js";
import type { Submission } from "./submission.js";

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
