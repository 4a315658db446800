import { CsvError, type Options, parse } from "csv-parse/sync";
import { badInput } from "../../errors.js";
import { LIMITS, tooManyRows } from "../limits.js";
import { quote } from "../words.js";
import { valueSource } from "./source.js";
import type { Source } from "./typed-text.js";

const DELIMITERS = [",", ";", "\t", "|"];
const HEADER_WITHIN = 30;
/** A quoted name may hold line breaks. */
const HEADER_LINES = 8;

export interface Table {
  /** Each column's name as it was typed. */
  header: string[];
  /** Each row's cells by `columnName`, without the empty ones. */
  rows: Source[];
}

interface Header {
  /** The number of lines above it. */
  at: number;
  delimiter: string;
  cells: string[];
}

/**
 * Reads a table as spreadsheets save it. The header is the first row that names one of `columns`,
 * so a title above it is skipped. With `anyHeader`, a table may also name none of them.
 */
export function parseCsv(
  file: string,
  text: string,
  columns: readonly string[],
  { anyHeader = false } = {},
): Table {
  const top = text.split("\n", HEADER_WITHIN);
  const header = findHeader(top, columns, anyHeader);
  if (header === undefined) {
    const message = `has no header row. Add one that names its columns, such as ${columns.slice(0, 2).join(",")}.`;
    throw badInput([{ file, line: 1, message }]);
  }
  const { at, delimiter, cells } = header;
  const names = cells.map(columnName);
  const twice = names.find((name, index) => name !== "" && names.indexOf(name) !== index);
  if (twice !== undefined) {
    const message = `the column ${quote(twice)} appears twice. Remove one.`;
    throw badInput([{ file, line: at + 1, message }]);
  }

  const start = top.slice(0, at).reduce((length, line) => length + line.length + 1, 0);
  const rows: Source[] = [];
  let line = at + 1;
  for (const [index, record] of parseRecords(file, text.slice(start), header).entries()) {
    const filled = record.flatMap((cell, column) =>
      cell.trim() === "" ? [] : [[names[column], cell] as const],
    );
    const stray = filled.find(([name]) => !name);
    if (stray !== undefined) {
      const message = `the cell ${quote(stray[1])} is under no header. Name its column, or quote text that holds ${quote(delimiter)}.`;
      throw badInput([{ file, line, message }]);
    }
    if (index > 0 && filled.length > 0)
      rows.push(valueSource(file, Object.fromEntries(filled), line));
    line += 1 + lineBreaksIn(record.join(""));
  }
  return { header: cells.map((cell) => cell.trim()).filter(Boolean), rows };
}

/** Headers are read without regard to case and spacing, so look columns up by this name. */
export function columnName(cell: string): string {
  return cell
    .replaceAll('"', "")
    .trim()
    .toLowerCase()
    .replace(/[\s-]+/g, "_");
}

function findHeader(
  lines: readonly string[],
  columns: readonly string[],
  anyHeader: boolean,
): Header | undefined {
  const candidates: (Header & { known: number })[] = [];
  for (const at of lines.keys()) {
    for (const delimiter of DELIMITERS) {
      const cells = firstRecord(lines.slice(at, at + HEADER_LINES).join("\n"), delimiter);
      const known = cells.filter((cell) => columns.includes(columnName(cell))).length;
      if (known > 1) return { at, delimiter, cells };
      if (cells.some((cell) => /[\p{L}\p{N}]/u.test(cell)))
        candidates.push({ at, delimiter, cells, known });
    }
  }
  const named = candidates.find(({ known }) => known > 0);
  if (named !== undefined || !anyHeader) return named;
  return candidates
    .filter(({ at }) => at === candidates[0]?.at)
    .toSorted((a, b) => b.cells.length - a.cells.length)[0];
}

/** Empty for a line that is not CSV, as a title may well be. */
function firstRecord(text: string, delimiter: string): string[] {
  try {
    return parse(text, { ...dialect(delimiter), to: 1 })[0] ?? [];
  } catch {
    return [];
  }
}

/** The header, and the records below it. */
function parseRecords(file: string, text: string, { at, delimiter }: Header): string[][] {
  try {
    // Counting keeps no record, so a table that is too long is refused before it fills the memory.
    const excess = LIMITS.cases + 2;
    const onlyExcess = { from: excess, to: excess, skip_records_with_empty_values: true };
    const mayBeTooLong = lineBreaksIn(text) > LIMITS.cases;
    if (mayBeTooLong && parse(text, { ...dialect(delimiter), ...onlyExcess }).length > 0)
      throw tooManyRows(file);
    return parse(text, dialect(delimiter));
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const message = `is not valid CSV (${error.message.split(":")[0]}). Check its quotes.`;
    throw badInput([{ file, line: at + Number(error.lines ?? 0), message }]);
  }
}

function dialect(delimiter: string): Options {
  return { delimiter, relax_column_count: true, relax_quotes: true, ltrim: delimiter !== "\t" };
}

function lineBreaksIn(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) count += 1;
  return count;
}
