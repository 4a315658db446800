// Puts the change itself to models: to each auditor, and to the judge for each judged gate.
import type { GateEvidence } from "../../domain/gate.js";
import { type Harness, type JudgedGate, judgedGates } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import type { Transcript } from "../../domain/transcript.js";
import type { Journal } from "../../ledger/archive/journal.js";
import {
  auditPrompt,
  changePrompt,
  diffText,
  judgeRequest,
  readVote,
  VOTE_SCHEMA,
} from "../../measure/checks/judge.js";
import { isNoVerdict, reasonToFire } from "../../measure/checks/judgement.js";
import { allFinished, type Call } from "../../measure/executor.js";
import { traitsOf } from "../../measure/runners/kinds.js";
import { plainRequest, type Question } from "../../measure/runners/runner.js";
import type { TrialRunner } from "../../measure/trial-runner.js";
import type { FileDiff } from "../../platform/git/diff.js";
import { disguise } from "../../platform/redact.js";
import { quote } from "../../platform/words.js";
import type { Audit } from "../../policy/situation.js";

/** By gate id, why its statement fires it. Empty where the judge answered no. */
type Judged = Record<string, GateEvidence[]>;

type Caller = (call: Call) => Promise<Transcript>;

export interface Opinions {
  audits: Audit[];
  judged: Judged;
}

export const NO_OPINIONS: Opinions = { audits: [], judged: {} };

export function hasOpinions(harness: Harness): boolean {
  return harness.settings.auditors.length > 0 || judgedGates(harness).length > 0;
}

/** The paid calls that `askAboutChange` has yet to make. */
export function priceOfOpinions(harness: Harness, journal: Journal): number {
  const asked = [
    ...harness.settings.auditors,
    ...judgedGates(harness).map(({ id, runner }) => ({ name: journalKey(id), runner })),
  ];
  const answered = journal.transcripts();
  return asked.filter(({ name, runner }) => runner && traitsOf(runner).paid && !answered.has(name))
    .length;
}

export async function askAboutChange(
  loaded: Loaded,
  trials: TrialRunner,
  diffs: readonly FileDiff[],
  journal: Journal,
): Promise<Opinions> {
  const call = trials.caller({ name: journal.token(), journal });
  const diff = disguise(diffText(diffs));
  const [audits, judged] = await allFinished([
    askAuditors(loaded, call, diff),
    askGates(loaded, call, diff),
  ]).finally(() => journal.close());
  return { audits, judged };
}

/** Every judged gate, fired because the judge was not asked. */
export function unjudged(harness: Harness): Judged {
  return Object.fromEntries(judgedGates(harness).map((gate) => [gate.id, [unasked(gate)]]));
}

function unasked({ statement }: JudgedGate): GateEvidence {
  return { text: `the judge could not be asked whether ${quote(statement, 160)} holds` };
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
  const answers = judgedGates(harness).map(async (gate) => {
    const { id, statement, runner } = gate;
    if (runner === undefined) return [id, [unasked(gate)]];
    const question: Question = { kind: "statement", text: statement, input: "", output: diff };
    const request = judgeRequest(runner, question, toolbox.tree, changePrompt);
    const answer = await call({ key: journalKey(id), role: "judge", runner, request });
    // Nobody chose a runner's model as a judge, and one that is tuned for its task may be unable to be one.
    const isOffTopic = runner !== harness.settings.judge && isNoVerdict(question, answer);
    const text = isOffTopic ? undefined : reasonToFire(question, answer);
    return [id, text === undefined ? [] : [{ text }]];
  });
  return Object.fromEntries(await allFinished(answers));
}

function journalKey(gate: string): string {
  return `gate:${gate}`;
}
