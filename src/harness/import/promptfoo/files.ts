// The files and references in a promptfoo config. Data is read. Code never is.

import { isRecord } from "../../../platform/digest.js";
import { columnName } from "../../../platform/formats/csv.js";
import { asText, withLf } from "../../../platform/formats/decode.js";
import { parseRows, type RowShape, type Rows } from "../../../platform/formats/rows.js";
import { itemsOf, type Source, within } from "../../../platform/formats/source.js";
import { parseSource } from "../../../platform/formats/yaml.js";
import { pointerKeys } from "../../../platform/json.js";
import { quote } from "../../../platform/words.js";
import type { Importer } from "../draft.js";
import type { Folder, InputFile } from "../folder.js";
import { asFields, type Fields, leaveOut, textOf } from "../values.js";

/** A config while it is being imported. */
export interface Context {
  config: Source;
  importer: Importer;
  /** The variables that the user or the prompts name. */
  variables: readonly string[];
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

/** A list's items, with each that names a file replaced by the items in that file. */
export function itemsWithFiles(
  list: Source,
  noun: string,
  context: Context,
  open: readonly string[] = [],
): Source[] {
  const { importer, variables } = context;
  return itemsOf(list).flatMap((item) => {
    // A generator is written {path, config}.
    const reference = isRecord(item.value) ? item.value.path : item.value;
    if (Array.isArray(item.value)) return itemsWithFiles(item, noun, context, open);
    if (isRecord(item.value) && typeof reference !== "string") return [item];
    const name = textOf(reference);
    return importer
      .carry(item, `the ${noun} in ${quote(name, 200)}`, () => filesNamed(name, importer.folder))
      .filter(({ file }) => !open.includes(file))
      .flatMap(({ file, bytes }) =>
        asTests(parseRows(file, bytes, ANY_ROWS), variables).flatMap((row) =>
          itemsWithFiles(row, noun, context, [...open, file]),
        ),
      );
  });
}

/** Like `itemsWithFiles`, and follows each item's `$ref` too. */
export function itemsIn(list: Source, noun: string, context: Context): Source[] {
  return itemsWithFiles(list, noun, context).flatMap((item) =>
    context.importer.carry(item, `the ${noun} in ${quote(textOf(item.value))}`, () => {
      const found = dereferenced(item, context) ?? leaveOut("the reference leads nowhere");
      return found === item ? [item] : itemsWithFiles(found, noun, context);
    }),
  );
}

/** Follows `$ref: "#/a/b"` within the config, or `$ref: file.yaml#/a/b`. */
export function dereferenced(item: Source, { config, importer }: Context): Source | undefined {
  const { $ref } = asFields(item.value);
  if (typeof $ref !== "string") return item;
  const [name = "", pointer = ""] = $ref.split("#");
  const other = name === "" ? undefined : importer.folder.read(name.replace(/^file:\/\//, ""));
  const holder = name === "" ? config : other && parseSource(other.file, other.bytes);
  const found = holder && within(holder, pointerKeys(pointer));
  return typeof found?.value === "object" && found.value !== null ? found : undefined;
}

/** Each row of a table as the test that it would be in YAML. A column is a variable, or starts __. */
export function asTests({ rows, header }: Rows, variables: readonly string[]): Source[] {
  if (header === undefined) return rows;
  // A template names a variable in one letter case, so its own spelling wins over the header's.
  const names = header
    .filter((column) => !column.startsWith("__"))
    .map((column) => variables.find((name) => columnName(name) === columnName(column)) ?? column);
  return rows.map((row) => {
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
