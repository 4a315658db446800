// The frozen file of labelled rows on which the judge is measured.
import * as z from "zod";
import { inHarness } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import type { Settings } from "../domain/settings.js";
import type { Transcript } from "../domain/transcript.js";
import { badInput, type Problem } from "../errors.js";
import { allFinished, type Call } from "../measure/executor.js";
import { type Ask, askJudge } from "../measure/run-trials.js";
import { digestOf } from "../platform/digest.js";
import { asFlag, filledText, text } from "../platform/formats/fields.js";
import { columnName, type Reader } from "../platform/formats/rows.js";
import { collecting, problemAt, type Source, validate } from "../platform/formats/source.js";
import { quote } from "../platform/words.js";
import { agreementOf, type JudgeAgreement, type JudgeExample } from "../policy/scoring/outcome.js";
import type { Readers } from "./frozen.js";
import type { Search } from "./resources.js";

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
  {
    snapshot,
    dir,
    readers,
    resources,
    questions,
    problems,
  }: Search & { readers: Readers; questions: Set<string> },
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

// Measures the judge on labelled examples, by the very path that grades a trial.

/** The paid calls that measuring takes, at most. */
export function agreementCalls(
  loaded: Loaded,
  examples: readonly JudgeExample[] = judgeExamplesOf(loaded),
): number {
  return loaded.harness.paysJudge ? examples.length : 0;
}

/** Undefined without a judge, or without examples. */
export async function measureAgreement(
  loaded: Loaded,
  call: (call: Call) => Promise<Transcript>,
  examples: readonly JudgeExample[] = judgeExamplesOf(loaded),
): Promise<JudgeAgreement | undefined> {
  if (loaded.harness.settings.judge === undefined || examples.length === 0) return undefined;
  // Two judges are measured on the same examples, so the key names the judge as well.
  const judge = digestOf(loaded.harness.settings.judge).slice(0, 16);
  const ask: Ask = (name, made) => call({ ...made, key: `${name}/${judge}` });
  const judged = examples.map(async (example) => {
    const { statement: text, input, output } = example;
    const { score, notes } = await askJudge(
      loaded,
      { kind: "statement", text, input, output },
      ask,
    );
    return { ...example, verdict: score === null ? null : score === 1, reason: notes?.[0] ?? "" };
  });
  return agreementOf(await allFinished(judged));
}
