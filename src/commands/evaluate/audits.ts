// Puts the change itself to models: to each auditor, and to the judge for each judged gate.

import type { Gate, GateEvidence } from "../../domain/gate.js";
import type { Harness } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import type { Transcript } from "../../domain/transcript.js";
import type { Journal } from "../../ledger/archive/journal.js";
import { addUsage, NO_USAGE } from "../../measure/budget.js";
import { auditPrompt, diffText, readVote, VOTE_SCHEMA } from "../../measure/checks/auditor.js";
import { changePrompt, judgeRequest } from "../../measure/checks/judge.js";
import { reasonToFire } from "../../measure/checks/judgement.js";
import { allFinished, type Call } from "../../measure/executor.js";
import { traitsOf } from "../../measure/runners/kinds.js";
import { plainRequest, type Question } from "../../measure/runners/runner.js";
import type { TrialRunner } from "../../measure/trial-runner.js";
import type { FileDiff } from "../../platform/git/diff.js";
import { quote } from "../../platform/words.js";
import type { Usage } from "../../policy/evaluation.js";
import type { Audit } from "../../policy/situation.js";

/** By gate id, why its statement fires it. Empty where the judge answered no. */
type Judged = Record<string, GateEvidence[]>;

type Caller = (call: Call) => Promise<Transcript>;

export interface Opinions {
  audits: Audit[];
  judged: Judged;
  usage: Usage;
}

export const NO_OPINIONS: Opinions = { audits: [], judged: {}, usage: NO_USAGE };

export function hasOpinions({ settings, gates }: Harness): boolean {
  return settings.auditors.length > 0 || judgedGates(gates).length > 0;
}

/** The paid calls that `askAboutChange` has yet to make. */
export function priceOfOpinions({ settings, gates, paysJudge }: Harness, journal: Journal): number {
  const keys = [
    ...settings.auditors.flatMap(({ name, runner }) => (traitsOf(runner).paid ? name : [])),
    ...(paysJudge ? judgedGates(gates).map(journalKey) : []),
  ];
  const answered = journal.transcripts();
  return keys.filter((key) => !answered.has(key)).length;
}

export async function askAboutChange(
  loaded: Loaded,
  trials: TrialRunner,
  diffs: readonly FileDiff[],
  journal: Journal,
): Promise<Opinions> {
  let usage = NO_USAGE;
  const onCall = (transcript: Transcript, made: Call): void => {
    usage = addUsage(usage, transcript, made);
  };
  const call = trials.caller({ name: journal.token(), journal, onCall });
  const diff = diffText(diffs);
  const [audits, judged] = await allFinished([
    askAuditors(loaded, call, diff),
    askGates(loaded, call, diff),
  ]).finally(() => journal.close());
  return { audits, judged, usage };
}

/** Every judged gate, fired because the judge was not asked. */
export function unjudged({ gates }: Harness): Judged {
  return Object.fromEntries(
    judgedGates(gates).map(({ id, when: { judge = "" } }) => [
      id,
      [{ text: `the judge could not be asked whether ${quote(judge, 160)} holds` }],
    ]),
  );
}

function askAuditors({ harness, toolbox }: Loaded, call: Caller, diff: string): Promise<Audit[]> {
  const votes = harness.settings.auditors.map(async ({ name, runner }) => {
    const request = {
      ...plainRequest(traitsOf(runner).inProcess ? diff : auditPrompt(diff), toolbox.tree),
      case: name,
      answerSchema: VOTE_SCHEMA,
    };
    return readVote(name, diff, await call({ key: name, role: "auditor", runner, request }));
  });
  return allFinished(votes);
}

async function askGates({ harness, toolbox }: Loaded, call: Caller, diff: string): Promise<Judged> {
  const { judge } = harness.settings;
  if (judge === undefined) return unjudged(harness);
  const answers = judgedGates(harness.gates).map(async (gate) => {
    const question: Question = {
      kind: "statement",
      text: gate.when.judge ?? "",
      input: "",
      output: diff,
    };
    const request = judgeRequest(judge, question, toolbox.tree, changePrompt);
    const answer = await call({ key: journalKey(gate), role: "judge", runner: judge, request });
    const text = reasonToFire(question, answer);
    return [gate.id, text === undefined ? [] : [{ text }]];
  });
  return Object.fromEntries(await allFinished(answers));
}

function judgedGates(gates: readonly Gate[]): Gate[] {
  return gates.filter(({ when }) => when.judge !== undefined);
}

function journalKey({ id }: Gate): string {
  return `gate:${id}`;
}
