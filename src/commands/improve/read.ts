// Nights, as the archive has them.
import * as z from "zod";
import type { EventOf } from "../../domain/entry.js";
import { HarnessError } from "../../errors.js";
import {
  FATES,
  type Idea,
  type Levels,
  type Night,
  type NightSummary,
  type Stop,
} from "../../improve/night.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import type { EvidenceStore } from "../../ledger/archive/evidence.js";
import { unpackIdea } from "../../ledger/archive/records.js";
import { roundsOf } from "../../ledger/fold.js";
import type { NightRecord } from "../../ledger/state.js";
import type { ProjectOptions } from "../../measure/options.js";
import { plural, quote } from "../../platform/words.js";
import { present } from "../../policy/evaluation.js";
import { standingOnBase } from "../project/landing.js";
import { readArchive } from "../project/lineage.js";
import { findNight, reportOf } from "../project/lookup.js";
import { withProject } from "../project/open.js";
import type { Project } from "../project/project.js";

type ArchiveView = Pick<Transaction, "state" | "now">;

/** `before` are the levels of the version that the round began with. */
type Note = { idea: Idea; before: Levels };

const levels = z.looseObject({ practice: z.number().nullable(), holdout: z.number().nullable() });
const items = z.array(z.looseObject({}));
const lists = { diff: items, refused: items, needs_person: items };
const idea = levels.extend({ fate: z.enum(Object.keys(FATES)), summary: z.string(), ...lists });
const noteSchema = z.object({ before: levels, idea });

/** A night as it stands now. Default: the latest. */
export function night(id?: string, options: ProjectOptions = {}): Promise<Night> {
  return withProject(options, (project) => loadNight(project, id));
}

/** It also says whether the base holds the night's branch by now, or has moved from under it. */
export async function loadNight(project: Project, id?: string): Promise<Night> {
  const { night, review } = await readArchive(project, (view) => {
    const night = readNight(view, project, id);
    return { night, review: view.state.get("review", night.evaluation?.id) };
  });
  if (review === undefined || night.evaluation?.verdict !== "ACCEPT") return night;
  const standing = await standingOnBase(project, review);
  return { ...night, evaluation: { ...night.evaluation, ...standing } };
}

/** Every night, the latest first. */
export function nights(options: ProjectOptions = {}): Promise<NightSummary[]> {
  return withProject(options, (project) => readArchive(project, listNights));
}

function listNights({ state }: Pick<ArchiveView, "state">): NightSummary[] {
  return (state.get("nights") ?? []).toReversed().map((id) => {
    const { time, start, end, rounds } = state.get("night", id) as NightRecord;
    const { branch = null, evaluation = null } = end ?? {};
    const ended = end?.time ?? null;
    return { id, started: time, ended, rounds, branch, subjects: start.subjects, evaluation };
  });
}

export function readNight(
  { state, now }: ArchiveView,
  { archive: { evidence } }: Pick<Project, "archive">,
  name: string | undefined = state.get("nights")?.at(-1),
): Night {
  const record = findNight(state, name ?? "");
  if (record === undefined)
    throw new HarnessError("UNKNOWN_ID", {
      message: `The archive has no night${name === undefined ? "" : ` with the id ${quote(name)}`}.`,
      hint: "`frostgate improve` runs one.",
    });
  const { id, time, start, end, proposing, choosing } = record;
  const notes = roundsOf(state, id).map((round) => readIdea(evidence, round));
  const ideas = notes.map(({ idea }) => idea);
  const kept = ideas.filter(({ fate }) => fate === "kept");
  const early = notes.slice(0, kept[0]?.round).map(({ before }) => before);
  const first = (key: keyof Levels): number | null =>
    early.findLast((each) => each[key] !== null)?.[key] ?? null;
  const tested = end?.evaluation ? state.get("review", end.evaluation) : undefined;
  // The branch goes by the latest review of its change, and the gain by the night's own test.
  let review = tested;
  while (end?.branch && review?.replaced_by) review = state.get("review", review.replaced_by);
  const report = review && reportOf(evidence, review);
  const [finalTest, evaluation] = [tested, review].map(
    (each) => each && present(each, reportOf(evidence, each), { now, lock: state.lock?.digest }),
  );
  const cost = proposing.cost + choosing.cost + (end?.cost ?? 0);
  const { base, harness_version, subjects, proposer, cases } = start;
  const final_test = end?.calls ?? 0;
  return {
    id,
    verdict: evaluation?.verdict ?? "REJECT",
    reason: evaluation?.reason ?? whyUntested(record, kept.length),
    branch: end?.branch ?? null,
    commit: end?.commit ?? null,
    rounds: record.rounds,
    calls: proposing.calls + choosing.calls + final_test,
    calls_by_use: { proposing: proposing.calls, choosing: choosing.calls, final_test },
    cost: cost > 0 ? cost : null,
    started: time,
    ended: end?.time ?? null,
    stopped: (end?.stopped as Stop | undefined) ?? null,
    ...{ base, harness_version, subjects, proposer, cases },
    gain: finalTest?.improvement_delta ?? null,
    start: { practice: first("practice"), holdout: first("holdout") },
    ideas,
    diff: report?.diff ?? [],
    needs_person: (end?.branch ? (report?.assessment.firings ?? []) : []).map((firing) => ({
      ...firing,
      rounds: kept.flatMap(({ round, needs_person }) =>
        needs_person.some((each) => each.id === firing.id) ? round : [],
      ),
    })),
    evaluation: evaluation ?? null,
    notes: end?.notes ?? [],
  };
}

function whyUntested({ end, rounds }: NightRecord, kept: number): string {
  if (end === null) return "It has not ended. The same command goes on with it";
  if (rounds === 0) return "No round was run";
  return kept > 0 ? "Its ideas undid each other" : `No idea was kept in ${plural(rounds, "round")}`;
}

export function readIdea(evidence: EvidenceStore, round: EventOf<"round">): Note {
  return unpackIdea(evidence, round.evidence.idea, noteSchema) as unknown as Note;
}
