// One round: the proposer makes a change, it is read and measured, and its fate is recorded.
import { EVIDENCE_GATE } from "../../domain/gate.js";
import { isInstant } from "../../domain/settings.js";
import { NOTHING_SPENT, type SubjectResults } from "../../domain/trial.js";
import { badUsage, HarnessError } from "../../errors.js";
import { makeBrief, type PracticeRow, type Proposal } from "../../improve/brief.js";
import type { Fate, Idea } from "../../improve/night.js";
import { changedTests, judgeStep, levelsOf, practicePairs, spreadOf } from "../../improve/steps.js";
import type { Journal } from "../../ledger/archive/journal.js";
import { packNote } from "../../ledger/archive/records.js";
import type { NightRecord } from "../../ledger/state.js";
import { Budget } from "../../measure/budget.js";
import { wordingOf } from "../../measure/checks/kinds.js";
import { codeIn, startsPrograms } from "../../measure/confinement.js";
import { traitsOf } from "../../measure/runners/kinds.js";
import type { Spending } from "../../measure/runners/runner.js";
import type { TrialStore } from "../../measure/store.js";
import { digestOf } from "../../platform/digest.js";
import { textOf } from "../../platform/git/diff.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { redact } from "../../platform/redact.js";
import { sandboxFailure } from "../../platform/sandbox/bubblewrap.js";
import { shorten, someOf, unique } from "../../platform/words.js";
import type { Firing } from "../../policy/assessment.js";
import { plainSituation } from "../../policy/decide.js";
import { testGate } from "../../policy/gates/conditions.js";
import { copiedText } from "../../policy/gates/copied.js";
import { mean } from "../../policy/scoring/outcome.js";
import type { Facts, ScoredSituation } from "../../policy/situation.js";
import { brokenIn, gatedChanges } from "../../subjects/placed.js";
import { type Plan, planEvaluation } from "../../subjects/plan.js";
import { boundedChanges } from "../evaluate/change.js";
import { inspect } from "../evaluate/inspect.js";
import { storeChange } from "../evaluate/observe.js";
import { practise, type Run } from "./run.js";

const MOST_REFUSED = 20;
const OUTAGES_IN_A_ROW = 3;

/** A change that has been read, and not yet run. */
interface Step extends Pick<Idea, "diff" | "needs_person"> {
  snapshot: Snapshot;
  plan: Plan;
  /** Names the version, whitespace aside. */
  version: string;
}

interface Outcome {
  fate: Fate;
  detail?: string;
  store?: TrialStore;
  /** The budget ended its measuring. */
  cut?: boolean;
}

/** It holds the proposal of a round that has begun, so that a kill does not lose it. */
export function journalOf({ parts, record }: Run): Journal {
  return parts.project.archive.journal(digestOf([record.digest, record.rounds + 1]));
}

export async function playRound(run: Run, cases: PracticeRow[]): Promise<Idea> {
  const began = Date.now();
  const journal = journalOf(run);
  const proposal = await obtainProposal(run, journal, cases).finally(() => journal.close());
  const read = await readProposal(run, proposal);
  const step = "fate" in read ? undefined : read;
  const outcome = "fate" in read ? read : (findFault(run, read) ?? (await measureStep(run, read)));
  const idea = await record(run, proposal, step, outcome, Date.now() - began);
  journal.discard();
  run.proposing = new Budget();
  if (step !== undefined) {
    const subjects = step.plan.subjects.map(({ subject }) => subject);
    noteStep(run, idea, step.version, step.snapshot, subjects);
  }
  run.ideas.push(idea);
  return idea;
}

/** Takes a round that has been recorded into the night. */
export function noteStep(
  run: Run,
  { round, fate }: Idea,
  version: string,
  snapshot: Snapshot,
  subjects: readonly string[],
): void {
  if (fate !== "unmeasured" && !run.seen.has(version)) run.seen.set(version, round);
  if (fate !== "kept") return;
  run.best = snapshot;
  for (const subject of subjects) run.changed.add(subject);
}

async function obtainProposal(run: Run, journal: Journal, cases: PracticeRow[]): Promise<Proposal> {
  const { propose, sides, allowance } = run.parts;
  const { proposing } = run;
  journal.token();
  proposing.resume(journal, { stored: NOTHING_SPENT, all: NOTHING_SPENT });
  const kept = journal.transcripts(true).get("proposal");
  if (kept !== undefined) return JSON.parse(kept.text);
  const subjects = unique(sides.map(({ subject }) => subject.name));
  const budget: Spending = {
    maxCost: allowance.cost,
    add: (spent) => proposing.add(spent),
    assertLeft() {
      if (run.limitPassedBy(1, run.firstSubject) !== undefined)
        throw new HarnessError("PAID_CALLS", { message: "The budget is used up." });
    },
  };
  // The budget counts only the calls that are paid for.
  if (!traitsOf(run.parts.proposer.runner).paid) proposing.add({ calls: 1 });
  const task = {
    brief: makeBrief(subjects, cases, run.ideas),
    snapshot: run.best,
    timeoutMs: Math.max(1, Math.min(allowance.roundMs, allowance.ms - run.record.ms)),
    practise: async (snapshot: Snapshot, ids: readonly string[]) => {
      const step = await readStep(run, snapshot);
      const fault = "fate" in step ? step : findFault(run, step);
      if (fault?.fate === "unusable" || fault?.fate === "copied")
        throw badUsage(`This change would be dropped: ${fault.detail}.`);
      return practise(run, snapshot, ids);
    },
  };
  const proposal = await propose(task, budget).catch((error: unknown): Proposal => {
    if (!(error instanceof HarnessError) || !costsOneRound(error, run.ideas)) throw error;
    const detail = error.code === "PAID_CALLS" ? "used up the budget" : `failed: ${error.message}`;
    return { ending: "crashed", summary: "", detail, files: {}, refused: [] };
  });
  journal.add("proposal", { ending: "answered", text: JSON.stringify(proposal) });
  return proposal;
}

/** A proposer that has never worked, or that stays down, is for the user to mend. */
function costsOneRound({ code }: HarnessError, ideas: readonly Idea[]): boolean {
  if (code !== "RUNNER_FAILED") return code === "PAID_CALLS" || code === "BAD_INPUT";
  return ideas.slice(-OUTAGES_IN_A_ROW).some(({ fate }) => fate !== "crashed");
}

async function readProposal(
  run: Run,
  { ending, detail, files }: Proposal,
): Promise<Step | Outcome> {
  if (ending === "timed-out") return { fate: "timed_out" };
  if (ending !== "answered") return { fate: "crashed", detail: `it ${detail}` };
  const contents = Object.entries(files).map(
    ([path, text]) => [path, text === null ? null : Buffer.from(text, "base64")] as const,
  );
  return readStep(run, run.best.withFiles(new Map(contents)));
}

/** Even a file's name may be one that git cannot take. */
async function readStep(run: Run, made: Snapshot | Promise<Snapshot>): Promise<Step | Outcome> {
  const { project, loaded, harness } = run.parts;
  const { best } = run;
  try {
    const snapshot = await made;
    if (snapshot.tree === best.tree) return { fate: "unchanged" };
    await boundedChanges(project.repository, harness, best, snapshot);
    const plan = await planEvaluation(harness, project.lock.digest, best, snapshot);
    const { facts, diff } = await inspect({
      project: { ...project, base: { ...project.base, snapshot: best } },
      ...{ loaded, plan, candidate: { snapshot, origin: "The proposer" }, better: false },
    });
    const situation = situationOf(run, facts);
    const [problem] = situation.rules.rejections.flatMap((each) => each.findProblems(situation));
    if (problem !== undefined) return { fate: "unusable", detail: problem };
    const version = await nameVersion(run, snapshot);
    return { snapshot, plan, version, diff, needs_person: gatesFired(situation) };
  } catch (error) {
    if (!(error instanceof HarnessError) || error.code !== "BAD_INPUT") throw error;
    return { fate: "unusable", detail: error.message };
  }
}

export async function nameVersion({ parts }: Run, snapshot: Snapshot): Promise<string> {
  const { base } = parts.project;
  const squeezed = async (from: Snapshot, path: string): Promise<string | undefined> =>
    (await from.read(path))?.toString().replace(/\s+/g, "");
  const texts = [];
  for (const { path } of await base.snapshot.diff(snapshot)) {
    const text = await squeezed(snapshot, path);
    if (text !== (await squeezed(base.snapshot, path))) texts.push([path, text ?? null]);
  }
  return digestOf(texts);
}

/** Whether a type of change is new is a question about the whole night, so none is new here. */
function situationOf({ parts }: Run, facts: Facts): ScoredSituation {
  const plain = plainSituation(parts.harness, []);
  const history = { ...plain.history, acceptedTypes: new Set(facts.change_types) };
  return { ...plain, facts, history, scored: [] };
}

function gatesFired(situation: ScoredSituation): Firing[] {
  const { harness, facts } = situation;
  return [
    ...harness.gates.map((gate) => {
      return { id: gate.id, trigger: gate.trigger, evidence: testGate(gate, situation) };
    }),
    { id: EVIDENCE_GATE.id, trigger: "", evidence: facts.doubts },
  ].filter(({ evidence }) => evidence.length > 0);
}

/** What drops a step before any call is made for it. */
function findFault({ seen, parts }: Run, { plan, version }: Step): Outcome | undefined {
  const earlier = seen.get(version);
  if (earlier !== undefined)
    return { fate: "repeated", detail: earlier ? `in round ${earlier}` : "it is the base's text" };
  const [broken] = brokenIn(plan.changes);
  if (broken !== undefined) return { fate: "unusable", detail: broken };
  const host = plan.changes.find(
    (change) => change.parts && !change.isOnlyParts && !change.subjectOf?.length,
  );
  if (host !== undefined)
    return { fate: "unusable", detail: `it changes more of ${host.path} than its prompts` };
  const gone = plan.subjects.find(({ candidate, scope }) => candidate === null && !scope);
  if (gone !== undefined) return { fate: "unusable", detail: `${gone.subject} is not text` };
  const targets = plan.subjects.map(({ target }) => target);
  const isAtStake = parts.harness.settings.sandbox !== false && targets.some(startsPrograms);
  if (isAtStake && codeIn(plan.changes).length > 0 && sandboxFailure())
    return { fate: "unusable", detail: "it brings code, and there is no sandbox to run it in" };
  const practice = targets
    .flatMap(({ traits, suites }) => (isInstant(traits) ? [] : suites))
    .filter(({ holdout }) => !holdout);
  const [copy] = gatedChanges(plan.changes).flatMap(({ path, before, after, decoded }) => {
    const [old, now] = decoded ?? [textOf(before) ?? "", textOf(after) ?? ""];
    return copiedText(path, old, now, practice, wordingOf);
  });
  return copy && { fate: "copied", detail: copy.text };
}

async function measureStep(run: Run, { plan }: Step): Promise<Outcome> {
  const store = await run.openStore(plan.subjects.filter(({ candidate }) => candidate !== null));
  for (let cut = false; ; ) {
    const { subjects } = store.progress;
    const next = judgeStep(subjects, cut);
    if (typeof next === "string") {
      const broken = changedTests(subjects, "baseline", ({ holdout }) => !holdout);
      return { fate: next, detail: someOf(broken.map(({ id }) => id)), store, cut };
    }
    cut = (await run.measure(store, next)) !== undefined;
  }
}

async function record(
  run: Run,
  proposal: Proposal,
  step: Step | undefined,
  { fate, detail = "", store, cut = false }: Outcome,
  ms: number,
): Promise<Idea> {
  const { archive } = run.parts.project;
  const { id, rounds } = run.record;
  const subjects = store?.progress.subjects ?? [];
  const idea: Idea = redact({
    round: rounds + 1,
    summary: shorten(redact(proposal.summary), 300),
    ...{ fate, detail, diff: step?.diff ?? [] },
    ...levelsOf(subjects, "candidate"),
    fixed: movedCases(subjects, 1),
    broke: movedCases(subjects, -1),
    refused: proposal.refused.slice(0, MOST_REFUSED),
    needs_person: step?.needs_person ?? [],
  });
  const before = levelsOf(subjects, "baseline");
  const evidence = {
    idea: await archive.evidence.put(packNote("idea", { idea, before })),
    change: await storeChange(archive.evidence, step?.plan.changes ?? [], []),
  };
  run.record = await archive.write((transaction) => {
    for (const sample of store?.all ?? []) sample.record(transaction);
    transaction.append({
      ...{ kind: "round", night: id, round: idea.round, fate, cut, ms, evidence },
      ...run.proposing.spent,
      version: step?.version ?? null,
      spread: spreadOf(subjects),
      subjects: subjects.map(({ subject, target, scope }, at) => ({
        ...{ subject, target: target.name, ...(scope && { scope }) },
        baseline: store?.sides[at]?.baseline?.stored ?? null,
        candidate: store?.sides[at]?.candidate?.stored ?? null,
      })),
    });
    return transaction.state.get("night", id) as NightRecord;
  });
  return idea;
}

function movedCases(subjects: readonly SubjectResults[], sign: number): string[] {
  return practicePairs(subjects)
    .filter(({ baseline, candidate }) => {
      const [before, now] = [mean(baseline), mean(candidate)];
      return before !== null && now !== null && Math.sign(now - before) === sign;
    })
    .map(({ testCase }) => testCase.id);
}
