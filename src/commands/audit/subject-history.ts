// One subject's scores over its life, under every name that it has had.
import type { SubjectRecord } from "../../domain/entry.js";
import { type Harness, scoredSuites } from "../../domain/harness.js";
import type { ProjectOptions } from "../../measure/options.js";
import { unique } from "../../platform/words.js";
import type { Interval } from "../../policy/scoring/confidence.js";
import { loadArchived } from "../project/lookup.js";
import { withUncheckedProject } from "../project/open.js";
import { addEvidence, type LogEntry, readLog } from "./log.js";

/** One metric under one target, over its holdouts or over its other suites. */
export interface Level {
  target: string;
  metric: string;
  holdout: boolean;
  baseline: number | null;
  candidate: number | null;
  /** The candidate's, where outputs vary and one suite gives the score. */
  interval: Interval | null;
}

export interface HistoryStep {
  /** Its `scores` are only this subject's. */
  review: LogEntry;
  levels: Level[];
  /** By target, the models that are new since that target last scored the subject. */
  newModels: Map<string, string[]>;
}

export interface SubjectHistory {
  /** Its name today. */
  path: string;
  earlierNames: string[];
  /** Oldest first. */
  steps: HistoryStep[];
}

/** The models that the harness names, and those that their services said had answered. */
type Models = [named: string[], reported: string[]];

export function subjectHistory(name: string, options: ProjectOptions): Promise<SubjectHistory> {
  return withUncheckedProject(options, async (project) => {
    const { path, found } = await readLog(project, {}, ({ found, state, rename }) => {
      const names = found.flatMap(({ review }) =>
        review.subjects.map(({ subject }) => ({ subject, today: rename(subject, review) })),
      );
      const path = names.some(({ today }) => today === name)
        ? name
        : (names.findLast(({ subject }) => subject === name)?.today ?? name);
      const own = found.map((each) => {
        const { review } = each;
        const records = review.subjects
          .filter(({ subject }) => rename(subject, review) === path)
          .map((record) => {
            const batches = record.candidate?.batches ?? [];
            const reported = batches.flatMap(({ outputs }) => state.get("models", outputs) ?? []);
            return { ...record, reported: unique(reported) };
          });
        return { ...each, records };
      });
      return { path, found: own.filter(({ records }) => records.length > 0) };
    });
    const harnesses = new Map<string, Harness>();
    const lastModels = new Map<string, Models>();
    const steps: HistoryStep[] = [];
    for (const { records, ...logged } of found) {
      const { lock } = logged.review;
      const harness = harnesses.get(lock) ?? (await loadArchived(project, logged.review)).harness;
      harnesses.set(lock, harness);
      const entry = addEvidence(project, logged);
      const scores = entry.scores.filter((score) =>
        records.some(({ subject }) => subject === score.subject),
      );
      const scored = records.filter(
        ({ candidate, scope }) => candidate !== null && scope === undefined,
      );
      const newModels = new Map<string, string[]>();
      for (const { target, reported } of scored) {
        const models: Models = [namedModels(harness, target), reported];
        const added = findNewModels(lastModels.get(target) ?? models, models);
        if (added.length > 0) newModels.set(target, added);
        lastModels.set(target, models);
      }
      const levels = scored.flatMap((record) => listLevels(harness, record, scores));
      steps.push({ review: { ...entry, scores }, levels, newModels });
    }
    const names = found.flatMap(({ records }) => records.map(({ subject }) => subject));
    return { path, earlierNames: unique(names).filter((each) => each !== path), steps };
  });
}

function namedModels({ targets, settings }: Harness, target: string): string[] {
  const runners = [targets.find(({ name }) => name === target)?.runner, settings.judge];
  return runners.flatMap((runner) =>
    runner === undefined ? [] : String(runner.model ?? runner.type),
  );
}

/** A model that only went unasked, or unnamed, has not been replaced. */
function findNewModels([wasNamed, wasReported]: Models, [named, reported]: Models): string[] {
  const added = named.filter((model) => !wasNamed.includes(model));
  if (added.length > 0 || wasReported.every((model) => reported.includes(model))) return added;
  return reported.filter((model) => !wasReported.includes(model));
}

/** Suites count by their cases, and a suite's new version goes on where the old one ended. */
function listLevels(harness: Harness, record: SubjectRecord, scores: LogEntry["scores"]): Level[] {
  const target = harness.targets.find(({ name }) => name === record.target);
  if (target === undefined) return [];
  const own = scores.filter(
    (each) => each.subject === record.subject && each.target === target.name,
  );
  return [true, false].flatMap((holdout) => {
    const parts = scoredSuites(target, holdout).flatMap(({ id, cases }) =>
      own
        .filter(({ metric }) => metric.startsWith(`${id}/`))
        .map((score) => ({
          ...score,
          metric: score.metric.slice(id.length + 1),
          cases: cases.length,
        })),
    );
    return unique(parts.map(({ metric }) => metric)).map((metric) => {
      const some = parts.filter((part) => part.metric === metric);
      const total = some.reduce((sum, { cases }) => sum + cases, 0);
      const weigh = (side: "baseline" | "candidate"): number | null =>
        some.some((part) => part[side] === null)
          ? null
          : some.reduce((sum, part) => sum + (part[side] ?? 0) * part.cases, 0) / total;
      const interval = (some.length === 1 && some[0]?.intervals?.candidate) || null;
      return {
        target: target.name,
        metric,
        holdout,
        baseline: weigh("baseline"),
        candidate: weigh("candidate"),
        interval,
      };
    });
  });
}
