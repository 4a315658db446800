import { evidenceOf } from "../../domain/entry.js";
import { badUsage, HarnessError } from "../../errors.js";
import { prunable, RETENTION_DAYS } from "../../ledger/fold.js";
import type { ProjectOptions } from "../../measure/options.js";
import { sumBy } from "../../platform/collections.js";
import { readArchive } from "../project/lineage.js";
import { withProject } from "../project/open.js";

export interface PruneOptions extends ProjectOptions {
  /** How long outputs must have gone unused. Default and least: 90. */
  days?: number | undefined;
  dryRun?: boolean | undefined;
}

export interface Pruned {
  /** The digests of the evidence files that went, or would go. */
  pruned: string[];
  bytes: number;
  days: number;
  dry_run: boolean;
}

/** Removes old outputs and judge replies. Diffs, reports and per-case results always stay. */
export async function prune(options: PruneOptions = {}): Promise<Pruned> {
  const { days = RETENTION_DAYS, dryRun = false } = options;
  if (!(days >= RETENTION_DAYS))
    throw badUsage(
      `Evidence is kept for at least ${RETENTION_DAYS} days.`,
      "Give as many or more.",
    );
  return withProject(options, async (project) => {
    const { evidence } = project.archive;
    const { pruned, gone } = await readArchive(project, ({ state, now, isDurable, append }) => {
      // Every entry is read, since a dropped idea or a run that was cut off is in no review.
      const named = new Set<string>();
      for (const { entry } of project.archive.log.lines())
        if (typeof entry !== "string") for (const each of evidenceOf(entry.event)) named.add(each);
      const pruned = [...named].filter(prunable(state, now, days));
      if (dryRun) return { pruned, gone: [] };
      if (pruned.length > 0 && !isDurable)
        throw new HarnessError("ARCHIVE_UNREACHABLE", {
          message: "The archive cannot be written from here.",
          hint: "Prune where it can.",
        });
      if (pruned.length > 0) append({ kind: "pruned", evidence: pruned });
      return { pruned, gone: [...named].filter((digest) => state.get("outputs", digest) === null) };
    });
    const bytes = sumBy(pruned, (digest) => evidence.sizeOf(digest));
    // The entry comes first. Files that an interrupted prune left behind go now too.
    for (const digest of gone) evidence.remove(digest);
    return { pruned, bytes, days, dry_run: dryRun };
  });
}
