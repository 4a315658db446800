// The frozen file of labelled rows on which the judge is measured.

import * as z from "zod";
import { inHarness } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import type { Transcript } from "../domain/transcript.js";
import { badInput, type Problem } from "../errors.js";
import { type Ask, askJudge } from "../measure/checks/judge.js";
import { allFinished, type Call } from "../measure/executor.js";
import { digestOf } from "../platform/digest.js";
import { asFlag, filledText, text } from "../platform/formats/fields.js";
import { columnName, type Reader } from "../platform/formats/rows.js";
import { validate } from "../platform/formats/source.js";
import { agreementOf, type JudgeAgreement, type JudgeExample } from "../policy/scoring/outcome.js";

/** Other columns, such as an id or a note, are left alone. */
const exampleSchema = z.object({
  statement: filledText,
  input: text,
  output: text,
  label: z.preprocess(asLabel, z.boolean()),
});

function asLabel(value: unknown): unknown {
  if (/^\s*(1|pass(ed)?)\s*$/i.test(String(value))) return true;
  return /^\s*(0|fail(ed)?)\s*$/i.test(String(value)) ? false : asFlag(value);
}

export function judgeExamplesOf({ harness, frozen, readerOf }: Loaded): JudgeExample[] {
  if (harness.settings.judge_examples === undefined) return [];
  const file = inHarness(harness.dir, harness.settings.judge_examples);
  return parseExamples(file, frozen.get(file)?.bytes as Buffer, readerOf(file));
}

export function parseExamples(file: string, bytes: Buffer, reader: Reader): JudgeExample[] {
  const columns = Object.keys(exampleSchema.shape);
  const { rows, ...table } = reader.rows(file, bytes, { columns, wrappers: ["examples", "rows"] });
  const header = table.header?.map(columnName);
  const absent = columns.find((column) => header?.includes(column) === false);
  if (absent !== undefined)
    throw badInput([{ file, message: `has no \`${absent}\` column. Add it.` }]);
  // A table leaves its empty cells out, and an empty input or output is a fair example.
  const empty = Object.fromEntries((header ?? []).map((column) => [column, ""]));
  const problems: Problem[] = [];
  const examples = [...rows].flatMap((row) => {
    const value = header === undefined ? row.value : { ...empty, ...(row.value as object) };
    return validate(exampleSchema, { ...row, value }, problems) ?? [];
  });
  if (problems.length > 0) throw badInput(problems);
  if (examples.length > 0) return examples;
  throw badInput([{ file, message: `has no example. Add rows of {${columns.join(", ")}}.` }]);
}

/** The paid calls that measuring takes, at most. */
export function agreementCalls(
  loaded: Loaded,
  examples: readonly JudgeExample[] = judgeExamplesOf(loaded),
): number {
  return loaded.harness.paysJudge ? examples.length : 0;
}

/** By the very path that grades a trial. Undefined without a judge, or without examples. */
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
