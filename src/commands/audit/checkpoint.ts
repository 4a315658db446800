import { resolve } from "node:path";
import * as z from "zod";
import { digestSchema } from "../../domain/lock.js";
import { HarnessError } from "../../errors.js";
import type { ProjectOptions } from "../../measure/options.js";
import { readInput } from "../../platform/files.js";
import { parseWith } from "../../platform/formats/validate.js";
import { parseSource } from "../../platform/formats/yaml.js";
import { withUncheckedProject } from "../project/open.js";
import { cwdOf } from "../project/project.js";

const checkpointSchema = z.object({
  format: z.literal(1),
  archive: z.string(),
  entries: z.int().min(1),
  head: digestSchema,
  time: z.string(),
  lock: digestSchema.nullable(),
});

/** The archive's newest entry. Kept out of the proposer's reach, it shows a log that was cut short. */
export type Checkpoint = z.output<typeof checkpointSchema>;

export function checkpoint(options: ProjectOptions = {}): Promise<Checkpoint> {
  return withUncheckedProject(options, ({ archive }) =>
    archive.read(({ state }) => {
      const { head } = state;
      if (head === null)
        throw new HarnessError("USAGE", {
          message: "The archive has no entries yet.",
          hint: "Evaluate a change first.",
        });
      return {
        format: 1,
        archive: state.get("archive") ?? "",
        entries: head.seq,
        head: head.digest,
        time: head.time,
        lock: state.lock?.digest ?? null,
      };
    }),
  );
}

export function readCheckpoint(given: string | Checkpoint, options: ProjectOptions): Checkpoint {
  if (typeof given !== "string") return given;
  return parseWith(
    checkpointSchema,
    parseSource(given, readInput(resolve(cwdOf(options), given), given)),
  );
}
