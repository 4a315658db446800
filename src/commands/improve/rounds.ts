// In each round the proposer makes a change, it is read and measured, and its fate is recorded.

import type { EventOf } from "../../domain/entry.js";
import { EVIDENCE_GATE } from "../../domain/gate.js";
import { isInstant } from "../../domain/settings.js";
import { rootOf } from "../../domain/subject.js";
import { NOTHING_SPENT } from "../../domain/trial.js";
import { badUsage, expecting, HarnessError } from "../../errors.js";
import { makeBrief } from "../../improve/brief.js";
import { FATES, type Idea, type Stop } from "../../improve/night.js";
import type { Edits, Proposal, Task } from "../../improve/proposer.js";
import { belongsTo, maskSecrets, withEdits } from "../../improve/proposer.js";
import { changedTests, judgeStep, levelsOf, movedCases, spreadOf } from "../../improve/steps.js";
import type { Journal } from "../../ledger/archive/journal.js";
import { packIdea, readFiles } from "../../ledger/archive/records.js";
import { roundsOf } from "../../ledger/fold.js";
import type { NightRecord } from "../../ledger/state.js";
import { Budget } from "../../measure/budget.js";
import { wordingOf } from "../../measure/checks/kinds.js";
import { codeIn } from "../../measure/confinement.js";
import { sendNotice } from "../../measure/options.js";
import type { PracticeRow } from "../../measure/practice.js";
import { traitsOf } from "../../measure/runners/kinds.js";
import type { TrialStore } from "../../measure/store.js";
import { digestOf } from "../../platform/digest.js";
import { isRegular } from "../../platform/git/change.js";
import { textOf } from "../../platform/git/diff.js";
import { editsOf, type Snapshot } from "../../platform/git/snapshot.js";
import { redact } from "../../platform/redact.js";
import { sandboxFailure } from "../../platform/sandbox/bubblewrap.js";
import { figure, shorten, someOf } from "../../platform/words.js";
import { plainSituation } from "../../policy/decide.js";
import { testGate } from "../../policy/gates/conditions.js";
import { copiedText } from "../../policy/gates/copied.js";
import { gatedChanges } from "../../subjects/placed.js";
import { type Plan, planEvaluation } from "../../subjects/plan.js";
import { boundedChanges } from "../evaluate/candidate.js";
import { runsConfined } from "../evaluate/evaluate.js";
import { hideSecretsIn, inspect } from "../evaluate/inspect.js";
import { packChange } from "../evaluate/observe.js";
import { readIdea } from "./read.js";
import type { Run } from "./run.js";
import { findLimit, openStore, practiseOn, priceOfRound, runIfAffordable } from "./run.js";

/** With no limit on rounds, so many in a row that bring nothing to measure end the night. */
const IDLE_ROUNDS = 10;
const OUTAGES_IN_A_ROW = 3;
const MOST_REFUSED = 20;

/** A proposal, as far as it has been read and run. */
interface Step extends Partial<Pick<Idea, "fate" | "detail" | "diff" | "needs_person">> {
  snapshot?: Snapshot;
  plan?: Plan;
  /** Names the text, whitespace aside. */
  version?: string;
  store?: TrialStore;
  /** The budget ended its measuring. */
  cut?: boolean;
}

/** Goes on after the rounds that the archive has, and says what ended them. */
export async function playRounds(run: Run): Promise<Stop> {
  const { project, record, allowance, options } = run;
  const earlier = await project.archive.write(({ state }) => roundsOf(state, record.id));
  for (const round of earlier) await takeUp(run, round);
  let cases: PracticeRow[] | undefined;
  try {
    for (;;) {
      const stop = findStop(run);
      if (stop !== undefined) return stop;
      cases ??= await practiseOn(run, run.best);
      const idea = await takeUp(run, await playRound(run, cases));
      if (idea.fate === "kept") cases = undefined;
      sendNotice(options, describeRound(idea, allowance.rounds));
    }
  } catch (error) {
    // What calls cost is not known until some have been made.
    expecting("PAID_CALLS")(error);
    return allowance.cost < Infinity ? "max_cost" : "max_calls";
  }
}

/** A night goes by what it has recorded, so one that was interrupted goes on just the same. */
async function takeUp(run: Run, round: EventOf<"round">): Promise<Idea> {
  const { archive, repository } = run.project;
  const { idea } = readIdea(archive.evidence, round);
  run.rounds.push({ ...round, idea });
  if (idea.fate === "kept") {
    const changes = readFiles(archive.evidence, round.evidence.change, repository.objects);
    run.best = await run.best.with(editsOf(changes));
  }
  return idea;
}

function findStop(run: Run): Stop | undefined {
  const { record, rounds, allowance, proposer } = run;
  if (record.rounds >= allowance.rounds) return "rounds";
  // A round that was interrupted has been agreed to, and is partly paid for.
  if (journalOf(run).exists) return undefined;
  if (record.ms >= allowance.ms) return "time";
  const idle = rounds
    .slice(-IDLE_ROUNDS)
    .filter(({ idea }) => idea.practice === null && idea.fate !== "broke_test");
  if (allowance.rounds === Infinity && idle.length === IDLE_ROUNDS) return "no_ideas";
  const best = rounds.findLast(({ fate }) => fate === "kept")?.idea;
  const isPerfect =
    record.start.subjects.length === 1 && best?.practice === 1 && best.holdout === 1;
  return isPerfect && !proposer.isConfined ? "perfect" : findLimit(run, priceOfRound(run));
}

function describeRound({ round, fate, detail, practice, summary }: Idea, rounds: number): string {
  const score = practice === null ? "" : ` (practice ${figure(practice)})`;
  const of = rounds < Infinity ? ` of ${rounds}` : "";
  const said = fate === "crashed" ? detail : summary;
  return `Round ${round}${of}: ${FATES[fate]}${score}${said && `: ${shorten(said, 80)}`}`;
}

/** It holds the proposal of a round that has begun, so that a kill does not lose it. */
function journalOf({ project, record }: Run): Journal {
  return project.archive.journal(digestOf([record.digest, record.rounds + 1]));
}

async function playRound(run: Run, cases: PracticeRow[]): Promise<EventOf<"round">> {
  const began = Date.now();
  const journal = journalOf(run);
  journal.token();
  run.proposing.resume(journal, { stored: NOTHING_SPENT, all: NOTHING_SPENT });
  let text = journal.transcripts(true).get("proposal")?.text;
  try {
    if (text === undefined) {
      text = JSON.stringify(await askProposer(run, cases));
      journal.add("proposal", { ending: "answered", text });
    }
  } finally {
    await journal.close();
  }
  const proposal: Proposal = JSON.parse(text);
  const read = proposal.failure ?? (await readStep(run, proposal.edits));
  const step = read.fate === undefined ? await measureStep(run, read) : read;
  const round = await record(run, proposal, step, Date.now() - began);
  journal.discard();
  run.proposing = new Budget();
  return round;
}

async function askProposer(run: Run, cases: PracticeRow[]): Promise<Proposal> {
  const { allowance, proposing, record } = run;
  const ideas = run.rounds.map(({ idea }) => idea);
  // The budget counts only the calls that are paid for.
  if (!traitsOf(run.proposer.runner).paid) proposing.add({ calls: 1 });
  const files = await readSubjectFiles(run);
  hideSecretsIn(run.harness, [...files.values()]);
  const { masked, unmask } = maskSecrets(files);
  const task: Task = {
    brief: makeBrief(record.start.subjects, cases, ideas),
    snapshot: await withEdits(run.best, masked),
    timeoutMs: Math.max(1, Math.min(allowance.roundMs, allowance.ms - record.ms)),
    budget: {
      maxCost: allowance.cost,
      add: (spent) => proposing.add(spent),
      assertLeft() {
        if (findLimit(run, 1) !== undefined)
          throw new HarnessError("PAID_CALLS", { message: "The budget is used up." });
      },
    },
    async practise(edits, ids) {
      const { fate, detail, snapshot = run.best } = await readStep(run, unmask(edits));
      if (fate === "unusable" || fate === "copied")
        throw badUsage(`This change would be dropped: ${detail}.`);
      return practiseOn(run, snapshot, ids);
    },
  };
  const proposal = await run.propose(task).catch((thrown: unknown): Proposal => {
    const { code, message } = expecting("PAID_CALLS", "BAD_INPUT", "RUNNER_FAILED")(thrown);
    // A proposer that has never worked, or that stays down, is for the user to mend.
    const isDown = ideas.slice(-OUTAGES_IN_A_ROW).every(({ fate }) => fate === "crashed");
    if (code === "RUNNER_FAILED" && isDown) throw thrown;
    const detail = code === "PAID_CALLS" ? "it used up the budget" : message;
    return { summary: "", edits: {}, refused: [], failure: { fate: "crashed", detail } };
  });
  return { ...proposal, edits: unmask(proposal.edits) };
}

/** The files of the best version that a proposer may change. */
async function readSubjectFiles({ harness, sides, best }: Run): Promise<Map<string, Buffer>> {
  const files = new Map<string, Buffer>();
  for (const { subject } of sides) {
    const roots = [rootOf(subject.path), ...subject.loads.keys()];
    for (const [path, entry] of await best.list(roots))
      if (isRegular(entry) && belongsTo(harness, subject, path))
        files.set(path, await best.objects.read(entry.oid));
  }
  return files;
}

/** It has a fate already if it is dropped before any call is made for it. */
async function readStep(run: Run, edits: Edits): Promise<Step> {
  const { project, harness, best } = run;
  try {
    const snapshot = await withEdits(best, edits);
    if (snapshot.tree === best.tree) return { fate: "unchanged" };
    await boundedChanges(project.repository, harness, best, snapshot);
    const plan = await planEvaluation(harness, project.lock.digest, best, snapshot);
    const { facts, diff } = await inspect(harness, plan, best, { snapshot });
    const plain = plainSituation(harness, []);
    // Whether a type of change is new is a question about the whole night, so none is new here.
    const history = { ...plain.history, acceptedTypes: new Set(facts.change_types) };
    const situation = { ...plain, facts, history, scored: [] };
    const [problem] = plain.rules.rejections.flatMap((each) => each.findProblems(situation));
    if (problem !== undefined) return { fate: "unusable", detail: problem };
    const needs_person = [
      ...harness.gates.map((gate) => {
        return { id: gate.id, trigger: gate.trigger, evidence: testGate(gate, situation) };
      }),
      { id: EVIDENCE_GATE.id, trigger: "", evidence: facts.doubts },
    ].filter(({ evidence }) => evidence.length > 0);
    const version = await nameVersion(project.base.snapshot, snapshot);
    return { snapshot, plan, version, diff, needs_person, ...findFault(run, plan, version) };
  } catch (error) {
    // Even a file's name may be one that git cannot take.
    return { fate: "unusable", detail: expecting("BAD_INPUT")(error).message };
  }
}

async function nameVersion(base: Snapshot, snapshot: Snapshot): Promise<string> {
  const squeezed = async (from: Snapshot, path: string): Promise<string | undefined> =>
    (await from.read(path))?.toString().replace(/\s+/g, "");
  const texts = [];
  for (const { path } of await base.diff(snapshot)) {
    const text = await squeezed(snapshot, path);
    if (text !== (await squeezed(base, path))) texts.push([path, text ?? null]);
  }
  return digestOf(texts);
}

function findFault({ rounds, harness }: Run, plan: Plan, version: string): Step | undefined {
  const { changes, subjects } = plan;
  if (version === digestOf([])) return { fate: "repeated", detail: "it is the base's text" };
  const earlier = rounds.find((each) => each.version === version && each.fate !== "unmeasured");
  if (earlier !== undefined) return { fate: "repeated", detail: `in round ${earlier.round}` };
  const host = changes.find((each) => each.parts && !each.isOnlyParts && !each.subjectOf?.length);
  if (host !== undefined)
    return { fate: "unusable", detail: `it changes more of ${host.path} than its prompts` };
  const gone = subjects.find(({ candidate, scope }) => candidate === null && !scope);
  if (gone !== undefined) return { fate: "unusable", detail: `${gone.subject} is not text` };
  if (runsConfined(harness, plan) && codeIn(changes).length > 0 && sandboxFailure())
    return { fate: "unusable", detail: "it brings code, and there is no sandbox to run it in" };
  const practice = subjects
    .flatMap(({ target }) => (isInstant(target.traits) ? [] : target.suites))
    .filter(({ holdout }) => !holdout);
  const [copy] = gatedChanges(changes).flatMap(({ path, before, after, decoded }) => {
    const [old, now] = decoded ?? [textOf(before) ?? "", textOf(after) ?? ""];
    return copiedText(path, old, now, practice, wordingOf);
  });
  return copy && { fate: "copied", detail: copy.text };
}

async function measureStep(run: Run, step: Step): Promise<Step> {
  const runnable = step.plan?.subjects.filter(({ candidate }) => candidate !== null);
  const store = await openStore(run, runnable ?? []);
  for (let cut = false; ; ) {
    const { subjects } = store.progress;
    const next = judgeStep(subjects, cut);
    if (typeof next === "string") {
      const broken = changedTests(subjects, "baseline", ({ holdout }) => !holdout);
      return { ...step, fate: next, detail: someOf(broken.map(({ id }) => id)), store, cut };
    }
    cut = !(await runIfAffordable(run, store, next));
  }
}

async function record(
  run: Run,
  { summary, refused }: Proposal,
  { fate = "unchanged", detail = "", diff = [], needs_person = [], ...step }: Step,
  ms: number,
): Promise<EventOf<"round">> {
  const { archive } = run.project;
  const { id, rounds } = run.record;
  const { store, plan, version = null, cut = false } = step;
  const subjects = store?.progress.subjects ?? [];
  const idea: Idea = redact({
    round: rounds + 1,
    summary: shorten(redact(summary), 300),
    fate,
    detail,
    diff,
    ...levelsOf(subjects, "candidate"),
    fixed: movedCases(subjects, 1),
    broke: movedCases(subjects, -1),
    refused: refused.slice(0, MOST_REFUSED),
    needs_person,
  });
  const note = packIdea({ idea, before: levelsOf(subjects, "baseline") });
  const evidence = {
    idea: await archive.evidence.put(note),
    change: await archive.evidence.put(packChange(archive.evidence, plan?.changes ?? [], [])),
  };
  return archive.write((transaction) => {
    for (const sample of store?.all ?? []) sample.record(transaction);
    const round: EventOf<"round"> = {
      ...{ kind: "round", night: id, round: idea.round, fate, cut, version, ms, evidence },
      ...run.proposing.spent,
      spread: spreadOf(subjects),
      subjects: subjects.map(({ subject, target, scope }, at) => ({
        ...{ subject, target: target.name, ...(scope && { scope }) },
        baseline: store?.sides[at]?.baseline?.stored ?? null,
        candidate: store?.sides[at]?.candidate?.stored ?? null,
      })),
    };
    transaction.append(round);
    run.record = transaction.state.get("night", id) as NightRecord;
    return round;
  });
}
