// Judges each round of a night again from its stored trials.

import { batchesOf, type EventOf } from "../../domain/entry.js";
import type { Harness, Target } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { withinScope } from "../../domain/scope.js";
import { SIDES } from "../../domain/trial.js";
import type { Night } from "../../improve/night.js";
import { forChoosing } from "../../improve/split.js";
import { finalLevel, judgeStep, levelsOf, spreadOf } from "../../improve/steps.js";
import { readReport } from "../../ledger/archive/records.js";
import { roundsOf } from "../../ledger/fold-night.js";
import type { NightRecord } from "../../ledger/state.js";
import { archivedTrials } from "../../measure/archived-trials.js";
import { canonicalJson } from "../../platform/digest.js";
import { readIdea, readNight } from "../improve/read.js";
import { loadArchived } from "../project/lookup.js";
import type { Project } from "../project/project.js";
import { countWrongGrades } from "./regrade.js";

type Round = EventOf<"round">;

interface ReplayedRounds {
  /** The id of its final test. */
  evaluation: string | undefined;
  standing: Pick<Night, "verdict" | "reason">;
  differences: string[];
  regraded: boolean;
}

export async function replayRounds(
  project: Project,
  { id, start, end }: NightRecord,
): Promise<ReplayedRounds> {
  const { evidence } = project.archive;
  const { rounds, night, review } = await project.archive.read((view) => ({
    rounds: roundsOf(view.state, id),
    night: readNight(view, project, id),
    review: view.state.get("review", end?.evaluation ?? ""),
  }));
  const archived = await loadArchived(project, {
    evidence: { harness: start.harness, change: "" },
  });
  const loaded = forChoosing(archived);
  const differences: string[] = [];
  const graded = new Set<string>();
  for (const round of rounds) {
    const found = [
      ...judgeAgain(project, loaded.harness, round),
      ...(await gradeAgain(project, loaded, round, start.rules, graded)),
    ];
    differences.push(...found.map((text) => `round ${round.round}: ${text}`));
  }
  const terms = review && readReport(evidence, review.evidence.report).facts.night;
  const level = finalLevel(rounds.map(({ spread }) => spread));
  if (end?.branch && terms?.level !== level)
    differences.push(`its final test was not held to the level ${level}`);
  return {
    evaluation: review?.id,
    standing: { verdict: night.verdict, reason: night.reason },
    differences,
    regraded: rounds.flatMap(batchesOf).every(({ outputs }) => evidence.has(outputs)),
  };
}

function targetsOf({ targets }: Harness, { subjects }: Round): Target[] {
  return subjects.flatMap(({ target, scope }) =>
    targets.filter(({ name }) => name === target).map((each) => withinScope(each, scope)),
  );
}

function judgeAgain({ archive: { evidence } }: Project, harness: Harness, round: Round): string[] {
  const targets = targetsOf(harness, round);
  if (targets.length < round.subjects.length) return ["it names a target that its harness lacks"];
  const { subjects } = archivedTrials(evidence, round.subjects, targets).upTo(Infinity);
  const { idea } = readIdea(evidence, round);
  const judged = subjects.length > 0 || round.fate === "kept";
  const fate = judged ? judgeStep(subjects, round.cut) : round.fate;
  const figures = [levelsOf(subjects, "candidate"), spreadOf(subjects)];
  const stored = [{ practice: idea.practice, holdout: idea.holdout }, round.spread];
  return [
    fate !== round.fate || fate !== idea.fate
      ? `the rules ${typeof fate === "string" ? `give the fate ${fate}` : "ask for more trials"}`
      : [],
    canonicalJson(figures) === canonicalJson(stored) ? [] : "the scores differ",
  ].flat();
}

/** A batch serves several rounds, and is graded in the first. */
async function gradeAgain(
  { archive: { evidence } }: Project,
  loaded: Loaded,
  round: Round,
  rules: number,
  graded: Set<string>,
): Promise<string[]> {
  let wrong = 0;
  for (const [at, target] of targetsOf(loaded.harness, round).entries()) {
    const record = round.subjects[at] as Round["subjects"][number];
    for (const batch of SIDES.flatMap((side) => record[side]?.batches ?? [])) {
      if (graded.has(batch.results + batch.outputs) || !evidence.has(batch.outputs)) continue;
      graded.add(batch.results + batch.outputs);
      wrong += await countWrongGrades({ evidence, loaded, rules }, target, record.subject, batch);
    }
  }
  return wrong === 0 ? [] : [`${wrong} stored results do not follow from the stored outputs`];
}
