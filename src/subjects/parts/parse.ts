// Reads a file of a known format, and runs none of it.
import { isText } from "../../platform/formats/decode.js";
import { MIB, mebibytes } from "../../platform/limits.js";
import { parseJsonStrings, parseTomlStrings, parseYamlStrings } from "./data.js";
import { parseJavaScript } from "./javascript.js";
import type { Parsed, SyntaxFault } from "./parsed.js";
import { parsePython } from "./python.js";

export interface Format {
  name: string;
  extension: RegExp;
  isCode: boolean;
  parse(source: string, path: string): Parsed | SyntaxFault | Promise<Parsed | SyntaxFault>;
}

const FORMATS: readonly Format[] = [
  { name: "Python", extension: /\.py$/i, isCode: true, parse: parsePython },
  { name: "JavaScript", extension: /\.([cm]?js|jsx)$/i, isCode: true, parse: parseJavaScript },
  { name: "TypeScript", extension: /\.([cm]?ts|tsx)$/i, isCode: true, parse: parseJavaScript },
  { name: "JSON", extension: /\.jsonc?$/i, isCode: false, parse: parseJsonStrings },
  { name: "YAML", extension: /\.ya?ml$/i, isCode: false, parse: parseYamlStrings },
  { name: "TOML", extension: /\.toml$/i, isCode: false, parse: parseTomlStrings },
];

export function formatOf(path: string): Format | undefined {
  return FORMATS.find(({ extension }) => extension.test(path));
}

/** Where a file has a `fault`, it has no definitions. */
export interface ParsedFile extends Parsed {
  path: string;
  /** Without its byte order mark. */
  source: string;
  fault?: SyntaxFault | undefined;
}

const LARGEST = 4 * MIB;

const known = new WeakMap<Buffer, Map<string, Promise<ParsedFile>>>();

export function parseFile(path: string, bytes: Buffer): Promise<ParsedFile> {
  const byPath = known.get(bytes) ?? new Map<string, Promise<ParsedFile>>();
  const parsed = byPath.get(path) ?? parseBytes(path, bytes);
  known.set(bytes, byPath.set(path, parsed));
  return parsed;
}

async function parseBytes(path: string, bytes: Buffer): Promise<ParsedFile> {
  const source = bytes.toString().replace(/^\uFEFF/, "");
  const failed = (message: string, at: number = 0): ParsedFile => {
    return { path, source, definitions: [], fault: { at, message } };
  };
  if (bytes.length > LARGEST) return failed(`it is over the limit of ${mebibytes(LARGEST)}`);
  if (!isText(bytes)) return failed("it is not UTF-8 text");
  try {
    const parsed = await (formatOf(path) as Format).parse(source, path);
    return "message" in parsed ? failed(parsed.message, parsed.at) : { ...parsed, path, source };
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return failed("it is nested too deeply");
  }
}

export function lineAt({ source }: ParsedFile, offset: number): number {
  return source.slice(0, offset).split("\n").length;
}

/** Why a file does not parse. A flaw counts only if the file was without one `before`. */
export function describeFault(file: ParsedFile, before?: ParsedFile): string | undefined {
  const isNew = before !== undefined && (before.flaw ?? before.fault) === undefined;
  const fault = file.fault ?? (isNew ? file.flaw : undefined);
  if (fault === undefined) return undefined;
  const where = `line ${lineAt(file, fault.at)}: ${fault.message}`;
  return `${file.path} does not parse as ${formatOf(file.path)?.name} (${where})`;
}
