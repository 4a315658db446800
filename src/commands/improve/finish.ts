// The end of a night: all that was kept is evaluated as one change, and put on a branch if it passes.
import { addSpent, NOTHING_SPENT, SIDES, type Spent } from "../../domain/trial.js";
import { expecting, HarnessError } from "../../errors.js";
import type { Stop } from "../../improve/night.js";
import { belongsTo } from "../../improve/proposer.js";
import { finalLevel, forFinalTest } from "../../improve/steps.js";
import type { LedgerState } from "../../ledger/state.js";
import { sendNotice } from "../../measure/options.js";
import { unique } from "../../platform/collections.js";
import { oneLine } from "../../platform/escape.js";
import { updateRef } from "../../platform/git/git.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { shorten, someOf } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import type { FinalTest } from "../../policy/situation.js";
import { readSubjectText, writeSubjectTexts } from "../../subjects/matching.js";
import { evaluateCandidate } from "../evaluate/evaluate.js";
import { countOpinions, findLeft, findUnspent, priceOfRound, type Run } from "./run.js";

export async function finish(run: Run, stopped: Stop): Promise<void> {
  const { archive, base } = run.project;
  const notes = stopped === "max_calls" ? adviceOnCalls(run) : [];
  const spent = { ...NOTHING_SPENT };
  let result: EvaluationResult | undefined;
  let snapshot = run.best;
  // One subject that fails need not take the others with it.
  while (snapshot.tree !== base.snapshot.tree) {
    result = await testChange(run, snapshot, spent);
    const { verdict, problems, subjects } = result;
    if (verdict !== "REJECT") break;
    const failed = subjects.filter((name) => problems.some((each) => each.startsWith(`${name} `)));
    const rest = await undo(run, snapshot, failed);
    if (rest.tree === snapshot.tree || rest.tree === base.snapshot.tree) break;
    notes.push(`The ideas for ${someOf(failed)} were left out: ${problems.join("; ")}.`);
    snapshot = rest;
  }
  const made =
    result && result.verdict !== "REJECT"
      ? await makeBranch(run, snapshot, result)
      : { branch: null, commit: null };
  // It stays until the result has been read, so that a kill just after the end starts no new night.
  archive.journal(run.record.digest).token();
  const end = { stopped, budget: run.allowance.digest, evaluation: result?.id ?? null, notes };
  await archive.write(({ append }) =>
    append({ kind: "night_ended", night: run.record.id, ...end, ...made, ...spent }),
  );
}

/** The version with these subjects as the base has them. */
async function undo(run: Run, snapshot: Snapshot, names: readonly string[]): Promise<Snapshot> {
  const subjects = run.sides.map(({ subject }) => subject);
  const undone = (await run.project.base.snapshot.diff(snapshot)).filter(({ path }) =>
    subjects.some((each) => names.includes(each.name) && belongsTo(run.harness, each, path)),
  );
  // One file can hold several subjects.
  const kept: [string, string][] = [];
  for (const { name, path } of subjects)
    if (name !== path && !names.includes(name) && undone.some((change) => change.path === path))
      kept.push([name, (await readSubjectText(snapshot, name)) ?? ""]);
  const edits = new Map(undone.map(({ path, before }) => [path, before]));
  return writeSubjectTexts(await snapshot.with(edits), kept);
}

function adviceOnCalls(run: Run): string[] {
  const { calls } = run.allowance;
  if (run.rounds.length > 0)
    return [`The limit of ${calls} calls ended the rounds. A larger --max-calls allows more.`];
  const least = calls - findLeft(run).calls + priceOfRound(run);
  return [`One round and its final test take at least ${least} calls. Give a larger --max-calls.`];
}

/** Adds what the test takes to `spent`, which holds what earlier ones took. */
async function testChange(run: Run, snapshot: Snapshot, spent: Spent): Promise<EvaluationResult> {
  const { project, governing, options, allowance, rounds } = run;
  const { id } = run.record;
  sendNotice(options, "Testing all that was kept, on fresh trials.");
  const unspent = findUnspent(run);
  const limit = (key: keyof Spent): number =>
    Math.min(allowance.finalTest[key], unspent[key] - spent[key]);
  const night: FinalTest = {
    id,
    level: finalLevel(rounds.map(({ spread }) => spread)),
    ...(limit("calls") < Infinity && { max_calls: limit("calls") }),
    ...(limit("cost") < Infinity && { max_cost: limit("cost") }),
  };
  const loaded = { ...governing, harness: forFinalTest(governing.harness, night) };
  const named = { origin: "The night", id: `night-${id.slice(0, 8)}`, rationale: keptIdeas(run) };
  const candidate = { ...named, snapshot, better: true, night };
  const result = await evaluateCandidate(project, loaded, candidate, {
    ...options,
    all: true,
  }).catch(expecting("PAID_CALLS"));
  if (result instanceof HarnessError)
    throw new HarnessError("PAID_CALLS", {
      message: "The budget ran out before the final test was done. The rounds are kept.",
      hint: `Run the command again with --rounds ${rounds.length} and a larger budget. The harness's own max_calls and max_cost also hold for that test.`,
    });
  const trials = await project.archive.write(({ state }) => spentOnTest(state, result.id));
  // After an interruption `usage` lacks the earlier batches, which in turn lack all other calls.
  spent.calls += Math.max(trials.calls + countOpinions(run.harness), result.usage.calls);
  spent.cost += Math.max(trials.cost, result.usage.cost ?? 0);
  return result;
}

/** The trials that a final test made itself. Those that it reused were paid for before. */
function spentOnTest(state: LedgerState, id: string): Spent {
  const review = state.get("review", id);
  const earlier = state.get("nights")?.map((night) => state.get("night", night)?.end?.evaluation);
  if (!review || earlier?.some((each) => state.get("review", each ?? "")?.try === review.try))
    return NOTHING_SPENT;
  return unique(review.subjects.flatMap((each) => SIDES.flatMap((side) => each[side]?.key ?? [])))
    .flatMap((key) => state.get("measurements", key) ?? [])
    .filter((batch) => batch.try === review.try)
    .reduce(addSpent, NOTHING_SPENT);
}

/** Whoever reviews the branch sees which ideas ask for it. */
function keptIdeas({ rounds }: Run): string[] {
  return rounds
    .filter(({ fate }) => fate === "kept")
    .map(({ idea: { round, summary, needs_person } }) => {
      const gates = needs_person.map(({ id }) => id).join(", ");
      return `Round ${round}${gates && `, which fires ${gates}`}${summary && `: ${summary}`}`;
    });
}

async function makeBranch(
  run: Run,
  snapshot: Snapshot,
  { id, subjects, harness_version }: EvaluationResult,
): Promise<{ branch: string; commit: string }> {
  const { repository, base } = run.project;
  const branch = `frostgate/improve-${run.record.id.slice(0, 8)}`;
  const ref = `refs/heads/${branch}`;
  // A run that was killed just now may have made it already.
  const earlier = await repository.find(ref);
  if (earlier?.snapshot.tree === snapshot.tree) return { branch, commit: earlier.commit };
  const ideas = keptIdeas(run).map((summary) => `- ${shorten(oneLine(summary), 200)}\n`);
  const improved = subjects.filter((name) => run.record.start.subjects.includes(name));
  const message = [
    `Improve ${oneLine(someOf(improved, 2))}\n`,
    ideas.join(""),
    `Evaluated as ${id} under harness ${harness_version}.\n`,
  ].join("\n");
  const commit = await repository.commit(snapshot, base.commit, message);
  await updateRef(repository.root, ref, commit, { from: null, reason: "frostgate improve" });
  return { branch, commit };
}
