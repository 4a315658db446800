// The end of a night: all that was kept is evaluated as one change, and put on a branch if it passes.
import { spentOn } from "../../domain/entry.js";
import { callLimit, type Settings } from "../../domain/settings.js";
import type { Spent } from "../../domain/trial.js";
import { HarnessError } from "../../errors.js";
import { nameBudget } from "../../improve/allowance.js";
import { belongsTo } from "../../improve/confined-proposer.js";
import type { Stop } from "../../improve/night.js";
import { finalLevel } from "../../improve/steps.js";
import { roundsOf } from "../../ledger/fold.js";
import { sendNotice } from "../../measure/options.js";
import { oneLine } from "../../platform/escape.js";
import { updateRef } from "../../platform/git/git.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { shorten, someOf } from "../../platform/words.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import type { Review } from "../../policy/reviews/review.js";
import type { FinalTest } from "../../policy/situation.js";
import { readSubjectText, writeSubjectTexts } from "../../subjects/content.js";
import type { Subject } from "../../subjects/side.js";
import { evaluateCandidate } from "../evaluate/evaluate.js";
import type { Run } from "./run.js";

interface Tested {
  snapshot: Snapshot;
  result: EvaluationResult;
  spent: Spent;
}

/** `settings` are the harness's own, whose limits hold for the final test as for any proposal. */
export async function finish(run: Run, stopped: Stop, settings: Settings): Promise<void> {
  const { project } = run.parts;
  const notes = stopped === "max_calls" ? adviceOnCalls(run) : [];
  const tests: Tested[] = [];
  // One subject that fails need not take the others with it.
  for (let snapshot = run.best; snapshot.tree !== project.base.snapshot.tree; ) {
    const test = await testChange(run, snapshot, settings, total(tests));
    tests.push(test);
    const { verdict, problems, subjects } = test.result;
    const failed = subjects.filter((name) => problems.some((each) => each.startsWith(`${name} `)));
    const rest = verdict === "REJECT" ? await undo(run, snapshot, failed) : snapshot;
    if (rest.tree === snapshot.tree) break;
    snapshot = rest;
    if (snapshot.tree !== project.base.snapshot.tree)
      notes.push(`The steps on ${someOf(failed)} were left out: ${problems.join("; ")}.`);
  }
  const last = tests.at(-1);
  const made =
    last?.result.verdict === "REJECT" ? undefined : last && (await makeBranch(run, last));
  // It stays until the result has been read, so that a kill just after the end starts no new night.
  project.archive.journal(run.record.digest).token();
  await project.archive.write(({ append }) =>
    append({
      ...{ kind: "night_ended", night: run.record.id, stopped, notes, ...total(tests) },
      budget: nameBudget(run.parts.allowance),
      evaluation: last?.result.id ?? null,
      branch: made?.branch ?? null,
      commit: made?.commit ?? null,
    }),
  );
}

/** The version with these subjects as the base has them. */
async function undo(
  { parts }: Run,
  snapshot: Snapshot,
  names: readonly string[],
): Promise<Snapshot> {
  const base = parts.project.base.snapshot;
  const all = parts.sides.map(({ subject }) => subject);
  const [failed, others] = [true, false].map((is) =>
    all.filter(({ name }) => names.includes(name) === is),
  ) as [Subject[], Subject[]];
  const undone = (await base.diff(snapshot)).filter(({ path }) =>
    failed.some((subject) => belongsTo(parts.harness, subject, path)),
  );
  // One file can hold several subjects.
  const kept: [string, string][] = [];
  for (const { name, path } of others)
    if (name !== path && undone.some((change) => change.path === path))
      kept.push([name, (await readSubjectText(snapshot, name)) ?? ""]);
  const edits = new Map(undone.map(({ path, before }) => [path, before]));
  return writeSubjectTexts(await snapshot.with(edits), kept);
}

function adviceOnCalls(run: Run): string[] {
  const { allowance, options } = run.parts;
  if (run.record.rounds === 0) {
    const least = allowance.calls - run.left(run.firstSubject).calls + run.priceOfRound;
    return [
      `One round and its final test take at least ${least} calls. Give a larger --max-calls.`,
    ];
  }
  return options.maxCalls === undefined
    ? [`The harness's limit of ${allowance.calls} calls ended the rounds. --max-calls allows more.`]
    : [];
}

function total(tests: readonly Tested[]): Spent {
  const sum = (key: keyof Spent): number => tests.reduce((all, { spent }) => all + spent[key], 0);
  return { calls: sum("calls"), cost: sum("cost") };
}

async function testChange(
  run: Run,
  snapshot: Snapshot,
  settings: Settings,
  used: Spent,
): Promise<Tested> {
  const { project, options, allowance } = run.parts;
  const { id } = run.record;
  sendNotice(options, "Testing all that was kept, on fresh trials.");
  const rounds = await project.archive.write(({ state }) => roundsOf(state, id));
  const left = run.left();
  const most = allowance.isPaid ? callLimit(settings) : Infinity;
  const calls = Math.min(most, left.calls - used.calls);
  const cost = Math.min(settings.max_cost ?? Infinity, left.cost - used.cost);
  const night: FinalTest = {
    id,
    level: finalLevel(rounds.map(({ spread }) => spread)),
    ...(calls < Infinity && { max_calls: calls }),
    ...(cost < Infinity && { max_cost: cost }),
  };
  const candidate = {
    snapshot,
    origin: "The night",
    id: `night-${id.slice(0, 8)}`,
    rationale: keptIdeas(run),
  };
  const result = await evaluateCandidate(
    project,
    { ...options, all: true, better: true, night },
    async () => candidate,
  ).catch((error: unknown) => {
    if (!(error instanceof HarnessError) || error.code !== "PAID_CALLS") throw error;
    throw new HarnessError("PAID_CALLS", {
      message: "The budget ran out before the final test was done. The rounds are kept.",
      hint: `Run the command again with --rounds ${rounds.length} and a larger budget. The harness's own max_calls and max_cost also hold for that test.`,
    });
  });
  const review = await project.archive.write(
    ({ state }) => state.get("review", result.id) as Review,
  );
  const sides = review.subjects.flatMap(({ baseline, candidate }) => [
    baseline ?? [],
    candidate ?? [],
  ]);
  const trials = spentOn(sides.flat());
  // After an interruption `usage` lacks the earlier batches, which in turn lack the auditors' calls.
  const spent = {
    calls: trials.calls + run.opinions,
    cost: Math.max(trials.cost, result.usage.cost ?? 0),
  };
  return { snapshot, result, spent };
}

/** Whoever reviews the branch sees which steps ask for it. */
function keptIdeas({ ideas }: Run): string[] {
  return ideas
    .filter(({ fate }) => fate === "kept")
    .map(({ round, summary, needs_person }) => {
      const gates = needs_person.map(({ id }) => id).join(", ");
      return `Round ${round}${gates && `, which fires ${gates}`}${summary && `: ${summary}`}`;
    });
}

async function makeBranch(
  run: Run,
  { snapshot, result }: Tested,
): Promise<{ branch: string; commit: string }> {
  const { repository, base } = run.parts.project;
  const branch = `frostgate/improve-${run.record.id.slice(0, 8)}`;
  const ideas = keptIdeas(run).map((summary) => `- ${shorten(oneLine(summary), 200)}\n`);
  const message = [
    `Improve ${oneLine(someOf(result.subjects, 2))}\n`,
    ideas.join(""),
    `Evaluated as ${result.id} under harness ${result.harness_version}.\n`,
  ].join("\n");
  // A run that was killed just now may have made it already.
  const earlier = await repository.find(`refs/heads/${branch}`);
  if (earlier?.snapshot.tree === snapshot.tree) return { branch, commit: earlier.commit };
  const commit = await repository.commit(snapshot, base.commit, message);
  await updateRef(repository.root, `refs/heads/${branch}`, commit, {
    from: null,
    reason: "frostgate improve",
  });
  return { branch, commit };
}
