// Reads and rewrites the named strings in a file of a known format, and runs none of it.
import { HarnessError } from "../../errors.js";
import { memoize } from "../../platform/collections.js";
import { isText } from "../../platform/formats/decode.js";
import { MIB, mebibytes } from "../../platform/limits.js";
import { quote, suggest } from "../../platform/words.js";
import { parseJsonStrings, parseTomlStrings, parseYamlStrings } from "./data.js";
import { parseJavaScript } from "./javascript.js";
import {
  ANY_KEY,
  type Definition,
  type Literal,
  NOT_A_STRING,
  type Parsed,
  type Span,
  type SyntaxFault,
  UNPRINTABLE,
} from "./parsed.js";
import { parsePython } from "./python.js";

interface Format {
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

export function parseFile(path: string, bytes: Buffer): Promise<ParsedFile> {
  return parseOnce(bytes, path);
}

const parseOnce = memoize(parseBytes);

async function parseBytes(bytes: Buffer, path: string): Promise<ParsedFile> {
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

export type Part = Definition & { value: Literal };

export function nameOf({ keys }: Pick<Definition, "keys">): string {
  return keys.join(".");
}

/** Every string that has a name. */
export function partsIn({ definitions }: ParsedFile): Part[] {
  return definitions.filter(
    (each): each is Part => typeof each.value === "object" && !each.keys.includes(ANY_KEY),
  );
}

/** Of several strings under one name, the last. */
export function findPart(file: ParsedFile, name: string): Part | undefined {
  return partsIn(file).findLast((part) => nameOf(part) === name);
}

/** Whether the file gives the name any value, a string or not. */
export function isDefined({ definitions }: ParsedFile, name: string): boolean {
  return definitions.some((each) => nameOf(each) === name);
}

/** Why `findPart` finds nothing. */
export function describeMissing(file: ParsedFile, name: string): string {
  const fault = describeFault(file);
  if (fault !== undefined) return `${fault}.`;
  const found = file.definitions.find((each) => nameOf(each) === name);
  if (found === undefined)
    return `${file.path} has no string named ${quote(name)}. ${suggest(name, partsIn(file).map(nameOf))}`;
  const advice =
    found.value === NOT_A_STRING
      ? "Name one of the strings inside it."
      : "Write it as a plain string, and fill in any values where it is used.";
  return `${name} in ${file.path} is ${found.value} (line ${lineAt(file, found.at)}). ${advice}`;
}

/** The file with that string changed. It keeps as much of the string's spelling as it can. */
export async function writePart(
  path: string,
  bytes: Buffer,
  name: string,
  text: string,
): Promise<Buffer> {
  const file = await parseFile(path, bytes);
  const literal = findPart(file, name)?.value;
  const refusal = (hint: string): HarnessError =>
    new HarnessError("BAD_INPUT", { message: `Cannot write ${path}#${name}.`, hint });
  if (literal === undefined) throw refusal(describeMissing(file, name));
  if (literal.text === text) return bytes;
  const { source } = file;
  const mark = bytes.subarray(0, bytes.length - Buffer.byteLength(source));

  // Each way is tried by reading it back, so none can let the text out of its quotes.
  for (const { start, end, raw } of editsFor(source, literal, text)) {
    const edited = source.slice(0, start) + withEndingsOf(source, raw) + source.slice(end);
    const next = Buffer.concat([mark, Buffer.from(edited)]);
    const parsed = await parseFile(path, next);
    if (findPart(parsed, name)?.value.text === text && !describeFault(parsed, file)) return next;
  }
  throw refusal("The text is too large for that file, or holds half of a character.");
}

function withEndingsOf(source: string, raw: string): string {
  return source.includes("\r\n") ? raw.replaceAll("\n", "\r\n") : raw;
}

type Edit = Span & { raw: string };

/** How many unchanged characters before and after a change help to find its place. */
const CONTEXT = [24, 0];

/** From the smallest edit to the largest. */
function editsFor(source: string, literal: Literal, text: string): Edit[] {
  const { start, end, wrapper } = literal;
  const [old, now] = [[...literal.text], [...text]];
  const shorter = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === now[head]) head += 1;
  while (head + tail < shorter && old.at(-1 - tail) === now.at(-1 - tail)) tail += 1;

  const withContext = (before: number, after: number): Edit[] => {
    const cut = (side: string[]): string =>
      literal.escape(side.slice(Math.max(0, head - before), side.length - tail + after).join(""));
    const from = withEndingsOf(source, cut(old));
    const at = source.indexOf(from, start);
    const edit = { start: at, end: at + from.length, raw: cut(now) };
    // A text that is all new may need other quotes.
    return head + tail > 0 && at !== -1 && edit.end <= end ? [edit] : [];
  };
  const small = CONTEXT.flatMap((before) => CONTEXT.flatMap((after) => withContext(before, after)));
  const spans = wrapper ? [literal, wrapper] : [literal];
  const whole = spans.flatMap((span) => literal.spell(text).map((raw) => ({ ...span, raw })));
  return [...small, ...whole].filter(({ raw }) => raw.search(UNPRINTABLE) === -1);
}

export const PROMPT_WORD = /prompt|instruction|persona(?!l)|backstory/i;
/** A file without any of these need not be parsed. */
export const MAY_HOLD_PROMPT =
  /(prompt|instruction|system|persona|backstory)[\w-]*["']?\s*(:[^=\n]{0,40})?[=:][\s(\w.]{0,40}["'`|>[{]|["'`\n]\s*You(?: are|'re) |"system"|role: system|Signature\)/i;
const SYSTEM_KEY = /^(system|sys)[_-]?(message|msg|template|text|role)?$/i;
const GIVES_A_ROLE = /^\s*You(?: are|'re) an? \S+ \S/;
const ABOUT_A_PROMPT =
  /(description|desc|help|title|label|name|error|warning|hint|placeholder|path|file|url|regex|pattern|__doc__)$/i;
/** Shorter texts under such names are mostly questions for a person at a terminal. */
const LEAST_LETTERS = 40;

/** Tells a prompt from the other strings in a file, by its name and its first words. */
export function isLikelyPrompt(file: ParsedFile, { keys, value: { text } }: Part): boolean {
  const [last = "", holder] = [keys.at(-1), keys.at(-2)];
  if (GIVES_A_ROLE.test(text) && keys.join() !== "__doc__") return true;
  // Scripts without spaces say as much in fewer letters.
  const letters = text.replace(/[^\p{L}]/gu, "").replace(/[^\0-\u2e7f]/g, "...").length;
  if (letters < LEAST_LETTERS || !/\s|[^\0-\u2e7f]/.test(text)) return false;
  if (last === "__doc__")
    return (
      /^\w+$/.test(`${holder}`) &&
      new RegExp(`class ${holder}\\((dspy\\.)?Signature\\)`).test(file.source)
    );
  if (ABOUT_A_PROMPT.test(last)) return false;
  const role = nameOf({ keys: [...keys.slice(0, -1), "role"] });
  return (
    SYSTEM_KEY.test(last) ||
    keys.some((key) => PROMPT_WORD.test(key)) ||
    /(^|\/)prompts\/|prompt(?!foo)[^/]*$/i.test(file.path) ||
    // A folder of code about prompts also holds its own one-line messages.
    (/prompt(?!foo)/i.test(file.path) && /\n|[.!?] /.test(text)) ||
    (last === "content" && findPart(file, role)?.value.text === "system")
  );
}

/** Text for people is also called a prompt or instructions, and never this. */
export function isSystemPrompt(file: ParsedFile, part: Part): boolean {
  const isForModel = /system/i.test(nameOf(part)) || GIVES_A_ROLE.test(part.value.text);
  return isForModel && isLikelyPrompt(file, part);
}
