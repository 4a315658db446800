// Frostgate 1.x guessed a file's encoding, format and delimiter. A file that it froze keeps
// the meaning that these guesses gave it, so none of them may change.
import { parse } from "csv-parse/sync";
import { attempt } from "../../platform/files.js";
import { decodeFile } from "../../platform/formats/decode.js";
import {
  columnName,
  csvDialect,
  isTable,
  listedRows,
  parseCsv,
  parseJsonLines,
  type Reader,
  type RowShape,
  type Rows,
} from "../../platform/formats/rows.js";
import { type Source, valueSource } from "../../platform/formats/source.js";
import { parseSourceText } from "../../platform/formats/yaml.js";
import { isRecord, parseJson } from "../../platform/json.js";

export const EARLIER_READER: Reader = {
  text: decode,
  document: (file, bytes) => parseDocument(file, decode(file, bytes)),
  rows: guessRows,
};

function decode(file: string, bytes: Buffer): string {
  const [a, b, c, d] = bytes;
  // Without a mark, two leading ASCII characters give the byte order away.
  const isLittle = (a === 0xff && b === 0xfe) || (a && b === 0 && c && d === 0);
  const isBig = (a === 0xfe && b === 0xff) || (a === 0 && b && c === 0 && d);
  const wide = (isLittle || isBig) && new TextDecoder(isBig ? "utf-16be" : "utf-16le");
  const text = decodeFile(file, wide ? Buffer.from(wide.decode(bytes)) : bytes);
  const isFenced = /^\s*```[\w-]*[ \t]*\n/.test(text) && text.trimEnd().endsWith("\n```");
  return isFenced ? text.trimEnd().slice(0, -3).replace(/```.*/, "") : text;
}

function parseDocument(file: string, text: string): Source {
  const json = text.length > 256 * 1024 ? parseJson(text) : undefined;
  return json === undefined ? parseSourceText(file, text) : valueSource(file, json);
}

function guessRows(file: string, bytes: Buffer, shape: RowShape): Rows {
  const text = decode(file, bytes);
  const [, first = "", second] = /^\s*([^\n]*)\s*(\S)?/.exec(text) ?? [];
  const isLines =
    (second !== undefined && isRecord(parseJson(first.trim()))) ||
    (/\.(jsonl|ndjson)$/i.test(file) && parseJson(text) === undefined);
  if (first === "" || (isLines && !isTable(file)))
    return { rows: parseJsonLines(file, Buffer.from(text)) };
  const isDocument = /\.(jsonl?|ndjson|ya?ml)$/i.test(file) || /^([[{#-]|\w+:)/.test(first);
  if (isDocument && !isTable(file)) return { rows: listedRows(parseDocument(file, text), shape) };

  // The header is the first of 30 lines to name two known columns, or else one. A title may be above.
  const lines = text.split("\n", 30);
  const guesses = [...lines.keys()].flatMap((at) => [...",;\t|"].map((by) => ({ at, by })));
  const known = ({ at, by }: { at: number; by: string }): number => {
    const top = lines.slice(at, at + 8).join("\n");
    const cells = attempt(() => parse(top, { ...csvDialect(by), to: 1 })[0]) ?? [];
    return cells.filter((cell) => shape.columns.includes(columnName(cell))).length;
  };
  const { at = 0, by } = guesses.find((each) => known(each) > 1) ?? guesses.find(known) ?? {};
  const title = lines.slice(0, at).join("\n");
  return parseCsv(file, title.replace(/[^\n]/g, "") + text.slice(title.length), shape.columns, by);
}
