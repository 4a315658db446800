// The files that a promptfoo config names. Data is read. Code never is.

import { isRecord } from "../../../platform/digest.js";
import { columnName, parseCsv } from "../../../platform/formats/csv.js";
import { asText, decodeFile, withLf } from "../../../platform/formats/decode.js";
import { parseRows } from "../../../platform/formats/rows.js";
import { itemsOf, type Source, within } from "../../../platform/formats/source.js";
import { parseSource } from "../../../platform/formats/yaml.js";
import { pointerKeys } from "../../../platform/json.js";
import { quote } from "../../../platform/words.js";
import { type Lose, type Surroundings, textOf } from "../draft.js";

// promptfoo's tables: a column is a variable, unless its name starts with two underscores.

/** Only these start a typed cell. Any other text, such as "Note: none", is an expected answer. */
const TYPE = [
  "i?contains(?:-(?:all|any|json|html|sql|xml))?|equals|regex|starts-with|word-count|is-[a-z-]+",
  "llm-rubric|g-eval|factuality|(?:model-graded|context)-[a-z]+|[a-z]+-relevance|search-rubric",
  "javascript|python|ruby|webhook|similar(?::(?:cosine|dot|euclidean))?|classifier|moderation|pi",
  "cost|latency|levenshtein|perplexity(?:-score)?|rouge-[nls]|bleu|gleu|meteor|numeric-match",
  "guardrails|finish-reason|select-best|max-score|skill-used|tool-call-f1|trace-[a-z-]+",
  "trajectory:[a-z-]+|grade|fn|eval",
].join("|");
const TYPED_CELL = new RegExp(`^((?:not-)?(?:${TYPE}))(?:\\(([\\d.]+)\\))?(?::(.*))?$`, "s");
const OLD_NAMES: Record<string, string> = {
  grade: "llm-rubric",
  fn: "javascript",
  eval: "javascript",
};

/** Each row as the test that it would be in YAML. `variables` help to find the header. */
export function parseTestTable(file: string, text: string, variables: readonly string[]): Source[] {
  const { header, rows } = parseCsv(file, text, []);
  // A template names a variable in one letter case, so its own spelling wins over the header's.
  const names = header
    .filter((column) => !column.startsWith("__"))
    .map((column) => variables.find((name) => columnName(name) === columnName(column)) ?? column);
  return rows.map((row) => ({ ...row, value: testOf(row.value as Record<string, string>, names) }));
}

function testOf(
  row: Record<string, string>,
  variables: readonly string[],
): Record<string, unknown> {
  const { __description: description, __prefix: prefix, __suffix: suffix, ...rest } = row;
  const cells = Object.entries(rest);
  const isAssertion = (column: string): boolean => column.startsWith("__expected");
  return {
    ...Object.fromEntries(
      cells.filter(([column]) => column.startsWith("__") && !isAssertion(column)),
    ),
    description,
    options: { ...(prefix && { prefix }), ...(suffix && { suffix }) },
    vars: Object.fromEntries(variables.map((name) => [name, row[columnName(name)] ?? ""])),
    assert: cells
      .filter(([column]) => isAssertion(column))
      .map(([, cell]) => assertionOf(cell.trim())),
  };
}

function assertionOf(cell: string): Record<string, unknown> {
  const [, type, threshold, value] = TYPED_CELL.exec(cell) ?? [];
  if (type === undefined || (value === undefined && type in OLD_NAMES))
    return { type: "equals", value: cell };
  return { type: OLD_NAMES[type] ?? type, value: value?.trim(), threshold };
}

const SCRIPT = /\.([cm]?[jt]s|py|rb|go|sh)(:[\w.:]+)?$|^(exec|package):/i;
const DATA = /\.(ya?ml|json)$/i;

export type Loaded<T> = { value: T } | { problem: string };

export function isFileReference(value: unknown): value is `file://${string}` {
  return typeof value === "string" && value.startsWith("file://");
}

/** The files that a name or a glob stands for. */
export function filesNamed(
  reference: string,
  around: Surroundings,
): Loaded<{ file: string; bytes: Buffer }[]> {
  const name = reference.replace(/^file:\/\//, "");
  if (SCRIPT.test(name)) return { problem: "it is code, and imported code is never run" };
  if (/^[\w-]+:\/\//.test(name)) return { problem: "nothing is fetched. Save it as a file" };
  if (/\.xlsx?(#.*)?$/i.test(name)) return { problem: "it is a workbook. Save it as CSV" };
  const files = [
    around.read(name) ?? around.expand(name).flatMap((each) => around.read(each) ?? []),
  ].flat();
  return files.length > 0 ? { value: files } : { problem: "the file does not exist" };
}

/** What each file holds: the data of YAML or JSON, and otherwise its text. */
export function valuesNamed(reference: string, around: Surroundings): Loaded<unknown[]> {
  const files = filesNamed(reference, around);
  if ("problem" in files) return files;
  const values = files.value.map(({ file, bytes }) => {
    if (DATA.test(file)) return parseSource(file, bytes).value;
    const text = /\.pdf$/i.test(file) ? null : asText(bytes);
    return text === null ? undefined : withLf(text).trim();
  });
  return values.includes(undefined) ? { problem: "the file is not text" } : { value: values };
}

/** A list's items, with each that names a file replaced by the items in that file. */
export function itemsWithFiles(
  list: Source,
  noun: string,
  context: { around: Surroundings; lose: Lose; variables: readonly string[] },
  open: readonly string[] = [],
): Source[] {
  return itemsOf(list).flatMap((item) => {
    // A generator is written {path, config}.
    const reference = isRecord(item.value) ? item.value.path : item.value;
    if (Array.isArray(item.value)) return itemsWithFiles(item, noun, context, open);
    if (isRecord(item.value) && typeof reference !== "string") return [item];
    const files = filesNamed(textOf(reference), context.around);
    if ("problem" in files) {
      context.lose(item, `the ${noun} in ${quote(textOf(reference), 200)}`, files.problem);
      return [];
    }
    return files.value
      .filter(({ file }) => !open.includes(file))
      .flatMap(({ file, bytes }) =>
        rowsOf(file, bytes, context.variables).flatMap((row) =>
          itemsWithFiles(row, noun, context, [...open, file]),
        ),
      );
  });
}

export function rowsOf(file: string, bytes: Buffer, variables: readonly string[]): Source[] {
  return /\.(ya?ml|jsonl?|ndjson)$/i.test(file)
    ? parseRows(file, bytes, { columns: [], wrappers: [] }).rows
    : parseTestTable(file, decodeFile(file, bytes), variables);
}

/** Follows `$ref: "#/a/b"` within the config, or `$ref: file.yaml#/a/b`. */
export function dereferenced(
  item: Source,
  config: Source,
  around: Surroundings,
): Source | undefined {
  if (!isRecord(item.value) || typeof item.value.$ref !== "string") return item;
  const [name = "", pointer = ""] = item.value.$ref.split("#");
  const other = name === "" ? undefined : around.read(name.replace(/^file:\/\//, ""));
  const holder = name === "" ? config : other && parseSource(other.file, other.bytes);
  const found = holder && within(holder, pointerKeys(pointer));
  return typeof found?.value === "object" && found.value !== null ? found : undefined;
}
