// The frozen file of labelled rows on which the judge is measured.
import * as z from "zod";
import { inHarness } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import type { Settings } from "../domain/settings.js";
import { badInput, type Problem } from "../errors.js";
import { columnName } from "../platform/formats/csv.js";
import { asFlag, filledText, text } from "../platform/formats/fields.js";
import type { Reader } from "../platform/formats/rows.js";
import { problemAt, type Source } from "../platform/formats/source.js";
import { collecting, validate } from "../platform/formats/validate.js";
import { quote } from "../platform/words.js";
import type { JudgeExample } from "../policy/scoring/outcome.js";
import type { Loading } from "./definitions.js";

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

/** Freezes the file that `judge_examples` names, and reports what is wrong with it. */
export async function loadJudgeExamples(
  { snapshot, dir, readers, resources, questions, problems }: Loading,
  { judge, judge_examples: name }: Settings,
  source: Source,
): Promise<void> {
  if (name === undefined) return;
  const refuse = (message: string): void =>
    void problems.push(problemAt(source, ["judge_examples"], message));
  const file = inHarness(dir, name);
  const bytes = await snapshot.read(file);
  resources.add(file);
  questions.add(file);
  if (judge === undefined) refuse("there is no judge to measure on these examples. Set `judge`.");
  if (bytes === undefined)
    refuse(`${quote(file)} was not found. Check the name, and that git does not ignore the file.`);
  else await collecting(problems, () => parseExamples(file, bytes, readers(file, bytes), problems));
}

export function judgeExamplesOf({ harness, frozen, readerOf }: Loaded): JudgeExample[] {
  if (harness.settings.judge_examples === undefined) return [];
  const file = inHarness(harness.dir, harness.settings.judge_examples);
  return parseExamples(file, frozen.get(file)?.bytes as Buffer, readerOf(file), []);
}

function parseExamples(
  file: string,
  bytes: Buffer,
  reader: Reader,
  problems: Problem[],
): JudgeExample[] {
  const columns = Object.keys(judgeExampleSchema.shape);
  const table = reader.rows(file, bytes, { columns, wrappers: ["examples", "rows"] });
  const rows = [...table.rows];
  const header = table.header?.map(columnName);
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
