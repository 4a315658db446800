import * as z from "zod";
import { lastMessage, trajectorySchema } from "../../domain/trajectory.js";
import { refusal, type Transcript } from "../../domain/transcript.js";
import { badInput, type Problem } from "../../errors.js";
import { flag, label, object, whole } from "../../platform/formats/fields.js";
import { parseRows } from "../../platform/formats/rows.js";
import { problemAt, validate } from "../../platform/formats/source.js";
import { isRecord } from "../../platform/json.js";
import { quote } from "../../platform/words.js";
import { concurrency, forLatestPrompt, type Runner, runnerKind } from "./runner.js";
import { usageIn } from "./trajectories.js";

const recordedRowSchema = z
  .object({
    case: label,
    output: z.unknown().optional(),
    trajectory: z
      .preprocess(ifAtif, trajectorySchema.optional())
      .optional()
      .describe("In ATIF. Its last message is the default output."),
    attempt: whole(0).optional(),
    refused: flag.optional(),
  })
  .refine(({ output, trajectory }) => output !== undefined || trajectory !== undefined, {
    path: ["output"],
    error: "is missing. Add it, or a `trajectory` in ATIF, which has a `schema_version`",
  });

/** Other tools keep steps of their own under this key. Those are passed over, like any other key. */
function ifAtif(value: unknown): unknown {
  return isRecord(value) && "schema_version" in value ? value : undefined;
}

/** Stands for the attempt of a row that names none, and so serves them all. */
const EVERY = "*";

type Answer = Omit<z.output<typeof recordedRowSchema>, "case" | "attempt">;

interface Recording {
  /** By "attempt/case". Each reads its row when asked, so outputs are not all in memory at once. */
  rows: Map<string, () => Answer>;
  /** The number of the first attempt, since some tools count from 0. */
  first: number;
  last: number;
}

/** Outputs that were produced elsewhere. The subject is the file that holds them. */
export const recorded = runnerKind({
  schema: object({ type: z.literal("recorded"), concurrency }),
  traits: () => ({ reads: "recording", trajectory: true }),
  create: recordedRunner,
});

function recordedRunner(): Runner {
  const recordingOf = forLatestPrompt(async ({ subject, prompt }, { objects }) =>
    parseRecording(subject, prompt === null ? Buffer.alloc(0) : await objects.read(prompt)),
  );
  return {
    async run(request, context): Promise<Transcript> {
      const { rows, first } = await recordingOf(request, context);
      const read =
        rows.get(`${request.attempt - 1 + first}/${request.case}`) ??
        rows.get(`${EVERY}/${request.case}`);
      if (read === undefined)
        return { ending: "crashed", text: "", detail: "has no recorded output" };
      return transcriptOf(read());
    },
  };
}

function transcriptOf({ output, trajectory, refused }: Answer): Transcript {
  // Every replay reads the file again, so finding a better answer in it is left to the grading.
  const given = output ?? (trajectory && lastMessage(trajectory)) ?? "";
  const text = typeof given === "string" ? given : JSON.stringify(given);
  const transcript: Transcript = refused ? refusal(text) : { ending: "answered", text };
  return trajectory ? { ...transcript, trajectory, usage: usageIn(trajectory) } : transcript;
}

/** How many attempts the rows number. 0 when none has a number. */
export function attemptsIn(file: string, bytes: Buffer): number {
  // Large recordings are JSON Lines, and most have no reason to be parsed a second time.
  // JSON can also spell the key's letters with escapes.
  const mayBeNumbered = ['"attempt"', "\\u006", "\\u007"].some((text) => bytes.includes(text));
  if (/\.jsonl$/i.test(file) && !mayBeNumbered) return 0;
  const { first, last } = parseRecording(file, bytes);
  return last - first + 1;
}

function parseRecording(file: string, bytes: Buffer): Recording {
  const { rows, header } = parseRows(file, bytes, {
    columns: ["case", "output", "attempt"],
    wrappers: ["outputs", "rows"],
  });
  const recording: Recording = { rows: new Map(), first: 1, last: 0 };
  const problems: Problem[] = [];
  for (const source of rows) {
    // A table leaves out an empty cell.
    const given = header
      ? { ...source, value: { output: "", ...(source.value as object) } }
      : source;
    const row = validate(recordedRowSchema, given, problems);
    if (row === undefined) continue;
    const key = `${row.attempt ?? EVERY}/${row.case}`;
    if (recording.rows.has(key)) {
      const message = `case ${quote(row.case)} appears twice. Give each row its own \`attempt\`.`;
      problems.push(problemAt(source, [], message));
    }
    if (row.attempt === 0) recording.first = 0;
    recording.last = Math.max(recording.last, row.attempt ?? 0);
    recording.rows.set(key, source.reread ? rereading(source.reread, row) : () => row);
  }
  const hint = 'Each row is {"case": ID, "output": TEXT}, or {"case": ID, "trajectory": ATIF}.';
  if (problems.length > 0) throw badInput(problems, hint);
  return recording;
}

/** The row is known to be valid, and an output is taken as it is. Only a trajectory is converted. */
function rereading(reread: () => unknown, { trajectory, refused }: Answer): () => Answer {
  return trajectory === undefined
    ? () => ({ output: (reread() as Answer).output, refused })
    : () => recordedRowSchema.parse(reread());
}
