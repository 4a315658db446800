// Reads a table whose first row names its columns.

import { CsvError, type Options, parse } from "csv-parse/sync";
import { badInput } from "../../errors.js";
import { LIMITS, tooManyRows } from "../limits.js";
import { quote } from "../words.js";
import { problemAt, type Source, valueSource } from "./source.js";

export interface Table {
  /** Each column's name as it was typed. */
  header: string[];
  /** Each row's cells by `columnName`, without the empty ones. */
  rows: Source[];
}

/** The header must name one of `columns`, unless there are none. */
export function parseCsv(
  file: string,
  text: string,
  columns: readonly string[],
  delimiter: string = /\.tsv$/i.test(file) ? "\t" : ",",
): Table {
  let header: string[] | undefined;
  let names: string[] = [];
  const rows: Source[] = [];
  let line = 1;
  for (const record of parseRecords(file, text, delimiter)) {
    const row = valueSource(file, {}, line);
    line += 1 + lineBreaksIn(record.join(""));
    const filled = [...record.entries()].filter(([, cell]) => cell.trim() !== "");
    if (filled.length === 0) continue;
    if (header === undefined) {
      header = record.map((cell) => cell.trim()).filter(Boolean);
      names = record.map(columnName);
      const problem = headerProblem(record, columns, delimiter);
      if (problem !== undefined) throw badInput([problemAt(row, [], problem)]);
      continue;
    }
    const stray = filled.find(([at]) => !names[at]);
    if (stray !== undefined) {
      const message = `the cell ${quote(stray[1])} is under no header. Remove any title above the header, name its column, or quote text that holds ${quote(delimiter)}.`;
      throw badInput([problemAt(row, [], message)]);
    }
    rows.push({ ...row, value: Object.fromEntries(filled.map(([at, cell]) => [names[at], cell])) });
  }
  return { header: header ?? [], rows };
}

/** Headers are read without regard to case and spacing, so look columns up by this name. */
export function columnName(cell: string): string {
  return cell
    .replaceAll('"', "")
    .trim()
    .toLowerCase()
    .replace(/[\s-]+/g, "_");
}

export function csvDialect(delimiter: string): Options {
  return { delimiter, relax_column_count: true, relax_quotes: true, ltrim: delimiter !== "\t" };
}

function headerProblem(
  cells: readonly string[],
  columns: readonly string[],
  delimiter: string,
): string | undefined {
  const names = cells.map(columnName);
  const twice = names.find((name, at) => name !== "" && names.indexOf(name) !== at);
  if (twice !== undefined) return `the column ${quote(twice)} appears twice. Remove one.`;
  if (names.some((name) => columns.includes(name))) return undefined;
  const other = [...",;\t|"].find((each) => each !== delimiter && cells.join("").includes(each));
  if (other !== undefined)
    return `has ${quote(other)} between its columns. Save it with commas as a .csv file, or with tabs as a .tsv file.`;
  if (columns.length === 0) return undefined;
  return `does not start with a header that names its columns, such as ${columns.slice(0, 2).join(",")}. Add one, or remove the title above it.`;
}

function parseRecords(file: string, text: string, delimiter: string): string[][] {
  try {
    // Counting keeps no record, so a table that is too long is refused before it fills the memory.
    const excess = LIMITS.cases + 2;
    const onlyExcess = { from: excess, to: excess, skip_records_with_empty_values: true };
    const mayBeTooLong = lineBreaksIn(text) > LIMITS.cases;
    if (mayBeTooLong && parse(text, { ...csvDialect(delimiter), ...onlyExcess }).length > 0)
      throw tooManyRows(file);
    return parse(text, csvDialect(delimiter));
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const message = `is not valid CSV (${error.message.split(":")[0]}). Check its quotes, and that it has ${quote(delimiter)} between its columns.`;
    throw badInput([{ file, line: Number(error.lines ?? 0), message }]);
  }
}

function lineBreaksIn(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) count += 1;
  return count;
}
