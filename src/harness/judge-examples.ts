// The frozen file of labelled rows on which the judge is measured.
import * as z from "zod";
import { inHarness } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import type { Settings } from "../domain/settings.js";
import { badInput, type Problem } from "../errors.js";
import { asFlag, filledText, text } from "../platform/formats/fields.js";
import { parseRows } from "../platform/formats/rows.js";
import { problemAt } from "../platform/formats/source.js";
import type { Source } from "../platform/formats/typed-text.js";
import { validate } from "../platform/formats/validate.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { quote } from "../platform/words.js";
import type { JudgeExample } from "../policy/scoring/agreement.js";
import { collecting } from "./definitions.js";

/** Other columns, such as an id or a note, are left alone. */
export const judgeExampleSchema = z.object({
  statement: filledText,
  input: text,
  output: text,
  label: z
    .preprocess(asLabel, z.boolean())
    .describe("Whether the statement is true of the output."),
});

function asLabel(value: unknown): unknown {
  if (/^\s*(1|pass(ed)?)\s*$/i.test(String(value))) return true;
  return /^\s*(0|fail(ed)?)\s*$/i.test(String(value)) ? false : asFlag(value);
}

/** Reports what is wrong with the file that `judge_examples` names, and returns its path. */
export async function loadJudgeExamples(
  snapshot: Snapshot,
  dir: string,
  { judge, judge_examples: name }: Settings,
  source: Source,
  problems: Problem[],
): Promise<string | undefined> {
  if (name === undefined) return undefined;
  const refuse = (message: string): void =>
    void problems.push(problemAt(source, ["judge_examples"], message));
  const file = inHarness(dir, name);
  const bytes = await snapshot.read(file);
  if (judge === undefined) refuse("there is no judge to measure on these examples. Set `judge`.");
  if (bytes === undefined)
    refuse(`${quote(file)} was not found. Check the name, and that git does not ignore the file.`);
  else await collecting(problems, () => parseJudgeExamples(file, bytes, problems));
  return file;
}

export function judgeExamplesOf({ harness: { dir, settings }, frozen }: Loaded): JudgeExample[] {
  if (settings.judge_examples === undefined) return [];
  const file = inHarness(dir, settings.judge_examples);
  return parseJudgeExamples(file, frozen.get(file)?.bytes ?? Buffer.alloc(0), []);
}

function parseJudgeExamples(file: string, bytes: Buffer, problems: Problem[]): JudgeExample[] {
  const columns = Object.keys(judgeExampleSchema.shape);
  const { rows, columns: header } = parseRows(file, bytes, {
    columns,
    wrappers: ["examples", "rows"],
  });
  if (rows.length === 0)
    problems.push({ file, message: `has no example. Add rows of {${columns.join(", ")}}.` });
  const absent = columns.find((column) => header?.includes(column) === false);
  if (absent !== undefined)
    throw badInput([{ file, message: `has no \`${absent}\` column. Add it.` }]);
  // A table leaves its empty cells out, and an empty input or output is a fair example.
  const empty = Object.fromEntries((header ?? []).map((column) => [column, ""]));
  return rows.flatMap((row) => {
    const value = header === undefined ? row.value : { ...empty, ...(row.value as object) };
    return validate(judgeExampleSchema, { ...row, value }, problems) ?? [];
  });
}
