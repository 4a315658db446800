import { badInput, messageOf } from "../../errors.js";
import { isRecord } from "../digest.js";
import { parseJson } from "../json.js";
import { LIMITS, tooManyRows } from "../limits.js";
import { columnName, parseCsv } from "./csv.js";
import { decodeFile, plainBytes } from "./decode.js";
import { isTooDeep, parseSourceText, TOO_DEEP, valueSource, within } from "./source.js";
import type { Source } from "./typed-text.js";

export interface RowShape {
  /** Column names by which to recognise a CSV header. */
  columns: readonly string[];
  /** Keys under which a JSON or YAML file may hold its list. */
  wrappers: readonly string[];
}

export interface Row extends Source {
  /** Gives the value anew. Whoever keeps only this does not hold a large file in memory twice. */
  reread?: () => unknown;
}

export interface Rows<List> {
  rows: List;
  /** Every cell of a table is text, so its reader has more to convert. */
  isTable: boolean;
  /** A table's columns, by `columnName`. */
  columns?: string[] | undefined;
}

/** Reads a list of records from JSON Lines, JSON, YAML or CSV. */
export function parseRows(file: string, bytes: Buffer, shape: RowShape): Rows<Source[]> {
  const streamed = streamRows(file, bytes, shape);
  return { ...streamed, rows: [...streamed.rows] };
}

/** Like `parseRows`, but JSON Lines is parsed only as it is iterated. */
export function streamRows(file: string, saved: Buffer, shape: RowShape): Rows<Iterable<Row>> {
  const bytes = plainBytes(file, saved);
  const format = formatOf(file, bytes);
  if (format === "table") {
    const { header, rows } = parseCsv(file, decodeFile(file, bytes), shape.columns);
    return { rows, isTable: true, columns: header.map(columnName) };
  }
  const rows =
    format === "lines"
      ? parseLines(file, bytes)
      : parseList(parseSourceText(file, decodeFile(file, bytes)), shape);
  return { rows: withinLimit(file, rows), isTable: false };
}

function formatOf(file: string, bytes: Buffer): "table" | "lines" | "document" {
  const [first, second] = linesOf(bytes);
  if (first === undefined) return "lines";
  if (/\.(csv|tsv)$/i.test(file)) return "table";
  if (second !== undefined && isRecord(parseJson(first.text))) return "lines";
  if (/\.(jsonl|ndjson)$/i.test(file))
    return parseJson(decodeFile(file, bytes)) === undefined ? "lines" : "document";
  return /\.(json|ya?ml)$/i.test(file) || /^([[{#-]|\w+:)/.test(first.text) ? "document" : "table";
}

/** The lines that are not blank. */
function* linesOf(bytes: Buffer): Generator<{ text: string; line: number; start: number }> {
  for (let start = 0, line = 1; start < bytes.length; line += 1) {
    const text = lineAt(bytes, start);
    if (text !== "") yield { text, line, start };
    start = endOfLine(bytes, start) + 1;
  }
}

function endOfLine(bytes: Buffer, start: number): number {
  const newline = bytes.indexOf(10, start);
  return newline === -1 ? bytes.length : newline;
}

/** trim() also drops a byte order mark, even one that joining two files left in the middle. */
function lineAt(bytes: Buffer, start: number): string {
  return bytes.toString("utf8", start, endOfLine(bytes, start)).trim();
}

function* parseLines(file: string, bytes: Buffer): Generator<Row> {
  for (const { text, line, start } of linesOf(bytes)) {
    let row: Row;
    try {
      row = valueSource(file, JSON.parse(text), line);
    } catch (error) {
      const message = `is not JSON (${messageOf(error)}). Put one whole JSON object on each line.`;
      throw badInput([{ file, line, message }]);
    }
    if (isTooDeep(row.value)) throw badInput([{ file, line, message: TOO_DEEP }]);
    row.reread = () => JSON.parse(lineAt(bytes, start));
    yield row;
  }
}

function* withinLimit(file: string, rows: Iterable<Row>): Generator<Row> {
  let count = 0;
  for (const row of rows) {
    count += 1;
    if (count > LIMITS.cases) throw tooManyRows(file);
    yield row;
  }
}

function parseList(source: Source, { wrappers }: RowShape): Source[] {
  const { value } = source;
  const wrapper = isRecord(value) ? wrappers.find((key) => key in value) : undefined;
  return itemsOf(wrapper === undefined ? source : within(source, [wrapper]));
}

/** Each item of a list as a source of its own. A single item stands for a list of one. */
export function itemsOf(source: Source): Source[] {
  const { value } = source;
  if (value === null || value === undefined) return [];
  return Array.isArray(value) ? value.map((_item, index) => within(source, [index])) : [source];
}
