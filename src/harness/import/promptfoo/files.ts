// The files and references in a promptfoo config. Data is read. Code never is.

import { asText, withLf } from "../../../platform/formats/decode.js";
import { columnName, parseRows, type RowShape, type Rows } from "../../../platform/formats/rows.js";
import { itemsOf, type Source, within } from "../../../platform/formats/source.js";
import { parseSource } from "../../../platform/formats/yaml.js";
import { isRecord, pointerKeys } from "../../../platform/json.js";
import { quote } from "../../../platform/words.js";
import type { Prompt } from "../../../subjects/prompt/messages.js";
import type { Importer } from "../draft.js";
import type { Folder, InputFile } from "../folder.js";
import { asFields, type Fields, leaveOut, otherKeys, textOf } from "../values.js";

/** A config while it is being imported. */
export interface Context {
  config: Source;
  importer: Importer;
  /** The variables that the user chose as the input. */
  chosen: readonly string[];
  /** Those, and the ones that the prompts use. */
  named: readonly string[];
  /** The prompts that say more than one variable does. Only a subject can hold the rest. */
  templates: readonly Prompt[];
}

export const ANY_ROWS: RowShape = { columns: [], wrappers: [] };

const SCRIPT = /\.([cm]?[jt]s|py|rb|go|sh)(:[\w.:]+)?$|^(exec|package):/i;

export function isFileReference(value: unknown): value is `file://${string}` {
  return typeof value === "string" && value.startsWith("file://");
}

/** The files that a name or a glob stands for. */
export function filesNamed(reference: string, folder: Folder): InputFile[] {
  const name = reference.replace(/^file:\/\//, "");
  if (SCRIPT.test(name)) leaveOut("it is code, and imported code is never run");
  if (/^[\w-]+:\/\//.test(name)) leaveOut("nothing is fetched. Save it as a file");
  if (/\.xlsx?(#.*)?$/i.test(name)) leaveOut("it is a workbook. Save it as CSV");
  const files = [folder.read(name) ?? folder.readAll(name)].flat();
  return files.length > 0 ? files : leaveOut("the file does not exist");
}

/** What each file holds: the data of YAML or JSON, and otherwise its text. */
export function valuesNamed(reference: string, folder: Folder): unknown[] {
  return filesNamed(reference, folder).map(({ file, bytes }) => {
    if (/\.(ya?ml|json)$/i.test(file)) return parseSource(file, bytes).value;
    const text = /\.pdf$/i.test(file) ? null : asText(bytes);
    return text === null ? leaveOut("the file is not UTF-8 text") : withLf(text).trim();
  });
}

/** A list's items. One that names a file or is a `$ref` is replaced by the items found there. */
export function itemsIn(
  list: Source,
  noun: string,
  context: Context,
  open: string[] = [],
): Source[] {
  const { importer, named } = context;
  return itemsOf(list).flatMap((item) => {
    if (Array.isArray(item.value)) return itemsIn(item, noun, context, open);
    const { $ref, path } = asFields(item.value);
    const generator = otherKeys(item.value, ["path", "config"]).length === 0 ? path : undefined;
    const name = isRecord(item.value) ? ($ref ?? generator) : textOf(item.value);
    if (typeof name !== "string") return [item];
    const rowsOf = ({ file, bytes }: InputFile): Source[] =>
      asTests(parseRows(file, bytes, ANY_ROWS), named);
    return importer.carry(item, `the ${noun} in ${quote(name, 200)}`, () => {
      if (open.includes(name)) leaveOut("it refers to itself");
      const found = $ref
        ? [followRef(name, context)]
        : filesNamed(name, importer.folder).flatMap(rowsOf);
      return found.flatMap((each) => itemsIn(each, noun, context, [...open, name]));
    });
  });
}

/** Follows "#/a/b" within the config, or "file.yaml#/a/b". */
function followRef(reference: string, { config, importer }: Context): Source {
  const [name = "", pointer = ""] = reference.split("#");
  const [other] = name === "" ? [] : filesNamed(name, importer.folder);
  const found = within(other ? parseSource(other.file, other.bytes) : config, pointerKeys(pointer));
  return found.value instanceof Object ? found : leaveOut("the reference leads nowhere");
}

/** Each row of a table as the test that it would be in YAML. A column is a variable, or starts __. */
export function asTests({ rows, header }: Rows, variables: readonly string[]): Source[] {
  if (header === undefined) return [...rows];
  // A template names a variable in one letter case, so its own spelling wins over the header's.
  const names = header
    .filter((column) => !column.startsWith("__"))
    .map((column) => variables.find((name) => columnName(name) === columnName(column)) ?? column);
  return [...rows].map((row) => {
    const all = row.value as Record<string, string>;
    const { __description: description, __prefix: prefix, __suffix: suffix, ...rest } = all;
    const cells = Object.entries(rest);
    const expected = cells.filter(([column]) => column.startsWith("__expected"));
    const value = {
      ...Object.fromEntries(cells.filter(([column]) => /^__(?!expected)/.test(column))),
      description,
      options: { ...(prefix && { prefix }), ...(suffix && { suffix }) },
      vars: Object.fromEntries(names.map((name) => [name, all[columnName(name)] ?? ""])),
      assert: expected.map(([, cell]) => parseExpected(cell.trim())),
    };
    return { ...row, value };
  });
}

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

function parseExpected(cell: string): Fields {
  const [, type, threshold, value] = TYPED_CELL.exec(cell) ?? [];
  if (type === undefined || (value === undefined && type in OLD_NAMES))
    return { type: "equals", value: cell };
  return { type: OLD_NAMES[type] ?? type, value: value?.trim(), threshold };
}
