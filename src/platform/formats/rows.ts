// Reads a list of records. A file's name says its format, and JSON Lines is the default.

import { CsvError, type Options, parse } from "csv-parse/sync";
import { badInput, messageOf, type Problem } from "../../errors.js";
import { attempt } from "../files.js";
import { isRecord } from "../json.js";
import { LIMITS, MIB, tooManyRows } from "../limits.js";
import { quote } from "../words.js";
import { assertText, decodeFile } from "./decode.js";
import {
  isTooDeep,
  itemsOf,
  type Path,
  problemAt,
  type Source,
  TOO_DEEP,
  valueSource,
  within,
} from "./source.js";
import { parseSource, parseSourceText } from "./yaml.js";

export interface RowShape {
  /** A table's header must name one of these. */
  columns: readonly string[];
  /** Keys under which a JSON or YAML file may hold its list. */
  wrappers: readonly string[];
}

export interface Row extends Source {
  /** Gives the value anew. Whoever keeps only this does not hold a large file in memory twice. */
  reread?: () => unknown;
}

export interface Rows {
  /** JSON Lines is parsed only as it is iterated, and only once. */
  rows: Iterable<Row>;
  /** A table's columns, as typed. Every cell is text, so its reader has more to convert. */
  header?: string[] | undefined;
}

/** One way to read files: today's, or the one that a frozen file keeps. */
export interface Reader {
  text(file: string, bytes: Buffer): string;
  document(file: string, bytes: Buffer): Source;
  rows(file: string, bytes: Buffer, shape: RowShape): Rows;
}

const [LF, CR] = [10, 13];

export const READER: Reader = { text: decodeFile, document: parseSource, rows: parseRows };

export function isTable(file: string): boolean {
  return /\.[ct]sv$/i.test(file);
}

export function isJsonLines(file: string): boolean {
  return !isTable(file) && !/\.(json|ya?ml)$/i.test(file);
}

export function parseRows(file: string, bytes: Buffer, shape: RowShape): Rows {
  if (isJsonLines(file)) return { rows: parseJsonLines(file, bytes) };
  const text = decodeFile(file, bytes);
  if (isTable(file)) return parseCsv(file, text, shape.columns);
  const parse = /\.json$/i.test(file) ? parseJsonFile : parseSourceText;
  return { rows: text.trim() === "" ? [] : listedRows(parse(file, text), shape) };
}

/** Whether a file is in the encoding and format that its name says. Only its first row is tried. */
export function holdsRows(file: string, bytes: Buffer, columns: readonly string[]): boolean {
  const shape = { columns, wrappers: [] };
  return attempt(() => parseRows(file, bytes, shape).rows[Symbol.iterator]().next()) !== undefined;
}

/** The rows of a file that is a list, or holds one. */
export function listedRows(source: Source, { wrappers }: RowShape): Source[] {
  const { value } = source;
  const wrapper = isRecord(value) ? wrappers.find((key) => key in value) : undefined;
  const rows = itemsOf(wrapper === undefined ? source : within(source, [wrapper]));
  if (rows.length > LIMITS.cases) throw tooManyRows(source.file);
  return rows;
}

export function* parseJsonLines(file: string, bytes: Buffer): Generator<Row> {
  assertText(file, bytes);
  const advice =
    "Put one whole JSON object on each line, or end the file's name in .json, .yaml, .csv or .tsv";
  // Some Mac programs end each line with CR alone, and an editor may then add one LF at the end.
  const lineEnd = bytes.subarray(0, -1).includes(LF) ? LF : CR;
  for (let [next, line, count] = [0, 1, 0]; next < bytes.length; line += 1) {
    const [start, newline] = [next, bytes.indexOf(lineEnd, next)];
    const end = newline === -1 ? bytes.length : newline;
    next = end + 1;
    // trim() also drops a byte order mark, even one that joining two files left in the middle.
    const text = (): string => bytes.toString("utf8", start, end).trim();
    const row = parseJsonAt({ file, line }, text(), advice);
    if (row === undefined) continue;
    if (++count > LIMITS.cases) throw tooManyRows(file);
    yield { file, value: row, lineOf: () => line, reread: () => JSON.parse(text()) };
  }
}

function parseJsonFile(file: string, text: string): Source {
  const advice = "Correct it. If it has one object on each line, end its name in .jsonl";
  const value = parseJsonAt({ file }, text, advice);
  // JSON.parse keeps no positions. JSON is YAML too, so a message about a small file gets its line.
  let located: Source | undefined;
  const lineOf = (path: Path): number | undefined => {
    located ??= text.length < MIB ? attempt(() => parseSourceText(file, text)) : undefined;
    located ??= valueSource(file, value);
    return located.lineOf(path);
  };
  return { file, value, lineOf };
}

/** Undefined for an empty text. */
function parseJsonAt(place: Omit<Problem, "message">, text: string, advice: string): unknown {
  let value: unknown;
  try {
    if (text !== "") value = JSON.parse(text);
  } catch (error) {
    throw badInput([{ ...place, message: `is not JSON (${messageOf(error)}). ${advice}.` }]);
  }
  if (isTooDeep(value)) throw badInput([{ ...place, message: TOO_DEEP }]);
  return value;
}

interface Table {
  /** Each column's name as it was typed. */
  header: string[];
  /** Each row's cells by `columnName`, without the empty ones. */
  rows: Source[];
}

/** A table whose first row names its columns. It must name one of `columns`, unless there are none. */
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
